"""Explicit conversions, such as `__float2half_rn`, and the reinterpretation of bits."""

import operator
from functools import partial
from typing import Any

import numpy as np

from ascend_lang.emulator.execution.simt.block import ThreadBlock
from ascend_lang.emulator.execution.simt.calls.maths import elementwise
from ascend_lang.emulator.execution.simt.lanes import Lanes, bits_of
from ascend_lang.emulator.execution.simt.numbers import in_float32
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.numerics import floats
from ascend_lang.emulator.numerics.formats import ROUNDING_SUFFIXES, Conversion, convert
from ascend_lang.emulator.ops import control, vendor
from ascend_lang.emulator.ops.overloads import Instruction, Table, VendorCall
from ascend_lang.emulator.values import join
from ascend_lang.hardware.dtypes import BF16, E4M3, E5M2, F16, F32, HIF8, S32, S64, U16, U32, U64

table = Table("", CodeContext.SIMT)

_FLOATS = {"float": F32, "half": F16, "bfloat16": BF16}
_TYPES = _FLOATS | {"int": S32, "uint": U32, "ll": S64, "ull": U64}
_ROUNDINGS = {suffix: mode for suffix, mode in ROUNDING_SUFFIXES.items() if mode != "CAST_ODD"}
_WITH_SAT_FORMS = ("float2half", "float2bfloat16", "bfloat162half", "int2half", "uint2half")
_SAME_BITS = {
    "__int_as_float": (S32, F32),
    "__uint_as_float": (U32, F32),
    "__float_as_int": (F32, S32),
    "__float_as_uint": (F32, U32),
    "__ushort_as_half": (U16, F16),
    "__ushort_as_bfloat16": (U16, BF16),
}


def _conversions() -> dict[str, Conversion]:
    found = {
        "__half2float": Conversion(F16, F32),
        "__bfloat162float": Conversion(BF16, F32),
        "__float2half": Conversion(F32, F16),
        "__float2bfloat16": Conversion(F32, BF16),
        "__float2half_ro": Conversion(F32, F16, "CAST_ODD"),
        "__float2half_ro_sat": Conversion(F32, F16, "CAST_ODD", saturate=True),
    }
    for have, source in _TYPES.items():
        for want, target in _TYPES.items():
            pair = f"{have}2{want}"
            if (f"__{pair}" in found and target is F32) or not (source.is_float or target.is_float):
                continue
            for suffix, rounding in _ROUNDINGS.items():
                found[f"__{pair}{suffix}"] = Conversion(source, target, rounding)
                if pair in _WITH_SAT_FORMS:
                    found[f"__{pair}{suffix}_sat"] = Conversion(source, target, rounding, True)
    return found


def _converting(wanted: Conversion) -> Instruction:
    if wanted.source is wanted.target:
        return elementwise(in_float32(floats.TO_INTEGRAL[wanted.rounding]))
    if wanted.target.is_integer or wanted.target is F32:
        return elementwise(partial(convert, wanted._replace(saturate=wanted.target.is_integer)))
    return Instruction(lambda block, x: Lanes(_under_control(block, wanted, x.data), x.taint))


def _under_control(block: ThreadBlock, wanted: Conversion, data: Any) -> Any:
    """The CTRL register may overrule what a call says about saturation."""
    saturate = control.cast_saturates(block.host.control, wanted.target, wanted.saturate)
    return convert(wanted._replace(saturate=saturate), data)


for _name, _wanted in _conversions().items():
    _signature = f"({_wanted.source.c_name} x) -> {_wanted.target.c_name}"
    table.add(_name, _signature, _converting(_wanted))
for _name, (_source, _target) in _SAME_BITS.items():
    _view = elementwise(operator.methodcaller("view", _target.numpy))
    table.add(_name, f"({_source.c_name} x) -> {_target.c_name}", _view)
for _vector in (v for v in vendor.SHORT_VECTORS if v not in vendor.PAIRS_OF_FP8.values()):
    _name = "make_" + _vector.name.replace("x2_t", "2")  # as in `make_bfloat162`
    _parts = ", ".join(f"{part.type} {part.name}" for part in _vector.fields)
    table.add(_name, f"({_parts}) -> {_vector}", Instruction(lambda block, *parts: parts))


@table.define(
    "__asc_cvt_float2_to_fp8x2",
    "(float2 x, __asc_saturation_t saturate, __asc_fp8_interpretation_t format) -> uint16_t",
)
def _to_fp8_pair(call: VendorCall) -> Instruction:
    target = E4M3 if call.constant("format") == "__ASC_E4M3" else E5M2
    wanted = Conversion(F32, target, saturate=call.constant("saturate") == "__ASC_SATFINITE")

    def run(block: ThreadBlock, pair: tuple[Lanes, Lanes], *modes: Lanes) -> Lanes:
        low, high = (bits_of(_under_control(block, wanted, x.data)).astype(np.uint16) for x in pair)
        return Lanes(low | high << 8, join(pair[0].taint, pair[1].taint))

    return Instruction(run)


def _converting_pairs(wanted: Conversion) -> Instruction:
    def run(block: ThreadBlock, pair: tuple[Lanes, Lanes]) -> tuple[Lanes, ...]:
        if wanted.target is not HIF8:
            return tuple(Lanes(convert(wanted, x.data), x.taint) for x in pair)
        return tuple(Lanes(_under_control(block, wanted, x.data), x.taint) for x in pair)

    return Instruction(run)


for _wide, _pair in ((F32, "float2"), (F16, "half2")):
    table.add(
        f"__hif822{_pair}",
        f"(hifloat8x2_t x) -> {_pair}",
        _converting_pairs(Conversion(HIF8, _wide)),
    )
    for _suffix, _rounding in (("_rna", "CAST_ROUND"), ("_rh", "CAST_HYBRID")):
        for _sat in ("", "_sat"):
            _run = _converting_pairs(Conversion(_wide, HIF8, _rounding, bool(_sat)))
            table.add(f"__{_pair}2hif82{_suffix}{_sat}", f"({_pair} x) -> hifloat8x2_t", _run)
for _name, _source in (("e4m3", E4M3), ("e5m2", E5M2)):
    _run = _converting_pairs(Conversion(_source, F32))
    table.add(f"__{_name}x22float2", f"(float8_{_name}x2_t x) -> float2", _run)
