/* Conversions between floats and their narrow forms. They select with masks, so that loops vectorize. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t float_to_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline uint32_t choose_bits(bool condition, uint32_t if_true, uint32_t if_false) {
    uint32_t mask = -(uint32_t)condition;
    return (if_true & mask) | (if_false & ~mask);
}

/* seeeeemm mmmmmmmm, exponent bias 15. */
static inline float half_to_float(uint16_t half) {
    uint32_t magnitude = half & 0x7FFFU;
    uint32_t normal = (magnitude << 13) + ((127U - 15) << 23);
    uint32_t subnormal = float_to_bits((float)(int32_t)magnitude * 0x1p-24F);
    uint32_t bits = choose_bits(magnitude < 0x400, subnormal, normal);
    uint32_t not_finite = choose_bits(magnitude >= 0x7C00, 0x7F800000, 0);
    return float_from_bits(bits | not_finite | (half & 0x8000U) << 16);
}

/* Rounds to the nearest half, ties to even. From 65520 up, that is infinity. */
static inline uint16_t float_to_half(float value) {
    uint32_t magnitude = float_to_bits(value) & 0x7FFFFFFF;
    uint32_t normal = (magnitude - ((127U - 15) << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13;
    /* Floats near 0.5 are as far apart as subnormal halves, so the addition does the rounding. */
    uint32_t subnormal = float_to_bits(float_from_bits(magnitude) + 0.5F) - float_to_bits(0.5F);
    uint32_t half = choose_bits(magnitude < float_to_bits(0x1p-14F), subnormal, normal);
    half = choose_bits(magnitude >= float_to_bits(0x1p16F), 0x7C00, half);
    half = choose_bits(magnitude > 0x7F800000, 0x7E00, half);
    return (uint16_t)(half | (float_to_bits(value) >> 16 & 0x8000));
}

/* The upper half of a float. */
static inline float bfloat_to_float(uint16_t bfloat) {
    return float_from_bits((uint32_t)bfloat << 16);
}

/* -eeeemmm, exponent bias 7. Every pattern is taken for a number, so 0x7F is 480. */
static inline float e4m3_magnitude(uint8_t byte) {
    uint32_t magnitude = byte & 0x7FU;
    uint32_t normal = (magnitude << 20) + ((127U - 7) << 23);
    uint32_t subnormal = float_to_bits((float)(int32_t)magnitude * 0x1p-9F);
    return float_from_bits(choose_bits(magnitude < 8, subnormal, normal));
}

/* seeeemmm. There is no infinity, and s1111111 is NaN. */
static inline float fp8_to_float(uint8_t fp8) {
    uint32_t number = float_to_bits(e4m3_magnitude(fp8)) | (fp8 & 0x80U) << 24;
    return float_from_bits(choose_bits((fp8 & 0x7F) == 0x7F, 0x7FC00000, number));
}

/* The two 4-bit float formats' scales, halved to go with mxi_fp4_levels. */
static inline float mxfp4_scale(uint8_t exponent) {
    return float_from_bits(exponent < 2 ? 0x200000U << exponent : (exponent - 1U) << 23);
}

static inline float nvfp4_scale(uint8_t e4m3) {
    return e4m3 == 0x7F ? 0 : e4m3_magnitude(e4m3) / 2;
}
