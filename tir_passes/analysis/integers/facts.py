"""What is known about integers at one place in a kernel: loop ranges, conditions, sizes and names.

There is one rule for overflow. Arithmetic in a kernel wraps, so a bound on an expression holds only
if nothing on the way to it can wrap, casts included. `T.uint8(i + 250)` is `i + 250` only where
`i < 6` is known, and otherwise it is anything from 0 to 255.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeAlias, TypeVar

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S32, ElementType
from ascend_lang.hardware.programming_model import MAX_BLOCKS
from ascend_lang.tir_passes.analysis.integers.affine import (
    LONGEST_AXIS,
    Affine,
    Atom,
    Range,
    atom_of,
)
from ascend_lang.tir_passes.analysis.integers.atoms import (
    clauses_of,
    congruence_of,
    range_of,
    relations_of,
)
from ascend_lang.tir_passes.analysis.integers.inequalities import Clause, Premise, Problem, joined
from ascend_lang.tir_passes.analysis.integers.linearise import Known, Linearise
from ascend_lang.tir_passes.analysis.integers.products import products_in
from ascend_lang.tir_passes.ir.calls import reads_state
from ascend_lang.tir_passes.ir.ops.notes import coordinates_of
from ascend_lang.tir_passes.ir.regions import BLOCKS
from ascend_lang.tir_passes.ir.signature import tensor_parameters
from ascend_lang.tir_passes.ir.values import (
    as_index,
    element_type,
    known_int,
    widened,
    without_wrapping,
)

Index: TypeAlias = int | ir.Expr
Answer = TypeVar("Answer")

_MOST_ATOMS = 32  # in one problem
_DEEPEST = 3  # operands below that many operators count only with their ranges
_MOST_CONDITIONS = 24  # the newest are kept


@dataclass(frozen=True)
class _Assumptions:
    extents: Mapping[ir.Var, Affine] = field(default_factory=dict)
    ranges: Mapping[Atom, Range] = field(default_factory=dict)  # of counters
    loops: tuple[Premise, ...] = ()
    conditions: tuple[Premise, ...] = ()


_Step = Callable[["Facts"], _Assumptions]  # from what holds outside a place to what does inside


class Facts:
    """Entering a loop or a branch gives a new `Facts`, which is worked out only when asked."""

    def __init__(self) -> None:
        self.conditions: tuple[ir.Expr, ...] = ()  # as they were assumed
        self._outer: Facts | None = None
        self._step: _Step = lambda _: _Assumptions()
        self._names: dict[Atom, _Name] = {}
        self._subjects: set[ir.Var] = set()  # the variables in the last step and in those names
        self._answers: dict[Hashable, Any] = {}

    @staticmethod
    def of_kernel(func: tirx.PrimFunc) -> "Facts":
        """A call is refused if a shape such as `64 * n` does not fit its type."""
        facts = Facts()
        for size in (size for tensor in tensor_parameters(func) for size in tensor.shape):
            if not isinstance(size, ir.Var | tirx.IntImm):
                whole, (_, most) = without_wrapping(size), element_type(size).limits
                facts = facts.assuming(tirx.And(whole >= 0, whole <= min(most, LONGEST_AXIS)))
        return facts

    def inside(self, loop: tirx.For) -> "Facts":
        inner = self.with_range(loop.loop_var, loop.extent)
        if loop.kind == BLOCKS:
            inner = inner.assuming(loop.extent <= MAX_BLOCKS)
        for coordinate, size in coordinates_of(loop):
            inner = inner.assuming(tirx.And(coordinate >= 0, coordinate < size))
        return inner

    def with_range(self, counter: ir.Expr, extent: Index | Affine) -> "Facts":
        """Add that `0 <= counter < extent`. Of an extent read from memory, only its range."""

        def step(outer: Facts) -> _Assumptions:
            count = extent if isinstance(extent, Affine) else outer.exact(extent)
            last = max(outer.highest(count) - 1, 0)
            if any(reads_state(atom.expr) for atom in count.terms):
                count = Affine.of(last + 1)
            old, own = outer._state, atom_of(counter)
            loops = old.loops
            if count.terms:
                below = outer._premise([((count - Affine({own: 1}) - 1,),)])
                loops += (Premise(below.clauses, {**below.ranges, own: (0, last)}),)
            ranges = {**old.ranges, own: (0, last)}
            return _Assumptions({**old.extents, counter: count}, ranges, loops, old.conditions)

        counted = extent.variables if isinstance(extent, Affine) else _variables(as_index(extent))
        return self._inner(step, _variables(counter) | counted)

    def assuming(self, condition: ir.Expr) -> "Facts":
        """Add that `condition` holds. Parts that read memory are ignored: a store may end them."""

        def step(outer: Facts) -> _Assumptions:
            old, clauses = outer._state, clauses_of(condition, outer, lasting=True)
            new = [outer._premise([clause]) for clause in clauses]
            return replace(old, conditions=(*new, *old.conditions)[:_MOST_CONDITIONS])

        inner = self._inner(step, _variables(condition))
        inner.conditions = (*self.conditions, condition)[-_MOST_CONDITIONS:]
        return inner

    def define(self, var: ir.Var, value: ir.Expr) -> None:
        """Record the value of a name. A name never changes, so this needs no new `Facts`."""
        is_scalar = isinstance(var.ty, ir.PrimType) and var.ty.dtype.lanes == 1
        if is_scalar and (atom := atom_of(var)).element.is_integer:
            if atom in self._names:
                self._answers.clear()
            self._subjects.add(var)
            uses = [self._name(atom_of(each)) for each in _variables(value)]
            self._names[atom] = _Name(self, atom, value, list(filter(None, uses)))

    def _name(self, atom: Atom) -> "_Name | None":
        facts: Facts | None = self
        while facts is not None and atom not in facts._names:
            facts = facts._outer
        return None if facts is None else facts._names[atom]

    def _outermost(self, variables: frozenset[ir.Var]) -> "Facts":
        """The outermost `Facts` that knows as much about `variables`, to share its answers."""
        facts = self
        while facts._outer is not None and variables.isdisjoint(facts._subjects):
            facts = facts._outer
        return facts

    def _inner(self, step: _Step, subjects: Iterable[ir.Var]) -> "Facts":
        inner = Facts()
        inner._subjects = set(subjects)
        inner._outer, inner._step, inner.conditions = self, step, self.conditions
        return inner

    @cached_property
    def _state(self) -> _Assumptions:
        waiting, outer = [], self._outer
        while outer is not None and "_state" not in vars(outer):
            waiting.append(outer)
            outer = outer._outer
        for each in reversed(waiting):  # a long chain of `elif` is too deep for recursion
            each._state  # noqa: B018
        return self._step(self._outer or self)

    @property
    def extents(self) -> Mapping[ir.Var, Affine]:
        """The loops around this place, outermost first."""
        return self._state.extents

    def _memoised(self, key: Hashable, find: Callable[[], Answer]) -> Answer:
        if (answer := self._answers.get(key)) is None:
            answer = self._answers[key] = find()
        return answer

    # Forms

    def affine(self, expr: ir.Expr, known: Known | None = None) -> Affine:
        """A form that equals `expr` once it is wrapped to that type, which is all an address needs.

        Its bounds say nothing of `expr` unless they lie inside the type. See `exact`.
        """
        if known and not _variables(expr).isdisjoint(known):
            return Linearise(self, known)(expr)
        outermost = self._outermost(_variables(expr))
        return outermost._memoised((atom_of(expr), Affine), lambda: Linearise(outermost, {})(expr))

    def exact(self, value: Index, known: Known | None = None) -> Affine:
        """A form that equals `value`. Arithmetic that may wrap stays whole, as one atom."""
        if (number := known_int(value)) is not None:
            return Affine({}, number)
        form, element = self.affine(value, known), element_type(value)
        if self.fits(form, element):
            return form
        lowest, _ = element.limits
        first, last = ((end - lowest) >> element.bits for end in self.extremes(form))
        return form - (first << element.bits) if first == last else Affine.of(form.expr(element))

    def offset(
        self, indices: Iterable[ir.Expr], strides: Iterable[ir.Expr], known: Known | None = None
    ) -> Affine:
        """The flat offset of an element of an on-chip buffer, as `affine` gives an int32."""
        total = Affine()
        for index, stride in zip(indices, strides, strict=True):
            total += self.affine(index, known) * int(stride)
        return self._rejoined(total.modulo(S32.bits))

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

    def linear_in(self, value: ir.Expr, var: ir.Var) -> tuple[int, ir.Expr] | None:
        """`step, start` with `value == start + step * var`, in wrapping arithmetic."""
        form = self.affine(value)
        if (step := form.coefficient(var)) is None:
            return None
        return step, (form - Affine.of(var) * step).expr(element_type(value))

    def simplify(self, value: Index) -> ir.Expr:
        """The same value in the same type."""
        value = as_index(value)
        element = element_type(value)
        if element.is_integer:
            return self.affine(value).expr(element)
        for holds in (True, False):
            if self.refutes(clauses_of(value, self, not holds)):
                return tirx.IntImm("bool", holds)
        return value

    def narrowed(self, value: Index) -> ir.Expr:
        """The same value, simplified, and as an int32 if it is sure to fit."""
        form = self.exact(value)
        return form.expr(S32 if self.fits(form, S32) else element_type(as_index(value)))

    # Bounds

    def atom_range(self, atom: Atom) -> Range:
        """What an atom can be, before any condition is taken into account."""
        if found := self._state.ranges.get(atom):
            return found
        if atom.is_variable:
            name = self._name(atom)
            return name.known()[0] if name else atom.limits
        outermost = self._outermost(atom.variables)
        return outermost._memoised(atom, lambda: range_of(atom, outermost))

    def _interval(self, form: Affine) -> Range:
        low = high = form.constant
        for atom, coefficient in form.terms.items():
            ends = self.atom_range(atom)
            low += coefficient * ends[coefficient < 0]
            high += coefficient * ends[coefficient > 0]
        return low, high

    def highest(self, value: Index | Affine) -> int:
        if isinstance(value, ir.Expr):
            return _within_type(self.highest(self.exact(value)), value)
        form = Affine.of(value) if isinstance(value, int) else value
        if not form.terms:
            return form.constant
        shape = Affine(form.terms)

        def find() -> int:
            within = self._interval(shape)
            problem = self._problem([], shape)
            return within[1] if problem is None else problem.highest(shape, within)

        return form.constant + self._memoised(shape, find)

    def extremes(self, value: Index | Affine) -> Range:
        """The lowest and highest that `value` can be."""
        form = value if isinstance(value, Affine) else self.exact(value)
        low, high = -self.highest(form * -1), self.highest(form)
        if isinstance(value, ir.Expr):
            return _within_type(low, value), _within_type(high, value)
        return low, high

    def over_loop(self, value: Affine, counter: ir.Var) -> Affine:
        """An upper bound on `value` over all iterations of an enclosing loop, without `counter`."""
        own = atom_of(counter)
        moving = value.part(lambda atom: atom != own and counter in atom.variables)
        step = value.terms.get(own, 0)
        last = (self.extents[counter] - 1) * max(step, 0)
        return value - moving - Affine({own: 1}) * step + last + self.highest(moving)

    def fits(self, value: Affine, element: ElementType) -> bool:
        return self.lies_within(value, *element.limits)

    def lies_within(self, value: Affine, low: int | Affine, high: int | Affine) -> bool:
        return self.is_non_negative(value - low) and self.is_non_negative(value * -1 + high)

    def is_non_negative(self, value: Index | Affine) -> bool:
        form = value if isinstance(value, Affine) else self.exact(value)
        low, high = self._interval(form)
        if low >= 0 or high < 0:
            return low >= 0
        return self._memoised((form,), lambda: self.refutes([((form * -1 - 1,),)]))

    def proves(self, condition: bool | ir.Expr) -> bool:
        if isinstance(condition, bool):
            return condition
        return self.refutes(clauses_of(condition, self, holds=False))

    def equal(self, a: Index, b: Index) -> bool:
        """Whether the two have the same affine form, and so the same value."""
        return self.affine(as_index(a) - as_index(b)).known == 0

    def congruence(self, value: Index) -> tuple[int, int]:
        """A modulus, and the remainder that `value` always has. A constant has the modulus 0."""
        return congruence_of(self.exact(value), self)

    def is_multiple(self, value: Index, factor: int) -> bool:
        modulus, remainder = self.congruence(value)
        if modulus % factor == 0:
            return remainder % factor == 0
        return bool(self.conditions) and self.proves(tirx.EQ(widened(value) % factor, widened(0)))

    # Proofs

    def refutes(self, clauses: list[Clause]) -> bool:
        """Whether `clauses` cannot all hold here."""
        possible = [
            tuple(case for case in clause if all(self._interval(form)[1] >= 0 for form in case))
            for clause in clauses
        ]
        if not all(possible):
            return True
        problem = self._problem(possible)
        return problem is not None and not problem.is_solvable()

    def _premise(self, clauses: list[Clause], ranges: Mapping[Atom, Range] = {}) -> Premise:
        """`clauses`, and what defines their atoms, down to the variables."""
        todo, found, named = [(clause, 0) for clause in clauses], dict(ranges), []
        for clause, depth in todo:  # which grows
            for atom in (atom for case in clause for form in case for atom in form.terms):
                if atom in found:
                    continue
                found[atom] = self.atom_range(atom)
                if len(found) > _MOST_ATOMS or depth > _DEEPEST:
                    continue
                if not atom.is_variable:
                    outermost = self._outermost(atom.variables)
                    more = outermost._memoised((atom, ()), partial(relations_of, atom, outermost))
                    todo += [(relation, depth + 1) for relation in more]
                elif (name := self._name(atom)) and (definition := name.known()[1]):
                    named.append(definition)
        return joined([Premise([clause for clause, _ in todo], found), *named])

    def _problem(self, claims: list[Clause], *goals: Affine) -> Problem | None:
        """The claims, with the premises that share atoms with them or with `goals`.

        None if there are no such premises, so that the atoms' ranges already give the answer.
        """
        forms = [form for clause in claims for case in clause for form in case] + list(goals)
        searched = [*forms, *self._named_products(forms)]
        products = [product for form in searched for product in products_in(form, self)]
        forms += [form for product in products for form in product.forms]
        atoms = dict.fromkeys(atom for form in forms for atom in form.terms)
        parts = [self._premise_of(atom) for atom in atoms]
        seen = {atom for part in parts for atom in part.ranges}
        are_independent = len(seen) == sum(len(part.ranges) for part in parts)
        others = [*reversed(self._state.loops), *self._state.conditions]
        while len(seen) < _MOST_ATOMS:
            if not (near := next((p for p in others if not seen.isdisjoint(p.ranges)), None)):
                break
            others.remove(near)
            parts.append(near)
            seen.update(near.ranges)
        is_one_test = len(claims) < 2 and all(len(case) == 1 for each in claims for case in each)
        if are_independent and is_one_test and len(parts) == len(atoms):
            return None
        whole = joined([Premise(claims, {}), *parts])
        linear = Problem(whole.ranges, whole.clauses)
        lemmas = [
            ((lemma,),)
            for product in products
            for lemma in product.lemmas(lambda form: linear.highest(form, self._interval(form)))
        ]
        return Problem(whole.ranges, [*whole.clauses, *lemmas]) if lemmas else linear

    def _named_products(self, forms: list[Affine]) -> list[Affine]:
        """The products that names in `forms` are made of, as `tile` is in `core + turn * cores`."""
        names = dict.fromkeys(atom for form in forms for atom in form.terms if atom.is_variable)
        parts = dict.fromkeys(atom for name in names for atom in self._premise_of(name).ranges)
        return [Affine({atom: 1}) for atom in parts if isinstance(atom.expr, tirx.Mul)]

    def quotients_by(self, divisor: Affine) -> list[tuple[Affine, Affine]]:
        """Each `a // divisor` in the extents of the enclosing loops, with its `a`."""
        atoms = dict.fromkeys(atom for premise in self._state.loops for atom in premise.ranges)
        return [
            (Affine({atom: 1}), self.exact(atom.expr.a))
            for atom in atoms
            if isinstance(atom.expr, tirx.FloorDiv)
            and divisor.terms
            and self.exact(atom.expr.b) == divisor
        ]

    def _premise_of(self, atom: Atom) -> Premise:
        def find() -> Premise:
            premise = outermost._premise([((Affine({atom: 1}),),)])
            return Premise(premise.clauses[1:], premise.ranges)

        outermost = self._outermost(atom.variables)
        return outermost._memoised((atom, Premise), find)


@dataclass(eq=False)
class _Name:
    """A bound name. What is known of it is worked out when it is first needed."""

    facts: Facts
    atom: Atom
    value: ir.Expr
    uses: list["_Name"]
    _known: tuple[Range, Premise | None] | None = None

    def known(self) -> tuple[Range, Premise | None]:
        """Its range, and the equation between it and its value."""
        waiting = [self]  # a long chain of names is too deep for recursion
        while self._known is None:
            if first := next((name for name in waiting[-1].uses if name._known is None), None):
                waiting.append(first)
            else:
                waiting.pop()._work_out()
        return self._known

    def _work_out(self) -> None:
        form, premise = self.facts.exact(self.value), None
        reach = self.facts.extremes(form)
        if not reads_state(self.value) and form == self.facts.affine(self.value):
            difference = form - Affine({self.atom: 1})
            premise = self.facts._premise([((difference, difference * -1),)], {self.atom: reach})
        self._known = reach, premise if premise and len(premise.ranges) < _MOST_ATOMS // 2 else None


def _within_type(bound: int, value: ir.Expr) -> int:
    least, most = element_type(value).limits
    return max(least, min(bound, most))


def _variables(expr: ir.Expr) -> frozenset[ir.Var]:
    return atom_of(expr).variables
