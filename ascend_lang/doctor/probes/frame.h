// This stands before the text of each probe. A probe reads X and writes Y, which hold BYTES each.
#include "kernel_operator.h"
#ifdef HAS_THREADS
#include "simt_api/asc_simt.h"
#endif
#pragma clang fp contract(off)
using namespace AscendC;

// What each kernel of the compiler's starts with.
__aicore__ inline void start()
{
    InitSocState();
    SetCtrlSpr<60, 60>(0);
    SetCtrlSpr<48, 48>(1);
    SetCtrlSpr<50, 50>(1);
}

// The first or the second BYTES of the UB.
template <typename T>
__aicore__ inline LocalTensor<T> tile(uint32_t number)
{
    return LocalTensor<T>(TPosition::VECCALC, number * BYTES, BYTES / sizeof(T));
}

template <typename T>
__aicore__ inline __ubuf__ T* address(const LocalTensor<T>& tensor)
{
    return (__ubuf__ T*)tensor.GetPhyAddr();
}

template <typename T>
__aicore__ inline GlobalTensor<T> gm(__gm__ T* pointer)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(pointer);
    return tensor;
}

// One pipe waits for all that another has been given.
template <HardEvent event>
__aicore__ inline void order()
{
    SetFlag<event>(0);
    WaitFlag<event>(0);
}

// F(10) to F(19), if `tens` is 1.
#define TEN(F, tens) \
    F(tens##0) F(tens##1) F(tens##2) F(tens##3) F(tens##4) F(tens##5) F(tens##6) F(tens##7) F(tens##8) F(tens##9)

// The head of a probe that works on X and Y in GM.
#define IN_GM(In, Out)                                                       \
    __aicore__ inline void body(__gm__ In* X, __gm__ Out* Y);                \
    extern "C" __global__ __vector__ void probe(__gm__ In* X, __gm__ Out* Y) \
    {                                                                        \
        start();                                                             \
        body(X, Y);                                                          \
        PipeBarrier<PIPE_ALL>();                                             \
    }                                                                        \
    __aicore__ inline void body(__gm__ In* X, __gm__ Out* Y)

// The head of a probe that works on x and y, their copies in the UB.
#define IN_UB(In, Out)                                                \
    __aicore__ inline void on_tiles(__ubuf__ In* x, __ubuf__ Out* y); \
    IN_GM(uint8_t, uint8_t)                                           \
    {                                                                 \
        DataCopy(tile<uint8_t>(0), gm(X), BYTES);                     \
        DataCopy(tile<uint8_t>(1), gm(Y), BYTES);                     \
        order<HardEvent::MTE2_S>();                                   \
        order<HardEvent::MTE2_V>();                                   \
        on_tiles(address(tile<In>(0)), address(tile<Out>(1)));        \
        order<HardEvent::S_MTE3>();                                   \
        order<HardEvent::V_MTE3>();                                   \
        DataCopy(gm(Y), tile<uint8_t>(1), BYTES);                     \
    }                                                                 \
    __aicore__ inline void on_tiles(__ubuf__ In* x, __ubuf__ Out* y)

// Each block leaves a mark in X. Block 0 does so at once, and the others only after a delay.
__aicore__ inline void leave_mark(__gm__ int32_t* X)
{
    int32_t mark = 1;
    for (int32_t i = 0; i < 32 && GetBlockIdx() != 0; ++i) {
        mark += ReadGmByPassDCache(X);  // it is 0
    }
    WriteGmByPassDCache(X + 16 * (GetBlockIdx() + 1), mark);
    DataSyncBarrier<MemDsbT::DDR>();
}

__aicore__ inline void count_missing_marks(__gm__ int32_t* X, __gm__ int32_t* Y)
{
    if (GetBlockIdx() == 0) {
        int32_t missing = 0;
        for (int32_t block = (int32_t)GetBlockNum(); block > 0; --block) {
            missing += 1 - ReadGmByPassDCache(X + 16 * block);
        }
        WriteGmByPassDCache(Y, missing);
    }
}
