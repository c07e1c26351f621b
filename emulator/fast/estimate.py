"""Runs a launch without its data, for the events that the cycle model needs.

The scalar code runs as in fast mode, but every load gives an undefined value. So the check for
undefined data finds whatever would make the events depend on the tensors.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from ascend_lang.emulator.execution import copies
from ascend_lang.emulator.execution.copies import LocalRows
from ascend_lang.emulator.execution.launch import Device, LaunchState
from ascend_lang.emulator.execution.processor import STEPS_PER_CALL, VectorCall
from ascend_lang.emulator.execution.simd.interpreter import Interpreter
from ascend_lang.emulator.execution.simd.summary import Summary
from ascend_lang.emulator.fast.attempt import Attempt, Compiled, Strategy
from ascend_lang.emulator.fast.bail_out import BailOut
from ascend_lang.emulator.fast.batch import Batch
from ascend_lang.emulator.fast.core import RowCore
from ascend_lang.emulator.fast.plans.cache import agreed_argument
from ascend_lang.emulator.fast.plans.formulas import Evaluation
from ascend_lang.emulator.fast.rows import in_one_buffer
from ascend_lang.emulator.fast.scheduler import GroupScheduler
from ascend_lang.emulator.fast.tile_loops import LoopingCore
from ascend_lang.emulator.faults import Fault, quote
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.machine import Argument, BufferPointer
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.scalars import UNSET, UndefinedScalar, UndefinedUse
from ascend_lang.emulator.source import Location
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.target import Pipe


def run_without_data(prepare: Callable[[], LaunchState], compiled: Compiled) -> LaunchState:
    """Raises `ValueError` if the launch's time depends on its data."""
    entry = prepare().entry
    if entry.uses_cube or entry.polls or entry.auto_syncs:
        what = (
            "the cube" if entry.uses_cube else "flags in GM" if entry.polls else "automatic flags"
        )
        _refuse(f"it uses {what}", entry.function.location)
    strategies = [Strategy(True, True, ()), Strategy(False, True, ()), Strategy(plain=())]
    while True:
        launch = prepare()
        try:
            _Scheduler(Attempt(launch, strategies.pop(0), compiled.with_new_habits(), {})).run()
        except BailOut as bail_out:
            if not strategies:
                _refuse(bail_out.reason, bail_out.location or entry.function.location)
        except Fault as fault:
            if fault.code != "uninitialized":
                raise
            reason = "this line depends on the data of a tensor, or on a scalar that was not given"
            _refuse(reason, fault.location or entry.function.location)
        else:
            return launch


def unknown(element: ElementType) -> UndefinedScalar:
    return UndefinedScalar(element.numpy.type(0) if element.is_float else 0, UNSET)


def _refuse(reason: str, at: Location) -> NoReturn:
    lines = [f"the kernel's time cannot be estimated from sizes, as {reason}", *quote(at)]
    raise ValueError("\n".join([*lines, "  help: call `profile` on real inputs"])) from None


class _Scheduler(GroupScheduler):
    def _new_core(self, device: Device, blocks: tuple[int, ...]) -> RowCore:
        return _Core(self._attempt, device, blocks)


class _WithoutData(RowCore):
    """It allocates no memory, and its copies and vector functions only leave their events."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.scalars = _Scalars(self)  # type: ignore[assignment]

    def declare(self, *operands: Any) -> BufferPointer:
        pointer: BufferPointer = super().declare(*operands)
        for memory in self.memories.values():
            memory.declared_end = 0
        return pointer

    def read(self, pointer: BufferPointer, element: ElementType, cached: bool = True) -> Any:
        self.write(pointer)
        self.by_class(self._log_read, pointer, cached)
        return unknown(element)

    def _log_read(self, pointer: BufferPointer, cached: bool) -> None:
        """A load from an address that depends on data is taken to miss its cache."""
        pointer = in_one_buffer(pointer)
        if self.is_local(pointer.buffer):
            return
        try:
            self._log_load(pointer.buffer, self._addresses(pointer), cached)
        except UndefinedUse:
            self._log_load(pointer.buffer, np.zeros_like(self.core_ids), cached=False)

    def write(self, pointer: BufferPointer, *more: Any, **named: Any) -> None:
        self.steps += STEPS_PER_CALL
        self.pipes.issue(Pipe.S, self.at)

    def update(self, pointer: BufferPointer, element: ElementType, change: object) -> Any:
        self.by_class(self._log_read, pointer, False)
        return unknown(element)

    def _skip(self, *operands: object) -> None:
        pass

    mark_undefined = flush = preload = print = _skip  # type: ignore[assignment]

    def _copy(self, target: copies.Rows, source: copies.Rows, padding: object) -> None:
        route = copies.route_of(self, target, source)
        local, other = (target, source) if isinstance(target, LocalRows) else (source, target)
        assert isinstance(local, LocalRows) and self.events is not None
        self.pipes.issue(route.pipe, self.at)
        self.events.append(copies.event_of(self, route, local, other))
        self.arrays_made = 0

    def run_vector(self, function: Callable[..., None], *arguments: Argument) -> None:
        self.by_class(self._count_class, function, _UnknownLoads(self, arguments))
        self.arrays_made = 0

    def _count_class(self, function: Callable[..., None], scalars: Evaluation) -> None:
        call, outcome = self.attempt.compiled.plans.find(self, function, scalars)
        if isinstance(outcome, BailOut):
            return self.log_vector_call(*self._interpreted(call, scalars.arguments))
        return self.log_vector_call(call, outcome[1])

    def _interpreted(
        self, call: VectorCall, arguments: Sequence[Argument]
    ) -> tuple[VectorCall, Summary]:
        call = call._replace(arguments=tuple(map(agreed_argument, arguments)))
        unit = _BlindInterpreter(call, self)
        unit.run(call.arguments)
        return call, Summary(unit, {})

    def record(self, *access: object) -> None:
        """Races are for a real run to find."""

    def run_threads(self, *operands: object) -> NoReturn:
        _refuse("the paths of threads may depend on data", self.at)


class _Batch(_WithoutData, Batch):
    update = Batch.update  # it leaves the loop to run a trip at a time


class _Core(_WithoutData, LoopingCore):
    batch_type = _Batch


class _Scalars:
    """In place of `LocalScalars`."""

    def __init__(self, core: _WithoutData) -> None:
        self._core = core

    def load(self, place: tree.Deref, pointer: BufferPointer, *rest: object) -> Any:
        element = ctype.element_of(place.type)
        assert element is not None
        return self._core.read(pointer, element)

    store = load

    def close(self) -> None:
        pass


class _UnknownLoads(Evaluation):
    def _loaded(self, address: int, element: ElementType) -> UndefinedScalar:
        return unknown(element)


class _BlindInterpreter(Interpreter):
    """Runs a function that has no plan, on a UB of its own that holds nothing defined."""

    def __init__(self, call: VectorCall, core: RowCore) -> None:
        super().__init__(call, core)
        self._ub = LocalMemory.empty(1)

    def enter_branch(self, condition: UndefinedScalar) -> NoReturn:
        raise UndefinedUse(condition.origin)

    def print(self, text: object) -> None:
        pass
