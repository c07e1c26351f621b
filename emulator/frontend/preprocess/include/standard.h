// The small functions that device code takes from the toolkit's headers.
// No preprocessor runs over this file.

constexpr int32_t warpSize = 32;

struct dim3 {
    uint32_t x, y, z;
    constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};

// What GET_TILING_DATA reads.
template <typename T> __aicore__ inline T __tiling_at(__gm__ T* address) { return *address; }

namespace AscendC {
namespace Simt { using Dim3 = dim3; }

template <typename A, typename B> using IsSameType = std::is_same<A, B>;
template <bool first, typename A, typename B> using Conditional = std::conditional<first, A, B>;

template <typename T, typename... Types> constexpr bool SupportType() { return (std::is_same_v<T, Types> || ...); }
template <typename T, size_t... sizes> constexpr bool SupportBytes() { return ((sizeof(T) == sizes) || ...); }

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
