"""The compiler's table of vector instructions, from the vendor's documentation and headers.

Data only. Instruction selection, `T.simd`, its page in the manual and the C++ declarations that
tests compile against all derive from it. The emulator keeps a table of its own, and a test compares
the two. An instruction is never emitted for a type that is not listed here.
"""

from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto

from ascend_lang.hardware.dtypes import (
    BF16,
    BOOL,
    E2M1X2,
    E4M3,
    E5M2,
    E8M0,
    F16,
    F32,
    HIF8,
    PAIRS,
    S4X2,
    S8,
    S16,
    S32,
    S64,
    U8,
    U16,
    U32,
    U64,
    ElementType,
)

Types = frozenset[ElementType]

INT8, INT16, INT32, INT64 = map(frozenset, ((S8, U8), (S16, U16), (S32, U32), (S64, U64)))
SIGNED = frozenset((S8, S16, S32, S64))
INTEGERS = INT8 | INT16 | INT32 | INT64
IEEE = frozenset((F16, F32))
FLOATS = IEEE | {BF16}
FP8 = frozenset((E4M3, E5M2))
NUMBERS = INTEGERS | FLOATS
ANY = NUMBERS | FP8 | {E8M0, E2M1X2, S4X2, HIF8}
UP_TO_32_BITS = ANY - INT64
MASKS = frozenset((BOOL,))  # no vector register holds bools, so here they stand for masks


class Form(Enum):
    """An instruction's operands, between its destination and its mask."""

    UNARY = auto()  # a register
    BINARY = auto()  # two registers
    WITH_SCALAR = auto()  # a register and a scalar
    SHIFT = auto()  # a register, and a register of signed counts
    SHIFT_BY_SCALAR = auto()  # a register and an int16
    BINARY_INTO = auto()  # as BINARY, and it also reads its destination
    WITH_SCALAR_INTO = auto()  # as WITH_SCALAR, and it also reads its destination
    IRREGULAR = auto()  # anything else. Its `T.simd` function and declaration are hand-written


UNARY, BINARY, WITH_SCALAR, SHIFT, SHIFT_BY_SCALAR, BINARY_INTO, WITH_SCALAR_INTO, IRREGULAR = Form


@dataclass(frozen=True)
class ExactMode:
    """A slower float32 form that keeps subnormals. At 0 ulps, it is also correctly rounded."""

    ulps: int
    leading_fields: tuple[str, ...] = ()  # of its `...SpecificMode`, before the algorithm


@dataclass(frozen=True, eq=False)
class VectorInstruction:
    """A function of `AscendC::Reg`."""

    name: str
    form: Form
    types: Types  # of its first source register
    intrinsic: str = ""  # the `T.simd` function to derive from this row, if any
    meaning: str = ""  # that function's docstring
    _: KW_ONLY
    commutative: bool = False
    bitwise: bool = False  # `T.simd` also applies it to the bits of the types that it lacks
    in_place: bool = False  # though it is IRREGULAR, its destination may be one of its sources
    scalar_form_of: "VectorInstruction | None" = None
    exact: ExactMode | None = None
    software: Types = frozenset()  # as for 64-bit types, the vendor's library makes it a sequence

    def may_overwrite_source(self, result: ElementType) -> bool:
        """Not so in a software sequence, nor where lanes change places or sizes."""
        is_software = result.is_wide or result in self.software
        return (self.form is not IRREGULAR or self.in_place) and not is_software


_Row = VectorInstruction
_ROUNDED = ExactMode(0, ("false",))

