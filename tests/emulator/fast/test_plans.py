"""Random vector functions give the same bits, counts and faults in both modes."""

import random

import numpy as np
import pytest

from ascend_lang import emulator
from ascend_lang.emulator.fast.plans import plan
from tests.emulator.running import around_vector_code, fault_of, run

COUNT = 1280
BARRIER = "LocalMemBar<MemType::VEC_ALL, MemType::VEC_ALL>();"
START = """RegTensor<uint32_t> k; uint32_t left = 150; m = half;
LoadAlign(a, x); Duplicate(b, 0.5f); Duplicate(c, -0.0f);"""


def statement(pick, counters):
    def address():
        steps = "".join(f" + {i} * {pick.choice([0, 8, 32, 64, 64])}" for i in counters)
        return (
            pick.choice(["x", "x", "x", "y", "y", "y", "y", "spare"])
            + f" + {8 * pick.randrange(12)}{steps}"
        )

    d, s, t = (pick.choice("abc") for _ in range(3))
    mask = pick.choice(["all", "all", "all", "half", "m"])
    index = pick.choice(
        [
            f"Arange((RegTensor<int32_t>&)k, {pick.randrange(9)});",
            f"ShiftRights(k, (RegTensor<uint32_t>&){t}, (int16_t)26, all);",
        ]
    )
    return pick.choice(
        [
            f"LoadAlign({d}, {address()});",
            f"LoadAlign({d}, {address()});",
            f"LoadAlign<float, LoadDist::DIST_BRC_B32>({d}, {address()} + 3);",
            f"Load({d}, {address()} + 1);",
            f"StoreAlign({address()}, {s}, {mask});",
            f"StoreAlign({address()}, {s}, {mask});",
            f"StoreAlign<float, StoreDist::DIST_FIRST_ELEMENT_B32>({address()} + 1, {s}, all);",
            f"{index} Gather({d}, {address()}, k, {mask});",
            f"{index} Scatter({address()}, {s}, k, {mask});",
            f"{pick.choice(['Add', 'Max', 'Min', 'Mul', 'Sub'])}({d}, {s}, {t}, {mask});",
            f"LoadAlign(a, {address()}); {pick.choice(['Add', 'Max', 'Min'])}(c, c, a, all);",
            f"Adds({d}, {s}, (float)(core + {' + '.join(counters) or 1}), {mask});",
            f"Reduce<ReduceType::{pick.choice(['SUM', 'MAX'])}>({d}, {s}, {mask});",
            f"Select({d}, {s}, {t}, m);",
            f"Compare<float, CMPMODE::LT>(m, {s}, {t}, {mask});",
            "m = UpdateMask<float>(left);",
            f"LoadAlign(b, y); Add(b, b, {s}, {mask}); {BARRIER} StoreAlign(y, b, all); {BARRIER}",
            "m = CreateMask<float, MaskPattern::M3>();",
        ]
    )


def block(pick, counters, barriers):
    parts = []
    for _ in range(pick.randint(1, 4)):
        if len(counters) < 2 and pick.random() < 0.4:
            i = "ij"[len(counters)]
            body = block(pick, [*counters, i], barriers)
            trips = pick.choice([0, 1, 2, 3, 4, 4, 9])
            parts.append(f"for (uint16_t {i} = 0; {i} < {trips}; ++{i}) {{\n{body}\n}}")
        else:
            parts.append(statement(pick, counters) + BARRIER * (pick.random() < barriers))
    return "\n".join(parts)


def outcome(program, x, mode, ignore):
    y = np.zeros_like(x)
    ignore = [*ignore, "scalar-in-vector-loop"]  # such scalars must still be batched right
    try:
        profile = program.profile("k", x, y, blocks=len(x), mode=mode, ignore=ignore)
    except emulator.Fault as fault:
        return str(fault)
    return y.tobytes(), profile.instructions


def check(seed):
    pick, rng = random.Random(seed), np.random.default_rng(seed)
    ignore = pick.choice(
        [
            [],
            [],
            ["missing-barrier", "race"],
            ["missing-barrier", "race", "uninitialized", "out-of-bounds"],
        ]
    )
    code = block(pick, [], barriers=0 if ignore else 0.9)
    code = f"{START}{code}\n{BARRIER} StoreAlign(y + 448, c, all);"
    program = emulator.load(around_vector_code(code, COUNT, ", int32_t core", ", GetBlockIdx()"))
    x = rng.standard_normal((3, COUNT), np.float32)
    if seed % 3 == 0:
        x.flat[rng.integers(x.size, size=200)] = rng.choice(
            [0.0, -0.0, np.inf, -np.inf, np.nan], 200
        )
    assert outcome(program, x, "fast", ignore) == outcome(program, x, "reference", ignore), code


