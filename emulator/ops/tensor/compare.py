"""Comparisons into bits, selection by bits, and the 128-bit compare register."""

from functools import cache
from typing import Any

import numpy as np

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.machine import BufferPointer, Core, VectorUnit
from ascend_lang.emulator.numerics.elements import HALF_AND_FLOAT, INTEGERS, NUMBERS
from ascend_lang.emulator.ops import vendor
from ascend_lang.emulator.ops.overloads import Instruction, VendorCall
from ascend_lang.emulator.ops.register.masks import to_bytes
from ascend_lang.emulator.ops.tensor import accesses, entries, moves
from ascend_lang.emulator.ops.tensor.accesses import Tensor
from ascend_lang.emulator.ops.tensor.addressing import (
    MASK,
    REGISTER_BITS,
    SET_MASK,
    Repeats,
    mask_of,
    ones,
)
from ascend_lang.emulator.ops.tensor.elementwise import (
    BINARY,
    BINARY_REPEATS,
    SCALAR_SIDE,
    UNARY_REPEATS,
    Loop,
    forms,
    is_tensor,
    require_maskable,
    scalar_operand,
)
from ascend_lang.emulator.ops.tensor.entries import Given, Step, lanewise
from ascend_lang.emulator.scalars import UndefinedUse
from ascend_lang.hardware.dtypes import S8, U8, U16, ElementType
from ascend_lang.hardware.target import Memory, Pipe

table = entries.tensor_table()

_COMPARISONS = list(vendor.ENUMS["CMPMODE"].members)
_SAME_BITS, _ONE_SCALAR, _TWO_TENSORS = vendor.ENUMS["SELMODE"].members.values()
_EITHER_SCALAR = "LocalOr<T> src, LocalOr<T> src1"
# The compare register, and how many of its low bits are defined.
_BITS, _DEFINED = "CMPMASK", "CMPMASK defined"


@cache
def _comparison(element: ElementType, mode: int) -> Step:
    if not 0 <= mode < len(_COMPARISONS):
        raise Fault("undefined-behaviour", f"{mode} is not a CMPMODE")
    operands = ctype.MASK, ctype.Register(element), ctype.Register(element), ctype.MASK
    instruction = entries.register_call("Compare", operands, None, f"CMPMODE::{_COMPARISONS[mode]}")
    return entries.step(instruction)


@table.define(
    "Compare",
    *forms("Local<U> dst, Local<T> src, Local<T> src1, CMPMODE mode", BINARY_REPEATS, "T, U"),
)
@table.define(
    "Compares CompareScalar",
    *(
        f"<T, U, {SET_MASK}, {SCALAR_SIDE}>(Local<U> dst, {_EITHER_SCALAR}, CMPMODE mode, {tail})"
        for tail in ("uint32_t count", UNARY_REPEATS)
    ),
)
def _compare(call: VendorCall) -> Instruction:
    element, has_scalar = call.element(NUMBERS), call.name != "Compare"
    call.element((U8,) if has_scalar else (U8, S8), "U")
    require_maskable(call, element)
    loop = Loop(call, element, element, scalar_operand(call) if has_scalar else None)
    loop.is_fenced = False
    if not has_scalar and "mask" in call.operands:
        loop.sets_mask |= not isinstance(call.operands["mask"].type, ctype.Pointer)

    def run(core: Core, given: Given) -> None:
        compute = _comparison(element, int(given["mode"]))
        target = accesses.bits(loop.lanes).of(given["dst"])
        loop.launch(core, compute, loop.repeats(core, given), target, *loop.sources(given))

    return entries.by_name(call, run)


def _selection(call: VendorCall, scalar: str | None) -> tuple[Loop, Step]:
    element = call.element(NUMBERS)
    require_maskable(call, element)
    loop, select = Loop(call, element, element, scalar), lanewise("Select", element, 2)
    loop.is_fenced, loop.sets_mask = False, True
    return loop, lambda unit, a, b, bits, mask: select(unit, a, b, bits)


@table.define(
    "Select",
    *forms(
        f"Local<T> dst, Local<U> bits, {_EITHER_SCALAR}, SELMODE mode",
        BINARY_REPEATS,
        "T, U",
        SCALAR_SIDE,
    ),
)
def _select(call: VendorCall) -> Instruction:
    call.element([element for element in INTEGERS if not element.is_signed], "U")
    by_mode = is_tensor(call, "src") and is_tensor(call, "src1") and call["config"] == "none"
    loop, compute = _selection(call, None if by_mode else scalar_operand(call))

    def run(core: Core, given: Given) -> None:
        mode = int(given["mode"]) if by_mode else _TWO_TENSORS
        if mode not in (_SAME_BITS, _TWO_TENSORS):
            reason = "`Select` in VSEL_TENSOR_SCALAR_MODE needs a scalar, and has two tensors"
            core.report(Fault("undefined-behaviour", reason, remedy="use VSEL_TENSOR_TENSOR_MODE"))
            return
        stride = 0 if mode == _SAME_BITS else None
        loop.run(core, given, compute, accesses.bits(loop.lanes).of(given["bits"], 1, stride))

    return entries.by_name(call, run)


