"""`LoadAlign` and `StoreAlign` of vector and mask registers, and the barrier that orders them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.machine import Accesses, BufferPointer, ContiguousParts, VectorUnit
from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.ops.costs import Cost
from ascend_lang.emulator.ops.overloads import Instruction, Run
from ascend_lang.emulator.ops.register import datapath, masks
from ascend_lang.emulator.ops.register.addressing import addressing
from ascend_lang.emulator.ops.register.datapath import BLOCKS, rearranged, spread
from ascend_lang.emulator.ops.register.entries import RegisterCall, RegisterTable
from ascend_lang.emulator.values import UNSIGNED, Mask, RegTensor, pure, tidy
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES

table = RegisterTable()


class _LoadLayout(NamedTuple):
    """How a distribution fills a register from the `size` bytes that it reads."""

    size: int
    align: int
    width: int = 0  # of the elements that it is for; 0 for any
    arrange: Callable[[RegTensor, int], Any] | None = None


@pure
def _repeat_each(raw: RegTensor, width: int) -> RegTensor:
    repeated = np.repeat(raw.lanes(UNSIGNED[width]), REGISTER_BYTES // raw.size, axis=-1)
    return RegTensor(repeated, raw.taint_of(raw.size // width))


@pure
def _repeat_block(raw: RegTensor, width: int) -> RegTensor:
    return rearranged(raw, UNSIGNED[1], lambda x: np.tile(x, BLOCKS))


def _alternate(raw: RegTensor, width: int, first: int) -> RegTensor:
    picked = rearranged(raw, UNSIGNED[width], lambda x: datapath.every_nth(x, 2, first))
    return RegTensor(picked.data, tidy(picked.taint))


@pure
def evens(raw: RegTensor, width: int) -> RegTensor:
    return _alternate(raw, width, 0)


@pure(results=2)
def _evens_and_odds(raw: RegTensor, width: int) -> tuple[RegTensor, RegTensor]:
    return _alternate(raw, width, 0), _alternate(raw, width, 1)


@pure
def zero_extended(raw: RegTensor, width: int) -> RegTensor:
    ratio, taint = REGISTER_BYTES // raw.size, raw.taint_of(raw.size // width)
    slots = raw.lanes(UNSIGNED[width]).astype(UNSIGNED[width * ratio])
    return RegTensor(slots, None if taint is None else spread(taint, ratio))


_SINGLE = {
    "DIST_NORM": _LoadLayout(256, 32),
    "DIST_BLK": _LoadLayout(32, 32, 0, _repeat_block),
    "DIST_UNPACK4_B8": _LoadLayout(64, 32, 1, zero_extended),
    **{f"DIST_BRC_B{8 * n}": _LoadLayout(n, n, n, _repeat_each) for n in (1, 2, 4)},
    **{f"DIST_E2B_B{8 * n}": _LoadLayout(8 * n, 8 * n, n, _repeat_each) for n in (2, 4)},
    **{f"DIST_US_B{8 * n}": _LoadLayout(128, 32, n, _repeat_each) for n in (1, 2)},
    **{f"DIST_DS_B{8 * n}": _LoadLayout(512, 32, n, evens) for n in (1, 2)},
    **{f"DIST_UNPACK_B{8 * n}": _LoadLayout(128, 32, n, zero_extended) for n in (1, 2, 4)},
}
_DOUBLE = {f"DIST_DINTLV_B{8 * n}": _LoadLayout(512, 32, n, _evens_and_odds) for n in (1, 2, 4)}


def _check_width(call: RegisterCall, *widths: int) -> None:
    element = call.element()
    if element.bytes not in widths:
        call.refuse(f"cannot use {call['dist']} on {element.c_name}, which has {element.bits} bits")


def _load(call: RegisterCall, layout: _LoadLayout, stride_bytes: int) -> Instruction:
    size, align, width, arrange = layout
    where = addressing(call, stride_bytes)
    locate, is_double = where.locate, "dst1" in call.operands

    def run(unit: VectorUnit, pointer: BufferPointer, *offset: Any) -> Any:
        source, following = locate(pointer, *offset)
        value: Any = unit.load(source, size, align)
        if arrange:
            value = arrange(value, width)
        if not where.advances:
            return value
        return (*value, following) if is_double else (value, following)

    step = costs.DOUBLE_LOAD if size > REGISTER_BYTES else costs.LOAD
    return Instruction(run, (step,), access=where.access)


def _forms(destinations: str, dist: str) -> tuple[str, ...]:
    return (
        f"<T, {dist}>({destinations}, Ub<T> address)",
        f"<T, PostLiteral post, {dist}>({destinations}, Ub<T>& address, int32_t stride)",
        f"<T, {dist}>({destinations}, Ub<T> address, AddrReg offset)",
    )


@table.define("LoadAlign", *_forms("out Reg<T> dst", "LoadDist dist = DIST_NORM"))
@table.define(
    "LoadAlign", *_forms("out Reg<T> dst, out Reg<T> dst1", "LoadDist dist"), sampled=True
)
def _load_registers(call: RegisterCall) -> Instruction:
    """One register or two from UB, in every distribution."""
    element = call.element()
    modes = _DOUBLE if "dst1" in call.operands else _SINGLE
    name = call.choice("dist", *modes)
    layout = modes[name]
    # The vendor's `Broadcast` has this form for bytes too, in an arm that it never takes for them.
    if name not in ("DIST_NORM", "DIST_E2B_B32"):
        _check_width(call, *((layout.width,) if layout.width else (1, 2, 4)))
    if call.register("dst").count == 2:
        if "offset" in call.operands:
            call.require_single_register("dst")
        layout = layout._replace(size=2 * REGISTER_BYTES)
    return _load(call, layout, element.bytes)


def _mask_layout(size: int, align: int, repeat: int, skip: int) -> _LoadLayout:
    return _LoadLayout(size, align, 1, lambda raw, _: masks.from_bytes(0, size, repeat, skip, raw))


_MASK_MODES = {
    "DIST_NORM": _mask_layout(32, 32, 1, 1),
    "DIST_US": _mask_layout(16, 16, 2, 1),
    "DIST_PACK": _mask_layout(16, 16, 2, 1),  # the same enumerator as DIST_US
    "DIST_DS": _mask_layout(64, 32, 1, 2),
}


@table.define("LoadAlign", *_forms("out Mask dst", "MaskDist dist = DIST_NORM"))
def _load_mask(call: RegisterCall) -> Instruction:
    """It also loads a mask."""
    return _load(call, _MASK_MODES[call["dist"]], stride_bytes=1)


# The bytes of the register that one bit of the mask governs, and how many of them are stored.
_PACKINGS = {
    **{f"DIST_NORM_B{8 * n}": (n, n) for n in (1, 2, 4)},
    **{f"DIST_PACK_B{8 * n}": (n, n // 2) for n in (2, 4, 8)},
    "DIST_PACK4_B32": (4, 1),
}
_FIRST_ELEMENT = {f"DIST_FIRST_ELEMENT_B{8 * width}": width for width in (1, 2, 4)}
_INTERLEAVED = {f"DIST_INTLV_B{8 * width}": width for width in (1, 2, 4)}


@pure
def _low_parts(slot: int, kept: int, source: RegTensor) -> RegTensor:
    taint = source.taint_of(REGISTER_BYTES // kept)
    lows = source.lanes(UNSIGNED[slot]).astype(UNSIGNED[kept])
    return RegTensor(lows, None if taint is None else tidy(taint[..., :: slot // kept]))


@pure
def _interleave(width: int, a: RegTensor, b: RegTensor) -> RegTensor:
    taints = datapath.both_taints(a, b, REGISTER_BYTES // width)
    data = datapath.interleaved(a.lanes(UNSIGNED[width]), b.lanes(UNSIGNED[width]))
    return RegTensor(data, datapath.interleaved(*taints) if taints else None)


def _store(
    call: RegisterCall, write: Run, stride_bytes: int, steps: tuple[Cost, ...]
) -> Instruction:
    """`write` takes the unit, the target, then the registers and the mask."""
    where = addressing(call, stride_bytes)
    locate = where.locate
    names = list(call.operands)[1:]
    extra = next((i for i, name in enumerate(names) if name in ("stride", "offset")), len(names))

    def run(unit: VectorUnit, pointer: BufferPointer, *operands: Any) -> BufferPointer | None:
        target, following = locate(pointer, *operands[extra : extra + 1])
        write(unit, target, *operands[:extra], *operands[extra + 1 :])
        return following if where.advances else None

    return Instruction(run, steps, access=where.access)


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

    def write_first(unit: VectorUnit, target: BufferPointer, source: RegTensor, mask: Mask) -> None:
        unit.store(ContiguousParts(target, width, width), source)

    if name in _FIRST_ELEMENT:
        _check_width(call, _FIRST_ELEMENT[name])
        return _store(call, write_first, width, (costs.STORE,))
    slot, kept = _PACKINGS.get(name, (width, width))
    if slot != kept or call.element().is_wide:  # else the width is only that of the mask's lanes
        _check_width(call, slot, kept)
    lanes = registers * REGISTER_BYTES // slot

    def write(unit: VectorUnit, target: BufferPointer, source: RegTensor, mask: Mask) -> None:
        value = source if slot == kept else _low_parts(slot, kept, source)
        unit.store(ContiguousParts(target, lanes * kept, BLOCK_BYTES, mask, lanes), value)

    steps = (costs.MASK_SHUFFLE,) * 2 * call.element().is_wide + (costs.STORE,) * registers
    return _store(call, write, width, steps)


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
        where = ContiguousParts(target, 2 * REGISTER_BYTES, BLOCK_BYTES)
        unit.store(where, _interleave(width, a, b))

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
        unit.store(ContiguousParts(target, size, size), masks.to_bytes(skip, source))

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
    sides = Accesses[earlier], Accesses[later]
    return Instruction(lambda unit: unit.barrier(*sides), (costs.NO_PORT,))
