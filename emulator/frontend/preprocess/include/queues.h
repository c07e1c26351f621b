// TPipe, TQue, TBuf and TBufPool, written from their behaviour on a 950.
// No preprocessor runs over this file. Its functions are inlined, so faults point to the caller.
//
// A queue uses no event ids. Each of its buffers has an id of its own, which pipes pass on:
// `__acquire_buffer` holds a pipe until the work before every earlier `__release_buffer` is done.

namespace AscendC {

class TPipe;
struct __Core { TPipe* pipe; bool hasPipe; float lastSum; half lastHalfSum; };

__aicore__ TPipe* GetTPipePtr()
{
    assert(__core_state<__Core>().hasPipe, "GetTPipePtr is called before any TPipe exists");
    return __core_state<__Core>().pipe;
}

template <TPosition position = TPosition::LCM> class TBuf {
public:
    template <typename T> __aicore__ LocalTensor<T> GetWithOffset(const uint32_t count, const uint32_t byte)
    {
        assert(isSet, "this TBuf has had no InitBuffer");
        assert(byte + count * sizeof(T) <= bytes, "the tensor is larger than its TBuf");
        return LocalTensor<T>(position, start + byte, count);
    }
    template <typename T> __aicore__ LocalTensor<T> Get(const uint32_t count) { return GetWithOffset<T>(count, 0); }
    template <typename T> __aicore__ LocalTensor<T> Get() { return Get<T>(bytes / sizeof(T)); }
    template <typename T> __aicore__ LocalTensor<T> AllocTensor() { return Get<T>(); }
    template <typename T> __aicore__ LocalTensor<T> DeQue() { return Get<T>(); }
    template <typename T> __aicore__ void EnQue(const LocalTensor<T>&) {}
    template <typename T> __aicore__ void FreeTensor(LocalTensor<T>&) {}

private:
    friend class __Arena;
    uint32_t start = 0, bytes = 0;
    bool isSet = false;
};

// What TPipe and TBufPool share: they hand out a range of the UB, and buffer ids, in order.
class __Arena {
public:
    template <typename Queue> __aicore__ bool InitBuffer(Queue& queue, const uint8_t count, const uint32_t bytes)
    {
        assert(count > 0 && count < 32, "InitBuffer needs 1 to 31 buffers");
        queue.count = count;
        queue.bytes = AlignUp(bytes, 32);
        queue.start = TakeAt<Queue::POSITION>(count * queue.bytes);
        queue.firstId = nextId;
        queue.cursor = queue.inUse = queue.head = queue.queued = 0;
        nextId += count;
        return true;
    }
    template <TPosition position> __aicore__ bool InitBuffer(TBuf<position>& buffer, const uint32_t bytes)
    {
        buffer.bytes = AlignUp(bytes, 32);
        buffer.start = TakeAt<position>(buffer.bytes);
        buffer.isSet = true;
        return true;
    }
    template <typename Pool> __aicore__ bool InitBufPool(Pool& pool, const uint32_t bytes)
    {
        pool.Place(TakeAt<Pool::poolPos>(AlignUp(bytes, 32)), AlignUp(bytes, 32), nextId);
        nextId += Pool::bufSize;
        return true;
    }
    template <typename Pool, typename Other> __aicore__ bool InitBufPool(Pool& pool, const uint32_t bytes, Other& shared)
    {
        assert(bytes <= shared.end - shared.start, "this pool is larger than the one that it shares");
        pool.Place(shared.start, shared.end - shared.start, shared.nextId);
        return true;
    }

protected:
    friend class TPipe;
    __aicore__ void Place(const uint32_t address, const uint32_t bytes, const uint32_t id)
    {
        start = next = address;
        end = address + bytes;
        firstId = nextId = id;
    }
    // A pool has one range. A TPipe has that of the UB, and each of the cube's memories from 0.
    template <TPosition position> __aicore__ uint32_t TakeAt(const uint32_t bytes)
    {
        constexpr Hardware memory = GetPhyType(position);
        uint32_t address = 0;
        if constexpr (memory == Hardware::UB) {
            address = Take(bytes);
        } else if (end != WHOLE) {
            address = Take(bytes);
        } else {
            constexpr uint32_t alignment = memory == Hardware::L1 ? 32 : memory == Hardware::BIAS ? 64 : memory == Hardware::FIXBUF ? 128 : 512;
            address = AlignUp(nextOnCube[int(memory)], alignment);
            nextOnCube[int(memory)] = address + bytes;
        }
        return address;
    }
    __aicore__ uint32_t Take(const uint32_t bytes)
    {
        assert(bytes <= end - next, "this TBufPool has too little room left");
        next += bytes;
        return next - bytes;
    }

