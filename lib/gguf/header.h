/* The header of one file: its keys and its list of tensors. It is read from bytes, wherever they came from,
 * and needs none of the tensors' data. */
#pragma once

#include "lib/gguf/sort.h"

typedef struct {
    gguf_key *keys;
    size_t key_count;
    name_index key_names;
    gguf_tensor *tensors;
    size_t tensor_count;
    size_t alignment;
    size_t data_start; /* where the tensors' offsets count from */
} gguf_header;

/* The header points into `bytes`, and its tensors have no `data` yet. Release it after a failure too. */
mxn_status mxi_header_read(const allocator *from, const uint8_t *bytes, size_t size, gguf_header *header,
                           mxn_error *error);

/* Checks that the tensors lie back to back within the file, and sets their `data` without reading it. */
mxn_status mxi_header_place_tensors(const allocator *from, const uint8_t *bytes, size_t size,
                                    gguf_header *header, mxn_error *error);

/* Takes a zeroed header too. */
void mxi_header_release(const allocator *from, gguf_header *header);

/* NULL if there is none of that name. */
const gguf_key *mxi_header_key(const gguf_header *header, const char *name);
