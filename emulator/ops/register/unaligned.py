"""Loads and stores at any element, through the 32-byte unaligned-access registers."""

from typing import Any, NamedTuple, TypeAlias

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import BufferPointer, ContiguousParts, VectorUnit
from ascend_lang.emulator.numerics.elements import of_width
from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.ops.register import masks
from ascend_lang.emulator.ops.register.addressing import addressing
from ascend_lang.emulator.ops.register.datapath import rearranged
from ascend_lang.emulator.ops.register.entries import RegisterCall, RegisterTable
from ascend_lang.emulator.values import UNSIGNED, Mask, RegTensor, pure
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES

table = RegisterTable()

_UPDATING = "PostLiteral post = POST_MODE_UPDATE"


class _Cached(NamedTuple):
    """An `UnalignRegForLoad` is emulated as this: which block it holds, and when that was read."""

    block: int
    visible_stores: int


def _read_ahead(unit: VectorUnit, pointer: BufferPointer) -> _Cached:
    return _Cached(int(pointer.address) // BLOCK_BYTES, unit.visible_stores())


@table.define(
    "LoadUnAlignPre",
    "<T>(out UnalignLoad ureg, Ub<T> address)",
    "<T>(out UnalignLoad ureg, Ub<T> address, AddrReg& offset)",
    sampled=True,
)
def _prime(call: RegisterCall) -> Instruction:
    """Starts a stream of loads at any element."""
    locate = addressing(call, 0).locate
    return Instruction(
        lambda unit, pointer, *offset: _read_ahead(unit, locate(pointer, *offset)[0]),
        (costs.UNALIGNED_START,),
    )


@table.define(
    "LoadUnAlign",
    "<T>(out Reg<T> dst, inout UnalignLoad ureg, Ub<T> address)",
    f"<T, {_UPDATING}>(out Reg<T> dst, inout UnalignLoad ureg, Ub<T>& address, uint32_t stride)",
    "<T>(out Reg<T> dst, inout UnalignLoad ureg, Ub<T>& address, AddrReg& offset, uint32_t unused)",
    sampled=True,
)
def _load_primed(call: RegisterCall) -> Instruction:
    """The next load of a stream."""
    width, registers = call.element().bytes, call.register("dst").count
    if "stride" in call.operands:
        call.choice("post", "POST_MODE_UPDATE")
    else:
        call.require_single_register("dst")
    where, size = addressing(call, width), registers * REGISTER_BYTES

    def run(unit: VectorUnit, held: object, pointer: BufferPointer, *rest: Any) -> tuple[Any, ...]:
        cached = held if isinstance(held, _Cached) else None
        source, following = where.locate(pointer, *rest[:1])
        block, skew = divmod(int(source.address), BLOCK_BYTES)
        if cached is None or (skew and cached.block != block):
            reason = "the unaligned register does not hold the block in which this load starts"
            remedy = "call LoadUnAlignPre with this address first"
            unit.report(Fault("uninitialized", reason, buffer=source.buffer.name, remedy=remedy))
        value = unit.load(source, size, width)
        if cached and skew:
            unit.was_read_ahead(cached.visible_stores)
        if where.advances:
            return value, _read_ahead(unit, following), following
        return value, _read_ahead(unit, source.moved(size))

    return Instruction(run, (costs.LOAD,) * registers, access=where.access)


@table.define("Load", "<T>(out Reg<T> dst, Ub<T> address)", sampled=True)
def _load(call: RegisterCall) -> Instruction:
    """A register from any element."""
    call.require_single_register("dst")
    width = call.element().bytes
    return Instruction(
        lambda unit, pointer: unit.load(pointer, REGISTER_BYTES, width),
        (costs.UNALIGNED_START, costs.LOAD),
    )


class _Piece(NamedTuple):
    target: BufferPointer
    value: RegTensor
    size: int


# An `UnalignRegForStore` is emulated as the pieces that wait in it until their block is complete.
# There are none in a new one, or in one that loads have used.
_Waiting: TypeAlias = tuple[_Piece, ...] | _Cached | None


def _pieces(waiting: _Waiting) -> tuple[_Piece, ...]:
    return () if waiting is None or isinstance(waiting, _Cached) else waiting


@pure
def _bytes_between(start: int, stop: int, value: RegTensor) -> RegTensor:
    return rearranged(value, UNSIGNED[1], lambda raw: raw[..., start:stop])


def _flush(unit: VectorUnit, waiting: _Waiting) -> None:
    for piece in _pieces(waiting):
        unit.store(ContiguousParts(piece.target, piece.size, 1), piece.value)


def _check_follows(unit: VectorUnit, waiting: _Waiting, target: BufferPointer) -> None:
    pieces = _pieces(waiting)
    if pieces and (end := pieces[-1].target.address + pieces[-1].size) != target.address:
        reason = (
            f"the unaligned register holds data that ends at byte {end} of UB, "
            f"but this goes on from byte {target.address}"
        )
        remedy = "call StoreUnAlignPost before moving the pointer"
        unit.report(Fault("misaligned", reason, buffer=target.buffer.name, remedy=remedy))


def _append(unit: VectorUnit, waiting: _Waiting, piece: _Piece) -> _Waiting:
    target, value, size = piece
    _check_follows(unit, waiting, target)
    ready = size - (int(target.address) + size) % BLOCK_BYTES
    if ready <= 0:
        return (*_pieces(waiting), piece) if size else waiting
    _flush(unit, waiting)
    unit.store(ContiguousParts(target, ready, 1), value)
    if ready == size:
        return ()
    return (_Piece(target.moved(ready), _bytes_between(ready, size, value), size - ready),)


def _size_of(count: Any, width: int, lanes: int) -> int:
    if count > lanes:
        raise Fault("out-of-bounds", f"cannot store {int(count)} elements of a register of {lanes}")
    return int(count) * width


@table.define(
    "StoreUnAlign",
    f"<T, {_UPDATING}>(inout Ub<T> address, Reg<T>& src, inout UnalignStore ureg, uint32_t count)",
    sampled=True,
)
def _store_elements(call: RegisterCall) -> Instruction:
    """The next store of a stream. A partial block reaches UB only once it is completed."""
    call.choice("post", "POST_MODE_UPDATE")
    width, lanes = call.element().bytes, call.lane_count("src")

    def run(
        unit: VectorUnit, target: BufferPointer, source: RegTensor, waiting: _Waiting, count: Any
    ) -> tuple[BufferPointer, _Waiting]:
        size = _size_of(count, width, lanes)
        unit.require_aligned(target, width)
        return target.moved(size), _append(unit, waiting, _Piece(target, source, size))

    return Instruction(run, (costs.STORE,) * call.register("src").count)


@table.define(
    "StoreUnAlign", f"<T, {_UPDATING}>(Ub<T> address, Reg<T>& src, inout UnalignStore ureg)"
)
def _store_squeezed(call: RegisterCall) -> Instruction:
    """With no count, it stores what the last `Squeeze` kept, at the offset in the AR register."""
    call.require_single_register("src")
    advances = call["post"] == "POST_MODE_UPDATE"

    def run(
        unit: VectorUnit, base: BufferPointer, source: RegTensor, waiting: _Waiting
    ) -> _Waiting:
        if "squeezed" not in unit.special:
            reason = "this form of StoreUnAlign must follow a Squeeze with STORE_REG"
            raise Fault("uninitialized", reason)
        size, offset = unit.special.pop("squeezed"), unit.special.get("AR", 0)
        if "AR" not in unit.special:
            reason = "the AR register is not set"
            unit.report(Fault("uninitialized", reason, remedy="call ClearSpr"))
        unit.special["AR"] = offset + size * advances
        return _append(unit, waiting, _Piece(base.moved(offset), source, size))

    return Instruction(run, (costs.STORE,))


@table.define("ClearSpr", "<SpecialPurposeReg register>()", sampled=True)
def _clear(call: RegisterCall) -> Instruction:
    """Sets the AR register to 0."""
    return Instruction(lambda unit: unit.special.update(AR=0), (costs.NO_PORT,))


@table.define("StoreUnAlign", "<T>(inout Ub<T> address, Mask& src, inout UnalignStore ureg)")
def _store_mask(call: RegisterCall) -> Instruction:
    """It also stores a mask."""
    width = call.element(of_width(2, 4)).bytes
    size = masks.BITS // 8 // width

    def run(
        unit: VectorUnit, target: BufferPointer, source: Mask, waiting: _Waiting
    ) -> tuple[BufferPointer, _Waiting]:
        unit.require_aligned(target, size)
        piece = _Piece(target, masks.to_bytes(width, source), size)
        return target.moved(size), _append(unit, waiting, piece)

    return Instruction(run, (costs.STORE,))


@table.define(
    "StoreUnAlignPost",
    f"<T, {_UPDATING}>(Ub<T>& address, inout UnalignStore ureg, int32_t stride)",
    sampled=True,
)
def _finish(call: RegisterCall) -> Instruction:
    """Ends a stream of stores, and writes its partial block."""
    where = addressing(call, call.element().bytes)

    def run(unit: VectorUnit, pointer: BufferPointer, waiting: _Waiting, stride: Any) -> Any:
        target, following = where.locate(pointer, stride)
        _check_follows(unit, waiting, target)
        _flush(unit, waiting)
        return (following, None) if where.advances else None

    return Instruction(run, (costs.UNALIGNED_END,), access=where.access)


_FLUSH = Instruction(lambda unit, base, waiting: _flush(unit, waiting), (costs.UNALIGNED_END,))
table.add("StoreUnAlignPost", "<T>(Ub<T> address, inout UnalignStore ureg)", _FLUSH)


@table.define(
    "Store",
    "<T>(Ub<T> address, Reg<T>& src)",
    "<T>(Ub<T> address, Reg<T>& src, uint32_t n)",
    sampled=True,
)
def _store(call: RegisterCall) -> Instruction:
    """A register, or its first lanes, to any element."""
    element, lanes = call.element(), call.lane_count("src")
    width = element.bytes

    def run(
        unit: VectorUnit, target: BufferPointer, source: RegTensor, count: Any = element.lanes
    ) -> None:
        if size := _size_of(count, width, lanes):
            unit.store(ContiguousParts(target, size, width), source)

    return Instruction(run, (costs.STORE, costs.UNALIGNED_END))
