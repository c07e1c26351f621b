"""The scalar work that the device's compiler refuses, or gets wrong, in a SIMD function.

What no trip changes is hoisted, and integer arithmetic on counters is how addresses are made, so
neither is reported. What reports on the 950 refuse is an error, unless the vendor's own operators
contain it. Then it is a warning.
"""

from collections.abc import Iterator

from ascend_lang.emulator.device_rules import DeviceRuleError, DeviceWarning, Report
from ascend_lang.emulator.faults import note_at
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.restrictions.code import Code
from ascend_lang.emulator.restrictions.scalar_flow import (
    CHECK,
    CONTROL,
    DATA,
    Kind,
    Value,
    values_of,
)

# For each kind of value: what it is, and what to write instead.
_SCALAR_WORK = {
    Kind.FLOAT: (
        "scalar float arithmetic or conversion",
        "Duplicate each operand as it is, or load it with a broadcasting LoadAlign, "
        "and do the conversion and the arithmetic on those registers",
    ),
    Kind.CHOICE: (
        "a scalar comparison or branch",
        "compare in a register and use the mask, as with Compares and Select, or split the loop",
    ),
    Kind.STORE: (
        "a scalar store",
        "Duplicate the value, and store that register with a one-element StoreAlign or with Store",
    ),
    Kind.CARRIED: (
        "a scalar that is carried from trip to trip",
        "work it out from the loop's counter, or carry it in a register",
    ),
    Kind.EXIT: (
        "a `break` or `return`",
        "work out the number of trips before the loop, or run them all and mask the late ones",
    ),
}


def check(code: Code) -> Iterator[Report]:
    if not code.is_entry or code.function.context is not CodeContext.SIMD:
        return
    for value in values_of(code):
        if value.uses == CHECK:
            continue
        if value.kind is Kind.BOUND:
            yield from _varying_bound(value)
        elif value.kind is Kind.DIVISION:
            # The vendor's operators divide so in a `__VEC_SCOPE__`, by values that no trip changes.
            if value.varies or not code.function.is_scope:
                yield from _wide_division(value)
        elif value.loops and value.kind in _SCALAR_WORK and _is_scalar_work(value):
            yield _scalar_work(value)


def _is_scalar_work(value: Value) -> bool:
    if value.kind is Kind.CARRIED:
        is_counted = value.update is not None and isinstance(value.update.node, tree.Binary)
        return bool(value.uses & DATA) or (is_counted and not value.uses)
    return value.kind is Kind.STORE or bool(value.varies)


def _doubt(value: Value) -> str | None:
    """Why the device's compiler may accept it after all."""
    if not value.uses & (DATA | CONTROL):
        return "nothing uses the result, so the compiler may drop it"
    if value.kind is Kind.CHOICE and not value.uses & DATA:
        return "some of the vendor's operators do choose a count, an address or a branch this way"
    is_used_later = value.final is not None and value.final.uses & DATA
    if value.kind is Kind.CARRIED and _has_fixed_step(value) and not is_used_later:
        return "a few of the vendor's operators do step a register's operand by a fixed amount"
    counter = value.loops[-1].counter
    if value.kind is Kind.STORE and (counter is None or counter.type != ctype.U16):
        return "the vendor's printf does store, in a loop that is not counted by a uint16_t either"
    return None


def _has_fixed_step(carried: Value) -> bool:
    """Whether it is as in `n += step`, or is the count that `UpdateMask` takes from."""
    update = carried.update
    if update is None or update.kind is not Kind.PLAIN or carried not in update.inputs:
        return False
    others = [each for each in update.inputs if each is not carried]
    is_sum = isinstance(update.node, tree.Binary) and update.node.operator in ("+", "-")
    is_fixed = not any(each.varies >> (len(carried.loops) - 1) for each in others)
    is_once = len(others) == len(update.inputs) - 1
    return is_once and is_fixed and (is_sum or isinstance(update.node, tree.Intrinsic))


def _scalar_work(value: Value) -> Report:
    (what, remedy), doubt = _SCALAR_WORK[value.kind], _doubt(value)
    at = (value.update or value).node.location
    verb, report_type = ("may refuse", DeviceWarning) if doubt else ("refuses", DeviceRuleError)
    reason = f"the device's compiler {verb} {what} in a loop of a SIMD function"
    report: Report = report_type("scalar-in-vector-loop", reason, at, remedy)
    if (loop := value.loops[-1].location).line != at.line:
        report.notes.append(note_at("the loop", loop))
        report.python_line = report.python_line or loop.origin
    report.notes.append('its message is "Unsupported scalar instruction in AIV loop"')
    report.notes += filter(None, [doubt])
    return report


def _varying_bound(bound: Value) -> Iterator[Report]:
    *outer, loop = bound.loops
    causes = [each for depth, each in enumerate(outer) if bound.counts >> depth & 1]
    if not causes:
        return
    reason = "the trips of this loop depend on an outer loop's counter, and a device may lose one"
    remedy = "give the loop a fixed bound, and switch the extra trips off with a Compares mask"
    warning = DeviceWarning("varying-bound", reason, loop.location, remedy)
    warning.notes += [
        note_at("the outer loop", causes[-1].location),
        "in one report, `j < i` ran a trip short, also through a variable, and `j + 1 < i` crashed",
        "the compiler; `j < i + 1` and a 32-bit `i` were right, and other forms were not tried",
    ]
    yield warning


def _wide_division(division: Value) -> Iterator[Report]:
    """One of widened operands is narrowed again, and one by a power of two is a shift."""
    run_time = [each for each in division.inputs if each.varies or each.is_from_outside]
    divisor = division.inputs[-1]
    is_sure = divisor in run_time  # the reports show no division by a constant
    if all(map(_is_narrow, run_time)) or not (is_sure or _is_no_power_of_two(divisor)):
        return
    verb, report_type = ("refuses", DeviceRuleError) if is_sure else ("may refuse", DeviceWarning)
    reason = f"the device's compiler {verb} a 64-bit division in a SIMD function"
    remedy = "divide in 32 bits, or divide in the caller and pass the result"
    report: Report = report_type("wide-division", reason, division.node.location, remedy)
    report.notes.append('its message is "Div of bitwidth greater than 32 not supported"')
    yield report


def _is_narrow(value: Value) -> bool:
    return isinstance(value.node, tree.Expr) and ctype.size_of(value.node.type) < 8


def _is_no_power_of_two(value: Value) -> bool:
    return isinstance(value.node, tree.Constant) and int(value.node.value).bit_count() > 1
