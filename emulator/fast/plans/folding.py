"""Runs an accumulator's chain of steps, `total = op(total, x)`, as one call of numpy."""

from collections import Counter
from collections.abc import Hashable

import numpy as np

from ascend_lang.emulator.fast.plans.operands import Results, Selection
from ascend_lang.emulator.fast.plans.steps import ComputeStep, PlanStep
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.numerics import floats
from ascend_lang.emulator.values import Array, RegTensor, Taint, join, tidy
from ascend_lang.hardware.dtypes import F32

_UFUNCS: dict[object, np.ufunc] = {
    np.add: np.add,
    np.bitwise_and: np.bitwise_and,
    np.bitwise_or: np.bitwise_or,
    np.bitwise_xor: np.bitwise_xor,
    floats.maximum: np.maximum,
    floats.minimum: np.minimum,
}
_SHORTEST_CHAIN = 3
# The operands of `lanewise` are formula, element, saturate, mask, and two registers.
# This maps the position of each register to that of the other.
_OTHER = {4: 5, 5: 4}

_Chains = dict[tuple[int, int], list[ComputeStep]]  # by last link, and the accumulator's place


class FoldStep(PlanStep):
    """A chain of steps, its *links*. Each combines the total with a *term* from one batch."""

    def __init__(self, links: list[ComputeStep], total: int) -> None:
        """`total` is the place, among a link's operands, of the accumulator."""
        self.index, self.last_use_of = links[-1].index, []
        self._links = links
        formula, element = links[0].constants[:2]
        self._ufunc, self._dtype = _UFUNCS[formula], element.numpy
        terms = [_term(link, total) for link in links]
        positions = [position for term in terms for position in term.positions]
        self._source = terms[0]
        self._positions = np.reshape(positions, (len(links), -1))  # as [link, instruction]
        # The usual case: each accumulator takes its own run of the batch, in order.
        self._in_runs = np.array_equal(self._positions.T.ravel(), np.arange(terms[0].available))
        self.operands = [links[0].operands[total], terms[0]]

    def execute(self, ub: LocalMemory, results: Results) -> None:
        source = results[self._source.batch][self._source.result]
        total = self._folded(self.operands[0].fetch(results), source)
        if total is not None:
            results[self.index] = (total,)
            return
        for link in self._links:
            link.execute(ub, results)

    def _folded(self, start: RegTensor, source: RegTensor) -> RegTensor | None:
        """None if only the instruction itself gives the right bits."""
        first, terms = start.lanes(self._dtype), self._terms(source.lanes(self._dtype))
        is_float = self._dtype.kind == "f"
        if is_float and self._ufunc is np.add:
            # Along a leading axis numpy adds in order, as the chain does. A test holds it to that.
            shape = np.broadcast_shapes(first.shape, terms.shape[1:])
            stack = np.empty((len(terms) + 1, *shape), self._dtype)
            stack[0], stack[1:] = first, terms
            total = np.add.reduce(stack, axis=0, initial=-0.0)
        else:  # copying the terms first is faster than reducing over their short strided runs
            total = self._ufunc(first, self._ufunc.reduce(terms.copy(), axis=0, dtype=self._dtype))
        # Which NaN survives, and which zero is the larger, depends on the order.
        if is_float and (np.isnan(total) if self._ufunc is np.add else ~(np.abs(total) > 0)).any():
            return None
        return RegTensor(total, self._taint(start, source, total.shape[-1]))

    def _taint(self, start: RegTensor, source: RegTensor, lanes: int) -> Taint:
        taint = source.taint_of(lanes)
        if taint is not None:
            taint = tidy(self._terms(taint).max(axis=0))
        return join(start.taint_of(lanes), taint)

    def _terms(self, array: Array) -> Array:
        """What every link takes from the batch's results, as [link, core, instruction, lane]."""
        links, width = self._positions.shape
        array = array.reshape((1,) * (3 - array.ndim) + array.shape)
        if array.shape[1] == 1:
            return np.broadcast_to(array, (links, *array.shape))
        if self._in_runs:
            return array.reshape(len(array), width, links, -1).transpose(2, 0, 1, 3)
        return array.take(self._positions, axis=1).swapaxes(0, 1)


def with_folds(steps: list[PlanStep]) -> list[PlanStep]:
    """The steps, with each long enough chain replaced by a fold where it ends."""
    uses = Counter(source for step in steps for source in step.sources())
    chains: _Chains = {}
    for step in steps:
        if not isinstance(step, ComputeStep) or not _is_foldable(step):
            continue
        starts: _Chains = {}
        for total in _OTHER:
            if not isinstance(step.operands[_OTHER[total]], Selection):
                continue
            chain = _continued(step, total, chains, uses)
            if chain is not None:
                chains.pop((chain[-1].index, _OTHER[total]), None)
                chain.append(step)
                starts = {(step.index, total): chains.pop((chain[-2].index, total))}
                break
            starts[step.index, total] = [step]
        chains.update(starts)
    folded: list[PlanStep | None] = list(steps)
    for (last, total), links in chains.items():
        if len(links) >= _SHORTEST_CHAIN:
            for link in links:
                folded[link.index] = None
            folded[last] = FoldStep(links, total)
    return [step for step in folded if step is not None]


def _continued(
    step: ComputeStep, total: int, chains: _Chains, uses: Counter[int]
) -> list[ComputeStep] | None:
    """The chain that a step goes on with, if nothing else needs that chain's running total."""
    previous = step.operands[total]
    if not isinstance(previous, Selection) or previous.index is not None:
        return None
    chain = chains.get((previous.batch, total))
    if chain is None or uses[previous.batch] > 1 or previous.available != step.count:
        return None
    return chain if _signature(chain[-1], total) == _signature(step, total) else None


def _signature(link: ComputeStep, total: int) -> Hashable:
    term = _term(link, total)
    return *link.constants[:2], term.batch, term.result


def _term(link: ComputeStep, total: int) -> Selection:
    term = link.operands[_OTHER[total]]
    assert isinstance(term, Selection)
    return term


def _is_foldable(step: ComputeStep) -> bool:
    element = step.unmasked_element()
    if element is None or len(step.operands) != 6 or step.constants[0] not in _UFUNCS:
        return False
    return element is F32 or (element.is_integer and not element.is_wide)
