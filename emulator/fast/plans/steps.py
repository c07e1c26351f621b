"""The steps of a plan. Each runs one traced batch of instructions, on many cores at once."""

import inspect
from typing import Any

import numpy as np

from ascend_lang.emulator.checks.undefined import PAST_BUFFER
from ascend_lang.emulator.fast.bail_out import BailOut
from ascend_lang.emulator.fast.plans.addresses import (
    Addresses,
    bytes_of,
    loaded_taint,
    store_under,
    unshare_shadow_for,
)
from ascend_lang.emulator.fast.plans.batches import Batch
from ascend_lang.emulator.fast.plans.formulas import Evaluation
from ascend_lang.emulator.fast.plans.operands import ConstantOperand, Results, operand_for
from ascend_lang.emulator.fast.rows import PerRow, spread
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.ops.register import datapath
from ascend_lang.emulator.scalars import UndefinedScalar
from ascend_lang.emulator.values import Array, Mask, RegTensor, Taint, join, tidy
from ascend_lang.hardware.dtypes import ElementType

# Its operands are a formula, an element type, whether to saturate, a mask, and then registers.
_LANEWISE = inspect.unwrap(datapath.lanewise)


class PlanStep:
    def __init__(self, batch: Batch) -> None:
        self.index, self.count = batch.index, len(batch.operands)
        self.operands = [operand_for(column) for column in zip(*batch.operands, strict=True)]
        self.last_use_of: list[int] = []  # batches whose results can go after this step

    def sources(self) -> list[int]:
        """The batches whose results it reads."""
        return [source for operand in self.operands for source in operand.sources]

    def execute(self, ub: LocalMemory, results: Results) -> None:
        results[self.index] = self.run(ub, *[operand.fetch(results) for operand in self.operands])

    def run(self, ub: LocalMemory, *operands: Any) -> tuple[Any, ...]:
        raise NotImplementedError


class ComputeStep(PlanStep):
    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self.function, self.results = batch.details
        self.constants: list[Any] = [
            x.value if type(x) is ConstantOperand else None for x in self.operands
        ]
        self._fetched = [(n, x) for n, x in enumerate(self.operands) if x.sources]

    def unmasked_element(self) -> ElementType | None:
        """The type of its lanes, if it is a formula on all of them that does not saturate."""
        if self.function is not _LANEWISE:
            return None
        _, element, saturate, mask = self.constants[:4]
        return element if mask and mask.is_full(element.lanes) and not saturate else None

    def execute(self, ub: LocalMemory, results: Results) -> None:
        operands = self.constants.copy()
        for position, operand in self._fetched:
            operands[position] = operand.fetch(results)
        result = self.function(*operands)
        results[self.index] = (result,) if self.results == 1 else tuple(result)


class InputStep(PlanStep):
    """Scalars that follow from the call's arguments, each in every lane."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self._element, self._lanes, _ = batch.details
        self._terms = batch.terms

    def values(self, scalars: Evaluation, cores: int) -> Array:
        """The scalars, as [core, instruction]."""
        values = np.empty((cores, self.count), self._element.numpy)
        for column, term in zip(values.T, self._terms, strict=True):
            if isinstance(value := scalars.value(term), PerRow) and value.bounds:
                column[:] = value.on(value.group.active)
                continue
            items = spread(value, cores if isinstance(value, PerRow) else 1)
            if any(isinstance(item, UndefinedScalar) for item in items):
                raise BailOut("a scalar is undefined", "give it a value on every core")
            column[:] = np.array(items, values.dtype)
        return values

    def execute(self, ub: LocalMemory, results: Results) -> None:
        """The plan has put the values where the result goes."""
        lanes = np.repeat(results[self.index][..., None], self._lanes, axis=-1)
        results[self.index] = (RegTensor(lanes),)


class LoadStep(PlanStep):
    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        size, buffer, _ = batch.details
        self.addresses = Addresses([access.bytes.start for access in batch.accesses], size)
        self.overwritten = True  # a later step may store to these bytes
        self._overhang: Taint = None  # of the bytes that lie outside the buffer
        if self.addresses.low < buffer.start or self.addresses.high > buffer.end:
            offsets = self.addresses.starts[:, None] + np.arange(size) - buffer.start
            self._overhang = ((offsets < 0) | (offsets >= buffer.size)) * np.uint8(PAST_BUFFER)

    def run(self, ub: LocalMemory, *operands: Any) -> tuple[Any, ...]:
        addresses, taint = self.addresses, None
        if ub.shadow[:, addresses.low : addresses.high].max():
            taint = loaded_taint(addresses.read(ub.shadow, copy=True).view(np.uint8))
        return (RegTensor(addresses.read(ub.data, self.overwritten), join(taint, self._overhang)),)


class StoreStep(PlanStep):
    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        size, bits, self._lanes, self._inside, _ = batch.details
        first = batch.accesses[0].bytes
        self._first = first.first - first.start  # the bytes from here to `_last` are written
        self._last = first.end - first.start
        size = self._last - self._first
        self._chosen = None  # for a store with holes, which of those bytes it writes
        if bits is not None and bits.bit_count() < size:
            self._chosen = first.flags(first.first, size)
        self.addresses = Addresses([a.bytes.start + self._first for a in batch.accesses], size)

    def run(self, ub: LocalMemory, *operands: Any) -> tuple[Any, ...]:
        value, *computed_mask = operands
        written = slice(self._first, self._last)
        data, taint = bytes_of(value)[..., written], value.taint_of(value.size)
        taint = None if taint is None else tidy(taint[..., written])
        if computed_mask:
            mask, lanes, inside = computed_mask[0], self._lanes, self._inside
            if mask.active(lanes)[..., inside:].any():
                raise BailOut("a store may leave its buffer")
            unsure = None if mask.taint is None else mask.taint_of(lanes)[..., :inside]
            store_under(
                ub, self.addresses, data, taint, Mask(mask.active(lanes)[..., :inside], unsure)
            )
        elif (chosen := self._chosen) is not None:  # stores with holes may interleave
            where = self.addresses.starts[:, None] + np.flatnonzero(chosen)
            ub.data[:, where] = data[..., chosen]
            unshare_shadow_for(ub, taint)
            ub.shadow[:, where] = 0 if taint is None else taint[..., chosen]
        else:
            self.addresses.write(ub.data, data)
            unshare_shadow_for(ub, taint)
            self.addresses.write(ub.shadow, 0 if taint is None else taint)
        return ()
