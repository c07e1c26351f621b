"""`LoadAlign`: from UB into vector and mask registers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.machine import BufferPointer, VectorUnit
from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.ops.register import masks
from ascend_lang.emulator.ops.register.addressing import addressing
from ascend_lang.emulator.ops.register.datapath import BLOCKS, rearranged, spread
from ascend_lang.emulator.ops.register.entries import RegisterCall, RegisterTable
from ascend_lang.emulator.ops.registry import Instruction
from ascend_lang.emulator.values import UNSIGNED, Array, RegTensor, pure, tidy
from ascend_lang.hardware.programming_model import REGISTER_BYTES

table = RegisterTable()


class _LoadLayout(NamedTuple):
    """How a distribution fills a register from the `size` bytes that it reads."""

    size: int
    align: int
    width: int = 0  # of the elements that it is for; 0 for any
    arrange: Callable[[RegTensor, int], Any] | None = None


@pure
def _repeat_each(raw: RegTensor, width: int) -> RegTensor:
    times = REGISTER_BYTES // raw.size
    return RegTensor(
        np.repeat(raw.lanes(UNSIGNED[width]), times, axis=-1), _taint_by_lane(raw, width)
    )


def _taint_by_lane(raw: RegTensor, width: int) -> Array | None:
    return raw.taint_of(raw.size // width)


@pure
def _repeat_block(raw: RegTensor, width: int) -> RegTensor:
    return rearranged(raw, UNSIGNED[1], lambda x: np.tile(x, BLOCKS))


def _alternate(raw: RegTensor, width: int, first: int) -> RegTensor:
    picked = rearranged(raw, UNSIGNED[width], lambda x: np.ascontiguousarray(x[..., first::2]))
    return RegTensor(picked.data, tidy(picked.taint))


@pure
def _evens(raw: RegTensor, width: int) -> RegTensor:
    return _alternate(raw, width, 0)


@pure(results=2)
def _evens_and_odds(raw: RegTensor, width: int) -> tuple[RegTensor, RegTensor]:
    return _alternate(raw, width, 0), _alternate(raw, width, 1)


@pure
def _zero_extend(raw: RegTensor, width: int) -> RegTensor:
    ratio, taint = REGISTER_BYTES // raw.size, _taint_by_lane(raw, width)
    slots = raw.lanes(UNSIGNED[width]).astype(UNSIGNED[width * ratio])
    return RegTensor(slots, None if taint is None else spread(taint, ratio))


_SINGLE = {
    "DIST_NORM": _LoadLayout(256, 32),
    "DIST_BLK": _LoadLayout(32, 32, 0, _repeat_block),
    "DIST_UNPACK4_B8": _LoadLayout(64, 32, 1, _zero_extend),
    **{f"DIST_BRC_B{8 * n}": _LoadLayout(n, n, n, _repeat_each) for n in (1, 2, 4)},
    **{f"DIST_E2B_B{8 * n}": _LoadLayout(8 * n, 8 * n, n, _repeat_each) for n in (2, 4)},
    **{f"DIST_US_B{8 * n}": _LoadLayout(128, 32, n, _repeat_each) for n in (1, 2)},
    **{f"DIST_DS_B{8 * n}": _LoadLayout(512, 32, n, _evens) for n in (1, 2)},
    **{f"DIST_UNPACK_B{8 * n}": _LoadLayout(128, 32, n, _zero_extend) for n in (1, 2, 4)},
}
_DOUBLE = {f"DIST_DINTLV_B{8 * n}": _LoadLayout(512, 32, n, _evens_and_odds) for n in (1, 2, 4)}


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
    widths = (layout.width,) if layout.width else (1, 2, 4)
    if name != "DIST_NORM" and element.bytes not in widths:
        call.refuse(f"cannot use {name} on {element.c_name}, which has {element.bits} bits")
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
