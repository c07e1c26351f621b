// On a 950, `ReduceSum` with a count keeps a copy of its result, and no other call does.
// No preprocessor runs over this file. It is read only for a source that asks for that copy.

namespace AscendC {
template <typename T, bool setsMask = true>
__aicore__ void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& scratch, const int32_t count)
{
    __ReduceSum<T, setsMask>(dst, src, scratch, count);
    if constexpr (std::is_same_v<T, float>) __core_state<__Core>().lastSum = dst.GetValue(0);
    if constexpr (std::is_same_v<T, half>) __core_state<__Core>().lastHalfSum = dst.GetValue(0);
}

template <typename T> __aicore__ T GetReduceRepeatSumSpr()
{
    static_assert(SupportType<T, half, float>(), "the last sum is a half or a float");
    return sizeof(T) == 2 ? T(__core_state<__Core>().lastHalfSum) : T(__core_state<__Core>().lastSum);
}
template <typename T> __aicore__ T GetAccVal() { return GetReduceRepeatSumSpr<T>(); }
}
