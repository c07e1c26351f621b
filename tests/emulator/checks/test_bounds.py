import numpy as np
import pytest

from tests.emulator.running import (
    TILES,
    around_vector_code,
    edited,
    fault_of,
    kernel,
    run,
    tile_arguments,
    vector_arguments,
)

INDEX = "RegTensor<int32_t> i; Arange(i, START); "


@pytest.mark.parametrize(
    ("change", "code", "buffer", "element"),
    [
        (("count = 100", "count = 101"), "out-of-bounds", "y", 100),
        (
            ("t % 2 * 416, 100);\n    LocalTensor", "t % 2 * 416, 99);\n    LocalTensor"),
            "out-of-bounds",
            "x",
            99,
        ),
        (("gx[first]", "gx[first + 1]"), "out-of-bounds", "X", 400),
        (("gy[first]", "gy[first - 1]"), "out-of-bounds", "Y", -1),
        (("x + j * 64", "x + j * 63"), "misaligned", "x", 63),
        (("DataCopyPad(x, ", "DataCopyPad(x[1], "), "misaligned", "x", 1),
        (("1024 +", "1028 +"), "misaligned", "y", 0),
        (("1024 +", "262016 +"), "out-of-bounds", "y", 32),
    ],
)
def test_each_buffer_has_its_own_bounds(change, code, buffer, element):
    fault = fault_of(edited(TILES, *change), *tile_arguments(2, 2), blocks=2)
    assert (fault.code, fault.buffer, fault.element) == (code, buffer, element)


@pytest.mark.parametrize(
    "access",
    [
        "Gather(a, x, (RegTensor<uint32_t>&)i, MASK);",
        "Duplicate(a, 1.0f); Scatter(x, a, (RegTensor<uint32_t>&)i, MASK);",
    ],
)
def test_indexed_lanes_are_checked_if_they_are_active(access):
    code = edited(INDEX + access, "START", "200")
    run(around_vector_code(code.replace("MASK", "half")), *vector_arguments(), blocks=3)
    fault = fault_of(around_vector_code(code.replace("MASK", "all")), *vector_arguments(), blocks=3)
    assert (fault.code, fault.buffer, fault.element) == ("out-of-bounds", "x", 256)


def test_a_store_past_its_buffer_can_be_ignored_and_lands_in_the_next():
    x, y = vector_arguments()
    source = around_vector_code("Duplicate(a, -1.0f); StoreAlign(x + 224, a, all);")
    run(source, x, y, blocks=3, ignore=["out-of-bounds"])
    np.testing.assert_array_equal(y[:, :32], -1)


def test_an_access_outside_memory_cannot_be_ignored():
    in_ub = around_vector_code("LoadAlign(a, x + 65528);")
    assert "UB has 262144" in fault_of(in_ub, *vector_arguments(), ignore=["out-of-bounds"]).reason
    in_gm = kernel("__gm__ float* Y", "Y[4] = 1.0f;")
    assert fault_of(in_gm, np.zeros(4, np.float32), ignore=["out-of-bounds"]).element == 4


def test_a_buffer_in_the_reserve_only_warns():
    x, y, tiles = tile_arguments(2, 1)
    with pytest.warns(RuntimeWarning, match="`y` reaches into the last 8 KiB"):
        run(edited(TILES, "1024 +", "260096 +"), x, y, tiles)
    np.testing.assert_array_equal(y, x + 1)


def test_a_local_array_has_bounds():
    source = kernel("__gm__ int32_t* Y, int32_t i", "int32_t a[3] = {1, 2, 3}; Y[0] = a[i];")
    assert fault_of(source, np.zeros(1, np.int32), -1).code == "out-of-bounds"


def test_a_null_pointer_points_at_nothing():
    source = kernel("__gm__ int32_t* P, __gm__ int32_t* Y", "Y[0] = P == nullptr; Y[1] = P[0];")
    assert fault_of(source, None, np.zeros(2, np.int32)).buffer == "nullptr"
