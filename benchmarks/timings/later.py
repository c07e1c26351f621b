"""Samples of asc-devkit that were first run after the model had been fitted to the others."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ascend_lang import emulator
from ascend_lang.emulator.timing.profile import Profile
from benchmarks.timings.case import CYCLES_PER_US, FINDINGS, Case, ones, resized
from benchmarks.timings.simd import BEST
from benchmarks.timings.simt import MIXED, PURE, atomics, launch

_COPIES = BEST / "04_memory_access/data_copy/data_copy.asc"
_CACHE_MODES = Path("examples/02_simd_c_api/02_features/03_c_api/01_data_movement")
_CACHE_MODES /= "00_set_l2_cache_mode/set_l2_cache_mode.asc"
_STRUCT_TIMES = {  # its size in bytes, and the times with and without `alignas`
    "4": (4, 27889.33, 81223.02),
    "2U16": (4, 27833.56, 46656.61),
    "U8U16": (4, 27854.56, 46666.11),
    "U8PadU16": (4, 27809.72, 46664.42),
    "8": (8, 17417.23, 21287.91),
    "16": (16, 32983.77, 38353.60),
    "32": (32, 60901.24, 77790.93),
}


def _read(
    path: Path, name: str, defines: dict[str, int], tile: tuple[int, int], short: int, tiles: int
) -> Profile:
    """Each core has one row of tiles, `short` columns less. The cube cores are half as many."""
    blocks, (rows, width) = 32 if "COPY_DST_L1" in defines else 64, tile
    columns = tiles * width - short
    name += f"<{blocks * rows}, {columns}, {blocks}, {rows}, {rows}, {width}>"
    x = np.zeros(blocks * rows * columns, np.float16)
    return emulator.load(path, defines).profile(name, x, blocks=blocks, ignore=FINDINGS)


def _copies(checkout: Path) -> Iterator[Case]:
    for memory, number, tile, short, tiles, time_us in [
        ("UB", 6, (64, 1024), 0, 4, 354.95),
        ("UB", 7, (128, 64), 0, 1, 342.29),
        ("UB", 8, (128, 64), 0, 1, 335.64),
        ("L1", 1, (64, 64), 0, 2, 245.1),
        ("L1", 2, (64, 256), 0, 2, 190.52),
        ("L1", 3, (64, 256), 1, 2, 206.61),
        ("L1", 4, (64, 1024), 0, 1, 732.809),
        ("L1", 5, (64, 1024), 0, 4, 390.347),
        ("L1", 6, (256, 64), 0, 1, 369.99),
        ("L1", 7, (256, 64), 0, 1, 187.35),
    ]:
        name = "kernel_data_copy_" + ("pad_gm2ub" if memory == "UB" else "gm2l1")
        defines = {"SCENARIO_NUM": number, "ARCH_3510": 1, f"COPY_DST_{memory}": 1}
        run = functools.partial(_read, checkout / _COPIES, name, defines, tile, short)
        elements, blocks = 8192 * 512 if tile[0] > 64 else 12288**2, 64 if memory == "UB" else 32
        units = elements / blocks / tile[0] / tile[1]
        yield Case(f"copy to {memory}", number, None, time_us, run, units, (tiles, 2 * tiles))


def _cache_mode(checkout: Path, number: int, tiles: int) -> Profile:
    path, defines = checkout / _CACHE_MODES, {"SCENARIO_NUM": number}
    if number <= 2:
        return _read(path, "kernel_data_copy_repeat", defines, (64, 1024), 0, tiles)
    arrays = [ones(64 * tiles * 20992, np.float16) for _ in "xyz"]
    name = f"kernel_add<{64 * tiles}, 20992, 64, 1, 20992>"
    return emulator.load(path, defines).profile(name, *arrays, blocks=64, ignore=FINDINGS)


def _to_fractals(checkout: Path, number: int, tiles: int) -> Profile:
    path = checkout / BEST / "04_memory_access/bank_conflict_nd2nz/bank_conflict_nd2nz.asc"
    name = f"bank_conflict_nd2nz<{8 * 144}, {8 * 128 * tiles}, 144, 128, 128, 8, 8>"
    arrays = [ones(64 * 144 * 128 * tiles, np.float16) for _ in "xz"]
    program = emulator.load(path, {"SCENARIO": number, "NPU_ARCH": 3510})
    return program.profile(name, *arrays, blocks=64, ignore=FINDINGS)


def _structs(checkout: Path, name: str, size: int, trips: int) -> Profile:
    path = checkout / PURE / "00_memory_optimizations/aligned_types/aligned_types.asc"
    arrays = [ones(2048 * trips * size, np.uint8) for _ in "io"]
    return launch(path, 1, f"aligned_type_kernel<{name}>", 1, 2048, *arrays, 2048 * trips)


def _table(checkout: Path, name: str, _: int) -> Profile:
    path = checkout / PURE / "00_memory_optimizations/cache_hint/data_cache_hint.asc"
    # The vendor's kernel reads one item past its table.
    angles = np.arange(65536, dtype=np.float32) * np.float32(np.pi / 4096)
    arguments = angles, ones(8192 + 1), ones(65536), 65536, 8192
    return launch(path, 1, f"sin_table_lookup_{name}", 1, 1024, *arguments)


def _sines(checkout: Path, bound: int, _: int) -> Profile:
    path = checkout / PURE / "01_execution_conf_optimizations/max_thread_config/sincos_compute"
    x = np.arange(48 * 512 * 16, dtype=np.float32) * np.float32(1.2)
    arguments = x, x.copy(), x.copy(), len(x)
    return launch(path / "sincos_compute.asc", 1, f"sincos_thread_{bound}", 48, 512, *arguments)


def _hash_table(checkout: Path, width: int, _: int) -> Profile:
    """One block takes its share of the keys. A fifth of them collide, as the vendor's do."""
    path = checkout / MIXED / "simd_simt_hash_table_mte_queue/hash_table_mte_queue.asc"
    program = resized(path, {"BLOCK_DIM = 64": "BLOCK_DIM = 1"}, SCENARIO_NUM=0)
    count, random = 2048, np.random.default_rng(0)
    keys = random.permutation(2 * count)[:count] + 1
    keys[-(count // 5) :] = keys[: count // 5] + 2 * count
    table = np.zeros(2 * count * 32, np.uint8), ones(2 * count * width)
    arguments = *table, random.permutation(keys), ones(count * width), count, 2 * count, width
    return program.profile("insert_or_assign_warp_store_kernel", *arguments, ignore=FINDINGS)


def cases(checkout: Path) -> Iterator[Case]:
    partial = functools.partial
    yield from _copies(checkout)
    for number, time_us in (1, 690.38), (2, 350.95):
        run = partial(_cache_mode, checkout, number)
        yield Case("cache mode", number, None, time_us, run, 36, (4, 8))
    for number, vector_us, time_us in (3, 83.14, 240.01), (4, 82.462, 172.996):
        run, units = partial(_cache_mode, checkout, number), 8192**2 / 64 / 20992
        yield Case("cache mode", number, vector_us * CYCLES_PER_US, time_us, run, units, (2, 4))
    for number, vector_us, time_us in (1, 45.25, 141.691), (2, 9.14, 140.403):
        run, units = partial(_to_fractals, checkout, number), 8192**2 / 64 / 144 / 128
        yield Case("fractals", number, vector_us * CYCLES_PER_US, time_us, run, units, (3, 6))
    for name, (size, *timings) in _STRUCT_TIMES.items():
        for kind, time_us in zip(("Align", "Misalign"), timings, strict=True):
            run = partial(_structs, checkout, kind + name, size)
            yield Case(
                "structs", kind + name, None, time_us, run, (512 << 20) / size / 2048, (4, 8)
            )
    for name, time_us in ("baseline", 56.82), ("optimized", 50.895):
        yield Case("sine table", name, None, time_us, partial(_table, checkout, name))
    for bound, time_us in (1024, 102.47), (512, 96.22):
        yield Case("sincos", bound, None, time_us, partial(_sines, checkout, bound))
    for width, time_us in {
        16: 217.916,
        32: 218.686,
        64: 271.254,
        128: 376.517,
        256: 585.892,
    }.items():
        run = partial(_hash_table, checkout, width)
        yield Case("hash table", width, None, time_us, run)
    for number, time_us, kind, targets in [
        (10, 111.30, "i32_return", 1024),
        (11, 2233.62, "i32_return", 32),
        (13, 9.29, "i64_return", 12288),
        (14, 61.10, "i64_return", 1024),
        (15, 1120.19, "i64_return", 32),
        (16, 2135.92, "i64_return", 1),
        (18, 58.46, "i64_no_return", 1024),
        (19, 110.95, "i32_return", 1024),
        (20, 54.28, "i64_return", 1024),
    ]:
        run = partial(atomics, checkout, f"gm_dense_{kind}", 48, 256, targets)
        yield Case("more atomics", number, None, time_us, run)
