"""Which names of a region stay on the scalar unit.

Data lives in vector registers. Loop bounds and the operands of intrinsics must be scalars, and an
index is cheaper as one, since it then needs no gather.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.dependence import is_variable
from ascend_lang.tir_passes.ir.traverse import collect, statements, variables
from ascend_lang.tir_passes.ir.values import element_type
from ascend_lang.tir_passes.loops.nests import is_parallel
from ascend_lang.tir_passes.simd.regions import has_intrinsics

LEAVES = (ir.Var, ir.TensorLoad, tirx.FloatImm)
_FLOATS = ir.Var("floats", "int32")  # stands for any float among a name's inputs


def involves_floats(expr: ir.Expr) -> bool:
    return any(element_type(leaf).is_float for leaf in collect(expr, LEAVES))


@dataclass(frozen=True)
class ScalarDemand:
    required: frozenset[ir.Var]  # names, variables and buffers behind bounds and intrinsics
    preferred: frozenset[ir.Var]  # those behind indices
    variables: frozenset[ir.Var]  # the mutable ones among both that can stay scalars

    @staticmethod
    def of(body: tirx.Stmt) -> "ScalarDemand":
        inputs: dict[ir.Var, set[ir.Var]] = {}
        required: set[ir.Var] = set()
        in_lanes: set[ir.Var] = set()
        for stmt, control, is_in_lanes in _with_control(body, set(), False):
            if isinstance(stmt, tirx.For):
                required.update(variables(stmt.extent))
                in_lanes.update([stmt.loop_var] if is_in_lanes else [])
            elif has_intrinsics(stmt):
                required.update(variables(stmt), control)
            elif isinstance(stmt, tirx.Bind):
                inputs[stmt.var] = _inputs(stmt.value)
            elif isinstance(stmt, tirx.BufferStore) and is_variable(stmt.buffer):
                inputs.setdefault(stmt.buffer, set()).update(_inputs(stmt.value), control)
                in_lanes.update([stmt.buffer] if is_in_lanes else [])
        indexed = collect(body, (ir.TensorLoad, tirx.BufferStore))
        preferred = _closure(variables([node.indices for node in indexed]), inputs)
        wanted = _closure(required, inputs)
        mutable = {var for var in wanted | preferred if var in inputs and tirx.is_buffer_var(var)}
        # The scalar unit lacks many float operations, so an index alone does not send them there.
        mutable -= {var for var in mutable - wanted if _FLOATS in _closure([var], inputs)}
        scalar = frozenset(var for var in mutable if in_lanes.isdisjoint(_closure([var], inputs)))
        return ScalarDemand(wanted | _closure(scalar, inputs), preferred, scalar)


def _inputs(expr: ir.Expr) -> set[ir.Var]:
    return {*variables(expr), *[_FLOATS] * involves_floats(expr)}


def _with_control(
    block: tirx.Stmt | None, control: set[ir.Var], is_in_lanes: bool
) -> Iterator[tuple[tirx.Stmt, set[ir.Var], bool]]:
    """Each loop and simple statement, what decides whether it runs, and whether lanes may."""
    for stmt in statements(block):
        if isinstance(stmt, tirx.IfThenElse):
            inner = control | _inputs(stmt.condition)
            yield from _with_control(stmt.then_case, inner, is_in_lanes)
            yield from _with_control(stmt.else_case, inner, is_in_lanes)
        elif isinstance(stmt, tirx.For):
            in_lanes = is_in_lanes or (is_parallel(stmt) and not has_intrinsics(stmt))
            yield stmt, control, in_lanes
            yield from _with_control(stmt.body, control | set(variables(stmt.extent)), in_lanes)
        else:
            yield stmt, control, is_in_lanes


def _closure(start: Iterable[ir.Var], inputs: dict[ir.Var, set[ir.Var]]) -> frozenset[ir.Var]:
    found, waiting = set(), list(start)
    while waiting:
        if (var := waiting.pop()) not in found:
            found.add(var)
            waiting.extend(inputs.get(var, ()))
    return frozenset(found)
