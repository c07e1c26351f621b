"""TileKernels' hyper-connection kernels, which are in the eager style.

A backward kernel is held to the gradients of its forward reference.
"""

from collections.abc import Callable
from typing import Any

import torch

from benchmarks.tilelang_conformance.cases import Pairs, Suite, normal, theirs

HYPER_CONNECTIONS = Suite()
BF16 = torch.bfloat16
TOKENS, STREAMS, MIXES, CORES = 203, 4, 24, 64
EPS, POST_SCALE, REPEATS = 1e-6, 2.0, 10


def _reference(name: str) -> Any:
    return getattr(theirs("torch.mhc"), f"{name}_ref")


def _gradients(function: Callable[..., Any], inputs: Any, output_gradients: Any) -> Any:
    leaves = [tensor.detach().float().requires_grad_() for tensor in inputs]
    return torch.autograd.grad(function(*leaves), leaves, output_gradients)


@HYPER_CONNECTIONS.kernel({"hidden": 1280}, {"hidden": 7168})
def mhc_expand_fwd(hidden: int) -> Pairs:
    x, result = normal(TOKENS, hidden, dtype=BF16), torch.empty(TOKENS, STREAMS, hidden, dtype=BF16)
    theirs("mhc.expand_kernel").expand_to_mhc_fwd(x, result)
    yield result, _reference("expand_to_mhc")(x, STREAMS)


@HYPER_CONNECTIONS.kernel({"hidden": 1280}, {"hidden": 7168})
def mhc_expand_bwd(hidden: int) -> Pairs:
    gradient = normal(TOKENS, STREAMS, hidden, dtype=BF16)
    result = torch.empty(TOKENS, hidden, dtype=BF16)
    theirs("mhc.expand_kernel").expand_to_mhc_bwd(gradient, result)
    yield result, gradient.float().sum(1)


@HYPER_CONNECTIONS.kernel({"tokens": TOKENS}, {"tokens": 4100})
def mhc_head_compute_mix_fwd(tokens: int) -> Pairs:
    inputs, result = (normal(tokens, STREAMS), normal(1), normal(STREAMS)), normal(tokens, STREAMS)
    theirs("mhc.head_compute_mix_kernel").mhc_head_compute_mix_fwd(*inputs, result, EPS)
    yield result, _reference("mhc_head_compute_mix")(*inputs, EPS)


@HYPER_CONNECTIONS.kernel({"tokens": TOKENS}, {"tokens": 4100})
def mhc_head_compute_mix_bwd(tokens: int) -> Pairs:
    inputs = normal(tokens, STREAMS), normal(1), normal(STREAMS)
    gradient, mix = normal(2, tokens, STREAMS)
    scale, base = torch.empty(CORES, 1), torch.empty(CORES, STREAMS)
    run = theirs("mhc.head_compute_mix_kernel").mhc_head_compute_mix_bwd
    run(gradient, *inputs, mix, scale, base, CORES)
    expected = _gradients(lambda *x: _reference("mhc_head_compute_mix")(*x, EPS), inputs, gradient)
    yield (mix, scale.sum(0), base.sum(0)), expected


@HYPER_CONNECTIONS.kernel()
def mhc_fn_normw_merge_fwd() -> Pairs:
    (fn, result), weight = normal(2, MIXES, 5120), normal(5120)
    theirs("mhc.norm_fn_kernel").mhc_fn_normw_merge_fwd(fn, weight, result)
    yield result, fn * weight


@HYPER_CONNECTIONS.kernel()
def mhc_fn_normw_merge_bwd() -> Pairs:
    (fn, gradient, fn_total), (weight, weight_total) = normal(3, MIXES, 5120), normal(2, 5120)
    expected = fn_total + gradient * weight, weight_total + (gradient * fn).sum(0)
    run = theirs("mhc.norm_fn_kernel").mhc_fn_normw_merge_bwd
    run(fn, weight, gradient, fn_total, weight_total)
    yield (fn_total, weight_total), expected


@HYPER_CONNECTIONS.kernel({"splits": 1}, {"splits": 4})
def mhc_reduce_partials_and_rmsnorm_fwd(splits: int) -> Pairs:
    residual, fn = normal(1, TOKENS, STREAMS, 64), normal(MIXES, STREAMS * 64)
    partials = _reference("mhc_pre_norm_fn_partials")(residual, fn, splits)
    sums, result = [torch.empty_like(part[0]) for part in partials], torch.empty(TOKENS, MIXES)
    run = theirs("mhc.norm_fn_kernel").mhc_reduce_partials_and_rmsnorm_fwd
    run(*partials, *sums, result, fn.shape[1], EPS, splits)
    yield sums, [part.sum(0) for part in partials]
    yield result, _reference("mhc_pre_norm_fn")(residual, fn, None, EPS)[0]


