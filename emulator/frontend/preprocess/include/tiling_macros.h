// The macros that an operator's build adds. This file holds only #define lines.
// `tiling.py` reads REGISTER_TILING_DEFAULT, REGISTER_NONE_TILING and the ASCENDC_TPL lists.

#define REGISTER_TILING_DEFAULT REGISTER_TILING_DEFAULT

// The key is a constant of each kernel instance.
#define TILING_KEY_VAR TILING_KEY_VAR
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#define TILING_KEY_LIST(...) __TILING_KEY_LIST(__VA_ARGS__, __no_key, __no_key, __no_key, __no_key, __no_key, __no_key, __no_key, __no_key)
#define __TILING_KEY_LIST(a, b, c, d, e, f, g, h, ...) (TILING_KEY_IS(a) || TILING_KEY_IS(b) || TILING_KEY_IS(c) || TILING_KEY_IS(d) || TILING_KEY_IS(e) || TILING_KEY_IS(f) || TILING_KEY_IS(g) || TILING_KEY_IS(h))
#define __no_key 0xFFFFFFFFFFFFFFFF
#define KERNEL_TASK_TYPE(key, type) if constexpr (TILING_KEY_IS(key)) { __task_type(#type); }

// It only tells the build how large each key's data is.
#define REGISTER_TILING_FOR_TILINGKEY(condition, type)
#define ENABLE_DETERMINISTIC()

#define GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT(__Tiling, name, address)
#define GET_TILING_DATA_WITH_STRUCT(type, name, address) type name = __tiling_at((__gm__ type*)(address));
#define GET_TILING_DATA_MEMBER(type, member, name, address) auto* __whole_##name = (__gm__ type*)(address); auto name = __tiling_at(&__whole_##name->member);
#define __tiling_data_ptr__ __gm__ const
#define GET_TILING_DATA_PTR_WITH_STRUCT(type, name, address) __gm__ const type* name = (__gm__ const type*)(address);
#define COPY_TILING_WITH_STRUCT(type, from, name) type __copy_##name = __tiling_at((__gm__ type*)(from)); const type* name = &__copy_##name;
#define COPY_TILING_WITH_ARRAY(type, count, from, name) __TilingArray<type, count> __copy_##name = __tiling_at((__gm__ __TilingArray<type, count>*)(from)); const auto* name = &__copy_##name.items;

#define ASCENDC_TPL_AIV_ONLY 0
#define ASCENDC_TPL_AIC_ONLY 1
#define ASCENDC_TPL_MIX_AIV_1_0 4
#define ASCENDC_TPL_MIX_AIC_1_0 5
#define ASCENDC_TPL_MIX_AIC_1_1 6
#define ASCENDC_TPL_MIX_AIC_1_2 7
#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8
#define ASCENDC_TPL_UI_RANGE 0
#define ASCENDC_TPL_UI_LIST 1
#define ASCENDC_TPL_UI_MIX 2
#define ASCENDC_TPL_INPUT(index) (100000000 + (index))
#define ASCENDC_TPL_OUTPUT(index) (900000000 + (index))
