"""Private values that the stack of a thread, or of the scalar unit, cannot hold."""

import re

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang.hardware.target import Target
from tests.kernels.cases import kernel, same
from tests.kernels.programs import Program, small
from tests.kernels.random_programs import random_program

pytestmark = pytest.mark.filterwarnings("error")


def arrays_in(text):
    """The length of each local array that the text declares."""
    return {name: int(n) for name, n in re.findall(r"^ +\w+ (\w+)\[(\d+)\];", text, re.MULTILINE)}


def lookups(threads, *lengths, dtype="float32"):
    """Each thread fills some arrays, and then reads each at an index from data. Gives the text."""
    body = f"with T.SimtVF(threads={threads}):\n    t = T.get_thread_binding()\n"
    for n, length in enumerate(lengths):
        body += f"    a{n} = T.alloc_local(({length},), '{dtype}')\n"
        body += f"    for k in range({length}):\n        a{n}[k] = X[t, k]\n"
    body += "    Y[t] = " + " + ".join(f"a{n}[I[t] % {size}]" for n, size in enumerate(lengths))
    x, at = small((threads, max(lengths)), dtype), np.arange(threads, dtype="int32") * 37
    tensors = f"X: T.Tensor({x.shape}, '{dtype}'), I: T.Tensor(({threads},), 'int32')"
    compiled = kernel(f"{tensors}, Y: T.Tensor(({threads},), '{dtype}')", body, out=2)
    same(compiled(x, at), sum(x[np.arange(threads), at % length] for length in lengths))
    return compiled.source


def test_an_array_that_fits_stays_on_the_stack():
    assert arrays_in(lookups(128, 256)) == {"a0": 256}


@pytest.mark.parametrize(
    ("threads", "length", "dtype"), [(32, 512, "float32"), (50, 1200, "int8"), (7, 150, "int64")]
)
def test_an_array_larger_than_the_stack_goes_to_the_ub(threads, length, dtype):
    assert not arrays_in(lookups(threads, length, dtype=dtype))


def test_of_several_arrays_the_smallest_that_is_enough_goes():
    assert arrays_in(lookups(64, 200, 60, 10)) == {"a0": 200, "a2": 10}


def test_the_whole_stack_is_used_if_the_ub_is_too_small():
    assert arrays_in(lookups(256, 280)) == {"a0": 280}


def test_an_array_that_fits_neither_is_refused_on_its_line():
    with pytest.raises(
        al.KernelError, match=r"stack of 1,152 bytes in each of 128 threads"
    ) as caught:
        lookups(128, 512)
    assert caught.value.code == "ub-overflow"
    assert caught.value.text == "a0 = T.alloc_local((512,), 'float32')"
    assert caught.value.help == "use fewer threads, or smaller local arrays"


def test_arrays_that_are_never_live_together_share_their_ub():
    body = """
        with T.SimtVF(threads=96):
            t = T.get_thread_binding()
            a, b = T.alloc_local((2, 200), "int32"), T.alloc_local((400,), "int32")
            for i, k in T.grid(2, 200):
                a[i, k] = t * i + k
            first = a[I[t] % 2, I[t]]
            for k in range(400):
                b[k] = first - k
            Y[t] = b[I[t] * 2]
    """
    t = np.arange(96, dtype="int32")
    compiled = kernel("I: T.Tensor((96,), 'int32'), Y: T.Tensor((96,), 'int32')", body, out=1)
    same(compiled(t), t * (t % 2) - t)


def test_more_live_names_than_the_registers_and_the_stack_hold():
    count = 200  # of 8 bytes, for 127 registers of 4
    body = "with T.SimtVF(threads=32):\n    t = T.get_thread_binding()\n"
    body += "".join(f"    v{k} = X[{k}, t]\n" for k in range(count))
    body += "".join(f"    X[{k}, t] = v{count - 1 - k}\n" for k in range(count))
    compiled, x = kernel(f"X: T.Tensor(({count}, 32), 'int64')", body), small((count, 32), "int64")
    expected = x[::-1].copy()
    compiled(x)
    same(x, expected)
    assert 180 < len(re.findall(r"const int64_t v\d+ =", compiled.source)) <= (1024 + 127 * 4) // 8


