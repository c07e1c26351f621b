"""`Mmad`: C = A x B, or C plus that, as one product of numpy.

The order in which the cube adds is not documented. Here each call's sum is numpy's, in float32,
and is then added to C.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ascend_lang.emulator.machine import BufferPointer
from ascend_lang.emulator.numerics import floats, formats, hifloat8
from ascend_lang.emulator.numerics.elements import FP4, HIF8
from ascend_lang.emulator.ops.control import IEEE_FLOATS
from ascend_lang.emulator.ops.cube import l0_loads, unit
from ascend_lang.emulator.ops.cube.unit import (
    FRACTAL_BYTES,
    FRACTAL_ROWS,
    L0C_ROW_BYTES,
    BlockCore,
    Strided,
    Task,
    ceil_div,
    require,
)
from ascend_lang.emulator.ops.overloads import VendorCall
from ascend_lang.emulator.source import unsupported
from ascend_lang.emulator.values import POISON, Array, Bytes, Taint
from ascend_lang.hardware.dtypes import BF16, E4M3, E5M2, F16, F32, S8, S32, ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.hardware.target import Memory

table = unit.CubeTable()

HF32 = ElementType("hfloat32", "hf32", "float", F32.numpy)  # float, with 10 bits after the point

_FP8 = (E4M3, E5M2)
_PLAIN_KINDS = ((S8,), (F16,), (BF16,), (F32,), _FP8, (HIF8,))  # A and B are of one of these
_SCALED_KINDS = (_FP8, FP4)
_LARGEST_SIDE = 4095
_SCALE_GROUP = 32  # the elements along K that share a scale
_L0C_FRACTAL_BYTES = FRACTAL_ROWS * L0C_ROW_BYTES
_REST = (
    "uint16_t m, uint16_t k, uint16_t n, uint8_t unitFlag, bool disableGemv, bool fromBias, "
    "bool fromZero)"
)
_POINTERS = "<C, A, B>(L0c<C> c, L0a<A> a, L0b<B> b, "
_TENSORS = "<C, A, B>(Local<C> c, Local<A> a, Local<B> b, "

table.setter("asc_enable_hf32", "", hf32=1)
table.setter("asc_disable_hf32 asc_set_fp32_mode", "", hf32=0)
table.setter("asc_enable_hf32_trans", "uint32_t hf32TiesAway")
table.setter("asc_set_mmad_direction_m asc_set_mmad_direction_n", "")  # they change only speed


@table.calls("asc_set_hf32_round_mode", "(asc_hf32_round_mode mode)")
def _set_rounding(call: VendorCall) -> Callable[..., None]:
    ties_away = int(call.constant("mode") != "NEAREST_EVEN")
    return lambda core, _: core.special.update(hf32TiesAway=ties_away)


def unit_flags(where: Strided, mode: int) -> unit.UnitFlags | None:
    require(mode in (0, 2, 3), f"unitFlag must be 0, 2 or 3, not {mode}")
    return unit.UnitFlags(where, hands_on=mode == 3) if mode else None


@table.calls("asc_mmad asc_mmad_mx", _POINTERS + _REST)
@table.calls("__Mmad __MmadMx", _TENSORS + _REST, _TENSORS + "Local<void> bias, " + _REST)
def _product(call: VendorCall) -> Callable[..., None]:
    result, left, right = (call.element(of=name) for name in "CAB")
    is_scaled = "mx" in call.name.lower() or (call.name == "__Mmad" and left in FP4)
    kinds = _SCALED_KINDS if is_scaled else _PLAIN_KINDS
    if not any({left, right} <= {*kind} for kind in kinds):
        listed = ", ".join(" or ".join(each.c_name for each in kind) for kind in kinds)
        call.refuse(f"cannot multiply {left.c_name} by {right.c_name}; both must be {listed}")
    if result is not (wanted := S32 if left is S8 else F32):
        call.refuse(f"of {left.c_name} adds into {wanted.c_name}, not {result.c_name}")

    def run(
        core: BlockCore, c: BufferPointer, a: BufferPointer, b: BufferPointer, *given: Any
    ) -> None:
        m, k, n, mode, disables_gemv, from_bias, from_zero = map(int, given[-7:])
        if not (m and k and n):
            return
        if address := int(c.address) >> 32:  # the C API puts the bias's address above C's
            c = c.moved(-(address << 32))
        height = ceil_div(m, FRACTAL_ROWS) * FRACTAL_ROWS
        strip = height * L0C_ROW_BYTES
        where = Strided(c, ((ceil_div(n, FRACTAL_ROWS), strip),), strip)
        element = HF32 if left is F32 and core.special.get("hf32") else left
        if not (task := core.product(m, k, n, element, unit_flags(where, mode))):
            return
        require(max(m, k, n) <= _LARGEST_SIDE, f"a product is {m} x {k} x {n}; 4095 is the most")
        require(
            not (is_scaled and k % 64), f"a scaled product's k must be a multiple of 64, not {k}"
        )
        for pointer, role, memory in (
            (c, "C", Memory.L0C),
            (a, "A", Memory.L0A),
            (b, "B", Memory.L0B),
        ):
            unit.require_in(pointer, f"the {role} of a product", memory)
        is_row = m == 1 and not disables_gemv
        if is_row and is_scaled:
            raise unsupported("a scaled product of one row; set disableGemv", core.at)
        x, rows = _operand(core, task, a, left, (m, k), is_scaled, is_row)
        y, columns = _operand(core, task, b, right, (n, k), is_scaled, False)
        # Strip by strip, as L0C holds it. BLAS also keeps products this small on one thread, and
        # its threads would take far longer to start than to work on a busy machine.
        total = x @ _in_strips(y).swapaxes(1, 2)
        addends = []
        if from_bias and not from_zero:
            bias = given[0] if len(given) > 7 else core.pointer_into(Memory.BT, address)
            unit.require_in(bias, "the bias of a product", Memory.BT)
            data, taint = task.read(Strided(bias, ((n, result.bytes),), result.bytes))
            addends.append(_in_strips(np.ascontiguousarray(data).view(result.numpy)).swapaxes(1, 2))
            total += addends[0]
            columns = _highest(columns, None if taint is None else taint.max(-1))
        data, shadow = task.update(where, _L0C_FRACTAL_BYTES)
        adds = not (from_zero or from_bias)
        if core.watch and result.is_float:
            before = data.view(result.numpy).reshape(len(total), -1, FRACTAL_ROWS)[:, :m].copy()
            addends += [before] * adds
        _store(core, data.view(result.numpy), total, adds)
        _mark(task, data, shadow, (m, n), rows, columns, adds)
        if core.watch and result.is_float:
            strips = data.view(result.numpy).reshape(len(total), -1, FRACTAL_ROWS)[:, :m]
            marks = shadow.reshape(len(total), -1, FRACTAL_ROWS, result.bytes)[:, :m]
            factors = [x[None, :, None], _in_strips(y)[:, None], *addends]
            taint = core.watch.marked(core, "a product", strips, marks.max(-1), factors)
            marks[...] = 0 if taint is None else taint[..., None]

    return run


def _operand(
    core: BlockCore,
    task: Task,
    start: BufferPointer,
    element: ElementType,
    shape: tuple[int, int],
    is_scaled: bool,
    is_row: bool,
) -> tuple[Array, Taint]:
    """A as M x K or B as N x K, in a type that holds their products, and each row's taint."""
    rows, k = shape
    size, fractals = k // 2 if element in FP4 else k * element.bytes, ceil_div(rows, FRACTAL_ROWS)
    if is_row:  # its elements lie side by side
        data, taint = task.read(Strided(start, ((1, 0),), size))
    else:
        strip = fractals * FRACTAL_BYTES
        align = FRACTAL_BYTES * (2 if is_scaled and element in _FP8 else 1)
        found = task.read(Strided(start, ((ceil_div(size, BLOCK_BYTES), strip),), strip), align)
        data, taint = found.rearranged(lambda strips: unit.transposed(strips)[:rows, :size])
    values, taint = _decoded(core, data, element), None if taint is None else taint.max(-1)
    if not is_scaled:
        return values, taint
    step = k // _SCALE_GROUP * FRACTAL_ROWS
    found = task.read(Strided(l0_loads.scales_of(core, start), ((fractals, step),), step))
    exponents, unknown = found.rearranged(
        lambda blocks: unit.transposed(blocks.reshape(fractals, -1, BLOCK_BYTES), 2).reshape(
            fractals * FRACTAL_ROWS, -1
        )[:rows]
    )
    # In float64, since a scale alone may leave float32's range where the product does not.
    scales = np.where(exponents == 255, np.nan, np.ldexp(1.0, exponents.astype(np.int32) - 127))
    scaled = values.reshape(rows, -1, _SCALE_GROUP) * scales[..., None]
    return scaled.reshape(rows, k), _highest(taint, None if unknown is None else unknown.max(-1))


