"""The address space of a mesh. Each window lies at the same offset in every device's memory."""

import numpy as np

from ascend_lang.emulator.checks.gm_races import Region
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.memory.gm import GlobalMemory
from ascend_lang.emulator.values import Bytes, Integers

_DEVICE_SHIFT, _WINDOW_SHIFT = 56, 40
_FIRST_WINDOW = 1 << 15  # private tensors lie below
_DEVICE_BYTES = 1 << _DEVICE_SHIFT
MAX_DEVICES = 1 << 63 - _DEVICE_SHIFT
FLAGS = -1  # in place of a window's position, for a device's flags


def distances(device: int, devices: int) -> Integers:
    """For each device, the bytes from `device`'s windows to its own."""
    table = (np.arange(devices, dtype=np.int64) - device) * _DEVICE_BYTES
    table.flags.writeable = False
    return table


def base_of(device: int, window: int) -> int:
    return device * _DEVICE_BYTES + (_FIRST_WINDOW + window << _WINDOW_SHIFT)


def place_of(address: int) -> tuple[int, int]:
    """The device and the window that an address would be in."""
    device, offset = divmod(address, _DEVICE_BYTES)
    return device, (offset >> _WINDOW_SHIFT) - _FIRST_WINDOW


class Mapped(GlobalMemory):
    """A peer's window, or any device's flags. It holds no bytes: a core sends them as messages."""

    def __init__(self, name: str, device: int, window: int, size: int) -> None:
        super().__init__(name, np.broadcast_to(np.uint8(0), size), may_hold_flags=True)
        self.device, self.window = device, window
        self.base = base_of(device, window)

    def readable(self, region: Region | None = None) -> Bytes:
        raise not_a_copy(self.name, self.window == FLAGS)

    def writable(self, region: Region | None = None) -> Bytes:
        return self.readable()


def not_a_copy(name: str, is_flags: bool) -> Fault:
    """Flags take only scalar loads and stores, and a peer's window only plain copies."""
    if is_flags:
        reason = f"`{name}` holds flags, which only scalar loads and stores can use"
        remedy = "signal with a store and a flush, and wait with a loop that invalidates and loads"
        return Fault("race", reason, buffer=name, remedy=remedy)
    reason = f"`{name}` is on another device, which only a plain copy from the UB can reach"
    remedy = "let that device copy its data into this one's window"
    return Fault("out-of-bounds", reason, buffer=name, remedy=remedy)
