/* The steps that the dequantizers are made of. blocks.h explains runs. */
#pragma once

#include "reference/bytes.h"
#include "reference/dequantize.h"
#include "reference/floats.h"

#define NAME_BLOCK_WEIGHTS(NAME, name, weights) weights_in_##name = (weights),
enum { ALL_FORMATS(NAME_BLOCK_WEIGHTS) };
#undef NAME_BLOCK_WEIGHTS

/* Defines mxi_dequantize_name. The body that follows turns one `block` into its `weights`. */
#define DEQUANTIZER(name)                                                                                    \
    static inline void dequantize_##name(const block_##name *restrict block, float *restrict weights);       \
    void mxi_dequantize_##name(const void *blocks, size_t block_count, float *weights) {                     \
        for (size_t i = 0; i < block_count; i++)                                                             \
            dequantize_##name((const block_##name *)blocks + i, weights + i * weights_in_##name);            \
    }                                                                                                        \
    static inline void dequantize_##name(const block_##name *restrict block, float *restrict weights)

static inline float read_half(const uint8_t bytes[2]) {
    return half_to_float(read_u16(bytes));
}

/* Gives each of `count` fields of `bits` bits, packed in runs of `run`, a byte of its own. */
static inline void unpack(const uint8_t *restrict packed, size_t count, size_t bits, size_t run,
                          uint8_t *restrict fields) {
    for (size_t start = 0; start < count * bits / 8; start += run)
        for (size_t shift = 0; shift < 8; shift += bits)
            for (size_t i = 0; i < run; i++)
                *fields++ = packed[start + i] >> shift & ((1 << bits) - 1);
}

/* Puts each of `high` above the `low_bits` bits that its code has already. */
static inline void add_high_bits(const uint8_t *high, size_t count, size_t low_bits, uint8_t *codes) {
    for (size_t i = 0; i < count; i++)
        codes[i] |= high[i] << low_bits;
}

/* weight = scale * (code - zero) */
static inline void scale_centered(const uint8_t *codes, size_t count, float scale, int zero, float *weights) {
    for (size_t i = 0; i < count; i++)
        weights[i] = scale * (float)(codes[i] - zero);
}

/* weight = scale * code + min */
static inline void scale_from_min(const uint8_t *codes, size_t count, float scale, float min,
                                  float *weights) {
    for (size_t i = 0; i < count; i++)
        weights[i] = scale * (float)codes[i] + min;
}

/* weight = scale * code */
static inline void scale_signed(const int8_t *codes, size_t count, float scale, float *weights) {
    for (size_t i = 0; i < count; i++)
        weights[i] = scale * (float)codes[i];
}

/* Negates those of 8 weights whose bit in `signs` is 1. */
static inline void apply_signs(uint32_t signs, float weights[8]) {
    static const uint32_t bit[8] = {1, 2, 4, 8, 16, 32, 64, 128};
    for (size_t i = 0; i < 8; i++)
        weights[i] = float_from_bits(float_to_bits(weights[i]) ^ choose_bits(signs & bit[i], 1U << 31, 0));
}
