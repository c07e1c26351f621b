"""The user's CANN: its compiler, its linker and their versions."""

import contextlib
import functools
import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ascend_lang.device.errors import SET_UP_CANN, DeviceError
from ascend_lang.hardware.installation import cann_homes

_TOOL_FOLDERS = ("bin", "tools/bisheng_compiler/bin", "compiler/ccec_compiler/bin")
_RELEASE_FILES = ("compiler/version.info", "*/ascend_*_install.info", "version.info")
_TOOL_SECONDS = 900  # other ranks wait for a build, so it must end


@dataclass(frozen=True)
class Toolkit:
    compiler: Path
    linker: Path
    compiler_version: str
    release: str | None  # CANN's, if its files say
    # The real path, the size and the time of each tool: a patched one may keep its version line.
    files: tuple[tuple[str, int, int], ...]

    @property
    def identity(self) -> list[object]:
        """What differs between two toolkits that may build different binaries."""
        return [self.compiler_version, self.release, self.files]


@functools.cache
def find_toolkit() -> Toolkit:
    """The toolkit that the environment names. A process keeps the first that it finds."""
    compiler = find_compiler()
    # CANN's own linker comes first, as any other lacks the device's object format.
    linker = _find("ld.lld", [compiler.parent, compiler.resolve().parent, *_in_cann(), *_on_path()])
    status, output = run_tool([str(compiler), "--version"])
    if status != 0 or not output.strip():
        details = [f"`{shlex.join([str(compiler), '--version'])}` {ending(status)}"]
        details += output.splitlines()
        raise DeviceError("no-toolkit", "`bisheng` does not run", details=details, help=SET_UP_CANN)
    tools = (compiler.resolve(), linker.resolve())
    files = tuple((str(tool), tool.stat().st_size, tool.stat().st_mtime_ns) for tool in tools)
    return Toolkit(compiler, linker, output.strip().splitlines()[0], cann_release(), files)


def find_compiler() -> Path:
    folders = [Path(home, "bin") for home in [os.environ.get("BISHENG_HOME")] if home]
    return _find("bisheng", [*folders, *_on_path(), *_in_cann()])


def _on_path() -> list[Path]:
    return [Path(folder) for folder in os.get_exec_path() if folder]


def _in_cann() -> list[Path]:
    return [home / below for home in cann_homes() for below in _TOOL_FOLDERS]


def _find(tool: str, folders: Sequence[Path]) -> Path:
    for folder in folders:
        if found := shutil.which(folder.absolute() / tool):
            return Path(found)
    places = f"it is not on PATH, nor under {' or '.join(map(str, cann_homes()))}"
    message = f"a launch on an NPU needs CANN's `{tool}`"
    raise DeviceError("no-toolkit", message, details=[places], help=SET_UP_CANN)


def cann_release() -> str | None:
    for home in cann_homes():
        for file in (file for pattern in _RELEASE_FILES for file in sorted(home.glob(pattern))):
            with contextlib.suppress(OSError):
                text = file.read_text(encoding="utf-8", errors="replace")
                if found := re.search(r'^[Vv]ersion="?([^"\s]+)', text, re.MULTILINE):
                    return found[1]
    return None


def run_tool(command: Sequence[str], folder: Path | None = None) -> tuple[int, str]:
    """A tool's exit status, and all that it printed. No shell sees the command."""
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_TOOL_SECONDS,
        )
    except OSError as error:
        message = f"cannot run {command[0]}: {error.strerror}"
        raise DeviceError("no-toolkit", message, help=SET_UP_CANN) from None
    except subprocess.TimeoutExpired:
        return -signal.SIGKILL, f"it had not ended after {_TOOL_SECONDS} seconds"
    return done.returncode, done.stdout.decode(errors="replace")


def ending(status: int) -> str:
    """How a tool ended, as the end of a sentence."""
    return f"was stopped by signal {-status}" if status < 0 else f"ended with status {status}"
