"""Order inside a vector function, where the chip tracks registers but not addresses.

Accesses are numbered, and a set of them is the bits of an integer. An access comes after those
that a `LocalMemBar` holds it behind and, if it is a store, after the loads that fed it. The
vendor also promises the order of two accesses that go through the same register. That is not
relied on for a store whose address comes from data, where an overlap is a repeated index.
"""

from array import array
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ascend_lang.emulator.checks.byte_sets import ByteSet, Pieces, span
from ascend_lang.emulator.faults import Fault, cite, note_at
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.machine import Accesses, Buffer
from ascend_lang.emulator.source import Location
from ascend_lang.hardware.programming_model import BLOCK_BYTES

_KINDS = tuple(int(kind) for kind in Accesses if kind.bit_count() == 1)
_RECENT = 8  # entries of a page that a new load may replace, to keep a long loop's log short
_SCALAR = int(Accesses.SCALAR_ALL)


class ScatterGroup:
    """Scatters with no order between them, which a plan must check for overlap when it runs."""

    def __init__(self) -> None:
        self.parent = self

    def root(self) -> "ScatterGroup":
        """The group that this one has become part of."""
        while self.parent.parent is not self.parent:
            self.parent = self.parent.parent
        return self.parent


def united(groups: Iterable[ScatterGroup | None]) -> ScatterGroup:
    first, *others = [group.root() for group in groups if group] or [ScatterGroup()]
    for other in others:
        other.parent = first
    return first


@dataclass(eq=False, slots=True)
class VectorAccess:
    serial: int
    kind: int  # one bit of Accesses
    write: bool
    buffer: Buffer
    bytes: ByteSet
    in_buffer: ByteSet  # `bytes`, without those that a load takes from outside its buffer
    location: Location
    call: tree.Intrinsic | None  # None for a scalar access, and inside a tensor-level call
    unmasked: bool = False  # a load of a whole register, some of whose bytes may go unused
    number: int = 0  # among those loads
    repeats: "array[int] | None" = None  # the numbers of later ones that are just like it
    indexed: bool = False  # its addresses come from data
    # The rest are for a run without data, which fast mode makes to plan a function.
    unknown: bool = False  # its addresses are not known, so `bytes` is the whole buffer
    disjoint: ScatterGroup | None = None  # of such a store: those that it must not overlap
    step: int = -1  # the step of the plan that makes it

    @property
    def keeps_one_lane(self) -> bool:
        """Whether it is a `Reg::Scatter`, which stores one of the lanes that share an index.

        The vendor promises nothing for a repeated offset in the call on tensors.
        """
        return self.call is not None and "scatter" in self.call.name.lower()


class Hazard(NamedTuple):
    """Two overlapping accesses with no order between them."""

    earlier: VectorAccess
    later: VectorAccess

    @property
    def bytes(self) -> ByteSet:
        return self.earlier.in_buffer & self.later.in_buffer

    @property
    def unmasked_load(self) -> VectorAccess | None:
        """The load that makes this harmless, if the lanes in question go unused."""
        return next((access for access in self if access.unmasked), None)

    @property
    def code(self) -> str:
        return "race" if self._repeats_index or self._is_on_tensors else "missing-barrier"

    @property
    def _repeats_index(self) -> bool:
        return all(access.indexed and access.write for access in self)

    @property
    def _is_on_tensors(self) -> bool:
        """Both are in one call on tensors, where the program cannot put a barrier."""
        return all(access.call is None and not access.kind & _SCALAR for access in self)

    def fault(self) -> Fault:
        earlier, later = self
        if self._repeats_index:
            return repeated_index(later.buffer, self.bytes.first, later.location, earlier.location)
        if self._is_on_tensors:
            reason = f"a call on tensors reads a part of `{later.buffer.name}` that it also writes"
            fault = Fault("race", reason, remedy="give the result a buffer of its own")
            return later.buffer.pinpoint(fault, self.bytes.first)
        first, second = ("store" if access.write else "load" for access in self)
        pair = ", ".join(f"MemType::{Accesses(access.kind).name}" for access in self)
        name, remedy = later.buffer.name, f"put LocalMemBar<{pair}>() between them"
        reason = f"a {second} of `{name}` may overtake an earlier {first} of the same bytes"
        fault = Fault("missing-barrier", reason, location=later.location, remedy=remedy)
        cite(fault, f"the earlier {first}", earlier.location)
        return later.buffer.pinpoint(fault, self.bytes.first)


