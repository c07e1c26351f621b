// The C++ calls that copy out of L0C, written from their documented behaviour. See cube.h.

enum class ReluMode : uint8_t { NO_RELU, NORMAL_RELU, SCALAR_RELU, VECTOR_RELU };
enum class ClipReluMode : uint8_t { NOCLIP_RELU, CLIP_RELU };

namespace AscendC {

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR, COLUMN_MAJOR };
struct FixpipeConfig { CO2Layout format; bool isToUB = false; };
constexpr FixpipeConfig CFG_NZ = {CO2Layout::NZ}, CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR}, CFG_COLUMN_MAJOR = {CO2Layout::COLUMN_MAJOR};

struct Nz2NdParams {
    __aicore__ Nz2NdParams() {}
    __aicore__ Nz2NdParams(uint16_t count, uint16_t src, uint32_t dst) : ndNum(count), srcNdStride(src), dstNdStride(dst) {}
    uint16_t ndNum = 1, srcNdStride = 0;
    uint32_t dstNdStride = 0;
};
struct Nz2DnParams {
    __aicore__ Nz2DnParams() {}
    __aicore__ Nz2DnParams(uint16_t count, uint16_t src, uint32_t dst, uint16_t row)
        : dnNum(count), srcNzMatrixStride(src), dstDnMatrixStride(dst), srcNzC0Stride(row) {}
    uint16_t dnNum = 1, srcNzMatrixStride = 0;
    uint32_t dstDnMatrixStride = 0;
    uint16_t srcNzC0Stride = 0;
};

template <CO2Layout format = CO2Layout::ROW_MAJOR> struct FixpipeParamsArch3510 {
    __aicore__ FixpipeParamsArch3510() {}
    __aicore__ FixpipeParamsArch3510(uint16_t n, uint16_t m, uint16_t src, uint32_t dst) : nSize(n), mSize(m), srcStride(src), dstStride(dst) {}
    // On a 950 the vendor's library reads none of these four.
    ReluMode preReluMode = ReluMode::NO_RELU;
    ClipReluMode preClipReluMode = ClipReluMode::NOCLIP_RELU;
    uint64_t reluScalar = 0, vectorRelu = 0;

    uint16_t nSize = 0, mSize = 0, srcStride = 0;
    uint32_t dstStride = 0;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar;
    bool reluEn = false;
    uint8_t unitFlag = 0, dualDstCtl = 0;
    bool subBlockId = false;
    std::conditional_t<format == CO2Layout::NZ, uint8_t, std::conditional_t<format == CO2Layout::ROW_MAJOR, Nz2NdParams, Nz2DnParams>> params = {};
    bool isChannelSplit = false;
};
template <CO2Layout format = CO2Layout::ROW_MAJOR> using FixpipeParamsC310 = FixpipeParamsArch3510<format>;

struct FixpipeParamsV220 {
    __aicore__ FixpipeParamsV220() {}
    __aicore__ FixpipeParamsV220(uint16_t n, uint16_t m, uint16_t src, uint32_t dst, bool relu, QuantMode_t quant = NoQuant, int64_t scale = 0,
                                 uint16_t count = 1, uint16_t srcMatrix = 0, uint16_t dstMatrix = 0, uint8_t unit = 0, bool splits = false)
        : nSize(n), mSize(m), srcStride(src), dstStride(dst), quantPre(quant), deqScalar(scale), ndNum(count), srcNdStride(srcMatrix),
          dstNdStride(dstMatrix), reluEn(relu), unitFlag(unit), isChannelSplit(splits) {}
    uint16_t nSize = 0, mSize = 0, srcStride = 0;
    uint32_t dstStride = 0;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar;
    uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0;
    bool reluEn = false;
    uint8_t unitFlag = 0;
    bool isChannelSplit = false;
};
using FixpipeParamsM300 = FixpipeParamsV220;

__aicore__ void SetFixpipeNz2ndFlag(const uint16_t count, const uint16_t src, const uint32_t dst) { asc_set_l0c2gm_nz2nd(count, src, dst); }
__aicore__ void SetFixpipePreQuantFlag(const uint64_t scale) { asc_set_l0c_copy_prequant(scale); }
template <typename T, bool isRelu = false> __aicore__ void SetFixPipeConfig(const LocalTensor<T>& scales, const bool clearsUnitFlags = false)
{
    asc_set_l0c2gm_config(0, isRelu ? 0 : uint64_t(scales.GetPhyAddr()) / 128, clearsUnitFlags);
}
template <typename T> __aicore__ void SetFixPipeConfig(const LocalTensor<T>&, const LocalTensor<T>& scales, const bool clearsUnitFlags = false)
{
    SetFixPipeConfig(scales, clearsUnitFlags);
}

