/** @file
 * Options, set by name. A call reads the options that concern it and keeps no reference to them.
 */
#ifndef MATRICXON_OPTIONS_H
#define MATRICXON_OPTIONS_H

#include "status.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A set of options. */
typedef struct mxn_options mxn_options;

/** @name Read when a model is opened. An engine also reads ::MXN_OPTION_ISA, for mxn_matmul()
 * @{ */
/** Text: "packed" computes on the file's weights; "f16" and "f32" unpack them at load. The default is
 * "packed", or "f16" if `MATRICXON_ENABLE_QUANTIZED_NATIVE_COMPUTE` is false. */
#define MXN_OPTION_WEIGHTS "weights"
/** Text: the best instruction set to use: "portable", "avx2", "avxvnni", "avx512", "avx512bf16", "dotprod" or
 * "i8mm". The default is `MATRICXON_ISA`, or else the best that the CPU has. */
#define MXN_OPTION_ISA "isa"
/** @} */

/** @name Read when an engine is made, or a context without one
 * @{ */
/** Integer, 0 to 1024: threads that compute, the caller's included. 0 (default) is mxn_default_threads().
 * Unpacking a model at load uses as many. */
#define MXN_OPTION_THREADS "threads"
/** Integer, 1 to 4096: the most tokens in one pass. Default 512. It bounds memory and changes no result. */
#define MXN_OPTION_BATCH_TOKENS "batch_tokens"
/** @} */

/** @name Read when a context is made
 * @{ */
/** Integer: the most tokens that the context holds. 0 (default) is the model's own length, which is also the
 * most. Memory is taken as tokens arrive. */
#define MXN_OPTION_CONTEXT_TOKENS "context_tokens"
/** @} */

/** @name Read when a context is made or configured
 * @{ */
/** Integer: the most tokens that one mxn_generate() writes. -1 (default) is no limit. */
#define MXN_OPTION_MAX_TOKENS "max_tokens"
/** Float, from 0: divides the logits. 0 always picks the likeliest token. Default 0.8. */
#define MXN_OPTION_TEMPERATURE "temperature"
/** Integer: keeps this many of the likeliest tokens. 0 keeps all. Default 40. */
#define MXN_OPTION_TOP_K "top_k"
/** Float, 0 to 1: keeps the fewest tokens whose probabilities reach this sum. Default 0.95. */
#define MXN_OPTION_TOP_P "top_p"
/** Float, 0 to 1: drops tokens less likely than this share of the likeliest. Default 0.05. */
#define MXN_OPTION_MIN_P "min_p"
/** Float, 0.01 to 100: divides a recent token's positive logit, multiplies a negative one. Default 1. */
#define MXN_OPTION_REPEAT_PENALTY "repeat_penalty"
/** Float, -100 to 100: subtracted from a recent token's logit for each time it occurs. Default 0. */
#define MXN_OPTION_FREQUENCY_PENALTY "frequency_penalty"
/** Float, -100 to 100: subtracted once from a recent token's logit. Default 0. */
#define MXN_OPTION_PRESENCE_PENALTY "presence_penalty"
/** Integer: how many of the context's last tokens the penalties count as recent. Default 64. */
#define MXN_OPTION_PENALTY_TOKENS "penalty_tokens"
/** Integer: seeds the sampler, so that a run can be repeated. -1 (default) takes a new seed. */
#define MXN_OPTION_SEED "seed"
/** @} */

/** Returns @p size bytes aligned to @p alignment, a power of two that divides @p size, or NULL. */
typedef void *(*mxn_allocate_fn)(void *user, size_t size, size_t alignment);

/** Takes back memory that the matching ::mxn_allocate_fn returned. Never gets NULL. */
typedef void (*mxn_release_fn)(void *user, void *memory);

/** Makes a set in which no option is set. The set itself comes from malloc. @since 0.1 */
MXN_API mxn_status mxn_options_create(mxn_options **options, mxn_error *error);

/** Frees a set of options. @since 0.1 */
MXN_API void mxn_options_free(mxn_options *options);

/** Sets an integer or float option. An unknown name or a value out of range is an error. @since 0.1 */
MXN_API mxn_status mxn_options_set_int(mxn_options *options, const char *name, int64_t value,
                                       mxn_error *error);

/** Sets a float option. @since 0.1 */
MXN_API mxn_status mxn_options_set_float(mxn_options *options, const char *name, double value,
                                         mxn_error *error);

/** Sets a text option. @since 0.1 */
MXN_API mxn_status mxn_options_set_text(mxn_options *options, const char *name, const char *text,
                                        size_t length, mxn_error *error);

/** Sets the allocator for a file, tokenizer or model that is opened with these options, and for all that is
 * made from it. It is called from any thread that calls the library. @since 0.1 */
MXN_API mxn_status mxn_options_set_allocator(mxn_options *options, mxn_allocate_fn allocate,
                                             mxn_release_fn release, void *user, mxn_error *error);

#ifdef __cplusplus
}
#endif

#endif
