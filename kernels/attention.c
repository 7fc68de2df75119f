/* Attention on one block of the KV cache, with a running softmax. Keys are stored by dimension and values by
 * position, so both products broadcast a float and need no sum across lanes. */
#include <math.h>

#include "kernels/template.h"

enum { MOST_ROWS = 6, VECTORS = REGISTERS / 8, CHUNK = VECTORS * LANES, HALF = sizeof(uint16_t) };

/* A score may pass the top by this much before the sums are scaled down, which then seldom happens. */
#define HEADROOM 8.0F
/* Weights below 2^-this are zero, which keeps slow subnormals out of the sums. */
#define NEGLIGIBLE 60.0F

static size_t keys_offset(size_t head_size) {
    return kv_block_bytes(head_size) / 2;
}

void FOR_THIS_SET(store_kv)(void *block, size_t slot, const float *key, const float *value,
                            size_t head_size) {
    if (slot == 0)
        memset(block, 0, kv_block_bytes(head_size));
    uint16_t *values = (uint16_t *)block + slot * head_size;
    uint16_t *keys = (uint16_t *)block + keys_offset(head_size) / HALF + slot;
    for (size_t i = 0; i < head_size; i += LANES) {
        size_t count = least(LANES, head_size - i);
        uint16_t key_halves[LANES], value_halves[LANES];
        store_halves(key_halves, load_some(key + i, count));
        store_halves(value_halves, load_some(value + i, count));
        for (size_t lane = 0; lane < count; lane++) {
            keys[(i + lane) * KV_BLOCK_TOKENS] = key_halves[lane];
            values[i + lane] = value_halves[lane];
        }
    }
}

/* sums[row] += the sum over `count` lines of factors[row][line] * a chunk of that line. */
INLINE void add_lines(size_t rows, const float *const *factors, const uint8_t *lines, size_t stride,
                      size_t count, uintptr_t ahead, vfloat sums[MOST_ROWS][VECTORS]) {
    ROLLED
    for (size_t line = 0; line < count; line++, lines += stride) {
        vfloat chunk[VECTORS];
        UP_TO (v, VECTORS)
            chunk[v] = load_halves(lines + v * LANES * HALF);
        UP_TO (part, (CHUNK * HALF + LINE_BYTES - 1) / LINE_BYTES)
            prefetch_to_l2((uintptr_t)lines + ahead + part * LINE_BYTES);
        UP_TO (r, rows)
            UP_TO (v, VECTORS)
                sums[r][v] = multiply_add(splat_float(factors[r][line]), chunk[v], sums[r][v]);
    }
}

INLINE vfloat weight_of(vfloat below_top) {
    return select_below(below_top, splat_float(-NEGLIGIBLE), splat_float(0), power_of_two(below_top));
}

static void raise_top(attention_row *row, float top, size_t head_size) {
    vfloat factor = weight_of(splat_float(row->top - top));
    store_float(row->weights, load_float(row->weights) * factor);
    for (size_t i = 0; i < head_size; i += LANES)
        store_float(row->values + i, load_float(row->values + i) * factor);
    row->top = top;
}

/* Turns a row's scores into weights. */
INLINE void weigh(attention_row *row, size_t position, size_t head_size, float scores[KV_BLOCK_TOKENS]) {
    for (size_t unseen = row->end - position; unseen < KV_BLOCK_TOKENS; unseen++)
        scores[unseen] = -INFINITY;
    vfloat top = load_float(scores);
    for (size_t i = LANES; i < KV_BLOCK_TOKENS; i += LANES)
        top = max_float(top, load_float(scores + i));
    if (any_above(top, row->top + HEADROOM))
        raise_top(row, max_lanes(top), head_size);
    vfloat total = load_float(row->weights), row_top = splat_float(row->top);
    UNROLLED_BY(4)
    for (size_t i = 0; i < KV_BLOCK_TOKENS; i += LANES) {
        vfloat weights = weight_of(load_float(scores + i) - row_top);
        store_float(scores + i, weights);
        total += weights;
    }
    store_float(row->weights, total);
}

INLINE void attend_rows(attention_row *row, size_t rows, const uint8_t *block, size_t position,
                        size_t head_size, uintptr_t ahead) {
    _Alignas(LINE_BYTES) float scores[MOST_ROWS][KV_BLOCK_TOKENS];
    size_t seen = least(KV_BLOCK_TOKENS, row[rows - 1].end - position);
    const float *factors[MOST_ROWS];
    vfloat sums[MOST_ROWS][VECTORS];

    UP_TO (r, rows)
        factors[r] = row[r].query;
    for (size_t first = 0; first < seen; first += CHUNK) {
        UP_TO (r, rows)
            UP_TO (v, VECTORS)
                sums[r][v] = splat_float(0);
        add_lines(rows, factors, block + keys_offset(head_size) + first * HALF,
                  (size_t)KV_BLOCK_TOKENS * HALF, head_size, ahead, sums);
        UP_TO (r, rows)
            UP_TO (v, VECTORS)
                store_float(scores[r] + first + v * LANES, sums[r][v]);
    }
    ROLLED
    for (size_t r = 0; r < rows; r++)
        weigh(row + r, position, head_size, scores[r]);

    /* A ragged last chunk reads on into the block and writes to the padding. */
    UP_TO (r, rows)
        factors[r] = scores[r];
    for (size_t first = 0; first < head_size; first += CHUNK) {
        UP_TO (r, rows)
            UP_TO (v, VECTORS)
                sums[r][v] = load_float(row[r].values + first + v * LANES);
        add_lines(rows, factors, block + first * HALF, head_size * HALF, seen, ahead, sums);
        UP_TO (r, rows)
            UP_TO (v, VECTORS)
                store_float(row[r].values + first + v * LANES, sums[r][v]);
    }
}

void FOR_THIS_SET(attend)(attention_row *rows, size_t count, const void *block, size_t position,
                          size_t head_size, const void *next) {
    uintptr_t ahead = next ? (uintptr_t)next - (uintptr_t)block : 0;
    for (size_t done = 0, taken; done < count; done += taken, ahead = 0) {
        size_t left = count - done;
        if (left >= MOST_ROWS && left != 8)
            attend_rows(rows + done, taken = MOST_ROWS, block, position, head_size, ahead);
        else if (left >= 4)
            attend_rows(rows + done, taken = 4, block, position, head_size, ahead);
        else if (left >= 2)
            attend_rows(rows + done, taken = 2, block, position, head_size, ahead);
        else
            attend_rows(rows + done, taken = 1, block, position, head_size, ahead);
    }
}
