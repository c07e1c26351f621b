"""Calls on NPU tensors, against the doubles. The emulator's result on the CPU is the reference."""

import os
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tvm.script import tirx as S

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang.device.errors import DeviceError
from ascend_lang.hardware.dtypes import ELEMENT_TYPES
from ascend_lang.runtime.npu import calls
from tests.cli.export.kernels import BY_NAME
from tests.kernels.cases import cell, kernel

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("npu")

N, M, STEP = T.dynamic("n"), T.dynamic("m"), T.dynamic("step")
SIZES = {"n": N, "m": M, "step": STEP}
ADD = "for i in range(n):\n    for j in range(3):\n        Z[i, j] = X[i, j] + a * Y[j]"


@pytest.fixture(scope="module")
def compiled_add():
    tensors = "X: T.Tensor((n, 3)), Y: T.Tensor((3,)), Z: T.Tensor((n, 3))"
    return kernel(f"{tensors}, a: T.float32 = 2.0", ADD, 2, **SIZES)


@pytest.fixture
def add(compiled_add):
    """It has not yet been called on any device."""
    return compiled_add.with_source(compiled_add.source)


@pytest.fixture
def general_calls(monkeypatch):
    """Grows with each call that the fast path does not take."""
    made, make = [], calls.GeneralCall
    monkeypatch.setattr(calls, "GeneralCall", lambda *args: (made.append(args), make(*args))[1])
    return made


def counting(*shape, device="npu:0", dtype=torch.float32):
    return torch.arange(int(np.prod(shape))).reshape(shape).to(dtype).to(device)


def same(actual, expected):
    assert actual.dtype == expected.dtype and actual.cpu().tolist() == expected.cpu().tolist()


def test_a_kernel_on_the_cube():
    square, x = BY_NAME["square"], counting(4, 4, device="npu:1")
    same(square(x, 0), x.cpu() @ x.cpu())
    with pytest.raises(DeviceError, match="28 cube cores"):
        square(x, 1)


def test_sizes_change_without_another_build_or_the_general_path(add, acl, cann, general_calls):
    y = counting(3)
    for rows in (2, 5, 1, 0, 4):
        z = add(x := counting(rows, 3), y)
        assert z.device == x.device and z.is_contiguous()
        same(z, x.cpu() + 2 * y.cpu())
    assert len(general_calls) == 1 and len(cann.builds) == 1 and len(acl.launches) == 5


def test_pointers_take_tensors_lists_or_addresses():
    body = (
        "T.make_tensor(P[core], 3)[core] = T.make_tensor(p, 3)[core] + T.constant([5.0, 7])[core]"
    )
    k, x = kernel("P: T.Tensor(2, T.ptr), p: T.ptr", body, blocks=2), counting(3)
    y, z = counting(3), counting(3)
    k([y, z], x)
    k(torch.tensor([z.data_ptr(), y.data_ptr()]).to("npu:0"), x.data_ptr())
    assert y.cpu().tolist() == z.cpu().tolist() == [5, 8, 2]
    with pytest.raises(ValueError, match=r"`P\[1\]` must be a tensor on npu:0"):
        k([y, z.cpu()], x)


def test_keywords_and_given_results(add, general_calls):
    x, y, out = counting(2, 3), counting(3), counting(2, 3)
    for a in (3, 0.5, np.float32(4), torch.tensor(5.0), counting(7)[6]):
        assert add(Y=y, X=x, a=a, Z=out, mode="reference") is out
        same(out, x.cpu() + float(a) * y.cpu())
    assert len(general_calls) == 1


def test_a_library_kernel_takes_each_devices_cores_and_its_own_ub(acl):
    norm = al.library.rms_norm(64).with_target("Ascend950PR_9589")
    x, w = torch.randn(9, 64, generator=torch.manual_seed(0)).bfloat16(), torch.ones(64).bfloat16()
    for number in (1, 2, 4, 1):
        same(norm(x.to(f"npu:{number}"), w.to(f"npu:{number}"), 1e-6), norm(x, w, 1e-6))
    assert [(each.device, each.blocks) for each in acl.launches] == [
        (1, 56),
        (2, 72),
        (4, 4),
        (1, 56),
    ]
    assert {each.ub_bytes for each in acl.launches} == {norm.ub_bytes}
    assert torch.npu.current_device() == 0


