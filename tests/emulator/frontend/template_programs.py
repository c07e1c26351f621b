"""Programs with C++17's templates, classes and lambdas. A test has g++ confirm each list."""

from tests.emulator.frontend.programs import Program

TEMPLATE_PROGRAMS = {
    "a base that names its derived class": Program(
        """template <class D> struct Base {
            int count = 1;
            __aicore__ int run() { return static_cast<D*>(this)->step() + self().own; }
            __aicore__ D& self() { return static_cast<D&>(*this); }
        };
        template <class D> struct Middle : Base<D> { int gap = 5; };
        struct Leaf : Middle<Leaf> { int own = 10;
        __aicore__ int step() { return ++count + gap; } };
        template <class D> __aicore__ int drive(Base<D>& base) { return base.run(); }""",
        "Leaf leaf; put(leaf.run()); put(drive(leaf)); put(leaf.count); put(sizeof(Leaf));",
        [17, 18, 3, 12],
    ),
    "several bases, and their layout": Program(
        """struct Tag {}; struct Other {};
        struct A { int64_t a = 1; int32_t b = 2; __aicore__ int f(int) { return 1; } };
        struct B { int32_t c = 3; __aicore__ int g() { return c; } };
        struct C : Tag, A, Other, B {
            using A::f;
            __aicore__ int f(float) { return 2; }
            __aicore__ int g() { return B::g() + this->B::g(); }
        };
        struct Plain { int64_t a; int8_t b; }; struct Longer : Plain { int8_t c; };
        struct Twice : Tag { Tag tag; int8_t x; };
        struct Nest { int8_t x; Longer rows[3]; };""",
        """C c; c.c = 4 * one; put(c.f(1)); put(c.f(1.f)); put(c.g()); put(c.B::g()); B& b = c;
        put(b.c); put(sizeof(C)); put(sizeof(Longer)); put(sizeof(Twice));
        put(offsetof(Nest, rows[1].c)); put(offsetof(C, c)); put(sizeof(Plain::a));""",
        [1, 2, 8, 4, 4, 16, 24, 3, 48, 12, 8],
    ),
    "inherited constructors, and a dependent base": Program(
        """constexpr int N = 1;
        template <class T> struct Base {
            static constexpr int N = 2; T x;
            Base() = default;
            __aicore__ Base(T a, T b) : x(a * b) {}
        };
        template <class T> struct Derived : Base<T> {
            using Base<T>::Base; using Base<T>::x;
            int y = 7;
            __aicore__ int sum() { return x + y + 100 * N + 1000 * this->N; }
        };""",
        "Derived<int> d(2, 3 * one); put(d.sum()); Base<int> b{}; put(b.x);",
        [2113, 0],
    ),
    "packs and folds": Program(
        """template <class... A> __aicore__ int right(A... a) { return (a - ...); }
        template <class... A> __aicore__ int left(A... a) { return (100 - ... - a); }
        template <class... A> __aicore__ bool all(A&&... a) { return (... && (a++ > 0)); }
        template <int... N> constexpr int shifted = (N >> ... >> 1);
        __aicore__ int count() { return 0; }
        template <class T, class... R> __aicore__ int count(T t, R... r) { return t + count(r...); }
        template <class... A> __aicore__ int nested(A... a) { return count(count(a...) * a...); }
        template <class... A> __aicore__ int sizes() { int s[] = {0, sizeof(A)...}; int n = 0;
            ((n = 10 * n + sizeof(A)), ...); return n + 1000 * sizeof...(A) + s[sizeof...(A)]; }""",
        """put(right(9, 5, 2 * one)); put(left(9, 5)); put(left()); int a = 1, b = 0, c = 1;
        put(all(a, b, c)); put(a + 10 * b + 100 * c); put(all()); put(shifted<64, 4>);
        put(count(1, 2, 3)); put(nested(1, 2)); put(sizes<int, char>()); put(sizes<>());
        put(right<long>(5, 1));""",
        [6, 86, 100, 0, 112, 1, 16, 6, 9, 2042, 0, 4],
    ),
    "lists of types": Program(
        """template <class... T> struct List {
            static constexpr int size = sizeof...(T);
            template <class... U> using Append = List<T..., U...>;
            template <template <class...> class F> using Into = F<T...>;
            template <class Other> using Join = typename Other::template Into<Append>;
        };
        template <int I, class L> struct At;
        template <int I, class T, class... R> struct At<I, List<T, R...>> : At<I - 1,
        List<R...>> {};
        template <class T, class... R> struct At<0, List<T, R...>> { using type = T; };
        template <class... T> struct Rank { static constexpr int value = 0; };
        template <class T> struct Rank<T> { static constexpr int value = 1; };
        template <class T, class... R> struct Rank<T, R...> { static constexpr int value = 2; };
        template <class T, int N = 0> struct Two {};
        template <class T, template <class, int...> class F> constexpr int made_by = 0;
        template <class T, template <class, int...> class F> constexpr int made_by<F<T>, F> = 1;
        template <class T> struct Outer { static constexpr int value = 0; };
        template <template <class...> class F, class... T> struct Outer<F<T...>> {
            static constexpr int value = F<char, T...>::size; };""",
        """using L = List<char>::Join<List<short, int>>; put(L::size); put(sizeof(At<1, L>::type));
        put(Rank<>::value); put(Rank<int>::value); put(L::Into<Rank>::value); put(Outer<L>::value);
        put(Outer<int>::value); put(made_by<Two<int>, Two>); put(made_by<Two<int, 1>, Two>);""",
        [3, 2, 0, 1, 2, 4, 0, 1, 0],
    ),
    "substitution failures": Program(
        """struct Has { using Item = int; static constexpr bool flag = true; int f(); };
        struct Lacks {};
        template <class T, class = void> constexpr bool has_item = false;
        template <class T> constexpr bool has_item<T, std::void_t<typename T::Item>> = true;
        template <class T> struct Probe {
            template <class> static char flag(...);
            template <class U> static int flag(decltype(U::flag));
            template <class U> static auto call(int) -> decltype(std::declval<U>().f(),
        std::true_type());
            template <class> static std::false_type call(long);
            static constexpr int value = sizeof(flag<T>(0)) + 10 * decltype(call<T>(0))::value;
        };
        template <class T, std::enable_if_t<sizeof(T) == 4, int> = 0> __aicore__ int f(T)
        { return 1; }
        template <class T, typename std::enable_if<sizeof(T) != 4>::type* = nullptr>
        __aicore__ int f(T) { return 2; }""",
        """put(has_item<Has>); put(has_item<Lacks>); put(Probe<Has>::value);
        put(Probe<Lacks>::value);
        put(Probe<int>::value); put(f(1)); put(f(1L));""",
        [1, 0, 14, 1, 1, 1, 2],
    ),
    "the more specialised function": Program(
        """template <class T> struct Box {};
        template <class T, class U> __aicore__ int f(T, U) { return 1; }
        template <class T> __aicore__ int f(T, T) { return 2; }
        template <class T, class U> __aicore__ int f(Box<T>, const U&) { return 3; }
        template <class T> __aicore__ int g(T&&) { return 1; }
        template <class T> __aicore__ int g(const T&) { return 2; }
        template <class T> __aicore__ int h(T) { return 1; }
        template <class T, class... R> __aicore__ int h(T, R...) { return 2; }
        __aicore__ int m(int&) { return 1; } __aicore__ int m(int&&) { return 2; }
        template <class T> __aicore__ int pass(T&& x) { return m(std::forward<T>(x)); }""",
        """const int c = one; put(f(1, 2.f)); put(f(1, 2)); put(f(Box<int>{}, 2)); put(g(one));
        put(g(c)); put(h(1)); put(h(1, 2)); put(pass(one)); put(pass(1));
        put(m(std::move(one)));""",
        [1, 2, 3, 1, 2, 1, 2, 1, 2, 2],
    ),
    "methods of specialisations, defined outside": Program(
        """template <class T, int N> struct S { __aicore__ int f(); };
        template <class T> struct S<T, 1> { __aicore__ int f(); };
        template <> struct S<char, 1> { __aicore__ int f(); };
        template <class U, int M> __aicore__ int S<U, M>::f() { return M; }
        template <class U> __aicore__ int S<U, 1>::f() { return 10 * sizeof(U); }
        __aicore__ int S<char, 1>::f() { return 7; }
        template <> __aicore__ int S<int, 5>::f() { return 8; }
        template <auto V> constexpr int width = sizeof(V);""",
        """put(S<int, 3>().f()); put(S<int, 1>().f()); put(S<char, 1>().f()); put(S<int, 5>().f());
        put(width<1>); put(width<1L>); put(width<uint16_t(1)>); put(width<true>);""",
        [3, 40, 7, 8, 4, 8, 2, 1],
    ),
    "decltype": Program(
        """struct S { int x; }; __aicore__ decltype(auto) first(int* p) { return p[0]; }
        template <class A, class B> __aicore__ auto add(A a, B b) -> decltype(a + b)
        { return a + b; }""",
        """int a = 1; int& r = a; decltype(r) s = a; decltype(a) b = a; decltype((a)) t = a;
        s += 1; b += 10; t += 100; put(a); const S c{1}; decltype(c.x) d = 0; d = 5; put(d);
        first(&a) = 3; put(a); put(sizeof(add(1, 2L))); put(decltype(a)(2.5f));""",
        [102, 5, 3, 8, 2],
    ),
    "type traits": Program(
        "struct A {}; struct B : A { __aicore__ B(int) {} }; enum class E { x };",
        """using namespace std; put(is_base_of_v<A, B>); put(is_base_of<B, A>::value);
        put(is_convertible_v<int, B>); put(is_convertible_v<E, int>); put(is_integral_v<const int>);
        put(is_same_v<decay_t<const int&>, int>); put(is_same_v<decay_t<int (&)[2]>, int*>);
        put(is_same_v<volatile int, int>); put(is_const_v<const int&>); put(is_pointer_v<A* const>);
        put(is_enum_v<E> + is_class_v<A>); put(make_unsigned_t<int8_t>(-1));
        put(sizeof(common_type_t<char, long, int>));
        put(conjunction_v<true_type, negation<true_type>>);
        put(integral_constant<int, 4>{} + 1); put(is_lvalue_reference_v<int&&>);""",
        [1, 0, 1, 0, 1, 1, 1, 0, 0, 1, 2, 255, 8, 0, 5, 0],
    ),
    "tuples and bindings": Program(
        """template <class T, size_t... I> __aicore__ int digits(const T& t,
        std::index_sequence<I...>)
        { int n = 0; ((n = 10 * n + std::get<I>(t)), ...); return n; }
        struct P { int x; long y; };""",
        """auto t = std::make_tuple(one, 2L, 3.f); std::get<1>(t) += 2;
        put(digits(t, std::make_index_sequence<std::tuple_size<decltype(t)>::value>{}));
        auto [a, b, c] = t; a = 9; put(std::get<0>(t)); P p{1, 2}; auto& [x, y] = p; y = 6;
        put(p.y);
        int u, v; std::tie(u, v) = std::make_tuple(7, 8); put(10 * u + v);
        int row[2] = {1, 2}; auto [m, n] = row; m = 5; put(row[0] + n);
        constexpr std::tuple<int, int> k{4, 5}; constexpr int five = std::get<1>(k); put(five);""",
        [143, 1, 6, 78, 3, 5],
    ),
    "lambdas": Program(
        """template <class F> __aicore__ int twice(F f) { return f(1) + f(2); }
        struct S { int x = 3; __aicore__ int get() { return x; }
            __aicore__ int f() { auto g = [&](int n) { x += n; return get(); };
        return g(1) + x; } };
        constexpr int made = [] { if constexpr (sizeof(int) == 4) { return 6;
        } else { return 0; } }();
        template <class... A> __aicore__ int sum(A... a) { return [&] { return (a + ...); }(); }""",
        """int a = one, b = 10; auto copy = [=](int n) { return a + n; };
        auto ref = [&] { return ++a; };
        put(ref()); put(copy(5)); put(twice([&b, k = 2 * a](int n) -> long { b += n;
        return k * n; }));
        put(b); auto counter = [a]() mutable { return ++a; }; counter(); put(counter()); put(a);
        put(S().f()); put(made);
        auto size = [](auto x, auto... r) { return sizeof(x) + sizeof...(r); };
        put(size(1L, 2, 3)); put(size('a')); put(sum(1, one));
        put([&] { return [&] { return b; }(); }());""",
        [2, 6, 12, 13, 4, 2, 8, 6, 10, 1, 2, 13],
    ),
    "deduced class arguments": Program(
        """template <class A, class B = char> struct Pair { A a; B b;
            __aicore__ Pair(A a) : a(a), b(0) {} __aicore__ Pair(A a, const B& b) : a(a), b(b) {} };
        template <class T> struct Wide { T x; }; template <class T> Wide(T) -> Wide<long>;""",
        """Pair p{one, 2L}; Pair q(short(1)); Pair r = p; Wide w{1}; put(sizeof(p.b));
        put(sizeof(q));
        put(r.b); put(sizeof(w)); put(Pair(1, 2.5f).b * 2);""",
        [8, 4, 2, 8, 5],
    ),
    "pointers to constants": Program(
        """template <int... N> struct Table {
            static constexpr int rows[2][sizeof...(N)] = {{N...}, {2 * N...}};
            static constexpr const int* value[2] = {rows[0], rows[1]}; };
        constexpr const int* const* table() { return Table<1, 2, 3>::value; }""",
        """constexpr auto t = table(); constexpr int last = t[1][2]; put(last); put(t[one][one]);
        const int* p = t[0] + 1; put(p[one]); put(*t[1]);""",
        [6, 4, 3, 2],
    ),
    "conversion operators and friends": Program(
        """struct Metres { int n; mutable int reads = 0;
            __aicore__ operator int() const { ++reads; return n; }
            __aicore__ explicit operator bool() const { return n > 5; }
            __aicore__ friend Metres operator*(Metres a, Metres b) { return {a.n * b.n + 1}; } };
        struct Handle { Metres* p; __aicore__ Metres* operator->() { return p; } };
        enum Bits { low = 1, high = 2 }; __aicore__ int operator|(Bits a, Bits b) { return 7; }""",
        """Metres m{3 * one}; long x = m; put(x); put(m + 1); put(m ? 1 : 2); put((m * m).n);
        put(Handle{&m}->reads); put(low | high); put(low & 3);""",
        [3, 4, 2, 10, 2, 7, 1],
    ),
    "a variable does not hide a qualifier": Program(
        "enum class Mode { a, b }; template <int Mode> constexpr int sum = Mode + int(Mode::b);",
        "put(sum<4>); Mode m{Mode::b}; put(m); put((const float&)one + (const float&)2);",
        [5, 1, 3],
    ),
    "comparisons among angle brackets": Program(
        """constexpr int X = 1, Y = 2;
        template <int A, int B> struct L { static constexpr bool v = A < B, w = A > B; };
        template <bool b = X < Y, int n = 3> __aicore__ int f() { return b + n; }
        template <int N, std::enable_if_t<N < 4, int> = 0> __aicore__ int g() { return 1; }
        template <int N, std::enable_if_t<N >= 4, int> = 0> __aicore__ int g() { return 2; }""",
        """put(L<1, 2>::v); put(L<1, 2>::w); put(f()); put(g<3>()); put(g<4>());
        for (int x : {7, one}) switch (int y = 2 * x; y) { case 14: put(y); }""",
        [1, 0, 4, 1, 2, 14],
    ),
    "a number among bytes": Program(
        "",
        """alignas(8) int8_t bytes[8] = {-1, -1, 0, 0, 0, 0, 0x40, 0x40};
        put(reinterpret_cast<const float&>(bytes[4 * one]));
        put(reinterpret_cast<const int32_t&>(bytes[0]));""",
        [3, 65535],
    ),
    "a namespace's own function hides those that it uses": Program(
        """namespace far { __aicore__ int f() { return 1; } __aicore__ int g() { return 10; } }
        namespace near { using namespace far; using near::g; __aicore__ int f() { return 2; }
            using near::f; __aicore__ int both() { return f() + g(); } }""",
        "put(near::both());",
        [12],
    ),
    "a struct as words": Program(
        """struct Inner { int8_t a; bool b; int16_t c; };
        struct S { int64_t wide; Inner inner; float rows[1]; };
        __aicore__ void fill(S* s, const uint32_t* from) {
            uint32_t* to = reinterpret_cast<uint32_t*>(s);
            for (uint32_t i = 0; i < sizeof(S) / 4; ++i) *to++ = from[i];
        }""",
        """uint32_t words[] = {5u * one, 1, 0x000701ff, 0x40400000}; S s; fill(&s, words);
        put(s.wide); put(s.inner.a); put(s.inner.b); put(s.inner.c); put(s.rows[0]);
        const int64_t* pairs = reinterpret_cast<const int64_t*>(&s);
        s.rows[0] = 0; put(pairs[1]);""",
        [2**32 + 5, -1, 1, 7, 3, 0x701FF],
    ),
    "braced arguments, and names for functions": Program(
        """struct P { int x, y; };
        __aicore__ int f(uint16_t) { return 1; } __aicore__ int f(const P&) { return 2; }
        template <class T, int N> __aicore__ T last(const T (&items)[N]) { return items[N - 1]; }
        template <auto function> __aicore__ int apply(int x) { return function({x, 9}); }
        template <class T> __aicore__ int add(P p) { return p.x + p.y + sizeof(T); }
        struct Tail { int32_t n; int64_t none[0]; };""",
        """put(f({1, 2})); put(last({1, 2, 3})); auto constexpr g = add<char>; put(apply<g>(one));
        put(g({1, 1})); put(sizeof(Tail));""",
        [2, 3, 11, 3, 8],
    ),
}
