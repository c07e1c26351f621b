"""How the library's kernels cut their work into tiles."""

from numbers import Integral
from typing import Any

import ascend_lang.language as T
from ascend_lang.hardware.programming_model import REGISTER_BYTES
from ascend_lang.hardware.target import KIB, Memory, Target
from ascend_lang.integers import cdiv

_ROOM = Target().memories[Memory.UB].usable_bytes() - 2 * KIB  # the same on every part

# In the cycle model, the fixed costs of a tile stop mattering once it moves this much. Larger
# tiles only spread a few tokens over fewer cores.
_ENOUGH_BYTES = 48 * KIB
_ENOUGH_STORES = 32  # so that a tile of keys and values uses a whole cache line of indices
_PER_ROW_BYTES = 32  # statistics of a row, and padding
TOP_K_ROWS = 64  # `T.topk` is fastest with a row in each lane of a register
_FLOATS = ("float32", "float16", "bfloat16")


def float_bytes(dtype: Any) -> int:
    """The size of the type that a kernel's main tensors have."""
    if str(T.dtype(dtype)) not in _FLOATS:
        raise ValueError(f"dtype must be one of {', '.join(_FLOATS)}, got {dtype}")
    return T.dtype(dtype).bytes


def require_positive(**sizes: Any) -> None:
    for name, size in sizes.items():
        if isinstance(size, bool) or not isinstance(size, Integral) or int(size) < 1:
            raise ValueError(f"{name} must be a positive integer, got {size!r}")


def fits_twice(moved: int, held: int = 0) -> bool:
    """Whether the UB can double-buffer one row. See `row_tiles` for the arguments."""
    return 2 * (moved + _PER_ROW_BYTES) + held <= _ROOM


def copies_that_fit(row_bytes: int, shared: int = 0) -> int:
    """How many copies of one row the UB holds, up to the three that keep all pipes busy."""
    return min((_ROOM - shared) // (row_bytes + _PER_ROW_BYTES), 3)


def row_tiles(moved: int, held: int = 0, shared: int = 0, wanted: int = 1) -> tuple[int, int]:
    """A tile's rows, and its stages. A row too long for two gets one, or else a `ub-overflow`.

    Each row needs `moved` bytes of UB for what is copied to or from GM, once for each stage, and
    `held` bytes for intermediate results. `shared` bytes, such as weights, serve all rows. A tile
    has at least `wanted` rows, if they fit.
    """
    if not fits_twice(moved, held + shared):
        return 1, 1
    most = (_ROOM - shared) // (2 * (moved + 2 * _PER_ROW_BYTES) + held)
    rows = max(1, min(most, max(wanted, cdiv(_ENOUGH_BYTES, moved))))
    return 1 << (rows.bit_length() - 1), 2  # rows are worked on in twos, fours and eights


def overwriting_tiles(read: int, written: int, shared: int = 0) -> tuple[int, int, bool]:
    """Like `row_tiles`, and whether results should overwrite the inputs' tiles.

    They do if only then a long row fits the UB twice, or fits at all.
    """
    apart, in_place = copies_that_fit(read + written, shared), copies_that_fit(read, shared)
    if apart < 2 and in_place > max(apart, 0):
        return 1, in_place, True
    return *row_tiles(read + written, shared=shared), False


def scattered_tiles(moved: int, stores: int) -> tuple[int, int]:
    """Like `row_tiles`, where each row takes `stores` copies of its own, whatever the tile."""
    rows, stages = row_tiles(moved)
    return min(rows, cdiv(_ENOUGH_STORES, stores)), stages


def piece_length(cols: int, moved: int) -> int:
    """The length of the even pieces of a long row, where each element has `moved` bytes copied."""
    pieces = cdiv(cols * moved, 2 * _ENOUGH_BYTES)
    return cols if pieces == 1 else cdiv(cols, pieces * REGISTER_BYTES) * REGISTER_BYTES
