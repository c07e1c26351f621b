"""Random whole kernels do what their text means as plain Python."""

import pytest

from tests.kernels.whole.generator import random_program
from tests.kernels.whole.verdict import failure_of

QUICK, SWEEP, BATCH = 120, 20_000, 100
ONCE_FAILED = [624, 1201, 5103, 10103, 10787, 11866, 15902]


@pytest.mark.parametrize("seed", [*range(QUICK), *ONCE_FAILED])
def test_random_whole_kernel(seed):
    program = random_program(seed)
    failure = failure_of(program)
    assert failure is None, f"{program}\n{failure.kind}: {failure.detail}"


@pytest.mark.sweep
@pytest.mark.parametrize("first", range(0, SWEEP, BATCH))
def test_many_random_whole_kernels(first):
    failures = {seed: failure_of(random_program(seed)) for seed in range(first, first + BATCH)}
    assert not [f"{seed}: {failure}" for seed, failure in failures.items() if failure]
