"""Users' own kernels on a mesh, and the faults of their protocols."""

import ml_dtypes
import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang.emulator import Fault
from examples import all_reduce_rms_norm
from tests.cxx.syntax import assert_valid_cxx

READY, SENT = range(2)
ROWS = [np.full(100, device, "float32") for device in range(3)]


@al.jit(out_idx=[-1])
def rotate(mistake=None):
    """Each device hands its row to the next."""

    @T.prim_func
    def main(X: T.Tensor((100,)), inbox: T.Window((100,)), Y: T.Tensor((100,))):
        with T.Kernel(1):
            me, count = T.device_index(), T.device_count()
            before, after = (me + count - 1) % count, (me + 1) % count
            x = T.alloc_shared((100,), "float32")
            T.signal(before, READY)
            if mistake != "no greeting":
                T.wait(after, READY)
            T.copy(X, x)
            if mistake == "signal first":
                T.signal(after, SENT)
            T.copy(x, T.remote(inbox, count if mistake == "off the mesh" else after))
            if mistake not in ("no signal", "signal first"):
                T.signal(after, SENT)
            if mistake != "no wait":
                T.wait(before, SENT)
            T.copy(inbox, x)
            T.copy(x, Y)

    return main


@pytest.mark.parametrize("mode", ["fast", "reference"])
def test_rows_move_round_a_ring(mode):
    mesh = al.Mesh(3)
    results = mesh.launch(rotate(), ROWS, mode=mode)
    assert [np.unique(result).tolist() for result in results] == [[2], [0], [1]]
    assert mesh.bytes_sent.tolist() == [[0, 408, 8], [8, 0, 408], [408, 8, 0]]


@pytest.mark.parametrize("seed", [0, 1, 2, 3])
@pytest.mark.parametrize(
    ("mistake", "code", "message"),
    [
        ("no greeting", "race", "before it has heard from device"),
        ("signal first", "race", "inbox"),
        ("no wait", "race", "inbox"),
        ("no signal", "deadlock", "no core is going to store"),
        ("off the mesh", "out-of-bounds", "mesh_peers"),
    ],
)
def test_a_broken_protocol_is_reported_under_every_interleaving(mistake, code, message, seed):
    with pytest.raises(Fault, match=message) as caught:
        al.Mesh(3, seed=seed).launch(rotate(mistake), ROWS)
    assert caught.value.code == code
    assert caught.value.device is not None
    assert "test_mesh.py" in caught.value.python_line


def test_a_signal_before_its_data_has_drained_is_reported():
    kernel = rotate()
    hasty = kernel.source.replace("PipeBarrier<PIPE_ALL>();", "", 1)
    with pytest.raises(Fault, match="signals before its copy into `inbox` has drained"):
        al.Mesh(3).launch(kernel.with_source(hasty), ROWS)


def test_kernels_that_signal_can_share_a_file():
    other = rotate("no wait").source.replace(f"void {rotate().name}(", "void other(")
    assert_valid_cxx(rotate().source + other)


def test_a_mesh_works_on_after_a_fault():
    mesh, windows = al.Mesh(3), [np.full(100, 7, "float32") for _ in ROWS]
    with pytest.raises(Fault):
        mesh.launch(rotate("no signal"), ROWS, windows={"inbox": windows})
    assert (np.array(windows) == 7).all()
    assert not mesh.bytes_sent.any()
    mesh.launch(rotate(), ROWS, windows={"inbox": windows})
    assert [window[0] for window in windows] == [2, 0, 1]


def test_a_mesh_kernel_cannot_be_called_alone():
    with pytest.raises(TypeError, match=r"al\.Mesh\(n\)\.launch"):
        rotate()(ROWS[0])


def test_a_wrong_argument_names_its_device():
    with pytest.raises(ValueError, match="on device 2"):
        al.Mesh(3).launch(rotate(), [*ROWS[:2], ROWS[2][:50]])


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"shape": (2, 0)}, ValueError),
        ({"shape": (1000, 1000)}, ValueError),
        ({"shape": 2.0}, TypeError),
        ({"shape": 2, "engine": "nccl"}, ValueError),
        ({"shape": 2, "target": "cuda"}, ValueError),
    ],
)
def test_a_mesh_that_cannot_exist_is_refused(options, error):
    with pytest.raises(error):
        al.Mesh(**options)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda X, inbox, x: T.copy(T.remote(inbox, 1), x), "cannot read it"),
        (lambda X, inbox, x: T.copy(x, T.remote(X, 1)), "`X` is not a window"),
        (lambda X, inbox, x: T.atomic_add(T.remote(inbox, 1), x), "not atomic"),
        (lambda X, inbox, x: T.print(inbox[0]), "only a T.copy"),
    ],
)
def test_what_no_signal_could_make_safe_is_refused(use, message):
    with pytest.raises(al.KernelError, match=message):

        @T.prim_func
        def main(X: T.Tensor((8,)), inbox: T.Window((8,))):
            with T.Kernel(1):
                x = T.alloc_shared((8,), "float32")
                use(X, inbox, x)

        al.compile(main)


def test_all_reduce_fused_with_rms_norm(rng):
    kernel = all_reduce_rms_norm.all_reduce_rms_norm(3, 200)
    shards = list(rng.standard_normal((3, 37, 200)).astype(ml_dtypes.bfloat16))
    weights = rng.standard_normal(200).astype(ml_dtypes.bfloat16)
    expected = all_reduce_rms_norm.reference(shards, weights, 1e-6)
    for result in al.Mesh(3).launch(kernel, shards, [weights] * 3, 1e-6):
        np.testing.assert_allclose(result.astype("float64"), expected, 2**-7)
    assert_valid_cxx(kernel.source)


@pytest.mark.parametrize("build", ["", "#define NDEBUG\n"])
def test_the_size_of_the_mesh_is_checked_in_a_release_build_too(build):
    kernel = all_reduce_rms_norm.all_reduce_rms_norm(3, 200)
    x = np.ones((6, 200), ml_dtypes.bfloat16)
    with pytest.raises(Fault) as caught:
        al.Mesh(2).launch(kernel.with_source(build + kernel.source), [x] * 2, [x[0]] * 2, 1e-6)
    assert caught.value.code == "assert"


def test_a_profile_has_the_waits_for_other_devices():
    profile = al.Mesh(3).profile(rotate(), ROWS)
    data, alone = profile.to_dict(), al.Mesh(1).profile(rotate(), ROWS[:1])
    assert (data["devices"], data["cores"], data["gm_bytes"]) == (3, 3, 3 * 4 * 400)
    # A greeting, a copy and a signal cross a link one after another, in 1 us each.
    assert profile.time_us - alone.time_us == pytest.approx(3, abs=0.3)
    assert "the links between devices" in set(profile.unmeasured) - set(alone.unmeasured)
    names = (x["args"]["name"] for x in profile.trace()["traceEvents"] if x["ph"] == "M")
    assert "device 2, core 0" in names and "3 cores of 3 devices" in profile.report()


def test_a_collective_can_be_profiled():
    mesh = al.Mesh(3)
    with mesh.profiling() as profiles:
        sums = al.collectives.all_reduce(mesh, ROWS)
    mesh.launch(rotate(), ROWS)
    np.testing.assert_array_equal(sums[0], sum(ROWS))
    assert [profile.to_dict()["devices"] for profile in profiles] == [3]
