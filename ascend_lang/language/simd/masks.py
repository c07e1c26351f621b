"""Intrinsics that make and combine masks. A mask has a bit for each byte of a register."""

from typing import Any

from tvm import ir

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, S32, ElementType
from ascend_lang.language.base.value import Value
from ascend_lang.language.simd import operands
from ascend_lang.language.simd.operands import Intrinsic, Operands, computed, described

__all__ = [
    "pand", "pdintlv", "pge", "pintlv", "pnot", "por", "ppack", "psel", "pset", "punpack", "pxor",
    "update_mask",
]  # fmt: skip

_LOW, _HIGH = "Reg::HighLowPart::LOWEST", "Reg::HighLowPart::HIGHEST"
HALVES = {0: _LOW, "LOWER": _LOW, 1: _HIGH, "HIGHER": _HIGH}
_PATTERNS = {f"PAT_{n}": n for n in ("ALL", *isa.MASK_PATTERNS.values(), "M3", "M4", "H", "Q")}


def patterned(unit: ElementType, pattern: str) -> ir.Call:
    return computed(isa.CREATE_MASK, BOOL, [], [unit.c_name, f"Reg::MaskPattern::{pattern}"])


def _from_pattern(name: str) -> Intrinsic:
    def make(elem_width: Any, dist: str = "PAT_ALL") -> Value:
        given = Operands(name)
        unit = given.lane_type(elem_width)
        return Value(patterned(unit, given.choice("pattern", dist, _PATTERNS)))

    return described(make, name, "A fixed pattern of lanes that are `elem_width` bits wide.")


pset, pge = _from_pattern("pset"), _from_pattern("pge")


def update_mask(value: Any, width: Any = 32) -> Value:
    """The first `value` lanes of `width` bits."""
    given = Operands("update_mask")
    count = given.scalar(value, S32)
    return Value(computed(isa.UPDATE_MASK, BOOL, [count], [given.lane_type(width).c_name]))


def _logic(name: str, instruction: isa.VectorInstruction, text: str) -> Intrinsic:
    def apply(src0: Any, src1: Any, mask: Any) -> Value:
        masks = list(map(Operands(name).mask, (src0, src1, mask)))
        return Value(computed(instruction, BOOL, masks))

    return described(apply, name, text)


pand = _logic("pand", isa.AND, "`src0 & src1`, within `mask`.")
por = _logic("por", isa.OR, "`src0 | src1`, within `mask`.")
pxor = _logic("pxor", isa.XOR, "`src0 ^ src1`, within `mask`.")
psel = _logic("psel", isa.SELECT, "`src0` within `mask`, and `src1` outside it.")


def pnot(src: Any, mask: Any) -> Value:
    """`~src`, within `mask`."""
    return Value(computed(isa.NOT, BOOL, list(map(Operands("pnot").mask, (src, mask)))))


def _repack(name: str, instruction: isa.VectorInstruction, text: str) -> Intrinsic:
    def apply(src: Any, part: Any = 0) -> Value:
        given = Operands(name)
        half = given.choice("part", part, HALVES)
        return Value(computed(instruction, BOOL, [given.mask(src)], [half]))

    return described(apply, name, text)


ppack = _repack("ppack", isa.PACK, "The even bits, gathered into one half.")
punpack = _repack("punpack", isa.UNPACK, "One half, spread over the even bits.")


def _interleaving(name: str, instruction: isa.VectorInstruction, text: str) -> Intrinsic:
    def apply(src0: Any, src1: Any, width: Any = 32) -> tuple[Value, Value]:
        given = Operands(name)
        masks = [given.mask(src0), given.mask(src1)]
        template = [given.lane_type(width).c_name]
        return operands.computed_pair(instruction, [BOOL, BOOL], masks, template)

    return described(apply, name, text)


pintlv = _interleaving(
    "pintlv", isa.INTERLEAVE, "`vintlv` for masks of lanes that are `width` bits wide."
)
pdintlv = _interleaving("pdintlv", isa.DEINTERLEAVE, "The inverse of `pintlv`.")
