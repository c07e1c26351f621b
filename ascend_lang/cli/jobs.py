"""A kernel from the command line, with its arguments: ready to run or profile."""

import argparse
import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ascend_lang import emulator
from ascend_lang.cli.errors import UsageError, UserError, arguments_checked
from ascend_lang.cli.request import Request
from ascend_lang.cli.source_arguments import arguments_from, with_defaults
from ascend_lang.emulator.operators.definition import Combination
from ascend_lang.emulator.operators.folder import folder_of, only_operator_at
from ascend_lang.emulator.source import source_text
from ascend_lang.host.arrays import Array


@dataclass(frozen=True)
class Job:
    name: str
    source: str
    arguments: dict[str, Any]
    results: tuple[str, ...]  # the names of what `call` returns
    call: Callable[..., Any]
    profile: Callable[..., emulator.Profile]
    program: emulator.Program
    trials: Any = None  # if the kernel was tuned

    def run(self, **options: Any) -> dict[str, Array]:
        """Each tensor that the kernel returned or changed."""
        arrays = {k: v for k, v in self.arguments.items() if isinstance(v, np.ndarray)}
        for name, items in self.arguments.items():
            if isinstance(items, list):
                arrays |= {
                    f"{name}_{n}": a for n, a in enumerate(items) if isinstance(a, np.ndarray)
                }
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
    results, trials = signature.result_names, getattr(kernel, "trials", None)
    return Job(kernel.name, kernel.source, arguments, results, call, profile, program, trials)


def refuse_options_of_asc_files(options: argparse.Namespace) -> None:
    if options.blocks is not None or options.defines:
        raise UsageError("--blocks and -D are for .asc files; a Python kernel has T.Kernel")
    if options.include or options.dtypes or (options.tiling_key, options.threads) != (None, None):
        raise UsageError("-I, --dtype, --tiling-key and --threads are for Ascend C source")


def defines_from(options: argparse.Namespace) -> dict[str, object]:
    return {key: value or 1 for key, _, value in (d.partition("=") for d in options.defines)}


def _ascend_c_job(request: Request, options: argparse.Namespace) -> Job:
    with arguments_checked():
        path, program, tensors = _loaded(request.path, options)
        if request.name is None and len(program.kernels) != 1:
            kernels = ", ".join(program.kernels) or "none"
            raise UserError(f"name a kernel, as in {path}:NAME; the file has {kernels}")
        name = request.name or program.kernels[0]
        parameters = program.parameters(name, options.tiling_key)
    request = replace(request, settings=with_defaults(request.settings, list(parameters), tensors))
    request.refuse_unknown(set(parameters), name)
    request.require(parameters, name)
    arguments = arguments_from(request.settings, parameters, tensors, options.seed)
    blocks = 1 if options.blocks is None else options.blocks
    how = {"blocks": blocks, "target": options.target, "tiling_key": options.tiling_key}
    how["threads"] = options.threads
    call = functools.partial(program.launch, name, **how)
    profile = functools.partial(program.profile, name, **how)
    return Job(name, source_text(path.read_bytes()), arguments, (), call, profile, program)


def _loaded(path: Path, options: argparse.Namespace) -> tuple[Path, emulator.Program, Combination]:
    """The kernel's file and its program. An operator also has its inputs and outputs."""
    defines, dtypes = defines_from(options), dict(options.dtypes) or None
    if not (options.takes_operators and (path.is_dir() or folder_of(path))):
        if dtypes:
            raise UsageError("--dtype is for an operator's folder; for a file, use -D")
        return path, emulator.load(path, defines, options.include), ()
    operator = only_operator_at(path)
    program = operator.load(dtypes, options.include, defines)
    tensors = operator.definition.chosen(dtypes) if operator.definition.combinations else ()
    return operator.kernel_file, program, tensors
