"""Compares the cycle model with the vendor's measurements of its samples on an Ascend 950PR.

    python -m benchmarks.cycle_model PATH_TO_ASC_DEVKIT PATH_TO_CANN_SAMPLES [WORD] [--fit]

It prints each case's errors, and then each sample's. Only samples whose name holds WORD are run.
`--fit` first fits the parameters anew.
"""

import argparse
import bisect
import itertools
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ascend_lang.emulator.timing.parameters import Fitted
from benchmarks.measure import verdict
from benchmarks.timings import held_out, later, later_stories, simd, simt, stories
from benchmarks.timings.case import Result

MEAN_VECTOR_ERROR, LAUNCH_ERROR = 0.1, 0.25  # the targets
VECTOR, LAUNCH = 0, 1  # the two measurements that a case may have

# Each parameter is set by the measurements that are most sensitive to it, within a range.
FITS = {
    "conflict": (VECTOR, ["add 3"], range(4)),
    "call": (VECTOR, ["add 2"], range(60)),
    "window": (VECTOR, ["gelu 1"], range(128, 8, -1)),
    "loop": (VECTOR, ["softmax 4"], np.arange(0, 20, 0.1)),
    "barrier": (VECTOR, ["softmax 1"], range(60)),
    "repeat": (VECTOR, ["simulator head_axis_1", "simulator mid_axis_1"], range(20, -1, -1)),
    "burst_bytes": (LAUNCH, ["data_copy 2"], range(64)),
    "scalar_step": (LAUNCH, ["add 0"], np.arange(0, 2, 0.01)),
    "threads_call": (VECTOR, ["thread division 1", "mixed transpose 4"], range(0, 600, 10)),
    "launch_us": (LAUNCH, ["empty 1 x 1"], np.arange(0, 2, 0.01)),
    "core_us": (LAUNCH, ["empty 32 x 1", "empty 64 x 1"], np.arange(0, 0.03, 0.001)),
    "round_us": (LAUNCH, ["empty 1024 x 1", "thread division 0"], np.arange(0, 2, 0.01)),
    "ub_pass": (
        VECTOR,
        ["mixed transpose 2", "mixed transpose 3", "floor_mod 2"],
        np.arange(0, 4, 0.05),
    ),
    "division": (VECTOR, ["thread division 0", "floor_mod 3"], np.arange(0, 20, 0.1)),
    "gm_line": (LAUNCH, ["mixed transpose 0", "gather 1024 on 64"], np.arange(0, 6, 0.05)),
    "threads_wait": (LAUNCH, ["pure transpose 1", "short add add2"], range(0, 1000, 10)),
    "threads_barrier": (VECTOR, ["pure transpose 4", "pure transpose 6"], np.arange(0, 30, 0.5)),
    "ub_atomic": (LAUNCH, ["atomics 8"], np.arange(0, 4, 0.05)),
    "gm_atomic": (LAUNCH, ["atomics 3"], range(300)),
    "gm_atomic_issue": (LAUNCH, ["atomics 6"], range(300)),
}


def fit(results: Mapping[str, Result], passes: int = 3) -> Fitted:
    """One parameter at a time, by bisection: each range is in the order of rising estimates."""
    fitted = Fitted()
    for _, (name, (kind, cases, values)) in itertools.product(range(passes), FITS.items()):
        candidates = [replace(fitted, **{name: x}) for x in np.round(values, 3).tolist()]

        def bias(candidate: Fitted, kind: int = kind, cases: Sequence[str] = cases) -> float:
            return sum(results[case].errors(candidate)[kind] or 0 for case in cases)

        above = bisect.bisect_left(candidates, 0, 1, len(candidates) - 1, key=bias)
        fitted = min(candidates[above - 1 : above + 1], key=lambda each: abs(bias(each)))
    return fitted


def print_cases(results: Iterable[Result], fitted: Fitted) -> None:
    print("| Case | Measured vector cycles | Error | Measured us | Error |\n|---|---|---|---|---|")
    for result in results:
        measured = result.case.vector_cycles, result.case.time_us
        pairs = zip(measured, result.errors(fitted), (0, 2), strict=True)
        cells = (f"{x:,.{digits}f} | {error:+.0%}" if x else " | " for x, error, digits in pairs)
        print(f"| {result.case.name} | {' | '.join(cells)} |")


def print_samples(results: Iterable[Result], fitted: Fitted) -> None:
    print("| Sample | Vector times | Mean error | Range | Launches | Mean error | Range |")
    print("|---|---|---|---|---|---|---|")
    totals: tuple[list[float], list[float]] = [], []
    for sample, own in itertools.groupby(results, lambda result: result.case.sample):
        columns = zip(*(result.errors(fitted) for result in own), strict=True)
        errors = [[x for x in column if x is not None] for column in columns]
        print(f"| {sample} | {' | '.join(map(_summary, errors))} |")
        for total, found in zip(totals, errors, strict=True):
            total += found
    print(f"| All | {' | '.join(map(_summary, totals))} |")
    vector, launch = map(np.abs, totals)
    if len(vector):
        print(f"Mean error of vector time: {verdict(vector.mean(), MEAN_VECTOR_ERROR)}")
    print(f"{sum(launch <= LAUNCH_ERROR)} of {len(launch)} launches are within {LAUNCH_ERROR:.0%}")


def _summary(errors: Sequence[float]) -> str:
    if not errors:
        return " | | "
    return f"{len(errors)} | {np.abs(errors).mean():.0%} | {min(errors):+.0%} to {max(errors):+.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("devkit", type=Path, help="a checkout of the asc-devkit repository")
    parser.add_argument("samples", type=Path, help="a checkout of the cann-samples repository")
    parser.add_argument("word", nargs="?", default="")
    parser.add_argument("--fit", action="store_true", help="fit the parameters anew")
    options = parser.parse_args()
    for checkout, folder in (options.devkit, simd.BEST), (options.samples, stories.STORIES):
        if not (checkout / folder).is_dir():
            parser.error(f"{checkout} has no {folder}")
    if options.fit and options.word:
        parser.error("--fit needs every sample, so leave out the word")
    warnings.simplefilter("ignore")  # what the emulator has to say of the vendor's code
    cases = [*simd.cases(options.devkit), *simt.cases(options.devkit)]
    cases += [*stories.cases(options.samples), *held_out.cases(options.samples)]
    cases += [*later.cases(options.devkit), *later_stories.cases(options.devkit, options.samples)]
    results = {case.name: Result(case) for case in cases if options.word in case.sample}
    fitted = fit(results) if options.fit else Fitted()
    print(fitted)
    print_cases(results.values(), fitted)
    print()
    print_samples(results.values(), fitted)


if __name__ == "__main__":
    main()
