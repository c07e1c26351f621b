"""Each error says whether the text is invalid or just not emulated, and points at the cause."""

import pytest

from ascend_lang import emulator
from tests.emulator.frontend.harness import kernel, refusal


def simd(body, parameters="__ubuf__ float* p"):
    return f"__simd_vf__ inline void f({parameters}) {{ {body} }}"


# `@` marks the column that the error must give.
INVALID = [
    ("int a = @b;", "", "`b` is not declared"),
    ("int count = 0; @cuont = 1;", "", "did you mean `count`"),
    ("@late();", "", "not declared"),
    ("int a = @1\nint b;", "", "expected `;`"),
    ("int a; int @a;", "", "already declared"),
    ("const int a = 1; a @= 2;", "", "constant cannot be assigned"),
    ("one + 1 @= 2;", "", "cannot be assigned"),
    ("1.f @% 2;", "", "cannot be applied"),
    ("half(1) @+ bfloat16_t(1);", "", "cannot be applied"),
    ("int a[@one];", "", "must be a constant"),
    ("constexpr int @a = one;", "", "not a constant"),
    ("constexpr int @a = 1 / 0;", "", "not a constant"),
    ("if constexpr (@one) {}", "", "must be a constant"),
    ("uint8_t a{@256};", "", "narrowing"),
    ("DataCopyExtParams p{1, @one * sizeof(float), 0, 0, 0};", "", "narrowing"),
    ("int a[1] = {1, @2};", "", "too many"),
    ("int a = @E::A;", "enum class E { A };", "cannot convert"),
    ("@break;", "", "outside any loop"),
    ("@return 1;", "", "returns `void`"),
    ("int a = @99999999999999999999;", "", "too large"),
    ("int a = @08;", "", "not a number"),
    ("int a @＝ 1;", "", "not C++"),
    ('static_assert(@sizeof(int) == 8, "wide");', "", "assertion failed: wide"),
    ("__ubuf__ int64_t* p = @out;", "", "cannot convert `__gm__ int64_t*`"),
    ("auto p = @(__ubuf__ float*)out;", "", "cannot convert"),
    ("int64_t* p = @out;", "", "cannot convert"),
    ("const __gm__ int64_t* p = out; *p @= 1;", "", "constant"),
    ("__gm__ float* p = @static_cast<__gm__ float*>(out);", "", "static_cast"),
    ("LocalTensor<float> t; auto p = @(__gm__ float*)t.GetPhyAddr();", "", "`__ubuf__` address"),
    ("GlobalTensor<float> t; t.SetGlobalBuffer(@out);", "", "cannot convert"),
    ("LocalTensor<float> t; t.@Size();", "", "no method"),
    ("__ubuf__ float a[40000], @b[40000];", "", "320,000 bytes"),
    ("@host();", "int host() { return 0; }", "host function"),
    ("int a = counter;", "int @counter = 0;", "host variable"),
    ("", "__aicore__ void @f() {} __aicore__ void f() {}", "more than once"),
    ("@f(1.f);", "__aicore__ void f(int) {} __aicore__ void f(long) {}", "ambiguous"),
    ("f(@1);", "__aicore__ void f(int&) {}", "temporary"),
    ("f(1, @2.f);", "template <class T> __aicore__ void f(T, T) {}", "deduced"),
    ("f(1);", "template <class... T> __aicore__ int f(T... a) { return @a; }", "needs a `...`"),
    ("f();", "template <class... T> __aicore__ int f(T... a) { return @(a + ...); }", "empty pack"),
    ("[] { return @one; }();", "", "not captured"),
    ("auto @[a, b] = S{};", "struct S { int x; };", "has 1 parts"),
    ("S s;", "struct S : @S {};", "incomplete"),
    ("struct L { __aicore__ int f() { return @one; } }; L{}.f();", "", "around this class"),
    ("C c; c.@x = 1;", "class C { int x; };", "not a public member"),
    ("const S s{}; s.@f();", "struct S { __aicore__ void f() {} };", "not a const method"),
    ("", "__aicore__ void unused() { @nothing(); }", "not declared"),
    ("", "__aicore__ void f() { @g(); } __aicore__ void g() {}", "before it is declared"),
    ("", "@__globl__ void f() {}", "not a qualifier"),
    ("", "@this is not a program;", "expected a declaration"),
    ("", "__global__ __vector__ void f(float* @x) {}", "`__gm__` pointers"),
    ("", "__global__ __vector__ int @f() { return 0; }", "must return void"),
    ("Reg::RegTensor<float> @r;", "", "only in a SIMD"),
    ("Reg::MaskReg m = @Reg::CreateMask<float>();", "", "belongs in a SIMD"),
    ("put(@threadIdx.x);", "", "only in a SIMT"),
    ("", simd("@while (true) {}"), "not allowed in a SIMD"),
    ("", simd("@do {} while (p);"), "not allowed in a SIMD"),
    ("", simd("@switch (1) {}"), "not allowed in a SIMD"),
    ("", simd("", "__gm__ float* @p"), "`__ubuf__` pointers"),
    ("", simd("", "int& @n"), "only scalars"),
    ("", "__aicore__ void g() {}" + simd("@g();"), "belongs in scalar code"),
    ("", "__simd_vf__ inline void g() {}" + simd("@g();"), "cannot be launched"),
    ("", simd("Reg::MaskReg m = @Reg::UpdateMask<float>(64u);"), "UpdateMask"),
    ("@g();", "__simd_callee__ inline void g() {}", "belongs in a SIMD"),
    ("@asc_vf_call<g>();", "__aicore__ void g() {}", "neither"),
    ("@g();", "__simt_vf__ inline void g() {}", "`dim3`"),
    ('@printf("%d");', "", "no argument"),
    ('printf("%d", @1.f);', "", "cannot print"),
    ("", "#@if 1", "no `#endif`"),
    ("", "#@endif", "no `#if`"),
    ("", "#@error stop here", "stop here"),
    ("", "#define F(a) a\nint x = @F(1, 2);", "takes 1 arguments"),
    ("", "@/* open", "never closed"),
    ("put(1); @(;", "", "not closed"),
]

