"""The cross-entropy loss of each token, from its logits."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling
from ascend_lang.library.long_rows import peak_and_total


@compiler.jit(out_idx=[2])
def cross_entropy(vocabulary: int, dtype: Any = "bfloat16") -> Any:
    """`Loss = kernel(Logits, Labels)`: (tokens, vocabulary) and int32 (tokens,) to float32.

    A negative label gives a loss of 0. One past the vocabulary fails an assertion.
    """
    tiling.require_positive(vocabulary=vocabulary)
    piece = tiling.piece_length(vocabulary, tiling.float_bytes(dtype))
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
                T.device_assert(label < vocabulary, "a label is past the end of the vocabulary")
                T.copy(Logits[row, T.max(label, 0)], picked)
                peak, total = peak_and_total(Logits, row, x)
                for i in T.Parallel(1):
                    surprise = T.log(total[i]) + (peak[i] - picked[i])
                    loss[i] = T.if_then_else(label < 0, 0, surprise)
                T.copy(loss, Loss[row])

    return main
