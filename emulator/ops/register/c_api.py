"""The register calls of the `asc_*` C API, as a table of names for the `Reg::` instructions."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.calls import CallError, CallSite, CodeContext, Enumerator, ResolvedCall
from ascend_lang.emulator.numerics.elements import E1M2X2, HIF8, S4X2
from ascend_lang.emulator.numerics.formats import ROUNDING_SUFFIXES
from ascend_lang.emulator.ops import vendor
from ascend_lang.emulator.ops.overloads import Resolve, Table
from ascend_lang.emulator.ops.register import aliases
from ascend_lang.emulator.ops.register.aliases import FULL_MASK, Spelling
from ascend_lang.emulator.ops.register.casts import CASTS, lane_ratio
from ascend_lang.emulator.ops.register.logic import COMPARISONS
from ascend_lang.hardware.dtypes import E2M1X2, E4M3, E5M2, E8M0, ElementType

table = Table("asc_", CodeContext.SIMD)

# Calls with the same operands: the name after `asc_`, then the `Reg::` name.
_SAME = """
    add Add, sub Sub, mul Mul, div Div, max Max, min Min, abs Abs, neg Neg, relu Relu, prelu Prelu,
    exp Exp, ln Ln, sqrt Sqrt, abs_sub AbsSub, exp_sub ExpSub, madd MulDstAdd, axpy Axpy, mull Mull,
    addc AddC, subc SubC, add_scalar Adds, mul_scalar Muls, max_scalar Maxs, min_scalar Mins,
    leakyrelu LeakyRelu, and And, or Or, xor Xor, not Not, shiftleft ShiftLeft,
    shiftright ShiftRight, select Select, duplicate Duplicate, duplicate_scalar Duplicate,
    arange Arange, intlv Interleave, deintlv DeInterleave, squeeze Squeeze, unsqueeze Unsqueeze,
    pair_reduce_sum PairReduceElem, gather Gather, scatter Scatter, load Load, store Store,
    loadunalign_pre LoadUnAlignPre, loadunalign LoadUnAlign, loadunalign_postupdate LoadUnAlign
