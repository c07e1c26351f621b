"""Compares the cycle model with the vendor's times for products of 8192^3 on an Ascend 950PR.

    python -m benchmarks.cube_cycle_model PATH_TO_ASC_DEVKIT [WORD]

It fails if a held-out case is over 20% out. Only samples whose name holds WORD are run.
"""

import argparse
import functools
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ascend_lang import emulator
from ascend_lang.emulator.conformance.cube_references import Sizes
from ascend_lang.emulator.timing.profile import Profile

SAMPLES = Path("examples/01_simd_cpp_api/05_best_practices")
BASIC = "01_matrix_compute/matmul_basic_api_high_performance/mmad.asc"
MXFP4 = "01_matrix_compute/matmul_mxfp4_basic_api_high_performance/mmad_mx.asc"
GELU = "03_fusion_compute/matmul_gelu_high_performance/mmad_gelu.asc"
SIDE = 8192
TOLERANCE = 0.2
FINDINGS = ["race", "out-of-bounds"]  # `--suite cube` of the conformance command lists them


class Case(NamedTuple):
    sample: str
    number: int
    role: str
    measured_us: float
    run: Callable[[int], Profile]  # with that many tiles for each core
    tiles: int = 32  # for each core, in the vendor's run
    fewest: int = 1

    def estimate_us(self) -> float:
        """Two short runs give the cost of a tile, and the rest."""
        first, second = (self.run(self.fewest * times).time_us for times in (1, 2))
        return first + (second - first) * (self.tiles / self.fewest - 1)


def zeros(rows: int, columns: int, dtype: type = np.float16) -> np.ndarray:
    return np.zeros((rows, columns), dtype)


def sizes_for(tiles: int) -> Sizes:
    """The vendor's 4 x 8 blocks, each with a column of tiles."""
    return Sizes(4 * 256 * tiles, SIDE, 8 * 256, 256 * tiles, 256)


def halves(
    program: emulator.Program, name: str, result: type, passes: int = 1
) -> Callable[[int], Profile]:
    def run(tiles: int) -> Profile:
        sizes = sizes_for(tiles)
        given = sizes._replace(core_m=sizes.core_m // passes).arguments(64, "4, 4")
        arrays = zeros(sizes.m, SIDE), zeros(sizes.n, SIDE), zeros(sizes.m, sizes.n, result)
        return program.profile(name + given, *arrays, blocks=sizes.blocks, ignore=FINDINGS)

    return run


def scaled(program: emulator.Program, tiles: int) -> Profile:
    sizes = sizes_for(tiles)
    inputs = [zeros(rows, SIDE // per, np.uint8) for per in (2, 32) for rows in (sizes.m, sizes.n)]
    name = "mmadmx_custom" + sizes.arguments(256, "2, 2, 4, 4")
    return program.profile(
        name, *inputs, zeros(sizes.m, 2 * sizes.n, np.uint8), blocks=sizes.blocks, ignore=FINDINGS
    )


@functools.cache
def stand_in(settings: str, down: int, across: int, side: int = 256) -> Callable[[int], Profile]:
    """For the sample of the `Matmul` class, which is not emulated: our kernel with its tiling."""
    program = emulator.load(Path(__file__).with_name("tiled_matmul.asc"))

    @functools.cache
    def run(tiles: int) -> Profile:
        m, n = down * tiles * side, across * side
        arguments = zeros(m, SIDE), zeros(n, SIDE), zeros(m, n), SIDE, tiles, across
        return program.profile(
            f"tiled_matmul<{side}, {settings}>", *arguments, blocks=down * across
        )

    return run


def cases(samples: Path) -> list[Case]:
    def load(path: str, scenario: int) -> emulator.Program:
        return emulator.load(samples / path, {"SCENARIO_NUM": scenario})

    gelu = functools.partial(halves, name="mmad_vector_custom", result=np.float32)
    basic = functools.partial(halves, name="mmad_custom", result=np.float16)
    single, deep = "1, 1, false", stand_in("4, 2, false", 4, 8)
    return [
        Case("basic", 1, "fitted", 2572.047, basic(load(BASIC, 1))),
        Case("basic", 2, "held out", 2574.492, basic(load(BASIC, 2), passes=2), fewest=2),
        Case("mxfp4", 0, "held out", 681.056, functools.partial(scaled, load(MXFP4, 0))),
        Case("gelu", 1, "fitted", 2606.91, gelu(load(GELU, 1))),
        Case("gelu", 2, "held out", 2573.584, gelu(load(GELU, 2))),
        Case("Matmul", 0, "fitted", 1096626.431, stand_in(single, 1, 1, 64), tiles=128 * 128),
        Case("Matmul", 1, "held out", 130560.475, stand_in(single, 1, 1), tiles=32 * 32),
        Case("Matmul", 2, "fitted", 4294.619, stand_in(single, 2, 16)),
        Case("Matmul", 3, "held out", 4332.557, stand_in(single, 4, 8)),
        Case("Matmul", 4, "fitted", 2668.224, stand_in("2, 2, false", 4, 8)),
        Case("Matmul", 5, "held out", 2591.366, deep),
        Case("Matmul", 6, "fitted", 2589.888, deep),
        Case("Matmul", 7, "held out", 2589.09, deep),
        Case("Matmul", 8, "fitted", 2558.155, stand_in("4, 2, true", 4, 8)),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=Path, help="a checkout of the asc-devkit repository")
    parser.add_argument("word", nargs="?", default="")
    options = parser.parse_args()
    if not (options.checkout / SAMPLES).is_dir():
        parser.error(f"{options.checkout} has no {SAMPLES}")
    warnings.filterwarnings("ignore", ".*reserved")  # the GELU sample uses all of UB
    print("| Sample | Case | Role | Measured us | Estimated | Error |\n|---|---|---|---|---|---|")
    has_missed = False
    for case in cases(options.checkout / SAMPLES):
        if options.word in case.sample:
            estimate = case.estimate_us()
            error = estimate / case.measured_us - 1
            has_missed |= case.role == "held out" and abs(error) > TOLERANCE
            figures = f"{case.measured_us:,.0f} | {estimate:,.0f} | {error:+.1%}"
            print(f"| {case.sample} | {case.number} | {case.role} | {figures} |", flush=True)
    return has_missed


if __name__ == "__main__":
    sys.exit(main())
