"""A loaded Ascend C file, and the launches of its kernels."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ascend_lang.emulator.arguments import (
    BuiltFor,
    array_element,
)
from ascend_lang.emulator.checks.non_finite import StopAt
from ascend_lang.emulator.device_rules import DeviceWarning
from ascend_lang.emulator.execution.simt import calls as simt_calls
from ascend_lang.emulator.frontend.preprocess.includes import Folders, IncludePath
from ascend_lang.emulator.frontend.unit import Build, TranslationUnit
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ops import library
from ascend_lang.emulator.ops.overloads import CallRegistry
from ascend_lang.emulator.options import Extent, Mode, check_options
from ascend_lang.emulator.source import SourceError
from ascend_lang.hardware.target import Target

if TYPE_CHECKING:
    from ascend_lang.emulator.execution.translate.functions import Entry
    from ascend_lang.emulator.fast.attempt import Attempt
    from ascend_lang.emulator.launching import Launcher
    from ascend_lang.emulator.timing.profile import Profile


class Parameter(NamedTuple):
    dtype: np.dtype[Any] | None  # None for a struct, and for a pointer that takes any array
    is_pointer: bool


class Program:
    """Made by `load`. Launches are independent, and may run in several threads at once."""

    def __init__(self, unit: TranslationUnit, built_for: BuiltFor | None = None) -> None:
        self._unit, self._built_for = unit, built_for or {}
        self._kernels = tuple(unit.entry_names)

    @functools.cached_property
    def _cache(self) -> "Launcher":
        """Loading a file needs only the front end, so the rest is imported at its first use."""
        from ascend_lang.emulator.launching import Launcher

        launcher: Launcher = vars(self).setdefault("_cache", Launcher(self._unit, self._built_for))
        return launcher  # every thread gets the same one

    @property
    def kernels(self) -> tuple[str, ...]:
        """The names of the file's `__global__` functions."""
        return self._kernels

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
    ) -> "Profile":
        """As `launch`, and return what was executed."""
        options = check_options(
            blocks, mode, ignore, schedule, step_limit, target, threads, reachable, stop_at
        )
        entry = self._cache.entry(name, tiling_key)
        attempt = self._run(entry, name, args, outputs, options._replace(profiling=True))
        return self._cache.profile(name, options.target, attempt)

    def _run(self, *launch: Any) -> "Attempt":
        """Every launch passes here, where `--ascend-device` can repeat it on a device."""
        return self._cache.run(*launch)


def estimate(
    program: Program, name: str, args: Sequence[object], blocks: int, size: int, target: Target
) -> "Profile":
    """The profile of a launch on `size` bytes of tensors, whose arrays in `args` may be empty.

    A scalar that is None is unknown, as the tensors' data is.
    """
    return program._cache.estimate(name, args, blocks, size, target)


def entry_and_arguments(
    program: Program, name: str, args: Sequence[object]
) -> tuple["Entry", list[Any]]:
    """A kernel and its checked arguments, for those who repeat its launch on a device."""
    entry = program._cache.entry(name)
    return entry, program._cache.arguments(entry, args, ())


def entry_of(program: Program, name: str, key: int | None) -> "Entry":
    return program._cache.entry(name, key)


def unit_of(program: Program) -> TranslationUnit:
    """For those who give the same source to a device's compiler."""
    return program._unit


def may_wait(entry: "Entry") -> bool:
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
