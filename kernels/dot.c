/* Vec-dot and the small batch: each row's codes stay in registers and meet one token, or four. */
#include "kernels/weights.h"

enum { BATCH = 4, PREFETCH_DISTANCE = 4096 };

/* Adds the products of some steps of a row to each token's lanes. `inputs` are the tokens' first blocks. */
typedef void row_kernel(const uint8_t *weights, size_t steps, const uint8_t *const *inputs, size_t stride,
                        size_t tokens, vfloat *lanes);

INLINE void prefetch_ahead(const uint8_t *weights, size_t bytes) {
    UP_TO (line, (bytes + LINE_BYTES - 1) / LINE_BYTES)
        PREFETCH(weights, PREFETCH_DISTANCE + line * LINE_BYTES, INTO_L1);
}

INLINE void add_slice(const decoder *format, slice weights, const uint8_t *const *inputs, size_t at,
                      size_t first, size_t tokens, vfloat *lanes) {
    vfloat scale = weights.scale * to_float(weights.multiplier);
    vfloat min = weights.min_scale * to_float(weights.min_multiplier);
    EACH_PART (part)
        weights.codes[part] = codes_to_multiply(weights.codes[part], format->max_code);
    UP_TO (t, tokens) {
        const dot_block *in = (const void *)(inputs[t] + at);
        dot_sum sum = start_sum(load_int(in->minus_sums + first), format->offset, format->max_code);
        EACH_PART (part)
            dot_add(&sum, weights.codes[part], load_int(in->codes[part] + first), format->max_code, part, 4);
        vfloat term = to_float(sum.total) * load_float(in->scales + first);
        lanes[t] = multiply_add(term, scale, lanes[t]);
        if (format->has_min)
            lanes[t] = multiply_add(min, load_float(in->minus_totals + first), lanes[t]);
    }
}

INLINE void add_superblocks(const decoder *format, size_t bytes, const uint8_t *weights, size_t steps,
                            const uint8_t *const *inputs, size_t stride, size_t tokens, vfloat *lanes) {
    size_t at_once = superblocks_at_once(format);
    ROLLED
    for (size_t step = 0; step < steps; step += at_once) {
        bool has_second = at_once == 2 && step + 1 < steps;
        const uint8_t *pair[2] = {weights + step * bytes, weights + (step + has_second) * bytes};
        prefetch_ahead(pair[0], at_once * bytes);
        EACH_SLICE (first) {
            vint entries[2];
            find_entries(format, pair, first, entries);
            add_slice(format, format->decode(pair[0], first, entries[0]), inputs, step * stride, first,
                      tokens, lanes);
            if (has_second)
                add_slice(format, format->decode(pair[1], first, entries[1]), inputs, (step + 1) * stride,
                          first, tokens, lanes);
        }
    }
}

INLINE void add_floats(float_decoder *decode, size_t size, const uint8_t *weights, size_t steps,
                       const uint8_t *const *inputs, size_t stride, size_t tokens, vfloat *lanes) {
    ROLLED
    for (size_t step = 0; step < steps; step++, weights += FLOAT_COLUMNS * size) {
        prefetch_ahead(weights, FLOAT_COLUMNS * size);
        vfloat sums[BATCH] = {0};
        UNROLLED_BY(8)
        for (size_t c = 0; c < FLOAT_COLUMNS; c += LANES) {
            vfloat row = decode(weights + c * size);
            UP_TO (t, tokens) {
                const float_dot_block *in = (const void *)(inputs[t] + step * stride);
                sums[t] = multiply_add(row, load_float(in->values + c), sums[t]);
            }
        }
        UP_TO (t, tokens)
            lanes[t] += sums[t];
    }
}

/* Multiplies every row by `tokens` tokens from `token` on. Past the last token it repeats that one. */
INLINE void multiply_rows(const product *work, row_kernel *add, size_t step_columns, size_t step_bytes,
                          size_t block_bytes, size_t token, size_t tokens, float *sums) {
    size_t steps = (work->columns + step_columns - 1) / step_columns, stride = work->input_stride;
    uint8_t spare[SPARE_BYTES];
    for (size_t row = 0; row < work->rows; row++) {
        const uint8_t *weights = work->weights + row * work->row_bytes;
        vfloat lanes[BATCH] = {0};
        /* The last rows of a matrix go a step at a time, so that each step can be a padded copy. */
        size_t run = is_near_end(weights, steps * step_bytes, work->end) ? 1 : steps;
        ROLLED
        for (size_t step = 0; step < steps; step += run) {
            const uint8_t *inputs[BATCH];
            UP_TO (t, tokens)
                inputs[t] = work->input + least(token + t, work->tokens - 1) * block_bytes + step * stride;
            add(readable(weights + step * step_bytes, step_bytes, work->end, spare), run, inputs, stride,
                tokens, lanes);
        }
        UP_TO (t, tokens)
            sums[(token + t) * TILE_ROWS + row] = sum_lanes(lanes[t]);
    }
}

INLINE void multiply(const product *work, row_kernel *add, size_t step_columns, size_t step_bytes,
                     size_t block_bytes, float *sums) {
    size_t token = 0;
    for (; token + 1 < work->tokens; token += BATCH)
        multiply_rows(work, add, step_columns, step_bytes, block_bytes, token, BATCH, sums);
    if (token < work->tokens)
        multiply_rows(work, add, step_columns, step_bytes, block_bytes, token, 1, sums);
}

#define DEFINE_DOT(name, add, decoder, unit_bytes, step_columns, step_bytes, block)                          \
    INLINE void add_##name(const uint8_t *weights, size_t steps, const uint8_t *const *inputs,               \
                           size_t stride, size_t tokens, vfloat *lanes) {                                    \
        add(decoder, unit_bytes, weights, steps, inputs, stride, tokens, lanes);                             \
    }                                                                                                        \
    static void dot_##name(const product *work, float *sums, void *scratch) {                                \
        (void)scratch;                                                                                       \
        const product local = *work;                                                                         \
        multiply(&local, add_##name, step_columns, step_bytes, sizeof(block), sums);                         \
    }

#define DEFINE_QUANTIZED(NAME, name, weights)                                                                \
    DEFINE_DOT(name, add_superblocks, &decoder_##name, SUPERBLOCK_BYTES(name, weights), SUPERBLOCK,          \
               SUPERBLOCK_BYTES(name, weights), dot_block)
#define DEFINE_FLOAT(NAME, name, weights)                                                                    \
    DEFINE_DOT(name, add_floats, decode_##name, sizeof(block_##name), FLOAT_COLUMNS,                         \
               FLOAT_COLUMNS * sizeof(block_##name), float_dot_block)
QUANTIZED_FORMATS(DEFINE_QUANTIZED)
FLOAT_FORMATS(DEFINE_FLOAT)

#define ROW(NAME, name, weights)                                                                             \
    [MXN_FORMAT_##NAME] = {(weights) > 1 ? INPUT_DOT_BYTES : INPUT_DOT_FLOATS, dot_##name},
const matrix_kernel FOR_THIS_SET(dot)[FORMAT_ID_LIMIT] = {ALL_FORMATS(ROW)};
