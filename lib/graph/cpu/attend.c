/* Attention: one step stores keys and values, one attends, and one merges the parts of
 * tokens whose positions were shared out. Every tile works on one KV head. */
#include <math.h>
#include <string.h>

#include "lib/base/arithmetic.h"
#include "lib/graph/cpu/steps.h"

_Static_assert((int)PAGE_TOKENS == (int)KV_BLOCK_TOKENS, "a page holds one block for each KV head");

enum {
    TILE_QUERIES = 48, /* that share each read of a block */
    MAX_PARTS = 8,
    MIN_PART_PAGES = 4,
};

/* Some neighbouring rows of one segment, and the pages that they work on. */
typedef struct {
    size_t first_row, rows;
    size_t first_page, end_page;
    size_t parts;    /* into which its one token's pages are cut, or 1 */
    float *partials; /* if they are cut: for each head, a `partial` */
} piece;

typedef struct {
    float top, weight;
    float values[];
} partial;

typedef struct {
    piece *pieces;
    size_t count;
} piece_list;

typedef struct {
    piece_list stores, attends;
    size_t *merges; /* the first piece of each token that was cut */
    size_t merge_count;
    float *partials;
} attend_plan;

typedef struct {
    size_t kv_heads, group, size, padded_size, tile_tokens, partial_floats;
} head_shape;

static head_shape shape_of(const workspace *space, const attend_op *attend) {
    const layer_state *state = &space->graph->states[attend->state];
    size_t group = attend->heads / state->kv_heads;
    return (head_shape){
        .kv_heads = state->kv_heads,
        .group = group,
        .size = state->head_size,
        .padded_size = round_up(state->head_size, ATTENTION_PADDING),
        .tile_tokens = max_size(1, TILE_QUERIES / group),
        .partial_floats = state->head_size + 2,
    };
}

static void carve_shared(const workspace *space, const attend_op *attend, carver *from, attend_plan *plan) {
    size_t single_tokens = space->lists[false][METHOD_DOT].count;
    mxi_carve(from, 1, sizeof *plan);
    *plan = (attend_plan){0};
    CARVE(from, plan->stores.pieces, space->row_count);
    CARVE(from, plan->attends.pieces, space->row_count + single_tokens * MAX_PARTS);
    CARVE(from, plan->merges, single_tokens);
    CARVE(from, plan->partials,
          single_tokens * MAX_PARTS * attend->heads * shape_of(space, attend).partial_floats);
}

static attention_row *carve_own(const head_shape *shape, carver *from, float **values, float **turned) {
    size_t queries = shape->tile_tokens * shape->group;
    CARVE(from, *values, queries * shape->padded_size);
    CARVE(from, *turned, queries * shape->padded_size);
    return mxi_carve(from, queries, sizeof(attention_row));
}

static scratch_size scratch(const workspace *space, const op *current) {
    carver shared = {0}, own = {0};
    head_shape shape = shape_of(space, &current->attend);
    carve_shared(space, &current->attend, &shared, &(attend_plan){0});
    carve_own(&shape, &own, &(float *){NULL}, &(float *){NULL});
    return (scratch_size){shared.used, own.used};
}

/* A token outside a prompt has too few heads to keep many threads busy, so its pages are shared out too. The
 * cuts depend only on its position. */
static void plan_single_token(attend_plan *plan, size_t index, size_t pages, size_t partial_floats) {
    size_t part_pages = max_size(MIN_PART_PAGES, divide_up(pages, MAX_PARTS));
    size_t parts = divide_up(pages, part_pages);
    float *partials = plan->partials + plan->merge_count * MAX_PARTS * partial_floats;
    if (parts > 1)
        plan->merges[plan->merge_count++] = plan->attends.count;
    for (size_t first = 0; first < pages; first += part_pages, partials += partial_floats)
        plan->attends.pieces[plan->attends.count++] =
            (piece){index, 1, first, min_size(pages, first + part_pages), parts, partials};
}

static size_t rows_left_in_segment(const row *at) {
    return at->segment->position + at->segment->count - at->position;
}

static void plan(const workspace *space, const op *current, size_t tiles[MAX_STEPS]) {
    attend_plan *plan = (attend_plan *)space->shared_scratch;
    head_shape shape = shape_of(space, &current->attend);
    carve_shared(space, &current->attend, &(carver){space->shared_scratch, 0}, plan);
    for (size_t index = 0, rows; index < space->row_count; index += rows) {
        const row *at = &space->rows[index];
        rows = min_size(rows_left_in_segment(at), PAGE_TOKENS - at->position % PAGE_TOKENS);
        plan->stores.pieces[plan->stores.count++] = (piece){.first_row = index, .rows = rows};
    }
    for (size_t index = 0, rows; index < space->row_count; index += rows) {
        const row *at = &space->rows[index];
        bool is_wanted = at->logits || !current->outputs_only;
        rows =
            is_wanted && at->segment->is_prompt ? min_size(rows_left_in_segment(at), shape.tile_tokens) : 1;
        size_t pages = divide_up(at->position + rows, PAGE_TOKENS);
        if (is_wanted && at->segment->is_prompt)
            plan->attends.pieces[plan->attends.count++] = (piece){index, rows, 0, pages, 1, NULL};
        else if (is_wanted)
            plan_single_token(plan, index, pages, current->attend.heads * shape.partial_floats);
    }
    tiles[0] = shape.kv_heads * plan->stores.count;
    tiles[1] = shape.kv_heads * plan->attends.count;
    tiles[2] = shape.kv_heads * plan->merge_count;
}

static uint8_t *block_of(const row *at, const attend_op *attend, size_t page, size_t kv_head,
                         size_t head_size) {
    uint8_t *memory = at->segment->cache->layers[attend->state].pages[page]->memory;
    return memory + kv_head * kv_block_bytes(head_size);
}

