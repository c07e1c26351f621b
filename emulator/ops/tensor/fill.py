"""Filling a tensor, and copying one within the UB."""

from typing import Any

from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.machine import BufferPointer, Core, VectorUnit
from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.ops.overloads import Instruction, VendorCall
from ascend_lang.emulator.ops.register.datapath import BLOCKS
from ascend_lang.emulator.ops.tensor import accesses, entries, moves, overlap
from ascend_lang.emulator.ops.tensor.accesses import Tensor
from ascend_lang.emulator.ops.tensor.addressing import (
    MASK,
    SET_MASK,
    Repeats,
    is_counter_mode,
    whole,
)
from ascend_lang.emulator.ops.tensor.elementwise import UNARY, Loop, forms, require_maskable
from ascend_lang.emulator.ops.tensor.entries import Given, Step, unchanged
from ascend_lang.hardware.dtypes import U32
from ascend_lang.hardware.programming_model import BLOCK_BYTES

table = entries.tensor_table()

_FILL_REPEATS = f"{MASK}, uint8_t repeats, uint16_t blockStride, uint8_t repeatStride"


@table.define("Duplicate", *forms("Local<T> dst, T src", _FILL_REPEATS))
@table.define("Duplicate", f"<T>({UNARY}, int32_t count)")
def _duplicate(call: VendorCall) -> Instruction:
    element = call.element()
    require_maskable(call, element)
    loop = Loop(call, element, element, "src")
    loop.is_fenced = False

    def run(core: Core, given: Given) -> None:
        if isinstance(given["src"], BufferPointer):
            core.require_aligned(given["src"], BLOCK_BYTES)
        loop.run(core, given, unchanged)

    return entries.by_name(call, run)


def _count_up(
    unit: VectorUnit, start: Instruction, advance: Step, repeats: Repeats, dst: Tensor, first: Any
) -> None:
    value = unit.perform(start, first)
    for repeat, mask in repeats.masks():
        dst.store(unit, repeat, value, mask)
        value = advance(unit, value, mask)


@table.define("CreateVecIndex", *forms("Local<T> dst, T first", _FILL_REPEATS))
def _create_indices(call: VendorCall) -> Instruction:
    element = call.element()
    require_maskable(call, element)
    start = entries.register_call("Arange", [ctype.Register(element), ctype.Scalar(element)])
    distance = element.wrap(element.lanes) if element.is_integer else element.lanes
    advance, loop = entries.with_scalar("Adds", element, distance), Loop(call, element, element)

    def run(core: Core, given: Given) -> None:
        repeats, target = loop.repeats(core, given), loop.target(given)
        core.run_vector(_count_up, start, advance, repeats, target, given["first"])

    return entries.by_name(call, run)


_TO_BLOCKS = Instruction(
    lambda unit, at, width: moves.repeated(
        width, BLOCK_BYTES // width, unit.load(at, BLOCKS * width, width)
    ),
    (costs.LOAD,),
    "LoadAlign",
)


def _fill_blocks(
    unit: VectorUnit, width: int, repeats: Repeats, dst: Tensor, src: BufferPointer
) -> None:
    unit.require_aligned(src, BLOCK_BYTES)
    for repeat, mask in repeats.masks():
        value = unit.perform(_TO_BLOCKS, src.moved(repeat * BLOCKS * width), width)
        dst.store(unit, repeat, value, mask)


@table.define("Brcb", f"<T>({UNARY}, uint8_t repeats, BrcbRepeatParams strides)")
def _broadcast_to_blocks(call: VendorCall) -> Instruction:
    width = call.element().bytes

    def run(core: Core, dst: BufferPointer, src: BufferPointer, times: Any, strides: Any) -> None:
        target = accesses.strided(U32, U32.lanes).of(dst, int(strides[0]) or 1, strides[1])
        if times:
            size = BLOCKS * width * int(times)
            overlap.require_apart(core, call.name, dst, BLOCK_BYTES, src, size)
            entries.run_fixed(core, _fill_blocks, width, whole(int(times), U32.lanes), target, src)

    return Instruction(run)


@table.define(
    "Copy",
    f"<T, {SET_MASK}>({UNARY}, uint32_t count)",
    f"<T, {SET_MASK}>({UNARY}, {MASK}, uint8_t repeats, CopyRepeatParams strides)",
)
def _copy(call: VendorCall) -> Instruction:
    loop = Loop(call, call.element(), call.element())

    def run(core: Core, given: Given) -> None:
        if "count" in given or not is_counter_mode(core):
            loop.run(core, given, unchanged)
            return
        # Unlike that of other calls, this count is of the elements in each repeat.
        repeats, target, (source,) = (
            loop.repeats(core, given),
            loop.target(given),
            loop.sources(given),
        )
        for row in range(int(given["repeats"])):
            loop.launch(core, unchanged, repeats, target.row(row), source.row(row))

    return entries.by_name(call, run)
