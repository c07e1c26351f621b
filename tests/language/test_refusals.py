"""Wrong kernels get a `KernelError` that names the cause and the line."""

import pytest

import ascend_lang as al
import ascend_lang.language as T
from tests.language.refusals import kernel_running, refused


def ub(shape, dtype="float32"):
    return T.alloc_shared(shape, dtype)


@pytest.mark.parametrize(
    ("action", "code", "words"),
    [
        (lambda X, x: T.reduce_sum(x, ub(8)), "shape-mismatch", "gives (4,) or (4, 1)"),
        (lambda X, x: T.reduce_sum(x, ub((1, 4))), "shape-mismatch", "has shape (1, 4)"),
        (lambda X, x: T.reduce_bitor(x, ub(4)), "type-mismatch", "`x` is float32"),
        (lambda X, x: T.reduce_max(x, ub(4), dim=2), "bad-argument", "dim=2 is out of range"),
        (lambda X, x: T.reduce_max(x, ub(4), batch=0), "bad-argument", "at least 1"),
        (lambda X, x: T.reduce(x, ub(4), "prod", 1, True), "bad-argument", "'prod'"),
        (lambda X, x: T.reduce_min(x, ub(4), annotations={"nan": 1}), "bad-argument", "'nan'"),
        (lambda X, x: T.reduce_sum(X, ub(4)), "misplaced", "`X` is in GM"),
        (lambda X, x: T.reduce_sum(x, T.alloc_fragment(4, "float32")), "misplaced", "fragment"),
        (lambda X, x: T.reduce_sum(ub((2, 4, 4))[0], ub(4), 1), "bad-argument", "may mean axis"),
        (lambda X, x: T.reduce_sum(x[:, 4:12], ub(4)), "out-of-range", "4:12 is outside axis 1"),
        (lambda X, x: T.reduce_sum(x[:, 5:5], ub(4)), "out-of-range", "is empty"),
        (lambda X, x: T.clear(x[:, :-9]), "out-of-range", "index -9 is outside"),
        (lambda X, x: T.clear(x[4]), "out-of-range", "index 4 is outside axis 0"),
        (lambda X, x: T.clear(x[:, ::2]), "unsupported", "has a step"),
        (lambda X, x: T.clear(x[0, 0, 0]), "shape-mismatch", "given 3 indices"),
        (lambda X, x: T.clear(x[0.5]), "type-mismatch", "must be an integer"),
        (lambda X, x: T.cumsum(x, ub((8, 4))), "shape-mismatch", "(8, 4)"),
        (lambda X, x: T.copy(x[:2], ub((4, 8))), "shape-mismatch", "has shape (2, 8)"),
        (lambda X, x: T.copy(x, ub((4, 8))[1, 0]), "out-of-range", "1:5 is outside"),
        (lambda X, x: T.copy(X, x), "misplaced", "T.SimdVF cannot reach"),
        (lambda X, x: T.copy(x, x, pad_value=0), "bad-argument", "only for a load"),
        (lambda X, x: T.copy(x, x, transpose=True), "unsupported", "`transpose`"),
        (lambda X, x: T.fill(x, X[0, 0]), "misplaced", "`X` is in GM"),
        (lambda X, x: T.view(x, (4, 9)), "shape-mismatch", "not the size of"),
        (lambda X, x: ub((4, 0)), "bad-argument", "at least 1"),
        (lambda X, x: ub((1 << 20, 1 << 20)), "ub-overflow", "far larger"),
        (lambda X, x: ub(T.dynamic("n")), "not-constant", "known while parsing"),
        (lambda X, x: T.fill(x, T.dynamic("n")), "unknown-name", "in no tensor's shape"),
        (lambda X, x: x + 1, "unsupported", "operators work on single elements"),
        (lambda X, x: T.SimdVF(), "misplaced", "belongs after `with`"),
        (lambda X, x: list(T.Parallel(4)), "misplaced", "@T.macro"),
    ],
)
def test_tile_operations(action, code, words):
    @T.macro
    def body(X, x, y):
        with T.SimdVF():
            action(X, x)

    with refused(code, "action(X, x)", words):
        kernel_running(body)


