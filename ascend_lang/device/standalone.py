"""Launches on numpy arrays, through ACL's own memory and streams. This needs no torch."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ascend_lang.device import acl
from ascend_lang.device.entry import EntryPoint
from ascend_lang.device.errors import DeviceError
from ascend_lang.device.launcher import Device, Launcher
from ascend_lang.host.arrays import Array


def device_count() -> int:
    """This starts ACL in the calling process."""
    library = acl.load()
    library.call("aclInit", None, allow=acl.ACL_ERROR_REPEAT_INITIALIZE)
    return library.output("aclrtGetDeviceCount")


@contextlib.contextmanager
def on_device(number: int) -> Iterator[Device]:
    """Makes a device the calling thread's. If that had another, it gets it back."""
    if not 0 <= number < (count := device_count()):
        raise DeviceError("no-device", f"there is no device {number}: ACL finds {count}")
    library = acl.load()
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(DeviceError):  # torch_npu remembers the thread's device
            stack.callback(library.functions["aclrtSetDevice"], library.output("aclrtGetDevice"))
        library.call("aclrtSetDevice", number)
        yield Device.current(number)


def run(
    entry: EntryPoint, args: Sequence[Any], blocks: int, device: int = 0, seconds: float = 60
) -> None:
    """Copy the arrays to a device, launch, wait at most `seconds`, and copy them back.

    A pointer takes None or a contiguous array. Arrays that share memory share it on the device.
    """
    # Packing once without addresses reports a wrong number before a device is started.
    entry.pack([0 if value is None or isinstance(value, np.ndarray) else value for value in args])
    arrays = {}
    for at, (parameter, value) in enumerate(zip(entry.parameters, args, strict=True)):
        if parameter.element is None and value is not None:
            if not isinstance(value, np.ndarray) or not value.flags.c_contiguous:
                raise TypeError(f"`{parameter.name}` must be a contiguous numpy array, or None")
            arrays[at] = value
    with contextlib.ExitStack() as stack:
        launcher, library = Launcher(entry, stack.enter_context(on_device(device))), acl.load()
        launcher.check_blocks(blocks)
        # Errors in cleaning up are dropped: after a fault they would hide its report.
        stream = library.output("aclrtCreateStream")
        stack.callback(library.functions["aclrtDestroyStream"], stream)
        addresses = {}
        for start, end in _shared_ranges(list(arrays.values())):
            base = library.output("aclrtMalloc", end - start, acl.ACL_MEM_MALLOC_HUGE_FIRST)
            stack.callback(library.functions["aclrtFree"], base)
            _copy(base, start, end - start, acl.ACL_MEMCPY_HOST_TO_DEVICE)
            for at, array in arrays.items():
                if array.size and start <= array.ctypes.data < end:
                    addresses[at] = base + array.ctypes.data - start
        values = [
            addresses.get(at, 0) if parameter.element is None else args[at]
            for at, parameter in enumerate(entry.parameters)
        ]
        launcher.launch(blocks, stream, entry.pack(values))
        library.call("aclrtSynchronizeStreamWithTimeout", stream, int(seconds * 1000))
        for at, address in addresses.items():
            if (array := arrays[at]).flags.writeable:
                _copy(array.ctypes.data, address, array.nbytes, acl.ACL_MEMCPY_DEVICE_TO_HOST)


def _copy(target: int, source: int, size: int, direction: int) -> None:
    acl.load().call("aclrtMemcpy", target, size, source, size, direction)


def _shared_ranges(arrays: Sequence[Array]) -> list[tuple[int, int]]:
    """The ranges of host addresses that the arrays cover, with those that overlap merged."""
    merged: list[tuple[int, int]] = []
    for start, size in sorted((array.ctypes.data, array.nbytes) for array in arrays if array.size):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], start + size)
        else:
            merged.append((start, start + size))
    return merged
