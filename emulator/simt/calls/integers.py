"""Integer maths and bit counting."""

import functools
from typing import Any

import numpy as np

from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.numerics.integers import high_product
from ascend_lang.emulator.ops.registry import Instruction, Table, VendorCall
from ascend_lang.emulator.ops.scalar.functions import check_extreme
from ascend_lang.emulator.semantics import operators
from ascend_lang.emulator.simt import checked
from ascend_lang.emulator.simt.calls.elementwise import define, elementwise
from ascend_lang.emulator.simt.lanes import bits_of
from ascend_lang.hardware.dtypes import S32, S64, U32, U64

table = Table("", CodeContext.SIMT)


@table.define("max min", "(T x, T y) -> T")
def _extreme(call: VendorCall) -> Instruction:
    check_extreme(call)
    return elementwise(np.maximum if call.name == "max" else np.minimum)


@table.define("labs llabs", "(int64_t x) -> int64_t")
def _magnitude(call: VendorCall) -> Instruction:
    return Instruction(functools.partial(checked.apply, operators.unary("abs", S64)))


def _ones(bits: Any) -> Any:
    return np.bitwise_count(bits).astype(np.int32)


def _leading_zeros(x: Any) -> Any:
    bits, width = bits_of(x), 8 * x.dtype.itemsize
    for shift in (1, 2, 4, 8, 16, 32):
        bits = bits | bits >> shift % width
    return width - _ones(bits)


def _first_one(x: Any) -> Any:
    bits = bits_of(x)
    return _ones(bits ^ (bits - 1)) * (bits != 0)


def _reversed(x: Any) -> Any:
    width = 8 * x.dtype.itemsize
    return sum(((x >> bit & 1) << width - 1 - bit for bit in range(width)), x.dtype.type(0))


_COUNTS = {
    "__popc": (_ones, (U32, U64)),
    "__clz": (_leading_zeros, (S32, S64)),
    "__ffs": (_first_one, (S32, S64)),
    "__brev": (_reversed, (U32, U64)),
}


@table.define("__popc __clz __ffs", "(T x) -> int32_t")
@table.define("__brev", "(T x) -> T")
def _count(call: VendorCall) -> Instruction:
    function, allowed = _COUNTS[call.name]
    call.element(allowed)
    return elementwise(function)


define(table, "(int32_t x, int32_t y) -> int32_t", {"__mulhi": high_product})
define(
    table,
    "(uint32_t x, uint32_t y) -> uint32_t",
    {"__umulhi": high_product, "umax": np.maximum, "umin": np.minimum},
)
define(
    table,
    "(int64_t x, int64_t y) -> int64_t",
    {"__mul64hi": high_product, "llmax": np.maximum, "llmin": np.minimum},
)
define(
    table,
    "(uint64_t x, uint64_t y) -> uint64_t",
    {"__umul64hi": high_product, "ullmax": np.maximum, "ullmin": np.minimum},
)
