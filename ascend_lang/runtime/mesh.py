"""`al.Mesh`: emulated devices that run one kernel together."""

import itertools
import math
import numbers
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ascend_lang.emulator.arguments import TensorArgument, tensors_in
from ascend_lang.emulator.mesh import addresses
from ascend_lang.emulator.mesh.devices import DeviceCall, Devices
from ascend_lang.emulator.mesh.fabric import Processes
from ascend_lang.emulator.mesh.mpi import Ranks
from ascend_lang.emulator.timing.profile import Profile
from ascend_lang.hardware.target import Target
from ascend_lang.host.arrays import Array, as_numpy, overlap, refusal_to_write
from ascend_lang.host.write_back import WriteBack
from ascend_lang.runtime.formulas import DEVICE_COUNT, DEVICE_INDEX
from ascend_lang.runtime.kernel import Kernel, internals
from ascend_lang.runtime.signature import BoundCall, KernelSignature
from ascend_lang.tir_passes.ir import mesh as ir


class Mesh:
    """A grid of emulated devices, numbered in row-major order.

    The "local" engine runs them all in this process, and "mpi" one on each rank. `seed` picks how
    cores interleave. `timeout` is the longest that a rank waits for another, in seconds. With a
    `target`, every device is that part, and otherwise the one that each kernel has as its own.
    """

    def __init__(
        self,
        shape: int | Sequence[int],
        engine: Literal["local", "mpi"] = "local",
        *,
        seed: int = 0,
        timeout: float = 60.0,
        target: Target | str | None = None,
    ) -> None:
        extents = shape if isinstance(shape, tuple | list) else [shape]
        self._shape = tuple(whole_number(n, "each extent of a mesh", least=1) for n in extents)
        size = math.prod(self._shape)
        if not self._shape or size > addresses.MAX_DEVICES:
            raise ValueError(f"a mesh has 1 to {addresses.MAX_DEVICES} devices, got shape {shape}")
        self._seed = whole_number(seed, "`seed`", least=0)
        self._engine = engine
        self._target = None if target is None else Target(target)
        self._devices = Devices(size, _processes(engine, size, timeout))
        self._launches = 0
        self._last_kernel: Kernel | None = None
        require_same(self, "making a Mesh", {"shape": self._shape})

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of devices along each axis."""
        return self._shape

    @property
    def size(self) -> int:
        """How many devices there are, in all processes."""
        return self._devices.count

    @property
    def target(self) -> Target | None:
        """The part that every device is, if the mesh was given one."""
        return self._target

    @property
    def local_devices(self) -> range:
        """The devices of this process. Lists of arguments and results have an item for each."""
        return self._devices.local

    @property
    def bytes_sent(self) -> NDArray[np.int64]:
        """`[src, dst]`: all that kernels have written to other devices so far, flags included."""
        return self._devices.bytes_sent.copy()

    @property
    def last_kernel(self) -> Kernel | None:
        """The kernel of the latest launch. After a collective, its `source` is what ran."""
        return self._last_kernel

    def launch(
        self,
        kernel: Kernel,
        *args: Any,
        windows: Mapping[str, Sequence[Any]] | None = None,
        mode: Literal["fast", "reference"] = "fast",
        ignore: Collection[str] = (),
        **named: Any,
    ) -> Any:
        """Run a kernel on every device. Each result is a list.

        An argument is a list with an item for each local device, or one number for all. Windows
        are left out: they are allocated, unless `windows` gives arrays for them by name.
        """
        if not isinstance(kernel, Kernel):
            raise TypeError(f"expected a compiled kernel, got {type(kernel).__name__}")
        signature, program = internals(kernel)
        if self._target is not None:
            kernel = kernel.with_target(self._target)
            signature = replace(signature, target=self._target)
        launches = self._bind(signature, args, named)
        if signature.windows is not None:
            _check_blocks(kernel, max(launch.blocks for launch in launches))
        self._require_same_launch(kernel, signature, launches)
        write_back = self._fill_windows(signature, launches, windows or {})
        self._launches += 1
        self._last_kernel = kernel
        devices = zip(self.local_devices, launches, strict=True)
        self._devices.launch(
            program,
            kernel.name,
            [self._call(signature, device, launch) for device, launch in devices],
            windows=signature.windows or (),
            flags=None if signature.windows is None else len(signature.params),
            mode=mode,
            ignore=ignore,
            schedule=self._seed,
            target=kernel.target,
            write_back=write_back,
        )
        results = [launch.result() for launch in launches]
        if len(signature.returned) > 1:
            return tuple(map(list, zip(*results, strict=True)))
        return results if signature.returned else None

    def profile(self, kernel: Kernel, *args: Any, **named: Any) -> Profile:
        """Run like `launch`, and give instruction counts and estimated times for all devices."""
        with self.profiling() as profiles:
            self.launch(kernel, *args, **named)
        return profiles[0]

    @contextmanager
    def profiling(self) -> Iterator[list[Profile]]:
        """Give a list that gains a `Profile` for each launch in the block, as of a collective."""
        if self._engine != "local":
            raise ValueError('a profile needs all devices in one process; use `engine="local"`')
        profiles: list[Profile] = []
        outer, self._devices.profiles = self._devices.profiles, profiles
        try:
            yield profiles
        finally:
            self._devices.profiles = outer
            if outer is not None:
                outer += profiles

    def _bind(
        self, signature: KernelSignature, args: Sequence[Any], named: Mapping[str, Any]
    ) -> list[BoundCall]:
        columns = {
            param.name: [arg] * len(self.local_devices)
            if isinstance(arg, numbers.Number | np.generic | None)
            else per_device(self, arg, param.name)
            for param, arg in signature.arguments(args, named).items()
        }
        launches = []
        for at, device in enumerate(self.local_devices):
            place = {DEVICE_INDEX.value: device, DEVICE_COUNT.value: self.size}
            try:
                launches.append(signature.bind((), {n: c[at] for n, c in columns.items()}, place))
            except (TypeError, ValueError) as error:
                raise type(error)(f"on device {device}, {error}") from None
        return launches

    def _require_same_launch(
        self, kernel: Kernel, signature: KernelSignature, launches: Sequence[BoundCall]
    ) -> None:
        names = {at: f"the window `{signature.params[at].name}`" for at in signature.windows or ()}
        shapes = [{n: each.args[at].array.shape for at, n in names.items()} for each in launches]
        common = {"kernel": kernel.source, "target": kernel.target.name}
        require_same(self, "launching a kernel", *(common | each for each in shapes))

    def _fill_windows(
        self,
        signature: KernelSignature,
        launches: Sequence[BoundCall],
        given: Mapping[str, Sequence[Any]],
    ) -> WriteBack:
        """Fill windows from the caller's arrays. Gives the step that later copies them back."""
        positions = {signature.params[at].name: at for at in signature.windows or ()}
        lent = []
        for name, arrays in given.items():
            if name not in positions:
                raise ValueError(f"`windows` has {name!r}, but the windows are {list(positions)}")
            for launch, value in zip(launches, per_device(self, arrays, name), strict=True):
                window = launch.args[positions[name]].array
                target = writable_like(value, name, window.shape, window.dtype)
                window[...] = target.array
                lent.append((target, window))
        arguments = [tensor for launch in launches for tensor in tensors_in(launch.args)]
        require_apart([target for target, _ in lent], arguments)
        return write_back_of(lent)

    def _call(self, signature: KernelSignature, device: int, launch: BoundCall) -> DeviceCall:
        args = launch.args
        if signature.windows is not None:
            supplied = {
                ir.FLAGS: np.broadcast_to(np.int64(0), self.size * ir.FLAG_WORDS_PER_DEVICE),
                ir.PEERS: addresses.distances(device, self.size),
                ir.DEVICE: device,
                ir.DEVICES: self.size,
                ir.EPOCH: self._launches * ir.STEPS_PER_LAUNCH,
            }
            count = len(signature.params)
            args = [*args[:count], *map(supplied.get, ir.MESH_PARAMETERS), *args[count:]]
        return DeviceCall(args, launch.blocks, launch.outputs)

    def __repr__(self) -> str:
        target = "" if self._target is None else f", target={self._target.name!r}"
        return f"Mesh({self._shape}, engine={self._engine!r}{target})"


