/* Checks the KV cache's layout and the running softmax against plain loops in double precision. */
#include <stdlib.h>
#include <string.h>

#include "reference/floats.h"
#include "tests/unit/kernels/each_set.h"

enum { MOST_ROWS = 13, MOST_HEAD = 256, BLOCKS = 3, POSITIONS = BLOCKS * KV_BLOCK_TOKENS - 5, DIRT = 0xFF };

static const size_t head_sizes[] = {2, 24, 64, 80, 128, MOST_HEAD};

/* Dimension 0 adds `start + slope * position` to every score. */
typedef struct {
    float start, slope, query_size;
} score_shape;

typedef struct {
    const kernel_set *set;
    size_t head_size;
    float keys[POSITIONS][MOST_HEAD], values[POSITIONS][MOST_HEAD]; /* as the cache rounds them */
    float queries[MOST_ROWS][MOST_HEAD];
    void *blocks[BLOCKS]; /* each allocated alone, so a sanitizer sees any overrun */
} problem;

typedef struct {
    float weights[MAX_LANES], top;
    float values[MOST_HEAD];
} result;

static problem *make_problem(const kernel_set *set, size_t head_size, score_shape shape, uint64_t *seed) {
    problem *p = malloc(sizeof *p);
    p->set = set;
    p->head_size = head_size;
    for (size_t b = 0; b < BLOCKS; b++)
        p->blocks[b] = memset(aligned_alloc(64, kv_block_bytes(head_size)), DIRT, kv_block_bytes(head_size));
    for (size_t at = 0; at < POSITIONS; at++) {
        float *key = p->keys[at], *value = p->values[at];
        fill_randomly(key, head_size, 1, seed);
        fill_randomly(value, head_size, 1, seed);
        key[0] = shape.start + shape.slope * (float)at;
        set->store_kv(p->blocks[at / KV_BLOCK_TOKENS], at % KV_BLOCK_TOKENS, key, value, head_size);
        for (size_t i = 0; i < head_size; i++) {
            key[i] = half_to_float(float_to_half(key[i]));
            value[i] = half_to_float(float_to_half(value[i]));
        }
    }
    for (size_t r = 0; r < MOST_ROWS; r++) {
        fill_randomly(p->queries[r], head_size, shape.query_size, seed);
        p->queries[r][0] = 1;
    }
    return p;
}

static void free_problem(problem *p) {
    for (size_t b = 0; b < BLOCKS; b++)
        free(p->blocks[b]);
    free(p);
}

/* Rising, and often equal or on either side of a block's edge. */
static void choose_ends(size_t *ends, size_t count, uint64_t *seed) {
    static const size_t starts[] = {1, 15, 60, 64, 125, POSITIONS - 3}, steps[] = {0, 1, 1, 1, 2, 19};
    ends[0] = starts[random_below(seed, COUNT_OF(starts))];
    for (size_t r = 1; r < count; r++)
        ends[r] = min_size(POSITIONS, ends[r - 1] + steps[random_below(seed, COUNT_OF(steps))]);
}

/* Takes the rows from `first` up to `end`. */
static void attend(const problem *p, const size_t *ends, size_t first, size_t end, result *results) {
    size_t padded = round_up(p->head_size, ATTENTION_PADDING);
    _Alignas(64) float values[MOST_ROWS][MOST_HEAD + ATTENTION_PADDING] = {0};
    attention_row rows[MOST_ROWS];
    for (size_t r = first; r < end; r++)
        rows[r] =
            (attention_row){.query = p->queries[r], .values = values[r], .end = ends[r], .top = -INFINITY};
    for (size_t b = 0, r = first; b * KV_BLOCK_TOKENS < ends[end - 1]; b++) {
        while (ends[r] <= b * KV_BLOCK_TOKENS)
            r++;
        p->set->attend(rows + r, end - r, p->blocks[b], b * KV_BLOCK_TOKENS, p->head_size,
                       b + 1 < BLOCKS ? p->blocks[b + 1] : NULL);
    }
    for (size_t r = first; r < end; r++) {
        for (size_t i = padded; i < COUNT_OF(values[r]); i++)
            assert_true(values[r][i] == 0);
        results[r] = (result){.top = rows[r].top};
        memcpy(results[r].weights, rows[r].weights, sizeof rows[r].weights);
        memcpy(results[r].values, values[r], p->head_size * sizeof(float));
    }
}

