// The vendor's allocators, written from their documented behaviour.
// No preprocessor runs over this file. Its functions are inlined, so faults point to the caller.

namespace AscendC {

constexpr Hardware GetPhyType(const TPosition position)
{
    switch (position) {
        case TPosition::GM: case TPosition::CO2: return Hardware::GM;
        case TPosition::A1: case TPosition::B1: case TPosition::C1: case TPosition::SHM: case TPosition::TSCM: return Hardware::L1;
        case TPosition::A2: return Hardware::L0A;
        case TPosition::B2: return Hardware::L0B;
        case TPosition::CO1: return Hardware::L0C;
        case TPosition::C2: return Hardware::BIAS;
        case TPosition::C2PIPE2GM: return Hardware::FIXBUF;
        default: return Hardware::UB;
    }
}

template <Hardware hard = Hardware::UB> class LocalMemAllocator {
public:
    __aicore__ uint32_t GetCurAddr() const { return next; }

    template <TPosition position, typename T> __aicore__ LocalTensor<T> Alloc(const uint32_t count)
    {
        static_assert(GetPhyType(position) == hard, "this position is not in the allocator's memory");
        LocalTensor<T> tensor(position, next, count);
        next += tensor.GetLength();
        return tensor;
    }
    template <TPosition position, typename T, uint32_t count> __aicore__ LocalTensor<T> Alloc()
    {
        return Alloc<position, T>(count);
    }
    template <typename T> __aicore__ LocalTensor<T> Alloc(const uint32_t count)
    {
        return Alloc<USUAL, T>(count);
    }
    template <typename T, uint32_t count> __aicore__ LocalTensor<T> Alloc()
    {
        return Alloc<USUAL, T>(count);
    }

private:
    static constexpr TPosition USUAL = hard == Hardware::L1 ? TPosition::A1 : hard == Hardware::L0A ? TPosition::A2
        : hard == Hardware::L0B ? TPosition::B2 : hard == Hardware::L0C ? TPosition::CO1 : hard == Hardware::BIAS ? TPosition::C2
        : hard == Hardware::FIXBUF ? TPosition::C2PIPE2GM : TPosition::VECCALC;
    uint32_t next = hard == Hardware::UB ? __dynamic_ub_start : 0;
};

}
