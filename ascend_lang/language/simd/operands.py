"""Checks the arguments of an intrinsic against the instruction table, and builds its call."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

from tvm import ir

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, UNSIGNED_OF_BYTES, ElementType
from ascend_lang.hardware.programming_model import REGISTER_BYTES
from ascend_lang.language.base import arithmetic
from ascend_lang.language.base.builder import current, current_span, mistake, require_region
from ascend_lang.language.base.tile import Tile
from ascend_lang.language.base.value import Value, describe, operand
from ascend_lang.tir_passes.ir import buffers
from ascend_lang.tir_passes.ir.ops import intrinsics, vector
from ascend_lang.tir_passes.ir.ops.maths import maths_call
from ascend_lang.tir_passes.ir.regions import SIMD
from ascend_lang.tir_passes.ir.values import element_type

ZEROING, MERGING = "MODE_ZEROING", "MODE_MERGING"

Choice = TypeVar("Choice")


class Operands:
    """The arguments of one use of `T.simd.<name>`."""

    def __init__(self, name: str) -> None:
        self.name = f"T.simd.{name}"
        require_region(SIMD, self.name)
        if current().inside("parallel"):
            reason = "works on whole registers, so it cannot be in a T.Parallel loop"
            raise self.refusal(reason, "misplaced", help="use T.serial or T.unroll around it")

    def refusal(
        self, reason: str, code: str = "type-mismatch", help: str | None = None
    ) -> Exception:
        return mistake(code, f"`{self.name}` {reason}", help=help)

    def check_type(self, element: ElementType, types: Collection[ElementType]) -> None:
        if element not in types or element is BOOL:
            names = ", ".join(sorted(t.name for t in types if t is not BOOL))
            raise self.refusal(f"has no form for {element}", help=f"the chip has it for {names}")

    def register(self, value: Any, types: Collection[ElementType] = isa.ANY) -> ir.Expr:
        if not isinstance(value, Value) or value.dtype.bytes != REGISTER_BYTES:
            hint = "T.simd.vld loads one, and T.simd.vdup makes one of a scalar"
            raise self.refusal(f"needs a register, not {describe(value)}", help=hint)
        self.check_type(value.dtype.element, types)
        return value.expr

    def registers(self, types: Collection[ElementType], *values: Any) -> list[ir.Expr]:
        """Registers that must be of one type."""
        found = [self.register(value, types) for value in values]
        elements = dict.fromkeys(element_type(register).name for register in found)
        if len(elements) > 1:
            reason = f"needs registers of one type, not {' and '.join(elements)}"
            raise self.refusal(reason, help="convert with T.simd.vcvt, or use T.reinterpret")
        return found

    def integers_as(self, value: Any, element: ElementType) -> ir.Expr:
        """Indices or counts: a register of integers as wide as `element`, of either sign."""
        return viewed(self.register(value, [element.signed, element.unsigned]), element)

    def mutable(self, value: Any) -> Tile:
        """The variable that an intrinsic updates."""
        place = value.place if isinstance(value, Value) else None
        if not isinstance(place, Tile) or place.scope not in (buffers.VARIABLE, buffers.LOCAL):
            hint = "allocate it with T.simd.alloc_var or T.simd.alloc_local"
            raise self.refusal(f"updates a mutable register, not {describe(value)}", help=hint)
        return place

    def mask(self, value: Any) -> ir.Expr:
        if value is None:
            return vector.all_lanes(REGISTER_BYTES)
        if not isinstance(value, Value) or value.dtype != intrinsics.register_type(BOOL):
            hint = "T.simd.pset, update_mask and vcmp make masks"
            raise self.refusal(f"needs a mask, not {describe(value)}", help=hint)
        return value.expr

    def scalar(self, value: Any, element: ElementType) -> ir.Expr:
        """A scalar, converted as C would for the instruction."""
        given = operand(value)
        if arithmetic.lanes_of(given) > 1:
            raise self.refusal(f"needs a scalar, not a register of {element_type(given)}")
        return arithmetic.cast(given, element)

    def choice(self, role: str, value: Any, choices: Mapping[Any, Choice]) -> Choice:
        key = value.known if isinstance(value, Value) else value
        if isinstance(key, bool) or not isinstance(key, str | int) or key not in choices:
            known = ", ".join(map(repr, choices))
            reason = f"has no {role} {describe(value)}"
            raise self.refusal(reason, "bad-argument", help=f"use one of {known}")
        return choices[key]

    def lane_type(self, width: Any) -> ElementType:
        """The lane type for a width in bits."""
        return self.choice("width", width, {8 * n: UNSIGNED_OF_BYTES[n] for n in (1, 2, 4)})

    def merges(self, mode: Any) -> bool:
        return self.choice("mode", mode, {ZEROING: False, MERGING: True})

    def in_mode(self, result: ir.Expr, mode: Any, kept: ir.Expr) -> Value:
        """The result. When merging, only the lanes of the mask `kept` reach its destination."""
        is_merging = self.merges(mode)
        return Value(intrinsics.merge(result, kept, current_span()) if is_merging else result)


def viewed(register: ir.Expr, element: ElementType) -> ir.Expr:
    if element_type(register) is element:
        return register
    dtype = intrinsics.register_type(element)
    return maths_call("reinterpret", register, dtype=dtype, span=current_span())


def bits_of(register: ir.Expr) -> ir.Expr:
    return viewed(register, element_type(register).unsigned)


def computed(
    instruction: isa.VectorInstruction,
    result: ElementType,
    args: Sequence[ir.Expr],
    template: Sequence[str] = (),
    **options: Any,
) -> ir.Call:
    return intrinsics.compute(instruction, [result], args, current_span(), template, **options)[0]


def computed_pair(
    instruction: isa.VectorInstruction,
    results: Sequence[ElementType],
    args: Sequence[ir.Expr],
    template: Sequence[str] = (),
) -> tuple[Value, Value]:
    shared = [arg if isinstance(arg, ir.Var) else current().bind(arg) for arg in args]
    first, second = intrinsics.compute(instruction, results, shared, current_span(), template)
    return Value(first), Value(second)
