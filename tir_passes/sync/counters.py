"""Tells scalar stores apart by a variable that only counts up, as in `Y[c] = x; c += 1`."""

from collections.abc import Sequence

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S32
from ascend_lang.tir_passes.analysis.accesses import changes_in
from ascend_lang.tir_passes.analysis.integers.affine import Affine, Atom
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.buffers import VARIABLE, scope_of
from ascend_lang.tir_passes.ir.calls import reads_state
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.traverse import collect
from ascend_lang.tir_passes.sync.program import PipeBody, PipeLoop, PipeNode, PipeStatement, PipeUse

# With this step an index wraps after a million trips, and has left its tensor before that.
_LONGEST_STEP = 1 << 12
_MOST_BETWEEN = 64  # statements; this keeps the work linear


def counted_apart(earlier: PipeUse, later: PipeUse, loop: PipeLoop | None) -> bool:
    """Whether a counter has moved past `earlier`, in one run or in a later iteration of `loop`."""
    first, second = earlier.access, later.access
    are_scalar = earlier.is_scalar_in_gm and later.is_scalar_in_gm and not later.releases
    if not (are_scalar and first.writes and first.buffer.same_as(second.buffer)):
        return False
    for a, b in zip(first.axis_extents or (), second.axis_extents or (), strict=False):
        counters = [atom for atom in a.start.terms if _is_counter(atom)]
        if len(counters) != 1 or (offset := (b.start - a.start).known) is None:
            continue
        (counter,), others = counters, a.start.part(lambda atom: not _is_counter(atom))
        if any(reads_state(atom.expr) for atom in others.terms):
            continue
        if loop and any(changes_in(loop.stmt, var, first.context) for var in others.variables):
            continue
        factor, (possible, certain) = a.start.terms[counter], _between(earlier, later, loop)
        steps = [factor * step for node in possible for step in _steps(node.stmt, counter)]
        least = sum(factor * step for node in certain for step in _steps(node.stmt, counter))
        if all(0 < step <= _LONGEST_STEP for step in steps) and least + offset > 0 < least:
            return True
    return False


def _is_counter(atom: Atom) -> bool:
    is_variable = isinstance(atom.expr, ir.TensorLoad) and scope_of(atom.expr.source) == VARIABLE
    return is_variable and atom.element.bits >= S32.bits


def _between(
    earlier: PipeUse, later: PipeUse, loop: PipeLoop | None
) -> tuple[Sequence[PipeNode], Sequence[PipeNode]]:
    """What may run between the two, and statements that certainly do."""
    (first_body, first), (second_body, second) = earlier.path[-1], later.path[-1]
    windows: dict[PipeBody, slice] = {}
    if loop is None:
        shared = [(a, b) for a, b in zip(earlier.path, later.path, strict=False) if a[0] is b[0]]
        (body, start), (_, end) = shared[-1]
        if end - start > _MOST_BETWEEN:
            return [], []
        windows[body] = slice(start, end + 1)
    after = first_body.nodes[windows.get(first_body, slice(first, first + _MOST_BETWEEN))]
    before = second_body.nodes[
        windows.get(second_body, slice(max(second - _MOST_BETWEEN, 0), second))
    ]
    certain = after if loop is None and first_body is second_body else after + before
    possible = [loop] if loop else body.nodes[windows[body]]
    return possible, [node for node in certain if isinstance(node, PipeStatement)]


@memoised
def _steps(stmt: tirx.Stmt, counter: Atom) -> list[int]:
    """What each assignment to the counter adds, or 0 where that is not a constant."""
    stores = (s for s in collect(stmt, tirx.BufferStore) if s.buffer.same_as(counter.expr.source))
    return [(Facts().affine(store.value) - Affine({counter: 1})).known or 0 for store in stores]
