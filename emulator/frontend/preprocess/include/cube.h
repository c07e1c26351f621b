// The C++ calls of the cube unit, written from their documented behaviour. Each unpacks its
// parameters for a call in ops/cube. This file is read only for a source that names one of them.
// No preprocessor runs over this file. Its functions are inlined, so faults point to the caller.

namespace AscendC {

// Into L1

struct Nd2NzParams {
    __aicore__ Nd2NzParams() {}
    __aicore__ Nd2NzParams(uint16_t count, uint16_t n, uint32_t d, uint64_t srcMatrix, uint64_t srcRow,
                           uint16_t dstStrip, uint16_t dstRow, uint32_t dstMatrix)
        : ndNum(count), nValue(n), dValue(d), srcNdMatrixStride(srcMatrix), srcDValue(srcRow),
          dstNzC0Stride(dstStrip), dstNzNStride(dstRow), dstNzMatrixStride(dstMatrix) {}
    uint16_t ndNum = 0, nValue = 0;
    uint32_t dValue = 0;
    uint64_t srcNdMatrixStride = 0, srcDValue = 0;
    uint16_t dstNzC0Stride = 0, dstNzNStride = 0;
    uint32_t dstNzMatrixStride = 0;
};
struct Dn2NzParams {
    __aicore__ Dn2NzParams() {}
    __aicore__ Dn2NzParams(uint16_t count, uint16_t n, uint32_t d, uint64_t srcMatrix, uint64_t srcColumn,
                           uint16_t dstStrip, uint16_t dstRow, uint32_t dstMatrix)
        : dnNum(count), nValue(n), dValue(d), srcDnMatrixStride(srcMatrix), srcDValue(srcColumn),
          dstNzC0Stride(dstStrip), dstNzNStride(dstRow), dstNzMatrixStride(dstMatrix) {}
    uint16_t dnNum = 0, nValue = 0;
    uint32_t dValue = 0;
    uint64_t srcDnMatrixStride = 0, srcDValue = 0;
    uint16_t dstNzC0Stride = 0, dstNzNStride = 0;
    uint32_t dstNzMatrixStride = 0;
};

template <typename T, bool smallC0 = false>
__aicore__ void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& p)
{
    asc_set_gm2l1_nz_para(p.ndNum, p.dstNzNStride, p.dstNzC0Stride, p.dstNzMatrixStride * sizeof(T) / 32);
    __nd2nz(dst, src, p.srcDValue * sizeof(T), 0, p.nValue, p.dValue, p.srcNdMatrixStride * sizeof(T), smallC0);
}
template <typename T> __aicore__ void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Nd2NzParams& p)
{
    assert(p.dValue * sizeof(T) % 32 == 0 && p.srcDValue * sizeof(T) % 32 == 0, "rows of the UB must be multiples of 32 bytes");
    asc_set_gm2l1_nz_para(p.ndNum, p.dstNzNStride, p.dstNzC0Stride, p.dstNzMatrixStride * sizeof(T) / 32);
    __nd2nz(dst, src, p.srcDValue * sizeof(T), 0, p.nValue, p.dValue, p.srcNdMatrixStride * sizeof(T), false);
    PipeBarrier<PIPE_MTE3>();
}
template <typename T, bool smallC0 = false>
__aicore__ void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Dn2NzParams& p)
{
    asc_set_gm2l1_nz_para(p.dnNum, p.dstNzNStride, p.dstNzC0Stride, p.dstNzMatrixStride * sizeof(T) / 32);
    __dn2nz(dst, src, p.srcDValue * sizeof(T), 0, p.nValue, p.dValue, p.srcDnMatrixStride * sizeof(T), smallC0);
}

