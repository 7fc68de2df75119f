/* The I-quants of one to three bits. Each loop takes 8 weights at a time: `e` counts those entries. */
#include "reference/codebooks.h"
#include "reference/steps.h"

static inline void expand_iq1(size_t index, float block_scale, uint32_t s, bool shifts_down,
                              float weights[8]) {
    float scale = block_scale * (float)(2 * s + 1);
    float shift = shifts_down ? -0.125F : 0.125F;
    for (size_t i = 0; i < 8; i++)
        weights[i] = scale * ((float)(mxi_iq1_codebook[index][i] - 1) + shift);
}

/* Field 0 to 4 of a word. */
static inline uint32_t three_bits(uint32_t word, size_t field) {
    return word >> 3 * field & 7;
}

DEQUANTIZER(iq1_s) {
    for (size_t e = 0; e < 32; e++) {
        uint32_t group = read_u16(block->groups + 2 * (e / 4));
        size_t index = three_bits(group, e % 4) << 8 | block->indices[e];
        expand_iq1(index, read_half(block->scale), three_bits(group, 4), group >> 15, weights + 8 * e);
    }
}

DEQUANTIZER(iq1_m) {
    uint16_t scale = 0;
    for (size_t word = 0; word < 4; word++)
        scale |= read_u16(block->groups + 2 * word) >> 12 << 4 * word;
    uint8_t high[32];
    unpack(block->high, 32, 4, 1, high);
    for (size_t e = 0; e < 32; e++) {
        size_t g = e / 2;
        uint32_t s = three_bits(read_u16(block->groups + 2 * (g / 4)), g % 4);
        size_t index = (high[e] & 7U) << 8 | block->indices[e];
        expand_iq1(index, half_to_float(scale), s, high[e] >> 3, weights + 8 * e);
    }
}

/* Takes the lowest 7 bits. */
static inline uint32_t with_eighth_sign(uint32_t bits) {
    uint32_t seven = bits & 127;
    return seven | (uint32_t)__builtin_parity(seven) << 7;
}

static inline void expand_iq2(const uint8_t magnitudes[8], float block_scale, uint32_t s, uint32_t signs,
                              float weights[8]) {
    scale_centered(magnitudes, 8, block_scale * ((float)s + 0.5F) / 4, 0, weights);
    apply_signs(signs, weights);
}

DEQUANTIZER(iq2_xxs) {
    for (size_t e = 0; e < 32; e++) {
        const uint8_t *group = block->groups + 8 * (e / 4);
        uint32_t word = read_u32(group + 4);
        expand_iq2(mxi_iq2_xxs_codebook[group[e % 4]], read_half(block->scale), word >> 28,
                   with_eighth_sign(word >> 7 * (e % 4)), weights + 8 * e);
    }
}

DEQUANTIZER(iq2_xs) {
    uint8_t s[16];
    unpack(block->groups, 16, 4, 1, s);
    for (size_t e = 0; e < 32; e++) {
        uint32_t entry = read_u16(block->entries + 2 * e);
        expand_iq2(mxi_iq2_xs_codebook[entry & 511], read_half(block->scale), s[e / 2],
                   with_eighth_sign(entry >> 9), weights + 8 * e);
    }
}

DEQUANTIZER(iq2_s) {
    uint8_t s[16], high[32];
    unpack(block->groups, 16, 4, 1, s);
    unpack(block->high, 32, 2, 1, high);
    for (size_t e = 0; e < 32; e++)
        expand_iq2(mxi_iq2_s_codebook[high[e] << 8 | block->indices[e]], read_half(block->scale), s[e / 2],
                   block->signs[e], weights + 8 * e);
}

static inline void expand_iq3(const uint8_t first[4], const uint8_t second[4], float scale, uint32_t signs,
                              float weights[8]) {
    scale_centered(first, 4, scale, 0, weights);
    scale_centered(second, 4, scale, 0, weights + 4);
    apply_signs(signs, weights);
}

DEQUANTIZER(iq3_xxs) {
    for (size_t e = 0; e < 32; e++) {
        uint32_t word = read_u32(block->groups + 4 * (e / 4));
        float scale = read_half(block->scale) * ((float)(word >> 28) + 0.5F) / 2;
        const uint8_t *indices = block->indices + 2 * e;
        expand_iq3(mxi_iq3_xxs_codebook[indices[0]], mxi_iq3_xxs_codebook[indices[1]], scale,
                   with_eighth_sign(word >> 7 * (e % 4)), weights + 8 * e);
    }
}

DEQUANTIZER(iq3_s) {
    uint8_t s[8], high[64];
    unpack(block->groups, 8, 4, 1, s);
    unpack(block->high, 64, 1, 1, high);
    for (size_t e = 0; e < 32; e++) {
        size_t g = e / 4;
        float scale = read_half(block->scale) * (float)(2 * s[g] + 1);
        const uint8_t *first = mxi_iq3_s_codebook[high[2 * e] << 8 | block->indices[2 * e]];
        const uint8_t *second = mxi_iq3_s_codebook[high[2 * e + 1] << 8 | block->indices[2 * e + 1]];
        expand_iq3(first, second, scale, block->signs[e], weights + 8 * e);
    }
}
