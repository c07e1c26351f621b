// AscendC::Reg. Operands are non-const references of one element type, as in the vendor's
// signatures, and each instruction exists only for its documented types. Those of a regular form
// are generated, from the compiler's instruction table.
#pragma once

#include "element_types.h"

namespace AscendC {

enum class RoundMode {
  UNKNOWN, CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD,
  CAST_HYBRID
};
enum class CMPMODE { LT, GT, EQ, LE, GE, NE };
enum class DivAlgo { INTRINSIC, PRECISION_0ULP_FTZ_TRUE, PRECISION_0ULP_FTZ_FALSE };
enum class ExpAlgo { INTRINSIC, PRECISION_1ULP_FTZ_FALSE };
enum class LnAlgo { INTRINSIC, PRECISION_1ULP_FTZ_FALSE };
enum class SqrtAlgo { INTRINSIC, PRECISION_0ULP_FTZ_FALSE };

namespace Reg {

using namespace ::detail;

enum class RegLayout { UNKNOWN, ZERO, ONE, TWO, THREE };
enum class SatMode { UNKNOWN, NO_SAT, SAT };
enum class MaskMergeMode { UNKNOWN, MERGING, ZEROING };
enum class MaskPattern { ALL, VL1, VL2, VL3, VL4, VL8, VL16, VL32, VL64, VL128, M3, M4, H, Q, ALLF };
enum class MemType { VEC_STORE, VEC_LOAD, SCALAR_STORE, SCALAR_LOAD, VEC_ALL, SCALAR_ALL };
enum class ReduceType { SUM, MAX, MIN };
enum class PairReduce { SUM };
enum class HighLowPart { LOWEST, HIGHEST };
enum class IndexOrder { INCREASE_ORDER, DECREASE_ORDER };
enum class GatherMaskMode { NO_STORE_REG, STORE_REG };
enum class HistogramsBinType { BIN0, BIN1 };
enum class HistogramsType { FREQUENCY, ACCUMULATE };
enum class PostLiteral { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class DataCopyMode { DATA_BLOCK_COPY };
enum class MaskDist { DIST_NORM, DIST_US, DIST_DS, DIST_PACK };
enum class LoadDist {
  DIST_NORM, DIST_BLK, DIST_BRC_B8, DIST_BRC_B16, DIST_BRC_B32, DIST_E2B_B16, DIST_E2B_B32,
  DIST_US_B8, DIST_US_B16, DIST_DS_B8, DIST_DS_B16, DIST_UNPACK_B8, DIST_UNPACK_B16,
  DIST_UNPACK_B32, DIST_UNPACK4_B8, DIST_DINTLV_B8, DIST_DINTLV_B16, DIST_DINTLV_B32
};
enum class StoreDist {
  DIST_NORM, DIST_NORM_B8, DIST_NORM_B16, DIST_NORM_B32, DIST_FIRST_ELEMENT_B8,
  DIST_FIRST_ELEMENT_B16, DIST_FIRST_ELEMENT_B32, DIST_PACK_B16, DIST_PACK_B32, DIST_PACK_B64,
  DIST_PACK4_B32, DIST_INTLV_B8, DIST_INTLV_B16, DIST_INTLV_B32
};

struct CastTrait { RegLayout layout; SatMode saturation; MaskMergeMode merge; RoundMode rounding; };
struct DivSpecificMode { MaskMergeMode merge; bool isPrecise; DivAlgo algorithm; };
struct SqrtSpecificMode { MaskMergeMode merge; bool isPrecise; SqrtAlgo algorithm; };
struct ExpSpecificMode { MaskMergeMode merge; ExpAlgo algorithm; };
struct LnSpecificMode { MaskMergeMode merge; LnAlgo algorithm; };

template <typename T>
struct RegTensor {};
struct MaskReg {};
struct AddrReg {};
struct UnalignRegForLoad {};
struct UnalignRegForStore {};

template <typename T>
using R = RegTensor<T>&;
using M = MaskReg&;

#include "regular_instructions.h"

template <typename T> using IfWord = If<one_of<T, int32_t, uint32_t>>;
template <typename T> IfWord<T> Add(M carry, R<T>, R<T>, R<T>, M);
template <typename T> IfWord<T> Sub(M carry, R<T>, R<T>, R<T>, M);
template <typename T> IfWord<T> AddC(M carry, R<T>, R<T>, R<T>, M carryIn, M);
template <typename T> IfWord<T> SubC(M carry, R<T>, R<T>, R<T>, M carryIn, M);
template <typename T> IfWord<T> Mull(R<T> low, R<T> high, R<T>, R<T>, M);
template <typename T> If<is_ieee<T>> ExpSub(R<float>, R<T>, R<T>, M);
template <typename T, RoundMode mode> If<is_float<T>> Truncate(R<T>, R<T>, M);
template <typename T, typename U, const CastTrait& trait> void Cast(R<T>, R<U>, M);
template <typename T, CMPMODE mode> If<is_number<T>> Compare(M, R<T>, R<T>, M);
template <typename T, CMPMODE mode, typename S>
If<is_number<T> && std::is_convertible_v<S, T>> Compares(M, R<T>, S, M);

template <ReduceType type, typename T, typename U>
constexpr bool reduces = sizeof(U) > 1 && (is_integer<U> || is_ieee<U>) &&
    (type == ReduceType::SUM && is_integer<U> && sizeof(U) == 2
         ? is_integer<T> && sizeof(T) == 4 && is_signed<T> == is_signed<U>
         : one_of<T, U>);
template <ReduceType type, typename T, typename U>
If<reduces<type, T, U>> Reduce(R<T>, RegTensor<U>, MaskReg);
template <ReduceType type, typename T, typename U>
If<reduces<type, T, U> && sizeof(U) != 8> ReduceDataBlock(R<T>, RegTensor<U>, MaskReg);
template <PairReduce type, typename T> If<is_ieee<T>> PairReduceElem(R<T>, RegTensor<T>, MaskReg);

template <typename T> If<is_number<T>> Move(R<T>, R<T>);
template <typename T, typename S> If<std::is_convertible_v<S, T>> Duplicate(R<T>, S);
template <typename T, typename S> If<std::is_convertible_v<S, T>> Duplicate(R<T>, S, M);
template <typename T> void Duplicate(R<T>, R<T>, M);
template <typename T, IndexOrder order = IndexOrder::INCREASE_ORDER, typename S>
If<(is_signed<T> || is_ieee<T>) && std::is_convertible_v<S, T>> Arange(R<T>, S);
template <typename T> If<sizeof(T) != 8> Interleave(R<T>, R<T>, R<T>, R<T>);
template <typename T> If<sizeof(T) != 8> DeInterleave(R<T>, R<T>, R<T>, R<T>);
template <typename T, typename I>
If<is_unsigned<I> && sizeof(I) == sizeof(T) && sizeof(T) != 8> Gather(R<T>, R<T>, R<I>);
template <typename T, GatherMaskMode mode = GatherMaskMode::NO_STORE_REG>
If<(is_integer<T> || is_ieee<T>) && sizeof(T) != 8> Squeeze(R<T>, R<T>, M);
template <typename T> If<is_integer<T> && sizeof(T) != 8> Unsqueeze(R<T>, M);
template <typename T, typename U, HighLowPart part>
If<is_unsigned<T> && is_integer<U> && 2 * sizeof(T) == sizeof(U)> Pack(R<T>, R<U>);
template <typename T, typename U, HighLowPart part>
If<is_integer<T> && is_signed<T> == is_signed<U> && sizeof(T) == 2 * sizeof(U)> UnPack(R<T>, R<U>);
template <typename T, typename U, HistogramsBinType bin, HistogramsType type>
If<one_of<T, uint8_t> && one_of<U, uint16_t>> Histograms(R<U>, R<T>, M);

template <typename T, MaskPattern pattern = MaskPattern::ALL> MaskReg CreateMask();
template <typename T> MaskReg UpdateMask(uint32_t& count);
void And(M, M, M, M);
void Or(M, M, M, M);
void Xor(M, M, M, M);
void Select(M, M, M, M);
void Not(M, M, M);
void Move(M, M);
template <typename T> If<sizeof(T) != 8> Interleave(M, M, M, M);
template <typename T> If<sizeof(T) != 8> DeInterleave(M, M, M, M);
template <HighLowPart part> void Pack(M, M);
template <HighLowPart part> void UnPack(M, M);

template <typename T, LoadDist dist = LoadDist::DIST_NORM>
If<(dist < LoadDist::DIST_DINTLV_B8)> LoadAlign(R<T>, T*);
template <typename T, LoadDist dist> If<(dist >= LoadDist::DIST_DINTLV_B8)> LoadAlign(R<T>, R<T>, T*);
template <typename T, DataCopyMode mode> If<sizeof(T) != 8> LoadAlign(R<T>, T*, uint32_t stride, M);
template <typename T, MaskDist dist = MaskDist::DIST_NORM> void LoadAlign(M, T*);
template <typename T, StoreDist dist = StoreDist::DIST_NORM>
If<(dist < StoreDist::DIST_INTLV_B8)> StoreAlign(T*, R<T>, M);
template <typename T, StoreDist dist>
If<(dist >= StoreDist::DIST_INTLV_B8)> StoreAlign(T*, R<T>, R<T>, M);
template <typename T, DataCopyMode mode> If<sizeof(T) != 8> StoreAlign(T*, R<T>, uint32_t stride, M);
template <typename T, MaskDist dist = MaskDist::DIST_NORM> void StoreAlign(T*, M);
template <typename T> AddrReg CreateAddrReg(uint16_t index, uint32_t stride);
template <typename T> void LoadAlign(R<T>, T*, AddrReg);
template <typename T> void LoadUnAlignPre(UnalignRegForLoad&, T*);
template <typename T> void LoadUnAlign(R<T>, UnalignRegForLoad&, T*);
template <typename T> void LoadUnAlign(R<T>, UnalignRegForLoad&, T*&, uint32_t stride);
template <typename T> void StoreUnAlign(T*&, R<T>, UnalignRegForStore&, uint32_t count);
template <typename T> void StoreUnAlignPost(T*&, UnalignRegForStore&, int32_t stride);

template <typename T, typename I>
constexpr bool indexes = sizeof(T) < 4 ? one_of<I, uint16_t>
                                       : one_of<I, uint32_t> || (sizeof(T) == 8 && one_of<I, uint64_t>);
template <typename D, typename T, typename I>
If<indexes<T, I> && sizeof(D) == (sizeof(T) == 1 ? 2 : sizeof(T))> Gather(R<D>, T*, R<I>, M);
template <typename T> void GatherB(R<T>, T*, R<uint32_t>, M);
template <typename T, typename I> If<indexes<T, I>> Scatter(T*, R<T>, R<I>, M);

constexpr bool is_barrier(MemType earlier, MemType later) {
  const auto scalar = [](MemType type) {
    return type == MemType::SCALAR_STORE || type == MemType::SCALAR_LOAD || type == MemType::SCALAR_ALL;
  };
  const auto all = [](MemType type) { return type >= MemType::VEC_ALL; };
  const auto load = [](MemType type) {
    return type == MemType::VEC_LOAD || type == MemType::SCALAR_LOAD;
  };
  return !(scalar(earlier) && scalar(later)) && all(earlier) == all(later) &&
         !(load(earlier) && load(later));
}
template <MemType earlier, MemType later> If<is_barrier(earlier, later)> LocalMemBar();

}  // namespace Reg
}  // namespace AscendC
