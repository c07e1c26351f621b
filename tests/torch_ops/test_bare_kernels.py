"""Kernels that are called as they are, under autograd, `torch.compile` and other tracers."""

import numpy as np
import pytest

import ascend_lang as al
from tests.torch_ops import kernels

OFFSET = [0]


@pytest.fixture(params=["bare", "operator", "compiled", "compiled operator"])
def way(request, op_of, compiled):
    """From a kernel to a function that calls it."""

    def function_of(kernel):
        call = op_of(kernel) if "operator" in request.param else kernel
        return compiled(lambda *args: call(*args)) if "compiled" in request.param else call

    return function_of


def test_a_gradient_is_never_dropped(torch, way):
    call, x = way(kernels.affine()), torch.ones(3, requires_grad=True)
    y = call(x)
    assert y.tolist() == [2, 2, 2] and y.requires_grad
    y += x  # or `x` would have a gradient, but the wrong one
    with pytest.raises(RuntimeError, match=r"affine has no backward.*register_autograd"):
        y.sum().backward()
    with torch.no_grad():
        assert not call(x).requires_grad


def test_nor_through_a_write_in_place(torch, way):
    call, x, total = way(kernels.accumulate()), torch.ones(3, requires_grad=True), torch.zeros(3)
    with pytest.raises(Exception, match="`X` requires grad, but accumulate writes `Total`"):
        call(x, total)
    assert not total.any()
    with torch.no_grad():
        call(x, total)
    assert total.tolist() == [1, 1, 1]


def test_nor_through_a_given_output_or_beside_numpy_arrays(torch):
    x = torch.ones(2, 64, requires_grad=True)
    with pytest.raises(ValueError, match="writes `Y` in place"):
        al.library.softmax(64)(x, Y=torch.empty(2, 64))
    assert al.library.rms_norm(64, "float32")(x, np.ones(64, "float32"), 0).requires_grad
    values, indices = al.library.top_k(64, 2)(x)
    assert values.requires_grad and not indices.requires_grad


def test_keywords_and_outputs_in_a_graph(torch, compiled):
    affine, accumulate = kernels.affine(), kernels.accumulate()

    @compiled
    def model(x, out):
        total = affine(shift=x.shape[0], X=x, mode="reference")
        accumulate(affine(x, 3.0, Y=out), Total=total)
        return total

    for size in (5, 9):
        out = torch.zeros(size)
        assert model(torch.ones(size), out).tolist() == [5 + size] * size and (out == 3).all()
    assert len(model.graphs) == 1


def test_each_kernel_has_its_own_graph(torch, compiled):
    model = compiled(lambda kernel, x: kernel(x))
    assert [model(kernels.affine(k), torch.ones(2))[0] for k in (1, 2, 1)] == [3, 4, 3]


def test_a_jit_function_called_in_a_graph(torch, compiled):
    model = compiled(
        lambda x: al.library.softmax(x.shape[1])(x) + al.library.gelu(8, "float32")(x[:, :8]).sum()
    )
    for shape in [(3, 16), (5, 16), (5, 24)]:
        x = torch.randn(shape)
        torch.testing.assert_close(
            model(x), x.softmax(1) + torch.nn.functional.gelu(x[:, :8]).sum()
        )
    assert len(model.graphs) == 2  # for the two widths


def test_a_graph_runs_the_kernel_for_todays_values(torch, compiled):
    @al.jit(out_idx=1)
    def shifted():
        return kernels.affine.__wrapped__(OFFSET[0])

    model = compiled(lambda x: shifted()(x))
    for OFFSET[0] in (1, 5):
        assert model(torch.zeros(2))[0] == OFFSET[0]


def test_the_eager_style_in_a_graph(torch, compiled):
    model = compiled(lambda x: kernels.row_sums(x, factor=2))
    for rows, cols in [(3, 4), (5, 4), (5, 6)]:
        assert model(torch.ones(rows, cols)).tolist() == [2 * cols] * rows
    assert len(model.graphs) == 2
    assert kernels.row_sums(torch.empty(7, 4, device="meta")).shape == (7,)


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace.*deprecated")
def test_other_tracers_record_the_call_and_not_its_result(torch):
    from torch.fx.experimental.proxy_tensor import make_fx

    class Model(torch.nn.Module):
        def forward(self, x):
            return kernels.affine()(x) + 1

    x = torch.zeros(4)
    exported = torch.export.export(Model(), (x,), dynamic_shapes=[{0: torch.export.Dim("n")}])
    for traced in (exported.module(), make_fx(Model())(x), torch.jit.trace(Model(), x)):
        assert traced(torch.ones(4)).tolist() == [3] * 4


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # torch's own, from its first `jvp`
def test_a_tangent_is_never_dropped(torch, op_of):
    forward_ad, x = torch.autograd.forward_ad, torch.ones(3)

    class Doubled(torch.autograd.Function):
        forward = jvp = staticmethod(lambda ctx, x: kernels.affine()(x))

    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, 3 * x)
        for call in (kernels.affine(), op_of(kernels.affine())):
            with pytest.raises(NotImplementedError, match="forward-mode autograd cannot follow"):
                call(dual)
        assert forward_ad.unpack_dual(Doubled.apply(dual)).tangent.tolist() == [6, 6, 6]
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(kernels.affine(), (x,), (x,))


def test_vmap(torch):
    assert torch.vmap(kernels.affine())(torch.eye(2)).tolist() == [[2, 0], [0, 2]]