template <typename T> struct InitConstValueParams {
    __aicore__ InitConstValueParams() {}
    __aicore__ InitConstValueParams(uint16_t repeats, uint16_t blocks, uint16_t gap, T value)
        : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}
    __aicore__ InitConstValueParams(uint16_t repeats, T value) : repeatTimes(repeats), initValue(value) {}
    uint16_t repeatTimes = 0, blockNum = 0, dstGap = 0;
    T initValue = 0;
};
template <typename T, typename U = T> __aicore__ void Fill(const LocalTensor<T>& dst, const InitConstValueParams<U>& p)
{
    static_assert(std::is_same<T, U>::value, "the value must have the tensor's type");
    __fill_l1(dst, p.initValue, {p.repeatTimes, p.blockNum, p.dstGap});
}
template <typename T, typename U = T> __aicore__ void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<U>& p)
{
    Fill<T, U>(dst, p);
}

// Out of L1

template <typename T, typename U, typename = std::enable_if_t<std::is_same<T, float>::value && sizeof(U) == 2>>
__aicore__ void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& p)
{
    __l1_to_bias(dst, src, 1, p.blockCount, p.blockLen, p.srcStride, p.dstStride);
}
template <typename T, uint8_t subBlock = 0>
__aicore__ void DataCopyL1ToUB(const LocalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& p)
{
    __l1_to_ub(dst, src, subBlock, p.blockCount, p.blockLen, p.srcStride, p.dstStride);
}
template <typename T, uint8_t subBlock = 0>
__aicore__ void DataCopyL1ToUB(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t count)
{
    __l1_to_ub(dst, src, subBlock, 1, count * sizeof(T) / 32, 0, 0);
}

struct LoadData2DParams {
    __aicore__ LoadData2DParams() {}
    __aicore__ LoadData2DParams(uint16_t first, uint8_t repeats, uint16_t stride, uint8_t id, uint16_t gap, bool transposes, uint8_t mode)
        : startIndex(first), dstGap(gap), srcStride(stride), ifTranspose(transposes), repeatTimes(repeats), sid(id), addrMode(mode) {}
    uint16_t startIndex = 0, dstGap = 0, srcStride = 0;
    bool ifTranspose = false;
    uint8_t repeatTimes = 0, sid = 0, addrMode = 0;
};
using LoadData2dParams = LoadData2DParams;
struct LoadData2DParamsV2 {
    __aicore__ LoadData2DParamsV2() {}
    __aicore__ LoadData2DParamsV2(uint32_t mStart, uint32_t kStart, uint16_t m, uint16_t k, int32_t src, uint16_t dst, bool transposes, uint8_t id)
        : mStartPosition(mStart), kStartPosition(kStart), mStep(m), kStep(k), srcStride(src), dstStride(dst), ifTranspose(transposes), sid(id) {}
    uint32_t mStartPosition = 0, kStartPosition = 0;
    uint16_t mStep = 0, kStep = 0;
    int32_t srcStride = 0;
    uint16_t dstStride = 0;
    bool ifTranspose = false;
    uint8_t sid = 0;
};
struct LoadData2DMxParams {
    __aicore__ LoadData2DMxParams() {}
    __aicore__ LoadData2DMxParams(uint16_t xStart, uint16_t yStart, uint8_t x, uint8_t y, uint16_t src, uint16_t dst)
        : xStartPosition(xStart), yStartPosition(yStart), xStep(x), yStep(y), srcStride(src), dstStride(dst) {}
    uint16_t xStartPosition = 0, yStartPosition = 0;
    uint8_t xStep = 0, yStep = 0;
    uint16_t srcStride = 0, dstStride = 0;
};
struct LoadData2dTransposeParams {
    __aicore__ LoadData2dTransposeParams() {}
    __aicore__ LoadData2dTransposeParams(uint16_t first, uint8_t repeats, uint16_t stride, uint16_t gap, uint16_t innerGap, uint8_t mode = 0)
        : startIndex(first), repeatTimes(repeats), srcStride(stride), dstGap(gap), dstFracGap(innerGap), addrMode(mode) {}
    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0, dstGap = 0, dstFracGap = 0;
    uint8_t addrMode = 0;
};
struct LoadData2dTransposeParamsV2 {
    __aicore__ LoadData2dTransposeParamsV2() {}
    __aicore__ LoadData2dTransposeParamsV2(uint16_t first, uint8_t repeats, uint16_t stride, uint16_t gap, uint16_t innerGap,
                                           uint16_t srcGap, uint8_t mode = 0)
        : startIndex(first), repeatTimes(repeats), srcStride(stride), dstGap(gap), dstFracGap(innerGap), srcFracGap(srcGap), addrMode(mode) {}
    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0, dstGap = 0, dstFracGap = 0, srcFracGap = 0;
    uint8_t addrMode = 0;
};

