"""The vendor's enums, parameter structs and constants, by their full names."""

import functools
from dataclasses import replace
from functools import cache
from typing import Any

from ascend_lang.emulator.ir import calls, ctype
from ascend_lang.emulator.ir.calls import CallError, Enumerator, TemplateArgument
from ascend_lang.emulator.ir.ctype import BOOL, S32, S64, U8, U16, U32, U64
from ascend_lang.emulator.numerics.elements import S4, STORAGE_ONLY
from ascend_lang.hardware.dtypes import E4M3, E5M2, HIF8
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES

_BASE = "AscendC::"
_REG = "AscendC::Reg::"
_FTZ = "INTRINSIC PRECISION_1ULP_FTZ_TRUE PRECISION_1ULP_FTZ_FALSE"
_TRANSPOSES = (
    "TYPE_NONE NZ2ND_0213 NZ2NZ_0213 NZ2NZ_012_WITH_N NZ2ND_012_WITH_N NZ2ND_012_WITHOUT_N "
    "NZ2NZ_012_WITHOUT_N ND2ND_ONLY ND_UB_GM GRAD_ND_UB_GM ND2ND_B16 NCHW2NHWC NHWC2NCHW "
    "ND2ND_021 ND2ND_102 ND2ND_210 ND2NZ_WITH_INTLV"
)

