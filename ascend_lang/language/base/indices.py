"""Indices, sizes and shapes: Python integers, or run-time values of int32 or int64."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S32, S64, ElementType
from ascend_lang.language.base import arithmetic
from ascend_lang.language.base.builder import Gap, active_builder, known_facts, mistake
from ascend_lang.language.base.value import DType, Value, operand
from ascend_lang.tir_passes.analysis.integers.affine import FAR, LONGEST_AXIS, Affine
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir import values
from ascend_lang.tir_passes.ir.traverse import rewrite, same
from ascend_lang.tir_passes.ir.values import element_type, known_int, widened, without_wrapping

Index = int | Value
_EXACT_WHEN_WIDE = (tirx.Add, tirx.Sub, tirx.Mul, tirx.FloorDiv, tirx.Min, tirx.Max)
# How many levels of variables are replaced by their definitions. Each could double the size.
_MAX_INLINE_DEPTH = 3


def index_value(value: Any, what: str = "an index") -> Index:
    """A user's integer as an index: a Python int if constant, else an int32 if it surely fits."""
    expr = arithmetic.as_index(operand(value), what)
    if element_type(expr) is S64 and known_int(expr) is None:
        narrow = known_facts().narrowed(expr)
        expr = narrow if element_type(narrow) is S32 else expr
    known = known_int(expr)
    return Value(expr) if known is None else known


def index_expr(index: Index) -> ir.Expr:
    return arithmetic.as_index(operand(index))


def saturated(value: ir.Expr, element: ElementType, facts: Facts) -> ir.Expr:
    """A count as `element`, clamped where it may not fit: to 0 below, and to the largest above."""
    if facts.fits(facts.exact(value), element):
        return facts.narrowed(values.converted(value, element))
    own, (low, high) = element_type(value), element.limits
    least, most = facts.extremes(value)
    value = tirx.Max(value, values.constant(0, own)) if least < low else value
    value = tirx.Min(value, values.constant(high, own)) if most > high else value
    return facts.narrowed(values.converted(value, element))


def small_index(value: Any, what: str) -> Index:
    """An id or a count as an int32. An int64 is clamped, so a bad one cannot wrap into range."""
    index = index_value(value, what)
    if isinstance(index, int) or index.dtype.bits == S32.bits:
        return index
    return Value(arithmetic.cast(_clamped(index.expr, 1 << 30), S32))


def _clamped(value: ir.Expr, limit: int) -> ir.Expr:
    return tirx.Max(tirx.Min(widened(value), widened(limit)), widened(-limit))


def as_shape(shape: Any, least: int = 1) -> tuple[Index, ...]:
    extents = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
    sizes = tuple(index_value(extent, "a size") for extent in extents)
    if not sizes or any(isinstance(size, int) and size < least for size in sizes):
        hint = "a single value has shape (1,)" if not sizes else None
        message = f"a shape needs sizes of at least {least}, not {sizes}"
        raise mistake("bad-argument", message, help=hint)
    if math.prod(size for size in sizes if isinstance(size, int)) > LONGEST_AXIS:
        raise mistake("too-large", f"the shape {sizes} has more than 2**56 elements")
    return sizes


def as_strides(strides: Any, rank: int) -> tuple[Index, ...]:
    steps = tuple(index_value(stride, "a stride") for stride in strides)
    if len(steps) != rank or any(isinstance(step, int) and step < 0 for step in steps):
        raise mistake("bad-argument", f"expected {rank} strides of at least 0, not {steps}")
    return steps


def exact_size(size: Index) -> Index:
    """A size such as `rows * cols`, worked out in int64."""
    return size if isinstance(size, int) else index_value(Value(without_wrapping(size.expr)))


def for_axis(index: Any, size: Index) -> Any:
    """On an axis that int32 cannot span, an index such as `tile * 4096` is worked out in int64."""
    builder = active_builder()
    if builder is None or not isinstance(index, Value) or index.dtype.element not in (S32, S64):
        return index
    if builder.facts.highest(index_expr(size)) <= S32.highest:
        return index

    def widen(expr: ir.Expr, depth: int) -> ir.Expr:
        """Look through casts from int32, and through variables that hold more arithmetic."""
        if isinstance(expr, tirx.Cast) and element_type(expr.value) is S32:
            return in_int64(expr.value, depth)
        value, gap = builder.definitions.get(expr, (None, None))
        if depth and gap is not None and isinstance(value, _EXACT_WHEN_WIDE):
            return gap.bind(f"{expr.name}_wide", in_int64(value, depth - 1), builder.span)
        return widened(expr)

    def in_int64(expr: ir.Expr, depth: int) -> ir.Expr:
        return without_wrapping(expr, _EXACT_WHEN_WIDE, partial(widen, depth=depth))

    return Value(in_int64(index.expr, _MAX_INLINE_DEPTH))


