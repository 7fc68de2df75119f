/* Finds the tokens that are cut out of text before merging: control and user-defined ones. */
#pragma once

#include "lib/text/vocabulary.h"

/* It bounds the work at each byte of text. */
enum { MAX_ADDED_TOKEN_BYTES = 256 };

/* A trie of their spellings. Node 0 stands for no node. */
typedef struct {
    uint32_t first_child, next_sibling;
    mxn_token token;
    char byte;
} trie_node;

typedef struct {
    uint32_t roots[256];
    trie_node *nodes;
    size_t count, capacity;
} added_tokens;

/* Takes a zeroed trie, which must be freed after a failure too. */
mxn_status mxi_added_tokens_index(added_tokens *added, const vocabulary *vocab, const allocator *from,
                                  mxn_error *error);
void mxi_added_tokens_free(added_tokens *added, const allocator *from);

/* Returns the leftmost token in the text, the longest if several start there, and stores its offset. With
 * none, they are NO_TOKEN and the text's length. Control tokens and markup count only if `special`. */
mxn_token mxi_find_added_token(const added_tokens *added, const vocabulary *vocab, text_view text,
                               bool special, size_t *offset);
