"""A loaded Ascend C file, and the launches of its kernels."""

import copy
import functools
import numbers
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.arguments import (
    BuiltFor,
    array_element,
    check_arguments,
    check_built_for,
    reachable_tensor,
    tensors_in,
)
from ascend_lang.emulator.checks.non_finite import StopAt
from ascend_lang.emulator.device_rules import DeviceRuleError, DeviceWarning, Report
from ascend_lang.emulator.estimate.blocks import run_without_data
from ascend_lang.emulator.estimate.cores import unknown
from ascend_lang.emulator.estimate.trips import SamplingTranslator
from ascend_lang.emulator.execution.launch import Device, LaunchState
from ascend_lang.emulator.execution.progress import Progress
from ascend_lang.emulator.execution.simt import calls as simt_calls
from ascend_lang.emulator.execution.translate.functions import Entry, PythonTranslator
from ascend_lang.emulator.fast.attempt import Attempt, Compiled, first_strategy
from ascend_lang.emulator.fast.launcher import run_attempts
from ascend_lang.emulator.frontend.limits import deep_stack
from ascend_lang.emulator.frontend.preprocess.includes import Folders, IncludePath
from ascend_lang.emulator.frontend.unit import Build, TranslationUnit
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.layout import GmLayout
from ascend_lang.emulator.ops import library
from ascend_lang.emulator.ops.overloads import CallRegistry
from ascend_lang.emulator.options import Extent, LaunchOptions, Mode, check_options
from ascend_lang.emulator.restrictions.checks import reports_on
from ascend_lang.emulator.source import SourceError
from ascend_lang.emulator.stopping import stop_at_first
from ascend_lang.emulator.timing.profile import Profile, profile_of
from ascend_lang.hardware.target import Target
from ascend_lang.host.write_back import WriteBack


class Parameter(NamedTuple):
    dtype: np.dtype[Any] | None  # None for a struct, and for a pointer that takes any array
    is_pointer: bool


class TranslationCache:
    """What a program keeps between launches. A kernel is translated when it is first asked for."""

    def __init__(self, unit: TranslationUnit) -> None:
        self.names = tuple(unit.entry_names)
        self.unit = unit
        self._translator = PythonTranslator()
        self.compiled = Compiled(self._translator)
        self._entries: dict[tuple[str, int | None], Entry] = {}
        self._sampling: dict[tree.Function, Entry] = {}
        self._reports: dict[tuple[tree.Function, str], list[Report]] = {}
        self._lock = threading.Lock()

    def entry(self, name: str, key: int | None = None) -> Entry:
        if isinstance(key, bool) or not isinstance(key, numbers.Integral | None):
            raise TypeError(f"tiling_key must be an integer, not {key!r}")
        key = key if key is None else int(key)
        with self.looking_up(name):
            if (name, key) not in self._entries:
                self._entries[name, key] = self._translator.entry(self.unit.entry(name, key))
            return self._entries[name, key]

    def sampling(self, entry: Entry) -> Entry:
        """The same kernel, translated for estimates."""
        with self._lock:
            if (kernel := entry.function) not in self._sampling:
                self._sampling[kernel] = SamplingTranslator(self._translator, kernel).entry(kernel)
            return self._sampling[kernel]

    @contextmanager
    def looking_up(self, name: str) -> Iterator[None]:
        """Around a use of the unit, for a kernel that a user has named."""
        if not isinstance(name, str):
            raise TypeError(f"the kernel's name must be a str, not {type(name).__name__}")
        with self._lock:
            try:
                yield
            except LookupError as error:
                if type(error) is not LookupError:
                    raise
                raise ValueError(*error.args) from None

    def check(self, entry: Entry, options: LaunchOptions) -> list[DeviceWarning]:
        """Raise what the device's compiler would refuse in a kernel, or else give its warnings."""
        key = entry.function, options.target.name
        if key not in self._reports:
            with self._lock, deep_stack():
                self._reports[key] = reports_on(entry.function, options.target)
        reports = [
            report
            for report in self._reports[key]
            if not options.ignore.covers(report.code, report.location)
        ]
        for report in reports:
            if isinstance(report, DeviceRuleError):
                raise copy.copy(report)
        return [report for report in reports if isinstance(report, DeviceWarning)]

    def arguments(self, entry: Entry, given: Sequence[object], outputs: Iterable[int]) -> list[Any]:
        with self._lock:
            return check_arguments(entry.function, given, tuple(outputs), self.unit.defaults)


