import pytest

from ascend_lang.emulator.timing.parameters import Fitted
from tests.emulator.timing.programs import per_trip, profile_function

LOAD, STORE = "LoadAlign(a, x + i * 64);", "StoreAlign(y + i * 64, a, all);"


@pytest.mark.parametrize(
    ("body", "cycles"),
    [
        ("Add(a, a, b, all);", 3),  # a chain runs at its latency
        ("Mul(a, a, b, all); Max(a, a, b, all);", 6),
        ("Add(a, a, b, all); Add(c, c, b, all); Add(d, d, b, all);", 3),
        ("Add(a, b, b, all);" * 8, 4),  # independent ones go two a cycle
        ("Exp(a, b, all);" * 4, 8),
        ("Exp(a, b, all);" * 2 + "Add(a, b, b, all);" * 6, 4),  # arithmetic overlaps with Exp
        ("Reduce(a, b, all);" * 4, 4),
        (
            "Add((RegTensor<int32_t>&)a, (RegTensor<int32_t>&)b, (RegTensor<int32_t>&)b, all);" * 4,
            4,
        ),
        ("Max<float, MaskMergeMode::MERGING>(a, a, b, all);", 4),
        ("LoadAlign(a, x); LoadAlign(b, x + 64);" * 2, 2),
        ("LoadAlign(a, x); LoadAlign(b, x + 128);" * 2, 4),  # these share banks
        ("LoadAlign(a, x); LoadAlign(b, x + 72);" * 2, 3),  # and these share one
        (STORE + "StoreAlign(x + i * 64, a, all);", 2),
        ("LoadAlign<float, DataCopyMode::DATA_BLOCK_COPY>(a, x, 17, all);", 2),
        ("LoadAlign<float, DataCopyMode::DATA_BLOCK_COPY>(a, x, 16, all);", 8),
    ],
)
def test_cycles_per_trip(body, cycles):
    assert per_trip(body) == pytest.approx(cycles, rel=0.06)


@pytest.mark.parametrize(("pitch", "cycles"), [(1, 2), (128, 64), (130, 2)])
def test_a_gather_waits_for_its_busiest_bank(pitch, cycles):
    index = f"RegTensor<int32_t> n; Arange(n, 0); Muls(n, n, {pitch}, all);"
    assert per_trip("Gather(a, x, (RegTensor<uint32_t>&)n, all);", index) == cycles


def test_the_window_limits_how_far_long_chains_overlap():
    def chain(length):
        return per_trip(LOAD + "Mul(a, a, a, all);" * length + STORE) / length

    assert chain(30) > 2 * chain(3)


@pytest.mark.filterwarnings("ignore:.*a scalar comparison or branch")
def test_a_software_loop_pays_on_every_trip():
    body = "Add(a, b, b, all);"
    assert per_trip(body) == 1
    assert per_trip(body, counter="uint32_t") == 1 + Fitted().loop
    assert per_trip(f"if (i < 999) {{ {body} }}") == 2 + Fitted().loop  # and for its comparison


def test_short_inner_loops_cost_more_than_unrolled_ones():
    inner = "for (uint16_t j = 0; j < 2; ++j) Add(a, b, b, all);"
    assert per_trip(inner) == 3 + Fitted().loop
    assert per_trip("\n#pragma unroll\n" + inner) == 1


def test_a_barrier_stops_trips_from_overlapping():
    barrier = "LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>();"
    assert per_trip(LOAD + STORE) < 2
    assert per_trip(LOAD + STORE + barrier) == 6 + 9 + Fitted().barrier


@pytest.mark.parametrize(("live", "spills"), [(32, 0), (36, 4)])
def test_values_beyond_32_registers_spill(live, spills):
    loads = "".join(f"RegTensor<float> r{n}; LoadAlign(r{n}, x + {64 * n});" for n in range(live))
    stores = "".join(f"StoreAlign(y + {64 * n}, r{n}, all);" for n in range(live))
    (function,) = profile_function(loads + stores).to_dict()["functions"]
    mix = function["loops"][0]["instructions"]
    assert mix.get("spill", 0) == mix.get("reload", 0) == spills


def test_a_bound_that_is_read_from_ub_is_followed():
    def with_bound(bound):
        loop = "for (uint16_t i = 0; i < n; ++i) Add(a, a, b, all);"
        return profile_function(f"x[0] = {bound}; uint16_t n = x[0]; {loop}").vector_cycles

    assert with_bound(50) - with_bound(10) == 40 * 3


@pytest.mark.parametrize(
    ("body", "bound"),
    [
        ("Exp(a, b, all);", "exp, log, root and divide ports"),
        ("Mul(a, a, b, all);", "latency of dependent instructions"),
        ("for (uint16_t j = 0; j < 1; ++j) Add(a, b, b, all);", "loop overhead"),
    ],
)
def test_the_limit_is_named(body, bound):
    profile = profile_function(f"for (uint16_t i = 0; i < 100; ++i) {{ {body} }}")
    assert profile.to_dict()["functions"][0]["bound"] == bound


def test_scalar_work_in_a_loop_takes_time_and_is_named_as_unmeasured():
    plain, masked = "LoadAlign(a, x + i * 64);", "LoadAlign(a, x + (i % 3 + i / 3) * 128);"
    assert per_trip(masked) == pytest.approx(per_trip(plain) + 2, abs=0.1)
    assert per_trip("Adds(a, b, x[i], all);") >= 10
    profile = profile_function(f"for (uint16_t i = 0; i < 9; ++i) {{ {masked} }}")
    assert profile.unmeasured == ("scalar work in a vector function",)


def test_exact_division_overlaps_its_own_instructions():
    mode = "static constexpr DivSpecificMode exact = "
    mode += "{MaskMergeMode::ZEROING, false, DivAlgo::PRECISION_0ULP_FTZ_FALSE};"
    profile = profile_function(f"{mode} Div<float, &exact>(a, a, b, all);")
    assert profile.instructions["Div"] == 108
    assert 110 < profile.vector_cycles - Fitted().call < 130
