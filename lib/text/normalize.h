/* Unicode normalization form C, in linear time. */
#pragma once

#include "lib/text/utf8.h"

/* Working memory. Zero it first. */
typedef struct {
    text_buffer text;
    int32_t *characters, *sorted;
    size_t character_capacity, sorted_capacity;
} normalizer;

/* Replaces valid `text` with a view that lasts until the next call. Returns false if memory runs out. */
bool mxi_normalize(normalizer *work, const allocator *from, text_view *text);
void mxi_normalizer_free(normalizer *work, const allocator *from);
