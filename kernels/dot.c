/* Vec-dot and the small batch: each row's codes stay in registers and meet one token, or four. */
#include "kernels/weights.h"

enum {
    BATCH = 4,
    PREFETCH_DISTANCE = 8192,
    /* Rows are cut into strips whose activations stay in the L1 cache. */
    STRIP_INPUT_BYTES = 28 << 10,
    MOST_STEPS = STRIP_INPUT_BYTES / sizeof(dot_block),
};

/* Some steps of some rows, and where their products are added. */
typedef struct {
    const uint8_t *weights;
    size_t rows, row_bytes, steps;
    const uint8_t *inputs[BATCH]; /* each token's block for the first step */
    size_t input_stride;
    vfloat *lanes;   /* [token][TILE_ROWS], not yet summed across */
    uintptr_t ahead; /* what to prefetch; it moves on with each step */
} strip;

_Static_assert(sizeof(vfloat) * BATCH * TILE_ROWS <= PRODUCT_SCRATCH_BYTES, "the lanes must fit the scratch");

INLINE void prefetch_ahead(strip *work, size_t bytes) {
    prefetch_lines(work->ahead, bytes);
    work->ahead += bytes;
}

INLINE void add_slice(const decoder *format, slice weights, const uint8_t *const *inputs, size_t at,
                      size_t first, size_t tokens, vfloat *lanes) {
    vfloat scale = weights.scale * to_float(weights.multiplier);
    vfloat min = weights.min_scale * to_float(weights.min_multiplier);

    UP_TO (t, tokens) {
        const dot_block *in = (const void *)(inputs[t] + at);
        dot_sum sum = start_sum(load_int(in->minus_sums + first), format->offset);
        EACH_PART (part)
            dot_add(&sum, weights.codes[part], load_int(in->codes[part] + first), format->max_code, part, 4);
        if (format->has_min)
            lanes[t] = multiply_add(min, load_float(in->minus_totals + first), lanes[t]);
        lanes[t] = multiply_add(to_float(sum.total), scale * load_float(in->scales + first), lanes[t]);
    }
}

INLINE void add_superblocks(const decoder *format, size_t bytes, strip *work, const uint8_t *weights,
                            size_t tokens, vfloat *lanes) {
    fetched_entries entries[MOST_STEPS];
    fetch_series(format, &weights, 0, 0, bytes, work->steps, entries);
    ROLLED
    for (size_t step = 0; step < work->steps; step++, weights += bytes) {
        prefetch_ahead(work, bytes);

        EACH_SLICE (first)
            add_slice(format, format->decode(weights, first, entries + step), work->inputs,
                      step * work->input_stride, first, tokens, lanes);
    }
}

INLINE void add_floats(float_decoder *decode, size_t bytes, strip *work, const uint8_t *weights,
                       size_t tokens, vfloat *lanes) {
    ROLLED
    for (size_t step = 0; step < work->steps; step++, weights += bytes) {
        prefetch_ahead(work, bytes);
        vfloat sums[BATCH] = {0};
        UNROLLED_BY(8)
        for (size_t c = 0; c < FLOAT_COLUMNS; c += LANES) {
            vfloat row = decode(weights + c * (bytes / FLOAT_COLUMNS));
            UP_TO (t, tokens) {
                const float_dot_block *in = (const void *)(work->inputs[t] + step * work->input_stride);
                sums[t] = multiply_add(row, load_float(in->values + c), sums[t]);
            }
        }
        UP_TO (t, tokens)
            lanes[t] += sums[t];
    }
}

/* All that differs between formats in the loop around the strips. */
typedef struct {
    size_t step_columns, step_bytes, block_bytes;
    void (*add_one)(const strip *work), (*add_batch)(const strip *work);
} dot_plan;

/* Past the last token a batch repeats that one. */
static void add_strip(const dot_plan *plan, const product *work, size_t token, size_t step, strip *part) {
    part->input_stride = work->input_stride;
    UP_TO (t, BATCH)
        part->inputs[t] =
            work->input + least(token + t, work->tokens - 1) * plan->block_bytes + step * work->input_stride;
    (token + 1 < work->tokens ? plan->add_batch : plan->add_one)(part);
}

static void sum_rows(const vfloat *lanes, size_t rows, float *sums) {
    for (size_t row = 0; row < rows; row += LANES) {
        vfloat square[LANES];
        UP_TO (i, LANES)
            square[i] = lanes[row + i];
        transpose(square);
        UNROLLED
        for (size_t i = LANES - 1; i > 0; i--)
            square[i & (i - 1)] += square[i];
        store_float(sums + row, square[0]);
    }
}

