"""Layouts for `T.annotate_layout`, under tilelang's names."""

from typing import Any

__all__ = ["make_ascend_compact_nz_layout"]


class NzLayout:
    """The layout of L1: all rows of the first 32 bytes of columns, then of the next, and so on."""


def make_ascend_compact_nz_layout(buffer: Any) -> NzLayout:
    """For a UB tile that `T.simd` fills in the layout of L1, so that one copy can move it there."""
    return NzLayout()
