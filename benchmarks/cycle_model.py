"""Compares the cycle model with the vendor's measurements of its samples on an Ascend 950PR.

    python -m benchmarks.cycle_model PATH_TO_ASC_DEVKIT [--fit]

It fails if a held-out case is over 20% out, or if two cases of a sample that differ by over 10%
are ranked wrongly. `--fit` first fits the parameters anew, to the fitting cases alone.
"""

import argparse
import itertools
import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ascend_lang import emulator
from ascend_lang.emulator.timing.parameters import Fitted
from ascend_lang.emulator.timing.profile import Profile, refitted

SAMPLES = Path("examples/01_simd_cpp_api/05_best_practices/02_reg_compute")
TOLERANCE = 0.2
RANKED_BEYOND = 1.1
UNORDERED = ["missing-barrier"]  # some samples reload what they stored with no barrier that fits

# The vendor publishes totals for its add sample, which is a loop of tensor-level `Add` calls.
ADD = """
#include "kernel_operator.h"
using namespace AscendC;
__global__ __vector__ void add(uint32_t n) {
    InitSocState();
    LocalTensor<half> x(TPosition::VECCALC, 0, n), y(TPosition::VECCALC, 2 * n, n);
    LocalTensor<half> z(TPosition::VECCALC, 4 * n, n);
    Add(z, x, y, n);
}
"""
ELEMENTS_PER_CORE = 8192 * 8192 // 64


class Case(NamedTuple):
    sample: str
    number: int
    role: str
    measured: float  # vector cycles on one core
    profile: Profile
    scale: float = 1  # the sample's size over the size that was run
    measured_us: float | None = None
    estimate_us: Callable[[Fitted], float] | None = None

    def estimate(self, fitted: Fitted) -> float:
        return refitted(self.profile, fitted).vector_cycles * self.scale


def softmax(checkout: Path, number: int, role: str, measured: int) -> Case:
    path = checkout / SAMPLES / "softmax_high_performance/softmax.asc"
    x = np.random.default_rng(0).uniform(1, 2, (128, 128)).astype(np.float32)
    tiling = dict.fromkeys(("aDim", "rDim", "rDimAlign"), 128) | {"loopCount": 1}
    tiling |= dict.fromkeys(("singleCoreLength", "singleCoreAlignLength"), x.size)
    profile = emulator.load(path, {"SCENARIO_NUM": number}).profile(
        "softmax_custom<float>", x, np.zeros_like(x), tiling, ignore=UNORDERED
    )
    return Case("softmax", number, role, measured, profile)


def gelu(checkout: Path, sample: str, number: int, role: str, measured: int, us: float) -> Case:
    """Each of 64 cores takes 256 rows. Two short runs give the cost of a row, and the rest."""
    path = checkout / SAMPLES / f"{sample}_high_performance/{sample}.asc"
    program = emulator.load(path, {"SCENARIO_NUM": number})

    def with_rows(rows: int) -> Profile:
        x = np.ones((32 * rows, 8192), np.float32)
        name = f"{sample}_custom<{len(x)}, 8192, {rows}, 4096, 8192>"
        return program.profile(name, x, np.zeros_like(x), blocks=64, ignore=UNORDERED)

    short, long = with_rows(8), with_rows(16)

    def estimate_us(fitted: Fitted) -> float:
        first, second = (refitted(profile, fitted).time_us for profile in (short, long))
        return first + (second - first) * (256 - 8) / 8

    return Case(sample, number, role, measured, short, 256 / 8, us, estimate_us)


def add(number: int, tile: int, measured_us: float) -> Case:
    profile = emulator.load(ADD).profile("add", tile)
    measured = measured_us * profile.target.clock_mhz
    return Case("add", number, "fitted", measured, profile, ELEMENTS_PER_CORE / tile)


