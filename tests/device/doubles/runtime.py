"""What the double of ACL does. It shares no code with `ascend_lang.device`.

A stream runs nothing until it is synchronised, and then only its own tasks. So work that is on the
wrong stream, or that is not waited for, gives a wrong result. Device memory is host memory, but a
kernel reaches only the allocations of its own device.
"""

import collections
import ctypes
import itertools
import os
import threading
import traceback
from dataclasses import dataclass, field

# Devices 0, 1, 2 and so on, as NAME:CORES. Each test of another machine uses another device.
DEVICES_VARIABLE = "ACL_DOUBLE_DEVICES"
DEVICES = (
    "Ascend950PR_9589:64,Ascend950PR_9579:56,Ascend950PR_9599:72,Ascend910B4:40,Ascend950DT_950x:4"
)

PARAM_INVALID, INVALID_DEVICE, CONTEXT_NULL, STREAM_CONTEXT = 107000, 107001, 107002, 107003
INVALID_HANDLE, STREAM_CAPTURED, KERNEL_LOOKUP, CORE_EXCEPTION = 107017, 107027, 507027, 507035
REPEAT_INITIALIZE, INTERNAL_ERROR = 100002, 507899

Launch = collections.namedtuple("Launch", "name device stream blocks ub_bytes arguments")


class AclFailure(RuntimeError):
    """Its arguments are ACL's error code and a message."""


@dataclass(eq=False)
class Stream:
    device: int
    tasks: collections.deque = field(default_factory=collections.deque)
    graph: list | None = None  # during a capture, it takes the tasks

    def add(self, task):
        (self.tasks if self.graph is None else self.graph).append(task)