@HYPER_CONNECTIONS.kernel()
def mhc_reduce_partials_and_rmsnorm_bwd() -> Pairs:
    def forward(products: torch.Tensor, squares: torch.Tensor) -> torch.Tensor:
        return (products * (squares[..., None] / 256 + EPS).rsqrt()).sum(1)

    inputs, gradient = (normal(TOKENS, 1, MIXES), torch.rand(TOKENS, 1) + 1), normal(TOKENS, MIXES)
    results = [torch.empty_like(tensor) for tensor in inputs]
    run = theirs("mhc.norm_fn_kernel").mhc_reduce_partials_and_rmsnorm_bwd
    run(gradient, *inputs, *results, 256, EPS)
    yield results, _gradients(forward, inputs, gradient)


def _post_inputs(hidden: int) -> tuple[torch.Tensor, ...]:
    states = normal(1, TOKENS, hidden, dtype=BF16), normal(1, TOKENS, STREAMS, hidden, dtype=BF16)
    return *states, normal(1, TOKENS, STREAMS, 1), normal(1, TOKENS, STREAMS, STREAMS)


@HYPER_CONNECTIONS.kernel({"hidden": 1280}, {"hidden": 7168})
def mhc_post_fwd(hidden: int) -> Pairs:
    inputs = _post_inputs(hidden)
    yield theirs("mhc.post_kernel").mhc_post_fwd(*inputs), _reference("mhc_post")(*inputs)


@HYPER_CONNECTIONS.kernel({"hidden": 1280}, {"hidden": 7168})
def mhc_post_bwd(hidden: int) -> Pairs:
    inputs, gradient = _post_inputs(hidden), normal(1, TOKENS, STREAMS, hidden, dtype=BF16)
    actual = theirs("mhc.post_kernel").mhc_post_bwd(*inputs, gradient)
    yield actual, _gradients(_reference("mhc_post"), inputs, gradient)


@HYPER_CONNECTIONS.kernel({"hidden": 1280}, {"hidden": 7168})
def mhc_pre_apply_mix_fwd(hidden: int) -> Pairs:
    x, mix = normal(TOKENS, STREAMS, hidden, dtype=BF16), normal(TOKENS, STREAMS)
    result = torch.empty(TOKENS, hidden, dtype=BF16)
    theirs("mhc.pre_apply_mix_kernel").mhc_pre_apply_mix_fwd(x, mix, result)
    yield result, _reference("mhc_pre_apply_mix")(x, mix[..., None])


@HYPER_CONNECTIONS.kernel({"hidden": 1280}, {"hidden": 7168})
def mhc_pre_apply_mix_bwd(hidden: int) -> Pairs:
    (x, total), mix = normal(2, TOKENS, STREAMS, hidden, dtype=BF16), normal(TOKENS, STREAMS)
    gradient = normal(TOKENS, hidden, dtype=BF16)
    of_x, of_mix = _gradients(_reference("mhc_pre_apply_mix"), (x, mix[..., None]), gradient)
    expected = total + of_x, of_mix[..., 0]
    result = theirs("mhc.pre_apply_mix_kernel").mhc_pre_apply_mix_bwd(gradient, x, mix, total)
    yield (total, result), expected


def _split(mixes: torch.Tensor, scale: torch.Tensor, base: torch.Tensor) -> list[torch.Tensor]:
    parts = _reference("mhc_pre_split_mixes")(mixes[None], scale, base, STREAMS, POST_SCALE, EPS)
    return [part[0].flatten(1) for part in parts]


def _split_inputs() -> tuple[torch.Tensor, ...]:
    return normal(TOKENS, MIXES), normal(3), normal(MIXES)


def _split_parts() -> list[torch.Tensor]:
    return [normal(TOKENS, width) for width in (STREAMS, STREAMS, STREAMS**2)]


@HYPER_CONNECTIONS.kernel()
def mhc_pre_split_mixes_fwd() -> Pairs:
    inputs, results = _split_inputs(), _split_parts()
    run = theirs("mhc.pre_split_mixes_asc").mhc_pre_split_mixes_fwd_asc
    run(*inputs, *results, POST_SCALE, EPS, 32, 2, "float32", CORES)
    yield results, _split(*inputs)


@HYPER_CONNECTIONS.kernel()
def mhc_pre_split_mixes_fwd_mhc4() -> Pairs:
    inputs, results = _split_inputs(), _split_parts()
    theirs("mhc.pre_split_mixes_kernel").mhc_pre_split_mixes_fwd(*inputs, *results, POST_SCALE, EPS)
    yield results, _split(*inputs)


