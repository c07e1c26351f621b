"""A SIMD function with more live vector registers than the register file and its stack can hold.

Where the count is in doubt it errs low, so an error stands for any compiler that keeps the order
of the text.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from ascend_lang.emulator.device_rules import DeviceRuleError, Report
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext, OperandUse
from ascend_lang.emulator.restrictions.cells import Cells
from ascend_lang.emulator.restrictions.code import Code, InliningBudget
from ascend_lang.emulator.source import Location
from ascend_lang.hardware.programming_model import REGISTER_BYTES


class _Step(NamedTuple):
    location: Location
    reads: list[int]
    writes: list[int]


class _Branch(NamedTuple):
    then: "_Steps"
    otherwise: "_Steps"


class _Loop(NamedTuple):
    body: "_Steps"
    needs: set[int]  # what a trip reads before it writes it


_Steps: TypeAlias = list[_Step | _Branch | _Loop]


def check(code: Code) -> Iterator[Report]:
    if not code.is_entry or code.function.context is not CodeContext.SIMD:
        return
    registers, stack = code.target.vector_registers, code.target.vector_stack_bytes
    most, cells = registers + stack // REGISTER_BYTES, Cells(_registers_in)
    declared = (node.variable for node in code.nodes if isinstance(node, tree.Declare))
    has_calls = any(isinstance(node, tree.Call) for node in code.nodes)
    if not has_calls and sum(cells.size(variable.type) for variable in declared) <= most:
        return
    counts: list[tuple[int, Location]] = []
    _walk_back(_Lister(code, cells).block(code.function.body), set(), counts)
    count, at = max(counts, key=lambda each: each[0], default=(0, code.function.location))
    if count > most:
        reason = (
            f"the device's compiler refuses `{code.function.name}`: {count} vector registers are "
            f"live here, and {registers} registers and a stack of {stack:,} bytes hold {most}"
        )
        remedy = "store values to the UB and load them where they are used, or split the function"
        error = DeviceRuleError("vector-stack", reason, at, remedy)
        error.notes.append(f'its message is "exceeded vf stack size ({stack})"')
        yield error


def _registers_in(type_: ctype.Type) -> int:
    return type_.count if isinstance(type_, ctype.Register) else 0


def _walk_back(steps: _Steps, live: set[int], counts: list[tuple[int, Location]]) -> None:
    """Turn the set that is live after the steps into that before. Note its size after each."""
    for step in reversed(steps):
        if isinstance(step, _Step):
            counts.append((len(live), step.location))
            live.difference_update(step.writes)
            live.update(step.reads)
        elif isinstance(step, _Branch):
            touched = set(_touched(step.then))  # so that a short branch copies no long set
            after = live & touched
            _walk_back(step.then, live, counts)
            before = live & touched
            live -= touched
            live |= after
            _walk_back(step.otherwise, live, counts)
            live |= before
        else:  # taken to run at least once
            live |= step.needs
            _walk_back(step.body, live, counts)


def _touched(steps: _Steps) -> Iterator[int]:
    for step in steps:
        if isinstance(step, _Step):
            yield from (*step.reads, *step.writes)
        elif isinstance(step, _Branch):
            yield from _touched(step.then + step.otherwise)
        else:
            yield from _touched(step.body)


class _Lister:
    """Lists the registers that each statement reads and writes, with helpers in place."""

    def __init__(self, code: Code, cells: Cells) -> None:
        self._cells, self._budget = cells, InliningBudget(code)
        self._defined: set[int] = set()  # others need no room, even if they are read

    def block(self, statements: Iterable[tree.Stmt]) -> _Steps:
        steps: _Steps = []
        for node in statements:
            if not node.is_for_checks and not isinstance(node, tree.CheckLanes):
                self._statement(node, steps)
        return steps

    def _statement(self, node: tree.Stmt, steps: _Steps) -> None:
        match node:
            case tree.If():
                steps.append(_Branch(self.block(node.then), self.block(node.otherwise)))
            case tree.Loop():
                loop = _Loop(self.block([*node.body, *node.step]), set())
                _walk_back(loop.body, loop.needs, [])
                steps.append(loop)
            case tree.Declare(variable=place) | tree.Assign(place=place):
                self._assign(place, node.value, node.location, steps)
            case tree.Evaluate(value=value) | tree.Return(value=tree.Expr() as value):
                self._step(node.location, self._reads(value, steps), [], steps)

    def _assign(self, place: tree.Expr, value: tree.Expr, at: Location, steps: _Steps) -> None:
        self._step(at, self._reads(value, steps), self._registers(place), steps)
        if isinstance(value, tree.Undefined):
            self._defined.difference_update(self._registers(place))
        self._cells.bind(place, value)

    def _step(self, at: Location, reads: list[int], writes: list[int], steps: _Steps) -> None:
        if reads or writes:
            steps.append(_Step(at, [each for each in reads if each in self._defined], writes))
            self._defined.update(writes)

    def _registers(self, expr: tree.Expr) -> list[int]:
        """A run-time index stands for the whole array."""
        place = self._cells.find(expr)
        return list(place.cells) if place else []

    def _reads(self, expr: tree.Node, steps: _Steps) -> list[int]:
        """Calls become steps of their own."""
        reads: list[int] = []
        if isinstance(expr, tree.Intrinsic):
            writes = []
            for parameter, argument in zip(expr.parameters, expr.arguments, strict=True):
                if parameter.access is not OperandUse.WRITE:
                    reads += self._reads(argument, steps)
                if parameter.access is not OperandUse.READ:
                    writes += self._registers(argument)
            self._step(expr.location, reads, writes, steps)
            return []
        if isinstance(expr, tree.Call) and self._budget.allows(expr.function):
            for variable, argument in zip(expr.function.parameters, expr.arguments, strict=True):
                self._assign(variable, argument, expr.location, steps)
            steps += self.block(expr.function.body)
        elif isinstance(expr, tree.Expr) and self._cells.find(expr):
            return self._registers(expr)
        elif not isinstance(expr, tree.AddressOf):
            for operand in tree.children(expr):
                reads += self._reads(operand, steps)
        return reads
