"""The loops of a kernel."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import U64
from ascend_lang.language import maths
from ascend_lang.language.base import indices
from ascend_lang.language.base.builder import Block, current, mistake
from ascend_lang.language.base.indices import Index, index_value
from ascend_lang.language.base.ranges import Range
from ascend_lang.language.base.value import Value, whole_number
from ascend_lang.language.regions import in_a_region, noted_coordinates
from ascend_lang.tir_passes.ir import regions
from ascend_lang.tir_passes.ir.buffers import unflattened

__all__ = ["Parallel", "Persistent", "Pipelined", "grid", "loop_break", "serial", "unroll"]

MAX_STAGES = 32


@dataclass(frozen=True, eq=False)
class LoopNest:
    """A nest of run-time loops, waiting for its `for` statement."""

    ranges: Sequence[Range]
    kind: tirx.ForKind = regions.SERIAL
    to_indices: Callable[..., Sequence[Any]] | None = None  # from the ranges' values to the user's
    annotations: dict[str, int] = field(default_factory=dict)

    @contextmanager
    def entered(self, names: Sequence[str]) -> Iterator[Any]:
        builder = current()
        is_parallel = self.kind == regions.PARALLEL
        if len(names) != len(self.ranges):
            names = ["_".join(names) or "step"] * len(self.ranges)
        options = {"kind": self.kind, **self.annotations}
        values = []
        with ExitStack() as stack:
            if is_parallel:
                stack.enter_context(in_a_region(regions.SIMD))
            for name, each in zip(names, self.ranges, strict=True):
                extent = each.extent(builder.facts, builder.region == regions.SIMD)
                counter = ir.Var(name, extent.ty, builder.span)
                block = Block("parallel" if is_parallel else "loop")
                stack.enter_context(builder.looping(block, counter, extent, **options))
                values.append(each.at(Value(counter)))
            given = self.to_indices(*values) if self.to_indices else values
            yield given[0] if len(given) == 1 else tuple(given)

    def __iter__(self) -> Iterator[Any]:
        message = "a kernel loop can only follow `for ... in` directly, in a kernel or a T.macro"
        raise mistake("misplaced", message, help="decorate a helper that has loops with @T.macro")


def serial(start: Any, stop: Any = None, step: Any = None, *, annotations: Any = None) -> LoopNest:
    """An ordered loop, with the arguments of `range`."""
    if stop is None:
        start, stop = 0, start
    walk = Range.of(start, stop, 1 if step is None else step)
    if walk.step.known is not None or walk.stop.dtype.element is U64:
        return LoopNest([walk])
    return LoopNest([walk], to_indices=lambda at: _as_coordinates([at], [walk.stop], walk))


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
        return replace(serial(start, stop, step), kind=regions.UNROLLED)
    bounds = (0, start, step) if stop is None else (start, stop, step)
    return iter(range(*(whole_number(n, "an unrolled bound") for n in bounds if n is not None)))


def grid(*extents: Any) -> LoopNest:
    """Nested ordered loops."""
    return LoopNest(_ranges(extents, "T.grid"))


def Parallel(
    *extents: Any, coalesced_width: Any = None, loop_layout: Any = None, annotations: Any = None
) -> LoopNest:
    """Nested loops whose iterations are independent. The keyword arguments are ignored hints."""
    return LoopNest(_ranges(extents, "T.Parallel"), regions.PARALLEL)


def Pipelined(
    start: Any,
    stop: Any = None,
    num_stages: int = 0,
    order: Any = None,
    stage: Sequence[int] | None = None,
    annotations: Any = None,
) -> LoopNest:
    """An ordered loop whose copies and computation overlap, `num_stages` iterations deep."""
    stages = _stages(num_stages or (max(stage) + 1 if stage else 0))
    return replace(serial(start, stop), annotations=stages)


def Persistent(
    domain: Any,
    wave_size: Any,
    index: Any,
    group_size: Any = 8,
    num_stages: int = 0,
    *,
    annotations: Any = None,
) -> LoopNest:
    """Tiles `index`, `index + wave_size` and so on of the grid `domain`.

    The grid's last axis is walked in bands of `group_size`.
    """
    extents = domain if isinstance(domain, list | tuple) else [domain]
    ranges = _ranges(extents, "T.Persistent")
    if isinstance(wave := index_value(wave_size, "`wave_size`"), int):
        whole_number(wave, "`wave_size`", least=1)
    band, stages = whole_number(group_size, "`group_size`", least=1), _stages(num_stages)
    if len(ranges) == 1:
        return replace(serial(index, extents[0], wave_size), annotations=stages)
    sizes = [indices.simplified(maths.max(index_value(Value(each.count)), 0)) for each in ranges]
    tiles = Range.of(index, index_value(indices.element_count(sizes)), wave_size)

    def coordinates(tile: Value) -> list[Value]:
        places = _banded_coordinates(tile, sizes, band)
        values = [place.astype(r.start.dtype) for place, r in zip(places, ranges, strict=True)]
        return _as_coordinates(values, sizes, tiles)

    return LoopNest([tiles], to_indices=coordinates, annotations=stages)


def _as_coordinates(values: list[Value], sizes: Sequence[Index], tiles: Range) -> list[Value]:
    """The indices of a loop over `tiles`, with their note if it holds and the passes read it."""
    builder = current()
    goes_up = all(builder.facts.is_non_negative(each.expr) for each in (tiles.start, tiles.step))
    return noted_coordinates(values, sizes) if goes_up and builder.region is None else values


def _banded_coordinates(tile: Value, sizes: Sequence[Index], band: int) -> list[Value]:
    """Where tile number `tile` is, if all rows of `band` columns come before the next columns."""
    *leading, last = (max(size, 1) if isinstance(size, int) else size for size in sizes)
    if isinstance(last, int) and last <= band:
        column, rest = tile % last, tile // last
    else:
        tiles_per_band = index_value(indices.element_count([*leading, band]))
        band_start, within = tile // tiles_per_band * band, tile % tiles_per_band
        is_even = band == 1 or (isinstance(last, int) and last % band == 0)
        width = band if is_even else maths.min(band, last - band_start)
        column, rest = band_start + within % width, within // width
    return [*unflattened(rest, leading), column]


def _ranges(extents: Sequence[Any], what: str) -> list[Range]:
    if not extents:
        raise mistake("bad-argument", f"{what} needs at least one extent")
    role = f"an extent of {what}"
    for extent in extents:
        if not isinstance(extent, Value):
            whole_number(index_value(extent, role), role, least=0)
    return [Range.of(0, extent, 1, role) for extent in extents]


def _stages(num_stages: Any) -> dict[str, int]:
    depth = whole_number(num_stages, "`num_stages`", least=0, most=MAX_STAGES)
    return {regions.NUM_STAGES: depth} if depth > 1 else {}


def loop_break() -> None:
    """`break`, for the innermost run-time loop."""
    emit_jump(tirx.Break)


def emit_jump(node: type[tirx.Break | tirx.Continue]) -> None:
    builder, word = current(), node.__name__.lower()
    target = next(block for block in reversed(builder.blocks) if block.kind != "branch")
    if target.kind != "loop":
        message = f"`{word}` must be in an ordered loop, and cannot leave a T.Parallel or a region"
        raise mistake("misplaced", message, help="put the rest of the body under an `if`")
    builder.emit(node(builder.span))
