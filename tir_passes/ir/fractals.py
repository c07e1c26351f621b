"""How the cube core's memories hold a matrix, and how much of one each operation touches.

A matrix is cut into *panels* of 32 bytes' worth of columns, or of 16 columns in L0C. The panels lie
one after another, each with all its rows. The vendor calls this layout NZ, and 16 rows of a panel a
*fractal*. Once tiles are padded, a buffer's shape says how many rows a panel has.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tvm import ir

from ascend_lang.errors import KernelError
from ascend_lang.hardware.dtypes import U8, ElementType
from ascend_lang.hardware.target import Memory
from ascend_lang.tir_passes.ir.buffers import memory_of, region_of, static_shape
from ascend_lang.tir_passes.ir.ops.cube import CubeOp, Product, Transfer
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.values import as_index, element_type, known_int

FRACTAL_ROWS = 16
OPERAND_MEMORIES = (Memory.L0A, Memory.L0B)


class Span(NamedTuple):
    start: ir.Expr
    count: ir.Expr


def matrix_of(tile: ir.TensorRegion) -> tuple[Span, Span]:
    """The rows and the columns of a slice."""
    spans = [Span(axis.min, axis.extent) for axis in tile.region]
    rows, columns = [Span(as_index(0), as_index(1)), *spans][-2:]
    return rows, columns


def with_matrix(tile: ir.TensorRegion, rows: Sequence[Any], columns: Sequence[Any]) -> Any:
    """Another slice of the same matrix, given a start and a count for each axis."""
    leading = [(axis.min, axis.extent) for axis in list(tile.region)[:-2]]
    axes = [*leading, rows, columns][-len(tile.region) :]
    return region_of(tile.source, *zip(*axes, strict=True))


def matrix_shape(buffer: ir.Var) -> tuple[int, int]:
    rows, columns = (1, *static_shape(buffer))[-2:]
    return rows, columns


def panel_width(buffer: ir.Var) -> int:
    return FRACTAL_ROWS if memory_of(buffer) is Memory.L0C else element_type(buffer).per_block


def square(buffer: ir.Var) -> int:
    """The side of the least square of whole fractals. Only such squares can be transposed."""
    return max(FRACTAL_ROWS, panel_width(buffer))


def fractal_offset(tile: ir.TensorRegion) -> ir.Expr:
    """Elements from the start of its buffer to a slice that starts on a panel."""
    shape, (rows, columns) = static_shape(tile.source), matrix_of(tile)
    offset = columns.start * matrix_shape(tile.source)[0] + rows.start * panel_width(tile.source)
    for k, axis in enumerate(list(tile.region)[:-2]):
        offset = offset + axis.min * math.prod(shape[k + 1 :])
    return offset


def round_up(count: Any, step: int) -> Any:
    return (count + (step - 1)) // step * step


def units(op: CubeOp, tile: ir.TensorRegion) -> tuple[int, int]:
    """The least rows and columns of an on-chip operand that `op` can address by themselves."""
    if isinstance(op, Transfer) and op.block_scales is not None and tile.same_as(op.block_scales):
        return 1, FRACTAL_ROWS
    is_load = isinstance(op, Transfer) and op.route[1] in OPERAND_MEMORIES
    if isinstance(op, Transfer) and is_load and op.transpose:
        return square(tile.source), square(tile.source)
    return FRACTAL_ROWS if is_load or isinstance(op, Product) else 1, panel_width(tile.source)


def product_shape(op: Product) -> list[int]:
    """M and N of one instruction. These also tell it how tall the panels of its operands are."""
    sizes = []
    for (_, count), operand in zip(matrix_of(op.dst), (op.a, op.b), strict=True):
        rows, known = matrix_shape(operand.source)[0], known_int(count)
        sizes.append(known if known and round_up(known, FRACTAL_ROWS) == rows else rows)
    return sizes


def reach(op: CubeOp, tile: ir.TensorRegion) -> ir.TensorRegion:
    """All that `op` touches of an on-chip operand: whole fractals, and all rows of those in L0."""
    (rows, columns), (height, width) = matrix_of(tile), units(op, tile)
    counts = [round_up(rows.count, height), round_up(columns.count, width)]
    if isinstance(op, Product) and memory_of(tile.source) is Memory.L0C:
        counts = [matrix_shape(operand.source)[0] for operand in (op.a, op.b)]
    elif isinstance(op, Product):
        counts[0] = matrix_shape(tile.source)[0]
    return with_matrix(tile, (rows.start, counts[0]), (columns.start, counts[1]))


def values_per_element(element: ElementType) -> int:
    """An operand of plain bytes holds pairs of 4-bit floats, since the cube has no uint8."""
    return 2 if element is U8 else 1


def out_of_reach(tile: ir.Var, where: Any) -> KernelError:
    """The error for a use of a cube's tile by anything but the cube's own operations."""
    message = f"`{tile.name}` is in {memory_of(tile)}, which only T.copy and T.gemm can access"
    hint = "work on the data in a T.alloc_shared tile, and copy that to L1"
    if memory_of(tile) is Memory.L0C:
        hint = "copy it to a T.alloc_shared tile, and work on that"
    return error_at(where, "misplaced", message, help=hint)
