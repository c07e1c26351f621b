"""`LoadAlign`: from UB into vector and mask registers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.machine import Pointer, VectorUnit
from ascend_lang.emulator.ops.register import masks, simd
from ascend_lang.emulator.ops.register.addressing import addressing
from ascend_lang.emulator.ops.registry import Instruction, VendorCall
from ascend_lang.emulator.values import UNSIGNED, Array, Register, pure, tidy
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES

table = simd.RegisterTable()


class Distribution(NamedTuple):
    """How the bytes that a load reads fill a register."""

    size: int
    align: int
    width: int = 0  # of the elements that it is for; 0 for any
    arrange: Callable[[Register, int], Any] | None = None


@pure
def _repeat_each(raw: Register, width: int) -> Register:
    times = REGISTER_BYTES // raw.size
    return Register(np.repeat(raw.lanes(UNSIGNED[width]), times, axis=-1), _whole(raw, width))


def _whole(raw: Register, width: int) -> Array | None:
    return raw.taint_of(raw.size // width)


@pure
def _repeat_block(raw: Register, width: int) -> Register:
    return simd.rearranged(raw, UNSIGNED[1], lambda x: np.tile(x, REGISTER_BYTES // BLOCK_BYTES))


def _alternate(raw: Register, width: int, first: int) -> Register:
    picked = simd.rearranged(raw, UNSIGNED[width], lambda x: np.ascontiguousarray(x[..., first::2]))
    return Register(picked.data, tidy(picked.taint))


@pure
def _evens(raw: Register, width: int) -> Register:
    return _alternate(raw, width, 0)


@pure(results=2)
def _evens_and_odds(raw: Register, width: int) -> tuple[Register, Register]:
    return _alternate(raw, width, 0), _alternate(raw, width, 1)


@pure
def _zero_extend(raw: Register, width: int) -> Register:
    ratio, taint = REGISTER_BYTES // raw.size, _whole(raw, width)
    slots = raw.lanes(UNSIGNED[width]).astype(UNSIGNED[width * ratio])
    return Register(slots, None if taint is None else simd.spread(taint, ratio))


_SINGLE = {
    "DIST_NORM": Distribution(256, 32),
    "DIST_BLK": Distribution(32, 32, 0, _repeat_block),
    "DIST_UNPACK4_B8": Distribution(64, 32, 1, _zero_extend),
    **{f"DIST_BRC_B{8 * n}": Distribution(n, n, n, _repeat_each) for n in (1, 2, 4)},
    **{f"DIST_E2B_B{8 * n}": Distribution(8 * n, 8 * n, n, _repeat_each) for n in (2, 4)},
    **{f"DIST_US_B{8 * n}": Distribution(128, 32, n, _repeat_each) for n in (1, 2)},
    **{f"DIST_DS_B{8 * n}": Distribution(512, 32, n, _evens) for n in (1, 2)},
    **{f"DIST_UNPACK_B{8 * n}": Distribution(128, 32, n, _zero_extend) for n in (1, 2, 4)},
}
_DOUBLE = {f"DIST_DINTLV_B{8 * n}": Distribution(512, 32, n, _evens_and_odds) for n in (1, 2, 4)}


def _load(call: VendorCall, distribution: Distribution, stride_bytes: int) -> Instruction:
    size, align, width, arrange = distribution
    where = addressing(call, stride_bytes)
    locate, is_double = where.locate, "dst1" in call.operands

    def run(unit: VectorUnit, pointer: Pointer, *offset: Any) -> Any:
        source, following = locate(pointer, *offset)
        value: Any = unit.load(source, size, align)
        if arrange:
            value = arrange(value, width)
        if not where.advances:
            return value
        return (*value, following) if is_double else (value, following)

    step = "LoadWide" if size > REGISTER_BYTES else "LoadAlign"
    return Instruction(run, (step,), access=where.access)


def _forms(destinations: str, dist: str) -> tuple[str, ...]:
    return (
        f"<T, {dist}>({destinations}, Ub<T> address)",
        f"<T, PostLiteral post, {dist}>({destinations}, Ub<T>& address, int32_t stride)",
        f"<T, {dist}>({destinations}, Ub<T> address, AddrReg offset)",
    )


@table.define("LoadAlign", *_forms("out Reg<T> dst", "LoadDist dist = DIST_NORM"))
@table.define("LoadAlign", *_forms("out Reg<T> dst, out Reg<T> dst1", "LoadDist dist"))
def _load_registers(call: VendorCall) -> Instruction:
    element = call.element()
    modes = _DOUBLE if "dst1" in call.operands else _SINGLE
    name = call.choice("dist", *modes)
    distribution = modes[name]
    widths = (distribution.width,) if distribution.width else (1, 2, 4)
    if name != "DIST_NORM" and element.bytes not in widths:
        call.refuse(f"cannot use {name} on {element.c_name}, which has {element.bits} bits")
    if call.register("dst").count == 2:
        if "offset" in call.operands:
            simd.single_register(call, "dst")
        distribution = distribution._replace(size=2 * REGISTER_BYTES)
    return _load(call, distribution, element.bytes)


def _mask_distribution(size: int, align: int, repeat: int, skip: int) -> Distribution:
    return Distribution(size, align, 1, lambda raw, _: masks.from_bytes(0, size, repeat, skip, raw))


_MASK_MODES = {
    "DIST_NORM": _mask_distribution(32, 32, 1, 1),
    "DIST_US": _mask_distribution(16, 16, 2, 1),
    "DIST_PACK": _mask_distribution(16, 16, 2, 1),  # the same enumerator as DIST_US
    "DIST_DS": _mask_distribution(64, 32, 1, 2),
}


@table.define("LoadAlign", *_forms("out Mask dst", "MaskDist dist = DIST_NORM"))
def _load_mask(call: VendorCall) -> Instruction:
    return _load(call, _MASK_MODES[call["dist"]], stride_bytes=1)