def run_cases(checkout: Path) -> list[Case]:
    return [
        add(2, 4096, 15.465),
        add(3, 21760, 11.121),
        softmax(checkout, 0, "tensor-level", 44113),
        softmax(checkout, 1, "fitted", 31894),
        softmax(checkout, 2, "held out", 3413),
        softmax(checkout, 3, "held out", 2197),
        softmax(checkout, 4, "fitted", 3424),
        softmax(checkout, 5, "held out", 1785),
        gelu(checkout, "gelu", 0, "tensor-level", 244027, 351.525),
        gelu(checkout, "gelu", 1, "fitted", 109357, 348.868),
        gelu(checkout, "gelu", 2, "held out", 105031, 344.436),
        gelu(checkout, "gelu_eltwise", 0, "held out", 403093, 334.437),
        gelu(checkout, "gelu_eltwise", 1, "held out", 206585, 324.862),
        gelu(checkout, "gelu_eltwise", 2, "held out", 160354, 324.039),
        gelu(checkout, "gelu_eltwise", 3, "held out", 155659, 324.748),
    ]


# Each parameter is set by the one case that is most sensitive to it, in turn, until none moves.
FITS = (
    ("conflict", ("add", 3), np.arange(0, 4)),
    ("call", ("add", 2), np.arange(0, 60)),
    ("window", ("gelu", 1), np.arange(128, 8, -1)),
    ("loop", ("softmax", 4), np.arange(0, 20, 0.1)),
    ("barrier", ("softmax", 1), np.arange(0, 60)),
)


def fit(cases: list[Case]) -> Fitted:
    fitting = {(case.sample, case.number): case for case in cases if case.role == "fitted"}
    fitted = Fitted(call=0, conflict=0, loop=0, window=64, barrier=0)
    tried = set()
    while fitted not in tried:
        tried.add(fitted)
        for name, key, values in FITS:
            fitted = closest(
                fitting[key], [replace(fitted, **{name: x}) for x in values.round(2).tolist()]
            )
    return fitted


def closest(case: Case, candidates: list[Fitted]) -> Fitted:
    """By bisection: the candidates are in the order of rising estimates."""
    low, high = 0, len(candidates) - 1
    while high - low > 1:
        middle = (low + high) // 2
        if case.estimate(candidates[middle]) < case.measured:
            low = middle
        else:
            high = middle
    return min(
        candidates[low], candidates[high], key=lambda x: abs(case.estimate(x) - case.measured)
    )


def print_table(cases: list[Case], fitted: Fitted) -> None:
    print(
        "| Sample | Case | Role | Measured cycles | Estimated | Error | Measured us | Estimated |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for case in cases:
        estimate = case.estimate(fitted)
        cycles = f"{case.measured:,.0f} | {estimate:,.0f} | {estimate / case.measured - 1:+.1%}"
        times = (
            f"{case.measured_us:.0f} | {case.estimate_us(fitted):.0f}"
            if case.estimate_us
            else " | "
        )
        print(f"| {case.sample} | {case.number} | {case.role} | {cycles} | {times} |")


def misses(cases: list[Case], fitted: Fitted) -> list[str]:
    results = [(case, case.estimate(fitted)) for case in cases]
    found = [
        f"{case.sample} {case.number} is over {TOLERANCE:.0%} out"
        for case, estimate in results
        if case.role == "held out" and abs(estimate / case.measured - 1) > TOLERANCE
    ]
    for (slow, slow_estimate), (quick, quick_estimate) in itertools.permutations(results, 2):
        comparable = slow.sample == quick.sample and slow.measured > RANKED_BEYOND * quick.measured
        if comparable and slow_estimate <= quick_estimate:
            found.append(f"{slow.sample} {slow.number} should be slower than {quick.number}")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=Path, help="a checkout of the asc-devkit repository")
    parser.add_argument("--fit", action="store_true", help="fit the parameters anew")
    options = parser.parse_args()
    if not (options.checkout / SAMPLES).is_dir():
        parser.error(f"{options.checkout} has no {SAMPLES}")
    warnings.filterwarnings("ignore", ".*reserved")  # the softmax sample uses all of UB
    cases = run_cases(options.checkout)
    fitted = fit(cases) if options.fit else Fitted()
    print(fitted)
    print_table(cases, fitted)
    found = misses(cases, fitted)
    print("\n".join(found) or "Every held-out case is within tolerance, and ranked right.")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