NOT_EMULATED = [
    ("@MmadWithSparse(1, 2, 3);", "", "cube unit"),
    ("AscendC::@LoadDataUnzip(1);", "", "cube unit"),
    ("@__ssbuf__ half* p;", "", "cube unit"),
    ("", "__global__ __aicore__ void f() { if ASCEND_IS_AIC { @Matmul(); } }", "cube unit"),
    ("AscendC::@Frobnicate(1);", "", "misspelt, or a vendor API"),
    ("std::@vector<int> v;", "", "standard library"),
    ("int @(*f)(int);", "", "pointer to a function"),
    ("auto p = @&S::x;", "struct S { int x; };", "pointer to a member"),
    (
        "D d; B* b = &d; @static_cast<D*>(b);",
        "struct B {}; struct D : B {};",
        "whole object is not in sight",
    ),
    (
        "f(1);",
        """template <class T> __aicore__ auto f(T x) -> decltype(@new T) {}
        __aicore__ void f(...) {}""",
        "`new`",
    ),
    ("@end: ;", "", "label"),
    ("@switch (one) { int a; case 1: ; }", "", "begin with a label"),
    ("switch (one) { case 0: { @case 1: ; } }", "", "inside another statement"),
    ("switch (one) { @case 0 ... 3: ; }", "", "range"),
    ("@f();", "__aicore__ void f();", "never defined"),
    ("put(@({ 1; }));", "", "statements inside"),
    ("put(one @?: 2);", "", "nothing between"),
    ("@memcpy(out, out, 8);", "", "C standard library"),
    ("complex64 @c;", "", "element type"),
    ("S{}.@f();", "struct S { __aicore__ void f() && {} };", "temporary objects"),
    ("@goto end;", "", "goto"),
    ("static int @calls = 0;", "", "static"),
    ("S s;", "struct S { int @a : 3; };", "bit-field"),
    ("f(one);", "__aicore__ int f(int n) { return n ? @f(n - 1) : 0; }", "calls itself"),
]


def check(body, declarations, reason, is_unsupported):
    marked = kernel(body, declarations)
    before = marked.partition("@")[0].split("\n")
    error = refusal(marked.replace("@", ""))
    assert reason in error.reason
    assert (error.line, error.column) == (len(before), len(before[-1]) + 1)
    assert ("not emulated" if is_unsupported else "invalid Ascend C") in str(error)
    assert error.unsupported == is_unsupported


@pytest.mark.parametrize(("body", "declarations", "reason"), INVALID)
def test_invalid_text(body, declarations, reason):
    check(body, declarations, reason, is_unsupported=False)


@pytest.mark.parametrize(("body", "declarations", "reason"), NOT_EMULATED)
def test_text_that_is_not_emulated(body, declarations, reason):
    check(body, declarations, reason, is_unsupported=True)


def test_an_error_quotes_its_line_and_the_python_line():
    error = refusal(kernel("// model.py:7 | T.copy(X, x)\n    int a = b;"))
    assert str(error).splitlines()[1:] == [
        "  int a = b;",
        "          ^",
        "  from model.py:7 | T.copy(X, x)",
    ]


def test_a_python_line_ends_with_its_function():
    error = refusal(kernel("int a = b;", "__aicore__ void f()\n{\n// model.py:7 | x\n}"))
    assert error.location.origin is None


def test_an_error_in_a_template_names_the_instance():
    program = emulator.load("template <class T> __global__ __vector__ void k() { T(1) % 2; }")
    program.launch("k<int>")
    with pytest.raises(emulator.SourceError, match="in `k<float>`"):
        program.launch("k<float>")


def test_a_class_that_fails_its_assertion_fails_every_time():
    program = emulator.load(
        """template <int N> struct S { static_assert(N > 0, "empty"); };
        template <int N> __global__ __vector__ void k() { S<N> s; }"""
    )
    for _ in range(2):
        with pytest.raises(emulator.SourceError, match="empty"):
            program.launch("k<0>")


@pytest.mark.parametrize("declared", ["__aicore__ void f() {}", "struct f {};"])
@pytest.mark.parametrize("parameter", ["class T", "int T"])
def test_a_template_parameter_with_an_empty_default(parameter, declared):
    error = refusal(kernel("f<>();", f"template <{parameter} = > {declared}"))
    assert "the default of `T` must be one argument" in str(error)


@pytest.mark.parametrize(
    ("body", "declarations"),
    [
        ("S<int> s;", "template <class T> struct S {}; template <> constexpr int S<int> = 1;"),
        ("put(S<int>);", "template <class T> constexpr int S = 1; template <> struct S<int> {};"),
    ],
)
def test_a_specialisation_of_another_kind(body, declarations):
    assert "not the same kind of template" in str(refusal(kernel(body, declarations)))
