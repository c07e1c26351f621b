"""The PyTorch binding, built against torch and run on the doubles of torch_npu and ACL."""

import ctypes
import importlib
import itertools
import math
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.cli.export.conftest import WARNINGS
from tests.cli.export.kernels import BY_NAME
from tests.device.doubles import host_compiler
from tests.device.doubles.shmem import Fabric

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch
TORCH = Path(torch.__file__).parent


@pytest.fixture(scope="session")
def package(project, launchers_file):
    command = ["g++", "-std=c++20", "-shared", "-fPIC", "-fvisibility=hidden", *WARNINGS]
    command += [*host_compiler.INCLUDE, f"-I{project / 'include'}", "-isystem", TORCH / "include"]
    command += [project / "src/torch/operators.cpp", launchers_file, f"-L{TORCH / 'lib'}"]
    command += ["-lc10", "-ltorch_cpu", "-o", launchers_file.with_name("libdemo_torch.so")]
    assert subprocess.run(command).returncode == 0
    return project / "python"


@pytest.fixture
def demo(package, npu, monkeypatch):
    from tests.device.doubles.torch_npu import serve_cxx

    serve_cxx()
    monkeypatch.syspath_prepend(package)
    yield importlib.import_module("demo")
    del sys.modules["demo"]


def numbers(*shape, dtype=torch.float32):
    return torch.arange(math.prod(shape), dtype=dtype).reshape(shape)


def equal(actual, expected):
    torch.testing.assert_close(actual.cpu(), expected, rtol=0, atol=0)


def test_the_schemas_are_those_of_torch_op(demo):
    assert demo.__all__ == list(BY_NAME) and demo.scale is torch.ops.demo.scale
    for name in BY_NAME.keys() - {"rotate"}:
        ours = BY_NAME[name].torch_op(f"not_exported::{name}")._opoverload._schema
        assert str(getattr(demo, name).default._schema) == str(ours).replace("not_exported", "demo")
    assert str(demo.rotate.default._schema) == "demo::rotate(Tensor X) -> Tensor"


def test_defaults_results_and_scalars(demo, acl):
    x = numbers(5, 8)
    equal(demo.scale(x.to("npu")), 2 * x)
    equal(demo.scale(factor=3, X=x.to("npu"), limit=50), (3 * x).clamp(max=50))
    assert demo.scale(x[:0].to("npu")).shape == (0, 8)
    odd, fp4 = numbers(15, dtype=torch.int32) + 1, torch.zeros(1, dtype=torch.uint8)
    wanted = BY_NAME["halves"](odd, 2, fp4)
    for packed in (None, fp4.to("npu"), fp4.to("npu").view(torch.float4_e2m1fn_x2)):
        for got, each in zip(demo.halves(odd.to("npu"), 2, packed), wanted, strict=True):
            equal(got, each)
    given = [-128, 2**62, True, 0.1, 255, 0.1, -7, -3.3, 2**64 - 1, 65535, 1e6, -9, 1e6, 2**31]
    assert demo.scalars(*given).item() == 2**62 - 128
    exported = list(acl.launches[-1].arguments.values())[:-1]
    BY_NAME["scalars"](*given, Y=torch.zeros(1, dtype=torch.int64).to("npu"))
    assert exported == list(acl.launches[-1].arguments.values())[:-1]
    with pytest.raises(ValueError, match="`a` must fit int8, got 128"):
        demo.scalars(128, *given[1:])
    with pytest.raises(ValueError, match="`i` must fit uint64, got -1"):
        demo.scalars(*given[:8], -1, *given[9:])
    with pytest.raises(TypeError, match="`i` must be an integer"):
        demo.scalars(*given[:8], 0.5, *given[9:])