class StaleBlock(Hazard):
    """A store that an unaligned load may miss, because it has read its first block ahead."""

    @property
    def bytes(self) -> ByteSet:
        return self.earlier.in_buffer & _read_ahead(self.later)

    def fault(self) -> Fault:
        fault = super().fault()
        fault.reason = (
            f"an unaligned load of `{fault.buffer}` may miss a store to its first block, "
            "which LoadUnAlignPre or the previous load has already read"
        )
        fault.remedy = f"{fault.remedy}, and call LoadUnAlignPre after that barrier"
        return fault


def _read_ahead(load: VectorAccess) -> ByteSet:
    """The bytes that an unaligned load takes from its unaligned register."""
    start = load.bytes.start
    return span(start, ctype.round_up(start, BLOCK_BYTES))


def repeated_index(buffer: Buffer, address: int, location: Location, other: Location) -> Fault:
    element = f"element {buffer.element_at(address)} of `{buffer.name}`"
    reason = f"an index is repeated: {element} gets two different values, in no set order"
    remedy = "make the indices distinct, or use atomics in a SIMT function"
    notes = [note_at("the other store", other)] if other != location else []
    fault = Fault("race", reason, location=location, other=other, notes=notes, remedy=remedy)
    return buffer.pinpoint(fault, address)


class AccessOrder:
    """The UB accesses of one call of a vector function."""

    def __init__(self) -> None:
        self.count = self._unmasked_loads = 0
        self.distinct: dict[Hashable, VectorAccess] = {}  # the first of each kind, place and line
        self.hazards: list[Hazard] = []
        # By kind: the accesses so far with all that precede them, and those that barriers hold the
        # next access behind.
        self._issued = dict.fromkeys(_KINDS, 0)
        self._fenced = dict.fromkeys(_KINDS, 0)
        self._loads, self._stores = _Log(), _Log()
        # For fast mode: the accesses from this number on are made together, or else not at all.
        # Such an access does not stand for earlier ones, or pass on its order behind them.
        self.optional_from: int | None = None

    def barrier(self, earlier: Accesses, later: Accesses) -> None:
        complete = 0
        for kind in _KINDS:
            if kind & int(earlier):
                complete |= self._issued[kind]
        for kind in _KINDS:
            if kind & int(later):
                self._fenced[kind] |= complete

    def record(self, access: VectorAccess, sources: int) -> tuple[int, int, list[VectorAccess]]:
        """Log an access whose operands come from the loads in `sources`.

        Returns the set of it and all that precedes it. For a plan, it also gives the last step that
        the access depends on, and the earlier accesses that it overlaps.
        """
        self._count(access)
        kind, pieces = access.kind, access.bytes.by_page()
        before = self._fenced[kind] | sources
        if kind & _SCALAR:  # the scalar unit works in order
            before |= self._issued[Accesses.SCALAR_LOAD] | self._issued[Accesses.SCALAR_STORE]
        elif access.write and access.call is None and not access.indexed:
            # A tensor-level call may write over what it has already read or written.
            before |= self._issued[Accesses.VEC_LOAD] | self._issued[Accesses.VEC_STORE]
        last_step, is_sure, first = -1, self.optional_from is None, self.optional_from or 0
        conflicts = self._stores.meeting(pieces, supersede=access.write and is_sure)
        if access.write:
            conflicts += self._loads.meeting(pieces, supersede=is_sure)
        conflicts = list(dict.fromkeys(conflicts))
        for earlier in conflicts:
            ordered = before >> earlier.serial & 1 or not earlier.in_buffer.meets(access.in_buffer)
            if not ordered and all(a.unknown and a.write for a in (earlier, access)):
                earlier.disjoint = access.disjoint = united((earlier.disjoint, access.disjoint))
                last_step = max(last_step, earlier.step - 1)
                continue
            last_step = max(last_step, earlier.step)
            if ordered:
                continue
            if _registers(earlier) & _registers(access):
                before |= 1 << earlier.serial
            else:
                self.hazards.append(Hazard(earlier, access))
        log = self._stores if access.write else self._loads
        log.add(
            pieces, access, self._fenced[Accesses.VEC_STORE] if is_sure and not access.write else 0
        )
        before |= 1 << access.serial
        self._issued[kind] |= before >> first << first if first else before
        return before, last_step, conflicts

    def _count(self, access: VectorAccess) -> None:
        self.count, self._last = self.count + 1, access
        place = access.buffer[:3], access.bytes.start, access.bytes.bits, access.unmasked
        first = self.distinct.setdefault((access.kind, access.location, *place), access)
        if access.unmasked:
            access.number, self._unmasked_loads = self._unmasked_loads, self._unmasked_loads + 1
            if first is not access:
                first.repeats = first.repeats or array("I")
                first.repeats.append(access.number)

    @property
    def visible(self) -> int:
        """The accesses that are complete for any vector load from here on."""
        return self._fenced[Accesses.VEC_LOAD]

    def record_read_ahead(self, visible: int) -> None:
        """The last access is an unaligned load, whose first block was read at `visible`."""
        load = self._last
        stores = self._stores.meeting(_read_ahead(load).by_page(), supersede=False)
        missed = [StaleBlock(store, load) for store in stores if not visible >> store.serial & 1]
        # They go before the load's other hazards, whose remedy alone would not be enough.
        first = len(self.hazards)
        while first and self.hazards[first - 1].later is load:
            first -= 1
        self.hazards[first:first] = [hazard for hazard in missed if hazard.bytes]