def test_num_cores_as_a_shape_and_as_an_argument():
    parameters = "X: T.Tensor((1,), 'int32'), Y: T.Tensor((cores,), 'int32')"
    fill = kernel(parameters, "for i in range(cores):\n    Y[i] = cores", 1, cores=T.num_cores())
    for number, cores in [(1, 56), (4, 4)] * 2:
        assert (
            fill(counting(1, device=f"npu:{number}", dtype=torch.int32)).tolist() == [cores] * cores
        )


def test_every_type_of_scalar_arrives_exactly(general_calls):
    # The order makes narrow and wide types neighbours.
    names = sorted(ELEMENT_TYPES, key=lambda name: name[::-1])
    parameters = [f"p{at}: T.{name}" for at, name in enumerate(names)]
    parameters += [f"Y{at}: T.Tensor((1,), '{name}')" for at, name in enumerate(names)]
    body = "\n".join(f"Y{at}[0] = p{at}" for at in range(len(names)))
    results = list(range(len(names), 2 * len(names)))
    echo = kernel(", ".join([*parameters, "X: T.Tensor((1,))"]), body, results)
    elements = [ELEMENT_TYPES[name] for name in names]
    cases = [
        [element.lowest for element in elements],
        [element.highest for element in elements],
        *(
            [number if element.is_float else True for element in elements]
            for number in (0.1, -0.0, 1e39, -np.inf, 1 + 2**-8 + 2**-40, 1e-7, 16842753)
        ),
    ]
    for values in cases:
        on_npu, on_cpu = (echo(*values, counting(1, device=each)) for each in ("npu", "cpu"))
        for actual, expected in zip(on_npu, on_cpu, strict=True):
            assert actual.dtype == expected.dtype
            same(actual.view(torch.uint8), expected.view(torch.uint8))
    assert len(general_calls) == 1


def test_storage_types_also_come_as_bytes():
    pairs = "T.Tensor((64,), 'float4_e2m1fn')"
    copy = kernel(f"X: {pairs}, Y: {pairs}", "T.copy(X, Y)", 1)
    x = counting(32, dtype=torch.uint8)
    for given in (x, x.view(torch.float4_e2m1fn_x2), x.view(torch.int8)):
        y = copy(given)
        assert y.dtype == torch.float4_e2m1fn_x2
        same(y.view(torch.uint8), x)


