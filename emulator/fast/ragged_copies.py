"""A copy between GM and the UB whose rows have another length on each core.

A class for each length would be slow. So each length is cut into powers of two, and one piece of
every size is moved for all the cores that have it.
"""

from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.checks import bounds, byte_sets
from ascend_lang.emulator.checks.gm_races import Kind, Region
from ascend_lang.emulator.checks.local_races import Footprint
from ascend_lang.emulator.checks.undefined import TaintOrigin
from ascend_lang.emulator.fast.rows import PerRow, bounds_of, current
from ascend_lang.emulator.ir.ctype import round_up
from ascend_lang.emulator.machine import Buffer, BufferPointer, CopyShape, Padding
from ascend_lang.emulator.values import POISON, Bytes, Integers
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.hardware.target import Memory, Pipe

_MIN_LENGTHS = 8  # distinct ones


class RaggedCopy(NamedTuple):
    core: Any  # a `RowCore`
    pipe: Pipe
    is_load: bool
    rows: int
    lengths: Integers  # in bytes, for each active core
    padding: Padding | None
    tile: Buffer
    start: int
    pitch: int
    tensor: Buffer
    starts: Integers
    tensor_pitch: int

    @staticmethod
    def of(
        core: Any, target: BufferPointer, source: BufferPointer, shape: CopyShape
    ) -> "RaggedCopy | None":
        """None unless the copy is of the plain kind, and is sure not to fault."""
        is_load, sizes = source.buffer.memory is Memory.GM, current(shape.row_bytes)
        (tile, start), (tensor, starts) = (target, source) if is_load else (source, target)
        start, starts, padding = current(start), current(starts), shape.padding or Padding()
        pitches = (shape.target_pitch, shape.source_pitch)[:: 1 if is_load else -1]
        pitch, tensor_pitch = (0, 0) if shape.rows == 1 else map(current, pitches)
        if not (
            isinstance(sizes, PerRow)
            and isinstance(padding, Padding)
            and not (padding.left or padding.right or padding.last_row_only)
            and (tile.memory, tensor.memory) == (Memory.UB, Memory.GM)
            and not (shape.loops or core.atomic or (is_load and tensor.allocation.starts_undefined))
            and all(type(x) is int and x >= 0 for x in (shape.rows - 1, start, pitch, tensor_pitch))
            and bounds_of(starts)
            and len(np.unique(sizes.values)) >= _MIN_LENGTHS
        ):
            return None
        pipe = core.target.route(source.buffer.memory, target.buffer.memory).pipe
        each = starts.values if isinstance(starts, PerRow) else np.full(core.active.count, starts)
        common = core, pipe, is_load, shape.rows, sizes.values, padding if shape.padding else None
        copy = RaggedCopy(*common, tile, start, pitch, tensor, each, tensor_pitch)
        return copy if copy._is_safe() else None

    def _is_safe(self) -> bool:
        core, lengths, longest = self.core, self.lengths, int(self.lengths.max())
        end = self.start + (self.rows - 1) * self.pitch + longest
        ends = self.starts + (self.rows - 1) * self.tensor_pitch + lengths
        if not (
            self.start % BLOCK_BYTES == 0
            and core.holds(self.tile)
            and bounds.holds(self.tile, self.start, end)
            and bounds.holds(self.tensor, int(self.starts.min()), int(ends.max()))
        ):
            return False
        core.scalars.close()
        core.ub.reserve(round_up(end, BLOCK_BYTES))
        if self.is_load:
            return True
        shadow = core.ub.shadow
        undefined = self._parts(shadow, longest)[core.active.index % len(shadow), 0].any(axis=1)
        return not (undefined & (np.arange(longest) < lengths[:, None])).any()

    def run(self) -> None:
        """For the race check in the UB, every core touches as much as the longest."""
        core, lengths, everyone = self.core, self.lengths, self.core.active
        ub, task = core.ub, core.pipes.issue(self.pipe, core.at)
        touched = byte_sets.strided(self.start, self.rows, self._reach, self.pitch)
        core.log_local(task, Memory.UB, [Footprint(self.tile, touched, self.is_load)])
        if self.is_load:
            ub.unshare_shadow()
        if self.padding is not None:
            self._fill_last_blocks(self.padding.filler)
        for size in (1 << bit for bit in range(int(lengths.max()).bit_length())):
            if not (chosen := lengths & size != 0).any():
                continue
            core.activate(everyone.take(chosen))
            offsets = lengths[chosen] & -2 * size
            region = Region(self.starts[chosen] + offsets, self.rows, size, self.tensor_pitch)
            core.log_gm(task, self.tensor, Kind.READ if self.is_load else Kind.WRITE, region)
            parts, pieces = self._parts(ub.data, size), (core.active.index, offsets)
            if self.is_load:
                loaded = np.empty((len(offsets), self.rows, size), np.uint8)
                self.tensor.allocation.load(region, loaded)
                parts[pieces], self._parts(ub.shadow, size)[pieces] = loaded, 0
            else:
                core.store_gm(self.tensor, region, parts[pieces])
        core.activate(everyone)

    def _fill_last_blocks(self, filler: bytes | None) -> None:
        """The data then covers the start of each."""
        core, some = self.core, self.lengths > 0
        blocks = core.active.index[some], (self.lengths[some] - 1) & -BLOCK_BYTES
        block = np.frombuffer((filler or bytes([POISON])) * BLOCK_BYTES, np.uint8, BLOCK_BYTES)
        origin = core.origins.number(TaintOrigin("the padding of a copy", core.at))
        self._parts(core.ub.data, BLOCK_BYTES)[blocks] = block
        self._parts(core.ub.shadow, BLOCK_BYTES)[blocks] = 0 if filler else origin

    @property
    def _reach(self) -> int:
        return round_up(int(self.lengths.max()), 1 if self.padding is None else BLOCK_BYTES)

    def _parts(self, array: Bytes, size: int) -> Bytes:
        """The tile's data or shadow, as [core, offset, row, byte]."""
        shape = (len(array), self._reach - size + 1, self.rows, size)
        return np.ndarray(shape, np.uint8, array, self.start, (array.strides[0], 1, self.pitch, 1))
