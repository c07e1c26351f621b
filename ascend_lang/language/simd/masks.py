"""Intrinsics that make and combine masks. A mask has a bit for each byte of a register."""

from typing import Any

from tvm import ir

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, S32, ElementType
from ascend_lang.language.base.value import Value
from ascend_lang.language.simd import operands
from ascend_lang.language.simd.operands import Operands, computed

__all__ = [
    "pand", "pdintlv", "pge", "pintlv", "pnot", "por", "ppack", "psel", "pset", "punpack", "pxor",
    "update_mask",
]  # fmt: skip

_LOW, _HIGH = "Reg::HighLowPart::LOWEST", "Reg::HighLowPart::HIGHEST"
HALVES = {0: _LOW, "LOWER": _LOW, 1: _HIGH, "HIGHER": _HIGH}
_PATTERNS = {f"PAT_{n}": n for n in ("ALL", *isa.MASK_PATTERNS.values(), "M3", "M4", "H", "Q")}


def patterned(unit: ElementType, pattern: str) -> ir.Call:
    return computed(isa.CREATE_MASK, BOOL, [], [unit.c_name, f"Reg::MaskPattern::{pattern}"])


def _from_pattern(name: str, width: Any, pattern: str) -> Value:
    given = Operands(name)
    return Value(patterned(given.lane_type(width), given.choice("pattern", pattern, _PATTERNS)))


def pset(elem_width: Any, dist: str = "PAT_ALL") -> Value:
    """A fixed pattern of lanes that are `elem_width` bits wide."""
    return _from_pattern("pset", elem_width, dist)


def pge(elem_width: Any, dist: str = "PAT_ALL") -> Value:
    """The same as `pset`."""
    return _from_pattern("pge", elem_width, dist)


def update_mask(value: Any, width: Any = 32) -> Value:
    """The first `value` lanes of `width` bits."""
    given = Operands("update_mask")
    count = given.scalar(value, S32)
    return Value(computed(isa.UPDATE_MASK, BOOL, [count], [given.lane_type(width).c_name]))


def _logic(name: str, instruction: isa.VectorInstruction, *masks: Any) -> Value:
    return Value(computed(instruction, BOOL, list(map(Operands(name).mask, masks))))


def pand(src0: Any, src1: Any, mask: Any) -> Value:
    """`src0 & src1`, within `mask`."""
    return _logic("pand", isa.AND, src0, src1, mask)


def por(src0: Any, src1: Any, mask: Any) -> Value:
    """`src0 | src1`, within `mask`."""
    return _logic("por", isa.OR, src0, src1, mask)


def pxor(src0: Any, src1: Any, mask: Any) -> Value:
    """`src0 ^ src1`, within `mask`."""
    return _logic("pxor", isa.XOR, src0, src1, mask)


def psel(src0: Any, src1: Any, mask: Any) -> Value:
    """`src0` within `mask`, and `src1` outside it."""
    return _logic("psel", isa.SELECT, src0, src1, mask)


def pnot(src: Any, mask: Any) -> Value:
    """`~src`, within `mask`."""
    return _logic("pnot", isa.NOT, src, mask)


def _repack(name: str, instruction: isa.VectorInstruction, src: Any, part: Any) -> Value:
    given = Operands(name)
    half = given.choice("part", part, HALVES)
    return Value(computed(instruction, BOOL, [given.mask(src)], [half]))


def ppack(src: Any, part: Any = 0) -> Value:
    """The even bits, gathered into one half."""
    return _repack("ppack", isa.PACK, src, part)


def punpack(src: Any, part: Any = 0) -> Value:
    """One half, spread over the even bits."""
    return _repack("punpack", isa.UNPACK, src, part)


def _interleave(
    name: str, instruction: isa.VectorInstruction, src0: Any, src1: Any, width: Any
) -> tuple[Value, Value]:
    given = Operands(name)
    masks = [given.mask(src0), given.mask(src1)]
    return operands.computed_pair(instruction, [BOOL, BOOL], masks, [given.lane_type(width).c_name])


def pintlv(src0: Any, src1: Any, width: Any = 32) -> tuple[Value, Value]:
    """`vintlv` for masks of lanes that are `width` bits wide."""
    return _interleave("pintlv", isa.INTERLEAVE, src0, src1, width)


def pdintlv(src0: Any, src1: Any, width: Any = 32) -> tuple[Value, Value]:
    """The inverse of `pintlv`."""
    return _interleave("pdintlv", isa.DEINTERLEAVE, src0, src1, width)
