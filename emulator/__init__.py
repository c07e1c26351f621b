"""Runs Ascend C on numpy, and reports the faults that hardware hides."""

import importlib as _importlib
import typing as _typing

from ascend_lang.emulator.arguments import Workspace
from ascend_lang.emulator.device_rules import RULE_CODES, DeviceRuleError, DeviceWarning
from ascend_lang.emulator.faults import FAULT_CODES, Fault
from ascend_lang.emulator.program import Program, load
from ascend_lang.emulator.source import SourceError

if _typing.TYPE_CHECKING:
    from ascend_lang.emulator.operators.folder import load_operator
    from ascend_lang.emulator.timing.profile import Profile

__all__ = [
    "FAULT_CODES",
    "RULE_CODES",
    "DeviceRuleError",
    "DeviceWarning",
    "Fault",
    "Profile",
    "Program",
    "SourceError",
    "Workspace",
    "load",
    "load_operator",
]

_HOMES = {
    "Profile": "timing.profile",
    "load_operator": "operators.folder",
}  # they load on first use


def __getattr__(name: str) -> _typing.Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
