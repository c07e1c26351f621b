"""Orders the stores and loads of spilled registers, in the rendered function.

Each new barrier waits for all vector accesses, so that one serves every slot in both directions.
It may then do the work of a barrier that was there before, which is dropped.
"""

from collections.abc import Iterator

from tvm import ir, tirx

from ascend_lang.hardware import isa
from ascend_lang.tir_passes.analysis.accesses import Access
from ascend_lang.tir_passes.analysis.barriers import BarrierPlacer, Order
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.footprints import Element
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.calls import attribute, calls_of, op_name
from ascend_lang.tir_passes.ir.ops.lowered import API, POINTER, api_stmt
from ascend_lang.tir_passes.ir.traverse import bodies, collect, sequence, statements, with_bodies
from ascend_lang.tir_passes.ir.values import as_index, known_int
from ascend_lang.tir_passes.simd.allocate import program
from ascend_lang.tir_passes.simd.allocate.program import Block, MachineOp, VirtualRegister
from ascend_lang.tir_passes.simd.allocate.spilling import Spills

_BARRIER = f"Reg::{isa.BARRIER.name}"
_LOAD, _STORE, _ALL = (f"Reg::MemType::VEC_{kind}" for kind in ("LOAD", "STORE", "ALL"))
_ORDERS = frozenset([(_STORE, _LOAD), (_LOAD, _STORE), (_STORE, _STORE)])
_KINDS = {
    **dict.fromkeys((isa.LOAD, isa.LOAD_UNALIGNED_PRE, isa.LOAD_UNALIGNED), _LOAD),
    **dict.fromkeys((isa.GATHER, isa.GATHER_BLOCKS), _LOAD),
    **dict.fromkeys((isa.STORE, isa.STORE_UNALIGNED, isa.STORE_UNALIGNED_POST), _STORE),
    isa.SCATTER: _STORE,
}
_KINDS_BY_NAME = {f"Reg::{instruction.name}": kind for instruction, kind in _KINDS.items()}

# Kinds of access, each with its place: a slot, a tile, or None for a pointer that may be anywhere.
_Touches = set[tuple[str, int | ir.Var | None]]


def order_spills(code: tirx.Stmt, body: Block, spills: Spills, context: Context) -> tirx.Stmt:
    """`code`, which is `body` as TIR, with the barriers that it now needs."""
    placer = _SpillBarriers(code, body, spills, context)
    return placer.without_covered(placer.place(code, context.facts), set(), set())


def _simple_statements(body: tirx.Stmt | None) -> Iterator[tirx.Stmt]:
    for stmt in statements(body):
        if not bodies(stmt):
            yield stmt
        for inner in bodies(stmt):
            yield from _simple_statements(inner)


def _loads_behind_stores(body: Block, numbers: dict[MachineOp, int]) -> dict[MachineOp, int]:
    """For each spill, the reloads in its block that its value is computed from, as bits."""
    found = {}
    for block in program.blocks(body):
        sources: dict[VirtualRegister, int] = {}
        for node in block:
            if isinstance(node, MachineOp):
                bits = 1 << numbers[node] if node in numbers else 0
                for register in node.reads():
                    bits |= sources.get(register, 0)
                sources.update(dict.fromkeys(node.writes(), bits))
                if node in numbers:
                    found[node] = bits
            for op in (op for inner in program.bodies(node) for op in program.ops_in(inner)):
                sources.update(dict.fromkeys(op.writes(), 0))
    return found


def _enforced(stmt: tirx.Stmt) -> frozenset[Order]:
    if op_name(stmt) != API or attribute(stmt.value, "name") != _BARRIER:
        return frozenset()
    sides = attribute(stmt.value, "template")
    return _ORDERS if sides == (_ALL, _ALL) else _ORDERS & {sides}


def _meet(earlier: _Touches, later: _Touches, order: Order) -> bool:
    """Whether an earlier and a later access of these kinds may be to one place."""
    sides = zip((earlier, later), order, strict=True)
    a, b = ({place for kind, place in touches if kind == wanted} for touches, wanted in sides)
    return bool(a and b) and (None in a | b or not a.isdisjoint(b))


