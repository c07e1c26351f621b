"""Transposes, and interleaving, which is the transpose of two rows."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import BufferPointer, ContiguousParts, Core, VectorUnit
from ascend_lang.emulator.numerics.elements import NUMBERS, of_width
from ascend_lang.emulator.ops import costs, vendor
from ascend_lang.emulator.ops.costs import Cost, Port
from ascend_lang.emulator.ops.overloads import Instruction, VendorCall
from ascend_lang.emulator.ops.tensor import entries, moves, overlap
from ascend_lang.emulator.ops.tensor.accesses import LOAD_BYTES, STORE_BYTES
from ascend_lang.emulator.ops.tensor.elementwise import UNARY
from ascend_lang.emulator.ops.tensor.entries import Given, pinned
from ascend_lang.emulator.values import unset_register
from ascend_lang.hardware.dtypes import U64
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES
from ascend_lang.hardware.target import Memory

table = entries.tensor_table()

_SIDE = 16  # the blocks that the chip transposes at once
_SQUARE_BYTES = _SIDE * BLOCK_BYTES
_KINDS = vendor.ENUMS["TransposeType"].members
_SQUARE_CYCLES = 4  # assumed: the time to read and to write 16 blocks


def _steps(size: int) -> tuple[Cost, ...]:
    cycles = _SQUARE_CYCLES * -(-size // _SQUARE_BYTES)
    return (Cost(Port.CROSS_LANE, cycles, cycles + costs.PERMUTE.latency),)


@lru_cache(maxsize=256)
def _transposer(width: int, rows: int, size: int) -> Instruction:
    def run(unit: VectorUnit, dst: BufferPointer, src: BufferPointer) -> None:
        value = moves.transposed(width, rows, unit.load(src, size, BLOCK_BYTES))
        unit.store(ContiguousParts(dst, size, BLOCK_BYTES), value)

    return Instruction(run, _steps(size), "Transpose")


def _transpose_each(
    unit: VectorUnit,
    transposer: Instruction,
    offsets: range,
    dst: BufferPointer,
    src: BufferPointer,
    *scratch: tuple[BufferPointer, int],
) -> None:
    for offset in offsets:
        unit.perform(transposer, dst.moved(offset), src.moved(offset))
    for start, size in scratch:
        unit.store(ContiguousParts(start, size, BLOCK_BYTES), unset_register(size))


def _transpose_square(core: Core, dst: BufferPointer, src: BufferPointer) -> None:
    entries.run_fixed(
        core, _transpose_each, _transposer(2, _SIDE, _SQUARE_BYTES), range(1), dst, src
    )


@table.define("Transpose", f"<T>({UNARY})")
def _square(call: VendorCall) -> Instruction:
    call.element(of_width(2))
    return Instruction(_transpose_square)


@table.define("Transpose", f"<T>({UNARY}, Local<uint8_t> scratch, TransposeParamsExt shape)")
def _images(call: VendorCall) -> Instruction:
    width = call.element(of_width(1, 2, 4)).bytes

    def run(core: Core, given: Given) -> None:
        dst, src = given["dst"], given["src"]
        images, channels, height, breadth, kind = map(int, given["shape"])
        pixels, is_planar = height * breadth, kind == _KINDS["TRANSPOSE_NCHW2NHWC"]
        if kind == _KINDS["TRANSPOSE_ND2ND_B16"] and (width, height, breadth) == (2, _SIDE, _SIDE):
            _transpose_square(core, dst, src)
        elif not is_planar and kind != _KINDS["TRANSPOSE_NHWC2NCHW"]:
            if kind != _KINDS["TRANSPOSE_TYPE_NONE"]:
                reason = "`Transpose` takes 16 by 16 elements of 16 bits, NCHW or NHWC"
                core.report(Fault("undefined-behaviour", reason))
        elif pixels * width % BLOCK_BYTES:
            reason = f"`Transpose` needs H * W to fill whole blocks, and it is {pixels} elements"
            raise Fault("misaligned", reason)
        elif size := channels * pixels * width * bool(images):
            overlap.require_apart(core, call.name, dst, images * size, src, images * size)
            squares = channels + 2 if is_planar else 2 * channels + 1
            scratch = pinned(given["scratch"]), squares * _SQUARE_BYTES * (2 if width == 1 else 1)
            transposer = _transposer(width, channels if is_planar else pixels, size)
            offsets = range(0, images * size, size)
            entries.run_fixed(core, _transpose_each, transposer, offsets, dst, src, scratch)

    return entries.by_name(call, run)


def _transpose_blocks(
    unit: VectorUnit, width: int, targets: list[BufferPointer], sources: list[BufferPointer]
) -> None:
    """Of 8-bit elements, it moves only half of each block."""
    size = BLOCK_BYTES // 2 if width == 1 else BLOCK_BYTES
    value = moves.transposed(width, _SIDE, *(unit.load(at, size, size) for at in sources))
    for number, at in enumerate(targets):
        part = moves.sliced(1, number * size, (number + 1) * size, 1, value)
        unit.store(ContiguousParts(at, size, size), part)


_TRANSPOSE_BLOCKS = Instruction(_transpose_blocks, _steps(_SQUARE_BYTES), "TransDataTo5HD")


def _transpose_lists(
    unit: VectorUnit, width: int, repeats: range, *sides: tuple[tuple[BufferPointer, ...], int, int]
) -> None:
    """A side is its blocks, the offset of the half that is used, and the repeat stride."""
    for blocks, _, _ in sides:
        for block in blocks:
            unit.require_aligned(block, BLOCK_BYTES)
    for repeat in repeats:
        lists = (
            [block.moved(half + repeat * stride * BLOCK_BYTES) for block in blocks]
            for blocks, half, stride in sides
        )
        unit.perform(_TRANSPOSE_BLOCKS, width, *lists)


def _listed_blocks(core: Core, items: Any) -> tuple[BufferPointer, ...]:
    """From an array of tensors, an array of addresses, or a tensor of addresses."""
    if isinstance(items, BufferPointer):
        found = [core.read(items.moved(n * U64.bytes), U64) for n in range(_SIDE)]
    else:
        found = [items.moved(n).value for n in range(_SIDE)]
    pointers = (
        x if isinstance(x, BufferPointer) else core.pointer_into(Memory.UB, int(x)) for x in found
    )
    return tuple(map(pinned, pointers))


@table.define(
    "TransDataTo5HD",
    *(
        f"<T>({list_} dst, {list_} src, TransDataTo5HDParams strides)"
        for list_ in ("Tensors<T>", "Array<uint64_t>", "Local<uint64_t>")
    ),
)
def _lists(call: VendorCall) -> Instruction:
    width = call.element(of_width(1, 2, 4)).bytes

    def run(core: Core, dst: Any, src: Any, parameters: list[Any]) -> None:
        dst_high, src_high, times, dst_stride, src_stride = map(int, parameters)
        half = BLOCK_BYTES // 2 * (width == 1)
        target = _listed_blocks(core, dst), dst_high * half, dst_stride
        source = _listed_blocks(core, src), src_high * half, src_stride
        repeats = range(1, 2) if times == 1 else range(times)  # a lone repeat takes a stride first
        entries.run_fixed(core, _transpose_lists, width, repeats, target, source)

    return Instruction(run)


_INTERLEAVE = Instruction(
    lambda unit, width, a, b: moves.transposed(width, 2, a, b), (costs.SHUFFLE,), "Interleave"
)
_ALTERNATE = Instruction(
    lambda unit, width, first, value: moves.sliced(width, first, None, 2, value),
    (costs.SHUFFLE,),
    "DeInterleave",
)


def _pieces(size: int) -> Iterator[tuple[int, int]]:
    """The start and the size of each half of a register's worth of bytes."""
    each = REGISTER_BYTES // 2
    return ((start, min(each, size - start)) for start in range(0, size, each))


