/* The formats in which a nibble picks one of 16 levels. */
#include "reference/codebooks.h"
#include "reference/steps.h"

/* One run of nibbles, which is 2 * `run` weights. */
static inline void scale_levels(const uint8_t *nibbles, size_t run, const int8_t levels[16], float scale,
                                float *weights) {
    float scaled[16];
    scale_signed(levels, 16, scale, scaled);
    for (size_t i = 0; i < run; i++) {
        weights[i] = scaled[nibbles[i] & 15];
        weights[run + i] = scaled[nibbles[i] >> 4];
    }
}

DEQUANTIZER(iq4_nl) {
    scale_levels(block->nibbles, 16, mxi_iq4_levels, read_half(block->scale), weights);
}

DEQUANTIZER(iq4_xs) {
    uint8_t s[8], s_high[8];
    unpack(block->groups_low, 8, 4, 1, s);
    unpack(block->groups_high, 8, 2, 1, s_high);
    add_high_bits(s_high, 8, 4, s);
    for (size_t g = 0; g < 8; g++) {
        float scale = read_half(block->scale) * (float)(s[g] - 32);
        scale_levels(block->nibbles + 16 * g, 16, mxi_iq4_levels, scale, weights + 32 * g);
    }
}

DEQUANTIZER(mxfp4) {
    scale_levels(block->nibbles, 16, mxi_fp4_levels, mxfp4_scale(block->exponent), weights);
}

DEQUANTIZER(nvfp4) {
    for (size_t g = 0; g < 4; g++)
        scale_levels(block->nibbles + 8 * g, 8, mxi_fp4_levels, nvfp4_scale(block->scales[g]),
                     weights + 16 * g);
}
