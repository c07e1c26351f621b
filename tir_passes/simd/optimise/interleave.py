"""Interleaves several rows (unroll and jam), so that one's work hides another's reduction latency.

The chip issues out of order, but only within a short window. So the rows' steps are put in the
order in which they can start, each row a little behind the one before.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL
from ascend_lang.hardware.target import Target
from ascend_lang.tir_passes.analysis.accesses import stored
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.ops.checks import shows
from ascend_lang.tir_passes.ir.regions import loop
from ascend_lang.tir_passes.ir.traverse import collect, sequence, statements, variables
from ascend_lang.tir_passes.ir.values import element_type, known_int
from ascend_lang.tir_passes.loops.nests import with_fresh_names
from ascend_lang.tir_passes.simd.optimise.schedule import single_steps, start_times
from ascend_lang.tir_passes.simd.regions import registers_of

_MOST_ROWS = 8
_MOST_LONG_ROWS = 2  # of those that have loops of their own
_MOST_STEPS = 180  # in the rows together
_SPARE_REGISTERS, _SPARE_MASKS = 4, 4  # for constants, and the instructions inside one step
_HIDDEN_WAIT = 16  # cycles for which the average step can wait in the window at no cost
_ROW_LAG = 2  # cycles


@dataclass(frozen=True)
class _Row:
    """One iteration's steps. Each has a stage, which counts the loops so far, and a start time."""

    head: tirx.For
    steps: list[tirx.Stmt]
    times: list[tuple[int, int]]

    @staticmethod
    def of(head: tirx.For) -> "_Row":
        steps, times = single_steps(head.body), []
        runs = groupby(steps, lambda step: step if isinstance(step, tirx.For) else None)
        for stage, (_, run) in enumerate(runs):
            times += [(stage, time) for time in start_times(list(run))]
        order = sorted(range(len(steps)), key=times.__getitem__)
        return _Row(head, [steps[k] for k in order], [times[k] for k in order])

    def best_count(self, target: Target) -> int:
        body, count = sequence(self.steps), int(self.head.extent)
        loops = sum(isinstance(step, tirx.For) for step in self.steps)
        waits = sum(time for _, time in self.times) > _HIDDEN_WAIT * len(self.steps)
        if loops < 2 and not waits and not self._shares_loads():
            return 1
        outer = sum(map(registers_of, traverse.free_variables(self.head)))
        registers = max(1, _peak(body, registers_of))
        masks = _peak(body, lambda var: element_type(var) is BOOL) or 0.5
        most = min(
            count,
            _MOST_LONG_ROWS if loops else _MOST_ROWS,
            _MOST_STEPS // len(collect(body, (tirx.Bind, tirx.BufferStore, tirx.Evaluate))),
            (target.vector_registers - _SPARE_REGISTERS - outer) // registers,
            (target.mask_registers - _SPARE_MASKS) // masks,
        )
        even = (rows for rows in range(int(most), int(most) // 2, -1) if count % rows == 0)
        return next(even, int(most))

    def _shares_loads(self) -> bool:
        """Whether an inner loop loads something that is the same for every row, such as weights."""
        inner = [step for step in self.steps if isinstance(step, tirx.For)]
        loads = [call for call in collect(inner, ir.Call) if vector.op_name(call) == "load"]
        return any(not traverse.uses(load, self.head.loop_var) for load in loads)

    def interleaved(self, rows: int) -> tirx.Stmt:
        trips, left = divmod(int(self.head.extent), rows)
        start = Affine.of(self.head.loop_var) * rows if trips > 1 else Affine()
        main = self._side_by_side([start + row for row in range(rows)])
        if trips > 1:
            main = loop(self.head.loop_var, trips, main, self.head.span, **{vector.INDEPENDENT: 1})
        rest = [Affine.of(trips * rows + row) for row in range(left)]
        return sequence([main, self._side_by_side(rest)])

    def _side_by_side(self, iterations: list[Affine]) -> tirx.Stmt:
        body, counter = sequence(self.steps), self.head.loop_var
        inner = [each.loop_var for each in collect(body, tirx.For)]
        shared = {var: ir.Var(var.name, var.ty) for var in inner}
        copies = [with_fresh_names(body, shared | {counter: at.expr()}) for at in iterations]
        timed = []
        groups = zip(*map(statements, copies), strict=True)
        for (stage, time), group in zip(self.times, groups, strict=False):
            merged = _merged(group)
            timed += [(stage, time + _ROW_LAG * row, step) for row, step in enumerate(merged)]
        ordered = sequence(step for *_, step in sorted(timed, key=lambda entry: entry[:2]))
        return traverse.rewrite(ordered, (ir.Call, _with_tidy_offset))


def _peak(block: tirx.Stmt, size: Callable[[ir.Var], int]) -> int:
    """The most registers that the block's own names hold at once, if each holds `size(name)`."""
    body = statements(block)
    last_use = {var: position for position, stmt in enumerate(body) for var in variables(stmt)}
    alive: set[ir.Var] = set()
    most = 0
    for position, stmt in enumerate(body):
        inner = _peak(stmt.body, size) if isinstance(stmt, tirx.For) else 0
        most = max(most, sum(map(size, alive)) + inner)
        if isinstance(stmt, tirx.Bind | tirx.AllocBuffer):
            alive.add(stmt.var if isinstance(stmt, tirx.Bind) else stmt.buffer)
        alive = {var for var in alive if last_use[var] > position}
    return most


def _merged(group: tuple[tirx.Stmt, ...]) -> list[tirx.Stmt]:
    """The rows' copies of one statement. Those of a loop become one loop."""
    if not isinstance(group[0], tirx.For):
        return list(group)
    inner = zip(*(statements(each.body) for each in group), strict=True)
    body = sequence(step for copies in inner for step in _merged(copies))
    return [traverse.with_body(group[0], body)]


def _with_tidy_offset(call: ir.Call) -> ir.Call:
    if vector.op_name(call) not in vector.MEMORY_OPS:
        return call
    buffer, offset, *rest = call.args
    args = [buffer, Facts().affine(offset).expr(), *rest]
    return ir.Call(call.op, args, call.attrs, None, call.span, call.ty)


def interleave_rows(body: tirx.Stmt, context: Context, target: Target) -> tirx.Stmt:
    def on_loop(head: tirx.For, mutator: Any) -> tirx.Stmt:
        if _is_loop_over_rows(head, context):
            row = _Row.of(head)
            if (rows := row.best_count(target)) > 1:
                return row.interleaved(rows)
        return mutator.default_mutate(head)

    return traverse.mutate(body, (tirx.For, on_loop))


def _is_loop_over_rows(head: tirx.For, context: Context) -> bool:
    """Whether its iterations reduce, share no register, and use no buffer through two views."""
    if known_int(head.extent) is None or vector.INDEPENDENT not in head.annotations or shows(head):
        return False
    simple = [stmt for stmt in statements(head.body) if not isinstance(stmt, tirx.For)]
    if not any(vector.op_name(call) == "reduce" for call in collect(simple, ir.Call)):
        return False
    own, used = traverse.defined_variables(head), variables(head)
    extents = [inner.extent for inner in collect(head.body, tirx.For)]
    has_aliases = len(set(map(context.base, used))) < len(used)
    return own.issuperset(stored(head)) and own.isdisjoint(variables(extents)) and not has_aliases
