/* The blocks of prepared activations. A byte block stores its sums negated, because they are only ever
 * subtracted: times a format's offset, or times its minimums. */
#pragma once

#include "kernels/decode/decoder.h"

/* 256 columns of one token, in a decoder's order. */
typedef struct {
    uint32_t codes[4][SUPERBLOCK_LANES];
    float scales[SUPERBLOCK_LANES];
    uint32_t minus_sums[SUPERBLOCK_LANES];
    float minus_totals[SUPERBLOCK_LANES]; /* the same, scaled */
} dot_block;

/* 256 columns of LANES tokens, a token to a lane. */
typedef struct {
    struct {
        vint codes[4], minus_sum;
    } runs[SUPERBLOCK_LANES]; /* of 16 columns */
    vfloat scales[8];         /* one for all, or one for each 32 columns */
} gemm_block;

enum { FLOAT_COLUMNS = 64 };

typedef struct {
    float values[FLOAT_COLUMNS];
} float_dot_block;

typedef struct {
    vfloat values[FLOAT_COLUMNS];
} float_gemm_block;