// A 950 passes the older parameters on as they are, so their strides are in its own units.
template <const FixpipeConfig& config, typename Tensor, typename U, typename Params>
__aicore__ void __CopyOut(const Tensor& dst, const LocalTensor<U>& src, const Params& p)
{
    constexpr bool toRows = config.format == CO2Layout::ROW_MAJOR, toColumns = config.format == CO2Layout::COLUMN_MAJOR;
    uint8_t dual = 0;
    bool subBlock = false;
    if constexpr (std::is_same<Params, FixpipeParamsV220>::value) {
        static_assert(!toColumns, "CFG_COLUMN_MAJOR needs FixpipeParamsArch3510");
        if constexpr (toRows) SetFixpipeNz2ndFlag(p.ndNum, p.srcNdStride, p.dstNdStride);
    } else {
        static_assert(std::is_same<Params, FixpipeParamsArch3510<config.format>>::value, "the parameters are for another layout");
        dual = p.dualDstCtl;
        subBlock = p.subBlockId;
        if constexpr (toRows) SetFixpipeNz2ndFlag(p.params.ndNum, p.params.srcNdStride, p.params.dstNdStride);
        if constexpr (toColumns) {
            SetFixpipeNz2ndFlag(p.params.dnNum, p.params.srcNzMatrixStride, p.params.dstDnMatrixStride);
            __set_fixpipe_rows(p.params.srcNzC0Stride);
        }
    }
    PipeBarrier<PIPE_FIX>();
    __Fixpipe<config.isToUB>(dst, src, p.nSize, p.mSize, p.dstStride, p.srcStride, dual, subBlock, p.unitFlag, p.quantPre, p.reluEn,
                             p.isChannelSplit, toRows, toColumns);
}
template <const FixpipeConfig& config, typename Tensor, typename U, typename Params>
__aicore__ void __CopyOutScaled(const Tensor& dst, const LocalTensor<U>& src, const Params& p)
{
    __set_fixpipe_scale(p.quantPre, p.deqScalar);
    __CopyOut<config>(dst, src, p);
}
// The scales of the columns go from L1 to the start of the fixpipe buffer first.
template <const FixpipeConfig& config, typename Tensor, typename U, typename Params>
__aicore__ void __CopyOutScaled(const Tensor& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& scales, const Params& p)
{
    const uint16_t blocks = (p.nSize + 15) / 16;
    const LocalTensor<uint64_t> buffer(TPosition::C2PIPE2GM, 0, 16 * blocks);
    PipeBarrier<PIPE_FIX>();
    DataCopy(buffer, scales, DataCopyParams{1, blocks, 0, 0});
    SetFixPipeConfig(buffer);
    __CopyOut<config>(dst, src, p);
}

template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, typename Params = FixpipeParamsArch3510<config.format>>
__aicore__ void Fixpipe(const GlobalTensor<T>& dst, const LocalTensor<U>& src, const Params& p)
{
    __CopyOutScaled<config>(dst, src, p);
}
template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, typename Params = FixpipeParamsArch3510<config.format>>
__aicore__ void Fixpipe(const LocalTensor<T>& dst, const LocalTensor<U>& src, const Params& p)
{
    __CopyOutScaled<config>(dst, src, p);
}
template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, typename Params = FixpipeParamsArch3510<config.format>>
__aicore__ void Fixpipe(const GlobalTensor<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& scales, const Params& p)
{
    __CopyOutScaled<config>(dst, src, scales, p);
}
template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, typename Params = FixpipeParamsArch3510<config.format>>
__aicore__ void Fixpipe(const LocalTensor<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& scales, const Params& p)
{
    __CopyOutScaled<config>(dst, src, scales, p);
}

// `DataCopy` does the same with the registers as they are. Its stride for NZ is in blocks.

struct DataCopyCO12DstParams {
    __aicore__ DataCopyCO12DstParams() {}
    __aicore__ DataCopyCO12DstParams(uint16_t n, uint16_t m, uint32_t dst, uint16_t src, QuantMode_t quant, uint8_t relu, bool splits, bool toRows)
        : nSize(n), mSize(m), dstStride(dst), srcStride(src), quantPre(quant), reluPre(relu), channelSplit(splits), nz2ndEn(toRows) {}
    uint8_t sid = 0;
    uint16_t nSize = 0, mSize = 0;
    uint32_t dstStride = 0;
    uint16_t srcStride = 0;
    uint8_t unitFlag = 0, clipReluPre = 0, eltWiseOp = 0;
    QuantMode_t quantPre = NoQuant;
    uint8_t reluPre = 0;
    bool channelSplit = false, nz2ndEn = false;
};
template <typename T, typename Tensor, typename U>
__aicore__ void __CopyOutPlain(const Tensor& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& p)
{
    const uint32_t stride = p.nz2ndEn ? p.dstStride : p.dstStride * 32 / sizeof(T);
    __Fixpipe<false>(dst, src, p.nSize, p.mSize, stride, p.srcStride, 0, false, p.unitFlag, p.quantPre, p.reluPre, p.channelSplit, p.nz2ndEn, false);
}
template <typename T, typename U> __aicore__ void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& p)
{
    __CopyOutPlain<T>(dst, src, p);
}
template <typename T, typename U> __aicore__ void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& p)
{
    __CopyOutPlain<T>(dst, src, p);
}

}
