"""`kernel.torch_op`."""

import copy
import math
import pickle

import pytest

import ascend_lang as al
import ascend_lang.language as T
from tests.torch_ops import kernels


def test_the_schema_has_names_defaults_and_what_is_written(op_of):
    def schema(kernel):
        return "(" + str(op_of(kernel)._opoverload._schema).partition("(")[2]

    assert schema(kernels.affine()) == "(Tensor X, float scale=2., *, SymInt shift=0) -> Tensor"
    assert schema(kernels.accumulate()) == "(Tensor X, Tensor(a1!) Total) -> ()"
    assert schema(kernels.pairs()) == "(Tensor X, Tensor(a1!) Calls) -> (Tensor, Tensor)"


def test_calls(torch):
    op, x = kernels.affine().torch_op("tests::affine"), torch.arange(3.0)
    assert op(x).tolist() == [0, 2, 4]
    assert torch.ops.tests.affine(x, 3, shift=1).tolist() == [1, 4, 7]
    with pytest.raises(TypeError, match="`X` must be float32"):
        op(x.int())


@pytest.mark.parametrize("size", [0, 1, 7])
def test_opcheck(torch, op_of, size):
    x, calls = torch.randn(2 * size + 1), torch.zeros(1, dtype=torch.int32)
    torch.library.opcheck(op_of(kernels.affine()), (x[1::2], 0.5), {"shift": 3})
    torch.library.opcheck(op_of(kernels.accumulate()), (x, torch.ones_like(x)))
    torch.library.opcheck(op_of(kernels.pairs()), (x, calls))


def test_opcheck_on_small_types_and_gradients(torch, op_of):
    x = torch.randn(5, 64, dtype=torch.bfloat16)
    tests = "test_faketensor", "test_autograd_registration"  # the others cannot compare fp8
    torch.library.opcheck(op_of(al.library.quantize_per_group(64, 32)), (x,), test_utils=tests)
    torch.library.opcheck(op_of(al.library.top_k(64, 2, "bfloat16")), (x,))
    op = op_of(kernels.affine())
    op.register_autograd(lambda ctx, grad: (op(grad), None), setup_context=lambda *_, **__: None)
    torch.library.opcheck(op, (torch.randn(5, requires_grad=True),))


def test_every_kind_of_parameter(torch, op_of):
    @T.prim_func
    def main(
        Y: T.Tensor((5,), "int64"),
        Unused: T.Tensor((3,)),
        größe: T.uint64,
        flag: T.bool = True,
        limit: T.float16 = -math.inf,
        *,
        self: T.Tensor((1,), "int64"),
        Absent: T.Tensor((3,)) = None,
        big: T.uint64 = 2**64 - 1,
    ):
        with T.Kernel(1):
            Y[0], Y[1], Y[2] = größe >> 62, flag, limit < -65504
            Y[3], Y[4] = self[0], big >> 60

    op = op_of(al.compile(main, out_idx=0))
    assert op(None, 2**63, False, -math.inf, torch.tensor(9)).tolist() == [2, 0, 1, 9, 15]


def test_default_that_a_schema_cannot_spell(torch, op_of):
    @T.prim_func
    def main(Y: T.Tensor((1,)), value: T.float32 = math.inf):
        with T.Kernel(1):
            Y[0] = value

    op = op_of(al.compile(main, out_idx=0))
    assert (op().item(), op(1.5).item()) == (math.inf, 1.5)


def test_fake_tensors_give_shapes_and_errors(torch, op_of):
    op, calls = op_of(kernels.pairs()), torch.empty(1, dtype=torch.int32, device="meta")
    sums, signs = op(torch.empty(2001, device="meta"), calls)
    assert (sums.shape, signs.shape, signs.dtype, sums.is_meta) == ((1000,), (4,), torch.int8, True)
    for shape in [(2000,), (3, 3)]:
        with pytest.raises(ValueError, match=r"`X` must have shape \(2 \* n \+ 1,\)"):
            op(torch.empty(shape, device="meta"), calls)
    with pytest.raises(TypeError, match="`Calls` must be int32"):
        op(torch.empty(3, device="meta"), calls.long())


