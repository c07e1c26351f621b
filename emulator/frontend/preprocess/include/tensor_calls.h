// The parts of the calls on tensors that need C++: arrays of constants, shapes, and MrgSort's structs.
// No preprocessor runs over this file. Its functions are inlined, so faults point to the caller.

namespace AscendC {

constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {0, 0};

enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D };

struct ShapeInfo {
    __aicore__ ShapeInfo() {}
    __aicore__ ShapeInfo(
        const uint8_t rank, const uint32_t* sizes, const uint8_t originalRank, const uint32_t* originalSizes,
        const DataFormat format)
        : shapeDim(rank), originalShapeDim(originalRank), dataFormat(format)
    {
        for (int axis = 0; axis < rank; ++axis) shape[axis] = sizes[axis];
        for (int axis = 0; axis < originalRank; ++axis) originalShape[axis] = originalSizes[axis];
    }
    __aicore__ ShapeInfo(const uint8_t rank, const uint32_t* sizes, const DataFormat format = DataFormat::ND)
    {
        *this = ShapeInfo(rank, sizes, rank, sizes, format);
    }

    uint8_t shapeDim;
    uint8_t originalShapeDim;
    uint32_t shape[8];
    uint32_t originalShape[8];
    DataFormat dataFormat;
};

__aicore__ uint64_t GetShapeSize(const ShapeInfo& info)
{
    uint64_t size = 1;
    for (int axis = 0; axis < info.shapeDim; ++axis) size *= info.shape[axis];
    return size;
}

template <typename T> struct MrgSortSrcList {
    __aicore__ MrgSortSrcList() {}
    __aicore__ MrgSortSrcList(
        const LocalTensor<T>& first, const LocalTensor<T>& second, const LocalTensor<T>& third,
        const LocalTensor<T>& fourth)
        : src1(first), src2(second), src3(third), src4(fourth) {}

    LocalTensor<T> src1;
    LocalTensor<T> src2;
    LocalTensor<T> src3;
    LocalTensor<T> src4;
};

struct MrgSort4Info {
    __aicore__ MrgSort4Info() {}
    __aicore__ MrgSort4Info(const uint16_t* lengths, const bool stops, const uint16_t valid, const uint16_t repeats)
        : ifExhaustedSuspension(stops), validBit(valid), repeatTimes(repeats)
    {
        for (int list = 0; list < 4; ++list) elementLengths[list] = lengths[list];
    }

    uint16_t elementLengths[4] = {0, 0, 0, 0};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0;
    uint8_t repeatTimes = 1;
};

template <typename T>
__aicore__ void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& info)
{
    __merge_sort(
        dst, src.src1, src.src2, src.src3, src.src4, info.elementLengths, info.ifExhaustedSuspension, info.validBit,
        info.repeatTimes);
}

template <typename T, bool stops = false>
__aicore__ void MrgSort(
    const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const uint16_t* lengths, uint32_t* taken,
    const uint16_t valid, const int32_t repeats)
{
    __merge_sort(dst, src.src1, src.src2, src.src3, src.src4, lengths, stops, valid, repeats);
    if constexpr (stops) {
        uint16_t counts[4];
        GetMrgSortResult(counts[0], counts[1], counts[2], counts[3]);
        for (int list = 0; list < 4; ++list) taken[list] = counts[list];
    }
}

}

// `a + b` on tensors gives this, and the call is made where it is assigned. `symbol` has a byte for each character.
template <int symbol, typename T> struct __TensorOperation { AscendC::LocalTensor<T> a, b; };

template <int symbol, typename T>
__aicore__ __TensorOperation<symbol, T> __operate(const AscendC::LocalTensor<T>& a, const AscendC::LocalTensor<T>& b)
{
    return {a, b};
}

template <typename U, int symbol, typename T>
__aicore__ void __assign(const AscendC::LocalTensor<U>& dst, const __TensorOperation<symbol, T>& of)
{
    using AscendC::CMPMODE;
    if constexpr (symbol == '&' || symbol == '|') {  // the vendor doubles the count for these
        __emulated(sizeof(T) != 4, "`&` or `|` on whole tensors of 32 bits");
    }
    if constexpr (symbol == '+') Add(dst, of.a, of.b, dst.GetSize());
    else if constexpr (symbol == '-') Sub(dst, of.a, of.b, dst.GetSize());
    else if constexpr (symbol == '*') Mul(dst, of.a, of.b, dst.GetSize());
    else if constexpr (symbol == '/') Div(dst, of.a, of.b, dst.GetSize());
    else if constexpr (symbol == '&') And(dst, of.a, of.b, dst.GetSize());
    else if constexpr (symbol == '|') Or(dst, of.a, of.b, dst.GetSize());
    else if constexpr (symbol == '<') Compare(dst, of.a, of.b, CMPMODE::LT, of.a.GetSize());
    else if constexpr (symbol == '>') Compare(dst, of.a, of.b, CMPMODE::GT, of.a.GetSize());
    else if constexpr (symbol == '<' * 256 + '=') Compare(dst, of.a, of.b, CMPMODE::LE, of.a.GetSize());
    else if constexpr (symbol == '>' * 256 + '=') Compare(dst, of.a, of.b, CMPMODE::GE, of.a.GetSize());
    else if constexpr (symbol == '=' * 256 + '=') Compare(dst, of.a, of.b, CMPMODE::EQ, of.a.GetSize());
    else Compare(dst, of.a, of.b, CMPMODE::NE, of.a.GetSize());
}

// The methods of a tensor for its shape. It carries one as a list of words: the format, the two ranks,
// and then the sizes of each.
template <typename Tensor> __aicore__ void __SetShapeInfo(Tensor& tensor, const AscendC::ShapeInfo& info)
{
    uint32_t words[19] = {(uint32_t)info.dataFormat, info.shapeDim, info.originalShapeDim};
    int next = 3;
    for (int axis = 0; axis < info.shapeDim; ++axis) words[next++] = info.shape[axis];
    for (int axis = 0; axis < info.originalShapeDim; ++axis) words[next++] = info.originalShape[axis];
    AscendC::__attach_words(tensor, words, next);
}

template <typename Tensor> __aicore__ AscendC::ShapeInfo __GetShapeInfo(const Tensor& tensor)
{
    uint32_t words[19];
    int count = 0;
    for (; AscendC::__attached_word(tensor, count) >= 0; ++count) words[count] = AscendC::__attached_word(tensor, count);
    if (count == 0) {
        AscendC::ShapeInfo unset;
        return unset;
    }
    return AscendC::ShapeInfo(words[1], words + 3, words[2], words + 3 + words[1], (AscendC::DataFormat)words[0]);
}

template <typename Tensor> __aicore__ void __SetL2CacheHint(Tensor& tensor, const AscendC::CacheMode mode)
{
    AscendC::__attach_cache_mode(tensor, mode);
}
