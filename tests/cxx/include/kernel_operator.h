// Declarations of the part of Ascend C that our own text uses, for `g++ -fsyntax-only`.
// Written from the vendor's documentation. Address spaces and function kinds are erased here;
// the emulator's type checker enforces those.
#pragma once

#include "element_types.h"
#include "registers.h"

#define __global__
#define __vector__
#define __mix__(cube, vector)
#define __schedmode__(mode)
#define __aicore__
#define __callee__
#define __simd_vf__
#define __VEC_SCOPE__
#define __simd_callee__
#define __gm__
#define __ubuf__

enum pipe_t { PIPE_S, PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_MTE1, PIPE_M, PIPE_FIX, PIPE_ALL };

namespace AscendC {

enum class TPosition { VECCALC, A1, A2, B2, CO1, C2 };
enum class PaddingMode { Normal, Compact };
enum class HardEvent {
  S_V, S_MTE2, S_MTE3, V_S, V_MTE2, V_MTE3, MTE2_S, MTE2_V, MTE2_MTE3, MTE3_S, MTE3_V, MTE3_MTE2,
  MTE2_MTE1, MTE2_M, MTE2_FIX, MTE1_MTE2, MTE1_M, MTE1_FIX, M_MTE2, M_MTE1, M_FIX, FIX_MTE2, FIX_MTE1, FIX_M
};
enum class MemDsbT { ALL, DDR, UB, SEQ };
enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

template <typename T>
class LocalTensor {
 public:
  LocalTensor(TPosition position, uint32_t address, uint32_t elements);
  LocalTensor operator[](uint32_t offset) const;
  template <typename U>
  LocalTensor<U> ReinterpretCast() const;
  uint64_t GetPhyAddr() const;
  T GetValue(uint32_t index) const;
  template <typename U>
  void SetValue(uint32_t index, U value) const;
};

template <typename T>
class GlobalTensor {
 public:
  void SetGlobalBuffer(T* address);
  void SetGlobalBuffer(T* address, uint64_t elements);
  GlobalTensor operator[](uint64_t offset) const;
  const T* GetPhyAddr() const;
  T* GetPhyAddr(uint64_t offset) const;
  T GetValue(uint64_t index) const;
  void SetValue(uint64_t index, T value);
};

struct DataCopyParams {
  DataCopyParams(uint16_t blockCount, uint16_t blockLen, uint16_t srcGap, uint16_t dstGap);
};

struct DataCopyExtParams {
  DataCopyExtParams(uint16_t blockCount, uint32_t blockLen, int64_t srcStride, int64_t dstStride,
                    uint32_t reserved);
};

template <typename T>
struct DataCopyPadExtParams {
  DataCopyPadExtParams();
  DataCopyPadExtParams(bool isPad, uint8_t left, uint8_t right, T value);
};

template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const LocalTensor<T>&, const GlobalTensor<T>&, const DataCopyExtParams&,
                 const DataCopyPadExtParams<T>&);
template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const GlobalTensor<T>&, const LocalTensor<T>&, const DataCopyExtParams&);
template <typename T>
void DataCopy(const LocalTensor<T>&, const GlobalTensor<T>&, uint32_t count);
template <typename T>
void DataCopy(const GlobalTensor<T>&, const LocalTensor<T>&, uint32_t count);
template <typename T>
void DataCopy(const LocalTensor<T>&, const LocalTensor<T>&, uint32_t count);
template <typename T, uint8_t axes>
struct NdDmaParams {
  struct {
    uint64_t sourceStrides[axes];
    uint32_t destinationStrides[axes], sizes[axes];
    uint8_t leftPads[axes], rightPads[axes];
  } loops;
  T padValue;
};
template <typename T, uint8_t axes>
void DataCopy(const LocalTensor<T>&, const GlobalTensor<T>&, const NdDmaParams<T, axes>&);
enum class DataCopyMVType { UB_TO_OUT, OUT_TO_UB };
struct LoopModeParams {
  LoopModeParams(uint32_t size1, uint32_t size2, uint64_t srcStride1, uint64_t dstStride1,
                 uint64_t srcStride2, uint64_t dstStride2);
};
void SetLoopModePara(const LoopModeParams&, DataCopyMVType);
void ResetLoopModePara(DataCopyMVType);
template <typename T, CacheLine lines, DcciDst destination = DcciDst::CACHELINE_ALL>
void DataCacheCleanAndInvalid(const GlobalTensor<T>&);

template <typename T>
void Sort32(const LocalTensor<T>&, const LocalTensor<T>&, const LocalTensor<uint32_t>&, int32_t repeats);
template <typename T>
struct MrgSortSrcList {
  MrgSortSrcList(const LocalTensor<T>&, const LocalTensor<T>&, const LocalTensor<T>&, const LocalTensor<T>&);
};
template <typename T, bool stopsWhenExhausted>
void MrgSort(const LocalTensor<T>&, const MrgSortSrcList<T>&, const uint16_t lengths[4], uint32_t taken[4],
             uint16_t validLists, int32_t repeats);
struct MrgSort4Info {
  MrgSort4Info(const uint16_t lengths[4], bool stops, uint16_t validLists, uint16_t repeats);
};
template <typename T>
void MrgSort(const LocalTensor<T>&, const MrgSortSrcList<T>&, const MrgSort4Info&);
enum class RsqrtAlgo { INTRINSIC, PRECISION_0ULP_FTZ_FALSE };
struct RsqrtConfig { RsqrtAlgo algorithm; };
template <typename T, const RsqrtConfig& config>
void Rsqrt(const LocalTensor<T>&, const LocalTensor<T>&, int32_t count);

template <typename T>
using IfAtomic = detail::If<detail::one_of<T, int8_t, int16_t, int32_t> || detail::is_float<T>>;
template <typename T>
IfAtomic<T> SetAtomicAdd();
template <typename T>
IfAtomic<T> SetAtomicMax();
template <typename T>
IfAtomic<T> SetAtomicMin();
void DisableDmaAtomic();

template <HardEvent event>
void SetFlag(int32_t id);
template <HardEvent event>
void WaitFlag(int32_t id);
template <pipe_t pipe>
detail::If<pipe != PIPE_S> PipeBarrier();
template <bool vectorCoresOnly = true>
void SyncAll();

template <uint8_t mode, pipe_t pipe>
void CrossCoreSetFlag(uint16_t id);
template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id);
template <MemDsbT memory>
void DataSyncBarrier();

template <typename T>
std::enable_if_t<detail::is_integer<T>, T> ReadGmByPassDCache(T* address);
template <typename T>
detail::If<detail::is_integer<T>> WriteGmByPassDCache(T* address, T value);

template <typename... Args>
void printf(const char* format, Args... args);
void check(bool condition, const char* format = "", ...);
#define ascendc_assert(...) AscendC::check(__VA_ARGS__)

namespace Std {
float sqrt(float);
}
template <int kind>
float Cast(const detail::Float8<kind>&);

void InitSocState();
template <int8_t firstBit, int8_t lastBit>
void SetCtrlSpr(int64_t value);
template <int8_t firstBit, int8_t lastBit>
int64_t GetCtrlSpr();
int64_t GetBlockIdx();
int64_t GetBlockNum();
void Trap();

}  // namespace AscendC

// A vector function takes pointers and scalars, by value.
template <auto function, typename... Args>
auto asc_vf_call(Args... args) -> decltype(function(args...));

#include "cube.h"
