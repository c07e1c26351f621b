"""Mutable registers, which TIR holds in buffers of a vector type, and names for registers."""

from collections.abc import Sequence

from tvm import ir

from ascend_lang.hardware.dtypes import BOOL, U32, UNSIGNED_OF_BYTES
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.buffers import static_shape
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.values import element_type, known_int
from ascend_lang.tir_passes.simd.allocate.program import RegisterOperand, VirtualRegister
from ascend_lang.tir_passes.simd.select.builder import MachineBuilder
from ascend_lang.tir_passes.simd.select.masks import LaneMask
from ascend_lang.tir_passes.simd.select.values import Value
from ascend_lang.tir_passes.simd.select.vectors import Vector, part_count
from ascend_lang.tir_passes.simd.select.wide import WideVector


class RegisterVariables:
    """The virtual registers behind each element of such buffers."""

    def __init__(self, code: MachineBuilder) -> None:
        self._code = code
        self._elements: dict[tuple[ir.Var, tuple[int, ...]], Value] = {}

    def read(self, buffer: ir.Var, indices: Sequence[ir.Expr]) -> Value:
        variables = self._variables(buffer, indices)
        parts = [self._code.read(part.register).viewed_as(part.element) for part in variables.parts]
        return self._value(buffer, parts)

    def write(self, buffer: ir.Var, indices: Sequence[ir.Expr], value: Value) -> None:
        parts = value.parts
        if isinstance(value, LaneMask):
            parts = value.registers_for(UNSIGNED_OF_BYTES[value.slot])
        for variable, part in zip(self._variables(buffer, indices).parts, parts, strict=True):
            self._code.write(variable.register, part)

    def _value(self, buffer: ir.Var, parts: Sequence[RegisterOperand]) -> Value:
        element, lanes = element_type(buffer), int(buffer.dtype.lanes)
        if element is BOOL:
            return LaneMask(self._code, lanes, parts)
        if not _holds_word_pairs(buffer):
            return Vector(self._code, lanes, tuple(parts))
        halves = (parts[: len(parts) // 2], parts[len(parts) // 2 :])
        return WideVector(element, *(Vector(self._code, lanes, tuple(half)) for half in halves))

    def _variables(self, buffer: ir.Var, indices: Sequence[ir.Expr]) -> Value:
        position = self._position(buffer, indices)
        if (buffer, position) not in self._elements:
            element = element_type(buffer)
            count = 1 if element is BOOL else part_count(element, int(buffer.dtype.lanes))
            if _holds_word_pairs(buffer):
                element, count = U32, 2 * count
            parts = [RegisterOperand.of(VirtualRegister(element)) for _ in range(count)]
            value = self._value(buffer, parts)
            suffix = "" if static_shape(buffer) == (1,) else "_".join(map(str, position))
            name_registers(value, f"{buffer.name}{suffix}")
            self._elements[buffer, position] = value
        return self._elements[buffer, position]

    def _position(self, buffer: ir.Var, indices: Sequence[ir.Expr]) -> tuple[int, ...]:
        position = []
        for index, extent in zip(indices, static_shape(buffer), strict=True):
            known = known_int(index)
            if known is None:
                known = known_int(Facts().simplify(index))
            if known is None:
                message = f"`{buffer.name}` is an array of registers, so its index must be constant"
                remedy = "index it by the counter of a loop whose extent is known when compiling"
                raise error_at(self._code.span, "unsupported", message, help=remedy)
            if not 0 <= known < extent:
                message = f"index {known} is outside `{buffer.name}`, which has {extent} registers"
                raise error_at(self._code.span, "out-of-range", message)
            position.append(known)
        return tuple(position)


def _holds_word_pairs(buffer: ir.Var) -> bool:
    """Whether it holds a `WideVector`. `T.simd` keeps 64-bit lanes whole, in one register."""
    element = element_type(buffer)
    return element.is_wide and int(buffer.dtype.lanes) > element.lanes


def name_registers(value: Value, name: str) -> None:
    """Name the registers of a value, unless they are constants or have a name."""
    if isinstance(value, WideVector):
        name_registers(value.low, f"{name}_low")
        name_registers(value.high, f"{name}_high")
        return
    registers = list(dict.fromkeys(part.register for part in value.parts))
    suffixes = {1: [""], 2: ["_even", "_odd"]}.get(len(registers))
    for p, register in enumerate(registers):
        if register.name is None and register.splat is None:
            register.name = name + (suffixes[p] if suffixes else f"_part{p}")
