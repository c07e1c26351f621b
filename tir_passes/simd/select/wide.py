"""Vectors of 64-bit integers, as their low and high words. The chip's arithmetic has 32 bits."""

from collections.abc import Callable
from dataclasses import dataclass

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, F32, S32, S64, U32, U64, ElementType
from ascend_lang.tir_passes.simd.allocate.program import RegisterOperand
from ascend_lang.tir_passes.simd.select.builder import MachineBuilder
from ascend_lang.tir_passes.simd.select.casts import cast_register
from ascend_lang.tir_passes.simd.select.masks import LaneMask
from ascend_lang.tir_passes.simd.select.vectors import Vector, filled

WORD = 32


@dataclass(frozen=True, eq=False)
class WideVector:
    """It has the operators of `Vector`. Both words are uint32."""

    element: ElementType
    low: Vector
    high: Vector

    @property
    def code(self) -> MachineBuilder:
        return self.low.code

    @property
    def lanes(self) -> int:
        return self.low.lanes

    @property
    def parts(self) -> tuple[RegisterOperand, ...]:
        return self.low.parts + self.high.parts

    @property
    def number(self) -> int | None:
        low, high = self.low.number, self.high.number
        return None if low is None or high is None else self.element.wrap(high << WORD | low)

    @property
    def _top(self) -> Vector:
        """The high word, with the sign if there is one."""
        return self.high.signed() if self.element is S64 else self.high

    def like(self, value: "WideVector | float") -> "WideVector":
        if isinstance(value, WideVector):
            return value
        return filled_words(self.code, self.element, self.lanes, int(value))

    def viewed_as(self, element: ElementType) -> "WideVector":
        return WideVector(element, self.low, self.high)

    def unsigned(self) -> "WideVector":
        return self.viewed_as(U64)

    def signed(self) -> "WideVector":
        return self.viewed_as(S64)

    def by_word(self, function: Callable[..., Vector], *others: "WideVector | int") -> "WideVector":
        """Apply `function` to the low words, and to the high ones."""
        operands = [self, *map(self.like, others)]
        low, high = [x.low for x in operands], [x.high for x in operands]
        return WideVector(self.element, function(*low), function(*high))

    def _with_carry(
        self, first: isa.VectorInstruction, second: isa.VectorInstruction, other: "WideVector"
    ) -> "WideVector":
        carry, low = self.low.each_part(first, other.low, results=[BOOL, U32])
        carry_in = LaneMask(self.code, self.lanes, carry)
        _, high = self.high.each_part(second, other.high, carry_in, results=[BOOL, U32])
        return WideVector(self.element, self.low.with_parts(low), self.low.with_parts(high))

    def __add__(self, other: "WideVector | int") -> "WideVector":
        return self._with_carry(isa.ADD_CARRY, isa.ADDC, self.like(other))

    def __sub__(self, other: "WideVector | int") -> "WideVector":
        return self._with_carry(isa.SUB_CARRY, isa.SUBC, self.like(other))

    def __mul__(self, operand: "WideVector | int") -> "WideVector":
        other = self.like(operand)
        low, high = full_product(self.low, other.low)
        for a, b in ((self.low, other.high), (self.high, other.low)):
            if 0 not in (a.number, b.number):
                high += a * b
        return WideVector(self.element, low, high)

    def __and__(self, other: "WideVector | int") -> "WideVector":
        return self.by_word(Vector.__and__, other)

    def __or__(self, other: "WideVector | int") -> "WideVector":
        return self.by_word(Vector.__or__, other)

    def __xor__(self, other: "WideVector | int") -> "WideVector":
        return self.by_word(Vector.__xor__, other)

    def __invert__(self) -> "WideVector":
        return self.by_word(Vector.__invert__)

    def _distances(self, count: "WideVector | int") -> tuple[Vector, Vector, Vector]:
        """A shift count n, 32 - n and n - 32. A word shifted by a negative count is 0."""
        number = self.like(count).number
        if number is not None:
            n = number if 0 <= number < 2 * WORD else 3 * WORD
            return self.low.like(n), self.low.like(WORD - n), self.low.like(n - WORD)
        words = self.like(count)
        near = words.low.minimum(3 * WORD).where(words.high.compare("EQ", 0), 3 * WORD)
        return near, near.like(WORD) - near, near - WORD

    def __lshift__(self, count: "WideVector | int") -> "WideVector":
        near, back, beyond = self._distances(count)
        high = (self.high << near) | (self.low >> back) | (self.low << beyond)
        return WideVector(self.element, self.low << near, high)

    def __rshift__(self, count: "WideVector | int") -> "WideVector":
        near, back, beyond = self._distances(count)
        from_high = (self._top >> beyond).unsigned()
        from_both = (self.low >> near) | (self.high << back)
        if near.number is None:
            low = from_both.where(near.compare("LT", WORD), from_high)
        else:
            low = from_both if near.number < WORD else from_high
        return WideVector(self.element, low, (self._top >> near).unsigned())

    def compare(self, mode: str, operand: "WideVector | float") -> LaneMask:
        other = self.like(operand)
        by_low, by_high = self.low.compare(mode, other.low), self._top.compare(mode, other._top)
        return by_low.where(self.high.compare("EQ", other.high), by_high)

    def where(self, condition: LaneMask, otherwise: "WideVector | float") -> "WideVector":
        return self.by_word(lambda a, b: a.where(condition, b), self.like(otherwise))

    def maximum(self, other: "WideVector | float") -> "WideVector":
        return self.where(self.compare("GT", other), other)

    def minimum(self, other: "WideVector | float") -> "WideVector":
        return self.where(self.compare("LT", other), other)

    def whole_lanes(self) -> list[RegisterOperand]:
        """Two registers of real 64-bit lanes for each part, as conversions and `Div` take them."""
        pairs = zip(self.low.parts, self.high.parts, strict=True)
        interleaved = [self.code.compute(isa.INTERLEAVE, [U32, U32], pair) for pair in pairs]
        return [register.viewed_as(self.element) for halves in interleaved for register in halves]


