/* GEMM: tokens lie in the lanes and each four codes of a row are broadcast to them, so weights need no
 * transpose and one micro-kernel serves every format. */
#include "kernels/panel.h"

/* A micro-kernel keeps rows x vectors sums in registers. The narrow one takes the tokens that are left over.
 */
#if REGISTERS == 32
enum { WIDE_ROWS = 3, FLOAT_WIDE_ROWS = 6, WIDE_VECTORS = 4, NARROW_ROWS = 12 };
#elif DOT_IS_NATIVE
enum { WIDE_ROWS = 6, FLOAT_WIDE_ROWS = 6, WIDE_VECTORS = 2, NARROW_ROWS = 12 };
#else
enum { WIDE_ROWS = 4, FLOAT_WIDE_ROWS = 6, WIDE_VECTORS = 2, NARROW_ROWS = 6 };
#endif
enum { MOST_ROWS = 12 };

#define EACH_SUM(r, v)                                                                                       \
    UP_TO (v, vectors)                                                                                       \
        UP_TO (r, rows)

/* Adds `columns` columns of some rows of the panel, times some input blocks, to sums[vector][row]. */
typedef void micro_kernel(const void *panel, const void *input, size_t columns, vfloat *sums);

/* The codes are loaded as the multiply needs them; kept, they would push the sums out of the registers. */
INLINE void add_runs(panel_form form, size_t rows, size_t vectors, const panel_row *panel,
                     const gemm_block *in, size_t run, size_t runs, dot_sum sums[MOST_ROWS][WIDE_VECTORS]) {
    UP_TO (step, 4 * runs) {
        vint activations[WIDE_VECTORS];
        UP_TO (v, vectors)
            activations[v] = in[v].runs[run + step / 4].codes[step % 4];
        UP_TO (r, rows) {
            vint codes = splat_int(panel[r].codes[step % 4][run + step / 4]);
            UP_TO (v, vectors)
                dot_add(&sums[r][v], codes, activations[v], form.max_code, (int)step, 4 * (int)runs);
        }
    }
}

INLINE vint minus_sum_of(const gemm_block *in, size_t run, size_t runs) {
    vint sum = in->runs[run].minus_sum;
    UP_TO (i, runs - 1)
        sum += in->runs[run + i + 1].minus_sum;
    return sum;
}

/* A superblock's minimums, two groups in each 16-bit multiply. */
INLINE void add_minimums(size_t runs, size_t rows, size_t vectors, const panel_row *panel,
                         const gemm_block *in, vfloat totals[MOST_ROWS][WIDE_VECTORS]) {
    vint sums[MOST_ROWS][WIDE_VECTORS];
    EACH_SUM (r, v)
        sums[r][v] = splat_int(0);
    ROLLED
    for (size_t run = 0; run < SUPERBLOCK_LANES; run += 2 * runs) {
        UP_TO (v, vectors) {
            vint pair = (minus_sum_of(in + v, run, runs) & 0xFFFF) | minus_sum_of(in + v, run + runs, runs)
                                                                         << 16;
            UP_TO (r, rows) {
                uint32_t multipliers = read_bytes(panel[r].min_multipliers + 2 * (run + runs) - 1, 4);
                sums[r][v] = dot_words(sums[r][v], pair, splat_int(multipliers));
            }
        }
    }
    EACH_SUM (r, v)
        totals[r][v] = to_float(sums[r][v]) * panel[r].min_scales[0];
}

