"""The statistics of softmax, for rows that pass through the UB in pieces."""

from typing import Any

import ascend_lang.language as T


@T.macro
def peak_and_total(X: Any, row: Any, x: Any) -> Any:
    """The maximum of `X[row]`, and the sum of `exp(X[row] - maximum)`. Pieces go through `x`."""
    (piece,) = x.shape
    peak = T.alloc_shared((1,), "float32")
    total = T.alloc_shared((1,), "float32")
    new_peak = T.alloc_shared((1,), "float32")
    with T.SimdVF():
        T.fill(peak, T.min_value("float32"))  # finite, so that a piece of -inf adds 0, not NaN
        T.clear(total)
    for p in T.Pipelined(T.ceildiv(X.shape[1], piece), num_stages=2):
        T.copy(X[row, p * piece], x, pad_value=-T.infinity(x.dtype))
        with T.SimdVF():
            T.reduce_max(x, new_peak)
            for i in T.Parallel(1):
                higher = T.max(peak[i], new_peak[i])
                total[i] = total[i] * T.exp(peak[i] - higher)
                peak[i] = higher
            for j in T.Parallel(piece):
                total[0] += T.exp(x[j] - peak[0])
    return peak, total