def test_a_macro_that_returns_nothing():
    @T.macro
    def nothing(value):
        pass

    @T.macro
    def body(X, x, y):
        y[0, 0] = nothing(x[0, 0])

    with refused("type-mismatch", "nothing(x[0, 0])", "`return`"):
        kernel_running(body)


def test_an_error_in_a_macro_shows_the_call_too():
    @T.macro
    def body(X, x, y):
        T.clear(z)  # noqa: F821

    with pytest.raises(al.KernelError, match=r"(?s)`z` is not defined.*body\(X.*T.clear\(z\)"):
        kernel_running(body)


def test_two_live_tiles_overflow_the_ub():
    with refused("ub-overflow", "T.alloc_shared(shape, dtype)", "x", "y", "248 KiB"):
        kernel_running(lambda X, x, y: T.copy(x[0], y[1]), (16, 4096))


def test_loops_that_are_sure_to_leave_a_buffer():
    @T.macro
    def slices(X, x, y):
        for k in range(3):
            T.copy(x[0, :3], y[0, k * 3 : k * 3 + 3])

    @T.macro
    def elements(X, x, y):
        for i, j in T.Parallel(4, 8):
            y[i, j] = x[i, j - 1]

    with refused("out-of-range", "T.copy(x[0, :3]", "reaches 8 on axis 1 of `y`"):
        kernel_running(slices)
    with refused("out-of-range", "x[i, j - 1]", "reaches -1"):
        kernel_running(elements)


@T.macro
def nested_regions(X, x, y):
    for _ in T.Parallel(4):
        with T.SimdVF():
            pass


@T.macro
def tile_op_in_parallel(X, x, y):
    for i in T.Parallel(4):
        T.copy(x[i], y[i])


@T.macro
def while_in_simd(X, x, y):
    with T.SimdVF():
        while x[0, 0] < 1:
            x[0, 0] += 1


@T.macro
def writes_outer_variable(X, x, y):
    count = T.alloc_var("int32", 0)
    with T.SimdVF():
        count += 1


@T.macro
def breaks_parallel(X, x, y):
    for _ in T.Parallel(4):
        break


@T.macro
def assigns_slice(X, x, y):
    y[0] = 1


@T.macro
def defines_function(X, x, y):
    def helper():
        pass


@T.macro
def never_ends(X, x, y):
    k = 0
    while k >= 0:
        k += 1


@T.macro
def recurses(X, x, y):
    recurses(X, x, y)


@T.macro
def asserts(X, x, y):
    assert x.shape[1] % 16 == 0, "whole blocks only"


@pytest.mark.parametrize(
    ("body", "code", "line", "words"),
    [
        (nested_regions, "misplaced", "with T.SimdVF()", "inside another"),
        (tile_op_in_parallel, "misplaced", "T.copy(x[i]", "use `range`"),
        (while_in_simd, "unsupported", "while x[0, 0]", "no `while`"),
        (writes_outer_variable, "misplaced", "count += 1", "may only read"),
        (breaks_parallel, "misplaced", "break", "ordered loop"),
        (assigns_slice, "unsupported", "y[0] = 1", "T.fill"),
        (defines_function, "unsupported", "def helper", "`def`"),
        (never_ends, "too-large", "k += 1", "20000 statements"),
        (recurses, "too-large", "recurses(X, x, y)", "too deep"),
        (asserts, "assertion", "assert x.shape", "whole blocks only"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_statements(body, code, line, words):
    with refused(code, line, words):
        kernel_running(body)


def test_the_shape_of_a_kernel():
    with refused("misplaced", "def without_launch", "no `with T.Kernel"):

        @T.prim_func
        def without_launch(X: T.Tensor(4)):
            pass

    with refused("misplaced", "X[0] = 1", "inside `with T.Kernel"):

        @T.prim_func
        def after_launch(X: T.Tensor(4)):
            with T.Kernel(1):
                pass
            X[0] = 1

    with refused("bad-argument", "T.Kernel(300, 300)", "65535 blocks, not 90000"):

        @T.prim_func
        def two_axes(X: T.Tensor(4)):
            with T.Kernel(300, 300):
                pass

    with refused("bad-argument", "def bare(X)", "`X` has no annotation"):

        @T.prim_func
        def bare(X):
            pass