/* Adds the first `rows` rows, which can be read in place. */
static void add_rows(const dot_plan *plan, const product *work, size_t token, size_t steps, size_t rows,
                     vfloat *lanes) {
    size_t step_input = plan->block_bytes * (token + 1 < work->tokens ? BATCH : 1);
    bool is_cut = steps * step_input > STRIP_INPUT_BYTES;
    size_t strip_steps = is_cut ? STRIP_INPUT_BYTES / step_input / FETCHED_AT_ONCE * FETCHED_AT_ONCE : steps;
    /* Strips of cut rows do not follow memory order, so they prefetch the next rows, which do. */
    size_t distance = is_cut ? rows * work->row_bytes : PREFETCH_DISTANCE;
    if (work->is_cold && token == 0)
        prefetch_span((uintptr_t)work->weights, distance);
    for (size_t step = 0; step < steps; step += strip_steps) {
        size_t skipped = step * plan->step_bytes;
        strip part = {
            .weights = work->weights + skipped,
            .rows = rows,
            .row_bytes = work->row_bytes,
            .steps = least(strip_steps, steps - step),
            .lanes = lanes,
            .ahead = (uintptr_t)work->weights + distance + rows * skipped,
        };
        add_strip(plan, work, token, step, &part);
    }
}

/* Adds a row near the end of the matrix, a step at a time, so that each can be read from the padded copy. */
static void add_last_row(const dot_plan *plan, const product *work, size_t token, size_t steps, size_t row,
                         const matrix_tail *tail, vfloat *lanes) {
    for (size_t step = 0; step < steps; step++) {
        const uint8_t *weights =
            readable(tail, work->weights + row * work->row_bytes + step * plan->step_bytes);
        strip part = {
            .weights = weights, .rows = 1, .steps = 1, .lanes = lanes + row, .ahead = (uintptr_t)weights};
        add_strip(plan, work, token, step, &part);
    }
}

static void multiply(const dot_plan *plan, const product *work, float *sums, vfloat *lanes) {
    size_t steps = (work->columns + plan->step_columns - 1) / plan->step_columns, whole_rows = work->rows;
    matrix_tail tail;
    copy_tail(work, plan->step_bytes, &tail);
    while (tail.start && whole_rows > 0 && work->weights + whole_rows * work->row_bytes > tail.start)
        whole_rows--;

    for (size_t token = 0; token < work->tokens; token += BATCH) {
        size_t tokens = least(BATCH, work->tokens - token);
        memset(lanes, 0, sizeof *lanes * TILE_ROWS * (tokens == 1 ? 1 : BATCH));
        add_rows(plan, work, token, steps, whole_rows, lanes);
        for (size_t row = whole_rows; row < work->rows; row++)
            add_last_row(plan, work, token, steps, row, &tail, lanes);
        for (size_t t = 0; t < tokens; t++)
            sum_rows(lanes + t * TILE_ROWS, work->rows, sums + (token + t) * TILE_ROWS);
    }
}

#define DEFINE_STRIP(function, tokens, add, decoder, step_bytes)                                             \
    static void function(const strip *shared) {                                                              \
        strip work = *shared;                                                                                \
        for (size_t row = 0; row < work.rows; row++) {                                                       \
            uintptr_t next_row = work.ahead + least(work.row_bytes, work.steps * (step_bytes));              \
            vfloat lanes[tokens];                                                                            \
            UP_TO (t, tokens)                                                                                \
                lanes[t] = work.lanes[t * TILE_ROWS + row];                                                  \
            add(decoder, step_bytes, &work, work.weights + row * work.row_bytes, tokens, lanes);             \
            work.ahead = next_row;                                                                           \
            UP_TO (t, tokens)                                                                                \
                work.lanes[t * TILE_ROWS + row] = lanes[t];                                                  \
        }                                                                                                    \
    }

#define DEFINE_DOT(name, add, decoder, step_columns, step_bytes, block)                                      \
    DEFINE_STRIP(one_##name, 1, add, decoder, step_bytes)                                                    \
    DEFINE_STRIP(batch_##name, BATCH, add, decoder, step_bytes)                                              \
    static void dot_##name(const product *work, float *sums, void *scratch) {                                \
        static const dot_plan plan = {step_columns, step_bytes, sizeof(block), one_##name, batch_##name};    \
        multiply(&plan, work, sums, scratch);                                                                \
    }

#define DEFINE_QUANTIZED(NAME, name, weights)                                                                \
    DEFINE_DOT(name, add_superblocks, &decoder_##name, SUPERBLOCK, SUPERBLOCK_BYTES(name, weights), dot_block)
#define DEFINE_FLOAT(NAME, name, weights)                                                                    \
    DEFINE_DOT(name, add_floats, decode_##name, FLOAT_COLUMNS, FLOAT_COLUMNS * sizeof(block_##name),         \
               float_dot_block)
QUANTIZED_FORMATS(DEFINE_QUANTIZED)
FLOAT_FORMATS(DEFINE_FLOAT)

#define ROW(NAME, name, weights)                                                                             \
    [MXN_FORMAT_##NAME] = {(weights) > 1 ? INPUT_DOT_BYTES : INPUT_DOT_FLOATS, dot_##name},
const matrix_kernel FOR_THIS_SET(dot)[FORMAT_ID_LIMIT] = {ALL_FORMATS(ROW)};
