"""Measures each maths function's error in the emulator, for docs/accuracy.md."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang.tir_passes.ir.ops.maths import ROUNDINGS
from ascend_lang.tir_passes.numerics import FLOAT_FUNCTIONS

Floats = NDArray[Any]

TILE = 4096
PRECISIONS = ("default", "exact", "fast")
UNITS = ("simd", "simt", "scalar")
SMALLEST_NORMAL = 2.0**-126
ANGLE_ERROR = 1e-8  # what `sin` and `cos` may be off by next to a zero
FUNCTIONS = [name for name in FLOAT_FUNCTIONS if name not in (*ROUNDINGS, "copysign")]
# What each function means. The tests hold every unit to these.
REFERENCES: dict[str, Callable[..., Floats]] = {
    "exp": np.exp,
    "exp2": np.exp2,
    "log": np.log,
    "log2": np.log2,
    "log1p": np.log1p,
    "expm1": np.expm1,
    "log10": np.log10,
    "pow": np.power,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf, otypes=[float]),
}


def operands(name: str, x: Floats) -> list[Floats]:
    """`x`, and for a function of two floats a shuffle of it as well."""
    count = len(inspect.signature(getattr(T, name)).parameters)
    return [x, np.random.default_rng(0).permutation(x)][:count]


def apply(name: str, x: Floats, precision: Any, unit: str) -> Floats:
    """`T.<name>` of each element of its `operands`."""
    function, dtype, rows = getattr(T, name), x.dtype.name, -(-x.size // TILE)
    inputs = np.stack([np.resize(each, (rows, TILE)) for each in operands(name, x)], axis=1)
    count = inputs.shape[1]

    @T.prim_func
    def main(X: T.Tensor(inputs.shape, dtype), Y: T.Tensor((rows, TILE), dtype)):
        with T.Kernel(rows) as row:
            tile, result = T.alloc_shared((count, TILE), dtype), T.alloc_shared((TILE,), dtype)
            T.copy(X[row, :, :], tile)
            if unit == "scalar":
                for j in range(TILE):
                    result[j] = function(*[tile[k, j] for k in range(count)])
            else:
                with T.SimdVF() if unit == "simd" else T.SimtVF(1024):
                    for j in T.Parallel(TILE):
                        result[j] = function(*[tile[k, j] for k in range(count)])
            T.copy(result, Y[row, 0])

    return al.compile(main, out_idx=1, precision=precision)(inputs).ravel()[: x.size]


def samples(count: int) -> Floats:
    """Evenly spaced bit patterns, which cover every exponent, and the ranges that kernels use."""
    patterns = np.linspace(0, 2**32 - 1, count).astype(np.uint32).view(np.float32)
    dense = [np.linspace(-end, end, count // 2, dtype=np.float32) for end in (4, 150)]
    return np.concatenate([patterns[~np.isnan(patterns)], *dense])


def ulps(name: str, x: Floats, result: Floats, precision: str) -> Floats:
    """The error of each result, in float32 ulps. Only "exact" has to keep subnormals."""
    given = np.stack(operands(name, x))
    with np.errstate(all="ignore"):
        true = REFERENCES[name](*given.astype(np.float64))
        nearest = true.astype(np.float32)
        errors = np.abs(result - true) / np.spacing(np.abs(nearest)).astype(np.float64)
    errors[(result == nearest) & ~np.isfinite(errors) | np.isnan(result) & np.isnan(true)] = 0
    if precision != "exact":
        if name in ("sin", "cos"):
            errors[np.abs(result - true) <= ANGLE_ERROR] = 0
        has_subnormal = ((np.abs(given) < SMALLEST_NORMAL) & (given != 0)).any(axis=0)
        errors[has_subnormal | (np.abs(true) < SMALLEST_NORMAL)] = 0
    return np.where(np.isnan(errors), np.inf, errors)


def worst_errors(name: str) -> str:
    """A table cell for each unit. The scalar unit is slow to emulate, so it gets fewer inputs."""
    inputs = {unit: samples(1 << (11 if unit == "scalar" else 18)) for unit in UNITS}
    worst = [
        max(ulps(name, x, apply(name, x, p, unit), p).max() for p in PRECISIONS)
        for unit, x in inputs.items()
    ]
    return " | ".join(f"{error:.2f}" for error in worst)


def main() -> None:
    print("| Function | SIMD | Threads | Scalar |\n|---|---|---|---|")
    for name in FUNCTIONS:
        print(f"| `{name}` | {worst_errors(name)} |", flush=True)


if __name__ == "__main__":
    main()
