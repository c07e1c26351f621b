"""Flags order every hazard, and none is there without need."""

import functools
import re

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang import emulator
from examples.kernels import quantize_fp8, rms_norm, softmax
from tests.kernels import cases
from tests.tir_passes.memory.test_copies import counting
from tests.tir_passes.sync.flag_kernels import CASES
from tests.tir_passes.sync.mutations import FINAL_BARRIER, flag_ids, survivors


@functools.cache
def compiled(name):
    return CASES[name].compile()


@pytest.mark.parametrize("name", CASES)
def test_kernel_is_right_within_six_ids_and_with_no_full_barrier(name):
    kernel = compiled(name)
    CASES[name].check(kernel)
    ids = {number for line in kernel.source.splitlines() for _, number in flag_ids(line)}
    assert ids and ids <= set(range(6))
    assert re.findall(r"^ *PipeBarrier<PIPE_ALL>.*", kernel.source, re.M) == [
        f"    {FINAL_BARRIER}"
    ]


@pytest.mark.parametrize("name", CASES)
def test_removing_any_flag_or_barrier_is_reported(name):
    assert not survivors(compiled(name), CASES[name].check)


def example_runs():
    import ml_dtypes

    half = counting((300, 200)).astype(ml_dtypes.bfloat16)
    return {
        "softmax": (softmax(200, cores=2), [counting((21, 200)) / 500]),
        "rms_norm": (rms_norm(200), [half, half[0], 1e-6]),
        "quantize_fp8": (quantize_fp8(tile=2), [counting((300, 128))]),
    }


@pytest.mark.parametrize("name", ["softmax", "rms_norm", "quantize_fp8"])
def test_removing_any_flag_or_barrier_from_an_example_is_reported(name):
    kernel, arguments = example_runs()[name]
    kernel(*arguments)
    assert not survivors(kernel, lambda broken: broken(*arguments))


@pytest.mark.parametrize(
    ("pattern", "change", "code"),
    [
        (r"(LocalTensor<float> y\(.*), 400\)", r"\1, 392)", "out-of-bounds"),
        (r"(Reg::StoreAlign\(y \+ 392, \w+), first8\)", r"\1, all)", "out-of-bounds"),
        (r"\(int32_t\)GetBlockIdx\(\)", "(int32_t)GetBlockIdx() / 2", "race"),
        (r"\(int32_t\)GetBlockIdx\(\)", "(int32_t)GetBlockIdx() - 1", "out-of-bounds"),
        (r"\(int32_t\)GetBlockIdx\(\)", "(int32_t)GetBlockIdx() + 1", "unwritten-output"),
    ],
)
def test_widened_masks_shortened_buffers_and_shifted_blocks_are_reported(pattern, change, code):
    kernel = softmax(200, cores=2)
    text, changes = re.subn(pattern, change, kernel.source)
    assert changes == 1
    with pytest.raises(emulator.Fault) as caught:
        kernel.with_source(text)(counting((21, 200)) / 500)
    assert caught.value.code == code


@pytest.mark.parametrize("name", ["three_steps", "rotated_by_hand"])
def test_each_copy_of_a_buffer_has_its_own_flags(name):
    source = compiled(f"{name}-3").source
    for event in ("V_MTE2", "MTE3_V"):
        assert len(re.findall(rf"^    SetFlag<HardEvent::{event}>\(\d\);", source, re.M)) == 3


def test_a_column_is_loaded_stored_and_spread_without_a_race():
    @T.prim_func
    def main(X: T.Tensor((4, 1)), Again: T.Tensor((4, 1)), Y: T.Tensor((4, 64))):
        with T.Kernel(1):
            x = T.alloc_shared((4, 1), "float32")
            y = T.alloc_shared((4, 64), "float32")
            T.copy(X, x)
            T.copy(x, Again)
            for i, j in T.Parallel(4, 64):
                y[i, j] = x[i, 0]
            T.copy(y, Y)

    x = counting((4, 1))
    again, y = al.compile(main, out_idx=[1, 2])(x)
    np.testing.assert_array_equal(again, x)
    np.testing.assert_array_equal(y, np.broadcast_to(x, (4, 64)))


def test_a_tensor_that_the_kernel_writes_is_accessed_past_the_scalar_cache():
    @T.prim_func
    def main(X: T.Tensor((8,), "float16"), Y: T.Tensor((8,), "float16")):
        with T.Kernel(8) as core:
            Y[core] = Y[core] + X[core]

    kernel, x, y = al.compile(main), counting((8,), "float16"), np.ones(8, "float16")
    kernel(x, y)
    np.testing.assert_array_equal(y, x + 1)
    calls = re.findall(r"\w+ByPassDCache|[GS]etValue", kernel.source)
    assert sorted(calls) == ["GetValue", "ReadGmByPassDCache", "WriteGmByPassDCache"]


@pytest.mark.parametrize(
    ("second", "barriers"), [("rows[1, :]", 0), ("rows[0, :]", 1), ("Y[:8]", 1)]
)
def test_copies_through_a_view_wait_only_where_they_may_meet(second, barriers):
    body = f"""
        x, rows = T.alloc_shared((8,), "float32"), T.view(Y, (2, 8))
        T.fill(x, 1)
        T.copy(x, rows[0, :])
        T.copy(x, {second})
    """
    stores = cases.kernel("Y: T.Tensor((16,))", body)
    assert stores.source.count("PipeBarrier<PIPE_MTE3>") == barriers
    stores(np.zeros(16, "float32"))
    assert not survivors(stores, lambda broken: broken(np.zeros(16, "float32")))


def test_the_text_does_not_count_on_the_flags_of_the_vendors_compiler():
    @T.prim_func
    def main(X: T.Tensor((8,), "float32"), Y: T.Tensor((1,), "float32")):
        with T.Kernel(1):
            x = T.alloc_shared((8,), "float32")
            T.copy(X, x)
            Y[0] = x[3]

    kernel = al.compile(main)
    broken = kernel.with_source(re.sub(r"\w+Flag<HardEvent::MTE2_S>.*", "", kernel.source))
    with pytest.raises(emulator.Fault, match="MTE2_S"):
        broken(counting((8,), "float32"), np.zeros(1, "float32"))
