"""A loaded Ascend C file, and the launches of its kernels."""

from __future__ import annotations

import functools
import numbers
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ascend_lang.emulator.arguments import check_arguments, tensors_in
from ascend_lang.emulator.execution import attempts
from ascend_lang.emulator.execution.attempts import Mode
from ascend_lang.emulator.execution.launch import Device, Launch, Strategy
from ascend_lang.emulator.execution.processor import Rules
from ascend_lang.emulator.execution.progress import Progress
from ascend_lang.emulator.execution.traces import Traces
from ascend_lang.emulator.execution.translate import Entry, Translator
from ascend_lang.emulator.faults import FAULT_CODES, UNIGNORABLE
from ascend_lang.emulator.frontend.unit import Unit
from ascend_lang.emulator.layout import Layout
from ascend_lang.emulator.ops import library
from ascend_lang.emulator.ops.registry import Library
from ascend_lang.emulator.profile import Profile
from ascend_lang.emulator.simt import calls as simt_calls
from ascend_lang.hardware import chip

# The default step limit of a core grows with the data, so that it only ever stops a runaway loop.
_BASE_STEPS = 3_000_000
_STEPS_PER_BYTE = 16


def load(source: str | Path, defines: Mapping[str, object] | None = None) -> Program:
    """Parse and check Ascend C: text if `source` is a `str`, a file if it is a `Path`."""
    if not isinstance(source, str | Path):
        raise TypeError(f"source must be text (str) or a file (Path), not {type(source).__name__}")
    if not isinstance(defines, Mapping | None):
        raise TypeError(f"defines must be a dict of macros, not {type(defines).__name__}")
    return Program(Unit(source, defines, _library()))


@functools.cache
def _library() -> Library:
    return Library((*library.TABLES, *simt_calls.TABLES))


class Program:
    """Made by `load`. Launches are independent, and may run in several threads at once."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._translator = Translator()
        self._entries: dict[str, Entry] = {}
        self._traces = Traces()
        self._lock = threading.RLock()

    @property
    def kernels(self) -> tuple[str, ...]:
        """The names of the file's `__global__` functions."""
        return tuple(self._unit.entry_names)

    def launch(
        self,
        name: str,
        *args: object,
        blocks: int = 1,
        mode: Mode = "fast",
        ignore: Iterable[str] = (),
        outputs: Iterable[int] = (),
        schedule: int = 0,
        step_limit: int | None = None,
    ) -> None:
        """Run a kernel with every check on, and write its results into the arrays.

        `name` may carry template arguments, as in "k<float>". `ignore` lists fault codes to run
        past. `outputs` lists the positions of arrays that start undefined and must be written in
        full. `schedule` seeds the order of cores and warps. After an error, no array has changed.
        """
        self._run(name, args, blocks, mode, ignore, outputs, schedule, step_limit, profiling=False)

    def profile(
        self,
        name: str,
        *args: object,
        blocks: int = 1,
        mode: Mode = "fast",
        ignore: Iterable[str] = (),
        outputs: Iterable[int] = (),
        schedule: int = 0,
        step_limit: int | None = None,
    ) -> Profile:
        """As `launch`, and return what was executed."""
        launch = self._run(
            name, args, blocks, mode, ignore, outputs, schedule, step_limit, profiling=True
        )
        return Profile(name, launch)

    def _entry(self, name: str) -> Entry:
        if not isinstance(name, str):
            raise TypeError(f"the kernel's name must be a str, not {type(name).__name__}")
        with self._lock:
            if name not in self._entries:
                try:
                    function = self._unit.entry(name)
                except LookupError as error:
                    raise ValueError(*error.args) from None
                self._entries[name] = self._translator.entry(function)
            return self._entries[name]

    def _run(
        self,
        name: str,
        args: Sequence[object],
        blocks: int,
        mode: Mode,
        ignore: Iterable[str],
        outputs: Iterable[int],
        schedule: int,
        step_limit: int | None,
        profiling: bool,
    ) -> Launch:
        entry = self._entry(name)
        blocks = _integer("blocks", blocks, 0, chip.MAX_BLOCKS)
        schedule = _integer("schedule", schedule, 0, 2**63)
        with self._lock:
            arguments = check_arguments(entry.function, args, tuple(outputs), self._unit.defaults)
        size = sum(tensor.array.nbytes for tensor in tensors_in(arguments))
        if step_limit is None:
            step_limit = _BASE_STEPS + _STEPS_PER_BYTE * size
        rules = Rules(ignored_codes(ignore), _integer("step_limit", step_limit, 1, 2**63))
        progress = Progress(name, blocks, size)
        layout: Layout

        def prepare(strategy: Strategy) -> Launch:
            nonlocal layout
            layout = Layout(arguments, rules.ignore, entry.polls)
            return Launch(
                [Device(entry.run, layout.arguments, blocks, layout.buffers)],
                rules,
                strategy,
                self._traces,
                progress,
                polls=entry.polls,
                ub_limit=chip.UB_SIMT_BYTES if entry.uses_simt else chip.UB_SIMD_BYTES,
                schedule=schedule,
                profiling=profiling,
            )

        together = blocks > 1 and entry.lockstep and not schedule
        launch = attempts.run_attempts(
            prepare, first_strategy(mode, together), entry.function.location
        )
        if "unwritten-output" not in rules.ignore and (fault := layout.unwritten_output()):
            fault.location = entry.function.location
            raise fault
        layout.commit()
        return launch


def first_strategy(mode: Mode, together: bool) -> Strategy:
    if mode == "reference":
        return attempts.REFERENCE
    if mode != "fast":
        raise ValueError(f'mode must be "fast" or "reference", not {mode!r}')
    return attempts.LOCKSTEP if together else attempts.CORE_BY_CORE


def ignored_codes(ignore: Iterable[str]) -> frozenset[str]:
    if not isinstance(ignore, Iterable):
        raise TypeError(f"ignore must list fault codes, but is {ignore!r}")
    codes = [ignore] if isinstance(ignore, str) else list(ignore)
    for code in codes:
        if code not in FAULT_CODES:
            raise ValueError(
                f"ignore has {code!r}, but the fault codes are {', '.join(FAULT_CODES)}"
            )
        if code in UNIGNORABLE:
            raise ValueError(f"ignore has {code!r}, which leaves no way to run on")
    return frozenset(codes)


def _integer(name: str, value: object, low: int, high: int) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not low <= int(value) <= high:
        raise ValueError(f"{name} must be from {low} to {high}, not {value}")
    return int(value)
