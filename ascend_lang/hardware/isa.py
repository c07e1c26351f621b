"""The compiler's table of vector instructions, from the vendor's documentation and headers.

Data only. Legalisation and `T.simd` derive from it. The emulator keeps a table of its own, and a
test compares the two. An instruction whose types are not listed here is never emitted.
"""

from collections.abc import Iterable
from dataclasses import dataclass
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
ANY = NUMBERS | FP8 | {E8M0, E2M1X2}
UP_TO_32_BITS = ANY - INT64
MASKS = frozenset((BOOL,))  # no vector register holds bools, so here they stand for masks

SIGNED_OF_BYTES = {1: S8, 2: S16, 4: S32, 8: S64}
UNSIGNED_OF_BYTES = {1: U8, 2: U16, 4: U32, 8: U64}


class Form(Enum):
    """The operands that follow the destination. All but `OTHER` end in a mask."""

    UNARY = auto()  # a register
    BINARY = auto()  # two registers
    WITH_SCALAR = auto()  # a register and a scalar
    ACROSS = auto()  # a register, whose lanes are combined
    OTHER = auto()


@dataclass(frozen=True, eq=False)
class Instruction:
    """A function of `AscendC::Reg`. `types` are those of its first source register."""

    name: str
    form: Form
    types: Types
    software: Types  # the types for which the vendor's library expands it into a sequence


INSTRUCTIONS: list[Instruction] = []


def _row(name: str, form: Form, types: Types, software: Iterable[ElementType] = ()) -> Instruction:
    INSTRUCTIONS.append(Instruction(name, form, types, types & (INT64 | frozenset(software))))
    return INSTRUCTIONS[-1]


ADD = _row("Add", Form.BINARY, NUMBERS)
SUB = _row("Sub", Form.BINARY, NUMBERS)
MUL = _row("Mul", Form.BINARY, NUMBERS - INT8)
DIV = _row("Div", Form.BINARY, (INTEGERS - INT8) | IEEE, software=INTEGERS)
MAX = _row("Max", Form.BINARY, NUMBERS)
MIN = _row("Min", Form.BINARY, NUMBERS)
AND = _row("And", Form.BINARY, INTEGERS | MASKS)
OR = _row("Or", Form.BINARY, INTEGERS | MASKS)
XOR = _row("Xor", Form.BINARY, INTEGERS | MASKS)
SHIFT_LEFT = _row("ShiftLeft", Form.BINARY, INTEGERS)
SHIFT_RIGHT = _row("ShiftRight", Form.BINARY, INTEGERS)
ABS_SUB = _row("AbsSub", Form.BINARY, IEEE | {S64})
EXP_SUB = _row("ExpSub", Form.BINARY, IEEE)  # the result is always float32
PRELU = _row("Prelu", Form.BINARY, IEEE)

ADDS = _row("Adds", Form.WITH_SCALAR, NUMBERS)
MULS = _row("Muls", Form.WITH_SCALAR, NUMBERS - INT8 - {BF16})
MAXS = _row("Maxs", Form.WITH_SCALAR, NUMBERS)
MINS = _row("Mins", Form.WITH_SCALAR, NUMBERS)
SHIFT_LEFTS = _row("ShiftLefts", Form.WITH_SCALAR, INTEGERS)
SHIFT_RIGHTS = _row("ShiftRights", Form.WITH_SCALAR, INTEGERS)
LEAKY_RELU = _row("LeakyRelu", Form.WITH_SCALAR, IEEE)

ABS = _row("Abs", Form.UNARY, SIGNED | IEEE)
NEG = _row("Neg", Form.UNARY, SIGNED | IEEE)
NOT = _row("Not", Form.UNARY, INTEGERS | IEEE | MASKS)
RELU = _row("Relu", Form.UNARY, IEEE | {S32, S64})
EXP = _row("Exp", Form.UNARY, IEEE)
LN = _row("Ln", Form.UNARY, IEEE)
SQRT = _row("Sqrt", Form.UNARY, IEEE)
TRUNCATE = _row("Truncate", Form.UNARY, FLOATS)

# These also read their destination d.
MUL_ADD_DST = _row("MulAddDst", Form.BINARY, NUMBERS - INT8)  # a * b + d
MUL_DST_ADD = _row("MulDstAdd", Form.BINARY, FLOATS)  # d * a + b
AXPY = _row("Axpy", Form.WITH_SCALAR, IEEE | INT64)  # a * scalar + d
HISTOGRAMS = _row("Histograms", Form.OTHER, frozenset((U8,)))
UNSQUEEZE = _row("Unsqueeze", Form.OTHER, INTEGERS - INT64)

# With two destinations: a carry mask and the result, or the low and high words.
ADD_CARRY = _row("Add", Form.OTHER, INT32)
SUB_CARRY = _row("Sub", Form.OTHER, INT32)
ADDC = _row("AddC", Form.OTHER, INT32)
SUBC = _row("SubC", Form.OTHER, INT32)
MULL = _row("Mull", Form.OTHER, INT32)

COMPARE = _row("Compare", Form.BINARY, NUMBERS)
COMPARES = _row("Compares", Form.WITH_SCALAR, NUMBERS)
SELECT = _row("Select", Form.BINARY, NUMBERS | MASKS)