VIEWS = {
    "offset": lambda base: base.view(-1)[7:13].view(2, 3),
    "gaps": lambda base: base[1:5:2, 1:4],
    "transposed": lambda base: base[:3, :2].T,
    "one row": lambda base: base[2:3, :3],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_any_layout_is_read_and_written_like_a_packed_one(add, view):
    for _ in range(2):
        x, y, base = view(counting(6, 6)), counting(1).expand(3), counting(6, 6) * 10
        expected = base.cpu()
        view(expected)[...] = x.cpu() + 2 * (y.cpu() + 1)
        add(x, (y + 1)[:1].expand(3), Z=view(base))
        same(base, expected)


def test_dynamic_strides_are_the_tensors_own(acl, general_calls):
    parameters = "X: T.StridedTensor((n, 3), (step, m)), Y: T.Tensor((3,)), Z: T.Tensor((n, 3))"
    add = kernel(f"{parameters}, a: T.float32", ADD, 2, **SIZES)
    for view in VIEWS.values():
        x, y = view(counting(6, 6)), counting(3)
        same(add(x, y, 1), x.cpu() + y.cpu())
        sent = acl.launches[-1].arguments
        assert (sent["X"], sent["step"], sent["m"]) == (x.data_ptr(), *x.stride())
    assert len(general_calls) == 1


def test_a_result_with_gaps_is_returned_packed():
    spread = kernel("X: T.Tensor((1,)), Y: T.StridedTensor((2,), (3,))", "Y[0] = 1\nY[1] = 2", 1)
    for _ in range(2):
        y = spread(counting(1))
        assert y.tolist() == [1, 2] and y.is_contiguous()


def test_negated_views_and_private_formats_are_read_by_value(add, npu):
    x, y = counting(2, 3), counting(3)
    private = npu.npu_format_cast(x, 29)
    for _ in range(2):
        same(add(private, y._neg_view()), x.cpu() - 2 * y.cpu())
        same(add(private, y), x.cpu() + 2 * y.cpu())
        same(add(x._neg_view(), y), 2 * y.cpu() - x.cpu())
    with pytest.raises(ValueError, match="writes `Z`, but it has a private format"):
        add(x, y, Z=private)


def test_an_unused_tensor_may_be_none(general_calls):
    parameters = "X: T.Tensor((1,)), Bias: T.Tensor((m,)), Y: T.Tensor((1,), 'int32')"
    length = kernel(parameters, "Y[0] = m", 2, **SIZES)
    sizes = [length(counting(1), bias).item() for bias in (None, counting(5), None, counting(2))]
    assert sizes == [0, 5, 0, 2] and len(general_calls) == 1


def test_no_blocks_launch_nothing_and_write_no_result(acl):
    in_place, fill = (al.compile(kernel_of_blocks(), out_idx=out) for out in (None, 2))
    for _ in range(2):
        in_place(counting(0), 0, counting(1))
        with pytest.raises(ValueError, match="no blocks, so nothing would write `Y`"):
            fill(counting(0), 0)
    assert not acl.launches


def kernel_of_blocks():
    @T.prim_func
    def main(X: T.Tensor((N,)), blocks: T.int32, Y: T.Tensor((1,))):
        with T.Kernel(blocks) as core:
            T.sync_all()
            if core == 0:
                Y[0] = blocks

    return main


def test_waiting_blocks_must_fit_the_device_whatever_the_target(acl):
    meet = al.compile(kernel_of_blocks(), out_idx=2, target="Ascend950PR_9599")
    x = counting(1, device="npu:4")
    for _ in range(2):
        with pytest.raises(DeviceError, match=r"the 5 blocks .* 4 vector cores of device 4"):
            meet(x, 5)
        assert meet(x, 4).item() == 4
    assert len(acl.launches) == 2


class TestOrder:
    @staticmethod
    def between_operators(add, device="npu:0"):
        x, y = counting(2, 3, device=device), counting(3, device=device)
        expected = (x.cpu() * 10 + 2 * y.cpu()) * 3
        return (add(x * 10, y) * 3).cpu().equal(expected)

    def test_a_launch_keeps_its_place_among_queued_operators(self, add, acl):
        for device in ("npu:0", "npu:0", "npu:1", "npu:1"):
            assert self.between_operators(add, device)
            with torch.npu.stream(side := torch.npu.Stream(device)):
                assert self.between_operators(add, device)
            assert acl.launches[-1].stream == side.handle

    def test_the_double_notices_overtaking(self, add, npu, monkeypatch):
        without_draining = npu._C._npu_getCurrentRawStreamNoWait
        monkeypatch.setattr(npu._C, "_npu_getCurrentRawStream", without_draining)
        assert not self.between_operators(add)

    def test_the_double_notices_a_wrong_stream(self, add, npu, monkeypatch):
        default = torch.npu.current_stream().handle
        monkeypatch.setattr(npu._C, "_npu_getCurrentRawStream", lambda device: default)
        with torch.npu.stream(torch.npu.Stream()):
            assert not self.between_operators(add)

    def test_the_double_notices_a_wrong_device(self, add, npu, monkeypatch):
        torch.npu.set_device(0)
        monkeypatch.setattr(npu._C, "_npu_setDevice", lambda device: None)
        with pytest.raises(DeviceError, match="ACL error 107003"):
            self.between_operators(add, "npu:1")

    def test_threads_keep_their_own_devices_and_streams(self, add, cann):
        def work(number):
            with torch.npu.stream(torch.npu.Stream(number)):
                are_right = [self.between_operators(add, f"npu:{number}") for _ in range(3)]
            return all(are_right) and torch.npu.current_device() == 0

        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(work, [0, 1, 0, 1]))
        assert len(cann.builds) <= 2

    def test_a_captured_launch_replays_on_new_data(self, add, acl):
        x, y = counting(2, 3), counting(3)
        add(x, y)
        acl.calls.clear()
        with torch.npu.capture() as replay:
            z = add(add(x, y, 1.0).T.contiguous().T, y, 5.0)  # the second takes the general path
        assert acl.calls == {"aclrtLaunchKernelWithHostArgs": 2}
        for _ in range(2):
            x.add_(100)
            replay()
            same(z, x.cpu() + 6 * y.cpu())

    @pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
    def test_a_forked_worker_gets_torch_npus_error(self, add):
        add(x := counting(2, 3), y := counting(3))
        if not (child := os.fork()):
            try:
                add(x, y)
            except RuntimeError as error:
                os._exit("forked subprocess" not in str(error))
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0


