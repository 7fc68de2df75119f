/* The list of weight formats. The registry, every kernel table and the tests are made from it.
 * A row is X(NAME, name, weights in a block): block_name is the layout and mxi_dequantize_name the meaning.
 */
#pragma once

#include <matricxon/format.h>

#define FLOAT_FORMATS(X)                                                                                     \
    X(F32, f32, 1)                                                                                           \
    X(F16, f16, 1)                                                                                           \
    X(BF16, bf16, 1)                                                                                         \
    X(F8_E4M3, f8_e4m3, 1)

#define QUANTIZED_FORMATS(X)                                                                                 \
    X(Q1_0, q1_0, 128)                                                                                       \
    X(Q2_0, q2_0, 64)                                                                                        \
    X(Q4_0, q4_0, 32)                                                                                        \
    X(Q4_1, q4_1, 32)                                                                                        \
    X(Q5_0, q5_0, 32)                                                                                        \
    X(Q5_1, q5_1, 32)                                                                                        \
    X(Q8_0, q8_0, 32)                                                                                        \
    X(Q2_K, q2_k, 256)                                                                                       \
    X(Q3_K, q3_k, 256)                                                                                       \
    X(Q4_K, q4_k, 256)                                                                                       \
    X(Q5_K, q5_k, 256)                                                                                       \
    X(Q6_K, q6_k, 256)                                                                                       \
    X(Q8_K, q8_k, 256)                                                                                       \
    X(IQ1_S, iq1_s, 256)                                                                                     \
    X(IQ1_M, iq1_m, 256)                                                                                     \
    X(IQ2_XXS, iq2_xxs, 256)                                                                                 \
    X(IQ2_XS, iq2_xs, 256)                                                                                   \
    X(IQ2_S, iq2_s, 256)                                                                                     \
    X(IQ3_XXS, iq3_xxs, 256)                                                                                 \
    X(IQ3_S, iq3_s, 256)                                                                                     \
    X(IQ4_NL, iq4_nl, 32)                                                                                    \
    X(IQ4_XS, iq4_xs, 256)                                                                                   \
    X(TQ1_0, tq1_0, 256)                                                                                     \
    X(TQ2_0, tq2_0, 256)                                                                                     \
    X(MXFP4, mxfp4, 32)                                                                                      \
    X(NVFP4, nvfp4, 64)

#define ALL_FORMATS(X) FLOAT_FORMATS(X) QUANTIZED_FORMATS(X)

enum { FORMAT_ID_LIMIT = MXN_FORMAT_F8_E4M3 + 1 };
