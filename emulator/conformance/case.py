"""How a sample is launched, and what it must give."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SCRIPT_SECONDS = 300


@dataclass(frozen=True)
class Expect:
    """Stands for an output array, among a launch's arguments."""

    values: NDArray[Any]
    tolerance: float = 0.0  # absolute or relative, whichever is met
    # The output is rows of `pitch` elements, of which the first `kept` hold the values.
    kept: int = 1
    pitch: int = 1
    outliers: float = 0.0  # the share of elements that may be 1 off, as a tie may round either way


def difference(actual: NDArray[Any], expect: Expect) -> str | None:
    wanted = expect.values.ravel()
    right = (actual == wanted) | ((actual != actual) & (wanted != wanted))
    if expect.tolerance:
        with np.errstate(all="ignore"):
            error = np.abs(actual.astype(np.float64) - wanted)
        right |= error <= expect.tolerance * np.maximum(1, np.abs(wanted))
    if expect.outliers and wanted.dtype.kind == "i" and 1 - right.mean() <= expect.outliers:
        right |= np.abs(actual.astype(np.int64) - wanted) <= 1
    if right.all():
        return None
    first = int(np.argmin(right))
    count = right.size - int(right.sum())
    example = f"[{first}] is {actual[first]}, not {wanted[first]}"
    return f"{count} of {right.size} elements differ; {example}"


@dataclass(frozen=True)
class Case:
    kernel: str
    arguments: Sequence[object]
    blocks: int = 1
    prints: Sequence[str] = ()  # lines that must appear on standard output
    step_limit: int | None = None
    verify: Callable[[], str | None] | None = None  # describes a wrong result, if there is one


@dataclass(frozen=True)
class Finding:
    """A true fault or warning of a sample, which is excused on these lines and on no other.

    Each line must be reported in some scenario, and the result must be right past them.
    """

    code: str
    lines: Sequence[int]
    explanation: str
    file: str | None = None  # its name, if the lines are not in the sample's own file


@dataclass(frozen=True)
class Sample:
    path: str  # under `examples/`
    case: Callable[[Path, Any], Case]  # from the sample's folder and a scenario
    scenarios: Sequence[int | None] = (None,)
    macro: str = "SCENARIO_NUM"  # it is defined as the scenario
    defines: Mapping[str, object] = field(default_factory=dict)
    findings: Sequence[Finding] = ()
    reduced: str = ""  # how the run is smaller than the sample's own

    @property
    def excuses(self) -> set[str]:
        """Its findings, as entries for `ignore=`."""
        own = Path(self.path).name
        return {f"{x.code}@{x.file or own}:{line}" for x in self.findings for line in x.lines}


class ScriptError(Exception):
    """A sample's data script failed."""


def generated(folder: Path, options: Sequence[str]) -> dict[str, bytes]:
    """Run the sample's `gen_data.py` in a scratch folder, and give its files by their stems."""
    script = folder.resolve() / "scripts" / "gen_data.py"
    with tempfile.TemporaryDirectory() as scratch:
        try:
            done = subprocess.run(
                [sys.executable, "-B", str(script), *options],
                cwd=scratch,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=SCRIPT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise ScriptError(f"{script} ran for over {SCRIPT_SECONDS} s") from None
        if done.returncode:
            raise ScriptError(f"{script} failed: {done.stderr.strip().rpartition(chr(10))[2]}")
        return {path.stem: path.read_bytes() for path in Path(scratch).rglob("*.bin")}


def scripted(
    path: str,
    *launches: str,
    blocks: int | Sequence[int] = 1,
    tolerance: float = 0.0,
    outliers: float = 0.0,
    option: str | None = "-scenarioNum",
    step_limit: int | None = None,
    **fields: Any,
) -> Sample:
    """A sample that runs on its own script's files, given one launch or one for each scenario.

    A launch reads `kernel(input_x:f4, 2.0, golden:f4)`. An argument is a number, `-` for a pointer
    that is never used, or a file's stem with a numpy type. A stem that starts with `golden` is an
    output, and `/8/64` after its type says that the first 8 of every 64 elements hold the result.
    After an input's type, that spreads the file out in the same way. A kernel whose name is left
    out is named as the sample's file. `f2>f4` is a file of halves, for an output of floats.
    """

    named = [Path(path).stem + each if each[0] in "(<" else each for each in launches]
    fields.setdefault("scenarios", (1, 2) if len(launches) == 2 else (None,))

    def case(folder: Path, number: int | None) -> Case:
        given = f"{option} {number}".replace("= ", "=").split()
        files = generated(folder, given if option and number is not None else [])
        position = (number or 1) - 1
        kernel, _, listed = named[position % len(named)].removesuffix(")").partition("(")
        arguments = [_argument(text, files, tolerance, outliers) for text in listed.split(", ")]
        count = blocks if isinstance(blocks, int) else blocks[position]
        return Case(kernel, arguments, count, step_limit=step_limit)

    return Sample(path, case, **fields)


def _argument(text: str, files: dict[str, bytes], tolerance: float, outliers: float) -> object:
    stem, is_file, layout = text.partition(":")
    if stem == "-":
        return np.zeros(0, layout or np.uint8)
    if not is_file:
        return float(text) if "." in text else int(text)
    if stem not in files:
        raise ScriptError(f"the sample's script wrote no {stem}.bin")
    dtype, *spacing = layout.split("/")
    kept, pitch = map(int, spacing or (1, 1))
    stored, _, wider = dtype.partition(">")
    values = np.frombuffer(files[stem], stored).astype(wider or stored)
    if stem.startswith("golden"):
        return Expect(values, tolerance, kept, pitch, outliers)
    return np.pad(values.reshape(-1, kept), ((0, 0), (0, pitch - kept))).ravel()
