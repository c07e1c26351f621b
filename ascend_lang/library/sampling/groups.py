"""A long row of logits, as groups of neighbours that are sorted by their peaks.

Only a group whose peak is good enough can hold a given token or a better one. So after one pass
over the whole row, later passes read just the first few groups.
"""

import math
from typing import Any, NamedTuple

import ascend_lang.language as T
from ascend_lang.library.sampling.draws import require_finite, weight

GROUP = 256  # logits. A copy of fewer would cost as much
PIECE = 16  # groups that pass through the UB together


class Groups(NamedTuple):
    Logits: Any
    row: Any
    scale: Any
    peak: Any  # of the whole row
    starts: Any  # each group's first token, from the group with the highest peak down
    ranks: Any  # for each of those, a rank that none of its tokens is below

    def weight(self, logit: Any) -> Any:
        return weight(logit, self.peak, self.scale)

    def rank(self, logit: Any, token: Any) -> Any:
        """A uint64 that is lower for a better token. Its low word is the token, to break ties."""
        return T.uint64(self._depth(logit)) << 32 | T.uint32(token)

    def is_below(self, logit: Any, token: Any, limit: Any) -> Any:
        """`rank(logit, token) < limit`, in fewer instructions."""
        depth = T.uint32(limit >> 32)
        return self._depth(logit) < T.if_then_else(
            T.uint32(token) < T.uint32(limit), depth + 1, depth
        )

    def _depth(self, logit: Any) -> Any:
        """How many float32 values lie from a logit up to the peak."""

        def ordered(x: Any) -> Any:
            bits = T.reinterpret(T.float32(x), "int32")
            return T.if_then_else(bits < 0, T.min_value("int32") - bits, bits)

        return T.uint32(ordered(self.peak) - ordered(logit))


@T.macro
def survey(Logits: Any, row: Any, scale: Any, masses: Any) -> Groups:
    """Read the whole row. `masses` gets the sum of each group's weights, in the sorted order."""
    count = len(masses)
    piece = T.alloc_shared((PIECE * GROUP,), Logits.dtype)
    x = T.reshape(piece, (PIECE, GROUP))
    peaks, sums, best = [T.alloc_shared((count,), "float32") for _ in range(3)]
    for p in T.Pipelined(count // PIECE, num_stages=2):
        T.copy(Logits[row, p * PIECE * GROUP], piece, pad_value=-math.inf)
        with T.SimdVF():
            T.reduce_max(x, peaks[p * PIECE : (p + 1) * PIECE])
            T.clear(sums[p * PIECE : (p + 1) * PIECE])
            for i, j in T.Parallel(PIECE, GROUP):
                # Finite, so that a group of -inf adds 0, and not NaN.
                own_peak = T.max(peaks[p * PIECE + i], T.min_value("float32"))
                sums[p * PIECE + i] += weight(x[i, j], own_peak, scale)
    order, starts = [T.alloc_shared((count,), "int32") for _ in range(2)]
    T.sort(peaks, best, order, descending=True)
    groups = Groups(Logits, row, scale, best[0], starts, T.alloc_shared((count,), "uint64"))
    require_finite(groups.peak)
    for g in T.Parallel(count):
        starts[g] = order[g] * GROUP
        groups.ranks[g] = groups.rank(best[g], starts[g])
        masses[g] = sums[order[g]] * groups.weight(best[g])
    return groups


@T.macro
def pieces_up_to(groups: Groups, rank: Any, k: Any) -> Any:
    """How many pieces may hold one of the best `k` tokens whose rank is at most `rank`."""
    count = T.alloc_shared((1,), "int32")
    with T.SimdVF():
        T.clear(count)
        for g in T.Parallel(len(groups.ranks)):
            count[0] += groups.ranks[g] <= rank
    return T.ceildiv(T.min(count[0], k), PIECE)


@T.macro
def load(groups: Groups, starts: Any, first: Any, x: Any) -> None:
    """Copy a group into each row of `x`, from entry `first` of `starts` on."""
    for i in range(len(x)):
        T.copy(groups.Logits[groups.row, starts[first + i]], x[i, :], pad_value=-math.inf)
