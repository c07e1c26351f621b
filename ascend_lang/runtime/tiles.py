"""Gives the flat buffers of a `Fault` the names and shapes that they have in the Python kernel."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from tvm import tirx

from ascend_lang.runtime.inspector import masked
from ascend_lang.templates.kernel import printed
from ascend_lang.tir_passes.ir.buffers import is_cube_tile, static_shape, strides_of
from ascend_lang.tir_passes.ir.values import element_type


def as_allocated(flat: Mapping[str, Any], lowered: tirx.PrimFunc) -> dict[str, Any]:
    """A buffer stays flat if it is the cube's, or if its name and size fit no single layout."""
    declared, tiles = printed(lowered)[0].tiles, {}
    for name, array in flat.items():
        layouts = {_layout(each) for each in declared.get((name, array.size), ())}
        if len(layouts) == 1 and (layout := layouts.pop()):
            name, dtype, shape, strides = layout
            offsets = sum(
                index * step for index, step in zip(np.indices(shape), strides, strict=True)
            )
            data = array.data.view(dtype) if array.itemsize == dtype.itemsize else array.data
            array = masked(data[offsets], array.mask[offsets])
        tiles[name] = array
    return tiles


def _layout(tile: Any) -> tuple[str, np.dtype[Any], tuple[int, ...], tuple[int, ...]] | None:
    if is_cube_tile(tile):
        return None
    strides = tuple(map(int, strides_of(tile)))
    return str(tile.name), element_type(tile).numpy, static_shape(tile), strides
