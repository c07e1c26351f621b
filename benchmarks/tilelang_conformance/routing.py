"""TileKernels' expert-routing kernels, and its rotary embedding."""

from typing import Any

import torch

from benchmarks.tilelang_conformance.cases import Pairs, Suite, normal, theirs

ROUTING = Suite()
TOKENS, SCORING = 300, "sqrtsoftplus"


@ROUTING.kernel({"experts": 256, "k": 8}, {"experts": 72, "k": 6})
def topk_gate(experts: int, k: int) -> Pairs:
    scores = normal(TOKENS, experts)
    run = theirs("moe.topk_gate_kernel").topk_gate
    yield run(scores, k), theirs("torch.topk").stable_topk(scores, k)


@ROUTING.kernel({"k": 8}, {"k": 6})
def normalize_weight(k: int) -> Pairs:
    weights = torch.rand(TOKENS, k) + 0.1
    run = theirs("moe.normalize_weight_kernel").normalize_weight
    yield run(weights), theirs("torch.moe").normalize_weight(weights)


@ROUTING.kernel({"experts": 256, "mapped": False}, {"experts": 72, "mapped": True})
def moe_topk_gate_forward(experts: int, mapped: bool) -> Pairs:
    args = (normal(TOKENS, experts), 6, mapped, 1, 1.5, 3, SCORING)
    options: dict[str, Any] = {"bias": normal(experts)}
    if mapped:
        options["mask"] = torch.rand(TOKENS) < 0.8
        options["to_physical_map"] = torch.randint(1000, (experts + 1, 3)).int()
        options["logical_count"] = torch.randint(1, 4, (experts + 1,)).int()
    run = theirs("moe.moe_topk_gate_forward_kernel").moe_topk_gate_forward
    yield run(*args, **options), theirs("torch.topk").moe_topk_gate_forward(*args, **options)


@ROUTING.kernel({"auxiliary": False}, {"auxiliary": True})
def moe_topk_gate_backward(auxiliary: bool) -> Pairs:
    reference, logits = theirs("torch.topk"), normal(TOKENS, 256)
    chosen, weights = reference.moe_topk_gate_forward(logits, 8, False, 0, 1.5, 0, SCORING)
    args = (reference.sqrt_softplus_ref(logits), chosen, weights, normal(TOKENS, 8), 1.5, SCORING)
    extra = (torch.rand(TOKENS) < 0.8, normal(3, 256)) if auxiliary else ()
    run = theirs("moe.moe_topk_gate_backward_kernel").moe_topk_gate_backward
    yield run(*args, *extra), reference.moe_topk_gate_backward(*args, *extra)


@ROUTING.kernel(
    {"dtype": torch.bfloat16, "width": 64, "interleaved": True},
    {"dtype": torch.bfloat16, "width": 128, "interleaved": False},
    {"dtype": torch.float32, "width": 128, "interleaved": True},
)
def rope(dtype: torch.dtype, width: int, interleaved: bool) -> Pairs:
    query, table = normal(2, 37, 8, width, dtype=dtype), normal(100, width)
    positions = torch.randint(90, (2, 37)) if interleaved else None
    reference = theirs("torch.rope").rotary_embedding_ref
    expected = reference(query.float(), *table.chunk(2, 1), positions, 5, interleaved)
    theirs("transform.rope_kernel").apply_rotary(
        query, table, None, positions, interleaved, False, 5
    )
    yield query, expected
