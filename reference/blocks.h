/* The block layouts. Every field is bytes, so a block may lie at any address. */
#pragma once

#include <stdint.h>

typedef struct {
    uint8_t value[4];
} block_f32;
typedef struct {
    uint8_t value[2];
} block_f16;
typedef struct {
    uint8_t value[2];
} block_bf16;
typedef struct {
    uint8_t value;
} block_f8_e4m3;
typedef struct {
    uint8_t scale[2], bits[16];
} block_q1_0;
typedef struct {
    uint8_t scale[2], codes[16];
} block_q2_0;
typedef struct {
    uint8_t scale[2], nibbles[16];
} block_q4_0;
typedef struct {
    uint8_t scale[2], min[2], nibbles[16];
} block_q4_1;
typedef struct {
    uint8_t scale[2], high[4], nibbles[16];
} block_q5_0;
typedef struct {
    uint8_t scale[2], min[2], high[4], nibbles[16];
} block_q5_1;
typedef struct {
    uint8_t scale[2];
    int8_t codes[32];
} block_q8_0;
typedef struct {
    uint8_t groups[16], codes[64], scale[2], min_scale[2];
} block_q2_k;
typedef struct {
    uint8_t high[32], low[64], groups[12], scale[2];
} block_q3_k;
typedef struct {
    uint8_t scale[2], min_scale[2], groups[12], nibbles[128];
} block_q4_k;
typedef struct {
    uint8_t scale[2], min_scale[2], groups[12], high[32], nibbles[128];
} block_q5_k;
typedef struct {
    uint8_t nibbles[128], high[64];
    int8_t groups[16];
    uint8_t scale[2];
} block_q6_k;
typedef struct {
    uint8_t scale[4];
    int8_t codes[256];
    uint8_t sums[32];
} block_q8_k;
typedef struct {
    uint8_t scale[2], indices[32], groups[16];
} block_iq1_s;
typedef struct {
    uint8_t indices[32], high[16], groups[8];
} block_iq1_m;
typedef struct {
    uint8_t scale[2], groups[64];
} block_iq2_xxs;
typedef struct {
    uint8_t scale[2], entries[64], groups[8];
} block_iq2_xs;
typedef struct {
    uint8_t scale[2], indices[32], signs[32], high[8], groups[8];
} block_iq2_s;
typedef struct {
    uint8_t scale[2], indices[64], groups[32];
} block_iq3_xxs;
typedef struct {
    uint8_t scale[2], indices[64], high[8], signs[32], groups[4];
} block_iq3_s;
typedef struct {
    uint8_t scale[2], nibbles[16];
} block_iq4_nl;
typedef struct {
    uint8_t scale[2], groups_high[2], groups_low[4], nibbles[128];
} block_iq4_xs;
typedef struct {
    uint8_t fives[48], fours[4], scale[2];
} block_tq1_0;
typedef struct {
    uint8_t codes[64], scale[2];
} block_tq2_0;
typedef struct {
    uint8_t exponent, nibbles[16];
} block_mxfp4;
typedef struct {
    uint8_t scales[4], nibbles[32];
} block_nvfp4;
