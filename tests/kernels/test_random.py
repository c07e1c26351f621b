"""Random kernels agree with their plain-loop meaning, with the optimiser on and off."""

import pytest

from tests.kernels.programs import SIMD, SIMT, THREADS
from tests.kernels.random_programs import random_program

QUICK, SWEEP, BATCH = 30, 5000, 10


@pytest.mark.parametrize("seed", range(QUICK))
def test_random_kernel_on_the_simd_path(seed):
    random_program(seed).check(SIMD)


@pytest.mark.parametrize("seed", range(QUICK // 2))
def test_random_kernel_on_the_simt_path(seed):
    random_program(seed).check(SIMT, optimise=[True])


@pytest.mark.sweep
@pytest.mark.parametrize("first", range(0, SWEEP, BATCH))
def test_many_random_kernels(first):
    """Each runs on the SIMD unit, and on 32, 128 or 1024 threads."""
    for seed in range(first, first + BATCH):
        program = random_program(seed)
        expected = program.check(SIMD)
        program.check(list(THREADS)[seed % len(THREADS)], [True], expected)
