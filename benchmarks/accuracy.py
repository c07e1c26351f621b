"""Measures each maths function's error in the emulator, for docs/accuracy.md."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ascend_lang as al
import ascend_lang.language as T

Floats = NDArray[Any]

TILE = 4096
PRECISIONS = ("default", "exact", "fast")
UNITS = ("simd", "simt", "scalar")
SMALLEST_NORMAL = 2.0**-126
REFERENCES: dict[str, Callable[[Floats], Floats]] = {
    "exp": np.exp,
    "exp2": np.exp2,
    "log": np.log,
    "log2": np.log2,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf, otypes=[float]),
}


def apply(name: str, x: Floats, precision: Any, unit: str) -> Floats:
    """`T.<name>` of each element."""
    function, dtype, rows = getattr(T, name), x.dtype.name, -(-x.size // TILE)

    @T.prim_func
    def main(X: T.Tensor((rows, TILE), dtype), Y: T.Tensor((rows, TILE), dtype)):
        with T.Kernel(rows) as row:
            tile = T.alloc_shared((TILE,), dtype)
            T.copy(X[row, 0], tile)
            if unit == "scalar":
                for j in range(min(x.size, TILE)):
                    tile[j] = function(tile[j])
            else:
                with T.SimdVF() if unit == "simd" else T.SimtVF(1024):
                    for j in T.Parallel(TILE):
                        tile[j] = function(tile[j])
            T.copy(tile, Y[row, 0])

    kernel = al.compile(main, out_idx=1, precision=precision)
    return kernel(np.resize(x, (rows, TILE))).ravel()[: x.size]


def samples(count: int) -> Floats:
    """Evenly spaced bit patterns, which cover every exponent, and the ranges that kernels use."""
    patterns = np.linspace(0, 2**32 - 1, count).astype(np.uint32).view(np.float32)
    dense = [np.linspace(-end, end, count // 2, dtype=np.float32) for end in (4, 150)]
    return np.concatenate([patterns[~np.isnan(patterns)], *dense])


def ulps(name: str, x: Floats, result: Floats, precision: str) -> Floats:
    """The error of each result, in float32 ulps. Only "exact" has to keep subnormals."""
    with np.errstate(all="ignore"):
        true = REFERENCES[name](x.astype(np.float64))
        nearest = true.astype(np.float32)
        errors = np.abs(result - true) / np.spacing(np.abs(nearest)).astype(np.float64)
    errors[(result == nearest) & ~np.isfinite(errors) | np.isnan(result) & np.isnan(true)] = 0
    if precision != "exact":
        errors[(np.abs(x) < SMALLEST_NORMAL) & (x != 0) | (np.abs(true) < SMALLEST_NORMAL)] = 0
    return np.where(np.isnan(errors), np.inf, errors)


def main() -> None:
    """The scalar unit is emulated an element at a time, so it gets fewer inputs."""
    inputs = {unit: samples(1 << (14 if unit == "scalar" else 21)) for unit in UNITS}
    print("| Function | SIMD | Threads | Scalar |\n|---|---|---|---|")
    for name in REFERENCES:
        worst = [
            max(ulps(name, x, apply(name, x, p, unit), p).max() for p in PRECISIONS)
            for unit, x in inputs.items()
        ]
        print(f"| `{name}` | {' | '.join(f'{error:.2f}' for error in worst)} |", flush=True)


if __name__ == "__main__":
    main()