class TestWrites:
    def test_only_written_tensors_get_a_new_version(self, add):
        x, y = counting(2, 3), counting(3)
        for z in (counting(2, 3), counting(2, 3), counting(3, 2).T):
            before = x._version, z._version
            add(x, y, Z=z)
            assert x._version == before[0] and z._version > before[1]

    def test_a_tensor_that_requires_grad_is_written_only_without_grad(self, add):
        x, y, z = counting(2, 3), counting(3), counting(2, 3).requires_grad_()
        for _ in range(2):
            with pytest.raises(ValueError, match=r"`Z` requires grad, but \w+ writes `Z`"):
                add(x, y, Z=z)
            with torch.no_grad():
                same(add(x, y, Z=z), x.cpu() + 2 * y.cpu())

    @pytest.mark.parametrize(
        "store",
        [
            "T.reshape(T.reshape(Y, (4,)), (1, 4))[0, 1] = T.reshape(X, (4,))[3]",
            "T.copy(X[1, 1:], T.view(Y, (4,), 'float32')[1:2])",
            "with T.SimtVF(threads=1):\n    T.atomic_add(Y[0, 1], X[0, 1])",
        ],
    )
    def test_every_kind_of_store_is_copied_back(self, store):
        x, y = counting(2, 2), counting(2, 2).T
        before = x._version
        kernel("X: T.Tensor((2, 2)), Y: T.Tensor((2, 2))", store)(x, y)
        assert y.tolist() == [[0, 3], [1, 3]] and x._version == before

    def test_inference_tensors(self, add):
        with torch.inference_mode():
            x, y, outs = counting(2, 3), counting(3), [counting(3, 2).T, counting(2, 3)]
        for z in outs:
            same(add(x, y, Z=z), x.cpu() + 2 * y.cpu())

    def test_overlapping_arguments_are_the_same_memory(self):
        tensors = "A: T.Tensor((4,)), B: T.Tensor((4,))"
        both = kernel(tensors, "A[0] = 1\nB[1] = 2\nA[2] = B[0] + 10")
        for a, b in [(np.s_[::2],) * 2, (np.s_[:4],) * 2, (np.s_[4:], np.s_[:4])]:
            on_npu, on_cpu = counting(8), counting(8, device="cpu")
            for base in (on_npu, on_cpu):
                both(base[a], base[b])
            same(on_npu, on_cpu)
        with pytest.raises(ValueError, match="`A`, which overlaps `B` with a different layout"):
            both(on_npu[::2], on_npu[:4])

    def test_a_stock_kernel_takes_one_view_twice_and_no_other_overlap(self, general_calls):
        buffers = "A: S.Buffer((4,), 'float32'), B: S.Buffer((4,), 'float32')"
        text = (
            f"@S.prim_func\ndef main({buffers}):\n    for i in range(4):\n        B[i] = A[i] * 2"
        )
        double, a = al.compile(cell(text, S=S)["main"]), counting(8)
        for view in (a[:4], a[:4], a[4:]):
            double(a[:4], view)
        assert a.tolist() == [0, 4, 8, 12, 0, 8, 16, 24] and len(general_calls) == 1
        with pytest.raises(ValueError, match="`B` overlaps `A`"):
            double(a[:4], a[3:7])