def _check_blocks(kernel: Kernel, blocks: int) -> None:
    """Blocks that signal each other must all run at once."""
    part, cores = kernel.target.name, kernel.target.vector_cores
    if blocks > cores:
        raise ValueError(
            f"{kernel.name} would launch {blocks} blocks, but a waiting block keeps its core and a "
            f"device has {cores} ({part}); launch `T.Kernel(T.num_cores())`, and use T.Persistent"
        )


def whole_number(value: Any, what: str, least: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{what} must be an integer, got {value!r}")
    if least is not None and int(value) < least:
        raise ValueError(f"{what} must be at least {least}, got {value}")
    return int(value)


def per_device(mesh: Mesh, values: Any, name: str) -> list[Any]:
    """`values`, which must have an item for each device of this process."""
    count = len(mesh.local_devices)
    wanted = f"`{name}` must be a list with an item for each of this process's {count} device(s)"
    if not isinstance(values, list | tuple):
        raise TypeError(f"{wanted}, got {type(values).__name__}")
    if len(values) != count:
        raise ValueError(f"{wanted}, got {len(values)} items")
    return list(values)


def writable_like(
    value: Any, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> TensorArgument:
    """An array of the caller's that a result will be written to."""
    array = as_numpy(value, name)
    if (array.shape, array.dtype) != (shape, dtype):
        raise ValueError(f"`{name}` must be {dtype} {shape}, got {array.dtype} {array.shape}")
    if reason := refusal_to_write(value, array):
        raise ValueError(f"`{name}` is written to, but {reason}")
    return TensorArgument(name, array, value)


def require_apart(targets: Sequence[TensorArgument], others: Sequence[TensorArgument] = ()) -> None:
    """Check that no target overlaps another, or one of `others`."""
    pairs = itertools.chain(itertools.combinations(targets, 2), itertools.product(targets, others))
    for a, b in pairs:
        if overlap(a.array, b.array):
            other = "that of another device" if a.name == b.name else f"`{b.name}`"
            raise ValueError(f"`{a.name}` is written to, but its array overlaps {other}")


def write_back_of(results: Iterable[tuple[TensorArgument, Array]]) -> WriteBack:
    """The step that copies each result into its target, which has as many elements."""
    write_back = WriteBack()
    for target, result in results:
        write_back.assign(target.array, result.reshape(target.array.shape))
        write_back.count_write(target.argument)
    return write_back


def require_same(mesh: Mesh, doing: str, *facts: Mapping[str, Any]) -> None:
    """Check that all devices agree. `facts` has an item for each local device, or one for all."""
    own = list(facts) * (len(mesh.local_devices) // len(facts))
    first, *others = itertools.chain.from_iterable(mesh._devices.processes.gather(doing, own))
    for device, other in enumerate(others, 1):
        for name, value in first.items():
            if other.get(name) != value:
                short = max(len(str(value)), len(str(other.get(name)))) < 200
                detail = f": {value} on device 0, but {other.get(name)} on device {device}"
                ending = detail if short else f", but devices 0 and {device} differ"
                raise ValueError(f"{name} must be the same on every device{ending}")


def _processes(engine: str, devices: int, timeout: float) -> Processes:
    if engine not in ("local", "mpi"):
        raise ValueError(f'`engine` must be "local" or "mpi", got {engine!r}')
    if not (isinstance(timeout, numbers.Real) and timeout > 0):
        raise ValueError(f"`timeout` must be a positive number of seconds, got {timeout!r}")
    if engine == "local":
        return Processes()
    ranks = Ranks(float(timeout))
    if ranks.count != devices:
        raise ValueError(
            f"a mesh of {devices} devices needs as many ranks, but this job has {ranks.count}; "
            f"start it with `mpiexec -n {devices} python -m mpi4py script.py`"
        )
    return ranks
