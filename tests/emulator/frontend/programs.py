"""Small C++ programs, and the numbers that they put. A test has g++ confirm each list."""

from typing import NamedTuple


class Program(NamedTuple):
    declarations: str
    body: str
    expected: list[int]


PROGRAMS = {
    "promotion and wrapping": Program(
        "",
        """uint8_t a = 200 * one; uint16_t b = 65535 * one; int8_t c = a;
        put(a + a); put(uint8_t(a + a)); put(c); put(b + 1); put(~a); put(-1 * one < 1u);
        put(-1L * one < 1u); put(0u - one); a += 100; put(a); put(sizeof(a + a));
        put(true + true);""",
        [400, 144, -56, 65536, -201, 0, 1, 4294967295, 44, 4, 2],
    ),
    "division and shifts": Program(
        "",
        """put(-7 / 2); put(-7 % 2); put(-7 * one / 2); put(7 % (-2 * one)); put(-8 >> one);
        put(0x80000000 >> 31); put(1L << 40 * one); int x = 64; x >>= 2; x <<= one; put(x);""",
        [-3, -1, -3, 1, -4, 1, 2**40, 32],
    ),
    "strings as conditions": Program(
        "", 'put(one && "a"); put(!one && "a"); put(!""); put("" ? 2 : 3);', [1, 0, 0, 2]
    ),
    "literals": Program(
        "",
        r"""put(010); put(0b101); put(1'000); put('a'); put('\n'); put(sizeof(2147483648));
        put(sizeof(0x80000000)); put(0x1p4f); put(1e2); put(.5f * 4); put(sizeof 1.0);""",
        [8, 5, 1000, 97, 10, 8, 4, 16, 100, 2, 8],
    ),
    "floats round to their type": Program(
        "",
        """float big = 16777216.0f * one; put(big + 1); put(16777216.0f + 1); put(int(-2.9f * one));
        put(0.1f == 0.1); put(bool(0.5f * one)); put(7 / 2.0f * 2);""",
        [16777216, 16777216, -2, 0, 1, 7],
    ),
    "side effects": Program(
        "",
        """int i = 0, a[4] = {}; a[i++] = 5; a[i++] += 7; int b = ++i, c; c = b = b + 1;
        put(a[0]); put(a[1]); put(i); put(c); put((i--, i)); int j = i++; put(j); put(i);
        int d[2] = {i, ++i}; put(d[0]); put(d[1]);""",
        [5, 7, 3, 4, 2, 2, 3, 3, 4],
    ),
    "the right side of an assignment runs first": Program(
        "__aicore__ int reset(int& x) { x = 10; return 1; }",
        """int i = 0, a[2] = {7, 7}; a[i++] = i; put(a[0]); i += reset(i); put(i);
        const int& held = one + 1; int copy = held; put(held + copy);""",
        [0, 11, 4],
    ),
    "which overloads are visible": Program(
        """__aicore__ int f(int) { return 1; }
        __aicore__ int early() { return f(1.f); }
        __aicore__ int f(float) { return 2; }
        namespace more { __aicore__ int f(bool) { return 3; } }
        __aicore__ uint32_t DivCeil(uint32_t, uint32_t) { return 4; }""",
        "using namespace more; put(early()); put(f(1.f)); put(f(true)); put(DivCeil(1, 1));",
        [1, 2, 3, 4],
    ),
    "short circuits": Program(
        "",
        """int n = 0; put(!one && ++n); put(one || ++n); put(n); put(one && ++n); put(n);
        put(one ? n++ : n--); put(n); put(one > 1 && 1 / (one - 1)); put(not one or one);""",
        [0, 1, 0, 1, 1, 1, 2, 0, 1],
    ),
    "loops": Program(
        "",
        """int sum = 0;
        for (int i = 0, j = 9; i < j; ++i, --j) { if (i == 1) continue; sum += j; } put(sum);
        int n = 3; while (n--) put(n);
        do { if (++n < 2) continue; put(n); } while (n < 3);
        for (;;) if (++n > 5) break;
        put(n); for (int i = 0; i < n; ++i) --n; put(n);
        for (int i = 0; i < 9; ++i) { i += 3; put(i); }""",
        [27, 2, 1, 0, 2, 3, 6, 3, 3, 7, 11],
    ),
    "range-based for": Program(
        "constexpr int PRIMES[] = {2, 3, 5};",
        """int a[3] = {1, 2, 3}; for (auto& x : a) x *= 2; for (int x : a) { if (x == 4) continue;
        put(x); }
        for (const auto p : PRIMES) put(p);""",
        [2, 6, 2, 3, 5],
    ),
    "switch": Program(
        "enum class Op { A, B = 5, C };",
        """for (int i = 0; i < 5; ++i) {
            switch (i) { case 0: put(10); case 1: put(11); break; default: put(19);
            case 3: continue; }
            put(i);
        }
        switch (Op(5 + one)) { case Op::B: put(1); break; case Op::C: { put(2); } }""",
        [10, 11, 0, 11, 1, 19, 19, 2],
    ),
    "templates or comparisons": Program(
        "template <int N> __aicore__ int f(int x) { return N * x; } using T = int8_t;",
        """int i = 1, n = 2, j = 3, m = 1; put(i < n && j > (m + 1)); put(f<(3 > 2) + 1>(4));
        put((T)-j); put((T)(300)); put((i) - j); if (int z = j - 3; z == 0) put(f<8 / 2>(one));""",
        [1, 8, -3, 44, -2, 4],
    ),
    "namespaces": Program(
        """namespace a::b { constexpr int X = 1; __aicore__ int f(); }
        namespace a { constexpr int X = 2; namespace c = b; struct S { int v; };
                      __aicore__ int get(S s) { return s.v; } }
        namespace { constexpr int X = 3; }
        __aicore__ int a::b::f() { return X; }""",
        """put(a::b::X); put(a::X); put(::X); put(a::c::f()); put(get(a::S{9}));
        { using a::X; put(X); } { using namespace a::b; put(f()); } int X = 4; put(X);""",
        [1, 2, 3, 1, 9, 2, 1, 4],
    ),
    "overloads": Program(
        """__aicore__ int f(int) { return 1; } __aicore__ int f(float) { return 2; }
        template <class T> __aicore__ int f(T) { return 3; }
        template <class T> __aicore__ int f(T*) { return 4; }
        template <> __aicore__ int f<uint8_t>(uint8_t) { return 5; }
        __aicore__ int g(int) { return 6; } __aicore__ int g(int64_t) { return 7; }
        __aicore__ int h(int&) { return 8; } __aicore__ int h(const int&) { return 9; }
        __aicore__ int d(int a, int b = 20); __aicore__ int d(int a, int b) { return a + b; }""",
        """put(f(1)); put(f(1.f)); put(f(1u)); put(f(&one)); put(f(uint8_t(1))); put(f<int>(1));
        put(g(int16_t(1))); put(g(1L)); put(h(one)); put(h(1)); put(d(1));""",
        [1, 2, 3, 4, 5, 3, 6, 7, 8, 9, 21],
    ),
    "references and pointers": Program(
        """__aicore__ void swap(int& a, int& b) { int t = a; a = b; b = t; }
        __aicore__ int seen(const int& a, int& b) { b = 9; return a; }
        __aicore__ int& pick(int* p, int i) { return p[i]; }
        template <int N> __aicore__ int length(const int (&)[N]) { return N; }""",
        """int a[3] = {1, 2, 3}, i = 0; int& r = a[i]; i = 2; swap(r, a[i]); put(a[0]); put(a[2]);
        put(seen(i, i)); pick(a, 1) = 7; put(a[1]); int* p = a + 2; put(*--p); put(length(a));
        int x = 0, y = 0; (one ? x : y) = 4; int& z = one ? y : x; z = 5; put(x); put(y);""",
        [3, 1, 9, 7, 7, 3, 4, 5],
    ),
    "structs are values": Program(
        """struct In { int a[2]; }; struct Out { In in; uint8_t tag = 7; int twice = tag * 2; };
        __aicore__ Out changed(Out o) { o.in.a[0] = 9; return o; }
        typedef struct { char c; alignas(16) int i; } Padded;""",
        """Out a{{{1, 2}}}; Out b = a; b.in.a[1] = 5; Out c = changed(a);
        put(a.in.a[0]); put(a.in.a[1]); put(c.in.a[0]); put(b.twice); put(sizeof(Out));
        put(sizeof(Padded)); Padded p{.i = 3}; put(p.c + p.i); int m[2][2] = {1, 2, 3};
        put(m[1][0] + m[1][1]);""",
        [1, 2, 9, 14, 16, 32, 3, 3],
    ),
    "classes": Program(
        """template <typename T, int STEP = 2> class Counter {
        public:
            __aicore__ Counter(T start) : total(start) {}
            __aicore__ Counter() : Counter(100) {}
            __aicore__ Counter& Add() { total += Step(); return *this; }
            template <typename U> __aicore__ U As() const;
            __aicore__ T operator()(T x) const { return this->total + x; }
            static constexpr int HALF = STEP / 2;
        private:
            __aicore__ static T Step() { return STEP; }
            T total;
        };
        template <typename A, int B> template <typename U>
        __aicore__ U Counter<A, B>::As() const { return U(total + B); }
        struct V { int x; }; __aicore__ V operator+(V a, V b) { return {a.x + b.x}; }""",
        """Counter<int> a; Counter<uint8_t, 200> b(100); a.Add().Add(); b.Add(); put(a(1));
        put(b(0));
        put(a.As<int8_t>()); put(Counter<int, 8>::HALF); put((V{1} + V{one}).x);""",
        [105, 44, 106, 4, 2],
    ),
    "inheritance": Program(
        """struct Base { int v; __aicore__ Base(int v) : v(v) {} __aicore__ int Get()
        { return v; } };
        struct Derived : Base { int w = 2; __aicore__ Derived() : Base(5) {}
                                __aicore__ int Get() { return Base::Get() + v * w; } };
        __aicore__ void bump(Base& b) { ++b.v; }""",
        "Derived d; bump(d); put(d.Get()); Base* p = &d; put(p->Get()); put(d.v);",
        [18, 6, 6],
    ),
    "destructors": Program(
        """struct Log { __gm__ int64_t* out; int id; __aicore__ ~Log() { put(id); } };
        __aicore__ int f(__gm__ int64_t* out, int early)
        { Log a{out, 1}; if (early) { Log b{out, 2}; return 3; } return 4; }""",
        """int r = f(out, one); put(r);
        for (int i = 5; i < 9; ++i) { Log l{out, i}; if (i == 5) continue;
        break; } Log last{out, 0};""",
        [2, 1, 3, 5, 6, 0],
    ),
    "unions and bit casts": Program(
        """union Bits { constexpr Bits(uint32_t u) : u(u) {} float f; uint32_t u; uint8_t low; };
        constexpr Bits TWO(0x40000000u);""",
        """union { float f; int32_t i; } v; v.f = one; put(v.i); Bits b = TWO; put(b.f);
        b.low = 3; put(b.u); float x = -2.f * one; put(*(uint32_t*)&x);
        reinterpret_cast<uint32_t&>(x) &= 0x7fffffff; put(x);""",
        [0x3F800000, 2, 0x40000003, 0xC0000000, 2],
    ),
    "arrays and structs in a union": Program(
        """struct Halves { uint16_t low, high; };
        union Word { uint32_t all; int8_t b[4]; Halves h; };""",
        """Word w{0x01020304}; put(w.b[1]); w.b[2 + one] = -1; put(w.h.high); w.h.low += 1;
        Halves h = w.h; put(h.low); w.h = {5, 6}; put(w.all);""",
        [3, 0xFF02, 0x0305, 0x60005],
    ),
    "less common declarations": Program(
        """template <class T> __aicore__ auto next(T x) -> decltype(x + 1) { return x + 1; }
        template <class T> __aicore__ void set(T&& place) { place = 5; }
        struct Outer { struct Inner; }; struct Outer::Inner { int a, b; };
        constexpr Outer::Inner PAIR{4, 6};
        template <const Outer::Inner* pair> __aicore__ int second() { return pair->b; }""",
        """put(next(uint8_t(255))); int x = 1; set(x); set(2); put(x); put(second<&PAIR>());
        int* p = nullptr; put(p == nullptr); p = &x; if (p) put(*p); put(out != nullptr);""",
        [256, 5, 6, 1, 5, 1],
    ),
    "constexpr functions": Program(
        """constexpr int gcd(int a, int b) { return b == 0 ? a : gcd(b, a % b); }
        constexpr int bits(uint32_t n) { int c = 0; while (n) { c += n & 1; n >>= 1; } return c; }
        struct Table { int v[4]; constexpr int at(const int& i) const { return v[i]; } };
        constexpr Table squares() { Table t{}; for (int i = 0; i < 4; ++i) t.v[i] = i * i;
        return t; }
        constexpr Table SQUARES = squares(); static_assert(SQUARES.at(3) == 9, "squares");""",
        """int a[gcd(12, 18)]; put(sizeof a); put(bits(255)); put(bits(6 + one));
        put(SQUARES.v[1 + one]);""",
        [24, 8, 3, 4],
    ),
    "specialisation": Program(
        """template <int N> struct Fact { static constexpr int64_t value = N * Fact<N - 1>::value;
        };
        template <> struct Fact<0> { static constexpr int64_t value = 1; };
        template <class T> struct Kind { enum { id = 0 }; };
        template <class T> struct Kind<T*> { enum { id = 1 }; };
        template <int N> struct Kind<Fact<N>> { enum { id = N }; };
        template <class T> constexpr int width = 8 * sizeof(T);
        template <class T> using Wide = std::conditional_t<sizeof(T) < 4, int32_t, int64_t>;
        template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0> __aicore__ int s(T)
        { return 1; }
        template <class T, std::enable_if_t<!std::is_integral_v<T>, int> = 0> __aicore__ int s(T)
        { return 2; }""",
        """put(Fact<20>::value); put(Kind<int>::id); put(Kind<int*>::id); put(Kind<Fact<7>>::id);
        put(width<Wide<int8_t>>); put(s(1)); put(s(1.f));
        put(std::numeric_limits<int16_t>::min());""",
        [2432902008176640000, 0, 1, 7, 32, 1, 2, -32768],
    ),
    "if constexpr and auto": Program(
        """template <class T> __aicore__ auto twice(T x)
        { if constexpr (std::is_same<T, float>::value) return x * 2;
        else if constexpr (sizeof(T) == 1) return T::missing;
          else return int64_t(x) << 1; }
        template <int N> __aicore__ int sum() { if constexpr (N == 0) return 0;
        else return N + sum<N - 1>(); }""",
        """put(sizeof(twice(1.f))); put(twice(one)); put(sum<40>()); auto a = 1u;
        decltype(a) b = -1; put(b);
        const auto* p = &one; put(*p);""",
        [4, 2, 820, 4294967295, 1],
    ),
    "enums": Program(
        """enum Plain { A, B = A + 4, C }; enum class Small : uint8_t { X = 255 };
        enum Big { H = 0x80000000 };""",
        """put(C + 1); put(Plain::B); put(sizeof(Small)); put(static_cast<int>(Small::X)); put(H);
        put(Small::X > Small{3});""",
        [6, 4, 1, 255, 2**31, 1],
    ),
    "structs in memory": Program(
        "struct Pair { int32_t a; int16_t b[2]; };",
        """__gm__ Pair* p = reinterpret_cast<__gm__ Pair*>(out + 100); p[0] = {1, {2, 3}};
        p[1] = p[0];
        p[1].b[one] += 4; Pair q = *(p + 1); put(q.b[1]); put(p->a); put(out[100]);
        put(&p[3] - p); put(p < p + 1);""",
        [7, 1, 1 + (2 << 32) + (3 << 48), 3, 1],
    ),
    "packing": Program(
        """#pragma pack(push, 2)
        struct A { char c; int i; };
        #pragma pack(pop)
        struct B { char c; int i; }; struct __attribute__((packed)) C { char c; int i; };""",
        "put(sizeof(A)); put(sizeof(B)); put(sizeof(C));",
        [6, 8, 5],
    ),
    "a struct filled word by word": Program(
        "struct Sizes { uint32_t rows, cols; };",
        """Sizes s; uint32_t* words = reinterpret_cast<uint32_t*>(&s);
        for (int i = 0; i < 2; ++i) words[i] = 5 + i;
        put(s.rows); put(s.cols);""",
        [5, 6],
    ),
    "macros": Program(
        """#define TWICE(x) ((x) + (x))
        #define JOIN(a, b) a##b
        #define FIRST(a, ...) a
        #define CALL(f, args...) f(1, ##args)
        #define SELF (SELF + 1)
        #define APPLY TWICE
        #define LONG 1 + \\
            2
        #if defined(TWICE) && !defined NOTHING && (-1 < 0u || 1 << 40 > UNKNOWN) && (1 || 1 / 0)
        #define ARM 1
        #elif 1
        #error not reached
        #else
        don't lex this
        #endif
        __aicore__ int add(int a, int b = 10) { return a + b; }""",
        """int JOIN(x, 1) = 3; put(TWICE(TWICE(x1))); put(FIRST(JOIN(1, 2), 0, 0)); put(CALL(add));
        put(CALL(add, 2)); put(APPLY(4)); put(LONG * 3); put(ARM); put(JOIN(, 5));""",
        [12, 12, 11, 3, 8, 7, 1, 5],
    ),
}
