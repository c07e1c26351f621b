"""Any call on NPU tensors: the emulator's argument checks, and copies for other layouts."""

import sys
from collections.abc import Hashable, Mapping
from typing import Any

from ascend_lang.device import torch_npu
from ascend_lang.hardware.target import Target
from ascend_lang.host import arrays
from ascend_lang.host.npu_arrays import NpuArray, as_npu_array
from ascend_lang.runtime.parameters import KernelParameter
from ascend_lang.runtime.signature import KernelSignature


class GeneralCall:
    """Making one checks the arguments. `stage` comes before the launch, and `finish` after it."""

    def __init__(
        self,
        signature: KernelSignature,
        given: Mapping[KernelParameter, Any],
        device: Any,
        target: Target,
    ) -> None:
        self._signature, self._given, self._device = signature, given, device
        self._results = [signature.params[at] for at in signature.returned]
        self._values, self._sizes = signature.check(given, target, {}, as_npu_array)
        self.blocks = signature.block_count(self._sizes)
        self._arrays: dict[KernelParameter, NpuArray] = {
            param: array for param, array in self._values.items() if isinstance(array, NpuArray)
        }
        self._written = [p for p in self._arrays if p.is_written or p in self._results]
        for param in self._written:
            self._check_write(param)
        self._shapes = {p: self._result_shape(p) for p in self._results}
        self._launched: dict[KernelParameter, Any] = {}  # the tensor that the kernel gets for each

    @property
    def written(self) -> list[Any]:
        """The caller's tensors that the kernel may change."""
        return [self._given[param] for param in self._written]

    def stage(self) -> list[Any]:
        """Allocate the results and queue any copies. Gives the entry point's arguments."""
        copies: dict[Hashable, Any] = {}
        for param, array in self._arrays.items():
            tensor = self._given[param]
            if param.is_used and not self._is_in_place(param):
                if (key := self._copy_key(param)) not in copies:
                    copies[key] = self._empty(param, array.shape)
                    _copy(copies[key], _plain(tensor))
                tensor = copies[key]
            self._launched[param] = tensor
        for param in self._results:
            if param not in self._given:
                self._launched[param] = self._empty(param, self._shapes[param])
        values = self._values | {param: each.data_ptr() for param, each in self._launched.items()}
        arguments = [values[p] or 0 if p.is_tensor else values[p] for p in self._signature.params]
        return arguments + [self._sizes[size] for size in self._signature.sizes]

    def finish(self) -> Any:
        """Queue the copies back, and give the results."""
        for param in self._written:
            if self.blocks and self._launched[param] is not self._given[param]:
                _copy(self._given[param], self._launched[param])
        results = [
            self._given[param] if param in self._given else _packed(self._launched[param])
            for param in self._results
        ]
        return tuple(results) if len(results) > 1 else next(iter(results), None)

    def _result_shape(self, param: KernelParameter) -> tuple[int, ...]:
        shape = self._sizes.shape(param)
        if param not in self._given:
            self._sizes.take_strides(param, NpuArray.packed(shape, param.element.numpy))
        if not self.blocks and 0 not in shape:
            name = self._signature.name
            raise ValueError(
                f"{name} would launch no blocks, so nothing would write `{param.name}`"
            )
        return shape

    def _check_write(self, param: KernelParameter) -> None:
        tensor, array = self._given[param], self._arrays[param]
        reason = arrays.refusal_to_write(tensor, array)
        if not reason and not _has_plain_format(tensor):
            reason = "it has a private format; convert it with `torch_npu.npu_format_cast(x, 2)`"
        if reason:
            raise ValueError(f"the kernel writes `{param.name}`, but {reason}")
        for other, other_array in self._arrays.items():
            if other is param or not other.is_used or self._stay_shared(param, other):
                continue
            if arrays.overlap(array, other_array):
                raise ValueError(
                    f"the kernel writes `{param.name}`, which overlaps `{other.name}` with a "
                    "different layout; pass a copy of one"
                )

    def _stay_shared(self, a: KernelParameter, b: KernelParameter) -> bool:
        """Whether the bytes that two arguments share are still shared when the kernel gets them."""
        if self._is_in_place(a) or self._is_in_place(b):
            return self._is_in_place(a) and self._is_in_place(b)
        return self._copy_key(a) == self._copy_key(b)

    def _copy_key(self, param: KernelParameter) -> Hashable:
        """Arguments with one key get one copy."""
        return self._arrays[param], self._given[param].is_neg(), self._strides(param)

    def _strides(self, param: KernelParameter) -> tuple[int, ...]:
        """Those that the kernel will use, in elements."""
        return tuple(self._sizes.strides(param) or arrays.packed_strides(self._sizes.shape(param)))

    def _is_in_place(self, param: KernelParameter) -> bool:
        tensor, array = self._given[param], self._arrays[param]
        steps = [stride * array.itemsize for stride in self._strides(param)]
        return (
            arrays.has_strides(array, steps) and not tensor.is_neg() and _has_plain_format(tensor)
        )

    def _empty(self, param: KernelParameter, shape: tuple[int, ...]) -> Any:
        dtype, strides = arrays.torch_dtype(param.element), self._strides(param)
        return sys.modules["torch"].empty_strided(shape, strides, dtype=dtype, device=self._device)


def _has_plain_format(tensor: Any) -> bool:
    return torch_npu.module().get_npu_format(tensor) in torch_npu.PLAIN_FORMATS


def _plain(tensor: Any) -> Any:
    """The same values, in memory that holds them as they are and where the strides say."""
    tensor = tensor.detach()
    if not _has_plain_format(tensor):
        tensor = torch_npu.module().npu_format_cast(tensor, torch_npu.ACL_FORMAT_ND)
    return tensor.resolve_neg()


def _packed(tensor: Any) -> Any:
    if tensor.is_contiguous():
        return tensor
    _copy(packed := tensor.new_empty(tensor.shape), tensor)
    return packed


def _copy(target: Any, source: Any) -> None:
    """As integers, since torch_npu cannot copy every type."""
    with sys.modules["torch"].inference_mode(target.is_inference()):
        arrays.torch_bits(target).copy_(arrays.torch_bits(source).view(target.shape))
