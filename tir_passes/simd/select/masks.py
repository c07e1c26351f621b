"""Masks: vectors of bools, and the mask registers that hold them.

A mask register has a bit for each byte of a vector register. So a mask, like a vector, needs
several registers when it governs elements that are wider than a lane's slot.
"""

from collections.abc import Sequence

from tvm import ir, tirx

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, S32, U32, UNSIGNED_OF_BYTES, ElementType
from ascend_lang.hardware.programming_model import REGISTER_BYTES
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.traverse import collect
from ascend_lang.tir_passes.ir.values import as_index, converted, known_int
from ascend_lang.tir_passes.simd.allocate.program import RegisterOperand
from ascend_lang.tir_passes.simd.select.builder import MachineBuilder, Parts


class LaneMask:
    """A mask that instructions computed. Part p holds lanes p, p + len(parts), and so on."""

    element = BOOL
    number = None  # as for a vector that holds no constant

    def __init__(self, code: MachineBuilder, lanes: int, parts: Sequence[RegisterOperand]) -> None:
        self.code = code
        self.lanes = lanes
        self.parts = tuple(parts)
        self.slot = REGISTER_BYTES // lanes
        self.is_full = False  # every lane is known to be set
        self.active_limit = lanes  # no lane from this one on is set

    def registers_for(self, element: ElementType) -> Parts:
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

    def _shuffle(self, shuffle: isa.VectorInstruction, width: int, *pair: RegisterOperand) -> Parts:
        return self.code.compute(shuffle, [BOOL, BOOL], pair, [UNSIGNED_OF_BYTES[width].c_name])

    def _split(self, part: RegisterOperand, width: int) -> tuple[RegisterOperand, RegisterOperand]:
        """The even and the odd lanes of `width` bytes, as masks for lanes twice as wide."""
        doubled = self._shuffle(isa.INTERLEAVE, 2 * width, part, part)
        return part, self._shuffle(isa.DEINTERLEAVE, width, *doubled)[1]

    def _join(self, even: RegisterOperand, odd: RegisterOperand, width: int) -> RegisterOperand:
        interleaved = self._shuffle(isa.INTERLEAVE, width, even, odd)
        return self._shuffle(isa.DEINTERLEAVE, 2 * width, *interleaved)[0]

    def _logic(self, instruction: isa.VectorInstruction, *others: "LaneMask") -> "LaneMask":
        count = max(len(mask.parts) for mask in (self, *others)) or 1
        unit = UNSIGNED_OF_BYTES[self.slot * count]
        rows = zip(*(mask.registers_for(unit) for mask in (self, *others)), strict=True)
        last = [] if instruction is isa.SELECT else [self.code.all_lanes(unit)]
        parts = [
            (instruction is isa.AND and self._compared_under(*row, *last))
            or self.code.compute(instruction, [BOOL], [*row, *last])[0]
            for row in rows
        ]
        return LaneMask(self.code, self.lanes, parts)

    def _compared_under(
        self, mask: RegisterOperand, result: RegisterOperand, full: RegisterOperand
    ) -> RegisterOperand | None:
        """`mask & result` in one instruction, if `result` is a comparison with no mask yet."""
        op = result.register.source
        if op is None or not op.pure or op.instruction not in (isa.COMPARE, isa.COMPARES):
            return None
        if op.args[-1].register is not full.register or result.register.depth < mask.register.depth:
            return None
        args = [*op.args[:-1], mask]
        return self.code.compute(op.instruction, [BOOL], args, op.template)[0]

    def __and__(self, other: "LaneMask") -> "LaneMask":
        if self.is_full or other.is_full:
            return other if self.is_full else self
        return self._logic(isa.AND, other)

    def __or__(self, other: "LaneMask") -> "LaneMask":
        return self._logic(isa.OR, other)

    def __xor__(self, other: "LaneMask") -> "LaneMask":
        return self._logic(isa.XOR, other)

    def __invert__(self) -> "LaneMask":
        return self._logic(isa.NOT)

    def where(self, condition: "LaneMask", otherwise: "LaneMask") -> "LaneMask":
        return self._logic(isa.SELECT, otherwise, condition)