def test_a_launch_overtakes_no_operator(demo, npu):
    x = numbers(3, 8)
    equal(demo.scale(x.to("npu") + 1) + 1, 2 * (x + 1) + 1)
    on_npu = x.to("npu")
    with npu.npu.capture() as replay:
        y = demo.scale(on_npu + 1)
    on_npu.mul_(10)
    replay()
    equal(y, 2 * (10 * x + 1))


def test_devices_streams_and_threads(demo, npu, acl):
    x = numbers(3, 8)
    equal(demo.scale(x.to("npu:1")), 2 * x)
    assert acl.launches[-1].device == 1 and npu.npu.current_device() == 0
    with npu.npu.stream(stream := npu.npu.Stream()):
        equal(demo.scale(x.to("npu")), 2 * x)
    assert acl.launches[-1].stream == stream.handle
    with ThreadPoolExecutor(1) as pool:
        equal(pool.submit(demo.scale, x.to("npu")).result(), 2 * x)
    with pytest.raises(RuntimeError, match="device 3 is an Ascend910B4"):
        demo.scale(x.to("npu:3"))
    npu.npu.set_device(1)
    equal(demo.meet(56), torch.full((56,), 56, dtype=torch.int32))
    with pytest.raises(RuntimeError, match="57 blocks wait for each other"):
        demo.meet(57)


def test_any_layout_is_read(demo, npu, acl):
    wide = numbers(8, 16)
    views = {
        lambda x: x[:, 4:12]: 16,  # the stride that the kernel gets
        lambda x: x[::2, :8]: 32,
        lambda x: x[:, ::2]: 8,
        lambda x: x.T[:5]: 8,
        lambda x: x[:1, :8].expand(3, 8): 8,
        lambda x: x[:, :8]._neg_view(): 16,
    }
    for view, stride in views.items():
        equal(demo.scale(view(wide.to("npu"))), 2 * view(wide))
        assert acl.launches[-1].arguments["step"] == stride
    equal(demo.scale(npu.npu_format_cast(numbers(3, 8).to("npu"), 29)), 2 * numbers(3, 8))


def test_writes_in_place_match_a_bare_kernel(demo):
    views = [
        *(lambda x, at=at: x[:, at : at + 4] for at in (0, 3, 4)),
        *(lambda x, at=at: x.view(-1)[at : at + 16].view(4, 4) for at in (0, 16)),
        *(lambda x, at=at: x[:, at::2] for at in (0, 1)),
        lambda x: x[:, :4].T,
        lambda x: x[:1, :4].expand(4, 4),
    ]

    def outcome(function, a, b):
        x = numbers(4, 8).to("npu")
        try:
            function(a(x), b(x), None)
        except ValueError as error:
            return str(error)
        return x.cpu().tolist(), x._version > 0

    kinds = set()
    for a, b in itertools.product(views, repeat=2):
        got = outcome(demo.add_into, a, b)
        assert got == outcome(BY_NAME["add_into"], a, b)
        kinds.add(got if isinstance(got, str) else got[1])
    assert len(kinds) == 3 and True in kinds


def test_wrong_arguments_get_the_errors_of_a_bare_kernel(demo, npu, acl):
    x, ints = numbers(3, 4).to("npu"), numbers(15, dtype=torch.int32).to("npu")
    for name, *args in [
        ("add_into", x, numbers(2, 4).to("npu"), None),
        ("add_into", x, numbers(12).to("npu"), None),
        ("add_into", x, numbers(3, 4, dtype=torch.bfloat16).to("npu"), None),
        ("add_into", x, numbers(3, 4).to("npu:1"), None),
        ("add_into", x, numbers(3, 4), None),
        ("add_into", x._neg_view(), x + 1, None),
        ("add_into", npu.npu_format_cast(x, 29), x, None),
        ("halves", ints[:14], 0, None),
        ("halves", ints, -4, None),
    ]:
        with pytest.raises((TypeError, ValueError)) as expected:
            BY_NAME[name](*args)
        with pytest.raises(expected.type, match=re.escape(str(expected.value))):
            getattr(demo, name)(*args)
    with pytest.raises(ValueError, match="`X` is on cpu, but scale runs only on an NPU"):
        demo.scale(numbers(3, 8))
    assert not acl.launches


