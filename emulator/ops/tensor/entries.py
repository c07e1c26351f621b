"""Declares calls on tensors, and finds the register instructions that they are made of."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.calls import CallSite, CodeContext, Operand, OperandUse
from ascend_lang.emulator.machine import BufferPointer, Core, VectorUnit
from ascend_lang.emulator.ops import register, vendor
from ascend_lang.emulator.ops.overloads import CallRegistry, Instruction, Table, VendorCall
from ascend_lang.hardware.dtypes import ElementType

Given: TypeAlias = dict[str, Any]  # a running call's operands by name, without those left out
Step: TypeAlias = Callable[..., Any]  # takes the vector unit, some values, and last a mask

_REGISTER_CALLS = CallRegistry(register.TABLES)


def tensor_table() -> Table:
    return Table("AscendC::", CodeContext.SCALAR, partial=True)


def by_name(call: VendorCall, run: Callable[[Core, Given], Any]) -> Instruction:
    """A call that takes its operands by the names in its signature."""
    names = [name for name, use in call.access.items() if use is not OperandUse.WRITE]
    return Instruction(lambda core, *operands: run(core, dict(zip(names, operands, strict=False))))


def pinned(pointer: BufferPointer) -> BufferPointer:
    """A pointer whose address is a plain number, as one inside another argument must be."""
    return BufferPointer(pointer.buffer, int(pointer.address))


def run_fixed(core: Core, function: Callable[..., None], *arguments: Hashable) -> None:
    """`core.run_vector`, for a function whose numbers are all sizes and modes, and none is data.

    Fast mode looks for data among a function's own arguments, and never inside a tuple.
    """
    fixed = tuple(pinned(x) if isinstance(x, BufferPointer) else x for x in arguments)
    core.run_vector(_unpacking, function, fixed)


def _unpacking(unit: VectorUnit, function: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    function(unit, *arguments)


def register_call(name: str, operands: Sequence[ctype.Type], *arguments: Any) -> Instruction:
    """`Reg::name<arguments>(operands)`. See `vendor.template_argument` for the arguments."""
    site = CallSite(
        f"AscendC::Reg::{name}",
        tuple(map(vendor.template_argument, arguments)),
        tuple(Operand(type_, True, None) for type_ in operands),
        CodeContext.SIMD,
    )
    return _REGISTER_CALLS.resolve(site).instruction


def step(instruction: Instruction, *constants: Any) -> Step:
    """An instruction whose last operands before the mask are these constants."""
    return lambda unit, *rest: unit.perform(instruction, *rest[:-1], *constants, rest[-1])


def lanewise(name: str, element: ElementType, sources: int, *arguments: Any) -> Step:
    """A register call on this many registers of one type."""
    operands = [ctype.Register(element)] * (1 + sources)
    return step(register_call(name, [*operands, ctype.MASK], *arguments))


def with_scalar(name: str, element: ElementType, *constant: float) -> Step:
    """A register call on a register and a scalar, which is an operand unless it is given here."""
    vector = ctype.Register(element)
    instruction = register_call(name, [vector, vector, ctype.Scalar(element), ctype.MASK])
    return step(instruction, *map(element.numpy.type, constant))


def splatter(element: ElementType) -> Instruction:
    """Puts a scalar in every lane."""
    return register_call("Duplicate", [ctype.Register(element), ctype.Scalar(element)])


def chain(first: Step, *rest: Step) -> Step:
    """Steps of which each later one takes only the result of the one before."""

    def run(unit: Any, *operands: Any) -> Any:
        value = first(unit, *operands)
        for each in rest:
            value = each(unit, value, operands[-1])
        return value

    return run


def unchanged(unit: Any, value: Any, mask: Any) -> Any:
    return value
