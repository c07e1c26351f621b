"""`al.compile` and `al.jit`: from a parsed kernel to a `Kernel`."""

import contextlib
import functools
import gc
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast, get_args

from tvm import IRModule, tirx

from ascend_lang.errors import KernelError, PythonLine
from ascend_lang.hardware.target import Target
from ascend_lang.host.tracing import is_dynamo_tracing
from ascend_lang.language.parser.eager import is_eager
from ascend_lang.language.parser.stock import from_stock
from ascend_lang.runtime.cache.memo import CompiledKernels, GuardedMemo, Settings
from ascend_lang.runtime.eager import EagerKernel
from ascend_lang.runtime.from_tir import signature_of
from ascend_lang.runtime.kernel import Kernel, latest
from ascend_lang.templates.kernel import emit
from ascend_lang.tir_passes.analysis.aliasing import staged_pairs
from ascend_lang.tir_passes.ir.signature import DIALECT
from ascend_lang.tir_passes.options import Options, Precision
from ascend_lang.tir_passes.pipeline import lower
from ascend_lang.transform import PassConfigKey, check_keys

_TILELANG_OPTIONS = (
    "compile_flags",
    "debug_root_path",
    "execution_backend",
    "pass_configs",
    "target_host",
    "verbose",
)


def compile(
    func: Any,
    out_idx: int | Sequence[int] | None = None,
    precision: Precision = "default",
    *,
    optimise: bool = True,
    target: Target | str | None = None,
    name: str | None = None,
    **tilelang_options: Any,
) -> Kernel:
    """Compile a `T.prim_func`. `out_idx` names the parameters that a call allocates and returns."""
    options = Options(_checked_precision(precision, tilelang_options), optimise, Target(target))
    if isinstance(func, IRModule) and len(func.functions) == 1:
        (func,) = func.functions.values()
    if not isinstance(func, tirx.PrimFunc):
        hint = "; call the factory, or decorate it with `@al.jit`" if callable(func) else ""
        hint = "; it is compiled already" if isinstance(func, Kernel) else hint
        raise TypeError(f"expected a `@T.prim_func` kernel, got {type(func).__name__}{hint}")
    is_stock = DIALECT not in func.attrs
    with contextlib.ExitStack() as stack:
        if gc.isenabled():  # or the collector scans all of TVM again and again in a long compile
            gc.disable()
            stack.callback(gc.enable)
        stages = lower(from_stock(func, options.target) if is_stock else func, options)
        parsed, *_, lowered = stages.values()
        staged = staged_pairs(parsed) if is_stock else ()
        signature = signature_of(parsed, lowered, out_idx, staged, options.target)
        kernel = Kernel(emit(lowered), signature, stages)
    return kernel if name is None else kernel.with_name(name)


def _checked_precision(precision: Any, tilelang_options: Mapping[str, Any]) -> Precision:
    if precision not in get_args(Precision):
        raise ValueError(f"precision must be 'default', 'exact' or 'fast', got {precision!r}")
    for name in tilelang_options:
        if name not in _TILELANG_OPTIONS:
            raise TypeError(f"unexpected option {name!r}")
    pass_configs = tilelang_options.get("pass_configs") or {}
    check_keys(pass_configs)
    wants_speed = pass_configs.get(PassConfigKey.TL_ENABLE_FAST_MATH)
    return "fast" if wants_speed and precision == "default" else precision


def jit(
    factory: Callable[..., Any] | None = None,
    *,
    out_idx: int | Sequence[int] | None = None,
    precision: Precision = "default",
    optimise: bool = True,
    target: Target | str | None = None,
    name: str | None = None,
    **tilelang_options: Any,
) -> Any:
    """Make a function that returns a `T.prim_func` return a `Kernel`.

    That is the kernel for today's values of its arguments and of whatever else it reads.
    A function that opens `T.Kernel` itself is in the eager style: a call compiles and runs it.
    """
    precision = _checked_precision(precision, tilelang_options)
    # `target` is checked only on a call, since a file may also hold kernels for GPUs.
    build = functools.partial(
        compile, out_idx=out_idx, precision=precision, optimise=optimise, target=target, name=name
    )

    def decorate(function: Callable[..., Any]) -> Any:
        if isinstance(function, tirx.PrimFunc):
            return build(function)
        if not callable(function):
            raise TypeError(f"@al.jit takes its options by keyword, got {function!r}")
        if is_eager(function):
            if out_idx is not None:
                raise TypeError(
                    f"`{function.__name__}` returns T.empty tensors, so takes no out_idx"
                )
            return EagerKernel(function, CompiledKernels(build))
        memo, kernels = GuardedMemo[Kernel](function), CompiledKernels(build)
        # A call that is written as an earlier one was need not be matched to the parameters.
        as_written = GuardedMemo[Kernel](function)

        @functools.wraps(function)
        def cached(*args: Any, **kwargs: Any) -> Kernel:
            if is_dynamo_tracing():
                from ascend_lang.runtime.torch_ops.traced import at_trace_time, fixed

                return at_trace_time(latest, cached, fixed(args), fixed(kwargs))
            settings = Settings(function, dict(enumerate(args), **kwargs))
            return as_written.get(settings, lambda: bound(args, kwargs))

        def bound(args: Sequence[Any], kwargs: Mapping[str, Any]) -> Kernel:
            parameters = inspect.signature(function)  # with today's defaults
            try:
                arguments = parameters.bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(f"{function.__name__}{parameters}: {error}") from None
            arguments.apply_defaults()
            settings = Settings(function, arguments.arguments)
            return memo.get(
                settings, lambda: kernels.get(settings, _call_factory(function, args, kwargs))
            )

        return cached

    # An editor that cannot see through a decorator shows the factory's own parameters.
    return cast(Any, decorate if factory is None else decorate(factory))


def _call_factory(factory: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tirx.PrimFunc:
    func = factory(*args, **kwargs)
    if isinstance(func, tirx.PrimFunc | IRModule):
        return func
    code = getattr(factory, "__code__", None)
    raise KernelError(
        "bad-argument",
        f"`{factory.__name__}` returns {type(func).__name__}, not a kernel",
        locations=[PythonLine.at(code.co_filename, code.co_firstlineno)] if code else [],
        help="end it by returning its `@T.prim_func` function",
    )
