"""The loops of a kernel."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from tvm import ir, tirx

from ascend_lang.language.builder import Block, current, mistake
from ascend_lang.language.maths import ceildiv, minimum
from ascend_lang.language.regions import in_a_region
from ascend_lang.language.tile import Index, index_expr, index_value
from ascend_lang.language.value import Value, named, whole_number
from ascend_lang.tir_passes.ir import regions
from ascend_lang.tir_passes.ir.hints import tile_coordinates
from ascend_lang.tir_passes.ir.values import INDEX

MAX_STAGES = 32


@dataclass(frozen=True, eq=False)
class Loop:
    """A nest of run-time loops, waiting for its `for` statement."""

    extents: Sequence[Index]
    kind: tirx.ForKind = regions.SERIAL
    indices: Callable[..., Sequence[Any]] | None = None  # what the user sees of the counters
    annotations: dict[str, int] = field(default_factory=dict)

    @contextmanager
    def entered(self, names: Sequence[str]) -> Iterator[Any]:
        builder = current()
        is_parallel = self.kind == regions.PARALLEL
        # Bind bounds that read memory, so that the body cannot change them.
        bounds = [named(n, "count") if isinstance(n, Value) else n for n in self.extents]
        extents = [index_expr(bound) for bound in bounds]
        if len(names) != len(extents):
            names = ["_".join(names) or "step"] * len(extents)
        counters = [ir.Var(name, INDEX, builder.span) for name in names]
        options = {"span": builder.span, "kind": self.kind, **self.annotations}
        with ExitStack() as stack:
            if is_parallel:
                stack.enter_context(in_a_region(regions.SIMD))
            for counter, extent in zip(counters, extents, strict=True):
                wrap = partial(regions.loop, counter, extent, **options)
                block = Block("parallel" if is_parallel else "loop")
                stack.enter_context(builder.nested(block, wrap))
            values = [Value(counter) for counter in counters]
            indices = self.indices(*values) if self.indices else values
            yield indices[0] if len(indices) == 1 else tuple(indices)

    def __iter__(self) -> Iterator[Any]:
        message = "a kernel loop can only follow `for ... in` directly, in a kernel or a T.macro"
        raise mistake("misplaced", message, help="decorate a helper that has loops with @T.macro")


def serial(start: Any, stop: Any = None, step: Any = None, *, annotations: Any = None) -> Loop:
    """An ordered loop, with the arguments of `range`."""
    return _ranged(start, stop, step, regions.SERIAL)


def unroll(
    start: Any,
    stop: Any = None,
    step: Any = None,
    *,
    explicit: bool = False,
    unroll_factor: int | None = None,
    annotations: Any = None,
) -> Any:
    """An ordered loop to unroll. With `explicit`, the index is a Python int."""
    if not explicit:
        return _ranged(start, stop, step, regions.UNROLLED)
    bounds = (0, start, step) if stop is None else (start, stop, step)
    return iter(range(*(whole_number(n, "an unrolled bound") for n in bounds if n is not None)))


def grid(*extents: Any) -> Loop:
    """Nested ordered loops."""
    return Loop(_extents(extents, "T.grid"))


def Parallel(
    *extents: Any, coalesced_width: Any = None, loop_layout: Any = None, annotations: Any = None
) -> Loop:
    """Nested loops whose iterations are independent. The keyword arguments are ignored hints."""
    return Loop(_extents(extents, "T.Parallel"), regions.PARALLEL)


def Pipelined(
    start: Any,
    stop: Any = None,
    num_stages: int = 0,
    order: Any = None,
    stage: Sequence[int] | None = None,
    annotations: Any = None,
) -> Loop:
    """An ordered loop whose copies and computation overlap, `num_stages` iterations deep."""
    depth = num_stages or (max(stage) + 1 if stage else 0)
    return _ranged(start, stop, None, regions.SERIAL, _stages(depth))


def Persistent(
    domain: Any,
    wave_size: Any,
    index: Any,
    group_size: Any = 8,
    num_stages: int = 0,
    *,
    annotations: Any = None,
) -> Loop:
    """Tiles `index`, `index + wave_size` and so on of the grid `domain`.

    The grid's last axis is walked in bands of `group_size`.
    """
    sizes = _extents(domain if isinstance(domain, list | tuple) else [domain], "T.Persistent")
    wave, first = index_value(wave_size, "`wave_size`"), index_value(index)
    if isinstance(wave, int):
        whole_number(wave, "`wave_size`", least=1)
    band = whole_number(group_size, "`group_size`", least=1)
    return Loop(
        [ceildiv(math.prod(sizes) - first, wave)],
        indices=lambda step: _banded_coordinates(step * wave + first, sizes, band),
        annotations=_stages(num_stages),
    )


def _banded_coordinates(tile: Any, sizes: Sequence[Index], band: int) -> list[Any]:
    *leading, last = sizes
    if not leading:
        return [tile]
    if isinstance(last, int) and last <= band:
        column, rest = tile % last, tile // last
    else:
        tiles_per_band = math.prod(leading) * band
        band_start, within = tile // tiles_per_band * band, tile % tiles_per_band
        is_even = band == 1 or (isinstance(last, int) and last % band == 0)
        width = band if is_even else minimum(band, last - band_start)
        column, rest = band_start + within % width, within // width
    coordinates = [column]
    for size in reversed(leading[1:]):
        coordinates.insert(0, rest % size)
        rest = rest // size
    coordinates = [index_value(coordinate) for coordinate in (rest, *coordinates)]
    current().emit(tile_coordinates(list(map(index_expr, coordinates)), current().span))
    return coordinates


def _ranged(
    start: Any, stop: Any, step: Any, kind: tirx.ForKind, annotations: dict[str, int] | None = None
) -> Loop:
    if stop is None:
        start, stop = 0, start
    first, end = index_value(start, "a loop bound"), index_value(stop, "a loop bound")
    stride = 1 if step is None else index_value(step, "a loop step")
    if isinstance(stride, int) and stride == 0:
        raise mistake("bad-argument", "a loop's step cannot be 0")
    count = ceildiv(end - first, stride)
    count = max(count, 0) if isinstance(count, int) else count
    return Loop([count], kind, lambda counter: [first + counter * stride], annotations or {})


def _extents(extents: Sequence[Any], what: str) -> list[Index]:
    if not extents:
        raise mistake("bad-argument", f"{what} needs at least one extent")
    values = [index_value(extent, f"an extent of {what}") for extent in extents]
    return [whole_number(n, f"an extent of {what}", 0) if isinstance(n, int) else n for n in values]


def _stages(num_stages: Any) -> dict[str, int]:
    depth = whole_number(num_stages, "`num_stages`", least=0)
    if depth > MAX_STAGES:
        raise mistake("bad-argument", f"`num_stages` must be at most {MAX_STAGES}, not {depth}")
    return {regions.NUM_STAGES: depth} if depth > 1 else {}


def loop_break() -> None:
    """`break`, for the innermost run-time loop."""
    emit_jump(tirx.Break, "break")


def emit_jump(node: Any, word: str) -> None:
    builder = current()
    target = next(block for block in reversed(builder.blocks) if block.kind != "branch")
    if target.kind != "loop":
        message = f"`{word}` must be in an ordered loop, and cannot leave a T.Parallel or a region"
        raise mistake("misplaced", message, help="put the rest of the body under an `if`")
    builder.emit(node(builder.span))
