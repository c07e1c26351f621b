"""The host's time for a warm launch on NPU tensors: `python -m benchmarks.launch`. It needs torch.

There is no device here. ACL is the test double, set to drop each launch. torch_npu's own calls and
torch's allocator are replaced by ones that do nothing, so what remains is our Python. The baseline
is a null launcher: it checks nothing, packs three addresses, and makes the same call of ACL.
"""

import ctypes
import itertools
import os
import struct
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import torch

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang.device import acl
from benchmarks.measure import compare, verdict
from tests.device.doubles import torch_npu
from tests.device.doubles.cann import Cann, compile_acl

MOST_MICROSECONDS = 20
CALLS = 500  # in one timing
COLS = 64


def add(rows: Any, strides: Any = None, scalar: str = "float32") -> Any:
    shape = (rows, COLS)
    Rows = T.StridedTensor(shape, strides) if strides else T.Tensor(shape)

    @T.prim_func
    def main(X: Rows, Y: Rows, Z: T.Tensor(shape), scale: T.dtype(scalar) = 1.0) -> None:
        with T.Kernel(T.min(T.ceildiv(rows, 4), T.num_cores())) as core:
            x, y = T.alloc_shared((4, COLS), "float32"), T.alloc_shared((4, COLS), "float32")
            T.copy(X[core * 4, 0], x)
            T.copy(Y[core * 4, 0], y)
            for i, j in T.Parallel(4, COLS):
                x[i, j] += T.float32(scale) * y[i, j]
            T.copy(x, Z[core * 4, 0])

    return main


@al.jit(out_idx=2)
def factory(scalar: str = "float32") -> Any:
    return add(T.dynamic("rows"), scalar=scalar)


@al.jit
def eager(X: Any, Y: Any) -> Any:
    rows, cols = T.dynamic("rows"), T.const("cols")
    X: T.Tensor((rows, cols), "float32")
    Y: T.Tensor((rows, cols), "float32")
    Z = T.empty((rows, cols), "float32")
    with T.Kernel(1):
        T.copy(X[0, :], Z[0, :])
        T.copy(Y[1, :], Z[1, :])
    return Z


def null_launcher() -> Callable[..., Any]:
    launch = acl.load().functions["aclrtLaunchKernelWithHostArgs"]
    pack = struct.Struct("<QQQ").pack

    def call(x: Any, y: Any) -> None:
        launch(1, 1, 1, None, pack(x.data_ptr(), y.data_ptr(), x.data_ptr()), 24, None, 0)

    return call


def measure(name: str, call: Callable[..., Any], tensors: list[Any], limit: bool = True) -> None:
    def repeated(function: Callable[..., Any]) -> Callable[[], None]:
        def run() -> None:
            for x in itertools.islice(itertools.cycle(tensors), CALLS):
                function(x, x)

        return run

    dropped = ctypes.c_uint64.in_dll(ctypes.CDLL("libascendcl.so"), "dropped_launches")
    before, repeat = dropped.value, 7
    times = compare(repeated(call), repeated(null_launcher()), repeat)
    assert dropped.value - before == 2 * CALLS * (repeat + 1)
    ours = times.ours / CALLS * 1e6
    outcome = verdict(ours, MOST_MICROSECONDS) if limit else ""
    print(f"{name:<42} {ours:6.1f} us {times.ratio:6.1f} x null  {outcome}")


def run_all() -> None:
    base = torch.empty((CALLS + 2, 2 * COLS), device="npu:0")
    packed = base.view(-1, COLS)
    one, growing = [packed[:8]], [packed[:rows] for rows in range(2, CALLS + 2)]
    strided = [base[:rows, :COLS] for rows in range(2, CALLS + 2)]
    rows, weights = T.dynamic("rows"), packed[0]
    static, dynamic, norm = al.compile(add(8), 2), factory(), al.library.rms_norm(COLS, "float32")
    with_strides = al.compile(add(rows, (T.dynamic("step"), 1)), 2)
    in_place, narrow = al.compile(add(rows)), factory("bfloat16")

    native = torch_npu.TORCH_NPU._C
    torch.npu.set_device(0)
    native._npu_getDevice, native._npu_setDevice, native._npu_getCurrentRawStream = int, abs, abs
    torch_npu.TORCH_NPU.get_npu_format = callable  # False is the format NCHW
    ctypes.c_bool.in_dll(ctypes.CDLL("libascendcl.so"), "drops_launches").value = True
    allocators = dict.fromkeys(["empty", "empty_strided"], lambda *args, dtype, device: base)
    with mock.patch.multiple(torch, **allocators):
        measure("static shapes", static, one)
        measure("dynamic rows, new at each call", dynamic, growing)
        measure("dynamic rows and strides", with_strides, strided)
        measure("in place", lambda x, y: in_place(x, y, x), growing)
        measure("by keyword", lambda x, y: dynamic(x, y, scale=0.5, Z=x), growing)
        measure("a bfloat16 scalar", lambda x, y: narrow(x, y, 0.1), growing)
        measure("library.rms_norm", lambda x, y: norm(x, weights, 1e-6), growing)
        measure("through a factory: factory()(x, y)", lambda x, y: factory()(x, y), growing, False)
        measure("through an eager @al.jit function", eager, growing, False)
        measure(
            "through library.rms_norm(cols, dtype)",
            lambda x, y: al.library.rms_norm(COLS, "float32")(x, weights, 1e-6),
            growing,
            False,
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        cann = Cann(Path(folder, "cann"), compile_acl(Path(folder, "libascendcl.so"), "-O2"))
        os.environ.update(cann.environment)
        torch_npu.install()
        acl.load()
        run_all()


if __name__ == "__main__":
    main()
