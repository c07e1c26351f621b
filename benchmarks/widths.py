"""The library's kernels at small and large widths: estimated time over the bandwidth bound.

    python -m benchmarks.widths [WORD ...]    only the kernels whose names hold a word

A cell has float32 and then bfloat16. A star marks a launch whose vector unit is busy for over
nine tenths of the time, and a dash a row that is too long.
"""

import math
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang import library
from benchmarks.library import GM_BYTES_PER_US

WIDTHS = 64, 128, 1000, 4096, 16384, 32768, 129280
TYPES = "float32", "bfloat16"
CORES = 64


class Case(NamedTuple):
    build: Callable[..., al.Kernel]  # from a width and a type
    row_bytes: Callable[[int, int], float]  # read and written, from a width and the type's size
    multiple: int = 1  # the width is rounded down to one
    moved: int = 8 << 30  # bytes; so many that what stays in the L2 hardly counts
    profile: Callable[..., al.emulator.Profile] = lambda kernel, rows, *_: kernel.estimate(
        rows=rows
    )


def tensors(count: int, more: float = 0, per_row: int = 0) -> Callable[[int, int], float]:
    """So many tensors of the kernel's type, and `more` bytes for each element."""
    return lambda cols, size: cols * (count * size + more) + per_row


def with_a_rate(kernel: al.Kernel, rows: int, *_: object) -> al.emulator.Profile:
    return kernel.estimate(rows=rows, p=0.1, seed=7)


def with_labels(kernel: al.Kernel, rows: int, cols: int, dtype: str) -> al.emulator.Profile:
    """Its addresses depend on data, so it has to run. It writes next to nothing."""
    return kernel.profile(np.zeros((rows, cols), dtype), np.zeros(rows, "int32"))


CASES = {
    "softmax": Case(library.softmax, tensors(2)),
    "masked_softmax": Case(library.masked_softmax, tensors(2, 1)),
    "cross_entropy": Case(
        library.cross_entropy, tensors(1, per_row=8), moved=128 << 20, profile=with_labels
    ),
    "rms_norm": Case(library.rms_norm, tensors(2)),
    "residual_rms_norm": Case(library.residual_rms_norm, tensors(4)),
    "rms_norm_backward": Case(library.rms_norm_backward, tensors(3)),
    "layer_norm": Case(library.layer_norm, tensors(2)),
    "quantize_per_token": Case(library.quantize_per_token, tensors(1, 1, 4)),
    "quantize_per_group": Case(
        partial(library.quantize_per_group, group=32), tensors(1, 1 + 4 / 32), 32
    ),
    "quantize_mxfp8": Case(library.quantize_mxfp8, tensors(1, 1 + 1 / 32), 32),
    "quantize_mxfp4": Case(library.quantize_mxfp4, tensors(1, 1 / 2 + 1 / 32), 32),
    "dropout": Case(library.dropout, tensors(2), profile=with_a_rate),
    "swiglu": Case(library.swiglu, tensors(3)),
    "swiglu_backward": Case(library.swiglu_backward, tensors(5)),
    "gelu by erf": Case(library.gelu, tensors(2)),
    "gelu by tanh": Case(partial(library.gelu, approximate="tanh"), tensors(2)),
    "rope": Case(
        lambda cols, dtype: library.rope(cols // 64, 64, dtype), tensors(2, per_row=64 * 4), 64
    ),
    "top_k": Case(partial(library.top_k, k=8), lambda cols, size: (cols + 8) * size + 8 * 4),
}


def cell(case: Case, cols: int, dtype: str) -> str:
    cols -= cols % case.multiple
    try:
        kernel = case.build(cols, dtype=dtype)
    except al.KernelError as error:
        if error.code != "ub-overflow":
            raise
        return "-"
    row_bytes, target = case.row_bytes(cols, T.dtype(dtype).bytes), kernel.target
    rows = CORES * math.ceil(case.moved / row_bytes / CORES)
    profile = case.profile(kernel, rows, cols, dtype)
    is_vector_bound = profile.vector_cycles > 0.9 * profile.time_us * target.clock_mhz
    return f"{profile.time_us * GM_BYTES_PER_US / (rows * row_bytes):.2f}{'*' * is_vector_bound}"


def main(words: list[str]) -> None:
    print(f"| Kernel | {' | '.join(map(str, WIDTHS))} |\n|{'---|' * (1 + len(WIDTHS))}")
    for name, case in CASES.items():
        if not words or any(word in name for word in words):
            cells = (", ".join(cell(case, cols, dtype) for dtype in TYPES) for cols in WIDTHS)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
