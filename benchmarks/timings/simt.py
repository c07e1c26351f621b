"""The samples of asc-devkit that use threads."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ascend_lang import emulator
from ascend_lang.emulator.timing.profile import Profile
from benchmarks.timings.case import CYCLES_PER_US, FINDINGS, Case, ones, resized

MIXED = Path("examples/05_simd_simt_hybrid/02_best_practices")
PURE = Path("examples/03_simt_api/03_best_practices")
ATOMICS = Path("examples/03_simt_api/02_features/01_api_features/02_atomic_operation")
SIDE, TILES = 1024, 1024  # of the transposed matrix


def launch(
    path: Path, number: int, name: str, blocks: int, threads: object, *arguments: object
) -> Profile:
    options = {"blocks": blocks, "threads": threads, "ignore": FINDINGS}
    return emulator.load(path, {"SCENARIO_NUM": number}).profile(name, *arguments, **options)


def _floor_mod(checkout: Path, number: int, name: str, tiles: int) -> Profile:
    path = checkout / MIXED / "simd_simt_high_performance/floor_mod.asc"
    program = resized(path, {"SHAPE_H = 8192": f"SHAPE_H = {64 * tiles}"}, SCENARIO_NUM=number)
    x, y = np.random.default_rng(0).integers(-999, 999, (2, 64 * tiles * 8192), np.int32) | 1
    return program.profile(f"floor_mod_{name}_custom", x, y, x.copy(), blocks=64, ignore=FINDINGS)


def _transpose(path: Path, number: int, name: str, blocks: int, threads: object, _: int) -> Profile:
    sizes = {"copy": [SIDE**2], "transpose_naive": [SIDE, SIDE]}.get(name, [SIDE, SIDE, TILES])
    arrays = ones(SIDE**2), ones(SIDE**2)
    return launch(path, number, f"{name}_kernel", blocks, threads, *arrays, *sizes)


def _gather(path: Path, blocks: int, count: int, _: int) -> Profile:
    table, threads = ones(2_200_000), min(count // blocks, 2048)
    index = np.random.default_rng(0).integers(0, len(table), count, np.uint32)
    arguments = table, index, ones(count), len(table), count, threads
    return launch(path, 1, "gather_kernel", blocks, None, *arguments)


def _empty(path: Path, blocks: int, calls: int, _: int) -> Profile:
    arrays = ones(1), ones(1, np.uint32), ones(1)
    return launch(path, 1, "empty_kernel", blocks, None, *arrays, 1, 1, calls)


def _division(checkout: Path, number: int, rounds: int) -> Profile:
    path, count = checkout / MIXED / "simd_simt_integer_fast_div/integer_div.asc", rounds << 17
    arguments = ones(count, np.uint32), ones(count, np.uint32), 7, count
    return launch(path, number, f"integer_div_kernel<{number}>", 64 * rounds, None, *arguments)


def _short_add(checkout: Path, name: str, units: int) -> Profile:
    path = checkout / PURE / "00_memory_optimizations/short_vector_add/short_vector_add.asc"
    arrays = [ones(units << 17, np.float16) for _ in "xyz"]
    return launch(path, 1, name, 64, 1024, *arrays, units << 17)


def _sparse(checkout: Path, name: str, _: int) -> Profile:
    random, rows = np.random.default_rng(0), 8192
    lengths = random.integers(1, 65, rows)
    columns = np.concatenate([np.sort(random.choice(1024, n, replace=False)) for n in lengths])
    starts = np.cumsum([0, *lengths], dtype=np.uint32)
    arrays = ones(len(columns)), columns.astype(np.uint32), starts, ones(1024), ones(rows)
    path = checkout / PURE / "02_control_flow/warp_divergence/spmv.asc"
    return launch(path, 1, f"kernel_spmv_{name}", 8, 1024, *arrays, rows)


def atomics(checkout: Path, name: str, blocks: int, threads: int, targets: int, _: int) -> Profile:
    arguments = [ones(targets, np.int64 if "i64" in name else np.int32)] * (targets > 0) + [
        targets
    ] * ("dense" in name)
    path = checkout / ATOMICS / "atomic_add_perf/atomic_add_perf.asc"
    return launch(path, 1, f"atomic_add_{name}", blocks, threads, *arguments)


def cases(checkout: Path) -> Iterator[Case]:
    partial = functools.partial
    for number, (name, vector_us, time_us) in enumerate(
        [
            ("gm_simt", 785.715, 812.063),
            ("simd", 509.987, 525.736),
            ("simt_non_contiguous", 501.605, 538.098),
            ("simt_contiguous", 301.474, 463.179),
        ]
    ):
        run = partial(_floor_mod, checkout, number, name)
        yield Case("floor_mod", number, vector_us * CYCLES_PER_US, time_us, run, 128, (2, 4))
    path = checkout / MIXED / "simd_simt_matrix_transpose/matrix_transpose.asc"
    for number, (name, blocks, vector_us, time_us) in enumerate(
        [
            ("naive", 64, 33.209, 36.263),
            ("ub_2tile_static", 512, 8 * 1.454, 23.732),
            ("ub_2tile_loop", 64, 11.559, 18.697),
            ("ub_pad_loop", 64, 4.465, 11.596),
            ("ub_pad_db", 64, 4.334, 6.831),
        ]
    ):
        run = partial(_transpose, path, number, f"transpose_{name}", blocks, None)
        yield Case("mixed transpose", number, vector_us * CYCLES_PER_US, time_us, run)
    path = (
        checkout / PURE / "00_memory_optimizations/matrix_transpose_practice/matrix_transpose.asc"
    )
    for number, (name, blocks, threads, vector_us, time_us) in enumerate(
        [
            ("copy", 64, 2048, 4.516, 6.262),
            ("copy", 64, 1024, 6.872, 8.649),
            ("transpose_naive", 64, 2048, 33.568, 36.337),
            ("transpose_ub_2tile_naive", 512, (32, 64), 8 * 2.712, 28.190),
            ("transpose_ub_2tile", 64, (32, 64), 24.581, 27.113),
            ("transpose_ub", 64, (32, 32), 22.297, 23.912),
            ("transpose_ub_pad", 64, (32, 32), 13.176, 15.152),
            ("transpose_ub_pad_db", 64, (32, 32), 10.285, 12.074),
        ]
    ):
        run = partial(_transpose, path, number, name, blocks, threads)
        yield Case("pure transpose", number, vector_us * CYCLES_PER_US, time_us, run)
    path = checkout / MIXED / "simd_simt_grid_dim_config/grid_config.asc"
    for calls, timings in {
        1: {1: 1.455, 32: 1.589, 64: 2.160, 128: 3.373, 1024: 15.996},
        2: {32: 1.780, 64: 2.327, 1024: 16.598},
    }.items():
        for blocks, time_us in timings.items():
            run = partial(_empty, path, blocks, calls)
            yield Case("empty", f"{blocks} x {calls}", None, time_us, run)
    for rows, timings in {
        1024: {1024: 78.921, 64: 59.109, 32: 110.540},
        8: {4: 10.760, 8: 6.741, 16: 4.514, 32: 3.866, 64: 4.115},
    }.items():
        for blocks, time_us in timings.items():
            run = partial(_gather, path, blocks, rows * 2048)
            yield Case("gather", f"{rows} on {blocks}", None, time_us, run)
    for number, (vector_us, time_us) in enumerate([(0.497, 117.229), (0.270, 103.889)]):
        run, cycles = partial(_division, checkout, number), 64 * vector_us * CYCLES_PER_US
        yield Case("thread division", number, cycles, time_us, run, 64, (1, 2))
    for name, time_us in {"add<half>": 86.478, "add2<half, half2>": 45.371}.items():
        run = partial(_short_add, checkout, name)
        yield Case("short add", name.split("<")[0], None, time_us, run, 128, (2, 4))
    for name, time_us in {"thread": 81.811, "warp": 31.772}.items():
        yield Case("sparse rows", name, None, time_us, partial(_sparse, checkout, name))
    for number, time_us, *launch in [
        (1, 87.60, "gm_single_no_return", 1, 1024, 1),
        (2, 1.84, "ub_local_no_return", 1, 1024, 0),
        (3, 351.47, "gm_single_no_return", 8, 1024, 1),
        (4, 2.25, "ub_block_accum_no_return", 8, 1024, 1),
        (5, 421.59, "gm_single_return", 1, 2048, 1),
        (6, 159.88, "gm_single_no_return", 1, 2048, 1),
        (7, 3.17, "ub_local_return", 1, 2048, 0),
        (8, 2.76, "ub_local_no_return", 1, 2048, 0),
        (9, 15.54, "gm_dense_i32_return", 48, 256, 12288),
        (12, 2136.16, "gm_dense_i32_return", 48, 256, 1),
        (17, 1.89, "gm_dense_i32_no_return", 48, 256, 1024),
    ]:
        yield Case("atomics", number, None, time_us, partial(atomics, checkout, *launch))
