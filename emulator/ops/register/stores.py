"""`StoreAlign`: from vector and mask registers into UB, and the barrier that orders accesses."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ascend_lang.emulator.machine import Accesses, BufferPointer, VectorUnit
from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.ops.costs import Cost
from ascend_lang.emulator.ops.register import masks
from ascend_lang.emulator.ops.register.addressing import addressing
from ascend_lang.emulator.ops.register.datapath import both_taints, interleaved
from ascend_lang.emulator.ops.register.entries import RegisterCall, RegisterTable
from ascend_lang.emulator.ops.registry import Instruction
from ascend_lang.emulator.values import UNSIGNED, Mask, RegTensor, pure, tidy
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES

table = RegisterTable()


class _Packing(NamedTuple):
    slot: int  # the bytes of the register that one bit of the mask governs
    kept: int  # how many of them are stored


_PACKINGS = {
    "DIST_NORM_B8": _Packing(1, 1),
    "DIST_NORM_B16": _Packing(2, 2),
    "DIST_NORM_B32": _Packing(4, 4),
    "DIST_PACK_B16": _Packing(2, 1),
    "DIST_PACK_B32": _Packing(4, 2),
    "DIST_PACK_B64": _Packing(8, 4),
    "DIST_PACK4_B32": _Packing(4, 1),
}
_FIRST_ELEMENT = {f"DIST_FIRST_ELEMENT_B{8 * width}": width for width in (1, 2, 4)}
_INTERLEAVED = {f"DIST_INTLV_B{8 * width}": width for width in (1, 2, 4)}

_Write = Callable[..., None]  # takes the unit, the target, then the registers and the mask


@pure
def _low_parts(slot: int, kept: int, source: RegTensor) -> RegTensor:
    taint = source.taint_of(REGISTER_BYTES // kept)
    lows = source.lanes(UNSIGNED[slot]).astype(UNSIGNED[kept])
    return RegTensor(lows, None if taint is None else tidy(taint[..., :: slot // kept]))


@pure
def _interleave(width: int, a: RegTensor, b: RegTensor) -> RegTensor:
    taints = both_taints(a, b, REGISTER_BYTES // width)
    data = interleaved(a.lanes(UNSIGNED[width]), b.lanes(UNSIGNED[width]))
    return RegTensor(data, interleaved(*taints) if taints else None)


def _store(
    call: RegisterCall, write: _Write, stride_bytes: int, steps: tuple[Cost, ...]
) -> Instruction:
    where = addressing(call, stride_bytes)
    locate = where.locate
    names = list(call.operands)[1:]
    extra = next((i for i, name in enumerate(names) if name in ("stride", "offset")), len(names))

    def run(unit: VectorUnit, pointer: BufferPointer, *operands: Any) -> BufferPointer | None:
        target, following = locate(pointer, *operands[extra : extra + 1])
        write(unit, target, *operands[:extra], *operands[extra + 1 :])
        return following if where.advances else None

    return Instruction(run, steps, access=where.access)


def _check_width(call: RegisterCall, *widths: int) -> None:
    element = call.element()
    if element.bytes not in widths:
        call.refuse(f"cannot use {call['dist']} on {element.c_name}, which has {element.bits} bits")


def _masked(packing: _Packing, size: int) -> _Write:
    slot, kept = packing
    lanes = size // slot

    def write(unit: VectorUnit, target: BufferPointer, source: RegTensor, mask: Mask) -> None:
        value = source if slot == kept else _low_parts(slot, kept, source)
        unit.store(target, value, lanes * kept, BLOCK_BYTES, mask, lanes)

    return write


_NORM = "StoreDist dist = DIST_NORM"


@table.define(
    "StoreAlign",
    f"<T, {_NORM}>(Ub<T> address, Reg<T>& src, Mask& mask)",
    f"<T, PostLiteral post, {_NORM}>(Ub<T>& address, Reg<T>& src, int32_t stride, Mask& mask)",
    f"<T, {_NORM}>(Ub<T> address, Reg<T>& src, AddrReg offset, Mask& mask)",
    sampled=True,
)
def _store_register(call: RegisterCall) -> Instruction:
    """A register to UB, in every distribution. `FIRST_ELEMENT` ignores the mask."""
    width, registers = call.element().bytes, call.register("src").count
    name = call.choice("dist", "DIST_NORM", *_PACKINGS, *_FIRST_ELEMENT)
    if "offset" in call.operands or name != "DIST_NORM":
        call.require_single_register("src")
    if name in _FIRST_ELEMENT:
        _check_width(call, _FIRST_ELEMENT[name])
        return _store(
            call,
            lambda unit, target, source, mask: unit.store(target, source, width, width),
            width,
            (costs.STORE,),
        )
    packing = _PACKINGS.get(name, _Packing(width, width))
    _check_width(call, *packing)
    steps = (costs.MASK_SHUFFLE,) * 2 * call.element().is_wide + (costs.STORE,) * registers
    return _store(call, _masked(packing, registers * REGISTER_BYTES), width, steps)


@table.define(
    "StoreAlign",
    "<T, StoreDist dist>(Ub<T> address, Reg<T>& src, Reg<T>& src1, Mask& mask)",
    "<T, StoreDist dist>(Ub<T> address, Reg<T>& src, Reg<T>& src1, AddrReg offset, Mask& mask)",
)
def _store_interleaved(call: RegisterCall) -> Instruction:
    """`INTLV` stores two, and ignores it too."""
    width = _INTERLEAVED[call.choice("dist", *_INTERLEAVED)]
    _check_width(call, width)

    def write(
        unit: VectorUnit, target: BufferPointer, a: RegTensor, b: RegTensor, mask: Mask
    ) -> None:
        unit.store(target, _interleave(width, a, b), 2 * REGISTER_BYTES, BLOCK_BYTES)

    return _store(call, write, width, (costs.DOUBLE_STORE,))


@table.define(
    "StoreAlign",
    "<T, MaskDist dist = DIST_NORM>(Ub<T> address, Mask& src)",
    "<T, PostLiteral post, MaskDist dist = DIST_NORM>(Ub<T>& address, Mask& src, int32_t stride)",
    "<T, MaskDist dist = DIST_NORM>(Ub<T> address, Mask& src, AddrReg offset)",
)
def _store_mask(call: RegisterCall) -> Instruction:
    """It also stores a mask."""
    skip = 1 if call.choice("dist", "DIST_NORM", "DIST_PACK", "DIST_US") == "DIST_NORM" else 2
    size = masks.BITS // 8 // skip

    def write(unit: VectorUnit, target: BufferPointer, source: Mask) -> None:
        unit.store(target, masks.to_bytes(skip, source), size, size)

    return _store(call, write, 1, (costs.STORE,))


# The later accesses that each kind of earlier access can be ordered before.
_BARRIERS = {
    "VEC_STORE": ("VEC_LOAD", "VEC_STORE", "SCALAR_LOAD", "SCALAR_STORE"),
    "VEC_LOAD": ("VEC_STORE", "SCALAR_STORE"),
    "SCALAR_STORE": ("VEC_LOAD", "VEC_STORE"),
    "SCALAR_LOAD": ("VEC_STORE",),
    "VEC_ALL": ("VEC_ALL", "SCALAR_ALL"),
    "SCALAR_ALL": ("VEC_ALL",),
}


@table.define("LocalMemBar", "<MemType earlier, MemType later>()", sampled=True)
def _barrier(call: RegisterCall) -> Instruction:
    """Orders UB accesses."""
    earlier, later = call["earlier"], call["later"]
    if later not in _BARRIERS[earlier]:
        call.refuse(f"orders {earlier} before {' or '.join(_BARRIERS[earlier])}, not {later}")
    return Instruction(
        lambda unit: unit.barrier(Accesses[earlier], Accesses[later]), (costs.NO_PORT,)
    )
