"""Casts between element types: which exist, what their traits need, and where the lanes go."""

from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.ir.calls import OperandUse
from ascend_lang.emulator.machine import VectorUnit
from ascend_lang.emulator.numerics import floats
from ascend_lang.emulator.numerics.elements import E1M2X2, FLOATS, HIF8, PAIRS, S4X2
from ascend_lang.emulator.numerics.formats import Conversion, convert
from ascend_lang.emulator.ops import control
from ascend_lang.emulator.ops.register import simd
from ascend_lang.emulator.ops.register.simd import ZEROING
from ascend_lang.emulator.ops.registry import Instruction, VendorCall
from ascend_lang.emulator.values import UNSIGNED, Mask, Register, pure, splat, unset_register
from ascend_lang.hardware.dtypes import (
    BF16,
    E2M1X2,
    E4M3,
    E5M2,
    E8M0,
    F16,
    F32,
    S8,
    S16,
    S32,
    S64,
    U8,
    U16,
    U32,
    ElementType,
)

table = simd.RegisterTable()

_FIVE = ("CAST_RINT", "CAST_ROUND", "CAST_FLOOR", "CAST_CEIL", "CAST_TRUNC")
_OR_NONE = (*_FIVE, "CAST_NONE")  # where the library reads CAST_NONE as CAST_RINT


class Needs(NamedTuple):
    """What a cast reads of its trait, besides a layout between types of different widths."""

    saturation: bool = False
    roundings: tuple[str, ...] = ()


def _pairs(
    sources: tuple[ElementType, ...], targets: tuple[ElementType, ...], needs: Needs
) -> dict[tuple[ElementType, ElementType], Needs]:
    return {(source, target): needs for source in sources for target in targets}


CASTS = {
    **_pairs((F16, BF16, S16, E4M3, E5M2), (F32,), Needs()),
    **_pairs((S8,), (F16, S16, S32), Needs()),
    **_pairs((U8,), (F16, U16, U32), Needs()),
    **_pairs((S16,), (S32, U32), Needs()),
    **_pairs((U16,), (U32,), Needs()),
    **_pairs((S32,), (S64,), Needs()),
    **_pairs((E2M1X2, E1M2X2, E8M0), (BF16,), Needs()),
    **_pairs((S4X2,), (F16, BF16, S16), Needs()),
    **_pairs((BF16,), (E8M0,), Needs()),
    **_pairs((S16, U16), (U8,), Needs(True)),
    **_pairs((S16,), (S4X2,), Needs(True)),
    **_pairs((S32, U32), (U8, S16, U16), Needs(True)),
    **_pairs((S64,), (S32,), Needs(True)),
    **_pairs((F32,), (F16,), Needs(True, (*_OR_NONE, "CAST_ODD"))),
    **_pairs((F32,), (BF16, S16, S32, S64), Needs(True, _FIVE)),
    **_pairs((F32,), (E4M3, E5M2), Needs(True, ("CAST_RINT",))),
    **_pairs((F16,), (S8, U8, S4X2), Needs(True, _OR_NONE)),
    **_pairs((F16,), (S16,), Needs(True, _FIVE)),
    **_pairs((BF16,), (F16, S32), Needs(True, _FIVE)),
    **_pairs((F16,), (S32, BF16), Needs(False, _FIVE)),
    **_pairs((S64,), (F32,), Needs(False, _FIVE)),
    **_pairs((BF16,), (E2M1X2, E1M2X2), Needs(False, _FIVE)),
    **_pairs((S32,), (F32,), Needs(False, _OR_NONE)),
    **_pairs((S16,), (F16,), Needs(False, _OR_NONE)),
}


def lane_ratio(source: ElementType, target: ElementType) -> int:
    """How many narrow values fit where one wide value is."""
    narrow, wide = sorted(4 if x in PAIRS else x.bits for x in (source, target))
    return wide // narrow


@pure
def _widen(conversion: Conversion, ratio: int, offset: int, mask: Mask, src: Register) -> Register:
    """`mask` is already over the results' lanes, or for 4-bit sources over pairs of them."""
    picked = simd.rearranged(src, conversion.source.numpy, lambda x: x[..., offset::ratio])
    if conversion.source not in PAIRS:
        return mask.zeroing(convert(conversion, picked.data), picked.taint)
    results = convert(conversion, simd.interleaved(picked.data & 15, picked.data >> 4))
    return mask.zeroing(results.view(np.uint32), picked.taint)


@pure
def _narrow(conversion: Conversion, ratio: int, offset: int, mask: Mask, src: Register) -> Register:
    results = convert(conversion, src.lanes(conversion.source.numpy))
    if conversion.target in PAIRS:
        results = results[..., 0::2] | results[..., 1::2] << 4
    active = mask.zeroing(results, src.taint_of(results.shape[-1]))
    if ratio == 1:
        return active
    width = results.itemsize
    slots = active.data.view(UNSIGNED[width]).astype(UNSIGNED[width * ratio])
    if offset:
        slots <<= 8 * width * offset
    taint = None if active.taint is None else simd.spread(active.taint, ratio, offset)
    return Register(slots, taint)


