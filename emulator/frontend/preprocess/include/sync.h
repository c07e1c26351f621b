// The vendor's synchronisation calls that are built from flags and copies.
// No preprocessor runs over this file. Its functions are inlined, so faults point to the caller.

namespace AscendC {

struct SyncAllConfig { pipe_t triggerPipe, waitPipe; };
constexpr SyncAllConfig DEFAULT_SYNC_ALL_CONFIG = {PIPE_ALL, PIPE_ALL};

template <pipe_t source, pipe_t target> struct TQueSync {
    __aicore__ void SetFlag(const TEventID id) { set_flag(source, target, id); }
    __aicore__ void WaitFlag(const TEventID id) { wait_flag(source, target, id); }
};

// Cores signal each other through slots of 32 bytes in GM, which must start as zeros.

__aicore__ int32_t __ReadSlot(const GlobalTensor<int32_t>& slot, const LocalTensor<int32_t>& ub)
{
    DataCopy(ub, slot, 8);
    PipeBarrier<PIPE_ALL>();
    return ub.GetValue(0);
}
__aicore__ void __WriteSlot(const GlobalTensor<int32_t>& slot, const LocalTensor<int32_t>& ub, const int32_t value)
{
    ub.SetValue(0, value);
    PipeBarrier<PIPE_ALL>();
    DataCopy(slot, ub, 8);
    PipeBarrier<PIPE_ALL>();
}
__aicore__ void __FlipSlot(const GlobalTensor<int32_t>& slot, const LocalTensor<int32_t>& ub, const int32_t from)
{
    PipeBarrier<PIPE_ALL>();
    while (__ReadSlot(slot, ub) != from) {}
    __WriteSlot(slot, ub, 1 - from);
}

template <bool vectorOnly = true>
__aicore__ void IBSet(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub, int32_t block, int32_t event)
{
    __FlipSlot(gm[8 * (GetBlockNum() * (vectorOnly ? 1 : 2) * event + block)], ub, 0);
}
template <bool vectorOnly = true>
__aicore__ void IBWait(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub, int32_t block, int32_t event)
{
    __FlipSlot(gm[8 * (GetBlockNum() * (vectorOnly ? 1 : 2) * event + block)], ub, 1);
}

// Each core counts its arrivals in its own slot, and waits until every slot has caught up.
template <bool vectorOnly = true>
__aicore__ void SyncAll(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub, const int32_t usedCores = 0)
{
    const int32_t cores = usedCores == 0 ? GetBlockNum() : usedCores;
    assert(ub.GetSize() >= 8 * cores, "SyncAll needs 32 bytes of the UB for each core");
    PipeBarrier<PIPE_ALL>();
    const int32_t arrivals = __ReadSlot(gm[8 * GetBlockIdx()], ub) + 1;
    __WriteSlot(gm[8 * GetBlockIdx()], ub, arrivals);
    for (int32_t core = 0; core < cores; ++core) {
        while (__ReadSlot(gm[8 * core], ub) < arrivals) {}
    }
}

// The blocks take turns, in order. Each writes the round's number to its slot for the next block,
// and the last clears every slot, which lets block 0 begin the next round.

__aicore__ int32_t __Round(const LocalTensor<int32_t>& ub) { return ub.GetValue(8 * GetBlockNum()); }
__aicore__ void __ClearSlots(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub)
{
    Duplicate(ub, 0, 8);
    PipeBarrier<PIPE_ALL>();
    for (int32_t block = GetBlockNum() - 1; block >= 0; --block) __WriteSlot(gm[8 * block], ub, 0);
}
__aicore__ void InitDetermineComputeWorkspace(GlobalTensor<int32_t>& gm, LocalTensor<int32_t>& ub)
{
    PipeBarrier<PIPE_ALL>();
    if (GetBlockIdx() == 0) __ClearSlots(gm, ub);
    ub.SetValue(8 * GetBlockNum(), 1);
    PipeBarrier<PIPE_ALL>();
}
__aicore__ void WaitPreBlock(GlobalTensor<int32_t>& gm, LocalTensor<int32_t>& ub)
{
    PipeBarrier<PIPE_ALL>();
    const int32_t block = GetBlockIdx(), wanted = block == 0 ? 0 : __Round(ub);
    const GlobalTensor<int32_t> slot = gm[block == 0 ? 0 : 8 * (block - 1)];
    while (__ReadSlot(slot, ub) != wanted) {}
}
__aicore__ void NotifyNextBlock(GlobalTensor<int32_t>& gm, LocalTensor<int32_t>& ub)
{
    PipeBarrier<PIPE_ALL>();
    const int32_t round = __Round(ub);
    if (GetBlockIdx() + 1 == GetBlockNum()) __ClearSlots(gm, ub);
    else __WriteSlot(gm[8 * GetBlockIdx()], ub, round);
    ub.SetValue(8 * GetBlockNum(), round + 1);
    PipeBarrier<PIPE_ALL>();
}

// These act only when a build fuses several kernels into one.
template <pipe_t vectorPipe = PIPE_MTE3, pipe_t cubePipe = PIPE_FIX, bool force = false> __aicore__ void SetNextTaskStart()
{
    __emulated(!force, "an early start of the next kernel");
}
template <bool force = false> __aicore__ void WaitPreTaskEnd() { __emulated(!force, "an early start of this kernel"); }

}
