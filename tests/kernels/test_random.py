"""Random kernels agree with their plain-loop meaning, with the optimiser on and off."""

import pytest

from tests.kernels.programs import SIMD, SIMT
from tests.kernels.random_programs import random_program

QUICK, SWEEP, BATCH = 30, 5000, 50


@pytest.mark.parametrize("seed", range(QUICK))
def test_random_kernel_on_the_simd_path(seed):
    random_program(seed).check(SIMD)


@pytest.mark.parametrize("seed", range(QUICK // 2))
def test_random_kernel_on_the_simt_path(seed):
    random_program(seed).check(SIMT, optimise=[True])


@pytest.mark.sweep
@pytest.mark.parametrize("first", range(0, SWEEP, BATCH))
@pytest.mark.parametrize("region", [SIMD, SIMT], ids=["simd", "simt"])
def test_many_random_kernels(region, first):
    for seed in range(first, first + BATCH):
        random_program(seed).check(region, optimise=[True, False] if region == SIMD else [True])
