"""The part of a buffer that one access covers: an element, a box, or the lanes of a vector.

The overlap test sees each of them as an `Extent` on every axis, or as one in the flat buffer.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from tvm import ir

from ascend_lang.hardware.dtypes import S32
from ascend_lang.tir_passes.analysis import boxes
from ascend_lang.tir_passes.analysis.boxes import Box
from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.integers.tabulate import Table, tabulate
from ascend_lang.tir_passes.ir.buffers import strides_of
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.values import conjuncts, element_type, known_int


@dataclass(frozen=True, eq=False)
class Element:
    indices: tuple[ir.Expr, ...]


@dataclass(frozen=True, eq=False)
class LaneBytes:
    """`size` bytes at the flat `offset`, which counts elements.

    With a `mask`, each lane that it enables covers that many bytes, placed by `spread`: a regular
    pattern, or a table of distances from the offset.
    """

    offset: ir.Expr
    size: int
    mask: ir.Expr | None = None
    spread: vector.Pattern | Table = vector.BROADCAST


Footprint = Element | Box | LaneBytes | None  # None stands for anywhere in the buffer


class Extent(NamedTuple):
    """`width` units from `start`, and the same again at each step of the `repeats`."""

    start: Affine
    width: Affine
    modulus: int = 0  # if the start may have wrapped: positions this far apart are one place
    repeats: tuple[tuple[int, int], ...] = ()  # a stride and a count each

    @property
    def hull(self) -> tuple[Affine, Affine]:
        """The first unit, and the one after the last."""
        spans = [stride * (count - 1) for stride, count in self.repeats]
        below, above = sum(min(span, 0) for span in spans), sum(max(span, 0) for span in spans)
        return self.start + below, self.start + self.width + above


def index_extent(index: ir.Expr, facts: Facts) -> Extent:
    return Extent(facts.affine(index), Affine.of(1), 1 << max(element_type(index).bits, S32.bits))


def axis_extents(footprint: Footprint, facts: Facts) -> list[Extent] | None:
    """One for each axis of the buffer, if the footprint is given by axes."""
    if isinstance(footprint, Element):
        return [index_extent(index, facts) for index in footprint.indices]
    if not isinstance(footprint, tuple):
        return None
    ends = ((facts.exact(start), facts.exact(end)) for start, end in footprint)
    return [Extent(start, end - start) for start, end in ends]


def byte_extent(buffer: ir.Var, footprint: Footprint, facts: Facts) -> Extent | None:
    """The bytes from the start of the buffer, for an element or lanes. Views agree on these."""
    size, modulus = element_type(buffer).bytes, 1 << S32.bits
    if isinstance(footprint, Element):
        strides = strides_of(buffer)
        if any(known_int(stride) is None for stride in strides):
            return None
        return Extent(facts.offset(footprint.indices, strides) * size, Affine.of(size), modulus)
    if not isinstance(footprint, LaneBytes):
        return None
    start, spread = facts.affine(footprint.offset) * size, footprint.spread
    if footprint.mask is None:
        return Extent(start, Affine.of(footprint.size), modulus)
    lanes = _active_lanes(footprint.mask, facts)
    if not isinstance(spread, vector.Pattern):
        distances = spread[lanes].tolist() or [0]
        count = max(distances) - min(distances) + 1
        return Extent(start + min(distances) * size, Affine.of(count * size), modulus)
    runs, positions = np.divmod(lanes, spread.period) if spread.period else (lanes * 0, lanes)
    repeats = (
        (spread.pitch * size, int(runs.max(initial=0)) + 1),
        (spread.step * size, int(positions.max(initial=0)) + 1),
    )
    return Extent(start, Affine.of(size), modulus, repeats)


def _active_lanes(mask: ir.Expr, facts: Facts) -> Table:
    """The numbers of the lanes that `mask` may enable."""
    lanes = np.arange(vector.lanes_of(mask))
    active = np.ones(len(lanes), np.bool_)
    for part in conjuncts(mask):
        if vector.op_name(part) == "first_lanes":
            active &= lanes < min(facts.highest(part.args[0]), len(lanes))
        elif (table := tabulate(part, {})) is not None:
            active &= table
    return lanes[active]


def box_around(buffer: ir.Var, footprint: Footprint) -> Box:
    """A box that holds the footprint. For lanes it is made of whole rows, or of everything."""
    if isinstance(footprint, tuple):
        return footprint
    if isinstance(footprint, Element):
        return tuple(boxes.interval(index, boxes.folded(index) + 1) for index in footprint.indices)
    everything = boxes.whole_box(buffer)
    if footprint is None or footprint.mask is not None:
        return everything
    stride, first = strides_of(buffer)[0], footprint.offset
    last = first + (footprint.size - 1) // element_type(buffer).bytes
    return (boxes.interval(first // stride, last // stride + 1), *everything[1:])


def vector_footprint(call: ir.Call) -> Footprint:
    """The footprint of one of vector TIR's loads and stores."""
    name, (buffer, offset, *operands) = vector.op_name(call), call.args
    size = element_type(buffer).bytes
    if name == "store_first":
        return LaneBytes(offset, size)
    if name in ("load", "store"):
        return LaneBytes(offset, size, operands[-1], vector.pattern_of(call))
    indices = operands[0]
    if (table := tabulate(indices, {})) is None:
        return None
    return LaneBytes(offset, size, operands[-1], np.broadcast_to(table, vector.lanes_of(indices)))
