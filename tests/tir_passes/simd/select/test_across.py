"""Reductions and shuffles across lanes, for the types that the chip has them for and the rest."""

import numpy as np

from ascend_lang.tir_passes.ir.ops import vector
from tests.tir_passes.simd.select.harness import (
    FLOATS,
    assert_same,
    numpy_type,
    run_region,
    types_and_lanes,
)

TYPES = ["bool", "int8", "uint8", "int16", "uint32", "int64", "float16", "bfloat16", "float32"]
UFUNCS = {
    **{"sum": np.add, "max": np.maximum, "min": np.minimum, "fmax": np.fmax, "fmin": np.fmin},
    **{"bitand": np.bitwise_and, "bitor": np.bitwise_or, "bitxor": np.bitwise_xor},
}


def values(name, size):
    rng, dtype = np.random.default_rng(0), numpy_type(name)
    if name in FLOATS:
        return rng.integers(-3, 4, size).astype(dtype)
    if name == "bool":
        return rng.random(size) < np.linspace(0, 1.2, size)
    return rng.integers(0, 256, size * dtype.itemsize, dtype=np.uint8).view(dtype)


def identity(kind, dtype):
    if kind in ("fmax", "fmin"):
        return np.nan
    if kind not in ("max", "min"):
        return -(kind == "bitand")
    if dtype.name in FLOATS:
        return np.inf if kind == "min" else -np.inf
    return (
        kind == "min"
        if dtype == np.bool_
        else getattr(np.iinfo(dtype), "max" if kind == "min" else "min")
    )


@types_and_lanes(TYPES)
def test_reduce(name, lanes):
    source, count = values(name, lanes), lanes - 19
    kinds = list(UFUNCS)[:5] if name in FLOATS else ["sum", "max", "min", *list(UFUNCS)[5:]]
    if name in FLOATS:
        source[[4, 5, 9]] = np.nan
    cases = [(kind, group) for kind in kinds for group in (2, 8, 32, lanes)]
    result = np.zeros((len(cases), lanes), source.dtype)

    def body(x, y):
        for row, (kind, group) in enumerate(cases):
            folded = vector.reduce(
                kind, vector.load(x, 0, lanes), vector.first_lanes(count, lanes), group
            )
            yield vector.store(y, row * lanes, folded, vector.first_lanes(lanes // group, lanes))

    run_region(body, [source], [result])
    for row, (kind, group) in zip(result, cases, strict=True):
        padded = source.copy()
        padded[count:] = np.array(identity(kind, source.dtype)).astype(source.dtype)
        with np.errstate(all="ignore"):
            expected = UFUNCS[kind].reduce(padded.reshape(-1, group), axis=1).astype(source.dtype)
        wide = np.float64 if name in FLOATS else source.dtype
        np.testing.assert_array_equal(
            row[: expected.size].astype(wide), expected.astype(wide), f"{kind} {group}"
        )


@types_and_lanes(["bool", "float8_e5m2", "int16", "float32", "int64"])
def test_moving_lanes(name, lanes):
    source = values(name, 2 * lanes)
    order = np.random.default_rng(1).integers(-300, 300, lanes).astype(np.int32)
    a, b = source[:lanes], source[lanes:]
    woven = np.stack([a, b], axis=1).ravel()
    expected = np.stack(
        [a[order % lanes], np.full_like(a, b[0]), *woven.reshape(2, -1), source[::2], source[1::2]]
    )
    result = np.zeros_like(expected)

    def body(x, i, y):
        first, second = vector.load(x, 0, lanes), vector.load(x, lanes, lanes)
        moved = [
            vector.shuffle(first, vector.load(i, 0, lanes)),
            vector.broadcast_first(vector.load(x, lanes, 64), lanes),
            *(vector.interleave(first, second, half) for half in (0, 1)),
            *(vector.deinterleave(first, second, parity) for parity in (0, 1)),
        ]
        return [vector.store(y, row * lanes, value) for row, value in enumerate(moved)]

    run_region(body, [source, order], [result])
    assert_same(result, expected)
