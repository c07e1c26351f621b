"""The C API's copies between GM and UB. Their strides run from one row's start to the next's."""

from typing import Any

from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.machine import BufferPointer, CopyShape, Core, Padding
from ascend_lang.emulator.ops.copy import descriptor
from ascend_lang.emulator.ops.overloads import Instruction, Table, VendorCall

table = Table("", CodeContext.SCALAR)

_IN, _OUT = "(Ub<{0}> dst, Gm<{0}> src, ", "(Gm<{0}> dst, Ub<{0}> src, "
_SIZE = "uint32_t size)"
_BURSTS = "uint16_t rows, uint32_t size, "
_SHORT_BURSTS = "uint16_t rows, uint16_t size, uint16_t gmStride, uint16_t ubStride)"
_PADS = "uint8_t left, uint8_t right, bool constant, "


def _with_cache_mode(start: str, access: str) -> list[str]:
    """Two signatures: the L2 cache's mode may be an enumerator or a number."""
    modes = (f"asc_{access}_l2_cache_mode", "uint8_t")
    return [f"{start}{mode} cache, uint64_t gmStride, uint32_t ubStride)" for mode in modes]


def _copy(core: Core, target: BufferPointer, source: BufferPointer, given: CopyShape) -> None:
    """The fields of `given` are the call's operands, not yet checked."""
    rows = descriptor.within("n_burst", given.rows, descriptor.MAX_ROWS)
    size = descriptor.within("len_burst", given.row_bytes, 1 << 21)
    pitches = (given.target_pitch, given.source_pitch) if rows > 1 and size else (size, size)
    target_pitch, source_pitch = map(int, pitches)
    core.copy(target, source, CopyShape(rows, size, target_pitch, source_pitch, given.padding))


@table.define("asc_copy_gm2ub asc_copy_gm2ub_sync", _IN.format("void") + _SIZE)
@table.define("asc_copy_ub2gm asc_copy_ub2gm_sync", _OUT.format("void") + _SIZE)
@table.define("asc_copy_gm2ub_align asc_copy_gm2ub_align_sync", _IN.format("T") + _SIZE)
@table.define("asc_copy_ub2gm_align asc_copy_ub2gm_align_sync", _OUT.format("T") + _SIZE)
def _one_row(call: VendorCall) -> Instruction:
    padding = Padding() if "gm2ub" in call.name else None
    highest = descriptor.MAX_ROW_BYTES if "_align" in call.name else 0xFFFF
    drains = call.name.endswith("_sync")

    def run(core: Core, target: BufferPointer, source: BufferPointer, size: Any) -> None:
        size = descriptor.within("size", size, highest)
        _copy(core, target, source, CopyShape(1, size, size, size, padding))
        if drains:
            core.synchronise("barrier", None)

    return Instruction(run)


@table.define("asc_copy_gm2ub", _IN.format("void") + _SHORT_BURSTS)
def _rows_in(call: VendorCall) -> Instruction:
    def run(core: Core, ub: BufferPointer, gm: BufferPointer, *operands: Any) -> None:
        rows, size, gm_stride, ub_stride = operands
        _copy(core, ub, gm, CopyShape(rows, size, ub_stride, gm_stride, Padding()))

    return Instruction(run)


@table.define("asc_copy_gm2ub_align", *_with_cache_mode(_IN.format("T") + _BURSTS + _PADS, "load"))
def _padded_rows_in(call: VendorCall) -> Instruction:
    element = call.element()

    def run(core: Core, ub: BufferPointer, gm: BufferPointer, *operands: Any) -> None:
        rows, size, left, right, constant, _cache_mode, gm_stride, ub_stride = operands
        padding = descriptor.padding(core, element, left, right, None)
        if not constant:
            padding = Padding(padding.left, padding.right)
        _copy(core, ub, gm, CopyShape(rows, size, ub_stride, gm_stride, padding))

    return Instruction(run)


@table.define("asc_copy_ub2gm", _OUT.format("void") + _SHORT_BURSTS)
@table.define("asc_copy_ub2gm_align", *_with_cache_mode(_OUT.format("T") + _BURSTS, "store"))
def _rows_out(call: VendorCall) -> Instruction:
    def run(core: Core, gm: BufferPointer, ub: BufferPointer, *operands: Any) -> None:
        rows, size, *_cache_mode, gm_stride, ub_stride = operands
        _copy(core, gm, ub, CopyShape(rows, size, gm_stride, ub_stride))

    return Instruction(run)
