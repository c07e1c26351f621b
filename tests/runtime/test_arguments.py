"""What a call does with its arguments' memory: empty, shared, strided, huge, or torch's."""

import gc
import itertools
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from tvm.script import tirx as S

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang import emulator
from ascend_lang.host import write_back
from tests.kernels.cases import cell, kernel, same

N = T.dynamic("n")
EIGHT, EVEN = "T.Tensor((8,))", "T.StridedTensor((8,), (2,))"


def counting(count):
    return np.arange(count, dtype="float32")


@pytest.fixture(scope="module")
def both_written():
    return {
        (a, b): kernel(f"A: {a}, B: {b}", "A[0] = 1\nB[1] = 2\nA[2] = B[0] + 10")
        for a, b in [(EIGHT, EIGHT), (EVEN, EVEN), (EVEN, EIGHT)]
    }


@pytest.fixture(scope="module")
def increment():
    return kernel(f"X: {EIGHT}, Y: {EIGHT}", "for i in range(8):\n    Y[i] = X[i] + 1")


# Empty inputs.


def test_an_empty_input_still_runs_the_kernel():
    body = """
        total = T.alloc_var("float32", init=bias)
        for i in range(n):
            total += X[i]
        Y[0] = total
    """
    add = kernel("X: T.Tensor((n,)), bias: T.float32, Y: T.Tensor((1,))", body, 2, n=N)
    same(add(counting(0), 5.0), 5)
    assert add.profile(counting(0), 5.0).time_us > 0


def test_a_launch_of_no_blocks_leaves_a_result_unwritten():
    parameters, blocks = "X: T.Tensor((n,)), Y: T.Tensor((1,))", "T.min(n, 1)"
    y = np.full(1, 7, "float32")
    kernel(parameters, "Y[0] = X[0]", None, blocks, n=N)(counting(0), y)
    same(y, 7)
    with pytest.raises(emulator.Fault, match=r"(?s)unwritten-output.*no blocks"):
        kernel(parameters, "Y[0] = X[0]", 1, blocks, n=N)(counting(0))


def test_a_launch_may_have_no_blocks_at_all():
    y = counting(8)
    kernel(f"Y: {EIGHT}", "Y[core] = 9", None, 0)(y)
    same(y, counting(8))


# Sizes and scalars.


def untouched(count):
    return np.broadcast_to(np.int8(0), count)


def test_an_axis_past_int32_asks_for_an_int64_size():
    first = kernel("X: T.Tensor((n,), 'int8'), Y: T.Tensor((1,))", "Y[0] = X[0]", 1, n=N)
    with pytest.raises(ValueError, match=r'`X`.*T\.dynamic\("n", "int64"\)'):
        first(untouched(2**31))


@pytest.mark.parametrize(
    ("blocks", "p", "problem"),
    [
        ("p * p + 1", 2**16, "4294967296, which does not fit int32"),
        ("T.uint8(p)", 257, "257, which does not fit uint8"),
        ("1 << p", 32, "does not fit int32"),
        ("8 // p", 0, "by zero"),
    ],
)
def test_a_block_count_that_would_wrap_is_refused(blocks, p, problem):
    launch = kernel("p: T.int32, Y: T.Tensor((9,))", "Y[core] = 1", None, blocks)
    with pytest.raises(ValueError, match=problem):
        launch(p, counting(9))


@pytest.mark.parametrize(
    ("blocks", "count"),
    [
        ("T.ceildiv(p, 2)", 4),
        ("T.int32(T.ceil(T.float32(p) / 3))", 3),
        ("T.if_then_else(p > 9 and p != 0, p * 2**30, ~p & 15)", 8),
        ("T.int64(p) * 2**32 >> 33", 3),
        ("T.max(abs(-p) % 4, 1)", 3),
    ],
)
def test_a_block_count_means_what_it_does_in_the_kernel(blocks, count):
    y = np.zeros(9, "float32")
    kernel("p: T.int32, Y: T.Tensor((9,))", "Y[core] = 1", None, blocks)(7, y)
    assert y.sum() == count


def test_an_int64_size_takes_an_axis_past_int32():
    parameters = "X: T.Tensor((2 * n + 2,), 'int8'), Y: T.Tensor((1,), 'int64')"
    body = "X[2 * n + 1] = 7\nY[0] = n"
    x = np.zeros(2**32 + 4, "int8")
    same(kernel(parameters, body, 1, n=T.dynamic("n", "int64"))(x), 2**31 + 1)
    assert x[-1] == 7


