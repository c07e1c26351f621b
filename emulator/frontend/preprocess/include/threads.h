// The parts of the vendor's older SIMT API that are not just another name for a call.
// No preprocessor runs over this file.

namespace AscendC {
namespace Simt {
enum class SatMode { NO_SAT, SAT };

template <int32_t axis = 0> __simt_callee__ uint32_t GetThreadIdx()
{
    return axis == 0 ? threadIdx.x : axis == 1 ? threadIdx.y : threadIdx.z;
}
template <int32_t axis = 0> __simt_callee__ uint32_t GetThreadNum()
{
    return axis == 0 ? blockDim.x : axis == 1 ? blockDim.y : blockDim.z;
}
__simt_callee__ uint32_t GetBlockIdx() { return blockIdx.x; }
__simt_callee__ uint32_t GetBlockNum() { return gridDim.x; }
constexpr int32_t GetWarpSize() { return warpSize; }

// A division by the number that GetUintDivMagicAndShift made `magic` and `shift` for.
template <typename T> __simt_callee__ T UintDiv(const T dividend, const T magic, const T shift)
{
    static_assert(std::is_same_v<T, uint32_t> || std::is_same_v<T, uint64_t>, "UintDiv takes uint32_t or uint64_t");
    T high = 0;
    if constexpr (sizeof(T) == 4) high = __umulhi(dividend, magic);
    else high = __umul64hi(dividend, magic);
    return (dividend + high) >> shift;
}
}
}

template <typename S, typename C> __simt_callee__ void sincosf(const float x, S sine, C cosine)
{
    *sine = sinf(x);
    *cosine = cosf(x);
}

__simt_callee__ int64_t __mul_i32toi64(const int32_t x, const int32_t y) { return int64_t(x) * y; }
__simt_callee__ uint64_t __mul_i32toi64(const uint32_t x, const uint32_t y) { return uint64_t(x) * y; }

// On a `half2` or a `bfloat16x2_t`.
template <typename T> __simt_callee__ T __haddx2(const T a, const T b) { return a + b; }
template <typename T> __simt_callee__ T __hsubx2(const T a, const T b) { return a - b; }
template <typename T> __simt_callee__ T __hmulx2(const T a, const T b) { return a * b; }
template <typename T> __simt_callee__ T __hdivx2(const T a, const T b) { return a / b; }
template <typename T> __simt_callee__ T __hmaxx2(const T a, const T b) { return T{__hmax(a.x, b.x), __hmax(a.y, b.y)}; }
template <typename T> __simt_callee__ T __hminx2(const T a, const T b) { return T{__hmin(a.x, b.x), __hmin(a.y, b.y)}; }
template <typename T> __simt_callee__ float __low2float(const T a) { return a.x; }
template <typename T> __simt_callee__ float __high2float(const T a) { return a.y; }

namespace cce { using ::dim3; }
