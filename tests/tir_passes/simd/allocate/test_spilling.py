"""More live vectors than the registers and the stack of a SIMD function hold."""

import re

import numpy as np
import pytest

import ascend_lang as al
from tests.kernels.cases import func, same
from tests.kernels.programs import Program, small
from tests.tir_passes.sync.mutations import survivors

pytestmark = pytest.mark.filterwarnings("error")


def lines(count, text, indent=0):
    return "".join(" " * indent + text.format(k=k, back=count - 1 - k) + "\n" for k in range(count))


def held(count, dtype="float32", value="x[{k}, j] * 3"):
    """Each value is used once in order, and once again in reverse."""
    body = "for j in T.Parallel(64):\n" + lines(count, "v{k} = " + value, 4)
    body += f"    total = T.alloc_var('{dtype}', init=0)\n"
    body += lines(count, "total = total + v{k}", 4)
    body += lines(count, "y[{k}, j] = v{back} - total", 4)
    return Program(body, {"x": small((count, 64), dtype), "y": np.zeros((count, 64), dtype)})


def accumulators(count, update="a{k} = a{k} + x[i, j] * {k}", trips="5"):
    body = "for j in T.Parallel(64):\n" + lines(count, "a{k} = T.alloc_var('float32', init={k})", 4)
    body += f"    for i in range({trips}):\n" + lines(count, update, 8)
    body += lines(count, "y[{k}, j] = a{k}", 4)
    tiles = {"x": small((5, 64)), "y": np.zeros((count, 64), "float32")}
    return Program(body, tiles, {"n": 3})


def local_array(count):
    body = f"""
        for j in T.Parallel(64):
            a = T.alloc_local(({count},), "float32")
            for k in range({count}):
                a[k] = k
            for i in range(5):
                for k in range({count}):
                    a[k] = a[k] + x[i, j]
            for k in range({count}):
                y[k, j] = a[k]
    """
    return Program(body, {"x": small((5, 64)), "y": np.zeros((count, 64), "float32")})


def in_each_trip(count):
    """The slots are filled afresh on each trip, and a tile passes values between the trips."""
    body = "for i in range(3):\n    for j in T.Parallel(64):\n"
    body += lines(count, "v{k} = x[{k}, j] + y[0, 63 - j]", 8)
    body += "        total = T.alloc_var('float32', init=0)\n"
    body += lines(count, "total = T.max(total, v{k})", 8)
    body += lines(count, "x[{k}, j] = v{back} - total", 8)
    body += f"    for j in T.Parallel(64):\n        y[0, j] = x[{count - 1}, 63 - j]"
    return Program(body, {"x": small((count, 64)), "y": small((1, 64))})


def conditions(count):
    body = "for j in T.Parallel(64):\n" + lines(count, "c{k} = x[{k}, j] > 0", 4)
    body += "    total = T.alloc_var('float32', init=0)\n"
    body += lines(count, "total = total + 1 if c{k} else total", 4)
    body += lines(count, "y[{k}, j] = total if c{back} else -1.0", 4)
    return Program(body, {"x": small((count, 64)), "y": np.zeros((count, 64), "float32")})


CASES = {
    "held": held(60),
    "word pairs": held(30, "int64"),
    "bytes": held(60, "int8"),
    "accumulators": accumulators(80),
    "run-time trips": accumulators(60, trips="T.min(n, 5)"),
    "no trips": accumulators(60, trips="T.min(n - 3, 5)"),
    "rotation": accumulators(60, "a{k} = a{back} - x[i, j]"),
    "branches": accumulators(60, "if n > {k} % 7: a{k} = a{k} + x[i, j]"),
    "local array": local_array(80),
    "in each trip": in_each_trip(60),
    "conditions": conditions(70),
}


def declared(text):
    return sum(len(names.split(",")) for names in re.findall(r"Reg::RegTensor<\w+> (.*);", text))