class Program:
    """Made by `load`. Launches are independent, and may run in several threads at once."""

    def __init__(self, unit: TranslationUnit, built_for: BuiltFor | None = None) -> None:
        self._cache = TranslationCache(unit)
        self._built_for = built_for or {}

    @property
    def kernels(self) -> tuple[str, ...]:
        """The names of the file's `__global__` functions."""
        return self._cache.names

    def tiling_keys(self, name: str) -> tuple[int, ...]:
        """The tiling keys that a kernel is built for. A plain kernel has none."""
        with self._cache.looking_up(name):
            return tuple(self._cache.unit.tiling_keys(name))

    def parameters(self, name: str, tiling_key: int | None = None) -> dict[str, Parameter]:
        """A kernel's parameters, in order."""
        described = {}
        if tiling_key is None and "<" not in str(name):
            tiling_key = next(iter(self.tiling_keys(name)), None)
        for variable in self._cache.entry(name, tiling_key).function.parameters:
            if isinstance(type_ := variable.type, ctype.Pointer):
                element, is_pointer = array_element(type_), True
            else:
                element, is_pointer = ctype.element_of(type_), False
            described[variable.name] = Parameter(element.numpy if element else None, is_pointer)
        return described

    def launch(
        self,
        name: str,
        *args: object,
        blocks: Extent = 1,
        threads: Extent | None = None,
        mode: Mode = "fast",
        ignore: Iterable[str] = (),
        outputs: Iterable[int] = (),
        schedule: int = 0,
        step_limit: int | None = None,
        target: Target | str | None = None,
        tiling_key: int | None = None,
        reachable: Iterable[object] = (),
        stop_at: StopAt | None = None,
    ) -> None:
        """Run a kernel with every check on, and write its results into the arrays.

        `name` may carry template arguments, as in "k<float>". `ignore` lists the codes of faults
        and device rules to run past, anywhere or on one line, as in "race@12". `outputs` lists the
        positions of arrays that start undefined and must be written in full. `schedule` seeds the
        order of cores and warps. `target` is the part to emulate. `tiling_key` picks the instance
        of an operator's kernel. A pure SIMT kernel needs `threads`, and takes an (x, y, z) for that
        and for `blocks`. The kernel may follow the host's addresses of the `reachable` arrays.
        `stop_at` is "nan" or "non-finite", to make the first such value that matters a fault.
        After an error, no array has changed.
        """
        options = check_options(
            blocks, mode, ignore, schedule, step_limit, target, threads, reachable, stop_at
        )
        self._run(self._cache.entry(name, tiling_key), name, args, outputs, options)

    def profile(
        self,
        name: str,
        *args: object,
        blocks: Extent = 1,
        threads: Extent | None = None,
        mode: Mode = "fast",
        ignore: Iterable[str] = (),
        outputs: Iterable[int] = (),
        schedule: int = 0,
        step_limit: int | None = None,
        target: Target | str | None = None,
        tiling_key: int | None = None,
        reachable: Iterable[object] = (),
        stop_at: StopAt | None = None,
    ) -> Profile:
        """As `launch`, and return what was executed."""
        options = check_options(
            blocks, mode, ignore, schedule, step_limit, target, threads, reachable, stop_at
        )
        entry = self._cache.entry(name, tiling_key)
        attempt = self._run(entry, name, args, outputs, options._replace(profiling=True))
        return profile_of(name, options.target, attempt.launch, attempt.fallbacks)

    def _run(
        self,
        entry: Entry,
        name: str,
        args: Sequence[object],
        outputs: Iterable[int],
        options: LaunchOptions,
    ) -> Attempt:
        if entry.takes_threads and not options.threads:
            raise TypeError(f"`{name}` is a SIMT kernel, so its launch needs `threads`")
        if options.threads and not entry.takes_threads:
            raise TypeError(f"`{name}` is not a SIMT kernel, so its launch takes no `threads`")
        arguments = self._cache.arguments(entry, args, outputs)
        check_built_for(arguments, self._built_for)
        warnings = self._cache.check(entry, options)
        reachable = [reachable_tensor(*each) for each in enumerate(options.reachable)]
        size = sum(tensor.array.nbytes for tensor in tensors_in([*arguments, *reachable]))
        cores = entry.function.cores.size
        rules, progress = options.rules(size), Progress(name, options.blocks * cores, size)
        layout: GmLayout

        def prepare() -> LaunchState:
            nonlocal layout
            has_flags = entry.polls or entry.takes_tickets or cores > 1
            layout = GmLayout(arguments, rules.ignore.codes, has_flags, reachable)
            device = Device(layout.arguments, options.blocks, layout.buffers)
            device.grid, device.threads = options.grid, options.threads
            launch = LaunchState(
                entry, [device], rules, progress, options.schedule, options.profiling
            )
            launch.warn(*warnings)
            return launch

        if options.stop_at:
            stop_at_first(entry.function, prepare, options, self._cache.compiled)
        attempt = run_attempts(prepare, first_strategy(options, entry), self._cache.compiled)
        is_checked = not rules.ignore.covers("unwritten-output", entry.function.location)
        if is_checked and (fault := layout.unwritten_output()):
            fault.location = entry.function.location
            if not options.blocks:
                fault.notes.append("the launch has no blocks, so nothing ran")
            raise fault
        write_back = WriteBack()
        layout.commit(write_back)
        write_back.apply()
        return attempt


