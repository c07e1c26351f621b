"""tilelang's eager style: a function that is itself the kernel, and declares tensors in its body.

`T.const` sizes are wanted before the annotations that say where they come from. So the statements
up to the last annotation are first run with symbols, and then the whole body with numbers.
"""

import ast
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tvm import ir, tirx

from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.indices import Index
from ascend_lang.language.base.tile import UNNAMED, Tile
from ascend_lang.language.base.value import DType, Value
from ascend_lang.language.parameters import Tensor, TensorType, declare, named_sizes
from ascend_lang.language.parser.annotations import annotation_of
from ascend_lang.language.parser.entry import finished, parsing
from ascend_lang.language.parser.kernel_parser import KernelParser
from ascend_lang.language.parser.source import source_of
from ascend_lang.tir_passes.ir.signature import with_python_parameters
from ascend_lang.tir_passes.ir.values import INDEX

__all__ = ["const", "empty"]


class SizeOrigin(NamedTuple):
    """Where a call shows the value of a `T.const`: it is `scale` times this size or stride."""

    tensor: str
    kind: Literal["shape", "strides"]
    axis: int
    scale: int


@dataclass(eq=False)
class _Declarations:
    """What the body of an eager function has declared so far."""

    sizes: Mapping[str, int] | None  # None in the first run, where they are symbols
    symbols: dict[str, ir.Var] = field(default_factory=dict)
    tensors: dict[str, TensorType] = field(default_factory=dict)
    params: dict[str, ir.Var] = field(default_factory=dict)
    outputs: list[ir.Var] = field(default_factory=list)


_declarations: ContextVar[_Declarations | None] = ContextVar("declarations", default=None)


def _open_declarations(what: str) -> _Declarations:
    found = _declarations.get()
    if found is None or current().inside("kernel"):
        message = f"{what} belongs in an eager `@al.jit` function, before `with T.Kernel(...)`"
        raise mistake("misplaced", message, help="a factory takes its sizes as arguments")
    return found


def const(name: str, dtype: Any = "int32") -> Any:
    """A size that is read from the arguments and compiled in. Several names give a tuple."""
    found = _open_declarations("T.const")

    def size(each: str) -> Index:
        if found.sizes is None:
            return Value(found.symbols.setdefault(each, ir.Var(each, INDEX)))
        if each not in found.sizes:
            message = f"no tensor that is passed has `{each}` itself as a size or stride"
            raise mistake("unknown-name", message, help=f"pass `{each}=...`")
        return found.sizes[each]

    return named_sizes(name, dtype, size)


def empty(*shape: Any, dtype: Any = "float32") -> Tile:
    """A tensor that each call allocates. The function must return it."""
    found = _open_declarations("T.empty")
    if len(shape) == 2 and not isinstance(shape[1], Index):
        dtype, shape = shape[1], shape[:1]
    tensor, _ = declare(UNNAMED, Tensor(shape[0] if len(shape) == 1 else shape, dtype))
    found.outputs.append(tensor)
    return Tile.of(tensor)


def is_eager(function: Any) -> bool:
    """Whether `function` opens a `T.Kernel` itself, unlike a factory."""
    names = function.__code__.co_names if inspect.isfunction(function) else ()
    if "Kernel" not in names or "prim_func" in names:
        return False
    return any(isinstance(node, ast.With) for node in ast.walk(source_of(function).definition))


def _annotated_names(node: ast.AST) -> set[str]:
    bare = (n for n in ast.walk(node) if isinstance(n, ast.AnnAssign) and n.value is None)
    return {n.target.id for n in bare if isinstance(n.target, ast.Name)}