def _register_bits(core: Core, count: int) -> int:
    if core.special.get(_DEFINED, 0) < count:
        reason = f"the first {count} bits of the compare register are not all set"
        core.report(Fault("uninitialized", reason, remedy="call SetCmpMask or Compare first"))
    return core.special.get(_BITS, 0) & ones(count)


_BY_REGISTER = "uint8_t repeats, BinaryRepeatParams strides"


@table.define("Select", f"<T, SELMODE mode>({BINARY}, {_BY_REGISTER})")
def _select_by_register(call: VendorCall) -> Instruction:
    """The compare register holds the bits, or their address."""
    loop, compute = _selection(call, None)
    holds_bits = call.choice("mode", "VSEL_CMPMASK_SPR", "VSEL_TENSOR_TENSOR_MODE").endswith("SPR")

    def run(core: Core, given: Given) -> None:
        bits: Any
        if holds_bits:
            bits = mask_of(_register_bits(core, loop.lanes), loop.lanes)
        else:
            address = core.pointer_into(Memory.UB, _register_bits(core, 32))
            bits = accesses.bits(loop.lanes).of(address)
        loop.run(core, given, compute, bits)

    return entries.by_name(call, run)


@table.define("Select", f"<T, U>(Local<T> dst, Local<U> bits, Local<T> src, {_BY_REGISTER})")
def _select_register_scalar(call: VendorCall) -> Instruction:
    """The compare register holds the scalar."""
    (loop, compute), element = _selection(call, "src1"), call.element()

    def run(core: Core, given: Given) -> None:
        raw = np.array(_register_bits(core, element.bits), element.unsigned.numpy)
        scalar = raw.view(element.numpy)[()]
        loop.run(core, given, compute, scalar, accesses.bits(loop.lanes).of(given["bits"]))

    return entries.by_name(call, run)


def _compare_once(unit: VectorUnit, compare: Step, repeats: Repeats, *sources: Tensor) -> None:
    mask = mask_of(repeats.bits_of(0) if repeats.times else 0, repeats.lanes)
    result = compare(unit, *(source.load(unit, 0, mask) for source in sources), mask)
    packed = to_bytes(U8.lanes // repeats.lanes, result)
    words = [moves.sliced(8, n, n + 1, 1, packed) for n in range(repeats.lanes // 64)]
    unit.special[_BITS] = sum(unit.number(word) << 64 * n for n, word in enumerate(words))
    unit.special[_DEFINED] = REGISTER_BITS


@table.define(
    "Compare",
    f"<T, {SET_MASK}>(Local<T> src, Local<T> src1, CMPMODE mode, {MASK}, "
    "BinaryRepeatParams strides)",
)
def _compare_into_register(call: VendorCall) -> Instruction:
    element = call.element(HALF_AND_FLOAT)
    loop = Loop(call, element, element)

    def run(core: Core, given: Given) -> None:
        compare = _comparison(element, int(given["mode"]))
        entries.run_fixed(
            core, _compare_once, compare, loop.repeats(core, given), *loop.sources(given)
        )
        core.synchronise("drain", Pipe.V)

    return entries.by_name(call, run)


# The library keeps the compare register in scalar variables, and moves it between full barriers.


def _get_register(core: Core, target: BufferPointer) -> None:
    bits = _register_bits(core, REGISTER_BITS)
    core.synchronise("barrier", None)
    core.require_aligned(target, REGISTER_BITS // 8)
    for bit in range(0, REGISTER_BITS, U16.bits):
        core.write(target.moved(bit // 8), U16, bits >> bit & 0xFFFF)
    core.synchronise("barrier", None)


def _set_register(core: Core, source: BufferPointer) -> None:
    core.synchronise("barrier", None)
    core.require_aligned(source, REGISTER_BITS // 8)
    bits, defined = 0, REGISTER_BITS
    for bit in range(0, REGISTER_BITS, U16.bits):
        try:
            bits |= int(core.read(source.moved(bit // 8), U16)) << bit
        except UndefinedUse:  # a scalar or an address fills only the low bits
            defined = min(defined, bit)
    core.special.update({_BITS: bits, _DEFINED: defined})
    core.synchronise("barrier", None)


table.add("GetCmpMask", "<T>(Local<T> dst)", Instruction(_get_register))
table.add("SetCmpMask", "<T>(Local<T> src)", Instruction(_set_register))
