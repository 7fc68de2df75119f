/* Sorted lists of keys or tensors. Sorting takes n log n steps on any input, which hashing cannot promise. */
#pragma once

#include "lib/gguf/gguf.h"

typedef int compare_fn(const void *a, const void *b);

/* Returns pointers to the `count` elements of `array`, in rising order, or NULL if memory ran out. */
const void **mxi_sorted(const allocator *from, const void *array, size_t count, size_t size,
                        compare_fn *compare);

/* Finds elements that begin with their name. */
typedef struct {
    const void **sorted; /* the owner releases it, also after a failure */
    size_t count;
} name_index;

/* Two elements with one name are MXN_ERROR_MALFORMED. `noun` says what an element is. */
mxn_status mxi_index_names(const allocator *from, const void *array, size_t count, size_t size,
                           const char *noun, name_index *index, mxn_error *error);

/* NULL if there is none of that name. */
const void *mxi_find_name(const name_index *index, text_view name);
