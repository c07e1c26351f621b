"""N-dimensional copies into the UB: up to five axes, each with its own strides and padding."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.machine import (
    Border,
    BorderAxis,
    BufferPointer,
    CopyLoop,
    CopyShape,
    Core,
)
from ascend_lang.emulator.numerics.elements import of_width
from ascend_lang.emulator.ops.copy.descriptor import MAX_GM_STRIDE, element_bytes, within
from ascend_lang.emulator.ops.overloads import Instruction, Table, VendorCall
from ascend_lang.hardware.dtypes import ElementType

table = Table("", CodeContext.SCALAR)

_AXES = range(5)
_MAX_FIELD = (1 << 20) - 1  # a size, or a stride in the UB
_MAX_PAD = 255
_UNSET_PAD = 0xFFFF  # in a `NdDmaConfig`: each axis has its own


class _Axis(NamedTuple):
    """In elements, as the call gives it."""

    source_stride: Any
    target_stride: Any
    size: Any
    left: Any
    right: Any


def _shape(axes: Sequence[_Axis], width: int, value: bytes | None) -> CopyShape | None:
    """The copy along these axes, innermost first. None if it is empty."""
    border, loops = [], []
    for number, axis in enumerate(axes):
        left, right = int(axis.left), int(axis.right)
        size = within(f"loopSize[{number}]", axis.size, _MAX_FIELD)
        if size == 0:
            if any(int(each.left) or int(each.right) for each in axes):
                within(f"loopSize[{number}]", size, _MAX_FIELD, lowest=1)
            return None
        if left + size + right == 1:
            continue  # its strides may be anything
        step = width * within(f"loopDstStride[{number}]", axis.target_stride, _MAX_FIELD)
        stride = axis.source_stride if size > 1 else 0
        source_step = width * within(f"loopSrcStride[{number}]", stride, MAX_GM_STRIDE)
        if step or source_step or left or right:  # else it only repeats the same work
            border.append(BorderAxis(left, size, right, step))
            loops.append(CopyLoop(size, step, source_step))
    row_bytes, loops = _merged(loops, width)
    rows = loops[0] if loops else CopyLoop(1, 0, 0)
    padding = Border(width, tuple(reversed(border)), value)
    # The outermost loop of one trip marks the copy as nested, whatever its rank.
    outer = tuple(reversed(loops[1:])) or (CopyLoop(1, 0, 0),)
    return CopyShape(rows.trips, row_bytes, rows.target_step, rows.source_step, padding, outer)


def _merged(loops: list[CopyLoop], row_bytes: int) -> tuple[int, list[CopyLoop]]:
    """The longest run that is contiguous on both sides, and the loops that remain around it."""
    kept = []
    for loop in loops:
        if loop.target_step == loop.source_step == row_bytes:
            row_bytes *= loop.trips
        elif loop.trips > 1:
            kept.append(loop)
    return row_bytes, kept


def _copy(
    core: Core,
    pointers: Sequence[BufferPointer],
    axes: Sequence[_Axis],
    element: ElementType,
    value: bytes | None,
) -> None:
    target, source = pointers
    if shape := _shape(axes, element.bytes, value):
        core.copy(target, source, shape)


@table.define(
    "AscendC::DataCopy",
    "<T, int dim = 0, NdDmaConfig config = kDefaultNdDmaConfig>"
    "(Local<T> dst, Global<T> src, Nd<T> params)",
)
def _copy_axes(call: VendorCall) -> Instruction:
    element, config = call.element(), call["config"]
    config = {} if isinstance(config, str) else config
    is_nearest = config.get("isNearestValueMode")
    common = [config.get(name, _UNSET_PAD) for name in ("loopLpSize", "loopRpSize")]
    if any(_MAX_PAD < pad != _UNSET_PAD for pad in common):
        call.refuse(f"cannot pad an axis by more than {_MAX_PAD} elements on one side")
    if element.is_wide and is_nearest:
        call.refuse("cannot pad a 64-bit type with its nearest value")
    if element.is_wide and any(pad not in (0, _UNSET_PAD) for pad in common):
        call.refuse("of a 64-bit type is not emulated with one padding for all axes", True)
    given = call.operands["params"].type
    if not isinstance(given, ctype.Struct):
        call.refuse("is not emulated with its NdDmaParams in braces; name their type", True)
    if call["dim"] not in (0, given.arguments[1]):
        call.refuse(f"has {call['dim']} axes, so it cannot take {given}")

    def run(core: Core, target: BufferPointer, source: BufferPointer, params: list[Any]) -> None:
        (source_strides, target_strides, sizes, *own), constant = params
        pads = [
            each if pad == _UNSET_PAD else [pad] * len(sizes)
            for pad, each in zip(common, own, strict=True)
        ]
        axes = list(map(_Axis, source_strides, target_strides, sizes, *pads))
        is_padded = any(axis.left or axis.right for axis in axes)
        value = element_bytes(constant, element) if is_padded and not is_nearest else None
        if value and element.is_wide and any(value):
            core.report(Fault("out-of-bounds", "a copy of a 64-bit type can only pad with 0"))
            value = bytes(element.bytes)
        _copy(core, (target, source), axes, element, value)

    return Instruction(run)


table.add(
    "AscendC::NdDmaDci asc_ndim_copy_dci", "()", Instruction(lambda core: core.discard_nd_cache())
)

# The C API leaves the strides and most of the padding in registers.

_C_TYPES = of_width(1, 2, 4)
_C_OPERANDS = (
    "(Ub<T> dst, Gm<T> src, "
    + "".join(f"uint32_t size{axis}, " for axis in _AXES)
    + "uint8_t left, uint8_t right, bool constant, {} cache)"
)


@table.define(
    " ".join(f"asc_set_ndim_loop{axis}_stride" for axis in _AXES),
    "(uint64_t dstStride, uint64_t srcStride)",
)
def _set_strides(call: VendorCall) -> Instruction:
    loop = call.name.split("_")[3]

    def run(core: Core, target_stride: Any, source_stride: Any) -> None:
        strides = {f"nd {loop} dst": int(target_stride), f"nd {loop} src": int(source_stride)}
        core.special.update(strides)

    return Instruction(run)


def _set_pad_counts(core: Core, counts: list[Any]) -> None:
    core.special["nd pads"] = int.from_bytes(bytes(map(int, counts)), "little")


table.add(
    "asc_set_ndim_pad_count", "(asc_ndim_pad_count_config& config)", Instruction(_set_pad_counts)
)


@table.define("asc_set_ndim_pad_value", "(T value)")
def _set_pad_value(call: VendorCall) -> Instruction:
    element = call.element(_C_TYPES)

    def run(core: Core, value: Any) -> None:
        core.special["nd pad value"] = int.from_bytes(element_bytes(value, element), "little")

    return Instruction(run)


@table.define(
    "asc_ndim_copy_gm2ub", *map(_C_OPERANDS.format, ("asc_load_l2_cache_mode", "uint8_t"))
)
def _copy_set_axes(call: VendorCall) -> Instruction:
    element = call.element(_C_TYPES)

    def run(core: Core, target: BufferPointer, source: BufferPointer, *operands: Any) -> None:
        *sizes, left, right, is_constant, _cache_mode = operands
        special = core.special
        pads = [left, right, *special.get("nd pads", 0).to_bytes(8, "little")]
        strides = [[special.get(f"nd loop{n} {side}", 0) for n in _AXES] for side in ("src", "dst")]
        axes = list(map(_Axis, *strides, sizes, pads[::2], pads[1::2]))
        value = special.get("nd pad value", 0).to_bytes(4, "little")[: element.bytes]
        _copy(core, (target, source), axes, element, value if is_constant else None)

    return Instruction(run)
