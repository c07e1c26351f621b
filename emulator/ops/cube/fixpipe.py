"""The fixpipe copies a matrix out of L0C, and scales, casts and lays it out on the way."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import BufferPointer
from ascend_lang.emulator.numerics import floats, hifloat8
from ascend_lang.emulator.numerics.elements import HIF8
from ascend_lang.emulator.ops import vendor
from ascend_lang.emulator.ops.control import FP8_KEEPS_NAN, IEEE_FLOATS
from ascend_lang.emulator.ops.copy.descriptor import within
from ascend_lang.emulator.ops.cube import products, unit
from ascend_lang.emulator.ops.cube.unit import (
    FRACTAL_ROWS,
    L0C_ROW_BYTES,
    BlockCore,
    Strided,
    Task,
    Tracked,
    ceil_div,
    require,
)
from ascend_lang.emulator.ops.overloads import VendorCall
from ascend_lang.emulator.source import unsupported
from ascend_lang.emulator.values import Array
from ascend_lang.hardware.dtypes import BF16, E4M3, F16, F32, S8, S32, U8, ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.hardware.target import Memory

table = unit.CubeTable()


class _Mode(NamedTuple):
    source: ElementType
    targets: tuple[ElementType, ...]


# Each but the first two multiplies by a scale. With a V before its name, each column has its own.
_CASTS = {"F322F16": _Mode(F32, (F16,)), "F322BF16": _Mode(F32, (BF16,))}
_MODES = _CASTS | {
    "DEQF16": _Mode(S32, (F16,)),
    "REQ8": _Mode(S32, (S8, U8)),
    "QS322BF16_PRE": _Mode(S32, (BF16,)),
    "QF322B8_PRE": _Mode(F32, (S8, U8)),
    "QF322FP8_PRE": _Mode(F32, (E4M3,)),
    "QF322HIF8_PRE": _Mode(F32, (HIF8,)),
    "QF322F16_PRE": _Mode(F32, (F16,)),
    "QF322BF16_PRE": _Mode(F32, (BF16,)),
    "QF322F32_PRE": _Mode(F32, (F32,)),
}
_MODE_NAMES = {number: name for name, number in vendor.ENUMS["QuantMode_t"].members.items()}
_SCALE_BITS = 0xFFFF_E000  # a float with 10 bits after the point
_SCALES_UNIT = 128  # bytes, of the address of the scales in the fixpipe buffer

_SIZES = "uint16_t n, uint16_t m, uint32_t dstStride, uint16_t srcStride, "
_UNEMULATED = [
    "clip",
    "quantPost",
    "reluPost",
    "clipPost",
    "eltwise",
    "antiQuant",
    "padsC0",
    "broadcasts",
]
_OLDER = (
    "uint8_t clip, uint8_t unitFlag, uint64_t quant, uint8_t relu, bool splits, bool toRows, "
    "uint64_t quantPost, uint8_t reluPost, bool clipPost, uint8_t eltwise, bool antiQuant, "
    "bool padsC0, bool broadcasts, bool toColumns)"
)
_NEWER = (
    "asc_unit_flag_mode unitFlag, QuantMode_t quant, asc_relu_pre_mode relu, bool splits, "
    "bool toRows, bool toColumns, bool clip)"
)
_OWN = (
    "uint8_t dual, bool subBlock, uint8_t unitFlag, QuantMode_t quant, uint8_t relu, bool splits, "
    "bool toRows, bool toColumns)"
)

table.setter(
    "asc_set_l0c2gm_nz2nd asc_set_l0c_copy_nz_para",
    "uint16_t fixpipeCount, uint16_t fixpipeSrcStep, uint32_t fixpipeDstStep",
)
table.setter("asc_set_l0c_copy_prequant", "uint64_t deqScalar")
table.setter("__set_fixpipe_rows", "uint16_t srcNzC0Stride")


@table.calls("asc_set_l0c2gm_config", "(uint64_t relu, uint64_t scales, bool clearsUnitFlags)")
def _configure(call: VendorCall) -> Callable[..., None]:
    def run(core: BlockCore, _: Any, scales: Any, clears: Any) -> None:
        core.special["scales"] = (int(scales) & 0xFF) * _SCALES_UNIT
        if clears:
            core.clear_unit_flags()

    return run


@table.calls("__set_fixpipe_scale", "(QuantMode_t quant, uint64_t scale)")
def _set_scale(call: VendorCall) -> Callable[..., None]:
    """Only the modes with one scale read it, so the others may leave it unset."""

    def run(core: BlockCore, mode: Any, scale: Any) -> None:
        if _MODE_NAMES.get(int(mode)) in _MODES.keys() - _CASTS.keys():
            core.special["deqScalar"] = int(scale)

    return run


def _forms(holder: str, *rests: str) -> list[str]:
    source = "Local" if holder in ("Local", "Global") else "L0c"
    templates = "<bool isToUB, T, U>" if source == "Local" else "<T, U>"
    return [f"{templates}({holder}<T> dst, {source}<U> src, {_SIZES}{rest}" for rest in rests]


@table.calls(
    "asc_copy_l0c2gm",
    *_forms("Gm", f"uint8_t cache, {_OLDER}", f"asc_store_l2_cache_mode cache, {_NEWER}"),
)
@table.calls(
    "asc_copy_l0c2l1", *_forms("L1", _OLDER.replace(", bool broadcasts, bool toColumns", ""))
)
@table.calls(
    "asc_copy_l0c2ub",
    *_forms(
        "Ub",
        f"uint8_t dual, bool subBlock, {_OLDER}",
        f"bool subBlock, asc_dual_dst_mode dual, {_NEWER}",
    ),
)
@table.calls("__Fixpipe", *_forms("Local", _OWN), *_forms("Global", _OWN))
def _fixpipe(call: VendorCall) -> Callable[..., None]:
    element, accumulator = call.element(), call.element((F32, S32), of="U")
    names = list(call.operands)[2:]

    def run(core: BlockCore, target: BufferPointer, source: BufferPointer, *given: Any) -> None:
        p = SimpleNamespace(
            **{"dual": 0, "subBlock": 0, "toColumns": 0}
            | dict(zip(names, map(int, given), strict=True))
        )
        if any(getattr(p, name, 0) for name in _UNEMULATED) or p.relu > 1:
            raise unsupported("the fixpipe's later stages, and its other kinds of ReLU", core.at)
        count, source_step, target_step = 1, 0, 0
        if p.toRows or p.toColumns:
            count, source_step, target_step = (
                unit.setting(core, f"fixpipe{name}", "SetFixpipeNz2ndFlag or asc_set_l0c2gm_nz2nd")
                for name in ("Count", "SrcStep", "DstStep")
            )
        if not (count and within("nSize", p.n, 4095) and p.m):
            return
        row_step = core.special.get("srcNzC0Stride", 1) if p.toColumns else 1
        steps = (count, source_step), (ceil_div(p.n, FRACTAL_ROWS), p.srcStride), (p.m, row_step)
        where = Strided(
            source, tuple((n, step * L0C_ROW_BYTES) for n, step in steps), L0C_ROW_BYTES
        )
        unit.require_in(source, "the fixpipe's source", Memory.L0C)
        if not (task := core.transfer(target, source, products.unit_flags(where, p.unitFlag))):
            return
        is_to_ub = target.buffer.memory is Memory.UB
        reason = f"for a destination in {target.buffer.memory}, isToUB must be {is_to_ub:d}"
        require(call.arguments.get("isToUB", is_to_ub) == is_to_ub, reason, "set its FixpipeConfig")
        _check(p, target.buffer.memory, element)
        matrices = task.read(where).rearranged(
            lambda strips: unit.transposed(strips.reshape(*strips.shape[:2], -1), L0C_ROW_BYTES)[
                ..., : p.n * accumulator.bytes
            ]
        )
        value = _converted(core, task, matrices, p, accumulator, element)
        for sub_block, part in _shares(value, p):
            _write(task, target, part, p, element.bytes, target_step, sub_block)

    return run


def _check(p: SimpleNamespace, memory: Memory, element: ElementType) -> None:
    keeps_nz = not (p.toRows or p.toColumns)
    require(not (p.toRows and p.toColumns), "the fixpipe cannot write both rows and columns")
    if p.splits:
        holds = keeps_nz and element is F32 and memory is Memory.GM and not p.unitFlag
        require(holds, "a channel split is only for float in NZ, to GM, with no unitFlag")
    if keeps_nz:
        multiple = FRACTAL_ROWS // 2 if p.splits else FRACTAL_ROWS
        require(p.n % multiple == 0, f"for NZ, nSize must be a multiple of {multiple}, not {p.n}")
    if p.dual and memory is Memory.UB:
        require(
            p.dual < 3 and not p.toColumns, "only rows or NZ can be halved, by dualDstCtl 1 or 2"
        )
        require(
            not (p.quant or p.relu),
            "the fixpipe cannot cast, scale or apply ReLU while it writes to both UBs",
            "write each half with a call of its own, and choose its UB with subBlockId",
        )
        name, size, multiple = ("mSize", p.m, 2) if p.dual == 1 else ("nSize", p.n, 32)
        require(
            size % multiple == 0,
            f"to be halved, {name} must be a multiple of {multiple}, not {size}",
        )
    else:
        p.dual = 0


def _converted(
    core: BlockCore,
    task: Task,
    matrices: Tracked,
    p: SimpleNamespace,
    source: ElementType,
    target: ElementType,
) -> Tracked:
    name = _MODE_NAMES.get(p.quant, str(p.quant))
    mode = _MODES.get(name.removeprefix("V")) if p.quant else _Mode(source, (source,))
    if mode is None:
        raise unsupported(f"the fixpipe's quantPre {name}", core.at)
    if mode.source is not source or target not in mode.targets:
        fitting = [
            x for x, each in _MODES.items() if each.source is source and target in each.targets
        ]
        reason = f"quantPre {name} does not turn {source.c_name} into {target.c_name}"
        raise Fault("assert", reason, remedy=f"use {' or '.join(fitting)}" if fitting else None)
    values, taint = matrices.data.view(source.numpy), matrices.taint
    if taint is not None:
        taint = taint.reshape(*values.shape, -1).max(-1)
    if p.relu:
        values = np.maximum(values, 0)
    if p.quant and name not in _CASTS:
        if name.startswith("V"):
            start = core.pointer_into(Memory.FB, unit.setting(core, "scales", "SetFixPipeConfig"))
            data, unknown = task.read(Strided(start, ((p.n, 8),), 8))
            words = np.ascontiguousarray(data).view(np.uint64).ravel()
            if unknown is not None:
                own = np.zeros(values.shape, np.uint8) if taint is None else taint
                taint = np.maximum(own, unknown.max(-1))
        else:
            words = np.array([unit.setting(core, "deqScalar", "SetFixpipePreQuantFlag")], np.uint64)
        values = values.astype(np.float32) * (words & _SCALE_BITS).astype(np.uint32).view(
            np.float32
        )
        if target is HIF8:
            values = hifloat8.encode(values, saturates=not core.control & IEEE_FLOATS)
        elif target.is_integer:
            values = _to_bytes(values, words)
    if p.quant and target.is_float:
        if not core.control & IEEE_FLOATS:
            keeps_nan = target is E4M3 and bool(core.control & FP8_KEEPS_NAN)
            values = floats.saturate(values, target, keeps_nan)
        values = floats.narrow(values, target)
        if core.watch:
            given = [matrices.data.view(source.numpy)]
            taint = core.watch.marked(core, f"the cast to {target.c_name}", values, taint, given)
    return Tracked(values.view(np.uint8), None if taint is None else taint.repeat(target.bytes, -1))


def _to_bytes(values: Array, words: Array) -> Array:
    """A scale's word also has a 9-bit offset, and a bit that says whether the result is signed."""
    offsets = ((words >> 37 & 0x1FF).astype(np.int16) ^ 256) - 256
    lowest = np.where(words >> 46 & 1, -128, 0)
    whole = np.rint(np.clip(np.nan_to_num(values), -256, 255)).astype(np.int16) + offsets
    return np.clip(whole, lowest, lowest + 255).astype(np.uint8)