def test_one_graph_serves_every_size(torch, op_of, compiled):
    pairs, affine = op_of(kernels.pairs()), op_of(kernels.affine())

    @compiled
    def model(x, calls):
        sums, signs = pairs(x, calls)
        return affine(sums, shift=x.shape[0]), signs

    calls = torch.zeros(1, dtype=torch.int32)
    for size in (21, 31, 101):
        sums, signs = model(torch.ones(size), calls)
        assert sums.tolist() == [4 + size] * (size // 2) and signs.tolist() == [1] * 4
    assert calls == 3 and len(model.graphs) == 1


def test_names(torch):
    op = kernels.affine(1).torch_op("tests::once")
    assert al.compile(kernels.affine.__wrapped__(1), out_idx=1).torch_op("tests::once") is op
    for name in ("tests::once", "aten::add"):
        with pytest.raises(ValueError, match=f"{name} exists already"):
            kernels.affine(2).torch_op(name)
    for name in ("plain", "a::b::c", "a::b(", "a::b\n", None):
        with pytest.raises(ValueError, match="space::name"):
            kernels.affine().torch_op(name)


def test_a_fault_comes_through(torch, op_of):
    op = op_of(al.library.cross_entropy(8, "float32"))
    with pytest.raises(al.emulator.Fault) as caught:
        op(torch.zeros(1, 8), torch.tensor([8], dtype=torch.int32))
    assert caught.value.code == "assert"


def test_fp4_results_have_torchs_type(torch, op_of):
    Packed = T.Tensor((64,), "float4_e2m1fn")

    @T.prim_func
    def main(X: Packed, Y: Packed):
        with T.Kernel(1):
            T.copy(X, Y)

    kernel, bits = al.compile(main, out_idx=1), torch.arange(32, dtype=torch.uint8)
    for call in (kernel, op_of(kernel)):
        for x in (bits, bits.view(torch.float4_e2m1fn_x2)):
            assert call(x).dtype == call(x.to("meta")).dtype == torch.float4_e2m1fn_x2
            assert call(x).view(torch.uint8).equal(bits)


def test_the_example_trains_like_plain_torch(torch):
    from examples import transformer_block

    losses = transformer_block.main()  # it compares the weights
    assert losses[-1] < losses[0]


def test_the_same_operator_launches_on_an_npu(torch, npu, acl, op_of):
    affine, accumulate = op_of(kernels.affine()), op_of(kernels.accumulate())
    affine.register_autograd(lambda ctx, g: (affine(g), None), setup_context=lambda *_, **__: None)
    x, total = torch.arange(3.0).to("npu").requires_grad_(), torch.ones(3).to("npu")
    y = affine(x, shift=1)
    with pytest.raises(ValueError, match="`X` requires grad"):
        accumulate(y, total)
    accumulate(y.detach(), total)
    assert y.is_npu and y.requires_grad and total.cpu().tolist() == [2, 4, 6]
    assert len(acl.launches) == 2
    assert kernels.affine()(x).requires_grad


def test_a_model_that_holds_an_operator_can_be_copied_and_pickled(torch, op_of):
    model = torch.nn.Module()
    model.op = op_of(kernels.affine(1))
    for clone in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert clone.op is model.op
    renamed = pickle.dumps(model.op).replace(b"tests::op", b"other::op")  # as in a new process
    assert pickle.loads(renamed)(torch.ones(2)).tolist() == [3, 3]


def test_meta_and_real_tensors_do_not_mix(torch, op_of):
    real, meta = torch.ones(3), torch.ones(3, device="meta")
    with pytest.raises(ValueError, match="`Total` is on meta and `X` is on cpu"):
        op_of(kernels.accumulate())(real, meta)
    with pytest.raises(ValueError, match="on the device of the other tensors"):
        kernels.affine()(real, Y=meta)


def test_an_eager_function_gives_an_operator_with_its_defaults(torch):
    @al.jit
    def shifted(X, shift: T.float32 = 0.5, factor=1):
        size = T.const("size")
        X: T.Tensor((size,))
        Y = T.empty((size,))
        with T.Kernel(1):
            for i in range(size):
                Y[i] = factor * X[i] + shift
        return Y

    op, x = shifted.torch_op("tests::shifted", size=2, factor=3), torch.ones(2)
    assert op(x).tolist() == [3.5, 3.5] and op(x, shift=1).tolist() == [4, 4]
    assert shifted.compile(x)(x).tolist() == [1.5, 1.5]
