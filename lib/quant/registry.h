/* The registry: one row a format. */
#pragma once

#include <stdbool.h>

#include "reference/dequantize.h"

typedef struct {
    mxn_format id; /* also the index of its kernels in a kernel_set */
    const char *name;
    size_t block_weights, block_bytes;
    dequantize_fn *dequantize;
} format_info;

/* Returns NULL for an id that is not supported. */
const format_info *mxi_format(int64_t id);

/* The same for a public call's argument. */
mxn_status mxi_require_format(mxn_format id, const format_info **format, mxn_error *error);

/* Checks that `size` bytes are exactly `rows` rows of `columns` weights. */
mxn_status mxi_check_packed_size(const format_info *format, size_t rows, size_t columns, size_t size,
                                 mxn_error *error);

static inline bool is_quantized(const format_info *format) {
    return format->block_weights > 1;
}

static inline size_t packed_bytes(const format_info *format, size_t weights) {
    return weights / format->block_weights * format->block_bytes;
}
