// The cube core's calls. `kernel_operator.h` includes this at its end.
#pragma once

#define __cube__
#define ASCEND_IS_AIC constexpr(true)
#define ASCEND_IS_AIV constexpr(true)

enum QuantMode_t {
  NoQuant, F322F16, F322BF16, DEQF16, QF322B8_PRE, REQ8, QF322FP8_PRE, QS322BF16_PRE,
  QF322F16_PRE, QF322BF16_PRE, QF322F32_PRE
};

namespace AscendC {

int64_t GetSubBlockIdx();
int64_t GetTaskRatio();

struct Nd2NzParams {
  Nd2NzParams(uint16_t matrices, uint16_t rows, uint32_t columns, uint64_t srcMatrixStride,
              uint64_t srcStride, uint16_t panelStride, uint16_t rowStride, uint32_t dstMatrixStride);
};
struct Dn2NzParams {
  Dn2NzParams(uint16_t matrices, uint16_t rows, uint32_t columns, uint64_t srcMatrixStride,
              uint64_t srcStride, uint16_t panelStride, uint16_t rowStride, uint32_t dstMatrixStride);
};
template <typename T>
void DataCopy(const LocalTensor<T>&, const GlobalTensor<T>&, const Nd2NzParams&);
template <typename T>
void DataCopy(const LocalTensor<T>&, const GlobalTensor<T>&, const Dn2NzParams&);
template <typename T, typename U>
void DataCopy(const LocalTensor<T>&, const LocalTensor<U>&, const DataCopyParams&);

template <typename T>
struct InitConstValueParams {
  InitConstValueParams(uint16_t repeats, uint16_t blocks, uint16_t gap, T value);
};
template <typename T>
void Fill(const LocalTensor<T>&, const InitConstValueParams<T>&);

struct LoadData2DParamsV2 {
  LoadData2DParamsV2(uint32_t mStart, uint32_t kStart, uint16_t mStep, uint16_t kStep,
                     int32_t srcStride, uint16_t dstStride, bool transpose, uint8_t sid);
};
struct LoadData2DMxParams {
  LoadData2DMxParams(uint16_t xStart, uint16_t yStart, uint8_t xStep, uint8_t yStep,
                     uint16_t srcStride, uint16_t dstStride);
};
template <typename T>
void LoadData(const LocalTensor<T>&, const LocalTensor<T>&, const LoadData2DParamsV2&);
template <typename T>
void LoadData(const LocalTensor<T>&, const LocalTensor<T>&, const LocalTensor<fp8_e8m0_t>&,
              const LoadData2DParamsV2&, const LoadData2DMxParams&);

struct MmadParams {
  uint16_t m, n, k;
  bool cmatrixInitVal, disableGemv;
};
template <typename C, typename A, typename B>
void Mmad(const LocalTensor<C>&, const LocalTensor<A>&, const LocalTensor<B>&, const MmadParams&);
template <typename C, typename A, typename B>
void Mmad(const LocalTensor<C>&, const LocalTensor<A>&, const LocalTensor<B>&, const LocalTensor<C>& bias,
          const MmadParams&);
template <typename A, typename B>
void MmadMx(const LocalTensor<float>&, const LocalTensor<A>&, const LocalTensor<B>&, const MmadParams&);
template <typename A, typename B>
void MmadMx(const LocalTensor<float>&, const LocalTensor<A>&, const LocalTensor<B>&,
            const LocalTensor<float>& bias, const MmadParams&);

enum class HF32Mode { DISABLE, ENABLE };
enum class HF32TransMode { NEAREST_ZERO, NEAREST_EVEN };
void SetHF32Mode(HF32Mode);
void SetHF32TransMode(HF32TransMode);

enum class CO2Layout { NZ, ROW_MAJOR, COLUMN_MAJOR };
struct FixpipeConfig {
  CO2Layout format;
  bool isToUB;
};
constexpr FixpipeConfig CFG_NZ = {CO2Layout::NZ, false};
constexpr FixpipeConfig CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR, false};
constexpr FixpipeConfig CFG_COLUMN_MAJOR = {CO2Layout::COLUMN_MAJOR, false};

template <CO2Layout format>
struct FixpipeParamsArch3510 {
  FixpipeParamsArch3510(uint16_t columns, uint16_t rows, uint16_t srcStride, uint32_t dstStride);
  QuantMode_t quantPre;
  uint64_t deqScalar;
  bool reluEn, subBlockId;
  uint8_t dualDstCtl;
  struct {
    uint16_t srcNzC0Stride;
  } params;
};
template <typename T, typename U, const FixpipeConfig& config>
void Fixpipe(const GlobalTensor<T>&, const LocalTensor<U>&, const FixpipeParamsArch3510<config.format>&);
template <typename T, typename U, const FixpipeConfig& config>
void Fixpipe(const LocalTensor<T>&, const LocalTensor<U>&, const FixpipeParamsArch3510<config.format>&);

}  // namespace AscendC
