// The parts of <type_traits> and <limits> that device code uses. No preprocessor runs over this file.

namespace std {
using nullptr_t = decltype(nullptr);
template <typename...> using void_t = void;

template <typename T, T given> struct integral_constant {
    using value_type = T;
    using type = integral_constant;
    static constexpr T value = given;
    constexpr operator T() const { return given; }
    constexpr T operator()() const { return given; }
};
template <bool given> using bool_constant = integral_constant<bool, given>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <typename A, typename B> constexpr bool is_same_v = false;
template <typename A> constexpr bool is_same_v<A, A> = true;
template <typename A, typename B> struct is_same : bool_constant<is_same_v<A, B>> {};

template <bool first, typename A, typename B> struct conditional { using type = A; };
template <typename A, typename B> struct conditional<false, A, B> { using type = B; };
template <bool first, typename A, typename B> using conditional_t = typename conditional<first, A, B>::type;

template <bool enabled, typename T = void> struct enable_if {};
template <typename T> struct enable_if<true, T> { using type = T; };
template <bool enabled, typename T = void> using enable_if_t = typename enable_if<enabled, T>::type;

template <typename B> struct negation : bool_constant<!bool(B::value)> {};
template <typename... B> struct conjunction : true_type {};
template <typename A, typename... B> struct conjunction<A, B...> : conditional_t<bool(A::value), conjunction<B...>, A> {};
template <typename... B> struct disjunction : false_type {};
template <typename A, typename... B> struct disjunction<A, B...> : conditional_t<bool(A::value), A, disjunction<B...>> {};
template <typename B> constexpr bool negation_v = negation<B>::value;
template <typename... B> constexpr bool conjunction_v = conjunction<B...>::value;
template <typename... B> constexpr bool disjunction_v = disjunction<B...>::value;

template <typename T> struct remove_const { using type = T; };
template <typename T> struct remove_const<const T> { using type = T; };
template <typename T> using remove_const_t = typename remove_const<T>::type;
template <typename T> struct remove_volatile { using type = T; };
template <typename T> struct remove_volatile<volatile T> { using type = T; };
template <typename T> using remove_volatile_t = typename remove_volatile<T>::type;
template <typename T> struct remove_reference { using type = T; };
template <typename T> struct remove_reference<T&> { using type = T; };
template <typename T> struct remove_reference<T&&> { using type = T; };
template <typename T> using remove_reference_t = typename remove_reference<T>::type;
template <typename T> struct remove_pointer { using type = T; };
template <typename T> struct remove_pointer<T*> { using type = T; };
template <typename T> struct remove_pointer<T* const> { using type = T; };
template <typename T> using remove_pointer_t = typename remove_pointer<T>::type;
template <typename T> struct remove_extent { using type = T; };
template <typename T, size_t N> struct remove_extent<T[N]> { using type = T; };
template <typename T> using remove_extent_t = typename remove_extent<T>::type;
template <typename T> struct add_lvalue_reference { using type = T&; };
template <> struct add_lvalue_reference<void> { using type = void; };
template <typename T> using add_lvalue_reference_t = typename add_lvalue_reference<T>::type;
template <typename T> struct add_rvalue_reference { using type = T&&; };
template <> struct add_rvalue_reference<void> { using type = void; };
template <typename T> using add_rvalue_reference_t = typename add_rvalue_reference<T>::type;
template <typename T> using remove_cv_t = remove_const_t<remove_volatile_t<T>>;
template <typename T> struct remove_cv { using type = remove_cv_t<T>; };
template <typename T> using remove_cvref_t = remove_cv_t<remove_reference_t<T>>;
template <typename T> struct remove_cvref { using type = remove_cvref_t<T>; };
template <typename T> using add_const_t = const T;
template <typename T> struct add_const { using type = add_const_t<T>; };
template <typename T> using add_pointer_t = remove_reference_t<T>*;
template <typename T> struct add_pointer { using type = add_pointer_t<T>; };

template <typename T, typename... Types> constexpr bool __is_any = (is_same_v<remove_cv_t<T>, Types> || ...);
template <typename T> constexpr bool is_void_v = __is_any<T, void>;
template <typename T> struct is_void : bool_constant<is_void_v<T>> {};
template <typename T> constexpr bool is_floating_point_v = __is_any<T, float, double>;
template <typename T> struct is_floating_point : bool_constant<is_floating_point_v<T>> {};
template <typename T> constexpr bool is_unsigned_v = __is_any<T, bool, uint8_t, uint16_t, uint32_t, uint64_t>;
template <typename T> struct is_unsigned : bool_constant<is_unsigned_v<T>> {};
template <typename T> constexpr bool is_integral_v = is_unsigned_v<T> || __is_any<T, int8_t, int16_t, int32_t, int64_t>;
template <typename T> struct is_integral : bool_constant<is_integral_v<T>> {};
template <typename T> constexpr bool is_arithmetic_v = is_integral_v<T> || is_floating_point_v<T>;
template <typename T> struct is_arithmetic : bool_constant<is_arithmetic_v<T>> {};
template <typename T> constexpr bool is_signed_v = is_arithmetic_v<T> && !is_unsigned_v<T>;
template <typename T> struct is_signed : bool_constant<is_signed_v<T>> {};
template <typename T> constexpr bool is_const_v = !is_same_v<T, remove_const_t<T>>;
template <typename T> struct is_const : bool_constant<is_const_v<T>> {};
template <typename T> constexpr bool is_reference_v = !is_same_v<T, remove_reference_t<T>>;
template <typename T> struct is_reference : bool_constant<is_reference_v<T>> {};
template <typename T> constexpr bool is_lvalue_reference_v = is_same_v<T, remove_reference_t<T>&>;
template <typename T> struct is_lvalue_reference : bool_constant<is_lvalue_reference_v<T>> {};
template <typename T> constexpr bool is_rvalue_reference_v = is_reference_v<T> && !is_lvalue_reference_v<T>;
template <typename T> struct is_rvalue_reference : bool_constant<is_rvalue_reference_v<T>> {};
template <typename T> constexpr bool is_pointer_v = !is_same_v<T, remove_pointer_t<T>>;
template <typename T> struct is_pointer : bool_constant<is_pointer_v<T>> {};
template <typename T> constexpr bool is_array_v = !is_same_v<T, remove_extent_t<T>>;
template <typename T> struct is_array : bool_constant<is_array_v<T>> {};
template <typename T> constexpr bool is_class_v = __is_class(T);
template <typename T> struct is_class : bool_constant<is_class_v<T>> {};
template <typename T> constexpr bool is_enum_v = __is_enum(T);
template <typename T> struct is_enum : bool_constant<is_enum_v<T>> {};
template <typename T> constexpr bool is_union_v = __is_union(T);
template <typename T> struct is_union : bool_constant<is_union_v<T>> {};
template <typename T> constexpr bool is_empty_v = __is_empty(T);
template <typename T> struct is_empty : bool_constant<is_empty_v<T>> {};
template <typename T> constexpr bool is_member_function_pointer_v = __is_member_function_pointer(T);
template <typename T> struct is_member_function_pointer : bool_constant<is_member_function_pointer_v<T>> {};
template <typename A, typename B> constexpr bool is_base_of_v = __is_base_of(A, B);
template <typename A, typename B> struct is_base_of : bool_constant<is_base_of_v<A, B>> {};
template <typename A, typename B> constexpr bool is_convertible_v = __is_convertible_to(A, B);
template <typename A, typename B> struct is_convertible : bool_constant<is_convertible_v<A, B>> {};

template <typename T> using decay_t = conditional_t<
    is_array_v<remove_reference_t<T>>, remove_extent_t<remove_reference_t<T>>*, remove_cvref_t<T>>;
template <typename T> struct decay { using type = decay_t<T>; };
template <typename T, typename A, typename B, typename C, typename D> using __of_size =
    conditional_t<sizeof(T) == 1, A, conditional_t<sizeof(T) == 2, B, conditional_t<sizeof(T) == 4, C, D>>>;
template <typename T> using make_signed_t = __of_size<T, int8_t, int16_t, int32_t, int64_t>;
template <typename T> struct make_signed { using type = make_signed_t<T>; };
template <typename T> using make_unsigned_t = __of_size<T, uint8_t, uint16_t, uint32_t, uint64_t>;
template <typename T> struct make_unsigned { using type = make_unsigned_t<T>; };

template <typename T> T&& declval();
template <typename T, typename... Rest> struct common_type { using type = decay_t<T>; };
template <typename A, typename B, typename... Rest> struct common_type<A, B, Rest...>
    : common_type<decltype(true ? declval<A>() : declval<B>()), Rest...> {};
template <typename... T> using common_type_t = typename common_type<T...>::type;

template <typename T> struct numeric_limits {
    static_assert(__emulated(is_integral_v<T>, "`numeric_limits` of this type"));
    static constexpr T max() { return ~uint64_t(0) >> (64 - 8 * sizeof(T) + is_signed_v<T>); }
    static constexpr T min() { return is_signed_v<T> ? -max() - 1 : 0; }
    static constexpr T lowest() { return min(); }
};
template <> struct numeric_limits<float> {
    static constexpr float max() { return 0x1.fffffep127f; }
    static constexpr float min() { return 0x1p-126f; }
    static constexpr float lowest() { return -max(); }
    static constexpr float epsilon() { return 0x1p-23f; }
    static constexpr float infinity() { return __builtin_inff(); }
    static constexpr float quiet_NaN() { return __builtin_nanf(""); }
};
}
