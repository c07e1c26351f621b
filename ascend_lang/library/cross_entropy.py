"""The cross-entropy loss of each token, from its logits."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling
from ascend_lang.library.long_rows import peak_and_total

_TOO_LARGE = "a label is past the end of the vocabulary"


@compiler.jit(out_idx=[2])
def cross_entropy(vocabulary: int, dtype: Any = "bfloat16") -> Any:
    """`Loss = kernel(Logits, Labels)`: (tokens, vocabulary) and int32 (tokens,) to float32.

    A negative label gives a loss of 0. One past the vocabulary fails an assertion.
    """
    tiling.require_positive(vocabulary=vocabulary)
    size = tiling.float_bytes(dtype)
    if tiling.fits_twice(vocabulary * size):
        return _whole_rows(vocabulary, dtype, *tiling.row_tiles(vocabulary * size))
    return _in_pieces(vocabulary, dtype, tiling.piece_length(vocabulary, size))


def _loss(label: Any, picked: Any, peak: Any, total: Any) -> Any:
    return T.if_then_else(label < 0, 0, T.log(total) + (peak - picked))


def _whole_rows(vocabulary: int, dtype: Any, tile: int, stages: int) -> Any:
    rows = T.dynamic("rows")

    @T.prim_func
    def main(
        Logits: T.Tensor((rows, vocabulary), dtype),
        Labels: T.Tensor((rows,), "int32"),
        Loss: T.Tensor((rows,), "float32"),
    ) -> None:
        with T.Kernel(T.num_cores()) as core:
            x, labels = T.alloc_shared((tile, vocabulary), dtype), T.alloc_shared(tile, "int32")
            peak, total, loss = (T.alloc_shared(tile, "float32") for _ in range(3))
            highest = T.alloc_shared(1, "int32")  # tested at the end, so that no tile waits for it
            T.clear(highest)
            for t in T.Persistent([T.ceildiv(rows, tile)], T.num_cores(), core, num_stages=stages):
                T.copy(Logits[t * tile, 0], x)
                T.copy(Labels[t * tile], labels, pad_value=0)
                with T.SimdVF():
                    T.reduce_max(x, peak, dim=1)
                    T.clear(total)
                    for i, j in T.Parallel(tile, vocabulary):
                        total[i] += T.exp(x[i, j] - peak[i])
                with T.SimdVF():  # apart, so that a register holds the losses of 64 rows
                    T.reduce_max(labels, highest, clear=False)
                    for i in T.Parallel(tile):
                        picked = x[i, T.clamp(labels[i], 0, vocabulary - 1)]
                        loss[i] = _loss(labels[i], picked, peak[i], total[i])
                T.copy(loss, Loss[t * tile])
            T.device_assert(highest[0] < vocabulary, _TOO_LARGE)

    return main


def _in_pieces(vocabulary: int, dtype: Any, piece: int) -> Any:
    rows = T.dynamic("rows")

    @T.prim_func
    def main(
        Logits: T.Tensor((rows, vocabulary), dtype),
        Labels: T.Tensor((rows,), "int32"),
        Loss: T.Tensor((rows,), "float32"),
    ) -> None:
        with T.Kernel(T.num_cores()) as core:
            x = T.alloc_shared((piece,), dtype)
            picked = T.alloc_shared((1,), dtype)
            loss = T.alloc_shared((1,), "float32")
            for row in T.Persistent([rows], T.num_cores(), core, num_stages=2):
                label = Labels[row]
                T.device_assert(label < vocabulary, _TOO_LARGE)
                T.copy(Logits[row, T.max(label, 0)], picked)
                peak, total = peak_and_total(Logits, row, x)
                for i in T.Parallel(1):
                    loss[i] = _loss(label, picked[i], peak[i], total[i])
                T.copy(loss, Loss[row])

    return main