def test_fake_tensors_keep_their_symbols(demo):
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.fx.experimental.proxy_tensor import make_fx

    def model(x, odd):
        return demo.scale(x), *demo.halves(odd, x.shape[0], None)

    examples = numbers(5, 8).to("meta"), numbers(15, dtype=torch.int32).to("meta")
    assert [y.shape for y in model(*examples)] == [(5, 8), (8,), (7, 1)]
    graph = make_fx(model, tracing_mode="symbolic")(*examples).graph
    rows, length = (
        node.meta["val"].shape[0].node.expr for node in graph.find_nodes(op="placeholder")
    )
    sizes = [node.meta["val"].shape[0].node.expr for node in graph.output_node().args[0]]
    assert [size.subs({rows: 9, length: 41}) for size in sizes] == [9, 16, 20]
    with pytest.raises(ValueError, match=r"`X` must have shape \(rows, 8\)"):
        demo.scale(numbers(5, 7).to("meta"))
    checks = ("test_faketensor", "test_autograd_registration")
    torch.library.opcheck(demo.scale.default, (numbers(8, 8).to("npu").T,), test_utils=checks)
    with FakeTensorMode():
        made = demo.meet(1)
    assert (made.shape, made.device.type) == ((64,), "npu")


def test_torch_compile_needs_one_graph_for_all_sizes(demo):
    from torch._dynamo.testing import CompileCounterWithBackend

    def model(x, total):
        y = demo.scale(x, 3.0)
        demo.add_into(total, y[:, :4], None)
        return y

    backend = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(model, backend=backend, fullgraph=True, dynamic=True)
    for rows in (3, 6):
        x, total = numbers(rows, 8), torch.ones(rows, 4).to("npu")
        equal(compiled(x.to("npu"), total), 3 * x)
        equal(total, 3 * x[:, :4] + 1)
    assert backend.frame_count == 1


def test_no_gradient_is_dropped(demo):
    x, total = numbers(3, 8).to("npu").requires_grad_(), numbers(3, 4).to("npu")
    y = demo.scale(x)
    assert y.requires_grad
    with pytest.raises(RuntimeError, match="derivative for demo::scale is not implemented"):
        y.grad_fn(torch.ones(3, 8).to("npu"))
    with pytest.raises(ValueError, match="`B` requires grad, but add_into writes `A` in place"):
        demo.add_into(total, x[:, :4], None)
    with torch.no_grad():
        demo.add_into(total, x[:, :4], None)
    equal(total, numbers(3, 4) + numbers(3, 8)[:, :4])

    def backward(ctx, grad):
        return demo.scale(grad)

    with torch.library._scoped_library("demo", "FRAGMENT") as library:
        torch.library.register_autograd("demo::scale", backward, lib=library)
        equal(demo.scale(x).grad_fn.apply(torch.ones(3, 8).to("npu"))[0], torch.full((3, 8), 2.0))


def test_a_mesh_kernel_returns_its_window(demo, npu, launchers_file, monkeypatch):
    fabric, x = Fabric(1, monkeypatch), numbers(3, 8)
    slot = ctypes.c_void_p.in_dll(ctypes.CDLL(str(launchers_file)), "shmem_double")
    slot.value = ctypes.cast(fabric.handler, ctypes.c_void_p).value
    assert demo.rotate(x.to("meta")).shape == (3, 8) and fabric.blocks == [{}]
    with npu.npu.stream(stream := npu.npu.Stream()):
        fabric.streams, on_npu = [stream.handle], x.to("npu")
        y = demo.rotate(on_npu)
        fabric.run()
        equal(y, x)
    demo.close_mesh()
    assert fabric.blocks == [{}]