def test_a_shape_that_would_wrap_is_refused():
    square = kernel("X: T.Tensor((n,), 'int8'), Y: T.Tensor((n * n,))", "Y[0] = X[0]", 1, n=N)
    with pytest.raises(ValueError, match="does not fit int32"):
        square(untouched(2**16))


@pytest.mark.parametrize(
    ("dtype", "given", "expected"),
    [
        ("float8_e4m3fn", [1000.0, -np.inf, np.nan], [448, -448, np.nan]),
        ("float8_e5m2", [1e6, np.inf], [57344, np.inf]),
        ("float16", [1e6, -0.5], [np.inf, -0.5]),
        ("bfloat16", [16842753, 10**400], [16908288, np.inf]),
    ],
)
def test_a_float_scalar_is_converted_as_a_cast_would(dtype, given, expected):
    echo = kernel(f"p: T.{dtype}, Y: T.Tensor((1,))", "Y[0] = p", 1)
    same([echo(number)[0] for number in given], expected)


# Overlapping arguments.


@pytest.mark.parametrize("types", [(EIGHT, EIGHT), (EVEN, EVEN)])
@pytest.mark.parametrize("view", [np.s_[:8], np.s_[::2], np.s_[15:7:-1]])
def test_one_view_passed_twice_is_the_same_memory(both_written, types, view):
    base, expected = counting(16), counting(16)
    both_written[types](base[view], base[view])
    expected[view][:3] = 1, 2, 11
    same(base, expected)


@pytest.mark.parametrize(
    ("types", "a", "b"),
    [
        ((EVEN, EVEN), np.s_[:16:2], np.s_[1:17:2]),
        ((EVEN, EIGHT), np.s_[:16:2], np.s_[1:17:2]),
        ((EVEN, EIGHT), np.s_[:16:2], np.s_[1:9]),
        ((EIGHT, EIGHT), np.s_[:8], np.s_[15:7:-1]),
    ],
)
def test_views_of_one_base_give_program_order(both_written, types, a, b):
    base, expected = counting(18), counting(18)
    both_written[types](base[a], base[b])
    expected[a][0], expected[b][1] = 1, 2
    expected[a][2] = expected[b][0] + 10
    same(base, expected)


@pytest.mark.parametrize(
    ("types", "a", "b"),
    [
        ((EVEN, EIGHT), np.s_[:8], np.s_[:8]),
        ((EVEN, EVEN), np.s_[:8], np.s_[1:9]),
        ((EIGHT, EIGHT), np.s_[:8], np.s_[7::-1]),
    ],
)
def test_an_overlap_that_gm_cannot_hold_is_refused(both_written, types, a, b):
    base = counting(16)
    with pytest.raises(ValueError, match="`A`, which overlaps `B`"):
        both_written[types](base[a], base[b])
    same(base, counting(16))


def test_two_types_over_one_buffer():
    body = "A[0] = 1\nB[1] = B[0]"
    a = counting(8)
    kernel(f"A: {EIGHT}, B: T.Tensor((8,), 'int32')", body)(a, a.view("int32"))
    same(a[:3], [1, 1, 2])


def test_a_read_only_alias_may_be_read_but_not_written(increment):
    a = counting(9)
    frozen = a[1:]
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match="`Y`, but that array is read-only"):
        increment(a[:8], frozen)
    increment(frozen, a[:8])
    same(a, [2, 3, 4, 5, 6, 7, 8, 9, 8])


def test_strided_elements_that_share_memory_are_not_written():
    rows = "T.StridedTensor((4, 8), (n, 1))"
    body = "for i, j in T.grid(4, 8):\n    Y[i, j] = X[i, j]"
    copy = kernel(f"X: T.StridedTensor((4, 8), (0, 1)), Y: {rows}", body, n=N)
    expanded, y = as_strided(counting(8), (4, 8), (0, 4)), np.zeros((4, 8), "float32")
    copy(expanded, y)
    same(y, counting(8))
    with pytest.raises(ValueError, match="`Y`, but its elements share memory"):
        copy(expanded, as_strided(y, (4, 8), (4, 4)))


