"""Runs Ascend C on numpy, and reports the faults that hardware hides."""

from ascend_lang.emulator.arguments import Workspace
from ascend_lang.emulator.device_rules import RULE_CODES, DeviceRuleError, DeviceWarning
from ascend_lang.emulator.faults import FAULT_CODES, Fault
from ascend_lang.emulator.operators.folder import load_operator
from ascend_lang.emulator.program import Program, load
from ascend_lang.emulator.source import SourceError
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