static float *head_of(const workspace *space, value_id value, size_t index, size_t head, size_t head_size) {
    return row_of(&space->values[value], index) + head * head_size;
}

static void turn_head(const workspace *space, const attend_op *attend, size_t index, float *head, size_t size,
                      rms_norm norm, float scale) {
    const rope *encoding = &space->graph->ropes[attend->rope];
    if (norm.weights)
        space->kernels->normalize(head, norm.weights, norm.epsilon, size, head);
    space->kernels->rotate(head, size, row_of(&space->turns[attend->rope], index), encoding->pairs,
                           encoding->pairing == ROPE_ADJACENT, scale);
}

static void store(const workspace *space, const op *current, const tile *which) {
    const attend_op *attend = &current->attend;
    const piece_list *stores = &((const attend_plan *)space->shared_scratch)->stores;
    const piece *part = &stores->pieces[which->index % stores->count];
    size_t kv_head = which->index / stores->count, size = shape_of(space, attend).size;
    for (size_t index = part->first_row; index < part->first_row + part->rows; index++) {
        const row *at = &space->rows[index];
        float *key = head_of(space, attend->keys, index, kv_head, size);
        turn_head(space, attend, index, key, size, attend->key_norm, 1);
        space->kernels->store_kv(block_of(at, attend, at->position / PAGE_TOKENS, kv_head, size),
                                 at->position % PAGE_TOKENS, key,
                                 head_of(space, attend->values, index, kv_head, size), size);
    }
}

static float score_scale(const attend_op *attend, size_t position) {
    float scale = attend->scale * (float)M_LOG2E;
    if (attend->growth == 0)
        return scale;
    size_t periods = position / attend->growth_period;
    return scale * (1 + attend->growth * log1pf((float)periods));
}

static partial *partial_of(const piece *part, size_t head, const head_shape *shape) {
    return (partial *)(part->partials + head * shape->partial_floats);
}

static void scale_into(float *restrict out, const float *restrict values, float factor, size_t count) {
    for (size_t i = 0; i < count; i++)
        out[i] = values[i] * factor;
}

static void attend_piece(const workspace *space, const op *current, const tile *which) {
    const attend_op *attend = &current->attend;
    const piece_list *attends = &((const attend_plan *)space->shared_scratch)->attends;
    const piece *part = &attends->pieces[which->index % attends->count];
    const row *first = &space->rows[part->first_row];
    head_shape shape = shape_of(space, attend);
    size_t kv_head = which->index / attends->count, count = part->rows * shape.group;
    carver scratch = own_scratch_of(space, which->thread);
    float *values, *turned;
    attention_row *queries = carve_own(&shape, &scratch, &values, &turned);

    memset(values, 0, count * shape.padded_size * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        size_t token = i / shape.group, index = part->first_row + token, position = first->position + token;
        float *query = turned + i * shape.padded_size;
        memcpy(query,
               head_of(space, attend->queries, index, kv_head * shape.group + i % shape.group, shape.size),
               shape.size * sizeof *query);
        turn_head(space, attend, index, query, shape.size, attend->query_norm, score_scale(attend, position));
        queries[i] = (attention_row){
            .query = query, .values = values + i * shape.padded_size, .end = position + 1, .top = -INFINITY};
    }
    for (size_t page = part->first_page, blind = 0; page < part->end_page; page++) {
        while (queries[blind].end <= page * PAGE_TOKENS)
            blind++;
        bool is_last = page + 1 == divide_up(first->position + part->rows, PAGE_TOKENS);
        space->kernels->attend(queries + blind, count - blind,
                               block_of(first, attend, page, kv_head, shape.size), page * PAGE_TOKENS,
                               shape.size,
                               is_last ? NULL : block_of(first, attend, page + 1, kv_head, shape.size));
    }
    for (size_t i = 0; i < count; i++) {
        size_t head = kv_head * shape.group + i % shape.group;
        float weight = 0;
        for (size_t lane = 0; lane < MAX_LANES; lane++)
            weight += queries[i].weights[lane];
        float *out = head_of(space, attend->out, part->first_row + i / shape.group, head, shape.size);
        if (part->parts > 1) {
            partial *kept = partial_of(part, head, &shape);
            *kept = (partial){queries[i].top, weight};
            out = kept->values;
        }
        scale_into(out, queries[i].values, 1 / weight, shape.size);
    }
}

static void merge(const workspace *space, const op *current, const tile *which) {
    const attend_plan *plan = (const attend_plan *)space->shared_scratch;
    const piece *parts = &plan->attends.pieces[plan->merges[which->index % plan->merge_count]];
    head_shape shape = shape_of(space, &current->attend);
    size_t first_head = which->index / plan->merge_count * shape.group;
    for (size_t head = first_head; head < first_head + shape.group; head++) {
        float top = -INFINITY, weights[MAX_PARTS], total = 0;
        for (size_t i = 0; i < parts->parts; i++)
            top = fmaxf(top, partial_of(parts + i, head, &shape)->top);
        for (size_t i = 0; i < parts->parts; i++) {
            const partial *kept = partial_of(parts + i, head, &shape);
            total += weights[i] = kept->weight * exp2f(kept->top - top);
        }
        float *restrict out = head_of(space, current->attend.out, parts->first_row, head, shape.size);
        memset(out, 0, shape.size * sizeof *out);
        for (size_t i = 0; i < parts->parts; i++) {
            const float *restrict values = partial_of(parts + i, head, &shape)->values;
            for (size_t j = 0; j < shape.size; j++)
                out[j] += values[j] * (weights[i] / total);
        }
    }
}

const op_steps mxi_attend_steps = {plan, {store, attend_piece, merge}, scratch};
