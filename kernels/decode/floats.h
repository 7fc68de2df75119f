/* The float formats. Their decoders return the next LANES weights. */
#pragma once

#include "kernels/simd/simd.h"

typedef vfloat float_decoder(const uint8_t *weights);

INLINE vfloat decode_f32(const uint8_t *weights) {
    return load_float(weights);
}

INLINE vfloat decode_f16(const uint8_t *weights) {
    return load_halves(weights);
}

INLINE vfloat decode_bf16(const uint8_t *weights) {
    return as_float(load_widened(weights, 2) << 16);
}

/* With its sign moved up by one, an E4M3 byte is the top of a 16-bit float 256 times smaller. */
INLINE vint f8_as_half(vint bytes) {
    return (bytes + (bytes & 0x80)) << 7;
}

INLINE vfloat finite_f8_values(vint bytes) {
    return lane_halves(f8_as_half(bytes)) * 256.0F;
}

INLINE vfloat decode_f8_e4m3(const uint8_t *weights) {
    vint half = f8_as_half(load_widened(weights, 1));
    /* Only NaN's seven ones carry into the free exponent bit, which makes it the 16-bit NaN. */
    return lane_halves(half | ((half + 0x80) & 0x4000)) * 256.0F;
}