template <typename T> __aicore__ void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParams& p)
{
    __load_fractals(dst, src, 0, p.startIndex, 1, p.repeatTimes, int16_t(p.srcStride), p.dstGap + 1, p.ifTranspose);
}
template <typename T> __aicore__ void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParamsV2& p)
{
    __load_fractals(dst, src, p.mStartPosition, p.kStartPosition, p.mStep, p.kStep, p.srcStride, p.dstStride, p.ifTranspose);
}
template <typename T> __aicore__ void LoadData(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const LoadData2DParams& p)
{
    __load_fractals(dst, src, 0, p.startIndex, p.srcStride, p.repeatTimes, int16_t(p.srcStride), p.dstGap + 1, false);
}
template <typename T> __aicore__ void LoadData(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const LoadData2DParamsV2& p)
{
    __load_fractals(dst, src, p.mStartPosition, p.kStartPosition, p.mStep, p.kStep, p.srcStride, p.dstStride, false);
}
template <typename T, typename U = T>
__aicore__ void LoadData(const LocalTensor<U>& dst, const LocalTensor<T>& src, const LocalTensor<fp8_e8m0_t>& scales,
                         const LoadData2DParamsV2& p, const LoadData2DMxParams& mx)
{
    LoadData(dst.template ReinterpretCast<T>(), src, p);
    __load_scales(dst, scales, mx.xStartPosition, mx.yStartPosition, mx.xStep, mx.yStep, mx.srcStride, mx.dstStride);
}
template <typename T>
__aicore__ void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2dTransposeParams& p)
{
    constexpr uint16_t each = sizeof(T) == 2 ? 1 : 2;  // fractals in a square
    __load_squares(dst, src, p.startIndex * each, p.repeatTimes, p.srcStride * each, p.dstGap, p.dstFracGap, 0);
}
template <typename T>
__aicore__ void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2dTransposeParamsV2& p)
{
    __load_squares(dst, src, p.startIndex, p.repeatTimes, p.srcStride, p.dstGap, p.dstFracGap, p.srcFracGap);
}

// The 3D load: see ops/cube/image_loads.py

constexpr int32_t PAD_SIZE = 4;