def _shares(value: Tracked, p: SimpleNamespace) -> list[tuple[int, Tracked]]:
    """What each UB gets: all of it, or a half of the rows or of the columns."""
    if not p.dual:
        return [(p.subBlock, value)]
    taints = (None, None) if value.taint is None else np.split(value.taint, 2, p.dual)
    return list(enumerate(map(Tracked, np.split(value.data, 2, p.dual), taints)))


def _write(
    task: Task,
    target: BufferPointer,
    value: Tracked,
    p: SimpleNamespace,
    width: int,
    matrix_step: int,
    sub_block: int,
) -> None:
    """`value` is [matrix, row, byte]. The strides are in elements."""
    pitch = p.dstStride * width
    if p.toRows or p.toColumns:
        value = (
            value.rearranged(lambda each: unit.transposed(each, width)) if p.toColumns else value
        )
        count, lines, size = value.data.shape
        if target.buffer.memory is not Memory.GM:
            reason = f"on the chip, the fixpipe's lines must be multiples of 32 bytes, not {size}"
            require(size % BLOCK_BYTES == 0, reason, "round nSize up, or mSize for columns")
        where = Strided(target, ((count, matrix_step * width), (lines, pitch)), size)
        task.write(where, value, sub_block)
        return
    # A strip has 16 columns, but 32 of bytes and 8 with a channel split. 16 bytes may be left over.
    strip = BLOCK_BYTES if width == 1 or p.splits else FRACTAL_ROWS * width
    _, rows, size = value.data.shape
    strips, left_over = divmod(size, strip)
    if strips:
        whole = value.rearranged(lambda each: unit.transposed(each[..., : size - left_over], strip))
        task.write(Strided(target, ((strips, pitch),), rows * strip), whole, sub_block)
    if left_over:
        last = value.rearranged(lambda each: each[..., -left_over:])
        task.write(Strided(target.moved(strips * pitch), (), rows * left_over), last, sub_block)
