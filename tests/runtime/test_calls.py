"""Compiling and calling: arguments as people have them, and errors for those that do not fit."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang import emulator
from examples.kernels import quantize_fp8, rms_norm, softmax


def axpy(dtype="float32"):
    n = T.dynamic("n")

    @T.prim_func
    def main(X: T.Tensor((n, 8), dtype), Y: T.Tensor((n, 8), dtype), a: T.dtype(dtype)):
        with T.Kernel(T.ceildiv(n, 2)) as core:
            x, y = T.alloc_shared((2, 8), dtype), T.alloc_shared((2, 8), dtype)
            T.copy(X[core * 2, 0], x)
            T.copy(Y[core * 2, 0], y)
            for i, j in T.Parallel(2, 8):
                y[i, j] += a * x[i, j]
            T.copy(y, Y[core * 2, 0])

    return main


@pytest.fixture(scope="module")
def in_place():
    return al.compile(axpy())


@pytest.fixture
def x(rng):
    return rng.integers(-9, 9, (5, 8)).astype("float32")


def test_other_outputs_are_written_in_place(in_place, x):
    y = np.ones_like(x)
    assert in_place(x, y, 3) is None
    np.testing.assert_array_equal(y, 1 + 3 * x)


def test_any_layout_gives_the_same_result(in_place, x):
    backing = np.ones((8, 10), "float32")
    reversed_read_only = x[::-1].copy()[::-1]
    reversed_read_only.flags.writeable = False
    in_place(reversed_read_only, backing.T[::2], np.float32(2))
    np.testing.assert_array_equal(backing.T[::2], 1 + 2 * x)
    np.testing.assert_array_equal(backing.T[1::2], 1)


def test_one_array_passed_twice(in_place, x):
    y = x.copy()
    in_place(y, y, 2.0)
    np.testing.assert_array_equal(y, 3 * x)


def test_a_size_may_be_zero(in_place):
    empty = np.zeros((0, 8), "float32")
    assert in_place(empty, empty, 1.0) is None
    assert softmax(8)(empty).shape == (0, 8)


def test_an_output_whose_elements_share_memory_is_refused(in_place, x):
    row = np.ones(8, "float32")
    expanded = np.lib.stride_tricks.as_strided(row, x.shape, (0, 4))
    with pytest.raises(ValueError, match=r"`Y`, but its elements share memory"):
        in_place(x, expanded, 1.0)
    assert (row == 1).all()
    y = np.zeros_like(x)
    in_place(expanded, y, 2.0)
    assert (y == 2).all()


def test_a_kernel_that_has_run_can_be_copied(x):
    expected = softmax(8)(x)
    np.testing.assert_array_equal(copy.deepcopy([softmax(8)])[0](x), expected)


def test_a_read_only_output_is_refused(in_place, x):
    y = np.broadcast_to(np.float32(1), x.shape)
    with pytest.raises(ValueError, match=r"`Y`.*read-only"):
        in_place(x, y, 1.0)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda x: (x, x), TypeError, r"axpy\(X: float32\[n, 8\].* takes 3 arguments, got 2"),
        (lambda x: (x.astype("float64"), x, 1), TypeError, "`X` must be float32, got float64"),
        (lambda x: (x.tolist(), x, 1), TypeError, "`X` must be a numpy array.* got list"),
        (lambda x: (x, x[:, :7], 1), ValueError, r"`Y` must have shape \(n, 8\).* got \(5, 7\)"),
        (lambda x: (x, x[:4], 1), ValueError, r"`Y` .* with n = 5 from `X`, got \(4, 8\)"),
        (lambda x: (x[0], x, 1), ValueError, r"`X` must have shape \(n, 8\), got \(8,\)"),
        (lambda x: (x, x, "1"), TypeError, "`a` must be a number .*got str"),
        (lambda x: (x, x, x), TypeError, "`a` must be a number .*got ndarray"),
    ],
)
def test_arguments_that_do_not_fit(in_place, x, change, error, message):
    before = x.copy()
    with pytest.raises(error, match=message):
        in_place(*change(x))
    np.testing.assert_array_equal(x, before)


def test_integer_scalars_must_fit():
    kernel, x = al.compile(axpy("int16")), np.ones((2, 8), "int16")
    with pytest.raises(ValueError, match=r"`a` must fit int16 \(-32768 to 32767\), got 40000"):
        kernel(x, x, 40000)
    with pytest.raises(TypeError, match="`a` must be an integer"):
        kernel(x, x, 1.5)


def test_too_many_blocks_are_refused(in_place):
    x = np.broadcast_to(np.float32(0), (140_000, 8))
    with pytest.raises(ValueError, match=r"70000 blocks.*65535"):
        in_place(x, x, 1.0)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"out_idx": 3}, ValueError, "out of range for 3 parameters"),
        ({"out_idx": -1}, ValueError, "`a`, which is a scalar"),
        ({"out_idx": [1, -2]}, ValueError, "`Y`, twice"),
        ({"out_idx": "Y"}, TypeError, "an int or a list"),
        ({"out_idx": [0, 1]}, al.KernelError, "`n` is in no input's shape"),
        ({"precision": "high"}, ValueError, "'default', 'exact' or 'fast'"),
        ({"target": "cuda"}, ValueError, "unknown target 'cuda'"),
        ({"outidx": 1}, TypeError, "unexpected option 'outidx'"),
    ],
)
def test_bad_compile_options(options, error, message):
    with pytest.raises(error, match=message):
        al.compile(axpy(), **options)


def test_compiling_a_factory_says_what_to_do():
    with pytest.raises(TypeError, match="call the factory"):
        al.compile(axpy)


def test_sizes_are_solved_from_expressions():
    n = T.dynamic("n", "int64")

    @T.prim_func
    def first_of_pairs(X: T.Tensor((2 * n + 1,), "int32"), Y: T.Tensor((n,), "int32")):
        with T.Kernel(1):
            for k in range(n):
                Y[k] = X[2 * k] + n

    kernel = al.compile(first_of_pairs, out_idx=1)
    assert kernel(np.arange(7, dtype="int32")).tolist() == [3, 5, 7]
    with pytest.raises(ValueError, match=r"`X` must have shape .* got \(6,\)"):
        kernel(np.arange(6, dtype="int32"))


@pytest.mark.parametrize("pitch", ["dynamic", 16])
def test_strided_tensors_take_any_layout(x, pitch):
    stride = T.dynamic("stride") if pitch == "dynamic" else pitch

    @T.prim_func
    def double(X: T.StridedTensor((5, 8), (stride, 1), "float32")):
        with T.Kernel(1):
            tile = T.alloc_shared((5, 8), "float32")
            T.copy(X, tile)
            for i, j in T.Parallel(5, 8):
                tile[i, j] *= 2
            T.copy(tile, X)

    kernel, backing = al.compile(double), np.zeros((5, 16), "float32")
    for array in (x.copy(), np.asfortranarray(x), backing[:, 3:11]):
        array[...] = x
        kernel(array)
        np.testing.assert_array_equal(array, 2 * x)
    assert not backing[:, :3].any() and not backing[:, 11:].any()


def test_jit_caches_by_value_and_type():
    built = []

    @al.jit(pass_configs={al.PassConfigKey.TL_DISABLE_OUT_OF_BOUND_WARNING: True})
    def factory(scale, shape=(1, 2)):
        built.append(scale)
        return axpy()

    assert factory(1) is factory(scale=1, shape=(1, 2))
    assert factory(1, [1, 2]) is factory(1, [1, 2])
    assert factory(1.0) is not factory(1)
    assert built == [1, 1, 1.0]
    with pytest.raises(TypeError, match="pass tensors to the kernel"):
        factory(np.zeros(3))


def test_a_factory_must_return_its_kernel():
    @al.jit
    def forgetful():
        axpy()

    with pytest.raises(al.KernelError, match="`forgetful` returns NoneType") as caught:
        forgetful()
    assert pickle.loads(pickle.dumps(caught.value)).line == caught.value.line


def test_a_kernel_describes_itself():
    kernel = rms_norm(64)
    assert kernel.name == "rms_norm"
    assert 0 < kernel.ub_bytes < 4096
    parameters = kernel.source.partition("void rms_norm(")[2].partition(")")[0]
    assert [p.split()[-1] for p in parameters.split(",")] == ["X", "W", "Y", "eps", "rows"]
    assert "T.parallel" in kernel.stages["input"]
    assert "T.parallel" not in kernel.stages["AscendSimdVFLowerParallel"]


def test_a_fault_leaves_the_arrays_alone(in_place, x):
    broken = in_place.with_source(in_place.source.replace("WaitFlag<HardEvent::V_MTE3>", "//"))
    y = np.ones_like(x)
    with pytest.raises(emulator.Fault):
        broken(x, y, 3.0)
    np.testing.assert_array_equal(y, 1)


def test_threads_compile_and_call_at_once(rng):
    inputs = [rng.standard_normal((5, 9 + k % 3), dtype="float32") for k in range(9)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: softmax(x.shape[1])(x), inputs))
    for x, y in zip(inputs, results, strict=True):
        np.testing.assert_array_equal(y, softmax(x.shape[1])(x))
        np.testing.assert_allclose(y.sum(axis=1), 1, rtol=1e-6)


def test_torch_in_gives_torch_out(torch, in_place, x):
    w = torch.ones(8, dtype=torch.bfloat16, requires_grad=True)
    y = rms_norm(8)(torch.from_numpy(x.T.copy()).bfloat16().T, w, torch.tensor(0.5))
    expected = rms_norm(8)(x.astype(ml_dtypes.bfloat16), np.ones(8, ml_dtypes.bfloat16), 0.5)
    assert y.dtype == torch.bfloat16
    np.testing.assert_array_equal(y.detach().float().numpy(), expected.astype("float32"))
    assert quantize_fp8(8)(torch.from_numpy(x))[0].dtype == torch.float8_e4m3fn

    total = torch.zeros(5, 8)
    in_place(x, total, 2)
    np.testing.assert_array_equal(total.numpy(), 2 * x)
    with pytest.raises(ValueError, match="meta"):
        in_place(torch.empty(5, 8, device="meta"), total, 2)