INLINE void multiply_bytes_tile(panel_form form, size_t min_runs, size_t rows, size_t vectors,
                                const panel_row *panel, const gemm_block *in, size_t columns, vfloat *out) {
    size_t group_runs = (size_t)form.group / 16, runs = least(group_runs, 2);
    vfloat totals[MOST_ROWS][WIDE_VECTORS];
    EACH_SUM (r, v)
        totals[r][v] = form.is_fine ? out[v * TILE_ROWS + r] : splat_float(0);
    if (form.has_min && !form.is_fine)
        add_minimums(min_runs, rows, vectors, panel, in, totals);
    size_t all_runs = form.is_fine ? columns / 16 : SUPERBLOCK_LANES;
    ROLLED
    for (size_t group = 0; group < all_runs; group += group_runs) {
        dot_sum sums[MOST_ROWS][WIDE_VECTORS];
        EACH_SUM (r, v)
            sums[r][v] = start_sum(minus_sum_of(in + v, group, group_runs), form.offset, form.max_code);
        ROLLED
        for (size_t run = 0; run < group_runs; run += runs)
            add_runs(form, rows, vectors, panel, in, group + run, runs, sums);
        EACH_SUM (r, v) {
            vfloat sum = to_float(sums[r][v].total), scale = splat_float(panel[r].scales[group]);
            if (form.is_fine) {
                sum *= scale;
                if (form.has_min)
                    sum = multiply_add(to_float(minus_sum_of(in + v, group, group_runs)),
                                       splat_float(panel[r].min_scales[group]), sum);
                scale = in[v].scales[group / 2];
            }
            totals[r][v] = multiply_add(sum, scale, totals[r][v]);
        }
    }
    EACH_SUM (r, v) {
        vfloat *sum = out + v * TILE_ROWS + r;
        *sum = form.is_fine ? totals[r][v] : multiply_add(totals[r][v], in[v].scales[0], *sum);
    }
}

INLINE void multiply_floats_tile(size_t rows, size_t vectors, const float_panel_row *panel,
                                 const float_gemm_block *in, size_t columns, vfloat *out) {
    vfloat sums[MOST_ROWS][WIDE_VECTORS];
    EACH_SUM (r, v)
        sums[r][v] = splat_float(0);
    UNROLLED_BY(2)
    for (size_t c = 0; c < columns; c++) {
        UP_TO (r, rows)
            UP_TO (v, vectors)
                sums[r][v] = multiply_add(splat_float(panel[r].values[c]), in[v].values[c], sums[r][v]);
    }
    EACH_SUM (r, v)
        out[v * TILE_ROWS + r] += sums[r][v];
}

/* All that differs between formats in the loop around the micro-kernels. */
typedef struct {
    size_t step_columns, step_bytes, panel_row_bytes, block_bytes, wide_rows;
    void (*unpack)(const product *work, size_t step, size_t rows, void *panel);
    micro_kernel *wide, *narrow;
} gemm_plan;

/* Memory that will be needed soon, fetched in equal shares between micro-kernels so that it never waits. */
typedef struct {
    const uint8_t *base;
    size_t done, share;
} stream;

INLINE stream stream_of(const uint8_t *base, size_t first, size_t bytes, size_t shares) {
    return (stream){base, first, (bytes / shares + LINE_BYTES - 1) / LINE_BYTES * LINE_BYTES};
}

INLINE void fetch_share(stream *ahead) {
    for (size_t end = ahead->done + ahead->share; ahead->done < end; ahead->done += LINE_BYTES)
        PREFETCH(ahead->base, ahead->done, INTO_L2);
}

static void multiply(const gemm_plan *plan, const product *work, vfloat *sums, uint8_t *panel) {
    size_t vectors = (work->tokens + LANES - 1) / LANES;
    size_t rows = (work->rows + MOST_ROWS - 1) / MOST_ROWS * MOST_ROWS;
    size_t steps = (work->columns + plan->step_columns - 1) / plan->step_columns;
    size_t calls =
        vectors / WIDE_VECTORS * (rows / plan->wide_rows) + vectors % WIDE_VECTORS * (rows / NARROW_ROWS);
    size_t tile_bytes = work->rows * work->row_bytes;
    stream next_tile = stream_of(work->weights, tile_bytes, tile_bytes, steps * calls);
    memset(sums, 0, vectors * TILE_ROWS * sizeof *sums);

    for (size_t step = 0; step < steps; step++) {
        size_t columns = least(plan->step_columns, work->columns - step * plan->step_columns);
        plan->unpack(work, step, rows, panel);
        for (size_t vector = 0, taken; vector < vectors; vector += taken) {
            bool is_wide = vectors - vector >= WIDE_VECTORS;
            taken = is_wide ? WIDE_VECTORS : 1;
            size_t rows_a_call = is_wide ? plan->wide_rows : NARROW_ROWS;
            size_t at = step * work->input_stride + vector * plan->block_bytes;
            size_t next = vector + taken < vectors ? at + taken * plan->block_bytes
                                                   : (step + 1) % steps * work->input_stride;
            stream next_input =
                stream_of(work->input, next, is_wide * taken * plan->block_bytes, rows / rows_a_call);
            for (size_t row = 0; row < rows; row += rows_a_call) {
                fetch_share(&next_input);
                if (next_tile.done < 2 * tile_bytes)
                    fetch_share(&next_tile);
                (is_wide ? plan->wide : plan->narrow)(panel + row * plan->panel_row_bytes, work->input + at,
                                                      columns, sums + vector * TILE_ROWS + row);
            }
        }
    }
}

