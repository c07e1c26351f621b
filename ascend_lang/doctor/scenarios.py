"""The probes that need more than a text and its result."""

import importlib
from typing import Any

import numpy as np

from ascend_lang.device import standalone
from ascend_lang.device.errors import DeviceError
from ascend_lang.device.launcher import Device
from ascend_lang.device.torch_npu import TorchDevice
from ascend_lang.doctor.probe import KERNEL_SECONDS, Text, require
from ascend_lang.hardware.dtypes import S32
from ascend_lang.hardware.target import reported_target
from ascend_lang.testing import assert_close, random

TRAP = Text("launching/trap")
ADD = Text("launching/add", ub_bytes=0, scalars=[(S32, 0)])


def trap(device: Device) -> None:
    zero, one = np.zeros(1, np.int32), np.ones(1, np.int32)
    require(TRAP.run(device, zero), one)  # so an error below comes from the trap
    try:
        TRAP.run(device, one)
    except DeviceError:
        return
    raise AssertionError("the kernel trapped, and the host got no error")


def library(device: Device) -> None:
    """Three kernels with pipelined copies, reductions, masks, atomics and `SyncAll`."""
    from ascend_lang import library  # only this probe needs TVM

    x, dy, w = random((150, 1000)), random((150, 1000), seed=1), random(1000, seed=2)
    wide = x.astype(np.float64)
    (y,) = _call(device, library.softmax(1000), x)
    assert_close(y, np.exp(wide) / np.exp(wide).sum(axis=1, keepdims=True))
    _, places = _call(device, library.top_k(1000, 4), x)
    assert_close(places, np.argsort(-x, axis=1, kind="stable")[:, :4])
    _, dw = _call(device, library.rms_norm_backward(1000, "float32"), dy, x, w, 0.0)
    normalised = wide / np.sqrt(np.square(wide).mean(axis=1, keepdims=True))
    assert_close(dw, (dy * normalised).sum(axis=0), atol=1e-3)


def _call(device: Device, kernel: Any, *args: Any) -> list[Any]:
    """A kernel's results on the device, for numpy arguments without gaps."""
    from ascend_lang.runtime.kernel import internals
    from ascend_lang.runtime.npu.calls import entry_point

    signature, _ = internals(kernel.with_target(reported_target(device.name, device.vector_cores)))
    call = signature.bind(args)
    values = [getattr(argument, "array", argument) for argument in call.args]
    entry = entry_point(kernel.source, signature)
    standalone.run(entry, values, call.blocks, device.number, KERNEL_SECONDS)
    return [values[at] for at in call.outputs]


class _Adder:
    """Launches `y[0] = x[0] + n` as a kernel on NPU tensors is launched."""

    def __init__(self, device: Device) -> None:
        self.torch = importlib.import_module("torch")
        importlib.import_module("torch_npu")
        self.torch.npu.set_device(device.number)
        zeros = self.torch.zeros(32, dtype=self.torch.int32)
        self.x, self.y, self.z = (zeros.to(f"npu:{device.number}") for _ in range(3))
        self._device = TorchDevice(device.number)
        self._launcher = self._device.launcher(ADD.entry)

    def launch(self, x: Any, y: Any, n: int) -> None:
        arguments = self._launcher.entry.pack([x.data_ptr(), y.data_ptr(), n])
        self._device.launch(self._launcher, 1, arguments)


def stream_order(device: Device) -> None:
    """A launch that overtook the operators in torch_npu's queue would read a smaller x."""
    adder = _Adder(device)
    for _ in range(200):
        adder.x.add_(1)
    adder.launch(adder.x, adder.y, 1000)
    assert_close(adder.y.cpu()[0], 1200)


def graph_capture(device: Device) -> None:
    """Two captured launches have different arguments, and are replayed on a new x."""
    adder = _Adder(device)
    adder.launch(adder.x, adder.y, 0)
    graph = adder.torch.npu.NPUGraph()
    with adder.torch.npu.graph(graph):
        adder.launch(adder.x, adder.y, 20)
        adder.launch(adder.y, adder.z, 300)
    adder.x.add_(1)
    graph.replay()
    assert_close(adder.z.cpu()[0], 321)
