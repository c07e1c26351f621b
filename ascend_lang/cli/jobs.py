"""A kernel from the command line, with its arguments: ready to run or profile."""

import argparse
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascend_lang import emulator
from ascend_lang.cli.errors import UsageError, UserError, arguments_checked
from ascend_lang.cli.request import Request, literal, number
from ascend_lang.cli.tensors import load_tensor, random_tensor
from ascend_lang.emulator.source import source_text
from ascend_lang.host.arrays import Array

_RANDOM_TENSOR = re.compile(r"(?:(?P<dtype>\w+):)?(?P<shape>\d+(?:x\d+)*)")


@dataclass(frozen=True)
class Job:
    name: str
    source: str
    arguments: dict[str, Any]
    results: tuple[str, ...]  # the names of what `call` returns
    call: Callable[..., Any]
    profile: Callable[..., emulator.Profile]
    program: emulator.Program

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
    if not (request := options.request).is_python:
        return _ascend_c_job(request, options)
    refuse_options_of_asc_files(options)
    # These load TVM, which takes a second and which an .asc file does not need.
    from ascend_lang.cli.python_kernels import kernel_with_arguments
    from ascend_lang.runtime.kernel import internals

    kernel, arguments = kernel_with_arguments(request, options.target, options.seed)
    signature, program = internals(kernel)
    count = len(signature.positional)

    def in_order(run: Callable[..., Any], *values: Any, **options: Any) -> Any:
        named = dict(list(zip(arguments, values, strict=True))[count:])  # the keyword-only ones
        return run(*values[:count], **(options | named))

    call, profile = (functools.partial(in_order, run) for run in (kernel, kernel.profile))
    return Job(
        kernel.name, kernel.source, arguments, signature.result_names, call, profile, program
    )


def refuse_options_of_asc_files(options: argparse.Namespace) -> None:
    if options.blocks is not None or options.defines:
        raise UsageError("--blocks and -D are for .asc files; a Python kernel has T.Kernel")


def defines_from(options: argparse.Namespace) -> dict[str, object]:
    return {key: value or 1 for key, _, value in (d.partition("=") for d in options.defines)}


def _ascend_c_job(request: Request, options: argparse.Namespace) -> Job:
    path, name, settings = request.path, request.name, request.settings
    source = source_text(path.read_bytes())
    with arguments_checked():
        program = emulator.load(path, defines_from(options), options.include)
        if name is None and len(program.kernels) != 1:
            kernels = ", ".join(program.kernels) or "none"
            raise UserError(f"name a kernel, as in {path}:NAME; the file has {kernels}")
        name = name or program.kernels[0]
        parameters = program.parameters(name, options.tiling_key)
    request.refuse_unknown(set(parameters), name)
    request.require(parameters, name)
    arguments = {
        key: _pointee(key, settings[key], parameter.dtype, options.seed, at)
        if parameter.is_pointer
        else number(settings[key])
        for at, (key, parameter) in enumerate(parameters.items())
    }
    blocks = 1 if options.blocks is None else options.blocks
    how = {"blocks": blocks, "target": options.target, "tiling_key": options.tiling_key}
    call, profile = (functools.partial(f, name, **how) for f in (program.launch, program.profile))
    return Job(name, source, arguments, (), call, profile, program)


def _pointee(name: str, text: str, dtype: np.dtype[Any] | None, seed: int, position: int) -> Any:
    """What a pointer parameter points at: a struct, a file's array or random data."""
    if text.startswith("{"):
        return literal(text)
    if not (match := _RANDOM_TENSOR.fullmatch(text)):
        return load_tensor(name, text, dtype)
    if not match["dtype"] and dtype is None:
        example = f"{name}=float32:{text}"
        raise UserError(f"`{name}` points at plain bytes, so give a type too: {example}")
    shape = tuple(map(int, match["shape"].split("x")))
    return random_tensor(shape, match["dtype"] or dtype, seed, position)
