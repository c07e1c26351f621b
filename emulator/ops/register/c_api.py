"""The register calls of the `asc_*` C API, as a table of names for the `Reg::` instructions."""

from dataclasses import replace
from itertools import product
from typing import Any

from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.calls import CallError, CallSite, CodeContext, Enumerator, ResolvedCall
from ascend_lang.emulator.numerics.elements import E1M2X2, S4X2
from ascend_lang.emulator.numerics.formats import ROUNDING_SUFFIXES
from ascend_lang.emulator.ops import vendor
from ascend_lang.emulator.ops.register import aliases
from ascend_lang.emulator.ops.register.aliases import FULL_MASK, Spelling
from ascend_lang.emulator.ops.register.casts import CASTS, lane_ratio
from ascend_lang.emulator.ops.register.logic import COMPARISONS
from ascend_lang.emulator.ops.registry import Instruction, Resolve, Table
from ascend_lang.hardware.dtypes import E2M1X2, E4M3, E5M2, E8M0, ElementType

table = Table("", CodeContext.SIMD)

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
for _name, _spelling in _FIXED.items():
    aliases.add(table, f"asc_{_name}", _spelling)


def _has_mask_data(site: CallSite, position: int) -> bool:
    return len(site.operands) > position and site.operands[position].type == ctype.MASK


def _repacking(name: str, target: str, part: str) -> None:
    def spell(site: CallSite) -> Spelling:
        return Spelling(target, (part,) if _has_mask_data(site, 0) else (None, None, part))

    aliases.add(table, name, spell)


_repacking("asc_pack_to_low", "Pack", _LOW)
_repacking("asc_pack_to_high", "Pack", _HIGH)
_repacking("asc_unpack_lower", "UnPack", _LOW)
_repacking("asc_unpack_upper", "UnPack", _HIGH)


def _last_constant(site: CallSite, count: int, what: str) -> Any:
    if len(site.operands) != count or site.operands[-1].value is None:
        raise CallError(f"the last of {count} arguments must be {what}")
    return site.operands[-1].value


def _copy(site: CallSite) -> Spelling:
    if _has_mask_data(site, 0) and not _has_mask_data(site, 1):
        offset = _last_constant(site, 3, "a constant")
        return Spelling("MaskGenWithRegTensor", (None, offset), (0, 1))
    return Spelling("Move")


def _create_mask(width: str) -> None:
    def spell(site: CallSite) -> Spelling:
        pattern = _last_constant(site, 1, "a pattern such as PAT_ALL")
        if not isinstance(pattern, Enumerator) or pattern.type is not vendor.ENUMS["Pat"]:
            raise CallError(f"the argument must be a pattern such as PAT_ALL, not {pattern}")
        member = pattern.name.removeprefix("PAT_")
        return Spelling("CreateMask", (_WIDTHS[width], f"MaskPattern::{member}"), ())

    aliases.add(table, f"asc_create_mask_{width}", spell)


def _address_register(width: str) -> None:
    """Its operands are strides only: the counters are those of the loops around the call."""
    size = _WIDTHS[width].element.bytes

    def resolve(site: CallSite, resolve_target: Resolve) -> ResolvedCall:
        depth = len(site.operands)
        doubled = tuple(operand for operand in site.operands for _ in range(2))
        target = replace(site, name="AscendC::Reg::CreateAddrReg", operands=doubled)
        binding = resolve_target(replace(target, template_arguments=(_WIDTHS[width],)))

        def run(unit: Any, *terms: Any) -> int:
            return size * sum(int(terms[i]) * int(terms[depth + i]) for i in range(depth))

        instruction: Instruction = replace(binding.instruction, run=run)
        strides = binding.parameters[1::2]
        return ResolvedCall(instruction, strides, binding.result, loop_counters=depth)

    table.alias(f"asc_update_addr_reg_{width}", resolve)


def _gather_blocks(site: CallSite) -> Spelling:
    return Spelling("GatherB", order=(0, 1, 2, FULL_MASK) if len(site.operands) == 3 else None)


def _store_unaligned(site: CallSite) -> Spelling:
    """The C API puts the unaligned register before the data."""
    return Spelling("StoreUnAlign", order=(0, 2, 1, *range(3, len(site.operands))))


