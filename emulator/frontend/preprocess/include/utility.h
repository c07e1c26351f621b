// The parts of <utility>, <algorithm>, <array> and <tuple> that device code uses, and what `AscendC::Std` adds.
// No preprocessor runs over this file.

namespace std {
template <typename T> constexpr T min(const T a, const T b) { return b < a ? b : a; }
template <typename T> constexpr T max(const T a, const T b) { return a < b ? b : a; }
template <typename T> constexpr auto abs(const T x) { return x <= 0 ? 0 - x : +x; }

template <typename T> constexpr remove_reference_t<T>&& move(T&& value) { return static_cast<remove_reference_t<T>&&>(value); }
template <typename T> constexpr T&& forward(remove_reference_t<T>& value) { return static_cast<T&&>(value); }
template <typename T> constexpr T&& forward(remove_reference_t<T>&& value) { return static_cast<T&&>(value); }
template <typename T> constexpr void swap(T& a, T& b) { T old = a; a = b; b = old; }

template <typename T, T... items> struct integer_sequence {
    using value_type = T;
    static constexpr size_t size() { return sizeof...(items); }
};
template <size_t... items> using index_sequence = integer_sequence<size_t, items...>;
template <typename T, T count> using make_integer_sequence = integer_sequence<T, __integer_pack(count)...>;
template <size_t count> using make_index_sequence = make_integer_sequence<size_t, count>;
template <typename... T> using index_sequence_for = make_index_sequence<sizeof...(T)>;

template <typename A, typename B> struct pair {
    using first_type = A;
    using second_type = B;
    A first;
    B second;
    constexpr pair() : first(), second() {}
    constexpr pair(const A& a, const B& b) : first(a), second(b) {}
    template <typename C, typename D> constexpr pair(const pair<C, D>& other) : first(other.first), second(other.second) {}
    constexpr bool operator==(const pair& other) const { return first == other.first && second == other.second; }
    constexpr bool operator!=(const pair& other) const { return !(*this == other); }
};
template <typename A, typename B> pair(A, B) -> pair<A, B>;
template <typename A, typename B> constexpr pair<A, B> make_pair(A a, B b) { return pair<A, B>(a, b); }

template <typename T, size_t count> struct array {
    using value_type = T;
    T __items[count];  // a range-based `for` and a structured binding look for this name
    constexpr T& operator[](const size_t index) { return __items[index]; }
    constexpr const T& operator[](const size_t index) const { return __items[index]; }
    constexpr T* data() { return __items; }
    constexpr const T* data() const { return __items; }
    static constexpr size_t size() { return count; }
    static constexpr bool empty() { return count == 0; }
    constexpr void fill(const T& value) { for (T& item : __items) item = value; }
};
template <typename T, typename... Rest> array(T, Rest...) -> array<T, 1 + sizeof...(Rest)>;

template <typename... T> struct tuple {};
template <typename First, typename... Rest> struct tuple<First, Rest...> {
    First first;
    tuple<Rest...> rest;
    constexpr tuple() : first(), rest() {}
    constexpr tuple(const First& a, const Rest&... b) : first(a), rest{b...} {}
    template <typename A, typename... B> constexpr tuple& operator=(const tuple<A, B...>& other)
    {
        first = other.first;
        rest = other.rest;
        return *this;
    }
};
template <typename... T> tuple(T...) -> tuple<T...>;

template <typename T> struct tuple_size;
template <typename... T> struct tuple_size<tuple<T...>> : integral_constant<size_t, sizeof...(T)> {};
template <typename T> struct tuple_size<const T> : tuple_size<T> {};
template <typename T> constexpr size_t tuple_size_v = tuple_size<T>::value;

template <size_t index, typename T> struct tuple_element;
template <size_t index, typename First, typename... Rest>
struct tuple_element<index, tuple<First, Rest...>> : tuple_element<index - 1, tuple<Rest...>> {};
template <typename First, typename... Rest> struct tuple_element<0, tuple<First, Rest...>> { using type = First; };
template <size_t index, typename T> struct tuple_element<index, const T> {
    using type = const typename tuple_element<index, T>::type;
};
template <size_t index, typename T> using tuple_element_t = typename tuple_element<index, T>::type;

template <size_t index, typename T, typename = decltype(tuple_size<remove_reference_t<T>>::value)>
constexpr auto& get(T&& values)
{
    return __element<index>(values, bool_constant<index == 0>{});
}
template <size_t index, typename T> constexpr auto& __element(T& values, true_type) { return values.first; }
template <size_t index, typename T> constexpr auto& __element(T& values, false_type) { return get<index - 1>(values.rest); }

template <typename... T> constexpr tuple<T...> make_tuple(T... values) { return tuple<T...>{values...}; }
template <typename... T> constexpr tuple<T&...> tie(T&... values) { return tuple<T&...>{values...}; }
}

namespace AscendC::Std {
using namespace std;
template <typename T> constexpr bool is_floating_point_v = __is_any<T, half, float, double>;
template <typename T> struct is_floating_point : bool_constant<is_floating_point_v<T>> {};
template <typename...> constexpr bool always_false_v = false;
template <typename T, typename... Types> constexpr bool is_one_of_v = (is_same_v<T, Types> || ...);
template <typename T, typename... Types> struct is_one_of : bool_constant<is_one_of_v<T, Types...>> {};
template <typename T> constexpr bool is_tuple_v = false;
template <typename... T> constexpr bool is_tuple_v<tuple<T...>> = true;
template <typename T> struct is_tuple : bool_constant<is_tuple_v<T>> {};
template <size_t value> using Int = integral_constant<size_t, value>;
}