def test_a_threads_own_copy_may_overlap_its_input_at_any_size():
    body = "with T.SimtVF(threads=4):\n    t = T.get_thread_binding()\n"
    body += "    T.copy(X[t, :400], X[t, 1:])"
    x = small((4, 401))
    expected = np.concatenate([x[:, :1], x[:, :-1]], axis=1)
    kernel("X: T.Tensor((4, 401))", body)(x)
    same(x, expected)


def test_the_fragments_of_many_reductions_fit_the_stack_together():
    body = "x, y = T.alloc_shared((8, 256), 'float32'), T.alloc_shared((6, 8), 'float32')\n"
    body += "T.copy(X, x)\nwith T.SimtVF(threads=32):\n"
    body += "".join(f"    T.reduce_sum(x, y[{k}, :], dim=1)\n" for k in range(6)) + "T.copy(y, Y)"
    compiled, x = kernel("X: T.Tensor((8, 256)), Y: T.Tensor((6, 8))", body, out=1), small((8, 256))
    same(compiled(x), x.sum(axis=1))
    assert 64 <= sum(arrays_in(compiled.source).values()) <= 256


def test_a_fragment_and_a_local_array_share_the_stack():
    body = """
        with T.SimtVF(threads=32):
            f, a = T.alloc_fragment((6400,), "float32"), T.alloc_local((100,), "float32")
            T.copy(X, f)
            t = T.get_thread_binding()
            for k in range(100):
                a[k] = k
            for j in T.Parallel(6400):
                Y[j] = f[j] * 2
            Z[t] = a[t * 3]
    """
    compiled = kernel(
        "X: T.Tensor((6400,)), Y: T.Tensor((6400,)), Z: T.Tensor((32,))", body, [1, 2]
    )
    y, z = compiled(x := small(6400))
    same(y, x * 2)
    same(z, np.arange(32) * 3)
    assert arrays_in(compiled.source) == {"f": 200}


def scalar_table(length):
    body = f"""
        table = T.alloc_local(({length},), "int32")
        for k in range(10):
            table[k * {length // 10}] = k * k
        y = T.alloc_shared((8,), "int32")
        with T.SimdVF():
            T.fill(y, table[{length // 10 * 3}])
        T.copy(y, Y[:8])
        Y[8] = table[at * {length // 10}]
    """
    compiled = kernel("Y: T.Tensor((9,), 'int32'), at: T.int32", body, out=0)
    same(compiled(7), [9] * 8 + [49])
    return compiled.source


def test_the_scalar_unit_keeps_an_array_on_its_stack_only_if_it_fits():
    assert arrays_in(scalar_table(7000)) == {"table": 7000}
    assert not arrays_in(scalar_table(9000))
    with pytest.raises(al.KernelError, match="the scalar unit's stack") as caught:
        scalar_table(70_000)
    assert caught.value.text.startswith("table = T.alloc_local")


def test_a_scalar_array_in_the_ub_can_steer_loops_and_copies():
    body = """
        starts, x = T.alloc_local((9000,), "int32"), T.alloc_shared((16,), "float32")
        for k in range(4):
            starts[k] = k * 16
        for k in range(starts[1] // 4):
            if starts[k] >= 0:
                T.copy(X[starts[k] : starts[k] + 16], x)
                T.copy(x, Y[48 - starts[k] : 64 - starts[k]])
    """
    compiled, x = kernel("X: T.Tensor((64,)), Y: T.Tensor((64,))", body, out=1), small(64)
    same(compiled(x), x.reshape(4, 16)[::-1].ravel())
    assert not arrays_in(compiled.source)


def test_a_scalar_array_keeps_its_ub_until_the_last_region_that_reads_it():
    body = """
        a, b = T.alloc_local((9000,), "float32"), T.alloc_local((9000,), "float32")
        a[0] = 1
        b[0] = 2
        with T.SimtVF(threads=32):
            Y[T.get_thread_binding()] = a[0] * 10 + b[0]
    """
    same(kernel("Y: T.Tensor((32,))", body, out=0)(), 12)


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(100))
def test_random_kernels_on_a_tiny_stack(seed, monkeypatch):
    """Nearly every name and array of a thread goes to the UB."""
    with monkeypatch.context() as patch:
        patch.setattr(Target, "thread_stack_bytes", 136)
        patch.setattr(Target, "most_registers_per_thread", 2)
        program = random_program(seed)
        compiled = program.compile("T.SimtVF(threads=32)")
    monkeypatch.setattr(Program, "compile", lambda *_, **__: compiled)
    program.check(optimise=[True])
