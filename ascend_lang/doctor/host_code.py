"""The probes of `<<<...>>>`, with which bundles and exported projects launch."""

import contextlib
import ctypes
import shlex
import tempfile
from collections.abc import Callable, Iterator
from importlib import resources
from pathlib import Path

import numpy as np

from ascend_lang.device import acl, standalone
from ascend_lang.device.errors import DeviceError
from ascend_lang.device.launcher import Device
from ascend_lang.device.toolkit import ending, find_toolkit, run_tool
from ascend_lang.doctor.probe import KERNEL_SECONDS
from ascend_lang.hardware.toolchain import BISHENG_FLAGS
from ascend_lang.testing import assert_close

_BITS = 0xC020, 0x7E  # a bfloat16 and an fp8


def host_types(device: Device) -> None:
    with _launcher(device) as (launch, address):
        launch(1)
        y, library = np.zeros(2, np.uint16), acl.load()
        direction = acl.ACL_MEMCPY_DEVICE_TO_HOST
        library.call("aclrtMemcpy", y.ctypes.data, y.nbytes, address, y.nbytes, direction)
    assert_close(y, _BITS)


def launch_error(device: Device) -> None:
    """A launch has at least one block, so ACL must refuse one that has none."""
    with _launcher(device) as (launch, _):
        if error := launch(1):
            raise AssertionError(f"a right launch left the error {error}")
        if not launch(0):
            raise AssertionError("a launch of no blocks left no error")


@contextlib.contextmanager
def _launcher(device: Device) -> Iterator[tuple[Callable[[int], int], int]]:
    """A function that launches that many blocks and gives ACL's last error, and Y's address.

    The end of the probe's process frees the memory and the stream.
    """
    with standalone.on_device(device.number), tempfile.TemporaryDirectory() as folder:
        library, built = acl.load(), ctypes.CDLL(str(_build(Path(folder))))
        stream = library.output("aclrtCreateStream")
        address = library.output("aclrtMalloc", 64, acl.ACL_MEM_MALLOC_HUGE_FIRST)
        last_error = library.functions["aclrtGetLastError"]

        def launch(blocks: int) -> int:
            last_error(acl.ACL_RT_THREAD_LEVEL)  # asking clears it
            built.launch(blocks, ctypes.c_void_p(stream), ctypes.c_void_p(address), *_BITS)
            if not (error := last_error(acl.ACL_RT_THREAD_LEVEL)):
                library.call("aclrtSynchronizeStreamWithTimeout", stream, KERNEL_SECONDS * 1000)
            return error

        yield launch, address


def _build(folder: Path) -> Path:
    package = resources.files("ascend_lang")
    kernel, host = (package / f"doctor/probes/host/{name}.asc" for name in ("kernel", "launch"))
    templates = (package / "cli/files/narrow_floats.h.j2").read_bytes()
    (folder / "kernel.asc").write_bytes(kernel.read_bytes())
    (folder / "launch.asc").write_bytes(b"#include <stdint.h>\n" + templates + host.read_bytes())
    flags = [*shlex.split(" ".join(BISHENG_FLAGS)), "-shared", "-fPIC"]
    command = [str(find_toolkit().compiler), *flags, "launch.asc", "-o", "liblaunch.so"]
    status, output = run_tool(command, folder)
    if status != 0:
        raise DeviceError("build-failed", f"bisheng {ending(status)}", details=output.splitlines())
    return folder / "liblaunch.so"
