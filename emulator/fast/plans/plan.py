"""A traced call of a SIMD function, ready to run on many cores at once."""

from collections.abc import Sequence

from ascend_lang.emulator.fast.bail_out import PlanFault
from ascend_lang.emulator.fast.plans import indexed, steps
from ascend_lang.emulator.fast.plans.batches import Batch, regrouped
from ascend_lang.emulator.fast.plans.chains import ChainStep, with_chains
from ascend_lang.emulator.fast.plans.folding import with_folds
from ascend_lang.emulator.fast.plans.formulas import Evaluation
from ascend_lang.emulator.fast.plans.operands import Results
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.values import Array
from ascend_lang.hardware.programming_model import REGISTER_BYTES
from ascend_lang.hardware.target import KIB

# Large enough to hide numpy's cost per call, and small enough for a few values to stay in cache.
_BYTES_PER_VALUE = 1024 * KIB
_STEPS = {
    "compute": steps.ComputeStep,
    "choice": steps.ComputeStep,
    "input": steps.InputStep,
    "load": steps.LoadStep,
    "store": steps.StoreStep,
    "gather": indexed.GatherStep,
    "scatter": indexed.ScatterStep,
    "row load": indexed.RowLoadStep,
    "row store": indexed.RowStoreStep,
}


class VectorPlan:
    def __init__(self, batches: Sequence[Batch], is_masked: bool) -> None:
        batches, self.is_masked = regrouped(batches), is_masked
        sizes = [len(batch.operands) for batch in batches]
        self.instructions = sum(sizes)
        self._batch_count = len(batches)
        self.cores_at_once = max(1, _BYTES_PER_VALUE // (REGISTER_BYTES * max(sizes, default=1)))
        # The parts of the UB that it may touch, and those that it may write.
        self.spans = _spans(batches)
        self.written = _spans(
            [batch for batch in batches if any(x.write for x in batch.accesses[:1])]
        )
        self.has_fixed_accesses = not is_masked and not any(
            (batch.kind == "store" and len(batch.operands[0]) > 1)  # the second is a mask
            or any(access.unknown for access in batch.accesses)
            for batch in batches
        )
        self.end = self.spans[-1][1] if self.spans else 0
        self._steps = with_chains(with_folds([_STEPS[batch.kind](batch) for batch in batches]))
        self._inputs = [step for step in self._steps if isinstance(step, steps.InputStep)]
        self._note_lifetimes(batches)

    def _note_lifetimes(self, batches: Sequence[Batch]) -> None:
        """Find when each result can be freed, and which loads can be views of the UB."""
        seen: set[int] = set()
        stored_later: set[tuple[int, int]] = set()
        for step in reversed(self._steps):
            if isinstance(step, ChainStep):
                step.keep_only(seen)
            sources = set(step.sources())
            step.last_use_of = list(sources - seen)
            seen |= sources
            if isinstance(step, steps.StoreStep | indexed.ScatterStep | indexed.RowStoreStep):
                buffer = batches[step.index].accesses[0].buffer
                low, high = buffer.start, buffer.end
                if isinstance(step, steps.StoreStep):
                    low, high = min(low, step.addresses.low), max(high, step.addresses.high)
                stored_later.add((low, high))
            elif isinstance(step, steps.LoadStep):
                low, high = step.addresses.low, step.addresses.high
                step.overwritten = any(low < end and start < high for start, end in stored_later)

    def inputs(self, scalars: Evaluation, cores: int) -> dict[int, Array]:
        return {step.index: step.values(scalars, cores) for step in self._inputs}

    def run(self, ub: LocalMemory, inputs: dict[int, Array], rows: slice = slice(None)) -> None:
        """`rows` says which of the cores that the inputs are for have their UB here."""
        ub.reserve(self.end)
        results = Results([None] * self._batch_count)
        for index, values in inputs.items():
            results[index] = values[rows]
        try:
            for step in self._steps:
                step.execute(ub, results)
                for batch in step.last_use_of:
                    results[batch] = None
        except Fault as fault:
            raise PlanFault(fault.code, fault.reason) from None


def _spans(batches: Sequence[Batch]) -> list[tuple[int, int]]:
    """Ascending and separate ranges of addresses that hold all the batches' accesses."""
    ranges = []
    for batch in batches:
        if batch.kind in ("gather", "scatter", "row load", "row store"):
            buffer, _, size, *_ = batch.details
            ranges.append((buffer.start, buffer.end + size))
        elif sets := [access.bytes for access in batch.accesses]:
            ranges.append((min(x.start for x in sets), max(x.end for x in sets)))
    merged: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged
