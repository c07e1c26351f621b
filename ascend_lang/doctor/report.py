"""The report that a user sends us. Nothing in it names the user or the machine."""

import contextlib
import getpass
import json
import os
import platform
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ascend_lang.device.launcher import Device
from ascend_lang.doctor.machine import Finding
from ascend_lang.doctor.outcomes import Outcome

VERSION = 1

_HIDDEN = "<hidden>"
_SECRET_NAME = re.compile("AUTH|CREDENTIAL|KEY|PASS|SECRET|TOKEN", re.IGNORECASE)
_LEAST_PRIVATE = 8  # a shorter value of another variable is a setting, such as "1" or "xterm"
_FOLDERS = re.compile(r"/[^\s'\"`]*/")
_IP_ADDRESS = re.compile(r"(?<![\w.])(\d{1,3}\.){3}\d{1,3}(?!\.?\w)")


def as_json(
    release: str,
    found: Mapping[str, Finding],
    devices: Sequence[Device],
    probed: Device | None,
    outcomes: Mapping[str, Outcome],
) -> str:
    def entries(results: Mapping[str, Finding | Outcome]) -> dict[str, dict[str, str]]:
        return {
            name: {"state": result.state, "detail": anonymous(result.detail)}
            for name, result in results.items()
        }

    report = {
        "format": "ascend-lang doctor",
        "version": VERSION,
        "ascend_lang": release,
        "found": entries(found),
        "devices": [device._asdict() for device in devices],
        "probed_device": probed.number if probed else None,
        "probes": entries(outcomes),
    }
    return json.dumps(report, indent=2) + "\n"


def anonymous(message: str) -> str:
    """A tool's message without folders, addresses, our names, or the environment's values."""
    # Whole values go first, since a pattern cannot tell where a path with spaces ends.
    for value in sorted(_private_values(), key=len, reverse=True):
        message = message.replace(value, _HIDDEN)
    message = _IP_ADDRESS.sub(_HIDDEN, _FOLDERS.sub(".../", message))
    for name in sorted(_names(), key=len, reverse=True):
        message = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", _HIDDEN, message)
    return message


def _private_values() -> set[str]:
    values = [sys.prefix, str(Path(__file__).parent.parent), os.path.expanduser("~"), os.getcwd()]
    for value in os.environ.values():
        values += [value, *value.split(os.pathsep)]
    secrets = {value for name, value in os.environ.items() if _SECRET_NAME.search(name)}
    values += [value.replace("'", "'\"'\"'") for value in values]  # as in a quoted command
    private = {value for value in values if len(value) >= _LEAST_PRIVATE}
    return private | {secret for secret in secrets if len(secret) > 2}


def _names() -> set[str]:
    host = platform.node()
    names = {host, host.partition(".")[0], Path(os.path.expanduser("~")).name}
    with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
        names.add(getpass.getuser())
    return names - {""}
