"""TileKernels' normalisation, SwiGLU and quantisation kernels."""

from typing import Any

import torch

from benchmarks.tilelang_conformance.cases import Pairs, Suite, normal, theirs

QUANTISATION = Suite()
BF16, F32 = torch.bfloat16, torch.float32
TOKENS, HIDDEN = 128, 1024
PACKED = {"round_sf": True, "use_packed_ue8m0": True}
COLUMN_MAJOR = {"use_tma_aligned_col_major_sf": True}


def _cast(x: Any, fmt: str, block: tuple[int, int], **options: Any) -> Any:
    return theirs("torch.cast").cast(x, fmt, block, **options)


def _cast_back(x: Any, fmt: str, block: tuple[int, int]) -> Any:
    return theirs("torch.cast").cast_back(x, fmt, block)


@QUANTISATION.kernel(
    {"dtype": BF16, "fmt": "e4m3", "group": 32},
    {"dtype": F32, "fmt": "e4m3", "group": 32, **COLUMN_MAJOR},
    {"dtype": BF16, "fmt": "e4m3", "group": 32, **PACKED},
    {"dtype": BF16, "fmt": "e2m1", "group": 32, **PACKED, **COLUMN_MAJOR},
)
def per_token_cast(dtype: torch.dtype, fmt: str, group: int, **options: bool) -> Pairs:
    x, run = normal(131, HIDDEN, dtype=dtype), theirs("quant.per_token_cast_kernel").per_token_cast
    yield run(x, fmt, group, **options), _cast(x, fmt, (1, group), **options)


@QUANTISATION.kernel(
    {"dtype": BF16, "fmt": "e4m3", "side": 32},
    {"dtype": F32, "fmt": "e4m3", "side": 32, **PACKED},
    {"dtype": BF16, "fmt": "e2m1", "side": 32, **PACKED, **COLUMN_MAJOR},
)
def per_block_cast(dtype: torch.dtype, fmt: str, side: int, **options: bool) -> Pairs:
    x, run = normal(256, HIDDEN, dtype=dtype), theirs("quant.per_block_cast_kernel").per_block_cast
    yield run(x, fmt, (side, side), **options), _cast(x, fmt, (side, side), **options)


@QUANTISATION.kernel({"round_sf": True}, PACKED)
def per_block_cast_lossless(**options: bool) -> Pairs:
    x = _cast(normal(TOKENS, HIDDEN), "e2m1", (1, 32), **options)
    run = theirs("quant.per_block_cast_lossless_kernel").per_block_cast_lossless
    result = run(x, "e4m3", (1, 32), (32, 32), **options)
    bits = [
        _cast_back(*side).view(torch.int32)
        for side in ((result, "fp32", (32, 32)), (x, "fp32", (1, 32)))
    ]
    yield bits[0], bits[1]


@QUANTISATION.kernel({"rescale": False}, {"rescale": False, **PACKED}, {"rescale": True, **PACKED})
def per_channel_cast(rescale: bool, **options: bool) -> Pairs:
    x, run = (
        normal(TOKENS, HIDDEN, dtype=BF16),
        theirs("quant.per_channel_cast_kernel").per_channel_cast,
    )
    source = _cast(x, "e4m3", (1, 32), **options) if rescale else x
    actual = run(source, "e4m3", 32, num_per_channels=32 if rescale else None, **options)
    yield actual, _cast(source, "e4m3", (32, 1), x_block_size=(1, 32), **options)


@QUANTISATION.kernel(
    {"fmt": "e4m3", "block": (1, 32), "to": "bf16"},
    {"fmt": "e4m3", "block": (32, 32), "to": "fp32", **PACKED},
    {"fmt": "e2m1", "block": (1, 32), "to": "bf16", **PACKED},
)
def cast_back(fmt: str, block: tuple[int, int], to: str, **options: bool) -> Pairs:
    x = _cast(normal(TOKENS, HIDDEN), fmt, block, **options)
    yield theirs("quant.cast_back_kernel").cast_back(x, to, block), _cast_back(x, to, block)


@QUANTISATION.kernel({"fmt": "e4m3", "round_sf": False}, {"fmt": "e2m1", "round_sf": True})
def per_token_cast_and_cast_back(fmt: str, round_sf: bool) -> Pairs:
    x = normal(131, HIDDEN, dtype=BF16)
    expected = _cast_back(_cast(x, fmt, (1, 32), round_sf=round_sf), "bf16", (1, 32))
    module = theirs("quant.per_token_cast_and_cast_back_kernel")
    module.per_token_cast_and_cast_back(x, fmt, 32, round_sf)
    yield x, expected


