"""tilelang's three vector examples for Ascend."""

from importlib import import_module

import torch

from benchmarks.tilelang_conformance.cases import Pairs, Suite, normal

EXAMPLES = Suite()


@EXAMPLES.kernel({"mode": "simd"}, {"mode": "simt"})
def example_vecadd(mode: str) -> Pairs:
    a, b = normal(2, 1 << 21)
    func = import_module("example_vecadd").vector_add(a.numel(), mode)
    yield import_module("tilelang").compile(func, out_idx=-1)(a, b), a + b


@EXAMPLES.kernel({"width": 4096}, {"width": 7168})
def example_rmsnorm(width: int) -> Pairs:
    example, x, weight = import_module("example_rmsnorm"), normal(128, width), normal(width)
    kernel = import_module("tilelang").compile(example.rms_norm_fwd(128, width), out_idx=[1, 3])
    y, rstd = kernel(x.flatten(), weight, 1e-6)
    yield y.view_as(x), example.ref_program(x, weight, 1e-6)
    yield rstd, torch.rsqrt(x.square().mean(-1) + 1e-6)


@EXAMPLES.kernel({"mode": "simd"}, {"mode": "simt"})
def example_per_token_cast_to_fp8(mode: str) -> Pairs:
    example, x = import_module("example_per_token_cast_to_fp8"), normal(128, 2048)
    yield example.per_token_cast_to_fp8(*x.shape, mode)(x), example.ref_program(x)
