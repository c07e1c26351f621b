"""A remedy works when it is followed. Each case has the mistake, and the mended code."""

import contextlib
import math

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from tests.language.refusals import kernel_running, refused

CASES = []


def case(code, line, remedy, expected):
    """The macro is wrong on `line` unless `mended`. Mended, it leaves `expected(x)` in y[0, 0]."""

    def register(body):
        CASES.append(pytest.param(T.macro(body), code, line, remedy, expected, id=body.__name__))

    return register


@case("type-mismatch", "z[0] = ", "use int32 here", lambda x: 300)
def a_stored_number_is_too_large(x, y, mended):
    z = T.alloc_shared((8,), "int32" if mended else "int8")
    z[0] = 300
    y[0, 0] = z[0]


@case("type-mismatch", "0xFFFFFFFF", "`T.int32(4294967295)`", lambda x: -1)
def a_mask_is_too_large(x, y, mended):
    y[0, 0] = T.alloc_var("int32", T.int32(0xFFFFFFFF) if mended else 0xFFFFFFFF)


@case("type-mismatch", "2**32", "as in `T.int64(i) * 1024`", lambda x: 2**30)
def an_operand_is_too_large(x, y, mended):
    for i in range(4):
        y[0, 0] = 2**32 - (T.int64(i) if mended else i) * 2**30


@case("type-mismatch", "y[0, 0] =", "T.int32(x)", lambda x: x[0, 1])
def an_index_is_a_float(x, y, mended):
    y[0, 0] = x[0, T.int32(x[0, 0]) if mended else x[0, 0]]


@case("rebinding", "sums = [each", "`sums[k] = x`", lambda x: x[:, 0].sum())
def a_list_of_variables_is_rebuilt(x, y, mended):
    sums = [T.alloc_var("float32", 0) for _ in range(2)]
    for i in range(4):
        if mended:
            sums[1] = sums[1] + x[i, 0]
        else:
            sums = [each + x[i, 0] for each in sums]
    y[0, 0] = sums[1]


@case("rebinding", "a, b = b, a", "`a if i % 2 else b`", lambda x: x[0, 0] + 3)
def buffers_are_swapped(x, y, mended):
    a, b = x, y
    for i in range(3):
        if mended:
            a, b = (y, x) if i % 2 else (x, y)
        b[0, 0] = a[0, 0] + 1
        if not mended:
            a, b = b, a


@case("rebinding", "pair[0]", "a tuple", lambda x: 1)
def a_list_leaves_a_branch(x, y, mended):
    kind = tuple if mended else list
    if x[0, 0] > 0:  # noqa: SIM108
        pair = kind([1, 2])
    else:
        pair = kind([3, 4])
    y[0, 0] = pair[0]


@case("rebinding", "text +=", "T.unroll(n, explicit=True)", lambda x: 3)
def a_string_grows(x, y, mended):
    text = ""
    for _ in T.unroll(3, explicit=True) if mended else T.serial(3):
        text += "a"
    y[0, 0] = len(text)


@T.macro
def sum_in_one_region(x, y):
    with T.SimdVF():
        total = T.alloc_var("float32", 0)
        for j in T.Parallel(8):
            total += x[0, j]
        y[0, 0] = total


@case("rebinding", "total +=", "in one `with T.SimdVF():`", lambda x: x[0].sum())
def a_number_sums_a_parallel_loop(x, y, mended):
    if mended:
        return sum_in_one_region(x, y)
    total = 0.0
    for j in T.Parallel(8):
        total += x[0, j]


@case("misplaced", "total +=", "in one `with T.SimdVF():`", lambda x: x[0].sum())
def an_outer_variable_sums_a_parallel_loop(x, y, mended):
    if mended:
        return sum_in_one_region(x, y)
    total = T.alloc_var("float32", 0)
    for j in T.Parallel(8):
        total += x[0, j]