    static constexpr uint32_t WHOLE = 1u << 31;  // a tensor past a memory's end is reported where it is made
    uint32_t start = 0, next = 0, end = 0, firstId = 0, nextId = 0;
    uint32_t nextOnCube[int(Hardware::MAX)] = {};
};

template <TPosition position, uint32_t ids = 4> class TBufPool : public __Arena {
public:
    static constexpr TPosition poolPos = position;
    static constexpr int32_t bufSize = ids;

    __aicore__ void Reset()
    {
        PipeBarrier<PIPE_MTE2>();
        PipeBarrier<PIPE_MTE3>();
        Place(start, end - start, firstId);
    }
};

class TPipe : public __Arena {
public:
    __aicore__ TPipe()
    {
        InitSocState();
        Init();
    }
    __aicore__ ~TPipe() { Destroy(); }

    __aicore__ void Init()
    {
        Place(__dynamic_ub_start, WHOLE - __dynamic_ub_start, 0);
        if constexpr (__on_cube_core) for (uint32_t& address : nextOnCube) address = 0;
        __core_state<__Core>().pipe = this;
        __core_state<__Core>().hasPipe = true;
    }
    __aicore__ void Reset()
    {
        __release_buffer<PIPE_V>(0);
        __acquire_buffer<PIPE_MTE3>(0);
        __release_buffer<PIPE_MTE3>(0);
        PipeBarrier<PIPE_MTE2>();
        PipeBarrier<PIPE_MTE3>();
        if constexpr (__on_cube_core) PipeBarrier<PIPE_ALL>();
        InitSocState();
        Init();
    }
    __aicore__ void Destroy() { PipeBarrier<PIPE_ALL>(); }

    template <HardEvent event> __aicore__ TEventID FetchEventID() { return FetchEventID(event); }
    __aicore__ TEventID FetchEventID(const HardEvent event)
    {
        TEventID id = 0;
        while (taken[int(event)] >> id & 1) ++id;
        assert(id < 8, "all 8 ids of this event are in use");
        return id;
    }
    template <HardEvent event> __aicore__ TEventID AllocEventID()
    {
        const TEventID id = FetchEventID(event);
        taken[int(event)] |= 1 << id;
        return id;
    }
    template <HardEvent event> __aicore__ void ReleaseEventID(const TEventID id)
    {
        taken[int(event)] &= ~(1 << id);
    }

