"""Attention over a long context whose keys and values are split between the devices of a mesh.

Each device attends to its own keys on its cube and vector cores. `reduce_to_root` then merges the
parts, so only a few numbers for each query cross between devices.
"""

import numpy as np

import ascend_lang as al
from ascend_lang import collectives, library


def attention_on(mesh, q, k, v):
    """`q` is (tokens, heads, dim); `k` and `v` are (keys, kv_heads, dim). The result is float32."""
    _, heads, dim = q.shape
    attend = library.attention_state(heads, k.shape[1], dim, dtype=q.dtype.name)
    shards = zip(np.array_split(k, mesh.size), np.array_split(v, mesh.size), strict=True)
    states = [attend(q, keys, values) for keys, values in shards]
    weighted, sums, peaks = zip(*states, strict=True)
    merged, _, _ = collectives.reduce_to_root(
        mesh, list(weighted), list(sums), list(peaks), root_coord=0, scale_fp32=dim**-0.5
    )
    return merged[0]


def reference(q, k, v, causal=False):
    (tokens, heads, dim), (keys, kv_heads, _) = q.shape, k.shape
    k, v = (x.astype("float64").repeat(heads // kv_heads, axis=1) for x in (k, v))
    scores = np.einsum("thd,khd->htk", q.astype("float64"), k) * dim**-0.5
    seen = np.tri(tokens, keys, keys - tokens if causal else keys, dtype=bool)
    weights = np.exp(scores - scores.max(axis=2, keepdims=True, initial=0)) * seen
    weights /= np.maximum(weights.sum(axis=2, keepdims=True), 1e-300)
    return np.einsum("htk,khd->thd", weights, v)


if __name__ == "__main__":
    mesh = al.Mesh(4)
    q = al.testing.random((16, 8, 128), "bfloat16")
    k, v = (al.testing.random((2000, 2, 128), "bfloat16", seed=seed) for seed in (1, 2))
    error = np.abs(attention_on(mesh, q, k, v) - reference(q, k, v)).max()
    print(f"Emulated 4 devices, which sent {mesh.bytes_sent.sum()} bytes. Error: {error:.1e}")
    raise SystemExit(0 if error < 2**-8 else 1)
