"""The decorators that start a parse: `T.prim_func` and `T.macro`."""

import functools
import inspect
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from tvm import ir, tirx

from ascend_lang.errors import KernelError
from ascend_lang.hardware.numbers import Number
from ascend_lang.language.base.builder import Builder, building, current, mistake
from ascend_lang.language.base.tile import MutableValue, Tile
from ascend_lang.language.base.value import Value, describe, known_number
from ascend_lang.language.parameters import declare
from ascend_lang.language.parser import rules  # noqa: F401 (registers them with TVM's parser)
from ascend_lang.language.parser.annotations import annotation_of
from ascend_lang.language.parser.kernel_parser import TOKEN, KernelParser
from ascend_lang.language.parser.placeholders import without_placeholders
from ascend_lang.language.parser.source import source_of
from ascend_lang.language.remote import WindowType
from ascend_lang.language.tensors import with_constants
from ascend_lang.tir_passes.ir.buffers import view_distance
from ascend_lang.tir_passes.ir.inspections import with_inspections
from ascend_lang.tir_passes.ir.mesh import on_a_mesh
from ascend_lang.tir_passes.ir.regions import loop
from ascend_lang.tir_passes.ir.signature import ADDRESS_PARAMETERS, DIALECT, with_python_parameters
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import collect, rewrite, sequence, statements, substitute

__all__ = ["Ref", "macro", "prim_func"]


class Ref:
    """Annotates a macro's parameter that names the caller's variable or element, not its value."""


def prim_func(function: Callable[..., Any]) -> tirx.PrimFunc:
    """Parse a kernel."""
    with parsing(function) as parser:
        params, windows = _declare_parameters(parser, function)
        defaults, keyword_only = _python_parameters(function, params)
        if parser.parse_body() is not None:
            hint = "write results to a tensor parameter, and name it in `out_idx`"
            raise mistake("unsupported", "a kernel cannot return a value", help=hint)
        func = finished(parser, function, params, windows)
        return with_python_parameters(func, defaults, keyword_only)


prim_func.dispatch_token = TOKEN  # type: ignore[attr-defined]


@contextmanager
def parsing(function: Callable[..., Any]) -> Iterator[KernelParser]:
    """A parser for a whole kernel. Errors outside its statements go to the line of its `def`."""
    with building() as builder:
        parser = KernelParser(function, builder)
        with parser.located(parser.source.definition):
            yield parser
            builder.check_large_objects()


def finished(
    parser: KernelParser,
    function: Callable[..., Any],
    params: Sequence[ir.Var],
    windows: Sequence[int] = (),
) -> tirx.PrimFunc:
    """The kernel, once its body is parsed. `windows` are positions in `params`."""
    func = tirx.PrimFunc(list(params), _block_loop(parser.builder), span=parser.builder.span)
    attributes = {"global_symbol": _kernel_name(function), DIALECT: True}
    if names := [str(param.name) for param in parser.builder.address_parameters]:
        attributes[ADDRESS_PARAMETERS] = names
    func = with_inspections(func, parser.builder.inspections)
    return on_a_mesh(func, windows).with_attr(attributes)


def _declare_parameters(
    parser: KernelParser, function: Callable[..., Any]
) -> tuple[list[ir.Var], list[int]]:
    """The parameters, and the positions of the windows among them."""
    arguments = parser.source.definition.args
    if arguments.vararg or arguments.kwarg:
        raise mistake("unsupported", "a kernel names each parameter: it has no *args or **kwargs")
    params: list[ir.Var] = []
    windows, earlier = [], dict[str, Any]()
    for argument in [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]:
        name = argument.arg
        with parser.located(argument):
            annotation = annotation_of(function, name, earlier)
            if isinstance(annotation, WindowType):
                windows.append(len(params))
            param, earlier[name] = declare(name, annotation)
            params.append(param)
            parser.names.bind(name, earlier[name])
    return params, windows


def _python_parameters(
    function: Callable[..., Any], params: Sequence[ir.Var]
) -> tuple[dict[str, Any], list[str]]:
    """The defaults by name, and the names that are keyword-only."""
    defaults, keyword_only = {}, []
    for param, python in zip(params, inspect.signature(function).parameters.values(), strict=True):
        if python.default is not python.empty:
            defaults[param.name] = _default(param, python.default)
        if python.kind is python.KEYWORD_ONLY:
            keyword_only.append(param.name)
    return defaults, keyword_only


def _default(param: ir.Var, value: Any) -> Number | None:
    if tirx.is_buffer_var(param):
        if value is None:
            return None
    elif isinstance(value, Value | Number | np.generic) and known_number(value) is not None:
        return known_number(value)
    wanted = "None" if tirx.is_buffer_var(param) else "a number"
    message = f"the default of `{param.name}` must be {wanted}, not {describe(value)}"
    raise error_at(param, "bad-argument", message)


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
    inner = without_placeholders(sequence([*body[:at], blocks.body]), builder)
    inner = with_constants(_without_unused_views(inner), builder)
    return loop(blocks.loop_var, extent, inner, blocks.span, blocks.kind)


def _without_unused_views(body: tirx.Stmt) -> tirx.Stmt:
    """A view that nothing uses must not count as a use of its tensor, which may then be None."""
    views = collect(body, tirx.DeclBuffer)
    mentions = Counter(collect(body, ir.Var) if views else ())
    unused = {v for v in views if mentions[v.buffer] == 1 and view_distance(v) is None}
    rule = tirx.DeclBuffer, lambda view: sequence([]) if view in unused else view
    return rewrite(body, rule) if unused else body


def _kernel_name(function: Callable[..., Any]) -> str:
    *outer, name = function.__qualname__.replace(".<locals>", "").split(".")
    return outer[-1] if name == "main" and outer else name


def macro(function: Callable[..., Any] | None = None) -> Any:
    """A function whose body is parsed where it is called. It may return values."""
    if function is None:
        return macro
    source_of(function)  # refuses it now if it has none
    signature = inspect.signature(function)
    references = {name for name in signature.parameters if _is_reference(function, name)}

    @functools.wraps(function)
    def expand(*args: Any, **kwargs: Any) -> Any:
        try:
            arguments = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise mistake("bad-argument", f"the macro `{function.__name__}`: {error}") from None
        arguments.apply_defaults()
        parser = KernelParser(function, current())
        for name, value in arguments.arguments.items():
            meaning = _reference(name, value) if name in references else value
            parser.names.bind_argument(name, meaning)
        return parser.parse_body()

    return expand


def _is_reference(function: Callable[..., Any], name: str) -> bool:
    annotation = function.__annotations__.get(name)
    if type(annotation) is not str or not annotation.replace(".", "").isidentifier():
        return annotation is Ref
    with suppress(NameError, AttributeError, KernelError):  # other annotations need not resolve
        return annotation.endswith(".Ref") or annotation_of(function, name, {}) is Ref
    return annotation == "Ref"


def _reference(name: str, value: Any) -> Any:
    if isinstance(value, Value) and isinstance(value.place, Tile):
        return MutableValue(value.place)
    if isinstance(value, Tile | Value):
        return value
    raise mistake("type-mismatch", f"`{name}` is a T.Ref, but is given {describe(value)}")
