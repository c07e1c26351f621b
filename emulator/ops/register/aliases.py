"""Resolves another name, such as `asc_add`, as the `Reg::` call that it stands for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from ascend_lang.emulator.ir import calls, ctype
from ascend_lang.emulator.ir.calls import CallError, CallSite, OperandUse, ResolvedCall
from ascend_lang.emulator.ops import vendor
from ascend_lang.emulator.ops.overloads import Instruction, Resolve, Table
from ascend_lang.emulator.values import first_lanes
from ascend_lang.hardware.programming_model import REGISTER_BYTES

FULL_MASK = -1  # in `Spelling.order`: a mask that the other spelling leaves out


class Spelling(NamedTuple):
    """The `Reg::` call that a call stands for."""

    name: str
    # See `vendor.template_argument` for how these are written.
    template_arguments: Sequence[calls.TemplateArgument | None] = ()
    order: Sequence[int] | None = None  # the call's operands, as the `Reg::` call takes them
    by_value: bool = True  # sources may be temporaries


Respell: TypeAlias = Callable[[CallSite], Spelling]


def add(table: Table, spellings: Mapping[str, Spelling | Respell]) -> None:
    """Register names, each with the call that it stands for or a function that chooses one."""
    for name, spelling in spellings.items():
        table.alias(name, partial(_resolve, spelling))


def _resolve(spelling: Spelling | Respell, site: CallSite, resolve: Resolve) -> ResolvedCall:
    try:
        return _bind(site, spelling if isinstance(spelling, Spelling) else spelling(site), resolve)
    except CallError as error:
        reason = f"{error.reason} (called as `{vendor.short_name(site.name)}`)"
        raise CallError(reason, error.unsupported) from None


def _bind(site: CallSite, spelling: Spelling, resolve: Resolve) -> ResolvedCall:
    given = list(site.operands)
    order = range(len(given)) if spelling.order is None else spelling.order
    if max(order, default=-1) >= len(given):
        raise CallError(f"`{spelling.name}` needs more than {len(given)} arguments")
    if spelling.by_value:
        given = [replace(operand, assignable=True) for operand in given]
    given.append(calls.Operand(ctype.MASK, True, None))
    arguments = tuple(map(vendor.template_argument, spelling.template_arguments))
    operands = tuple(given[index] for index in order)
    binding = resolve(CallSite(f"AscendC::Reg::{spelling.name}", arguments, operands, site.context))
    taken = dict(zip(order, binding.parameters, strict=True))
    parameters = tuple(
        taken.get(i, calls.CallParameter(x.type)) for i, x in enumerate(site.operands)
    )
    for number, (parameter, operand) in enumerate(zip(parameters, site.operands, strict=True), 1):
        if parameter.access is not OperandUse.READ and not operand.assignable:
            raise CallError(f"`{spelling.name}` writes argument {number}, so it needs a variable")
    if spelling.order is None:
        return binding
    read = [i for i, parameter in enumerate(parameters) if parameter.access is not OperandUse.WRITE]
    instruction = _reordered(binding.instruction, [*read, FULL_MASK], order)
    return replace(binding, instruction=instruction, parameters=parameters)


def _reordered(instruction: Instruction, read: list[int], order: Sequence[int]) -> Instruction:
    """Only operands that are read have to move: no spelling reorders those that are written."""
    picks = [read.index(i) for i in order if i in read]
    full = first_lanes(REGISTER_BYTES, REGISTER_BYTES)

    def run(unit: Any, *values: Any) -> Any:
        values = (*values, full)
        return instruction.run(unit, *[values[pick] for pick in picks])

    return replace(instruction, run=run)