class _SpillBarriers(BarrierPlacer[Facts]):
    def __init__(self, code: tirx.Stmt, body: Block, spills: Spills, context: Context) -> None:
        by_address = {op.args[0]: op for op in spills.slots}
        self._slots, self._numbers = spills.slots, {op: n for n, op in enumerate(spills.slots)}
        self._behind = _loads_behind_stores(body, self._numbers)
        self._added: set[tirx.Stmt] = set()
        self._touches: dict[tirx.Stmt, _Touches] = {}
        found = []
        for stmt in _simple_statements(code):
            touches = self._touches[stmt] = set()
            for call in calls_of(stmt, API):
                if (kind := _KINDS_BY_NAME.get(attribute(call, "name"))) is None:
                    continue
                address = next(iter(calls_of(call, POINTER)), None)
                if (op := by_address.get(address)) is None:
                    touches.add((kind, None if address is None else context.base(address.args[0])))
                else:
                    touches.add((kind, spills.slots[op]))
                    row = Element((as_index(spills.slots[op]), as_index(0)))
                    found.append(Access(spills.buffer, row, kind == _STORE, op, stmt, context))
        super().__init__(found, _ORDERS)

    def kind(self, access: Access) -> str:
        return _STORE if access.writes else _LOAD

    def conflict(self, earlier: Access, later: Access, loop: tirx.Stmt | None) -> bool:
        is_fed = loop is None and self._behind[later.node] >> self._numbers[earlier.node] & 1
        return self._slots[earlier.node] == self._slots[later.node] and not is_fed

    def barriers(self, needed: set[Order], span: ir.Span | None) -> list[tirx.Stmt]:
        barrier = api_stmt(_BARRIER, [_ALL, _ALL], [], span)
        self._added.add(barrier)
        return [barrier]

    def enforced_by(self, stmt: tirx.Stmt, scope: Facts) -> frozenset[Order]:
        return _enforced(stmt)

    def inside(self, stmt: tirx.Stmt, scope: Facts) -> Facts:
        return scope.inside(stmt) if isinstance(stmt, tirx.For) else scope

    def may_carry(self, loop: tirx.Stmt, scope: Facts) -> bool:
        return not program.is_condition(loop.extent) and scope.highest(loop.extent) > 1

    def without_covered(
        self, body: tirx.Stmt | None, before: _Touches, after: _Touches
    ) -> tirx.Stmt:
        """Drop each old barrier that has nothing left to order.

        `before` and `after` are the accesses around `body` that no new barrier keeps from it.
        """
        parts, kept = statements(body), []
        for at, stmt in enumerate(parts):
            inner = collect(stmt, tirx.Evaluate) if bodies(stmt) else [stmt]
            if not any(_enforced(each) and each not in self._added for each in inner):
                kept.append(stmt)
                continue
            earlier = self._reached(parts[:at], -1, before)
            later = self._reached(parts[at + 1 :], 1, after)
            if isinstance(stmt, tirx.For):
                earlier |= self._reached(statements(stmt.body), -1, set())
                later |= self._reached(statements(stmt.body), 1, set())
            if bodies(stmt):
                arms = [self.without_covered(arm, earlier, later) for arm in bodies(stmt)]
                kept.append(with_bodies(stmt, arms))
            elif any(_meet(earlier, later, order) for order in _enforced(stmt)):
                kept.append(stmt)
        return sequence(kept)

    def _reached(self, parts: list[tirx.Stmt], step: int, beyond: _Touches) -> _Touches:
        """The accesses up to the first new barrier in one direction. `beyond` follows `parts`."""
        found: _Touches = set()
        for stmt in parts[::step]:
            found |= self._touches.get(stmt, set())
            for body in bodies(stmt):
                found |= self._reached(statements(body), step, set())
            if self._stops(stmt):
                return found
        return found | beyond

    def _stops(self, stmt: tirx.Stmt) -> bool:
        """Whether a new barrier runs whenever the statement does."""
        if not bodies(stmt) or (isinstance(stmt, tirx.For) and (known_int(stmt.extent) or 0) < 1):
            return stmt in self._added
        return all(any(map(self._stops, statements(body))) for body in bodies(stmt))
