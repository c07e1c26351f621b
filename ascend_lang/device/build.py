"""From Ascend C text to a binary that ACL can load."""

import re
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ascend_lang.device import cache
from ascend_lang.device.entry import EntryPoint
from ascend_lang.device.errors import DeviceError
from ascend_lang.device.toolkit import Toolkit, ending, find_toolkit, run_tool
from ascend_lang.hardware.toolchain import BISHENG_FLAGS

# The flags that follow ours are those with which tilelang builds a device binary for a 950.
_COMPILE_FLAGS = (
    *shlex.split(" ".join(BISHENG_FLAGS)),
    *("-fPIC", "-mllvm", "-cce-aicore-dcpreload-args=false", "--cce-aicore-only"),
)
_LINK_FLAGS = ("-m", "aicorelinux", "-Ttext", "0", "--no-mmap-output-file")

# These names are fixed, so nothing of the user's reaches a command line.
_SOURCE, _OBJECT, _BINARY = "kernel.asc", "kernel.o", "kernel.aibin"

_MOST_LINES = 60  # of the compiler's output, in an error
_PLACE = re.compile(rf"\b{re.escape(_SOURCE)}:(\d+)")
_ORIGIN_COMMENT = re.compile(r"\s*// (.+:\d+ \|.*)")


def binary_for(entry: EntryPoint, part: str) -> bytes:
    """The binary of `entry`'s file for the part of that name, from the cache if it is there."""
    toolkit = find_toolkit()
    key = [entry.source, _COMPILE_FLAGS, entry.flags, _LINK_FLAGS, part, toolkit.identity]
    return cache.get(key, lambda: build(entry, toolkit))


def build(entry: EntryPoint, toolkit: Toolkit) -> bytes:
    compile_ = [str(toolkit.compiler), *_COMPILE_FLAGS, *entry.flags, _SOURCE, "-o", _OBJECT]
    link = [str(toolkit.linker), *_LINK_FLAGS, _OBJECT, "-o", _BINARY]
    try:
        with tempfile.TemporaryDirectory(prefix="ascend-lang-") as name:
            folder = Path(name)
            (folder / _SOURCE).write_text(entry.source, encoding="utf-8", errors="replace")
            for command, product in ((compile_, folder / _OBJECT), (link, folder / _BINARY)):
                status, output = run_tool(command, folder)
                if status != 0:
                    raise _failure(entry, command, ending(status), output)
                if not product.is_file() or not product.stat().st_size:
                    raise _failure(entry, command, "wrote nothing", output)
            return (folder / _BINARY).read_bytes()
    except OSError as error:
        message = f"cannot build `{entry.name}` in a temporary folder: {error}"
        raise DeviceError("build-failed", message, help="set TMPDIR to a writable folder") from None


def _failure(entry: EntryPoint, command: Sequence[str], outcome: str, output: str) -> DeviceError:
    lines = output.splitlines()
    shown = lines[:_MOST_LINES]
    if len(lines) > len(shown):
        shown.append(f"({len(lines) - len(shown)} more lines)")
    return DeviceError(
        "build-failed",
        f"cannot build `{entry.name}`: {Path(command[0]).name} {outcome}",
        details=[*_python_lines(entry.source, lines), *shown, f"command: {shlex.join(command)}"],
        help=f"to repeat it, save the kernel's `source` as {_SOURCE}",
    )


def _python_lines(source: str, output: Sequence[str]) -> list[str]:
    """The user's lines behind the compiler's errors, from the comments in the text."""
    origins: dict[int, str | None] = {}
    origin = None
    for number, line in enumerate(source.split("\n"), 1):
        if comment := _ORIGIN_COMMENT.match(line):
            origin = comment[1]
        origins[number] = origin
        if line.startswith("}"):  # the end of a function
            origin = None
    # An error inside one of the vendor's templates reaches our text only in its notes.
    places = (_PLACE.search(line) for line in output if re.search(r"\b(error|note):", line))
    found = (origins.get(int(place[1])) for place in places if place)
    return list(dict.fromkeys(filter(None, found)))[:5]
