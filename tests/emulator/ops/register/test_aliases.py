"""Each C API call, and each old name, gives the bytes of the `Reg::` call that it stands for."""

import re

import numpy as np
import pytest

from ascend_lang.emulator.ops.register import c_api
from tests.emulator.ops.harness import repeated, vector

RNG = np.random.default_rng(0)
UPDATE = "PostLiteral::POST_MODE_UPDATE"
SETUP = """Duplicate(d, 3); m = CreateMask<uint8_t, MaskPattern::M3>();
    m2 = CreateMask<uint8_t, MaskPattern::Q>(); UnalignRegForLoad ul; UnalignRegForStore us;"""


def data(dtype):
    values = RNG.integers(-4, 9, 1024) * (0.75 if dtype[0] == "f" else 1)
    return (np.abs(values) if dtype[0] == "u" else values).astype(dtype)


def pair(spelling, meaning, dtype="f4", b=None, result=None, before="", after=""):
    """Calls that write the mask `m` are observed through a `Duplicate` under it."""
    inputs = {"a": data(dtype), "b": data(b or dtype)}
    if re.search(r"\(m, |m = ", spelling):
        after += "Duplicate(d, 1, m);"
    shape = np.resize(repeated(result or dtype, 0), 512)
    return tuple(
        vector(f"{before} {call}; {after}", shape, **inputs) for call in (spelling, meaning)
    )


def renamed(names, operands, *types, **options):
    """`names` is a list of "spelling Meaning"."""
    pairs = (entry.strip().split(" ", 1) for entry in names.split(";"))
    return [pair(f"{x}({operands})", f"{y}({operands})", *types, **options) for x, y in pairs]


def c_calls(names, operands, *types, **options):
    return renamed(
        ";".join(f"asc_{x.strip()}" for x in names.split(";")), operands, *types, **options
    )


COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
KINDS = ("Sum", "Max", "Min")
WIDTHS = (8, 16, 32)
HIGH = "HighLowPart::HIGHEST"