# As in C, a member without a value follows the one before it.
_SCOPED_ENUMS = {
    f"{_BASE}RoundMode": "CAST_NONE CAST_RINT CAST_FLOOR CAST_CEIL CAST_ROUND CAST_TRUNC CAST_ODD "
    "CAST_HYBRID UNKNOWN=255",
    f"{_BASE}CMPMODE": "LT GT EQ LE GE NE",
    f"{_BASE}SELMODE": "VSEL_CMPMASK_SPR VSEL_TENSOR_SCALAR_MODE VSEL_TENSOR_TENSOR_MODE",
    f"{_BASE}ReduceType": "NONE=-1 SUM MAX MIN",
    f"{_BASE}ReduceOrder": "ORDER_VALUE_INDEX ORDER_INDEX_VALUE ORDER_ONLY_VALUE ORDER_ONLY_INDEX",
    f"{_BASE}MaskMode": "NORMAL COUNTER",
    f"{_BASE}TransposeType": " ".join(f"TRANSPOSE_{kind}" for kind in _TRANSPOSES.split()),
    f"{_BASE}CacheLine": "SINGLE_CACHE_LINE ENTIRE_DATA_CACHE",
    f"{_BASE}DcciDst": "CACHELINE_ALL CACHELINE_UB CACHELINE_OUT CACHELINE_ATOMIC",
    f"{_BASE}PaddingMode": "Normal Compact",
    f"{_BASE}DataCopyMVType": "UB_TO_OUT OUT_TO_UB",
    f"{_BASE}MemDsbT": "ALL DDR UB SEQ",
    f"{_BASE}SpecialPurposeReg": "AR",
    f"{_BASE}CacheMode": "CACHE_MODE_DISABLE CACHE_MODE_NORMAL CACHE_MODE_LAST "
    "CACHE_MODE_PERSISTENT=4",
    f"{_BASE}Hardware": "GM UB L1 L0A L0B L0C BIAS FIXBUF MAX",
    f"{_BASE}TPosition": "GM A1 A2 B1 B2 C1 C2 CO1 CO2 VECIN VECOUT VECCALC LCM=11 SPM SHM=12 TSCM "
    "C2PIPE2GM C2PIPE2LOCAL MAX",
    f"{_BASE}HardEvent": "MTE2_MTE1 MTE1_MTE2 MTE1_M M_MTE1 MTE2_V V_MTE2 MTE3_V V_MTE3 M_V V_M "
    "V_V MTE3_MTE1 MTE1_MTE3 MTE1_V MTE2_M M_MTE2 V_MTE1 M_FIX FIX_M MTE3_MTE2 MTE2_MTE3 S_V V_S "
    "S_MTE2 MTE2_S S_MTE3 MTE3_S MTE2_FIX FIX_MTE2 FIX_S M_S FIX_MTE3 MTE1_FIX FIX_MTE1 FIX_FIX",
    **{f"{_BASE}{name}Algo": _FTZ for name in ("Exp", "Ln", "Log", "Log2", "Log10", "Reciprocal")},
    f"{_BASE}DivAlgo": "INTRINSIC DIFF_COMPENSATION PRECISION_1ULP_FTZ_TRUE "
    "PRECISION_0ULP_FTZ_TRUE PRECISION_0ULP_FTZ_FALSE PRECISION_1ULP_FTZ_FALSE",
    **dict.fromkeys(
        (f"{_BASE}SqrtAlgo", f"{_BASE}RsqrtAlgo"),
        "INTRINSIC FAST_INVERSE PRECISION_1ULP_FTZ_TRUE PRECISION_0ULP_FTZ_FALSE "
        "PRECISION_1ULP_FTZ_FALSE",
    ),
    f"{_REG}RegLayout": "UNKNOWN=-1 ZERO ONE TWO THREE",
    f"{_REG}SatMode": "UNKNOWN=-1 NO_SAT SAT",
    f"{_REG}IndexOrder": "INCREASE_ORDER DECREASE_ORDER",
    f"{_REG}MaskMergeMode": "UNKNOWN MERGING ZEROING",
    f"{_REG}HistogramsBinType": "BIN0 BIN1 BIN2 BIN3 BIN4 BIN5 BIN6 BIN7",
    f"{_REG}HistogramsType": "FREQUENCY ACCUMULATE",
    f"{_REG}HighLowPart": "LOWEST HIGHEST",
    f"{_REG}PostLiteral": "POST_MODE_NORMAL POST_MODE_UPDATE",
    f"{_REG}MaskPattern": "ALL VL1 VL2 VL3 VL4 VL8 VL16 VL32 VL64 VL128 M3 M4 H Q ALLF=15",
    f"{_REG}LoadDist": "DIST_NORM DIST_BRC_B8 DIST_BRC_B16 DIST_BRC_B32 DIST_US_B8=6 DIST_US_B16 "
    "DIST_DS_B8 DIST_DS_B16 DIST_BDINTLV DIST_DINTLV_B8 DIST_DINTLV_B16 DIST_UNPACK_B8 "
    "DIST_UNPACK_B16 DIST_BLK DIST_E2B_B16 DIST_E2B_B32 DIST_UNPACK_B32 DIST_DINTLV_B32 "
    "DIST_UNPACK4_B8",
    f"{_REG}StoreDist": "DIST_NORM_B8 DIST_NORM_B16 DIST_NORM_B32 DIST_FIRST_ELEMENT_B8 "
    "DIST_FIRST_ELEMENT_B16 DIST_FIRST_ELEMENT_B32 DIST_PACK_B16 DIST_PACK_B32 DIST_INTLV_B8 "
    "DIST_INTLV_B16 DIST_PACK_B64 DIST_INTLV_B32 DIST_PACK4_B32 DIST_NORM=16",
    f"{_REG}MaskDist": "DIST_NORM DIST_US DIST_DS DIST_PACK=1",
    f"{_REG}MemType": "VEC_STORE VEC_LOAD SCALAR_STORE SCALAR_LOAD VEC_ALL SCALAR_ALL",
    f"{_REG}DataCopyMode": "DATA_BLOCK_COPY",
    f"{_REG}GatherMaskMode": "NO_STORE_REG STORE_REG",
    f"{_REG}PairReduce": "SUM",
    "asc_dual_dst_mode": "DUAL_DST_DISABLE DUAL_DST_SPLIT_M DUAL_DST_SPLIT_N",
    "asc_unit_flag_mode": "DISABLE ENABLE_KEEP=2 ENABLE_UPDATE",
    "asc_relu_pre_mode": "NONE NORMAL SCALAR VECTOR",
    "asc_hf32_round_mode": "NEAREST_AWAY NEAREST_EVEN NEAREST_ZERO=0",
    "asc_load_l2_cache_mode": "NORMAL_FIRST_VICTIM NORMAL_LAST_VICTIM NORMAL_PERSISTENT "
    "NOTALLOC_KEEP=4 NOTALLOC_CLEAN NOTALLOC_DROP",
    "asc_store_l2_cache_mode": "NORMAL_FIRST_VICTIM NORMAL_LAST_VICTIM NORMAL_PERSISTENT "
    "NOTALLOC_CLEAN=4",
}
_UNSCOPED_ENUMS = {
    "pipe_t": "PIPE_S PIPE_V PIPE_M PIPE_MTE1 PIPE_MTE2 PIPE_MTE3 PIPE_ALL PIPE_FIX=10",
    "QuantMode_t": "NoQuant F322F16 VQF322HIF8_PRE QF322HIF8_PRE VQF322HIF8_PRE_HYBRID "
    "QF322HIF8_PRE_HYBRID VREQ8=8 REQ8 VDEQF16 DEQF16 VQF322FP8_PRE QF322FP8_PRE VQF322F32_PRE "
    "QF322F32_PRE F322BF16 VQF322B8_PRE=23 QF322B8_PRE VQF322F16_PRE=31 QF322F16_PRE "
    "VQF322BF16_PRE QF322BF16_PRE VQS322BF16_PRE QS322BF16_PRE",
    "QuantMode_post": "NoConv",
    "event_t": " ".join(f"EVENT_ID{number}" for number in range(8)),
    "mem_dsb_t": "DSB_ALL DSB_DDR DSB_UB DSB_SEQ",
    "ascMutexExecuteMode": "ASC_LOCK_BLOCK ASC_LOCK_NON_BLOCK",
    "__asc_saturation_t": "__ASC_NOSAT __ASC_SATFINITE",
    "__asc_fp8_interpretation_t": "__ASC_E4M3 __ASC_E5M2",
    "Pat": "PAT_ALL PAT_VL1 PAT_VL2 PAT_VL3 PAT_VL4 PAT_VL8 PAT_VL16 PAT_VL32 PAT_VL64 PAT_VL128 "
    "PAT_M3 PAT_M4 PAT_H PAT_Q PAT_ALLF=15",
}


