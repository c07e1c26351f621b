"""tilelang's element-wise and reduction examples for GPUs, whose kernels take `threads`."""

import contextlib

import numpy as np
import torch

from benchmarks.tilelang_conformance.cases import Pairs, Suite, normal
from benchmarks.tilelang_conformance.imports import gpu_example

GPU_EXAMPLES = Suite()
BF16, F16 = torch.bfloat16, torch.float16


@GPU_EXAMPLES.kernel({"rows": 64, "cols": 96}, {"rows": 45, "cols": 70})
def elementwise_add(rows: int, cols: int) -> Pairs:
    example, (a, b) = gpu_example("elementwise/example_elementwise_add"), normal(2, rows, cols)
    yield example.elementwise_add(a, b, 32, 32, "float32", "float32", 128), a + b


@GPU_EXAMPLES.kernel({"rows": 4, "cols": 1024}, {"rows": 5, "cols": 700})
def rms_norm(rows: int, cols: int) -> Pairs:
    example, x = gpu_example("norm/rms_norm"), normal(rows, cols)
    yield example.rms_norm(x, 2), example.ref_program(x)
    yield example.rms_norm_splitk(x, 2, 256), example.ref_program(x)


@GPU_EXAMPLES.kernel()
def layernorm() -> Pairs:
    example, gradient = gpu_example("norm/layernorm"), normal(64, 768, dtype=BF16)
    ours = [normal(*shape, dtype=BF16).requires_grad_() for shape in [(64, 768), (768,), (768,)]]
    exact = [each.detach().float().requires_grad_() for each in ours]
    y, expected = example.layer_norm(*ours), example.ref_program(*exact, 1e-5)
    yield y.detach(), expected.detach()
    gradients = torch.autograd.grad(y, ours, gradient)
    yield gradients, torch.autograd.grad(expected, exact, gradient.float())


@GPU_EXAMPLES.kernel()
def online_softmax() -> Pairs:
    example, x = gpu_example("online_softmax/online_softmax"), normal(3, 16384, dtype=F16)
    example.M, example.N = x.shape
    yield example.softmax_kernel(x), x.float().softmax(dim=1)


@GPU_EXAMPLES.kernel()
def topk() -> Pairs:
    example, logits = gpu_example("topk/example_topk"), torch.rand(128, 128)
    yield example.tl_topk(logits, 6, blk_m=64), example.ref_program(logits, 6)


@GPU_EXAMPLES.kernel()
def per_token_cast_to_fp8() -> Pairs:
    example, x = gpu_example("cast/example_per_token_cast_to_fp8"), normal(32, 300)
    yield example.per_token_cast_to_fp8(x, 8), example.ref_program(x)


@GPU_EXAMPLES.kernel()
def group_per_split_token_cast_to_fp8() -> Pairs:
    example = gpu_example("cast/example_group_per_split_token_cast_to_fp8")
    x, sizes = normal(29, 256, dtype=BF16), torch.tensor([13, 16]).int()
    codes, scales = example.group_per_split_token_cast_to_fp8(x, sizes, 16, 8)
    for group, part in enumerate(x.split(sizes.tolist())):
        actual = codes[group, : len(part)], scales[group, : len(part)]
        yield actual, example.ref_per_token_cast_to_fp8(part)


@GPU_EXAMPLES.kernel({"head_first": True, "reverse": False}, {"head_first": False, "reverse": True})
def chunk_local_cumsum(head_first: bool, reverse: bool) -> Pairs:
    make = gpu_example("gdn/example_cumsum").tilelang_chunk_local_cumsum_scalar
    kernel = make(2, 128, 3, head_first=head_first, reverse=reverse, use_fragment=reverse)
    g, flips = normal(2, 3, 2, 64, dtype=F16), [3] * reverse
    pair = [each.flatten(2) for each in (g, g.float().flip(flips).cumsum(3).flip(flips))]
    g, expected = pair if head_first else (each.mT for each in pair)
    yield kernel(g), expected


@GPU_EXAMPLES.kernel()
def mhc_post_for_gpus() -> Pairs:
    example = gpu_example("deepseek_mhc/example_mhc_post")
    data = example.generate_test_data(3, 1280, 4, "cpu")
    with contextlib.redirect_stdout(None):  # it prints its kernel
        actual = example.mhc_post(**data)
    yield actual, example.mhc_post_ref(**data)


@GPU_EXAMPLES.kernel()
def gemv() -> Pairs:
    example = gpu_example("gemv/example_gemv")
    x, matrix = normal(256, dtype=F16), normal(64, 256, dtype=F16)
    expected = matrix.float() @ x.float()
    yield example.naive_splitk_gemv(x, matrix, 32, 32), expected
    yield example.splitk_gemv(x, matrix, 32, 32, 32), expected
    yield example.splitk_gemv_vectorized(x, matrix, 2, 32), expected
    yield example.gemv_alloc_reducer(matrix, x, block_M=32, block_N=128), expected


@GPU_EXAMPLES.kernel()
def fp8_block_mean_pooling() -> Pairs:
    example = gpu_example("dsa_hisa/fp8_block_mean_pooling")
    keys, scales = normal(320, 128, dtype=torch.float8_e4m3fn), torch.rand(320)
    scaled = (keys.float() * scales[:, None]).to(keys.dtype)  # the kernel keeps them in fp8
    means = example.ref_fp8_block_mean_pooling(scaled, torch.ones(320), 128)
    scale = means.abs().amax(1) / 448
    actual = example.fp8_native_block_mean_pooling_interface(keys, scales, 128)
    yield actual, ((means / scale[:, None]).to(keys.dtype), scale)


@GPU_EXAMPLES.kernel()
def clean_and_maintain_logits() -> Pairs:
    example, logits = gpu_example("dsa_hisa/clean_and_maintain_logits"), normal(3, 4096)
    bounds = torch.tensor([0, 5, 700]).int(), torch.tensor([9, 4096, 701]).int()
    expected = example.ref_clean_and_maintain_logits(logits, *bounds)
    yield example.clean_and_maintain_logits_interface(logits, *bounds).tanh(), expected.tanh()


@GPU_EXAMPLES.kernel()
def rand_uint() -> Pairs:
    """The example is held to Triton's four words for each counter, which are Philox's."""
    from ascend_lang.testing import randint4x

    words = torch.from_numpy(np.stack(randint4x(42, np.arange(64)), axis=1).ravel())
    yield gpu_example("rand/rand_uint").tilelang_rand_1d(256, 42), words


@GPU_EXAMPLES.kernel()
def act_quant() -> Pairs:
    example, x = gpu_example("deepseek_v4/act_quant"), normal(64, 256, dtype=BF16)
    for rounded in (False, True):
        yield example.fp8_act_quant(x, 128, rounded), example.fp8_act_quant_ref(x, 128, rounded)
