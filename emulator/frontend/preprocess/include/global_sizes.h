// The methods of a GlobalTensor that remembers its size. As on a device, `[]` leaves the size as it is.
// No preprocessor runs over this file. It is read only for a source that names `GetSize`.

template <typename T>
__aicore__ void __SetGlobalBuffer(AscendC::GlobalTensor<T>& tensor, const AscendC::GlobalTensor<T> start, const uint64_t count = 0)
{
    tensor = start;
    AscendC::__attach_size(tensor, count * sizeof(T));
}

template <typename T> __aicore__ uint64_t __GetSize(const AscendC::GlobalTensor<T>& tensor)
{
    return AscendC::__attached_size(tensor) / sizeof(T);
}
