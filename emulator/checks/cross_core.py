"""The limits of the flags between cores. Each is a four-bit counter on every core."""

from ascend_lang.emulator.faults import Fault

_FLAG_IDS = 16
_HIGHEST_COUNT = 15


def misused_flag(flag: int, pending: int) -> Fault | None:
    """`pending` counts a core's sets of the flag, with this one, that it has not yet waited for."""
    if not 0 <= flag < _FLAG_IDS:
        reason = f"cross-core flag ids run from 0 to {_FLAG_IDS - 1}, not {flag}"
        return Fault("flag-misuse", reason, remedy="use an id from 0 to 10; SyncAll has 11 to 14")
    if pending > _HIGHEST_COUNT:
        reason = f"cross-core flag {flag} is set {pending} times, so its counter may overflow"
        remedy = f"call CrossCoreWaitFlag after at most {_HIGHEST_COUNT} sets"
        return Fault("flag-misuse", reason, remedy=remedy)
    return None
