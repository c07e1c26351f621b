"""Which iterations the lanes of a register stand for, and values that live in those lanes.

At most two loops lie across the lanes: one over rows, and inside it one over columns. With 64 lanes
and a `width` of 8, a register holds 8 rows of 8 columns:

    level     where the statement is     lane l stands for
    SINGLE    outside both loops         nothing, but for lane 0
    ROWS      in the outer loop          row l
    COLUMNS   in the inner loop          row l // 8, column l % 8

The inner loop may have twice the lanes of the outer, so that 16-bit data fills its registers.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property, reduce

import numpy as np
from tvm import ir, tirx

from ascend_lang.hardware.dtypes import U32
from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.integers.tabulate import Table
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.ops.vector import LaneReduction
from ascend_lang.tir_passes.ir.values import as_index

LANE = ir.Var("lane", "int32")  # stands for a lane's number in index arithmetic
FEWEST_LANES = U32.lanes  # a 64-bit value takes two registers


class Level(IntEnum):
    SINGLE = 0
    ROWS = 1
    COLUMNS = 2


@dataclass(frozen=True)
class LaneValue:
    """A scalar, or a vector laid out as at `level`."""

    expr: ir.Expr
    level: Level = Level.SINGLE
    uniform: bool = False  # every lane holds the same

    @property
    def is_scalar(self) -> bool:
        return vector.lanes_of(self.expr) == 1


@dataclass(frozen=True)
class PartialResult:
    """A register of per-lane partial results of a reduction, or of running values of a scan."""

    kind: LaneReduction
    mutable: ir.Var
    since: "LaneMap | None" = None  # if no lanes are crossed: only later conditions need a mask
    spans_rows: bool = False  # the loops inside add their own partial results to it, lane by lane
    scan_span: int = 0  # in a scan: how many adjacent lanes form a run
    scan_length: int = 0  # and how many of those may be active


@dataclass(frozen=True)
class LaneMap:
    """What each lane stands for at one statement, and which lanes run it."""

    facts: Facts  # the ranges of the emitted loops' counters, and of `LANE`
    row_lanes: int = FEWEST_LANES
    column_lanes: int = FEWEST_LANES
    level: Level = Level.SINGLE
    width: int = 1
    count: Affine = field(default_factory=lambda: Affine.of(1))  # lanes from here on are idle
    columns: Affine | None = None  # and so are columns from here on
    conditions: tuple[LaneValue, ...] = ()
    counters: Mapping[ir.Var, Affine] = field(default_factory=dict)  # the user's, with values
    partials: Mapping[ir.Var, PartialResult] = field(default_factory=dict)

    @property
    def lanes(self) -> int:
        return self._lanes_at(self.level)

    def _lanes_at(self, level: Level) -> int:
        return self.column_lanes if level is Level.COLUMNS else self.row_lanes

    def at_iteration(self, counter: ir.Var, position: Affine) -> "LaneMap":
        return replace(self, counters={**self.counters, counter: position})

    def when(self, condition: LaneValue) -> "LaneMap":
        return replace(self, conditions=(*self.conditions, condition))

    def with_partials(self, partials: Mapping[ir.Var, PartialResult]) -> "LaneMap":
        return replace(self, partials={**self.partials, **partials})

    def across_rows(self, counter: ir.Var, start: Affine, rows: Affine) -> "LaneMap":
        """`rows` iterations from `start`, one in each lane."""
        mapping = self._with_count(rows, Level.ROWS)
        return mapping.at_iteration(counter, start + mapping.facts.affine(LANE))

    def across_columns(self, counter: ir.Var, start: Affine, columns: Affine) -> "LaneMap":
        """`columns` iterations from `start`, in each row's lanes."""
        mapping = self._with_count(self.count * self.width, Level.COLUMNS)
        row = {LANE: mapping.facts.affine(LANE // self.width)}
        counters = {var: mapping.facts.affine(at.expr(), row) for var, at in self.counters.items()}
        counters[counter] = start + mapping.facts.affine(LANE % self.width)
        idle_from = None if columns.known == self.width else columns
        return replace(mapping, counters=counters, columns=idle_from)

    def _with_count(self, count: Affine, level: Level) -> "LaneMap":
        most = min(self.facts.highest(count), self._lanes_at(level))
        return replace(self, facts=self.facts.with_range(LANE, most), level=level, count=count)

    @cached_property
    def live(self) -> Table:
        """The numbers of the lanes that may be active. Lane 0 always is."""
        lanes = np.arange(max(1, min(self.facts.highest(self.count), self.lanes)))
        if self.columns is None:
            return lanes
        return lanes[lanes % self.width < max(1, min(self.facts.highest(self.columns), self.width))]

    def lane_numbers(self) -> ir.Expr:
        return tirx.Ramp(as_index(0), as_index(1), self.lanes)

    def splat(self, scalar: int | ir.Expr) -> ir.Expr:
        return tirx.Broadcast(as_index(scalar), self.lanes)

    def tail_mask(self) -> ir.Expr | None:
        """The lanes that stand for an iteration."""
        return _all_of(self._limits())

    def mask(self) -> ir.Expr | None:
        """The lanes that run the current statement."""
        return _all_of([*self._limits(), *map(self.vector, self.conditions)])

    def mask_since(self, earlier: "LaneMap") -> ir.Expr | None:
        """The lanes that meet the conditions entered after `earlier`."""
        return _all_of([self.vector(c) for c in self.conditions[len(earlier.conditions) :]])

    def _limits(self) -> list[ir.Expr]:
        limits = []
        if self.count.known != self.lanes:
            limits.append(vector.first_lanes(self.count.expr(), self.lanes))
        if self.columns is not None:
            column = tirx.BitwiseAnd(self.lane_numbers(), self.splat(self.width - 1))
            limits.append(tirx.LT(column, self.splat(self.columns.expr())))
        return limits

    def vectors(self, values: Sequence[LaneValue]) -> list[ir.Expr]:
        """`values` in one layout: that of the outermost level where all of them exist."""
        level = max(value.level for value in values)
        counts = {vector.lanes_of(value.expr) for value in values if not value.is_scalar}
        is_single = level is Level.SINGLE
        lanes = min(counts, default=FEWEST_LANES) if is_single else self._lanes_at(level)
        return [self._laid_out(value, level, lanes) for value in values]

    def vector(self, value: LaneValue) -> ir.Expr:
        """`value` in the layout of the current statement."""
        return self._laid_out(value, self.level, self.lanes)

    def _laid_out(self, value: LaneValue, level: Level, lanes: int) -> ir.Expr:
        if value.is_scalar:
            return tirx.Broadcast(value.expr, lanes)
        if vector.lanes_of(value.expr) == lanes and (value.uniform or value.level is level):
            return value.expr
        if value.uniform or value.level is Level.SINGLE:
            return vector.broadcast_first(value.expr, lanes)
        return vector.spread(value.expr, self.width, lanes)


def _all_of(masks: list[ir.Expr]) -> ir.Expr | None:
    return reduce(tirx.And, masks) if masks else None
