"""How the double of ACL runs a binary: it unpacks by the text's own signature, and emulates."""

import contextlib
import json
import os
import signal
import time
from unittest import mock

import numpy as np

from ascend_lang import emulator
from ascend_lang.emulator.arguments import TensorArgument
from ascend_lang.emulator.execution.core import PlainCore
from ascend_lang.emulator.fast.core import RowCore
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.program import unit_of
from ascend_lang.hardware.target import reported_target
from tests.device.doubles import tools
from tests.device.doubles.runtime import CORE_EXCEPTION, KERNEL_LOOKUP, PARAM_INVALID, AclFailure

_ADDRESS = np.dtype("<u8")


# A device that misbehaves: JSON of what it reads in place of each piece of text. HANG and CRASH
# are no code: they make the process that loads the binary hang or crash.
BUGS_VARIABLE = "ACL_DOUBLE_BUGS"
HANG, CRASH = "<hang>", "<crash>"


def _with_bugs(text):
    for right, wrong in json.loads(os.environ.get(BUGS_VARIABLE, "{}")).items():
        text = text.replace(right, wrong)
    if HANG in text:
        time.sleep(600)
    if CRASH in text:
        os.kill(os.getpid(), signal.SIGKILL)
    return text


class Binary:
    def __init__(self, content, device):
        if not content.startswith(tools.BINARY):
            raise AclFailure(PARAM_INVALID, "this is not a linked device binary")
        self.program = emulator.load(_with_bugs(content.removeprefix(tools.BINARY).decode()))
        self.device = device

    def function(self, name):
        if name not in self.program.kernels:
            raise AclFailure(KERNEL_LOOKUP, f"the binary has no kernel {name}")
        return Function(self.program, name, self.device)


class Function:
    def __init__(self, program, name, device):
        self.program, self.name, self.device = program, name, device
        self.parameters = program.parameters(name)
        self.types = {p.name: p.type for p in unit_of(program).entry(name).parameters}
        self.follows_addresses = any(
            isinstance(node, tree.Convert)
            and getattr(node.type, "space", None) is ctype.Space.GM
            and node.operand.type == ctype.U64
            for node in tree.reachable(*unit_of(program).entry(name).body)
        )

    def unpack(self, block):
        """Each argument by name. One starts at a multiple of 4 bytes, or of its own alignment."""
        places, end = {}, 0
        for name, parameter in self.parameters.items():
            dtype = _ADDRESS if parameter.is_pointer else _dtype_of(self.types[name])
            start = _rounded_up(end, max(ctype.alignment_of(self.types[name]), 4))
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
            self._pointee(runtime, int(value), parameter.dtype)
            if parameter.is_pointer
            else _plain(value)
            for parameter, value in zip(self.parameters.values(), arguments.values(), strict=True)
        ]
        target = reported_target(*runtime.parts[self.device])
        everything = runtime.allocations.copy().items() if self.follows_addresses else ()
        reachable = [
            self._pointee(runtime, at, None)
            for at, (owner, _) in everything
            if owner == self.device
        ]
        try:
            with _ub_limit(ub_bytes):
                self.program.launch(
                    self.name, *values, blocks=blocks, target=target, reachable=reachable
                )
        except emulator.Fault as fault:
            raise AclFailure(CORE_EXCEPTION, str(fault)) from None

    def _pointee(self, runtime, address, dtype):
        if not address:
            return None
        memory, dtype = runtime.memory_from(address, self.device), np.dtype(dtype or np.uint8)
        array = np.frombuffer(memory, dtype, len(memory) // dtype.itemsize)
        return TensorArgument("", array, has_prompt_loads=True)  # as we assume of a device


def _dtype_of(type_):
    if isinstance(type_, ctype.Struct):
        fields = {each.name: (_dtype_of(each.type), each.offset) for each in type_.fields}
        formats, offsets = zip(*fields.values(), strict=True)
        return np.dtype(
            {"names": [*fields], "formats": formats, "offsets": offsets, "itemsize": type_.size}
        )
    if isinstance(type_, ctype.Array):
        return np.dtype((_dtype_of(type_.item), type_.length))
    return ctype.element_of(type_).numpy


def _plain(value):
    """The emulator takes a struct as a dict."""
    if value.ndim:
        return list(map(_plain, value))
    return {name: _plain(value[name]) for name in value.dtype.names} if value.dtype.names else value


@contextlib.contextmanager
def _ub_limit(ub_bytes):
    """The emulator has the whole UB, but a launch has only as much as it asked for."""

    def checked(declare, core, name, memory, address, size, *rest):
        if memory == "UB" and size is not None and (end := int(address) + int(size)) > ub_bytes:
            raise AclFailure(CORE_EXCEPTION, f"`{name}` ends at {end}, past {ub_bytes} bytes of UB")
        return declare(core, name, memory, address, size, *rest)

    def limited(kind):
        declare = kind.declare
        return mock.patch.object(kind, "declare", lambda *operands: checked(declare, *operands))

    with limited(PlainCore), limited(RowCore):
        yield


def _rounded_up(size, multiple):
    return -(-size // multiple) * multiple
