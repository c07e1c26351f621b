// What an operator's kernel gets from its framework: the workspace and lists of tensors.
// No preprocessor runs over this file.

template <typename T, int count> struct __TilingArray { T items[count]; };

namespace AscendC {
// A launch is given only the user's part of the workspace, as a built operator's kernel is.
__aicore__ inline __gm__ uint8_t* GetUserWorkspace(__gm__ uint8_t* workspace) { return workspace; }
__aicore__ inline void SetSysWorkspace(__gm__ uint8_t* workspace) {}
__aicore__ inline void SetSysWorkspaceForce(__gm__ uint8_t* workspace) {}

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
