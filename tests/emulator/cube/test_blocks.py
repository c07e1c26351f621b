"""Blocks of a cube core and two vector cores, and the flags between them."""

import numpy as np
import pytest

from ascend_lang import emulator
from ascend_lang.emulator.program import entry_and_arguments, may_wait
from tests.emulator.cube.programs import MIXED, exact, kernel, mixed_arguments
from tests.emulator.running import edited, fault_of, flag, run, store


@pytest.mark.parametrize(("blocks", "schedule"), [(1, 0), (3, 7), (34, 0)])
def test_the_cores_of_a_block_hand_tiles_to_each_other(blocks, schedule):
    x, w, y = mixed_arguments(blocks)
    profile = run(MIXED, x, w, y, blocks=blocks, schedule=schedule, outputs=[2])
    np.testing.assert_array_equal(y, 2 * exact(x, w))
    assert profile.to_dict()["cores"] == 3 * min(blocks, 32)


@pytest.mark.parametrize(
    ("old", "new", "code", "words"),
    [
        ("CrossCoreWaitFlag<2, PIPE_MTE3>(1);", "{}", "race", "`x1` while PIPE_MTE3 of vector"),
        ("CrossCoreWaitFlag<2, PIPE_MTE1>(0)", "CrossCoreWaitFlag<2, PIPE_M>(0)", "race", "`x1`"),
        ("CrossCoreWaitFlag<4, PIPE_FIX>(19);", "", "race", "`part` while PIPE_"),
        (
            "CrossCoreSetFlag<4, PIPE_FIX>(2);",
            "CrossCoreSetFlag<4, PIPE_M>(2);",
            "race",
            "PIPE_FIX of the cube core",
        ),
        ("CrossCoreSetFlag<4, PIPE_FIX>(18);", "", "deadlock", "the cube core of block 0 waits"),
        (
            "CrossCoreSetFlag<4, PIPE_FIX>(18);",
            "CrossCoreSetFlag<2, PIPE_FIX>(2);",
            "deadlock",
            "flag 2",
        ),
        (
            "CrossCoreSetFlag<4, PIPE_FIX>(18);",
            "CrossCoreSetFlag<4, PIPE_FIX>(34);",
            "flag-misuse",
            "no flag 34",
        ),
        ("Muls(part, part, 2.0f, 512)", "Muls(part, y0, 2.0f, 512)", "assert", "cannot reach `y0`"),
        ("__mix__(1, 2)", "__mix__(1, 1)", "assert", "no second vector core"),
    ],
)
def test_each_check_reaches_across_the_cores(old, new, code, words):
    fault = fault_of(edited(MIXED, old, new), *mixed_arguments(1))
    assert fault.code == code and words in str(fault)


def test_the_cube_may_overwrite_what_scalar_code_reads_only_after_a_flag():
    start, end = MIXED.index("Muls(part"), MIXED.index("if (trip == 0) CrossCoreSetFlag<4")
    source = edited(
        MIXED,
        *(MIXED[start:end], store("(__gm__ int*)Y + first + trip", "part.GetValue(0)")),
        *("<4, PIPE_V>(2)", "<4, PIPE_S>(2)"),
    )
    x, w, y = mixed_arguments(1)
    run(source, x, w, y)
    np.testing.assert_array_equal(y.view(np.int32)[0, :2], exact(x, w)[[0, 32], 0])
    fault = fault_of(edited(source, "CrossCoreWaitFlag<4, PIPE_FIX>(19);", ""), x, w, y)
    assert fault.code == "race" and "PIPE_S of vector core" in str(fault)


def neighbours(order):
    """Each vector core writes its number, and then copies that of the core before it in `order`."""
    return kernel(
        {"x": np.int32, "y": np.int32},
        f"""
        LocalTensor<int32_t> own(TPosition::VECCALC, 0, 8), other(TPosition::VECCALC, 32, 8);
        const int index = GetBlockIdx();
        if ASCEND_IS_AIV {{
            Duplicate(own, index, 8); {flag("V_MTE3")}
            DataCopy(x[8 * index], own, 8);
        }}
        {order}
        if ASCEND_IS_AIV {{
            DataCopy(other, x[8 * (index ^ DISTANCE)], 8); {flag("MTE2_MTE3")}
            DataCopy(y[8 * index], other, 8);
        }}""",
        "__mix__(1, 2)",
    )


@pytest.mark.parametrize(
    ("order", "reach"),
    [
        ("if ASCEND_IS_AIV { CrossCoreSetFlag<1, PIPE_MTE3>(0); CrossCoreWaitFlag<1>(0); }", 1),
        ("if ASCEND_IS_AIV { CrossCoreSetFlag<0, PIPE_MTE3>(0); CrossCoreWaitFlag<0>(0); }", 2),
        ("SyncAll<false>();", 2),
    ],
)
def test_a_barrier_joins_the_cores_of_its_mode(order, reach):
    x, y = np.zeros((2, 4, 8), np.int32)
    source = edited(neighbours(order), "DISTANCE", str(reach))
    run(source, x, y, blocks=2)
    assert y[:, 0].tolist() == [index ^ reach for index in range(4)]
    assert may_wait(entry_and_arguments(emulator.load(source), "k", (x, y))[0]) == (reach == 2)
    if reach == 1:
        assert fault_of(edited(source, "^ 1", "^ 2"), x, y, blocks=2).code == "race"


def test_more_blocks_than_cube_cores_cannot_all_meet():
    source = kernel({"x": np.int32}, "SyncAll<false>();", "__mix__(1, 2)")
    fault = fault_of(source, np.zeros(1, np.int32), blocks=33)
    assert fault.code == "deadlock" and "32" in str(fault)


def test_sets_that_nothing_takes_are_reported():
    source = kernel(
        {"x": np.int32},
        "for (int i = 0; i < 16; ++i) CrossCoreSetFlag<2, PIPE_FIX>(0);",
        "__mix__(1, 2)",
    )
    assert fault_of(source, np.zeros(1, np.int32)).code == "flag-misuse"
    with pytest.warns(emulator.DeviceWarning, match="stays raised"):
        run(edited(source, "16", "1"), np.zeros(1, np.int32))


def test_a_kernel_without_a_kind_gets_the_cores_that_its_calls_need():
    x, w, y = mixed_arguments(1)
    assert run(edited(MIXED, "__mix__(1, 2)", "__aicore__"), x, w, y).to_dict()["cores"] == 3
    np.testing.assert_array_equal(y, 2 * exact(x, w))
