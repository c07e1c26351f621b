"""Casts between element types, and the scale of those from int32 to half."""

from functools import cache
from typing import Any

import numpy as np

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.machine import Core, VectorUnit
from ascend_lang.emulator.numerics.elements import S4, S4X2
from ascend_lang.emulator.ops import vendor
from ascend_lang.emulator.ops.overloads import Instruction, VendorCall
from ascend_lang.emulator.ops.register.casts import CASTS
from ascend_lang.emulator.ops.tensor import entries
from ascend_lang.emulator.ops.tensor.addressing import SET_MASK
from ascend_lang.emulator.ops.tensor.elementwise import (
    BINARY_REPEATS,
    UNARY,
    UNARY_REPEATS,
    Loop,
    forms,
)
from ascend_lang.emulator.ops.tensor.entries import Given, Step, chain, lanewise, with_scalar
from ascend_lang.emulator.values import Mask
from ascend_lang.hardware.dtypes import E8M0, F16, F32, S32, ElementType

table = entries.tensor_table()

_ROUNDINGS = {value: name for name, value in vendor.ENUMS["RoundMode"].members.items()}
_DIRECTIONS = ("CAST_RINT", "CAST_ROUND", "CAST_FLOOR", "CAST_CEIL", "CAST_TRUNC")
_SCALE = "DEQSCALE"  # the special register, which holds the bits of a half
_HEADROOM = 2.0**17  # the library scales down by this before it multiplies, and up again after


def cast(
    target: ElementType, source: ElementType, rounding: str = "CAST_RINT", saturation: str = "SAT"
) -> Step:
    operands = ctype.Register(target), ctype.Register(source), ctype.MASK
    trait = vendor.cast_trait("ZERO", saturation, rounding)
    return entries.step(entries.register_call("Cast", operands, None, None, trait))


def _truncate(element: ElementType, rounding: str) -> Step:
    return lanewise("Truncate", element, 1, None, f"RoundMode::{rounding}")


def _roundings(target: ElementType, source: ElementType) -> tuple[str, ...]:
    if (source, target) == (F32, F32):
        return _DIRECTIONS
    if (source, target) not in CASTS or E8M0 in (source, target):
        return ()
    return CASTS[source, target].roundings or ("CAST_NONE",)


@table.define("Cast", *forms("Local<T> dst, Local<U> src, RoundMode round", UNARY_REPEATS, "T, U"))
def _cast(call: VendorCall) -> Instruction:
    named = call.element(), call.element(of="U")
    pair = f"from {named[1].c_name} to {named[0].c_name}"
    target, source = (S4X2 if element is S4 else element for element in named)
    if (source, target) == (S32, F16):
        return _dequantise(call)
    roundings = _roundings(target, source)
    loop = Loop(call, target, source) if roundings else None

    @cache
    def compute(rounding: str) -> Step:
        return _truncate(F32, rounding) if source is target else cast(target, source, rounding)

    def run(core: Core, given: Given) -> None:
        # Any pair and mode compiles, so one that the chip lacks may stand in a branch never taken.
        rounding = _ROUNDINGS.get(int(given["round"]), "UNKNOWN")
        if loop and rounding in roundings:
            loop.run(core, given, compute(rounding))
            return
        reason = f"there is no `Cast` {pair} with {rounding}, and a device would write nothing"
        remedy = f"use {' or '.join(roundings)}" if roundings else "cast through another type"
        core.report(Fault("undefined-behaviour", reason, remedy=remedy))

    return entries.by_name(call, run)


@table.define("Truncate", f"<T, RoundMode round>({UNARY}, uint32_t count)")
def _round(call: VendorCall) -> Instruction:
    element = call.element()
    compute = _truncate(element, call.choice("round", *_DIRECTIONS))
    return Loop(call, element, element).instruction(compute)


def _set_scale(core: Core, scale: Any) -> None:
    core.special[_SCALE] = int(np.float16(float(scale)).view(np.uint16))


table.add("SetDeqScale", "(half scale)", Instruction(_set_scale))


def _scale(core: Core) -> np.float32:
    if _SCALE not in core.special:
        reason = "a cast from int32_t to half needs a scale, and none is set"
        core.report(Fault("uninitialized", reason, remedy="call SetDeqScale first"))
    return np.float32(np.uint16(core.special.get(_SCALE, 0)).view(np.float16))


_QUANTISED = "Local<T> dst, Local<U> src"
_BY_HALVES = "bool perLane = 1, bool upperHalf = 1"


@table.define("CastDeq CastDequant", *forms(_QUANTISED, UNARY_REPEATS, "T, U", _BY_HALVES))
@table.define(
    "AddDeqRelu",
    *forms(f"{_QUANTISED}, Local<U> src1", BINARY_REPEATS, "T, U"),
    f"<{SET_MASK}>(Local<half> dst, Local<int32_t> src, Local<int32_t> src1, {BINARY_REPEATS})",
)
def _dequantise(call: VendorCall) -> Instruction:
    if "U" in call.arguments and (call.element(), call.element(of="U")) != (F16, S32):
        call.refuse("is emulated only from int32_t to half", unsupported=True)
    before = [cast(F32, S32), with_scalar("Muls", F32, 1 / _HEADROOM)]
    after = [with_scalar("Muls", F32, _HEADROOM), cast(F16, F32, saturation="NO_SAT")]
    if call.name == "AddDeqRelu":
        before.insert(0, lanewise("Add", S32, 2))
        after.insert(1, with_scalar("Maxs", F32, 0))
    prepare, finish = chain(*before), chain(with_scalar("Muls", F32), *after)
    loop = Loop(call, F16, S32)

    def compute(unit: VectorUnit, *operands: Any) -> Any:
        mask: Mask = operands[-1]
        return finish(unit, prepare(unit, *operands[:-2], mask), operands[-2], mask)

    return entries.by_name(call, lambda core, given: loop.run(core, given, compute, _scale(core)))
