"""What each operator says about its result, and each condition about its operands."""

import math
from collections.abc import Iterable
from itertools import product

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL
from ascend_lang.tir_passes.analysis.integers.affine import Affine, Atom, Range
from ascend_lang.tir_passes.analysis.integers.inequalities import Clause
from ascend_lang.tir_passes.analysis.integers.linearise import COMPARISONS, Knowledge
from ascend_lang.tir_passes.analysis.integers.products import highest_product
from ascend_lang.tir_passes.ir.calls import reads_state
from ascend_lang.tir_passes.ir.ops.maths import maths_name
from ascend_lang.tir_passes.ir.values import element_type, known_int

_MOST_CASES = 8  # of one `or`
_MOST_WRAPS = 4  # a sum that may wrap more often says little about its result
_ANY_NUMBER = -(1 << 256), 1 << 256
_OPPOSITES = {tirx.EQ: tirx.NE, tirx.LT: tirx.GE, tirx.GT: tirx.LE}
_OPPOSITES |= {opposite: node for node, opposite in _OPPOSITES.items()}


def range_of(atom: Atom, facts: Knowledge) -> Range:
    """If the result may leave its type, it may wrap to any value."""
    lowest, highest = atom.limits
    found = _unwrapped_range(atom.expr, facts) if atom.element.is_integer else None
    return found if found and lowest <= found[0] and found[1] <= highest else (lowest, highest)


def _hull(values: Iterable[int]) -> Range:
    values = list(values)
    return min(values), max(values)


