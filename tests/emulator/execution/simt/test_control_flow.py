import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.execution.simt.harness import fault, run, source

T = np.arange(64)
any_schedule = pytest.mark.parametrize("schedule", [0, 1, 2])


@any_schedule
def test_threads_take_their_own_side_of_a_branch(schedule):
    body = "int v = 5; if (t % 3 == 0) { v = t; } else if (t > 40) { v += 100; } out[t] = v;"
    expected = np.where(T % 3 == 0, T, np.where(T > 40, 105, 5))
    np.testing.assert_array_equal(run(body, schedule=schedule), expected)


@any_schedule
def test_loops_run_as_often_as_each_thread_needs(schedule):
    body = """
    int total = 0;
    for (int k = 0; k < t; ++k) {
        if (k % 2) continue;
        if (k > 20) break;
        total += k;
    }
    if (t == 7) return;
    out[t] = total + 1;"""
    expected = [0 if t == 7 else 1 + sum(range(0, min(t, 21), 2)) for t in T]
    assert run(body, schedule=schedule).tolist() == expected


@any_schedule
def test_a_callee_returns_early_and_writes_through_a_reference(schedule):
    helpers = """
    __simt_callee__ inline int steps(int n, int& highest) {
        for (int count = 0;; ++count) {
            if (n <= 1) return count;
            n = n % 2 ? 3 * n + 1 : n / 2;
            highest = max(highest, n);
        }
    }"""

    def expected(n):
        path = [n]
        while path[-1] > 1:
            path.append(3 * path[-1] + 1 if path[-1] % 2 else path[-1] // 2)
        return (len(path) - 1) * 10000 + max(path[1:], default=0)

    body = "int top = 0; int count = steps(t, top); out[t] = count * 10000 + top;"
    assert run(body, helpers=helpers, schedule=schedule).tolist() == list(map(expected, T))


def test_each_thread_indexes_its_own_array_and_struct():
    helpers = "struct Pair { int low; int rest[3]; };"
    body = """
    Pair p = {1, {10, 20, 30}};
    int* item = p.rest;
    item[t % 3] += t;
    if (t > 9) p.low = 2;
    out[t] = p.low * 1000 + p.rest[0] + p.rest[(t + 1) % 3];"""
    expected = np.where(T > 9, 2000, 1000) + 10 + T * (T % 3 == 0) + 10 * ((T + 1) % 3 + 1)
    np.testing.assert_array_equal(run(body, helpers=helpers), expected)


def test_an_index_past_a_threads_array_is_out_of_bounds():
    found = fault("int own[4] = {}; out[t] = own[t / 13];", "out-of-bounds")
    assert (found.buffer, found.element) == ("own", 4)
    assert "thread 52" in str(found)


def test_the_side_of_a_choice_that_is_not_taken_touches_no_memory():
    body = "out[t] = (t < 8 && xs[t] > 2) ? xs[t] : (t == 0 ? 0 : 64 / t);"
    arrays = {"xs": np.arange(8, dtype="int32"), "out": np.zeros(64, "int32")}
    expected = [t if 2 < t < 8 else t and 64 // t for t in T]
    assert run(body, arrays=arrays).tolist() == expected


@pytest.mark.parametrize("mode", ["fast", "reference"])
def test_built_in_variables_of_three_dimensions_on_several_cores(mode):
    body = """
    const int own = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    out[blockIdx.x * 24 + own] = gridDim.x * 10000 + blockIdx.x * 1000 + threadIdx.z * 100
        + threadIdx.y * 10 + threadIdx.x;"""
    out = run(body, "4, 3, 2", arrays={"out": np.zeros((5, 2, 3, 4), "int32")}, blocks=5, mode=mode)
    core, z, y, x = np.indices(out.shape)
    np.testing.assert_array_equal(out, 50000 + core * 1000 + z * 100 + y * 10 + x)


def test_cores_that_take_different_paths_still_run_as_one_batch():
    body = """
    int v = t;
    for (int round = 0; round < (int)blockIdx.x; ++round) {
        s[t] = v;
        asc_syncthreads();
        v = s[(t + blockIdx.x) % 64] + 1;
        asc_syncthreads();
    }
    out[blockIdx.x * 64 + t] = v;"""
    out = np.zeros((4, 64), "int32")
    profile = emulator.load(source(body, {"out": out}, 64)).profile("kernel", out, blocks=4)
    np.testing.assert_array_equal(out, [(T + core * core) % 64 + core for core in range(4)])
    assert profile.barriers == 2 * (0 + 1 + 2 + 3)
    assert not profile.fallbacks


def test_an_endless_loop_meets_the_step_limit():
    fault("for (unsigned k = 0; k != 1; k += 2) {}", "step-limit", step_limit=2000)


def test_more_threads_than_the_launch_bound_are_refused():
    with pytest.raises(emulator.SourceError, match="2049 threads"):
        run("", threads=2049)


def test_assert_and_printf_run_in_each_thread(capsys):
    run('if (t % 30 == 1) printf("<%d>", t);')
    assert capsys.readouterr().out == "<1><31><61>"
    assert "thread 41" in str(fault("assert(t < 41);", "assert"))


def test_a_pointer_into_two_buffers_is_refused_and_not_guessed():
    with pytest.raises(emulator.SourceError, match="different buffers") as caught:
        run("__ubuf__ int32_t* p = t < 3 ? s : flags; out[t] = p[0];")
    assert caught.value.unsupported
