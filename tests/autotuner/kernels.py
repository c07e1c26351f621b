import ascend_lang as al
import ascend_lang.language as T


@al.jit(out_idx=[1])
def doubled(tile, cols=256, rows=None, shift=0, reach=0):
    """`shift` makes it wrong, and `reach` makes it read past its tile."""
    assert tile > 0, "a tile needs a row"
    rows = rows or T.dynamic("rows")

    @T.prim_func
    def main(X: T.Tensor((rows, cols)), Y: T.Tensor((rows, cols)), at: T.int32 = reach):
        with T.Kernel(1):
            x = T.alloc_shared((tile, cols), "float32")
            for t in range(T.ceildiv(rows, tile)):
                T.copy(X[t * tile, 0], x)
                with T.SimdVF():
                    for i, j in T.Parallel(tile, cols):
                        x[i + at, j] = x[i + at, j] * 2 + shift
                T.copy(x, Y[t * tile, 0])

    return main


def accumulate(tile):
    @T.prim_func
    def main(Total: T.Tensor((512,))):
        with T.Kernel(1):
            x = T.alloc_shared((tile,), "float32")
            for t in range(512 // tile):
                T.copy(Total[t * tile], x)
                with T.SimdVF():
                    for j in T.Parallel(tile):
                        x[j] += 1
                T.copy(x, Total[t * tile])

    return main


@al.jit
def eager_copy(X, tile=64):
    n = T.const("n")
    X: T.Tensor((n,), "float32")
    Y = T.empty((n,), "float32")
    with T.Kernel(1):
        x = T.alloc_shared((tile,), "float32")
        for t in range(T.ceildiv(n, tile)):
            T.copy(X[t * tile], x)
            T.copy(x, Y[t * tile])
    return Y
