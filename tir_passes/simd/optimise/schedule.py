"""Splits vector TIR into single operations, and finds the earliest cycle for each."""

from collections.abc import Container
from functools import partial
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
_LATENCIES = {"load": 6, "gather": 8, "reduce": 13, "broadcast_first": 8, "spread": 12}


def single_steps(block: tirx.Stmt) -> list[tirx.Stmt]:
    """`block` in three-address form: each vector computed from the block's names gets a name."""
    done: list[tirx.Stmt] = []
    names: dict[ir.Var, ir.Var] = {}  # each name, or the one it repeats
    named: list[tuple[ir.Expr, ir.Var]] = []  # the values that were given a name here

    def on_value(stmt: tirx.Stmt, node: ir.Expr, mutator: Any) -> ir.Expr:
        if isinstance(node, ir.Var):
            return names.get(node, node)
        value = mutator.default_mutate(node)
        is_whole = isinstance(stmt, tirx.Bind | tirx.BufferStore) and node.same_as(stmt.value)
        if isinstance(stmt, tirx.For) or is_whole or not _is_step(value, names):
            return value
        for earlier, name in named:
            if same(earlier, value):
                return name
        name = ir.Var(stmt.var.name if isinstance(stmt, tirx.Bind) else "work", value.ty)
        names[name] = name
        named.append((value, name))
        done.append(tirx.Bind(name, value, stmt.span))
        return name

    for stmt in statements(block):
        step = mutate(stmt, (ir.Expr, partial(on_value, stmt)))
        is_alias = isinstance(step, tirx.Bind) and isinstance(step.value, ir.Var)
        if isinstance(step, tirx.Bind):
            names[step.var] = step.value if is_alias else step.var
        if not is_alias:
            done.append(step)
    return done


def _is_step(node: ir.Expr, names: Container[ir.Var]) -> bool:
    if vector.lanes_of(node) < 2 or str(node.ty.dtype) == "void" or element_type(node) is BOOL:
        return False
    used = variables(node)
    return any(var in names for var in used) and not any(map(tirx.is_buffer_var, used))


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
    name = vector.op_name(value) or ""
    if name == "reduce" and attribute(value, "kind") == "sum":
        return _SUM_LATENCY
    return _LATENCIES.get(name, _PLAIN_LATENCY)
