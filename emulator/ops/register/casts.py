"""Casts between element types: which exist, what their traits need, and where the lanes go."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.ir.calls import OperandUse
from ascend_lang.emulator.machine import VectorUnit
from ascend_lang.emulator.numerics import floats
from ascend_lang.emulator.numerics.elements import E1M2X2, FLOATS, HIF8, PAIRS, S4X2
from ascend_lang.emulator.numerics.formats import Conversion, convert
from ascend_lang.emulator.ops import control, costs
from ascend_lang.emulator.ops.costs import Cost, Port
from ascend_lang.emulator.ops.overloads import Instruction, VendorCall
from ascend_lang.emulator.ops.register import datapath, entries
from ascend_lang.emulator.ops.register.datapath import lanewise
from ascend_lang.emulator.ops.register.entries import ZEROING, RegisterCall
from ascend_lang.emulator.values import UNSIGNED, Mask, RegTensor, pure, splat, unset_register
from ascend_lang.hardware import dtypes
from ascend_lang.hardware.dtypes import BF16, F16, F32, S8, S16, S32, S64, U8, U16, U32, ElementType

table = entries.RegisterTable(reads="own lane")

_DIRECTIONS = ("CAST_RINT", "CAST_ROUND", "CAST_FLOOR", "CAST_CEIL", "CAST_TRUNC")
_OR_NONE = (*_DIRECTIONS, "CAST_NONE")  # where the library reads CAST_NONE as CAST_RINT


class TraitFields(NamedTuple):
    """What a cast reads of its `CastTrait`. Between two widths, it reads the layout too."""

    saturation: bool = False
    roundings: tuple[str, ...] = ()


_ROWS = (  # sources, targets, and what each cast between them reads
    ((F16, BF16, S16, dtypes.E4M3, dtypes.E5M2), (F32,), TraitFields()),
    ((S8,), (F16, S16, S32), TraitFields()),
    ((U8,), (F16, U16, U32), TraitFields()),
    ((S16,), (S32, U32), TraitFields()),
    ((U16,), (U32,), TraitFields()),
    ((S32,), (S64,), TraitFields()),
    ((dtypes.E2M1X2, E1M2X2, dtypes.E8M0), (BF16,), TraitFields()),
    ((HIF8,), (F16, F32), TraitFields()),
    ((F16, F32), (HIF8,), TraitFields(True, ("CAST_ROUND", "CAST_HYBRID"))),
    ((S4X2,), (F16, BF16, S16), TraitFields()),
    ((BF16,), (dtypes.E8M0,), TraitFields()),
    ((S16, U16), (U8,), TraitFields(True)),
    ((S16,), (S4X2,), TraitFields(True)),
    ((S32, U32), (U8, S16, U16), TraitFields(True)),
    ((S64,), (S32,), TraitFields(True)),
    ((F32,), (F16,), TraitFields(True, (*_OR_NONE, "CAST_ODD"))),
    ((F32,), (BF16, S16, S32, S64), TraitFields(True, _DIRECTIONS)),
    ((F32,), (dtypes.E4M3, dtypes.E5M2), TraitFields(True, ("CAST_RINT",))),
    ((F16,), (S8, U8, S4X2), TraitFields(True, _OR_NONE)),
    ((F16,), (S16,), TraitFields(True, _DIRECTIONS)),
    ((BF16,), (F16, S32), TraitFields(True, _DIRECTIONS)),
    ((F16,), (S32, BF16), TraitFields(False, _DIRECTIONS)),
    ((S64,), (F32,), TraitFields(False, _DIRECTIONS)),
    ((BF16,), (dtypes.E2M1X2, E1M2X2), TraitFields(False, _DIRECTIONS)),
    ((S32,), (F32,), TraitFields(False, _OR_NONE)),
    ((S16,), (F16,), TraitFields(False, _OR_NONE)),
)
CASTS = {pair: fields for sources, targets, fields in _ROWS for pair in product(sources, targets)}


def lane_ratio(source: ElementType, target: ElementType) -> int:
    """How many narrow values fit where one wide value is."""
    narrow, wide = sorted(4 if x in PAIRS else x.bits for x in (source, target))
    return wide // narrow


@pure
def _widen(
    conversion: Conversion, ratio: int, offset: int, mask: Mask, src: RegTensor
) -> RegTensor:
    """`mask` is already over the results' lanes, or for 4-bit sources over pairs of them."""
    if conversion[:2] == (BF16, F32):  # each result is its lane's bits, in the top of its word
        pairs, taint = src.lanes(U32.numpy), src.taint_of(src.size // 2)
        widened = (pairs & 0xFFFF_0000 if offset else pairs << 16).view(np.float32)
        return mask.zeroing(widened, None if taint is None else taint[..., offset::2])
    picked = datapath.rearranged(
        src, conversion.source.numpy, lambda x: datapath.every_nth(x, ratio, offset)
    )
    if conversion.source not in PAIRS:
        return mask.zeroing(convert(conversion, picked.data), picked.taint)
    results = convert(conversion, datapath.interleaved(picked.data & 15, picked.data >> 4))
    return mask.zeroing(results.view(np.uint32), picked.taint)


@pure
def _narrow(
    conversion: Conversion, ratio: int, offset: int, mask: Mask, src: RegTensor
) -> RegTensor:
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
    taint = None if active.taint is None else datapath.spread(active.taint, ratio, offset)
    return RegTensor(slots, taint)


def rounding_for(call: VendorCall, fields: TraitFields, rounding: str, pair: str) -> str:
    """The rounding mode that a cast uses, or a refusal. `pair` names its types in the message."""
    if fields.roundings and rounding not in fields.roundings:
        call.refuse(f"{pair} needs RoundMode {' or '.join(fields.roundings)}, not {rounding}")
    return rounding if fields.roundings and rounding != "CAST_NONE" else "CAST_RINT"


def _under_control(unit: VectorUnit, asked: Conversion, fields: TraitFields) -> Conversion:
    """The conversion that runs, once CTRL has had its say on what the trait `asked` for."""
    if not fields.saturation:
        return asked._replace(saturate=False)
    keep_nan = asked.target.is_fp8 and bool(unit.control & control.FP8_KEEPS_NAN)
    saturate = control.cast_saturates(unit.control, asked.target, asked.saturate)
    return asked._replace(saturate=saturate, keep_nan=keep_nan)


@table.define(
    "Cast", "<T, U, CastTrait trait>(out Reg<T> dst, Reg<U>& src, Mask& mask)", sampled=True
)
def _cast(call: RegisterCall) -> Instruction:
    """Every documented pair of types, under CTRL's saturation bits."""
    target, source, trait = call.element(), call.element(of="U"), call["trait"]
    pair = f"from {source.c_name} to {target.c_name}"
    fields = CASTS.get((source, target))
    if fields is None:
        targets = ", ".join(to.c_name for origin, to in CASTS if origin is source) or "nothing"
        call.refuse(f"{pair} does not exist on the chip; {source.c_name} casts to {targets}")
    if fields.saturation and trait["satMode"] == "UNKNOWN":
        call.refuse(f"{pair} needs SatMode NO_SAT or SAT, not UNKNOWN")
    if trait["mrgMode"] == "UNKNOWN":
        call.refuse("needs MaskMergeMode ZEROING, not UNKNOWN")
    if trait["mrgMode"] == "MERGING":
        call.refuse("in MERGING mode is not documented, and so not emulated", unsupported=True)
    rounding = rounding_for(call, fields, trait["roundMode"], pair)
    asked = Conversion(source, target, rounding, trait["satMode"] == "SAT")

    source_lanes, target_lanes = call.lane_count("src"), call.lane_count("dst")
    ratio = 1 if source_lanes == target_lanes else lane_ratio(source, target)
    offset = call.layout_offset(trait["layoutMode"], ratio) if ratio > 1 else 0
    widens = source_lanes > target_lanes

    def run(unit: VectorUnit, src: RegTensor, mask: Mask) -> Any:
        conversion = _under_control(unit, asked, fields)
        if not widens:
            return _narrow(conversion, ratio, offset, mask, src)
        if offset:
            mask = datapath.mask_slice(mask, source_lanes, offset, None, ratio)
        return _widen(conversion, ratio, offset, mask, src)

    cast = costs.HALF_RATE
    if dtypes.E8M0 in (source, target):
        # The library's sequence for these works in its source register.
        return Instruction(
            lambda unit, src, mask: (run(unit, src, mask), unset_register()),
            (cast, costs.SIMPLE, costs.COMPARE, costs.SHUFFLE)[: 4 if widens else 3],
            access={"src": OperandUse.UPDATE},
        )
    if max(call.register("src").count, call.register("dst").count) == 2:
        return Instruction(run, (costs.MASK_SHUFFLE, costs.SHUFFLE, cast, cast, costs.SHUFFLE))
    is_quick = {source, target} in ({F32, F16}, {F32, BF16})
    return Instruction(run, (Cost(Port.ALU, 1, 3) if is_quick else cast,))


@table.define(
    "Truncate",
    f"<T, RoundMode round = CAST_NONE, {ZEROING}>(out Reg<T> dst, Reg<T>& src, Mask& mask)",
    sampled=True,
)
def _truncate(call: RegisterCall) -> Instruction:
    """Rounds to a whole number, in the same type."""
    element = call.element(FLOATS)
    call.require_zeroing()
    rounding = rounding_for(call, TraitFields(False, _OR_NONE), call["round"], "")
    run = entries.under_mask(lanewise, floats.TO_INTEGRAL[rounding], element, False)
    return Instruction(run, (costs.HALF_RATE,))


@table.define(
    "MulsCast",
    "<T, U, S, RegLayout layout = ZERO>(out Reg<T> dst, Reg<U>& src, S scalar, Mask& mask)",
)
def _multiply_and_cast(call: RegisterCall) -> Instruction:
    """A product, rounded to a half with ties away from zero."""
    call.element((F16,))
    call.element((F32,), "U")
    call.element((F32,), "S")
    offset = call.layout_offset(call["layout"], 2)

    def run(unit: VectorUnit, source: RegTensor, scalar: Any, mask: Mask) -> RegTensor:
        scaled = lanewise(np.multiply, F32, False, mask, source, splat(scalar, F32))
        conversion = Conversion(F32, F16, "CAST_ROUND", control.saturates(unit, F16))
        return _narrow(conversion, 2, offset, mask, scaled)

    return Instruction(run, (costs.MULTIPLY,))