static void check_row(const problem *p, const float *query, size_t end, const result *found) {
    double scores[POSITIONS], top = -INFINITY, largest_sum = 0;
    for (size_t at = 0; at < end; at++) {
        double score = 0, sum = 0;
        for (size_t i = 0; i < p->head_size; i++) {
            score += (double)query[i] * p->keys[at][i];
            sum = fmax(sum, fabs(score));
        }
        scores[at] = score;
        top = fmax(top, score);
        largest_sum = fmax(largest_sum, sum);
    }
    double total = 0, values[MOST_HEAD] = {0}, found_total = 0;
    for (size_t at = 0; at < end; at++) {
        double weight = exp2(scores[at] - top);
        total += weight;
        for (size_t i = 0; i < p->head_size; i++)
            values[i] += weight * p->values[at][i];
    }
    for (size_t lane = 0; lane < MAX_LANES; lane++)
        found_total += found->weights[lane];
    /* Each addition rounds a score, and a score's error is its weight's relative error. */
    double bound = 2e-6 + 0x1p-23 * largest_sum * sqrt((double)p->head_size);
    assert_within(found->top + log2(found_total), top + log2(total), bound);
    for (size_t i = 0; i < p->head_size; i++)
        assert_within(found->values[i] / found_total, values[i] / total, bound);
}

/* Each row must also have the bits that it has alone. */
static void check_shape(const kernel_set *set, score_shape shape) {
    uint64_t seed = float_to_bits(shape.start + shape.slope);
    for (size_t h = 0; h < COUNT_OF(head_sizes); h++) {
        problem *p = make_problem(set, head_sizes[h], shape, &seed);
        for (size_t count = 1; count <= MOST_ROWS; count++) {
            size_t ends[MOST_ROWS];
            result together[MOST_ROWS], alone[MOST_ROWS];
            choose_ends(ends, count, &seed);
            attend(p, ends, 0, count, together);
            for (size_t r = 0; r < count; r++) {
                check_row(p, p->queries[r], ends[r], &together[r]);
                attend(p, ends, r, r + 1, alone);
            }
            assert_memory_equal(together, alone, count * sizeof(result));
        }
        free_problem(p);
    }
}

static void ordinary_scores(void **state) {
    check_shape(*state, (score_shape){.query_size = 1});
}

/* A block's top passes the last one's by a little less than the kernel lets pass, and then by far more. */
static void rising_scores(void **state) {
    check_shape(*state, (score_shape){.slope = 0.12F, .query_size = 0.01F});
    check_shape(*state, (score_shape){.start = -300, .slope = 3, .query_size = 0.2F});
}

static void huge_scores(void **state) {
    check_shape(*state, (score_shape){.start = 60000, .slope = -600, .query_size = 0.1F});
    check_shape(*state, (score_shape){.start = -2000, .query_size = 0.5F});
}

static void the_cache_holds_rounded_halves_and_then_zeros(void **state) {
    uint64_t seed = 1;
    for (size_t h = 0; h < COUNT_OF(head_sizes); h++) {
        size_t size = head_sizes[h];
        /* Dimension 0 runs through the subnormal halves. */
        problem *p = make_problem(*state, size, (score_shape){.slope = 5e-7F}, &seed);
        for (size_t at = 0; at < BLOCKS * KV_BLOCK_TOKENS; at++) {
            const uint16_t *values = p->blocks[at / KV_BLOCK_TOKENS], *keys = values + KV_BLOCK_TOKENS * size;
            size_t slot = at % KV_BLOCK_TOKENS;
            for (size_t i = 0; i < size; i++) {
                assert_int_equal(values[slot * size + i],
                                 at < POSITIONS ? float_to_half(p->values[at][i]) : 0);
                assert_int_equal(keys[i * KV_BLOCK_TOKENS + slot],
                                 at < POSITIONS ? float_to_half(p->keys[at][i]) : 0);
            }
        }
        free_problem(p);
    }
}

int main(void) {
    struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cache_holds_rounded_halves_and_then_zeros),
        cmocka_unit_test(ordinary_scores),
        cmocka_unit_test(rising_scores),
        cmocka_unit_test(huge_scores),
    };
    return run_on_each_set(tests, COUNT_OF(tests));
}