class _Log:
    """Accesses by the pages that they touch, each with its bytes of that page."""

    def __init__(self) -> None:
        self._entries: dict[int, list[tuple[int, VectorAccess]]] = {}
        self._touched: dict[int, int] = {}  # all of a page's bytes, to skip most searches

    def add(self, pieces: Pieces, access: VectorAccess, settled: int) -> None:
        """It takes the place of an equal one from its line, if that is among the `settled`."""
        for page, bits in pieces:
            entries = self._entries.setdefault(page, [])
            for position in range(len(entries))[-_RECENT:] if settled else ():
                theirs, old = entries[position]
                if theirs == bits and old.location is access.location and settled >> old.serial & 1:
                    access.step = max(access.step, old.step)
                    del entries[position]
                    break
            entries.append((bits, access))
            self._touched[page] = self._touched.get(page, 0) | bits

    def meeting(self, pieces: Pieces, supersede: bool) -> list[VectorAccess]:
        """The accesses that share a byte with `pieces`. `supersede` drops those that it covers."""
        found: list[VectorAccess] = []
        for page, bits in pieces:
            if self._touched.get(page, 0) & bits:
                entries = self._entries[page]
                found += [access for theirs, access in entries if theirs & bits]
                if supersede:
                    others = ~bits
                    self._entries[page] = [entry for entry in entries if entry[0] & others]
        return found


def _unviewed(operand: tree.Expr) -> tree.Expr:
    return _unviewed(operand.operand) if isinstance(operand, tree.Reinterpret) else operand


def _registers(access: VectorAccess) -> set[tree.Expr]:
    """The variables that an access moves its data through. An index or a mask is not one."""
    if access.call is None or (access.indexed and access.write):
        return set()
    operands = [_unviewed(x) for x in access.call.arguments]
    data = [x for x in operands if isinstance(x.type, ctype.Register)]
    if any(word in access.call.name.lower() for word in ("gather", "scatter")):
        data = data[:1]
    streams = [x for x in operands if x.type == ctype.UNALIGNED]
    return {*data, *streams} or {x for x in operands if x.type == ctype.MASK}
