"""Whether to mask a loop or a branch whose scalar bound changes in an enclosing loop.

No loop of a vector function may have such a bound. Either it runs to a constant limit under a mask,
or the enclosing loop moves out of the function, and then makes a call on each trip.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import stored
from ascend_lang.tir_passes.ir.traverse import bodies, statements
from ascend_lang.tir_passes.loops.nests import is_parallel, parallel_loops
from ascend_lang.tir_passes.simd.regions import has_intrinsics
from ascend_lang.tir_passes.simd.vectorise import layout
from ascend_lang.tir_passes.simd.vectorise.emitter import CALL_CYCLES
from ascend_lang.tir_passes.simd.vectorise.lane_map import FEWEST_LANES, LaneMap, Level
from ascend_lang.tir_passes.simd.weight import weight

_MASK_CYCLES = 1  # for the comparison of each trip


@dataclass(frozen=True)
class MaskingChoice:
    """Masks if the work that is wasted takes less time than a call."""

    limits: Mapping[ir.Var, int]  # on the trips of the region's loops, by counter
    scalar_variables: frozenset[ir.Var]
    saves_ub: bool  # mask whatever it costs, since a split may have to keep vectors in the UB

    def suits_loop(self, head: tirx.For, fewest: int, most: int, mapping: LaneMap) -> bool:
        if not self._can_mask(head):
            return False
        trips = _trips(head, most, mapping)
        idle = trips - _trips(head, max(fewest, 0), mapping)
        waste = max(idle, 1) * self._work(head.body, mapping)
        return self._is_affordable(waste + trips * _MASK_CYCLES)

    def suits_branch(self, branch: tirx.IfThenElse, mapping: LaneMap) -> bool:
        return self._can_mask(branch) and self._is_affordable(self._work(branch, mapping))

    def _is_affordable(self, cycles: float) -> bool:
        return math.isfinite(cycles) if self.saves_ub else cycles <= CALL_CYCLES

    def _can_mask(self, stmt: tirx.Stmt) -> bool:
        return not has_intrinsics(stmt) and self.scalar_variables.isdisjoint(stored(stmt))

    def _work(self, block: tirx.Stmt | None, mapping: LaneMap) -> float:
        """About how many instructions `block` runs at most."""
        total = 0.0
        for stmt in statements(block):
            if isinstance(stmt, tirx.For):
                most = layout.most_trips(stmt, mapping, self.limits.get(stmt.loop_var))
                trips = math.inf if most is None else _trips(stmt, max(most, 0), mapping)
                total += trips * max(self._work(stmt.body, mapping), 1)
            elif arms := bodies(stmt):
                total += sum(self._work(arm, mapping) for arm in arms)
            else:
                total += weight(stmt)
        return total


def _trips(head: tirx.For, iterations: int, mapping: LaneMap) -> int:
    """How many trips that many iterations of `head` take, once it lies across the lanes."""
    if not is_parallel(head) or parallel_loops(head.body):
        return iterations
    step = FEWEST_LANES if mapping.level is Level.SINGLE else mapping.width
    return -(-iterations // step)
