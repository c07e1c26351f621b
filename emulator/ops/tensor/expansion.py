"""Looks up the register calls that a call on tensors expands into."""

from collections.abc import Sequence
from typing import Any

from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.calls import CallSite, CodeContext, Operand
from ascend_lang.emulator.ops import register, vendor
from ascend_lang.emulator.ops.registry import CallRegistry, Instruction, VendorCall
from ascend_lang.hardware.dtypes import ElementType

_REGISTER_CALLS = CallRegistry(register.TABLES)


def register_call(name: str, operands: Sequence[ctype.Type], *arguments: Any) -> Instruction:
    """`Reg::name<arguments>(operands)`. See `vendor.template_argument` for the arguments."""
    site = CallSite(
        f"AscendC::Reg::{name}",
        tuple(map(vendor.template_argument, arguments)),
        tuple(Operand(type_, True, None) for type_ in operands),
        CodeContext.SIMD,
    )
    instruction: Instruction = _REGISTER_CALLS.resolve(site).instruction
    return instruction


def on_registers(call: VendorCall, operands: list[str]) -> Instruction:
    """The register call of the same name, with a register in place of each of these tensors."""
    element = call.element()
    types: list[ctype.Type] = [
        ctype.Scalar(element) if name == "scalar" else ctype.Register(element) for name in operands
    ]
    return register_call(call.name, [*types, ctype.MASK])


def pointer_to(element: ElementType) -> ctype.Pointer:
    return ctype.Pointer(ctype.Scalar(element), ctype.Space.UB)