@case("rebinding", "y[0, 0] =", "T.alloc_shared tile", lambda x: 2 * x[0, 1])
def a_value_leaves_its_region(x, y, mended):
    kept = T.alloc_shared((1,), "float32")
    with T.SimdVF():
        kept[0] = twice = 2 * x[0, 1]
    y[0, 0] = kept[0] if mended else twice


@case("rebinding", "T.copy(z, y)", "allocated further out", lambda x: x[0, 0])
def a_tile_leaves_its_loop(x, y, mended):
    if mended:
        z = T.alloc_shared((4, 8), "float32")
    for _ in range(2):
        if not mended:
            z = T.alloc_shared((4, 8), "float32")
        T.copy(x, z)
    T.copy(z, y)


@case("not-constant", "math.sqrt", "T.exp for math.exp", lambda x: 2)
def pythons_maths_is_called(x, y, mended):
    y[0, 0] = (T.sqrt if mended else math.sqrt)(x[0, 3])


@case("unknown-name", "else sqrt", "`T.sqrt`", lambda x: 2)
def a_function_lacks_its_prefix(x, y, mended):
    y[0, 0] = (T.sqrt if mended else sqrt)(x[0, 3])  # noqa: F821


@case("shape-mismatch", "T.copy(x[", "T.reshape one of the buffers", lambda x: x[1, 1])
def a_flat_tile_takes_two_rows(x, y, mended):
    flat = T.alloc_shared((16,), "float32")
    T.copy(x[0:2, :], T.reshape(flat, (2, 8)) if mended else flat)
    y[0, 0] = flat[9]


@case("unsupported", "T.reshape(x[", "view of all of `x`", lambda x: x[1, 4])
def a_slice_is_reshaped(x, y, mended):
    row = T.reshape(x, (4, 2, 4))[1] if mended else T.reshape(x[1], (2, 4))
    y[0, 0] = row[1, 0]


@case("dependence", "x[0, j + 1]", "a serial loop", lambda x: x[0].sum())
def iterations_depend_on_each_other(x, y, mended):
    with T.SimdVF():
        for j in T.serial(7) if mended else T.Parallel(7):
            x[0, j + 1] += x[0, j]
    y[0, 0] = x[0, 7]


@case("bad-argument", "T.reduce_sum", "`i:i + 1`", lambda x: x[0].sum())
def an_axis_is_ambiguous(x, y, mended):
    cube, sums = T.reshape(x, (2, 4, 4)), T.alloc_shared((1, 4) if mended else (4,), "float32")
    T.reduce_sum(cube[0:1] if mended else cube[0], sums, dim=2 if mended else 1)
    y[0, 0] = T.reshape(sums, (4,))[0] + T.reshape(sums, (4,))[1]


@case("python-error", "np.sqrt", "functions of `T`", lambda x: 2)
def numpys_maths_is_called(x, y, mended):
    y[0, 0] = (T.sqrt if mended else np.sqrt)(x[0, 3])


@case("python-error", "x.sum(", "T.reduce_sum", lambda x: x[0].sum())
def a_tile_is_taken_for_an_array(x, y, mended):
    T.reduce_sum(x, y[0, :4]) if mended else x.sum(axis=1)


@case("not-constant", "table[j", "T.constant", lambda x: 7)
def an_array_gets_a_run_time_index(x, y, mended):
    table = T.constant(np.eye(8) * 7) if mended else np.eye(8) * 7
    for j in T.Parallel(8):
        y[0, j] = table[j, 0]


@case("type-mismatch", "T.topk", "one of length 2", lambda x: 8)
def top_k_is_given_a_number(x, y, mended):
    T.topk(x, y[:, :2] if mended else 2, None)


@case("unsupported", "q[2 * k] =", "both `2 * k` and `2 * k + 1`", lambda x: 12)
def a_thread_stores_half_a_byte(x, y, mended):
    q = T.alloc_shared((8,), "int4")
    with T.SimtVF(4):
        k = T.get_thread_binding()
        q[2 * k] = k
        if mended:
            q[2 * k + 1] = k + 1
    y[0, 0] = q[6] * q[7]


