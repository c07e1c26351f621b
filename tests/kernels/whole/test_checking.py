"""The random kernels can fail: the oracle knows the language, and a difference is reported."""

import numpy as np
import pytest

from tests.kernels.plain import OutOfBounds
from tests.kernels.whole import oracle
from tests.kernels.whole.program import Buffer, Program
from tests.kernels.whole.shrink import shrunk
from tests.kernels.whole.verdict import failure_of


def on_grid(statements):
    """A program with the tensor `G`, which is [[0, 1], [2, 3]]."""
    grid = Buffer("G", (2, 2), np.arange(4, dtype="int32").reshape(2, 2), False, True)
    return Program(statements, [grid], {"p": np.int32(2)}, {}, 1, {}, True)


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("G[0, 0] = T.int32(T.uint8(p + 255)) % 61", [1, 1, 2, 3]),
        ("G[0, 0] = (p + 2147483647) // 2**30 + 7 // G[0, 0] + (p << p * 16)", [-2, 1, 2, 3]),
        ("v = T.alloc_var('int8', init=0)\nv = p * 100\nG[0, 0] = v", [-56, 1, 2, 3]),
        (
            "x = T.alloc_shared(2, 'int32')\nT.copy(G[0, 1], x, pad_value=9)\nT.copy(x, G[1, :])",
            [0, 1, 1, 9],
        ),
        (
            "with T.SimtVF(threads=2):\n t = T.get_thread_binding()\n T.fill(G[t, :], t)",
            [0, 0, 1, 1],
        ),
    ],
)
def test_oracle(statements, expected):
    assert oracle.expected(on_grid(statements))["G"].ravel().tolist() == expected


def test_oracle_expects_a_fault_inside_the_buffer():
    with pytest.raises(OutOfBounds):
        oracle.expected(on_grid("G[0, p] = 1"))


def test_a_difference_is_a_wrong_result(monkeypatch):
    other = oracle.expected(on_grid("G[0, 1] = 6"))
    monkeypatch.setattr(oracle, "expected", lambda program: other)
    assert str(failure_of(on_grid("G[0, 1] = 5"))).startswith("wrong result: G[0, 1] is 5, not 6")


def test_shrinking_keeps_only_what_fails():
    program = on_grid("G[0, 0] = 1\nfor k in range(p):\n    G[0, 1] = 2\n    G[1, 0] = 3")
    assert shrunk(program, lambda small: "= 2" in small.statements).statements == "G[0, 1] = 2"