class Runtime:
    def __init__(self):
        self.lock = threading.RLock()
        self.thread = threading.local()
        self.calls = collections.Counter()  # of each ACL function
        self.launches = []
        self.failures = {}  # an error code for the next call of each function named here
        self.streams, self.binaries, self.functions = {}, {}, {}
        self.allocations = {}  # the device and the bytes at each address
        self._handles = itertools.count(0x7F00_0000_1000, 0x100)  # these do not fit 32 bits
        self._is_initialised = False

    @property
    def parts(self):
        listed = os.environ.get(DEVICES_VARIABLE, DEVICES).split(",")
        return [(name, int(cores)) for name, cores in (each.split(":") for each in listed if each)]

    @property
    def device(self):
        if not hasattr(self.thread, "device"):
            raise AclFailure(CONTEXT_NULL, "this thread has no device")
        return self.thread.device

    def handle(self, name, args, count):
        name = name.decode()
        with self.lock:
            self.calls[name] += 1
            try:
                if name in self.failures:
                    raise AclFailure(
                        self.failures.pop(name), "EE9999: a failure that a test asked for"
                    )
                return getattr(self, name)(*args[:count]) or 0
            except AclFailure as failure:
                code, self.thread.message = failure.args
            except BaseException:  # ctypes would drop it
                code, self.thread.message = INTERNAL_ERROR, traceback.format_exc()
            self.thread.last_error = code
            return code

    def allocate(self, device, size):
        memory = (ctypes.c_uint8 * size)()
        ctypes.memset(memory, 0xCD, size)
        self.allocations[ctypes.addressof(memory)] = device, memory
        return ctypes.addressof(memory)

    def memory_from(self, address, device):
        """The bytes from `address` to the end of its allocation."""
        for start, (owner, memory) in list(self.allocations.items()):
            if owner == device and start <= address < start + len(memory):
                return memoryview(memory).cast("B")[address - start :]
        raise AclFailure(CORE_EXCEPTION, f"{address:#x} is not in the memory of device {device}")

    def new_stream(self, device):
        self.streams[handle := next(self._handles)] = Stream(device)
        return handle

    def synchronise(self, handle):
        stream = self._stream(handle)
        self._refuse_capture("waiting for a stream")
        with self.lock:
            try:
                while stream.tasks:
                    stream.tasks.popleft()()
            finally:
                stream.tasks.clear()

    def _stream(self, handle):
        if handle not in self.streams:
            raise AclFailure(INVALID_HANDLE, f"{handle:#x} is not a stream")
        return self.streams[handle]

    def _refuse_capture(self, action):
        if any(stream.graph is not None for stream in list(self.streams.values())):
            raise AclFailure(STREAM_CAPTURED, f"{action} is not allowed during a capture")

    def _part(self, device):
        if not 0 <= device < len(self.parts):
            raise AclFailure(INVALID_DEVICE, f"there is no device {device}")
        return self.parts[device]

    def _text(self, text):
        self.thread.text = ctypes.create_string_buffer(text.encode())
        return ctypes.addressof(self.thread.text)

    def aclInit(self, config):
        if self._is_initialised:
            raise AclFailure(REPEAT_INITIALIZE, "")
        self._is_initialised = True

    def aclGetRecentErrMsg(self):
        return self._text(vars(self.thread).pop("message", ""))

    def aclrtGetLastError(self, level):
        return vars(self.thread).pop("last_error", 0)

    def aclrtGetSocName(self):
        return self._text(self._part(getattr(self.thread, "device", 0))[0])

    def aclrtGetDeviceCount(self, count):
        ctypes.c_uint32.from_address(count).value = len(self.parts)

    def aclrtGetDeviceInfo(self, device, attribute, value):
        _, cores = self._part(device)
        known = {101: cores // 2, 102: cores // 2, 201: cores}
        ctypes.c_int64.from_address(value).value = known[attribute]

    def aclrtSetDevice(self, device):
        self._part(device)
        self.thread.device = device

    def aclrtGetDevice(self, device):
        ctypes.c_int32.from_address(device).value = self.device

    def aclrtCreateStream(self, stream):
        _give(stream, self.new_stream(self.device))

    def aclrtDestroyStream(self, stream):
        self._stream(stream)
        del self.streams[stream]

    def aclrtSynchronizeStream(self, stream):
        self.synchronise(stream)

    def aclrtSynchronizeStreamWithTimeout(self, stream, milliseconds):
        self.synchronise(stream)

    def aclrtSynchronizeDevice(self):
        for handle, stream in list(self.streams.items()):
            if stream.device == self.device:
                self.synchronise(handle)

    def aclmdlRICaptureGetInfo(self, stream, status, graph):
        ctypes.c_int32.from_address(status).value = self._stream(stream).graph is not None

    def aclrtMalloc(self, address, size, policy):
        self._refuse_capture("aclrtMalloc")
        if not size:
            raise AclFailure(PARAM_INVALID, "the size is 0")
        _give(address, self.allocate(self.device, size))

    def aclrtFree(self, address):
        del self.allocations[address]

    def aclrtMemcpy(self, target, room, source, size, kind):
        self._refuse_capture("aclrtMemcpy")
        on_device = {1: target, 2: source}[kind]
        if size > room or size > len(self.memory_from(on_device, self.device)):
            raise AclFailure(PARAM_INVALID, "the copy does not fit")
        ctypes.memmove(target, source, size)

    def aclrtMemcpyAsync(self, target, room, source, size, kind, stream):
        spans = [len(self.memory_from(address, self.device)) for address in (target, source)]
        if kind != 3 or size > min(room, *spans):
            raise AclFailure(PARAM_INVALID, "the copy does not fit, or is not within the device")
        self._stream(stream).add(lambda: ctypes.memmove(target, source, size))

    def aclrtBinaryLoadFromData(self, data, size, options, binary):
        from tests.device.doubles.kernels import Binary  # asking for a part needs no emulator

        self._refuse_capture("loading a binary")
        loaded = Binary(ctypes.string_at(data, size), self.device)
        self.binaries[handle := next(self._handles)] = loaded
        _give(binary, handle)

    def aclrtBinaryGetFunction(self, binary, name, function):
        found = self.binaries[binary].function(ctypes.string_at(name).decode())
        self.functions[handle := next(self._handles)] = found
        _give(function, handle)

    def aclrtLaunchKernelWithHostArgs(self, handle, blocks, on, ub_bytes, args, size, placeholders):
        function, stream, device = self.functions[handle], self._stream(on), self.device
        if not function.device == stream.device == device:
            raise AclFailure(STREAM_CONTEXT, f"the stream or the function is not device {device}'s")
        if not 0 < blocks <= 65535 or placeholders:
            raise AclFailure(PARAM_INVALID, f"{blocks} blocks, {placeholders} placeholders")
        arguments = function.unpack(ctypes.string_at(args, size))
        self.launches.append(Launch(function.name, device, on, blocks, ub_bytes, arguments))
        stream.add(lambda: function.run(self, arguments, blocks, ub_bytes))


def _give(pointer, value):
    ctypes.c_uint64.from_address(pointer).value = value


RUNTIME = Runtime()
_WORDS = ctypes.POINTER(ctypes.c_uint64)
_HANDLER = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, _WORDS, ctypes.c_size_t)(
    RUNTIME.handle
)


def connect(slot):
    """The library calls this before it forwards its first call."""
    _give(slot, ctypes.cast(_HANDLER, ctypes.c_void_p).value)