COMPUTING = [
    *c_calls(
        "add Add; sub Sub; mul Mul; div Div; max Max; min Min; prelu Prelu; abs_sub AbsSub;"
        "exp_sub ExpSub; madd MulDstAdd; select Select",
        "d, a, b, m",
    ),
    *renamed(
        "FusedAbsSub AbsSub; FusedExpSub ExpSub; FusedMulDstAdd MulDstAdd; Mula MulAddDst",
        "d, a, b, m",
    ),
    *c_calls(
        "abs Abs; neg Neg; relu Relu; exp Exp; ln Ln; sqrt Sqrt; duplicate Duplicate; copy Move;"
        "squeeze Squeeze; pair_reduce_sum PairReduceElem",
        "d, a, m",
    ),
    *renamed("Copy Move; GatherMask Squeeze; PairReduceSum PairReduceElem", "d, a, m"),
    *c_calls(
        "add_scalar Adds; mul_scalar Muls; max_scalar Maxs; min_scalar Mins; "
        "leakyrelu LeakyRelu; axpy Axpy",
        "d, a, 2.0f, m",
    ),
    *renamed("asc_muls MulsCast; FusedMulsCast MulsCast", "d, a, 2.0f, m", result="f2"),
    *c_calls(
        "and And; or Or; xor Xor; shiftleft ShiftLeft; shiftright ShiftRight",
        "d, a, (vector_int32_t&)b, m",
        "i4",
        "u4",
    ),
    *c_calls("not Not", "d, a, m", "i4"),
    pair("asc_shiftleft_scalar(d, a, 2, m)", "ShiftLefts(d, a, (int16_t)2, m)", "i4"),
    pair("asc_shiftright_scalar(d, a, 2, m)", "ShiftRights(d, a, (int16_t)2, m)", "i4"),
    *c_calls("mull Mull", "d2, d, a, b, m", "i4"),
    *renamed("AddCarryOut Add; SubCarryOut Sub", "m, d, a, b, all", "i4"),
    *renamed(
        "asc_addc AddC; asc_subc SubC; AddCarryOuts AddC; SubCarryOuts SubC",
        "m2, d, a, b, m, all",
        "i4",
    ),
    *(
        x
        for c in COMPARISONS
        for x in c_calls(f"{c} Compare<float, CMPMODE::{c.upper()}>", "m, a, b, all")
    ),
    *(
        x
        for c in COMPARISONS
        for x in c_calls(f"{c}_scalar Compares<float, CMPMODE::{c.upper()}>", "m, a, 1.5f, all")
    ),
    *renamed("CompareScalar Compares", "m, a, 1.5f, all"),
    *(
        x
        for kind in KINDS
        for names, call in (
            ((f"asc_reduce_{kind.lower()}", f"Reduce{kind}"), "Reduce"),
            (
                (f"asc_reduce_{kind.lower()}_datablock", f"Reduce{kind}WithDataBlock"),
                "ReduceDataBlock",
            ),
        )
        for name in names
        for x in renamed(f"{name} {call}<ReduceType::{kind.upper()}>", "d, a, m")
    ),
    *(
        x
        for name in ("rint", "round", "floor", "ceil", "trunc")
        for x in c_calls(f"{name} Truncate<float, RoundMode::CAST_{name.upper()}>", "d, a, m")
    ),
    *c_calls(
        "duplicate_scalar Duplicate; arange Arange; "
        "arange_descend Arange<float, IndexOrder::DECREASE_ORDER>",
        "d, 2.0f",
    ),
    *c_calls("intlv Interleave; deintlv DeInterleave", "d2, d, a, b"),
    *renamed("asc_unsqueeze Unsqueeze; PrefixSum Unsqueeze", "d, m", "i4"),
    *c_calls("gather Gather", "d, a, b", "f4", "u4"),
    *c_calls(
        f"pack_to_low Pack; pack_to_high Pack<uint16_t, uint32_t, {HIGH}>",
        "d, a",
        "u4",
        result="u2",
    ),
    *c_calls(
        f"unpack_lower UnPack; unpack_upper UnPack<int32_t, int16_t, {HIGH}>",
        "d, a",
        "i2",
        result="i4",
    ),
    *(
        x
        for name, kind in (("frequency", "FREQUENCY"), ("cumulative", "ACCUMULATE"))
        for half in (0, 1)
        for x in c_calls(
            f"{name}_histogram_bin{half} Histograms<uint8_t, uint16_t, "
            f"HistogramsBinType::BIN{half}, HistogramsType::{kind}>",
            "d, a, m",
            "u1",
            result="u2",
        )
    ),
]

MASKS = [
    *renamed("MaskAnd And; MaskOr Or; MaskXor Xor", "m, m, m2, all", "u1"),
    *renamed("MaskNot Not; MaskMov Move", "m, m, m2", "u1"),
    *renamed("MaskSel Select", "m, m2, all, m", "u1"),
    *renamed(f"MaskPack Pack; MaskUnPack UnPack; asc_pack_to_high Pack<{HIGH}>", "m, m", "u1"),
    *renamed(
        "MaskInterleave<half> Interleave<half>; MaskDeInterleave<half> DeInterleave<half>",
        "m, m2, m, m2",
        "u1",
    ),
    *(
        x
        for n in WIDTHS
        for x in (
            *c_calls(
                f"intlv_b{n} Interleave<uint{n}_t>; deintlv_b{n} DeInterleave<uint{n}_t>",
                "m, m2, m, m2",
                "u1",
            ),
            pair(
                f"m = asc_create_mask_b{n}(PAT_H)",
                f"m = CreateMask<uint{n}_t, MaskPattern::H>()",
                "u1",
            ),
            pair(
                f"m = asc_update_mask_b{n}(n)",
                f"m = UpdateMask<uint{n}_t>(n)",
                "u1",
                before="uint32_t n = 9;",
            ),
        )
    ),
    pair("asc_copy(m, a, 2)", "MaskGenWithRegTensor<uint16_t, 2>(m, a)", "u2"),
    pair("asc_loadalign_upsample(m, pa)", "LoadAlign<uint8_t, MaskDist::DIST_US>(m, pa)", "u1"),
    pair("asc_storealign_pack(out, m)", "StoreAlign<uint8_t, MaskDist::DIST_PACK>(out, m)", "u1"),
]

