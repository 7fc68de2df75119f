/* The block layouts. Every field is bytes, so a block may lie at any address. Numbers are little-endian, and
 * a two-byte `scale`, `min` or `min_scale` is a half. Diagrams put a byte's highest bit on the left.
 *
 * Most formats pack codes of b bits "in runs of n": the lowest b bits of n bytes hold n successive codes, the
 * next b bits of the same bytes hold the next n codes, and so on. Then the next n bytes follow. Two bits in
 * runs of 32, by code number:
 *
 *     bits      7 6   5 4   3 2   1 0
 *     byte  0 |  96 |  64 |  32 |   0 |
 *     byte  1 |  97 |  65 |  33 |   1 |
 *     byte 31 | 127 |  95 |  63 |  31 |
 *     byte 32 | 224 | 192 | 160 | 128 |
 *
 * "In order" means in runs of one, from the lowest bits up. A group is the weights that share a small scale.
 */
#pragma once

#include <stdint.h>

#define ASSERT_BLOCK_BYTES(name, bytes) _Static_assert(sizeof(block_##name) == (bytes), "size of " #name)

/* ---- Floats: a block is one weight. ---- */

typedef struct {
    uint8_t value[4]; /* seeeeeee emmmmmmm mmmmmmmm mmmmmmmm */
} block_f32;
ASSERT_BLOCK_BYTES(f32, 4);

typedef struct {
    uint8_t value[2]; /* seeeeemm mmmmmmmm */
} block_f16;
ASSERT_BLOCK_BYTES(f16, 2);

typedef struct {
    uint8_t value[2]; /* seeeeeee emmmmmmm */
} block_bf16;
ASSERT_BLOCK_BYTES(bf16, 2);

typedef struct {
    uint8_t value; /* seeeemmm */
} block_f8_e4m3;
ASSERT_BLOCK_BYTES(f8_e4m3, 1);

/* ---- Evenly spaced levels, one scale a block. ---- */

/* 128 weights: +scale for a 1, -scale for a 0. */
typedef struct {
    uint8_t scale[2];
    uint8_t bits[16]; /* in order */
} block_q1_0;
ASSERT_BLOCK_BYTES(q1_0, 18);

/* 64 weights: scale * (code - 1). */
typedef struct {
    uint8_t scale[2];
    uint8_t codes[16]; /* 2 bits, in order */
} block_q2_0;
ASSERT_BLOCK_BYTES(q2_0, 18);

/* 32 weights: scale * (code - 8). */
typedef struct {
    uint8_t scale[2];
    uint8_t nibbles[16]; /* a run of 16: byte j is | code j + 16 | code j | */
} block_q4_0;
ASSERT_BLOCK_BYTES(q4_0, 18);

/* 32 weights: scale * code + min. */
typedef struct {
    uint8_t scale[2], min[2];
    uint8_t nibbles[16]; /* a run of 16 */
} block_q4_1;
ASSERT_BLOCK_BYTES(q4_1, 20);

/* 32 weights: scale * (code - 16). */
typedef struct {
    uint8_t scale[2];
    uint8_t high[4];     /* bit 4 of each code, in order */
    uint8_t nibbles[16]; /* bits 0-3, a run of 16 */
} block_q5_0;
ASSERT_BLOCK_BYTES(q5_0, 22);

/* 32 weights: scale * code + min. The codes are Q5_0's. */
typedef struct {
    uint8_t scale[2], min[2], high[4], nibbles[16];
} block_q5_1;
ASSERT_BLOCK_BYTES(q5_1, 24);

/* 32 weights: scale * code. */
typedef struct {
    uint8_t scale[2];
    int8_t codes[32];
} block_q8_0;
ASSERT_BLOCK_BYTES(q8_0, 34);

/* 256 weights: scale * (digit - 1). A byte holds base-3 digits as a fraction of 256: digit k is
 * (byte * 3^k mod 256) * 3 / 256. Like a bit field, digit k of a run of n bytes gives n successive weights.
 */
