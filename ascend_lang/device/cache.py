"""Binaries on disk, shared by all of a user's processes.

An entry is one file: a SHA-256 of its name and its binary, then the binary. It appears in one
rename, so reading needs no lock. A lock only spares ranks from building the same thing at once,
and the system releases it if its holder is killed.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import stat
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

_VERSION = 1  # of the layout above, and of the key
_VARIABLE = "ASCEND_LANG_CACHE_DIR"
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def folder() -> Path:
    """Where the entries are."""
    if not (root := os.environ.get(_VARIABLE)):
        caches = os.environ.get("XDG_CACHE_HOME", "")
        root = os.path.join(caches if os.path.isabs(caches) else "~/.cache", "ascend-lang")
    return Path(os.path.expanduser(root), f"binaries-v{_VERSION}")


def get(key: object, build: Callable[[], bytes]) -> bytes:
    """The binary that is stored under `key`, which is any JSON. If there is none, it is built."""
    path = folder() / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()}.bin"
    try:
        _make_private(path.parent)
    except OSError as error:
        _warn(path.parent, error)
        return build()
    if binary := _read(path):
        return binary
    with _locked(path.with_suffix(".lock")):
        if binary := _read(path):  # another process built it while we waited
            return binary
        binary = build()
        try:
            _write(path, binary)
        except OSError as error:
            _warn(path.parent, error)
        return binary


def _make_private(entries: Path) -> None:
    """Binaries are code, so we use no folder in which another user could have put one."""
    if entries.parts[0] == "~":
        raise FileNotFoundError("this user has no home")
    entries.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = entries.stat()
    if status.st_uid not in (0, os.geteuid()) or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError("other users can write to it")


def _checksum(path: Path, binary: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + binary).digest()


def _read(path: Path) -> bytes | None:
    """None if the entry is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, binary = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return binary if checksum == _checksum(path, binary) else None


def _write(path: Path, binary: bytes) -> None:
    descriptor, partial = tempfile.mkstemp(".partial", path.stem, path.parent)  # with mode 0o600
    try:
        with open(descriptor, "wb") as file:
            file.write(_checksum(path, binary) + binary)
        os.replace(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Where there can be no lock, as on some network file systems, each process builds."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            # Closing is not enough if another thread has forked meanwhile.
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        yield


def _warn(entries: Path, error: OSError) -> None:
    message = (
        f"cannot keep binaries in {entries} ({error.strerror or error}), so each process builds "
        f"its own; set {_VARIABLE} to a private folder that you can write"
    )
    warnings.warn(message, RuntimeWarning, stacklevel=1)