class EagerFunction:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, definition = function, source_of(function).definition
        self._names = list(inspect.signature(function).parameters)
        self._in_signature = _run_time_annotations(function)
        in_body = _annotated_names(definition) & set(self._names)
        self.run_time_names = in_body | set(self._in_signature)
        ends = [at + 1 for at, stmt in enumerate(definition.body) if _annotated_names(stmt)]
        preamble = definition.body[: max(ends, default=0)]
        self._preamble = [stmt for stmt in preamble if not isinstance(stmt, ast.Assert | ast.Expr)]

    def origins(self, settings: Mapping[str, Any]) -> dict[str, list[SizeOrigin]]:
        """The places that show each `T.const`, given the compile-time arguments."""
        with self._parsing(settings, None) as (parser, found):
            parser.parse_body(self._preamble)
            places = [place for each in found.tensors.items() for place in _places(*each)]
        return {
            name: [origin for size, origin in places if symbol.same_as(size)]
            for name, symbol in found.symbols.items()
        }

    def parse(
        self, settings: Mapping[str, Any], sizes: Mapping[str, int]
    ) -> tuple[tirx.PrimFunc, list[str]]:
        """The kernel, and the names of its inputs. Its results are the parameters after them."""
        with self._parsing(settings, sizes) as (parser, found):
            results = _returned_tensors(parser.parse_body(), found.outputs)
            inputs = [name for name in self._names if name in found.params]
            params = [*(found.params[name] for name in inputs), *results]
            func = finished(parser, self._function, params)
            return with_python_parameters(func, self._scalar_defaults(found), ()), inputs

    def _scalar_defaults(self, found: _Declarations) -> dict[str, Any]:
        declared = inspect.signature(self._function).parameters
        defaults = {n: declared[n].default for n in found.params if n not in found.tensors}
        return {name: value for name, value in defaults.items() if isinstance(value, int | float)}

    @contextmanager
    def _parsing(
        self, settings: Mapping[str, Any], sizes: Mapping[str, int] | None
    ) -> Iterator[tuple[KernelParser, _Declarations]]:
        found = _Declarations(sizes)

        def declare_parameter(name: str, annotation: Any) -> None:
            if name in self._names:
                if name in found.params or current().inside("kernel"):
                    message = f"`{name}` must be annotated once, before `with T.Kernel(...)`"
                    raise mistake("misplaced", message)
                if isinstance(annotation, TensorType):
                    found.tensors[name] = annotation
                found.params[name], meaning = declare(name, annotation)
                parser.names.bind(name, meaning)
            elif isinstance(annotation, TensorType):
                hint = "T.empty makes a tensor to return"
                raise mistake("unknown-name", f"`{name}` is not a parameter", help=hint)

        token = _declarations.set(found)
        try:
            with parsing(self._function) as parser:
                parser.declare_parameter = declare_parameter
                for name, value in settings.items():
                    parser.names.bind(name, value)
                for name, annotation in self._in_signature.items():
                    declare_parameter(name, annotation)
                yield parser, found
        finally:
            _declarations.reset(token)


def _run_time_annotations(function: Callable[..., Any]) -> dict[str, Any]:
    """The tensors and typed scalars of a signature. A Python type marks a compile-time value."""
    found = {}
    for name in function.__annotations__:
        try:
            annotation = annotation_of(function, name, {})
        except NameError:  # as for a type that only a type checker imports
            continue
        if isinstance(annotation, TensorType | DType) and name != "return":
            found[name] = annotation
    return found


def _places(name: str, tensor: TensorType) -> Iterator[tuple[ir.Expr, SizeOrigin]]:
    """Its symbolic sizes and strides. An array of fp4 counts pairs, and the kernel values."""
    last, packed = len(tensor.shape) - 1, tensor.dtype.per_element
    for axis, size in enumerate(tensor.shape):
        if isinstance(size, Value):
            yield size.expr, SizeOrigin(name, "shape", axis, packed if axis == last else 1)
    for axis, size in enumerate(tensor.strides):
        if isinstance(size, Value):
            yield size.expr, SizeOrigin(name, "strides", axis, 1 if axis == last else packed)


def _returned_tensors(result: Any, outputs: list[ir.Var]) -> list[ir.Var]:
    items = result if isinstance(result, tuple | list) else [] if result is None else [result]
    tensors = [item.buffer for item in items if isinstance(item, Tile) and item.is_whole]
    if not len(items) == len(tensors) == len(outputs) or set(tensors) != set(outputs):
        message = "the function must return each tensor from T.empty once, and nothing else"
        raise mistake("bad-argument", message)
    return tensors