LOAD, STORE = "T.copy(X, x)\n", "T.copy(x, Y)\n"
BY_THREADS = "with T.SimtVF(threads=32):\n    for i in T.Parallel(8):\n        "


def with_tile(body):
    tile = "x = T.alloc_shared((8,), 'float32')\nT.fill(x, 9)\n"
    return kernel(f"X: {EIGHT}, Y: {EIGHT}, Z: {EIGHT}", tile + body)


@pytest.mark.parametrize(
    "body",
    [
        LOAD + "for i in T.Parallel(8):\n    x[i] += 1\n" + STORE,
        "for i in range(8):\n    Y[i] = X[i] + 1",
        "for i in range(8):\n    v = X[i]\n    if v >= 0:\n        Z[i] = 0\n    Y[i] = v + 1",
        "t = T.alloc_var('float32', 0)\nfor i in range(2):\n    t += X[i]\nfor i in range(8):\n"
        "    Z[0] = t\n    Y[i] = i + 1",
        BY_THREADS + "Y[i] = X[i] + 1",
        BY_THREADS + "x[i] = X[i] + 1\n" + STORE,
        "T.copy(X, Y)\nfor i in range(8):\n    Y[i] += 1",
        BY_THREADS + "Y[i] = i\n" + BY_THREADS + "Y[i] = X[i] + 1",
    ],
)
@pytest.mark.parametrize("mode", ["fast", "reference"])
def test_a_kernel_works_in_place(body, mode):
    a = counting(8)
    with_tile(body)(a, a, counting(8), mode=mode)
    same(a, counting(8) + 1)


@pytest.mark.parametrize(
    "body",
    [
        STORE + "w = T.alloc_shared((8,), 'float32')\nT.copy(X, w)\nT.copy(x, Z)",
        "Y[0] = 1\nT.ascend_pipe_barrier('PIPE_ALL')\nZ[0] = X[0]",
        STORE + "T.ascend_pipe_barrier('PIPE_ALL')\nZ[0] = X[0]",
        STORE + "T.ascend_pipe_barrier('PIPE_ALL')\n" + BY_THREADS + "Z[i] = X[i]",
        BY_THREADS + "Y[i] = X[7 - i]",
    ],
)
def test_an_order_that_a_device_does_not_keep_is_a_race(body):
    a, run = counting(8), with_tile(body)
    run(counting(8), counting(8), counting(8))
    with pytest.raises(emulator.Fault) as caught:
        run(a, a, counting(8))
    assert caught.value.code == "race"
    same(a, counting(8))


@pytest.mark.parametrize(
    "body",
    [
        "v = X[0]\nY[0] = 5\nZ[0] = v",
        "v = X[0]\nif Z[1] > 99:\n    Z[2] = v\nY[0] = 5\nZ[0] = v",
        "t = T.alloc_var('float32', 0)\nfor i in range(4):\n    Y[i] = 5\n"
        "    t += X[i + 1]\nZ[0] = t",
    ],
)
def test_a_load_that_is_not_yet_used_may_be_overtaken(body):
    a = counting(8)
    with pytest.raises(emulator.Fault, match="missing-barrier"):
        with_tile(body)(a, a, counting(8))


@pytest.mark.parametrize("store", ["Y[0] = 1\n", BY_THREADS + "Y[i] = 1\n"])
def test_the_users_barrier_completes_a_store_for_another_parameter(store):
    def run(between):
        z, a = counting(8), counting(8)
        with_tile(store + between + LOAD + "T.copy(x, Z)")(a, a, z)
        return z[0]

    assert run("T.ascend_pipe_barrier('PIPE_ALL')\n") == 1
    with pytest.raises(emulator.Fault):
        run("")


def test_scalar_stores_to_shifted_views_lack_a_barrier(both_written):
    base = counting(18)
    with pytest.raises(emulator.Fault, match="missing-barrier"):
        both_written[EVEN, EVEN](base[2::2], base[:16:2])


def test_a_long_copy_between_overlapping_tensors_does_not_smear():
    copy = kernel("X: T.Tensor((n,)), Y: T.Tensor((n,))", "T.copy(X, Y)", n=N)
    a = counting(50_000)
    with pytest.raises(emulator.Fault, match="through `X` what it has written through `Y`"):
        copy(a[:-20_000], a[20_000:])
    copy(a, a)
    same(a, counting(50_000))


