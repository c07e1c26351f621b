"""Type-checks every kernel of a file or an operator's folder, for each of its tiling keys."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ascend_lang.emulator.device_rules import DeviceWarning
from ascend_lang.emulator.frontend.preprocess.includes import Folders, IncludePath
from ascend_lang.emulator.frontend.unit import Build
from ascend_lang.emulator.operators.folder import folder_of, operators_at
from ascend_lang.emulator.program import Program, checked_instances, translation_unit
from ascend_lang.emulator.source import SourceError


class Verdict(NamedTuple):
    title: str  # the file, and the kernel and its key if it got that far
    error: Exception | None = None
    warnings: Sequence[DeviceWarning] = ()


def check(
    path: Path,
    include: Folders = (),
    defines: Mapping[str, object] | None = None,
    dtypes: object = None,
) -> Iterator[Verdict]:
    """At least one verdict. A path with no kernel fails."""
    try:
        path.stat()
        if path.is_dir() or folder_of(path):
            operators = operators_at(path)
            loads = {o.kernel_file: partial(o.load, dtypes, include, defines) for o in operators}
        else:
            loads = {path: partial(_load_file, path, include, defines or {})}
    except (OSError, ValueError) as error:
        yield Verdict(str(path), error)
        return
    for file, load in loads.items():
        yield from _verdicts(file, load)


def _load_file(path: Path, include: Folders, defines: Mapping[str, object]) -> Program:
    return Program(translation_unit(path, defines, Build(IncludePath(include))))


def _verdicts(file: Path, load: Callable[[], Program]) -> Iterator[Verdict]:
    try:
        program = load()
        if not program.kernels:
            raise ValueError("it has no `__global__` function")
        for title, result in checked_instances(program):
            if isinstance(result, Exception):
                yield Verdict(f"{file}: {title}", result)
            else:
                yield Verdict(f"{file}: {title}", None, result)
    except (OSError, ValueError, SourceError) as error:
        yield Verdict(str(file), error)
