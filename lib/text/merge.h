/* The loop that both kinds of vocabulary share: join the best pair of neighbours until none can be joined. */
#pragma once

#include "lib/text/vocabulary.h"

/* A stretch of a word. Merging links the survivors by `next`, starting from symbol 0. */
typedef struct {
    uint32_t start, end; /* offsets in the word */
    mxn_token token;
    uint32_t previous, next;
    mxn_token joined; /* what it would become with the next symbol */
} symbol;

/* The lowest rank goes first, and the leftmost of equals. */
typedef struct {
    uint32_t rank;
    mxn_token token;
} merge;

#define NO_MERGE ((merge){UINT32_MAX, NO_TOKEN})

typedef merge find_merge_fn(const void *rules, const symbol *left, const symbol *right);

/* Working memory, kept from word to word. Zero it first. */
typedef struct {
    symbol *symbols;
    uint64_t *tree;
    size_t symbol_capacity, tree_capacity;
} merger;

bool mxi_merger_reserve(merger *work, const allocator *from, size_t symbol_count);
void mxi_merger_free(merger *work, const allocator *from);

/* Merges the first `count` symbols, whose offsets and tokens the caller has set, in n log n time. The last
 * survivor's `next` is `count`. */
void mxi_merge(merger *work, uint32_t count, find_merge_fn *find, const void *rules);