def estimate(
    program: Program, name: str, args: Sequence[object], blocks: int, size: int, target: Target
) -> Profile:
    """The profile of a launch on `size` bytes of tensors, whose arrays in `args` may be empty.

    A scalar that is None is unknown, as the tensors' data is.
    """
    cache, options = program._cache, check_options(blocks, "fast", (), 0, None, target)
    entry = cache.entry(name)
    cache.check(entry, options)
    checked = cache.arguments(entry, [0 if arg is None else arg for arg in args], ())
    arguments = GmLayout(checked, (), may_hold_flags=False).arguments
    for position, parameter in enumerate(entry.function.parameters):
        if args[position] is None and (element := ctype.element_of(parameter.type)):
            arguments[position] = unknown(element)
    device, progress = Device(arguments, blocks, ()), Progress(name, blocks, size)
    launch = LaunchState(cache.sampling(entry), [device], options.rules(size), progress)
    launch.profiling = True
    with np.errstate(all="ignore"):
        run_without_data(launch, cache.compiled.plans)
    return profile_of(name, target, launch, ())


def entry_and_arguments(
    program: Program, name: str, args: Sequence[object]
) -> tuple[Entry, list[Any]]:
    """A kernel and its checked arguments, for those who repeat its launch on a device."""
    entry = program._cache.entry(name)
    return entry, program._cache.arguments(entry, args, ())


def entry_of(program: Program, name: str, key: int | None) -> Entry:
    return program._cache.entry(name, key)


def unit_of(program: Program) -> TranslationUnit:
    """For those who give the same source to a device's compiler."""
    return program._cache.unit


def may_wait(entry: Entry) -> bool:
    """Whether a block may wait for another, at a barrier, a cross-core flag or a flag in GM."""
    kernel = entry.function
    nodes = tree.reachable(*kernel.body, *(kernel.on_cube.body if kernel.on_cube else ()))
    calls = (node.instruction for node in nodes if isinstance(node, tree.Intrinsic))
    return entry.polls or any(call.waits and not call.waits_in_block for call in calls)


def checked_instances(program: Program) -> Iterator[tuple[str, list[DeviceWarning] | SourceError]]:
    """A title for each instance of each kernel, with its warnings or the error that it has."""
    cache, options = program._cache, check_options(1, "fast", (), 0, None, None)
    for kernel in program.kernels:
        with cache.looking_up(kernel):
            keys, names = cache.unit.tiling_keys(kernel), cache.unit.instances_named(kernel)
        instances: list[tuple[str, int | None, str]] = [
            (kernel, key, f"{kernel}{f'<{given}>' if given else ''}, key {key}")
            for key, given in keys.items()
        ]
        for name, key, title in instances or [(name, None, name) for name in names]:
            try:
                if key is None:
                    with cache.looking_up(name):
                        cache.unit.require_arguments(name)
                yield title, cache.check(cache.entry(name, key), options)
            except SourceError as error:
                yield title, error


def load(
    source: str | Path, defines: Mapping[str, object] | None = None, include: Folders = ()
) -> Program:
    """Parse and check Ascend C: text if `source` is a `str`, a file if it is a `Path`.

    `include` lists the folders to look for headers in, as a compiler's `-I` does.
    """
    if not isinstance(source, str | Path):
        raise TypeError(f"source must be text (str) or a file (Path), not {type(source).__name__}")
    unit = translation_unit(source, checked_defines(defines), Build(IncludePath(include)))
    unit.check_all()
    return Program(unit)


def checked_defines(defines: Mapping[str, object] | None) -> dict[str, object]:
    if not isinstance(defines, Mapping | None):
        raise TypeError(f"defines must be a dict of macros, not {type(defines).__name__}")
    return dict(defines or {})


def translation_unit(
    source: str | Path, defines: Mapping[str, object], build: Build
) -> TranslationUnit:
    return TranslationUnit(source, defines, _library(), Target(), build)


@functools.cache
def _library() -> CallRegistry:
    return CallRegistry((*library.TABLES, *simt_calls.TABLES))
