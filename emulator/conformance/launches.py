"""Runs a sample as its host code would, on the data of its own `gen_data.py`."""

import contextlib
import io
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ascend_lang.emulator.conformance import checkouts
from ascend_lang.emulator.conformance.case import (
    SCRIPT_SECONDS,
    Expect,
    ScriptError,
    difference,
    generated,
)
from ascend_lang.emulator.conformance.host_launch import DeviceBuffer, UnreadableError, launch_in
from ascend_lang.emulator.conformance.outcomes import Outcome, failure, skipped
from ascend_lang.emulator.device_rules import DeviceWarning
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.frontend.preprocess.includes import IncludePath
from ascend_lang.emulator.operators.host_code import read_code
from ascend_lang.emulator.options import Mode
from ascend_lang.emulator.program import load
from ascend_lang.emulator.source import SourceError

_MOST_BYTES = 1 << 24
_SCENARIO_OPTION = re.compile(r"""add_argument\(\s*["'](-+scenario\w*)""", re.IGNORECASE)


def launch_result(checkout: Path, path: Path, include: Sequence[Path], mode: Mode) -> Outcome:
    """It runs the scenario that the sample's CMake builds by default."""
    if not (path.parent / "scripts/gen_data.py").is_file():
        return skipped("its data comes from its host code")
    try:
        return _run(path, checkouts.include_folders(checkout, path, include), mode)
    except UnreadableError as error:
        return skipped(str(error))
    except ScriptError as error:
        return Outcome("skip", str(error), "no reference could be made")
    except (SourceError, Fault, ValueError, TypeError) as error:
        return failure(error)


def _run(path: Path, include: list[Path], mode: Mode) -> Outcome:
    defines = checkouts.cmake_defines(path)
    launch = launch_in(path, defines, IncludePath(include))
    buffers = {
        at: each for at, each in enumerate(launch.arguments) if isinstance(each, DeviceBuffer)
    }
    if sum(buffer.size for buffer in buffers.values()) > _MOST_BYTES:
        return skipped("it is too large")
    program = load(path, defines, include)
    scenario = defines.get("SCENARIO_NUM")
    files = generated(path.parent, _scenario_options(path.parent / "scripts/gen_data.py", scenario))
    contents = {at: _content(buffer, files) for at, buffer in buffers.items()}
    arguments = [
        np.frombuffer(contents[at], np.uint8 if dtype is None else dtype)
        if at in contents
        else given
        for at, (given, (dtype, _)) in enumerate(
            zip(launch.arguments, program.parameters(launch.kernel).values(), strict=True)
        )
    ]
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore", DeviceWarning)
        program.launch(launch.kernel, *arguments, blocks=launch.blocks, mode=mode)
    results = {buffer.saved_as: contents[at] for at, buffer in buffers.items() if buffer.saved_as}
    goldens = {
        stem: files.get(f"golden_{stem}") or files.get(stem.replace("output", "golden"), b"")
        for stem in results
    }
    if len(results) == 1:
        goldens = {stem: golden or files.get("golden", b"") for stem, golden in goldens.items()}
    if not all(goldens.values()):
        raise ScriptError(f"the sample's script wrote no golden file for {', '.join(results)}")
    for stem, result in results.items():
        if result != goldens[stem] and not _is_verified(path, result, goldens[stem], scenario):
            return Outcome("FAIL", f"{stem}.bin differs from its golden file", "a wrong result")
    return Outcome("ok")


def _scenario_options(script: Path, scenario: object) -> list[str]:
    option = _SCENARIO_OPTION.search(script.read_text(encoding="utf-8", errors="replace"))
    return [f"{option[1]}={scenario}"] if option and scenario is not None else []


def _content(buffer: DeviceBuffer, files: dict[str, bytes]) -> bytearray:
    """Device memory that nothing is copied to holds zeros, which some golden files count on."""
    if buffer.loaded_from and buffer.loaded_from not in files:
        raise ScriptError(f"the sample's script wrote no {buffer.loaded_from}.bin")
    return bytearray(
        files.get(buffer.loaded_from or "", b"")[: buffer.size].ljust(buffer.size, b"\0")
    )


def _is_within_tolerance(sample: Path, result: bytearray, golden: bytes) -> bool:
    """For a sample whose host code compares floats itself."""
    code = read_code(sample)
    tolerance = re.search(r"\bEPS = ([\d.e-]+)", code)
    if not tolerance or "<const float*>(goldenData)" not in code or len(result) != len(golden):
        raise ScriptError("the result is not exact, and only the host code can compare it")
    expect = Expect(np.frombuffer(golden, np.float32), float(tolerance[1]))
    return difference(np.frombuffer(result, np.float32), expect) is None


def _is_verified(sample: Path, result: bytearray, golden: bytes, scenario: object) -> bool:
    """What the sample's own `verify_result.py`, with its tolerance, says of an inexact result."""
    script = sample.resolve().parent / "scripts/verify_result.py"
    if not script.is_file():
        return _is_within_tolerance(sample, result, golden)
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, "output", name) for name in ("output.bin", "golden.bin")]
        paths[0].parent.mkdir()
        for file, data in zip(paths, (bytes(result), golden), strict=True):
            file.write_bytes(data)
        command = [
            sys.executable,
            "-B",
            *map(str, (script, *paths)),
            *_scenario_options(script, scenario),
        ]
        done = subprocess.run(command, cwd=scratch, capture_output=True, timeout=SCRIPT_SECONDS)
    return done.returncode == 0 and b"pass" in done.stdout.lower()
