"""The operators that reductions combine with, and stores of the form `t = t op term`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL, E5M2, ElementType
from ascend_lang.tir_passes.ir.ops.maths import KEEP_INFINITY, maths_call, maths_name
from ascend_lang.tir_passes.ir.ops.vector import LaneReduction
from ascend_lang.tir_passes.ir.traverse import collect, same
from ascend_lang.tir_passes.ir.values import constant, converted, element_type

_NODES: dict[LaneReduction, type] = {
    "sum": tirx.Add,
    "max": tirx.Max,
    "min": tirx.Min,
    "bitand": tirx.BitwiseAnd,
    "bitor": tirx.BitwiseOr,
    "bitxor": tirx.BitwiseXor,
}
_KINDS: dict[type, LaneReduction] = {node: kind for kind, node in _NODES.items()}
_KINDS |= {tirx.Sub: "sum", tirx.And: "bitand", tirx.Or: "bitor"}
_SKIPPING_NAN: dict[str | None, LaneReduction] = {"fmax": "fmax", "fmin": "fmin"}
_ORDERING = ("max", "min", "fmax", "fmin")


def combine(kind: LaneReduction, a: ir.Expr, b: ir.Expr) -> ir.Expr:
    """`a op b`, on scalars or vectors."""
    return maths_call(kind, a, b) if kind in _SKIPPING_NAN else _NODES[kind](a, b)


def finished(
    kind: LaneReduction, total: ir.Expr, source: ElementType, target: ElementType
) -> ir.Expr:
    """A reduction's total as `target`. The extreme of e5m2 values is one of them, even infinity."""
    if kind in _ORDERING and source is target is E5M2:
        return maths_call(KEEP_INFINITY, total, dtype=target.name)
    return converted(total, target)


def identity(kind: LaneReduction, element: ElementType) -> ir.Expr:
    """The value that changes nothing when it is combined."""
    if kind in _SKIPPING_NAN:
        return constant(math.nan, element)
    if kind == "max":
        return constant(-math.inf if element.is_float else element.lowest, element)
    if kind == "min":
        return constant(math.inf if element.is_float else element.highest, element)
    if kind == "bitand":
        return constant(-1 if element.kind == "int" else element.highest, element)
    return constant(0, element)


def is_identity(kind: LaneReduction, value: ir.Expr) -> bool:
    is_literal = isinstance(value, tirx.IntImm | tirx.FloatImm)
    return is_literal and same(value, identity(kind, element_type(value)))


@dataclass(frozen=True)
class Update:
    """A store that combines `term` into its own target, in the type of `term`."""

    kind: LaneReduction
    term: ir.Expr


def match_update(store: tirx.BufferStore) -> Update | None:
    """Read `store` as an update whose order does not matter, if it is one."""
    value = store.value.value if isinstance(store.value, tirx.Cast) else store.value
    if isinstance(value, ir.TensorLoad) and element_type(value).is_integer:
        value = tirx.Add(value, constant(0, element_type(value)))  # the parser folds `t += 0`
    kind = _kind_of(value)
    if kind is None or not _may_reorder(kind, element_type(store.buffer), element_type(value)):
        return None

    def is_target(node: ir.Expr) -> bool:
        node = node.value if isinstance(node, tirx.Cast) else node
        reads_buffer = isinstance(node, ir.TensorLoad) and node.source.same_as(store.buffer)
        return reads_buffer and same(node.indices, store.indices)

    terms = _without(value, kind, is_target)
    if not terms or any(map(is_target, collect(terms, ir.TensorLoad))):
        return None
    return Update(kind, reduce(partial(combine, kind), terms))


def _kind_of(value: ir.Expr) -> LaneReduction | None:
    return _KINDS.get(type(value)) or _SKIPPING_NAN.get(maths_name(value))


def _may_reorder(kind: LaneReduction, target: ElementType, operands: ElementType) -> bool:
    """Whether converting to `target` after each step is as good as converting once."""
    if target is operands or (target.is_float and operands.is_float):
        return True
    if target.is_float or operands.is_float or BOOL in (target, operands):
        return False
    return kind not in _ORDERING and operands.bytes >= target.bytes


def _without(
    value: ir.Expr, kind: LaneReduction, is_target: Callable[[ir.Expr], bool]
) -> list[ir.Expr] | None:
    """The operands that a chain of `kind` combines with the target, or None without a target."""
    if is_target(value):
        return []
    if _kind_of(value) != kind:
        return None
    a, b = value.args if isinstance(value, ir.Call) else (value.a, value.b)
    subtracts = isinstance(value, tirx.Sub)
    if (rest := _without(a, kind, is_target)) is not None:
        return [*rest, maths_call("neg", b) if subtracts else b]
    if not subtracts and (rest := _without(b, kind, is_target)) is not None:
        return [a, *rest]
    return None
