"""Lay the loops of a SIMD region across the lanes, in chunks and a masked tail."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import Access, stored
from ascend_lang.tir_passes.analysis.dependence import SCAN
from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.analysis.updates import match_update
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.calls import reads_state
from ascend_lang.tir_passes.ir.ops.checks import checks_in, shows
from ascend_lang.tir_passes.ir.ops.vector import LaneReduction
from ascend_lang.tir_passes.ir.regions import SERIAL, UNROLLED
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import statements, variables
from ascend_lang.tir_passes.ir.values import as_index, ceildiv, constant, element_type
from ascend_lang.tir_passes.loops.jumps import SHORT_LOOP, running_condition
from ascend_lang.tir_passes.loops.nests import is_parallel, parallel_loops
from ascend_lang.tir_passes.simd.regions import has_intrinsics
from ascend_lang.tir_passes.simd.vectorise import lane_map, layout
from ascend_lang.tir_passes.simd.vectorise.accumulate import close_partials, open_partial
from ascend_lang.tir_passes.simd.vectorise.emitter import LoopHead, VectorEmitter
from ascend_lang.tir_passes.simd.vectorise.expressions import ExpressionVectoriser
from ascend_lang.tir_passes.simd.vectorise.lane_map import LaneMap, LaneValue, Level
from ascend_lang.tir_passes.simd.vectorise.masking import MaskingChoice
from ascend_lang.tir_passes.simd.vectorise.vector_bounds import VectorBounds

_MOST_ACCUMULATORS = 4
_MOST_PARTIALS = 32  # of all the reductions in one loop, since more would only be spilled


@dataclass(frozen=True)
class _Chunks:
    """A loop that is taken `step` iterations at a time."""

    head: tirx.For
    extent: Affine
    most: int | None
    step: int
    mapping: LaneMap  # with the lanes and the width that the chunks use
    enter: Callable[[LaneMap, ir.Var, Affine, Affine], LaneMap]


def _enter_one(mapping: LaneMap, counter: ir.Var, start: Affine, _count: Affine) -> LaneMap:
    return mapping.at_iteration(counter, start)


@dataclass(frozen=True)
class LoopVectoriser:
    out: VectorEmitter
    expressions: ExpressionVectoriser
    bounds: VectorBounds
    masking: MaskingChoice
    limits: Mapping[ir.Var, int]  # on the trips of the region's loops, by counter
    lower_block: Callable[[tirx.Stmt, LaneMap], None]
    optimise: bool

    def changed_mutables(self, stmt: tirx.Stmt, mapping: LaneMap) -> list[ir.Var]:
        """The variables, from outside `stmt`, that it assigns to."""
        own = traverse.defined_variables(stmt)
        outer = [var for var in stored(stmt) if var in self.out.mutables and var not in own]
        return [mapping.partials[var].mutable if var in mapping.partials else var for var in outer]

    def lower(self, head: tirx.For, mapping: LaneMap) -> None:
        plain = is_parallel(head) and not has_intrinsics(head)
        while plain and (merged := layout.flattened(head)) is not None:
            head = merged
        if plain and self.optimise and mapping.level is Level.SINGLE and not shows(head):
            head = layout.columns_first(head) or head
        limit = None if layout.FLATTENED in head.annotations else self.limits.get(head.loop_var)
        most, limiting = layout.trip_limit(head, mapping, limit)
        found = self.expressions.scalar(head.extent, mapping, at_any_cost=True)
        if most is not None and limiting is not None:
            self._check_surplus(head, most, limiting, mapping)
        if found is None:
            self._with_vector_extent(head, most, mapping)
            return
        extent = self.expressions.count(found, mapping)
        if most is not None and self.out.scalars.varies(extent.expr()):
            fewest = mapping.facts.extremes(extent)[0]
            if self.masking.suits_loop(head, fewest, most, mapping):
                self._with_masked_trips(head, extent, most, mapping)
                return
        one_by_one = _Chunks(head, extent, most, 1, mapping, _enter_one)
        if not plain or extent.known == 1:
            self._in_order(one_by_one)
            return
        choices = self._layouts(one_by_one)
        self.out.cheapest(partial(self._in_chunks, choice, mapping) for choice in choices)

    def _check_surplus(self, head: tirx.For, most: int, access: Access, mapping: LaneMap) -> None:
        """Iterations past the end of an axis are not emitted, so check the first of them here."""
        if not checks_in(access.indices):
            return
        trips = {each.loop_var: 0 for each in access.loops} | {head.loop_var: most}
        at = {var: constant(trip, element_type(var)) for var, trip in trips.items()}
        self.expressions.check(traverse.substitute(access.indices, at), mapping, head.extent > most)

    def _with_vector_extent(self, head: tirx.For, most: int | None, mapping: LaneMap) -> None:
        """Run to a limit that is a scalar, and mask the lanes whose own extent is shorter."""
        counter, value = head.loop_var, self.expressions.value(head.extent, mapping)
        differs = not value.uniform and value.level is not Level.SINGLE
        uses_names = any(var in self.out.names for var in variables(head.extent))
        if most is None and differs and (uses_names or reads_state(head.extent)):
            message = (
                f"the extent of the loop over `{counter.name}` differs between the lanes of a "
                "vector register, and nothing shows how large it can be"
            )
            hint = "give it a constant limit, as in `T.min(extent, 64)`"
            raise error_at(head, "unsupported", message, help=hint)
        own, longest = (ir.Var(f"{counter.name}_{end}", counter.ty) for end in ("extent", "most"))
        self.out.names[own] = value = self.out.named(own.name, value)
        if most is not None and most <= SHORT_LOOP:
            limit, is_masked = as_index(max(most, 0)), True
        else:
            self.out.names[longest] = LaneValue(self.bounds.longest(value, mapping))
            limit, is_masked = tirx.Min(longest, as_index(most)) if most else longest, differs
        body = _only_if(tirx.LT(counter, own), head) if is_masked else head.body
        start = (counter, head.min, limit, head.kind)
        self.lower(tirx.For(*start, body, None, head.annotations, span=head.span), mapping)

    def _with_masked_trips(
        self, head: tirx.For, extent: Affine, most: int, mapping: LaneMap
    ) -> None:
        """Run `most` trips, and mask those from the scalar `extent` on."""
        counter = head.loop_var
        own = ir.Var(f"{counter.name}_extent", counter.ty)
        lanes = LaneValue(
            tirx.Broadcast(extent.expr(element_type(own)), lane_map.FEWEST_LANES), uniform=True
        )
        self.out.names[own] = self.out.named(own.name, lanes)
        masked = traverse.with_body(head, _only_if(tirx.LT(counter, own), head))
        self.lower(traverse.with_header(masked, constant(max(most, 0), element_type(own))), mapping)

    def _layouts(self, plain: _Chunks) -> list[_Chunks]:
        head, mapping = plain.head, plain.mapping
        is_innermost = not parallel_loops(head.body)
        if mapping.level is Level.ROWS and mapping.width > 1 and is_innermost:
            return [replace(plain, step=mapping.width, enter=LaneMap.across_columns)]
        if mapping.level is not Level.SINGLE or (not is_innermost and shows(head)):
            return [plain]  # what is printed comes row by row

        lanes = layout.natural_lanes(head)

        def across(width: int, registers: int = 1) -> _Chunks:
            columns = lanes * registers
            rows = columns if width == 1 else lanes
            wide = replace(mapping, row_lanes=rows, column_lanes=columns, width=width)
            enter = LaneMap.across_rows
            return replace(plain, step=columns // width, mapping=wide, enter=enter)

        registers = layout.registers_to_a_value(head, lanes, plain.most) if self.optimise else 1
        if is_innermost or layout.COLUMNS_FIRST in head.annotations:
            return [across(1, registers)]
        widths = layout.row_widths(head, lanes, mapping)
        choices = [plain, *(across(width, registers if width == 1 else 1) for width in widths)]
        if self.optimise and not self._reductions(head, mapping):
            choices += [across(width, 2) for width in layout.doubled_widths(head, lanes, mapping)]
        return choices

    def _in_order(self, chunks: _Chunks) -> None:
        head, mapping = chunks.head, chunks.mapping
        kind = UNROLLED if head.kind == UNROLLED else SERIAL
        shares_nothing = is_parallel(head) and not has_intrinsics(head)
        name = head.loop_var.name
        emitted = LoopHead(name, chunks.extent, head.span, shares_nothing, chunks.most, kind)

        def body(trip: Affine, within: LaneMap) -> None:
            self.lower_block(head.body, within.at_iteration(head.loop_var, trip))

        changes = self.changed_mutables(head, mapping)
        is_long = not is_parallel(head) and (chunks.most is None or chunks.most > SHORT_LOOP)
        condition = running_condition(head, statements(head.body)) if is_long else None
        if condition is None:
            self.out.repeat(emitted, mapping, changes, body)
        else:
            self.bounds.repeat_while(emitted, condition, mapping, changes, body)

    def _in_chunks(self, chunks: _Chunks, outer: LaneMap) -> None:
        head, step = chunks.head, chunks.step
        reductions = self._reductions(head, outer)
        is_reorderable = SCAN not in head.annotations and not parallel_loops(head.body)
        if step == 1 and outer.level is Level.SINGLE and reductions and self.optimise:
            self._row_by_row(chunks, reductions)
            return
        if step == 1 and (outer.level is Level.SINGLE or not is_reorderable):
            self._in_order(chunks)
            return
        whole = outer.facts.exact(chunks.extent.expr() // step)
        unroll = 1
        home = chunks.enter(chunks.mapping, head.loop_var, Affine(), Affine.of(step))
        if self.optimise:
            unroll = layout.unroll_factor(head, whole.known, home, bool(reductions))
        affordable = max(_MOST_PARTIALS // max(len(reductions), 1), 1)
        if step == 1 and unroll == whole.known:  # the loop around it has other work to overlap
            affordable = 1
        accumulators = range(min(unroll, _MOST_ACCUMULATORS, affordable))
        shares = [self._open(reductions, chunks, home) for _ in accumulators]

        def chunk(number: int, start: Affine, count: Affine, mapping: LaneMap) -> None:
            mapping = mapping.with_partials(shares[number % len(shares)])
            self.lower_block(head.body, chunks.enter(mapping, head.loop_var, start, count))

        changes = self.changed_mutables(head, outer.with_partials(shares[0]))
        changes += [share.mutable for each in shares[1:] for share in each.values()]
        self._emit_chunks(chunks, whole, unroll, changes, chunk)
        if SCAN not in head.annotations:
            group = home.lanes if outer.level is Level.SINGLE else step
            for variable in reductions:
                self.out.span = head.span
                close_partials(self.out, variable, [s[variable] for s in shares], group, outer)

    def _row_by_row(self, chunks: _Chunks, reductions: dict[ir.Var, LaneReduction]) -> None:
        """Take the rows in order, and cross lanes only after the last."""
        outer = chunks.mapping
        home = replace(outer, level=Level.ROWS, count=Affine.of(outer.lanes), conditions=())
        shares = {
            variable: replace(open_partial(self.out, variable, kind, home), spans_rows=True)
            for variable, kind in reductions.items()
        }
        self._in_order(replace(chunks, mapping=outer.with_partials(shares)))
        for variable, share in shares.items():
            self.out.span = chunks.head.span
            close_partials(self.out, variable, [share], home.lanes, outer)

    def _emit_chunks(
        self,
        chunks: _Chunks,
        whole: Affine,
        unroll: int,
        changes: list[ir.Var],
        chunk: Callable[[int, Affine, Affine, LaneMap], None],
    ) -> None:
        """A loop over runs of `unroll` whole chunks, the whole chunks left, and the tail."""
        head, mapping, step = chunks.head, chunks.mapping, chunks.step
        name, full, exact = head.loop_var.name, Affine.of(step), mapping.facts.exact
        if mapping.facts.extremes(whole)[0] < 0:  # a negative extent runs nothing
            extent = exact(tirx.Max(chunks.extent.expr(), as_index(0)))
            chunks, whole = replace(chunks, extent=extent), exact(extent.expr() // step)
        runs = exact(whole.expr() // unroll)
        most = None if chunks.most is None else chunks.most // (step * unroll)

        def run(trip: Affine, within: LaneMap) -> None:
            for number in range(unroll):
                chunk(number, (trip * unroll + number) * step, full, within)

        self.out.repeat(LoopHead(name, runs, head.span, True, most), mapping, changes, run)
        done = runs * (unroll * step)
        left = chunks.extent - done
        if left.known is not None:
            for number, start in enumerate(range(0, left.known, step)):
                chunk(number, done + start, Affine.of(min(step, left.known - start)), mapping)
        elif unroll > 1 or not chunks.extent.is_multiple_of(step):

            def rest(trip: Affine, within: LaneMap) -> None:
                count = tirx.Min((left - trip * step).expr(), as_index(step))
                is_last = unroll == 1
                chunk(0, done + trip * step, left if is_last else Affine.of(count), within)

            trips = exact(ceildiv(left.expr(), step))
            self.out.repeat(LoopHead(name, trips, head.span, True, unroll), mapping, changes, rest)

    def _reductions(self, head: tirx.For, mapping: LaneMap) -> dict[ir.Var, LaneReduction]:
        """The outer variables that `head` combines into, and needs partial results of."""
        outer = set(self.changed_mutables(head, mapping))
        outer.update(var for var, share in mapping.partials.items() if share.spans_rows)
        stores = [s for s in traverse.collect(head, tirx.BufferStore) if s.buffer in outer]
        return {s.buffer: update.kind for s in stores if (update := match_update(s)) is not None}

    def _open(
        self, reductions: dict[ir.Var, LaneReduction], chunks: _Chunks, home: LaneMap
    ) -> dict[ir.Var, lane_map.PartialResult]:
        found = {var: open_partial(self.out, var, kind, home) for var, kind in reductions.items()}
        if chunks.step == 1:
            return {v: replace(p, since=self.out.mutables[v].home) for v, p in found.items()}
        if SCAN not in chunks.head.annotations:
            return found
        length = min(chunks.step, chunks.most or chunks.step)
        return {v: replace(p, scan_span=chunks.step, scan_length=length) for v, p in found.items()}


def _only_if(condition: ir.Expr, head: tirx.For) -> tirx.Stmt:
    """The body of `head` under a condition. The test for a `break` stays outermost."""
    parts = statements(head.body)
    if (running := running_condition(head, parts)) is None:
        return tirx.IfThenElse(condition, head.body, None, head.span)
    inner = tirx.IfThenElse(condition, parts[0].then_case, None, head.span)
    return tirx.IfThenElse(running, inner, None, head.span)
