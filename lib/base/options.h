/* Reading the caller's options. Every reader takes NULL, which gives the defaults. */
#pragma once

#include "kernels/isa.h"
#include "lib/base/allocator.h"

typedef enum {
    OPTION_WEIGHTS,
    OPTION_ISA,
    OPTION_THREADS,
    OPTION_BATCH_TOKENS,
    OPTION_CONTEXT_TOKENS,
    OPTION_MAX_TOKENS,
    OPTION_TEMPERATURE,
    OPTION_TOP_K,
    OPTION_TOP_P,
    OPTION_MIN_P,
    OPTION_REPEAT_PENALTY,
    OPTION_FREQUENCY_PENALTY,
    OPTION_PRESENCE_PENALTY,
    OPTION_PENALTY_TOKENS,
    OPTION_SEED,
    OPTION_COUNT
} option_id;

/* A text option reads as the index of its choice. */
typedef enum { WEIGHTS_PACKED, WEIGHTS_F16, WEIGHTS_F32 } weight_mode;

/* Plain data, so an object keeps its settings by copying them. Zeroed, nothing is set. */
struct mxn_options {
    allocator allocator;
    struct {
        bool is_set;
        int64_t integer;
        double real;
    } values[OPTION_COUNT];
};

bool mxi_option_is_set(const mxn_options *options, option_id id);
int64_t mxi_option_int(const mxn_options *options, option_id id);
double mxi_option_float(const mxn_options *options, option_id id);
allocator mxi_option_allocator(const mxn_options *options);

/* Copies the values that are set in `changes`. */
void mxi_options_merge(mxn_options *options, const mxn_options *changes);

/* These two fall back on their environment variables, whose values may be wrong. The instruction set is the
 * best one that the CPU has, within the cap. */
mxn_status mxi_option_weights(const mxn_options *options, weight_mode *mode, mxn_error *error);
mxn_status mxi_option_isa(const mxn_options *options, isa_id *isa, mxn_error *error);
