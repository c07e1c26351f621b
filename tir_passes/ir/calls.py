"""Calls of our own operators: defining, building and recognising them. `ops/` has the operators."""

from collections.abc import Iterable, Sequence
from enum import IntEnum, StrEnum
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.traverse import collect

PREFIX = "ascend."


class Effect(IntEnum):
    """TVM's `CallEffectKind`."""

    PURE = 1
    READS = 2
    WRITES = 3


class Takes(StrEnum):
    """A kind of operand. The vectors of one call, and its result, have the same lanes."""

    BUFFER = "a buffer"
    TILE = "a tile"
    INDEX = "a scalar integer"
    SCALAR = "a scalar"
    VECTOR = "a vector"
    MASK = "a mask"
    ELEMENTS = "of the element type of the buffer or tile"


_OPERANDS: dict[str, tuple[Takes, ...]] = {}


def define_op(name: str, effect: Effect, *operands: Takes) -> str:
    """Register the operator `ascend.<name>`, whose calls start with `operands`. Returns `name`."""
    _OPERANDS[name] = operands
    ir.register_op_attr(PREFIX + name, "TCallEffectKind", int(effect))
    ir.register_op_attr(PREFIX + name, "TScriptPrinterName", PREFIX + name)
    ir.register_op_attr(PREFIX + name, "TScriptDtypePrintLocation", 1)
    return name


def operands_for(name: str) -> tuple[Takes, ...]:
    return _OPERANDS.get(name, ())


def call(
    name: str, dtype: str, args: Iterable[Any], span: ir.Span | None = None, /, **attrs: Any
) -> ir.Call:
    """A call of one of our operators. Traversals skip `attrs`, so keep only constants there."""
    return ir.Call(PREFIX + name, list(args), attrs=attrs or None, ret_ty=dtype, span=span)


def call_stmt(
    name: str, args: Sequence[Any], span: ir.Span | None = None, /, **attrs: Any
) -> tirx.Evaluate:
    return tirx.Evaluate(call(name, "void", args, span, **attrs), span)


@memoised
def op_name(node: Any) -> str | None:
    """The name of our operator that an expression, or an `Evaluate` of one, calls."""
    if isinstance(node, tirx.Evaluate):
        node = node.value
    if isinstance(node, ir.Call) and isinstance(node.op, ir.Op):
        name = str(node.op.name)
        if name.startswith(PREFIX):
            return name[len(PREFIX) :]
    return None


def calls_of(node: Any, *names: str) -> list[ir.Call]:
    """The calls of these operators under `node`."""
    return [found for found in collect(node, ir.Call) if op_name(found) in names]


def call_in(stmt: tirx.Stmt, name: str) -> ir.Call | None:
    """The call of an operator that a statement makes, with or without binding its result."""
    is_simple = isinstance(stmt, tirx.Bind | tirx.Evaluate)
    return stmt.value if is_simple and op_name(stmt.value) == name else None


def attribute(node: ir.Call, key: str, default: Any = None) -> Any:
    return attributes(node).get(key, default)


@memoised
def attributes(node: ir.Call) -> dict[str, Any]:
    """A call's attributes as plain Python values; arrays become tuples."""
    attrs = node.attrs
    return {} if attrs is None else {str(key): plain(value) for key, value in attrs.items()}


def plain(value: Any) -> Any:
    """An attribute or annotation without TVM's wrappers."""
    if isinstance(value, tirx.IntImm | tirx.FloatImm | ir.StringImm):
        value = value.value
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Sequence):
        return tuple(map(plain, value))
    return value


@memoised
def reads_state(expr: ir.Expr) -> bool:
    """Whether an expression's value depends on when it is evaluated."""
    return any(
        isinstance(node, ir.TensorLoad) or int(node.op.get_attr("TCallEffectKind")) > Effect.PURE
        for node in collect(expr, (ir.TensorLoad, ir.Call))
    )
