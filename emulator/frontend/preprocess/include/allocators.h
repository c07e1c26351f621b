// The vendor's UB allocators, written from their documented behaviour.
// No preprocessor runs over this file. Its functions are inlined, so faults point to the caller.

namespace AscendC {

template <Hardware hard = Hardware::UB> class LocalMemAllocator {
public:
    __aicore__ uint32_t GetCurAddr() const { return next; }

    template <TPosition position, typename T> __aicore__ LocalTensor<T> Alloc(const uint32_t count)
    {
        __emulated(hard == Hardware::UB, "memory other than UB belongs to the cube unit");
        LocalTensor<T> tensor(position, next, count);
        next += count * sizeof(T);
        return tensor;
    }
    template <TPosition position, typename T, uint32_t count> __aicore__ LocalTensor<T> Alloc()
    {
        return Alloc<position, T>(count);
    }
    template <typename T> __aicore__ LocalTensor<T> Alloc(const uint32_t count)
    {
        return Alloc<TPosition::VECCALC, T>(count);
    }
    template <typename T, uint32_t count> __aicore__ LocalTensor<T> Alloc()
    {
        return Alloc<TPosition::VECCALC, T>(count);
    }

private:
    uint32_t next = __dynamic_ub_start;
};

}
