"""tilelang's examples for the cube, with the options of its own tests."""

from importlib import import_module
from typing import Any

import torch

from benchmarks.tilelang_conformance.cases import Pairs, Suite, normal

CUBE_EXAMPLES = Suite()


def _compiled(func: Any, out_idx: Any = -1) -> Any:
    return import_module("tilelang").compile(func, out_idx=out_idx)


def _tokens(*counts: int) -> list[torch.Tensor]:
    return [normal(count, 128, dtype=torch.bfloat16) for count in counts]


@CUBE_EXAMPLES.kernel(
    {"dtype": "float8_e4m3fn", "MIXED": False},
    {"dtype": "float8_e4m3fn", "MIXED": True},
    {"dtype": "bfloat16", "MIXED": False, "enable_unit_flag": False},
    {"dtype": "bfloat16", "out_dtype": "bfloat16"},
    {"dtype": "bfloat16", "m": 2048, "n": 1280},
    {"dtype": "float32"},
    {"dtype": "float32", "hf32": "nearest_zero"},
    {"dtype": "float32", "hf32": "nearest_even"},
)
def example_gemm(dtype: str, m: int = 256, n: int = 256, **options: Any) -> Pairs:
    a, b = (normal(rows, 512, dtype=getattr(torch, dtype)) for rows in (m, n))
    c = _compiled(import_module("example_gemm").gemm(m, 512, n, dtype, **options))(a, b)
    yield c.bfloat16() if "hf32" in options else c, a.float() @ b.float().T


@CUBE_EXAMPLES.kernel({"result": "float32"}, {"result": "bfloat16"})
def example_gemm_accumulate(result: str) -> Pairs:
    a, b = normal(2, 256, 512, dtype=torch.bfloat16)
    c = torch.ones(256, 256, dtype=getattr(torch, result))
    func = import_module("example_gemm").gemm(256, 512, 256, out_dtype=result, acc=True)
    _compiled(func, None)(a, b, c)
    yield c, a.float() @ b.float().T + 1


@CUBE_EXAMPLES.kernel({"deterministic": False}, {"deterministic": True})
def example_gemm_splitk(deterministic: bool) -> Pairs:
    example, (a, b) = import_module("example_gemm_splitk"), normal(2, 512, 4096).bfloat16()
    kernel = _compiled(example.gemm_splitk(512, 4096, 512, 8, deterministic))
    yield kernel(a, b), example.ref_program(a, b)


@CUBE_EXAMPLES.kernel()
def example_mha() -> Pairs:
    example, inputs = import_module("example_mha"), _tokens(512, 512, 512)
    result = _compiled(example.mha(128, 512))(*inputs)
    yield result.bfloat16(), example.ref_program(*(x.float() for x in inputs))


@CUBE_EXAMPLES.kernel({"manual_schedule": False}, {"manual_schedule": True})
def example_gqa(manual_schedule: bool) -> Pairs:
    example, inputs = import_module("example_gqa"), _tokens(512, 1024, 1024)
    kernel = _compiled(example.gqa(128, 4, 1024, num_blocks=2, manual_schedule=manual_schedule))
    yield kernel(*inputs), example.ref_program(*(x.float() for x in inputs), S1=128, G=4)


@CUBE_EXAMPLES.kernel({"tokens": 192, "keys": 128}, {"tokens": 320, "keys": 384})
def example_gqa_bwd(tokens: int, keys: int) -> Pairs:
    example = import_module("example_gqa_bwd")
    q, k, v, gradient = _tokens(2 * tokens, keys, keys, 2 * tokens)
    tiling = example.FwdTiling(num_stages=min(3, keys // 128))
    o, lse = _compiled(example.gqa_fwd_with_lse(tokens, 2, keys, tiling=tiling), [3, 4])(q, k, v)
    delta = _compiled(example.flash_attention_bwd_preprocess(len(q)))(o, gradient)
    results = [torch.zeros_like(x) for x in (q, k, v)]
    backward = example.flash_attention_bwd_fused_dq_atomic_staged(len(q), keys)
    _compiled(backward, None)(q, k, v, gradient, lse, delta, *results)
    # The example's own limit. Its weights, and its running sum for the queries, are bfloat16.
    for result, exact in zip(results, example.ref_backward(q, k, v, gradient), strict=True):
        yield (result.float() - exact).norm() < 0.01 * exact.norm(), torch.tensor(True)