class TestErrors:
    @pytest.mark.parametrize(
        "change",
        [
            lambda x, y: ((x.half(), y), {}),
            lambda x, y: ((x.double(), y), {}),
            lambda x, y: ((x[0], y), {}),
            lambda x, y: ((x, y[:2]), {}),
            lambda x, y: ((x, None), {}),
            lambda x, y: ((x,), {}),
            lambda x, y: ((x, y, "2"), {}),
            lambda x, y: ((x, y), {"b": 1}),
            lambda x, y: ((x, y), {"Z": x[:1]}),
            lambda x, y: ((x, y), {"Z": (y + 1).expand(2, 3)}),
            lambda x, y: ((x, y), {"Z": (x + 1)._neg_view()}),
        ],
    )
    def test_wrong_arguments_get_the_cpus_message(self, add, acl, change):
        def error(device):
            args, named = change(counting(2, 3, device=device), counting(3, device=device))
            with pytest.raises((TypeError, ValueError)) as caught:
                add(*args, **named)
            return repr(caught.value)

        assert error("npu") == error("cpu")
        add(counting(2, 3), counting(3))
        assert error("npu") == error("cpu") and len(acl.launches) == 1

    def test_mixed_devices(self, add, acl):
        x = counting(2, 3)
        add(x, counting(3))
        others = [counting(3, device="npu:1"), torch.ones(3), np.ones(3, "float32")]
        for y, place in zip(others, ["npu:1", "cpu", "cpu"], strict=True):
            with pytest.raises(ValueError, match=f"`Y` is on {place} and `X` is on npu:0"):
                add(x, y)
        with pytest.raises(ValueError, match="`X` is on cpu and `Z` is on npu:0"):
            add(x.cpu(), torch.ones(3), Z=x)
        with pytest.raises(TypeError, match="`Y` must be an NPU tensor, got list"):
            add(x, [1, 2, 3])
        assert len(acl.launches) == 1

    def test_a_tensor_without_memory_is_not_launched(self, add):
        class Wrapper(torch.Tensor):  # as a DTensor is
            __torch_dispatch__ = classmethod(lambda *args, **kwargs: NotImplemented)

        add(x := counting(2, 3), counting(3))
        with pytest.raises(TypeError, match="Wrapper"):
            add(x, torch.Tensor._make_wrapper_subclass(Wrapper, (3,), device=x.device))

    def test_a_wrong_chip(self, add):
        with pytest.raises(DeviceError, match="device 3 is an Ascend910B4"):
            add(counting(2, 3, device="npu:3"), counting(3, device="npu:3"))
        assert torch.npu.current_device() == 0

    def test_no_toolkit_until_it_is_installed(self, add, cann, monkeypatch):
        monkeypatch.setenv("PATH", "")
        hidden = (cann.home / "bin").rename(cann.home / "hidden")
        with pytest.raises(DeviceError, match="needs CANN's `bisheng`"):
            add(counting(2, 3), counting(3))
        hidden.rename(cann.home / "bin")
        assert add(counting(1, 3), counting(3)).tolist() == [[0, 3, 6]]

    def test_a_failed_build_names_our_line(self, add):
        broken = add.with_source(add.source.replace("a * Y[j]\n", "a * Y[j]\n#error no\n", 1))
        with pytest.raises(DeviceError, match=r"\| Z\[i, j\] = X.*\n.*error: no"):
            broken(counting(2, 3), counting(3))

    def test_edited_text_must_keep_its_parameters(self, add, acl):
        edited = add.with_source(add.source.replace("int32_t n)", "int64_t n)"))
        with pytest.raises(TypeError, match=r"float, int32_t\), as it did .* float, int64_t\)"):
            edited(counting(2, 3), counting(3))
        assert not acl.launches

    def test_a_mesh_kernel(self):
        @T.prim_func
        def main(X: T.Tensor((8,)), Inbox: T.Window((8,), "float32")):
            with T.Kernel(1):
                T.copy(X, Inbox)

        with pytest.raises(TypeError, match="runs on a mesh, and a call cannot launch that"):
            al.compile(main)(counting(8))


