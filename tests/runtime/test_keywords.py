"""Calls as Python has them: keywords, defaults, given outputs and names."""

import re

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang import emulator
from tests.cxx.syntax import assert_valid_cxx

n = T.dynamic("n")
Row = T.Tensor((n,), "float32")
X = np.float32([1, 2, 3])


@T.prim_func
def affine(X: Row, Y: Row, scale: T.float32 = 2, *, shift: T.int32 = -1):
    with T.Kernel(1):
        for i in range(n):
            Y[i] = X[i] * scale + shift


@pytest.fixture(scope="module")
def kernel():
    return al.compile(affine, out_idx=[1])


def test_parameters_go_by_position_or_by_name(kernel):
    assert kernel(X).tolist() == kernel(X=X).tolist() == [1, 3, 5]
    assert kernel(X, 3).tolist() == kernel(scale=3, X=X).tolist() == [2, 5, 8]
    assert kernel(X, shift=0).tolist() == [2, 4, 6]
    assert kernel.profile(X=X, shift=0).time_us == kernel.profile(X).time_us
    assert "(X: float32[n], scale: float32 = 2, *, shift: int32 = -1) -> Y" in repr(kernel)


@pytest.mark.parametrize(
    ("args", "named", "message"),
    [
        ((), {"scale": 1}, "`X` is missing"),
        ((X, 1, 2), {}, "takes 2 arguments, got 3; the rest go by name: shift=, Y="),
        ((X,), {"X": X}, "two arguments for `X`"),
        ((X,), {"scal": 1}, "no parameter `scal`; did you mean `scale`"),
        ((X,), {"shift": 0.5}, "`shift` must be an integer"),
        ((X,), {"Y": np.zeros(3, "float16")}, "`Y` must be float32"),
    ],
)
def test_arguments_that_do_not_match(kernel, args, named, message):
    with pytest.raises(TypeError, match=re.escape(message)):
        kernel(*args, **named)


def test_a_given_output_is_written_and_returned(kernel):
    both = np.zeros(6, "float32")
    out = both[::2]
    assert kernel(X, Y=out) is out
    assert both.tolist() == [1, 0, 3, 0, 5, 0]
    assert kernel(X, Y=None).tolist() == [1, 3, 5]
    with pytest.raises(ValueError, match=r"`[XY]` must have shape \(n,\) with n = "):
        kernel(X, Y=both)
    with pytest.raises(ValueError, match="writes `Y`, but that array is read-only"):
        kernel(X, Y=np.broadcast_to(out, 3))


def test_a_given_output_may_be_an_input():
    x = al.testing.random((5, 96))
    softmax = al.library.softmax(96)
    expected = softmax(x)
    assert softmax(x, Y=x) is x and (x == expected).all()


@pytest.mark.parametrize("in_place", [False, True])
def test_a_given_output_is_written_in_full_or_not_at_all(in_place):
    @T.prim_func
    def first(X: Row, Y: Row = None):
        with T.Kernel(1):
            Y[0] = X[0] + 1

    out = np.full(3, 7, "float32")
    with pytest.raises(emulator.Fault, match="2 of the 3 elements of `Y` were never written"):
        al.compile(first, out_idx=-1)(out if in_place else X, Y=out)
    assert out.tolist() == [7, 7, 7]
    with pytest.raises(TypeError, match="`Y` cannot be None"):
        al.compile(first)(X)


def test_parameters_may_have_the_names_of_options():
    @T.prim_func
    def main(self: T.Tensor((1,), "int32"), mode: T.int32 = 1, ignore: T.int32 = 20):
        with T.Kernel(1):
            self[0] = mode + ignore

    kernel, y = al.compile(main), np.zeros(1, "int32")
    for named, total in [({"mode": 3}, 23), ({"ignore": 0}, 1), ({"mode": "reference"}, 21)]:
        kernel(self=y, **named)
        assert y[0] == total
    kernel(y, 5, 6, mode="reference", ignore=["race"])
    assert y[0] == 11


