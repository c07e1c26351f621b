"""`DataCopy` and `DataCopyPad`. Their strides are gaps, from one row's end to the next's start."""

from typing import Any

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.ir.ctype import round_up
from ascend_lang.emulator.machine import BufferPointer, CopyShape, Core, Padding
from ascend_lang.emulator.ops.copy import descriptor, loop_mode
from ascend_lang.emulator.ops.copy.descriptor import MAX_GM_STRIDE, MAX_ROW_BYTES, MAX_ROWS, within
from ascend_lang.emulator.ops.overloads import Instruction, Table, VendorCall
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.hardware.target import Memory

table = Table("AscendC::", CodeContext.SCALAR, partial=True)

_MAX_UB_GAP = 65535
_FB_BLOCK_BYTES = 128


def _block_of(target: BufferPointer) -> int:
    return _FB_BLOCK_BYTES if target.buffer.memory is Memory.FB else BLOCK_BYTES


def _in_each_direction(rest: str) -> list[str]:
    pairs = (("Local", "Global"), ("Global", "Local"), ("Local", "Local"))
    return [f"<T>({to}<T> dst, {origin}<T> src, {rest})" for to, origin in pairs]


@table.define("DataCopy", *_in_each_direction("uint32_t count"))
def _copy_elements(call: VendorCall) -> Instruction:
    width = call.element().bytes

    def run(core: Core, target: BufferPointer, source: BufferPointer, count: Any) -> None:
        size = within("length in blocks", count * width // BLOCK_BYTES, 0xFFFF) * BLOCK_BYTES
        size -= size % _block_of(target)
        loop_mode.copy(core, target, source, CopyShape(1, size, size, size))

    return Instruction(run)


@table.define("DataCopy", *_in_each_direction("DataCopyParams params"))
def _copy_blocks(call: VendorCall) -> Instruction:
    def run(core: Core, target: BufferPointer, source: BufferPointer, params: list[Any]) -> None:
        rows = within("blockCount", params[0], MAX_ROWS)
        size, target_gap = (int(blocks) * _block_of(target) for blocks in params[1::2])
        source_gap = int(params[2]) * BLOCK_BYTES
        loop_mode.copy(
            core, target, source, CopyShape(rows, size, size + target_gap, size + source_gap)
        )

    return Instruction(run)


def _varying(name: str, value: Any, highest: int, lowest: Any = 0) -> Any:
    """As `within`, for a length or a stride, which may differ between the cores of a group."""
    fits = (value >= lowest) & (value <= highest)
    return value if fits else within(name, value, highest, int(lowest))


def _rows(core: Core, params: list[Any], element: ElementType) -> tuple[int, Any]:
    rows = within("blockCount", params[0], MAX_ROWS)
    size = _varying("blockLen", params[1], MAX_ROW_BYTES)
    if size % element.bytes:
        reason = f"a copy's blockLen is {size} bytes, which is no whole number of {element.c_name}"
        core.report(Fault("misaligned", reason))
    return rows, size


_MODE = "<T, PaddingMode mode = Normal>"


@table.define(
    "DataCopyPad",
    _MODE + "(Local<T> dst, Global<T> src, DataCopyExtParams params, Pad<T> pad)",
    _MODE + "(Local<T> dst, Global<T> src, DataCopyParams params, DataCopyPadParams pad)",
)
def _copy_in(call: VendorCall) -> Instruction:
    element, compact = call.element(), call["mode"] == "Compact"

    def run(
        core: Core, target: BufferPointer, source: BufferPointer, params: list[Any], pad: list[Any]
    ) -> None:
        rows, size = _rows(core, params, element)
        source_pitch = size + _varying("srcStride", params[2], MAX_GM_STRIDE, -size)
        value = descriptor.element_bytes(pad[3], element) if pad[0] else None
        if value and element.is_wide and any(value):
            core.report(Fault("out-of-bounds", "a copy of a 64-bit type can only pad with 0"))
        if compact:
            filler = descriptor.pad_value(core, element, value)
            pads, pitch = Padding(filler=filler, last_row_only=True), size
        else:
            pads = descriptor.padding(core, element, pad[1], pad[2], value)
            gap = _varying("dstStride", params[3], _MAX_UB_GAP) * BLOCK_BYTES
            pitch = round_up(pads.left + size + pads.right, BLOCK_BYTES) + gap
        loop_mode.copy(core, target, source, CopyShape(rows, size, pitch, source_pitch, pads))

    return Instruction(run)


@table.define(
    "DataCopyPad",
    _MODE + "(Global<T> dst, Local<T> src, DataCopyExtParams params)",
    _MODE + "(Global<T> dst, Local<T> src, DataCopyParams params)",
)
def _copy_out(call: VendorCall) -> Instruction:
    element, compact = call.element(), call["mode"] == "Compact"

    def run(core: Core, target: BufferPointer, source: BufferPointer, params: list[Any]) -> None:
        rows, size = _rows(core, params, element)
        gap = _varying("srcStride", params[2], _MAX_UB_GAP) * BLOCK_BYTES
        pitch = size if compact else round_up(size, BLOCK_BYTES) + gap
        target_pitch = size + _varying("dstStride", params[3], MAX_GM_STRIDE)
        loop_mode.copy(core, target, source, CopyShape(rows, size, target_pitch, pitch))

    return Instruction(run)
