"""`T.simd` calls, which each name their instruction."""

from collections.abc import Callable
from typing import Any

from tvm import ir

from ascend_lang.hardware import isa
from ascend_lang.hardware.chip import REGISTER_BYTES
from ascend_lang.hardware.dtypes import BOOL, ELEMENT_TYPES, U8, ElementType
from ascend_lang.tir_passes.ir import intrinsics
from ascend_lang.tir_passes.ir.ops import attribute, op_name
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.vector import lanes_of
from ascend_lang.tir_passes.legalise.addresses import Address
from ascend_lang.tir_passes.legalise.arithmetic import precision_template
from ascend_lang.tir_passes.legalise.builder import Builder
from ascend_lang.tir_passes.legalise.casts import Value
from ascend_lang.tir_passes.legalise.conversions import cast_register
from ascend_lang.tir_passes.legalise.masks import Mask
from ascend_lang.tir_passes.legalise.program import Operand
from ascend_lang.tir_passes.legalise.vectors import Vector

CALLS = (intrinsics.COMPUTE, intrinsics.LOAD, intrinsics.STORE, intrinsics.MERGE)

_PRECISIONS = {form.name: form for form in (*isa.EXACT_FORMS.values(), isa.ROUNDED_DIV)}


def lower_intrinsic(
    code: Builder,
    call: ir.Call,
    value_of: Callable[[ir.Expr], Value],
    address_of: Callable[[ir.Var, ir.Expr], Address],
) -> Value:
    kind = op_name(call)
    if kind == intrinsics.MERGE:
        message = "a MODE_MERGING result must be assigned straight to a mutable register"
        raise error_at(code.span, "misplaced", message, help="allocate one with T.simd.alloc_var")
    instruction, template = intrinsics.instruction_of(call), attribute(call, "template")
    results = [ELEMENT_TYPES[name] for name in attribute(call, "results", ())]
    given = call.args if kind == intrinsics.COMPUTE else call.args[2:]
    args = [_operand(value_of(arg)) if lanes_of(arg) > 1 else arg for arg in given]
    if kind == intrinsics.COMPUTE:
        outputs = _compute(code, call, results, args)
    else:
        place = address_of(*call.args[:2])
        pointer = Address(place.buffer, place.offset, ELEMENT_TYPES[attribute(call, "pointee")])
        args.insert(0, pointer.pointer())
        if kind == intrinsics.STORE:
            return code.effect(instruction, args, template)
        outputs = code.load(instruction, results, args, template)
    output = outputs[attribute(call, "result")]
    lanes = REGISTER_BYTES // output.element.bytes
    return (Mask if output.element is BOOL else Vector)(code, lanes, (output,))


def _operand(value: Value) -> Operand:
    (register,) = value.governing(U8) if isinstance(value, Mask) else value.parts
    return register


def _compute(
    code: Builder, call: ir.Call, results: list[ElementType], args: list[Any]
) -> tuple[Operand, ...]:
    instruction, template = intrinsics.instruction_of(call), attribute(call, "template")
    if instruction is isa.CAST:
        options = {key: attribute(call, key) for key in ("layout", "rounding", "saturate")}
        return (cast_register(code, args[0], results[0], mask=args[1], **options),)
    if attribute(call, "accumulates"):
        step = code.step(instruction, results, args[1:], template, code.depth)
        step.outputs, step.accumulates, step.pure = code.emit_move(args[0]).outputs, True, False
        step.outputs[0].register.source = None
        code.append(step)
        return step.outputs
    if precision := attribute(call, "precision"):
        template = precision_template(code, _PRECISIONS[precision], results[0])
    return code.compute(instruction, results, args, template)
