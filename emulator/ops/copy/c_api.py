"""The C API's copies. To or from GM, a stride runs from one row's start to the next's."""

from typing import Any

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.machine import BufferPointer, CopyShape, Core, Padding
from ascend_lang.emulator.ops.copy import descriptor, loop_mode
from ascend_lang.emulator.ops.overloads import Instruction, Table, VendorCall
from ascend_lang.hardware.programming_model import BLOCK_BYTES

table = Table("", CodeContext.SCALAR)

_IN, _OUT = "(Ub<{0}> dst, Gm<{0}> src, ", "(Gm<{0}> dst, Ub<{0}> src, "
_NOT_ALLOCATING = 4  # the first of the cache modes that keep data out of the L2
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
    padding = given.padding
    if isinstance(padding, Padding) and rows > 1 and target_pitch == size and size % BLOCK_BYTES:
        padding = Padding(filler=padding.filler, last_row_only=True)  # the rows are compact
    ub_pitch = source_pitch if padding is None else target_pitch
    if ub_pitch != size and ub_pitch % BLOCK_BYTES:
        reason = f"a copy's stride in the UB is {ub_pitch} bytes, and must be a multiple of "
        core.report(Fault("misaligned", f"{reason}{BLOCK_BYTES} or equal to len_burst"))
    loop_mode.copy(core, target, source, CopyShape(rows, size, target_pitch, source_pitch, padding))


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
        rows, size, left, right, constant, mode, gm_stride, ub_stride = operands
        gm = gm.bypassing_l2(True) if mode >= _NOT_ALLOCATING else gm
        padding = descriptor.padding(
            core, element, left, right, descriptor.pad_value(core, element, None)
        )
        if not constant:
            padding = Padding(padding.left, padding.right)
        _copy(core, ub, gm, CopyShape(rows, size, ub_stride, gm_stride, padding))

    return Instruction(run)


@table.define("asc_copy_ub2gm", _OUT.format("void") + _SHORT_BURSTS)
@table.define("asc_copy_ub2gm_align", *_with_cache_mode(_OUT.format("T") + _BURSTS, "store"))
def _rows_out(call: VendorCall) -> Instruction:
    def run(core: Core, gm: BufferPointer, ub: BufferPointer, *operands: Any) -> None:
        rows, size, *mode, gm_stride, ub_stride = operands
        gm = gm.bypassing_l2(True) if mode and mode[0] >= _NOT_ALLOCATING else gm
        _copy(core, gm, ub, CopyShape(rows, size, gm_stride, ub_stride))

    return Instruction(run)


_WITHIN = "(Ub<void> dst, Ub<void> src, "


@table.define("asc_copy_ub2ub asc_copy_ub2ub_sync", _WITHIN + _SIZE)
def _bytes_within(call: VendorCall) -> Instruction:
    drains = call.name.endswith("_sync")

    def run(core: Core, target: BufferPointer, source: BufferPointer, size: Any) -> None:
        size = descriptor.within("length in blocks", size // BLOCK_BYTES, 0xFFFF) * BLOCK_BYTES
        core.copy(target, source, CopyShape(1, size, size, size))
        if drains:
            core.synchronise("barrier", None)

    return Instruction(run)


@table.define(
    "asc_copy_ub2ub", _WITHIN + "uint16_t rows, uint16_t blocks, uint16_t srcGap, uint16_t dstGap)"
)
def _blocks_within(call: VendorCall) -> Instruction:
    def run(core: Core, target: BufferPointer, source: BufferPointer, *operands: Any) -> None:
        rows = descriptor.within("n_burst", operands[0], descriptor.MAX_ROWS)
        size, source_gap, target_gap = (int(blocks) * BLOCK_BYTES for blocks in operands[1:])
        core.copy(target, source, CopyShape(rows, size, size + target_gap, size + source_gap))

    return Instruction(run)
