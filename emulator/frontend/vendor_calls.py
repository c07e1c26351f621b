"""Calls to the vendor's functions, which the library resolves."""

from __future__ import annotations

from ascend_lang.emulator.frontend import builtin_calls, constants, conversions, places
from ascend_lang.emulator.frontend.parser import Parser
from ascend_lang.emulator.frontend.symbols import Argument, Functions, Qualified, Value
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import (
    CallError,
    CallParameter,
    CallSite,
    Operand,
    OperandUse,
    ResolvedCall,
    TemplateArgument,
)
from ascend_lang.emulator.source import Location, SourceError, invalid


def candidates(p: Parser, functions: Functions, arguments: list[Value]) -> list[str]:
    """The full names that a call may mean, with those of the arguments' namespaces first."""
    associated = []
    for argument in arguments if functions.unqualified else ():
        if ctype.is_register(argument.type):
            associated.append(f"AscendC::Reg::{functions.name}")
        elif isinstance(argument.type, ctype.TensorHandle):
            associated.append(f"AscendC::{functions.name}")
    declared = filter(p.translation.library.declares, associated)
    return list(dict.fromkeys((*declared, *functions.vendor)))


def call(
    p: Parser, functions: Functions, full_names: list[str], arguments: list[Value], at: Location
) -> Value:
    if not full_names:
        raise invalid(f"`{functions.name}` is not declared; it needs its namespace", at)
    if handler := builtin_calls.HANDLERS.get(full_names[0]):
        return handler(p, functions.arguments or (), arguments, at)
    given = tuple(plain(argument, at) for argument in functions.arguments or ())
    operands = tuple(
        Operand(
            conversions.decayed_type(value),
            value.assignable and not isinstance(value.type, ctype.Array),
            constants.known(value.expr),
        )
        for value in arguments
    )
    errors = []
    for name in full_names:
        try:
            binding = p.translation.library.resolve(CallSite(name, given, operands, p.out.context))
        except CallError as error:
            errors.append(error)
        else:
            return _bound(p, name, binding, arguments, at)
    raise SourceError(errors[0].reason, at, errors[0].unsupported)


def plain(argument: Argument, at: Location) -> TemplateArgument:
    """A template argument, as the library takes it."""
    if isinstance(argument, Functions):
        raise invalid(f"the function `{argument.name}` cannot be a template argument here", at)
    return argument.type if isinstance(argument, Qualified) else argument


def _bound(
    p: Parser, name: str, binding: ResolvedCall, arguments: list[Value], at: Location
) -> Value:
    if binding.value is not None:
        return Value(constants.expression(binding.value, at, binding.result), at)
    given = []
    writes = False
    for value, parameter in zip(arguments, binding.parameters, strict=True):
        if parameter.access is OperandUse.READ:
            given.append(conversions.implicit(p, value, parameter.type))
            continue
        if not value.assignable:
            raise invalid(
                f"`{name}` writes this argument, so it must be a variable", value.location
            )
        if value.type != parameter.type:
            raise invalid(
                f"`{name}` needs a `{parameter.type}`, not `{value.type}`", value.location
            )
        places.note_write(p, value.expr)
        given.append(places.pinned(p, value, only_effects=True).expr)
        writes = True
    given += _loop_counters(p, name, binding.loop_counters, at)
    parameters = binding.parameters + (CallParameter(ctype.U32),) * binding.loop_counters
    instruction = binding.instruction.uncounted() if p.out.is_for_checks else binding.instruction
    intrinsic = tree.Intrinsic(binding.result, at, name, instruction, parameters, given)
    if binding.result == ctype.VOID:
        p.out.emit(tree.Evaluate(at, intrinsic))
        return Value(tree.Undefined(ctype.VOID, at), at)
    return Value(p.out.temporary(intrinsic) if writes else intrinsic, at)


def _loop_counters(p: Parser, name: str, count: int, at: Location) -> list[tree.Expr]:
    nearest = [c for c in p.out.counters[::-1][:count] if c and isinstance(c.type, ctype.Scalar)]
    if len(nearest) < count:
        raise invalid(f"`{name}` needs {count} counted loops around it", at)
    return [places.converted(counter, ctype.U32, at) for counter in nearest]