REDUCE = _row("Reduce", Form.ACROSS, (INTEGERS - INT8) | IEEE)  # sums of 16-bit integers widen
REDUCE_BLOCKS = _row("ReduceDataBlock", Form.ACROSS, INT16 | INT32 | IEEE)
REDUCE_PAIRS = _row("PairReduceElem", Form.ACROSS, IEEE)

MOVE = _row("Move", Form.OTHER, NUMBERS | MASKS)
DUPLICATE = _row("Duplicate", Form.OTHER, ANY)
ARANGE = _row("Arange", Form.OTHER, SIGNED | IEEE)
INTERLEAVE = _row("Interleave", Form.OTHER, UP_TO_32_BITS | MASKS)
DEINTERLEAVE = _row("DeInterleave", Form.OTHER, UP_TO_32_BITS | MASKS)
PERMUTE = _row("Gather", Form.OTHER, UP_TO_32_BITS)
SQUEEZE = _row("Squeeze", Form.OTHER, (INTEGERS - INT64) | IEEE)
PACK = _row("Pack", Form.OTHER, (INTEGERS - INT8) | MASKS)
UNPACK = _row("UnPack", Form.OTHER, (INTEGERS - INT64) | MASKS)
CAST = _row("Cast", Form.OTHER, ANY - {U64, E8M0})
CREATE_MASK = _row("CreateMask", Form.OTHER, MASKS)
UPDATE_MASK = _row("UpdateMask", Form.OTHER, MASKS)

LOAD = _row("LoadAlign", Form.OTHER, ANY | MASKS)
STORE = _row("StoreAlign", Form.OTHER, ANY | MASKS)
LOAD_UNALIGNED_PRE = _row("LoadUnAlignPre", Form.OTHER, ANY)
LOAD_UNALIGNED = _row("LoadUnAlign", Form.OTHER, ANY)
STORE_UNALIGNED = _row("StoreUnAlign", Form.OTHER, ANY)
STORE_UNALIGNED_POST = _row("StoreUnAlignPost", Form.OTHER, ANY)
GATHER = _row("Gather", Form.OTHER, ANY)
GATHER_BLOCKS = _row("GatherB", Form.OTHER, ANY)
SCATTER = _row("Scatter", Form.OTHER, ANY)
BARRIER = _row("LocalMemBar", Form.OTHER, frozenset())

SCALAR_FORMS = {
    ADD: ADDS,
    MUL: MULS,
    MAX: MAXS,
    MIN: MINS,
    SHIFT_LEFT: SHIFT_LEFTS,
    SHIFT_RIGHT: SHIFT_RIGHTS,
    COMPARE: COMPARES,
}
COMMUTATIVE = frozenset((ADD, MUL, MAX, MIN))

# The counts of leading lanes that `CreateMask` has a pattern for.
MASK_PATTERNS = {0: "ALLF"} | {count: f"VL{count}" for count in (1, 2, 3, 4, 8, 16, 32, 64, 128)}


@dataclass(frozen=True)
class Precision:
    """A slower, more exact form of an instruction, as a `...SpecificMode` and its fields."""

    name: str
    c_type: str
    fields: tuple[str, ...]


# These keep subnormals. Division and the square root are also correctly rounded.
EXACT_FORMS = {
    DIV: Precision("ExactDiv", "DivSpecificMode", ("false", "DivAlgo::PRECISION_0ULP_FTZ_FALSE")),
    EXP: Precision("ExactExp", "ExpSpecificMode", ("ExpAlgo::PRECISION_1ULP_FTZ_FALSE",)),
    LN: Precision("ExactLn", "LnSpecificMode", ("LnAlgo::PRECISION_1ULP_FTZ_FALSE",)),
    SQRT: Precision(
        "ExactSqrt", "SqrtSpecificMode", ("false", "SqrtAlgo::PRECISION_0ULP_FTZ_FALSE")
    ),
}


@dataclass(frozen=True)
class Conversion:
    """The fields that a `Cast` between two types takes. It has a layout if their sizes differ."""

    saturates: bool
    roundings: tuple[str, ...]


_FIVE = ("RINT", "ROUND", "FLOOR", "CEIL", "TRUNC")
_EXACT, _CLAMPS = Conversion(False, ()), Conversion(True, ())
_ROUNDS, _BOTH = Conversion(False, _FIVE), Conversion(True, _FIVE)

# By source and destination. The vendor's compiler accepts other pairs, and emits nothing for them.
# Its conversions of e8m0 overwrite their source, so they are left out.
CONVERSIONS: dict[tuple[ElementType, ElementType], Conversion] = {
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
    **{(F32, target): Conversion(True, ("RINT",)) for target in (E4M3, E5M2)},
    (F32, F16): Conversion(True, (*_FIVE, "ODD")),
    (BF16, E2M1X2): _ROUNDS,
    (E2M1X2, BF16): _EXACT,
}


def layout_count(source: ElementType, target: ElementType) -> int:
    """How many lanes of the narrower type lie in one lane of the wider."""
    narrow, wide = sorted(4 if type_ is E2M1X2 else type_.bits for type_ in (source, target))
    return wide // narrow


@dataclass(frozen=True)
class Distribution:
    """How a load or store pairs the lanes of a register with memory.

    Lane i is `slot` bytes wide. Its low `size` bytes pair with the element of that size at
    `(i // repeat) % period * step` from the address. Size 0 serves every type.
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
