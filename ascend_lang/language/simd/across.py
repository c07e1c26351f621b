"""Intrinsics that fill a register, or move and combine its lanes."""

from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import UNSIGNED_OF_BYTES, ElementType
from ascend_lang.language.base.value import Value, scalar_dtype
from ascend_lang.language.simd import operands
from ascend_lang.language.simd.masks import HALVES, patterned
from ascend_lang.language.simd.operands import ZEROING, Operands, computed, viewed
from ascend_lang.tir_passes.ir.values import element_type

__all__ = [
    "vcadd", "vcgadd", "vcgmax", "vcgmin", "vci", "vcmax", "vcmin", "vcpadd", "vdintlv", "vdup",
    "vdupv", "vintlv", "vpack", "vselr", "vsqz", "vunpack", "vusqz",
]  # fmt: skip

_ORDERS = {"INC_ORDER": "INCREASE_ORDER", "DEC_ORDER": "DECREASE_ORDER"}


def _uniform(element: ElementType, scalar: ir.Expr) -> ir.Expr:
    if isinstance(scalar, tirx.IntImm | tirx.FloatImm) and not element.is_wide:
        return tirx.Broadcast(scalar, element.lanes)
    return computed(isa.DUPLICATE, element, [scalar])


def vdup(src: Any, dtype_str: Any, mask: Any = None, mode: str = ZEROING) -> Value:
    """A scalar in every active lane."""
    given, element = Operands("vdup"), scalar_dtype(dtype_str).element
    given.check_type(element, isa.NUMBERS | isa.FP8)
    scalar, active = given.scalar(src, element), given.mask(mask)
    if mask is None:
        return given.in_mode(_uniform(element, scalar), mode, active)
    return given.in_mode(computed(isa.DUPLICATE, element, [scalar, active]), mode, active)


def vdupv(src: Any, mask: Any = None, pos: str = "POS_LOWEST", mode: str = ZEROING) -> Value:
    """The first or last lane of `src` in every active lane."""
    given = Operands("vdupv")
    source, active = given.register(src), given.mask(mask)
    element = element_type(source)
    if given.choice("position", pos, {"POS_LOWEST": False, "POS_HIGHEST": True}):
        # The vendor documents `Duplicate` for the first lane only.
        given.check_type(element, isa.PERMUTE.types)
        unit = element.unsigned
        last = _uniform(unit, given.scalar(unit.lanes - 1, unit))
        source = computed(isa.PERMUTE, element, [source, last])
        if mask is None:
            return given.in_mode(source, mode, active)
    return given.in_mode(computed(isa.DUPLICATE, element, [source, active]), mode, active)


def vci(index: Any, dtype_str: Any, order: str = "INC_ORDER") -> Value:
    """`index`, `index + 1` and so on, or the same lanes in reverse."""
    given, element = Operands("vci"), scalar_dtype(dtype_str).element
    counted = element.signed if element.is_integer else element
    given.check_type(counted, isa.ARANGE.types)
    template = [counted.c_name, f"Reg::IndexOrder::{given.choice('order', order, _ORDERS)}"]
    ramp = computed(isa.ARANGE, counted, [given.scalar(index, counted)], template)
    return Value(viewed(ramp, element))


def _reduce(
    name: str, instruction: isa.VectorInstruction, kind: str, src: Any, mask: Any, mode: str
) -> Value:
    given = Operands(name)
    source = given.register(src, instruction.types)
    element = element_type(source)
    if instruction is isa.REDUCE and kind == "SUM" and element in isa.INT16:
        element = element.resized(4)
    if instruction is isa.REDUCE_PAIRS:
        enumeration, written = "PairReduce", "H"  # the pattern of the lanes that hold the result
    elif instruction is isa.REDUCE_BLOCKS:
        enumeration, written = "ReduceType", "VL8"
    else:
        enumeration, written = "ReduceType", "VL1" if kind == "SUM" else "VL2"
    args, template = [source, given.mask(mask)], [f"Reg::{enumeration}::{kind}"]
    result = computed(instruction, element, args, template)
    return given.in_mode(result, mode, patterned(element, written))


def vcadd(src: Any, mask: Any = None, mode: str = ZEROING) -> Value:
    """The sum of the active lanes, in lane 0."""
    return _reduce("vcadd", isa.REDUCE, "SUM", src, mask, mode)


def vcmax(src: Any, mask: Any = None, mode: str = ZEROING) -> Value:
    """The maximum of the active lanes in lane 0, and its index in lane 1."""
    return _reduce("vcmax", isa.REDUCE, "MAX", src, mask, mode)