"""
_LAYOUTS = {"": "ZERO", "_v2": "ONE", "_v3": "TWO", "_v4": "THREE"}
_WIDTHS = {"b8": ctype.U8, "b16": ctype.U16, "b32": ctype.U32}
_LOW, _HIGH = "HighLowPart::LOWEST", "HighLowPart::HIGHEST"
_NORMAL, _UPDATE = "PostLiteral::POST_MODE_NORMAL", "PostLiteral::POST_MODE_UPDATE"

_FIXED = {
    **{name: Spelling(target) for name, target in map(str.split, _SAME.split(","))},
    **{m.lower(): Spelling("Compare", (None, f"CMPMODE::{m}")) for m in COMPARISONS},
    **{f"{m.lower()}_scalar": Spelling("Compares", (None, f"CMPMODE::{m}")) for m in COMPARISONS},
    **{
        f"reduce_{kind.lower()}{suffix}": Spelling(target, (f"ReduceType::{kind}",))
        for kind in ("SUM", "MAX", "MIN")
        for suffix, target in (("", "Reduce"), ("_datablock", "ReduceDataBlock"))
    },
    **{
        name: Spelling("Truncate", (None, f"RoundMode::CAST_{name.upper()}"))
        for name in ("rint", "round", "floor", "ceil", "trunc")
    },
    **{
        f"{name}_{width}": Spelling(target, (element,))
        for name, target in (
            ("update_mask", "UpdateMask"),
            ("intlv", "Interleave"),
            ("deintlv", "DeInterleave"),
        )
        for width, element in _WIDTHS.items()
    },
    **{
        f"{name}_histogram_bin{half}": Spelling(
            "Histograms", (None, None, f"HistogramsBinType::BIN{half}", f"HistogramsType::{kind}")
        )
        for name, kind in (("frequency", "FREQUENCY"), ("cumulative", "ACCUMULATE"))
        for half in (0, 1)
    },
    "shiftleft_scalar": Spelling("ShiftLefts", (None, ctype.S16)),
    "shiftright_scalar": Spelling("ShiftRights", (None, ctype.S16)),
    "muls": Spelling("MulsCast", (None, None, ctype.F32)),
    "arange_descend": Spelling("Arange", (None, "IndexOrder::DECREASE_ORDER")),
    "squeeze_with_status": Spelling("Squeeze", (None, "GatherMaskMode::STORE_REG")),
    "clear_ar_spr": Spelling("ClearSpr", ("SpecialPurposeReg::AR",)),
    "storeunalign_post_postupdate": Spelling("StoreUnAlignPost"),
}
aliases.add(table, _FIXED)


def _has_mask_data(site: CallSite, position: int) -> bool:
    return len(site.operands) > position and site.operands[position].type == ctype.MASK


def _repack(target: str, part: str, site: CallSite) -> Spelling:
    return Spelling(target, (part,) if _has_mask_data(site, 0) else (None, None, part))


def _last_constant(site: CallSite, count: int, what: str) -> Any:
    if len(site.operands) != count or site.operands[-1].value is None:
        raise CallError(f"the last of {count} arguments must be {what}")
    return site.operands[-1].value


def _copy(site: CallSite) -> Spelling:
    if _has_mask_data(site, 0) and not _has_mask_data(site, 1):
        offset = _last_constant(site, 3, "a constant")
        return Spelling("MaskGenWithRegTensor", (None, offset), (0, 1))
    return Spelling("Move")


def _create_mask(unit: ctype.Scalar, site: CallSite) -> Spelling:
    pattern = _last_constant(site, 1, "a pattern such as PAT_ALL")
    if not isinstance(pattern, Enumerator) or pattern.type is not vendor.ENUMS["Pat"]:
        raise CallError(f"the argument must be a pattern such as PAT_ALL, not {pattern}")
    return Spelling("CreateMask", (unit, f"MaskPattern::{pattern.name.removeprefix('PAT_')}"), ())


def _address_register(element: ctype.Scalar, site: CallSite, resolve: Resolve) -> ResolvedCall:
    """Its operands are strides only: the counters are those of the loops around the call."""
    depth, size = len(site.operands), element.element.bytes
    doubled = tuple(operand for operand in site.operands for _ in range(2))
    binding = resolve(CallSite("AscendC::Reg::CreateAddrReg", (element,), doubled, site.context))

    def run(unit: Any, *terms: Any) -> int:
        return size * sum(int(terms[i]) * int(terms[depth + i]) for i in range(depth))

    instruction, strides = replace(binding.instruction, run=run), binding.parameters[1::2]
    return ResolvedCall(instruction, strides, binding.result, loop_counters=depth)


def _gather_blocks(site: CallSite) -> Spelling:
    return Spelling("GatherB", order=(0, 1, 2, FULL_MASK) if len(site.operands) == 3 else None)


def _store_unaligned(site: CallSite) -> Spelling:
    """The C API puts the unaligned register before the data."""
    return Spelling("StoreUnAlign", order=(0, 2, 1, *range(3, len(site.operands))))


def _finish_unaligned(site: CallSite) -> Spelling:
    return Spelling("StoreUnAlignPost", (None, _NORMAL) if len(site.operands) == 3 else ())


_CHOSEN_BY_OPERANDS: dict[str, aliases.Respell] = {
    "pack_to_low": partial(_repack, "Pack", _LOW),
    "pack_to_high": partial(_repack, "Pack", _HIGH),
    "unpack_lower": partial(_repack, "UnPack", _LOW),
    "unpack_upper": partial(_repack, "UnPack", _HIGH),
    "copy": _copy,
    "gather_datablock": _gather_blocks,
    "storeunalign_postupdate": _store_unaligned,
    "storeunalign_post": _finish_unaligned,
    **{f"create_mask_{width}": partial(_create_mask, unit) for width, unit in _WIDTHS.items()},
}
aliases.add(table, _CHOSEN_BY_OPERANDS)
for _width, _element in _WIDTHS.items():
    table.alias(f"update_addr_reg_{_width}", partial(_address_register, _element))


def _aligned_access(name: str, post: str, site: CallSite) -> Spelling:
    loads, dist = name.startswith("load"), _ALIGNED[name]
    target = "LoadAlign" if loads else "StoreAlign"
    types = [operand.type for operand in site.operands]
    pointee = next((x.pointee for x in types if isinstance(x, ctype.Pointer)), None)
    if not isinstance(pointee, ctype.Scalar):
        raise CallError(f"`{target}` needs a pointer to numbers")
    numbers = sum(isinstance(type_, ctype.Scalar) for type_ in types)
    if post == _UPDATE and not numbers:
        raise CallError("the pointer needs a stride to advance by")
    if numbers == 2 and dist == "NORM":
        return Spelling(target, (None, "DataCopyMode::DATA_BLOCK_COPY", post))
    order = None
    if _has_mask_data(site, 0 if loads else 1):
        mode = f"MaskDist::DIST_{_FOR_MASKS.get(dist, dist)}"
    else:
        mode = f"{target.removesuffix('Align')}Dist::DIST_{dist.format(pointee.element.bits)}"
        if dist.startswith(("FIRST", "INTLV")):
            order = (*range(len(types)), FULL_MASK)
    return Spelling(target, (None, post, mode) if numbers else (None, mode), order)


# Each call's distribution. `{}` stands for the bits of the element type.
_ALIGNED = {
    "loadalign": "NORM",
    "loadalign_brc": "BRC_B{}",
    "loadalign_brc_elem": "BRC_B{}",
    "loadalign_brc_datablock": "BLK",
    "loadalign_brc_elem2datablock": "E2B_B{}",
    "loadalign_upsample": "US_B{}",
    "loadalign_downsample": "DS_B{}",
    "loadalign_unpack": "UNPACK_B{}",
    "loadalign_unpack4": "UNPACK4_B{}",
    "loadalign_deintlv": "DINTLV_B{}",
    "storealign": "NORM",
    "storealign_1st": "FIRST_ELEMENT_B{}",
    "storealign_pack": "PACK_B{}",
    "storealign_pack_quarter": "PACK4_B{}",
    "storealign_intlv": "INTLV_B{}",
}
_FOR_MASKS = {"US_B{}": "US", "DS_B{}": "DS", "PACK_B{}": "PACK"}
for _name in _ALIGNED:
    aliases.add(table, {_name: partial(_aligned_access, _name, _NORMAL)})
    if _name != "storealign_intlv":
        aliases.add(table, {f"{_name}_postupdate": partial(_aligned_access, _name, _UPDATE)})


def _type_name(element: ElementType) -> str:
    special = {E4M3: "e4m3", E5M2: "e5m2", E2M1X2: "e2m1x2", E1M2X2: "e1m2x2", HIF8: "hif8"}
    return special.get(element, element.c_name.removesuffix("_t"))


def _casts(source: ElementType, target: ElementType) -> None:
    """Suffixes give the rounding, ask for saturation, and choose a layout other than ZERO."""
    fields = CASTS[source, target]
    endings = ROUNDING_SUFFIXES | {"_rh": "CAST_HYBRID"}
    roundings = {end: mode for end, mode in endings.items() if mode in fields.roundings}
    saturations = {"": "NO_SAT", "_sat": "SAT"} if fields.saturation else {"": "UNKNOWN"}
    stem = f"{_type_name(source)}2{_type_name(target)}"
    types = ctype.Scalar(target), ctype.Scalar(source)
    layouts = list(_LAYOUTS.items())[: lane_ratio(source, target)]
    for choices in product((roundings or {"": "UNKNOWN"}).items(), saturations.items(), layouts):
        suffixes, (rounding, saturation, layout) = zip(*choices, strict=True)
        trait = vendor.cast_trait(layout, saturation, rounding)
        aliases.add(table, {stem + "".join(suffixes): Spelling("Cast", (*types, trait))})


for _source, _target in CASTS:
    if E8M0 not in (_source, _target) and (_source.c_name, _target) != ("int16_t", S4X2):
        _casts(_source, _target)
