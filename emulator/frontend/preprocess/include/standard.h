// The small functions and type traits that device code takes from the toolkit's headers.
// No preprocessor runs over this file.

constexpr int32_t warpSize = 32;

struct dim3 {
    uint32_t x, y, z;
    constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};

// What GET_TILING_DATA reads.
template <typename T> __aicore__ inline T __tiling_at(__gm__ T* address) { return *address; }

namespace std {
template <typename T, T given> struct integral_constant { static constexpr T value = given; };
template <bool given> using bool_constant = integral_constant<bool, given>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <typename A, typename B> struct is_same : false_type {};
template <typename A> struct is_same<A, A> : true_type {};
template <typename A, typename B> constexpr bool is_same_v = is_same<A, B>::value;

template <bool first, typename A, typename B> struct conditional { using type = A; };
template <typename A, typename B> struct conditional<false, A, B> { using type = B; };
template <bool first, typename A, typename B> using conditional_t = typename conditional<first, A, B>::type;

template <bool enabled, typename T = void> struct enable_if {};
template <typename T> struct enable_if<true, T> { using type = T; };
template <bool enabled, typename T = void> using enable_if_t = typename enable_if<enabled, T>::type;

template <typename T> struct remove_const { using type = T; };
template <typename T> struct remove_const<const T> { using type = T; };
template <typename T> using remove_const_t = typename remove_const<T>::type;

template <typename T> constexpr bool is_floating_point_v = is_same_v<T, float> || is_same_v<T, double>;
template <typename T> constexpr bool is_unsigned_v =
    is_same_v<T, bool> || is_same_v<T, uint8_t> || is_same_v<T, uint16_t> ||
    is_same_v<T, uint32_t> || is_same_v<T, uint64_t>;
template <typename T> constexpr bool is_integral_v =
    is_unsigned_v<T> || is_same_v<T, int8_t> || is_same_v<T, int16_t> ||
    is_same_v<T, int32_t> || is_same_v<T, int64_t>;
template <typename T> constexpr bool is_signed_v =
    is_floating_point_v<T> || (is_integral_v<T> && !is_unsigned_v<T>);
template <typename T> struct is_floating_point : bool_constant<is_floating_point_v<T>> {};
template <typename T> struct is_unsigned : bool_constant<is_unsigned_v<T>> {};
template <typename T> struct is_integral : bool_constant<is_integral_v<T>> {};
template <typename T> struct is_signed : bool_constant<is_signed_v<T>> {};

template <typename T> constexpr T min(const T a, const T b) { return b < a ? b : a; }
template <typename T> constexpr T max(const T a, const T b) { return a < b ? b : a; }

template <typename T> struct numeric_limits {
    static_assert(is_integral_v<T>, "numeric_limits needs an integer type or float");
    static constexpr T max() { return ~uint64_t(0) >> (64 - 8 * sizeof(T) + is_signed_v<T>); }
    static constexpr T min() { return is_signed_v<T> ? -max() - 1 : 0; }
    static constexpr T lowest() { return min(); }
};
template <> struct numeric_limits<float> {
    static constexpr float max() { return 0x1.fffffep127f; }
    static constexpr float min() { return 0x1p-126f; }
    static constexpr float lowest() { return -max(); }
    static constexpr float epsilon() { return 0x1p-23f; }
    static constexpr float infinity() { return __builtin_inff(); }
    static constexpr float quiet_NaN() { return __builtin_nanf(""); }
};
}

namespace AscendC {
namespace Std { using namespace std; }
namespace Simt { using Dim3 = dim3; }

template <typename A, typename B> using IsSameType = std::is_same<A, B>;
template <bool first, typename A, typename B> using Conditional = std::conditional<first, A, B>;

template <typename T, typename A, typename B = A, typename C = A, typename D = A, typename E = A,
          typename F = A, typename G = A, typename H = A, typename I = A, typename J = A>
constexpr bool SupportType()
{
    using std::is_same_v;
    return is_same_v<T, A> || is_same_v<T, B> || is_same_v<T, C> || is_same_v<T, D> || is_same_v<T, E> ||
           is_same_v<T, F> || is_same_v<T, G> || is_same_v<T, H> || is_same_v<T, I> || is_same_v<T, J>;
}

constexpr uint32_t GetUBSizeInBytes() { return ASC_UB_SIZE; }

constexpr int32_t CeilDivision(const int32_t a, const int32_t b) { return b == 0 ? 0 : (a + b - 1) / b; }
constexpr uint32_t DivCeil(const uint32_t a, const uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t AlignUp(const uint32_t a, const uint32_t b) { return DivCeil(a, b) * b; }

template <typename From, typename To> constexpr To GetScalarBitcodeValue(const From value)
{
    union { From from; To to; } bits{value};
    return bits.to;
}
template <typename From> constexpr uint64_t GetScalarBitcodeValue(const From value)
{
    return GetScalarBitcodeValue<From, uint64_t>(value);
}
}
