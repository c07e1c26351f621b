"""The samples of asc-devkit that use SIMD functions and copies."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ascend_lang import emulator
from ascend_lang.emulator.timing.profile import Profile
from benchmarks.timings.case import CYCLES_PER_US, FINDINGS, Case, ones

BEST = Path("examples/01_simd_cpp_api/05_best_practices")
SOFTMAX = BEST / "02_reg_compute/softmax_high_performance/softmax.asc"
TRAIT = Path("examples/01_simd_cpp_api/03_basic_api/02_reg_vector_compute/trait/trait.asc")

_load = functools.cache(lambda path, **defines: emulator.load(path, defines))


def softmax(program: emulator.Program, _: int = 1) -> Profile:
    x = np.ones((128, 128), np.float32)
    tiling = dict.fromkeys(("aDim", "rDim", "rDimAlign"), 128) | {"loopCount": 1}
    tiling |= dict.fromkeys(("singleCoreLength", "singleCoreAlignLength"), x.size)
    return program.profile("softmax_custom<float>", x, x.copy(), tiling, ignore=FINDINGS)


def _gelu(checkout: Path, sample: str, number: int, rows: int) -> Profile:
    path = checkout / BEST / f"02_reg_compute/{sample}_high_performance/{sample}.asc"
    name, x = f"{sample}_custom<{32 * rows}, 8192, {rows}, 4096, 8192>", ones(32 * rows * 8192)
    return _load(path, SCENARIO_NUM=number).profile(name, x, x.copy(), blocks=64, ignore=FINDINGS)


def _add(checkout: Path, number: int, cores: int, tile: int, tiles: int) -> Profile:
    path = checkout / BEST / "00_vector_compute/add_high_performance/add.asc"
    arrays = [ones(cores * tiles * tile, np.float16) for _ in "xyz"]
    name = f"add_custom<{cores * tiles}, {tile}, {cores}, 1, {tile}>"
    program = _load(path, SCENARIO=number, NPU_ARCH=3510)
    return program.profile(name, *arrays, blocks=cores, ignore=FINDINGS)


def _copy(checkout: Path, number: int, tile: tuple[int, int], short: int, tiles: int) -> Profile:
    """Each core reads one row of tiles. The matrix is `short` columns less than those."""
    path = checkout / BEST / "04_memory_access/data_copy/data_copy.asc"
    rows, columns = tile[0], tiles * tile[1] - short
    name = f"kernel_data_copy_pad_gm2ub<{64 * rows}, {columns}, 64, {rows}, {rows}, {tile[1]}>"
    program = _load(path, SCENARIO_NUM=number, ARCH_3510=1, COPY_DST_UB=1)
    return program.profile(name, ones(64 * rows * columns, np.float16), blocks=64, ignore=FINDINGS)


def _wide_division(checkout: Path, number: int, _: int) -> Profile:
    arrays = [ones(10240, np.int64) for _ in "xyz"]
    program = _load(checkout / TRAIT, SCENARIO_NUM=number)
    return program.profile("trait", *arrays, ignore=["out-of-bounds"])


def cases(checkout: Path) -> Iterator[Case]:
    for number, cycles in enumerate([44113, 31894, 3413, 2197, 3424, 1785]):
        run = functools.partial(softmax, _load(checkout / SOFTMAX, SCENARIO_NUM=number))
        yield Case("softmax", number, cycles, None, run)
    for sample, timings in {
        "gelu": [(244027, 351.525), (109357, 348.868), (105031, 344.436)],
        "gelu_eltwise": [
            (403093, 334.437),
            (206585, 324.862),
            (160354, 324.039),
            (155659, 324.748),
        ],
    }.items():
        for number, timing in enumerate(timings):
            run = functools.partial(_gelu, checkout, sample, number)
            yield Case(sample, number, *timing, run, 256, (4, 8))
    for number, cores, tile, vector_us, time_us in [
        (0, 1, 4096, 0, 1228475.435),
        (1, 1, 4096, 943.362, 8924.021),
        (2, 64, 4096, 15.465, 310.489),
        (3, 64, 21760, 11.121, 251.684),
        (4, 64, 21760, 10.976, 247.665),
        (5, 64, 21760, 10.997, 182.04),
    ]:
        run, tiles = functools.partial(_add, checkout, number, cores, tile), 8192**2 / cores / tile
        yield Case("add", number, vector_us * CYCLES_PER_US or None, time_us, run, tiles, (2, 4))
    for number, tile, short, time_us in [
        (1, (1, 64), 0, 884.06),
        (2, (64, 64), 0, 208.64),
        (3, (64, 1024), 0, 188.52),
        (4, (64, 1024), 1, 192.07),
        (5, (64, 1024), 0, 741.58),
    ]:
        run, tiles = functools.partial(_copy, checkout, number, tile, short), 12288**2 / 64
        yield Case("data_copy", number, None, time_us, run, tiles / tile[0] / tile[1], (2, 3))
    for number, vector_us, time_us in [(1, 56.09, 58.168), (2, 37.471, 39.563)]:
        run = functools.partial(_wide_division, checkout, number)
        yield Case("int64 division", number, vector_us * CYCLES_PER_US, time_us, run)
