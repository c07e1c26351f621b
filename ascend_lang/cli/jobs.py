"""A kernel from the command line, with its arguments: ready to run or profile."""

import argparse
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ascend_lang import emulator, testing
from ascend_lang.cli.errors import UsageError, UserError, arguments_checked
from ascend_lang.cli.targets import (
    build_kernel,
    literal,
    parse_settings,
    refuse_unknown,
    split_target,
)
from ascend_lang.cli.tensors import load_tensor
from ascend_lang.host.arrays import Array

if TYPE_CHECKING:
    from ascend_lang.runtime.kernel import Kernel
    from ascend_lang.runtime.signature import Signature

_RANDOM_TENSOR = re.compile(r"(?:(?P<dtype>\w+):)?(?P<shape>\d+(?:x\d+)*)")


@dataclass(frozen=True)
class Job:
    name: str
    source: str
    arguments: dict[str, Any]
    results: tuple[str, ...]  # the names of what `call` returns
    call: Callable[..., Any]
    profile: Callable[..., emulator.Profile]

    def run(self, **options: Any) -> dict[str, Array]:
        """Each tensor that the kernel returned or changed."""
        arrays = {k: v for k, v in self.arguments.items() if isinstance(v, np.ndarray)}
        before = {name: array.tobytes() for name, array in arrays.items()}
        with arguments_checked():
            returned = self.call(*self.arguments.values(), **options)
        results = returned if isinstance(returned, tuple) else [returned] * len(self.results)
        changed = {name: array for name, array in arrays.items() if array.tobytes() != before[name]}
        return changed | dict(zip(self.results, results, strict=True))


def job_from(options: argparse.Namespace) -> Job:
    settings, (path, name) = parse_settings(options.settings), split_target(options.target)
    if path.suffix.lower() != ".py":
        return _ascend_c_job(path, name, settings, options)
    if options.blocks is not None or options.defines:
        raise UsageError("--blocks and -D are for .asc files; a Python kernel has T.Kernel")
    kernel, arguments = kernel_with_arguments(options.target, settings, options.seed)
    return Job(
        kernel.name,
        kernel.source,
        arguments,
        _signature(kernel).result_names,
        kernel,
        kernel.profile,
    )


def _signature(kernel: "Kernel") -> "Signature":
    from ascend_lang.runtime.kernel import (
        internals,  # it loads TVM, which an .asc file does not need
    )

    return internals(kernel)[0]


def kernel_with_arguments(
    target: str, settings: dict[str, str], seed: int
) -> tuple["Kernel", dict[str, Any]]:
    kernel, taken = build_kernel(target, settings)
    signature = _signature(kernel)
    sizes = {size.name for size in signature.sizes}
    refuse_unknown(settings, taken | sizes | set(signature.input_types), kernel.name)
    given: dict[str, Any] = {}
    for name, (dtype, is_tensor) in signature.input_types.items():
        if name in settings:
            text = settings[name]
            given[name] = load_tensor(name, text, dtype) if is_tensor else _number(text)
        elif not is_tensor:
            raise UserError(f"`{kernel.name}` needs {name}=...")
    with arguments_checked():
        shapes = signature.input_shapes(
            given, {n: literal(settings[n]) for n in sizes & set(settings)}
        )
    return kernel, {
        name: given[name] if name in given else _random(shapes[name], dtype, seed, at)
        for at, (name, (dtype, _)) in enumerate(signature.input_types.items())
    }


def _ascend_c_job(
    path: Path, name: str | None, settings: dict[str, str], options: argparse.Namespace
) -> Job:
    source = path.read_bytes().decode("utf-8-sig", errors="replace")
    defines = {key: value or 1 for key, _, value in (d.partition("=") for d in options.defines)}
    with arguments_checked():
        program = emulator.load(path, defines)
        if name is None and len(program.kernels) != 1:
            kernels = ", ".join(program.kernels) or "none"
            raise UserError(f"name a kernel, as in {path}:NAME; the file has {kernels}")
        name = name or program.kernels[0]
        parameters = program.parameters(name)
    refuse_unknown(settings, set(parameters), name)
    if missing := [key for key in parameters if key not in settings]:
        raise UserError(f"`{name}` needs {' '.join(f'{key}=...' for key in missing)}")
    arguments = {
        key: _pointee(key, settings[key], parameter.dtype, options.seed, at)
        if parameter.is_pointer
        else _number(settings[key])
        for at, (key, parameter) in enumerate(parameters.items())
    }
    blocks = 1 if options.blocks is None else options.blocks
    call = functools.partial(program.launch, name, blocks=blocks)
    profile = functools.partial(program.profile, name, blocks=blocks)
    return Job(name, source, arguments, (), call, profile)


def _pointee(name: str, text: str, dtype: np.dtype[Any] | None, seed: int, position: int) -> Any:
    if text.startswith("{"):
        return literal(text)
    if not (match := _RANDOM_TENSOR.fullmatch(text)):
        return load_tensor(name, text, dtype)
    if not match["dtype"] and dtype is None:
        raise UserError(
            f"`{name}` points at plain bytes, so give a type too: {name}=float32:{text}"
        )
    return _random(
        tuple(map(int, match["shape"].split("x"))), match["dtype"] or dtype, seed, position
    )


def _number(text: str) -> Any:
    return float(text) if text.lstrip("+-") in ("inf", "nan") else literal(text)


def _random(shape: tuple[int, ...], dtype: Any, seed: int, position: int) -> Array:
    """Integers are small and not negative, since they are often indices or counts."""
    limits = {"low": 0, "high": 7} if "int" in str(dtype) else {}
    with arguments_checked():
        return testing.random(shape, dtype, seed=(seed << 16) + position, **limits)  # type: ignore[arg-type]
