"""Emits `T.simd` calls. Each names its instruction, so there is little to select."""

import math
from collections.abc import Callable
from dataclasses import replace

from tvm import ir

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import ALL_TYPES, BOOL, F32, U8
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.calls import attribute, op_name
from ascend_lang.tir_passes.ir.ops import intrinsics
from ascend_lang.tir_passes.ir.ops.vector import lanes_of
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.values import as_index, constant
from ascend_lang.tir_passes.simd.allocate.program import RegisterOperand
from ascend_lang.tir_passes.simd.select.addresses import Address
from ascend_lang.tir_passes.simd.select.arithmetic import exact_template
from ascend_lang.tir_passes.simd.select.builder import Args, MachineBuilder, Parts, Results
from ascend_lang.tir_passes.simd.select.casts import cast_register
from ascend_lang.tir_passes.simd.select.masks import LaneMask
from ascend_lang.tir_passes.simd.select.values import Value
from ascend_lang.tir_passes.simd.select.vectors import Vector, scalar_as, splat

CALLS = (intrinsics.COMPUTE, intrinsics.LOAD, intrinsics.STORE, intrinsics.MERGE)


def lower_intrinsic(
    code: MachineBuilder,
    call: ir.Call,
    value_of: Callable[[ir.Expr], Value],
    address_of: Callable[[ir.Var, ir.Expr], Address],
) -> Value:
    kind = op_name(call)
    if kind == intrinsics.MERGE:
        message = "a MODE_MERGING result must be assigned straight to a mutable register"
        raise error_at(code.span, "misplaced", message, help="allocate one with T.simd.alloc_var")
    instruction, template = intrinsics.instruction_of(call), attribute(call, "template")
    results = [ALL_TYPES[name] for name in attribute(call, "results", ())]
    given = call.args if kind == intrinsics.COMPUTE else call.args[2:]
    args = [_operand(value_of(arg)) if lanes_of(arg) > 1 else arg for arg in given]
    if kind == intrinsics.COMPUTE:
        outputs = _compute(code, call, results, args)
    else:
        place = replace(address_of(*call.args[:2]), element=ALL_TYPES[attribute(call, "pointee")])
        if instruction in (isa.GATHER, isa.SCATTER):
            place, args[-2] = _from_aligned_base(code, place, args[-2])
        args.insert(0, place.pointer())
        if kind == intrinsics.STORE:
            return code.effect(instruction, args, template)
        outputs = code.load(instruction, results, args, template)
    output = outputs[attribute(call, "result")]
    lanes = output.element.lanes
    return (LaneMask if output.element is BOOL else Vector)(code, lanes, (output,))


def _operand(value: Value) -> RegisterOperand:
    (register,) = value.registers_for(U8) if isinstance(value, LaneMask) else value.parts
    return register


def _from_aligned_base(
    code: MachineBuilder, base: Address, indices: RegisterOperand
) -> tuple[Address, RegisterOperand]:
    """The vendor documents only aligned bases, so move any misalignment into the indices."""
    misalignment, stored, size = base.misalignment(), base.stored.bytes, base.element.bytes
    if misalignment is not None:
        skipped, rest = as_index(misalignment // stored), as_index(misalignment // size)
    else:
        skipped = base.offset % (BLOCK_BYTES // stored)
        rest = skipped * stored // size
    lanes = indices.element.lanes
    moved = Vector(code, lanes, (indices,)) + splat(code, scalar_as(rest, indices.element), lanes)
    return replace(base, offset=Facts().simplify(base.offset - skipped)), moved.parts[0]


def _compute(code: MachineBuilder, call: ir.Call, results: Results, args: Args) -> Parts:
    instruction, template = intrinsics.instruction_of(call), attribute(call, "template")
    if instruction is isa.CAST:
        options = {key: attribute(call, key) for key in ("layout", "rounding", "saturate")}
        return (cast_register(code, args[0], results[0], mask=args[1], **options),)
    if attribute(call, "accumulates"):
        return (code.accumulate(instruction, args[0], args[1:], template),)
    precision = attribute(call, "precision")
    if precision == intrinsics.EXACT:
        template = exact_template(code, instruction)
    elif precision == intrinsics.ROUNDED or (precision and code.options.precision != "fast"):
        return (_rounded_quotient(code, *args),)
    return code.compute(instruction, results, args, template)


def _rounded_quotient(
    code: MachineBuilder, top: RegisterOperand, bottom: RegisterOperand, mask: RegisterOperand
) -> RegisterOperand:
    """The chip's float32 quotient, or its neighbour if that leaves a smaller remainder.

    The vendor's form of this takes more than twice as many instructions.
    """
    lanes = F32.lanes
    a, minus_b = Vector(code, lanes, (top,)), Vector(code, lanes, (bottom,)).apply(isa.NEG)
    quotient = a.with_parts(code.compute(isa.DIV, [F32], [top, bottom, mask]))

    def remainder(guess: Vector) -> Vector:
        args = [*guess.parts, *minus_b.parts, code.all_lanes(F32)]
        return a.with_parts([code.accumulate(isa.MUL_ADD_DST, top, args)])

    first = remainder(quotient)
    towards = ((first.signed() ^ a.signed()) >> (F32.bits - 1)) | 1
    neighbour = (quotient.signed() + towards).viewed_as(F32)
    error, other_error = first.apply(isa.ABS), remainder(neighbour).apply(isa.ABS)
    # Each comparison runs under the one before: overflow and underflow stay as they are.
    for instruction, mode, operands in (
        (isa.COMPARES, "LT", (*error.parts, constant(math.inf, F32))),
        (isa.COMPARES, "NE", (*quotient.parts, constant(0, F32))),
        (isa.COMPARE, "LT", (*other_error.parts, *error.parts)),
    ):
        template = [F32.c_name, f"CMPMODE::{mode}"]
        (mask,) = code.compute(instruction, [BOOL], [*operands, mask], template)
    return neighbour.where(LaneMask(code, lanes, (mask,)), quotient).parts[0]