def rounding_for(call: VendorCall, needs: Needs, rounding: str, pair: str) -> str:
    if needs.roundings and rounding not in needs.roundings:
        call.refuse(f"{pair} needs RoundMode {' or '.join(needs.roundings)}, not {rounding}")
    return rounding if needs.roundings and rounding != "CAST_NONE" else "CAST_RINT"


def conversion_for(unit: VectorUnit, plain: Conversion, needs: Needs) -> Conversion:
    """`plain`, whose `saturate` is the trait's wish, under the control bits."""
    if not needs.saturation:
        return plain._replace(saturate=False)
    keep_nan = plain.target.bytes == 1 and bool(unit.control & control.FP8_KEEPS_NAN)
    saturate = control.cast_saturates(unit, plain.target, plain.saturate)
    return plain._replace(saturate=saturate, keep_nan=keep_nan)


@table.define("Cast", "<T, U, CastTrait trait>(out Reg<T> dst, Reg<U>& src, Mask& mask)")
def _cast(call: VendorCall) -> Instruction:
    target, source, trait = call.element(), call.element(of="U"), call["trait"]
    pair = f"from {source.c_name} to {target.c_name}"
    if HIF8 in (source, target):
        call.refuse(f"{pair} is not emulated", unsupported=True)
    needs = CASTS.get((source, target))
    if needs is None:
        targets = ", ".join(to.c_name for origin, to in CASTS if origin is source) or "nothing"
        call.refuse(f"{pair} does not exist on the chip; {source.c_name} casts to {targets}")
    if needs.saturation and trait["satMode"] == "UNKNOWN":
        call.refuse(f"{pair} needs SatMode NO_SAT or SAT, not UNKNOWN")
    if trait["mrgMode"] == "UNKNOWN":
        call.refuse("needs MaskMergeMode ZEROING, not UNKNOWN")
    if trait["mrgMode"] == "MERGING":
        call.refuse("in MERGING mode is not documented, and so not emulated", unsupported=True)
    rounding = rounding_for(call, needs, trait["roundMode"], pair)
    plain = Conversion(source, target, rounding, trait["satMode"] == "SAT")

    source_lanes, target_lanes = simd.lane_count(call, "src"), simd.lane_count(call, "dst")
    ratio = 1 if source_lanes == target_lanes else lane_ratio(source, target)
    offset = simd.layout_offset(call, trait["layoutMode"], ratio) if ratio > 1 else 0
    widens = source_lanes > target_lanes

    def run(unit: VectorUnit, src: Register, mask: Mask) -> Any:
        conversion = conversion_for(unit, plain, needs)
        if not widens:
            return _narrow(conversion, ratio, offset, mask, src)
        if offset:
            mask = simd.mask_of_layout(mask, source_lanes, ratio, offset)
        return _widen(conversion, ratio, offset, mask, src)

    if E8M0 in (source, target):
        # The library's sequence for these works in its source register.
        return Instruction(
            lambda unit, src, mask: (run(unit, src, mask), unset_register()),
            ("Cast", "ShiftLefts", "Compares", "Duplicate")[: 4 if widens else 3],
            access={"src": OperandUse.UPDATE},
        )
    if max(call.register("src").count, call.register("dst").count) == 2:
        return Instruction(run, ("MaskPack", "Interleave", "Cast", "Cast", "DeInterleave"))
    is_quick = {source, target} in ({F32, F16}, {F32, BF16})
    return Instruction(run, ("FloatCast" if is_quick else "Cast",))


@table.define(
    "Truncate",
    f"<T, RoundMode round = CAST_NONE, {ZEROING}>(out Reg<T> dst, Reg<T>& src, Mask& mask)",
)
def _truncate(call: VendorCall) -> Instruction:
    element = call.element(FLOATS)
    simd.is_merging(call)
    formula = floats.TO_INTEGRAL[rounding_for(call, Needs(False, _OR_NONE), call["round"], "")]
    return Instruction(lambda unit, src, mask: simd.lanewise(formula, element, False, mask, src))


@table.define(
    "MulsCast",
    "<T, U, S, RegLayout layout = ZERO>(out Reg<T> dst, Reg<U>& src, S scalar, Mask& mask)",
)
def _multiply_and_cast(call: VendorCall) -> Instruction:
    call.element((F16,))
    call.element((F32,), "U")
    call.element((F32,), "S")
    offset = simd.layout_offset(call, call["layout"], 2)

    def run(unit: VectorUnit, source: Register, scalar: Any, mask: Mask) -> Register:
        product = simd.lanewise(np.multiply, F32, False, mask, source, splat(scalar, F32))
        conversion = Conversion(F32, F16, "CAST_ROUND", control.saturates(unit, F16))
        return _narrow(conversion, 2, offset, mask, product)

    return Instruction(run)
