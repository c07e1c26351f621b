"""An all-reduce fused with RMSNorm, as it follows a tensor-parallel matrix product.

Each device sums and normalises its own band of rows, so the sum never goes to GM.
"""

import ml_dtypes
import numpy as np

import ascend_lang as al
import ascend_lang.language as T

CORES = T.num_cores()
READY, SENT, DONE = range(3)


@al.jit(out_idx=[-1])
def all_reduce_rms_norm(devices, cols, tile=2, cores=CORES):
    rows = T.dynamic("rows")
    band = T.ceildiv(rows, devices * tile)  # the tiles that each device owns

    @T.macro
    def meet(me, step):
        """Wait until this core's twins on the other devices have reached `step` too."""
        for turn in range(1, devices):
            T.signal((me + turn) % devices, step)
        for turn in range(1, devices):
            T.wait((me + turn) % devices, step)

    @T.prim_func
    def main(
        X: T.Tensor((rows, cols), "bfloat16"),
        W: T.Tensor((cols,), "bfloat16"),
        eps: T.float32,
        inbox: T.Window((devices, band * tile, cols), "bfloat16"),
        Y: T.Window((rows, cols), "bfloat16"),
    ):
        with T.Kernel(T.min(cores, band)) as core:
            me = T.device_index() % devices
            T.device_assert(T.device_count() == devices, "compiled for another size of mesh")
            w = T.alloc_shared((cols,), "bfloat16")
            x = T.alloc_shared((tile, cols), "bfloat16")
            y = T.alloc_shared((tile, cols), "bfloat16")
            total = T.alloc_shared((tile, cols), "float32")
            squares = T.alloc_shared((tile, cols), "float32")
            norm = T.alloc_shared((tile,), "float32")

            meet(me, READY)
            T.copy(W, w)
            for turn in range(devices):
                owner = (me + turn) % devices
                theirs = T.remote(inbox, owner)
                for t in T.Persistent([band], cores, core, num_stages=2):
                    T.copy(X[(owner * band + t) * tile, 0], x, pad_value=0)
                    T.copy(x, theirs[me, t * tile, 0])

            meet(me, SENT)
            for t in T.Persistent([band], cores, core):
                T.clear(total)
                for sender in T.Pipelined(devices, num_stages=2):
                    T.copy(inbox[sender, t * tile, 0], x)
                    for i, j in T.Parallel(tile, cols):
                        total[i, j] += x[i, j]
                with T.SimdVF():
                    for i, j in T.Parallel(tile, cols):
                        squares[i, j] = total[i, j] * total[i, j]
                    T.reduce_sum(squares, norm, dim=1)
                    for i, j in T.Parallel(tile, cols):
                        y[i, j] = total[i, j] * T.rsqrt(norm[i] / cols + eps) * w[j]
                for turn in range(devices):
                    T.copy(y, T.remote(Y, (me + turn) % devices)[(me * band + t) * tile, 0])
            meet(me, DONE)

    return main


def reference(shards, weights, eps):
    total = np.sum(shards, axis=0, dtype="float64")
    return total / np.sqrt((total**2).mean(axis=1, keepdims=True) + eps) * weights.astype("float64")


if __name__ == "__main__":
    mesh, rng = al.Mesh(4), np.random.default_rng(0)
    shards = list(rng.standard_normal((4, 37, 1024)).astype(ml_dtypes.bfloat16))
    weights = rng.standard_normal(1024).astype(ml_dtypes.bfloat16)
    results = mesh.launch(all_reduce_rms_norm(4, 1024), shards, [weights] * 4, 1e-6)
    expected = reference(shards, weights, 1e-6)
    error = np.abs(np.array(results, "float64") - expected).max() / np.abs(expected).max()
    print(f"Emulated 4 devices, which sent {mesh.bytes_sent.sum()} bytes. Error: {error:.1e}")
    raise SystemExit(0 if error < 2**-8 else 1)