def filled_words(code: MachineBuilder, element: ElementType, lanes: int, value: int) -> WideVector:
    low, high = filled(code, U32, lanes, value), filled(code, U32, lanes, value >> WORD)
    return WideVector(element, low, high)


def full_product(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    """The low and high words of a product of 32-bit integers."""
    low, high = a.each_part(isa.MULL, b, results=[a.element] * 2)
    return a.with_parts(low), a.with_parts(high)


def extended(word: Vector, element: ElementType) -> WideVector:
    """A 32-bit integer, extended by its own sign."""
    if word.number is not None:
        return filled_words(word.code, element, word.lanes, word.number)
    high = word >> (WORD - 1) if word.element is S32 else word.like(0)
    return WideVector(element, word.unsigned(), high.unsigned())


def _from_whole_lanes(like: Vector | WideVector, registers: list[RegisterOperand]) -> WideVector:
    """The inverse of `whole_lanes`."""
    code, lanes = like.code, like.lanes
    words = [register.viewed_as(U32) for register in registers]
    pairs = zip(words[0::2], words[1::2], strict=True)
    low, high = zip(*(code.compute(isa.DEINTERLEAVE, [U32, U32], p) for p in pairs), strict=True)
    return WideVector(U64, Vector(code, lanes, low), Vector(code, lanes, high))


def wide_quotient(a: WideVector, b: WideVector) -> WideVector:
    """Unsigned division, by the vendor's routine."""
    mask, pairs = a.code.all_lanes(U32), zip(a.whole_lanes(), b.whole_lanes(), strict=True)
    quotients = [a.code.compute(isa.DIV, [U64], [x, y, mask])[0] for x, y in pairs]
    return _from_whole_lanes(a, quotients)


def to_float(value: WideVector) -> Vector:
    floats = [cast_register(value.code, x, F32) for x in value.whole_lanes()]
    return _from_whole_lanes(value, floats).low.viewed_as(F32)


def from_float(value: Vector) -> WideVector:
    """float32 to int64: truncated and clamped."""
    code = value.code
    spread = [code.compute(isa.INTERLEAVE, [F32, F32], [part, part]) for part in value.parts]
    whole = [cast_register(code, x, S64, 0, "TRUNC", True) for halves in spread for x in halves]
    return _from_whole_lanes(value, whole).signed()