def element_count(shape: Sequence[Index]) -> Index:
    known = math.prod(size for size in shape if isinstance(size, int))
    others = [Value(without_wrapping(size.expr)) for size in shape if isinstance(size, Value)]
    return math.prod(others, start=known)


def plus(a: Index, b: Index) -> Index:
    """A sum of indices, in int64 if int32 may be too narrow for it."""
    if isinstance(a, int) and (isinstance(b, int) or a == 0):
        return b if a == 0 else a + b
    return index_value(Value(widened(index_expr(a)) + widened(index_expr(b))))


def simplified(index: Index) -> Index:
    if isinstance(index, int):
        return index
    return index_value(Value(known_facts().simplify(index.expr)))


def same_extent(a: Index, b: Index) -> bool:
    """Whether two lengths have one affine form. An int32 is compared with an int64's low half."""
    if isinstance(a, int) and isinstance(b, int):
        return a == b
    bits = min(each.dtype.bits for each in (a, b) if isinstance(each, Value))
    first, second = comparable_forms(index_expr(a), index_expr(b))
    return (first - second).modulo(bits).known == 0


def same_shape(a: Sequence[Index], b: Sequence[Index]) -> bool:
    return len(a) == len(b) and all(map(same_extent, a, b))


def without_ones(shape: Sequence[Index]) -> list[Index]:
    return [extent for extent in shape if isinstance(extent, Value) or extent != 1]


def slice_length(start: Any, stop: Any, size: Index) -> Index:
    """`stop - start`, on an axis of `size` elements.

    `p:p + n` has `n` elements even where its end wraps, which is beyond any int32 axis. Unrelated
    ends are subtracted in int64, so that a slice that runs far backwards stays empty.
    """
    first, last = index_value(start), index_value(stop)
    if isinstance(first, int) and (isinstance(last, int) or first == 0):
        return last if first == 0 else last - first
    ends = [index_expr(first), index_expr(last)]
    if isinstance(start, Value) and isinstance(stop, Value) and start.dtype == stop.dtype:
        ends = [start.expr, stop.expr]
    element, facts = element_type(ends[1]), known_facts()
    low, high = comparable_forms(*ends)
    length = (high - low).modulo(element.bits)
    if element_type(ends[0]) is element and low.terms and low.terms.keys().isdisjoint(length.terms):
        end = size + length.constant if isinstance(size, int) else int(S32.highest)
        is_safe = element.bits >= S32.bits or (length.constant > 0 and end - 1 <= element.highest)
        if length.known is not None and is_safe:
            return length.known
        if element in (S32, S64):
            return simplified(Value(tirx.Sub(ends[1], ends[0])))
    begin, finish = (_clamped(index_expr(end), FAR) for end in (first, last))
    return index_value(Value(facts.simplify(finish - begin)))


def stored_extents(extents: Sequence[Index], dtype: DType) -> list[ir.Expr]:
    """Sizes or indices in elements of a buffer. Users count fp4 by values, and we by pairs."""
    return [*map(index_expr, extents[:-1]), *(_in_elements(n, dtype) for n in extents[-1:])]


def stored_strides(strides: Sequence[Index], dtype: DType) -> list[ir.Expr]:
    return [*(_in_elements(n, dtype) for n in strides[:-1]), *map(index_expr, strides[-1:])]


def _in_elements(count: Index, dtype: DType) -> ir.Expr:
    if dtype.per_element == 1:
        return index_expr(count)
    rest = simplified(count % dtype.per_element)
    if isinstance(rest, int) and rest:
        message = f"{dtype} comes in pairs, two to a byte, so {count} must be even"
        raise mistake("bad-argument", message, help="use even starts and lengths on the last axis")
    return index_expr(simplified(count // dtype.per_element))


def comparable_forms(a: ir.Expr, b: ir.Expr) -> tuple[Affine, Affine]:
    """The affine forms of two integers, such as the two ends of `x[Row[0] : Row[0] + 1]`.

    Reads with the same indices in the same gap become one atom, so they cancel in `a - b`.
    """
    builder, affine = active_builder(), known_facts().affine
    if builder is None or (affine(a) - affine(b)).known is not None:
        return affine(a), affine(b)
    reads: list[tuple[ir.TensorLoad, Gap, ir.Var]] = []

    def expanded(value: ir.Expr, gap: Gap, depth: int) -> ir.Expr:
        def on_name(var: ir.Var) -> ir.Expr:
            is_open = depth and var in builder.definitions and element_type(var).is_integer
            return expanded(*builder.definitions[var], depth - 1) if is_open else var

        def on_load(load: ir.TensorLoad) -> ir.Expr:
            for earlier, where, symbol in reads:
                if where is gap and same(earlier, load):
                    return symbol
            reads.append((load, gap, ir.Var("read", load.ty)))
            return reads[-1][2]

        return rewrite(value, (ir.Var, on_name), (ir.TensorLoad, on_load))

    first, second = (affine(expanded(each, builder.gap, _MAX_INLINE_DEPTH)) for each in (a, b))
    return first, second
