"""Atomic stores, barriers over all cores, flags by hand, printing and assertions."""

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang import emulator

Rows, Row = T.Tensor((24, 70), "float32"), T.Tensor((70,), "float32")
X = np.random.default_rng(0).integers(-9, 9, (24, 70)).astype("float32")


def fault_of(kernel, *args):
    with pytest.raises(emulator.Fault) as caught:
        kernel(*args)
    return caught.value


def error_of(body):
    with pytest.raises(al.KernelError) as caught:

        @T.prim_func
        def main(X: Rows):
            with T.Kernel(1):
                body(X, T.alloc_shared((70,), "int32"))

        al.compile(main)
    return caught.value


def test_a_row_longer_than_the_ub_is_reduced_tile_by_tile():
    length, piece = 100_003, 8192

    @T.prim_func
    def main(X: T.Tensor((2, length)), Y: T.Tensor((2,))):
        with T.Kernel(2) as row:
            x = T.alloc_shared((piece,), "float32")
            total = T.alloc_shared((1,), "float32")
            T.clear(total)
            for t in T.Pipelined(T.ceildiv(length, piece), num_stages=2):
                T.copy(X[row, t * piece], x, pad_value=0)
                with T.SimdVF():
                    T.reduce_sum(x, total, clear=False)
            T.copy(total, Y[row])

    x = np.random.default_rng(1).integers(-9, 9, (2, length)).astype("float32")
    np.testing.assert_array_equal(al.compile(main, out_idx=1)(x), x.sum(axis=1))


@pytest.mark.parametrize(("op", "combine"), [("add", np.sum), ("max", np.max), ("min", np.min)])
def test_cores_combine_rows_with_atomic_stores(op, combine):
    @T.prim_func
    def main(X: Rows, Y: Row):
        with T.Kernel(4) as core:
            x = T.alloc_shared((70,), "float32")
            T.set_atomic(op, "float32")
            for t in T.Persistent([24], 4, core, num_stages=2):
                T.copy(X[t, 0], x)
                T.copy(x, Y)

    kernel, y = al.compile(main), np.ones(70, "float32")
    kernel(X, y)
    np.testing.assert_array_equal(y, combine([*X, np.ones(70)], axis=0))
    assert "PipeBarrier<PIPE_MTE3>" not in kernel.source
    assert kernel.source.rindex("DisableDmaAtomic") > kernel.source.rindex("DataCopyPad")
    plain = kernel.with_source(kernel.source.replace(f"SetAtomic{op.title()}<float>();", ""))
    assert fault_of(plain, X, y).code == "race"


@al.jit(out_idx=[1, 2])
def column_sums(barrier, cores=4):
    @T.prim_func
    def main(X: Rows, Partial: T.Tensor((4, 70)), Y: Row):
        with T.Kernel(cores) as core:
            x = T.alloc_shared((6, 70), "float32")
            total = T.alloc_shared((70,), "float32")
            T.copy(X[core * 6, 0], x)
            with T.SimdVF():
                T.reduce_sum(x, total, dim=0)
            T.copy(total, Partial[core, 0])
            if barrier == "all":
                T.sync_all()
            elif barrier == "split":
                T.ascend_sync_inter_arrive("PIPE_MTE3", 0)
                T.ascend_sync_inter_wait("PIPE_MTE2", 0)
            if core == 0:
                T.copy(Partial, x[:4, :])
                with T.SimdVF():
                    T.reduce_sum(x[:4, :], total, dim=0)
                T.copy(total, Y)

    return main


@pytest.mark.parametrize("barrier", ["all", "split"])
def test_a_barrier_over_all_cores_orders_their_stores(barrier):
    np.testing.assert_array_equal(column_sums(barrier)(X)[1], X.sum(axis=0))


def test_without_the_barrier_the_cores_race():
    assert fault_of(column_sums(None), X).code in ("race", "uninitialized")


def test_a_barrier_over_more_blocks_than_cores_is_refused():
    with pytest.raises(al.KernelError, match="65 blocks") as caught:
        column_sums("all", cores=65)
    assert caught.value.text == "T.sync_all()"


