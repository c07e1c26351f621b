"""Vectors of up to 32 bits an element, and the operations that the chip has for them.

A vector of n lanes gives each lane a slot of 256 / n bytes. An element that fits sits at the start
of its slot, and the rest of the slot holds anything. Wider elements are spread over several
registers, its parts: with two, one has the even lanes and the other the odd ones. That is how the
chip's conversions pair lanes, so no cast has to move data across them. For example, 128 lanes have
2-byte slots: int8 takes every other byte of a register, float16 all of it, and float32 two parts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from tvm import ir, tirx

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, S16, U8, U32, UNSIGNED_OF_BYTES, ElementType
from ascend_lang.hardware.programming_model import REGISTER_BYTES
from ascend_lang.tir_passes.ir.values import constant, converted, element_type, known_int
from ascend_lang.tir_passes.simd.allocate.program import RegisterOperand
from ascend_lang.tir_passes.simd.select.builder import MachineBuilder, Parts, Results, Template
from ascend_lang.tir_passes.simd.select.masks import LaneMask

_SWAPPED = {"EQ": "EQ", "NE": "NE", "LT": "GT", "LE": "GE", "GT": "LT", "GE": "LE"}


def part_count(element: ElementType, lanes: int) -> int:
    """How many registers a vector takes, or for a 64-bit type each of its words."""
    return max(lanes // (U32 if element.is_wide else element).lanes, 1)


@dataclass(frozen=True, eq=False)
class Vector:
    code: MachineBuilder
    lanes: int
    parts: Parts

    @property
    def element(self) -> ElementType:
        return self.parts[0].element

    @property
    def slot(self) -> int:
        return REGISTER_BYTES // self.lanes

    @property
    def width(self) -> int:
        """The bytes between neighbouring lanes of one register."""
        return self.slot * len(self.parts)

    @property
    def scalar(self) -> ir.Expr | None:
        """The scalar that every lane holds, if there is one."""
        register = self.parts[0].register
        if register.splat is None or any(part.register is not register for part in self.parts):
            return None
        if register.element is self.element:
            return register.splat
        if register.element.bytes == self.element.bytes and self.element.is_integer:
            known = known_int(register.splat)
            return None if known is None else constant(self.element.wrap(known), self.element)
        return None

    @property
    def number(self) -> Any:
        """The Python number that every lane holds, or None."""
        scalar = self.scalar
        return scalar.value if isinstance(scalar, tirx.IntImm | tirx.FloatImm) else None

    @property
    def depth(self) -> int:
        return max(part.register.depth for part in self.parts)

    def with_parts(self, parts: Sequence[RegisterOperand]) -> Self:
        return replace(self, parts=tuple(parts))

    def viewed_as(self, element: ElementType) -> Self:
        """The same bits as a type that has as many parts."""
        return self.with_parts([part.viewed_as(element) for part in self.parts])

    def unsigned(self) -> Self:
        return self.viewed_as(self.element.unsigned)

    def signed(self) -> Self:
        return self.viewed_as(self.element.signed)

    def slots(self) -> Self:
        """Whole slots as integers, for instructions that move lanes about."""
        if self.width == self.element.bytes and self.element in isa.NUMBERS:
            return self
        return self.viewed_as(UNSIGNED_OF_BYTES[self.width])

    def like(self, value: "Vector | float") -> "Vector":
        """A number as a vector of this type."""
        if isinstance(value, Vector):
            return value
        return filled(self.code, self.element, self.lanes, value)

    def each_part(
        self,
        instruction: isa.VectorInstruction,
        *operands: "Vector | LaneMask | ir.Expr",
        results: Results = (),
        template: Template = (),
        masked: bool = True,
    ) -> list[Parts]:
        """Apply an instruction part by part. Returns the parts of each of its results."""
        count = len(self.parts)
        columns: list[Sequence[Any]] = [self.parts]
        for operand in operands:
            if isinstance(operand, LaneMask):
                columns.append(operand.registers_for(self.element))
            else:
                columns.append(operand.parts if isinstance(operand, Vector) else [operand] * count)
        if masked:
            columns.append([self.code.all_lanes(self.element)] * count)
        types = results or [self.element]
        rows = zip(*columns, strict=True)
        outputs = [self.code.compute(instruction, types, row, template) for row in rows]
        return list(zip(*outputs, strict=True))

    def apply(
        self,
        instruction: isa.VectorInstruction,
        *others: "Vector | ir.Expr",
        template: Template = (),
    ) -> Self:
        return self.with_parts(self.each_part(instruction, *others, template=template)[0])

    def binary(self, instruction: isa.VectorInstruction, operand: "Vector | float") -> "Vector":
        """A two-register instruction, or its form with a scalar where that applies."""
        a, b = self, self.like(operand)
        if instruction.commutative and a.scalar is not None and b.scalar is None:
            a, b = b, a
        with_scalar = isa.SCALAR_FORMS.get(instruction)
        if with_scalar and b.scalar is not None and a.element in with_scalar.types:
            result = a.apply(with_scalar, b.scalar)
        else:
            result = a.apply(instruction, b)
        for output, x, y in zip(result.parts, a.parts, b.parts, strict=True):
            if output.register.source:
                output.register.source.fusible = (x, y)
        return result

    def __add__(self, other: "Vector | float") -> "Vector":
        if self.element.is_integer and self.like(other).number == 0:
            return self
        return self.binary(isa.ADD, other)

    def __sub__(self, other: "Vector | float") -> "Vector":
        number = self.like(other).number
        return self.binary(isa.SUB, other) if number is None else self + -number

    def __mul__(self, other: "Vector | float") -> "Vector":
        if self.element.is_integer and self.like(other).number == 1:
            return self
        return self.binary(isa.MUL, other)

    def __and__(self, other: "Vector | int") -> "Vector":
        return self.binary(isa.AND, other)

    def __or__(self, other: "Vector | int") -> "Vector":
        return self.binary(isa.OR, other)

    def __xor__(self, other: "Vector | int") -> "Vector":
        return self.binary(isa.XOR, other)

    def __invert__(self) -> "Vector":
        return self.apply(isa.NOT)

    def __lshift__(self, count: "Vector | int") -> "Vector":
        # The vendor's pages disagree on what a signed left shift does with the sign.
        return self.unsigned()._shift(isa.SHIFT_LEFT, count).viewed_as(self.element)

    def __rshift__(self, count: "Vector | int") -> "Vector":
        return self._shift(isa.SHIFT_RIGHT, count)

    def _shift(self, instruction: isa.VectorInstruction, count: "Vector | int") -> "Vector":
        """A negative count, which the chip leaves undefined, acts as too large a count."""
        number, too_far = self.like(count).number, self.element.bits + 1
        if number is None:
            return self.apply(instruction, self.like(count).unsigned().minimum(too_far).signed())
        distance = constant(number if 0 <= number < too_far else too_far, S16)
        return self.apply(isa.SCALAR_FORMS[instruction], distance) if number else self

    def maximum(self, other: "Vector | float") -> "Vector":
        return self.binary(isa.MAX, other)

    def minimum(self, other: "Vector | float") -> "Vector":
        return self.binary(isa.MIN, other)

    def compare(self, mode: str, operand: "Vector | float") -> LaneMask:
        a, b = self, self.like(operand)
        if a.scalar is not None and b.scalar is None:
            a, b, mode = b, a, _SWAPPED[mode]
        instruction, other = (isa.COMPARE, b) if b.scalar is None else (isa.COMPARES, b.scalar)
        template = [a.element.c_name, f"CMPMODE::{mode}"]
        (parts,) = a.each_part(instruction, other, results=[BOOL], template=template)
        return LaneMask(self.code, self.lanes, parts)

    def where(self, condition: LaneMask, otherwise: "Vector | float") -> "Vector":
        """This vector in the lanes of `condition`."""
        if condition.is_full:
            return self
        a, b = self, self.like(otherwise)
        if self.element not in isa.NUMBERS:
            a, b = a.unsigned(), b.unsigned()
        (parts,) = a.each_part(isa.SELECT, b, condition, masked=False)
        return self.with_parts(parts).viewed_as(self.element)


def splat(code: MachineBuilder, scalar: ir.Expr, lanes: int) -> Vector:
    """A scalar in every lane. If every use takes the scalar itself, the op is removed as dead."""
    element = element_type(scalar)
    (part,) = code.compute(isa.DUPLICATE, [element], [scalar])
    if part.register.source and part.register.source.pure:
        part.register.splat = scalar
    return Vector(code, lanes, (part,) * part_count(element, lanes))


def filled(code: MachineBuilder, element: ElementType, lanes: int, value: float) -> Vector:
    if element.is_integer:
        return splat(code, constant(element.wrap(int(value)), element), lanes)
    with np.errstate(over="ignore"):
        rounded = np.array(value, element.numpy)
    if element in isa.NUMBERS:
        return splat(code, constant(float(rounded), element), lanes)
    return filled(code, U8, lanes, int(rounded.view(np.uint8))).viewed_as(element)


def scalar_as(index: ir.Expr, element: ElementType) -> ir.Expr:
    """An integer scalar, wrapped to another integer type."""
    known = known_int(index)
    return converted(index, element) if known is None else constant(element.wrap(known), element)


def ramp(
    code: MachineBuilder, element: ElementType, lanes: int, start: ir.Expr, step: ir.Expr
) -> Vector:
    """`start + lane * step`, for int32 scalars, wrapped to an integer type."""
    count = part_count(element, lanes)
    unit = UNSIGNED_OF_BYTES[REGISTER_BYTES // lanes * count].signed

    def counting(first: ir.Expr) -> Vector:
        return Vector(code, lanes // count, code.compute(isa.ARANGE, [unit], [first]))

    if count == 1 and known_int(step) == 1:
        return counting(scalar_as(start, unit)).viewed_as(element)
    if unit not in isa.MUL.types:
        wider = ramp(code, S16, lanes, start, step).unsigned()
        even, odd = (Vector(code, lanes // 2, (part,)) for part in wider.parts)
        return Vector(code, lanes, ((even & 0xFF) | (odd << 8)).parts).viewed_as(element)
    position = counting(constant(0, unit))
    position.parts[0].register.name = "lane"
    strided = position * splat(code, scalar_as(step * count, unit), position.lanes)
    firsts = [splat(code, scalar_as(start + step * p, unit), position.lanes) for p in range(count)]
    parts = tuple((strided + first).parts[0] for first in firsts)
    return Vector(code, lanes, parts).viewed_as(element)


def interleave(a: Vector, b: Vector, half: int) -> Vector:
    """Half 0 or 1 of a[0], b[0], a[1], b[1], ..."""
    pairs = zip(a.slots().parts, b.slots().parts, strict=True)
    alternating, count = [part for pair in pairs for part in pair], len(a.parts)
    types = [alternating[0].element] * 2
    parts = [
        a.code.compute(isa.INTERLEAVE, types, alternating[p::count])[half] for p in range(count)
    ]
    return a.with_parts(parts).viewed_as(a.element)


def deinterleave(a: Vector, b: Vector, parity: int) -> Vector:
    """The even or odd lanes of a, then those of b."""
    pairs, count = list(zip(a.slots().parts, b.slots().parts, strict=True)), len(a.parts)
    types = [pairs[0][0].element] * 2
    sources = [divmod(2 * p + parity, count) for p in range(count)]
    parts = [a.code.compute(isa.DEINTERLEAVE, types, pairs[p])[output] for output, p in sources]
    return a.with_parts(parts).viewed_as(a.element)


def even_and_odd(vector: Vector) -> tuple[Vector, Vector]:
    """The even and odd lanes of a vector of several parts. This takes no instruction."""
    code, lanes = vector.code, vector.lanes // 2
    return Vector(code, lanes, vector.parts[0::2]), Vector(code, lanes, vector.parts[1::2])


def from_even_and_odd(even: Vector, odd: Vector) -> Vector:
    """The reverse of `even_and_odd`."""
    parts = tuple(part for pair in zip(even.parts, odd.parts, strict=True) for part in pair)
    return Vector(even.code, 2 * even.lanes, parts)


def concatenate(low: Vector, high: Vector) -> Vector:
    """Two vectors that fill their slots, as one of twice the lanes."""
    return from_even_and_odd(deinterleave(low, high, 0), deinterleave(low, high, 1))
