"""Runs consecutive steps of plain arithmetic on bare arrays.

A loop that carries a value has such steps for every trip, each on a single register. Wrapping each
result as a register would take longer than the arithmetic.
"""

import functools
import itertools
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ascend_lang.emulator.fast.plans.operands import ConstantOperand, Results, Selection, pick
from ascend_lang.emulator.fast.plans.steps import ComputeStep, PlanStep
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.numerics import floats
from ascend_lang.emulator.values import Array, RegTensor
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.programming_model import REGISTER_BYTES


class ChainStep(PlanStep):
    """Its *links* become calls on numbered slots, each of which holds an array of lanes."""

    def __init__(self, links: list[ComputeStep], element: ElementType) -> None:
        self.index, self.last_use_of, self.links = links[-1].index, [], links
        self._element = element
        self._slots: dict[Hashable, int] = {}
        self._initial: list[Array | None] = []
        self._inputs: list[tuple[int, int, int]] = []  # a slot, and the batch and result it takes
        # A function, the slots of its operands and of its result, and those that it frees.
        self._calls: list[tuple[Callable[..., Array], list[int], int, list[int]]] = []
        self._outputs: list[tuple[int, int]] = []  # a batch, and its slot
        for link in links:
            operands = [self._operand(x) for x in link.operands[4:]]
            self._call((link.index, 0), link.constants[0], operands)

    def sources(self) -> list[int]:
        return [batch for _, batch, _ in self._inputs]

    def keep_only(self, needed: set[int]) -> None:
        """Give later steps the results of these batches, and free the others after their use."""
        own = (link.index for link in self.links if link.index in needed)
        self._outputs = [(batch, self._slots[batch, 0]) for batch in own]
        live = {slot for _, slot in self._outputs}
        for _, operands, _, freed in reversed(self._calls):
            freed += set(operands) - live
            live.update(operands)

    def execute(self, ub: LocalMemory, results: Results) -> None:
        slots: list[Any] = self._initial.copy()
        element = self._element
        for slot, batch, number in self._inputs:
            value = results[batch][number]
            if value.taint is not None or value.size != REGISTER_BYTES:
                for link in self.links:
                    link.execute(ub, results)
                return
            slots[slot] = value.lanes(element.numpy)
        for function, operands, result, freed in self._calls:
            slots[result] = floats.narrow(function(*map(slots.__getitem__, operands)), element)
            for slot in freed:
                slots[slot] = None
        for batch, slot in self._outputs:
            results[batch] = (RegTensor(slots[slot]),)

    def _operand(self, operand: Any) -> int:
        if isinstance(operand, ConstantOperand):
            return self._slot(operand, _compact(operand.value.lanes(self._element.numpy)))
        if (key := (operand.batch, operand.result)) not in self._slots:
            self._inputs.append((self._slot(key), *key))
        if operand.index is None:
            return self._slots[key]
        return self._call(operand, functools.partial(pick, operand.index), [self._slots[key]])

    def _call(self, key: Hashable, function: Callable[..., Array], operands: list[int]) -> int:
        self._calls.append((function, operands, slot := self._slot(key), []))
        return slot

    def _slot(self, key: Hashable, constant: Array | None = None) -> int:
        self._slots[key] = len(self._initial)
        self._initial.append(constant)
        return self._slots[key]


def with_chains(steps: list[PlanStep]) -> list[PlanStep]:
    """The steps, with each run of plain arithmetic on one 32-bit type replaced by a chain."""
    chained: list[PlanStep] = []
    for element, run in itertools.groupby(steps, _plain_element):
        links: list[Any] = list(run)
        chained += [ChainStep(links, element)] if element else links
    return chained


def _plain_element(step: PlanStep) -> ElementType | None:
    element = step.unmasked_element() if isinstance(step, ComputeStep) else None
    if element is None or element.bytes != 4:
        return None
    return element if all(map(_is_plain, step.operands[4:])) else None


def _is_plain(operand: Any) -> bool:
    if isinstance(operand, ConstantOperand):
        return operand.value.taint is None and operand.value.size == REGISTER_BYTES
    return isinstance(operand, Selection)


def _compact(lanes: Array) -> Array:
    """numpy is twice as fast with one number as with a short row that it has to repeat."""
    first = lanes.ravel()[:1]
    is_splat = first == first and lanes.tobytes() == first.tobytes() * lanes.size
    return np.broadcast_to(first, lanes.shape) if is_splat else lanes
