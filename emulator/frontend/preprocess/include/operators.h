// What an operator's kernel gets from its framework: the workspace and lists of tensors.
// No preprocessor runs over this file.

template <typename T, int count> struct __TilingArray { T items[count]; };

namespace AscendC {
// A launch is given only the user's part of the workspace, as a built operator's kernel is.
__aicore__ inline __gm__ uint8_t* GetUserWorkspace(__gm__ uint8_t* workspace) { return workspace; }
__aicore__ inline void SetSysWorkspace(__gm__ uint8_t* workspace) {}
__aicore__ inline void SetSysWorkspaceForce(__gm__ uint8_t* workspace) {}
// Kernels test that the system's part is there. No array has this address, so an access is a fault.
__aicore__ inline __gm__ uint8_t* GetSysWorkSpacePtr() { return (__gm__ uint8_t*)uint64_t(32); }

// The helpers of the vendor's own library that operators and the high-level API call too.
struct AscendCUtils {
    static constexpr int32_t GetBitSize(const int32_t bytes) { return 8 * bytes; }
    static constexpr int32_t GetC0Size() { return ONE_BLK_SIZE; }
    static constexpr int32_t GetC0Count(const int32_t bytes) { return ONE_BLK_SIZE / bytes; }
    static constexpr int32_t GetDefaultBlockNum() { return DEFAULT_BLK_NUM; }

    template <typename T, bool sets = true> static __aicore__ void SetMask(const uint64_t high, const uint64_t low)
    {
        if constexpr (sets) SetVectorMask<T>(high, low);
    }
    template <typename T, bool sets = true> static __aicore__ void SetMask(const int32_t lanes)
    {
        if constexpr (sets) SetVectorMask<T>(lanes);
    }
    template <bool sets = true> static __aicore__ void ResetMask() { if constexpr (sets) AscendC::ResetMask(); }
    template <typename T> static __aicore__ void SetMaskCount() { AscendC::SetMaskCount(); }
    template <typename T> static __aicore__ void SetMaskNorm() { AscendC::SetMaskNorm(); }
    static __aicore__ void SetOverflow(const uint64_t keepsInfinity) { SetCtrlSpr<48, 48>(keepsInfinity == 1); }

    // The library keeps its scratch in the reserved end of the UB. So this is a bare address, and no buffer.
    template <typename T> static __aicore__ __ubuf__ T* GetTemporaryBufferAddr(const int32_t address, const int32_t count)
    {
        return (__ubuf__ T*)uint64_t(address);
    }
    template <typename T> static __aicore__ void FreeTemporaryBuffer(__ubuf__ T* address) {}
};

template <typename T> struct TensorDesc {
    __aicore__ void SetShapeAddr(uint64_t* room) { shape = room; }
    __aicore__ uint64_t GetDim() { return rank; }
    __aicore__ uint64_t GetIndex() { return index; }
    __aicore__ uint64_t GetShape(uint32_t axis) { return shape[axis]; }
    __aicore__ __gm__ T* GetDataPtr() { return data; }
    __aicore__ GlobalTensor<T> GetDataObj()
    {
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(data);
        return tensor;
    }

    uint32_t rank = 0, index = 0;
    uint64_t* shape = nullptr;
    __gm__ T* data = nullptr;
};

// `arguments.py` describes the table that this reads.
class ListTensorDesc {
public:
    __aicore__ ListTensorDesc() {}
    __aicore__ ListTensorDesc(__gm__ void* list, uint32_t bytes = 0, uint32_t tensors = 0) { Init(list); }

    __aicore__ void Init(__gm__ void* list, uint32_t bytes = 0, uint32_t tensors = 0)
    {
        table = (__gm__ uint64_t*)list;
        addresses = table + table[0] / 8;
    }
    __aicore__ uint32_t GetSize() { return table[1] >> 32; }
    template <typename T> __aicore__ __gm__ T* GetDataPtr(uint32_t index) { return (__gm__ T*)addresses[index]; }

    template <typename T> __aicore__ void GetDesc(TensorDesc<T>& desc, uint32_t index)
    {
        desc.rank = uint32_t(table[1]);
        desc.index = index;
        desc.data = GetDataPtr<T>(index);
        for (uint32_t axis = 0; axis < desc.rank; ++axis) {
            desc.shape[axis] = table[2 + index * (desc.rank + 1) + axis];
        }
    }

private:
    __gm__ uint64_t* table = nullptr;
    __gm__ uint64_t* addresses = nullptr;
};
}

using AscendC::GetSysWorkSpacePtr;  // the vendor declares it outside the namespace
