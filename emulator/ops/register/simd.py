"""What the families of `Reg::` instructions share."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.calls import CodeContext, OperandUse
from ascend_lang.emulator.machine import VectorUnit
from ascend_lang.emulator.numerics import floats
from ascend_lang.emulator.ops.registry import Build, Instruction, Run, Table, VendorCall
from ascend_lang.emulator.values import (
    UNSIGNED,
    Array,
    Mask,
    Register,
    Taint,
    joint_taint,
    pure,
    regroup,
    splat,
    tidy,
)
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.programming_model import REGISTER_BYTES

Formula: TypeAlias = Callable[..., Array]  # on float32 lanes, or on integers of the lanes' type

ZEROING = "MaskMergeMode mode = ZEROING"
UNARY = f"<T, {ZEROING}>(out Reg<T> dst, Reg<T>& src, Mask& mask)"
BINARY = f"<T, {ZEROING}>(out Reg<T> dst, Reg<T>& src0, Reg<T>& src1, Mask& mask)"
WITH_SCALAR = f"<T, U, {ZEROING}>(out Reg<T> dst, Reg<T>& src, T scalar, Mask& mask)"

_WORD = np.dtype(np.uint32)


class RegisterTable(Table):
    """`Reg::` calls. Their builders see a `RegTraitNumTwo` operand as 64 lanes in a row."""

    def __init__(self) -> None:
        super().__init__("AscendC::Reg::", CodeContext.SIMD)

    def define(self, names: str, *signatures: str) -> Callable[[Build], Build]:
        register = super().define(names, *signatures)

        def register_with_pairs(build: Build) -> Build:
            register(lambda call: _with_pairs(call, build))
            return build

        return register_with_pairs


def _with_pairs(call: VendorCall, build: Build) -> Instruction:
    pairs = {name for name, operand in call.operands.items() if _is_pair(operand.type)}
    for name in pairs:
        element = call.register(name).element
        if element.bytes != 8:
            call.refuse(f"needs a 64-bit type in a RegTraitNumTwo register, not {element.c_name}")
        for other, operand in call.operands.items():
            if operand.type == ctype.Register(element) and "index" not in (name, other):
                call.refuse(f"needs `{name}` and `{other}` to have the same RegTrait")
    instruction = build(call)
    if not pairs:
        return instruction
    access = {**call.access, **(instruction.access or {})}
    reads = [name in pairs for name in access if access[name] is not OperandUse.WRITE]
    writes = [name in pairs for name in access if access[name] is not OperandUse.READ]

    def run(unit: VectorUnit, *operands: Any) -> Any:
        results = instruction.run(unit, *_convert(_join_words, operands, reads))
        if len(writes) < 2:
            return _split_words(results) if any(writes) else results
        return _convert(_split_words, results, writes)

    return replace(instruction, run=run)


def _is_pair(type_: ctype.Type) -> bool:
    return isinstance(type_, ctype.Register) and type_.count == 2


def _convert(function: Run, values: Iterable[Any], chosen: list[bool]) -> tuple[Any, ...]:
    return tuple(function(x) if pair else x for x, pair in zip(values, chosen, strict=True))


def _transpose_words(value: Register, rows: int) -> Register:
    def transpose(words: Array) -> Array:
        return words.reshape(*words.shape[:-1], rows, -1).swapaxes(-1, -2).reshape(words.shape)

    return rearranged(value, _WORD, transpose)


@pure
def _join_words(pair: Register) -> Register:
    """Two registers, of low and of high words, as 64-bit lanes."""
    return _transpose_words(pair, 2)


@pure
def _split_words(lanes: Register) -> Register:
    return _transpose_words(lanes, REGISTER_BYTES // 4)


def rearranged(value: Register, dtype: np.dtype[Any], move: Callable[[Array], Array]) -> Register:
    """Apply, to a value's lanes and to its taint, a function that only moves and zeroes lanes."""
    lanes = value.lanes(dtype)
    taint = value.taint_of(lanes.shape[-1])
    return Register(move(lanes), None if taint is None else move(taint))


