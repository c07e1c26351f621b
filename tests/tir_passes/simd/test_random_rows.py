"""Random work on rows of many widths and types, which is what the choice of layout depends on."""

import random

import numpy as np
import pytest

from tests.kernels.programs import Program, small

WIDTHS = (3, 8, 10, 16, 20, 24, 32, 40, 48, 56, 64, 96, 100, 128, 160, 256, 300, 640, 1100)
TYPES = ("float32", "float32", "bfloat16", "bfloat16", "float16", "int32", "int16")
ORDER = ("max", "max", "min")


def random_rows(seed):
    generator = random.Random(seed)
    pick = generator.choice
    cols, dtype = pick(WIDTHS), pick(TYPES)
    rows = min(pick([1, 2, 3, 4, 7, 16, 19, 70]), max(2, 1500 // cols))
    wide = "float32" if "float" in dtype else "int32"
    tiles = {
        "x": small((rows, cols), dtype, seed),
        "y": small((rows, cols), pick([dtype, dtype, wide]), seed + 1),
        "w": small(cols, pick([dtype, wide]), seed + 2),
        "r": small(rows, wide, seed + 3),
        "c": small(cols, wide, seed + 4),
        "t": small(1, wide, seed + 5),
    }
    if wide == "float32" and generator.random() < 0.3:
        tiles["x"][generator.randrange(rows), generator.randrange(cols)] = pick([np.nan, -np.inf])
    x, w, magnitude, grouped = (
        f"T.cast({value}, '{wide}')"
        for value in ("x[i, j]", "w[j]", "T.abs(x[i, j])", "w[j // 32]")
    )

    def each(statement):
        extents = f"{pick([rows] * 4 + ['m'])}, {pick([cols] * 4 + ['n'])}"
        guard = pick([""] * 4 + ["if j % 3: ", "if i != 1: ", "if x[i, j] > -3: "])
        return f"for i, j in T.Parallel({extents}):\n    {guard}{statement}"

    def into(target):
        term = pick([x, f"T.abs({x})", f"{x} * {w}", magnitude])
        return pick(
            [f"{target} += {term}", *(f"{target} = T.{f}({target}, {term})" for f in ORDER)]
        )

    kinds = ["sum", "max", "min", "absmax"]
    row_values = [
        lambda: f"T.reduce(x, s, '{pick(kinds)}', 1, True)",
        lambda: f"T.fill(s, {pick([0, -5])})\n{each(into('s[i]'))}",
    ]
    uses = [
        lambda: each(f"y[i, j] = {x} - s[i] * {w}"),
        lambda: each(f"y[i, j] = {x} * {w} - r[i]"),
        lambda: each(f"y[i, j] = T.if_then_else(s[i] > r[i], {x}, {grouped})"),
        lambda: each(f"c[j] += {x} * r[i] - T.min(s[i], 4)"),
        lambda: each(into(pick(["t[0]", "c[j]"]))),
        lambda: f"for i in T.Parallel({rows}):\n    r[i] = T.max(T.min(s[i], 9), -9)",
        lambda: f"T.reduce(s, t, '{pick(kinds)}', 0, {pick([True, False])})",
        lambda: f"T.{pick(['cumsum', 'cummax'])}(x, y, dim=1, reverse={generator.random() < 0.2})",
    ]
    body = [pick(row_values)(), *(use() for use in generator.sample(uses, pick([1, 1, 2])))]
    scalars = {"m": generator.randint(0, rows), "n": generator.randint(0, cols)}
    return Program("\n".join(body), tiles, scalars, {"s": np.zeros(rows, wide)})


@pytest.mark.parametrize("seed", range(30))
def test_random_rows(seed):
    random_rows(seed).check(optimise=[True])


@pytest.mark.sweep
@pytest.mark.parametrize("first", range(30, 1000, 10))
def test_many_random_rows(first):
    for seed in range(first, first + 10):
        random_rows(seed).check(optimise=[True])
