"""A loaded Ascend C file, and the launches of its kernels."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.arguments import array_element, tensors_in
from ascend_lang.emulator.execution.launch import Device, Launch, Strategy
from ascend_lang.emulator.execution.progress import Progress
from ascend_lang.emulator.fast.attempts import run_attempts
from ascend_lang.emulator.frontend.unit import TranslationUnit
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.kernel_cache import Translation
from ascend_lang.emulator.layout import Layout
from ascend_lang.emulator.ops import library
from ascend_lang.emulator.ops.registry import CallRegistry
from ascend_lang.emulator.options import Mode, Options, check_options
from ascend_lang.emulator.semantics.promotion import element_of
from ascend_lang.emulator.simt import calls as simt_calls
from ascend_lang.emulator.timing.profile import Profile
from ascend_lang.hardware.target import Target
from ascend_lang.host.write_back import WriteBack


def load(source: str | Path, defines: Mapping[str, object] | None = None) -> Program:
    """Parse and check Ascend C: text if `source` is a `str`, a file if it is a `Path`."""
    if not isinstance(source, str | Path):
        raise TypeError(f"source must be text (str) or a file (Path), not {type(source).__name__}")
    if not isinstance(defines, Mapping | None):
        raise TypeError(f"defines must be a dict of macros, not {type(defines).__name__}")
    return Program(TranslationUnit(source, defines, _library(), Target()))


@functools.cache
def _library() -> CallRegistry:
    return CallRegistry((*library.TABLES, *simt_calls.TABLES))


class Parameter(NamedTuple):
    dtype: np.dtype[Any] | None  # None for a struct, and for a pointer that takes any array
    is_pointer: bool


class Program:
    """Made by `load`. Launches are independent, and may run in several threads at once."""

    def __init__(self, unit: TranslationUnit) -> None:
        self._translation = Translation(unit)

    @property
    def kernels(self) -> tuple[str, ...]:
        """The names of the file's `__global__` functions."""
        return self._translation.names

    def parameters(self, name: str) -> dict[str, Parameter]:
        """A kernel's parameters, in order."""
        described = {}
        for variable in self._translation.entry(name).function.parameters:
            type_ = variable.type
            element = (
                array_element(type_) if isinstance(type_, ctype.Pointer) else element_of(type_)
            )
            dtype = element.numpy if element else None
            described[variable.name] = Parameter(dtype, isinstance(type_, ctype.Pointer))
        return described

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
        target: Target | str | None = None,
    ) -> None:
        """Run a kernel with every check on, and write its results into the arrays.

        `name` may carry template arguments, as in "k<float>". `ignore` lists fault codes to run
        past. `outputs` lists the positions of arrays that start undefined and must be written in
        full. `schedule` seeds the order of cores and warps. After an error, no array has changed.
        """
        options = check_options(blocks, mode, ignore, schedule, step_limit, target)
        self._run(name, args, outputs, options, profiling=False)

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
        target: Target | str | None = None,
    ) -> Profile:
        """As `launch`, and return what was executed."""
        options = check_options(blocks, mode, ignore, schedule, step_limit, target)
        launch = self._run(name, args, outputs, options, profiling=True)
        runs = launch.devices[0].runs
        return Profile(name, launch.instructions, runs, launch.barriers, list(launch.fallbacks))

    def _run(
        self,
        name: str,
        args: Sequence[object],
        outputs: Iterable[int],
        options: Options,
        profiling: bool,
    ) -> Launch:
        entry, traces = self._translation.entry(name), self._translation.traces
        arguments = self._translation.arguments(entry, args, outputs)
        size = sum(tensor.array.nbytes for tensor in tensors_in(arguments))
        rules, progress = options.rules(size), Progress(name, options.blocks, size)
        layout: Layout

        def prepare(strategy: Strategy) -> Launch:
            nonlocal layout
            layout = Layout(arguments, rules.ignore, entry.polls)
            device = Device(layout.arguments, options.blocks, layout.buffers)
            return Launch(
                entry, [device], rules, strategy, traces, progress, options.schedule, profiling
            )

        launch = run_attempts(prepare, options.first_strategy(entry))
        if "unwritten-output" not in rules.ignore and (fault := layout.unwritten_output()):
            fault.location = entry.function.location
            if not options.blocks:
                fault.notes.append("the launch has no blocks, so nothing ran")
            raise fault
        write_back = WriteBack()
        layout.commit(write_back)
        write_back.apply()
        return launch
