"""Scalar loads and stores that go past the data cache."""

import pytest

from tests.emulator.ops.harness import counting, leading, scalar

CASES = [
    scalar(
        "WriteGmByPassDCache<int32_t>(gm_out + 1, ReadGmByPassDCache(gm_a + 3) * 2);",
        leading("i4", 7, 206, rest=7),
        a=counting("i4", start=100),
    ),
]


@pytest.mark.parametrize("case", CASES)
def test_uncached_access(case):
    case.check()
