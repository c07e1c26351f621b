"""Wraps the emulator's launches, and repeats each on device 0."""

import os
import threading
import traceback
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from ascend_lang.comparison.device_side import first_device, run_on_device
from ascend_lang.comparison.entries import NotComparable, flattened, hand_written
from ascend_lang.comparison.images import Images
from ascend_lang.device.child import Child, ChildError
from ascend_lang.device.entry import EntryPoint
from ascend_lang.device.errors import DeviceError
from ascend_lang.device.tolerance import Tolerance
from ascend_lang.emulator import FAULT_CODES, Fault, Program, SourceError
from ascend_lang.emulator.arguments import TensorArgument
from ascend_lang.emulator.execution.translate.functions import Entry
from ascend_lang.emulator.mesh.devices import Devices
from ascend_lang.emulator.options import LaunchOptions
from ascend_lang.emulator.program import may_wait, unit_of
from ascend_lang.hardware.programming_model import VECTORS_PER_CUBE
from ascend_lang.runtime.kernel import Kernel, internals
from ascend_lang.runtime.npu.calls import entry_point

KERNEL_SECONDS = 60
_CALL_SECONDS = 1200  # for the child's whole answer, which may include a long build
_PACKAGE = __name__.partition(".")[0]


class Verdict(NamedTuple):
    """What came of one launch. If both texts are empty, the results agree."""

    kernel: str
    failure: str = ""  # how the device's results differ, or why it gave none
    excuse: str = ""  # why it was not sent to the device


class Comparer:
    """The device's side runs in a child process, which is replaced after an error.

    So a fault on the device spoils no later launch, and the tests' own process can still fork.
    """

    def __init__(self, record: Callable[[Verdict], None]) -> None:
        self.tolerance = Tolerance()
        self.excuse = ""  # if it is set, nothing is sent to the device
        self._record, self._process = record, os.getpid()
        self._child: Child | None = None
        self._lock = threading.Lock()
        self._compiled = weakref.WeakKeyDictionary[Program, EntryPoint]()
        self.device = self._ask(first_device)

    def install(self, patch: pytest.MonkeyPatch) -> None:
        emulate, run, run_mesh = Kernel._emulate, Program._run, Devices.launch

        def emulate_kernel(kernel: Kernel, *args: Any, **options: Any) -> Any:
            signature, program = internals(kernel)
            self._compiled[program] = entry_point(kernel.source, signature)
            return emulate(kernel, *args, **options)

        def run_both(program: Program, *launch: Any) -> Any:
            if os.getpid() != self._process:  # the child belongs to the process that was forked
                return run(program, *launch)
            return self._run_both(run, program, *launch)

        def run_on_mesh(
            mesh: Devices, program: Program, name: str, *args: Any, **named: Any
        ) -> None:
            self._record(Verdict(name, excuse="it runs on a mesh"))
            run_mesh(mesh, program, name, *args, **named)

        patch.setattr(Kernel, "_emulate", emulate_kernel)
        patch.setattr(Program, "_run", run_both)
        patch.setattr(Devices, "launch", run_on_mesh)

    def _run_both(
        self,
        run: Callable[..., Any],
        program: Program,
        entry: Entry,
        name: str,
        args: Sequence[object],
        outputs: Iterable[int],
        options: LaunchOptions,
    ) -> Any:
        outputs = tuple(outputs)
        checked = program._cache.arguments(entry, args, outputs)
        try:
            self._require_comparable(options, entry)
            parameters, values = flattened(entry.function, checked)
            if point := self._compiled.get(program):
                point = replace(point, parameters=parameters)  # its text may have been edited
            else:
                point = hand_written(unit_of(program), name, entry, parameters, options.target)
            images = Images(entry.function, checked)
        except NotComparable as excuse:
            self._record(Verdict(name, excuse=str(excuse)))
            point = None
        if point is None:
            return run(program, entry, name, args, outputs, options)

        # A dict for a struct in GM became an array above, and the emulator must write that one.
        args = [c if type(c) is TensorArgument else a for c, a in zip(checked, args, strict=True)]
        try:
            result = run(program, entry, name, args, outputs, options)
        except (Fault, SourceError):
            self._record(Verdict(name, excuse="the emulator reports an error in it"))
            raise
        values = [images.places[v] if type(v) is TensorArgument else v for v in values]
        self._record(Verdict(name, self._failure(point, values, images, options.blocks)))
        return result

    def _require_comparable(self, options: LaunchOptions, entry: Entry) -> None:
        if self.excuse:
            raise NotComparable(self.excuse)
        if ignored := sorted(options.ignore.codes.intersection(FAULT_CODES)):
            raise NotComparable(f"it ignores {', '.join(ignored)}")
        if options.reachable:
            raise NotComparable("it is given addresses of the host")
        if not options.blocks:
            raise NotComparable("it has no blocks")
        cores, each = self.device.vector_cores, VECTORS_PER_CUBE if entry.function.cores.cube else 1
        if cores < options.blocks * each <= options.target.vector_cores and may_wait(entry):
            raise NotComparable(f"its blocks wait for each other, and the device has {cores} cores")

    def _failure(self, entry: EntryPoint, values: list[Any], images: Images, blocks: int) -> str:
        launch = f"`{entry.name}`, launched with {blocks} block{'s' * (blocks > 1)}{_caller()},"
        try:
            results = self._ask(run_on_device, entry, values, images.before, blocks, KERNEL_SECONDS)
        except (ChildError, DeviceError) as error:
            return f"{launch} runs in the emulator, but not on the device:\n{error}"
        if reports := images.differences(results, self.tolerance):
            heading = f'{launch} differs between the device ("got") and the emulator ("expected"):'
            return "\n".join([heading, *reports])
        return ""

    def _ask(self, function: Callable[..., Any], *args: Any) -> Any:
        with self._lock:
            self._child = self._child or Child()
            try:
                return self._child.call(function, *args, seconds=_CALL_SECONDS)
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        if self._child:
            self._child.close()
        self._child = None


def _caller() -> str:
    """The innermost line of the user's, which may be in a helper of the test."""
    for frame, line in traceback.walk_stack(None):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in (_PACKAGE, "torch"):
            return f" at {Path(frame.f_code.co_filename).name}:{line}"
    return ""
