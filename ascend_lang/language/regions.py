"""The `with` blocks of a kernel: its cores, and its vector regions."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from tvm import ir

from ascend_lang.hardware.programming_model import MAX_BLOCKS, MAX_THREADS
from ascend_lang.language.base.builder import Block, current, mistake
from ascend_lang.language.base.indices import index_expr, small_index
from ascend_lang.language.base.value import Value, whole_number
from ascend_lang.tir_passes.ir import regions
from ascend_lang.tir_passes.ir.signature import NUM_CORES
from ascend_lang.tir_passes.ir.values import INDEX

__all__ = ["Kernel", "SimdVF", "SimtVF", "num_cores"]

DEFAULT_THREADS = 128


def num_cores() -> Value:
    """The vector cores of the part that runs the kernel. It is known at launch, like a size."""
    return Value(NUM_CORES)


@contextmanager
def Kernel(*blocks: Any, **options: Any) -> Iterator[Value]:
    """Run the body on `blocks` cores. Gives the core's index."""
    builder = current()
    for name in (name for name, value in options.items() if value is not None):
        hint = "give it to T.SimtVF" if name == "threads" else None
        raise mistake("unsupported", f"T.Kernel has no `{name}`", help=hint)
    if len(blocks) != 1:
        hint = "launch their product, and split the index with `//` and `%`"
        raise mistake("bad-argument", f"T.Kernel takes one extent, not {len(blocks)}", help=hint)
    if len(builder.blocks) > 1 or builder.blocks[0].parts:
        raise mistake("misplaced", "a kernel has one `with T.Kernel(...)`, at its top level")
    count = small_index(blocks[0], "the number of blocks")
    if isinstance(count, int) and not 0 <= count <= MAX_BLOCKS:
        message = f"a launch has 0 to {MAX_BLOCKS} blocks, not {count}"
        raise mistake("bad-argument", message, help="let each core take several with T.Persistent")
    core = ir.Var("core", INDEX, builder.span)
    with builder.looping(Block("kernel"), core, index_expr(count), kind=regions.BLOCKS):
        yield Value(core)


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
        raise mistake("misplaced", "a vector region cannot be inside another", help=hint)
