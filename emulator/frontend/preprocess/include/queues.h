// TPipe, TQue and TBuf, written from their documented behaviour as plain buffers and flags.
// No preprocessor runs over this file. Its functions are inlined, so faults point to the caller.

namespace AscendC {

class TPipe;
struct __Core { TPipe* pipe; bool hasPipe; };

__aicore__ TPipe* GetTPipePtr()
{
    assert(__core_state<__Core>().hasPipe, "GetTPipePtr is called before any TPipe exists");
    return __core_state<__Core>().pipe;
}

template <TPosition position = TPosition::LCM> class TBuf {
public:
    template <typename T> __aicore__ LocalTensor<T> GetWithOffset(const uint32_t count, const uint32_t byte)
    {
        assert(bytes > 0, "this TBuf has had no InitBuffer");
        assert(byte + count * sizeof(T) <= bytes, "the tensor is larger than its TBuf");
        return LocalTensor<T>(position, start + byte, count);
    }
    template <typename T> __aicore__ LocalTensor<T> Get(const uint32_t count) { return GetWithOffset<T>(count, 0); }
    template <typename T> __aicore__ LocalTensor<T> Get() { return Get<T>(bytes / sizeof(T)); }
    template <typename T> __aicore__ LocalTensor<T> AllocTensor() { return Get<T>(); }
    template <typename T> __aicore__ void FreeTensor(LocalTensor<T>&) {}

private:
    friend class TPipe;
    uint32_t start = 0;
    uint32_t bytes = 0;
};

class TPipe {
public:
    __aicore__ TPipe()
    {
        InitSocState();
        __core_state<__Core>() = {this, true};
    }
    __aicore__ ~TPipe() { Destroy(); }

    __aicore__ void Init() { Reset(); }
    __aicore__ void Reset()
    {
        Drain<HardEvent::V_MTE2>();
        Drain<HardEvent::MTE3_V>();
        Drain<HardEvent::MTE3_MTE2>();
        next = __dynamic_ub_start;
    }
    __aicore__ void Destroy()
    {
        Reset();
        PipeBarrier<PIPE_ALL>();
    }

    template <typename Queue> __aicore__ bool InitBuffer(Queue& queue, const uint8_t count, const uint32_t bytes)
    {
        assert(count > 0 && count <= Queue::MOST && bytes > 0, "InitBuffer needs 1 to 8 buffers, none empty");
        queue.pipe = this;
        queue.count = count;
        queue.bytes = AlignUp(bytes, 32);
        queue.start = next;
        queue.cursor = queue.inUse = queue.freed = queue.head = queue.queued = 0;
        next += count * queue.bytes;
        return true;
    }
    template <TPosition position> __aicore__ bool InitBuffer(TBuf<position>& buffer, const uint32_t bytes)
    {
        buffer.start = next;
        buffer.bytes = AlignUp(bytes, 32);
        next += buffer.bytes;
        return true;
    }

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
    friend class TQueBind;

    // A queue's flags. Between two vector tasks, which run in order, there is none.
    template <HardEvent event> __aicore__ TEventID Signal(const bool frees)
    {
        TEventID id = 0;
        if constexpr (event != HardEvent::V_V) {
            id = AllocEventID<event>();
            SetFlag<event>(id);
            pending[int(event)] |= frees << id;
        }
        return id;
    }
    template <HardEvent event> __aicore__ void Await(const TEventID id)
    {
        if constexpr (event != HardEvent::V_V) {
            WaitFlag<event>(id);
            ReleaseEventID<event>(id);
            pending[int(event)] &= ~(1 << id);
        }
    }
    template <HardEvent event> __aicore__ void Drain()
    {
        for (TEventID id = 0; pending[int(event)] != 0; ++id) {
            if (pending[int(event)] >> id & 1) Await<event>(id);
        }
    }