# fmt: off
ADD = _Row("Add", BINARY, NUMBERS, "vadd", "`src0 + src1`.", commutative=True)
SUB = _Row("Sub", BINARY, NUMBERS, "vsub", "`src0 - src1`.")
MUL = _Row("Mul", BINARY, NUMBERS - INT8, "vmul", "`src0 * src1`.", commutative=True)
DIV = _Row("Div", BINARY, (INTEGERS - INT8) | IEEE, exact=_ROUNDED, software=INTEGERS)
MAX = _Row("Max", BINARY, NUMBERS, "vmax", "`max(src0, src1)`.", commutative=True)
MIN = _Row("Min", BINARY, NUMBERS, "vmin", "`min(src0, src1)`.", commutative=True)
AND = _Row("And", BINARY, INTEGERS | MASKS, "vand", "`src0 & src1`.", bitwise=True)
OR = _Row("Or", BINARY, INTEGERS | MASKS, "vor", "`src0 | src1`.", bitwise=True)
XOR = _Row("Xor", BINARY, INTEGERS | MASKS, "vxor", "`src0 ^ src1`.", bitwise=True)
SHIFT_LEFT = _Row("ShiftLeft", SHIFT, INTEGERS, "vshl", "`src0 << src1`.")
SHIFT_RIGHT = _Row("ShiftRight", SHIFT, INTEGERS, "vshr", "`src0 >> src1`.")
ABS_SUB = _Row("AbsSub", BINARY, IEEE | {S64}, "vabsdif", "`abs(src0 - src1)`.")
EXP_SUB = _Row("ExpSub", IRREGULAR, IEEE, in_place=True)  # the result is always float32
PRELU = _Row("Prelu", BINARY, IEEE)

ADDS = _Row("Adds", WITH_SCALAR, NUMBERS, "vadds", "`src + scalar`.", scalar_form_of=ADD)
MULS = _Row("Muls", WITH_SCALAR, NUMBERS - INT8 - {BF16}, "vmuls", "`src * scalar`.",
            scalar_form_of=MUL)
MAXS = _Row("Maxs", WITH_SCALAR, NUMBERS, "vmaxs", "`max(src, scalar)`.", scalar_form_of=MAX)
MINS = _Row("Mins", WITH_SCALAR, NUMBERS, "vmins", "`min(src, scalar)`.", scalar_form_of=MIN)
SHIFT_LEFTS = _Row("ShiftLefts", SHIFT_BY_SCALAR, INTEGERS, "vshls", "`src << scalar`.",
                   scalar_form_of=SHIFT_LEFT)
SHIFT_RIGHTS = _Row("ShiftRights", SHIFT_BY_SCALAR, INTEGERS, "vshrs", "`src >> scalar`.",
                    scalar_form_of=SHIFT_RIGHT)
LEAKY_RELU = _Row("LeakyRelu", WITH_SCALAR, IEEE)

ABS = _Row("Abs", UNARY, SIGNED | IEEE, "vabs", "`abs(src)`.")
NEG = _Row("Neg", UNARY, SIGNED | IEEE, "vneg", "`-src`.")
NOT = _Row("Not", UNARY, INTEGERS | IEEE | MASKS, "vnot", "`~src`.", bitwise=True)
RELU = _Row("Relu", UNARY, IEEE | {S32, S64}, "vrelu", "`max(src, 0)`.")
EXP = _Row("Exp", UNARY, IEEE, "vexp", "`exp(src)`.", exact=ExactMode(1))
LN = _Row("Ln", UNARY, IEEE, "vln", "`log(src)`.", exact=ExactMode(1))
SQRT = _Row("Sqrt", UNARY, IEEE, "vsqrt", "`sqrt(src)`.", exact=_ROUNDED)
TRUNCATE = _Row("Truncate", IRREGULAR, FLOATS, in_place=True)

MUL_ADD_DST = _Row("MulAddDst", BINARY_INTO, NUMBERS - INT8, "vmula",
                   "`dst = src0 * src1 + dst`, rounded once.")
MUL_DST_ADD = _Row("MulDstAdd", BINARY_INTO, FLOATS, "vmadd",
                   "`dst = dst * src0 + src1`, rounded once.")
AXPY = _Row("Axpy", WITH_SCALAR_INTO, IEEE | INT64, "vaxpy",
            "`dst = src * scalar + dst`, rounded once.")
# fmt: on
HISTOGRAMS = _Row("Histograms", IRREGULAR, frozenset((U8,)))
UNSQUEEZE = _Row("Unsqueeze", IRREGULAR, INTEGERS - INT64)

