"""The little of torch_npu that a launch meets, as a real backend of torch named "npu".

Its tensors are plain `torch.Tensor`s, whose memory is in the ACL double. As in the real one, an
operator waits in a queue on the host, and reaches its stream only when that queue is drained. It
is then computed by torch's CPU code.
"""

import collections
import contextlib
import ctypes
import functools
import os
import sys
import threading
import types
import weakref

import torch
from torch.utils import _pytree as pytree
from torch.utils import backend_registration

from tests.device.doubles.runtime import RUNTIME

ND, FRACTAL_NZ = 2, 29

_CPU_KERNELS = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_VIEWS = ("as_strided", "view", "_reshape_alias", "unfold")
_DLPACK_CPU, _DLPACK_EXTENSION = 1, 12

_thread = threading.local()
_host_queues = collections.defaultdict(collections.deque)  # of each device
_default_streams = {}
_private_formats = {}  # by the address of the storage
_process = os.getpid()


class Stream:
    def __init__(self, device=None):
        self.device_index = _index(device)
        self.handle = RUNTIME.new_stream(self.device_index)

    def synchronize(self):
        _drain(self.device_index)
        RUNTIME.synchronise(self.handle)


def _index(device):
    index = device if isinstance(device, int | None) else torch.device(device).index
    return _get_device() if index is None else index


def _get_device():
    """A thread without a device is said to have device 0, though ACL would refuse its calls."""
    return getattr(RUNTIME.thread, "device", 0)


def _set_device(index):
    if os.getpid() != _process:
        raise RuntimeError("Cannot re-initialize NPU in forked subprocess")
    RUNTIME.thread.device = index


def current_stream(device=None):
    index = _index(device)
    if index not in _default_streams:
        _default_streams.setdefault(index, Stream(index))
    return vars(_thread).get(index) or _default_streams[index]


@contextlib.contextmanager
def use_stream(stream):
    before, vars(_thread)[stream.device_index] = current_stream(stream.device_index), stream
    try:
        yield
    finally:
        vars(_thread)[stream.device_index] = before


@contextlib.contextmanager
def capture(device=None):
    """Gives a function that replays what was captured, as `torch.npu.graph` and its graph do."""
    stream, tasks = Stream(device), []
    current_stream(device).synchronize()
    RUNTIME.streams[stream.handle].graph = tasks
    try:
        with use_stream(stream):
            yield lambda: [_enqueue(stream.device_index, task) for task in tasks]
        _drain(stream.device_index)
    finally:
        RUNTIME.streams[stream.handle].graph = None


class NPUGraph:
    def replay(self):
        self.launch()


@contextlib.contextmanager
def graph(npu_graph):
    with capture() as npu_graph.launch:
        yield


def _enqueue(index, task):
    _host_queues[index].append((current_stream(index).handle, task))


def _drain(index):
    if queue := _host_queues[index]:
        with RUNTIME.lock:
            while queue:
                RUNTIME.streams[queue[0][0]].add(queue[0][1])
                queue.popleft()


def _raw_stream(index):
    _drain(index)
    return current_stream(index).handle


def _relabelled(tensor, kind, index):
    """The same bytes as a tensor of another device. DLPack's device follows its pointer."""
    capsule = torch._C._to_dlpack(tensor)
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )(capsule, b"dltensor")
    (ctypes.c_int32 * 2).from_address(pointer + 8)[:] = kind, index
    return torch._C._from_dlpack(capsule)


def _empty_strided(size, stride, dtype=None, device=None, **options):
    dtype, index = dtype or torch.get_default_dtype(), _index(device)
    span = 0 if 0 in size else 1 + sum((n - 1) * step for n, step in zip(size, stride, strict=True))
    raw = torch.empty(0, dtype=torch.uint8)
    if span:
        address = RUNTIME.allocate(index, span * dtype.itemsize)
        raw = torch.frombuffer(RUNTIME.allocations[address][1], dtype=torch.uint8)
    tensor = _relabelled(raw, _DLPACK_EXTENSION, index)
    if span:  # it is freed in its stream's order, as torch's allocator reuses memory
        weakref.finalize(tensor.untyped_storage(), _free, index, address).atexit = False
    return tensor.as_strided((span * dtype.itemsize,), (1,)).view(dtype).as_strided(size, stride)


def _free(index, address):
    _private_formats.pop(address, None)
    if all(stream.graph is None for stream in list(RUNTIME.streams.values())):  # or a graph has it
        _enqueue(index, lambda: RUNTIME.allocations.pop(address, None))


def _empty(size, dtype=None, device=None, memory_format=None, **options):
    like = torch.empty(size, dtype=torch.uint8, memory_format=memory_format)
    return _empty_strided(size, like.stride(), dtype, device)


def _on_host(value):
    """A CPU tensor on the same bytes, which keeps them but not the NPU tensor."""
    if not isinstance(value, torch.Tensor) or value.is_cpu:
        return torch.device("cpu") if isinstance(value, torch.device) else value
    if not value.numel():
        return torch.empty(value.shape, dtype=value.dtype)
    _, memory = RUNTIME.allocations[value.untyped_storage().data_ptr()]
    flat = torch.frombuffer(memory, dtype=torch.uint8).view(value.dtype)
    view = flat.as_strided(value.shape, value.stride(), value.storage_offset())
    return view._neg_view() if value.is_neg() else view


def _copy_from(source, target, non_blocking=False):
    into, values = _on_host(target), _on_host(source)
    if target.is_cpu:
        current_stream(source.device).synchronize()
        into.copy_(values)
    elif source.device != target.device:
        values = source.cpu().clone()
        current_stream(target.device).synchronize()
        into.copy_(values)
    else:
        _enqueue(target.device.index, lambda: into.copy_(values))
    return target


