/** @file
 * Weight formats, and the kernels on their own: dequantize and matrix multiply.
 */
#ifndef MATRICXON_FORMAT_H
#define MATRICXON_FORMAT_H

#include "engine.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A weight format, by its id in GGUF files. */
typedef int32_t mxn_format;

/** Values of ::mxn_format. docs/formats.md describes each. */
enum {
    MXN_FORMAT_F32 = 0,      /**< 32-bit floats. */
    MXN_FORMAT_F16 = 1,      /**< 16-bit floats. */
    MXN_FORMAT_Q4_0 = 2,     /**< 4.5 bits a weight. */
    MXN_FORMAT_Q4_1 = 3,     /**< 5 bits a weight. */
    MXN_FORMAT_Q5_0 = 6,     /**< 5.5 bits a weight. */
    MXN_FORMAT_Q5_1 = 7,     /**< 6 bits a weight. */
    MXN_FORMAT_Q8_0 = 8,     /**< 8.5 bits a weight. */
    MXN_FORMAT_Q2_K = 10,    /**< 2.63 bits a weight. */
    MXN_FORMAT_Q3_K = 11,    /**< 3.44 bits a weight. */
    MXN_FORMAT_Q4_K = 12,    /**< 4.5 bits a weight. */
    MXN_FORMAT_Q5_K = 13,    /**< 5.5 bits a weight. */
    MXN_FORMAT_Q6_K = 14,    /**< 6.56 bits a weight. */
    MXN_FORMAT_Q8_K = 15,    /**< 9.13 bits a weight. */
    MXN_FORMAT_IQ2_XXS = 16, /**< 2.06 bits a weight. */
    MXN_FORMAT_IQ2_XS = 17,  /**< 2.31 bits a weight. */
    MXN_FORMAT_IQ3_XXS = 18, /**< 3.06 bits a weight. */
    MXN_FORMAT_IQ1_S = 19,   /**< 1.56 bits a weight. */
    MXN_FORMAT_IQ4_NL = 20,  /**< 4.5 bits a weight. */
    MXN_FORMAT_IQ3_S = 21,   /**< 3.44 bits a weight. */
    MXN_FORMAT_IQ2_S = 22,   /**< 2.56 bits a weight. */
    MXN_FORMAT_IQ4_XS = 23,  /**< 4.25 bits a weight. */
    MXN_FORMAT_IQ1_M = 29,   /**< 1.75 bits a weight. */
    MXN_FORMAT_BF16 = 30,    /**< The upper halves of 32-bit floats. */
    MXN_FORMAT_TQ1_0 = 34,   /**< Ternary, 1.69 bits a weight. */
    MXN_FORMAT_TQ2_0 = 35,   /**< Ternary, 2.06 bits a weight. */
    MXN_FORMAT_MXFP4 = 39,   /**< 4-bit floats, 4.25 bits a weight. */
    MXN_FORMAT_NVFP4 = 40,   /**< 4-bit floats, 4.5 bits a weight. */
    MXN_FORMAT_Q1_0 = 41,    /**< 1.13 bits a weight. */
    MXN_FORMAT_Q2_0 = 42,    /**< 2.25 bits a weight. */
    MXN_FORMAT_F8_E4M3 = 43  /**< 8-bit floats. */
};

/** Returns a supported format, or -1 once @p index is past the last. @since 0.1 */
MXN_API mxn_format mxn_format_at(size_t index);

/** Returns a format's name, such as "Q4_K", or NULL if it is not supported. @since 0.1 */
MXN_API const char *mxn_format_name(mxn_format format);

/** Stores how many weights one block of a format holds, and in how many bytes. Either may be NULL.
 * @since 0.1 */
MXN_API mxn_status mxn_format_block(mxn_format format, size_t *weights, size_t *bytes, mxn_error *error);

/** Unpacks @p count weights, a whole number of blocks, from exactly @p size bytes at any alignment.
 * @since 0.1 */
MXN_API mxn_status mxn_dequantize(mxn_format format, const void *packed, size_t size, float *weights,
                                  size_t count, mxn_error *error);

/** Multiplies packed weights by activations, as a model does: `output[t][r] = sum(weights[r][c] *
 * input[t][c])`. For a quantized format the input is first rounded to 8 bits, and for BF16 it may be rounded
 * to BF16.
 *
 * @param engine supplies the threads, the instruction set and the scratch memory. It must have no pass in
 *        flight. With NULL, the call makes an engine with default options and frees it again.
 * @param format the format of the weights.
 * @param packed @p rows rows of @p columns weights, at any alignment.
 * @param size the exact size of @p packed in bytes.
 * @param rows the number of rows.
 * @param columns the length of a row, a whole number of blocks.
 * @param input @p count vectors of @p columns floats.
 * @param count the number of vectors.
 * @param output receives @p count vectors of @p rows floats.
 * @param error receives the cause of a failure.
 * @since 0.1 */
MXN_API mxn_status mxn_matmul(mxn_engine *engine, mxn_format format, const void *packed, size_t size,
                              size_t rows, size_t columns, const float *input, size_t count, float *output,
                              mxn_error *error);

#ifdef __cplusplus
}
#endif

#endif