def short_name(name: str) -> str:
    return name.rpartition("::")[2]


def _enum(name: str, members: str, scoped: bool) -> ctype.Enum:
    values, value = {}, -1
    for member in members.split():
        member, _, given = member.partition("=")
        values[member] = value = int(given) if given else value + 1
    return ctype.Enum(short_name(name), S32, scoped, values)


_ENUMS = {name: _enum(name, text, True) for name, text in _SCOPED_ENUMS.items()} | {
    name: _enum(name, text, False) for name, text in _UNSCOPED_ENUMS.items()
}
ENUMS = {enum.name: enum for enum in _ENUMS.values()}


def enumerator(text: str) -> Enumerator:
    """The constant that is written `text`, such as "RoundMode::CAST_RINT"."""
    name, member = text.split("::")
    return Enumerator(ENUMS[name], member, ENUMS[name].members[member])


def template_argument(argument: TemplateArgument | None) -> TemplateArgument:
    """A string stands for an enumerator, and None for a type that is left to be deduced."""
    if argument is None:
        return DEFAULT_TYPE
    if not isinstance(argument, str):
        return argument
    try:
        return enumerator(argument)
    except KeyError:
        raise CallError(f"there is no {argument} for this element type") from None


def _enum_field(name: str, default: str) -> tuple[str, ctype.Type, calls.Known]:
    value = enumerator(default)
    return name, value.type, value


def _specific_mode(name: str) -> ctype.Struct:
    precision = [("precisionMode", BOOL, False)] if name in ("Div", "Sqrt") else []
    merge = _enum_field("mrgMode", "MaskMergeMode::ZEROING")
    algorithm = _enum_field("algo", f"{name}Algo::INTRINSIC")
    return ctype.struct_of(f"{name}SpecificMode", [merge, *precision, algorithm])


def _padding(name: str, value: ctype.Type, arguments: tuple[object, ...] = ()) -> ctype.Struct:
    sides = [("leftPadding", U8, 0), ("rightPadding", U8, 0)]
    return ctype.struct_of(
        name, [("isPad", BOOL, False), *sides, ("paddingValue", value, 0)], arguments
    )


def _strides(name: str, block_stride: ctype.Type, *operands: str) -> ctype.Struct:
    blocks = [(f"{operand}BlkStride", block_stride, 1) for operand in operands]
    return ctype.struct_of(name, [*blocks, *((f"{x}RepStride", U8, 8) for x in operands)])