def _item(tensor):
    return tensor.cpu().item()


def _queued_operator(operator, *args, **kwargs):
    """Any other operator. Its results are allocated now, and computed later."""
    tensors = [each for each in pytree.tree_leaves((args, kwargs)) if torch.is_tensor(each)]
    device = next(tensor.device for tensor in tensors if not tensor.is_cpu)
    for tensor in tensors:
        if tensor.device != device and tensor.ndim:
            raise RuntimeError(f"Expected all tensors to be on {device}, found {tensor.device}")
    host_args, host_kwargs = pytree.tree_map(_on_host, (args, kwargs))
    if operator._schema.is_mutable:
        _enqueue(device.index, lambda: operator(*host_args, **host_kwargs))
        outs = [kwargs[each.name] for each in operator._schema.arguments if each.is_out]
        results = outs or args[: len(operator._schema.returns)]
        return results[0] if len(results) == 1 else tuple(results) or None
    blank = pytree.tree_map_only(torch.Tensor, torch.ones_like, (host_args, host_kwargs))
    results = pytree.tree_map(
        lambda like: _empty_strided(like.shape, like.stride(), like.dtype, device),
        operator(*blank[0], **blank[1]),
    )
    targets = list(map(_on_host, pytree.tree_leaves(results)))

    def compute():
        values = pytree.tree_leaves(operator(*host_args, **host_kwargs))
        for target, value in zip(targets, values, strict=True):
            target.copy_(value)

    _enqueue(device.index, compute)
    return results


def get_npu_format(tensor):
    return _private_formats.get(tensor.untyped_storage().data_ptr(), ND) if _private_formats else ND


def npu_format_cast(tensor, npu_format):
    """A private format is a layout that the strides do not show. Here it is the reverse order."""
    if get_npu_format(tensor) == npu_format:
        return tensor
    result = _empty(tensor.shape, tensor.dtype, tensor.device)
    into, values = _on_host(result), _on_host(tensor)
    _enqueue(tensor.device.index, lambda: into.copy_(values.flatten().flip(0).view(values.shape)))
    if npu_format != ND:
        _private_formats[result.data_ptr()] = npu_format
    return result


def _module(name, **names):
    module = types.ModuleType(name)
    vars(module).update(names)
    return module


def _is_installed():
    return "torch_npu" in sys.modules


NPU = _module(
    "torch_npu.npu",
    NPUGraph=NPUGraph,
    Stream=Stream,
    capture=capture,
    current_device=_get_device,
    current_stream=current_stream,
    device_count=lambda: len(RUNTIME.parts) * _is_installed(),
    graph=graph,
    is_available=_is_installed,
    is_initialized=_is_installed,
    manual_seed_all=lambda seed: None,
    set_device=lambda device: _set_device(_index(device)),
    stream=use_stream,
    synchronize=lambda device=None: current_stream(device).synchronize(),
    _is_in_bad_fork=lambda: os.getpid() != _process,
)
TORCH_NPU = _module(
    "torch_npu",
    npu=NPU,
    get_npu_format=get_npu_format,
    npu_format_cast=npu_format_cast,
    _C=_module(
        "torch_npu._C",
        _npu_getCurrentRawStream=_raw_stream,
        _npu_getCurrentRawStreamNoWait=lambda index: current_stream(index).handle,
        _npu_getDevice=_get_device,
        _npu_maybeExchangeDevice=_set_device,
        _npu_setDevice=_set_device,
    ),
)


@functools.cache
def _register_backend():
    """torch cannot forget a backend. Between tests it stays, and says that it is not available."""
    backend_registration._setup_privateuseone_for_python_backend("npu", NPU)
    aten, every = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
    kernels = {
        "empty.memory_format": _empty,
        "empty_strided": _empty_strided,
        "_copy_from": _copy_from,
        "_local_scalar_dense": _item,
    }
    for name in _VIEWS:
        view = getattr(torch.ops.aten, name).default
        kernels[name] = functools.partial(view.redispatch, _CPU_KERNELS)
    for name, kernel in kernels.items():
        aten.impl(name, kernel, "PrivateUse1")
    aten.impl("_copy_from", torch.library.fallthrough_kernel, "Negative")  # it sees the flag
    every.fallback(_queued_operator, "PrivateUse1")
    return aten, every  # their kernels last as long as they do


def _uninstall():
    del sys.modules["torch_npu"]
    _host_queues.clear()


def install():
    """What `import torch_npu` does. The result's `close` undoes it."""
    _register_backend()
    sys.modules["torch_npu"] = TORCH_NPU
    return types.SimpleNamespace(close=_uninstall)


@functools.cache
def serve_cxx():
    """Define the operators that the headers in `include/torch_npu` call."""
    library = torch.library.Library("npu_double", "DEF")
    functions = {
        "device_count() -> int": NPU.device_count,
        "get_device() -> int": _get_device,
        "set_device(int index) -> ()": _set_device,
        "stream(int index, bool drains) -> int": lambda index, drains: (
            _raw_stream(index) if drains else current_stream(index).handle
        ),
        "get_format(Tensor x) -> int": get_npu_format,
        "format_cast(Tensor x, int format) -> Tensor": npu_format_cast,
    }
    for schema, function in functions.items():
        name = library.define(schema)
        library.impl(name, function, "CompositeExplicitAutograd")
        library.impl(name, torch.library.fallthrough_kernel, "Negative")
    return library
