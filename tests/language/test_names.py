"""The parser's symbol table, across run-time loops and branches."""

import sys

import numpy as np
import pytest

import ascend_lang as al
from tests.kernels.cases import func, kernel, same

PARAMETERS = "Y: T.Tensor((512,), 'int32'), k: T.int32"


@pytest.mark.parametrize(
    "loop",
    [
        "if k > 0:\n        Y[i] = a\n        a = 2",
        "if k > 0:\n        Y[i] = a\n    a = 2",
        "if k > 0 and i < 3:\n        Y[i] = a\n        a = i",
    ],
)
def test_a_name_bound_under_the_same_condition_cannot_carry_a_value_either(loop):
    with pytest.raises(al.KernelError, match="`a` carries a value from one iteration"):
        func(PARAMETERS, f"if k > 0:\n    a = 1\nfor i in range(4):\n    {loop}")


def test_a_name_may_be_bound_and_used_under_one_condition_in_each_iteration():
    body = """
        for i in range(4):
            if i > k:
                a = 10 * i
            if i > k and i < 3:
                Y[i] = a
            if i > k:
                Y[i + 4] = a
    """
    kernel(PARAMETERS, body)(y := np.zeros(512, "int32"), 1)
    same(y[:8], [0, 0, 20, 0, 0, 0, 20, 30])


def python_calls(body):
    """The work of parsing `body`, as a count that does not depend on the machine."""
    count = 0

    def profile(*_):
        nonlocal count
        count += 1

    sys.setprofile(profile)
    try:
        func(PARAMETERS, body)
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize(
    ("before", "repeated"),
    [
        ("", "a{0} = k\nif k > {0}:\n    a{0} = 1"),
        ("", "a{0} = k\nfor i{0} in range(k):\n    pass"),
        ("v{0} = T.alloc_var('int32')", "    a = v{0}"),
    ],
    ids=["branches", "loops", "reads from a region"],
)
def test_a_statement_costs_the_same_however_many_names_there_are(before, repeated):
    def body(count):
        heads, tails = ([text.format(n) for n in range(count)] for text in (before, repeated))
        return "\n".join([*heads, "with T.SimdVF():" if before else "", *tails])

    assert python_calls(body(100)) < 10 * python_calls(body(10))
