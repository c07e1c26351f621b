import pytest

from tests.tir_passes.sync.indirect_kernels import indirect_kernel
from tests.tir_passes.sync.random_kernels import random_kernel

# Some of these kernels ask for copies that their buffers or the flag ids cannot give.
pytestmark = pytest.mark.filterwarnings("ignore:.*(only one copy|flags run out)")

ALL = 2000
QUICK = {*range(12), 537}  # in 537, saving ids takes away a flag that implied a pruned one


@pytest.mark.parametrize(
    "seed",
    [pytest.param(seed, marks=[pytest.mark.sweep] * (seed not in QUICK)) for seed in range(ALL)],
)
def test_random_kernel_draws_no_report_and_agrees_with_plain_python(seed, tmp_path):
    case = random_kernel(seed)
    case.check(case.compile(tmp_path))


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.sweep] * (seed != 1)) for seed in range(500)]
)
def test_so_does_one_with_indices_from_data(seed, tmp_path):
    case = indirect_kernel(seed)
    case.check(case.compile(tmp_path))
