"""One device's GM during a launch."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ascend_lang.emulator.arguments import TensorArgument
from ascend_lang.emulator.layout import GmLayout
from ascend_lang.emulator.machine import Buffer, BufferPointer
from ascend_lang.emulator.memory.gm import NULL_GM, GlobalMemory
from ascend_lang.emulator.mesh.addresses import FLAGS, Mapped, base_of
from ascend_lang.hardware.target import Memory


class DeviceMemory(GmLayout):
    """The caller's arrays, and windows, which are written in place and start undefined."""

    def __init__(
        self,
        device: int,
        arguments: Sequence[Any],
        windows: Sequence[int],
        flags: int | None,
        ignore: Collection[str],
    ) -> None:
        self.device = device
        self.windows = [_window(arguments[at], device, n) for n, at in enumerate(windows)]
        self.flags = NULL_GM.buffer if flags is None else _flags(arguments[flags], device)
        shared = dict(zip(windows, self.windows, strict=True))
        if flags is not None:
            shared[flags] = self.flags
        resolved = [
            BufferPointer(shared[at], 0) if at in shared else a for at, a in enumerate(arguments)
        ]
        super().__init__(resolved, ignore, may_hold_flags=True)
        self.placed += [(arguments[at], shared[at]) for at in windows if arguments[at].is_output]


def _window(tensor: TensorArgument, device: int, position: int) -> Buffer:
    array = tensor.array
    if not (array.flags.c_contiguous and array.flags.writeable):
        raise ValueError(f"the window `{tensor.name}` needs a contiguous, writable array")
    raw = array.reshape(-1).view(np.uint8)
    memory = GlobalMemory(tensor.name, raw, may_hold_flags=True, private=True)
    memory.base, memory.starts_undefined = base_of(device, position), True
    return Buffer(tensor.name, 0, array.nbytes, array.itemsize, Memory.GM, memory)


def _flags(tensor: TensorArgument, device: int) -> Buffer:
    name, array = tensor.name, tensor.array
    mapped = Mapped(name, device, FLAGS, array.nbytes)
    return Buffer(name, 0, array.nbytes, array.itemsize, Memory.GM, mapped)
