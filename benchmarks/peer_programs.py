"""The other tools' side of the comparisons. Each prints its result as JSON.

    python peer_programs.py triton|pallas|pallas-races ROWS COLS BLOCK_ROWS
    python peer_programs.py triton-ragged|pallas-ragged ROWS COLS
    python peer_programs.py tilelang-lower SimdVF|SimtVF
    python peer_programs.py tilelang-once

This file imports nothing of ours, so it can run in another environment: tilelang brings a TVM of
its own. It exits with status 3 if the tool is not installed.
"""

import functools
import importlib.metadata
import json
import os
import statistics
import sys
import time

os.environ["TRITON_INTERPRET"] = "1"  # both are read on import
os.environ["JAX_PLATFORMS"] = "cpu"

NOT_INSTALLED = 3
REDUCED_SHAPE = (8, 1024)


def median_cpu_seconds(run, repeat):
    run()
    times = []
    for _ in range(repeat):
        start = time.process_time()
        run()
        times.append(time.process_time() - start)
    return statistics.median(times)


def triton_softmax(x, block_rows):
    global tl  # the interpreter looks for `tl` in the kernel's globals
    import torch
    import triton
    import triton.language as tl

    torch.set_num_threads(1)

    @triton.jit
    def kernel(source, target, cols, ROWS: tl.constexpr, WIDTH: tl.constexpr):
        row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
        col = tl.arange(0, WIDTH)[None, :]
        v = tl.load(source + row * cols + col, mask=col < cols, other=-float("inf"))
        e = tl.exp(v - tl.max(v, axis=1)[:, None])
        tl.store(target + row * cols + col, e / tl.sum(e, axis=1)[:, None], mask=col < cols)

    def run():
        source, (rows, cols) = torch.from_numpy(x), x.shape
        target = torch.empty_like(source)
        kernel[(rows // block_rows,)](
            source, target, cols, block_rows, triton.next_power_of_2(cols)
        )
        return target.numpy()

    return run


def pallas_softmax(x, block_rows, races=False):
    import jax
    import jax.numpy as jnp
    import numpy as np
    from jax.experimental import pallas as pl
    from jax.experimental.pallas import tpu

    def kernel(source, target):
        e = jnp.exp(source[...] - source[...].max(axis=1, keepdims=True))
        target[...] = e / e.sum(axis=1, keepdims=True)

    block = pl.BlockSpec((block_rows, x.shape[1]), lambda i: (i, 0))
    call = pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype),
        grid=(len(x) // block_rows,),
        in_specs=[block],
        out_specs=block,
        interpret=tpu.InterpretParams(detect_races=True) if races else True,
    )
    compiled, source = jax.jit(call), jnp.asarray(x)
    return lambda: np.asarray(compiled(source))


def interpret(make, rows, cols, block_rows):
    import numpy as np

    x = np.random.default_rng(0).standard_normal((int(rows), int(cols)), np.float32)

    def formula():
        e = np.exp(x - x.max(axis=-1, keepdims=True))
        return e / e.sum(axis=-1, keepdims=True)

    run = make(x, int(block_rows))
    np.testing.assert_allclose(run(), formula(), rtol=1e-5)
    return median_cpu_seconds(run, 1) / median_cpu_seconds(formula, 7)


def triton_ragged(x, lengths):
    global tl
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def kernel(source, lengths, target, COLS: tl.constexpr):
        row, col = tl.program_id(0), tl.arange(0, COLS)
        inside = col < tl.load(lengths + row)
        v = tl.load(source + row * COLS + col, mask=inside)
        tl.store(target + row * COLS + col, tl.where(inside, tl.exp(v), 0.0))

    def run():
        target = torch.empty(x.shape)
        kernel[(len(x),)](torch.from_numpy(x), torch.from_numpy(lengths), target, x.shape[1])
        return target.numpy()

    return run


def pallas_ragged(x, lengths):
    import jax
    import jax.numpy as jnp
    import numpy as np
    from jax.experimental import pallas as pl

    def kernel(source, length, target):
        inside = jnp.arange(x.shape[1]) < length[0]
        target[...] = jnp.where(inside, jnp.exp(source[...]), 0)

    row = pl.BlockSpec((1, x.shape[1]), lambda i: (i, 0))
    call = pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype),
        grid=(len(x),),
        in_specs=[row, pl.BlockSpec((1,), lambda i: (i,))],
        out_specs=row,
        interpret=True,
    )
    compiled, inputs = jax.jit(call), (jnp.asarray(x), jnp.asarray(lengths))
    return lambda: np.asarray(compiled(*inputs))


def interpret_ragged(make, rows, cols):
    """exp of the start of each row, a row to a block. A fifth of the rows are empty."""
    import numpy as np

    rows, cols = int(rows), int(cols)
    x = np.random.default_rng(0).standard_normal((rows, cols), np.float32)
    lengths = np.random.default_rng(1).integers(-cols // 4, cols + 1, rows, np.int32).clip(0)

    def formula():
        return np.where(np.arange(cols) < lengths[:, None], np.exp(x), 0)

    run = make(x, lengths)
    np.testing.assert_allclose(run(), formula(), rtol=1e-5)
    return median_cpu_seconds(run, 1) / median_cpu_seconds(formula, 7)


def tilelang_source(func):
    import tilelang
    from tilelang.backend.target import determine_target

    target = determine_target("ascend", return_object=True)
    with target, tilelang.transform.PassContext():
        return tilelang.lower(func, target=target).kernel_source


def row_sums(T, region):
    """One tile's row sums. `T` is tilelang's language or ours: the text is the same."""
    rows, cols = REDUCED_SHAPE

    def opened():
        return T.SimdVF() if region == "SimdVF" else T.SimtVF(threads=128)

    @T.prim_func
    def main(X: T.Tensor((rows, cols), "float32"), Y: T.Tensor((rows,), "float32")):
        with T.Kernel(1):
            x = T.alloc_shared((rows, cols), "float32")
            y = T.alloc_shared((rows,), "float32")
            T.copy(X, x)
            with opened():
                T.reduce(x, y, "sum", 1, True)
            T.copy(y, Y)

    return main


def tilelang_lowering(region):
    import tilelang.ascend.language as T

    return median_cpu_seconds(lambda: tilelang_source(row_sums(T, region)), 7)


def tilelang_once():
    import tilelang.ascend.language as T

    return len(tilelang_source(row_sums(T, "SimdVF")))


PROGRAMS = {
    "triton": ("triton", functools.partial(interpret, triton_softmax)),
    "pallas": ("jax", functools.partial(interpret, pallas_softmax)),
    "pallas-races": (
        "jax",
        functools.partial(interpret, functools.partial(pallas_softmax, races=True)),
    ),
    "triton-ragged": ("triton", functools.partial(interpret_ragged, triton_ragged)),
    "pallas-ragged": ("jax", functools.partial(interpret_ragged, pallas_ragged)),
    "tilelang-lower": ("tilelang", tilelang_lowering),
    "tilelang-once": ("tilelang", tilelang_once),
}

if __name__ == "__main__":
    package, program = PROGRAMS[sys.argv[1]]
    try:
        version = importlib.metadata.version(package)
        result = program(*sys.argv[2:])
    except ModuleNotFoundError:
        sys.exit(NOT_INSTALLED)
    print(json.dumps({"tool": f"{package} {version}", "result": result}))
