"""Splits vector TIR into single operations, and finds the earliest cycle for each."""

from dataclasses import dataclass, field
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL
from ascend_lang.tir_passes.ir.calls import attribute
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.ops.maths import maths_name
from ascend_lang.tir_passes.ir.traverse import mutate, same, statements, variables
from ascend_lang.tir_passes.ir.values import element_type
from ascend_lang.tir_passes.numerics import FLOAT_FUNCTIONS

# Rough cycles until a result can be used. They only order the steps.
_PLAIN_LATENCY, _SPECIAL_LATENCY, _SUM_LATENCY = 3, 13, 20
_LATENCIES: dict[str | None, int] = {
    "load": 6,
    "gather": 8,
    "reduce": 13,
    "broadcast_first": 8,
    "shuffle": 12,
}


def single_steps(block: tirx.Stmt) -> list[tirx.Stmt]:
    """`block` in three-address form: each vector computed from the block's names gets a name."""
    splitter = _Splitter()
    for stmt in statements(block):
        splitter.add(stmt)
    return splitter.done


@dataclass
class _Splitter:
    done: list[tirx.Stmt] = field(default_factory=list)
    names: dict[ir.Var, ir.Var] = field(default_factory=dict)  # each name, or the one it repeats
    values: list[tuple[ir.Expr, ir.Var]] = field(default_factory=list)

    def add(self, stmt: tirx.Stmt) -> None:
        own = stmt.value if isinstance(stmt, tirx.Bind | tirx.BufferStore) else None
        label = stmt.var.name if isinstance(stmt, tirx.Bind) else "work"

        def on_value(node: ir.Expr, mutator: Any) -> ir.Expr:
            if isinstance(node, ir.Var):
                return self.names.get(node, node)
            cut = mutator.default_mutate(node)
            if isinstance(stmt, tirx.For) or node.same_as(own) or not self._is_step(cut):
                return cut
            return self._named(cut, label, stmt.span)

        cut = mutate(stmt, (ir.Expr, on_value))
        if isinstance(cut, tirx.Bind) and isinstance(cut.value, ir.Var):
            self.names[cut.var] = cut.value
            return
        if isinstance(cut, tirx.Bind):
            self.names[cut.var] = cut.var
        self.done.append(cut)

    def _is_step(self, node: ir.Expr) -> bool:
        if vector.lanes_of(node) < 2 or str(node.ty.dtype) == "void" or element_type(node) is BOOL:
            return False
        used = variables(node)
        return any(var in self.names for var in used) and not any(map(tirx.is_buffer_var, used))

    def _named(self, value: ir.Expr, label: str, span: ir.Span | None) -> ir.Var:
        for earlier, name in self.values:
            if same(earlier, value):
                return name
        name = ir.Var(label, value.ty)
        self.names[name] = name
        self.values.append((value, name))
        self.done.append(tirx.Bind(name, value, span))
        return name


def start_times(steps: list[tirx.Stmt]) -> list[int]:
    """The earliest start of each step. A stable sort by these keeps every dependence."""
    times: list[int] = []
    ready: dict[ir.Var, int] = {}  # when each name has its value, and each buffer was last written
    read: dict[ir.Var, int] = {}
    for step in steps:
        used = variables(step)
        written = [v for v in used if tirx.is_buffer_var(v) and not isinstance(step, tirx.Bind)]
        waits = [ready.get(var, 0) for var in used] + [read.get(var, 0) for var in written]
        times.append(start := max(waits, default=0))
        read.update((var, max(start, read.get(var, 0))) for var in used)
        ready.update(dict.fromkeys(written, start))
        if isinstance(step, tirx.Bind):
            ready[step.var] = start + _latency(step.value)
    return times


def _latency(value: ir.Expr) -> int:
    if isinstance(value, tirx.Div) or maths_name(value) in FLOAT_FUNCTIONS:
        return _SPECIAL_LATENCY
    name = vector.op_name(value)
    if name == "reduce" and attribute(value, "kind") == "sum":
        return _SUM_LATENCY
    return _LATENCIES.get(name, _PLAIN_LATENCY)