@pytest.mark.parametrize("seed", range(60))
def test_both_modes_agree(seed, monkeypatch):
    if seed % 2:  # a few cores at a time, as with large tiles
        monkeypatch.setattr(plan, "_BYTES_PER_VALUE", 512)
    check(seed)


@pytest.mark.sweep
@pytest.mark.parametrize("first", range(100, 3100, 100))
def test_both_modes_agree_on_thousands(first):
    for seed in range(first, first + 100):
        check(seed)


@pytest.mark.parametrize("blocks", [1, 5])
def test_a_folded_sum_adds_in_order(rng, blocks):
    code = """Duplicate(c, -0.0f);
        for (uint16_t i = 0; i < 64; ++i) { LoadAlign(a, x + i * 64); Add(c, c, a, all); }
        StoreAlign(y, c, all);"""
    x = rng.standard_normal((blocks, 64, 64), np.float32)
    x[..., 0] = -0.0
    y = np.zeros_like(x)
    run(around_vector_code(code, 4096), x, y, blocks=blocks)
    assert y[:, 0].tobytes() == np.add.accumulate(x, axis=1)[:, -1].tobytes()


def test_a_function_that_steers_by_its_data_has_a_plan_for_each_path():
    x = np.arange(3 * 256, dtype=np.float32).reshape(3, 256)
    y = np.zeros_like(x)
    code = "Duplicate(a, 1.0f); if (x[0] > 300.0f) StoreAlign(y, a, all);"
    assert not run(around_vector_code(code), x, y, blocks=3).fallbacks
    assert y[:, 0].tolist() == [0, 256, 1]


def test_lanes_that_scatter_equal_values_to_one_index_keep_their_plan():
    code = """RegTensor<uint32_t> k; LoadAlign(a, x);
        ShiftRights(k, (RegTensor<uint32_t>&)a, (int16_t)26, all);
        Duplicate(b, 7.0f); Scatter(y, b, k, all);"""
    x = np.ones((3, 256), np.float32)
    y = np.zeros_like(x)
    assert not run(around_vector_code(code), x, y, blocks=3).fallbacks
    assert np.argwhere(y == 7)[:, 1].tolist() == [15] * 3


def two_rounds_of_scatters(last):
    """Each round has two scatters with no order. The indices come from `x`, which has 0 to 63."""
    return around_vector_code(
        f"""RegTensor<uint32_t> k, n; RegTensor<float> d; LoadAlign(k, (__ubuf__ uint32_t*)x);
        Duplicate(a, 1.0f); Duplicate(b, 2.0f); Duplicate(c, 3.0f); Duplicate(d, 4.0f);
        Scatter(y, a, k, all); Adds(n, k, 64u, all); Scatter(y, b, n, all); {BARRIER}
        Scatter(y, c, k, all); Adds(n, k, {last}u, all); Scatter(y, d, n, all);"""
    )


def test_scatters_may_overwrite_those_before_a_barrier_but_not_each_other():
    x = np.tile(np.arange(256, dtype=np.uint32), (3, 1)).view(np.float32)
    y = np.zeros_like(x)
    assert not run(two_rounds_of_scatters(64), x, y, blocks=3).fallbacks
    assert (y[:, :128] == np.repeat([3, 4], 64)).all()
    assert fault_of(two_rounds_of_scatters(63), x, y, blocks=3).code == "race"


def test_a_function_without_a_plan_is_named_with_its_python_line_and_a_remedy():
    x = np.zeros((3, 256), np.float32)
    code = "// scale.py:4 | y[0] = 1\ny[0] = 1.0f;"
    (reason,) = run(around_vector_code(code), x, x.copy(), blocks=3).fallbacks
    assert reason == (
        "scale.py:4 | y[0] = 1: this vector function runs one instruction at a time, as it makes "
        "a scalar store; to avoid that, store from a register, or after the region"
    )
