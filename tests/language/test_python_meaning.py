"""Names, macros and control flow in a kernel mean what they do in Python."""

import importlib.util
import textwrap

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from tests.language.refusals import kernel_running, refused

X = np.arange(32, dtype="float32").reshape(4, 8) - 10


def test_values_known_while_parsing_are_python():
    @T.macro
    def body(_, x, y):
        n, weights = 1, {"low": 2, "high": 3}
        while n < 4:
            n *= 2
        total = 0
        for key, weight in weights.items():
            if key == "skip":
                T.no_such_function()
            total += weight
        first, *others = [k * k for k in range(n) if k != 1]
        for i, j in T.Parallel(n, 8):
            y[i, j] = x[i, j] * total + others[-1] + first

    np.testing.assert_array_equal(kernel_running(body)(X), X * 5 + 9)


def test_a_value_keeps_what_it_read():
    def swap(tile, a, b):
        held = [tile[a], tile[b]]
        tile[b], tile[a] = held

    @T.macro
    def body(_, x, y):
        for j in T.Parallel(8):
            old = x[0, j]
            x[0, j], x[1, j] = x[1, j], x[0, j]
            swap(x, (2, j), (3, j))
            x[3, j] += old
        T.copy(x, y)

    np.testing.assert_array_equal(kernel_running(body)(X), [X[1], X[0], X[3], X[2] + X[0]])


def test_branches_merge_the_names_that_they_assign():
    @T.macro
    def body(_, x, y):
        for i, j in T.Parallel(4, 8):
            v = x[i, j]
            if v < 0:
                v, step = -v, 100
            elif 2 < j <= 5 and not v == 9:  # noqa: SIM201
                v, step = 0, 200
            else:
                step = 300
            y[i, j] = v + step if j not in (0, 7) else max(v, 4)

    j = np.arange(8)
    middle = (X >= 0) & (j > 2) & (j <= 5) & (X != 9)
    v = np.where(middle, 0, np.abs(X))
    stepped = v + np.where(X < 0, 100, np.where(middle, 200, 300))
    expected = np.where((j == 0) | (j == 7), np.maximum(v, 4), stepped)
    np.testing.assert_array_equal(kernel_running(body)(X), expected)


def test_macros_return_values_and_take_references():
    @T.macro
    def accumulate(total: T.Ref, value, scale=2):
        total += value * scale
        value = value + 1
        return value, scale

    @T.macro
    def body(_, x, y):
        for i, j in T.Parallel(4, 8):
            running = T.alloc_var("float32", init=1)
            bumped, scale = accumulate(running, x[i, j])
            accumulate(y[i, j], running + bumped + x[i, j], scale=scale + 1)

    np.testing.assert_array_equal(kernel_running(body)(X), 3 * (4 * X + 2))


def test_a_chain_of_reuses_does_not_explode():
    def iterate(v):
        for _ in range(40):
            v = T.max(v, v - 1)
        return v

    @T.macro
    def body(_, x, y):
        for i, j in T.Parallel(4, 8):
            y[i, j] = iterate(x[i, j])

    np.testing.assert_array_equal(kernel_running(body)(X), X)


@pytest.mark.parametrize("bounds", [(5,), (2, 7), (1, 8, 3), (7, 0, -2), (4, 4), (6, 2)])
def test_range_has_pythons_arguments(bounds):
    @T.prim_func
    def main(Y: T.Tensor((2, 8), "int32"), zero: T.int32):
        with T.Kernel(1):
            for k in range(*bounds):
                Y[0, k] += 1
            for k in T.serial(*[bound + zero for bound in bounds]):
                Y[1, k] += 1

    y = np.zeros((2, 8), "int32")
    al.compile(main)(y, 0)
    assert y.tolist() == 2 * [[int(k in range(*bounds)) for k in range(8)]]


def test_while_break_and_continue_on_the_scalar_unit():
    @T.prim_func
    def main(Y: T.Tensor((1,), "int32"), n: T.int32):
        with T.Kernel(1):
            k, total = T.alloc_var("int32", 0), T.alloc_var("int32", 0)
            while k < n:
                k += 1
                if k % 3 == 0:
                    continue
                if total > 20:
                    break
                total += k
            Y[0] = total

    kernel = al.compile(main, out_idx=0)
    assert [kernel(n)[0] for n in (0, 5, 100)] == [0, 12, 27]