typedef struct {
    uint8_t fives[48]; /* five digits a byte: a run of 32, then a run of 16 */
    uint8_t fours[4];  /* four digits a byte: a run of 4 */
    uint8_t scale[2];
} block_tq1_0;
ASSERT_BLOCK_BYTES(tq1_0, 54);

/* 256 weights: scale * (code - 1). */
typedef struct {
    uint8_t codes[64]; /* 2 bits, in runs of 32 */
    uint8_t scale[2];
} block_tq2_0;
ASSERT_BLOCK_BYTES(tq2_0, 66);

/* ---- K-quants: 256 weights, in groups whose scales are quantized too. ---- */

/* 16 groups of 16: scale * s * code - min_scale * m. */
typedef struct {
    uint8_t groups[16]; /* mmmmssss */
    uint8_t codes[64];  /* 2 bits, in runs of 32 */
    uint8_t scale[2], min_scale[2];
} block_q2_k;
ASSERT_BLOCK_BYTES(q2_k, 84);

/* 16 groups of 16: scale * (s - 32) * (code - 4). */
typedef struct {
    uint8_t high[32];   /* bit 2 of each code, a run of 32 */
    uint8_t low[64];    /* bits 0-1, in runs of 32 */
    uint8_t groups[12]; /* bits 0-3 of each s, a run of 8; then bits 4-5, a run of 4 */
    uint8_t scale[2];
} block_q3_k;
ASSERT_BLOCK_BYTES(q3_k, 110);

/* 8 groups of 32: scale * s * code - min_scale * m. Each s and m has 6 bits. For g from 0 to 3:
 *
 *     bits              7    6    5    4    3    2    1    0
 *     groups[g]     | s[g+4] 5-4 |           s[g]             |
 *     groups[g + 4] | m[g+4] 5-4 |           m[g]             |
 *     groups[g + 8] |     m[g+4] 3-0     |     s[g+4] 3-0     |
 */
typedef struct {
    uint8_t scale[2], min_scale[2], groups[12];
    uint8_t nibbles[128]; /* in runs of 32 */
} block_q4_k;
ASSERT_BLOCK_BYTES(q4_k, 144);

/* Q4_K with a fifth bit. */
typedef struct {
    uint8_t scale[2], min_scale[2], groups[12];
    uint8_t high[32];     /* bit 4 of each code, a run of 32 */
    uint8_t nibbles[128]; /* bits 0-3, in runs of 32 */
} block_q5_k;
ASSERT_BLOCK_BYTES(q5_k, 176);

/* 16 groups of 16: scale * s * (code - 32). */
typedef struct {
    uint8_t nibbles[128]; /* bits 0-3 of each code, in runs of 64 */
    uint8_t high[64];     /* bits 4-5, in runs of 32 */
    int8_t groups[16];    /* s */
    uint8_t scale[2];
} block_q6_k;
ASSERT_BLOCK_BYTES(q6_k, 210);

/* scale * code. */
typedef struct {
    uint8_t scale[4]; /* a float */
    int8_t codes[256];
    uint8_t sums[32]; /* an int16 for each 16 codes; no weight depends on it */
} block_q8_k;
ASSERT_BLOCK_BYTES(q8_k, 292);

/* ---- Codebook formats: 256 weights, where an index picks 8 or 4 values at once (codebooks.h).
 * A sign bit of 1 negates. "7 signs" are those of 8 weights: the eighth makes the number of ones even. ----
 */

/* 8 groups of 32: scale * (2s + 1) * (value + shift), where the shift is 1/8, or -1/8 if n is 1. */
typedef struct {
    uint8_t scale[2];
    uint8_t indices[32]; /* bits 0-7 of each index */
    uint8_t groups[16];  /* 16 bits a group: nsss333222111000, the digits being bits 8-10 of its indices */
} block_iq1_s;
ASSERT_BLOCK_BYTES(iq1_s, 50);