def _decoded(core: BlockCore, data: Bytes, element: ElementType) -> Array:
    if element in FP4:
        return _fp4_values(element).take(unit.unpacked(data))
    if element is HIF8:
        return hifloat8.decode(data)
    values = data.view(element.numpy)
    if element is S8:
        return values.astype(np.float64)  # exact, and many times faster than numpy's integers
    if element is F32 and core.special.get("hf32"):
        rounding = "CAST_ROUND" if core.special.get("hf32TiesAway") else "CAST_RINT"
        return floats.round_to_grid(values, 10, -126, rounding).astype(np.float32)
    return floats.widen(values, element)


@cache
def _fp4_values(element: ElementType) -> Array:
    return formats.convert(formats.Conversion(element, F32), np.arange(16, dtype=np.uint8))


def _in_strips(columns: Array) -> Array:
    """A row for each column of C, as [strip, column, item], with zeros to fill the last strip."""
    if missing := -len(columns) % FRACTAL_ROWS:
        columns = np.pad(columns, ((0, missing), (0, 0)))
    return columns.reshape(-1, FRACTAL_ROWS, columns.shape[1])


def _highest(first: Taint, second: Taint) -> Taint:
    return first if second is None else second if first is None else np.maximum(first, second)


def _store(core: BlockCore, strips: Array, total: Array, adds: bool) -> None:
    """Put a sum, as [strip, row, column], into L0C. Integers saturate, and floats if CTRL says."""
    is_float = strips.dtype == np.float32
    new = (total.astype(np.float32, copy=False) if is_float else total).reshape(len(total), -1)
    used = strips[:, : new.shape[1]]
    if not is_float:
        used[...] = np.clip(new + used if adds else new, S32.lowest, S32.highest)
        return
    if adds:
        used += new
    else:
        used[...] = new
    # The sum of squares is the quickest way to see that every element is finite.
    if not core.control & IEEE_FLOATS and not np.vdot(used, used) < np.inf:
        used[...] = floats.saturate(used, F32)


def _mark(
    task: Task,
    data: Bytes,
    shadow: Bytes,
    shape: tuple[int, int],
    rows: Taint,
    columns: Taint,
    adds: bool,
) -> None:
    """An element of C is undefined if its row of A or its column of B is, or if it is padding."""
    m, n = shape
    if not adds:
        shadow[...] = 0
    if rows is None and columns is None and not (m % FRACTAL_ROWS or n % FRACTAL_ROWS):
        return
    strips = shadow.reshape(len(shadow), -1, L0C_ROW_BYTES)
    if rows is not None and rows.any():
        np.maximum(strips[:, :m], rows[:, None], out=strips[:, :m])
    if columns is not None and columns.any():
        by_strip = unit.padded(columns, FRACTAL_ROWS).repeat(4).reshape(-1, 1, L0C_ROW_BYTES)
        np.maximum(strips, by_strip, out=strips)
    padding = task.undefined("the rest of a product's last fractals, past its m or its n")
    for array, value in (data, POISON), (shadow, padding):
        strips = array.reshape(len(array), -1, L0C_ROW_BYTES)
        strips[:, m:] = strips[-1, :, 4 * (n % FRACTAL_ROWS or FRACTAL_ROWS) :] = value