# With two destinations: a carry mask and the result, or the low and high words.
ADD_CARRY = _Row("Add", IRREGULAR, INT32)
SUB_CARRY = _Row("Sub", IRREGULAR, INT32)
ADDC = _Row("AddC", IRREGULAR, INT32)
SUBC = _Row("SubC", IRREGULAR, INT32)
MULL = _Row("Mull", IRREGULAR, INT32)

COMPARE = _Row("Compare", IRREGULAR, NUMBERS, in_place=True)
COMPARES = _Row("Compares", IRREGULAR, NUMBERS, in_place=True)
SELECT = _Row("Select", BINARY, NUMBERS | MASKS, bitwise=True)

# A sum of 16-bit integers has 32 bits.
REDUCE = _Row("Reduce", IRREGULAR, (INTEGERS - INT8) | IEEE, in_place=True)
REDUCE_BLOCKS = _Row("ReduceDataBlock", IRREGULAR, INT16 | INT32 | IEEE, in_place=True)
REDUCE_PAIRS = _Row("PairReduceElem", IRREGULAR, IEEE, in_place=True)

MOVE = _Row("Move", IRREGULAR, NUMBERS | MASKS)
DUPLICATE = _Row("Duplicate", IRREGULAR, ANY, in_place=True)
ARANGE = _Row("Arange", IRREGULAR, SIGNED | IEEE)
INTERLEAVE = _Row("Interleave", IRREGULAR, UP_TO_32_BITS | MASKS)
DEINTERLEAVE = _Row("DeInterleave", IRREGULAR, UP_TO_32_BITS | MASKS)
PERMUTE = _Row("Gather", IRREGULAR, UP_TO_32_BITS)
SQUEEZE = _Row("Squeeze", IRREGULAR, (INTEGERS - INT64) | IEEE)
PACK = _Row("Pack", IRREGULAR, (INTEGERS - INT8) | MASKS)
UNPACK = _Row("UnPack", IRREGULAR, (INTEGERS - INT64) | MASKS)
CAST = _Row("Cast", IRREGULAR, ANY - {U64, E8M0})
CREATE_MASK = _Row("CreateMask", IRREGULAR, MASKS)
UPDATE_MASK = _Row("UpdateMask", IRREGULAR, MASKS)

LOAD = _Row("LoadAlign", IRREGULAR, ANY | MASKS)
STORE = _Row("StoreAlign", IRREGULAR, ANY | MASKS)
LOAD_UNALIGNED_PRE = _Row("LoadUnAlignPre", IRREGULAR, ANY)
LOAD_UNALIGNED = _Row("LoadUnAlign", IRREGULAR, ANY)
STORE_UNALIGNED = _Row("StoreUnAlign", IRREGULAR, ANY)
STORE_UNALIGNED_POST = _Row("StoreUnAlignPost", IRREGULAR, ANY)
GATHER = _Row("Gather", IRREGULAR, ANY)
GATHER_BLOCKS = _Row("GatherB", IRREGULAR, ANY)
SCATTER = _Row("Scatter", IRREGULAR, ANY)
BARRIER = _Row("LocalMemBar", IRREGULAR, frozenset())

INSTRUCTIONS = [row for row in globals().values() if isinstance(row, VectorInstruction)]
SCALAR_FORMS = {row.scalar_form_of: row for row in INSTRUCTIONS if row.scalar_form_of}

# The counts of leading lanes that `CreateMask` has a pattern for.
MASK_PATTERNS = {0: "ALLF"} | {count: f"VL{count}" for count in (1, 2, 3, 4, 8, 16, 32, 64, 128)}


@dataclass(frozen=True)
class CastFields:
    """What a `Cast` between two types reads of its trait, besides a layout if sizes differ."""

    saturates: bool
    roundings: tuple[str, ...]


_DIRECTIONS = ("RINT", "ROUND", "FLOOR", "CEIL", "TRUNC")
_EXACT, _CLAMPS = CastFields(False, ()), CastFields(True, ())
_ROUNDS, _BOTH = CastFields(False, _DIRECTIONS), CastFields(True, _DIRECTIONS)