def stock(statement):
    parameters = "A: S.Buffer((8,), 'float32'), B: S.Buffer((8,), 'float32')"
    text = f"@S.prim_func\ndef main({parameters}):\n    for i in range(7):\n        {statement}\n"
    return al.compile(cell(text, S=S)["main"])


def test_a_stock_kernel_works_in_place():
    a, double = counting(9), stock("B[i] = A[i] * 2")
    double(a[:8], a[:8])
    same(a, [0, 2, 4, 6, 8, 10, 12, 7, 8])
    with pytest.raises(ValueError, match="`B` overlaps `A`"):
        double(a[:8], a[1:])


@pytest.mark.parametrize(
    "statement", ["B[i + 1] = A[i]", "B[i] = 1.0; B[i] += A[i]", "A[i] = 1.0; B[i] = 2.0"]
)
def test_a_stock_kernel_refuses_an_overlap_that_its_copies_would_hide(statement):
    a = counting(8)
    with pytest.raises(ValueError, match=r"`[AB]` overlaps `[AB]`"):
        stock(statement)(a, a)


# Strided outputs.


def test_a_strided_output_must_be_written_but_not_its_gaps():
    body = "for i in range(count):\n    Y[i // 3, i % 3] = i"
    fill = kernel("count: T.int32, Y: T.StridedTensor((2, 3), (1, 4))", body, 1)
    same(fill(6), counting(6).reshape(2, 3))
    with pytest.raises(emulator.Fault, match=r"2 of the 6 elements of `Y`.*first is Y\[1, 1\]"):
        fill(4)


def test_the_gaps_of_a_strided_tensor_are_left_to_their_owner(monkeypatch):
    base, apply = counting(16), write_back.WriteBack.apply

    def after_another_thread(self):
        base[1::2] = -1
        apply(self)

    monkeypatch.setattr(write_back.WriteBack, "apply", after_another_thread)
    kernel(f"A: {EVEN}", "A[1] = 9")(base[::2])
    same(base[:5], [0, -1, 9, -1, 4])


# Huge arrays.


@pytest.mark.parametrize("mode", ["fast", "reference"])
def test_a_huge_array_costs_only_what_is_touched(mode):
    body = """
        x = T.alloc_shared((64,), "int8")
        T.copy(X[0, 0:64], x)
        T.copy(x, X[n - 1, 0:64])
        X[1, 3] = X[n - 1, 1] + X[2, 0]
        with T.SimtVF(threads=32):
            t = T.get_thread_binding()
            X[t % 2 * (n - 1), 70 + t // 2] = X[1, 3] + t
    """
    x = np.zeros((2**15 + 1, 2**16), "int8")
    x[0, :3], x[2, 0], x[1, 4] = (5, 6, 7), 10, 1
    move = kernel("X: T.Tensor((n, 2**16), 'int8')", body, n=N)
    tracemalloc.start()
    move(x, mode=mode)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (x[-1, :4].tolist(), x[1, 2:5].tolist()) == ([5, 6, 7, 0], [0, 16, 1])
    assert x[[0, -1], 70].tolist() == [16, 17]
    assert peak < 2**26


def test_a_race_in_a_huge_array_is_reported():
    store = kernel("X: T.Tensor((n, 2**16), 'int8')", "X[n - 1, core // 2] = 1", None, 3, n=N)
    with pytest.raises(emulator.Fault, match="race"):
        store(np.zeros((2**15 + 1, 2**16), "int8"))


# Ctrl-C.


def interrupted_near_the_end(call, state):
    """Interrupt `call` at each moment from its first `WriteBack` on. Yields each `state()`."""
    for moment in itertools.count():
        left = None

        def trace(frame, event, _argument, moment=moment):
            nonlocal left
            frame.f_trace_opcodes = frame.f_code is write_back.WriteBack.apply.__code__
            if left is None and frame.f_code is write_back.WriteBack.assign.__code__:
                left = moment
            if left == 0:
                raise KeyboardInterrupt
            if left is not None and "ascend_lang" in frame.f_globals.get("__name__", ""):
                left -= frame.f_trace_opcodes or event == "return"
                return trace
            return None

        gc.disable()  # an interrupt inside a finaliser would be lost
        before = sys.gettrace()
        sys.settrace(trace)
        try:
            call()
            return
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(before)
            gc.enable()
        yield state()