    // What no buffer has taken yet, as a tensor.
    template <typename T> __aicore__ LocalTensor<T> __Spare()
    {
        assert(next < GetRuntimeUBSize(), "the buffers leave no room in the UB for a temporary one");
        return LocalTensor<T>(TPosition::VECCALC, next, (GetRuntimeUBSize() - next) / sizeof(T));
    }
    // Notes what a fill of GM puts there, and says whether the fill before it put the same.
    __aicore__ bool __RepeatsFill(const uint64_t bits, const uint32_t width)
    {
        const bool repeats = fillWidth != 0 && bits == fillBits && (bits == 0 || width == fillWidth);
        fillBits = bits;
        fillWidth = width;
        return repeats;
    }

private:
    uint32_t taken[int(HardEvent::FIX_FIX) + 1] = {};  // a bit for each id
    uint64_t fillBits = 0;
    uint32_t fillWidth = 0;
};

template <typename T, TPosition position> __aicore__ bool PopStackBuffer(LocalTensor<T>& tensor)
{
    const bool hasPipe = __core_state<__Core>().hasPipe;
    assert(hasPipe, "PopStackBuffer is called before any TPipe exists");
    // Some operators never use what they get, so they can run on if the fault is ignored.
    if (hasPipe) tensor = GetTPipePtr()->template __Spare<T>();
    else tensor = LocalTensor<T>(TPosition::VECCALC, 0, 0);
    return true;
}

// The pipe at one end of a step between two positions, as EnQue and DeQue may name them.
constexpr pipe_t __PipeAt(const TPosition own, const TPosition other)
{
    if (own == TPosition::GM) return other == TPosition::VECIN ? PIPE_MTE2 : PIPE_MTE3;
    if (own == TPosition::VECCALC || other == TPosition::GM) return PIPE_V;
    return own == TPosition::VECIN ? PIPE_MTE2 : PIPE_MTE3;
}

template <TPosition source, TPosition target, int32_t depth, auto mask = 0> class TQueBind {
public:
    template <typename T> __aicore__ LocalTensor<T> AllocTensor()
    {
        assert(count > 0, "this queue has had no InitBuffer");
        assert(HasIdleBuffer(), "AllocTensor would wait for ever: every buffer of the queue is in use");
        while (inUse >> cursor & 1) cursor = (cursor + 1) % count;
        const uint32_t slot = cursor;
        cursor = (cursor + 1) % count;
        inUse |= 1 << slot;
        __acquire_buffer<PRODUCER>(firstId + slot);
        return LocalTensor<T>(POSITION, start + slot * bytes, bytes / sizeof(T));
    }
    template <typename T> __aicore__ bool EnQue(const LocalTensor<T>& tensor) { return Put<PRODUCER>(tensor); }
    template <typename T> __aicore__ LocalTensor<T> DeQue() { return Next<CONSUMER, T>(); }
    template <typename T> __aicore__ void FreeTensor(LocalTensor<T>& tensor)
    {
        const uint32_t slot = Slot(tensor.GetPhyAddr());
        __release_buffer<CONSUMER>(firstId + slot);
        inUse &= ~(1 << slot);
    }

    // These name the two ends themselves.
    template <TPosition from, TPosition to, typename T> __aicore__ bool EnQue(const LocalTensor<T>& tensor)
    {
        return Put<__PipeAt(from, to)>(tensor);
    }
    template <TPosition from, TPosition to, typename T> __aicore__ LocalTensor<T> DeQue()
    {
        return Next<__PipeAt(to, from), T>();
    }

    // A queue of depth 0 keeps no order, and works on the caller's tensor in place.
    template <typename T> __aicore__ void AllocTensor(LocalTensor<T>& tensor) { tensor = AllocTensor<T>(); }
    template <typename T> __aicore__ void DeQue(LocalTensor<T>& tensor)
    {
        static_assert(depth == 0, "DeQue takes a tensor only on a queue of depth 0");
        __acquire_buffer<CONSUMER>(firstId + Slot(tensor.GetPhyAddr()));
    }

    __aicore__ void FreeAllEvent() {}
    __aicore__ bool VacantInQue() const { return queued < depth; }
    __aicore__ bool HasTensorInQue() const { return queued > 0; }
    __aicore__ int32_t GetTensorCountInQue() const { return queued; }
    __aicore__ bool HasIdleBuffer() const { return inUse != (1u << count) - 1; }

private:
    friend class __Arena;

    template <pipe_t pipe, typename T> __aicore__ bool Put(const LocalTensor<T>& tensor)
    {
        const uint32_t slot = Slot(tensor.GetPhyAddr());
        if constexpr (depth > 0) {
            assert(queued < depth, "EnQue on a full queue");
            order[(head + queued++) % depth] = slot;
        }
        __release_buffer<pipe>(firstId + slot);
        return true;
    }
    template <pipe_t pipe, typename T> __aicore__ LocalTensor<T> Next()
    {
        static_assert(depth > 0, "on a queue of depth 0, DeQue takes the tensor");
        assert(queued > 0, "DeQue on an empty queue");
        const uint32_t slot = order[head];
        head = (head + 1) % depth;
        --queued;
        __acquire_buffer<pipe>(firstId + slot);
        return LocalTensor<T>(POSITION, start + slot * bytes, bytes / sizeof(T));
    }
    __aicore__ uint32_t Slot(const uint64_t address) const
    {
        assert(address >= start && address < start + count * bytes, "this tensor is not from this queue");
        const uint32_t slot = (address - start) / bytes;
        assert(inUse >> slot & 1, "this tensor has already been freed");
        return slot;
    }

    static constexpr TPosition POSITION = target == TPosition::GM || target == TPosition::CO2 ? source : target;
    static constexpr Hardware MEMORY = GetPhyType(POSITION);
    static constexpr pipe_t PRODUCER = MEMORY == Hardware::UB ? (target == TPosition::GM ? PIPE_V : PIPE_MTE2)
        : MEMORY == Hardware::L1 ? PIPE_MTE2 : MEMORY == Hardware::L0C ? PIPE_M : MEMORY == Hardware::FIXBUF ? PIPE_FIX : PIPE_MTE1;
    static constexpr pipe_t CONSUMER = MEMORY == Hardware::UB ? (source == TPosition::GM ? PIPE_V : PIPE_MTE3)
        : MEMORY == Hardware::L1 ? PIPE_MTE1 : MEMORY == Hardware::L0C || MEMORY == Hardware::FIXBUF ? PIPE_FIX : PIPE_M;

    uint32_t start = 0, bytes = 0, count = 0, cursor = 0, firstId = 0;
    uint32_t inUse = 0;  // a bit for each buffer
    uint32_t head = 0, queued = 0;
    uint32_t order[depth > 0 ? depth : 1] = {};
};

template <TPosition position, int32_t depth, auto mask = 0>
using TQue = TQueBind<position == TPosition::VECIN ? TPosition::GM : position,
                      position == TPosition::VECOUT ? TPosition::GM : position, depth, mask>;

}

using AscendC::GetTPipePtr;  // the vendor declares it outside the namespace
