"""Trains a transformer block whose RMSNorm and SwiGLU are our kernels, beside one in plain torch.

    python examples/transformer_block.py [DEVICE]

On the CPU, the default, the kernels are emulated. With `npu`, the same code launches them.
"""

import sys

import torch
from torch import nn
from torch.nn import functional as F

from ascend_lang import library

DIM, HEADS, HIDDEN, EPS = 64, 4, 96, 1e-6

rms_norm = library.rms_norm(DIM, "float32").torch_op("block::rms_norm")
rms_norm_backward = library.rms_norm_backward(DIM, "float32").torch_op("block::rms_norm_backward")
swiglu = library.swiglu(HIDDEN, "float32").torch_op("block::swiglu")
swiglu_backward = library.swiglu_backward(HIDDEN, "float32").torch_op("block::swiglu_backward")


def save_for_norm(ctx, inputs, output):
    x, weight, ctx.eps = inputs
    ctx.save_for_backward(x, weight)


rms_norm.register_autograd(
    lambda ctx, grad: (*rms_norm_backward(grad, *ctx.saved_tensors, ctx.eps), None),
    setup_context=save_for_norm,
)
swiglu.register_autograd(
    lambda ctx, grad: swiglu_backward(grad, *ctx.saved_tensors),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)


def plain_rms_norm(x, weight, eps):
    return F.rms_norm(x, weight.shape, weight, eps)


def plain_swiglu(x):
    return F.silu(x[:, :HIDDEN]) * x[:, HIDDEN:]


class Block(nn.Module):
    """Causal attention and a gated feed-forward layer, on one sequence of shape (tokens, DIM)."""

    def __init__(self):
        super().__init__()
        self.norm, self.gate = rms_norm, swiglu
        self.scales = nn.ParameterList(torch.ones(DIM) for _ in range(2))
        self.qkv, self.mix = nn.Linear(DIM, 3 * DIM), nn.Linear(DIM, DIM)
        self.up, self.down = nn.Linear(DIM, 2 * HIDDEN), nn.Linear(HIDDEN, DIM)

    def forward(self, x):
        qkv = self.qkv(self.norm(x, self.scales[0], EPS))
        q, k, v = qkv.view(-1, 3, 1, HEADS, DIM // HEADS).permute(1, 2, 3, 0, 4)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix(attended[0].transpose(0, 1).reshape(-1, DIM))
        return x + self.down(self.gate(self.up(self.norm(x, self.scales[1], EPS))))


def train(model, batches):
    """The loss at each step of learning to halve the input."""
    optimiser, losses = torch.optim.SGD(model.parameters(), lr=0.5), []
    for x in batches:
        optimiser.zero_grad()
        loss = F.mse_loss(model(x), x / 2)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


def main(device="cpu", backend="inductor"):
    torch.manual_seed(0)
    ours, plain = Block().to(device), Block().to(device)
    plain.load_state_dict(ours.state_dict())
    plain.norm, plain.gate = plain_rms_norm, plain_swiglu
    batches = [torch.randn(tokens, DIM, device=device) for tokens in (37, 50, 29, 81, 45)]

    compiled = torch.compile(ours, fullgraph=True, dynamic=True, backend=backend)
    losses, plain_losses = train(compiled, batches), train(plain, batches)
    for step, (loss, plain_loss) in enumerate(zip(losses, plain_losses, strict=True)):
        print(f"step {step}: loss {loss:.6f}, and {plain_loss:.6f} in plain torch")
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())
    print("The trained weights agree.")
    return losses


if __name__ == "__main__":
    main(*sys.argv[1:])
