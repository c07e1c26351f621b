"""Scalars that a plan takes as *inputs*, so that one trace serves all their values.

An input is an argument, or a scalar that the function loads from the UB. In a trace, each input
is a `Formula`, and so is all that is computed from it. That is enough for a scalar that
only ever becomes data, such as a row number in a comparison, or the length of a mask.

A formula that decides a branch, a bound or an address becomes a *guard*: the trace serves only the
calls that give it the same value. Where that takes too many guards, the function is *specialised*
on those arguments: they stop being inputs, and each of their values gets its own trace.

A formula that C++ leaves undefined for some operands is a *check*, which every call evaluates. If
one fails, the call is interpreted, which finds whether that is a fault.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

from ascend_lang.emulator.checks.undefined import STALE
from ascend_lang.emulator.execution.state import CoreState
from ascend_lang.emulator.fast.bail_out import BailOut
from ascend_lang.emulator.fast.rows import (
    PerRow,
    RowGroup,
    from_elements,
    objects,
    per_row,
    spread,
)
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.scalars import (
    UNSET,
    Number,
    Result,
    ScalarValue,
    Symbolic,
    UndefinedScalar,
    concretise,
    fingerprint,
    left_after,
    lift,
)
from ascend_lang.emulator.semantics.operators import Operation
from ascend_lang.emulator.values import Placeholder
from ascend_lang.hardware.dtypes import ElementType

_ONE_CORE = RowGroup(1)
_MAX_GUARDS = 24  # every call evaluates them
# A formula that more guards than this depend on becomes the guard itself. So a loop's bound `n`
# gives the guards `0 < n`, `1 < n` and `n`, and not one for each trip.
_MAX_TESTS = 2
_MAX_DEPTH = 200  # a scalar that a loop keeps adding to would grow without end


class NeedsValues(Exception):
    """The function must be specialised on these inputs."""

    def __init__(self, inputs: frozenset[Hashable]) -> None:
        super().__init__(inputs)
        self.inputs = inputs


class Retrace(Exception):
    """An instruction needs a formula among its operands as a number, so the trace starts again."""


class MayFail(Exception):
    """A formula is undefined for the values of this call."""


@dataclass(eq=False)
class Term:
    """`function(*operands)`. Traces share equal terms, so that a call evaluates each once."""

    function: Callable[..., Any]  # or for an input, a method of `Evaluation`
    operands: Sequence[Any]
    inputs: frozenset[Hashable]  # the positions of arguments, and a name for the loads
    depth: int = 0  # 0 for an input


class Evaluation:
    """The values of terms for one call, on all the rows that make it."""

    def __init__(self, core: CoreState, arguments: Sequence[Any]) -> None:
        self.arguments = arguments
        self._core, self._ub = core, core.ub
        self._group = core if isinstance(core, RowGroup) else _ONE_CORE
        self._rows = self._group.active
        self._values: dict[Term, ScalarValue] = {}

    def value(self, term: Term) -> ScalarValue:
        """It holds for every class of those rows, unless it fails on a row that is not active."""
        if term in self._values:
            return self._values[term]
        group, active = self._group, self._group.active
        try:
            group.active = self._rows
            return self._value(term)
        except Fault:
            if active is self._rows:
                raise MayFail from None
        finally:
            group.active = active
        narrower = copy.copy(self)
        narrower._rows, narrower._values = active, {}
        return narrower.value(term)

    def first(self, term: Term) -> ScalarValue:
        """Its value on the first of the active rows."""
        return first_of(self.value(term))

    def _value(self, term: Term) -> ScalarValue:
        if term not in self._values:
            operands = [self._value(x) if type(x) is Term else x for x in term.operands]
            self._values[term] = (
                lift(term.function, *operands) if term.depth else term.function(self, *operands)
            )
        return self._values[term]

    def argument(self, position: int) -> Any:
        return self.arguments[position]

    def load(self, address: int, element: ElementType) -> Any:
        return self._loaded(address, element)

    def _loaded(self, address: int, element: ElementType) -> Any:
        ub, rows, where = self._ub, self._rows.index, slice(address, address + element.bytes)
        ub.reserve(where.stop)
        value = from_elements(self._group, ub.data[rows, where].view(element.numpy)[:, 0])
        origins = ub.shadow[rows % len(ub.shadow), where].max(axis=1)
        if not (self._core.tracks_undefined and origins.any()):
            return value
        if (origins == STALE).any():
            raise BailOut("a trip loads a scalar that an earlier one may have written")
        pairs = zip(spread(value, len(rows)), origins, strict=True)
        return per_row(
            self._group, objects([UndefinedScalar(x, UNSET) if o else x for x, o in pairs])
        )


def first_of(value: Any) -> Any:
    return value.on(value.group.active)[:1].tolist()[0] if type(value) is PerRow else value


@dataclass(eq=False)
class TraceContext:
    """What one trace has assumed about its inputs, and what its formulas need from the tracer."""

    scalars: Evaluation  # of the call that is being traced
    terms: MutableMapping[Hashable, Term]  # those of all traces
    splat: Callable[[Formula, ElementType, int], Placeholder]  # puts a formula in a register
    guards: list[Term] = field(default_factory=list)
    checks: list[Term] = field(default_factory=list)
    in_instruction: bool = False
    _formulas: dict[Term, Formula] = field(default_factory=dict)

    def input(self, name: Hashable, method: Callable[..., Any], *operands: Hashable) -> Formula:
        return self.formula((name, *operands), Term(method, operands, frozenset([name])), ())

    def formula(self, key: Hashable, term: Term, unknown: Sequence[Formula]) -> Formula:
        term = self.terms.setdefault(key, term)
        if term not in self._formulas:
            self._formulas[term] = Formula(self, term, unknown)
            if isinstance(term.function, Operation) and term.function.can_fail:
                self.checks.append(term)
        return self._formulas[term]


class Formula(Symbolic, Placeholder):
    """A term, with what one trace knows of it."""

    __slots__ = ("context", "term", "tests", "unknown", "value")
    rank = 2

    def __init__(self, context: TraceContext, term: Term, unknown: Sequence[Formula]) -> None:
        self.context, self.term, self.unknown = context, term, unknown  # among its operands
        self.tests = 0  # how many guards have been made from it
        self.value: ScalarValue | None = None  # its number, once the guards fix that

    def map(self, function: Callable[..., Result], *operands: ScalarValue) -> Result | Symbolic:
        given = [x.value if isinstance(x, Formula) and x.value is not None else x for x in operands]
        if not (unknown := [x for x in given if isinstance(x, Formula)]):
            return lift(function, *given)
        if function is left_after and unknown[0].term.function is left_after:  # to stay shallow
            return self.map(function, unknown[0].unknown[0], unknown[0].term.operands[1] + given[1])
        inputs = frozenset().union(*(x.term.inputs for x in unknown))
        depth = 1 + max(x.term.depth for x in unknown)
        if depth > _MAX_DEPTH:
            raise NeedsValues(inputs)
        parts = [x.term if isinstance(x, Formula) else x for x in given]
        key = (function, *((type(x), fingerprint(x)) for x in parts))
        return self.context.formula(key, Term(function, parts, inputs, depth), unknown)

    def concretise(self) -> Number:
        """Its value in the call that is being traced, which becomes a guard."""
        context = self.context
        if context.in_instruction:  # it would go on to use the formula as if it were a number
            raise Retrace
        if self.value is None:
            value, unknown = context.scalars.first(self.term), self.unknown
            if len(unknown) == 1 and unknown[0].tests == _MAX_TESTS:
                unknown[0].concretise()
            elif len(context.guards) == _MAX_GUARDS:
                self.specialise()
            else:
                context.guards.append(self.term)
                for operand in unknown:
                    operand.tests += 1
            self.value = value
        return concretise(self.value)

    def specialise(self) -> NoReturn:
        raise NeedsValues(self.term.inputs)

    def apply(self, function: Callable[..., Any], arguments: tuple[Any, ...], results: int) -> Any:
        self.specialise()

    def splat(self, element: ElementType, lanes: int) -> Placeholder:
        return self.context.splat(self, element, lanes)
