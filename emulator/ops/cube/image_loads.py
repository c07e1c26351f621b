"""The vendor's "3D" load: im2col, from a feature map in L1 to a matrix in L0A or L0B.

The map lies as [strip of channels, height, width, 32 bytes]. The matrix has a row for each place
of the filter, and its columns run over [strip of channels, filter row, filter column, channel].
With a 1 x 1 filter it is a plain load, which is how most kernels use it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ascend_lang.emulator.machine import BufferPointer
from ascend_lang.emulator.numerics.elements import of_width
from ascend_lang.emulator.ops.cube import l0_loads, unit
from ascend_lang.emulator.ops.cube.unit import (
    FRACTAL_BYTES,
    FRACTAL_ROWS,
    BlockCore,
    Strided,
    Tracked,
    ceil_div,
    require,
)
from ascend_lang.emulator.ops.overloads import VendorCall
from ascend_lang.emulator.source import unsupported
from ascend_lang.emulator.values import POISON, Integers
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.hardware.target import KIB, Memory

table = unit.CubeTable()

_MAPS = ("left map", "right map")  # registers: the width, the height and four pads
_MOST_BYTES = 64 * KIB  # all of L0A or L0B
_WINDOW = (
    "<T>(Local<T> dst, Local<T> src, uint16_t kExtension, uint16_t mExtension, uint16_t kStart, "
    "uint16_t mStart, uint8_t strideW, uint8_t strideH, uint8_t filterW, uint8_t filterH, "
    "uint8_t dilationW, uint8_t dilationH, bool isWide, bool isHigh, bool transposes, "
    "bool usesRightMap, uint16_t channels)"
)

table.setter("__set_image_padding", "uint32_t imagePadding")
table.setter(
    "__set_image_repeats",
    "uint16_t repeatStride, uint8_t repeatTime, uint8_t repeatMode, uint16_t imageDstStride",
)
table.setter("__set_image_stride", "uint16_t imageDstStride")


@table.calls("__set_image", "(bool isRight, uint64_t map)")
def _set_map(call: VendorCall) -> Callable[..., None]:
    return lambda core, side, packed: core.special.update({_MAPS[bool(side)]: int(packed)})


@table.calls("__load_image", _WINDOW)
def _image(call: VendorCall) -> Callable[..., None]:
    element = call.element(of_width(1, 2, 4))
    per_strip, square = element.per_block, l0_loads.square_of(element)

    def run(core: BlockCore, target: BufferPointer, source: BufferPointer, *given: Any) -> None:
        columns, rows, first_column, first_row, *window = map(int, given)
        stride_w, stride_h, filter_w, filter_h, dilation_w, dilation_h, *rest = window
        is_wide, is_high, transposes, side, channels = rest
        unit.require_in(target, "the destination of a load", Memory.L0A, Memory.L0B)
        if not (columns and rows and channels and (task := core.transfer(target, source))):
            return
        if channels % per_strip:
            raise unsupported(
                f"a 3D load of {channels} channels, not whole blocks of them", core.at
            )
        filter_w, filter_h = filter_w + 256 * is_wide, filter_h + 256 * is_high
        require(all((stride_w, stride_h, filter_w, filter_h)), "a 3D load's filter or stride is 0")
        require(first_column % per_strip == 0, f"kStartPt must be a multiple of {per_strip}")
        packed = unit.setting(core, _MAPS[side], "SetFmatrix")
        width, height = packed & 0xFFFF, packed >> 16 & 0xFFFF
        left, right, top, bottom = (packed >> 32).to_bytes(4, "little")
        across = (width + left + right - dilation_w * (filter_w - 1) - 1) // stride_w + 1
        down = (height + top + bottom - dilation_h * (filter_h - 1) - 1) // stride_h + 1
        require(across > 0 and down > 0, "a 3D load's filter is larger than its padded map")

        transposes = transposes or target.buffer.memory is Memory.L0B
        whole = square if transposes else (1, 1)
        places, strips = _repeated(
            core,
            first_row
            + np.arange(ceil_div(rows, FRACTAL_ROWS * whole[0]) * FRACTAL_ROWS * whole[0]),
            first_column // per_strip
            + np.arange(ceil_div(columns, per_strip * whole[1]) * whole[1]),
        )
        if not (len(places) and len(strips)):
            return
        group, tap = np.divmod(strips[:, None], filter_w * filter_h)
        y = places // across * stride_h + tap // filter_w * dilation_h - top
        x = places % across * stride_w + tap % filter_w * dilation_w - left
        exists = (places < across * down) & (group < channels // per_strip)
        inside = exists & (y >= 0) & (y < height) & (x >= 0) & (x < width)
        blocks = ((group * height + y) * width + x)[inside]

        data = np.full((*inside.shape, BLOCK_BYTES), POISON, np.uint8)
        taint = np.full_like(data, task.undefined("beyond the matrix of a 3D load"))
        padding = core.special.get("imagePadding", 0).to_bytes(4, "little")[: element.bytes]
        data[exists], taint[exists] = np.frombuffer(padding * per_strip, np.uint8), 0
        if len(blocks):
            first, count = int(blocks.min()), int(np.ptp(blocks)) + 1
            loops = ((count, BLOCK_BYTES),)
            found = task.read(Strided(source.moved(first * BLOCK_BYTES), loops, BLOCK_BYTES))
            data[inside] = found.data[blocks - first]
            taint[inside] = 0 if found.taint is None else found.taint[blocks - first]
        value = Tracked(data, taint).rearranged(lambda each: each.reshape(len(strips), -1))
        value = l0_loads.transposed_strips(value, element) if transposes else value
        step = unit.setting(core, "imageDstStride", "SetLoadDataRepeatWithStride") * FRACTAL_BYTES
        task.write(Strided(target, ((len(value.data), step),), value.data.shape[1]), value)

    return run


def _repeated(core: BlockCore, places: Integers, strips: Integers) -> tuple[Integers, Integers]:
    """The rows and strips of all the repeats, which go down the matrix or across it."""
    count, stride = core.special.get("repeatTime", 1), core.special.get("repeatStride", 0)
    size = count * len(places) * len(strips) * BLOCK_BYTES
    require(size <= _MOST_BYTES, f"a 3D load of {size:,} bytes is larger than L0A and L0B")
    offsets = np.arange(count)[:, None] * stride
    if core.special.get("repeatMode"):
        return places, (offsets + strips).ravel()
    return (offsets * FRACTAL_ROWS + places).ravel(), strips