def _unwrapped_range(expr: ir.Expr, facts: Knowledge) -> Range | None:
    if isinstance(expr, tirx.Cast):
        return None if element_type(expr.value).is_float else facts.extremes(expr.value)
    if isinstance(expr, tirx.Select):
        return _hull([*facts.extremes(expr.true_value), *facts.extremes(expr.false_value)])
    if maths_name(expr) == "abs":
        low, high = facts.extremes(expr.args[0])
        return max(low, -high, 0), max(-low, high)
    if not hasattr(expr, "b"):
        return None
    a, b = facts.extremes(expr.a), facts.extremes(expr.b)
    match expr:
        case tirx.Mul():
            low, high = _hull(x * y for x, y in product(a, b))
            limit = highest_product(facts.exact(expr.a), facts.exact(expr.b), facts)
            return low, high if limit is None else max(low, min(limit, high))
        case tirx.Min():
            return min(a[0], b[0]), min(a[1], b[1])
        case tirx.Max():
            return max(a[0], b[0]), max(a[1], b[1])
        case tirx.FloorDiv():  # by zero, it gives 0
            divisors = [y for y in (*b, -1, 0, 1) if b[0] <= y <= b[1]]
            return _hull(y and x // y for x, y in product(a, divisors))
        case tirx.FloorMod():
            highest = max(b[1] - 1, 0)
            return min(b[0] + 1, 0), min(highest, a[1]) if a[0] >= 0 else highest
        case tirx.LShift() | tirx.RShift():
            return _shifted(a, b, element_type(expr).bits, isinstance(expr, tirx.LShift))
        case tirx.BitwiseAnd() if max(a[0], b[0]) >= 0:
            return 0, min(high for low, high in (a, b) if low >= 0)
        case tirx.BitwiseAnd() | tirx.BitwiseOr() | tirx.BitwiseXor():
            span = 1 << max(max(end, ~end) for end in (*a, *b)).bit_length()
            return -span if min(a[0], b[0]) < 0 else 0, span - 1
    return None


def _shifted(a: Range, counts: Range, bits: int, is_left: bool) -> Range:
    """A count outside the width shifts every bit out."""
    if not 0 <= counts[0] <= counts[1] < bits:
        counts = 0, bits
    return _hull(x << n if is_left else x >> n for x, n in product(a, counts))


def congruence_of(form: Affine, facts: Knowledge) -> tuple[int, int]:
    """A modulus, and the remainder that `form` always has. A constant has the modulus 0."""
    modulus, remainder = 0, form.constant
    for atom, coefficient in form.terms.items():
        step, rest = _congruence(atom, facts)
        modulus, remainder = math.gcd(modulus, coefficient * step), remainder + coefficient * rest
    return modulus, remainder % modulus if modulus else remainder


def _congruence(atom: Atom, facts: Knowledge) -> tuple[int, int]:
    def of(operand: ir.Expr) -> tuple[int, int]:
        return congruence_of(facts.exact(operand), facts)

    match expr := atom.expr:
        case tirx.Add() | tirx.Sub() | tirx.Mul() | tirx.Cast() if atom.element.is_integer:
            if atom not in (form := facts.affine(expr)).terms:
                step, rest = congruence_of(form, facts)
                return math.gcd(step, 1 << atom.element.bits), rest
        case tirx.Min() | tirx.Max() | tirx.Select():
            is_select = isinstance(expr, tirx.Select)
            a, b = map(of, (expr.true_value, expr.false_value) if is_select else (expr.a, expr.b))
            return math.gcd(a[0], b[0], a[1] - b[1]), a[1]
        case tirx.FloorDiv() | tirx.FloorMod() if (divisor := known_int(expr.b) or 0) > 0:
            step, rest = of(expr.a)
            if isinstance(expr, tirx.FloorMod):
                return math.gcd(step, divisor), rest
            if step % divisor == 0:
                return step // divisor, rest // divisor
        case tirx.BitwiseAnd() if mask := known_int(expr.b):
            return mask & -mask, 0
    return 1, 0


def relations_of(atom: Atom, facts: Knowledge) -> list[Clause]:
    """The clauses that relate an atom to its operands: `min(a, b)` is at most `a`, and so on."""
    expr, value = atom.expr, Affine({atom: 1})
    if atom.element is BOOL:
        return []
    match expr:
        case tirx.Cast() if element_type(expr.value) is BOOL:
            return _indicator(value, expr.value, facts)
        case tirx.Cast() if element_type(expr.value).is_float:
            return []
        case tirx.Add() | tirx.Sub() | tirx.Mul() | tirx.Cast():
            form, bits = facts.affine(expr), atom.element.bits
            if atom in form.terms:
                return []
            low, high = facts.extremes(form)
            return _congruent(value, form, 1 << bits) if high - low >> bits < _MOST_WRAPS else []
        case tirx.Min() | tirx.Max():
            sign = 1 if isinstance(expr, tirx.Max) else -1
            a, b = ((value - facts.exact(side)) * sign for side in (expr.a, expr.b))
            return [((a, b),), ((a * -1,), (b * -1,))]
        case tirx.Select():
            sides = {True: expr.true_value, False: expr.false_value}
            return _either(
                [*clauses_of(expr.condition, facts, holds), _zero(value - facts.exact(side))]
                for holds, side in sides.items()
            )
        case tirx.FloorDiv() | tirx.FloorMod():
            return _division(value, expr, facts)
        case tirx.BitwiseAnd() if (span := (known_int(expr.b) or -1) + 1).bit_count() == 1:
            return _congruent(value, facts.affine(expr.a), span) if span > 0 else []
    return []


def _zero(form: Affine) -> Clause:
    return ((form, form * -1),)


def _congruent(value: Affine, form: Affine, modulus: int) -> list[Clause]:
    wraps = Atom(ir.Var("wraps", "int64"), _ANY_NUMBER)
    return [_zero(form - value - Affine({wraps: modulus}))]


def _indicator(value: Affine, condition: ir.Expr, facts: Knowledge) -> list[Clause]:
    """`value` is 1 where the condition holds, and 0 elsewhere."""
    if isinstance(condition, tirx.NE) and element_type(condition.a).is_integer:
        tested = facts.exact(condition.a) - facts.exact(condition.b)
        low, high = facts.extremes(tested)
        if low >= 0:  # as in a ceiling division; this needs no cases
            return [((tested - value, value * high - tested),)]
    return _either(
        [*clauses_of(condition, facts, holds), _zero(value - holds)] for holds in (True, False)
    )


def _division(value: Affine, expr: ir.Expr, facts: Knowledge) -> list[Clause]:
    a, b = facts.exact(expr.a), facts.exact(expr.b)
    quotient = Affine.of(tirx.FloorDiv(expr.a, expr.b))
    if b.known is not None and b.known > 0:
        rest = a - quotient * b.known
        is_quotient = isinstance(expr, tirx.FloorDiv)
        return [((rest, b - 1 - rest),) if is_quotient else _zero(value - rest)]
    least, rest = facts.extremes(b)[0], Affine.of(tirx.FloorMod(expr.a, expr.b))
    found = [b - 1 - rest] if least > 0 else []
    if least >= 0 and facts.extremes(a)[0] >= 0:
        found.append(a - quotient * max(least, 1) - rest)
    return [(tuple(found),)] if found else []


def clauses_of(
    condition: ir.Expr, facts: Knowledge, holds: bool = True, lasting: bool = False
) -> list[Clause]:
    """What follows if `condition` is `holds`. With `lasting`, only what no store can change."""
    if (known := known_int(condition)) is not None:
        return [] if bool(known) == holds else [()]
    if isinstance(condition, tirx.Not):
        return clauses_of(condition.a, facts, not holds, lasting)
    if isinstance(condition, tirx.And | tirx.Or):
        sides = [clauses_of(side, facts, holds, lasting) for side in (condition.a, condition.b)]
        both_follow = isinstance(condition, tirx.And) == holds
        return sides[0] + sides[1] if both_follow else _either(sides)
    if lasting and reads_state(condition):
        return []
    if not isinstance(condition, COMPARISONS):
        return [_zero(Affine.of(condition) - holds)]
    if element_type(condition.a).is_float:
        return []
    rise = facts.exact(condition.b) - facts.exact(condition.a)
    less, more = (rise - 1,), (rise * -1 - 1,)
    cases: dict[type, Clause] = {
        tirx.EQ: _zero(rise),
        tirx.NE: (less, more),
        tirx.LT: (less,),
        tirx.GT: (more,),
        tirx.LE: ((rise,),),
        tirx.GE: ((rise * -1,),),
    }
    return [cases[type(condition) if holds else _OPPOSITES[type(condition)]]]


def _either(alternatives: Iterable[list[Clause]]) -> list[Clause]:
    """One of several lists of clauses holds. With too many cases, this gives no clause at all."""
    cases = []
    for clauses in alternatives:
        for choice in product(*clauses):
            cases.append(tuple(form for case in choice for form in case))
            if not cases[-1] or len(cases) > _MOST_CASES:
                return []
    return [tuple(cases)]
