"""TileKernels' engram kernels. Three have no reference in the package, and get their formula."""

from typing import Any

import torch

from benchmarks.tilelang_conformance.cases import Pairs, Suite, normal, theirs

ENGRAM = Suite()
BF16 = torch.bfloat16
TOKENS, HEADS, HIDDEN = 37, 4, 4096
EPS, CLAMP = 1e-6, 1e-6


def _reference(name: str) -> Any:
    return getattr(theirs("torch.engram"), name)


def _weights() -> tuple[torch.Tensor, torch.Tensor]:
    return normal(HEADS, HIDDEN, dtype=BF16), normal(HEADS, HIDDEN, dtype=BF16)


def _gate_inputs(masked: bool) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor | None]:
    states, kv = (normal(TOKENS, heads, HIDDEN, dtype=BF16) for heads in (HEADS, HEADS + 1))
    return states, kv, torch.rand(TOKENS) < 0.3 if masked else None


@ENGRAM.kernel()
def engram_fused_weight() -> Pairs:
    a, b = _weights()
    yield theirs("engram.engram_fused_weight_kernel").fused_weight(a, b), a.float() * b.float()


@ENGRAM.kernel({"masked": False}, {"masked": True})
def engram_gate_fwd(masked: bool) -> Pairs:
    (states, kv, mask), (a, b) = _gate_inputs(masked), _weights()
    run = theirs("engram.engram_gate_fwd_kernel").engram_gate_fwd
    output, *saved = run(states, kv, a.float() * b.float(), EPS, CLAMP, image_token_mask=mask)
    expected, *wanted = _reference("engram_gate_ref")(states, kv, a, b, CLAMP, EPS, True, mask)
    yield output, expected
    kept = slice(None) if mask is None else ~mask  # nothing is saved for an image's tokens
    yield [x[kept] for x in saved], [x[kept] for x in wanted]


@ENGRAM.kernel({"masked": False}, {"masked": True})
def engram_gate_bwd(masked: bool) -> Pairs:
    (states, kv, mask), fused = _gate_inputs(masked), normal(HEADS, HIDDEN)
    leaves = [tensor.float().requires_grad_() for tensor in (states, kv, fused.clone())]
    reference, gradient = _reference("engram_gate_ref"), normal(*states.shape, dtype=BF16)
    output, *saved = reference(*leaves, torch.ones_like(fused), CLAMP, EPS, True, mask)
    output.backward(gradient)
    run, saved = (
        theirs("engram.engram_gate_bwd_kernel").engram_gate_bwd,
        [x.detach() for x in saved],
    )
    *gradients, partial_sums = run(gradient, states, kv, fused, *saved, CLAMP, mask)
    yield [*gradients, partial_sums.sum(0).to(BF16)], [leaf.grad for leaf in leaves]


@ENGRAM.kernel()
def engram_grad_w_reduce() -> Pairs:
    partial_sums, (a, b), totals = normal(16, HEADS, HIDDEN), _weights(), normal(2, HEADS, HIDDEN)
    expected = totals + partial_sums.sum(0) * torch.stack([b, a]).float()
    theirs("engram.engram_grad_w_reduce_kernel").grad_w_reduce(partial_sums, a, b, *totals)
    yield totals, expected


@ENGRAM.kernel({"masked": False}, {"masked": True})
def engram_hash(masked: bool) -> Pairs:
    ids, sizes = (
        torch.randint(100_000, (300, 3)).int(),
        torch.randint(10**5, 10**6, (2, 2, 8)).int(),
    )
    args = (ids, torch.randint(10**12, (2, 3)), sizes, _reference("make_offsets")(sizes))
    mask = torch.rand(300) < 0.3 if masked else None
    run = theirs("engram.engram_hash_kernel").engram_hash
    yield run(*args, mask), _reference("engram_hash_ref")(*args, mask)


@ENGRAM.kernel({"dtype": BF16, "nesterov": True}, {"dtype": torch.float32, "nesterov": False})
def engram_sinkhorn_momentum(dtype: torch.dtype, nesterov: bool) -> Pairs:
    gradient, momentum = normal(2, 300, 256, dtype=dtype)
    expected = momentum.clone()
    wanted = _reference("engram_sinkhorn_momentum_update_ref")(gradient, expected, 0.9, nesterov)
    run = theirs("engram.engram_sinkhorn_kernel").engram_sinkhorn_momentum_update
    yield (run(gradient, momentum, 0.9, nesterov), momentum), (wanted, expected)


def _sinkhorn_inputs() -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    return normal(1000, 256), torch.rand(1000) + 0.5, torch.rand(256) + 0.5


@ENGRAM.kernel()
def engram_sinkhorn_step() -> Pairs:
    matrix, rows, columns = _sinkhorn_inputs()
    new_rows, squares = rows.clone(), torch.empty(256)
    wanted = _reference("engram_sinkhorn_step_ref")(matrix, new_rows, columns, squares, EPS)
    run = theirs("engram.engram_sinkhorn_kernel").engram_sinkhorn_step
    norms, partial_sums = run(matrix, rows, columns, EPS)
    yield (norms, rows, partial_sums.sum(0)), (wanted, new_rows, squares)


@ENGRAM.kernel()
def engram_sinkhorn_step_reduce() -> Pairs:
    partial_sums, total = normal(64, 256), torch.empty(256)
    theirs("engram.engram_sinkhorn_kernel").engram_sinkhorn_step_reduce(partial_sums, total)
    yield total, partial_sums.sum(0)


@ENGRAM.kernel()
def engram_sinkhorn_finalize() -> Pairs:
    args = (*_sinkhorn_inputs(), EPS, 0.7)
    run = theirs("engram.engram_sinkhorn_kernel").engram_sinkhorn_finalize
    yield run(*args), _reference("engram_sinkhorn_finalize_ref")(*args)