def vcmin(src: Any, mask: Any = None, mode: str = ZEROING) -> Value:
    """The minimum of the active lanes in lane 0, and its index in lane 1."""
    return _reduce("vcmin", isa.REDUCE, "MIN", src, mask, mode)


def vcgadd(src: Any, mask: Any = None, mode: str = ZEROING) -> Value:
    """The sum of the active lanes of each block, in the first 8 lanes."""
    return _reduce("vcgadd", isa.REDUCE_BLOCKS, "SUM", src, mask, mode)


def vcgmax(src: Any, mask: Any = None, mode: str = ZEROING) -> Value:
    """The maximum of the active lanes of each block, in the first 8 lanes."""
    return _reduce("vcgmax", isa.REDUCE_BLOCKS, "MAX", src, mask, mode)


def vcgmin(src: Any, mask: Any = None, mode: str = ZEROING) -> Value:
    """The minimum of the active lanes of each block, in the first 8 lanes."""
    return _reduce("vcgmin", isa.REDUCE_BLOCKS, "MIN", src, mask, mode)


def vcpadd(src: Any, mask: Any = None, mode: str = ZEROING) -> Value:
    """The sum of the active lanes of each pair, in the lower half."""
    return _reduce("vcpadd", isa.REDUCE_PAIRS, "SUM", src, mask, mode)


def _interleave(name: str, instruction: isa.VectorInstruction, *values: Any) -> tuple[Value, Value]:
    sources = Operands(name).registers(instruction.types, *values)
    return operands.computed_pair(instruction, [element_type(sources[0])] * 2, sources)


def vintlv(src0: Any, src1: Any) -> tuple[Value, Value]:
    """The two halves of src0[0], src1[0], src0[1], ..."""
    return _interleave("vintlv", isa.INTERLEAVE, src0, src1)


def vdintlv(src0: Any, src1: Any) -> tuple[Value, Value]:
    """The even lanes of both sources, and the odd ones."""
    return _interleave("vdintlv", isa.DEINTERLEAVE, src0, src1)


def vselr(src: Any, index: Any) -> Value:
    """Lane i is `src[index[i]]`."""
    given = Operands("vselr")
    source = given.register(src, isa.PERMUTE.types)
    element = element_type(source)
    indices = given.integers_as(index, element.unsigned)
    return Value(computed(isa.PERMUTE, element, [source, indices]))


def vpack(src: Any, part: Any = 0) -> Value:
    """The low half of each lane, packed into one half of the register."""
    given = Operands("vpack")
    source = given.register(src, isa.INT16 | isa.INT32)
    wide = element_type(source)
    narrow = UNSIGNED_OF_BYTES[wide.bytes // 2]
    template = [narrow.c_name, wide.c_name, given.choice("part", part, HALVES)]
    packed = computed(isa.PACK, narrow, [source], template)
    return Value(viewed(packed, wide.resized(narrow.bytes)))


def vunpack(src: Any, part: Any = 0) -> Value:
    """One half of the register, with each lane extended to twice its width."""
    given = Operands("vunpack")
    source = given.register(src, isa.INT8 | isa.INT16)
    narrow = element_type(source)
    wide = narrow.resized(2 * narrow.bytes)
    template = [wide.c_name, narrow.c_name, given.choice("part", part, HALVES)]
    return Value(computed(isa.UNPACK, wide, [source], template))


def vsqz(src: Any, mask: Any = None, mode: str = "MODE_STORED") -> Value:
    """The active lanes, moved to the front. The rest are 0, in either mode."""
    given = Operands("vsqz")
    given.choice("mode", mode, dict.fromkeys(("MODE_STORED", "MODE_NO_STORED")))
    source = given.register(src, isa.UP_TO_32_BITS)
    bits = operands.bits_of(source)
    squeezed = computed(isa.SQUEEZE, element_type(bits), [bits, given.mask(mask)])
    return Value(viewed(squeezed, element_type(source)))


def vusqz(mask: Any, dtype: Any = "int32") -> Value:
    """Lane i counts the active lanes below it."""
    given, element = Operands("vusqz"), scalar_dtype(dtype).element
    given.check_type(element, isa.UNSQUEEZE.types)
    zero = _uniform(element, given.scalar(0, element))
    return Value(computed(isa.UNSQUEEZE, element, [zero, given.mask(mask)], accumulates=True))
