"""The calls that users make in thread-level code: reductions and barriers."""

import math

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import F32, U32
from ascend_lang.hardware.programming_model import WARP_THREADS
from ascend_lang.tir_passes.analysis.updates import combine, finished, identity
from ascend_lang.tir_passes.ir.buffers import VARIABLE, assign, flat_offset, new_buffer
from ascend_lang.tir_passes.ir.calls import attribute, op_name
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.ops.lowered import api_call, api_stmt, helper_call, pointer
from ascend_lang.tir_passes.ir.ops.vector import LaneReduction
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import sequence
from ascend_lang.tir_passes.ir.values import as_index, constant, converted, element_type, known_int
from ascend_lang.tir_passes.simt import exchange
from ascend_lang.tir_passes.simt.branches import branch
from ascend_lang.tir_passes.simt.exchange import Exchange, ExchangeBuffers, repeat
from ascend_lang.tir_passes.simt.hazards import is_block_barrier
from ascend_lang.tir_passes.simt.threads import Threads, bits_for
from ascend_lang.tir_passes.simt.uniformity import Nesting

_WITH_A_VALUE = (tirx.Bind, tirx.Evaluate, tirx.BufferStore)


class Primitives:
    def __init__(self, threads: Threads, scratch: ExchangeBuffers) -> None:
        self.threads = threads
        self.scratch = scratch
        self.counters: list[ir.Var] = []  # of named barriers; they must start at zero
        self._by_count: dict[int, ir.Var] = {}

    def lower(self, stmt: tirx.Stmt, nesting: Nesting) -> tirx.Stmt:
        """A statement with its reduction or barrier, if it has one, as the vendor's calls."""
        name = op_name(stmt.value) if isinstance(stmt, _WITH_A_VALUE) else None
        if name == simt.LEFTOVER:
            element = pointer(stmt.buffer, flat_offset(stmt.buffer, stmt.indices))
            return api_stmt("ASCEND_LANG_UNDEFINED", (), [element, 1], stmt.span)
        if name == simt.SYNC_THREADS or is_block_barrier(stmt, nesting, self.threads.count):
            return api_stmt("asc_syncthreads", span=stmt.span)
        if name == simt.BAR_SYNC:
            return self._bar_sync(stmt.value, stmt.span)
        if name in simt.REDUCTIONS:
            return self._reduction(stmt, nesting)
        return stmt

    def prologue(self, span: ir.Span | None) -> tirx.Stmt:
        """Zero the counters of the named barriers."""

        def zero(counters: ir.Var) -> tirx.Stmt:
            def one(at: ir.Expr) -> tirx.Stmt:
                return tirx.BufferStore(counters, constant(0, U32), [at], span)

            return repeat("counter", int(counters.shape[0]), one, span, unroll=False)

        if not self.counters:
            return sequence([])
        once = branch(self.threads.is_first(), sequence(map(zero, self.counters)))
        return sequence([once, simt.barrier(span)])

    def _reduction(self, stmt: tirx.Bind, nesting: Nesting) -> tirx.Stmt:
        call, span = stmt.value, stmt.span
        kind, element = attribute(call, "kind"), element_type(call)
        wide = exchange.promoted(element)
        total = new_buffer("reduced", [1], wide.name, VARIABLE, span)
        start = assign(total, converted(call.args[0], wide), span)
        may_lack_lanes = nesting.divergent or self.threads.count % WARP_THREADS
        if op_name(call) == simt.ALL_REDUCE:
            steps = self._all_reduce(simt.GroupReduction.of(call), total, nesting, span)
        elif wide is F32 and kind in ("max", "min"):
            # The helper gives NaN if any active lane is NaN, whatever the instruction would do.
            steps = assign(total, helper_call(f"simt/warp_{kind}", F32.name, [total[0]]), span)
        elif may_lack_lanes and not exchange.has_warp_instruction(kind, wide):
            steps = _over_active_lanes(total, kind, span)
        else:
            steps = exchange.within_warp(total, as_index(0), kind, exchange.WHOLE_WARP, span)
        result = tirx.Bind(stmt.var, finished(kind, total[0], element, element), span)
        return sequence([tirx.AllocBuffer(total, span=span), start, steps, result])

    def _all_reduce(
        self, op: simt.GroupReduction, total: ir.Var, nesting: Nesting, span: ir.Span | None
    ) -> tirx.Stmt:
        # Renumber the threads so that groups, and those who wait together, start at multiples.
        shift = -op.offset % max(op.threads, op.waiting)
        count = self.threads.count + shift
        renumbered = Threads(max(1 << bits_for(count), WARP_THREADS), self.threads.index + shift)
        among = Exchange(renumbered, op.threads - op.scale, op.kind, span)
        if among.uses_ub and not op.waiting and nesting.divergent and not nesting.in_step:
            message = "AllReduce.run waits for the whole block, but not all threads can get here"
            hint = "pass all_threads=T.simt.NamedBarrier(n), or call .run_hopper"
            raise error_at(span, "misplaced", message, help=hint)
        if not among.uses_ub or not op.waiting:
            return self.scratch.exchanged(among, total)
        # Groups that shared counters or scratch with another call would release each other.
        scratch = self.scratch.new("partials", among.scratch_shape(1), element_type(total), span)
        counters = self._new_counters(math.ceil(count / op.waiting), span)
        wait = _named_barrier(counters, renumbered.index // op.waiting, op.waiting, span)
        return sequence([among.code(total, scratch, wait), wait])

    def _bar_sync(self, call: ir.Call, span: ir.Span | None) -> tirx.Stmt:
        count = attribute(call, "threads")
        if count == WARP_THREADS and known_int(call.args[0]) is not None:
            return api_stmt("asc_threadfence_block", span=span)  # a warp's threads run in step
        if count not in self._by_count:
            self._by_count[count] = self._new_counters(simt.BARRIER_IDS, span)
        return _named_barrier(self._by_count[count], call.args[0], count, span)

    def _new_counters(self, count: int, span: ir.Span | None) -> ir.Var:
        self.counters.append(self.scratch.new("arrivals", (count,), U32, span))
        return self.counters[-1]


def _named_barrier(counters: ir.Var, which: ir.Expr, count: int, span: ir.Span | None) -> tirx.Stmt:
    operands = [pointer(counters, which), constant(count // WARP_THREADS, U32)]
    return tirx.Evaluate(helper_call("simt/named_barrier", "void", operands, span), span)


def _over_active_lanes(total: ir.Var, kind: LaneReduction, span: ir.Span | None) -> tirx.Stmt:
    """Visit the lanes one by one: a butterfly would read from those that are not running."""
    own, active = ir.Var("own", str(total.dtype)), ir.Var("active", U32.name)

    def take(lane: ir.Expr) -> tirx.Stmt:
        bit = tirx.BitwiseAnd(tirx.RShift(active, converted(lane, U32)), constant(1, U32))
        theirs = exchange.shuffled("asc_shfl", own, lane)
        update = assign(total, combine(kind, total[0], theirs), span)
        return branch(tirx.NE(bit, constant(0, U32)), update, span=span)

    steps = [
        tirx.Bind(own, total[0], span),
        tirx.Bind(active, api_call("asc_activemask", (), (), U32.name), span),
        assign(total, identity(kind, element_type(total)), span),
        repeat("lane", WARP_THREADS, take, span, unroll=False),
    ]
    return sequence(steps)
