"""Loads into L1 and L0, and products."""

import ml_dtypes
import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.cube.programs import exact, matmul, operands
from tests.emulator.running import edited, fault_of, flag, run

TYPES = [np.float16, ml_dtypes.bfloat16, np.float32, np.int8, ml_dtypes.float8_e4m3fn]


@pytest.mark.parametrize("is_turned", [False, True])
@pytest.mark.parametrize("dtype", TYPES)
def test_a_product_of_ragged_matrices_stored_either_way(dtype, is_turned):
    a, b, c = operands(55, 70, 50, dtype)
    source = matmul(55, 70, 50, dtype, a_is_transposed=is_turned, b_is_transposed=is_turned)
    run(source, *(x.T.copy() if is_turned else x for x in (a, b)), c, outputs=[2])
    np.testing.assert_array_equal(c, exact(a, b))


PLAIN = matmul(32, 32, 32)


@pytest.mark.parametrize(
    ("old", "new", "code", "words"),
    [
        (flag("MTE2_MTE1"), "", "race", "PIPE_MTE1 reads `a1` while an earlier task of PIPE_MTE2"),
        (flag("MTE1_M"), "", "race", "PIPE_M reads `a0`"),
        (flag("M_FIX"), "", "race", "PIPE_FIX reads `c0`"),
        ("Mmad(c0, a0, b0, sizes);", "Mmad(c0, a0, b0, sizes);" * 2, "race", "PipeBarrier<PIPE_M>"),
        ("WaitFlag<HardEvent::M_FIX>(0);", "PipeBarrier<PIPE_ALL>();", "flag-misuse", "still up"),
        ("0, false, true)", "0, false, false)", "uninitialized", "L0C that was never written"),
        ("a, Nd2NzParams{1, 32,", "a, Nd2NzParams{1, 31,", "uninitialized", "element 992 of `C`"),
        (
            "b, Nd2NzParams{1, 32, 32,",
            "b, Nd2NzParams{1, 32, 16,",
            "uninitialized",
            "element 16 of",
        ),
        ("sizes(32, 32,", "sizes(32, 30,", "uninitialized", "past its m or its n"),
        ("CO1, 0, 1024", "CO1, 0, 1008", "out-of-bounds", "a product writes element 1008 of `c0`"),
        ("B2, 0, 1024", "B2, 64512, 1024", "out-of-bounds", "the L0B has 65536 bytes"),
        (
            "a, Nd2NzParams{1, 32, 32, 0, 32",
            "a, Nd2NzParams{1, 32, 32, 0, 33",
            "out-of-bounds",
            "`A`",
        ),
        ("A2, 0,", "A2, 32,", "misaligned", "multiple of 512"),
        ("CO1, 0,", "CO1, 64,", "misaligned", "multiple of 1024"),
        ("32, 0, 32, 32, 1, 0}", "32, 0, 32, 16, 1, 0}", "race", "twice"),
        ("Mmad(c0, a0, b0", "Mmad(c0, b0, a0", "assert", "must be in L0A, but `b0` is in L0B"),
        ("DataCopy(a1, a,", "DataCopy(a0, a,", "assert", "cannot copy from `A` in GM to `a0`"),
        ("Mmad(", "a1.SetValue(0, 1); Mmad(", "assert", "scalar code cannot reach `a1`"),
        ("__cube__", "__vector__", "assert", "a cube core's work, but the block has none"),
    ],
)
def test_each_check_reaches_the_cube(old, new, code, words):
    fault = fault_of(edited(PLAIN, old, new), *operands(32, 32, 32))
    assert fault.code == code and words in str(fault)


def test_types_that_the_cube_cannot_multiply_are_refused():
    with pytest.raises(emulator.SourceError, match="adds into float, not int32_t"):
        emulator.load(edited(PLAIN, "<float> c0", "<int32_t> c0"))
    with pytest.raises(emulator.SourceError, match="cannot multiply half by bfloat16_t"):
        emulator.load(edited(PLAIN, "a0, b0,", "a0, b0.ReinterpretCast<bfloat16_t>(),"))
