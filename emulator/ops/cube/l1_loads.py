"""Copies into L1, fills, and the plain copies out of L1."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ascend_lang.emulator.machine import BufferPointer, CopyShape, Padding
from ascend_lang.emulator.numerics import floats
from ascend_lang.emulator.numerics.elements import of_width
from ascend_lang.emulator.ops.copy import descriptor
from ascend_lang.emulator.ops.copy.descriptor import MAX_GM_STRIDE, MAX_ROWS, within
from ascend_lang.emulator.ops.cube import unit
from ascend_lang.emulator.ops.cube.unit import BlockCore, Strided, Tracked, require
from ascend_lang.emulator.ops.overloads import VendorCall
from ascend_lang.emulator.values import Bytes
from ascend_lang.hardware.dtypes import BF16, F16, F32, S32
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.hardware.target import Memory

table = unit.CubeTable()

_NZ_REGISTERS = ("ndNum", "dstNzNStride", "dstNzC0Stride", "dstNzMatrixStride")
_MOST_ROWS = 16384
_SMALL_C0 = 4  # elements
_FB_BLOCK_BYTES = 64
_BURSTS = "uint16_t rows, uint16_t blocks, uint16_t srcGap, uint16_t dstGap)"

table.setter("asc_set_gm2l1_nz_para", ", ".join(f"uint16_t {name}" for name in _NZ_REGISTERS))
table.setter("asc_set_gm2l1_pad", "uint32_t pad")


@table.calls("asc_set_gm2l1_nz_para", "(uint64_t config)")
def _set_packed_layout(call: VendorCall) -> Callable[..., None]:
    return lambda core, config: core.special.update(
        (name, int(config) >> 16 * n & 0xFFFF) for n, name in enumerate(_NZ_REGISTERS)
    )


_TO_NZ = (
    "<T>({}<T> dst, {}<T> src, uint64_t pitch, {} cache, uint16_t nValue, uint32_t dValue, "
    "uint64_t matrixPitch, bool smallC0)"
)


@table.calls(
    "asc_copy_gm2l1_nd2nz asc_copy_gm2l1_dn2nz",
    *(_TO_NZ.format("L1", "Gm", cache) for cache in ("asc_load_l2_cache_mode", "uint8_t")),
)
@table.calls(
    "__nd2nz __dn2nz", *(_TO_NZ.format("Local", x, "uint8_t") for x in ("Global", "Local"))
)
def _to_nz(call: VendorCall) -> Callable[..., None]:
    """Matrices of `nValue` rows and `dValue` columns become NZ. A DN one is stored by columns."""
    width, by_columns = call.element(of_width(1, 2, 4)).bytes, "dn2nz" in call.name

    def run(core: BlockCore, target: BufferPointer, source: BufferPointer, *given: Any) -> None:
        if not (task := core.transfer(target, source)):
            return
        unit.require_in(target, "an NZ copy's destination", Memory.L1, Memory.UB)
        count, *steps = (unit.setting(core, x, "asc_set_gm2l1_nz_para") for x in _NZ_REGISTERS)
        row_step, strip_step, matrix_step = (step * BLOCK_BYTES for step in steps)
        pitch, _, rows, columns, matrix_pitch, is_small = map(int, given)
        if not (
            within("ndNum", count, MAX_ROWS) and within("nValue", rows, _MOST_ROWS) and columns
        ):
            return
        lines, length = (columns, rows) if by_columns else (rows, columns)
        loops = (count, matrix_pitch), (lines, within("row pitch", pitch, MAX_GM_STRIDE))
        if is_small:
            require(columns <= _SMALL_C0, f"small C0 takes at most 4 columns, not {columns}")
            size = unit.ceil_div(rows * _SMALL_C0 * width, BLOCK_BYTES) * BLOCK_BYTES
            where = Strided(target, ((count, matrix_step),), size)
        else:
            strips = unit.ceil_div(columns * width, BLOCK_BYTES)
            layout = (count, matrix_step), (strips, strip_step), (rows, row_step)
            where = Strided(target, layout, BLOCK_BYTES)

        def laid_out(data: Bytes) -> Bytes:
            data = unit.transposed(data, width) if by_columns else data
            if is_small:
                return unit.padded(unit.padded(data, _SMALL_C0 * width).reshape(count, -1), size)
            return unit.transposed(unit.padded(data, BLOCK_BYTES))

        task.write(where, task.read(Strided(source, loops, length * width)).rearranged(laid_out))

    return run


def _bursts(given: tuple[Any, ...], block: int = BLOCK_BYTES) -> CopyShape:
    """From a size in bytes, or from rows, their length and their gaps. L1's gap is of 32 bytes."""
    rows, blocks, source_gap, target_gap = (
        map(int, given) if len(given) > 1 else (1, int(given[0]) // block, 0, 0)
    )
    size = blocks * block
    pitches = size + target_gap * block, size + source_gap * BLOCK_BYTES
    return CopyShape(within("n_burst", rows, MAX_ROWS), size, *pitches)


def _both_forms(start: str) -> tuple[str, str]:
    return start + _BURSTS, start + "uint32_t size)"


@table.calls("asc_copy_ub2l1", *_both_forms("(L1<void> dst, Ub<void> src, "))
@table.calls("asc_copy_l12fb", *_both_forms("(Fb<void> dst, L1<void> src, "))
def _blocks(call: VendorCall) -> Callable[..., None]:
    block = _FB_BLOCK_BYTES if "l12fb" in call.name else BLOCK_BYTES
    return lambda core, target, source, *given: core.copy(target, source, _bursts(given, block))


@table.calls("asc_copy_l12ub", "(Ub<void> dst, L1<void> src, bool subBlock, " + _BURSTS)
@table.calls("__l1_to_ub", "<T>(Local<T> dst, Local<T> src, bool subBlock, " + _BURSTS)
def _to_ub(call: VendorCall) -> Callable[..., None]:
    def run(core: BlockCore, target: BufferPointer, source: BufferPointer, *given: Any) -> None:
        unit.require_in(target, "this copy's destination", Memory.UB)
        unit.require_in(source, "this copy's source", Memory.L1)
        rows, size, target_pitch, source_pitch, *_ = _bursts(given[1:])
        if rows and size and (task := core.transfer(target, source)):
            value = task.read(Strided(source, ((rows, source_pitch),), size))
            task.write(Strided(target, ((rows, target_pitch),), size), value, int(given[0]))

    return run


_TO_BT = "<T>({}, {}<T> src, uint16_t converts, " + _BURSTS


@table.calls(
    "asc_copy_l12bt",
    _TO_BT.format("uint64_t dst", "L1"),
    "<T>(uint64_t dst, L1<T> src, uint32_t size)",
)
@table.calls("__l1_to_bias", _TO_BT.format("Local<void> dst", "Local"))
def _to_bias_table(call: VendorCall) -> Callable[..., None]:
    """bfloat16 always becomes float, and half on request. The length counts the source's blocks."""
    element = call.element((F16, BF16, F32, S32))

    def run(core: BlockCore, target: Any, source: BufferPointer, *given: Any) -> None:
        if not isinstance(target, BufferPointer):
            target = core.pointer_into(Memory.BT, int(target))
        unit.require_in(target, "a bias", Memory.BT)
        converts, given = (given[0], given[1:]) if len(given) > 1 else (False, given)
        rows, size, target_pitch, source_pitch, *_ = _bursts(given)
        if not (rows and size and (task := core.transfer(target, source))):
            return
        data, taint = task.read(Strided(source, ((rows, source_pitch),), size))
        if element is BF16 or (element is F16 and converts):
            data = floats.widen(np.ascontiguousarray(data).view(element.numpy), element)
            taint = None if taint is None else taint.repeat(2, -1)
            size, target_pitch = 2 * size, target_pitch + size
        task.write(
            Strided(target, ((rows, target_pitch),), size), Tracked(data.view(np.uint8), taint)
        )

    return run


@table.calls(
    "asc_copy_gm2l1",
    "(L1<void> dst, Gm<void> src, uint32_t rows, uint32_t blocks, uint8_t padMode, "
    "uint64_t srcStride, uint32_t dstStride)",
)
def _blocks_from_gm(call: VendorCall) -> Callable[..., None]:
    if call.constant("padMode"):
        call.refuse("with a pad_func_mode is not emulated", unsupported=True)

    def run(core: BlockCore, target: BufferPointer, source: BufferPointer, *given: Any) -> None:
        size, _, source_pitch, target_pitch = (int(each) * BLOCK_BYTES for each in given[1:])
        rows = within("n_burst", given[0], MAX_ROWS)
        core.copy(target, source, CopyShape(rows, size, target_pitch, source_pitch))

    return run


@table.calls(
    "asc_copy_gm2l1_align",
    "<T>(L1<T> dst, Gm<T> src, uint32_t rows, uint32_t size, uint8_t left, uint8_t right, "
    "bool constant, uint8_t cache, uint64_t srcStride, uint32_t dstStride)",
)
def _rows_from_gm(call: VendorCall) -> Callable[..., None]:
    element = call.element()

    def run(core: BlockCore, target: BufferPointer, source: BufferPointer, *given: Any) -> None:
        rows, size, left, right, constant, _, source_pitch, target_pitch = map(int, given)
        value = descriptor.pad_value(core, element, None) if constant else None
        padding = descriptor.padding(core, element, left, right, value)
        if target_pitch == size and size % BLOCK_BYTES:
            padding = Padding(filler=padding.filler, last_row_only=True)
        rows = within("n_burst", rows, MAX_ROWS)
        core.copy(target, source, CopyShape(rows, size, target_pitch, source_pitch, padding))

    return run


@table.calls("asc_fill_l1", "<T, V>(L1<T> dst, V value, asc_fill_value_config config)")
@table.calls("__fill_l1", "<T, V>(Local<T> dst, V value, asc_fill_value_config config)")
def _fill(call: VendorCall) -> Callable[..., None]:
    width = call.element(of_width(2, 4)).bytes
    element = call.element(of_width(2, 4), of="V")

    def run(core: BlockCore, target: BufferPointer, value: Any, config: list[Any]) -> None:
        if not (task := core.fill(target)):
            return
        unit.require_in(target, "on a 950, what the cube core fills", Memory.L1)
        repeats, blocks, gap = (within("fill size", each, 0x7FFF) for each in config)
        if repeats and blocks:
            item = descriptor.element_bytes(value, element)[:width]
            size = blocks * BLOCK_BYTES
            row = np.frombuffer(item * (size // len(item)), np.uint8)
            where = Strided(target, ((repeats, size + gap * BLOCK_BYTES),), size)
            task.write(where, Tracked(np.broadcast_to(row, (repeats, size))))

    return run
