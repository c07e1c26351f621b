# mypy: ignore-errors
"""The kernel of `reduce_to_root`.

A state travels as `l`, `s` and `m` side by side. A leaf's arrives unchanged in `intermediate`, and
merged ones arrive in `partials`, as float32, so that results are rounded only once.
"""

import ascend_lang.language as T
from ascend_lang import compiler

STAT_COLUMNS = 32  # of `s` and `m`, for each block
_TILE_ROWS = 8
NOBODY = -1
UNMERGED = -1  # the slot of a leaf that sends to `intermediate`
READY, SENT = range(2)  # what a core tells its peers

_WIDEST_TILE = 512
_EMPTY = float("-inf")


@compiler.jit(precision="exact")
def merge_kernel(dtype, intermediate_dtype, width):
    """Merge this device's state with that of `leaf`, and then with those of `Branches`.

    The result goes to slot `slot` of `parent`. The root, which has none, normalises it.
    """
    rows, blocks, slots = T.dynamic("rows, blocks, slots")
    tile_cols, packed = min(width, _WIDEST_TILE), width + 2 * STAT_COLUMNS
    tiles = T.ceildiv(rows, _TILE_ROWS) * blocks
    values, stats = (_TILE_ROWS, tile_cols), (_TILE_ROWS, STAT_COLUMNS)

    def side_by_side(window, down, block, across):
        return (
            window[down, block, across],
            window[down, block, width : width + STAT_COLUMNS],
            window[down, block, width + STAT_COLUMNS : packed],
        )

    def apart(L, S, M, down, block, across):
        return L[down, block, across], S[down, block, :], M[down, block, :]

    @T.macro
    def new_state(of):
        weighted = T.alloc_shared(values, of)
        total = T.alloc_shared(stats, of)
        peak = T.alloc_shared(stats, of)
        return weighted, total, peak

    @T.macro
    def load(parts, state):
        for part, tile in zip(parts, state, strict=True):
            T.copy(part, tile)

    @T.macro
    def store(state, parts, chunk):
        """Every chunk of a block's columns has the same `s` and `m`, so the first stores them."""
        T.copy(state[0], parts[0])
        if chunk == 0:
            T.copy(state[1], parts[1])
            T.copy(state[2], parts[2])

    @T.macro
    def merge_into(state, parts, of, scale):
        weighted, total, peak = state
        their_weighted, their_total, their_peak = theirs = new_state(of)
        load(parts, theirs)
        weight = T.alloc_shared(stats, "float32")
        their_weight = T.alloc_shared(stats, "float32")
        with T.SimdVF():
            for i, j in T.Parallel(*stats):
                a, b = peak[i, j], T.cast(their_peak[i, j], "float32")
                top = T.max(a, b)
                weight[i, j] = T.if_then_else(a == _EMPTY, 0.0, T.exp(scale * (a - top)))
                their_weight[i, j] = T.if_then_else(b == _EMPTY, 0.0, T.exp(scale * (b - top)))
                total[i, j] = share(weight[i, j], total[i, j]) + share(
                    their_weight[i, j], their_total[i, j]
                )
                peak[i, j] = top
            for i, j in T.Parallel(*values):
                weighted[i, j] = share(weight[i, 0], weighted[i, j]) + share(
                    their_weight[i, 0], their_weighted[i, j]
                )

    def share(weight, value):
        """An empty shard counts for nothing, even if it holds NaN."""
        return T.if_then_else(weight == 0, 0.0, weight * value)

    @T.macro
    def normalised(state):
        weighted, total, peak = state
        out, out_total, out_peak = result = new_state(dtype)
        with T.SimdVF():
            for i, j in T.Parallel(*stats):
                out_total[i, j] = T.if_then_else(peak[i, j] == _EMPTY, 0.0, total[i, j])
                out_peak[i, j] = peak[i, j]
            for i, j in T.Parallel(*values):
                is_empty = (peak[i, 0] == _EMPTY) | (total[i, 0] == 0)
                out[i, j] = T.if_then_else(is_empty, 0.0, weighted[i, j] / total[i, 0])
        return result

    @T.prim_func
    def main(
        L: T.Tensor((rows, blocks, width), dtype),
        S: T.Tensor((rows, blocks, STAT_COLUMNS), dtype),
        M: T.Tensor((rows, blocks, STAT_COLUMNS), dtype),
        OutL: T.Tensor((rows, blocks, width), dtype),
        OutS: T.Tensor((rows, blocks, STAT_COLUMNS), dtype),
        OutM: T.Tensor((rows, blocks, STAT_COLUMNS), dtype),
        scale: T.float32,
        leaf: T.int32,
        Branches: T.Tensor((slots,), "int32"),
        branches: T.int32,
        parent: T.int32,
        slot: T.int32,
        intermediate: T.Window((rows, blocks, packed), intermediate_dtype),
        partials: T.Window((slots, rows, blocks, packed), "float32"),
    ):
        with T.Kernel(T.min(tiles, T.num_cores())) as core:
            for greet, step in ((T.signal, READY), (T.wait, SENT)):
                if leaf != NOBODY:
                    greet(leaf, step)
                for k in range(branches):
                    greet(Branches[k], step)
            if parent != NOBODY:
                T.wait(parent, READY)

            for t in T.Persistent([tiles], T.num_cores(), core):
                top, block = t // blocks * _TILE_ROWS, t % blocks
                for chunk in range(T.ceildiv(width, tile_cols)):
                    left = chunk * tile_cols
                    count = T.min(tile_cols, width - left) if width % tile_cols else tile_cols
                    across = slice(left, left + count)
                    at = slice(top, top + _TILE_ROWS), block, across
                    own = new_state(dtype)
                    load(apart(L, S, M, *at), own)
                    if slot == UNMERGED and parent != NOBODY:
                        store(own, side_by_side(T.remote(intermediate, parent), *at), chunk)
                    else:
                        state = new_state("float32")
                        with T.SimdVF():
                            load(own, state)
                        if leaf != NOBODY:
                            arrived = side_by_side(intermediate, *at)
                            merge_into(state, arrived, intermediate_dtype, scale)
                        for k in range(branches):
                            merge_into(state, side_by_side(partials[k], *at), "float32", scale)
                        if parent != NOBODY:
                            store(state, side_by_side(T.remote(partials[slot], parent), *at), chunk)
                        else:
                            store(normalised(state), apart(OutL, OutS, OutM, *at), chunk)

            if parent != NOBODY:
                T.signal(parent, SENT)

    return main
