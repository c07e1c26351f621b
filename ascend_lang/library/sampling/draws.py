"""A row's settings, its tokens' weights, and drawing by weight."""

import math
from typing import Any

import ascend_lang.language as T

_TINY = 1e-30  # its reciprocal is finite too, and no unit flushes it to 0


@T.macro
def settings(Settings: Any, row: Any, vocabulary: int) -> Any:
    """1 / temperature, a k from 1 to `vocabulary`, and a p above 0."""
    temperature, k, p = [each[row] for each in Settings]
    T.device_assert(0 <= temperature < math.inf, "a temperature is negative, infinite or NaN")
    T.device_assert(k >= 0, "a top-k is negative; 0 means all")
    T.device_assert(0 <= p <= 1, "a top-p is not from 0 to 1")
    is_greedy = temperature == 0 or p < _TINY or k == 1
    count = 1 if is_greedy else vocabulary if k == 0 else T.min(k, vocabulary)
    return 1 / T.clamp(temperature, _TINY, 1 / _TINY), count, 1.0 if is_greedy else p


def require_finite(peak: Any) -> None:
    T.device_assert(T.isfinite(peak), "a row of logits has NaN or +inf, or nothing but -inf")


def weight(logit: Any, peak: Any, scale: Any) -> Any:
    """A token's probability, over that of a token whose logit is `peak`."""
    return T.exp((T.float32(logit) - peak) * scale)


@T.macro
def pick(weights: Any, uniform: Any, place: Any) -> None:
    """Draw a column of each row, in proportion to its weight, by inverting the cumulative sums."""
    rows, cols = weights.shape
    sums = T.alloc_shared((rows, cols), "float32")
    T.cumsum(weights, sums, dim=1)
    T.clear(place)
    for i, j in T.Parallel(rows, cols):
        # However the sums are rounded, a weight of 0 is never drawn.
        is_reached = (
            weights[i, j] > 0 and sums[i, j] - weights[i, j] <= uniform[i] * sums[i, cols - 1]
        )
        place[i] = T.max(place[i], j if is_reached else 0)
