"""Small kernels with each kind of parameter."""

import ascend_lang as al
import ascend_lang.language as T

n = T.dynamic("n")
Row = T.Tensor((n,), "float32")


@al.jit(out_idx=[1])
def affine(offset=0):
    @T.prim_func
    def main(X: Row, Y: Row, scale: T.float32 = 2, *, shift: T.int32 = 0):
        with T.Kernel(1):
            for i in range(n):
                Y[i] = X[i] * scale + (shift + offset)

    return main


@al.jit
def accumulate():
    @T.prim_func
    def main(X: Row, Total: Row):
        with T.Kernel(1):
            for i in range(n):
                Total[i] += X[i]

    return main


@al.jit(out_idx=[2, 3])
def pairs():
    """Its sizes are solved from `2 * n + 1`, and it both writes an argument and has results."""

    @T.prim_func
    def main(
        X: T.Tensor((2 * n + 1,)),
        Calls: T.Tensor((1,), "int32"),
        Sums: Row,
        Signs: T.Tensor((T.min(T.ceildiv(n, 2), 4),), "int8"),
    ):
        with T.Kernel(1):
            Calls[0] += 1
            for i in range(n):
                Sums[i] = X[2 * i] + X[2 * i + 1]
            for i in range(T.min(T.ceildiv(n, 2), 4)):
                Signs[i] = X[i] > 0

    return main


@al.jit
def row_sums(X, factor=1):
    rows, cols = T.dynamic("rows"), T.const("cols")
    X: T.Tensor((rows, cols))
    Y = T.empty((rows,))
    with T.Kernel(1):
        for i in range(rows):
            Y[i] = 0
            for j in range(cols):
                Y[i] += factor * X[i, j]
    return Y