template <typename T> struct LoadData3DParamsV2 {
    using Value = std::conditional_t<sizeof(T) == 1, uint8_t, T>;
    __aicore__ LoadData3DParamsV2() {}
    __aicore__ LoadData3DParamsV2(const uint8_t* pads, uint16_t height, uint16_t width, uint16_t channels, uint16_t k, uint16_t m,
                                  uint16_t kStart, uint16_t mStart, uint8_t stepW, uint8_t stepH, uint8_t sizeW, uint8_t sizeH,
                                  uint8_t dilationW, uint8_t dilationH, bool transposes, bool smallK, Value value,
                                  bool isWide = false, bool isHigh = false, bool usesRightMap = false)
        : padList{pads[0], pads[1], pads[2], pads[3]}, l1H(height), l1W(width), channelSize(channels), kExtension(k), mExtension(m),
          kStartPt(kStart), mStartPt(mStart), strideW(stepW), strideH(stepH), filterW(sizeW), filterH(sizeH),
          dilationFilterW(dilationW), dilationFilterH(dilationH), enTranspose(transposes), enSmallK(smallK), padValue(value),
          filterSizeW(isWide), filterSizeH(isHigh), fMatrixCtrl(usesRightMap) {}
    uint8_t padList[PAD_SIZE] = {};
    uint16_t l1H = 0, l1W = 0, channelSize = 0, kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
    uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
    bool enTranspose = false, enSmallK = false;
    Value padValue = 0;
    bool filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
};
struct LoadData3DParamsV2Pro {
    __aicore__ LoadData3DParamsV2Pro() {}
    __aicore__ LoadData3DParamsV2Pro(uint16_t channels, bool transposes, bool smallK, bool isWide, bool isHigh, bool usesRightMap,
                                     uint64_t extents, uint64_t filter)
        : channelSize(channels), enTranspose(transposes), enSmallK(smallK), filterSizeW(isWide), filterSizeH(isHigh),
          fMatrixCtrl(usesRightMap), extConfig(extents), filterConfig(filter) {}
    uint16_t channelSize = 0;
    bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
    uint64_t extConfig = 0, filterConfig = 0x010101010101;
};
struct LoadDataRepeatParam {
    __aicore__ LoadDataRepeatParam() {}
    __aicore__ LoadDataRepeatParam(uint16_t stride, uint8_t count, uint8_t mode) : repeatStride(stride), repeatTime(count), repeatMode(mode) {}
    uint16_t repeatStride = 0;
    uint8_t repeatTime = 1, repeatMode = 0, reserved = 0;
};
struct LoadDataRepeatParamWithStride {
    __aicore__ LoadDataRepeatParamWithStride() {}
    __aicore__ LoadDataRepeatParamWithStride(uint16_t stride, uint8_t count, uint8_t mode, uint16_t dst)
        : repeatStride(stride), repeatTime(count), repeatMode(mode), dstStride(dst) {}
    uint16_t repeatStride = 0;
    uint8_t repeatTime = 1, repeatMode = 0;
    uint16_t dstStride = 0;
};
enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };
struct IsResetLoad3dConfig { bool isSetFMatrix = true, isSetPadding = true; };
constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG = {true, true};

__aicore__ void SetFmatrix(const uint16_t height, const uint16_t width, const uint8_t* pads, const FmatrixMode& side)
{
    const uint64_t border = pads[0] | pads[1] << 8 | pads[2] << 16 | uint64_t(pads[3]) << 24;
    __set_image(side == FmatrixMode::FMATRIX_RIGHT, border << 32 | uint64_t(height) << 16 | width);
}
template <typename T> __aicore__ void SetLoadDataPaddingValue(const T value)
{
    if constexpr (sizeof(T) == 1) __set_image_padding(uint8_t(value));
    else __set_image_padding(GetScalarBitcodeValue(value));
}
__aicore__ void SetLoadDataRepeat(const LoadDataRepeatParam& p) { __set_image_repeats(p.repeatStride, p.repeatTime, p.repeatMode, 0); }
__aicore__ void SetLoadDataRepeatWithStride(const LoadDataRepeatParamWithStride& p)
{
    __set_image_repeats(p.repeatStride, p.repeatTime, p.repeatMode, p.dstStride);
}
template <typename T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG, typename U = T>
__aicore__ void LoadDataWithStride(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<U>& p)
{
    if constexpr (config.isSetFMatrix) SetFmatrix(p.l1H, p.l1W, p.padList, FmatrixMode::FMATRIX_LEFT);
    if constexpr (config.isSetPadding) SetLoadDataPaddingValue(p.padValue);
    __load_image(dst, src, p.kExtension, p.mExtension, p.kStartPt, p.mStartPt, p.strideW, p.strideH, p.filterW, p.filterH,
                 p.dilationFilterW, p.dilationFilterH, p.filterSizeW, p.filterSizeH, p.enTranspose, p.fMatrixCtrl, p.channelSize);
}
template <typename T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG, typename U = T>
__aicore__ void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<U>& p)
{
    __set_image_stride(((p.enTranspose ? p.kExtension : p.mExtension) + 15) / 16);
    LoadDataWithStride<T, config, U>(dst, src, p);
}
template <typename T> __aicore__ void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2Pro& p)
{
    const uint64_t e = p.extConfig, f = p.filterConfig;
    __load_image(dst, src, e, e >> 16, e >> 32, e >> 48, f, f >> 8, f >> 16, f >> 24, f >> 32, f >> 40,
                 p.filterSizeW, p.filterSizeH, p.enTranspose, p.fMatrixCtrl, p.channelSize);
}