@QUANTISATION.kernel(
    {"dtype": BF16, "hidden": 7168, "fmt": None},
    {"dtype": F32, "hidden": 1152, "fmt": None},
    {"dtype": BF16, "hidden": 77, "fmt": None},
    {"dtype": BF16, "hidden": 1216, "fmt": "e4m3", **PACKED},
    {"dtype": BF16, "hidden": HIDDEN, "fmt": "e4m3", **PACKED},
)
def norm_forward(dtype: torch.dtype, hidden: int, fmt: str | None, **options: bool) -> Pairs:
    (x, residual), weight = normal(2, 131, hidden, dtype=dtype), normal(hidden, dtype=dtype)
    expected = theirs("torch.norm").norm_forward_ref(x, weight, 1e-6, residual)
    module = theirs("quant.norm_forward_kernel")
    if fmt is None:
        yield module.norm_forward(x, weight, 1e-6, residual, with_rstd=True), expected
    else:
        result = module.norm_forward_and_per_token_cast(
            x, weight, 1e-6, fmt, 32, residual, **options
        )
        yield result[0], _cast(expected[0], fmt, (1, 32), **options)


@QUANTISATION.kernel({"dtype": BF16}, {"dtype": F32})
def norm_backward(dtype: torch.dtype) -> Pairs:
    (x, gradient, residual), weight = (
        normal(3, 131, HIDDEN, dtype=dtype),
        normal(HIDDEN, dtype=dtype),
    )
    reference = theirs("torch.norm")
    args = (gradient, x, weight, reference.norm_forward_ref(x, weight, 1e-6)[1], residual)
    yield (
        theirs("quant.norm_backward_kernel").norm_backward(*args),
        reference.norm_backward_ref(*args),
    )


@QUANTISATION.kernel({"fmt": "bf16"}, {"fmt": "e4m3"}, {"fmt": "e4m3", **PACKED})
def swiglu_forward(fmt: str, **options: bool) -> Pairs:
    x, module = normal(TOKENS, 2 * HIDDEN, dtype=BF16), theirs("quant.swiglu_forward_kernel")
    shared: dict[str, Any] = {"topk_weights": torch.rand(TOKENS), "clamp_value": 2.0}
    counts = torch.zeros(2, 4, dtype=torch.int64)
    expected = theirs("torch.swiglu").swiglu_forward(x, clamped_count=counts[0], **shared)
    if fmt == "bf16":
        yield module.swiglu_forward(x, fmt, clamped_count=counts[1], **shared), expected
        yield counts[1], counts[0]
    else:
        actual = module.swiglu_forward_and_per_token_cast(x, fmt, 32, **shared, **options)
        yield actual, _cast(expected, fmt, (1, 32), **options)


@QUANTISATION.kernel({"fmt": "bf16"}, {"fmt": "fp32"}, {"fmt": "e4m3"})
def swiglu_backward(fmt: str) -> Pairs:
    dtype, module = F32 if fmt == "fp32" else BF16, theirs("quant.swiglu_backward_kernel")
    x, gradient = normal(TOKENS, 2 * HIDDEN, dtype=dtype), normal(TOKENS, HIDDEN, dtype=dtype)
    shared: dict[str, Any] = {"topk_weights": torch.rand(TOKENS), "clamp_value": 2.0}
    reference = theirs("torch.swiglu").swiglu_backward
    if fmt != "e4m3":
        actual = module.swiglu_backward(x, gradient, fmt, do_recompute=True, **shared)
        yield actual, reference(x, gradient, **shared)
        return
    packed = _cast(x, fmt, (1, 32))
    actual = module.swiglu_backward_and_per_token_cast(packed, gradient, fmt, 32, **shared)
    x_gradient, weight_gradient, _ = reference(
        _cast_back(packed, "fp32", (1, 32)), gradient, **shared
    )
    yield actual, (x_gradient, _cast(x_gradient, fmt, (1, 32)), weight_gradient)


@QUANTISATION.kernel()
def batched_transpose_weight_sf() -> Pairs:
    args = ([torch.exp2(torch.randint(-9, 9, (2, 4, 8)).float())], 32, [False])
    actual = theirs("quant.batched_transpose_weight_sf_kernel").batched_transpose_weight_sf(
        *args, [None]
    )
    yield actual, theirs("torch.cast").batched_transpose_weight_sf(*args)


@QUANTISATION.kernel()
def cast() -> Pairs:
    x = normal(TOKENS, HIDDEN)
    yield theirs("quant.cast_kernel").cast(x, BF16, stochastic_rounding=True), x


@QUANTISATION.kernel()
def randn() -> Pairs:
    """It has no reference, so it is held to the normal distribution by Kolmogorov and Smirnov."""
    samples = torch.empty(50_000)
    config = theirs("rand.randn_kernel").get_randn_config(F32, len(samples))
    theirs("rand.randn_asc").get_randn_kernel_asc(F32, 64, *config)(samples, 1234)
    observed = torch.special.ndtr(samples.sort().values)
    distance = (observed - torch.linspace(0, 1, len(samples))).abs().max()
    yield distance * len(samples) ** 0.5 < 1.63, torch.tensor(True)  # at a level of 1%