def _finish_unaligned(site: CallSite) -> Spelling:
    return Spelling("StoreUnAlignPost", (None, _NORMAL) if len(site.operands) == 3 else ())


aliases.add(table, "asc_copy", _copy)
aliases.add(table, "asc_gather_datablock", _gather_blocks)
aliases.add(table, "asc_storeunalign_postupdate", _store_unaligned)
aliases.add(table, "asc_storeunalign_post", _finish_unaligned)
for _width in _WIDTHS:
    _create_mask(_width)
    _address_register(_width)


def _aligned_access(name: str, dist: str, mask_dist: str | None, post: str) -> None:
    """`dist` may hold `{}`, for the bits of the element type."""
    loads = name.startswith("asc_load")
    target = "LoadAlign" if loads else "StoreAlign"

    def spell(site: CallSite) -> Spelling:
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
            mode = f"MaskDist::DIST_{mask_dist or dist}"
        else:
            mode = f"{target.removesuffix('Align')}Dist::DIST_{dist.format(pointee.element.bits)}"
            if dist.startswith(("FIRST", "INTLV")):
                order = (*range(len(types)), FULL_MASK)
        return Spelling(target, (None, post, mode) if numbers else (None, mode), order)

    aliases.add(table, name, spell)


# The name after `asc_`: its distribution for vector registers, and that for masks if it differs.
_ALIGNED = {
    "loadalign": ("NORM", None),
    "loadalign_brc": ("BRC_B{}", None),
    "loadalign_brc_elem": ("BRC_B{}", None),
    "loadalign_brc_datablock": ("BLK", None),
    "loadalign_brc_elem2datablock": ("E2B_B{}", None),
    "loadalign_upsample": ("US_B{}", "US"),
    "loadalign_downsample": ("DS_B{}", "DS"),
    "loadalign_unpack": ("UNPACK_B{}", None),
    "loadalign_unpack4": ("UNPACK4_B{}", None),
    "loadalign_deintlv": ("DINTLV_B{}", None),
    "storealign": ("NORM", None),
    "storealign_1st": ("FIRST_ELEMENT_B{}", None),
    "storealign_pack": ("PACK_B{}", "PACK"),
    "storealign_pack_quarter": ("PACK4_B{}", None),
    "storealign_intlv": ("INTLV_B{}", None),
}
for _name, (_dist, _mask_dist) in _ALIGNED.items():
    _aligned_access(f"asc_{_name}", _dist, _mask_dist, _NORMAL)
    if _name != "storealign_intlv":
        _aligned_access(f"asc_{_name}_postupdate", _dist, _mask_dist, _UPDATE)


def _type_name(element: ElementType) -> str:
    special = {E4M3: "e4m3", E5M2: "e5m2", E2M1X2: "e2m1x2", E1M2X2: "e1m2x2"}
    return special.get(element, element.c_name.removesuffix("_t"))


def _casts(source: ElementType, target: ElementType) -> None:
    """Suffixes give the rounding, ask for saturation, and choose a layout other than ZERO."""
    fields = CASTS[source, target]
    roundings = {end: mode for end, mode in ROUNDING_SUFFIXES.items() if mode in fields.roundings}
    saturations = {"": "NO_SAT", "_sat": "SAT"} if fields.saturation else {"": "UNKNOWN"}
    stem = f"asc_{_type_name(source)}2{_type_name(target)}"
    types = ctype.Scalar(target), ctype.Scalar(source)
    layouts = list(_LAYOUTS.items())[: lane_ratio(source, target)]
    for choices in product((roundings or {"": "UNKNOWN"}).items(), saturations.items(), layouts):
        suffixes, (rounding, saturation, layout) = zip(*choices, strict=True)
        trait = vendor.cast_trait(layout, saturation, rounding)
        aliases.add(table, stem + "".join(suffixes), Spelling("Cast", (*types, trait)))


for _source, _target in CASTS:
    if E8M0 not in (_source, _target) and (_source.c_name, _target) != ("int16_t", S4X2):
        _casts(_source, _target)