// Products

struct MmadParams {
    __aicore__ MmadParams() {}
    __aicore__ MmadParams(uint16_t rows, uint16_t columns, uint16_t depth, uint8_t unit, bool fromBias, bool fromZero)
        : m(rows), n(columns), k(depth), unitFlag(unit), cmatrixSource(fromBias), cmatrixInitVal(fromZero) {}
    __aicore__ MmadParams(uint16_t rows, uint16_t columns, uint16_t depth, bool adds, int32_t, bool, bool, bool)
        : m(rows), n(columns), k(depth), isBias(adds) {}
    uint16_t m = 0, n = 0, k = 0;
    bool isBias = false;
    int32_t fmOffset = 0;
    bool enSsparse = false, enWinogradA = false, enWinogradB = false;
    uint8_t unitFlag = 0;
    bool kDirectionAlign = false, cmatrixSource = false, cmatrixInitVal = true, disableGemv = false;
};

// Without a bias of its own, `cmatrixSource` takes the one at the start of the bias table.
template <typename C, typename A, typename B>
__aicore__ void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b, const MmadParams& p)
{
    __Mmad(c, a, b, p.m, p.k, p.n, p.unitFlag, p.disableGemv, p.cmatrixSource, p.cmatrixInitVal && !p.isBias);
}
template <typename C, typename A, typename B, typename V>
__aicore__ void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b, const LocalTensor<V>& bias, const MmadParams& p)
{
    __Mmad(c, a, b, bias, p.m, p.k, p.n, p.unitFlag, p.disableGemv, true, p.cmatrixInitVal && !p.isBias);
}
template <typename C, typename A, typename B>
__aicore__ void MmadMx(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b, const MmadParams& p)
{
    __MmadMx(c, a, b, p.m, p.k, p.n, p.unitFlag, p.disableGemv, p.cmatrixSource, p.cmatrixInitVal && !p.isBias);
}
template <typename C, typename A, typename B, typename V>
__aicore__ void MmadMx(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b, const LocalTensor<V>& bias, const MmadParams& p)
{
    __MmadMx(c, a, b, bias, p.m, p.k, p.n, p.unitFlag, p.disableGemv, true, p.cmatrixInitVal && !p.isBias);
}

enum class HF32Mode { ENABLE, DISABLE };
enum class HF32TransMode { NEAREST_ZERO, NEAREST_EVEN };
__aicore__ void SetHF32Mode(const bool isOn)
{
    if (isOn) asc_enable_hf32();
    else asc_set_fp32_mode();
}
__aicore__ void SetHF32Mode(const HF32Mode mode) { SetHF32Mode(mode == HF32Mode::ENABLE); }
__aicore__ void SetHF32TransMode(const bool tiesAway) { asc_enable_hf32_trans(tiesAway); }
__aicore__ void SetHF32TransMode(const HF32TransMode mode) { SetHF32TransMode(mode == HF32TransMode::NEAREST_ZERO); }
__aicore__ void SetMMRowMajor() { asc_set_mmad_direction_n(); }
__aicore__ void SetMMColumnMajor() { asc_set_mmad_direction_m(); }
__aicore__ void SetMMLayoutTransform(const bool) { asc_set_mmad_direction_m(); }

}
