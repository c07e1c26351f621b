"""Loads of whole fractals, and of their scales, from L1 into L0A and L0B.

Both operands lie in L0 with K across their strips: A as M x K, and B as N x K. So an operand that
is stored the other way is transposed as it is loaded.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ascend_lang.emulator.machine import BufferPointer
from ascend_lang.emulator.numerics.elements import FP4, of_width
from ascend_lang.emulator.ops.copy.descriptor import within
from ascend_lang.emulator.ops.cube import unit
from ascend_lang.emulator.ops.cube.unit import (
    FRACTAL_BYTES,
    FRACTAL_ROWS,
    BlockCore,
    Strided,
    Tracked,
    require,
)
from ascend_lang.emulator.ops.overloads import VendorCall
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.hardware.target import Memory

table = unit.CubeTable()

_MOST_STEPS = 255
_FRACTALS = (
    "<T>({}<T> dst, {}<T> src, uint32_t mStart, uint32_t kStart, uint16_t mStep, uint16_t kStep, "
    "int32_t srcStride, uint16_t dstStride{})"
)
_SQUARES = (
    "<T>({}<T> dst, {}<T> src, uint16_t first, uint8_t repeats, uint16_t srcStride, "
    "uint16_t dstGap, uint16_t dstFracGap, uint16_t srcFracGap)"
)
_SCALES = (
    "({} dst, {}<void> src, uint16_t xStart, uint16_t yStart, uint8_t xStep, uint8_t yStep, "
    "uint16_t srcStride, uint16_t dstStride)"
)


def transposed_strips(strips: Tracked, element: ElementType) -> Tracked:
    """The transpose of NZ matrices, which are [..., strip, a strip's bytes]."""
    rows = strips.rearranged(unit.transposed)
    if element not in FP4:
        return rows.rearranged(lambda each: unit.transposed(unit.transposed(each, element.bytes)))
    data = unit.transposed(unit.unpacked(rows.data), 1)
    packed = Tracked(data[..., ::2] | data[..., 1::2] << np.uint8(4))
    if rows.taint is not None:
        taint = unit.transposed(rows.taint.repeat(2, -1), 1)
        packed = packed._replace(taint=np.maximum(taint[..., ::2], taint[..., 1::2]))
    return packed.rearranged(unit.transposed)


def square_of(element: ElementType) -> tuple[int, int]:
    """The fractals down and across the smallest square of them, which is transposed as a whole."""
    columns = 2 * BLOCK_BYTES if element in FP4 else element.per_block
    return max(columns // FRACTAL_ROWS, 1), max(FRACTAL_ROWS // columns, 1)


@table.calls("asc_copy_l12l0a asc_copy_l12l0a_transpose", _FRACTALS.format("L0a", "L1", ""))
@table.calls("asc_copy_l12l0b asc_copy_l12l0b_transpose", _FRACTALS.format("L0b", "L1", ""))
@table.calls(
    "__load_fractals",
    *(_FRACTALS.format("Local", x, ", bool transposes") for x in ("Local", "Global")),
)
def _fractals(call: VendorCall) -> Callable[..., None]:
    """`mStep` fractals down each of `kStep` strips. Strides go from strip to strip."""
    element, always_transposes = call.element(of_width(1, 2, 4)), "transpose" in call.name
    square = square_of(element)

    def run(core: BlockCore, target: BufferPointer, source: BufferPointer, *given: Any) -> None:
        row, strip, down, across, source_stride, target_stride, *transposes = map(int, given)
        if source.buffer.memory is Memory.GM:
            unit.require_in(target, "on a 950, what fractals of GM are loaded into", Memory.L1)
        else:
            unit.require_in(target, "the destination of a load", Memory.L0A, Memory.L0B)
        if not (down and across and (task := core.transfer(target, source))):
            return
        within("mStep", down, _MOST_STEPS), within("kStep", across, _MOST_STEPS)
        start = source.moved((strip * abs(source_stride) + row) * FRACTAL_BYTES)
        step = source_stride * FRACTAL_BYTES
        value = task.read(Strided(start, ((across, step),), down * FRACTAL_BYTES))
        if always_transposes or any(transposes):
            for name, count, multiple in zip(
                ("mStep", "kStep"), (down, across), square, strict=True
            ):
                reason = f"to transpose {element.c_name}, {name} must be a multiple of {multiple}"
                require(count % multiple == 0, f"{reason}, not {count}")
            value = transposed_strips(value, element)
        strips, size = value.data.shape
        task.write(Strided(target, ((strips, target_stride * FRACTAL_BYTES),), size), value)

    return run


@table.calls("asc_copy_l12l0b_trans", _SQUARES.format("L0b", "L1"))
@table.calls("__load_squares", _SQUARES.format("Local", "Local"))
def _squares(call: VendorCall) -> Callable[..., None]:
    """Each repeat transposes one square of fractals. All the distances are in fractals."""
    element = call.element(of_width(1, 2, 4))
    down, across = square_of(element)

    def run(core: BlockCore, target: BufferPointer, source: BufferPointer, *given: Any) -> None:
        first, repeats, source_stride, target_gap, target_inner, source_inner = map(int, given)
        unit.require_in(target, "on a 950, the destination of this load", Memory.L0B)
        if not (repeats and (task := core.transfer(target, source))):
            return

        def squares(start: BufferPointer, stride: int, gap: int) -> Strided:
            loops = (repeats, stride * FRACTAL_BYTES), (down * across, (gap + 1) * FRACTAL_BYTES)
            return Strided(start, loops, FRACTAL_BYTES)

        value = task.read(squares(source.moved(first * FRACTAL_BYTES), source_stride, source_inner))
        value = value.rearranged(lambda each: each.reshape(repeats, across, -1))
        task.write(squares(target, target_gap + 1, target_inner), transposed_strips(value, element))

    return run


@table.calls("asc_copy_l12l0a_mx asc_copy_l12l0b_mx", _SCALES.format("uint64_t", "L1"))
@table.calls("__load_scales", _SCALES.format("Local<void>", "Local"))
def _scales(call: VendorCall) -> Callable[..., None]:
    """A block of scales has two for each of 16 rows. `x` counts blocks down, and `y` along K."""
    named = Memory.L0A_MX if "l0a" in call.name else Memory.L0B_MX

    def run(core: BlockCore, target: Any, source: BufferPointer, *given: Any) -> None:
        x, y, down, along, source_stride, target_stride = map(int, given)
        target = (
            scales_of(core, target)
            if isinstance(target, BufferPointer)
            else core.pointer_into(named, int(target))
        )
        if down and along and (task := core.transfer(target, source)):
            start, size = source.moved((x * source_stride + y) * BLOCK_BYTES), along * BLOCK_BYTES
            value = task.read(Strided(start, ((down, source_stride * BLOCK_BYTES),), size))
            task.write(Strided(target, ((down, target_stride * BLOCK_BYTES),), size), value)

    return run


def scales_of(core: BlockCore, operand: BufferPointer) -> BufferPointer:
    address = int(operand.address) // unit.SCALE_ADDRESS_RATIO
    return core.pointer_into(unit.SCALES[operand.buffer.memory], address)
