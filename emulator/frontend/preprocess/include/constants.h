// The sizes and bit patterns that the toolkit names, with its types.
// No preprocessor runs over this file.

namespace AscendC {
constexpr uint8_t B8_BYTE_SIZE = 1, B16_BYTE_SIZE = 2, B32_BYTE_SIZE = 4, B64_BYTE_SIZE = 8;
constexpr int32_t ONE_BYTE_BIT_SIZE = 8, HALF_FACTOR = 2;

// Blocks of 32 bytes.
constexpr uint8_t B16_DATA_NUM_PER_BLOCK = 16, B32_DATA_NUM_PER_BLOCK = 8;
constexpr uint32_t ONE_BLK_HALF_NUM = 16, ONE_BLK_FLOAT_NUM = 8, BRCB_BROADCAST_NUMBER = 8;
constexpr int32_t DEFAULT_BLK_STRIDE = 1, BLOCK_CUBE = 16, CUBE_MAX_SIZE = 256, NCHW_CONV_ADDR_LIST_SIZE = 16;

// Repeats of 256 bytes.
constexpr int32_t ONE_REPEAT_BYTE_SIZE = 256, DEFAULT_BLOCK_SIZE = 256, MAX_REPEAT_TIMES = 255;
constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128, B32_DATA_NUM_PER_REPEAT = 64, FULL_MASK_LEN = 128;
constexpr uint32_t HALF_REPEAT_SIZE = 128, ONE_REPEAT_HALF_SIZE = 128, MAX_REPEAT_HALF_SIZE = 128 * 255;
constexpr uint32_t FLOAT_REPEAT_SIZE = 64, ONE_REPEAT_FLOAT_SIZE = 64, MAX_REPEAT_FLOAT_SIZE = 64 * 255;
constexpr uint32_t VECTOR_REG_WIDTH_2XVL = 512, BRCB_MAX_REPEAT_SIZE = 8 * 255;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8, HALF_DEFAULT_REPEAT_STRIDE = 4, ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2;
constexpr uint16_t MAX_HALF_MASK_LEN = 64;
constexpr uint64_t FULL_MASK = ~uint64_t(0);

constexpr uint32_t TOTAL_UB_SIZE = 248 * 1024;
constexpr int32_t TOTAL_VEC_LOCAL_SIZE = 248 * 1024;

constexpr uint32_t F32_INF = 0x7f800000, F32_NEG_INF = 0xff800000, F32_NAN = 0x7fc00000;

struct TrueType { static constexpr bool value = true; };
struct FalseType { static constexpr bool value = false; };
}
