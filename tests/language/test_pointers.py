"""`T.ptr` and `T.make_tensor`: tensors that a kernel finds by their addresses."""

import pickle

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from tests.cxx.syntax import assert_valid_cxx
from tests.kernels.cases import kernel, same

N = T.dynamic("n")


@T.prim_func
def scale_each(Table: T.Tensor((N, 2), T.ptr), Rows: T.Tensor((N,), "int32")):
    with T.Kernel(N) as core:
        source = T.make_tensor(Table[core, 0], (Rows[core], 5), "float16")
        target = T.make_tensor(Table[core, 1], (Rows[core], 5), "float32")
        x, y = T.alloc_shared((4, 5), "float16"), T.alloc_shared((4, 5), "float32")
        for t in T.Pipelined(T.ceildiv(source.shape[0], 4), num_stages=2):
            T.copy(source[t * 4, 0], x)
            for i, j in T.Parallel(4, 5):
                y[i, j] = x[i, j] * 2
            T.copy(y, target[t * 4, 0])


@pytest.fixture(scope="module")
def scaling():
    return al.compile(scale_each)


def ragged(rows):
    sources = [al.testing.random((n, 5), "float16", seed=n) for n in rows]
    return [[x, np.zeros(x.shape, "float32")] for x in sources], np.array(rows, "int32")


@pytest.mark.parametrize("mode", ["fast", "reference"])
@pytest.mark.parametrize("as_numbers", [False, True])
def test_a_table_takes_tensors_or_their_addresses(scaling, as_numbers, mode):
    pairs, rows = ragged([9, 0, 1, 4])
    table = np.array([[x.ctypes.data for x in pair] for pair in pairs]) if as_numbers else pairs
    pickle.loads(pickle.dumps(scaling))(table, rows, mode=mode)
    for source, target in pairs:
        same(target, source * 2)


def test_the_text_is_valid_cxx(scaling):
    assert_valid_cxx(scaling.source)


def test_torch_tensors_are_found_by_their_addresses(scaling):
    torch = pytest.importorskip("torch")
    sources, pool = torch.ones(2, 3, 5).half(), torch.zeros(2, 3, 5)
    table = torch.tensor([[x.data_ptr(), y.data_ptr()] for x, y in zip(sources, pool, strict=True)])
    scaling(table, torch.tensor([3, 2]).int())
    assert pool[:, :, 0].tolist() == [[2, 2, 2], [2, 2, 0]] and pool._version
    with pytest.raises(TypeError, match="cannot be a PyTorch operator"):
        scaling.torch_op("test::scale_each")


def test_addresses_may_lie_inside_one_array(scaling):
    source, pool = np.ones((3, 5), "float16"), np.zeros((7, 5), "float32")
    table = np.array([[source.ctypes.data, pool[at:].ctypes.data] for at in (0, 4)])
    scaling(table, np.array([3, 3], "int32"))
    same(pool[:, 0], [2, 2, 2, 0, 2, 2, 2])


def test_bad_addresses_are_faults_that_change_nothing(scaling):
    pairs, rows = ragged([4, 4])
    with pytest.raises(al.emulator.Fault, match=r"out-of-bounds(.|\n)*Table\[1\]\[0\]"):
        scaling(pairs, rows + np.array([0, 1], "int32"))
    with pytest.raises(al.emulator.Fault, match="out-of-bounds"):
        scaling([pairs[0], [None, 8]], rows)
    with pytest.raises(al.emulator.Fault, match="race"):
        scaling([pairs[0], pairs[0]], rows)
    assert not pairs[0][1].any()


def test_bad_tables_are_refused(scaling):
    (pair,), rows = ragged([4])
    pair[1].flags.writeable = False
    for table, words in [
        ([pair], "read-only"),
        ([[pair[0].T, pair[1]]], r"`Table\[0\]\[0\]` must be contiguous"),
        (pair, "2 deep"),
        ([[pair[0], "text"]], "must be a numpy array"),
        (np.zeros((1, 2), "int32"), "must be int64"),
    ]:
        with pytest.raises((TypeError, ValueError), match=words):
            scaling(table, rows)
    with pytest.raises(TypeError, match="on a mesh"):
        al.Mesh(1).launch(scaling, [np.zeros((1, 2), "int64")], [rows])
    with pytest.raises(Exception, match="cannot be tuned"):
        al.autotune(lambda: scaling, [{}], [pair], rows)


