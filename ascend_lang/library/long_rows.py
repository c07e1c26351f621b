"""The statistics of softmax, for rows that pass through the UB in pieces."""

from typing import Any

import ascend_lang.language as T


@T.macro
def load_piece(X: Any, row: Any, start: Any, x: Any, Keep: Any = None) -> None:
    """Fills `x` from `X[row, start]` on, with -inf past the end and wherever `Keep` is false."""
    T.copy(X[row, start], x, pad_value=-T.infinity(x.dtype))
    if Keep is not None:
        keep = T.alloc_shared(x.shape, "bool")
        T.copy(Keep[row, start], keep, pad_value=False)
        for j in T.Parallel(*x.shape):
            x[j] = T.if_then_else(keep[j], x[j], -T.infinity(x.dtype))


@T.macro
def peak_and_total(X: Any, row: Any, x: Any, Keep: Any = None) -> Any:
    """The maximum of `X[row]`, and the sum of `exp(X[row] - maximum)`. Pieces go through `x`."""
    (piece,) = x.shape
    peak = T.alloc_shared((1,), "float32")
    total = T.alloc_shared((1,), "float32")
    new_peak = T.alloc_shared((1,), "float32")
    with T.SimdVF():
        T.fill(peak, T.min_value("float32"))  # finite, so that a piece of -inf adds 0, not NaN
        T.clear(total)
    for p in T.Pipelined(T.ceildiv(X.shape[1], piece), num_stages=2):
        load_piece(X, row, p * piece, x, Keep)
        with T.SimdVF():
            T.reduce_max(x, new_peak)
            for i in T.Parallel(1):
                higher = T.max(peak[i], new_peak[i])
                total[i] = total[i] * T.exp(peak[i] - higher)
                peak[i] = higher
            for j in T.Parallel(piece):
                total[0] += T.exp(x[j] - peak[0])
    return peak, total
