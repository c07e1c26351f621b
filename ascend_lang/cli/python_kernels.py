"""Builds the kernel that a Python file defines, and its arguments. Importing this loads TVM."""

import contextlib
import inspect
import runpy
import sys
import traceback
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from tvm import IRModule, tirx

from ascend_lang.cli.errors import UserError, arguments_checked
from ascend_lang.cli.request import Request, literal, number
from ascend_lang.cli.tensors import load_tensor
from ascend_lang.compiler import compile
from ascend_lang.errors import CompilerBug, KernelError, PythonLine
from ascend_lang.hardware.target import Target
from ascend_lang.language.parser.eager import EagerFunction
from ascend_lang.runtime.eager import EagerKernel
from ascend_lang.runtime.kernel import Kernel, internals
from ascend_lang.runtime.samples import random_inputs


def build_kernel(request: Request, target: Target | None) -> tuple[Kernel, set[str]]:
    """The kernel, and the keys of the settings that its factory took.

    Without a `target`, a kernel that the file compiles itself keeps its own.
    """
    made, taken = called(defined_in(request), request)
    return as_kernel(made, str(request.name), target), taken


def defined_in(request: Request) -> Any:
    """Run the file, and give what it calls `request.name`."""
    path, name = request.path, request.name
    with _users_code(path):
        names = runpy.run_path(str(path.absolute()), run_name=f"{path.stem}_kernels")
    if name not in names:
        kernel_like = tirx.PrimFunc | Kernel | EagerKernel
        found = [k for k, v in names.items() if inspect.isfunction(v) or isinstance(v, kernel_like)]
        raise UserError(f"{path} has no `{name}`; it has {', '.join(found) or 'no kernels'}")
    return names[name]


def called(defined: Any, request: Request) -> tuple[Any, set[str]]:
    """What a factory or an eager function gives for the settings, and the keys that it took."""
    if not callable(defined) or isinstance(defined, Kernel | tirx.PrimFunc):
        return defined, set()
    if isinstance(defined, EagerKernel):
        make, arguments = defined.compile, _eager_arguments(inspect.unwrap(defined), request)
    else:
        make, arguments = defined, _factory_arguments(defined, request)
    with _users_code(request.path):
        return make(**arguments), set(arguments)


def as_kernel(made: Any, name: str, target: Target | None, out_idx: Any = None) -> Kernel:
    if not isinstance(made, Kernel | tirx.PrimFunc | IRModule):
        raise UserError(f"`{name}` gives {type(made).__name__}, not a T.prim_func")
    if isinstance(made, Kernel):
        return made.with_target(target) if target else made
    with arguments_checked():
        return compile(made, out_idx, target=target)


def kernel_with_arguments(
    request: Request, target: Target | None, seed: int
) -> tuple[Kernel, dict[str, Any]]:
    """The kernel, and an argument for each input by name. Tensors that are not given are random."""
    kernel, taken = build_kernel(request, target)
    (signature, _), settings = internals(kernel), request.settings
    inputs, sizes = signature.input_types, {size.value for size in signature.dynamic_sizes}
    request.refuse_unknown(taken | sizes | set(inputs), kernel.name)
    scalars = [param for param in signature.inputs if not param.is_tensor]
    request.require([param.name for param in scalars if not param.has_default], kernel.name)
    given = {
        name: load_tensor(name, settings[name], dtype) if is_tensor else number(settings[name])
        for name, (dtype, is_tensor) in inputs.items()
        if name in settings
    }
    given_sizes = {name: literal(settings[name]) for name in sizes & set(settings)}
    with arguments_checked():
        return kernel, random_inputs(signature, given, given_sizes, seed)


def _eager_arguments(function: Any, request: Request) -> dict[str, Any]:
    """Its compile-time arguments, and its `T.const` sizes."""
    parser = EagerFunction(function)
    arguments = _factory_arguments(function, request, parser.run_time_names)
    declared = inspect.signature(function).parameters.items()
    defaults = {key: p.default for key, p in declared if key not in parser.run_time_names}
    with _users_code(request.path):
        sizes = parser.origins(defaults | arguments)
    request.require(sizes, str(request.name))
    return arguments | {key: literal(request.settings[key]) for key in sizes}


def _factory_arguments(
    factory: Any, request: Request, left_out: Collection[str] = ()
) -> dict[str, Any]:
    parameters = [
        p for p in inspect.signature(factory).parameters.values() if p.name not in left_out
    ]
    named = {p.name: p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    request.require([key for key, p in named.items() if p.default is p.empty], str(request.name))
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
    taken = [key for key in request.settings if key in named or takes_any]
    return {key: literal(request.settings[key]) for key in taken}


@contextlib.contextmanager
def _users_code(path: Path) -> Iterator[None]:
    """Around the user's code: it can import its neighbours, and its prints go to stderr."""
    folder = str(path.absolute().parent)
    sys.path.insert(0, folder)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (KernelError, CompilerBug):
        raise
    except SyntaxError as error:
        where = PythonLine.at(error.filename or str(path), error.lineno or 1)
        raise UserError(f"SyntaxError: {error.msg}\n  {where}") from error
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename.startswith(folder)]
        lines = [f"\n  {PythonLine.at(frame.filename, frame.lineno or 1)}" for frame in own[-1:]]
        raise UserError(f"{type(error).__name__}: {error}{''.join(lines)}") from error
    finally:
        sys.path.remove(folder)
