"""Resolves another name, such as `asc_add`, as the `Reg::` call that it stands for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.calls import (
    CallError,
    CallParameter,
    CallSite,
    Operand,
    OperandUse,
    ResolvedCall,
    TemplateArgument,
)
from ascend_lang.emulator.ops import vendor
from ascend_lang.emulator.ops.registry import Instruction, Resolve, Table
from ascend_lang.emulator.values import first_lanes
from ascend_lang.hardware.programming_model import REGISTER_BYTES

FULL_MASK = -1  # in `Spelling.order`: a mask that the other spelling leaves out


class Spelling(NamedTuple):
    """The `Reg::` call that a call stands for."""

    name: str
    template_arguments: Sequence[TemplateArgument | None] = ()  # see `vendor.template_argument`
    order: Sequence[int] | None = None  # the call's operands, as the `Reg::` call takes them
    by_value: bool = True  # sources may be temporaries


Respell: TypeAlias = Callable[[CallSite], Spelling]


def add(table: Table, name: str, spelling: Spelling | Respell) -> None:
    """Register a name, with the call that it stands for or a function that chooses that call."""

    def resolve(site: CallSite, resolve_target: Resolve) -> ResolvedCall:
        try:
            chosen = spelling if isinstance(spelling, Spelling) else spelling(site)
            return _bind(site, chosen, resolve_target)
        except CallError as error:
            raise CallError(f"{error.reason} (called as `{name}`)", error.unsupported) from None

    table.alias(name, resolve)


def _bind(site: CallSite, spelling: Spelling, resolve: Resolve) -> ResolvedCall:
    given = list(site.operands)
    order = range(len(given)) if spelling.order is None else spelling.order
    if max(order, default=-1) >= len(given):
        raise CallError(f"`{spelling.name}` needs more than {len(given)} arguments")
    if spelling.by_value:
        given = [replace(operand, assignable=True) for operand in given]
    given.append(Operand(ctype.MASK, True, None))
    arguments = tuple(map(vendor.template_argument, spelling.template_arguments))
    operands = tuple(given[index] for index in order)
    binding = resolve(CallSite(f"AscendC::Reg::{spelling.name}", arguments, operands, site.context))
    taken = dict(zip(order, binding.parameters, strict=True))
    parameters = tuple(taken.get(i, CallParameter(x.type)) for i, x in enumerate(site.operands))
    for number, (parameter, operand) in enumerate(zip(parameters, site.operands, strict=True), 1):
        if parameter.access is not OperandUse.READ and not operand.assignable:
            raise CallError(f"`{spelling.name}` writes argument {number}, so it needs a variable")
    if spelling.order is None:
        return binding
    instruction = _reordered(binding.instruction, taken, parameters)
    return replace(binding, instruction=instruction, parameters=parameters)


def _reordered(
    instruction: Instruction, taken: dict[int, CallParameter], parameters: tuple[CallParameter, ...]
) -> Instruction:
    """Only operands that are read have to move: no spelling reorders those that are written."""
    read = [i for i, parameter in enumerate(parameters) if parameter.access is not OperandUse.WRITE]
    read.append(FULL_MASK)
    picks = [
        read.index(i) for i, parameter in taken.items() if parameter.access is not OperandUse.WRITE
    ]
    full = first_lanes(REGISTER_BYTES, REGISTER_BYTES)

    def run(unit: Any, *values: Any) -> Any:
        values = (*values, full)
        return instruction.run(unit, *[values[pick] for pick in picks])

    return replace(instruction, run=run)
