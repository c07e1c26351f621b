"""One step of the AdamW optimiser."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling

_TILE = 2048


@compiler.jit
def adamw(dtype: Any = "float32") -> Any:
    """`kernel(P, G, M, V, step, lr)` updates P and the float32 moments M and V in place.

    The tensors have one axis. `step` counts from 1, and the settings are those of PyTorch.
    """
    tiling.float_bytes(dtype)
    n = T.dynamic("n", "int64")

    @T.prim_func
    def main(
        P: T.Tensor((n,), dtype),
        G: T.Tensor((n,), dtype),
        M: T.Tensor((n,), "float32"),
        V: T.Tensor((n,), "float32"),
        step: T.int64,
        lr: T.float32 = 1e-3,
        beta1: T.float32 = 0.9,
        beta2: T.float32 = 0.999,
        eps: T.float32 = 1e-8,
        weight_decay: T.float32 = 1e-2,
    ) -> None:
        with T.Kernel(T.num_cores()) as core:
            p, g = T.alloc_shared(_TILE, dtype), T.alloc_shared(_TILE, dtype)
            m, v = T.alloc_shared(_TILE, "float32"), T.alloc_shared(_TILE, "float32")
            T.device_assert(step >= 1, "step counts from 1")
            T.device_assert(0 <= beta1 < 1 and 0 <= beta2 < 1, "each beta must be in [0, 1)")
            T.device_assert(T.min(lr, eps, weight_decay) >= 0, "no setting may be negative")
            # `1 - beta ** step` would lose digits in the first steps.
            rate = lr / -T.expm1(step * T.log(beta1))
            boost = T.rsqrt(-T.expm1(step * T.log(beta2)))
            for t in T.Persistent([T.ceildiv(n, _TILE)], T.num_cores(), core, num_stages=3):
                for tensor, tile in ((P, p), (G, g), (M, m), (V, v)):
                    T.copy(tensor[t * _TILE], tile)
                for j in T.Parallel(_TILE):
                    gradient = T.float32(g[j])
                    m[j] = beta1 * m[j] + (1 - beta1) * gradient
                    v[j] = beta2 * v[j] + (1 - beta2) * (gradient * gradient)
                    change = rate * m[j] / (T.sqrt(v[j]) * boost + eps)
                    p[j] = p[j] * (1 - T.float32(lr) * weight_decay) - change
                for tensor, tile in ((P, p), (M, m), (V, v)):
                    T.copy(tile, tensor[t * _TILE])

    return main
