"""What the kernels share: a loop over tiles of rows, and their random inputs."""

import numpy as np

import ascend_lang.language as T
from benchmarks.plain_kernels import (
    CORES,
    F32,
    Case,
    normal,
)

F16 = "float16"
ROWS = T.dynamic("rows")


def rows_of(*shape, dtype=F32):
    return T.Tensor((ROWS, *shape), dtype)


@T.macro
def by_tiles(body, tile, inputs, outputs, weights=()):
    """Calls `body` in a SIMD region, on `tile` rows of each input and output, and whole weights."""
    with T.Kernel(CORES) as core:
        ins = [T.alloc_shared((tile, *each.shape[1:]), each.dtype) for each in inputs]
        outs = [T.alloc_shared((tile, *each.shape[1:]), each.dtype) for each in outputs]
        held = [T.alloc_shared(each.shape, each.dtype) for each in weights]
        for tensor, buffer in zip(weights, held, strict=True):
            T.copy(tensor, buffer)
        for t in T.Persistent([T.ceildiv(ROWS, tile)], CORES, core, num_stages=2):
            for tensor, buffer in zip(inputs, ins, strict=True):
                T.copy(tensor[t * tile : (t + 1) * tile], buffer)
            with T.SimdVF():
                body(*ins, *held, *outs)
            for tensor, buffer in zip(outputs, outs, strict=True):
                T.copy(buffer, tensor[t * tile : (t + 1) * tile])


def case(name, build, numpy, expert, why, *tensors):
    """Each tensor is a shape and a type. None stands for the rows."""

    def inputs(rows):
        return [
            normal(*(n or rows for n in shape), dtype=dtype, seed=seed)
            for seed, (*shape, dtype) in enumerate(tensors)
        ]

    rows = (1 << 24) // int(np.prod(tensors[0][1:-1])) // CORES * CORES
    return Case(name, build, inputs, numpy, rows, 3 + rows // 2000, expert, why)
