"""Launches on torch_npu's devices and streams. The caller has imported it, to make its tensors."""

import importlib
from collections.abc import Callable
from typing import Any, TypeVar

from ascend_lang.device.entry import EntryPoint
from ascend_lang.device.launcher import Device, Launcher

Result = TypeVar("Result")

# The values of `aclFormat` in which a tensor's strides say where its elements are. Any other
# format, such as FRACTAL_NZ, is private to the vendor's operators.
ACL_FORMAT_ND = 2
PLAIN_FORMATS = frozenset({0, 1, ACL_FORMAT_ND, 30})  # with NCHW, NHWC and NCDHW


def module() -> Any:
    return importlib.import_module("torch_npu")


class TorchDevice:
    """One of torch's NPUs. Any thread may use it, and keeps its own current device."""

    def __init__(self, number: int) -> None:
        native = module()._C
        self._number = number
        self._get_device, self._set_device = native._npu_getDevice, native._npu_setDevice
        self._restore_device = native._npu_maybeExchangeDevice  # this starts no unused device
        # torch_npu queues operators on the host. This call first hands those to their streams, so
        # that a launch cannot overtake them. It does not wait for the device.
        self._current_stream = native._npu_getCurrentRawStream
        self.device = self._while_current(lambda: Device.current(number))

    def launcher(self, entry: EntryPoint) -> Launcher:
        return self._while_current(lambda: Launcher(entry, self.device))

    def launch(self, launcher: Launcher, blocks: int, arguments: bytes) -> None:
        """Queue a launch on the current stream, after all that torch has queued."""
        stream, number = self._current_stream, self._number
        self._while_current(lambda: launcher.launch(blocks, stream(number), arguments))

    def _while_current(self, work: Callable[[], Result]) -> Result:
        previous = self._get_device()
        self._set_device(self._number)  # always: a new thread reports device 0, but has none
        try:
            return work()
        finally:
            if previous != self._number:
                self._restore_device(previous)