/* 16 groups of 16, as IQ1_S but with a shift for each index. */
typedef struct {
    uint8_t indices[32]; /* bits 0-7 of each index */
    uint8_t high[16];    /* niii for each index, in order: its shift and its bits 8-10 */
    uint8_t groups[8];   /* four times hhhh333222111000: four groups' s, and 4 bits of the scale, low first */
} block_iq1_m;
ASSERT_BLOCK_BYTES(iq1_m, 56);

/* 8 groups of 32: scale * (s + 1/2) / 4 * magnitude * sign. A group is four index bytes and then a word:
 *
 *     bits 31-28   27-21     20-14      13-7       6-0
 *        |   s   | 7 signs | 7 signs | 7 signs | 7 signs |
 */
typedef struct {
    uint8_t scale[2], groups[64];
} block_iq2_xxs;
ASSERT_BLOCK_BYTES(iq2_xxs, 66);

/* 16 groups of 16: scale * (s + 1/2) / 4 * magnitude * sign. */
typedef struct {
    uint8_t scale[2];
    uint8_t entries[64]; /* 16 bits for 8 weights: | 7 signs | 9-bit index | */
    uint8_t groups[8];   /* s: 4 bits, in order */
} block_iq2_xs;
ASSERT_BLOCK_BYTES(iq2_xs, 74);

/* 16 groups of 16: scale * (s + 1/2) / 4 * magnitude * sign. */
typedef struct {
    uint8_t scale[2];
    uint8_t indices[32]; /* bits 0-7 of each index */
    uint8_t signs[32];   /* in order */
    uint8_t high[8];     /* bits 8-9 of each index, in order */
    uint8_t groups[8];   /* s: 4 bits, in order */
} block_iq2_s;
ASSERT_BLOCK_BYTES(iq2_s, 82);

/* 8 groups of 32: scale * (s + 1/2) / 2 * magnitude * sign. */
typedef struct {
    uint8_t scale[2];
    uint8_t indices[64]; /* one for 4 weights */
    uint8_t groups[32];  /* IQ2_XXS's word of s and signs */
} block_iq3_xxs;
ASSERT_BLOCK_BYTES(iq3_xxs, 98);

/* 8 groups of 32: scale * (2s + 1) * magnitude * sign. */
typedef struct {
    uint8_t scale[2];
    uint8_t indices[64]; /* bits 0-7 of each index, one for 4 weights */
    uint8_t high[8];     /* bit 8, in order */
    uint8_t signs[32];   /* in order */
    uint8_t groups[4];   /* s: 4 bits, in order */
} block_iq3_s;
ASSERT_BLOCK_BYTES(iq3_s, 110);

/* ---- A nibble picks one of 16 unevenly spaced levels (codebooks.h). ---- */

/* 32 weights: scale * level. */
typedef struct {
    uint8_t scale[2];
    uint8_t nibbles[16]; /* a run of 16 */
} block_iq4_nl;
ASSERT_BLOCK_BYTES(iq4_nl, 18);

/* 8 groups of 32: scale * (s - 32) * level. */
typedef struct {
    uint8_t scale[2];
    uint8_t groups_high[2]; /* bits 4-5 of each s, in order */
    uint8_t groups_low[4];  /* bits 0-3, in order */
    uint8_t nibbles[128];   /* in runs of 16 */
} block_iq4_xs;
ASSERT_BLOCK_BYTES(iq4_xs, 136);

/* 32 weights: 2^(exponent - 127) * a 4-bit float. */
typedef struct {
    uint8_t exponent;
    uint8_t nibbles[16]; /* seem, a run of 16 */
} block_mxfp4;
ASSERT_BLOCK_BYTES(mxfp4, 17);

/* 4 groups of 16: the group's scale * a 4-bit float. */
typedef struct {
    uint8_t scales[4];   /* -eeeemmm; 0x7F counts as 0 */
    uint8_t nibbles[32]; /* seem, in runs of 8 */
} block_nvfp4;
ASSERT_BLOCK_BYTES(nvfp4, 36);

#undef ASSERT_BLOCK_BYTES
