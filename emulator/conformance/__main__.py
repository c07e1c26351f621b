"""`python -m ascend_lang.emulator.conformance CHECKOUT` runs each scenario of each sample."""

import argparse
import contextlib
import io
import sys
import textwrap
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascend_lang.emulator.conformance.case import Case, Expect, Sample, ScriptError
from ascend_lang.emulator.conformance.samples import SAMPLES
from ascend_lang.emulator.device_rules import DeviceWarning, Report
from ascend_lang.emulator.faults import Fault, Ignored
from ascend_lang.emulator.options import Mode
from ascend_lang.emulator.program import Program, load
from ascend_lang.emulator.source import SourceError


def _problem(
    examples: Path, sample: Sample, scenario: int | None, mode: Mode, seen: set[str]
) -> str | None:
    """What went wrong, or None if the scenario gives its reference result.

    The findings that it meets are added to `seen`.
    """
    path = examples / sample.path
    chosen = {sample.macro: scenario} if scenario is not None else {}
    ignored: list[str] = []

    def excuse(report: Fault | Report) -> None:
        entry = report.location and Ignored.entry(report.code, report.location)
        if entry not in sample.excuses or entry in ignored:
            raise report
        seen.add(entry)
        ignored.append(entry)

    try:
        program = load(path, {**sample.defines, **chosen})
        case = sample.case(path.parent, scenario)
        while True:
            try:
                with warnings.catch_warnings(record=True) as given:
                    warnings.simplefilter("always", DeviceWarning)
                    wrong = _launch(program, case, mode, ignored)
                break
            except (Fault, Report) as report:
                excuse(report)
        for warning in given:
            if isinstance(warning.message, DeviceWarning):
                excuse(warning.message)
    except (OSError, ScriptError, SourceError, Fault, TypeError, ValueError) as error:
        return str(error)
    return wrong


def _launch(program: Program, case: Case, mode: Mode, ignore: list[str]) -> str | None:
    outputs = {
        position: (argument, _unlike(argument))
        for position, argument in enumerate(case.arguments)
        if isinstance(argument, Expect)
    }
    arguments = [outputs[i][1] if i in outputs else given for i, given in enumerate(case.arguments)]
    whole = [position for position, (expect, _) in outputs.items() if expect.kept == expect.pitch]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        program.launch(
            case.kernel,
            *arguments,
            blocks=case.blocks,
            mode=mode,
            ignore=ignore,
            outputs=whole,
            step_limit=case.step_limit,
        )
    for position, (expect, actual) in outputs.items():
        kept = actual.reshape(-1, expect.pitch)[:, : expect.kept].ravel()
        if difference := _difference(kept, expect):
            return f"argument {position + 1}: {difference}"
    for text in case.prints:
        if text not in printed.getvalue():
            return f"it did not print {text!r}"
    return case.verify() if case.verify else None


def _unlike(expect: Expect) -> NDArray[Any]:
    """An array that no sample expects, so that a kernel which does nothing cannot pass."""
    size = expect.values.nbytes // expect.kept * expect.pitch
    return np.full(size, 0x7B, np.uint8).view(expect.values.dtype)


def _difference(actual: NDArray[Any], expect: Expect) -> str | None:
    wanted = expect.values.ravel()
    right = (actual == wanted) | ((actual != actual) & (wanted != wanted))
    if expect.tolerance:
        with np.errstate(all="ignore"):
            error = np.abs(actual.astype(np.float64) - wanted)
        right |= error <= expect.tolerance * np.maximum(1, np.abs(wanted))
    if right.all():
        return None
    first = int(np.argmin(right))
    count = right.size - int(right.sum())
    example = f"[{first}] is {actual[first]}, not {wanted[first]}"
    return f"{count} of {right.size} elements differ; {example}"


def main() -> int:
    """Exit status 0 if every chosen sample is right, 1 if one is not, and 2 for wrong usage."""
    parser = argparse.ArgumentParser(
        prog="python -m ascend_lang.emulator.conformance",
        description="Run Huawei's samples in the emulator and compare them with their references."
        " This also runs the checkout's gen_data.py scripts, so use a checkout that you trust.",
    )
    parser.add_argument("checkout", type=Path, help="a checkout of asc-devkit")
    parser.add_argument("-k", metavar="TEXT", action="append", help="only paths that contain TEXT")
    parser.add_argument("--mode", choices=("fast", "reference"), default="fast")
    options = parser.parse_args()
    examples = options.checkout / "examples"
    if not examples.is_dir():
        parser.error(f"{options.checkout} has no examples/ folder")
    chosen = [s for s in SAMPLES if any(text in s.path for text in options.k or [""])]
    if not chosen:
        parser.error("no sample's path contains that text")
    right = [sample for sample in chosen if _report(examples, sample, options.mode)]
    clean = sum(not sample.findings for sample in right)
    print(
        f"{len(right)} of {len(chosen)} samples give their reference result in every scenario:"
        f" {clean} with no report, {len(right) - clean} past a known fault or warning of the sample"
    )
    return int(len(right) < len(chosen))


def _report(examples: Path, sample: Sample, mode: Mode) -> bool:
    start = time.perf_counter()
    seen: set[str] = set()
    outcomes = {n: _problem(examples, sample, n, mode, seen) for n in sample.scenarios}
    problems = {number: text for number, text in outcomes.items() if text}
    missed = [] if problems else sorted(sample.excuses - seen)
    verdict = "FAIL" if problems or missed else "ok"
    print(
        f"{verdict:4} {len(outcomes) - len(problems):2}/{len(outcomes):<2}"
        f" {time.perf_counter() - start:6.1f} s  {sample.path}"
    )
    notes = [f"smaller: {sample.reduced}"] * bool(sample.reduced)
    notes += [f"{x.code} on lines {[*x.lines]}: {x.explanation}" for x in sample.findings]
    notes += [f"a known finding is no longer reported: {entry}" for entry in missed]
    notes += [text if n is None else f"scenario {n}: {text}" for n, text in problems.items()]
    for note in notes:
        print(textwrap.indent(note, " " * 6))
    sys.stdout.flush()
    return not (problems or missed)


if __name__ == "__main__":
    sys.exit(main())