# By source and destination. The vendor's compiler accepts other pairs, and emits nothing for them.
# Its conversions of e8m0 overwrite their source, so they are left out.
CONVERSIONS: dict[tuple[ElementType, ElementType], CastFields] = {
    **{(source, F32): _EXACT for source in (F16, BF16, S16, E4M3, E5M2)},
    **{(source, F16): _EXACT for source in (S8, U8)},
    **dict.fromkeys(((S8, S16), (S8, S32), (S16, S32), (S16, U32), (S32, S64)), _EXACT),
    **dict.fromkeys(((U8, U16), (U8, U32), (U16, U32)), _EXACT),
    **{(source, U8): _CLAMPS for source in (S16, U16, S32, U32)},
    **{(source, target): _CLAMPS for source in (S32, U32) for target in (S16, U16)},
    (S64, S32): _CLAMPS,
    **dict.fromkeys(((F16, S32), (S64, F32), (S32, F32), (S16, F16), (F16, BF16)), _ROUNDS),
    **{(F32, target): _BOTH for target in (BF16, S16, S32, S64)},
    **{(F16, target): _BOTH for target in (S8, U8, S16)},
    **{(BF16, target): _BOTH for target in (F16, S32)},
    **{(F32, target): CastFields(True, ("RINT",)) for target in (E4M3, E5M2)},
    (F32, F16): CastFields(True, (*_DIRECTIONS, "ODD")),
    (BF16, E2M1X2): _ROUNDS,
    (E2M1X2, BF16): _EXACT,
    (F16, S4X2): _BOTH,
    (S16, S4X2): _CLAMPS,
    **{(S4X2, target): _EXACT for target in (F16, BF16, S16)},
    **{(source, HIF8): CastFields(True, ("ROUND", "HYBRID")) for source in (F16, F32)},
    **{(HIF8, target): _EXACT for target in (F16, F32)},
}


def layout_count(source: ElementType, target: ElementType) -> int:
    """How many lanes of the narrower type lie in one lane of the wider."""
    narrow, wide = sorted(4 if type_ in PAIRS else type_.bits for type_ in (source, target))
    return wide // narrow


@dataclass(frozen=True)
class Distribution:
    """How a load or store pairs the lanes of a register with memory.

    Lane i is `slot` bytes wide. Its low `size` bytes pair with the element of that size at
    `(i // repeat) % period * step` from the address. Size 0 serves every type. For example,
    `US_B16` has size 2 and repeat 2, so lanes 0, 1, 2, 3 get elements 0, 0, 1, 1.
    """

    name: str
    size: int
    slot: int
    alignment: int = 32
    repeat: int = 1
    period: int = 256
    step: int = 1
    registers: int = 1  # the second register of a pair starts one element later


def _each(name: str, sizes: tuple[int, ...], widen: int = 1, **fields: int) -> list[Distribution]:
    return [Distribution(f"{name}_B{8 * n}", n, n * widen, **fields) for n in sizes]


# Cheapest first.
LOAD_DISTRIBUTIONS = (
    Distribution("NORM", 0, 1),
    *(Distribution(f"BRC_B{8 * n}", n, n, alignment=n, period=1) for n in (1, 2, 4)),
    *_each("UNPACK", (1, 2, 4), widen=2),
    *_each("UNPACK4", (1,), widen=4),
    Distribution("BLK", 0, 1, period=32),
    *(Distribution(f"E2B_B{8 * n}", n, n, alignment=8 * n, repeat=32 // n) for n in (2, 4)),
    *_each("US", (1, 2), repeat=2),
    *_each("DINTLV", (1, 2, 4), step=2, registers=2),
    *_each("DS", (1, 2), step=2),
)
# `FIRST_ELEMENT` and `INTLV` ignore the mask.
STORE_DISTRIBUTIONS = (
    *_each("NORM", (1, 2, 4)),
    *(Distribution(f"PACK_B{16 * n}", n, 2 * n) for n in (1, 2, 4)),
    Distribution("PACK4_B32", 1, 4),
    *(Distribution(f"FIRST_ELEMENT_B{8 * n}", n, 256, alignment=n) for n in (1, 2, 4)),
    *_each("INTLV", (1, 2, 4), step=2, registers=2),
)
