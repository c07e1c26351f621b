// The commonest element-wise calls of the high-level API, for a source that is given no toolkit.
// They compute in float, need no temporary buffer, and differ from the vendor's in the last bits.
#ifndef __OWN_HIGH_LEVEL_API
#define __OWN_HIGH_LEVEL_API

namespace AscendC {
namespace __own {
using Floats = Reg::RegTensor<float>;
using Mask = Reg::MaskReg;
#define __STEP __simd_callee__ inline void

constexpr Reg::CastTrait widen = {Reg::RegLayout::ZERO, Reg::SatMode::UNKNOWN, Reg::MaskMergeMode::ZEROING, RoundMode::UNKNOWN};
constexpr Reg::CastTrait narrow = {Reg::RegLayout::ZERO, Reg::SatMode::NO_SAT, Reg::MaskMergeMode::ZEROING, RoundMode::CAST_RINT};

// One step of Horner's rule: sum = sum * x + c.
__STEP horner(Floats& sum, Floats& x, float c, Mask& m)
{
    Reg::Mul(sum, sum, x, m);
    Reg::Adds(sum, sum, c, m);
}

// y = top / (1 + exp(-x))
__STEP logistic(Floats& y, Floats& top, Floats& x, Mask& m)
{
    Floats bottom;
    Reg::Neg(bottom, x, m);
    Reg::Exp(bottom, bottom, m);
    Reg::Adds(bottom, bottom, 1.0f, m);
    Reg::Div(y, top, bottom, m);
}

// An odd function, from its series where |x| < limit, and elsewhere from its value at |x|.
__STEP odd(Floats& y, Floats& x, Floats& series, Floats& far, float limit, Mask& m)
{
    Floats other;
    Mask chosen;
    Reg::Neg(other, far, m);
    Reg::Compares<float, CMPMODE::LT>(chosen, x, 0.0f, m);
    Reg::Select(far, other, far, chosen);
    Reg::Abs(other, x, m);
    Reg::Compares<float, CMPMODE::LT>(chosen, other, limit, m);
    Reg::Select(y, series, far, chosen);
}

// y = sin(x + phase * pi). The nearest multiple of pi is taken off, in three parts.
__STEP sine(Floats& y, Floats& x, float phase, Mask& m)
{
    Floats turns, shift, part, r, sign;
    Reg::Muls(turns, x, 0.318309886f, m);
    Reg::Adds(turns, turns, phase, m);
    Reg::Truncate<float, RoundMode::CAST_RINT>(turns, turns, m);
    Reg::Adds(shift, turns, -phase, m);
    Reg::Muls(r, x, 1.0f, m);
    Reg::Duplicate(part, -3.14159274f);
    Reg::MulAddDst(r, shift, part, m);
    Reg::Duplicate(part, 8.74227766e-8f);
    Reg::MulAddDst(r, shift, part, m);
    Reg::Duplicate(part, 3.43024902e-15f);
    Reg::MulAddDst(r, shift, part, m);
    Reg::Muls(turns, turns, 0.5f, m);
    Reg::Truncate<float, RoundMode::CAST_FLOOR>(sign, turns, m);
    Reg::Sub(sign, sign, turns, m);
    Reg::Muls(sign, sign, 4.0f, m);
    Reg::Adds(sign, sign, 1.0f, m);
    Reg::Mul(r, r, sign, m);
    Reg::Mul(part, r, r, m);
    Reg::Duplicate(y, 1.0f / 6227020800.0f);
    horner(y, part, -1.0f / 39916800, m);
    horner(y, part, 1.0f / 362880, m);
    horner(y, part, -1.0f / 5040, m);
    horner(y, part, 1.0f / 120, m);
    horner(y, part, -1.0f / 6, m);
    horner(y, part, 1.0f, m);
    Reg::Mul(y, y, r, m);
}

// Each formula is a struct, so that it can be a template's argument.
#define __FORMULA(name, ...) \
    struct name { __simd_callee__ static inline void of(Floats& y, Floats& x, float scalar, Mask& m) { __VA_ARGS__ } };

__FORMULA(Floor, Reg::Truncate<float, RoundMode::CAST_FLOOR>(y, x, m);)
__FORMULA(Ceil, Reg::Truncate<float, RoundMode::CAST_CEIL>(y, x, m);)
__FORMULA(Trunc, Reg::Truncate<float, RoundMode::CAST_TRUNC>(y, x, m);)
__FORMULA(Round, Reg::Truncate<float, RoundMode::CAST_RINT>(y, x, m);)
__FORMULA(Frac, Trunc::of(y, x, scalar, m); Reg::Sub(y, x, y, m);)
__FORMULA(ClampMin, Reg::Maxs(y, x, scalar, m);)
__FORMULA(ClampMax, Reg::Mins(y, x, scalar, m);)
__FORMULA(Sin, sine(y, x, 0.0f, m);)
__FORMULA(Cos, sine(y, x, 0.5f, m);)
__FORMULA(Sigmoid, Floats one; Reg::Duplicate(one, 1.0f); logistic(y, one, x, m);)
__FORMULA(Silu, logistic(y, x, x, m);)
__FORMULA(Swish, Floats scaled; Reg::Muls(scaled, x, scalar, m); logistic(y, x, scaled, m);)
__FORMULA(FasterGelu, Swish::of(y, x, 1.702f, m);)
__FORMULA(Gelu,
    Floats inner;
    Reg::Muls(inner, x, 0.044715f, m);
    horner(inner, x, 1.0f, m);
    Reg::Mul(inner, inner, x, m);
    Reg::Muls(inner, inner, 1.59576912f, m);
    logistic(y, x, inner, m);)
__FORMULA(Sign,
    Floats unit;
    Mask chosen;
    Reg::Duplicate(y, 0.0f);
    Reg::Duplicate(unit, 1.0f);
    Reg::Compares<float, CMPMODE::GT>(chosen, x, 0.0f, m);
    Reg::Select(y, unit, y, chosen);
    Reg::Duplicate(unit, -1.0f);
    Reg::Compares<float, CMPMODE::LT>(chosen, x, 0.0f, m);
    Reg::Select(y, unit, y, chosen);)
__FORMULA(Tanh,
    Floats square, series, far;
    Reg::Mul(square, x, x, m);
    Reg::Duplicate(series, -1382.0f / 155925);
    horner(series, square, 62.0f / 2835, m);
    horner(series, square, -17.0f / 315, m);
    horner(series, square, 2.0f / 15, m);
    horner(series, square, -1.0f / 3, m);
    horner(series, square, 1.0f, m);
    Reg::Mul(series, series, x, m);
    Reg::Abs(far, x, m);
    Reg::Muls(far, far, 2.0f, m);
    Reg::Duplicate(square, 2.0f);
    logistic(far, square, far, m);
    Reg::Adds(far, far, -1.0f, m);
    odd(y, x, series, far, 0.35f, m);)
// Away from zero, this is formula 7.1.26 of Abramowitz and Stegun.
__FORMULA(Erf,
    Floats square, series, t, far;
    Reg::Mul(square, x, x, m);
    Reg::Duplicate(series, -1.12837917f / 1320);
    horner(series, square, 1.12837917f / 216, m);
    horner(series, square, -1.12837917f / 42, m);
    horner(series, square, 1.12837917f / 10, m);
    horner(series, square, -1.12837917f / 3, m);
    horner(series, square, 1.12837917f, m);
    Reg::Mul(series, series, x, m);
    Reg::Abs(t, x, m);
    Reg::Muls(t, t, 0.3275911f, m);
    Reg::Adds(t, t, 1.0f, m);
    Reg::Duplicate(far, 1.0f);
    Reg::Div(t, far, t, m);
    Reg::Duplicate(far, -1.061405429f);
    horner(far, t, 1.453152027f, m);
    horner(far, t, -1.421413741f, m);
    horner(far, t, 0.284496736f, m);
    horner(far, t, -0.254829592f, m);
    Reg::Mul(far, far, t, m);
    Reg::Neg(square, square, m);
    Reg::Exp(square, square, m);
    horner(far, square, 1.0f, m);
    odd(y, x, series, far, 0.5f, m);)

template <typename Formula, typename T>
__simd_vf__ inline void each(__ubuf__ T* to, __ubuf__ T* from, float scalar, uint32_t count, uint16_t registers)
{
    for (uint16_t i = 0; i < registers; ++i) {
        Mask m = Reg::UpdateMask<float>(count);
        Floats x, y;
        if constexpr (sizeof(T) == 4) {
            Reg::LoadAlign(x, from + i * 64);
            Formula::of(y, x, scalar, m);
            Reg::StoreAlign(to + i * 64, y, m);
        } else {
            Reg::RegTensor<T> packed;
            Reg::LoadAlign<T, Reg::LoadDist::DIST_UNPACK_B16>(packed, from + i * 64);
            Reg::Cast<float, T, widen>(x, packed, m);
            Formula::of(y, x, scalar, m);
            Reg::Cast<T, float, narrow>(packed, y, m);
            Reg::StoreAlign<T, Reg::StoreDist::DIST_PACK_B32>(to + i * 64, packed, m);
        }
    }
}

template <typename Formula, typename T>
__aicore__ inline void apply(const LocalTensor<T>& dst, const LocalTensor<T>& src, float scalar, uint32_t count)
{
    static_assert(SupportType<T, half, float>(), "this call takes half or float");
    each<Formula, T>((__ubuf__ T*)dst.GetPhyAddr(), (__ubuf__ T*)src.GetPhyAddr(), scalar, count, (count + 63) / 64);
}
}

#define __CALL(name) template <typename T, bool option = false, bool other = false> __aicore__ inline void name
#define __TENSORS const LocalTensor<T>& dst, const LocalTensor<T>& src
#define __SPARE const LocalTensor<uint8_t>& spare
#define __ELEMENTWISE(name, formula) \
    __CALL(name)(__TENSORS, __SPARE, uint32_t count) { __own::apply<__own::formula>(dst, src, 0, count); } \
    __CALL(name)(__TENSORS, uint32_t count) { __own::apply<__own::formula>(dst, src, 0, count); } \
    __CALL(name)(__TENSORS, __SPARE) { __own::apply<__own::formula>(dst, src, 0, src.GetSize()); } \
    __CALL(name)(__TENSORS) { __own::apply<__own::formula>(dst, src, 0, src.GetSize()); }

__ELEMENTWISE(Ceil, Ceil)
__ELEMENTWISE(Cos, Cos)
__ELEMENTWISE(Erf, Erf)
__ELEMENTWISE(FasterGelu, FasterGelu)
__ELEMENTWISE(Floor, Floor)
__ELEMENTWISE(Frac, Frac)
__ELEMENTWISE(Gelu, Gelu)
__ELEMENTWISE(Rint, Round)
__ELEMENTWISE(Round, Round)
__ELEMENTWISE(Sigmoid, Sigmoid)
__ELEMENTWISE(Sign, Sign)
__ELEMENTWISE(Silu, Silu)
__ELEMENTWISE(Sin, Sin)
__ELEMENTWISE(Tanh, Tanh)
__ELEMENTWISE(Trunc, Trunc)

template <typename T, bool reuse = false>
__aicore__ inline void Swish(__TENSORS, uint32_t count, const T beta) { __own::apply<__own::Swish>(dst, src, beta, count); }
template <typename T, bool reuse = false>
__aicore__ inline void ClampMin(__TENSORS, const T low, uint32_t count) { __own::apply<__own::ClampMin>(dst, src, low, count); }
template <typename T, bool reuse = false>
__aicore__ inline void ClampMin(__TENSORS, __SPARE, const T low, uint32_t count) { ClampMin(dst, src, low, count); }
template <typename T, bool reuse = false>
__aicore__ inline void ClampMax(__TENSORS, const T high, uint32_t count) { __own::apply<__own::ClampMax>(dst, src, high, count); }
template <typename T, bool reuse = false>
__aicore__ inline void ClampMax(__TENSORS, __SPARE, const T high, uint32_t count) { ClampMax(dst, src, high, count); }
}
#endif
