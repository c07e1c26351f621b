"""Every reduction, on every type that it takes, in ten layouts: 550 cases on each path."""

from typing import NamedTuple

import numpy as np
import pytest

from tests.kernels.programs import Program, assert_same, on_both_paths, small

OPERATIONS = {
    "sum": np.add,
    "max": np.maximum,
    "min": np.minimum,
    "abssum": np.add,
    "absmax": np.maximum,
    "bitand": np.bitwise_and,
    "bitor": np.bitwise_or,
    "bitxor": np.bitwise_xor,
}
TYPES = ["float32", "int32", "float16", "uint8", "bfloat16", "int16", "uint32", "int8"]
PAIRS = [(op, t) for t in TYPES for op in OPERATIONS if "int" in t or not op.startswith("bit")]


class Layout(NamedTuple):
    shape: tuple
    dim: int
    out: tuple
    clear: bool = True
    window: str = ":"


LAYOUTS = {
    "rows": Layout((8, 128), 1, (8,)),
    "columns": Layout((8, 128), 0, (128,)),
    "ragged-rows": Layout((7, 100), 1, (7,)),
    "ragged-columns": Layout((7, 100), 0, (100,)),
    "short-rows": Layout((256, 8), 1, (256,)),
    "one-axis": Layout((1000,), 0, (1,)),
    "middle-axis": Layout((4, 8, 128), 1, (4, 128)),
    "slice": Layout((16, 256), 1, (8,), window="4:12, 128:256"),
    "not-cleared": Layout((8, 128), 1, (8,), clear=False),
    "kept-axis": Layout((8, 128), 1, (8, 1)),
}


def values(shape, dtype, op, seed):
    """Data for which no operation's answer is the same in every row."""
    x, rng = small(shape, dtype, seed), np.random.default_rng(seed)
    if "int" in dtype and op.startswith("bit"):
        one_bit = np.left_shift(1, rng.integers(0, 8 * x.itemsize, shape)).astype(dtype)
        x = np.where(rng.random(shape) < 0.05, one_bit, 0).astype(dtype)
        return ~x if op == "bitand" else x
    large = rng.integers(0 if dtype.startswith("u") else -120, 120, shape).astype(x.dtype)
    return np.where(rng.random(shape) < 0.05, large, x).astype(x.dtype)


def cases():
    """Each pair of operation and type runs in one layout by default, and in all under `sweep`."""
    for number, (op, dtype) in enumerate(PAIRS):
        for position, layout in enumerate(LAYOUTS):
            marks = [] if position == number * 3 % len(LAYOUTS) else [pytest.mark.sweep]
            yield pytest.param(op, dtype, layout, marks=marks)


def test_the_matrix_has_550_cases():
    assert len(list(cases())) == 550


@on_both_paths
@pytest.mark.parametrize(("op", "dtype", "layout"), list(cases()))
def test_reduction_gives_numpys_answer(region, op, dtype, layout):
    shape, dim, out, clear, window = LAYOUTS[layout]
    x, old = values(shape, dtype, op, 1), values(out, dtype, op, 2)
    program = Program(f"T.reduce(x[{window}], y, '{op}', {dim}, {clear})", {"x": x, "y": old})

    wide = dtype if "int" in dtype else "float32"
    terms = eval(f"x[{window}]").astype(wide)
    expected = OPERATIONS[op].reduce(abs(terms) if "abs" in op else terms, dim, wide).reshape(out)
    expected = expected if clear else OPERATIONS[op](expected, old.astype(wide))
    assert_same(program.emulated(region)["y"], expected.astype(x.dtype))
