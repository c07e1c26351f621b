"""Which names and variables of a SIMD region stay on the scalar unit.

Data lives in vector registers. Loop bounds and the operands of intrinsics must be scalars, and an
index is cheaper as one, since it then needs no gather.
"""

from dataclasses import dataclass

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.varying import FlowNode, FlowStep, ValueFlow, assigned_by
from ascend_lang.tir_passes.ir.traverse import bodies, collect, variables
from ascend_lang.tir_passes.ir.values import element_type
from ascend_lang.tir_passes.loops.nests import is_parallel
from ascend_lang.tir_passes.simd.regions import has_intrinsics

LEAVES = (ir.Var, ir.TensorLoad, tirx.FloatImm)


def involves_floats(expr: ir.Expr) -> bool:
    return any(element_type(leaf).is_float for leaf in collect(expr, LEAVES))


@dataclass(frozen=True)
class ScalarDemand:
    """The names, variables and buffers that scalars are computed from."""

    required: frozenset[ir.Var]  # for loop bounds, for intrinsics, and for `variables`
    preferred: frozenset[ir.Var]  # for indices
    variables: frozenset[ir.Var]  # the mutable ones among both that can stay scalars

    @staticmethod
    def of(body: tirx.Stmt, in_loops: bool = True) -> "ScalarDemand":
        """Without `in_loops`, a variable that a loop assigns is a scalar only if it is required."""
        flow = ValueFlow(body, follows=lambda step: not has_intrinsics(step.stmt))
        required = flow.sources(node for step in flow.steps for node in _needs_as_scalars(step))
        indexed = collect(body, (ir.TensorLoad, tirx.BufferStore))
        preferred = flow.sources(variables([node.indices for node in indexed]))
        stores = (s for s in collect(body, tirx.BufferStore) if not has_intrinsics(s))
        mutable = (required | preferred) & set(map(assigned_by, stores))
        if mutable:
            mutable -= flow.affected_by(map(_set_per_lane, flow.steps))
            # The scalar unit lacks many float operations, so an index alone sends none there.
            floats = [step for step in flow.steps if _computes_with_floats(step)]
            carried = [] if in_loops else [s for s in flow.steps if _assigns_in_loop(s, required)]
            mutable -= flow.affected_by(floats + carried) - required
        required |= flow.sources(mutable)
        return ScalarDemand(frozenset(required), frozenset(preferred), frozenset(mutable))


def _needs_as_scalars(step: FlowStep) -> list[FlowNode]:
    if isinstance(step.stmt, tirx.For):
        return variables(step.stmt.extent)
    is_intrinsic = not bodies(step.stmt) and has_intrinsics(step.stmt)
    return [*variables(step.stmt), step.control] if is_intrinsic else []


def _set_per_lane(step: FlowStep) -> ir.Var | None:
    """The counter or the variable that a statement sets, if it is in a loop that becomes lanes."""
    stmt = step.stmt
    if not any(is_parallel(s) and not has_intrinsics(s) for s in (stmt, *step.enclosing())):
        return None
    if isinstance(stmt, tirx.For):
        return stmt.loop_var
    return assigned_by(stmt) if isinstance(stmt, tirx.BufferStore) else None


def _assigns_in_loop(step: FlowStep, but_for: set[ir.Var]) -> bool:
    if not isinstance(step.stmt, tirx.BufferStore) or step.stmt.buffer in but_for:
        return False
    return any(isinstance(outer, tirx.For) for outer in step.enclosing())


def _computes_with_floats(step: FlowStep) -> bool:
    if isinstance(step.stmt, tirx.IfThenElse):
        return involves_floats(step.stmt.condition)
    is_assignment = assigned_by(step.stmt) is not None and not has_intrinsics(step.stmt)
    return is_assignment and involves_floats(step.stmt.value)
