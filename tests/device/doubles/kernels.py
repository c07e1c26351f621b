"""How the double of ACL runs a binary: it unpacks by the text's own signature, and emulates."""

import contextlib
from unittest import mock

import numpy as np

from ascend_lang import emulator
from ascend_lang.emulator.execution.core import PlainCore
from ascend_lang.hardware.target import reported_target
from tests.device.doubles import tools
from tests.device.doubles.runtime import CORE_EXCEPTION, KERNEL_LOOKUP, PARAM_INVALID, AclFailure

_ADDRESS = np.dtype("<u8")


class Binary:
    def __init__(self, content, device):
        if not content.startswith(tools.BINARY):
            raise AclFailure(PARAM_INVALID, "this is not a linked device binary")
        self.program = emulator.load(content.removeprefix(tools.BINARY).decode())
        self.device = device

    def function(self, name):
        if name not in self.program.kernels:
            raise AclFailure(KERNEL_LOOKUP, f"the binary has no kernel {name}")
        return Function(self.program, name, self.device)


class Function:
    def __init__(self, program, name, device):
        self.program, self.name, self.device = program, name, device
        self.parameters = program.parameters(name)

    def unpack(self, block):
        """Each argument by name. One starts at a multiple of 4 bytes, or of its size if larger."""
        places, end = {}, 0
        for name, parameter in self.parameters.items():
            dtype = _ADDRESS if parameter.is_pointer else parameter.dtype
            start = _rounded_up(end, max(dtype.itemsize, 4))
            places[name], end = (dtype, start), start + dtype.itemsize
        if len(block) != (size := _rounded_up(end or 1, 8)):
            raise AclFailure(PARAM_INVALID, f"{len(block)} bytes of arguments, and not {size}")
        padding = bytearray(block)
        for dtype, start in places.values():
            padding[start : start + dtype.itemsize] = bytes(dtype.itemsize)
        if any(padding):
            raise AclFailure(PARAM_INVALID, "there is data between the arguments")
        return {name: np.frombuffer(block, dtype, 1, at)[0] for name, (dtype, at) in places.items()}

    def run(self, runtime, arguments, blocks, ub_bytes):
        values = [
            self._pointee(runtime, int(value), parameter.dtype) if parameter.is_pointer else value
            for parameter, value in zip(self.parameters.values(), arguments.values(), strict=True)
        ]
        target = reported_target(*runtime.parts[self.device])
        try:
            with _ub_limit(ub_bytes):
                self.program.launch(self.name, *values, blocks=blocks, target=target)
        except emulator.Fault as fault:
            raise AclFailure(CORE_EXCEPTION, str(fault)) from None

    def _pointee(self, runtime, address, dtype):
        if not address:
            return None
        memory, dtype = runtime.memory_from(address, self.device), np.dtype(dtype or np.uint8)
        return np.frombuffer(memory, dtype, len(memory) // dtype.itemsize)


@contextlib.contextmanager
def _ub_limit(ub_bytes):
    """The emulator has the whole UB, but a launch has only as much as it asked for."""
    declare = PlainCore.declare

    def checked(core, name, memory, address, size, *rest):
        if memory == "UB" and size is not None and (end := int(address) + int(size)) > ub_bytes:
            raise AclFailure(CORE_EXCEPTION, f"`{name}` ends at {end}, past {ub_bytes} bytes of UB")
        return declare(core, name, memory, address, size, *rest)

    with mock.patch.object(PlainCore, "declare", checked):
        yield


def _rounded_up(size, multiple):
    return -(-size // multiple) * multiple
