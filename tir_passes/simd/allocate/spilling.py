"""Keeps in the UB the vectors that the registers cannot hold.

Within a block, the registers act as a cache: when it is full, the value whose next use is furthest
away leaves it (Belady's rule). A value that crosses into a loop or a branch is either *pinned*, and
keeps one register all through it, or is in the UB wherever a body starts and ends.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from heapq import heappop, heappush
from itertools import count

from tvm import ir, tirx

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, U8
from ascend_lang.hardware.programming_model import REGISTER_BYTES
from ascend_lang.tir_passes.ir.buffers import UB, new_buffer
from ascend_lang.tir_passes.ir.calls import op_name
from ascend_lang.tir_passes.ir.ops.lowered import POINTER, pointer
from ascend_lang.tir_passes.ir.traverse import collect
from ascend_lang.tir_passes.options import Options
from ascend_lang.tir_passes.simd.allocate import program
from ascend_lang.tir_passes.simd.allocate.liveness import (
    Boundaries,
    Liveness,
    live_after,
    remove_dead_ops,
)
from ascend_lang.tir_passes.simd.allocate.program import (
    Block,
    MachineBranch,
    MachineLoop,
    MachineOp,
    RegisterOperand,
    VirtualRegister,
)

_OPERAND_REGISTERS = 4  # left unpinned in a crowded loop, for the operands that it reloads
_STORE_COST = 4  # of evicting a value that needs a store and a barrier, against only a load
_LOOP_WEIGHT = 8  # of a use in a loop, against one just outside it
_SPARE_SLOTS = 16  # so that a slot rests before its next store, and one barrier serves many
_ADDRESS_NODES = (ir.Var, tirx.IntImm, tirx.Add, tirx.Sub, tirx.Mul)

Registers = Mapping[VirtualRegister, VirtualRegister]  # where each value is


@dataclass(frozen=True)
class Spills:
    """A buffer with a row for each slot, and the ops that store to it and load from it."""

    buffer: ir.Var
    slots: dict[MachineOp, int]  # in program order


def most_live_vectors(live: Liveness) -> int:
    vectors = {r for op in live for r in (*op.reads(), *op.writes()) if not r.is_mask}
    needed = (after.union(op.reads(), op.writes()) & vectors for op, after in live.items())
    return max(map(len, needed), default=0)


def spill(body: Block, options: Options, room: int, is_written: Callable[[ir.Var], bool]) -> Spills:
    """Rewrite `body` to need `room` vector registers, and one more mask.

    What was loaded from a buffer that the function does not write is just loaded again.
    """
    spiller = _Spiller(body, is_written, options.fill_stacks)
    spiller.block(body, {}, room)
    body.insert(0, MachineOp(isa.CREATE_MASK, (U8.c_name,), (spiller.all_lanes,), ()))
    slots = _assign_slots(spiller.extents, 0 if options.fill_stacks else _SPARE_SLOTS)
    shape = (max(slots.values(), default=0) + 1, REGISTER_BYTES)
    span = next((op.span for op in spiller.transfers if op.span), None)
    buffer = new_buffer("spilled_registers", shape, U8.name, UB, span)
    for op, value in spiller.transfers.items():
        address = pointer(buffer, slots[value] * REGISTER_BYTES, _whole(value).element.c_name)
        op.args = (address, *op.args)
    remove_dead_ops(body)  # the first load of a value that left before its first use
    return Spills(buffer, {op: slots[value] for op, value in spiller.transfers.items()})


def _whole(register: VirtualRegister) -> RegisterOperand:
    """A register as a type that one plain instruction can move, load and store."""
    element = register.element
    return RegisterOperand(register, element if element in isa.NUMBERS - isa.INT64 else U8)


def _can_repeat(op: MachineOp, is_written: Callable[[ir.Var], bool]) -> bool:
    """Whether an op is a load that would give the same register again, in any inner loop."""
    if op.instruction is not isa.LOAD or len(op.outputs) != 1 or len(op.args) != 1:
        return False
    (address,) = op.args
    if op_name(address) != POINTER or is_written(address.args[0]):
        return False
    return all(isinstance(node, _ADDRESS_NODES) for node in collect(address.args[1], ir.Expr))


def _uses(node: object) -> Counter[VirtualRegister]:
    """How often a node reads and writes each vector, with more weight for those in loops."""
    if isinstance(node, MachineOp):
        return Counter(r for r in (*node.reads(), *node.writes()) if not r.is_mask)
    total: Counter[VirtualRegister] = Counter()
    for inner in (inner for body in program.bodies(node) for inner in body):
        for value, uses in _uses(inner).items():
            total[value] += uses * (_LOOP_WEIGHT if isinstance(node, MachineLoop) else 1)
    return total


@dataclass
class _Cache:
    """The values that one block has in registers, besides those that are pinned."""

    pinned: Registers
    room: int
    next_uses: dict[VirtualRegister, deque[int]]  # positions in the block
    position: int = 0
    span: ir.Span | None = None
    held: dict[VirtualRegister, VirtualRegister] = field(default_factory=dict)
    dirty: set[VirtualRegister] = field(default_factory=set)  # newer than their slots
    code: Block = field(default_factory=list)

    def distance(self, value: VirtualRegister) -> float:
        """To the next use in this block."""
        uses = self.next_uses.get(value)
        return uses[0] - self.position if uses else math.inf

    def drop(self, value: VirtualRegister) -> None:
        self.held.pop(value, None)
        self.dirty.discard(value)


class _Spiller:
    """A *value* is a register of the code as it was. Each stay in the cache gets a new one."""

    def __init__(self, body: Block, is_written: Callable[[ir.Var], bool], saves_ub: bool) -> None:
        self.all_lanes = RegisterOperand.of(VirtualRegister(BOOL, "whole"))
        self.transfers: dict[MachineOp, VirtualRegister] = {}  # the loads and stores of each value
        self.extents: dict[VirtualRegister, tuple[int, int]] = {}  # when each needs its slot
        self._boundaries: Boundaries = {}
        self._live = live_after(body, boundaries=self._boundaries)
        self._vectors = frozenset(value for node in body for value in _uses(node))
        self._repeatable = {
            value: op
            for op in self._live
            for value in op.writes()
            if value.source is op and _can_repeat(op, is_written)
        }
        self._store_cost = len(self._live) if saves_ub else _STORE_COST
        self._reloaded: set[VirtualRegister] = set()
        self._clock = count(1)

    def block(self, block: Block, pinned: Registers, room: int) -> None:
        uses, next_uses = list(map(_uses, block)), defaultdict[VirtualRegister, deque[int]](deque)
        for position, used in enumerate(uses):
            for value in used:
                next_uses[value].append(position)
        cache = _Cache(pinned, room, next_uses)
        for position, (node, used) in enumerate(zip(block, uses, strict=True)):
            cache.position = position
            for value in used:
                next_uses[value].popleft()
            if isinstance(node, MachineOp):
                self._op(node, [value for value in used if value not in pinned], cache)
            elif isinstance(node, MachineLoop | MachineBranch):
                self._compound(node, used, cache)
            else:
                cache.code.append(node)
        for value in list(cache.held):
            self._evict(value, cache)
        block[:] = cache.code

    def _op(self, op: MachineOp, own: list[VirtualRegister], cache: _Cache) -> None:
        cache.span, reads, writes = op.span or cache.span, op.reads(), op.writes()

        def gain(value: VirtualRegister) -> float:
            return cache.distance(value) / (self._store_cost if value in cache.dirty else 1)

        others = [value for value in cache.held if value not in own]
        if (excess := len(others) + len(own) - cache.room) > 0:
            for value in sorted(others, key=gain, reverse=True)[:excess]:
                self._evict(value, cache)
        for value in own:
            if value in reads and value not in cache.held:
                self._reload(value, cache)
        outputs = op.outputs
        op.replace({**cache.pinned, **cache.held})
        for value in (value for value in own if value in writes):
            if not (op.accumulates and value is writes[0]):
                cache.held[value] = VirtualRegister(value.element)
            if value not in self._repeatable:
                cache.dirty.add(value)
        op.outputs = tuple(
            new._replace(register=cache.held.get(old.register, new.register))
            for old, new in zip(outputs, op.outputs, strict=True)
        )
        cache.code.append(op)
        for value in own:
            if value not in self._live[op]:
                cache.drop(value)

    def _compound(
        self, node: MachineLoop | MachineBranch, used: Counter[VirtualRegister], cache: _Cache
    ) -> None:
        cache.span, (before, after) = node.header.span or cache.span, self._boundaries[node]
        crossing, ops = before | after, list(program.ops_in([node]))
        own = self._vectors - crossing
        spare = cache.room - max(
            (len(self._live[op].union(op.reads(), op.writes()) & own) for op in ops), default=0
        )
        wanted = [v for v, _ in used.most_common() if v in crossing and v not in cache.pinned]
        if len(wanted) > spare:
            spare = max(spare - _OPERAND_REGISTERS, 0)
        passing = sorted((value for value in cache.held if value not in used), key=cache.distance)
        kept = [*wanted, *passing][:spare]
        for value in [value for value in cache.held if value not in kept]:
            self._evict(value, cache)
        for value in (value for value in kept if value not in cache.held):
            if value in before:
                self._reload(value, cache)
            else:
                cache.held[value] = VirtualRegister(value.element)
        cache.dirty.update(value for op in ops for value in op.writes() if value in cache.held)
        start = next(self._clock)
        for body in program.bodies(node):
            self.block(body, {**cache.pinned, **cache.held}, cache.room - len(kept))
        end = next(self._clock)
        for value in wanted if isinstance(node, MachineLoop) else ():
            if value in self.extents and value not in cache.held:  # the next trip needs its slot
                self._occupy(value, start, end)
        cache.code.append(node)
        for value in kept:
            if value not in after:
                cache.drop(value)

    def _reload(self, value: VirtualRegister, cache: _Cache) -> None:
        register = cache.held[value] = VirtualRegister(value.element)
        if load := self._repeatable.get(value):
            output = load.outputs[0]._replace(register=register)
            cache.code.append(replace(load, outputs=(output,), span=cache.span))
            return
        if value not in self.extents:  # it may be unset, and must not get another's leftovers
            self._occupy(value, 0, 0)
        self._reloaded.add(register)
        self._transfer(MachineOp(isa.LOAD, (), (_whole(register),), (), pure=False), value, cache)

    def _evict(self, value: VirtualRegister, cache: _Cache) -> None:
        if value in cache.dirty:
            source = _whole(cache.held[value])
            if source.register in self._reloaded:  # see `_apart` in `allocation`
                copy = _whole(VirtualRegister(value.element))
                cache.code.append(MachineOp(isa.MOVE, (), (copy,), (source,), cache.span))
                source = copy
            store = MachineOp(isa.STORE, (), (), (source, self.all_lanes), has_effect=True)
            self._transfer(store, value, cache)
        cache.drop(value)

    def _transfer(self, op: MachineOp, value: VirtualRegister, cache: _Cache) -> None:
        """Emit a load or a store, whose address is filled in later."""
        op.span, self.transfers[op], now = cache.span, value, next(self._clock)
        self._occupy(value, now, now)
        cache.code.append(op)

    def _occupy(self, value: VirtualRegister, start: int, end: int) -> None:
        first, last = self.extents.get(value, (start, end))
        self.extents[value] = min(first, start), max(last, end)


def _assign_slots(
    extents: dict[VirtualRegister, tuple[int, int]], spare: int
) -> dict[VirtualRegister, int]:
    """Once more than `spare` slots are free, a value takes the one that has been free longest."""
    slots: dict[VirtualRegister, int] = {}
    busy: list[tuple[int, int]] = []  # a heap: until when, and which slot
    free: deque[int] = deque()
    for value, (first, last) in sorted(extents.items(), key=lambda item: item[1]):
        while busy and busy[0][0] < first:
            free.append(heappop(busy)[1])
        slots[value] = free.popleft() if len(free) > spare else len(busy) + len(free)
        heappush(busy, (last, slots[value]))
    return slots
