"""`python -m ascend_lang.emulator.conformance CHECKOUT` tries other people's kernels."""

import argparse
import contextlib
import functools
import io
import re
import sys
import textwrap
import time
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascend_lang.emulator.conformance import checkouts, cube_samples, outcomes
from ascend_lang.emulator.conformance.case import Case, Expect, Sample, ScriptError, difference
from ascend_lang.emulator.conformance.goldens import golden_result
from ascend_lang.emulator.conformance.launches import launch_result
from ascend_lang.emulator.conformance.samples import SAMPLES
from ascend_lang.emulator.device_rules import DeviceWarning, Report
from ascend_lang.emulator.faults import Fault, Ignored
from ascend_lang.emulator.options import Mode
from ascend_lang.emulator.program import Program, load
from ascend_lang.emulator.source import SourceError

_SUITES = """\
suites:
  samples          asc-devkit's samples of vector functions give their reference results
  cube             so do its samples of the cube unit
  files            each file with a kernel that needs no cube unit type-checks
  launches         each of those gives its result, if its launch can be read from its host code
  operators        each operator with a 950 kernel, a golden.py and a tiling test type-checks
  goldens          each of those gives its golden result, with a tiling from its own tests
  other-operators  each other operator for the 950 that needs no cube unit type-checks

`samples`, `cube`, `launches` and `goldens` run the checkout's Python scripts, so use one that you
trust."""
_FINDERS = {
    "files": checkouts.kernel_files,
    "launches": checkouts.kernel_files,
    "operators": checkouts.tested_operators,
    "goldens": checkouts.tested_operators,
    "other-operators": checkouts.untested_operators,
}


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
        if wrong := difference(kept, expect):
            return f"argument {position + 1}: {wrong}"
    for text in case.prints:
        if text not in printed.getvalue():
            return f"it did not print {text!r}"
    return case.verify() if case.verify else None


def _unlike(expect: Expect) -> NDArray[Any]:
    """An array that no sample expects, so that a kernel which does nothing cannot pass."""
    size = expect.values.nbytes // expect.kept * expect.pitch
    return np.full(size, 0x7B, np.uint8).view(expect.values.dtype)


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status 0 if all that was tried is right, 1 if not, and 2 for wrong usage."""
    parser = argparse.ArgumentParser(
        prog="python -m ascend_lang.emulator.conformance",
        description="Try the kernels of a checkout in the emulator, unedited.",
        epilog=_SUITES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("checkouts", metavar="CHECKOUT", type=_folder, nargs="+")
    parser.add_argument("--suite", choices=("samples", "cube", *_FINDERS), default="samples")
    repeatable = functools.partial(parser.add_argument, action="append", default=[])
    repeatable("-k", metavar="TEXT", help="only paths that contain TEXT")
    repeatable("-I", dest="include", metavar="DIR", type=_folder, help="such as opbase")
    parser.add_argument("--every", metavar="N", type=_count, default=1, help="only every Nth path")
    parser.add_argument("--keys", metavar="N", type=_count, help="type-check only the first N keys")
    parser.add_argument(
        "--seconds", metavar="S", type=_seconds, default=300, help="CPU time for each item (300)"
    )
    parser.add_argument("--mode", choices=("fast", "reference"), default="fast")
    options = parser.parse_args(argv)

    def chosen(paths: Iterable[Path]) -> list[Path]:
        kept = [path for path in paths if any(text in str(path) for text in options.k or [""])]
        if not kept:
            parser.error(f"nothing there belongs to the suite `{options.suite}`, or matches -k")
        return kept[:: options.every]

    if options.suite not in _FINDERS:
        examples = options.checkouts[0] / "examples"
        if len(options.checkouts) > 1 or not examples.is_dir():
            parser.error(f"`{options.suite}` takes one checkout of asc-devkit, with its examples/")
        listed = SAMPLES if options.suite == "samples" else cube_samples.SAMPLES
        paths = chosen(Path(sample.path) for sample in listed)
        samples = [sample for sample in listed if Path(sample.path) in paths]
        status = _run_samples(examples, samples, options.mode, options.seconds)
        if options.suite == "cube":
            print(f"{len(cube_samples.NOT_EMULATED)} more need an API that is not emulated")
        return status
    homes = {path: home for home in options.checkouts for path in _FINDERS[options.suite](home)}

    def attempt(path: Path) -> outcomes.Outcome:
        if options.suite == "goldens":
            return golden_result(path, options.include, options.mode)
        if options.suite == "launches":
            return launch_result(homes[path], path, options.include, options.mode)
        return checkouts.type_check(homes[path], path, options.include, options.keys)

    passing = "give their result" if options.suite in ("goldens", "launches") else "type-check"
    return int(not outcomes.report(chosen(homes), attempt, passing, options.seconds))


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, got {text!r}")
    return int(text)


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d{1,6}(\.\d{1,6})?", text) or not float(text):
        raise argparse.ArgumentTypeError(f"expected a number of seconds above 0, got {text!r}")
    return float(text)


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text)


def _run_samples(examples: Path, chosen: list[Sample], mode: Mode, seconds: float) -> int:
    right = [sample for sample in chosen if _report(examples, sample, mode, seconds)]
    excused = sum(bool(sample.findings) for sample in right)
    smaller = sum(bool(sample.reduced) for sample in right)
    plain = sum(not (sample.findings or sample.reduced) for sample in right)
    print(
        f"{len(right)} of {len(chosen)} samples give their reference result in every scenario:"
        f" {plain} as they are, {excused} past a known fault or warning of the sample,"
        f" and {smaller} at a smaller size"
    )
    return int(len(right) < len(chosen))


def _report(examples: Path, sample: Sample, mode: Mode, seconds: float) -> bool:
    start = time.process_time()
    seen: set[str] = set()
    results: dict[int | None, str | None] = {}
    try:
        with outcomes.time_limit(seconds):
            for number in sample.scenarios:
                results[number] = _problem(examples, sample, number, mode, seen)
    except outcomes.OutOfTime as error:
        results |= {number: str(error) for number in sample.scenarios if number not in results}
    problems = {number: text for number, text in results.items() if text}
    missed = [] if problems else sorted(sample.excuses - seen)
    verdict = "FAIL" if problems or missed else "ok"
    print(
        f"{verdict:4} {len(results) - len(problems):2}/{len(results):<2}"
        f" {time.process_time() - start:6.1f} s  {sample.path}"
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
