"""Compiles and emulates a program, and says how that differs from the oracle."""

import traceback
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import ascend_lang as al
from ascend_lang import emulator
from tests.kernels.cases import cell
from tests.kernels.plain import OutOfBounds, is_float
from tests.kernels.whole import oracle
from tests.parts import part_for


@dataclass(frozen=True)
class Failure:
    kind: str  # such as "wrong result", "false fault" or "missed fault"
    cause: str = ""  # an error's code, or where it was raised
    detail: str = ""

    def __str__(self):
        return ": ".join(filter(None, [self.kind, self.cause, self.detail.partition("\n")[0]]))


def failure_of(program):
    """None if the kernel does what it means."""
    try:
        expected = oracle.expected(program)
    except OutOfBounds:
        expected = None
    arguments = program.arguments()
    try:
        source = program.source()
        kernel = al.compile(cell(source)["main"], target=part_for(source), **program.options)
        kernel(*(a.item() if isinstance(a, np.generic) else a for a in arguments.values()))
    except al.KernelError as error:
        return Failure("false refusal", error.code, f"{error.message} | {error.text}")
    except emulator.Fault as fault:
        is_right = expected is None and fault.code == "out-of-bounds"
        return None if is_right else Failure("false fault", fault.code, f"{fault.reason}\n{fault}")
    except (emulator.DeviceRuleError, emulator.DeviceWarning) as report:
        return Failure("broken device rule", report.code, f"{report.reason}\n{report}")
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__} in {Path(frame.filename).name}"
        return Failure("internal error", cause, f"{error}\n{traceback.format_exc()}")
    if expected is None:
        return Failure("missed fault")
    for name, array in expected.items():
        wrong = np.argwhere(_differs(arguments[name], array, program.has_defined_zeros))
        if len(wrong):
            at = tuple(wrong[0].tolist())
            detail = f"{name}{list(at)} is {arguments[name][at]}, not {array[at]}"
            return Failure("wrong result", detail=f"{detail} ({len(wrong)} of {array.size} differ)")
    return None


def _differs(actual, expected, has_defined_zeros):
    if not is_float(expected.dtype.name):
        return actual != expected
    with np.errstate(invalid="ignore"):
        actual, expected = actual.astype("float64"), expected.astype("float64")
    signs = (np.signbit(actual) != np.signbit(expected)) & has_defined_zeros
    return ((actual != expected) | signs) & ~(np.isnan(actual) & np.isnan(expected))