@al.jit(out_idx=[1])
def flagged_by_hand(ids, waits=True):
    @T.prim_func
    def main(X: Rows, Y: Rows):
        with T.Kernel(1):
            x = T.alloc_shared((70,), "float32")
            for t in T.Pipelined(24, num_stages=2):
                T.ascend_set_flag("MTE2_MTE3", t % ids)
                T.copy(X[t, 0], x)
                T.copy(x, Y[t, 0])
                if waits:
                    T.ascend_wait_flag("MTE2_MTE3", t % ids)

    return main


def test_the_compilers_flags_keep_clear_of_the_users_ids():
    np.testing.assert_array_equal(flagged_by_hand(5)(X), X)
    with pytest.raises(al.KernelError, match="MTE2_MTE3") as caught:
        flagged_by_hand(6)
    assert caught.value.code == "flag-ids"


def test_a_flag_that_the_user_never_awaits_is_reported():
    assert fault_of(flagged_by_hand(2, waits=False), X).code == "flag-misuse"


def test_a_barrier_by_hand_stands_in_for_flags():
    @T.prim_func
    def main(X: Row, Y: Row):
        with T.Kernel(1):
            x = T.alloc_shared((70,), "float32")
            T.copy(X, x)
            T.ascend_pipe_barrier("PIPE_ALL")
            T.copy(x, Y)

    kernel = al.compile(main, out_idx=1)
    np.testing.assert_array_equal(kernel(X[0]), X[0])
    assert "SetFlag" not in kernel.source


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        (lambda X, x: T.set_atomic("mul"), "bad-argument", '"add", "max", "min"'),
        (lambda X, x: T.set_atomic("add", "int64"), "type-mismatch", "not on int64"),
        (lambda X, x: (T.set_atomic("add", "int32"), T.copy(x, X[0])), "type-mismatch", "float32"),
        (lambda X, x: T.ascend_set_flag("V_V", 0), "bad-argument", "MTE2_V"),
        (lambda X, x: T.ascend_wait_flag("V_MTE2", 6), "bad-argument", "0 to 5"),
        (lambda X, x: T.ascend_pipe_barrier("PIPE_S"), "bad-argument", "PIPE_ALL"),
        (lambda X, x: T.annotate_buffer_versions({x: 0}), "bad-argument", "at least 1"),
        (lambda X, x: T.annotate_buffer_versions({X: 2}), "bad-argument", "not in the UB"),
        (lambda X, x: T.annotate_buffer_versions([x]), "bad-argument", "takes a dict"),
        (lambda X, x: T.print(x, msg=3), "bad-argument", "string"),
    ],
)
def test_mistakes_name_their_cause(body, code, words):
    error = error_of(body)
    assert error.code == code and words in error.message and error.line


def test_print_shows_messages_scalars_and_tiles(capsys):
    @T.prim_func
    def main(X: T.Tensor((2, 9), "int32"), scale: T.float32):
        with T.Kernel(1):
            x = T.alloc_shared((2, 9), "int32")
            T.copy(X, x)
            T.print(msg='100% "done" \\ 完成')
            T.print(scale * 2, msg="twice")
            T.print(x[:, 7:9])
            T.print(X[1, :3], msg="from GM")

    al.compile(main)(np.arange(18, dtype="int32").reshape(2, 9), 0.75)
    lines = [
        '100% "done" \\ 完成',
        "twice: 1.5",
        "x:",
        " 7 8",
        " 16 17",
        "from GM:",
        " 9 10 11",
    ]
    assert capsys.readouterr().out.splitlines() == lines


def test_a_failed_assertion_is_a_fault_that_leaves_the_arrays_alone():
    @T.prim_func
    def main(X: Row, Y: Row):
        with T.Kernel(1):
            x = T.alloc_shared((70,), "float32")
            T.copy(X, x)
            T.copy(x, Y)
            T.device_assert(x[3] >= 0, "50% of these must not be negative")

    kernel, y = al.compile(main), np.zeros(70, "float32")
    fault = fault_of(kernel, -np.ones(70, "float32"), y)
    assert (fault.code, fault.reason) == ("assert", "50% of these must not be negative")
    assert not y.any()
    kernel(np.ones(70, "float32"), y)
    assert y.all()