@HYPER_CONNECTIONS.kernel()
def mhc_pre_split_mixes_bwd() -> Pairs:
    inputs, gradients = _split_inputs(), _split_parts()
    results = torch.empty(TOKENS, MIXES), torch.empty(CORES, 3), torch.empty(CORES, MIXES)
    saved = inputs[0], _split(*inputs)[1].contiguous(), *inputs[1:]
    run = theirs("mhc.pre_split_mixes_asc").mhc_pre_split_mixes_bwd_asc
    run(*gradients, *saved, *results, POST_SCALE, 32, "float32", CORES)
    yield (results[0], results[1].sum(0), results[2].sum(0)), _gradients(_split, inputs, gradients)


@HYPER_CONNECTIONS.kernel()
def mhc_pre_split_mixes_bwd_mhc4() -> Pairs:
    inputs, gradients, results = _split_inputs(), _split_parts(), _split_inputs()
    saved = inputs[0], _split(*inputs)[1].contiguous(), *inputs[1:]
    run = theirs("mhc.pre_split_mixes_kernel").mhc_pre_split_mixes_bwd
    run(*gradients, *saved, *results, POST_SCALE)
    yield results, _gradients(_split, inputs, gradients)


def _sinkhorn(x: torch.Tensor) -> torch.Tensor:
    return _reference("sinkhorn_normalize")(x, REPEATS, EPS)


@HYPER_CONNECTIONS.kernel({"tokens": 208}, {"tokens": TOKENS})
def mhc_sinkhorn_fwd(tokens: int) -> Pairs:
    x, result = normal(2, tokens, STREAMS, STREAMS)
    theirs("mhc.sinkhorn_kernel").mhc_sinkhorn_fwd(x, result, REPEATS, EPS)
    yield result, _sinkhorn(x)


@HYPER_CONNECTIONS.kernel({"tokens": 208}, {"tokens": TOKENS})
def mhc_sinkhorn_bwd(tokens: int) -> Pairs:
    x, gradient, result = normal(3, tokens, STREAMS, STREAMS)
    theirs("mhc.sinkhorn_kernel").mhc_sinkhorn_bwd(gradient, x, result, REPEATS, EPS)
    yield [result], _gradients(_sinkhorn, [x], gradient)


@HYPER_CONNECTIONS.kernel()
def mhc_pre_big_fuse() -> Pairs:
    tokens, hidden = 208, 1280
    residual, fn = normal(1, tokens, STREAMS, hidden, dtype=BF16), normal(MIXES, STREAMS * hidden)
    fn, scale, base = fn / 100, normal(3), normal(MIXES)
    partials = [part[:, :, 0] for part in _reference("mhc_pre_norm_fn_partials")(residual, fn, 1)]
    results = normal(tokens, STREAMS), normal(tokens, 16), normal(tokens, hidden, dtype=BF16)
    run = theirs("mhc.pre_big_fuse_kernel").mhc_pre_big_fuse_fwd
    run(*partials, scale, base, residual[0], *results, EPS, EPS, EPS, POST_SCALE, REPEATS)
    pre, post, mixes = _split(
        _reference("mhc_pre_norm_fn")(residual, fn, None, EPS)[0], scale, base
    )
    layer_input = _reference("mhc_pre_apply_mix")(residual[0], pre[..., None])
    yield results, (post, _sinkhorn(mixes.view(-1, STREAMS, STREAMS)).flatten(1), layer_input)


@HYPER_CONNECTIONS.kernel({"layers": 3, "posts": 3}, {"layers": 2, "posts": 1})
def mhc_multilayer_recompute(layers: int, posts: int) -> Pairs:
    steps = [_post_inputs(1280) for _ in range(posts)]
    outputs, residuals, post_mixes, mixes = map(list, zip(*steps, strict=True))
    residual, pre_mixes = residuals[0].clone(), list(normal(layers, 1, TOKENS, STREAMS, 1))
    inputs = [torch.empty_like(outputs[0]) for _ in range(layers)]
    run = theirs("mhc.multilayer_recompute_kernel").mhc_multilayer_recompute
    run(residual, pre_mixes, outputs, post_mixes, mixes, inputs, residuals)
    for at, before in enumerate([residual, *residuals][:layers]):
        yield inputs[at], _reference("mhc_pre_apply_mix")(before, pre_mixes[at])
        if at < posts:
            expected = _reference("mhc_post")(outputs[at], before, post_mixes[at], mixes[at])
            yield residuals[at], expected
