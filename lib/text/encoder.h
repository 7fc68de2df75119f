/* The state of one call that tokenizes. The tokenizer itself is never written to. */
#pragma once

#include "lib/base/error.h"
#include "lib/text/merge.h"
#include "lib/text/normalize.h"
#include "lib/text/pretokenizer.h"
#include "lib/text/tokenizer.h"

typedef struct {
    const vocabulary *vocab;
    const allocator *from;
    token_list *list;
    mxn_error *error;

    /* Working memory, zeroed at first. */
    text_buffer spelled; /* text as the vocabulary spells it */
    merger merger;
    normalizer normalizer;
    word_splitter splitter;
} encoder;

static inline mxn_status fail_encoding(const encoder *state) {
    return FAIL_MEMORY(state->error, "tokenizing");
}

static inline mxn_status emit_token(encoder *state, mxn_token token) {
    token_list *list = state->list;
    if (list->count == list->capacity &&
        !mxi_grow(state->from, &list->tokens, &list->capacity, list->count + 16, sizeof token))
        return fail_encoding(state);
    list->tokens[list->count++] = token;
    return MXN_OK;
}
