// `make goldens` writes this file from ascend_lang/hardware/isa.py.

template <typename T>
If<one_of<T, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, half, bfloat16_t, float>>
Add(R<T>, R<T>, R<T>, M);

template <typename T>
If<one_of<T, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, half, bfloat16_t, float>>
Sub(R<T>, R<T>, R<T>, M);

template <typename T>
If<one_of<T, int16_t, int32_t, int64_t, uint16_t, uint32_t, uint64_t, half, bfloat16_t, float>>
Mul(R<T>, R<T>, R<T>, M);

template <typename T>
If<one_of<T, int16_t, int32_t, int64_t, uint16_t, uint32_t, uint64_t, half, float>>
Div(R<T>, R<T>, R<T>, M);

template <typename T, const DivSpecificMode* mode>
If<one_of<T, float>>
Div(R<T>, R<T>, R<T>, M);

template <typename T>
If<one_of<T, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, half, bfloat16_t, float>>
Max(R<T>, R<T>, R<T>, M);

template <typename T>
If<one_of<T, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, half, bfloat16_t, float>>
Min(R<T>, R<T>, R<T>, M);

template <typename T>
If<one_of<T, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>>
And(R<T>, R<T>, R<T>, M);

template <typename T>
If<one_of<T, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>>
Or(R<T>, R<T>, R<T>, M);

template <typename T>
If<one_of<T, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>>
Xor(R<T>, R<T>, R<T>, M);

template <typename T>
If<one_of<T, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>>
ShiftLeft(R<T>, R<T>, R<std::make_signed_t<T>>, M);

template <typename T>
If<one_of<T, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>>
ShiftRight(R<T>, R<T>, R<std::make_signed_t<T>>, M);

template <typename T>
If<one_of<T, int64_t, half, float>>
AbsSub(R<T>, R<T>, R<T>, M);

template <typename T>
If<one_of<T, half, float>>
Prelu(R<T>, R<T>, R<T>, M);

template <typename T, typename S>
If<one_of<T, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, half, bfloat16_t, float> && std::is_convertible_v<S, T>>
Adds(R<T>, R<T>, S, M);

template <typename T, typename S>
If<one_of<T, int16_t, int32_t, int64_t, uint16_t, uint32_t, uint64_t, half, float> && std::is_convertible_v<S, T>>
Muls(R<T>, R<T>, S, M);

template <typename T, typename S>
If<one_of<T, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, half, bfloat16_t, float> && std::is_convertible_v<S, T>>
Maxs(R<T>, R<T>, S, M);

template <typename T, typename S>
If<one_of<T, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, half, bfloat16_t, float> && std::is_convertible_v<S, T>>
Mins(R<T>, R<T>, S, M);

template <typename T, typename S>
If<one_of<T, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t> && one_of<S, int16_t>>
ShiftLefts(R<T>, R<T>, S, M);

template <typename T, typename S>
If<one_of<T, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t> && one_of<S, int16_t>>
ShiftRights(R<T>, R<T>, S, M);

template <typename T, typename S>
If<one_of<T, half, float> && one_of<S, half, float>>
LeakyRelu(R<T>, R<T>, S, M);

template <typename T>
If<one_of<T, int8_t, int16_t, int32_t, int64_t, half, float>>
Abs(R<T>, R<T>, M);

template <typename T>
If<one_of<T, int8_t, int16_t, int32_t, int64_t, half, float>>
Neg(R<T>, R<T>, M);

template <typename T>
If<one_of<T, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, half, float>>
Not(R<T>, R<T>, M);

template <typename T>
If<one_of<T, int32_t, int64_t, half, float>>
Relu(R<T>, R<T>, M);

template <typename T>
If<one_of<T, half, float>>
Exp(R<T>, R<T>, M);

template <typename T, const ExpSpecificMode* mode>
If<one_of<T, float>>
Exp(R<T>, R<T>, M);

template <typename T>
If<one_of<T, half, float>>
Ln(R<T>, R<T>, M);

template <typename T, const LnSpecificMode* mode>
If<one_of<T, float>>
Ln(R<T>, R<T>, M);

template <typename T>
If<one_of<T, half, float>>
Sqrt(R<T>, R<T>, M);

template <typename T, const SqrtSpecificMode* mode>
If<one_of<T, float>>
Sqrt(R<T>, R<T>, M);

template <typename T>
If<one_of<T, int16_t, int32_t, int64_t, uint16_t, uint32_t, uint64_t, half, bfloat16_t, float>>
MulAddDst(R<T>, R<T>, R<T>, M);

template <typename T>
If<one_of<T, half, bfloat16_t, float>>
MulDstAdd(R<T>, R<T>, R<T>, M);

template <typename T, typename S>
If<one_of<T, int64_t, uint64_t, half, float> && one_of<S, int64_t, uint64_t, half, float>>
Axpy(R<T>, R<T>, S, M);

template <typename T>
If<one_of<T, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, half, bfloat16_t, float>>
Select(R<T>, R<T>, R<T>, M);
