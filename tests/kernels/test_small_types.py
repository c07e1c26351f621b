"""fp4, int4, e8m0 and hifloat8 in plain loops, casts and copies, on every unit."""

import ml_dtypes
import numpy as np
import pytest

import ascend_lang as al
from ascend_lang.testing import decode, encode
from tests.cxx.syntax import assert_valid_cxx
from tests.kernels.cases import UNITS, func, kernel, on_tiles, same
from tests.tir_passes.simd.select.harness import assert_same

FP4, E8M0 = "float4_e2m1fn", "float8_e8m0fnu"
PAIRS = [FP4, "int4"]
SMALL = [*PAIRS, E8M0, "hifloat8"]
CODES = np.arange(256, dtype="uint8")


def loop(unit, *extents):
    return f"T.{'grid' if unit == 'scalar' else 'Parallel'}{extents}"


def edges(dtype):
    """Every value, every tie and its neighbours, and what is out of range."""
    values = np.unique(decode(CODES, dtype).astype(float))
    values = values[np.isfinite(values)]
    ties = np.float32((values[1:] + values[:-1]) / 2)
    special = np.float32([np.nan, np.inf, -np.inf, -0.0, 1e-45, -1e-30, 3e38, -9, 40960])
    found = np.concatenate(
        [values, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), special]
    )
    return np.resize(found.astype("float32"), -(-found.size // 2) * 2)


def test_the_twins_agree_with_ml_dtypes_and_the_vendors_pages():
    x = np.abs(al.testing.random(512)) * 3
    for dtype in (FP4, E8M0):
        same(decode(encode(x, dtype), dtype), x.astype(getattr(ml_dtypes, dtype)).astype("float32"))
    same(encode([1, -2, 23, -8], "int4"), [0xE1, 0x87])
    same(encode([np.nan, 7.9, -1.9, -30], "int4"), [0x70, 0x8F])
    same(encode([0, -2, np.inf, np.nan], E8M0).view("uint8"), [0, 128, 254, 255])
    hifloat8 = {0x2E: 14, 0x6E: 32768, 0xEF: -np.inf, 0x80: np.nan, 0x01: 2.0**-22, 0x08: 1}
    same(decode(np.uint8(list(hifloat8)), "hifloat8"), list(hifloat8.values()))
    same(encode([1.0625, -1.0625, 1e9, 2.0**-23, -1e-9], "hifloat8"), [9, 0x89, 0x6E, 1, 0])


@pytest.mark.parametrize("dtype", SMALL)
@pytest.mark.parametrize("unit", UNITS)
def test_stores_loads_and_casts(unit, dtype):
    x = edges(dtype)
    n, count = len(x), decode(CODES, dtype).size
    region = {"scalar": "if True", "simd": "with T.SimdVF()", "simt": "with T.SimtVF(64)"}[unit]
    body = f"""
        x, rounded = T.alloc_shared({n}, "float32"), T.alloc_shared({n}, "float32")
        codes, values = T.alloc_shared({count}, "{dtype}"), T.alloc_shared({count}, "float32")
        q = T.alloc_shared({n}, "{dtype}")
        T.copy(X, x)
        T.copy(Codes, codes)
        {region}:
            for j in {loop(unit, n)}:
                q[j] = x[j]
                rounded[j] = T.cast(x[j], "{dtype}")
            for j in {loop(unit, count)}:
                values[j] = codes[j]
        T.copy(q, Q)
        T.copy(rounded, Rounded)
        T.copy(values, Values)
    """
    tensors = f"X: T.Tensor({n}), Codes: T.Tensor({count}, '{dtype}'), Q: T.Tensor({n}, '{dtype}')"
    compiled = kernel(
        f"{tensors}, Rounded: T.Tensor({n}), Values: T.Tensor({count})", body, [2, 3, 4]
    )
    q, rounded, values = compiled(x, CODES)
    same(q.view("uint8"), encode(x, dtype).view("uint8"))
    assert_same(rounded, decode(q, dtype).astype("float32"))
    assert_same(values, decode(CODES, dtype).astype("float32"))
    assert_valid_cxx(compiled.source)


PATTERNS = {
    "rows": ("i, j", (6, 40), "y[i, j] = x[i, j]"),
    "transposed": ("j, i", (40, 6), "y[i, j] = x[i, j]"),
    "reversed": ("i, j", (6, 40), "y[i, 39 - j] = x[i, j]"),
    "odd start": ("i, j", (6, 37), "y[i, j + 1] = x[i, j]"),
    "odd length": ("i, j", (6, 37), "y[i, j] = x[i, j]"),
    "run-time slice": ("i, j", (6, "n"), "y[i, j + n] = x[i, j]"),
    "run-time length": ("i, j", (6, "n"), "y[i, j] = x[i, j]"),
    "strided": ("i, j", (6, 13), "y[i, 3 * j] = x[i, j]"),
    "by hand": ("i, j", (6, 20), "y[i, 2 * j + 1] = x[i, j]; y[i, 2 * j] = x[i, j + 1]"),
    "flat": ("k,", (240,), "y[k // 40, k % 40] = x[k // 40, k % 40]"),
    "swapped": ("i, j", (6, 40), "y[i, j ^ 1] = x[i, j]"),
    "groups": ("i, g, j", (6, 4, 10), "y[i, g * 10 + j] = x[i, j] + g - 3"),
    "branch": ("i, j", (6, 40), "\n if x[i, j] > 0: y[i, j] = 1\n else: y[i, j] = x[i, j]"),
    "condition": ("i, j", (6, 40), "\n if x[i, j] > 0: y[i, j] = x[i, j]"),
    "update": ("i, j", (6, 40), "y[i, j] = x[i, j]; y[i, j] = y[i, j] // 2 + 1"),
}


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("unit", UNITS)
def test_patterns_of_4_bit_stores(unit, pattern):
    names, extents, statement = PATTERNS[pattern]
    x = al.testing.random((6, 40), "int8", low=-4, high=4)
    dtype = PAIRS[len(pattern) % 2]
    text = f"for {names.rstrip(',')} in {loop(unit, *extents)}: {statement}".replace("'", "")
    got = on_tiles(x, dtype, text, unit, ", n: T.int32")(x, 13)
    expected = np.zeros_like(x)
    plain = f"for {names} in np.ndindex{extents}: {statement}".replace("'", "")
    exec(plain, {"np": np, "x": x, "y": expected, "n": 13})
    same(decode(got, dtype), decode(encode(expected, dtype), dtype))


@pytest.mark.parametrize("dtype", SMALL)
def test_copies_convert_clip_and_fill(dtype):
    body = f"""
        x, q = T.alloc_shared((4, 96), "bfloat16"), T.alloc_shared((4, 96), "{dtype}")
        moved = T.alloc_shared((4, 96), "{dtype}")
        for t in T.Pipelined(T.ceildiv(rows, 4), num_stages=2):
            T.copy(X[t * 4, 0], q)
            T.fill(q[:, 10:14], 2)
            T.copy(q, moved)
            T.copy(moved, x)
            T.copy(x, Q[t * 4, 0])
            T.copy(moved, Y[t * 4, 0])
    """
    tensors = (
        f"X: T.Tensor((rows, 96)), Q: T.Tensor((rows, 96), '{dtype}'), Y: T.Tensor((rows, 96))"
    )
    x = al.testing.random((7, 96))
    q, y = kernel(tensors, body, [1, 2], rows=al.language.dynamic("rows"))(x)
    x[:, 10:14] = 2
    same(q.view("uint8"), encode(x, dtype).view("uint8"))
    same(y, decode(q, dtype))


@pytest.mark.parametrize("dtype", SMALL)
@pytest.mark.parametrize("unit", ["scalar", "simt"])
def test_tensors_are_reached_directly(unit, dtype):
    body = f"for i, j in {loop(unit, 3, 'n')}: Y[i, j] = X[i, n - 1 - j] * 2".replace("'", "")
    body = body if unit == "scalar" else f"with T.SimtVF(32):\n    {body}"
    tensors = f"X: T.Tensor((3, n), '{dtype}'), Y: T.Tensor((3, n), '{dtype}')"
    x = al.testing.random((3, 50), dtype)
    compiled = kernel(tensors, body, 1, n=al.language.dynamic("n"))
    same(compiled(x).view("uint8"), encode(decode(x, dtype)[:, ::-1] * 2, dtype).view("uint8"))
    assert_valid_cxx(compiled.source)


@pytest.mark.parametrize("dtype", [FP4, "hifloat8"])
def test_fragments_and_variables(dtype):
    body = f"""
        with T.SimtVF(64):
            x, q = T.alloc_fragment((4, 64), "float32"), T.alloc_fragment((4, 64), "{dtype}")
            T.copy(X, x)
            for i, j in T.Parallel(4, 64):
                held = T.alloc_var("hifloat8", x[i, j])
                q[i, j] = held
            T.copy(q, Q)
    """
    x = al.testing.random((4, 64))
    q = kernel(f"X: T.Tensor((4, 64)), Q: T.Tensor((4, 64), '{dtype}')", body, 1)(x)
    same(q, encode(decode(encode(x, "hifloat8"), "hifloat8"), dtype))


@pytest.mark.parametrize("unit", ["scalar", "simt"])
def test_stores_to_a_tensor_under_a_condition(unit):
    body = f"for j in {loop(unit, 16)}:\n  if first <= j < 8: Q[j] = j"
    body = body if unit == "scalar" else f"with T.SimtVF(32):\n {body}"
    compiled = kernel("Q: T.Tensor(8, 'int4'), first: T.int32", body)
    compiled(q := np.full(4, 255, "uint8"), 3)
    same(decode(q, "int4"), [-1, -1, -1, 3, 4, 5, 6, 7])
    same(decode(kernel("Q: T.Tensor(8, 'int4'), first: T.int32", body, 0)(0), "int4"), range(8))


def test_a_threads_own_array_is_converted():
    body = """
        with T.SimtVF(4):
            row, own = T.get_thread_binding(), T.alloc_local(8, "float32")
            T.copy(X[row, :], own)
            T.copy(own, Q[row, :])
    """
    x = al.testing.random((4, 8)) * 4
    same(kernel("X: T.Tensor((4, 8)), Q: T.Tensor((4, 8), 'int4')", body, 1)(x), encode(x, "int4"))


def test_a_loop_reads_its_extent_once():
    body = "for j in range(N[0]):\n    Q[j] = 1\n    N[0] = 0"
    q = np.zeros(3, "uint8")
    kernel("N: T.Tensor(1, 'int32'), Q: T.Tensor(6, 'int4')", body)(np.int32([3]), q)
    same(q, [0x11, 0x01, 0])


def test_a_new_tile_takes_single_values():
    body = """
        q = T.alloc_shared(4, "int4")
        for k in range(4):
            q[Order[k]] = k - 2
        T.copy(q, Q)
    """
    q = kernel("Order: T.Tensor(4, 'int32'), Q: T.Tensor(4, 'int4')", body, 1)(
        np.int32([2, 0, 3, 1])
    )
    same(decode(q, "int4"), [-1, 1, -2, 0])


@pytest.mark.parametrize("dtype", [E8M0, "hifloat8"])
@pytest.mark.parametrize("unit", UNITS)
def test_8_bit_codes_can_be_reinterpreted(unit, dtype):
    text = f"""
        for j in {loop(unit, 256)}:
            y[j] = T.reinterpret(T.reinterpret(x[j], '{dtype}'), 'uint8')
            y[j] += T.reinterpret(T.cast(1, '{dtype}'), 'uint8')
    """
    same(on_tiles(CODES, "uint8", text, unit)(CODES), CODES + encode(1, dtype).view("uint8"))


@pytest.mark.parametrize("dtype", PAIRS)
def test_an_input_may_have_a_byte_for_each_value(dtype):
    body = "y = T.alloc_shared(8, 'float32')\nT.copy(X, y)\nT.copy(y, Y)\nT.copy(X, Q)"
    compiled = kernel(
        f"X: T.Tensor(8, '{dtype}'), Y: T.Tensor(8), Q: T.Tensor(8, '{dtype}')", body, [1, 2]
    )
    x = np.arange(-4, 4).astype(getattr(ml_dtypes, dtype))
    y, q = compiled(x)
    same(y, np.arange(-4, 4))
    same(q, encode(x, dtype))
    with pytest.raises(TypeError, match="two values a byte"):
        compiled(x, Q=x.copy())


@pytest.mark.torch
@pytest.mark.parametrize("dtype", SMALL)
def test_torch_tensors(dtype):
    torch = pytest.importorskip("torch")
    tensors = f"X: T.Tensor(8), Q: T.Tensor(8, '{dtype}')"
    x = torch.tensor([1.0, 2, 4, 1, 4, 4, 2, 1])
    q = kernel(tensors, "x = T.alloc_shared(8, 'float32')\nT.copy(X, x)\nT.copy(x, Q)", 1)(x)
    assert q.dtype == {FP4: torch.float4_e2m1fn_x2, E8M0: torch.float8_e8m0fnu}.get(
        dtype, torch.uint8
    )
    same(decode(q, dtype), x)
    same(kernel(tensors, "for j in range(8): X[j] = Q[j]", 0)(q), x)


def test_the_text_addresses_4_bit_tensors_as_bytes():
    """The vendor's tensors of fp4 would count these offsets in half bytes."""
    body = (
        f"q = T.alloc_shared((2, 64), '{FP4}')\nT.copy(Q[1, :], q[1, :])\nT.copy(q[1, :], Q[0, :])"
    )
    assert "Tensor<fp4x2" not in kernel(f"Q: T.Tensor((2, 64), '{FP4}')", body).source


def test_a_wrong_argument_is_told_how_pairs_are_passed():
    compiled = kernel("X: T.Tensor(8, 'int4'), Y: T.Tensor(8, 'int4')", "T.copy(X, Y)", 1)
    with pytest.raises(TypeError, match=r"al\.testing\.encode"):
        compiled(np.ones(8, "float32"))
    with pytest.raises(ValueError, match="a byte holds two values"):
        compiled(np.ones(8, "uint8"))
    same(decode(compiled(encode(np.ones(8), "int4")), "int4"), [1] * 8)


def test_a_copy_cannot_start_inside_a_byte():
    body = "q = T.alloc_shared(4, 'int4')\nT.copy(X[start], q)\nT.copy(q, Y)"
    compiled = kernel("X: T.Tensor(8, 'int4'), Y: T.Tensor(4, 'int4'), start: T.int32", body, 1)
    same(compiled(CODES[:4], 2), [1, 2])
    with pytest.raises(al.emulator.Fault, match="comes in pairs"):
        compiled(CODES[:4], 3)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("with T.SimtVF(8): q[T.get_thread_binding()] = 1", "half a byte"),
        ("for j in T.Parallel(8): q[T.int32(x[j])] = 1", "not independent"),
        ("T.reduce_sum(q, x[:1])", "cannot compute in int4"),
        ("T.copy(Q, x, pad_value=0)", "copy to a tile of int4 first"),
        ("T.copy(x[:3], q[:3]); T.copy(q[1:3], Q[:2])", "must be even"),
        ("v = T.alloc_var('int4')", "wider variable"),
        ("x[0] = T.reinterpret(T.uint8(3), 'int4')", "T.view"),
    ],
)
def test_refusals(body, message):
    tiles = "q, x = T.alloc_shared(8, 'int4'), T.alloc_shared(8, 'float32')"
    with pytest.raises(al.KernelError, match=message):
        al.compile(func("Q: T.Tensor(8, 'int4')", f"{tiles}\n{body}"))