def test_a_pointer_parameter_with_strides_and_an_offset():
    @T.prim_func
    def main(p: T.ptr, Y: T.Tensor((2, 3), "int32"), pitch: T.int32):
        X = T.make_tensor(p + 4, (2, 3), "int32", strides=(pitch, 1))
        with T.Kernel(1):
            T.copy(X, Y)
            Y[0, 0] = X[-1, -1]

    k, x = al.compile(main, out_idx=1), np.arange(10, dtype="int32")
    for argument in (x, x.ctypes.data):
        same(k(argument, 5), [[8, 2, 3], [6, 7, 8]])


def test_what_one_pointer_writes_the_next_reads():
    body = """
        x = T.alloc_shared((8,), "int32")
        for t in T.Pipelined(3, num_stages=2):
            T.copy(T.make_tensor(P[t], 8, "int32"), x)
            for j in T.Parallel(8):
                x[j] += 1
            T.copy(x, T.make_tensor(P[t + 1], 8, "int32"))
        last = T.make_tensor(P[3], 8, "int32")
        last[0] = last[1] * 10
    """
    arrays = [np.zeros(8, "int32") for _ in range(4)]
    kernel("P: T.Tensor(4, T.ptr)", body)(arrays)
    same(arrays[3], [30, *[3] * 7])


@pytest.mark.parametrize(
    "work", ["T.copy(a, b)", "for i, j in T.Parallel(3, 3): b[i, j] = a[j, i]"]
)
@pytest.mark.parametrize("region", ["if True", "with T.SimtVF(32)"])
def test_threads_and_copies_between_two_addresses(region, work):
    made = "a, b = T.make_tensor(P[core, 0], (3, 3), 'int8'), T.make_tensor(P[core, 1], (3, 3))"
    body = f"{region}:\n    {made}\n    {work}"
    if "Parallel" in work and region == "if True":
        body = f"{made}\nwith T.SimtVF(32):\n    {work}"
    a = al.testing.random((3, 3), "int8")
    pairs = [[a + a.T * at, np.zeros((3, 3), "float32")] for at in range(2)]
    kernel("P: T.Tensor((2, 2), T.ptr)", body, blocks=2)(pairs)
    for source, target in pairs:
        same(target, source.T if "Parallel" in work else source)


def test_pairs_of_four_bits_at_an_address_index_a_constant():
    body = """
        x, y = T.alloc_shared(8, "int4"), T.alloc_shared(8, "float32")
        T.copy(T.make_tensor(p, 8, "int4"), x)
        for j in T.Parallel(8):
            y[j] = T.constant(range(0, 80, 10))[T.int32(x[j])]
        T.copy(y, Y)
    """
    codes = np.array([0x10, 0x32, 0x77, 0x05], "uint8")
    same(kernel("p: T.ptr, Y: T.Tensor(8)", body, 1)(codes), [0, 10, 20, 30, 70, 70, 50, 0])


def test_a_promise_lets_copies_between_addresses_overlap():
    body = """
        x = T.alloc_shared(2048, "int32")
        for t in T.Pipelined(8, num_stages=3):
            source, target = (T.make_tensor(P[t, side], 2048, "int32") for side in range(2))
            promise(target)
            T.copy(source, x)
            T.copy(x, target)
    """
    pairs = [[np.full(2048, t, "int32"), np.zeros(2048, "int32")] for t in range(8)]
    ordered, promised = (
        kernel("P: T.Tensor((8, 2), T.ptr)", body, promise=each).profile(pairs).time_us
        for each in (id, T.assume_no_conflict)
    )
    assert promised < ordered and all((a == b).all() for a, b in pairs)


def test_an_eager_function_takes_a_size_from_a_list():
    @al.jit
    def firsts(P):
        n = T.const("n")
        P: T.Tensor[(n,), T.ptr]
        Y = T.empty((n,), "float32")
        with T.Kernel(n) as core:
            Y[core] = T.make_tensor(P[core], 1)[0]
        return Y

    same(firsts([np.full(1, at, "float32") for at in range(3)]), [0, 1, 2])


@pytest.mark.parametrize(
    ("parameters", "body", "words"),
    [
        ("P: T.Tensor(2, 'int64')", "T.make_tensor(P[0], 4)", "from a T.ptr parameter"),
        ("p: T.ptr", "T.make_tensor(core, 4)", "from a T.ptr parameter"),
        ("p: T.ptr", "for j in T.Parallel(4): T.make_tensor(p, 4)", "cannot be in"),
        ("p: T.ptr", "T.reshape(T.make_tensor(p, 4), (2, 2))", "another tensor"),
    ],
)
def test_refusals(parameters, body, words):
    with pytest.raises(al.KernelError, match=words):
        kernel(parameters, body)
