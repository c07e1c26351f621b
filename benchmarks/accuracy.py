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
SMALLEST_NORMAL = 2.0**-126
REFERENCES: dict[str, Callable[[Floats], Floats]] = {
    "exp": np.exp,
    "exp2": np.exp2,
    "log": np.log,
    "log2": np.log2,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf, otypes=[float]),
}


def apply(name: str, x: Floats, precision: Any = "default") -> Floats:
    """`T.<name>` of each element."""
    function, dtype, rows = getattr(T, name), x.dtype.name, -(-x.size // TILE)

    @T.prim_func
    def main(X: T.Tensor((rows, TILE), dtype), Y: T.Tensor((rows, TILE), dtype)):
        with T.Kernel(rows) as row:
            tile = T.alloc_shared((TILE,), dtype)
            T.copy(X[row, 0], tile)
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


def worst_ulps(name: str, x: Floats, precision: str) -> float:
    """The largest error in float32 ulps. Only "exact" has to keep subnormals."""
    result = apply(name, x, precision).astype(np.float64)
    with np.errstate(all="ignore"):
        true = REFERENCES[name](x.astype(np.float64))
        nearest = true.astype(np.float32)
        ulps = np.abs(result - true) / np.spacing(np.abs(nearest)).astype(np.float64)
    ulps[(result == nearest) & ~np.isfinite(ulps) | np.isnan(result) & np.isnan(true)] = 0
    if precision != "exact":
        ulps[(np.abs(x) < SMALLEST_NORMAL) & (x != 0) | (np.abs(true) < SMALLEST_NORMAL)] = 0
    return float(np.where(np.isnan(ulps), np.inf, ulps).max())


def main() -> None:
    x = samples(1 << 21)
    print("| Function | `default` and `fast` | `exact` |\n|---|---|---|")
    for name in REFERENCES:
        usual = max(worst_ulps(name, x, precision) for precision in ("default", "fast"))
        print(f"| `{name}` | {usual:.2f} | {worst_ulps(name, x, 'exact'):.2f} |")


if __name__ == "__main__":
    main()