@case("misplaced", "else a)[0, 0]", "copy that to L1", lambda x: x[0, 1:] @ x[0, 1:])
def an_operand_is_changed_in_l1(x, y, mended):
    a, total = T.alloc_l1((4, 8), "float32"), T.alloc_l0c((4, 4))
    (x if mended else a)[0, 0] = 0
    T.copy(x, a)
    T.gemm(a, a, total, transpose_B=True, clear_accum=True)
    T.copy(total, y[:, :4])


@case("unsupported", "T.copy(x, b", "`transpose_B` of T.gemm", lambda x: x[0] @ x[0])
def a_copy_to_l1_transposes(x, y, mended):
    a, total = T.alloc_l1((4, 8), "float32"), T.alloc_l0c((4, 4))
    b = T.alloc_l1((4, 8) if mended else (8, 4), "float32")
    T.copy(x, a)
    T.copy(x, b, transpose=not mended)
    T.gemm(a, b, total, transpose_B=mended, clear_accum=True)
    T.copy(total, y[:, :4])


@case("unsupported", "T.log2", "keep it in a T.alloc_var", lambda x: x[1, 0])
def a_loop_bound_needs_a_maths_function(x, y, mended):
    wide, four = T.alloc_shared((64,), "float32"), x[0, 3]
    count = T.int32(T.log2(four))
    if mended:
        count = T.alloc_var("int32", count)
    with T.SimdVF():
        for i in range(count):
            T.simd.vsts(wide[0], T.simd.vld(x[i, 0], "BRC_B32"))
    y[0, 0] = wide[0]


@case("type-mismatch", "T.atomic_add", "in `with T.SimtVF(threads):`", lambda x: 1)
def scalar_code_adds_a_number_atomically(x, y, mended):
    with T.SimtVF(1) if mended else contextlib.nullcontext():
        T.atomic_add(y[0, 0], 1.0)


@pytest.mark.parametrize(("body", "code", "line", "remedy", "expected"), CASES)
def test_a_remedy_works(body, code, line, remedy, expected):
    with refused(code, line, remedy):
        kernel_running(lambda X, x, y: body(x, y, False))
    x = np.arange(1, 33, dtype="float32").reshape(4, 8)
    assert kernel_running(lambda X, x, y: body(x, y, True))(x)[0, 0] == expected(x)


def test_an_accumulator_that_was_never_cleared_is_told_how():
    @T.macro
    def product(x, y, clear):
        a, total = T.alloc_l1((4, 8), "float32"), T.alloc_l0c((4, 4))
        T.copy(x, a)
        T.gemm(a, a, total, transpose_B=True, clear_accum=clear)
        T.copy(total, y[:, :4])

    ones = np.ones((4, 8), "float32")
    with pytest.raises(al.emulator.Fault, match="clear_accum"):
        kernel_running(lambda X, x, y: product(x, y, False))(ones)
    assert kernel_running(lambda X, x, y: product(x, y, True))(ones)[0, 0] == 8


def test_a_product_written_for_a_gpu_is_told_to_drop_its_threads():
    with refused("misplaced", "T.gemm", "drop `threads`"):

        @T.prim_func
        def main(X: T.Tensor((16, 16))):
            with T.Kernel(1, threads=128):
                x = T.alloc_shared((16, 16), "float32")
                T.gemm(x, x, T.alloc_fragment((16, 16), "float32"))


def test_a_flat_tensor_past_int32_is_indexed_as_advised():
    def last_of_each_part(widen):
        @T.prim_func
        def main(X: T.Tensor((2**33,), "int8"), Y: T.Tensor((4,), "int8")):
            with T.Kernel(4) as i:
                Y[i] = X[widen(i) * 2**31 + (2**31 - 1)]

        return al.compile(main)

    with refused("type-mismatch", "X[widen(i)", "`T.int64(i) * 1024`"):
        last_of_each_part(lambda i: i)
    assert "int64_t" in last_of_each_part(T.int64).source
