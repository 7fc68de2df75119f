/* The fixed tables of the I-quants and the 4-bit floats. Files do not hold them. */
#pragma once

#include <stdint.h>

#pragma GCC visibility push(hidden)

extern const int8_t mxi_iq4_levels[16];
extern const int8_t mxi_fp4_levels[16]; /* twice the E2M1 values, which makes them integers */

/* An entry is eight values of -1, 0 or 1, each stored plus 1. */
extern const uint8_t mxi_iq1_codebook[2048][8];

/* An entry is eight or four magnitudes. */
extern const uint8_t mxi_iq2_xxs_codebook[256][8];
extern const uint8_t mxi_iq2_xs_codebook[512][8];
extern const uint8_t mxi_iq2_s_codebook[1024][8];
extern const uint8_t mxi_iq3_xxs_codebook[256][4];
extern const uint8_t mxi_iq3_s_codebook[512][4];

#pragma GCC visibility pop
