"""The scalar unit's functions of numbers: bit counts, extremes, roots and conversions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.machine import Core
from ascend_lang.emulator.numerics.elements import (
    E1M2X2,
    HALF_AND_FLOAT,
    HIF8,
    INTEGERS_FROM_16_BITS,
    SIGNED,
)
from ascend_lang.emulator.numerics.formats import Conversion, convert
from ascend_lang.emulator.ops.overloads import Instruction, Table, VendorCall
from ascend_lang.emulator.ops.register.casts import CASTS, rounding_for
from ascend_lang.emulator.scalars import is_ever_true, lift
from ascend_lang.emulator.semantics import operators
from ascend_lang.hardware.dtypes import (
    BF16,
    E2M1X2,
    E4M3,
    E5M2,
    F16,
    F32,
    S32,
    U8,
    U32,
    U64,
    ElementType,
)

table = Table("", CodeContext.SCALAR, partial=True)
extremes = Table("", CodeContext.SCALAR)

_WORD = (1 << 64) - 1


def on_scalars(function: Callable[..., Any], element: ElementType) -> Callable[..., Any]:
    """A function of arrays, made into one of the scalars that programs hold."""

    def apply(*values: Any) -> Any:
        result = function(*(np.array([value], element.numpy) for value in values))[0]
        return int(result) if isinstance(result, np.integer) else result

    return apply


def _applying(function: Callable[..., Any]) -> Instruction:
    return Instruction(lambda core, *operands: lift(function, *operands))


def _lowest_one(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def _repeats_of_sign(number: int) -> int:
    """How many bits after the sign bit equal it, or -1 if all do."""
    return -1 if number in (0, -1) else 63 - max(number, ~number).bit_length()


_OF_BITS = "(uint64_t bits) -> int64_t"
_LEADING_ZEROS = _applying(lambda bits: 64 - bits.bit_length())
table.add(
    "AscendC::CountLeadingZero AscendC::ScalarCountLeadingZero asc_clz clz",
    _OF_BITS,
    _LEADING_ZEROS,
)
table.add("asc_popc bcnt1", _OF_BITS, _applying(int.bit_count))
table.add("asc_zero_bits_cnt bcnt0", _OF_BITS, _applying(lambda bits: 64 - bits.bit_count()))
table.add("asc_ffs sff1", _OF_BITS, _applying(_lowest_one))
table.add("asc_ffz sff0", _OF_BITS, _applying(lambda bits: _lowest_one(bits ^ _WORD)))
table.add(
    "AscendC::CountBitsCntSameAsSignBit asc_sflbits sflbits",
    "(int64_t number) -> int64_t",
    _applying(_repeats_of_sign),
)
_ON_ONE_BIT = "(uint64_t bits, int64_t index) -> uint64_t"
table.add("asc_set_nthbit sbitset1", _ON_ONE_BIT, _applying(lambda bits, n: bits | 1 << n % 64))
table.add(
    "asc_clear_nthbit sbitset0", _ON_ONE_BIT, _applying(lambda bits, n: bits & ~(1 << n % 64))
)


@table.define("AscendC::GetBitCount AscendC::ScalarGetCountOfValue", "<int bit>" + _OF_BITS)
@table.define("AscendC::GetSFFValue AscendC::ScalarGetSFFValue", "<int bit>" + _OF_BITS)
def _of_ones_or_zeros(call: VendorCall) -> Instruction:
    if call["bit"] not in (0, 1):
        call.refuse(f"looks for bits that are 0 or 1, not {call['bit']}")
    function = _lowest_one if "SFF" in call.name else int.bit_count
    flip = 0 if call["bit"] else _WORD
    return _applying(lambda bits: function(bits ^ flip))


@table.define("AscendC::GetUintDivMagicAndShift", "<T>(out T magic, out T shift, T divisor)")
def _division_constants(call: VendorCall) -> Instruction:
    """Those that make `x / divisor` equal `(x + high half of x * magic) >> shift`."""
    bits = call.element((U32, U64)).bits

    def shift_of(divisor: int) -> int:
        return max(divisor - 1, 0).bit_length()

    def magic_of(divisor: int) -> int:
        excess = (1 << shift_of(divisor)) - divisor
        return (excess << bits) // divisor + 1 if divisor else 0

    def run(core: Core, divisor: Any) -> tuple[Any, Any]:
        # The 64-bit form divides bit by bit, which gives 0 for a divisor of 0.
        if bits == 32 and is_ever_true(divisor == 0):
            core.report(Fault("undefined-behaviour", f"`{call.name}` divides by zero"))
        return lift(magic_of, divisor), lift(shift_of, divisor)

    return Instruction(run)


def check_extreme(call: VendorCall) -> None:
    """`max` and `min` take two integers of one type, in scalar code as in threads."""
    call.element((U8, *INTEGERS_FROM_16_BITS))
    first, second = (operand.type for operand in call.operands.values())
    if first != second:
        call.refuse(f"is ambiguous for {first} and {second}; cast one of them")


@extremes.define("max min", "(T x, T y) -> T")
def _extreme(call: VendorCall) -> Instruction:
    if not call.element().is_integer:
        call.refuse("of floats is not emulated in scalar code; Std::min and Std::max are", True)
    check_extreme(call)
    return _applying(max if call.name == "max" else min)


@table.define("AscendC::Std::sqrt sqrt", "<T>(T x) -> T")
def _root(call: VendorCall) -> Instruction:
    if call.element() is not F32:
        call.refuse("is only emulated for float", unsupported=True)
    return _applying(on_scalars(np.sqrt, F32))


@table.define("AscendC::Std::abs abs", "<T>(T x) -> T")
def _magnitude(call: VendorCall) -> Instruction:
    if call.element() not in (*SIGNED, *HALF_AND_FLOAT):
        call.refuse("is only emulated for signed integers, half and float", unsupported=True)
    operation = operators.unary("abs", call.element())
    return Instruction(lambda core, x: core.operate(operation, x))


def _converting(conversion: Conversion) -> Instruction:
    return _applying(on_scalars(lambda x: convert(conversion, x), conversion.source))


@table.define("AscendC::Cast AscendC::ScalarCast", "<T, U, RoundMode round>(T x) -> U")
def _rounding_cast(call: VendorCall) -> Instruction:
    call.element((F32,))
    target = call.element((F16, S32), "U")
    rounding = rounding_for(call, CASTS[F32, target], call["round"], f"to {target.c_name}")
    return _converting(Conversion(F32, target, rounding, saturate=target is S32))


@table.define("AscendC::Cast AscendC::ToFloat", "<T>(T x) -> float")
def _to_float(call: VendorCall) -> Instruction:
    """Of a pair of 4-bit floats, it takes the first."""
    return _converting(Conversion(call.element((BF16, E4M3, E5M2, HIF8, E2M1X2, E1M2X2)), F32))


table.add("AscendC::ToBfloat16", "(float x) -> bfloat16_t", _converting(Conversion(F32, BF16)))