@pytest.mark.parametrize(
    ("dtype", "default"),
    [
        ("uint64", 2**64 - 1),
        ("float32", float("inf")),
        ("bool", np.True_),
        ("float16", T.float16(0.1)),
    ],
)
def test_defaults_keep_their_value(dtype, default):
    @T.prim_func
    def main(Y: T.Tensor((1,), dtype), value: T.dtype(dtype) = default):
        with T.Kernel(1):
            Y[0] = value

    assert al.compile(main, out_idx=0)() == np.array(0.1 if dtype == "float16" else default, dtype)


@pytest.mark.parametrize(
    ("annotation", "default", "message"),
    [
        (T.int8, 300, "the default of `value` must fit int8"),
        (T.int32, 0.5, "the default of `value` must be an integer"),
        (T.int32, "one", "the default of `value` must be a number"),
        (T.int32, n, "the default of `value` must be a number"),
        (Row, X, "the default of `value` must be None"),
    ],
)
def test_defaults_that_do_not_fit(annotation, default, message):
    with pytest.raises(al.KernelError, match=message) as caught:

        @al.compile
        @T.prim_func
        def main(value: annotation = default):
            with T.Kernel(1):
                pass

    assert "value: annotation = default" in caught.value.text


def test_a_changed_default_gives_another_kernel():
    settings = {"value": 1}

    @al.jit(out_idx=0, name="put")
    def factory():
        @T.prim_func
        def main(Y: T.Tensor((1,), "int32"), value: T.int32 = settings["value"]):
            with T.Kernel(1):
                Y[0] = value

        return main

    assert factory()() == 1 and factory().name == "put"
    settings["value"] = 2
    assert factory()() == 2


def test_a_name_replaces_only_the_names_of_functions():
    @T.prim_func
    def show(Y: T.Tensor((64,))):
        with T.Kernel(1):
            T.print(msg="void show( asc_vf_call<show_vf0>")
            y = T.alloc_shared((64,), "float32")
            with T.SimdVF():
                T.fill(y, 1)
            T.copy(y, Y)

    kernel = al.compile(show, out_idx=0, name="ones_64")
    assert kernel.name == "ones_64" and kernel().sum() == 64
    assert emulator.load(kernel.source).kernels == ("ones_64",)
    assert kernel.source.count("ones_64") == 3
    assert kernel.with_name("show").source == al.compile(show).source


@pytest.mark.parametrize("name", ["", "a b", "exp", "Add", "k()", "9k", "名", "k_vf0", "k\n", "k_"])
def test_names_that_cannot_be_entry_points(kernel, name):
    with pytest.raises(ValueError, match="cannot name an entry point") as caught:
        kernel.with_name(name)
    suggestion = str(caught.value).rpartition("try ")[2].strip("'")
    assert kernel.with_name(suggestion)(X).tolist() == [1, 3, 5]


def test_specialisations_can_share_a_file():
    @T.prim_func
    def main(X: T.Tensor((2,)), Y: T.Tensor((2,))):
        with T.Kernel(1):
            for i in range(2):
                Y[i] = T.tanh(X[i]) / 3 + T.exp(X[i] - 100)

    kernels = [
        al.compile(main, 1, each, name=f"{each}_sum") for each in ("fast", "default", "exact")
    ]
    kernels += [al.library.softmax(cols).with_name(f"softmax_{cols}") for cols in (2, 70)]
    text = "".join(kernel.source for kernel in kernels)
    assert_valid_cxx(text)
    x = np.float32([0, 1e-3])
    alone = [kernel(x).tobytes() for kernel in kernels[:3]]
    assert [kernel.with_source(text)(x).tobytes() for kernel in kernels[:3]] == alone
    assert alone[1] != alone[2]


def test_on_a_mesh(kernel):
    outs = [np.zeros(3, "float32") for _ in range(2)]
    results = al.Mesh(2).launch(kernel, X=[X, -X], shift=[0, 1], Y=outs)
    assert [out.tolist() for out in outs] == [[2, 4, 6], [-1, -3, -5]] and results[1] is outs[1]


def test_a_tensor_whose_only_use_is_an_unused_view_may_be_none():
    @T.prim_func
    def main(X: T.Tensor((2,)), Y: T.Tensor((2,))):
        with T.Kernel(1):
            _, bits = T.view(X, dtype="int32"), T.view(Y, dtype="int32")
            bits[0] = bits[1] = 0

    assert not al.compile(main, out_idx=1)(None).any()
