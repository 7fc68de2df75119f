/* GEMM's panel: one step of a tile's rows, unpacked once for all tokens. It stays in the L1 cache. */
#pragma once

#include "kernels/weights.h"

typedef struct {
    uint32_t codes[4][SUPERBLOCK_LANES];
    float scales[SUPERBLOCK_LANES], min_scales[SUPERBLOCK_LANES];
    /* Each is stored twice, so that any two neighbours are one 32-bit load. */
    uint16_t min_multipliers[2 * SUPERBLOCK_LANES];
} panel_row;

typedef struct {
    float values[FLOAT_COLUMNS];
} float_panel_row;

_Static_assert(sizeof(panel_row) * TILE_ROWS <= PRODUCT_SCRATCH_BYTES, "the panel must fit the scratch");

/* What the micro-kernel must know of a panel's codes. */
typedef struct {
    int offset, max_code, group, min_group;
    bool has_min;
    bool is_fine; /* the activations have a scale for each 32 columns, as the weights do */
} panel_form;

/* Folding the multipliers into the codes leaves one scale a superblock. It pays if large codes are as fast
 * as small ones. */
INLINE bool is_folded(const decoder *format) {
    return format->folds && DOT_IS_NATIVE;
}

INLINE panel_form form_of(const decoder *format, size_t block_weights) {
    panel_form form = {format->offset, format->max_code, format->group,
                       format->group,  format->has_min,  block_weights < SUPERBLOCK};
    if (is_folded(format)) {
        form.group = SUPERBLOCK;
        form.offset = format->offset ? BYTE_OFFSET : 0;
        form.max_code = format->offset ? 255 : 127;
    }
    return form;
}

INLINE void store_slice(const decoder *format, panel_form form, slice weights, size_t first, panel_row *row) {
    if (is_folded(format)) {
        EACH_PART (part) {
            vint centred = subtract_bytes(weights.codes[part], splat_int(EACH_BYTE(format->offset)));
            weights.codes[part] = multiply_bytes(centred, weights.multiplier & 0xFF) ^ EACH_BYTE(form.offset);
        }
        weights.multiplier = splat_int(1);
    }
    EACH_PART (part)
        store_int(row->codes[part] + first, weights.codes[part]);
    store_float(row->scales + first, weights.scale * to_float(weights.multiplier));
    if (form.has_min)
        store_float(row->min_scales + first, weights.min_scale);
    if (form.has_min && !form.is_fine)
        store_int(row->min_multipliers + 2 * first, weights.min_multiplier | weights.min_multiplier << 16);
}

/* Both unpack the step at `offset` from each of `starts`. */
INLINE void unpack_superblocks(const decoder *format, panel_form form, size_t bytes,
                               const uint8_t *const *starts, size_t offset, size_t rows, panel_row *panel) {
    fetched_entries entries[TILE_ROWS];
    fetch_series(format, starts, 1, offset, 0, rows, entries);
    ROLLED
    for (size_t row = 0; row < rows; row++) {
        const uint8_t *superblock = starts[row] + offset;
        prefetch_lines((uintptr_t)superblock + bytes + LINE_BYTES, bytes);

        EACH_SLICE (first)
            store_slice(format, form, format->decode(superblock, first, entries + row), first, panel + row);
    }
}

INLINE void unpack_floats(float_decoder *decode, size_t size, const uint8_t *const *starts, size_t offset,
                          size_t rows, float_panel_row *panel) {
    for (size_t row = 0; row < rows; row++) {
        const uint8_t *weights = starts[row] + offset;
        prefetch_lines((uintptr_t)weights + FLOAT_COLUMNS * size, FLOAT_COLUMNS * size);
        UNROLLED_BY(8)
        for (size_t c = 0; c < FLOAT_COLUMNS; c += LANES)
            store_float(panel[row].values + c, decode(weights + c * size));
    }
}