@cache
def pad_ext_params(*arguments: object) -> ctype.Struct:
    """`DataCopyPadExtParams<T>`."""
    match arguments:
        case (ctype.Scalar() as element,):
            value = U8 if element.element in STORAGE_ONLY else element  # their bits, as on a device
            return _padding("DataCopyPadExtParams", value, arguments)
    raise CallError("DataCopyPadExtParams takes one element type")


def _copy_parameters(name: str, length: ctype.Type, stride: ctype.Type, *more: Any) -> ctype.Struct:
    strides = [("srcStride", stride, 0), ("dstStride", stride, 0)]
    return ctype.struct_of(name, [("blockCount", U16, 1), ("blockLen", length, 0), *strides, *more])


_TRAIT_FIELDS = {
    "layoutMode": "RegLayout",
    "satMode": "SatMode",
    "mrgMode": "MaskMergeMode",
    "roundMode": "RoundMode",
}
CAST_TRAIT = ctype.struct_of(
    "CastTrait", [_enum_field(name, f"{enum}::UNKNOWN") for name, enum in _TRAIT_FIELDS.items()]
)
DEFAULT_TYPE = ctype.struct_of("DefaultType", [])


def _short_vector(name: str, item: ctype.Scalar, count: int) -> ctype.Struct:
    """It is aligned to its own size."""
    vector = ctype.struct_of(name, [(axis, item, None) for axis in "xyzw"[:count]])
    return replace(vector, alignment=vector.size)


_VECTOR_ITEMS = {"float": ctype.F32, "char": ctype.S8, "short": ctype.S16, "int": S32, "long": S64}
_VECTOR_ITEMS |= {"uchar": U8, "ushort": U16, "uint": U32, "ulong": U64}
PAIRS_OF_HALVES = _short_vector("half2", ctype.F16, 2), _short_vector("bfloat16x2_t", ctype.BF16, 2)
PAIRS_OF_FP8 = {
    element: _short_vector(f"{name}x2_t", ctype.Scalar(element), 2)
    for element, name in ((E4M3, "float8_e4m3"), (E5M2, "float8_e5m2"), (HIF8, "hifloat8"))
}
SHORT_VECTORS = (
    *(_short_vector(f"{name}{n}", item, n) for name, item in _VECTOR_ITEMS.items() for n in (2, 4)),
    *PAIRS_OF_HALVES,
    *PAIRS_OF_FP8.values(),
)

_LOOP_MODE = [(f"loop{n}Size", U32, 0) for n in (1, 2)] + [
    (f"loop{n}{side}Stride", U64, 0) for n in (1, 2) for side in ("Src", "Dst")
]
_PAD_COUNTS = [(f"loop{n}_{side}p_count", U8, 0) for n in range(1, 5) for side in "lr"]

# The fields of the parameters of calls on tensors, in the order of their constructors.
_TENSOR_PARAMETERS: dict[str, list[tuple[str, ctype.Type, calls.Known]]] = {
    "BrcbRepeatParams": [("dstBlkStride", U16, 1), ("dstRepStride", U16, 8)],
    "GatherRepeatParams": [("dstBlkStride", U8, 1), ("dstRepStride", U16, 8)],
    "CopyRepeatParams": [
        *((f"{side}Stride", U16, 0) for side in ("dst", "src")),
        *((f"{side}RepeatSize", U16, 8) for side in ("dst", "src")),
    ],
    "GatherMaskParams": [
        ("src0BlockStride", U8, 1),
        ("repeatTimes", U16, 0),
        ("src0RepeatStride", U16, 8),
        ("src1RepeatStride", U8, 8),
    ],
    "TransDataTo5HDParams": [
        *((f"{side}HighHalf", BOOL, False) for side in ("dst", "src")),
        ("repeatTimes", U8, 1),
        *((f"{side}RepStride", U16, 0) for side in ("dst", "src")),
    ],
    "TransposeParamsExt": [
        *((f"{axis}Size", U16, 0) for axis in "nchw"),
        _enum_field("transposeType", "TransposeType::TRANSPOSE_ND2ND_B16"),
    ],
}
_CONFIGS: dict[str, tuple[str, ctype.Type, calls.Known]] = {
    "Binary": ("scalarTensorIndex", ctype.S8, 1),
    **{
        name: _enum_field("algo", f"{name}Algo::INTRINSIC")
        for name in ("Exp", "Ln", "Div", "Sqrt", "Rsqrt", "Reciprocal")
    },
}

