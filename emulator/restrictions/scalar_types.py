"""The conversions and the arithmetic that the scalar unit lacks."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ascend_lang.emulator.device_rules import DeviceRuleError, DeviceWarning, Report
from ascend_lang.emulator.faults import note_at
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.restrictions.code import Code
from ascend_lang.emulator.restrictions.constants import constant_variables, is_made_of
from ascend_lang.emulator.source import Location
from ascend_lang.hardware.dtypes import BF16, ElementType


class _Operation(NamedTuple):
    node: tree.Expr
    source: ElementType
    result: ElementType


def check(code: Code) -> Iterator[Report]:
    if not code.is_kernel:
        return
    found = [
        (function, operation.node, report)
        for function, nodes in code.nodes_of.items()
        for operation in _float_operations(nodes)
        if (report := _report_on(operation, function.context))
    ]
    if not found:
        return
    constants, calls = constant_variables(code), _first_calls(code)
    for function, node, report in found:
        if not is_made_of(node, constants):
            if call := calls.get(function):
                report.notes.append(note_at(f"a call that reaches `{function.name}`", call))
                report.python_line = report.python_line or call.origin
            yield report


def _first_calls(kernel: Code) -> dict[tree.Function, Location]:
    """For each helper, a call in the kernel or in a vector function that leads to it."""
    calls: dict[tree.Function, Location] = {}
    for caller, nodes in kernel.nodes_of.items():
        for node in nodes:
            if isinstance(node, tree.Call):
                calls.setdefault(node.function, calls.get(caller, node.location))
    return calls


def _report_on(operation: _Operation, context: CodeContext) -> Report | None:
    types = operation.source, operation.result
    if ctype.F64.element in types:
        return _double(operation)
    if context is not CodeContext.SCALAR:
        return None
    if narrow := next((each for each in types if each is BF16 or each.is_fp8), None):
        return _narrow_float(operation, narrow)
    is_unsigned = operation.source.numpy.kind in "ub" or operation.result.numpy.kind == "u"
    return _unsigned_cast(operation) if is_unsigned else None


def _float_operations(nodes: Iterable[tree.Node]) -> Iterator[_Operation]:
    """Conversions and operators that take or give a float. C++'s constants are already folded."""
    printed: set[tree.Node] = set()  # the emulator converts these itself
    is_for_checks = False
    for node in nodes:
        if isinstance(node, tree.Stmt):
            is_for_checks = node.is_for_checks
        if is_for_checks:
            continue
        if isinstance(node, tree.Print):
            printed.update(node.values)
        elif isinstance(node, tree.Convert | tree.Binary) and node not in printed:
            operand = node.operand if isinstance(node, tree.Convert) else node.left
            source, result = ctype.element_of(operand.type), ctype.element_of(node.type)
            if source and result and (source.is_float or result.is_float):
                yield _Operation(node, source, result)


def _double(operation: _Operation) -> Report:
    reason = "the device's compiler refuses `double` at run time"
    remedy = "use `float`, and give each literal its `f`, as in `0.5f`"
    error = DeviceRuleError("scalar-cast", reason, operation.node.location, remedy)
    error.notes.append('its message is "double precision operation is not allowed"')
    return error


def _unsigned_cast(operation: _Operation) -> Report:
    cast = f"{operation.source.c_name} to {operation.result.c_name}"
    reason = f"the device's compiler may refuse to convert {cast} in scalar code"
    remedy = "go through a signed type that holds the value, as in `(float)(int64_t)n`"
    warning = DeviceWarning("scalar-cast", reason, operation.node.location, remedy)
    warning.notes += [
        'for earlier chips it says "cast between floating and unsigned integer variable is not',
        "allowed\"; some of the vendor's operators for the 950 do convert so",
    ]
    return warning


def _narrow_float(operation: _Operation, narrow: ElementType) -> Report:
    reason = f"the device's compiler refuses to convert or compute {narrow.c_name} in scalar code"
    back = "AscendC::ToBfloat16" if narrow is BF16 else "the Cast of a register"
    remedy = f"compute in `float`: AscendC::ToFloat gives one, and {back} converts it back"
    error = DeviceRuleError("scalar-cast", reason, operation.node.location, remedy)
    error.notes.append('for bfloat16_t, its message is "not support bf16 type cast"')
    return error