static void wide_floats(const void *panel, const void *input, size_t columns, vfloat *sums) {
    multiply_floats_tile(FLOAT_WIDE_ROWS, WIDE_VECTORS, panel, input, columns, sums);
}

static void narrow_floats(const void *panel, const void *input, size_t columns, vfloat *sums) {
    multiply_floats_tile(NARROW_ROWS, 1, panel, input, columns, sums);
}

#define DEFINE_GEMM(name, ...)                                                                               \
    static void gemm_##name(const product *work, float *sums, void *scratch) {                               \
        static const gemm_plan plan = {__VA_ARGS__};                                                         \
        multiply(&plan, work, (vfloat *)sums, scratch);                                                      \
    }

#define DEFINE_FLOAT(NAME, name, weights)                                                                    \
    static void unpack_##name(const product *work, size_t step, size_t rows, void *panel) {                  \
        const product local = *work;                                                                         \
        unpack_floats(decode_##name, sizeof(block_##name), &local, step, rows, panel);                       \
    }                                                                                                        \
    DEFINE_GEMM(name, FLOAT_COLUMNS, FLOAT_COLUMNS * sizeof(block_##name), sizeof(float_panel_row),          \
                sizeof(float_gemm_block), FLOAT_WIDE_ROWS, unpack_##name, wide_floats, narrow_floats)

/* The compiler merges the micro-kernels of formats that have the same form. */
#define DEFINE_MICRO_KERNEL(shape, rows, vectors, name, weights)                                             \
    static void shape##_##name(const void *panel, const void *input, size_t columns, vfloat *sums) {         \
        multiply_bytes_tile(form_of(&decoder_##name, weights), decoder_##name.group / 16, rows, vectors,     \
                            panel, input, columns, sums);                                                    \
    }

#define DEFINE_QUANTIZED(NAME, name, weights)                                                                \
    static void unpack_##name(const product *work, size_t step, size_t rows, void *panel) {                  \
        const product local = *work;                                                                         \
        unpack_superblocks(&decoder_##name, form_of(&decoder_##name, weights),                               \
                           SUPERBLOCK_BYTES(name, weights), &local, step, rows, panel);                      \
    }                                                                                                        \
    DEFINE_MICRO_KERNEL(wide, WIDE_ROWS, WIDE_VECTORS, name, weights)                                        \
    DEFINE_MICRO_KERNEL(narrow, NARROW_ROWS, 1, name, weights)                                               \
    DEFINE_GEMM(name, SUPERBLOCK, SUPERBLOCK_BYTES(name, weights), sizeof(panel_row), sizeof(gemm_block),    \
                WIDE_ROWS, unpack_##name, wide_##name, narrow_##name)

FLOAT_FORMATS(DEFINE_FLOAT)
QUANTIZED_FORMATS(DEFINE_QUANTIZED)

#define INPUT_FOR(weights)                                                                                   \
    ((weights) == 1 ? INPUT_GEMM_FLOATS : (weights) < SUPERBLOCK ? INPUT_GEMM_FINE_BYTES : INPUT_GEMM_BYTES)
#define ROW(NAME, name, weights) [MXN_FORMAT_##NAME] = {INPUT_FOR(weights), gemm_##name},
const matrix_kernel FOR_THIS_SET(gemm)[FORMAT_ID_LIMIT] = {ALL_FORMATS(ROW)};
