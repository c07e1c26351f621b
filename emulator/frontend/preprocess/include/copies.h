// The parameters of N-dimensional copies, and the calls that the vendor builds from plain copies.
// No preprocessor runs over this file. Its functions are inlined, so faults point to the caller.

namespace AscendC {

struct NdDmaConfig {
    static constexpr uint16_t unsetPad = 0xFFFF;
    bool isNearestValueMode = false;
    uint16_t loopLpSize = unsetPad;
    uint16_t loopRpSize = unsetPad;
    bool ascOptimize = false;
};
template <uint8_t axes> struct MultiCopyLoopInfo {
    static_assert(1 <= axes && axes <= 5, "an N-dimensional copy has 1 to 5 axes");
    uint64_t loopSrcStride[axes] = {};
    uint32_t loopDstStride[axes] = {};
    uint32_t loopSize[axes] = {};
    uint8_t loopLpSize[axes] = {};
    uint8_t loopRpSize[axes] = {};
};
template <typename T, uint8_t axes> struct MultiCopyParams {
    MultiCopyLoopInfo<axes> loopInfo;
    T constantValue;
};
using MultiCopyConfig = NdDmaConfig;
template <uint8_t axes> using NdDmaLoopInfo = MultiCopyLoopInfo<axes>;
template <typename T, uint8_t axes> using NdDmaParams = MultiCopyParams<T, axes>;
constexpr NdDmaConfig kDefaultNdDmaConfig = {};
constexpr NdDmaConfig kDefaultMultiCopyConfig = {};

// Slices. Along axis 0 a slice is bursts of whole blocks, and along the others single indices.

constexpr int32_t K_MAX_DIM = 8;

struct SliceInfo {
    __aicore__ SliceInfo() {}
    __aicore__ SliceInfo(uint32_t first, uint32_t last, uint32_t gap, uint32_t blocks, uint32_t size = 0)
        : startIndex(first), endIndex(last), stride(gap), burstLen(blocks), shapeValue(size) {}
    uint32_t startIndex = 0, endIndex = 31, stride = 0, burstLen = 32, shapeValue = 0;
};

__aicore__ uint32_t __SliceCount(const SliceInfo& axis, const uint32_t each)
{
    return (axis.endIndex - axis.startIndex + 1 + axis.stride) / (each + axis.stride);
}
// Where a slice's nth row begins.
__aicore__ uint64_t __SliceRow(const SliceInfo* slice, const uint32_t axes, uint32_t row)
{
    uint64_t start = slice[0].startIndex, step = 1;
    for (uint32_t axis = 1; axis < axes; ++axis) {
        const uint32_t count = __SliceCount(slice[axis], 1);
        step *= slice[axis - 1].shapeValue;
        start += (slice[axis].startIndex + row % count * (1 + slice[axis].stride)) * step;
        row /= count;
    }
    return start;
}
template <typename T>
__aicore__ uint32_t __SliceRows(const SliceInfo* to, const SliceInfo* from, const uint32_t axes, const SliceInfo& inUb)
{
    assert(1 <= axes && axes <= K_MAX_DIM, "a slice has 1 to 8 axes");
    assert(axes == 1 || from[0].shapeValue != 0, "a slice with no shapeValue is not emulated");
    assert(to[0].burstLen == from[0].burstLen, "the two slices of a copy need the same burstLen");
    assert(inUb.stride * sizeof(T) % 32 == 0, "a slice's stride in the UB must be a multiple of 32 bytes");
    uint32_t rows = 1, room = 1;
    for (uint32_t axis = 1; axis < axes; ++axis) {
        rows *= __SliceCount(from[axis], 1);
        room *= __SliceCount(to[axis], 1);
    }
    assert(rows <= room, "the destination's slice has fewer rows than the source's");
    return rows;
}

template <typename T>
__aicore__ void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const SliceInfo* to,
                         const SliceInfo* from, const uint32_t axes = 1)
{
    const uint32_t rows = __SliceRows<T>(to, from, axes, to[0]), bytes = 32 * from[0].burstLen;
    const DataCopyExtParams bursts{uint16_t(__SliceCount(from[0], bytes / sizeof(T))), bytes,
                                   int64_t(from[0].stride * sizeof(T)), int64_t(to[0].stride * sizeof(T) / 32), 0};
    for (uint32_t row = 0; row < rows; ++row) {
        DataCopyPad(dst[__SliceRow(to, axes, row)], src[__SliceRow(from, axes, row)], bursts, DataCopyPadExtParams<T>{});
    }
}
template <typename T>
__aicore__ void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const SliceInfo* to,
                         const SliceInfo* from, const uint32_t axes = 1)
{
    const uint32_t rows = __SliceRows<T>(to, from, axes, from[0]), bytes = 32 * from[0].burstLen;
    const DataCopyExtParams bursts{uint16_t(__SliceCount(from[0], bytes / sizeof(T))), bytes,
                                   int64_t(from[0].stride * sizeof(T) / 32), int64_t(to[0].stride * sizeof(T)), 0};
    for (uint32_t row = 0; row < rows; ++row) {
        DataCopyPad(dst[__SliceRow(to, axes, row)], src[__SliceRow(from, axes, row)], bursts);
    }
}

// Filling GM, through the part of the UB that no queue has taken yet.

template <HardEvent event> __aicore__ void __Order()
{
    const TEventID id = GetTPipePtr()->FetchEventID(event);
    SetFlag<event>(id);
    WaitFlag<event>(id);
}

template <typename T> __aicore__ void __FillGm(GlobalTensor<T> gm, const uint64_t size, const T value, const uint32_t mostBytes)
{
    LocalTensor<T> spare;
    PopStackBuffer<T, TPosition::LCM>(spare);
    const uint32_t room = std::min<uint32_t>(spare.GetSize(), mostBytes / sizeof(T));
    const uint32_t piece = std::min<uint64_t>(room, size);
    // Writing the same bits again cannot harm the copies of the last fill.
    if (GetTPipePtr()->__RepeatsFill(GetScalarBitcodeValue(value), sizeof(T))) __Order<HardEvent::MTE3_V>();
    Duplicate(spare, value, piece);
    __Order<HardEvent::V_MTE3>();
    for (uint64_t done = 0; done < size; done += piece) {
        const uint32_t bytes = std::min<uint64_t>(piece, size - done) * sizeof(T);
        DataCopyPad(gm[done], spare, DataCopyExtParams{1, bytes, 0, 0, 0});
    }
}
template <typename T> __aicore__ void InitOutput(GlobalTensor<T> gm, uint32_t size, T value = 0)
{
    __FillGm<T>(gm, size, value, 255 * 32);
}
template <typename T> __aicore__ void InitGlobalMemory(GlobalTensor<T>& gm, const uint64_t size, const T value)
{
    __FillGm<T>(gm, size, value, 255 * 256);
    PipeBarrier<PIPE_MTE3>();
}
template <typename T> __aicore__ void Fill(GlobalTensor<T>& gm, const uint64_t size, const T value)
{
    InitGlobalMemory<T>(gm, size, value);
}

}