def checked(program, **options):
    """The kernel, after a run that gave the plain meaning."""
    kernel, tiles = program.compile(**options), [a.copy() for a in program.tiles.values()]
    kernel(*tiles, *program.scalars.values())
    for actual, expected in zip(tiles, program.plain().values(), strict=True):
        same(actual, expected)
    return kernel


def cases(names, quick):
    marked = [pytest.param(name, marks=[pytest.mark.sweep] * (name != quick)) for name in names]
    return pytest.mark.parametrize("name", marked)


@pytest.mark.parametrize("optimise", [True, pytest.param(False, marks=pytest.mark.sweep)])
@cases(CASES, quick="word pairs")
def test_what_the_registers_cannot_hold_goes_to_the_ub(name, optimise):
    text = checked(CASES[name], optimise=optimise).source
    assert "spilled_registers" in text


@pytest.mark.sweep
@pytest.mark.parametrize("count", [200, 300])
@pytest.mark.parametrize("make", [accumulators, local_array])
def test_hundreds_of_live_vectors(make, count):
    assert declared(checked(make(count)).source) <= 40


@cases(["held", "accumulators", "in each trip"], quick="held")
def test_each_barrier_of_a_spill_is_needed(name):
    program = CASES[name]
    kernel = program.compile()

    def run(mutant):
        mutant(*(a.copy() for a in program.tiles.values()), *program.scalars.values())

    assert 1 <= kernel.source.count("VEC_ALL>") <= 5
    assert declared(kernel.source) <= 40
    assert not [line for line in survivors(kernel, run) if "VEC_ALL" in line]


def test_a_few_more_than_the_registers_are_left_to_the_stack():
    assert "spilled_registers" not in checked(accumulators(40), optimise=False).source


def test_many_sums_in_a_long_loop_keep_one_partial_result_each():
    program = accumulators(20, "a{k} = a{k} + x[i, j]", trips="16")
    program.tiles["x"] = small((16, 64))
    assert "spilled_registers" not in checked(program).source


def test_values_from_a_tile_that_stays_the_same_are_loaded_again():
    text = checked(held(50, value="x[{k}, j]")).source
    assert declared(text) <= 32
    assert "spilled_registers" not in text
    assert "LocalMemBar" not in text


def intrinsics(count, spare_rows=1):
    body = f"""
        x, y = T.alloc_shared((4, 64), "float32"), T.alloc_shared((64,), "float32")
        rest = T.alloc_shared(({spare_rows}, 64), "float32")
        T.copy(X, x)
        T.copy(X[0, :], rest[0, :])
        with T.SimdVF():
            a = T.simd.alloc_local(({count},), "float32")
            for k in range({count}):
                a[k] = T.simd.vadds(T.simd.vld(rest[0, 0]), k)
            for i in range(4):
                for k in range({count}):
                    a[k] = T.simd.vadd(a[k], T.simd.vld(x[i, 0]))
            for k in range(1, {count}):
                a[0] = T.simd.vadd(a[0], a[k])
            T.simd.vsts(y[0], a[0])
        T.copy(y, Y)
    """
    kernel = al.compile(func("X: T.Tensor((4, 64)), Y: T.Tensor((64,))", body), out_idx=1)
    x = small((4, 64))
    same(kernel(x), count * (x[0] + x.sum(axis=0)) + sum(range(count)))
    return kernel.source


ALL_OTHER_ROWS = 248 * 4 - 5


def test_a_full_ub_leaves_the_whole_stack_to_the_vendor():
    assert "spilled_registers" not in intrinsics(50, ALL_OTHER_ROWS)


def test_spills_that_the_ub_cannot_take_are_refused_with_a_remedy():
    with pytest.raises(al.KernelError, match="keep fewer vectors live") as caught:
        intrinsics(80, ALL_OTHER_ROWS)
    assert caught.value.code == "ub-overflow"
    assert caught.value.text.startswith("a[k] = ")
    kib = float(re.search(r"free ([\d.]+) KiB", caught.value.help)[1])
    assert "spilled_registers" in intrinsics(80, ALL_OTHER_ROWS - int(kib * 4))
