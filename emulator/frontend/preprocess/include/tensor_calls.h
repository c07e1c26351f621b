// The parts of the calls on tensors that need C++: arrays of constants, and MrgSort's structs.
// No preprocessor runs over this file. Its functions are inlined, so faults point to the caller.

namespace AscendC {

constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {0, 0};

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
