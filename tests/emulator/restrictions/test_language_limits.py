"""C++ that the vendor's pages rule out: whole structs in memory, formats and call rules."""

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.running import fault_of, kernel, run

pytestmark = pytest.mark.filterwarnings("error")

PAIR = "struct Pair { int a; int b; };"
BY_FIELDS = """struct Pair { int a; int b;
    __callee__ Pair(const __gm__ Pair& other) { a = other.a; b = other.b; } };"""


def in_scalar_code(body, before=PAIR):
    return kernel("__gm__ int* X", f"{body}\nPipeBarrier<PIPE_ALL>();", before)


def in_a_thread(body, before=PAIR):
    function = f"{before}\n__simt_vf__ inline void f(__gm__ int* X) {{ {body} }}"
    return in_scalar_code("asc_vf_call<f>(dim3(1), X);", function)


def words():
    return np.int32([1, 2, 0, 0])


COPIES = [
    "Pair p = *(__gm__ Pair*)X; X[2] = p.a; X[3] = p.b;",
    "((__gm__ Pair*)X)[1] = Pair{1, 2};",
]


@pytest.mark.parametrize("copy", COPIES)
def test_a_whole_struct_is_not_copied_from_or_to_memory(copy):
    with pytest.raises(emulator.SourceError, match="field by field"):
        run(in_a_thread(copy), words())
    with pytest.warns(emulator.DeviceWarning, match="whole `Pair`"):
        run(in_scalar_code(copy), words())
    run(in_a_thread(copy), x := words(), ignore=["struct-copy"])
    assert list(x) == [1, 2, 1, 2]


@pytest.mark.parametrize(
    "text",
    [
        in_a_thread("__gm__ Pair* p = (__gm__ Pair*)X; p[1].a = p->a; p[1].b = p->b;"),
        in_a_thread(COPIES[0], BY_FIELDS),
        in_a_thread("Pair q = *(__gm__ Pair*)X; Pair p = q; X[2] = p.a; X[3] = p.b;", BY_FIELDS),
        in_a_thread("((__gm__ float2*)X)[1] = *(__gm__ float2*)X;"),
        in_scalar_code("GET_TILING_DATA_WITH_STRUCT(Pair, p, X); X[2] = p.a; X[3] = p.b;"),
    ],
)
def test_other_ways_to_copy_draw_no_report(text):
    run(text, x := words())
    assert list(x) == [1, 2, 1, 2]


@pytest.mark.parametrize("access", ["float2 v = *%s;", "*%s = make_float2(0, 0);"])
def test_a_short_vector_is_aligned_to_its_size(access):
    assert fault_of(in_a_thread(access % "(__gm__ float2*)(X + 1)"), words()).code == "misaligned"


@pytest.mark.parametrize("conversion", ["%5d", "%04x", "%c", "%hd", "%o"])
def test_printf_has_few_conversions(conversion, capsys):
    with pytest.warns(emulator.DeviceWarning, match=f"`{conversion}`"):
        run(in_scalar_code(f'printf("{conversion}", 65);'), words())
    capsys.readouterr()
    run(in_scalar_code('printf("%d %lu %llx %f %s%%\\n", 1, 2ul, 255ull, 0.5f, "a");'), words())
    assert capsys.readouterr().out == "1 2 ff 0.500000 a%\n" * 2


@pytest.mark.parametrize("name", ["printf", "PRINTF", "AscendC::printf"])
def test_a_thread_must_not_find_the_printf_of_the_scalar_unit(name):
    with pytest.warns(emulator.DeviceWarning, match="write `AscendC::Simt::printf`") as caught:
        run(in_a_thread(f'{name}("a");'), words())
    assert {each.message.code for each in caught} == {"scalar-print"}


def test_threads_have_a_printf_of_their_own(capsys):
    run(in_a_thread('AscendC::Simt::printf("%d ", X[0]); Simt::PRINTF("%d", X[1]);'), words())
    assert capsys.readouterr().out == "1 2" * 2
    with pytest.raises(emulator.SourceError, match="only in a SIMT vector function"):
        run(in_scalar_code('Simt::printf("a");'), words())


def test_a_shared_callee_calls_only_its_own_kind():
    chain = "%s inline int inner() { return 7; } __callee__ inline int outer() { return inner(); }"
    with pytest.raises(emulator.SourceError, match="must be `__callee__` too"):
        run(in_a_thread("X[0] = outer();", chain % "__simt_callee__"), words())
    run(in_a_thread("X[0] = outer();", chain % "__callee__"), x := words())
    assert x[0] == 7
