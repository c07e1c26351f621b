"""How many iterations a range has, up to the ends of its type."""

from dataclasses import dataclass
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S32, S64, U32, U64, ElementType
from ascend_lang.language.base import arithmetic
from ascend_lang.language.base.builder import active_builder, current, known_facts, mistake
from ascend_lang.language.base.indices import comparable_forms, index_expr, index_value, saturated
from ascend_lang.language.base.value import Value, named, operand
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import is_index
from ascend_lang.tir_passes.ir import values
from ascend_lang.tir_passes.ir.ops.checks import NO_AXIS, check_range
from ascend_lang.tir_passes.ir.signature import is_size
from ascend_lang.tir_passes.ir.traverse import collect, variables
from ascend_lang.tir_passes.ir.values import element_type, known_int

_LONGEST_INLINE_STEP = 5  # nodes; every use of the loop's index repeats them


@dataclass(frozen=True, eq=False)
class Range:
    """`start + step * k` for each `k` below `count`, which may be negative."""

    start: Value
    stop: Value
    step: Value
    count: ir.Expr

    @staticmethod
    def of(start: Any, stop: Any, step: Any, what: str = "a loop bound") -> "Range":
        """The arguments of Python's `range`. A step that is 0 only at run time gives nothing."""
        is_uint64 = isinstance(step, Value) and step.dtype.element is U64
        stride = step.expr if is_uint64 else index_expr(index_value(step, "a loop step"))
        # A named value that reads memory gets a variable, so the body cannot change the range.
        stride = named(Value(stride), "step").expr
        if len(collect(stride, ir.Expr)) > _LONGEST_INLINE_STEP:
            stride = current().gap.bind("step", stride, current().span)
        if known_int(stride) == 0:
            raise mistake("bad-argument", "a loop's step cannot be 0")
        given = [operand(each) for each in (start, stop, step)]
        element = _index_type(*map(arithmetic.typed, given))
        first, end = (
            named(Value(_as_bound(bound, element, what)), name).expr
            for bound, name in zip(given, ("start", "count"), strict=False)
        )
        for bound in (first, end):
            _check_products(bound)
        count = _limited(_count(first, end, stride, known_facts()), first, end, stride)
        return Range(Value(first), Value(end), Value(arithmetic.cast(stride, element)), count)

    def extent(self, facts: Facts, in_simd: bool) -> ir.Expr:
        """The count, as an int32 if that is enough. In a SIMD function it always is one."""
        if element_type(self.count) is S32:
            return self.count
        is_short = in_simd or facts.highest(self.count) <= S32.highest
        return saturated(self.count, S32, facts) if is_short else self.count

    def at(self, counter: Value) -> Value:
        """The index in iteration `counter`. The product may wrap, but the sum is still right."""
        return self.start + counter.astype(self.start.dtype) * self.step


def _index_type(start: ir.Expr, stop: ir.Expr, step: ir.Expr) -> ElementType:
    """int32, unless an argument needs more."""
    types = [element_type(each) for each in (start, stop, step)]
    if U64 in types[:2] and all(map(known_facts().is_non_negative, (start, stop))):
        return U64
    if types[0] is U64 and known_facts().highest(start) > S64.highest:
        message = "a range from a uint64 to a bound that may be negative fits no index type"
        raise mistake("type-mismatch", message, help="convert its start with T.int64(...)")
    return arithmetic.index_type(*types)


def _as_bound(bound: arithmetic.Operand, element: ElementType, what: str) -> ir.Expr:
    is_whole = element is U64 and element_type(arithmetic.typed(bound)).is_integer
    return arithmetic.cast(bound if is_whole else arithmetic.as_index(bound, what), element)


def _check_products(bound: ir.Expr) -> None:
    """Have the emulator report a product of sizes, such as `rows * cols`, that overflows int32."""
    if isinstance(bound, tirx.Mul) and is_index(bound) and all(map(is_size, variables(bound))):
        builder, whole = active_builder(), values.without_wrapping(bound)
        if builder and element_type(bound) is S32 and builder.facts.highest(whole) > S32.highest:
            operands = 0, whole, int(S32.highest)
            check = check_range(operands, str(bound), NO_AXIS, builder.span, trusted=False)
            builder.gap_outside_region.append(check)
    elif isinstance(bound, tirx.Add | tirx.Sub | tirx.Mul | tirx.FloorDiv):
        _check_products(bound.a)
        _check_products(bound.b)


def _count(start: ir.Expr, stop: ir.Expr, step: ir.Expr, facts: Facts) -> ir.Expr:
    numbers = [known_int(each) for each in (start, stop, step)]
    if None not in numbers:
        count = max(0, -((int(start) - int(stop)) // int(step)))
        return index_expr(min(count, int(S64.highest)))
    least, most = facts.extremes(step)
    upwards = _steps_between(start, stop, step, facts) if most > 0 or least == 0 else None
    downwards = _steps_between(stop, start, step, facts, sign=-1) if least < 0 else None
    if upwards is None or downwards is None:
        return upwards if downwards is None else downwards
    return tirx.Select(step > 0, *arithmetic.unify(upwards, downwards))


def _limited(count: ir.Expr, start: ir.Expr, stop: ir.Expr, step: ir.Expr) -> ir.Expr:
    """Cap the count of `range(x[i], x[i] + 3)` at 3, so that the passes can see that bound."""
    low, high = comparable_forms(start, stop)
    distance = (high - low).modulo(element_type(start).bits).known
    if distance is None or not known_int(step) or distance * int(step) <= 0:
        return count
    most = -(-distance // int(step))
    is_known = known_facts().highest(count) <= most
    return count if is_known else tirx.Min(count, values.constant(most, element_type(count)))


def _steps_between(
    low: ir.Expr, high: ir.Expr, step: ir.Expr, facts: Facts, sign: int = 1
) -> ir.Expr:
    """Where `sign * step` is positive, how many such steps from `low` stay below `high`."""
    element = element_type(low)
    size = facts.exact(step) * sign
    distance = facts.exact(high) - facts.exact(low)

    def both_fit(kind: ElementType) -> bool:
        return facts.fits(distance, kind) and facts.fits(size, kind)

    if size.terms and facts.lies_within(size, 1, S32.limits[1]):
        rounded_up = distance + size - 1
        if facts.lies_within(rounded_up, 0, S32.limits[1]):  # so that C's own division will do
            return tirx.FloorDiv(rounded_up.expr(), size.expr())
    if not both_fit(element):
        distance = facts.exact(tirx.Max(high, low)) - facts.exact(low)
    if not both_fit(element):
        element = U32 if element is S32 else U64
    elif both_fit(S32):
        element = S32
    count = facts.simplify(values.ceildiv(distance.expr(element), size.expr(element)))
    return count if element in (S32, S64) else saturated(count, S64, facts)
