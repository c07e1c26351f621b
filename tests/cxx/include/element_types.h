// The chip's element types, and the sets of them that instructions accept.
#pragma once

#include <stdint.h>

#include <type_traits>

namespace detail {

// Like the chip's own 16-bit floats, these convert to and from float without a cast.
template <int kind>
struct Float16 {
  Float16() = default;
  constexpr Float16(float) : bits() {}
  operator float() const;
  uint16_t bits;
};

// The 8-bit types have no arithmetic.
template <int kind>
struct Float8 {
  Float8() = default;
  explicit Float8(float);
  explicit operator float() const;
  uint8_t bits;
};

}  // namespace detail

using half = detail::Float16<0>;
using bfloat16_t = detail::Float16<1>;
using fp8_e4m3fn_t = detail::Float8<0>;
using fp8_e5m2_t = detail::Float8<1>;
using fp8_e8m0_t = detail::Float8<2>;
using fp4x2_e2m1_t = detail::Float8<3>;
using fp4x2_e1m2_t = detail::Float8<4>;
using int4x2_t = detail::Float8<5>;
using hifloat8_t = detail::Float8<6>;

namespace detail {

template <bool condition>
using If = std::enable_if_t<condition>;

template <typename T, typename... Choices>
constexpr bool one_of = (std::is_same_v<T, Choices> || ...);

template <typename T>
constexpr bool is_signed = one_of<T, int8_t, int16_t, int32_t, int64_t>;
template <typename T>
constexpr bool is_unsigned = one_of<T, uint8_t, uint16_t, uint32_t, uint64_t>;
template <typename T>
constexpr bool is_integer = is_signed<T> || is_unsigned<T>;
template <typename T>
constexpr bool is_ieee = one_of<T, half, float>;
template <typename T>
constexpr bool is_float = is_ieee<T> || one_of<T, bfloat16_t>;
template <typename T>
constexpr bool is_number = is_integer<T> || is_float<T>;

}  // namespace detail