def byte_taints(value: Register, width: int) -> Array:
    """The taint of each byte, packed into lanes of `width` so that it can move as they do."""
    if value.taint is None:
        return np.zeros(value.size // width, UNSIGNED[width])
    return np.ascontiguousarray(regroup(value.taint, value.size)).view(UNSIGNED[width])


def is_split(value: Register, width: int) -> bool:
    """Whether lanes of `width` may be only partly defined, as narrow elements in them can be."""
    return value.taint is not None and value.taint.shape[-1] * width > value.size


def unpacked_taint(packed: Array) -> Taint:
    return tidy(np.ascontiguousarray(packed).view(np.uint8))


def spread(lanes: Array, ratio: int, offset: int = 0) -> Array:
    """Lane i at `i * ratio + offset`, with zeros between."""
    result = np.zeros((*lanes.shape[:-1], lanes.shape[-1] * ratio), lanes.dtype)
    result[..., offset::ratio] = lanes
    return result


def padded(lanes: Array, count: int) -> Array:
    """The lanes, then zeros up to `count`."""
    result = np.zeros((*lanes.shape[:-1], count), lanes.dtype)
    result[..., : lanes.shape[-1]] = lanes
    return result


def interleaved(a: Array, b: Array) -> Array:
    both = np.stack(np.broadcast_arrays(a, b), axis=-1)
    return both.reshape(*both.shape[:-2], -1)


def both_taints(a: Register | Mask, b: Register | Mask, lanes: int) -> tuple[Array, Array] | None:
    """The taints of two values, as arrays, unless neither has one."""
    first, second = a.taint_of(lanes), b.taint_of(lanes)
    if first is None and second is None:
        return None
    clean = np.zeros(lanes, np.uint8)
    return clean if first is None else first, clean if second is None else second


def lane_count(call: VendorCall, operand: str) -> int:
    register = call.register(operand)
    return register.count * REGISTER_BYTES // register.element.bytes


def single_register(call: VendorCall, operand: str) -> None:
    if call.register(operand).count != 1:
        call.refuse("does not take a RegTraitNumTwo register in this form")


def broadcaster(call: VendorCall, operand: str) -> Callable[[Any], Register]:
    """Makes a scalar into a register like this operand."""
    element, lanes = call.register(operand).element, lane_count(call, operand)
    return lambda scalar: splat(scalar, element, lanes)


def is_merging(call: VendorCall, allowed: bool = False) -> bool:
    modes = ("ZEROING", "MERGING") if allowed else ("ZEROING",)
    return call.choice("mode", *modes) == "MERGING"


def wide_steps(call: VendorCall, operand: str, step: str, length: int = 2) -> tuple[str, ...]:
    """One `step`, or for a 64-bit type the library's sequence of about `length` on word pairs."""
    register = call.register(operand)
    if register.element.bytes < 8:
        return (step,)
    if register.count == 2:
        return (step,) * length
    sources = sum(isinstance(x.type, ctype.Register) for x in call.operands.values()) - 1
    return ("MaskPack", *("DeInterleave",) * sources, *(step,) * length, "Interleave")


def evaluate(formula: Formula, element: ElementType, saturate: bool, *lanes: Array) -> Array:
    """A formula on lanes of a type, rounded or wrapped to it."""
    if saturate and element.is_integer:
        exact = formula(*(x.astype(np.float64) for x in lanes))
        return floats.saturate(exact, element).astype(element.numpy)
    result = formula(*[floats.widen(x, element) for x in lanes])
    return floats.narrow(floats.saturate(result, element) if saturate else result, element)


@pure
def lanewise(
    formula: Formula, element: ElementType, saturate: bool, mask: Mask, *operands: Register
) -> Register:
    result = evaluate(formula, element, saturate, *[x.lanes(element.numpy) for x in operands])
    return mask.zeroing(result, joint_taint(result.shape[-1], *operands))


@pure
def select(element: ElementType, mask: Mask, chosen: Register, other: Register) -> Register:
    lanes = chosen.lanes(element.numpy)
    count = lanes.shape[-1]
    return mask.select(
        lanes, chosen.taint_of(count), other.lanes(element.numpy), other.taint_of(count)
    )


def merging(instruction: Instruction, element: ElementType, native: bool = False) -> Instruction:
    """A zeroing instruction, whose last operand is its mask, made to keep `dst`'s other lanes."""

    def run(unit: VectorUnit, old: Register, *operands: Any) -> Register:
        return select(element, operands[-1], instruction.run(unit, *operands), old)

    steps = instruction.steps if native else (*instruction.steps, "Move")
    return replace(instruction, run=run, steps=steps, access={"dst": OperandUse.UPDATE})


def layout_offset(call: VendorCall, layout: str, ratio: int) -> int:
    """Which of each `ratio` narrow lanes a `RegLayout` picks."""
    allowed = ("ZERO", "ONE", "TWO", "THREE")[:ratio]
    if layout not in allowed:
        call.refuse(f"needs RegLayout {' or '.join(allowed)} for these types, not {layout}")
    return allowed.index(layout)


@pure
def mask_of_layout(mask: Mask, lanes: int, ratio: int, offset: int) -> Mask:
    """The bits of the narrow lanes that a layout picks, as a mask over the wide lanes."""
    taint = mask.taint_of(lanes)
    picked = slice(offset, None, ratio)
    return Mask(mask.active(lanes)[..., picked], None if taint is None else taint[..., picked])
