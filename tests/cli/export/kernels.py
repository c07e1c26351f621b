"""The kernels of the project that these tests build."""

from __future__ import annotations

from tvm.script import tirx as S

import ascend_lang as al
import ascend_lang.language as T

rows, step, n = T.dynamic("rows"), T.dynamic("step", "int64"), T.dynamic("n")
SCALAR_TYPES = [
    "int8",
    "int64",
    "bool",
    "float16",
    "uint8",
    "float32",
    "int16",
    "bfloat16",
    "uint64",
    "uint16",
    "float8_e4m3fn",
    "int32",
    "float8_e5m2",
    "uint32",
]


@T.prim_func
def scale(
    X: T.StridedTensor((rows, 8), (step, 1), "float32"),
    Y: T.Tensor((rows, 8), "float32"),
    factor: T.float32 = 2.0,
    *,
    limit: T.float32 = float("inf"),
):
    with T.Kernel(T.ceildiv(rows, 2)) as block:
        x = T.alloc_shared((2, 8), "float32")
        T.copy(X[2 * block, 0], x, pad_value=0)
        for i, j in T.Parallel(2, 8):
            x[i, j] = T.min(x[i, j] * factor, limit)
        T.copy(x, Y[2 * block, 0])


@T.prim_func
def scalars(
    a: T.int8, b: T.int64, c: T.bool, d: T.float16, e: T.uint8, f: T.float32, g: T.int16,
    h: T.bfloat16, i: T.uint64, j: T.uint16, k: T.float8_e4m3fn, m: T.int32, p: T.float8_e5m2,
    q: T.uint32, Y: T.Tensor((1,), "int64"),
):  # fmt: skip
    with T.Kernel(1):
        Y[0] = b + a


@T.prim_func
def add_into(
    A: T.Tensor((rows, 4), "float32"), B: T.Tensor((rows, 4), "float32"), Unused: T.Tensor((n,))
):
    with T.Kernel(1):
        for i in range(rows):
            for j in range(4):
                A[i, j] += B[i, j]


@T.prim_func
def meet(Y: T.Tensor((T.num_cores(),), "int32"), blocks: T.int32):
    with T.Kernel(blocks) as block:
        T.sync_all()
        if block == 0:
            for i in range(T.num_cores()):
                Y[i] = T.num_cores()


@T.prim_func
def square(X: T.Tensor((4, 4), "float32"), Y: T.Tensor((4, 4), "float32"), spare: T.int32):
    with T.Kernel(T.num_cube_cores() + spare) as block:
        x, total = T.alloc_l1((4, 4), "float32"), T.alloc_l0c((4, 4))
        T.sync_all()
        if block == T.num_cube_cores() - 1:
            T.copy(X, x)
            T.gemm(x, x, total, clear_accum=True)
            T.copy(total, Y)


@T.prim_func
def halves(
    X: T.Tensor((2 * n + 1,), "int32"),
    extra: T.int32,
    Y: T.Tensor((T.ceildiv(n, 3) + extra,), "int32"),  # noqa: F821
    Q: T.Tensor((2,), "float4_e2m1fn"),
    Z: T.Tensor((T.max(n, 4), 1), "int32"),
):
    with T.Kernel(1):
        for i in range(T.ceildiv(n, 3) + extra):
            Y[i] = X[0] + n
        for i in range(T.max(n, 4)):
            Z[i, 0] = i


@T.prim_func
def rotate(X: T.Tensor((rows, 8)), spare: T.Window((3,), "int8"), inbox: T.Window((rows, 8))):
    with T.Kernel(T.min(T.num_cores(), rows)) as core:
        me, count = T.device_index(), T.device_count()
        before, after = (me + count - 1) % count, (me + 1) % count
        x = T.alloc_shared((1, 8), "float32")
        T.signal(before, 0)
        T.wait(after, 0)
        for t in T.Persistent([rows], T.num_cores(), core):
            T.copy(X[t, 0], x)
            T.copy(x, T.remote(inbox, after)[t, 0])
        T.signal(after, 1)
        T.wait(before, 1)


@S.prim_func
def stock(A: S.Buffer((8,), "float32"), B: S.Buffer((8,), "float32")):
    for i in S.parallel(8):
        B[i] = A[i] + 1.0


KERNELS = [
    al.compile(stock),
    al.compile(scale, out_idx=1),
    al.compile(scalars, out_idx=-1),
    al.compile(add_into),
    al.compile(meet, out_idx=0),
    al.compile(square, out_idx=1),
    al.compile(halves, out_idx=[2, 4]),
    al.compile(rotate, out_idx=2),
]
BY_NAME = {kernel.name: kernel for kernel in KERNELS}
