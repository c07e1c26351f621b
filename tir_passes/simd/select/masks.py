"""Masks: vectors of bools, and the mask registers that hold them.

A mask register has a bit for each byte of a vector register. So a mask, like a vector, needs
several registers when it governs elements that are wider than a lane's slot.
"""

from collections.abc import Sequence

from tvm import ir, tirx

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, ElementType
from ascend_lang.hardware.programming_model import REGISTER_BYTES
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.values import as_index, known_int
from ascend_lang.tir_passes.simd.allocate.program import Operand
from ascend_lang.tir_passes.simd.select.builder import Builder

Parts = tuple[Operand, ...]


class Mask:
    """A mask that instructions computed. Part p holds lanes p, p + len(parts), and so on."""

    element = BOOL
    number = None  # as for a vector that holds no constant

    def __init__(self, code: Builder, lanes: int, parts: Sequence[Operand]) -> None:
        self.code = code
        self.lanes = lanes
        self.parts = tuple(parts)

    @property
    def slot(self) -> int:
        return REGISTER_BYTES // self.lanes

    @property
    def is_full(self) -> bool:
        return False

    @property
    def reach(self) -> int:
        """No lane from this one on is set."""
        return self.lanes

    def governing(self, element: ElementType) -> Parts:
        """One register for each part of a vector of `element`."""
        parts, count = self.parts, max(element.bytes // self.slot, 1)
        while len(parts) < count:
            pairs = [self._split(part, self.slot * len(parts)) for part in parts]
            parts = (*(even for even, _ in pairs), *(odd for _, odd in pairs))
        while len(parts) > count:
            half = len(parts) // 2
            pairs = list(zip(parts[:half], parts[half:], strict=True))
            parts = tuple(self._join(even, odd, self.slot * half) for even, odd in pairs)
        return parts

    def _weave(self, instruction: isa.Instruction, width: int, a: Operand, b: Operand) -> Parts:
        unit = isa.UNSIGNED_OF_BYTES[width].c_name
        return self.code.compute(instruction, [BOOL, BOOL], [a, b], [unit])

    def _split(self, part: Operand, width: int) -> tuple[Operand, Operand]:
        doubled = self._weave(isa.INTERLEAVE, 2 * width, part, part)
        return part, self._weave(isa.DEINTERLEAVE, width, *doubled)[1]

    def _join(self, even: Operand, odd: Operand, width: int) -> Operand:
        woven = self._weave(isa.INTERLEAVE, width, even, odd)
        return self._weave(isa.DEINTERLEAVE, 2 * width, *woven)[0]

    def _logic(self, instruction: isa.Instruction, *others: "Mask") -> "Mask":
        count = max(len(mask.parts) for mask in (self, *others)) or 1
        unit = isa.UNSIGNED_OF_BYTES[self.slot * count]
        rows = zip(*(mask.governing(unit) for mask in (self, *others)), strict=True)
        last = [] if instruction is isa.SELECT else [self.code.every_lane(unit)]
        parts = [
            (instruction is isa.AND and self._compared_under(*row, *last))
            or self.code.compute(instruction, [BOOL], [*row, *last])[0]
            for row in rows
        ]
        return Mask(self.code, self.lanes, parts)

    def _compared_under(self, mask: Operand, result: Operand, full: Operand) -> Operand | None:
        """`mask & result` in one instruction, if `result` is a comparison with no mask yet."""
        step = result.register.source
        if step is None or not step.pure or step.instruction not in (isa.COMPARE, isa.COMPARES):
            return None
        if (
            step.args[-1].register is not full.register
            or result.register.depth < mask.register.depth
        ):
            return None
        args = [*step.args[:-1], mask]
        return self.code.compute(step.instruction, [BOOL], args, step.template)[0]

    def __and__(self, other: "Mask") -> "Mask":
        if self.is_full or other.is_full:
            return other if self.is_full else self
        return self._logic(isa.AND, other)

    def __or__(self, other: "Mask") -> "Mask":
        return self._logic(isa.OR, other)

    def __xor__(self, other: "Mask") -> "Mask":
        return self._logic(isa.XOR, other)

    def __invert__(self) -> "Mask":
        return self._logic(isa.NOT)

    def where(self, condition: "Mask", otherwise: "Mask") -> "Mask":
        return self._logic(isa.SELECT, otherwise, condition)


class Leading(Mask):
    """The lanes below a scalar count. It is made directly for whatever it governs."""

    def __init__(self, code: Builder, lanes: int, count: ir.Expr | int) -> None:
        super().__init__(code, lanes, ())
        self.count = as_index(count)

    @property
    def is_full(self) -> bool:
        return (known_int(self.count) or 0) >= self.lanes

    @property
    def reach(self) -> int:
        count = known_int(self.count)
        return self.lanes if count is None else min(max(count, 0), self.lanes)

    def governing(self, element: ElementType) -> Parts:
        parts = max(element.bytes // self.slot, 1)
        unit = isa.UNSIGNED_OF_BYTES[self.slot * parts]
        if self.is_full:
            return (self.code.every_lane(element),) * parts
        counts = [self.count]
        if parts > 1:
            simplify = Facts().simplify
            counts = [simplify((self.count + (parts - 1 - p)) // parts) for p in range(parts)]
        return tuple(leading_lanes(self.code, unit, count) for count in counts)


def full_mask(code: Builder, lanes: int) -> Mask:
    return Leading(code, lanes, lanes)


def leading_lanes(code: Builder, unit: ElementType, count: ir.Expr) -> Operand:
    """A register whose first `count` lanes of type `unit` are set."""
    known = known_int(count)
    if known is not None and known * unit.bytes >= REGISTER_BYTES:
        return code.every_lane(unit)
    if known is not None and max(known, 0) in isa.MASK_PATTERNS:
        mask = patterned_lanes(code, unit, isa.MASK_PATTERNS[max(known, 0)])
    else:
        (mask,) = code.compute(isa.UPDATE_MASK, [BOOL], [count], [unit.c_name])
    mask.register.name = "active" if known is None else f"first{max(known, 0)}"
    return mask


def patterned_lanes(code: Builder, unit: ElementType, pattern: str) -> Operand:
    template = [unit.c_name, f"Reg::MaskPattern::{pattern}"]
    return code.compute(isa.CREATE_MASK, [BOOL], [], template)[0]


def clamped(count: ir.Expr, most: int) -> ir.Expr:
    """A scalar count, brought into 0 to `most`."""
    known = known_int(count)
    if known is not None:
        return as_index(min(max(known, 0), most))
    return tirx.Min(tirx.Max(count, as_index(0)), as_index(most))