def test_a_users_text_stays_text(capsys):
    body = "with T.SimtVF(threads=1):\n    T.print('/* __global__ void main(')\n"
    made = kernel("given: T.Tensor((1,)), 结果: T.Tensor((1,))", f"{body}结果[0] = 3  # */", 1)
    assert [made(given=counting(1)).item() for _ in range(2)] == [3, 3]
    assert "/* __global__ void main(" in capsys.readouterr().out


def test_a_kernel_that_has_launched_can_be_pickled(add):
    x, y = counting(2, 3), counting(3)
    expected = add(x, y)
    same(pickle.loads(pickle.dumps(add))(x, y), expected)


def test_the_eager_style():
    @al.jit
    def double(X):
        X: T.Tensor((T.const("n"),), "float32")
        Y = T.empty(X.shape, "float32")
        with T.Kernel(1):
            for i in range(X.shape[0]):
                Y[i] = 2 * X[i]
        return Y

    for size in (2, 3, 2, 2):
        same(double(counting(size)), 2 * counting(size))


LAYOUTS = [
    ("T.Tensor((n + 1,)), B: T.Tensor((2 * n, m)), C: T.Tensor((m - 2,))", "T.max(n, p) + 1"),
    ("T.Tensor((7 - n,)), B: T.StridedTensor((m, n), (step, 1)), C: T.Tensor((n * m,))", "8 // p"),
    ("T.Tensor((m,)), B: T.StridedTensor((n, m), (2 * m, 1)), C: T.Tensor((n // 2,))", "n << p"),
    (
        "T.Tensor((T.ceildiv(n, 2),)), B: T.Tensor((n, m)), C: T.StridedTensor((n, 2), (2, 1))",
        "T.if_then_else(p > 2 and n != 0, T.int32(T.ceil(T.float32(n) / 3)), ~p & 3)",
    ),
]


@pytest.mark.parametrize(("tensors", "blocks"), LAYOUTS)
def test_the_fast_path_launches_what_the_general_path_would(tensors, blocks, acl, general_calls):
    made = kernel(f"p: T.int32, A: {tensors}", "T.sync_all()", 3, blocks, **SIZES)
    (a, b), rng = counting(2, 80), random.Random(0)

    def outcome(call, *args):
        try:
            result = call(*args)
        except (ValueError, DeviceError) as error:
            return repr(error)
        launch = acl.launches.pop() if acl.launches else None
        sent = launch and {k: v for k, v in launch.arguments.items() if k != "C"}
        is_in_place = launch and sent.pop("B") == args[-1].data_ptr()
        return result.shape, launch and launch.blocks, sent, is_in_place

    def generally(*args):
        return made._npu_calls._call_generally(a.device, made._signature.arguments(args, {}))

    fast_launches = 0
    for _ in range(400):
        p, length, rows, cols = (rng.randrange(5) for _ in range(4))
        strides = rng.choice([(cols, 1), (cols, 1), (2 * cols, 1), (1, rows), (0, 1)])
        args = rng.choice([p, p, p, 31]), a[: length + rng.choice([0, 0, 3])]
        args += (b.as_strided((rows, cols), strides),)
        before = len(general_calls)
        actual = outcome(made, *args)
        fast_launches += len(general_calls) == before
        assert actual == outcome(generally, *args), args
    assert fast_launches


def test_a_warm_call_notices_all_that_changes(add, general_calls):
    x, y = counting(2, 3), counting(3)
    for _ in range(3):
        expected = add(x, y, a=3.0).cpu()
    assert add(x.cpu(), y.cpu(), a=3.0).equal(expected)
    assert add(x.to("meta"), y.to("meta"), a=3.0).is_meta
    assert add(x.to("npu:1"), y.to("npu:1"), a=3.0).device.index == 1
    assert add(x, y.clone().requires_grad_(), a=3.0).requires_grad
    assert add(x, y, a=torch.tensor(3.0, requires_grad=True)).requires_grad
    assert add(x, y, a=np.float32(3)).cpu().equal(expected)