def test_ctrl_c_leaves_the_arguments_all_old_or_all_new():
    run = kernel(f"A: {EIGHT}, B: {EVEN}, C: {EVEN}", "A[0] += 1\nB[0] += 1\nC[0] += 1")
    a, b, c = (np.zeros(count, "float32") for count in (8, 8, 16))
    states = set(interrupted_near_the_end(lambda: run(a, b, c[::2]), lambda: (a[0], b[0], c[0])))
    assert {(0, 0, 0), (1, 1, 1)} <= states
    assert all(len(set(state)) == 1 for state in states)


def test_ctrl_c_leaves_the_devices_of_a_mesh_all_old_or_all_new():
    run, mesh = kernel(f"A: {EIGHT}", "A[0] += 1"), al.Mesh(2)
    a = np.zeros((2, 8), "float32")
    states = set(interrupted_near_the_end(lambda: mesh.launch(run, list(a)), lambda: (*a[:, 0],)))
    assert {(0, 0), (1, 1)} <= states
    assert all(len(set(state)) == 1 for state in states)


# Meshes.


def test_devices_may_share_an_array_only_to_read_it(increment):
    x, y, z = counting(8), counting(8), counting(8)
    al.Mesh(2).launch(increment, [x, x], [y, z])
    same([y, z], x + 1)
    for inputs, outputs in (([x, x], [y, y]), ([x, y], [y, z])):
        with pytest.raises(
            ValueError, match=r"device 0 writes `Y`, which overlaps `.` of device 1"
        ):
            al.Mesh(2).launch(increment, inputs, outputs)
    same([y, z], x + 1)


def test_the_outputs_of_a_collective_must_be_apart():
    shards, out = [counting(8), counting(8)], counting(4)
    with pytest.raises(ValueError, match=r"`out`.*overlaps that of another device"):
        al.collectives.reduce_scatter(al.Mesh(2), shards, 0, out=[out, out])


# torch.


def test_torch_counts_a_write_and_only_a_write(torch, increment):
    x, base = torch.zeros(8), torch.zeros(8, 2)
    increment(x, base[:, 1])
    increment.profile(x, base[:, 0])
    emulator.load(increment.source).launch(increment.name, x, base[:, 0])
    al.Mesh(1).launch(increment, [x], [base[:, 0]])
    al.collectives.reduce_scatter(al.Mesh(1), [x + 1], 0, out=[base[:, 0]])
    assert (x._version, base._version, base.sum()) == (0, 5, 16)
    increment(x, x.numpy())
    assert x._version == 1


@pytest.mark.parametrize("dtype", ["bool", "bfloat16", "float8_e5m2", "int64"])
def test_torch_counts_a_write_of_any_type(torch, dtype):
    tensor = f"T.Tensor((8,), '{dtype}')"
    x, y = (torch.ones(8).to(getattr(torch, dtype)) for _ in range(2))
    kernel(f"X: {tensor}, Y: {tensor}", "T.copy(X, Y)")(x, y)
    assert (x._version, y._version) == (0, 1)


def test_autograd_notices_that_a_saved_tensor_has_changed(torch, increment):
    leaf, saved = torch.ones(8, requires_grad=True), torch.ones(8)
    loss = (leaf * saved).sum()
    increment(leaf.detach(), saved)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_a_tensor_that_requires_grad_is_written_only_without_grad(torch, increment):
    leaf = torch.ones(8, requires_grad=True)
    for tensor in (leaf, leaf * 1, leaf[:]):
        with pytest.raises(ValueError, match=r"`Y`.*requires grad"):
            increment(torch.ones(8), tensor)
    with torch.no_grad():
        increment(leaf, leaf)
    assert leaf.sum() == 16 and leaf._version > 0


def test_inference_tensors_and_negated_views(torch, increment):
    with torch.inference_mode():
        y, z = torch.zeros(8), torch.zeros(8)
        increment(y, z)
    negated = torch.full((8,), 3j).conj().imag
    increment(negated, y)
    assert (y == -2).all() and (z == 1).all()
    with pytest.raises(ValueError, match=r"`Y`.*negated view"):
        increment(y, negated)
