"""Write a region's parallel loops as the code of one thread."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S32
from ascend_lang.tir_passes.analysis.dependence import SCAN
from ascend_lang.tir_passes.analysis.updates import combine, identity, is_identity, match_update
from ascend_lang.tir_passes.ir import buffers, traverse
from ascend_lang.tir_passes.ir.calls import calls_of, op_name, plain
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.ops.checks import is_checked
from ascend_lang.tir_passes.ir.ops.vector import LaneReduction
from ascend_lang.tir_passes.ir.traverse import sequence, statements, substitute
from ascend_lang.tir_passes.ir.values import as_index, ceildiv, converted, element_type, known_int
from ascend_lang.tir_passes.loops.jumps import SHORT_LOOP, running_condition
from ascend_lang.tir_passes.loops.nests import is_parallel, perfect_nest
from ascend_lang.tir_passes.loops.reductions import Accumulator
from ascend_lang.tir_passes.simt import exchange
from ascend_lang.tir_passes.simt.branches import branch, in_every_thread, without_marks
from ascend_lang.tir_passes.simt.exchange import Exchange, ExchangeBuffers, repeat
from ascend_lang.tir_passes.simt.hazards import has_named_barrier
from ascend_lang.tir_passes.simt.plan import WorkPlan
from ascend_lang.tir_passes.simt.primitives import Primitives
from ascend_lang.tir_passes.simt.regions import ThreadRegion, region_pass
from ascend_lang.tir_passes.simt.uniformity import Nesting

_LARGEST_BATCH = 16  # more would only fill registers and scratch

Nest = Sequence[tirx.For]
Iteration = Callable[[ir.Expr | None], tirx.Stmt]  # given the test that the iteration exists


@region_pass
def distribute(region: ThreadRegion) -> tirx.Stmt:
    """Needs: layouts and barriers. Leaves: no parallel loop, fragment or reduction of threads."""
    scratch, span = ExchangeBuffers(), region.span
    distributor = _Distributor(WorkPlan.of(region), scratch, region.body)
    code = scratch.without_spare_barriers(without_marks(distributor.block(region.body, Nesting())))
    allocations = [tirx.AllocBuffer(buffer, span=span) for buffer in scratch.buffers]
    return sequence([*allocations, distributor.primitives.prologue(span), code])


class _Distributor:
    """A thread numbers its share of a loop, and its part of a fragment, from 0 in *slots*."""

    def __init__(self, plan: WorkPlan, scratch: ExchangeBuffers, body: tirx.Stmt) -> None:
        self.plan = plan
        self.threads = plan.threads
        self.scratch = scratch
        self.primitives = Primitives(plan.threads, scratch)
        self.slots: dict[ir.Var, ir.Expr] = {}  # by counter: which of the thread's iterations runs
        allocated = (alloc.buffer for alloc in traverse.collect(body, tirx.AllocBuffer))
        self.storage = {f: self._storage(f) for f in allocated if buffers.is_fragment(f)}

    def _storage(self, fragment: ir.Var) -> ir.Var:
        in_registers = fragment in self.plan.layouts.fragments
        shape = self.plan.layouts.slots(fragment) if in_registers else list(fragment.shape)
        scope = buffers.LOCAL if in_registers else buffers.UB
        return buffers.new_buffer(fragment.name, shape, str(fragment.dtype), scope, fragment.span)

    def block(self, body: tirx.Stmt | None, nesting: Nesting) -> tirx.Stmt:
        result, previous = [], None
        for stmt in statements(body):
            if is_parallel(stmt):
                result.append(self._parallel(perfect_nest(stmt), nesting, previous))
            elif traverse.bodies(stmt):
                result.append(self._compound(stmt, nesting))
            else:
                result.append(self._simple(stmt, nesting))
            previous = stmt
        return sequence(result)

    def _simple(self, stmt: tirx.Stmt, nesting: Nesting) -> tirx.Stmt:
        if isinstance(stmt, tirx.AllocBuffer):
            return tirx.AllocBuffer(self.storage.get(stmt.buffer, stmt.buffer), span=stmt.span)
        code = self.primitives.lower(self._in_storage(stmt), nesting)
        if not self.plan.runs_once(stmt, nesting):
            return code
        return branch(self.threads.is_first(self.plan.replicas(nesting)), code, span=stmt.span)

    def _compound(self, stmt: tirx.Stmt, nesting: Nesting) -> tirx.Stmt:
        inner = self.plan.uniformity.inside(stmt, nesting)
        if inner.divergent and has_named_barrier(stmt):
            inner = replace(inner, in_step=False)
        parts = [self.block(part, inner) for part in traverse.bodies(stmt)]
        if isinstance(stmt, tirx.IfThenElse) and inner.divergent:
            return branch(self._in_storage(stmt.condition), parts[0], parts[1], stmt.span)
        if isinstance(stmt, tirx.For):
            parts = [sequence([parts[0], self._exit(stmt, parts[0], nesting)])]
        head = self._in_storage(traverse.with_bodies(stmt, [sequence([])] * len(parts)))
        return traverse.with_bodies(head, parts)

    def _exit(self, loop: tirx.For, code: tirx.Stmt, nesting: Nesting) -> tirx.Stmt | None:
        """The real `break` at the end of an iteration, for a loop whose own became a flag."""
        body = [stmt for stmt in statements(loop.body) if op_name(stmt) != simt.BARRIER]
        running, span = running_condition(loop, body), loop.span
        if running is None:
            return None
        may_disagree = nesting.divergent or self.plan.uniformity.varies(running)
        if not (may_disagree and calls_of(code, simt.BARRIER)):
            return _break_unless(running, span)
        if (known_int(loop.extent) or math.inf) <= SHORT_LOOP:
            return None
        # The threads meet at barriers in the loop, so they vote, and leave it together.
        anyone, wait = self.scratch.new("anyone", (1,), S32, span), simt.barrier(span)
        zero, is_first = as_index(0), self.threads.is_first()
        clear = branch(is_first, buffers.assign(anyone, zero, span), span=span)
        vote = tirx.Evaluate(simt.atomic("max", anyone, [zero], as_index(1), span), span)
        steps = [
            in_every_thread([wait, clear, wait]),
            branch(running, vote, span=span),
            in_every_thread([wait, _break_unless(tirx.NE(anyone[0], zero), span)]),
        ]
        return sequence(steps)

    def _in_storage(self, node: Any) -> Any:
        """`node` with its fragments replaced by the thread's arrays, or by UB buffers."""

        def place(fragment: ir.Var, access: Any) -> ir.TensorLoad:
            masks = self.plan.layouts.fragments.get(fragment, [0] * len(access.indices))
            axes = zip(access.indices, masks, strict=True)
            indices = [self._slot(index) if mask else index for index, mask in axes]
            return tirx.BufferLoad(self.storage[fragment], indices, access.span)

        return buffers.relocated(node, self.storage, place) if self.storage else node

    def _slot(self, index: ir.Expr) -> ir.Expr:
        """Where the thread keeps the element that a loop's counter names."""
        if not is_checked(index):
            return self.slots[index]
        # The check must still be evaluated. Any C++ compiler drops the product.
        return tirx.Add(self.slots[index.args[0]], tirx.Mul(index, tirx.IntImm(index.ty.dtype, 0)))

    def _parallel(self, nest: Nest, nesting: Nesting, previous: tirx.Stmt | None) -> tirx.Stmt:
        """A nest, and then the combining of what it has accumulated in each thread."""
        root, bits = nest[0], self.plan.bits(nest)
        if SCAN in root.annotations and bits:
            return self._scan(root, nesting)
        if (batched := self._batched(nest, nesting)) is not None:
            return batched
        code = self._loops(nest, nesting)
        if root.loop_var in self.plan.exclusive:
            replicas = self.threads.every_bit & ~bits
            code = branch(self.threads.is_first(replicas), code, span=root.span)
            bits = self.threads.workers
        for total, kind in self.plan.accumulators(root).items() if bits else ():
            all_reduce = Exchange(self.threads, bits, kind, root.span)
            code = sequence([code, self.scratch.exchanged(all_reduce, total)])
            if not _resets(previous, total, kind):
                # The old value must count once, and not once for each thread.
                part = Accumulator.new(f"{total.name}_part", kind, element_type(total), root.span)
                finish = buffers.assign(total, part.with_old(total[0]), root.span)
                code = sequence([part.start(), substitute(code, {total: part.variable}), finish])
        return code

    def _loops(self, nest: Nest, nesting: Nesting) -> tirx.Stmt:
        """A serial loop over the thread's share of each loop of the nest."""
        inner = self._inside(nest, nesting)

        def guarded(exists: ir.Expr | None) -> tirx.Stmt:
            return branch(exists, self.block(nest[-1].body, inner), span=nest[-1].span)

        def level(slots: list[ir.Expr]) -> tirx.Stmt:
            if len(slots) == len(nest):
                return self._iteration(nest, slots, guarded)
            return self._over_share(nest[len(slots)], lambda slot: level([*slots, slot]))

        return level([])

    def _over_share(self, loop: tirx.For, body: Callable[[ir.Expr], tirx.Stmt]) -> tirx.Stmt:
        unroll = any(var in self.plan.layouts.fragments for var in traverse.variables(loop))
        suffix = "_step" if self.plan.bits([loop]) else ""
        return repeat(f"{loop.loop_var.name}{suffix}", self._share(loop), body, loop.span, unroll)

    def _share(self, loop: tirx.For) -> ir.Expr:
        count = self.threads.spread(self.plan.bits([loop]))
        return ceildiv(self._in_storage(loop.extent), count)

    def _iteration(self, nest: Nest, slots: Sequence[ir.Expr], body: Iteration) -> tirx.Stmt:
        """The iteration in these slots, with the nest's counters worked out from the thread."""
        names, tests, positions = [], [], {}
        for loop, slot in zip(nest, slots, strict=True):
            counter, bits = loop.loop_var, self.plan.bits([loop])
            count = self.threads.spread(bits)
            position = converted(slot * count + self.threads.digit(bits), element_type(counter))
            if not isinstance(position, ir.Var | tirx.IntImm):
                names.append(tirx.Bind(ir.Var(counter.name, counter.ty), position, loop.span))
                position = names[-1].var
            self.slots[counter], positions[counter] = slot, position
            if bits and (known_int(loop.extent) or 1) % count:
                tests.append(tirx.LT(position, self._in_storage(loop.extent)))
        code = substitute(body(reduce(tirx.And, tests) if tests else None), positions)
        used = set(traverse.variables(code))
        return sequence([*(name for name in names if name.var in used), code])

    def _inside(self, nest: Nest, nesting: Nesting) -> Nesting:
        return reduce(lambda outer, loop: self.plan.uniformity.inside(loop, outer), nest, nesting)

    def _batched(self, nest: Nest, nesting: Nesting) -> tirx.Stmt | None:
        """A reduction in which several outputs go through UB between one pair of barriers."""
        span, parts = nest[0].span, statements(nest[-1].body)
        batch = plain(nest[0].annotations.get(simt.BATCH, 1))
        inner = [at for at, stmt in enumerate(parts) if is_parallel(stmt)]
        if batch == 1 or len(inner) != 1:
            return None
        row, finish = parts[inner[0]], sequence(parts[inner[0] + 1 :])
        ((total, kind),) = self.plan.accumulators(row).items()
        all_reduce = Exchange(self.threads, self.plan.bits([row]), kind, span)
        shares = [self._share(loop) for loop in nest]
        outputs = math.prod(tirx.Max(n, as_index(0)) if known_int(n) is None else n for n in shares)
        batch = min(batch, _LARGEST_BATCH, known_int(outputs) or batch)
        if batch == 1 or not all_reduce.uses_ub:
            return None
        totals = buffers.new_buffer(str(total.name), [batch], str(total.dtype), buffers.LOCAL, span)
        within = self._inside(nest, nesting)

        def each_output(first: ir.Expr, body: Callable[[], tirx.Stmt], start: bool) -> tirx.Stmt:
            def one(item: ir.Expr) -> tirx.Stmt:
                slots = buffers.unflattened(first + item, shares)
                code = self._iteration(nest, slots, lambda test: branch(test, body(), span=span))
                if (known_int(outputs) or 1) % batch:
                    code = branch(tirx.LT(first + item, outputs), code, span=span)
                reset = tirx.BufferStore(totals, identity(kind, element_type(total)), [item], span)
                code = buffers.relocated(code, {total}, lambda *_: totals[item])
                return sequence([reset if start else None, code])

            return repeat("item", batch, one, span)

        def one_batch(number: ir.Expr) -> tirx.Stmt:
            gather = each_output(number * batch, lambda: self._loops([row], within), start=True)
            combining = self.scratch.exchanged(all_reduce, totals)
            store = each_output(number * batch, lambda: self.block(finish, within), start=False)
            return sequence([tirx.AllocBuffer(totals, span=span), gather, combining, store])

        return repeat("batch", ceildiv(as_index(outputs), batch), one_batch, span)

    def _scan(self, loop: tirx.For, nesting: Nesting) -> tirx.Stmt:
        """Some lanes of a warp scan a segment at a time, and carry its total to the next."""
        take, *rest = statements(loop.body)
        update, span, lanes = match_update(take), loop.span, self.plan.bits([loop])
        assert update is not None
        carry, inner = take.buffer, self._inside([loop], nesting)

        def segment(exists: ir.Expr | None) -> tirx.Stmt:
            value = Accumulator.new("scanned", update.kind, element_type(carry), span)
            load = buffers.assign(value.variable, self._in_storage(update.term), span)
            store = substitute(self.block(sequence(rest), inner), {carry: value.variable})
            last = exchange.from_last_lane(value.value, self.threads, lanes)
            steps = [
                value.start(),
                branch(exists, load, span=span),
                exchange.scan_in_warp(value.variable, update.kind, self.threads, lanes, span),
                buffers.assign(value.variable, combine(update.kind, carry[0], value.value), span),
                branch(exists, store, span=span),
                buffers.assign(carry, last, span),
            ]
            return sequence(steps)

        return self._over_share(loop, lambda slot: self._iteration([loop], [slot], segment))


def _break_unless(condition: ir.Expr, span: ir.Span | None) -> tirx.Stmt:
    return tirx.IfThenElse(tirx.Not(condition), tirx.Break(span), None, span)


def _resets(stmt: Any, total: ir.Var, kind: LaneReduction) -> bool:
    """Whether a statement sets an accumulator to its operator's identity."""
    is_store = isinstance(stmt, tirx.BufferStore) and stmt.buffer.same_as(total)
    return is_store and is_identity(kind, stmt.value)
