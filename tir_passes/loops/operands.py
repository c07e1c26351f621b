"""The operands of tile operations, element by element, and parallel loops over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.tir_passes.analysis.clipping import long_axes
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.regions import PARALLEL, loop
from ascend_lang.tir_passes.ir.values import converted, element_type, known_int

_COUNTER_NAMES = "ijklmn"


@dataclass(frozen=True)
class TileOperand:
    """An operand, addressed by one position for each of its `axes`."""

    region: ir.TensorRegion
    axes: list[int]

    @staticmethod
    def of(region: ir.TensorRegion, without: int | None = None) -> "TileOperand":
        return TileOperand(region, [k for k in long_axes(region) if k != without])

    @property
    def element(self) -> ElementType:
        return element_type(self.region.source)

    @property
    def extents(self) -> list[ir.Expr]:
        return [self.region.region[axis].extent for axis in self.axes]

    def limits(self, facts: Facts) -> list[int]:
        """The most that each of its extents can be, and at least 1."""
        sizes = [known_int(self.region.source.shape[axis]) for axis in self.axes]
        highest = map(facts.highest, self.extents)
        return [max(1, min(most, size or most)) for most, size in zip(highest, sizes, strict=True)]

    def along(self, axis: int) -> "TileOperand":
        return TileOperand(self.region, [*self.axes, axis])

    def indices(self, positions: Sequence[ir.Expr]) -> list[ir.Expr]:
        steps = dict(zip(self.axes, positions, strict=True))
        return [axis.min + steps.get(k, 0) for k, axis in enumerate(self.region.region)]

    def read(self, positions: Sequence[ir.Expr]) -> ir.Expr:
        return self.region.source[tuple(self.indices(positions))]

    def write(self, positions: Sequence[ir.Expr], value: ir.Expr, span: ir.Span) -> tirx.Stmt:
        value = converted(value, self.element)
        return tirx.BufferStore(self.region.source, value, self.indices(positions), span)


def new_counter(depth: int, extent: ir.Expr) -> ir.Var:
    return ir.Var(_COUNTER_NAMES[depth % len(_COUNTER_NAMES)], extent.ty)


def over(
    extents: Sequence[ir.Expr], body: Callable[[list[ir.Var]], tirx.Stmt], span: ir.Span
) -> tirx.Stmt:
    """A nest of parallel loops around `body(counters)`."""
    counters = [new_counter(depth, extent) for depth, extent in enumerate(extents)]
    stmt = body(counters)
    for counter, extent in reversed(list(zip(counters, extents, strict=True))):
        stmt = loop(counter, extent, stmt, span, PARALLEL)
    return stmt
