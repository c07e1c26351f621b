"""The double of the vendor's shared-memory library, and of a fabric that runs mesh kernels.

Each device is a thread. As in the real library, allocations are collective, and `aclshmem_ptr`
gives an address whether or not the peer's memory is mapped.
"""

import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ascend_lang.emulator.mesh import addresses
from ascend_lang.emulator.mesh.devices import DeviceCall, Devices
from ascend_lang.emulator.mesh.fabric import Processes
from ascend_lang.hardware.target import reported_target
from tests.device.doubles.kernels import Function
from tests.device.doubles.runtime import RUNTIME

_HANDLER = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64)
_FLAG_BYTES = 4096 * 8  # for each device


class Fabric:
    def __init__(self, count, monkeypatch, heap_bytes=1 << 20):
        self.count, self.heap_bytes = count, heap_bytes
        self.is_initialised = True
        self.unmapped = set()  # pairs of a device, and a peer that only RDMA reaches
        self.handler = _HANDLER(self._handle)
        self.streams = [RUNTIME.new_stream(device) for device in range(count)]
        self.blocks = [{} for _ in range(count)]  # the size at each offset in use
        self._heaps = [
            -(-RUNTIME.allocate(device, heap_bytes + 4096) // 4096) * 4096
            for device in range(count)
        ]
        self._barrier, self._errors = threading.Barrier(count, timeout=20), []
        self._devices, self._pending = Devices(count, Processes()), []
        self._own_memory = RUNTIME.memory_from
        monkeypatch.setattr(RUNTIME, "memory_from", self._memory_from)
        monkeypatch.setattr(Function, "run", lambda f, _, *call: self._pending.append((f, *call)))

    def on_each(self, function):
        """Call `function(device)` for every device at once, and give the results."""

        def on(device):
            RUNTIME.thread.device = device
            return function(device)

        with ThreadPoolExecutor(self.count) as pool:
            results = list(pool.map(on, range(self.count)))
        assert not self._errors
        return results

    def run(self):
        """Emulate the kernel at the head of every stream, and then all that follows it."""
        for stream in self.streams:
            RUNTIME.streams[stream].tasks.popleft()()
        launches, self._pending = self._pending, []
        function, first, _, _ = launches[0]
        names = list(first)
        flags = names.index("mesh_flags")
        windows = [at for at in range(flags) if self._offset(function, first, names[at])]
        calls = [self._call(device, launches) for device in range(self.count)]
        target = reported_target(*min(RUNTIME.parts[: self.count], key=lambda part: part[1]))
        self._devices.launch(
            function.program, function.name, calls, windows=windows, flags=flags, target=target
        )
        for stream in self.streams:
            RUNTIME.synchronise(stream)

    def _offset(self, function, arguments, name):
        """One more than a pointer's offset in its device's heap, or 0 if it is not there."""
        if not function.parameters[name].is_pointer:
            return 0
        offset = int(arguments[name]) - self._heaps[function.device]
        return offset + 1 if 0 <= offset < self.heap_bytes else 0

    def _call(self, device, launches):
        function, arguments, blocks, _ = launches[device]
        values, starts = dict(arguments), {}
        for name, parameter in function.parameters.items():
            if parameter.is_pointer:
                tensor = function._pointee(RUNTIME, int(arguments[name]), parameter.dtype)
                values[name] = tensor and tensor.array
            if offset := self._offset(function, arguments, name):
                starts[name] = offset - 1
        ends = [*starts.values(), *(at + size for at, size in self.blocks[device].items())]
        for name, start in starts.items():  # each ends with its allocation, or at the next
            assert any(at <= start < at + size for at, size in self.blocks[device].items())
            size = min(end for end in ends if end > start) - start
            values[name] = values[name][: size // values[name].itemsize]
            for peer, (_, theirs, _, _) in enumerate(launches):
                distance = int(values["mesh_peers"][peer])
                assert int(arguments[name]) + distance == int(theirs[name])
        assert len(set(starts.values())) == len(starts) and starts["mesh_flags"] % 256 == 0
        flags = values["mesh_flags"]  # the emulator keeps their values itself
        assert flags.nbytes >= self.count * _FLAG_BYTES and not flags.any()
        values["mesh_flags"] = np.broadcast_to(np.int64(0), flags.size)
        values["mesh_peers"] = addresses.distances(device, self.count)
        return DeviceCall(list(values.values()), blocks)

    def _memory_from(self, address, device):
        for peer, heap in enumerate(self._heaps):
            if 0 <= address - heap < self.heap_bytes and (device, peer) not in self.unmapped:
                return self._own_memory(address, peer)
        return self._own_memory(address, device)

    def _handle(self, name, *args):
        try:
            return getattr(self, name.decode())(RUNTIME.device, *args) or 0
        except Exception as error:  # ctypes would drop it
            self._errors.append(error)
            return 0

    def aclshmemx_init_status(self, device, *_):
        return 2 * self.is_initialised

    def aclshmem_my_pe(self, device, *_):
        return device

    def aclshmem_n_pes(self, *_):
        return self.count

    def aclshmem_barrier_all(self, *_):
        self._barrier.wait()

    def aclshmem_ptr(self, device, address, peer):
        return address - self._heaps[device] + self._heaps[peer]

    def aclshmem_align(self, device, alignment, size):
        self._barrier.wait()
        end = max((at + used for at, used in self.blocks[device].items()), default=16)
        if (start := -(-end // alignment) * alignment) + size > self.heap_bytes:
            return 0
        self.blocks[device][start] = size
        return self._heaps[device] + start

    def aclshmem_free(self, device, address, _):
        if address:
            assert not RUNTIME.streams[self.streams[device]].tasks, "a kernel may still use it"
            self._barrier.wait()
            del self.blocks[device][address - self._heaps[device]]
