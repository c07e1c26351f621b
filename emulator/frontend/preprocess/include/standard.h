// The small functions that device code takes from the toolkit's headers.
// No preprocessor runs over this file.

constexpr int32_t warpSize = 32;

struct dim3 {
    uint32_t x, y, z;
    constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};

// Kernels use it to see a number's bits as another type.
template <typename A, typename B> __callee__ void __builtin_memcpy(A* to, const B* from, const size_t bytes)
{
    __emulated(sizeof(A) == sizeof(B) && bytes == sizeof(A), "a `memcpy` of anything but one whole number");
    *to = __bit_cast<A>(*from);
}

// What `min` and `max` mean in SIMD code, where they are scalar work.
template <typename T> __simd_callee__ T __simd_min(const T a, const T b) { return b < a ? b : a; }
template <typename T> __simd_callee__ T __simd_max(const T a, const T b) { return a < b ? b : a; }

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
