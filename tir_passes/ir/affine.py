"""Integer expressions as a constant plus multiples of atoms, and what follows from that form."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import tvm_ffi
from tvm import ir, sym, tirx

from ascend_lang.tir_passes.ir.traverse import same, variables
from ascend_lang.tir_passes.ir.values import INDEX, as_index, known_int

UNBOUNDED = 1 << 62
_INDEX_TYPES = ("int32", "int64")  # arithmetic on narrower types may wrap
# Unlike sums and products, these give another result once an operand has wrapped.
_NEED_TRUE_VALUES = (tirx.FloorDiv, tirx.FloorMod, tirx.RShift, tirx.Min, tirx.Max)
_LARGEST_INDEX = 1 << 18
_COMPARISONS = (tirx.EQ, tirx.NE, tirx.LT, tirx.LE, tirx.GT, tirx.GE)


class Atom:
    """A variable, or an expression that is not linear. Equal atoms have equal structure."""

    __slots__ = ("_hash", "expr", "variables")

    def __init__(self, expr: ir.Expr) -> None:
        self.expr = expr
        is_variable = isinstance(expr, ir.Var)
        self.variables = frozenset([expr] if is_variable else variables(expr))
        self._hash = hash(expr) if is_variable else tvm_ffi.structural_hash(expr)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atom) and (
            self.expr.same_as(other.expr) or same(self.expr, other.expr)
        )

    @property
    def is_variable(self) -> bool:
        return isinstance(self.expr, ir.Var)


@dataclass(frozen=True)
class Affine:
    terms: Mapping[Atom, int] = field(default_factory=dict)  # no coefficient is 0
    constant: int = 0

    @staticmethod
    def of(value: int | ir.Expr) -> "Affine":
        """A constant, or one atom."""
        number = known_int(value)
        return Affine({Atom(value): 1}) if number is None else Affine({}, number)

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
        return self.terms.get(Atom(var), 0)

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

    def expr(self) -> ir.Expr:
        total = None
        for atom, coefficient in sorted(self.terms.items(), key=lambda term: -term[1]):
            term = atom.expr if str(atom.expr.ty.dtype) == INDEX else tirx.Cast(INDEX, atom.expr)
            factor = coefficient if total is None else abs(coefficient)
            term = term if factor == 1 else tirx.Mul(term, _wrapped(factor))
            join = tirx.Add if coefficient > 0 else tirx.Sub
            total = term if total is None else join(total, term)
        if total is None:
            return _wrapped(self.constant)
        join = tirx.Add if self.constant > 0 else tirx.Sub
        return join(total, _wrapped(abs(self.constant))) if self.constant else total


def _wrapped(number: int) -> ir.Expr:
    return as_index((number + (1 << 31)) % (1 << 32) - (1 << 31))


@dataclass(frozen=True)
class Loops:
    """The loops around a point of the program, outermost first, each with its extent."""

    extents: Mapping[ir.Var, Affine] = field(default_factory=dict)

    def inside(self, var: ir.Var, extent: int | ir.Expr | Affine) -> "Loops":
        count = extent if isinstance(extent, Affine) else self.affine(as_index(extent))
        return Loops({**self.extents, var: count})

    def bounds(self, value: Affine) -> tuple[int, int]:
        """Inclusive limits of `value`. Those that are not known are far beyond any index."""
        return -self.highest(value * -1), self.highest(value)

    def highest(self, value: Affine) -> int:
        # Innermost first, since an extent may use outer counters: `n - j` is then known positive.
        for var, extent in reversed(list(self.extents.items())):
            if not value.terms:
                break
            if coefficient := value.terms.get(Atom(var), 0):
                last = (extent - 1) * max(coefficient, 0)
                value = value - Affine.of(var) * coefficient + last
        ends = (c * self.atom_bounds(atom)[c > 0] for atom, c in value.terms.items())
        return value.constant + sum(ends)

    def atom_bounds(self, atom: Atom) -> tuple[int, int]:
        if atom.is_variable and atom.expr in self.extents:
            return 0, max(self.highest(self.extents[atom.expr]) - 1, 0)
        analyzer = sym.Analyzer()
        for var in atom.variables & self.extents.keys():
            last = min(self.atom_bounds(Atom(var))[1], (1 << 31) - 1)
            analyzer.update(var, sym.ConstIntBound(0, last))
        found = analyzer.const_int_bound(atom.expr)
        return max(found.min_value, -UNBOUNDED), min(found.max_value, UNBOUNDED)

    def affine(self, expr: ir.Expr, known: Mapping[ir.Var, Affine] | None = None) -> Affine:
        """`expr` with as little as possible inside atoms. `known` gives values of variables."""
        return _Linearise(self, known or {})(expr)

    def offset(
        self,
        indices: Iterable[ir.Expr],
        strides: Iterable[ir.Expr],
        known: Mapping[ir.Var, Affine] | None = None,
    ) -> Affine:
        """The flat offset of an element of an on-chip buffer."""
        pairs = zip(indices, strides, strict=True)
        total = sum((self.affine(index, known) * int(stride) for index, stride in pairs), Affine())
        return self._rejoined(total)

    def _rejoined(self, value: Affine) -> Affine:
        """Turn `x // c * c + x % c` back into `x`."""
        for atom, coefficient in value.terms.items():
            if isinstance(atom.expr, tirx.FloorMod) and (divisor := known_int(atom.expr.b)):
                quotient = self.affine(tirx.FloorDiv(atom.expr.a, atom.expr.b))
                if quotient.terms and all(part in value.terms for part in quotient.terms):
                    split = (quotient * divisor + Affine({atom: 1})) * coefficient
                    joined = value - split + self.affine(atom.expr.a) * coefficient
                    if not any(part in joined.terms for part in (atom, *quotient.terms)):
                        return self._rejoined(joined)
        return value


@dataclass(frozen=True)
class _Linearise:
    loops: Loops
    known: Mapping[ir.Var, Affine]

    def __call__(self, expr: ir.Expr) -> Affine:
        if isinstance(expr, ir.Var):
            return self.known.get(expr) or Affine.of(expr)
        if isinstance(expr, tirx.IntImm):
            return Affine.of(expr)
        found = self._linear(expr) if str(expr.ty.dtype) in _INDEX_TYPES else None
        return found or Affine.of(self._substituted(expr))

    def _substituted(self, expr: ir.Expr) -> ir.Expr:
        def value(var: ir.Var) -> ir.Expr:
            if var not in self.known:
                return var
            found, dtype = self.known[var].expr(), str(var.ty.dtype)
            return found if dtype == INDEX else tirx.Cast(dtype, found)

        return tvm_ffi.structural_map(expr, (ir.Var, value)) if self.known else expr

    def _linear(self, expr: ir.Expr) -> Affine | None:
        if isinstance(expr, tirx.Cast):
            return self(expr.value) if str(expr.value.ty.dtype) in _INDEX_TYPES else None
        if isinstance(expr, tirx.Select):
            return self._select(expr)
        if not hasattr(expr, "b"):
            return None
        a, b = self(expr.a), self(expr.b)
        if isinstance(expr, tirx.Add | tirx.Sub):
            return a + b if isinstance(expr, tirx.Add) else a - b
        if isinstance(expr, _NEED_TRUE_VALUES) and not self._is_small(expr, a, b):
            return None
        if isinstance(expr, tirx.Min | tirx.Max):
            low, high = self.loops.bounds(a - b)
            if low >= 0 or high <= 0:
                return a if (low >= 0) == isinstance(expr, tirx.Max) else b
            return None
        commutes = isinstance(expr, tirx.Mul | tirx.BitwiseAnd | tirx.BitwiseOr | tirx.BitwiseXor)
        if commutes and a.known is not None:
            a, b = b, a
        return None if b.known is None else self._with_constant(expr, a, b.known)

    def _is_small(self, expr: ir.Expr, *operands: Affine) -> bool:
        """Whether the operands do not wrap, taking a run-time number to be about an index."""
        for operand in operands:
            size = abs(operand.constant)
            for atom, coefficient in operand.terms.items():
                largest = max(map(abs, self.loops.atom_bounds(atom)))
                size += abs(coefficient) * (largest if largest < 1 << 24 else _LARGEST_INDEX)
            if size >= 1 << 31:
                return False
        return str(expr.ty.dtype) == INDEX

    def _with_constant(self, expr: ir.Expr, a: Affine, number: int) -> Affine | None:
        if isinstance(expr, tirx.Mul):
            return a * number
        if isinstance(expr, tirx.FloorDiv | tirx.FloorMod) and number > 0:
            return self._divide(a, number)[isinstance(expr, tirx.FloorMod)]
        if isinstance(expr, tirx.LShift) and 0 <= number < 31:
            return a * (1 << number)
        if isinstance(expr, tirx.RShift) and 0 <= number < 31:
            return self._divide(a, 1 << number)[0]
        is_bitwise = isinstance(expr, tirx.BitwiseAnd | tirx.BitwiseOr | tirx.BitwiseXor)
        if is_bitwise and 0 <= number < 1 << 30:
            # Only the low bits take part, so multiples of the next power of two pass by.
            span = 1 << number.bit_length()
            high, low = a.divided(span)
            bits = Affine.of(type(expr)(low.expr(), as_index(number)))
            if low.known is not None:
                both, either = low.known & number, low.known | number
                results = {tirx.BitwiseAnd: both, tirx.BitwiseOr: either}
                bits = Affine.of(results.get(type(expr), either - both))
            return bits if isinstance(expr, tirx.BitwiseAnd) else high * span + bits
        return None

    def _divide(self, value: Affine, divisor: int) -> tuple[Affine, Affine]:
        """The floored quotient and the remainder."""
        quotient, rest = value.divided(divisor)
        low, high = self.loops.bounds(rest)
        if low // divisor == high // divisor:
            return quotient + low // divisor, rest - low // divisor * divisor
        # In `(64 * chunk + lane) // 128` the lane cannot change the quotient.
        for unit in sorted({math.gcd(c, divisor) for c in rest.terms.values()} - {1}, reverse=True):
            coarse, fine = rest.divided(unit)
            low, high = self.loops.bounds(fine)
            if low >= 0 and high < unit:
                whole, remainder = self._divide(coarse, divisor // unit)
                return quotient + whole, remainder * unit + fine
        operands = rest.expr(), as_index(divisor)
        return quotient + Affine.of(tirx.FloorDiv(*operands)), Affine.of(tirx.FloorMod(*operands))

    def _select(self, expr: tirx.Select) -> Affine | None:
        if str(expr.ty.dtype) != INDEX:
            return None
        a, b = self(expr.true_value), self(expr.false_value)
        common = a.part(lambda atom: a.terms[atom] == b.terms.get(atom))
        test = expr.condition
        if isinstance(test, _COMPARISONS) and str(test.a.ty.dtype) == INDEX:
            test = type(test)(self(test.a).expr(), self(test.b).expr())
        else:
            test = self._substituted(test)
        return common + Affine.of(tirx.Select(test, (a - common).expr(), (b - common).expr()))


Term = tuple[int, int, int]  # a coefficient, and the inclusive limits of its integer variable


def can_reach(terms: Iterable[Term], low: int, high: int) -> bool:
    """Whether the terms can sum to a value from `low` to `high`. A long search answers yes."""
    merged: dict[int, tuple[int, int]] = {}
    for coefficient, first, last in terms:
        if first > last:
            return False
        if coefficient < 0:
            coefficient, first, last = -coefficient, -last, -first
        if coefficient:
            before = merged.get(coefficient, (0, 0))
            merged[coefficient] = before[0] + first, before[1] + last
    ordered = sorted(((c, *limits) for c, limits in merged.items()), reverse=True)
    searches: list[tuple[Any, int, int]] = [(ordered, low, high)]
    for _ in range(2000):
        if not searches:
            return False
        remaining, low, high = searches.pop()
        if not remaining:
            if low <= 0 <= high:
                return True
            continue
        unit = math.gcd(*(c for c, _, _ in remaining))
        if high // unit * unit < low:
            continue
        (coefficient, first, last), *rest = remaining
        least, most = sum(c * a for c, a, _ in rest), sum(c * b for c, _, b in rest)
        first = max(first, -((most - low) // coefficient))
        last = min(last, (high - least) // coefficient)
        if last - first > 2000:
            return True
        steps = range(first * coefficient, last * coefficient + 1, coefficient)
        searches += [(rest, low - step, high - step) for step in steps]
    return True
