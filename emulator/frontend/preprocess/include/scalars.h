// The vendor's scalar helpers that are plain C++. No preprocessor runs over this file.

namespace AscendC {

constexpr uint32_t Ceil(const uint32_t a, const uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t ConstCeil(const uint32_t a, const uint32_t b) { return DivCeil(a, b); }

// A template, so that other types are left to the `Cast` that gives a float.
template <typename T> __aicore__ typename std::enable_if<std::is_same<T, float>::value, bfloat16_t>::type Cast(const T x)
{
    return ToBfloat16(x);
}

namespace Std {
// Unlike the standard's, these take two different types, and give the second of equal operands.
template <typename A, typename B> constexpr auto min(const A a, const B b) { return a < b ? a : b; }
template <typename A, typename B> constexpr auto max(const A a, const B b) { return a > b ? a : b; }
template <typename A, typename B> constexpr auto ceil_division(const A a, const B b) { return (a + b - 1) / b; }
template <typename A, typename B> constexpr auto ceil_align(const A a, const B b) { return ceil_division(a, b) * b; }
}

// The bit patterns of a float type.
template <typename T> struct __FloatBits {
    using Bits = typename std::conditional<sizeof(T) == 2, uint16_t, uint32_t>::type;
    static constexpr Bits SIGN = 1u << (8 * sizeof(T) - 1);
    static constexpr Bits SMALLEST_NORMAL = 1u << (sizeof(T) == 4 ? 23 : std::is_same<T, half>::value ? 10 : 7);
    static constexpr Bits INFINITE = SIGN - SMALLEST_NORMAL;
    static constexpr T Of(const Bits bits)
    {
        static_assert(IS_FLOAT, "this limit exists only for half, bfloat16_t and float");
        return __bit_cast<T>(bits);
    }
    static constexpr bool IS_FLOAT =
        std::is_same<T, half>::value || std::is_same<T, bfloat16_t>::value || std::is_same<T, float>::value;
};

template <typename T> struct NumericLimits {
    using F = __FloatBits<T>;

    static constexpr T Max()
    {
        if constexpr (F::IS_FLOAT) return F::Of(F::INFINITE - 1);
        else return std::numeric_limits<T>::max();
    }
    static constexpr T Lowest()
    {
        if constexpr (F::IS_FLOAT) return F::Of(F::SIGN | (F::INFINITE - 1));
        else return std::numeric_limits<T>::min();
    }
    static constexpr T Min()
    {
        if constexpr (F::IS_FLOAT) return F::Of(F::SMALLEST_NORMAL);
        else return Lowest();
    }
    static constexpr T Infinity() { return F::Of(F::INFINITE); }
    static constexpr T NegativeInfinity() { return F::Of(F::SIGN | F::INFINITE); }
    static constexpr T QuietNaN() { return F::Of(F::INFINITE | F::SMALLEST_NORMAL / 2); }
    static constexpr T SignalingNaN() { return F::Of(F::INFINITE | F::SMALLEST_NORMAL / 4); }
    static constexpr T DeNormMin() { return F::Of(1); }

    static __aicore__ void Max(const LocalTensor<T>& dst, uint32_t count) { Duplicate(dst, Max(), count); }
    static __aicore__ void Lowest(const LocalTensor<T>& dst, uint32_t count) { Duplicate(dst, Lowest(), count); }
    static __aicore__ void Min(const LocalTensor<T>& dst, uint32_t count) { Duplicate(dst, Min(), count); }
    static __aicore__ void Infinity(const LocalTensor<T>& dst, uint32_t count) { Duplicate(dst, Infinity(), count); }
    static __aicore__ void NegativeInfinity(const LocalTensor<T>& dst, uint32_t count) { Duplicate(dst, NegativeInfinity(), count); }
    static __aicore__ void QuietNaN(const LocalTensor<T>& dst, uint32_t count) { Duplicate(dst, QuietNaN(), count); }
    static __aicore__ void SignalingNaN(const LocalTensor<T>& dst, uint32_t count) { Duplicate(dst, SignalingNaN(), count); }
    static __aicore__ void DeNormMin(const LocalTensor<T>& dst, uint32_t count) { Duplicate(dst, DeNormMin(), count); }
};

}
