"""Affine forms: an integer as a constant plus multiples of atoms.

In `4 * i + j // 2 + 1`, the atoms are `i` and `j // 2`.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import tvm_ffi
from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S32, SIGNED_OF_BYTES, ElementType
from ascend_lang.hardware.target import MOST_VECTOR_CORES
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.signature import NUM_CORES, SUB_BLOCK, is_size
from ascend_lang.tir_passes.ir.traverse import same, variables
from ascend_lang.tir_passes.ir.values import constant, converted, element_type, known_int

Range = tuple[int, int]  # both ends included
LONGEST_AXIS = 1 << 56  # more than any memory holds, with room to count its bytes in an int64
FAR = 1 << 61  # beyond any axis, and twice it still fits an int64


class Atom:
    """A variable, or an expression that is not linear. Equal atoms have equal structure."""

    __slots__ = ("_hash", "_twin", "element", "expr", "is_variable", "limits", "variables")

    def __init__(self, expr: ir.Expr, limits: Range | None = None) -> None:
        self.expr = self._twin = expr
        self.element = element_type(expr)
        self.is_variable = isinstance(expr, ir.Var)
        self.limits = limits or self.element.limits
        if self.is_variable and expr.same_as(NUM_CORES):
            self.limits = 1, MOST_VECTOR_CORES  # a process may be given only some of a part's cores
        elif self.is_variable and expr.same_as(SUB_BLOCK):
            self.limits = 0, 1
        elif self.is_variable and is_size(expr):
            self.limits = 0, min(self.limits[1], LONGEST_AXIS)
        self.variables = frozenset(variables(expr))
        self._hash = hash(expr) if self.is_variable else tvm_ffi.structural_hash(expr)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Atom) or self._hash != other._hash:
            return False
        if self._twin is not other._twin and same(self.expr, other.expr):
            other._twin = self._twin  # so that TVM is asked only once
        return self._twin is other._twin


@memoised
def atom_of(expr: ir.Expr) -> Atom:
    return Atom(expr)


@dataclass(frozen=True)
class Affine:
    """Arithmetic on forms is exact and never wraps, though an atom's own value may have wrapped."""

    terms: Mapping[Atom, int] = field(default_factory=dict)  # no coefficient is 0
    constant: int = 0

    @staticmethod
    def of(value: int | ir.Expr) -> "Affine":
        """A constant, or one atom."""
        number = known_int(value)
        return Affine({atom_of(value): 1}) if number is None else Affine({}, number)

    def __hash__(self) -> int:
        return hash((frozenset(self.terms.items()), self.constant))

    def __add__(self, other: "Affine | int") -> "Affine":
        if isinstance(other, int):
            return Affine(self.terms, self.constant + other)
        terms = dict(self.terms)
        for atom, coefficient in other.terms.items():
            terms[atom] = terms.get(atom, 0) + coefficient
        return Affine({a: c for a, c in terms.items() if c}, self.constant + other.constant)

    def __sub__(self, other: "Affine | int") -> "Affine":
        return self + other * -1

    def __mul__(self, factor: int) -> "Affine":
        terms = {atom: c * factor for atom, c in self.terms.items()} if factor else {}
        return Affine(terms, self.constant * factor)

    @property
    def known(self) -> int | None:
        return None if self.terms else self.constant

    @property
    def variables(self) -> frozenset[ir.Var]:
        return frozenset().union(*(atom.variables for atom in self.terms))

    def coefficient(self, var: ir.Var) -> int | None:
        """The change for one step of `var`, or None if that is not constant."""
        if any(not atom.is_variable and var in atom.variables for atom in self.terms):
            return None
        return self.terms.get(atom_of(var), 0)

    def part(self, keep: Callable[[Atom], bool]) -> "Affine":
        """The terms whose atom passes `keep`, without the constant."""
        return Affine({atom: c for atom, c in self.terms.items() if keep(atom)})

    def is_multiple_of(self, divisor: int) -> bool:
        return math.gcd(self.constant, *self.terms.values()) % divisor == 0

    def divided(self, divisor: int) -> tuple["Affine", "Affine"]:
        """`quotient, rest` with `self == quotient * divisor + rest`. Other terms stay in `rest`."""
        whole = {atom: c // divisor for atom, c in self.terms.items() if c % divisor == 0}
        quotient = Affine(whole, self.constant // divisor)
        return quotient, self - quotient * divisor

    def modulo(self, bits: int) -> "Affine":
        """The form with the smallest numbers that has the same low `bits` bits."""
        half = 1 << bits - 1
        if all(-half <= number < half for number in (self.constant, *self.terms.values())):
            return self
        wrap = SIGNED_OF_BYTES[bits // 8].wrap
        terms = {atom: wrap(c) for atom, c in self.terms.items()}
        return Affine({atom: c for atom, c in terms.items() if c}, wrap(self.constant))

    def expr(self, element: ElementType = S32) -> ir.Expr:
        """The value wrapped to an integer type."""
        if element.bits < S32.bits and self.terms:
            (first, *_), whole = self.terms, self.expr()
            is_bare = first.element is element and self == Affine({first: 1})
            return first.expr if is_bare else converted(whole, element)

        def literal(number: int) -> ir.Expr:
            return constant(element.wrap(number), element)

        if self.terms and max(self.terms.values()) < 0 < self.constant:  # as in `64 - n`
            negated = Affine(self.terms) * -1
            return tirx.Sub(literal(self.constant), negated.expr(element))
        total = None
        for atom, coefficient in sorted(self.terms.items(), key=lambda term: -term[1]):
            term = converted(atom.expr, element)
            factor = coefficient if total is None else abs(coefficient)
            term = term if factor == 1 else tirx.Mul(term, literal(factor))
            join = tirx.Add if coefficient > 0 else tirx.Sub
            total = term if total is None else join(total, term)
        if total is None:
            return literal(self.constant)
        join = tirx.Add if self.constant > 0 else tirx.Sub
        return join(total, literal(abs(self.constant))) if self.constant else total
