"""Code that combines the values of several threads: shuffles within a warp, and UB across warps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BF16, F16, F32, S32, U32, ElementType
from ascend_lang.hardware.programming_model import WARP_THREADS
from ascend_lang.tir_passes.analysis.updates import combine
from ascend_lang.tir_passes.ir.buffers import UB, assign, new_buffer
from ascend_lang.tir_passes.ir.calls import attribute, op_name
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.ops.lowered import api_call
from ascend_lang.tir_passes.ir.ops.vector import LaneReduction
from ascend_lang.tir_passes.ir.regions import SERIAL, UNROLLED, loop
from ascend_lang.tir_passes.ir.traverse import bodies, sequence, statements, with_bodies
from ascend_lang.tir_passes.ir.values import as_index, converted, element_type, known_int
from ascend_lang.tir_passes.simt.branches import branch
from ascend_lang.tir_passes.simt.threads import Threads, each_bit, lowest

_MOST_UNROLLED = 64
WHOLE_WARP = WARP_THREADS - 1
# The warp reductions that mean what the language does. The vendor does not say what its float
# maximum and minimum make of NaN and of signed zeros.
_WARP_INSTRUCTIONS = {
    "sum": ("asc_reduce_add", (F32, S32, U32)),
    "max": ("asc_reduce_max", (S32, U32)),
    "min": ("asc_reduce_min", (S32, U32)),
}


def repeat(
    name: str,
    count: int | ir.Expr,
    body: Callable[[ir.Expr], tirx.Stmt],
    span: ir.Span | None,
    unroll: bool = True,
) -> tirx.Stmt:
    """A counted loop, or just its body if it runs once. Unrolling keeps arrays in registers."""
    known = known_int(count)
    if known == 1:
        return body(as_index(0))
    counter = ir.Var(name, as_index(count).ty)
    is_short = known is not None and known <= _MOST_UNROLLED
    return loop(counter, count, body(counter), span, UNROLLED if unroll and is_short else SERIAL)


def promoted(element: ElementType) -> ElementType:
    """The type of at least 32 bits in which threads compute on `element`."""
    if not element.is_narrow:
        return element
    return F32 if element.is_float else S32


def shuffled(call: str, value: ir.Expr, *operands: int | ir.Expr) -> ir.Expr:
    """A shuffle of any type. Those that the chip lacks travel in 32 bits."""
    element = element_type(value)
    carrier = element if element in (F16, BF16) else promoted(element)
    result = api_call(call, (), [converted(value, carrier), *operands], carrier.name)
    return converted(result, element)


def has_warp_instruction(kind: LaneReduction, element: ElementType) -> bool:
    return kind in _WARP_INSTRUCTIONS and element in _WARP_INSTRUCTIONS[kind][1]


def within_warp(
    values: ir.Var, item: ir.Expr, kind: LaneReduction, lanes: int, span: ir.Span | None
) -> tirx.Stmt:
    """Combine `values[item]` across these bits of the lane. Every lane gets the same result."""
    value = values[item]
    if lanes == WHOLE_WARP and has_warp_instruction(kind, element_type(values)):
        steps = [api_call(_WARP_INSTRUCTIONS[kind][0], (), [value], str(values.dtype))]
    else:
        distances = reversed(each_bit(lanes))
        steps = [combine(kind, value, shuffled("asc_shfl_xor", value, d)) for d in distances]
    return sequence(tirx.BufferStore(values, step, [item], span) for step in steps)


@dataclass(frozen=True)
class Exchange:
    """An all-reduce among the threads that differ only in the bits `across`."""

    threads: Threads
    across: int
    kind: LaneReduction
    span: ir.Span | None

    @property
    def uses_ub(self) -> bool:
        return bool(self.across & ~self.threads.lanes)

    def scratch_shape(self, count: int) -> tuple[int, int, int]:
        """For each of `count` values and each group, a partial result from each of its warps."""
        groups, warps = self.threads.workers & ~self.across, self.across & ~self.threads.lanes
        return count, 1 << groups.bit_count(), 1 << warps.bit_count()

    def code(self, values: ir.Var, scratch: ir.Var | None, barrier: tirx.Stmt) -> tirx.Stmt:
        """Replace each item of a thread's `values` by its group's result.

        Another barrier must follow before `scratch` is used again.
        """
        threads, kind, span, count = self.threads, self.kind, self.span, int(values.shape[0])
        lanes, warps = self.across & threads.lanes, self.across & ~threads.lanes
        if scratch is None:
            return repeat("item", count, lambda n: within_warp(values, n, kind, lanes, span), span)
        group = threads.digit(threads.workers & ~self.across)
        # The lanes of a group share the reading of its partial results, and then shuffle again.
        readers = lowest(lanes, warps.bit_count())
        step, turns = 1 << readers.bit_count(), 1 << warps.bit_count() - readers.bit_count()

        def publish(item: ir.Expr) -> tirx.Stmt:
            place = [item, group, threads.digit(warps)]
            is_writer = threads.is_first(lanes | threads.every_bit & ~threads.workers)
            store = branch(is_writer, tirx.BufferStore(scratch, values[item], place, span))
            return sequence([within_warp(values, item, kind, lanes, span), store])

        def collect(item: ir.Expr) -> tirx.Stmt:
            def partial(turn: int | ir.Expr) -> ir.Expr:
                return scratch[item, group, threads.digit(readers) + turn * step]

            def take(turn: ir.Expr) -> tirx.Stmt:
                total = combine(kind, values[item], partial(turn + 1))
                return tirx.BufferStore(values, total, [item], span)

            first = tirx.BufferStore(values, partial(0), [item], span)
            rest = repeat("turn", turns - 1, take, span, unroll=False) if turns > 1 else None
            return sequence([first, rest, within_warp(values, item, kind, readers, span)])

        published, collected = (repeat("item", count, stage, span) for stage in (publish, collect))
        return sequence([published, barrier, collected])


class ExchangeBuffers:
    """The UB buffers that a region's exchanges need."""

    def __init__(self) -> None:
        self.buffers: list[ir.Var] = []
        self._shared: dict[tuple[ElementType, tuple[int, ...]], ir.Var] = {}

    def new(
        self, name: str, shape: tuple[int, ...], element: ElementType, span: ir.Span | None
    ) -> ir.Var:
        self.buffers.append(new_buffer(name, shape, element.name, UB, span))
        return self.buffers[-1]

    def exchanged(self, exchange: Exchange, values: ir.Var) -> tirx.Stmt:
        """An exchange between barriers of the whole block, so that others may reuse its buffer."""
        key = element_type(values), exchange.scratch_shape(int(values.shape[0]))
        if exchange.uses_ub and key not in self._shared:
            self._shared[key] = self.new("partials", key[1], key[0], exchange.span)
        scratch = self._shared[key] if exchange.uses_ub else None
        code = exchange.code(values, scratch, simt.barrier(exchange.span))
        if scratch is None:
            return code
        number = next(at for at, buffer in enumerate(self.buffers) if buffer.same_as(scratch))
        return sequence([code, simt.barrier(exchange.span, frees=number)])

    def without_spare_barriers(self, code: tirx.Stmt) -> tirx.Stmt:
        """Drop an exchange's last barrier, unless its buffer may be written before the next one."""

        @cache
        def written_first(stmt: tirx.Stmt) -> tuple[frozenset[ir.Var], bool]:
            """What it may write before a barrier, and whether it may end without one."""
            if op_name(stmt) == simt.BARRIER:
                return frozenset(), False
            if isinstance(stmt, tirx.Break):  # whatever follows the loop
                return frozenset(self.buffers), True
            if isinstance(stmt, tirx.BufferStore):
                return frozenset([stmt.buffer]).intersection(self.buffers), True
            found: set[ir.Var] = set()
            for body in bodies(stmt):
                for part in statements(body):
                    written, goes_on = written_first(part)
                    found |= written
                    if not goes_on:
                        break
            return frozenset(found), True

        def block(body: tirx.Stmt | None, ahead: frozenset[ir.Var]) -> tirx.Stmt:
            kept = []
            for stmt in reversed(statements(body)):
                written, goes_on = written_first(stmt)
                number = None if goes_on else attribute(stmt.value, "frees")
                if number is not None and self.buffers[number] not in ahead:
                    continue
                if bodies(stmt):
                    after = ahead if isinstance(stmt, tirx.IfThenElse) else ahead | written
                    stmt = with_bodies(stmt, [block(inner, after) for inner in bodies(stmt)])
                kept.append(stmt)
                ahead = ahead | written if goes_on else frozenset()
            return sequence(reversed(kept))

        return block(code, frozenset()) if self._shared else code


def scan_in_warp(
    value: ir.Var, kind: LaneReduction, threads: Threads, lanes: int, span: ir.Span | None
) -> tirx.Stmt:
    """An inclusive scan of a variable along a run of lane bits."""
    steps: list[tirx.Stmt] = []
    for distance in each_bit(lanes):
        before = ir.Var("before", str(value.dtype))
        has_one = tirx.GE(threads.digit(lanes), as_index(distance // (lanes & -lanes)))
        total = tirx.Select(has_one, combine(kind, before, value[0]), value[0])
        steps.append(tirx.Bind(before, shuffled("asc_shfl_up", value[0], distance), span))
        steps.append(assign(value, total, span))
    return sequence(steps)


def from_last_lane(value: ir.Expr, threads: Threads, lanes: int) -> ir.Expr:
    """`value` in the thread of the warp that has all of these bits set."""
    bits = as_index(lanes)
    last = bits if lanes == WHOLE_WARP else tirx.BitwiseOr(threads.index, bits)
    return shuffled("asc_shfl", value, last)
