/* Picks a token from logits: penalties, then top-k, top-p and min-p, then temperature. */
#pragma once

#include <matricxon/tokenizer.h>

#include "lib/base/options.h"

typedef struct {
    mxn_token token;
    float logit, weight;
} candidate;

typedef struct {
    mxn_options settings; /* with the allocator */
    uint64_t random;
    candidate *candidates;
    float *unpenalized;
    size_t candidate_capacity, unpenalized_capacity;
} sampler;

void mxi_sampler_init(sampler *self, const allocator *from, const mxn_options *options);
void mxi_sampler_free(sampler *self);

/* With a seed, the fork draws what the parent would. Without one, it takes its own. */
void mxi_sampler_fork(sampler *self, const sampler *parent);

/* A seed among the changes starts the draws anew. */
void mxi_sampler_configure(sampler *self, const mxn_options *changes);

/* Picks one of the first `count` tokens. Their logits must be finite; they are borrowed, and end up as they
 * were. `history` is the text so far. */
mxn_status mxi_sample(sampler *self, float *logits, size_t count, const mxn_token *history,
                      size_t history_length, mxn_token *token, mxn_error *error);