LOAD_MODES = {
    "": "NORM",
    "_brc": "BRC_B8",
    "_brc_elem": "BRC_B8",
    "_brc_datablock": "BLK",
    "_brc_elem2datablock": "E2B_B16",
    "_upsample": "US_B8",
    "_downsample": "DS_B8",
    "_unpack": "UNPACK_B8",
    "_unpack4": "UNPACK4_B8",
    "_deintlv": "DINTLV_B8",
}
STORE_MODES = {
    "": "NORM",
    "_1st": "FIRST_ELEMENT_B32",
    "_pack": "PACK_B32",
    "_pack_quarter": "PACK4_B32",
}


def loads(suffix, mode):
    dtype, to = "u2" if "16" in mode else "u1", "d2, d" if "INTLV" in mode else "d"
    meaning = f"LoadAlign<DefaultType, LoadDist::DIST_{mode}>({to}, pa + 32)"
    advancing = f"asc_loadalign{suffix}_postupdate({to}, pa, 32)"
    return [
        pair(call, meaning, dtype)
        for call in (f"asc_loadalign{suffix}({to}, pa, 32)", f"{advancing}; {advancing}")
    ]


def stores(suffix, mode):
    mask = "" if suffix == "_1st" else ", m"
    meaning = f"StoreAlign<float, StoreDist::DIST_{mode}>(out + 64, a, m)"
    advancing = f"asc_storealign{suffix}_postupdate(out, a, 64{mask})"
    return [
        pair(f"asc_storealign{suffix}(out, a, 64{mask})", meaning),
        pair(f"{advancing}; {advancing}", f"{meaning}; {meaning.replace(' + 64', '')}"),
    ]


SQUEEZE = (
    "Squeeze<float, GatherMaskMode::STORE_REG>(d, a, m); StoreUnAlign(out, d, us); "
    "StoreUnAlignPost(out, us)"
)

MEMORY = [
    *(x for entry in LOAD_MODES.items() for x in loads(*entry)),
    *(x for entry in STORE_MODES.items() for x in stores(*entry)),
    pair(
        "asc_storealign_intlv(out, a, b)",
        "StoreAlign<float, StoreDist::DIST_INTLV_B32>(out, a, b, m)",
    ),
    pair(
        "asc_loadalign(d, pa, 2, 1, m)",
        "LoadAlign<float, DataCopyMode::DATA_BLOCK_COPY>(d, pa + 8, 2, m)",
    ),
    pair("DataCopy(d, pa + 8); DataCopy(out, d, m)", "LoadAlign(d, pa + 8); StoreAlign(out, d, m)"),
    *renamed("asc_gather Gather; DataCopyGather Gather", "d, pa, b, m", "f4", "u4"),
    *renamed(
        "asc_scatter Scatter; DataCopyScatter Scatter",
        "out, a, b, m",
        "f4",
        "u4",
        before="Arange((vector_int32_t&)b, 5);",
    ),
    *(
        pair(call, "GatherB(d, pa, b, all)", "f4", "u4", before="Muls(b, b, 32, all);")
        for call in ("asc_gather_datablock(d, pa, b)", "DataCopyGatherB(d, pa, b, all)")
    ),
    pair("asc_load(d, pa + 1); asc_store(out + 1, d, 5)", "Load(d, pa + 1); Store(out + 1, d, 5)"),
    pair("asc_loadunalign_pre(ul, pa + 1); asc_loadunalign(d, ul, pa + 1)", "Load(d, pa + 1)"),
    pair("DataCopyUnAlignPre(ul, pa + 1); DataCopyUnAlign(d, ul, pa + 1)", "Load(d, pa + 1)"),
    pair(
        "asc_loadunalign_pre(ul, pa); asc_loadunalign_postupdate(d, ul, pa, 64); Load(d, pa)",
        "Load(d, pa + 64)",
    ),
    *(
        pair(
            f"asc_storeunalign_postupdate(out, us, a, 11); {finish}(out, us, 0)",
            "Store(out, a, 11)",
        )
        for finish in (
            "asc_storeunalign_post",
            "asc_storeunalign_post_postupdate",
            "DataCopyUnAlignPost",
        )
    ),
    pair(
        "asc_clear_ar_spr(); asc_squeeze_with_status(d, a, m); "
        "asc_storeunalign_postupdate(out, us, d);"
        "asc_storeunalign_post(out, us)",
        f"ClearSpr<SpecialPurposeReg::AR>(); {SQUEEZE}",
    ),
    *(
        pair(
            "for (uint16_t i = 0; i < 2; ++i) for (uint16_t j = 0; j < 3; ++j) "
            f"asc_loadalign(d, pa, asc_update_addr_reg_b{n}(32, 128))",
            "LoadAlign(d, pa + 192)",
            f"u{n // 8}",
        )
        for n in WIDTHS
    ),
]

