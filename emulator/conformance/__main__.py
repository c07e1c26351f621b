"""`python -m ascend_lang.emulator.conformance CHECKOUT`."""

import argparse
import sys
import textwrap
import time
from collections.abc import Sequence
from pathlib import Path

from ascend_lang.emulator.conformance import runner
from ascend_lang.emulator.conformance.case import Sample
from ascend_lang.emulator.conformance.samples import SAMPLES
from ascend_lang.emulator.options import Mode


def main(argv: Sequence[str] | None = None, samples: Sequence[Sample] = SAMPLES) -> int:
    """Exit status 0 if every chosen sample is right, 1 if one is not, and 2 for wrong usage."""
    parser = argparse.ArgumentParser(
        prog="python -m ascend_lang.emulator.conformance",
        description="Run Huawei's samples in the emulator and compare them with their references."
        " This also runs the checkout's gen_data.py scripts, so use a checkout that you trust.",
    )
    parser.add_argument("checkout", type=Path, help="a checkout of asc-devkit")
    parser.add_argument("-k", metavar="TEXT", action="append", help="only paths that contain TEXT")
    parser.add_argument("--mode", choices=("fast", "reference"), default="fast")
    options = parser.parse_args(argv)
    examples = options.checkout / "examples"
    if not examples.is_dir():
        parser.error(f"{options.checkout} has no examples/ folder")
    chosen = [s for s in samples if any(text in s.path for text in options.k or [""])]
    if not chosen:
        parser.error("no sample's path contains that text")
    right = [sample for sample in chosen if _report(examples, sample, options.mode)]
    clean = sum(not sample.findings for sample in right)
    print(
        f"{len(right)} of {len(chosen)} samples give their reference result in every scenario:"
        f" {clean} with no report, {len(right) - clean} past a known fault of the sample"
    )
    return int(len(right) < len(chosen))


def _report(examples: Path, sample: Sample, mode: Mode) -> bool:
    start = time.perf_counter()
    outcomes = {
        number: runner.problem(examples, sample, number, mode) for number in sample.scenarios
    }
    problems = {number: text for number, text in outcomes.items() if text}
    print(
        f"{'FAIL' if problems else 'ok':4} {len(outcomes) - len(problems):2}/{len(outcomes):<2}"
        f" {time.perf_counter() - start:6.1f} s  {sample.path}"
    )
    notes = [f"smaller: {sample.reduced}"] * bool(sample.reduced)
    notes += [f"{finding.code}: {finding.explanation}" for finding in sample.findings]
    notes += [text if n is None else f"scenario {n}: {text}" for n, text in problems.items()]
    for note in notes:
        print(textwrap.indent(note, " " * 6))
    sys.stdout.flush()
    return not problems


if __name__ == "__main__":
    sys.exit(main())
