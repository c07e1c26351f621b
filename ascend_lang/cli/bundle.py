"""`ascend-lang bundle`."""

import argparse
import os
import re
import shlex
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from ascend_lang.cli.errors import UserError
from ascend_lang.cli.jobs import defines_from
from ascend_lang.cli.recording import RecordedTensor, recording_from
from ascend_lang.cli.rendering import render
from ascend_lang.device.tolerance import FP8_ULPS, ULPS
from ascend_lang.hardware.dtypes import BOOL, E2M1X2, E8M0, ElementType
from ascend_lang.hardware.programming_model import MAX_BLOCKS
from ascend_lang.hardware.target import MOST_VECTOR_CORES
from ascend_lang.hardware.toolchain import BISHENG_FLAGS
from ascend_lang.templates import literals

_FILES = ("main.asc", "host.h", "Makefile", "README.md")
_KERNEL = "kernel.asc"
_MARK = "Made by `ascend-lang bundle`, layout 1."
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.MULTILINE)


def execute(options: argparse.Namespace) -> None:
    folder = Path(options.output)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        makefile = folder / "Makefile"
        if not makefile.is_file() or _MARK.encode() not in makefile.read_bytes():
            raise UserError(f"{folder} already holds something that is not a bundle")
    recording, request = recording_from(options), options.request
    for setting in options.atol:
        _check_atol(setting, recording.tensors)
    headers = {} if request.is_python else _headers_of(request.path)

    _write_data(folder / "data", recording.tensors)
    (folder / _KERNEL).write_text(recording.source, encoding="utf-8")
    for header, text in headers.items():
        (folder / header).parent.mkdir(parents=True, exist_ok=True)
        (folder / header).write_bytes(text)
    context = {
        "mark": _MARK,
        "launch": recording,
        "tensors": list(map(_described, recording.tensors)),
        "is_hand_written": not request.is_python,
        "defines": defines_from(options),
        "atol": shlex.join(options.atol).replace("$", "$$"),  # for the shell, inside a Makefile
        "flags": " ".join(BISHENG_FLAGS),
        "has_formula": "Formula::" in recording.blocks,
        "most_blocks": MAX_BLOCKS,
        "ulps": ULPS,
        "fp8_ulps": FP8_ULPS,
        "most_cores": MOST_VECTOR_CORES,
    }
    for file in _FILES:
        (folder / file).write_text(render(f"bundle/{file}", **context), encoding="utf-8")
    print(
        f"Wrote {folder}. On a machine with CANN and an Ascend 950, run:\n"
        f"  make -C {shlex.quote(str(folder))}",
        *(f"note: {note}" for note in recording.notes),
        "We have not run a bundle on a device ourselves.",
        sep="\n",
    )


def _write_data(data: Path, tensors: list[RecordedTensor]) -> None:
    data.mkdir(parents=True, exist_ok=True)
    for stale in data.glob("expected*_on_*.bin"):  # the host program would prefer them
        stale.unlink()
    for at, tensor in enumerate(tensors):
        (data / f"input{at}.bin").write_bytes(tensor.before)
        (data / f"expected{at}.bin").write_bytes(tensor.after)
        for cores, after in tensor.after_on.items():
            (data / f"expected{at}_on_{cores}.bin").write_bytes(after)


def _headers_of(source: Path) -> dict[Path, bytes]:
    """The files beside `source` that it includes, directly or not, by their relative paths."""
    root, headers, pending = source.absolute().parent, dict[Path, bytes](), [source.absolute()]
    for file in pending:
        for name in _INCLUDE.findall(file.read_bytes()):
            header = Path(os.path.normpath(file.parent / os.fsdecode(name)))
            if header in pending or not header.is_file():
                continue
            if not header.is_relative_to(root):
                raise UserError(f"{header} is outside {root}, so a bundle has no place for it")
            if (relative := header.relative_to(root)).parts[0] in (*_FILES, _KERNEL, "run"):
                raise UserError(f"a bundle has a `{relative.parts[0]}` of its own; rename {header}")
            headers[relative] = header.read_bytes()
            pending.append(header)
    return headers


def _check_atol(setting: str, tensors: list[RecordedTensor]) -> None:
    name, _, _ = setting.rpartition("=")
    quantised = [tensor.name for tensor in tensors if _has_steps(tensor.element)]
    if name and name not in quantised:
        known = f"those are {', '.join(quantised)}" if quantised else "this kernel has none"
        raise UserError(f"--atol names `{name}`, but is for integer, fp8 and fp4 tensors; {known}")


def _has_steps(element: ElementType) -> bool:
    return element.is_integer or element.is_fp8


def _described(tensor: RecordedTensor) -> dict[str, Any]:
    """The fields of the host program's `Tensor`."""
    element, exponent, has_inf = tensor.element, 0, False
    if element.is_float and element is not E8M0:
        kind, exponent = "Float", int(ml_dtypes.finfo(element.numpy).nexp)
        has_inf = bool(np.isinf(np.array(np.inf).astype(element.numpy)))
    else:
        special = {BOOL: "Bool", E2M1X2: "Fp4Pair", E8M0: "Scale"}
        kind = special.get(element, "Signed" if element.is_signed else "Unsigned")
    return {
        "name": literals.string(tensor.name),
        "count": len(tensor.before) // element.bytes,
        "bytes": element.bytes,
        "kind": kind,
        "exponent": exponent,
        "has_inf": str(has_inf).lower(),
    }