    static constexpr int EVENTS = int(HardEvent::FIX_FIX) + 1;
    uint32_t next = __dynamic_ub_start;
    uint32_t taken[EVENTS] = {};    // a bit for each id
    uint32_t pending[EVENTS] = {};  // set by FreeTensor, and not yet awaited
    uint64_t fillBits = 0;
    uint32_t fillWidth = 0;
};

template <typename T, TPosition position> __aicore__ bool PopStackBuffer(LocalTensor<T>& tensor)
{
    tensor = GetTPipePtr()->template __Spare<T>();
    return true;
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
        if (freed >> slot & 1) pipe->template Await<FREE>(flags[slot]);
        freed &= ~(1 << slot);
        return LocalTensor<T>(POSITION, start + slot * bytes, bytes / sizeof(T));
    }
    template <typename T> __aicore__ bool EnQue(const LocalTensor<T>& tensor)
    {
        assert(queued < depth, "EnQue on a full queue");
        const uint32_t slot = Slot(tensor.GetPhyAddr());
        order[(head + queued++) % depth] = slot;
        flags[slot] = pipe->template Signal<READY>(false);
        return true;
    }
    template <typename T> __aicore__ LocalTensor<T> DeQue()
    {
        assert(queued > 0, "DeQue on an empty queue");
        const uint32_t slot = order[head];
        head = (head + 1) % depth;
        --queued;
        pipe->template Await<READY>(flags[slot]);
        return LocalTensor<T>(POSITION, start + slot * bytes, bytes / sizeof(T));
    }
    template <typename T> __aicore__ void FreeTensor(LocalTensor<T>& tensor)
    {
        const uint32_t slot = Slot(tensor.GetPhyAddr());
        flags[slot] = pipe->template Signal<FREE>(true);
        inUse &= ~(1 << slot);
        freed |= 1 << slot;
    }
    __aicore__ void FreeAllEvent()
    {
        for (uint32_t slot = 0; slot < count; ++slot) {
            if (freed >> slot & 1) pipe->template Await<FREE>(flags[slot]);
        }
        freed = 0;
    }
    __aicore__ bool VacantInQue() const { return queued < depth; }
    __aicore__ bool HasTensorInQue() const { return queued > 0; }
    __aicore__ int32_t GetTensorCountInQue() const { return queued; }
    __aicore__ bool HasIdleBuffer() const { return inUse != (1u << count) - 1; }

private:
    friend class TPipe;

    __aicore__ uint32_t Slot(const uint64_t address) const
    {
        assert(address >= start && address < start + count * bytes, "this tensor is not from this queue");
        const uint32_t slot = (address - start) / bytes;
        assert(inUse >> slot & 1, "this tensor has already been freed");
        return slot;
    }

    static constexpr bool LOADS = source == TPosition::GM || source == TPosition::VECIN;
    static constexpr bool STORES = target == TPosition::GM || target == TPosition::VECOUT;
    static constexpr TPosition POSITION = source == TPosition::GM ? target : source;
    static constexpr HardEvent READY = LOADS ? (STORES ? HardEvent::MTE2_MTE3 : HardEvent::MTE2_V)
                                             : (STORES ? HardEvent::V_MTE3 : HardEvent::V_V);
    static constexpr HardEvent FREE = LOADS ? (STORES ? HardEvent::MTE3_MTE2 : HardEvent::V_MTE2)
                                            : (STORES ? HardEvent::MTE3_V : HardEvent::V_V);
    static constexpr uint32_t MOST = 8;

    TPipe* pipe = nullptr;
    uint32_t start = 0, bytes = 0, count = 0, cursor = 0;
    uint32_t inUse = 0, freed = 0;  // a bit for each buffer
    TEventID flags[MOST] = {};
    uint32_t head = 0, queued = 0;
    uint32_t order[__emulated(depth > 0, "a queue of depth 0") ? depth : 1] = {};
};

template <TPosition position, int32_t depth, auto mask = 0>
using TQue = TQueBind<position == TPosition::VECIN ? TPosition::GM : position,
                      position == TPosition::VECOUT ? TPosition::GM : position, depth, mask>;

}

using AscendC::GetTPipePtr;  // the vendor declares it outside the namespace
