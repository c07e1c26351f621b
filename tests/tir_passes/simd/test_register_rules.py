"""Kernels that invite what the chip's registers cannot do. The emulator would report each."""

import numpy as np
import pytest

from tests.kernels.cases import on_tiles, same

pytestmark = pytest.mark.filterwarnings("error")


def test_an_unaligned_load_sees_what_the_last_trip_stored():
    x = np.arange(512, dtype="float32")
    body = """
        for i in range(6):
            for j in T.Parallel(64):
                y[i * 64 + 65 + j] = y[i * 64 + 1 + j] + x[j]
    """
    kernel = on_tiles(x, "float32", body)
    assert "LoadUnAlign" in kernel.source
    same(kernel(x)[65:449].reshape(6, 64), np.arange(1, 7)[:, None] * x[:64])


def test_an_unaligned_stream_starts_after_the_barrier():
    x = np.arange(1088, dtype="float32")
    body = """
        for j in T.Parallel(1088):
            x[j] = x[j] * 2
        for j in T.Parallel(1024):
            y[j] = x[j + 3]
    """
    kernel = on_tiles(x, "float32", body)
    assert kernel.source.index("LocalMemBar") < kernel.source.index("LoadUnAlignPre")
    same(kernel(x)[:1024], 2 * x[3:1027])


def test_an_array_of_registers_in_a_serial_loop():
    x = np.arange(192, dtype="float32").reshape(3, 64)
    body = """
        rows = T.simd.alloc_local((3,), "float32")
        for i in range(3):
            rows[i] = T.simd.vld(x[i, 0])
        for i in range(3):
            T.simd.vsts(y[i, 0], rows[2 - i])
    """
    same(on_tiles(x, "float32", body)(x), x[::-1])


def test_an_interleave_whose_second_result_is_unused():
    x = np.arange(64, dtype="float32")
    body = """
        value = T.simd.vld(x[0])
        low, high = T.simd.vintlv(value, value)
        T.simd.vsts(y[0], low)
    """
    same(on_tiles(x, "float32", body)(x), x // 2)


def test_a_merging_duplicate_of_bfloat16():
    x = np.ones(128, "bfloat16")
    body = """
        value = T.simd.alloc_var("bfloat16")
        value = T.simd.vld(x[0])
        value = T.simd.vdup(2.0, "bfloat16", T.simd.pset(16, "PAT_VL2"), mode="MODE_MERGING")
        T.simd.vsts(y[0], value)
    """
    same(on_tiles(x, "bfloat16", body)(x), [2, 2, *[1] * 126])


def test_nested_loops_that_both_load_from_any_address():
    x = np.arange(1024, dtype="float32")
    body = """
        for i in range(5):
            for j in T.Parallel(64):
                y[i * 64 + j] = x[i * 64 + j + 1]
            for j in T.Parallel(512):
                y[j + 512] += x[j + i + 3]
    """
    result = on_tiles(x, "float32", body)(x)
    same(result[:320], x[1:321])
    same(result[512:], 5 * x[5:517])
