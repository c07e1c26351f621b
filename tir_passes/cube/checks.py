"""Refuses slices that the cube's instructions cannot address.

Needs: products that are one instruction each.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from tvm import ir, tirx

from ascend_lang.hardware.target import Memory
from ascend_lang.tir_passes.analysis import boxes
from ascend_lang.tir_passes.analysis.accesses import Access
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.overlap import ANY_DISTANCE, may_overlap
from ascend_lang.tir_passes.analysis.walk import scalar_statements
from ascend_lang.tir_passes.ir import fractals
from ascend_lang.tir_passes.ir.buffers import is_cube_tile, memory_of
from ascend_lang.tir_passes.ir.fractals import FRACTAL_ROWS, Span, matrix_of, matrix_shape
from ascend_lang.tir_passes.ir.ops.cube import (
    CubeOp,
    MatrixFill,
    Product,
    Transfer,
    cube_op,
    cube_ops_in,
)
from ascend_lang.tir_passes.ir.regions import block_loop
from ascend_lang.tir_passes.ir.spans import error_at, locations
from ascend_lang.tir_passes.ir.traverse import same
from ascend_lang.tir_passes.ir.values import known_int
from ascend_lang.tir_passes.options import Options

_AXES = ("row", "column")
_MOST_STEPS = 255  # fractals along each axis, in one load into L0


def check_slices(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    if not cube_ops_in(func.body):
        return func
    writes: dict[ir.Var, list[tuple[CubeOp, Access]]] = defaultdict(list)
    for stmt, facts, _ in scalar_statements(func.body, Facts.of_kernel(func)):
        if (op := cube_op(stmt)) is None:
            continue
        if isinstance(op, Product):
            _check_product(op, facts)
        for tile in (*op.reads, op.dst):
            if is_cube_tile(tile.source):
                _check_start(op, tile, facts)
        if isinstance(op, Transfer) and op.route[1] in fractals.OPERAND_MEMORIES:
            _check_steps(op, facts)
        if is_cube_tile(tile := op.dst.source):
            write = Access(tile, boxes.box_of(op.dst), True, stmt, stmt, Context(facts=facts))
            writes[tile].append((op, write))
    for found in writes.values():
        for op, write in found:
            _check_spill(op, write, found, block_loop(func))
    return func


def _check_start(op: CubeOp, tile: ir.TensorRegion, facts: Facts) -> None:
    starts = [(k, axis.start) for k, axis in enumerate(matrix_of(tile))]
    if isinstance(op, Transfer) and op.split is not None:
        starts.append((op.split, matrix_of(tile)[op.split].count // 2))
    for k, start in starts:
        if not facts.is_multiple(start, step := fractals.units(op, tile)[k]):
            name, shown = tile.source.name, facts.simplify(start)
            message = f"a slice of `{name}` starts at {_AXES[k]} {shown}"
            message += f", and the cube needs a multiple of {step} here"
            hint = "cut the tile at such multiples, or give each part a tile of its own"
            raise error_at(op.span, "unsupported", message, help=hint)


def _check_steps(load: Transfer, facts: Facts) -> None:
    tile = load.src.source
    steps = FRACTAL_ROWS, fractals.panel_width(tile)
    for k, (_, count) in enumerate(matrix_of(load.src)):
        if min(facts.highest(count), matrix_shape(tile)[k]) > _MOST_STEPS * steps[k]:
            message = f"a load into L0 moves at most {_MOST_STEPS * steps[k]} {_AXES[k]}s"
            hint = f"pass `{tile.name}` to T.gemm, which then loads it in pieces"
            raise error_at(load.span, "unsupported", message, help=hint)


def _check_product(op: Product, facts: Facts) -> None:
    """An instruction has no strides: it takes all the rows of its operands' tiles in L0."""
    hint = "pass T.gemm the tiles in L1, which it loads as it needs them"
    for operand in (op.a, op.b):
        if known_int(matrix_of(operand)[0].start) != 0:
            message = f"a slice of `{operand.source.name}` in L0 must start at 0 along M or N"
            raise error_at(op.span, "unsupported", message, help=hint)
    sizes = [matrix_shape(operand.source)[0] for operand in (op.a, op.b)]
    room = matrix_shape(op.dst.source)
    ends = zip(matrix_of(op.dst), sizes, room, strict=True)
    fits = all(facts.proves(axis.start + size <= most) for axis, size, most in ends)
    if not fits or (sizes[0] != room[0] and sizes[1] > FRACTAL_ROWS):
        name = op.dst.source.name
        message = f"this product fills {sizes[0]} x {sizes[1]} with its padding, which does not "
        message += f"line up with the {room[0]} x {room[1]} of `{name}`"
        hint = "give the accumulator the product's M and N, and stack several along a first axis"
        raise error_at(op.span, "shape-mismatch", message, help=hint)


def _spills(op: CubeOp, facts: Facts) -> Iterator[boxes.Box]:
    """What `op` overwrites beside its slice, since it writes whole blocks or fractals."""
    own, reached = boxes.box_of(op.dst), boxes.box_of(fractals.reach(op, op.dst))
    for k, (mine, whole) in enumerate(zip(own, reached, strict=True)):
        if not facts.equal(mine.end, whole.end):
            yield (*reached[:k], boxes.Interval(mine.end, whole.end), *reached[k + 1 :])


def _is_rewritten(a: Span, b: Span) -> bool:
    """Whether one slice takes the other's place. A run-time length is that of the valid data."""
    are_dynamic = known_int(a.count) is None and known_int(b.count) is None
    return same(a.start, b.start) and (are_dynamic or same(a.count, b.count))


def _check_spill(
    op: CubeOp, write: Access, writes: list[tuple[CubeOp, Access]], blocks: tirx.For
) -> None:
    """Refuse a write whose padding could land on what another one put into the tile."""
    pads_with_zeros = isinstance(op, Transfer) and memory_of(op.src.source) is Memory.GM
    is_fixed = all(known_int(axis.start) is not None for axis in matrix_of(op.dst))
    for spill in _spills(op, write.context.facts):
        for other, access in writes:
            is_same = all(map(_is_rewritten, matrix_of(op.dst), matrix_of(other.dst)))
            if is_same and (is_fixed or not isinstance(op, Product)):
                continue
            if pads_with_zeros and isinstance(other, MatrixFill) and not other.bits:
                continue
            if may_overlap(replace(write, footprint=spill), access, blocks, ANY_DISTANCE):
                name = write.buffer.name
                message = f"this also overwrites the padding around its slice of `{name}`"
                details = [f"that part is written at {line}" for line in locations(other.span)[-1:]]
                hint = "use fixed slices that end on multiples of 32, or separate tiles"
                raise error_at(op.span, "unsupported", message, details=details, help=hint)
