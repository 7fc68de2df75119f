/* The formats with evenly spaced levels and one scale a block. */
#include "reference/steps.h"

DEQUANTIZER(q1_0) {
    float scale = read_half(block->scale);
    for (size_t i = 0; i < 128; i++)
        weights[i] = -scale;
    for (size_t i = 0; i < 16; i++)
        apply_signs(block->bits[i], weights + 8 * i);
}

DEQUANTIZER(q2_0) {
    uint8_t codes[64];
    unpack(block->codes, 64, 2, 1, codes);
    scale_centered(codes, 64, read_half(block->scale), 1, weights);
}

DEQUANTIZER(q4_0) {
    uint8_t codes[32];
    unpack(block->nibbles, 32, 4, 16, codes);
    scale_centered(codes, 32, read_half(block->scale), 8, weights);
}

DEQUANTIZER(q4_1) {
    uint8_t codes[32];
    unpack(block->nibbles, 32, 4, 16, codes);
    scale_from_min(codes, 32, read_half(block->scale), read_half(block->min), weights);
}

static inline void unpack_five_bits(const uint8_t nibbles[16], const uint8_t high_bits[4],
                                    uint8_t codes[32]) {
    uint8_t high[32];
    unpack(nibbles, 32, 4, 16, codes);
    unpack(high_bits, 32, 1, 1, high);
    add_high_bits(high, 32, 4, codes);
}

DEQUANTIZER(q5_0) {
    uint8_t codes[32];
    unpack_five_bits(block->nibbles, block->high, codes);
    scale_centered(codes, 32, read_half(block->scale), 16, weights);
}

DEQUANTIZER(q5_1) {
    uint8_t codes[32];
    unpack_five_bits(block->nibbles, block->high, codes);
    scale_from_min(codes, 32, read_half(block->scale), read_half(block->min), weights);
}

DEQUANTIZER(q8_0) {
    scale_signed(block->codes, 32, read_half(block->scale), weights);
}

static inline void unpack_digits(const uint8_t *bytes, size_t run, size_t digits_a_byte, uint8_t *digits) {
    static const uint8_t powers_of_three[5] = {1, 3, 9, 27, 81};
    for (size_t k = 0; k < digits_a_byte; k++)
        for (size_t i = 0; i < run; i++)
            digits[k * run + i] = (uint8_t)(bytes[i] * powers_of_three[k]) * 3 >> 8;
}

DEQUANTIZER(tq1_0) {
    uint8_t digits[256];
    unpack_digits(block->fives, 32, 5, digits);
    unpack_digits(block->fives + 32, 16, 5, digits + 160);
    unpack_digits(block->fours, 4, 4, digits + 240);
    scale_centered(digits, 256, read_half(block->scale), 1, weights);
}

DEQUANTIZER(tq2_0) {
    uint8_t codes[256];
    unpack(block->codes, 256, 2, 32, codes);
    scale_centered(codes, 256, read_half(block->scale), 1, weights);
}
