"""The linear form of an integer expression.

Sums, products and narrowing casts keep the low bits right even where they wrap, so they need no
facts. Every other operator needs the true values of its operands. If an operand may have wrapped,
it stays whole inside an atom.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Protocol

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL, S32, ElementType
from ascend_lang.tir_passes.analysis.integers.affine import Affine, Atom, Range, atom_of
from ascend_lang.tir_passes.ir.ops import maths
from ascend_lang.tir_passes.ir.ops.checks import is_checked
from ascend_lang.tir_passes.ir.ops.maths import maths_name
from ascend_lang.tir_passes.ir.traverse import substitute
from ascend_lang.tir_passes.ir.values import ceiling_operands, constant, element_type, known_int

COMPARISONS = tuple(maths.COMPARISONS.values())
_MOST_PRODUCTS = 4  # that a product of two sums is multiplied out into

Known = Mapping[ir.Var, Affine]  # values to put in place of variables


class Knowledge(Protocol):
    """What the parts of the engine ask of `Facts`, about the operands of what they look at."""

    def affine(self, expr: ir.Expr, known: Known | None = None) -> Affine: ...

    def exact(self, value: int | ir.Expr, known: Known | None = None) -> Affine: ...

    def extremes(self, value: int | ir.Expr | Affine) -> Range: ...

    def fits(self, value: Affine, element: ElementType) -> bool: ...

    def atom_range(self, atom: Atom) -> Range: ...

    def quotients_by(self, divisor: Affine) -> list[tuple[Affine, Affine]]: ...


@dataclass(frozen=True)
class Linearise:
    facts: Knowledge
    known: Known

    def __call__(self, expr: ir.Expr) -> Affine:
        """A form whose low bits, as many as the type of `expr` has, are those of `expr`."""
        if isinstance(expr, ir.Var):
            return self.known.get(expr) or Affine.of(expr)
        if isinstance(expr, tirx.IntImm):
            return Affine.of(expr)
        element = element_type(expr)
        found = self._linear(expr, element) if element.is_integer else None
        return found.modulo(element.bits) if found else Affine.of(self._substituted(expr))

    def _low_bits(self, expr: ir.Expr) -> Affine:
        return self.facts.affine(expr, self.known)

    def _value(self, expr: ir.Expr) -> Affine:
        return self.facts.exact(expr, self.known)

    def _substituted(self, expr: ir.Expr) -> ir.Expr:
        used = atom_of(expr).variables.intersection(self.known)
        values = {var: self.known[var].expr(element_type(var)) for var in used}
        return substitute(expr, values) if values else expr

    def _linear(self, expr: ir.Expr, element: ElementType) -> Affine | None:
        match expr:
            case tirx.Add():
                ceiling = self._ceiling(expr, element)
                return ceiling or self._low_bits(expr.a) + self._low_bits(expr.b)
            case tirx.Sub():
                return self._low_bits(expr.a) - self._low_bits(expr.b)
            case tirx.Mul():
                return _product(self._low_bits(expr.a), self._low_bits(expr.b), element)
            case tirx.BitwiseNot():
                return self._low_bits(expr.a) * -1 - 1
            case tirx.Cast():
                return self._cast(expr.value, element)
            case tirx.Min() | tirx.Max():
                return self._extreme(expr, element)
            case tirx.Select():
                return self._select(expr, element)
            case tirx.FloorDiv() | tirx.FloorMod() | tirx.LShift() | tirx.RShift():
                number = self._value(expr.b).known
                return None if number is None else self._by_constant(expr, number, element)
            case tirx.BitwiseAnd() | tirx.BitwiseOr() | tirx.BitwiseXor():
                return self._bitwise(expr, element)
        if is_checked(expr):
            return self._low_bits(expr.args[0])
        return self._low_bits(expr.args[0]) * -1 if maths_name(expr) == "neg" else None

    def _cast(self, value: ir.Expr, element: ElementType) -> Affine | None:
        source = element_type(value)
        if not source.is_integer:
            return Affine.of(value) if source is BOOL and known_int(value) is not None else None
        if source.bits < element.bits:
            return self._value(value)
        form = self._low_bits(value)
        for atom, coefficient in form.terms.items():  # a sum that was kept whole to be widened
            if element.bits <= atom.element.bits < source.bits and not atom.is_variable:
                form += (self.facts.affine(atom.expr) - Affine({atom: 1})) * coefficient
        return form

    def _extreme(self, expr: ir.Expr, element: ElementType) -> Affine:
        a, b = self._value(expr.a), self._value(expr.b)
        low, high = self.facts.extremes(a - b)
        if low >= 0 or high <= 0:
            return a if (low >= 0) == isinstance(expr, tirx.Max) else b
        for shift in (0, a.constant, b.constant):  # `max(n - 4, 0)` is `max(n, 4) - 4`
            if self._narrowest(S32, a - shift, b - shift):
                return Affine.of(type(expr)((a - shift).expr(), (b - shift).expr())) + shift
        return Affine.of(type(expr)(a.expr(element), b.expr(element)))

    def _narrowest(self, element: ElementType, *operands: Affine) -> ElementType | None:
        """int32, or else `element`, if it holds all the operands."""
        for candidate in dict.fromkeys([S32, element if element.bits >= S32.bits else S32]):
            if all(self.facts.fits(operand, candidate) for operand in operands):
                return candidate
        return None

    def _by_constant(self, expr: ir.Expr, number: int, element: ElementType) -> Affine | None:
        if isinstance(expr, tirx.LShift | tirx.RShift):
            if not 0 <= number < element.bits - 1:
                return None
            number = 1 << number
        if isinstance(expr, tirx.LShift):
            return self._low_bits(expr.a) * number
        if number <= 0:
            return None
        is_remainder, value = isinstance(expr, tirx.FloorMod), self._value(expr.a)
        if is_remainder and number.bit_count() == 1 and value != self._low_bits(expr.a):
            return self._last_bits(self._low_bits(expr.a), number, element)
        if parts := self._divide(value, number, element):
            return parts[is_remainder]
        node = tirx.FloorMod if is_remainder else tirx.FloorDiv
        return Affine.of(node(value.expr(element), constant(number, element)))

    def _last_bits(self, value: Affine, span: int, element: ElementType) -> Affine:
        """The remainder by a power of two, which a wrap does not change."""
        _, rest = value.divided(span)
        if parts := self._divide(rest, span, element):
            return parts[1]
        return Affine.of(tirx.FloorMod(rest.expr(element), constant(span, element)))

    def _divide(
        self, value: Affine, divisor: int, element: ElementType
    ) -> tuple[Affine, Affine] | None:
        """The floored quotient and the remainder, unless `element` is too narrow to spell them."""
        quotient, rest = value.divided(divisor)
        low, high = self.facts.extremes(rest)
        if low // divisor == high // divisor:
            return quotient + low // divisor, rest - low // divisor * divisor
        # In `(64 * chunk + lane) // 128` the lane cannot change the quotient.
        for unit in sorted({math.gcd(c, divisor) for c in rest.terms.values()} - {1}, reverse=True):
            coarse, fine = rest.divided(unit)
            low, high = self.facts.extremes(fine)
            if low >= 0 and high < unit:
                parts = self._divide(coarse, divisor // unit, element)
                return parts and (quotient + parts[0], parts[1] * unit + fine)
        # `(n - 1) // 8 + 1` serves where `(n + 7) // 8` could overflow.
        for candidate in (S32, element):
            for carry in (0, 1):
                lowered = rest - carry * divisor
                if fitting := self._narrowest(candidate, lowered, Affine.of(divisor)):
                    operands = lowered.expr(fitting), constant(divisor, fitting)
                    whole = quotient + Affine.of(tirx.FloorDiv(*operands)) + carry
                    return whole, Affine.of(tirx.FloorMod(*operands))
        return None

    def _ceiling(self, expr: tirx.Add, element: ElementType) -> Affine | None:
        if (operands := ceiling_operands(expr)) is None:
            return None
        a, b = map(self._value, operands)
        if self.facts.extremes(b)[0] <= 0:
            return None
        if b.known is not None:
            parts = self._divide(a + (b.known - 1), b.known, element)
            return parts and parts[0]
        if (fitting := self._narrowest(element, a - 1, b)) is None:
            return None
        return Affine.of(tirx.FloorDiv((a - 1).expr(fitting), b.expr(fitting))) + 1

    def _bitwise(self, expr: ir.Expr, element: ElementType) -> Affine | None:
        a, b = self._low_bits(expr.a), self._low_bits(expr.b)
        value, number = (b, a.known) if a.known is not None else (a, b.known)
        if number is None or not 0 <= number < 1 << min(element.bits, S32.bits) - 2:
            return None
        # Only the low bits take part, so multiples of the next power of two pass by.
        span = 1 << number.bit_length()
        high, low = value.divided(span)
        if low.known is None:
            spelled = S32 if isinstance(expr, tirx.BitwiseAnd) else self._narrowest(element, low)
            operands = low.expr(spelled or element), constant(number, spelled or element)
            bits = Affine.of(type(expr)(*operands))
        else:
            both, either = low.known & number, low.known | number
            results = {tirx.BitwiseAnd: both, tirx.BitwiseOr: either}
            bits = Affine.of(results.get(type(expr), either - both))
        return bits if isinstance(expr, tirx.BitwiseAnd) else high * span + bits

    def _select(self, expr: tirx.Select, element: ElementType) -> Affine:
        a, b = self._low_bits(expr.true_value), self._low_bits(expr.false_value)
        test = expr.condition
        if (holds := known_int(test)) is not None:
            return a if holds else b
        if isinstance(test, COMPARISONS) and element_type(test.a) is S32:
            test = type(test)(self._low_bits(test.a).expr(), self._low_bits(test.b).expr())
        else:
            test = self._substituted(test)
        common = a.part(lambda atom: a.terms[atom] == b.terms.get(atom))
        sides = (a - common).expr(element), (b - common).expr(element)
        return common + Affine.of(tirx.Select(test, *sides))


def _product(a: Affine, b: Affine, element: ElementType) -> Affine:
    if a.known is not None or b.known is not None:
        return b * a.constant if a.known is not None else a * b.constant
    if len(a.terms) * len(b.terms) > _MOST_PRODUCTS:
        return Affine.of(tirx.Mul(a.expr(element), b.expr(element)))
    first_factors, first_rest = _as_factors(a, element)
    second_factors, second_rest = _as_factors(b, element)
    total = a * second_rest + (b - second_rest) * first_rest
    for x, first in first_factors:
        for y, second in second_factors:
            factors = sorted([*_factors(x), *_factors(y)], key=_by_name)
            total += Affine.of(reduce(tirx.Mul, factors)) * (first * second)
    return total


def _as_factors(form: Affine, element: ElementType) -> tuple[list[tuple[ir.Expr, int]], int]:
    """Terms with their coefficients, and the constant that is left.

    A ceiling, `(n - 1) // 8 + 1`, stays whole, so that a product of ceilings is never negative.
    """
    terms, rest = [], form.constant
    for atom, coefficient in form.terms.items():
        dividend = atom.expr.a if isinstance(atom.expr, tirx.FloorDiv) else None
        is_ceiling = isinstance(dividend, tirx.Sub) and known_int(dividend.b) == 1
        terms.append((Affine({atom: 1}, int(is_ceiling)).expr(element), coefficient))
        rest -= coefficient * is_ceiling
    return terms, rest


def _factors(expr: ir.Expr) -> list[ir.Expr]:
    return [*_factors(expr.a), expr.b] if isinstance(expr, tirx.Mul) else [expr]


def _by_name(factor: ir.Expr) -> list[str]:
    """An order that is the same on every run, so that `m * n` and `n * m` are one atom."""
    return sorted(str(var.name) for var in atom_of(factor).variables)
