"""The decorators that start a parse: `T.prim_func` and `T.macro`."""

import functools
import inspect
from collections.abc import Callable
from types import FrameType, FunctionType
from typing import Any

from tvm import ir, tirx
from tvm.script.parser.core import doc

from ascend_lang.language.builder import Builder, building, current, mistake
from ascend_lang.language.dtypes import DType, scalar_dtype
from ascend_lang.language.parameters import TensorType
from ascend_lang.language.parser import control_rules, statement_rules  # noqa: F401  (they register)
from ascend_lang.language.parser.kernel_parser import TOKEN, KernelParser
from ascend_lang.language.parser.source import annotation_names, source_of, visible_names
from ascend_lang.language.remote import WindowType
from ascend_lang.language.tile import Tile, Variable, stored_extents, stored_strides
from ascend_lang.language.value import Value, describe
from ascend_lang.tir_passes.ir.buffers import GM, new_buffer
from ascend_lang.tir_passes.ir.mesh import on_a_mesh
from ascend_lang.tir_passes.ir.regions import loop
from ascend_lang.tir_passes.ir.signature import DIALECT
from ascend_lang.tir_passes.ir.traverse import sequence, statements, substitute


class Ref:
    """Annotates a macro's parameter that names the caller's variable or element, not its value."""


def prim_func(function: Callable[..., Any]) -> tirx.PrimFunc:
    """Parse a kernel."""
    source = source_of(function)
    assert isinstance(function, FunctionType)
    with building() as builder:
        parser = KernelParser(source, visible_names(function), builder)
        with parser.located(source.definition):
            params, windows = _declare_parameters(parser, function, inspect.currentframe())
            if parser.parse_body() is not None:
                hint = "write results to a tensor parameter, and name it in `out_idx`"
                raise mistake("unsupported", "a kernel cannot return a value", help=hint)
            func = on_a_mesh(
                tirx.PrimFunc(params, _block_loop(builder), span=builder.span), windows
            )
    return func.with_attr({"global_symbol": _kernel_name(function), DIALECT: True})


prim_func.dispatch_token = TOKEN  # type: ignore[attr-defined]


def _declare_parameters(
    parser: KernelParser, function: FunctionType, caller: FrameType | None
) -> tuple[list[ir.Var], list[int]]:
    """The parameters, and the positions of the windows among them."""
    arguments = parser.source.definition.args
    if arguments.vararg or arguments.kwarg or arguments.kwonlyargs or arguments.defaults:
        raise mistake("unsupported", "a kernel's parameters are positional, with no defaults")
    params: list[ir.Var] = []
    windows = []
    for argument in [*arguments.posonlyargs, *arguments.args]:
        with parser.located(argument):
            annotation = function.__annotations__.get(argument.arg)
            if type(annotation) is str:  # postponed, or quoted
                names = {**annotation_names(function, caller), **parser.names.bound}
                annotation = eval(annotation, names)
            if isinstance(annotation, WindowType):
                windows.append(len(params))
            params.append(_parameter(argument, annotation, parser))
    return params, windows


def _parameter(argument: doc.arg, annotation: Any, parser: KernelParser) -> ir.Var:
    name, span = argument.arg, parser.builder.span
    if isinstance(annotation, TensorType):
        shape = stored_extents(annotation.shape, annotation.dtype)
        strides = stored_strides(annotation.strides, annotation.dtype)
        tensor = new_buffer(name, shape, str(annotation.dtype), GM, span, strides)
        parser.names.bind(name, Tile.of(tensor))
        return tensor
    if isinstance(annotation, DType) or any(annotation is kind for kind in (int, float, bool)):
        scalar = ir.Var(name, str(scalar_dtype(annotation)), span)
        parser.names.bind(name, Value(scalar))
        return scalar
    problem = "no annotation" if annotation is None else f"the annotation {describe(annotation)}"
    hint = "annotate it with T.Tensor(shape, dtype), or a scalar type such as T.float32"
    raise mistake("bad-argument", f"the parameter `{name}` has {problem}", help=hint)


def _block_loop(builder: Builder) -> tirx.For:
    """The `T.Kernel` loop, with the values and views that were named before it moved inside."""
    body = statements(builder.blocks[0].build())
    at = next((at for at, stmt in enumerate(body) if isinstance(stmt, tirx.For)), None)
    if at is None:
        raise mistake("misplaced", "the kernel has no `with T.Kernel(cores):` block")
    blocks, extent = body[at], body[at].extent
    for stmt in reversed(body[:at]):
        if isinstance(stmt, tirx.Bind):
            extent = substitute(extent, {stmt.var: stmt.value})
    inner = sequence([*body[:at], blocks.body])
    return loop(blocks.loop_var, extent, inner, blocks.span, blocks.kind)


def _kernel_name(function: FunctionType) -> str:
    *outer, name = function.__qualname__.replace(".<locals>", "").split(".")
    return outer[-1] if name == "main" and outer else name


def macro(function: Callable[..., Any] | None = None) -> Any:
    """A function whose body is parsed where it is called. It may return values."""
    if function is None:
        return macro
    source, signature = source_of(function), inspect.signature(function)
    references = {
        name
        for name, annotation in function.__annotations__.items()
        if annotation is Ref or (type(annotation) is str and annotation.split(".")[-1] == "Ref")
    }

    @functools.wraps(function)
    def expand(*args: Any, **kwargs: Any) -> Any:
        assert isinstance(function, FunctionType)
        arguments = signature.bind(*args, **kwargs)
        arguments.apply_defaults()
        parser = KernelParser(source, visible_names(function), current())
        for name, value in arguments.arguments.items():
            parser.names.bound[name] = _reference(name, value) if name in references else value
        return parser.parse_body()

    return expand


def _reference(name: str, value: Any) -> Any:
    if isinstance(value, Value) and value.place is not None:
        return Variable(value.place)
    if isinstance(value, Tile | Value):
        return value
    raise mistake("type-mismatch", f"`{name}` is a T.Ref, but is given {describe(value)}")