_STRUCTS = {
    **{_BASE + name: ctype.struct_of(name, fields) for name, fields in _TENSOR_PARAMETERS.items()},
    **{
        f"{_BASE}{x}Config": ctype.struct_of(f"{x}Config", [field]) for x, field in _CONFIGS.items()
    },
    f"{_BASE}LoopModeParams": ctype.struct_of("LoopModeParams", _LOOP_MODE),
    "asc_ndim_pad_count_config": ctype.struct_of("asc_ndim_pad_count_config", _PAD_COUNTS),
    "asc_fill_value_config": ctype.struct_of(
        "asc_fill_value_config", [(name, U64, 0) for name in ("repeat", "blk_num", "dst_gap")]
    ),
    f"{_REG}CastTrait": CAST_TRAIT,
    f"{_REG}DefaultType": DEFAULT_TYPE,
    **{
        f"{_REG}{name}SpecificMode": _specific_mode(name)
        for name in ("Exp", "Ln", "Log", "Log2", "Log10", "Div", "Sqrt")
    },
    f"{_BASE}DataCopyParams": _copy_parameters("DataCopyParams", U16, U16),
    f"{_BASE}DataCopyExtParams": _copy_parameters("DataCopyExtParams", U32, S64, ("rsv", U32, 0)),
    **{vector.name: vector for vector in SHORT_VECTORS},
    f"{_BASE}UnaryRepeatParams": _strides("UnaryRepeatParams", U16, "dst", "src"),
    f"{_BASE}BinaryRepeatParams": _strides("BinaryRepeatParams", U8, "dst", "src0", "src1"),
    f"{_BASE}DataCopyPadParams": _padding("DataCopyPadParams", U64),
}
STRUCTS = {struct.name: struct for struct in _STRUCTS.values()}
# Fields that have a second name, by the struct's name and that one.
FIELD_ALIASES = {("DataCopyParams", f"{side}Gap"): f"{side}Stride" for side in ("src", "dst")}


@functools.cache
def cast_trait(layout: str, saturation: str, rounding: str) -> calls.ConstantStruct:
    """A zeroing `CastTrait`, from the names of its enumerators."""
    members = zip(_TRAIT_FIELDS.items(), (layout, saturation, "ZEROING", rounding), strict=True)
    fields = tuple((name, enumerator(f"{enum}::{member}")) for (name, enum), member in members)
    return calls.ConstantStruct(CAST_TRAIT, fields)


# By full name. A struct template is a function of its template arguments.
NAMES: dict[str, calls.Declared] = {
    **_ENUMS,
    **_STRUCTS,
    **{element.c_name: ctype.Scalar(element) for element in STORAGE_ONLY},
    f"{_REG}ReduceType": ENUMS["ReduceType"],
    "asc_quant_mode": ENUMS["QuantMode_t"],
    f"{_BASE}QuePosition": ENUMS["TPosition"],
    f"{_BASE}DataCopyPadExtParams": pad_ext_params,
    **{
        f"{_BASE}DEFAULT_{name.upper()}_CONFIG": calls.ConstantStruct(
            STRUCTS[f"{name}Config"], ((field, default),)
        )
        for name, (field, _, default) in _CONFIGS.items()
    },
    f"{_BASE}{S4.c_name}": ctype.Scalar(S4),
    f"{_BASE}BinaryDefaultType": DEFAULT_TYPE,
    f"{_BASE}MASK_PLACEHOLDER": (U64, 0),
    f"{_BASE}TEventID": ctype.S8,
    **{_BASE + name: (S32, number) for number, name in enumerate(("MIX", "AIC", "AIV"))},
    f"{_BASE}MutexID": U8,
    f"{_BASE}ONE_BLK_SIZE": (U16, BLOCK_BYTES),
    f"{_BASE}ONE_BLOCK_SIZE": (U32, BLOCK_BYTES),
    f"{_BASE}DEFAULT_BLK_NUM": (S32, REGISTER_BYTES // BLOCK_BYTES),
    f"{_BASE}VECTOR_REG_WIDTH": (U32, REGISTER_BYTES),
    "__asc_fp8x2_storage_t": U16,
}
