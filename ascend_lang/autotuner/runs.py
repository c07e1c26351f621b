"""Runs one configuration's kernel, and leaves the caller's tensors as they were."""

import contextlib
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ascend_lang.emulator import Fault, Profile, SourceError
from ascend_lang.emulator.program import estimate
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.host.arrays import Array, is_torch
from ascend_lang.host.npu_arrays import is_npu
from ascend_lang.runtime.kernel import Kernel, internals

Results = dict[str, tuple[Array, ElementType]]  # by name: the outputs, then what it wrote in place


@dataclass(frozen=True)
class Call:
    kernel: Kernel
    args: Sequence[Any]
    named: Mapping[str, Any] = field(default_factory=dict)

    @property
    def device(self) -> Any:
        """The NPU that holds its tensors, or None."""
        return next((x.device for x in (*self.args, *self.named.values()) if is_npu(x)), None)

    @property
    def size(self) -> int:
        """The bytes of the tensors that it is given."""
        return sum(getattr(x, "nbytes", 0) for x in (*self.args, *self.named.values()))

    def estimated(self) -> Profile | None:
        """From the sizes of its arguments. None if that takes their data, or meets a fault."""
        signature, program = internals(self.kernel)
        try:
            with _without_grad():
                call = signature.bind(self.args, self.named)
                size, target = self.size, self.kernel.target
                return estimate(program, signature.name, call.args, call.blocks, size, target)
        except (Fault, SourceError, TypeError, ValueError):
            return None  # emulating it will give the report

    def emulated(self) -> tuple[Results, Profile]:
        """With every check on. NPU tensors are copied, so that a faulty kernel never gets there."""
        signature, program = internals(self.kernel)
        signature.refuse_addresses("be tuned")
        copies = {id(x): x.cpu() for x in (*self.args, *self.named.values()) if is_npu(x)}
        args = [copies.get(id(x), x) for x in self.args]
        named = {name: copies.get(id(x), x) for name, x in self.named.items()}
        with _without_grad():
            call = signature.bind(args, named)
            pairs = list(zip(signature.params, call.args, strict=False))
            changed = [pair for at, pair in enumerate(pairs) if at not in call.outputs]
            changed = [
                *(pairs[at] for at in call.outputs),
                *(p for p in changed if p[0].is_written),
            ]
            given = [x.array for _, x in changed if x.argument is not None]
            with _restored([array for array in given if array.flags.writeable]):
                options: dict[str, Any] = {"blocks": call.blocks, "target": self.kernel.target}
                profile = program.profile(
                    signature.name, *call.args, outputs=call.outputs, **options
                )
                return {p.name: (x.array.copy(), p.element) for p, x in changed}, profile

    def measured_us(self, warmup: int, launches: int) -> float:
        """The mean time of a launch on the device, of several in a row."""
        given = internals(self.kernel)[0].arguments(self.args, self.named)
        written = [x for param, x in given.items() if param.is_written and x is not None]
        stream = sys.modules["torch"].npu.current_stream(self.device)

        def seconds(count: int) -> float:
            start = time.perf_counter()
            for _ in range(count):
                with _restored(written):
                    self.kernel(*self.args, **self.named)
            stream.synchronize()
            return time.perf_counter() - start

        with _without_grad():
            seconds(max(warmup, 1))  # the first launch builds the binary
            return seconds(launches) / launches * 1e6


def _without_grad() -> Any:
    torch = sys.modules.get("torch")
    return torch.no_grad() if torch else contextlib.nullcontext()


@contextlib.contextmanager
def _restored(tensors: Sequence[Any]) -> Iterator[None]:
    saved = [x.clone() if is_torch(x) else np.copy(x) for x in tensors]
    try:
        yield
    finally:
        for tensor, before in zip(tensors, saved, strict=True):
            tensor[...] = before
