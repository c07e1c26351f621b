"""Blocks of a cube core and two vector cores, and the flags between them."""

import numpy as np
import pytest

from tests.emulator.cube.programs import MIXED, exact, mixed_arguments
from tests.emulator.running import edited, fault_of, run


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
