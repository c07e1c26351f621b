"""Loads an entry point onto a device, and puts its launches on a stream."""

import ctypes
from typing import NamedTuple

from ascend_lang.device import acl
from ascend_lang.device.build import binary_for
from ascend_lang.device.entry import EntryPoint
from ascend_lang.device.errors import DeviceError
from ascend_lang.hardware.installation import FAMILY
from ascend_lang.hardware.programming_model import MAX_BLOCKS


def chip_name() -> str:
    """Of the calling thread's device."""
    return (acl.load().functions["aclrtGetSocName"]() or b"unknown chip").decode(errors="replace")


class Device(NamedTuple):
    number: int
    name: str  # the part's, such as "Ascend950PR_9579"
    vector_cores: int

    @classmethod
    def current(cls, number: int) -> "Device":
        """The calling thread's device, which has that number. It must be a 950."""
        library, name = acl.load(), chip_name()
        if not name.startswith(FAMILY):
            message = f"device {number} is an {name}, and these kernels run only on an Ascend 950"
            raise DeviceError("wrong-chip", message, help="pass CPU tensors to use the emulator")
        cores = library.output("aclrtGetDeviceInfo", number, acl.ACL_DEV_ATTR_VECTOR_CORE_NUM)
        return cls(number, name, cores)


# Each binary's handle on each device. A queued launch or a captured graph may need a binary at
# any later time, so none is unloaded. The key also keeps alive the bytes that ACL was given.
_loaded: dict[tuple[bytes, int], tuple[bytes, int]] = {}


class Launcher:
    """One entry point on one device, which must be the calling thread's in every method."""

    def __init__(self, entry: EntryPoint, device: Device) -> None:
        """This builds the text, unless its binary is in the cache."""
        self.entry, self.device = entry, device
        cores = device.vector_cores // entry.cores_per_block
        self.most_blocks = cores if entry.is_cooperative else MAX_BLOCKS
        self._acl = acl.load()
        self._launch = self._acl.functions["aclrtLaunchKernelWithHostArgs"]
        binary = self._load(binary_for(entry, device.name))
        self._function = self._acl.output("aclrtBinaryGetFunction", binary, entry.name.encode())
        size = acl.aclrtLaunchKernelAttrValue(dynUBufSize=entry.ub_bytes)
        attribute = acl.aclrtLaunchKernelAttr(acl.ACL_RT_LAUNCH_KERNEL_ATTR_DYN_UBUF_SIZE, size)
        self._config = acl.aclrtLaunchKernelCfg(ctypes.pointer(attribute), 1)
        self._config_address = ctypes.addressof(self._config) if entry.ub_bytes else None

    def _load(self, binary: bytes) -> int:
        if (key := (binary, self.device.number)) not in _loaded:
            handle = self._acl.output("aclrtBinaryLoadFromData", binary, len(binary), None)
            _loaded.setdefault(key, (binary, handle))
        return _loaded[key][1]

    def launch(self, blocks: int, stream: int, arguments: bytes) -> None:
        """Queue a launch, without waiting. ACL copies `arguments`, which `entry.pack` gives."""
        if not 0 < blocks <= self.most_blocks:
            return self.check_blocks(blocks)
        config, size = self._config_address, len(arguments)
        if code := self._launch(self._function, blocks, stream, config, arguments, size, None, 0):
            context = (
                f" for `{self.entry.name}` on device {self.device.number}, with {blocks} blocks "
                f"and {self.entry.ub_bytes} bytes of UB"
            )
            raise self._acl.error("aclrtLaunchKernelWithHostArgs", code, context)

    def check_blocks(self, blocks: int) -> None:
        """Raise unless the device can run that many. A launch of none does nothing."""
        name, device = self.entry.name, self.device
        if not 0 <= blocks <= MAX_BLOCKS:
            raise ValueError(f"`{name}` cannot launch {blocks} blocks; the limit is {MAX_BLOCKS}")
        if blocks > self.most_blocks:
            is_plain = self.entry.cores_per_block == 1
            kind, count = ("vector", "num_cores") if is_plain else ("cube", "num_cube_cores")
            raise DeviceError(
                "too-few-cores",
                f"the {blocks} blocks of `{name}` wait for each other, so they would hang on the "
                f"{self.most_blocks} {kind} cores of device {device.number} ({device.name})",
                help=f"launch `T.{count}()` blocks",
            )
