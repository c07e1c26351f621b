"""The launches of a loaded file, and what it keeps between them."""

import copy
import numbers
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ascend_lang.emulator.arguments import (
    BuiltFor,
    check_arguments,
    check_built_for,
    reachable_tensor,
    tensors_in,
)
from ascend_lang.emulator.device_rules import DeviceRuleError, DeviceWarning, Report
from ascend_lang.emulator.estimate.blocks import run_without_data
from ascend_lang.emulator.estimate.cores import unknown
from ascend_lang.emulator.estimate.trips import SamplingTranslator
from ascend_lang.emulator.execution.launch import Device, LaunchState
from ascend_lang.emulator.execution.progress import Progress
from ascend_lang.emulator.execution.translate.functions import Entry, PythonTranslator
from ascend_lang.emulator.fast.attempt import Attempt, Compiled, first_strategy
from ascend_lang.emulator.fast.launcher import run_attempts
from ascend_lang.emulator.frontend.limits import deep_stack
from ascend_lang.emulator.frontend.unit import TranslationUnit
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.layout import GmLayout
from ascend_lang.emulator.options import LaunchOptions, check_options
from ascend_lang.emulator.restrictions.checks import reports_on
from ascend_lang.emulator.stopping import stop_at_first
from ascend_lang.emulator.timing.profile import Profile, profile_of
from ascend_lang.hardware.target import Target
from ascend_lang.host.write_back import WriteBack


class Launcher:
    """Launches a file's kernels. Each is translated when it is first asked for."""

    def __init__(self, unit: TranslationUnit, built_for: BuiltFor) -> None:
        self.unit, self._built_for = unit, built_for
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

    def _sampled(self, entry: Entry) -> Entry:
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

    def run(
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
        arguments = self.arguments(entry, args, outputs)
        check_built_for(arguments, self._built_for)
        warnings = self.check(entry, options)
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
            stop_at_first(entry.function, prepare, options, self.compiled)
        attempt = run_attempts(prepare, first_strategy(options, entry), self.compiled)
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

    def profile(self, name: str, target: Target, attempt: Attempt) -> Profile:
        return profile_of(name, target, attempt.launch, attempt.fallbacks)

    def estimate(
        self, name: str, args: Sequence[object], blocks: int, size: int, target: Target
    ) -> Profile:
        options = check_options(blocks, "fast", (), 0, None, target)
        entry = self.entry(name)
        self.check(entry, options)
        checked = self.arguments(entry, [0 if arg is None else arg for arg in args], ())
        arguments = GmLayout(checked, (), may_hold_flags=False).arguments
        for position, parameter in enumerate(entry.function.parameters):
            if args[position] is None and (element := ctype.element_of(parameter.type)):
                arguments[position] = unknown(element)
        device, progress = Device(arguments, blocks, ()), Progress(name, blocks, size)
        launch = LaunchState(self._sampled(entry), [device], options.rules(size), progress)
        launch.profiling = True
        with np.errstate(all="ignore"):
            run_without_data(launch, self.compiled.plans)
        return profile_of(name, target, launch, ())
