"""Inputs and numpy references for the samples whose own are in host C++, or are too large."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascend_lang.emulator.conformance.case import Case, Expect, generated


def _floats(*shape: int, seed: int = 0) -> NDArray[np.float32]:
    return np.random.default_rng(seed).uniform(-10, 10, shape).astype(np.float32)


def _integers(low: int, high: int, count: int, dtype: Any, seed: int = 1) -> NDArray[Any]:
    return np.random.default_rng(seed).integers(low, high, count).astype(dtype)


def _sum(kernel: str, count: int, blocks: int) -> Case:
    x, y = _floats(2, count)
    return Case(kernel, [x, y, Expect(x + y)], blocks)


def tensor_allocation(folder: Path, scenario: int) -> Case:
    return _sum("tensor_allocate_custom<float, 1024>", 1024, blocks=1)


def c_add(folder: Path, scenario: None) -> Case:
    return _sum("add_custom", 8 * 2048, blocks=8)


def c_div(folder: Path, scenario: None) -> Case:
    """Its host code makes its own data, and never reads the subnormal ones of its script."""
    x, y = _floats(2, 1024)
    return Case("div_custom", [x, y, Expect(x / y, 2**-23)])


def printf(folder: Path, scenario: None) -> Case:
    lines = (
        "blockIdx=0",
        "int=10, uint=20, float=3.140000, string=hello",
        "hex=ff, ptr=0x12ff",
        "add[0]: 1.250000 + 10.000000 = 11.250000",
    )
    return Case("simd_vf_printf_kernel", [], prints=lines)


def clock(folder: Path, scenario: None) -> Case:
    table, index = _floats(100_000), _integers(0, 100_000, 8192, np.uint32)
    arguments = [table, index, Expect(table[index] + 1), 1.0, table.size, index.size]
    return Case("gather_and_adds_kernel<float>", arguments, 8, prints=["execute cycle"])


def _gelu(x: NDArray[np.float32]) -> NDArray[np.float64]:
    wide = x.astype(np.float64)
    return wide / (1 + np.exp(-np.sqrt(8 / np.pi) * (wide + 0.044715 * wide**3)))


def _tiled(kernel: str, x: NDArray[np.float32], y: NDArray[np.float64]) -> Case:
    arguments = [x, Expect(y.astype(np.float32), 1e-5)]
    return Case(f"{kernel}<64, 8192, 16, 4096, 8192>", arguments, blocks=8)


def gelu(folder: Path, scenario: int) -> Case:
    x = _floats(64, 8192)
    return _tiled("gelu_custom", x, _gelu(x))


def gelu_eltwise(folder: Path, scenario: int) -> Case:
    x = _floats(64, 8192)
    return _tiled("gelu_eltwise_custom", x, np.exp(2 - (_gelu(x) + 1) ** 2 / 2))


def softmax(folder: Path, scenario: int) -> Case:
    files = generated(folder, [])
    x, y = (np.frombuffer(files[stem], np.float32) for stem in ("input_x", "golden"))
    tiling = dict.fromkeys(("aDim", "rDim", "rDimAlign"), 128) | {"loopCount": 1}
    tiling |= dict.fromkeys(("singleCoreLength", "singleCoreAlignLength"), x.size)
    return Case("softmax_custom<float>", [x, Expect(y, 1e-6), tiling])


def subnormal(folder: Path, scenario: int) -> Case:
    files = generated(folder, [])
    x, y, z = (np.frombuffer(files[stem], np.float32) for stem in ("input_x", "input_y", "golden"))
    if scenario == 2:  # the script's result must not come out; the README gives the flushed one
        z = np.resize(np.array([0, np.inf, 0, 0, np.nan], np.float32), z.size)
    return Case("subnormal", [x, y, Expect(z)])


def nd2nz(folder: Path, scenario: int) -> Case:
    side = 2048
    x = _integers(-128, 129, side * side, np.float16)
    columns_first = x.reshape(side, side // 16, 16).transpose(1, 0, 2).ravel()
    kernel = f"bank_conflict_nd2nz<{side}, {side}, 144, 128, 128, 8, 8>"
    return Case(kernel, [x, Expect(columns_first)], blocks=64)


def l2_cache_mode(folder: Path, scenario: int) -> Case:
    x, y = (_integers(-2, 3, 512 * 1024, np.float16, seed) for seed in (1, 2))
    if scenario > 2:
        return Case("kernel_add<512, 1024, 8, 1, 20992>", [x, y, Expect(x + y)], blocks=8)
    before = x.copy()  # these two only time loads, and their reference is the input itself
    return Case(
        "kernel_data_copy_repeat<512, 1024, 8, 64, 16, 256>",
        [x],
        blocks=8,
        verify=lambda: None if np.array_equal(x, before) else "the input has changed",
    )


def grid_config(folder: Path, scenario: int) -> Case:
    blocks = (1, 32, 64, 128, 1024, 32, 64, 1024, 1024, 64, 32, 4, 8, 16, 32, 64)[scenario - 1]
    table = _floats(2_200_000)
    index = _integers(0, table.size, 16_384 if scenario >= 12 else 2_097_152, np.uint32)
    sizes = table.size, index.size
    if scenario >= 9:
        threads = min(2048, index.size // blocks)
        return Case("gather_kernel", [table, index, Expect(table[index]), *sizes, threads], blocks)
    untouched = np.zeros(index.size, np.float32)  # these time launches that do nothing
    return Case(
        "empty_kernel",
        [table, index, untouched, *sizes, 1 if scenario <= 5 else 2],
        blocks,
        verify=lambda: "the output has changed" if untouched.any() else None,
    )


def hash_table(folder: Path, scenario: int) -> Case:
    count, capacity, width = 4096, 8192, 16
    keys = np.random.default_rng(0).permutation(3 * capacity)[:count].astype(np.int64) + 1
    values = _floats(count, width)
    buckets = np.zeros((capacity, 4), np.int64)
    stored = np.zeros((capacity, width), np.float32)

    def verify() -> str | None:
        filled = np.flatnonzero(buckets[:, 0])
        by_key = filled[np.argsort(buckets[filled, 0])]
        order = np.argsort(keys)
        if not np.array_equal(buckets[by_key, 0], keys[order]):
            return "the table does not hold each key once"
        is_right = np.array_equal(stored[by_key], values[order])
        return None if is_right else "a key has the wrong value"

    kernel = f"insert_or_assign_{('warp_store', 'mte_task_queue')[scenario]}_kernel"
    return Case(kernel, [buckets, stored, keys, values, count, capacity, width], 64, verify=verify)


def floor_mod(folder: Path, scenario: int) -> Case:
    blocks = 1 if scenario else 64  # the first scenario strides over the whole array
    count = blocks * 1024 * 1024
    x, y = _integers(-100_000, 100_001, count, np.int32), _integers(-127, 128, count, np.int32, 2)
    y[y == 0] = 7
    x[::64] = y[::64] * 100
    kind = ("gm_simt", "simd", "simt_non_contiguous", "simt_contiguous")[scenario]
    return Case(f"floor_mod_{kind}_custom", [x, y, Expect(x % y)], blocks)


def integer_div(folder: Path, scenario: int) -> Case:
    x = _integers(0, 2**31, 128 * 2048, np.uint32)
    return Case(f"integer_div_kernel<{scenario}>", [x, Expect(x // 7), 7, x.size], blocks=128)


def transpose(folder: Path, scenario: int) -> Case:
    x = _floats(1024, 1024)
    tiles = x.size // (32 * 32)
    kind = ("naive", "ub_2tile_static", "ub_2tile_loop", "ub_pad_loop", "ub_pad_db")[scenario]
    arguments = [Expect(x.T.copy()), x, *x.shape, *([tiles] if scenario else [])]
    return Case(f"transpose_{kind}_kernel", arguments, tiles // 2 if scenario == 1 else 64)
