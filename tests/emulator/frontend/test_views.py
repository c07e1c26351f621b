"""C++ that g++ cannot confirm, since it needs address spaces or vector code."""

import pytest

from ascend_lang import emulator
from tests.emulator.frontend.harness import results

pytestmark = pytest.mark.parametrize("mode", ["fast", "reference"])


def test_a_tensor_is_seen_as_one_of_another_type(mode):
    move = "__aicore__ void skip(LocalTensor<uint16_t>& t) { t = t[2]; }"
    body = """LocalTensor<int32_t> t(TPosition::VECCALC, 0, 8); t.SetValue(1, 0x50006);
        skip((LocalTensor<uint16_t>&)t); put(t.GetValue(0));
        put(((LocalTensor<uint16_t>&)t).GetValue(1));"""
    assert results(body, move, mode=mode) == [0x50006, 5]


def vector_results(statements, mode):
    """Runs statements on `p`, which points to 128 numbers. Gives the first of each register."""
    function = f"""__simd_vf__ inline void f(__ubuf__ int32_t* p) {{
        Reg::RegTensor<int32_t> r; Reg::MaskReg all = Reg::CreateMask<int32_t>(); {statements} }}"""
    body = """__ubuf__ int32_t data[128]; asc_vf_call<f>(data); PipeBarrier<PIPE_ALL>();
        put(data[0]); put(data[64]);"""
    return results(body, function, mode=mode)


def test_an_integer_is_advanced_as_a_pointer(mode):
    statements = """uint64_t address = (uint64_t)p;
        for (uint16_t i = 0; i < 2; ++i) {
            Reg::Duplicate(r, int32_t(i + 7));
            Reg::StoreAlign<int32_t, Reg::PostLiteral::POST_MODE_UPDATE>(
                (__ubuf__ int32_t*&)address, r, 64, all);
        }"""
    assert vector_results(statements, mode) == [7, 8]


def test_a_lambda_captures_registers(mode):
    statements = """auto step = [&](int n) {
            Reg::Adds(r, r, 3, all); Reg::StoreAlign(p + n, r, all); };
        Reg::Duplicate(r, 1); step(0); step(64);"""
    assert vector_results(statements, mode) == [4, 7]


def test_a_method_is_a_vector_function(mode):
    declarations = """struct Filler { int32_t base = 40;
        __simd_vf__ inline void fill(__ubuf__ int32_t* p, int32_t n) {
            Reg::RegTensor<int32_t> r; Reg::MaskReg all = Reg::CreateMask<int32_t>();
            Reg::Duplicate(r, base + n); Reg::StoreAlign(p, r, all); } };"""
    body = """__ubuf__ int32_t data[64]; Filler f; f.fill(data, 2 * one); PipeBarrier<PIPE_ALL>();
        put(data[63]);"""
    assert results(body, declarations, mode=mode) == [42]


def test_threads_run_lambdas_packs_and_derived_classes(mode):
    function = """template <class D> struct Base {
        __simt_callee__ int run() { return static_cast<D*>(this)->own; } };
    struct Leaf : Base<Leaf> { int own; };
    template <class... A> __simt_callee__ int sum(A... a) { return (a + ...); }
    __simt_vf__ inline void f(__ubuf__ int32_t* p) {
        Leaf leaf; leaf.own = threadIdx.x; int total = 10;
        auto add = [&](int n) { total += n; };
        add(sum(leaf.run(), 100)); p[threadIdx.x] = total; }"""
    body = """__ubuf__ int32_t data[8]; asc_vf_call<f>(dim3(2), data); PipeBarrier<PIPE_ALL>();
        put(data[0]); put(data[1]);"""
    assert results(body, function, mode=mode) == [110, 111]


def test_a_word_of_an_unwritten_field_is_undefined(mode):
    body = "S s; s.a = 1; put(((uint32_t*)&s)[0]); put(((uint32_t*)&s)[2]);"
    with pytest.raises(emulator.Fault) as caught:
        results(body, "struct S { int32_t a; int64_t b; };", mode=mode)
    assert caught.value.code == "uninitialized"


def test_a_deduced_vendor_struct_and_the_vendors_traits(mode):
    body = """DataCopyPadExtParams pad{false, 0, 0, half(2)}; put(sizeof(pad.paddingValue));
        put(Std::is_floating_point_v<half>); put(std::is_floating_point_v<half>);
        put(std::is_same_v<float, complex64>); put(SupportType<half, float, half>());"""
    assert results(body, mode=mode) == [2, 1, 0, 0, 1]