class PrefixMask(LaneMask):
    """The lanes below a scalar count. Its registers are made on demand, for the type at hand."""

    def __init__(self, code: MachineBuilder, lanes: int, count: ir.Expr | int) -> None:
        super().__init__(code, lanes, ())
        self.count = as_index(count)
        known = known_int(self.count)
        if known is not None:
            self.is_full, self.active_limit = known >= lanes, min(max(known, 0), lanes)

    def registers_for(self, element: ElementType) -> Parts:
        parts = max(element.bytes // self.slot, 1)
        unit = UNSIGNED_OF_BYTES[self.slot * parts]
        if self.is_full:
            return (self.code.all_lanes(element),) * parts
        counts = [self.count]
        if parts > 1:
            simplify = Facts().simplify
            counts = [simplify((self.count + (parts - 1 - p)) // parts) for p in range(parts)]
        return tuple(prefix_register(self.code, unit, count) for count in counts)


def full_mask(code: MachineBuilder, lanes: int) -> LaneMask:
    return PrefixMask(code, lanes, lanes)


def prefix_register(code: MachineBuilder, unit: ElementType, count: ir.Expr) -> RegisterOperand:
    """A register whose first `count` lanes of type `unit` are set."""
    known = known_int(count)
    if known is not None and known >= unit.lanes:
        return code.all_lanes(unit)
    if known is not None and max(known, 0) in isa.MASK_PATTERNS:
        mask = pattern_register(code, unit, isa.MASK_PATTERNS[max(known, 0)])
    elif not code.scalars.varies(count) or _counts_down(code, unit, count):
        (mask,) = code.compute(isa.UPDATE_MASK, [BOOL], [count], [unit.c_name])
    elif code.facts.is_non_negative(count):  # as an unsigned count, it needs no clamp in the loop
        (mask,) = code.compute(isa.UPDATE_MASK, [BOOL], [converted(count, U32)], [unit.c_name])
    else:
        mask = _compared_prefix(code, unit, count)
    mask.register.name = "active" if known is None else f"first{max(known, 0)}"
    return mask


def _counts_down(code: MachineBuilder, unit: ElementType, count: ir.Expr) -> bool:
    """Whether `UpdateMask` can itself take an invariant count down, through an innermost loop."""
    loop = code.scopes[-1].loop
    if loop is None or collect(loop.header.body, tirx.For):
        return False
    step, start = Facts().linear_in(count, loop.header.loop_var) or (None, None)
    if step != -unit.lanes or code.scalars.varies(start):
        return False
    depth = code.depth_of(start)
    return depth is not None and depth < code.depth


def _compared_prefix(code: MachineBuilder, unit: ElementType, count: ir.Expr) -> RegisterOperand:
    """The same mask from comparing lane numbers, which takes any count."""
    parts, full = S32.bytes // unit.bytes, code.all_lanes(S32)
    (first,) = code.compute(isa.ARANGE, [S32], [as_index(0)])
    if parts > 1:
        (first,) = code.compute(isa.MULS, [S32], [first, as_index(parts), full])
    later = [code.compute(isa.ADDS, [S32], [first, as_index(p), full])[0] for p in range(1, parts)]
    below = [
        code.compute(isa.COMPARES, [BOOL], [lanes, count, full], [S32.c_name, "CMPMODE::LT"])[0]
        for lanes in (first, *later)
    ]
    return LaneMask(code, unit.lanes, below).registers_for(unit)[0]


def pattern_register(code: MachineBuilder, unit: ElementType, pattern: str) -> RegisterOperand:
    template = [unit.c_name, f"Reg::MaskPattern::{pattern}"]
    return code.compute(isa.CREATE_MASK, [BOOL], [], template)[0]
