/* The K-quants. */
#include "reference/steps.h"

DEQUANTIZER(q2_k) {
    uint8_t codes[256];
    unpack(block->codes, 256, 2, 32, codes);
    for (size_t g = 0; g < 16; g++) {
        float scale = read_half(block->scale) * (float)(block->groups[g] & 15);
        float min = read_half(block->min_scale) * (float)(block->groups[g] >> 4);
        scale_from_min(codes + 16 * g, 16, scale, -min, weights + 16 * g);
    }
}

DEQUANTIZER(q3_k) {
    uint8_t codes[256], high[256];
    unpack(block->low, 256, 2, 32, codes);
    unpack(block->high, 256, 1, 32, high);
    add_high_bits(high, 256, 2, codes);

    uint8_t s[16], s_high[16];
    unpack(block->groups, 16, 4, 8, s);
    unpack(block->groups + 8, 16, 2, 4, s_high);
    add_high_bits(s_high, 16, 4, s);

    for (size_t g = 0; g < 16; g++)
        scale_centered(codes + 16 * g, 16, read_half(block->scale) * (float)(s[g] - 32), 4, weights + 16 * g);
}

static inline void scale_six_bit_groups(const uint8_t codes[256], const uint8_t groups[12], float scale,
                                        float min_scale, float *weights) {
    uint8_t s[8], m[8];
    for (size_t g = 0; g < 4; g++) {
        s[g] = groups[g] & 63;
        m[g] = groups[g + 4] & 63;
        s[g + 4] = (groups[g] >> 6) << 4 | (groups[g + 8] & 15);
        m[g + 4] = (groups[g + 4] >> 6) << 4 | groups[g + 8] >> 4;
    }
    for (size_t g = 0; g < 8; g++)
        scale_from_min(codes + 32 * g, 32, scale * (float)s[g], -(min_scale * (float)m[g]), weights + 32 * g);
}

DEQUANTIZER(q4_k) {
    uint8_t codes[256];
    unpack(block->nibbles, 256, 4, 32, codes);
    scale_six_bit_groups(codes, block->groups, read_half(block->scale), read_half(block->min_scale), weights);
}

DEQUANTIZER(q5_k) {
    uint8_t codes[256], high[256];
    unpack(block->nibbles, 256, 4, 32, codes);
    unpack(block->high, 256, 1, 32, high);
    add_high_bits(high, 256, 4, codes);
    scale_six_bit_groups(codes, block->groups, read_half(block->scale), read_half(block->min_scale), weights);
}

DEQUANTIZER(q6_k) {
    uint8_t codes[256], high[256];
    unpack(block->nibbles, 256, 4, 64, codes);
    unpack(block->high, 256, 2, 32, high);
    add_high_bits(high, 256, 4, codes);
    for (size_t g = 0; g < 16; g++) {
        float scale = read_half(block->scale) * (float)block->groups[g];
        scale_centered(codes + 16 * g, 16, scale, 32, weights + 16 * g);
    }
}

DEQUANTIZER(q8_k) {
    scale_signed(block->codes, 256, float_from_bits(read_u32(block->scale)), weights);
}