def test_lanes_break_out_of_a_loop_separately():
    @T.macro
    def body(_, x, y):
        for j in T.Parallel(8):
            for i in range(4):
                if i == 1:
                    continue
                if x[i, j] > 9:
                    break
                y[i, j] = 1

    np.testing.assert_array_equal(kernel_running(body)(X), (X <= 9) & (np.arange(4) != 1)[:, None])


@pytest.mark.parametrize(("domain", "band"), [((7,), 8), ((3, 5), 2), ((2, 3, 4), 8), ((2, 6), 1)])
def test_persistent_visits_each_tile_once(domain, band):
    @T.prim_func
    def main(Order: T.Tensor((*domain, 16), "int32")):
        with T.Kernel(4) as core:
            mark = T.alloc_shared(16, "int32")
            for tile in T.Persistent(domain, 4, core, group_size=band):
                T.fill(mark, core)
                T.copy(mark, Order[tile])

    tiles = sorted(np.ndindex(domain), key=lambda tile: (tile[-1] // band, tile))
    owners = al.compile(main, out_idx=0)()[..., 0]
    assert [owners[tile] for tile in tiles] == [k % 4 for k in range(len(tiles))]


def test_a_name_cannot_carry_between_iterations():
    @T.macro
    def body(_, x, y):
        total = 0.0
        for k in range(8):
            total = total + x[0, k]

    with refused("rebinding", "total = total +", "T.alloc_var"):
        kernel_running(body)


def test_a_name_that_a_loop_changed_is_unknown_after_it():
    @T.macro
    def body(_, x, y):
        last = 0
        for k in range(8):
            last = k
        y[0, 0] = last

    with refused("rebinding", "y[0, 0] = last", "run-time loop"):
        kernel_running(body)


def test_a_value_cannot_leave_its_region():
    @T.macro
    def body(_, x, y):
        with T.SimdVF():
            corner = x[0, 0]
        y[0, 0] = corner

    with refused("rebinding", "y[0, 0] = corner", "`corner` is used outside"):
        kernel_running(body)


def test_a_run_time_branch_cannot_change_a_python_object():
    @T.macro
    def body(_, x, y):
        state = {"sign": 1}
        if x[0, 0] < 0:
            state["sign"] = -1

    with refused("rebinding", 'state["sign"] = -1', "Python object"):
        kernel_running(body)


def load_module(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    spec = importlib.util.spec_from_file_location("kernels", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


SAVED_KERNEL = textwrap.dedent('''\
    from __future__ import annotations
    import ascend_lang.language as T

    def 加倍(宽):
        类型 = "float32"

        @T.prim_func
        def main(输入: T.Tensor((宽,), 类型), int: T.Tensor((宽,), 类型), new: T.float32):
            """说明
    on two lines"""
            with T.Kernel(1) as this:
    # 注释，顶格 \\
                __x, x_ = T.alloc_shared(宽, 类型), T.alloc_shared(宽, 类型)
                T.copy(输入, __x)  # 路径 C:\\
                for DataCopyPad in T.Parallel(宽):  # */ ??/
                    x_[DataCopyPad] = __x[DataCopyPad] * new + this
                T.copy(x_, int)

        return main
    ''')


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (SAVED_KERNEL, "utf-8"),
        (SAVED_KERNEL.replace("\n", "\r\n"), "utf-8-sig"),
        ("# coding: gbk\n" + SAVED_KERNEL.replace("    ", "\t"), "gbk"),
    ],
    ids=["plain", "bom-crlf", "gbk-tabs"],
)
def test_files_and_names_as_people_write_them(tmp_path, text, encoding):
    from tests.cxx.syntax import assert_valid_cxx

    module = load_module(tmp_path / "我的 kernels.py", text, encoding)
    kernel = al.compile(module.加倍(8), out_idx=1)
    assert kernel.name.isascii()
    assert_valid_cxx(kernel.source)
    np.testing.assert_array_equal(kernel(X[0], 2), 2 * X[0])


def test_a_notebook_cell_has_source(monkeypatch):
    import linecache

    cell = ("<ipython-input-7-abc>", SAVED_KERNEL)
    entry = (len(cell[1]), None, cell[1].splitlines(keepends=True), cell[0])
    monkeypatch.setitem(linecache.cache, cell[0], entry)
    names = {"__name__": "__main__"}
    exec(compile(cell[1], cell[0], "exec"), names)
    np.testing.assert_array_equal(al.compile(names["加倍"](8), out_idx=1)(X[0], 3), 3 * X[0])


def test_a_kernel_without_source_is_refused():
    names = {}
    exec(SAVED_KERNEL, names)
    with pytest.raises(al.KernelError, match="cannot read the source of `main`"):
        names["加倍"](8)
