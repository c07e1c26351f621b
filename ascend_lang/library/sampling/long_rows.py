"""Sampling from rows that are too long to sort.

Top-k becomes a limit on a token's rank, found with histograms. For top-p, a few candidates are
drawn from the tokens below the limit, and one pass weighs the tokens that are better than each. The
first that top-p would keep is the result. If there is none, the best of them is the next limit.
"""

from typing import Any

import ascend_lang.language as T
from ascend_lang.library.sampling.draws import pick, settings
from ascend_lang.library.sampling.groups import GROUP, PIECE, Groups, load, pieces_up_to, survey

_CANDIDATES = 4  # with a top-p of 0.9, one row in 10,000 then needs a second round
_DIGIT = 8  # the bits of a rank that one histogram settles
_SPARE_BITS = {"float32": 0, "float16": 13, "bfloat16": 16}  # the low zeros of a logit as float32
_NO_LIMIT = (1 << 64) - 1


@T.macro
def by_rejection(core: Any, Logits: Any, Settings: Any, Tokens: Any, seed: Any) -> None:
    rows, vocabulary = Logits.shape
    masses = T.alloc_shared((_CANDIDATES, T.ceildiv(vocabulary, PIECE * GROUP) * PIECE), "float32")
    totals = T.alloc_shared((_CANDIDATES,), "float32")
    ranks = T.alloc_shared((_CANDIDATES,), "uint64")
    for row in T.Persistent([rows], T.num_cores(), core):
        scale, k, p = settings(Settings, row, vocabulary)
        groups = survey(Logits, row, scale, masses[0, :])
        limit = T.alloc_var("uint64", init=_NO_LIMIT)
        if k < vocabulary:
            limit = _limit_of_best(groups, k)
            _weigh_below(groups, [limit], k, masses)
        with T.SimdVF():
            T.reduce_sum(masses[0, :], totals[0:1])
        budget = p * totals[0]
        best = T.alloc_var("int32", init=0)  # the row of `masses` that goes with `limit`
        token, offset = T.alloc_var("int32", init=-1), T.alloc_var("int64", init=T.int64(row) << 32)
        while token < 0:
            _draw(groups, masses[best, :], limit, seed, offset, ranks)
            offset += 2 * _CANDIDATES
            if p < 1:
                _weigh_below(groups, [ranks[c] for c in range(_CANDIDATES)], k, masses)
                with T.SimdVF():
                    T.reduce_sum(masses, totals)
            for c in range(_CANDIDATES):
                if token < 0 and (p >= 1 or totals[c] < budget):
                    token = T.int32(ranks[c])  # its low word
                if ranks[c] < limit:
                    best, limit = c, ranks[c]
        Tokens[row] = token


@T.macro
def _limit_of_best(groups: Groups, k: Any) -> Any:
    """A rank that exactly `k` tokens are below. Each pass narrows it to one bin of a histogram."""
    bins, vocabulary = 1 << _DIGIT, groups.Logits.shape[1]
    x = T.alloc_shared((PIECE, GROUP), groups.Logits.dtype)
    digits = T.alloc_shared((PIECE, GROUP), "int32")
    counts, found = T.alloc_shared((bins,), "int32"), T.alloc_shared((1,), "int32")
    base, shift = T.alloc_var("uint64", init=0), T.alloc_var("int32", init=0)
    needed = T.alloc_var("int32", init=k)
    # The first k groups each have a token at their peak, so the bins need reach no further.
    guess = groups.ranks[T.min(k, T.ceildiv(vocabulary, GROUP)) - 1] + GROUP
    while guess >> shift >= bins:
        shift += 1
    while needed > 0:
        pieces = pieces_up_to(groups, base + ((T.uint64(bins) << shift) - 1), k)
        T.clear(counts)
        for p in T.Pipelined(pieces, num_stages=2):
            load(groups, groups.starts, p * PIECE, x)
            for i, j in T.Parallel(PIECE, GROUP):
                rank = groups.rank(x[i, j], groups.starts[p * PIECE + i] + j)
                digits[i, j] = T.min((rank - base) >> shift, bins)
            T.histogram(digits, counts, clear=False)
        with T.SimdVF():
            T.cumsum(counts)
            T.clear(found)
            for b in T.Parallel(bins):
                found[0] += counts[b] < needed
        at = found[0]  # the bin of the last token that is needed
        if at == bins:  # there are fewer groups than k, and the guess was too low
            shift = T.min(shift + 2, 64 - _DIGIT)
        elif counts[at] == needed:
            base, needed = base + (T.uint64(at + 1) << shift), 0
        else:
            base, needed = base + (T.uint64(at) << shift), needed - (counts[at - 1] if at else 0)
            if shift <= 32 + _SPARE_BITS[str(x.dtype)]:  # the bin has only equal logits
                shift = T.min(shift, vocabulary.bit_length())
            shift = T.max(shift - _DIGIT, 0)
    return base


@T.macro
def _weigh_below(groups: Groups, limits: list[Any], k: Any, masses: Any) -> None:
    """`masses[c, g]` becomes the weight of group g's tokens whose rank is below `limits[c]`."""
    x = T.alloc_shared((PIECE, GROUP), groups.Logits.dtype)
    pieces = pieces_up_to(groups, max(limits), k)
    T.clear(masses[: len(limits), :])
    for p in T.Pipelined(pieces, num_stages=2):
        load(groups, groups.starts, p * PIECE, x)
        for i, j in T.Parallel(PIECE, GROUP):
            g, weight = p * PIECE + i, groups.weight(x[i, j])
            for c, limit in enumerate(limits):
                is_below = groups.is_below(x[i, j], groups.starts[g] + j, limit)
                masses[c, g] += weight if is_below else 0


@T.macro
def _draw(groups: Groups, masses: Any, limit: Any, seed: Any, offset: Any, ranks: Any) -> None:
    """Draw the `ranks` of tokens below `limit`: first a group by its mass, then a token in it."""
    x = T.alloc_shared((_CANDIDATES, GROUP), groups.Logits.dtype)
    weights = T.alloc_shared((_CANDIDATES, GROUP), "float32")
    copies = T.alloc_shared((_CANDIDATES, len(masses)), "float32")
    uniform = T.alloc_shared((2 * _CANDIDATES,), "float32")
    place, starts = [T.alloc_shared((_CANDIDATES,), "int32") for _ in range(2)]
    with T.SimdVF():
        for c in T.Parallel(2 * _CANDIDATES):
            uniform[c] = T.rand(seed, offset + c)
        for c, g in T.Parallel(_CANDIDATES, len(masses)):
            copies[c, g] = masses[g]
        pick(copies, uniform[:_CANDIDATES], place)
        for c in T.Parallel(_CANDIDATES):
            starts[c] = groups.starts[place[c]]
    load(groups, starts, 0, x)
    with T.SimdVF():
        for c, j in T.Parallel(_CANDIDATES, GROUP):
            is_kept = groups.rank(x[c, j], starts[c] + j) < limit
            weights[c, j] = groups.weight(x[c, j]) if is_kept else 0
        pick(weights, uniform[_CANDIDATES:], place)
        for c in T.Parallel(_CANDIDATES):
            ranks[c] = groups.rank(x[c, place[c]], starts[c] + place[c])