def _interleave(unit: VectorUnit, width: int, half: int, *tensors: BufferPointer) -> None:
    """Each destination takes `half` of the bytes of each source."""
    for number, dst in enumerate(tensors[:2]):
        for start, size in _pieces(half):
            offset = number * half + start
            parts = [unit.perform(LOAD_BYTES, x.moved(offset), size, width) for x in tensors[2:]]
            value = unit.perform(_INTERLEAVE, width, *parts)
            unit.perform(STORE_BYTES, dst.moved(2 * start), 2 * size, width, value)


def _deinterleave(unit: VectorUnit, width: int, half: int, *tensors: BufferPointer) -> None:
    for number, src in enumerate(tensors[2:]):
        for start, size in _pieces(half):
            both = unit.perform(LOAD_BYTES, src.moved(2 * start), 2 * size, width)
            for first, dst in enumerate(tensors[:2]):
                value = unit.perform(_ALTERNATE, width, first, both)
                unit.perform(STORE_BYTES, dst.moved(number * half + start), size, width, value)


_TWO_RESULTS = "Local<T> dst, Local<T> dst1, Local<T> src"


@table.define("Interleave DeInterleave", f"<T>({_TWO_RESULTS}, Local<T> src1, int32_t count)")
@table.define("DeInterleave", f"<T>({_TWO_RESULTS}, int32_t count)")
def _shuffle(call: VendorCall) -> Instruction:
    width = call.element(NUMBERS).bytes
    function = _interleave if call.name == "Interleave" else _deinterleave

    def run(core: Core, *operands: Any) -> None:
        tensors, count = operands[:-1], int(operands[-1])
        if count % 2 or count < 0:
            raise Fault("undefined-behaviour", f"`{call.name}` needs an even count, not {count}")
        half, sources = count // 2 * width, tensors[2:]
        for tensor in tensors:
            core.require_aligned(tensor, BLOCK_BYTES)
        for dst in tensors[:2]:
            for src in sources:
                overlap.require_apart(core, call.name, dst, half * len(sources), src, 2 * half)
        entries.run_fixed(core, function, width, half, *tensors)

    return Instruction(run)
