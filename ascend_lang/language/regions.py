"""The `with` blocks of a kernel: its cores, and its vector regions."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from tvm import ir

from ascend_lang.hardware.programming_model import MAX_BLOCKS, MAX_THREADS
from ascend_lang.language import maths
from ascend_lang.language.base.builder import Block, current, mistake
from ascend_lang.language.base.indices import Index, index_expr, simplified, small_index
from ascend_lang.language.base.value import Value, whole_number
from ascend_lang.tir_passes.ir import regions
from ascend_lang.tir_passes.ir.buffers import unflattened
from ascend_lang.tir_passes.ir.ops.notes import tile_coordinates
from ascend_lang.tir_passes.ir.signature import NUM_CORES
from ascend_lang.tir_passes.ir.values import INDEX

__all__ = ["Kernel", "SimdVF", "SimtVF", "num_cores"]

DEFAULT_THREADS = 128


def num_cores() -> Value:
    """The vector cores of the part that runs the kernel. It is known at launch, like a size."""
    return Value(NUM_CORES)


@contextmanager
def Kernel(*blocks: Any, threads: Any = None, **options: Any) -> Iterator[Any]:
    """Run the body once for each block of a grid. Gives the block's index along each axis.

    Blocks are numbered with the first axis varying fastest. With `threads`, the whole body is one
    `T.SimtVF`, as on a GPU.
    """
    builder = current()
    for name in (name for name, value in options.items() if value is not None):
        raise mistake("unsupported", f"T.Kernel has no `{name}`")
    if not blocks:
        raise mistake("bad-argument", "T.Kernel needs the number of blocks")
    if len(builder.blocks) > 1 or builder.blocks[0].parts:
        raise mistake("misplaced", "a kernel has one `with T.Kernel(...)`, at its top level")
    sizes = [small_index(size, "the number of blocks") for size in blocks]
    count, core = _block_count(sizes), ir.Var("core", INDEX, builder.span)
    builder.is_threaded = threads is not None
    with builder.looping(Block("kernel"), core, index_expr(count), kind=regions.BLOCKS):
        position = Value(core) if len(sizes) == 1 else _grid_position(Value(core), sizes)
        with SimtVF(threads) if builder.is_threaded else nullcontext():
            yield position


def _block_count(sizes: Sequence[Index]) -> Index:
    """The product of a grid's sizes. It is negative if any of them is, so the launch refuses it."""
    count, *others = sizes
    if others:
        shortfall = sum(simplified(maths.min(size, 0)) for size in sizes)
        count = math.prod(simplified(maths.max(size, 0)) for size in sizes) + shortfall
    for number in (*sizes, count):
        if isinstance(number, int) and not 0 <= number <= MAX_BLOCKS:
            message = f"a launch has 0 to {MAX_BLOCKS} blocks, not {number}"
            hint = "let each core take several with T.Persistent"
            raise mistake("bad-argument", message, help=hint)
    return count


def _grid_position(core: Value, sizes: Sequence[Index]) -> tuple[Value, ...]:
    divisors = [max(size, 1) if isinstance(size, int) else size for size in reversed(sizes)]
    return tuple(noted_coordinates(unflattened(core, divisors)[::-1], sizes))


def noted_coordinates(values: Sequence[Value], sizes: Sequence[Index]) -> list[Value]:
    """Name a loop's indices, with a note that they lie inside `sizes` and differ in each iteration.

    The passes could not prove that from the divisions and products that give the indices.
    """
    builder = current()
    names = [builder.bind(value.expr, "tile") for value in values]
    limits = list(map(index_expr, sizes))
    builder.emit(tile_coordinates(names, limits, builder.span))
    for name, limit in zip(names, limits, strict=True):  # until the loop ends
        builder.facts = builder.facts.with_range(name, limit)
    return list(map(Value, names))


@contextmanager
def SimdVF(latency: int = 0, lanes: int | None = None) -> Iterator[None]:
    """A function of the SIMD unit. Both arguments are hints for other compilers."""
    _refuse_nesting()
    span = current().span
    with current().nested(Block("region", regions.SIMD), lambda b: regions.simd_region(b, span)):
        yield


@contextmanager
def SimtVF(threads: Any = DEFAULT_THREADS, latency: int = 0) -> Iterator[None]:
    """A function that `threads` threads run together."""
    builder = current()
    _refuse_nesting()
    given = threads if isinstance(threads, tuple | list) else [threads]
    shape = tuple(whole_number(extent, "`threads`") for extent in given)
    if not 1 <= len(shape) <= 3:
        raise mistake("bad-argument", f"`threads` has 1 to 3 dimensions, not {len(shape)}")
    count, span = math.prod(shape) if min(shape) > 0 else min(shape), builder.span
    if not 1 <= count <= MAX_THREADS:
        raise mistake("bad-argument", f"a region has 1 to {MAX_THREADS} threads, not {count}")
    block = Block("region", regions.SIMT, shape)
    with builder.nested(block, lambda body: regions.simt_region(count, body, span)):
        yield


def in_a_region(kind: str) -> AbstractContextManager[None]:
    """Stay in the open region, or open one of `kind`."""
    if current().region:
        return nullcontext()
    return SimdVF() if kind == regions.SIMD else SimtVF()


def _refuse_nesting() -> None:
    if current().region:
        hint = "end the outer region first; a T.Parallel outside any region opens a T.SimdVF"
        raise current().inside_region("a vector region", "another", hint)