TYPE_NAMES = {
    **{name: name for name in ("half", "float")},
    **{f"{u}int{bits}": f"{u}int{bits}_t" for u in ("u", "") for bits in (8, 16, 32, 64, "4x2")},
    "bfloat16": "bfloat16_t",
    "e4m3": "fp8_e4m3fn_t",
    "e5m2": "fp8_e5m2_t",
    "hif8": "hifloat8_t",
    "e2m1x2": "fp4x2_e2m1_t",
    "e1m2x2": "fp4x2_e1m2_t",
}
ANY_TYPE = "|".join(TYPE_NAMES)
CAST_NAME = re.compile(rf"asc_({ANY_TYPE})2({ANY_TYPE})(?:_(r[a-z]+))?(_sat)?(?:_v(\d))?")
ROUNDINGS = {
    "rn": "RINT",
    "rna": "ROUND",
    "rd": "FLOOR",
    "ru": "CEIL",
    "rz": "TRUNC",
    "ro": "ODD",
    "rh": "HYBRID",
    None: "NONE",
}


def cast_pairs():
    """One kernel for each source type runs every cast from it, on random bits."""
    by_source = {}
    for name, _ in c_api.table.entries:
        if match := CAST_NAME.fullmatch(name):
            by_source.setdefault(match[1], []).append(match)
    bits = RNG.integers(0, 256, 256).astype("u1")
    bits[:64] = np.float32(RNG.integers(-40, 40, 16) / 4).view("u1")
    for source, matches in by_source.items():
        spelled, meant = [], []
        for row, match in enumerate(matches):
            _, target, rounding, saturates, version = match.groups()
            types = TYPE_NAMES[target], TYPE_NAMES[source]
            operands = "((RegTensor<{}>&)d, (RegTensor<{}>&)a, all);".format(*types)
            trait = (
                f"RegLayout::{('ZERO', 'ONE', 'TWO', 'THREE')[int(version or 1) - 1]}, "
                f"SatMode::{'SAT' if saturates else 'NO_SAT'}, MaskMergeMode::ZEROING, "
                f"RoundMode::CAST_{ROUNDINGS[rounding]}"
            )
            store = f"StoreAlign(out + {256 * row}, d, all);"
            spelled.append(f"{match[0]}{operands} {store}")
            meant.append(
                f"static constexpr CastTrait t{row} = {{{trait}}}; "
                f"Cast<{', '.join(types)}, t{row}>{operands} {store}"
            )
        shape = np.zeros(256 * len(matches), "u1")
        yield tuple(vector("\n".join(lines), shape, a=bits) for lines in (spelled, meant))


PAIRS = [*COMPUTING, *MASKS, *MEMORY, *cast_pairs()]
for _pair in PAIRS:
    for _case in _pair:
        _case.setup = SETUP
CASES = [spelling for spelling, _ in PAIRS]


@pytest.mark.parametrize(("spelling", "meaning"), PAIRS, ids=map(repr, CASES))
def test_spelling(spelling, meaning):
    assert spelling.run("reference").tobytes() == meaning.run("reference").tobytes()
