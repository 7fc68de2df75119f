/* A context's bits depend on its own calls alone. */
#include "tests/unit/runtime/driving.h"

enum { GREEDY_TOKENS = 32, NEIGHBOURS = 4 };

typedef struct {
    tiny_model recipe;
    size_t prompt_tokens;
} subject;

static const subject subjects[] = {
    {{.architecture = "llama", .format = MXN_FORMAT_Q8_0}, 600},
    {{.architecture = "qwen3", .format = MXN_FORMAT_F32}, 600},
    {{.architecture = "qwen2", .format = MXN_FORMAT_Q4_0}, 130},
    {{.architecture = "mistral3", .format = MXN_FORMAT_F16}, 130},
    {{.architecture = "llama", .format = MXN_FORMAT_Q4_K, .width = 256}, 20},
};

typedef struct {
    size_t threads, batch_tokens;
    bool pauses, has_neighbours;
} conditions;

/* The contexts that share the engine. Between tiles they submit, truncate, fork and leave at random. */
typedef struct {
    mxn_model *model;
    mxn_engine *engine;
    mxn_context *contexts[NEIGHBOURS];
    uint64_t seed;
} crowd;

static void stir(crowd *others) {
    mxn_context **chosen = &others->contexts[random_below(&others->seed, NEIGHBOURS)];
    size_t action = random_below(&others->seed, 40),
           length = (size_t)mxn_context_get(*chosen, MXN_CONTEXT_TOKENS);
    if (!*chosen) {
        *chosen = new_context(others->model, others->engine, NULL);
    } else if (action == 0) {
        mxn_context_free(*chosen);
        *chosen = NULL;
    } else if (action == 1 || length > 200) {
        assert_ok(mxn_context_truncate(*chosen, random_below(&others->seed, length + 1), &error));
    } else if (action == 2) {
        mxn_context *parent = *chosen;
        *chosen = new_fork(parent, others->engine);
        mxn_context_free(parent);
    } else if (mxn_context_get(*chosen, MXN_CONTEXT_QUEUED) == 0) {
        static const size_t counts[] = {1, 1, 1, 1, 1, 3, 8, 9, 21};
        size_t count = counts[random_below(&others->seed, COUNT_OF(counts))];
        uint32_t flags = action % 4 == 0 ? MXN_EVAL_ALL_LOGITS : 0;
        assert_ok(mxn_context_submit(*chosen, passage() + action, count, flags, &error));
    }
}

static void read_under(const conditions *how, crowd *others, mxn_context *context, const mxn_token *tokens,
                       size_t count, uint32_t flags) {
    assert_ok(mxn_context_submit(context, tokens, count, flags, &error));
    while (mxn_context_get(context, MXN_CONTEXT_QUEUED) > 0) {
        if (how->has_neighbours)
            stir(others);
        assert_ok(mxn_engine_run(others->engine, how->pauses ? 0 : MXN_NO_BUDGET, NULL, &error));
    }
}

/* The logits after the prompt, after each greedy token, and at each place of two more requests. */
typedef struct {
    logit_row steps[1 + GREEDY_TOKENS], all_of_few[5], all_of_many[20];
} trace;

static void copy_rows(const mxn_context *context, logit_row *rows, size_t count) {
    const float *logits;
    size_t found;
    assert_ok(mxn_context_logits(context, &logits, &found, &error));
    assert_int_equal(found, count);
    for (size_t i = 0; i < count * TINY_ROWS; i++)
        rows[i / TINY_ROWS].values[i % TINY_ROWS] = logits[i];
}

static void record(mxn_model *model, size_t prompt_tokens, const conditions *how, trace *out) {
    crowd others = {model, new_engine(how->threads, how->batch_tokens), .seed = how->batch_tokens};
    mxn_context *context = new_context(model, others.engine, OPTIONS({"temperature", 0}));
    read_under(how, &others, context, passage(), prompt_tokens, 0);
    out->steps[0] = last_logits(context);
    for (size_t i = 1; i <= GREEDY_TOKENS; i++) {
        mxn_token token;
        assert_ok(mxn_context_sample(context, &token, &error));
        read_under(how, &others, context, &token, 1, 0);
        out->steps[i] = last_logits(context);
    }
    read_under(how, &others, context, passage(), COUNT_OF(out->all_of_few), MXN_EVAL_ALL_LOGITS);
    copy_rows(context, out->all_of_few, COUNT_OF(out->all_of_few));
    read_under(how, &others, context, passage(), COUNT_OF(out->all_of_many), MXN_EVAL_ALL_LOGITS);
    copy_rows(context, out->all_of_many, COUNT_OF(out->all_of_many));

    mxn_engine_free(others.engine);
    mxn_context_free(context);
    for (size_t i = 0; i < NEIGHBOURS; i++)
        mxn_context_free(others.contexts[i]);
}

static void check_same_bits(const conditions *variants, size_t count) {
    static trace expected, found;
    for (size_t s = 0; s < COUNT_OF(subjects); s++) {
        mxn_model *model = open_tiny_model(&subjects[s].recipe, NULL);
        record(model, subjects[s].prompt_tokens, &(conditions){.threads = 1, .batch_tokens = 512}, &expected);
        assert_false(same_bits(expected.steps[0], expected.steps[1]));
        for (size_t v = 0; v < count; v++) {
            record(model, subjects[s].prompt_tokens, &variants[v], &found);
            for (size_t i = 0; i <= GREEDY_TOKENS; i++)
                if (!same_bits(expected.steps[i], found.steps[i]))
                    fail_msg("subject %zu differs under variant %zu at step %zu", s, v, i);
            assert_memory_equal(&expected, &found, sizeof found);
        }
        mxn_model_free(model);
    }
}

static void threads_and_batches_change_no_bit(void **state) {
    (void)state;
    static const conditions variants[] = {
        {2, 512, false, false}, {3, 512, false, false}, {1, 1, false, false},
        {2, 7, false, false},   {3, 100, false, false}, {1, 4096, false, false},
    };
    check_same_bits(variants, COUNT_OF(variants));
}

static void pauses_change_no_bit(void **state) {
    (void)state;
    static const conditions variants[] = {{1, 512, true, false}, {3, 64, true, false}};
    check_same_bits(variants, COUNT_OF(variants));
}

static void neighbours_change_no_bit(void **state) {
    (void)state;
    static const conditions variants[] = {{2, 512, false, true}, {1, 512, true, true}, {2, 30, true, true}};
    check_same_bits(variants, COUNT_OF(variants));
}

typedef enum { FREE_IT, TRUNCATE_IT, FORK_IT } disturbance;

/* Returns false once the pass was over before the disturbance. */
static bool disturb_after(mxn_model *model, size_t tiles, disturbance what, const logit_row expected[3]) {
    mxn_engine *engine = new_engine(1, 512);
    mxn_context *bystander = new_context(model, engine, NULL), *victim = new_context(model, engine, NULL);
    read_passage(victim, 0, 40);
    submit_passage(victim, 40, 30);
    submit_passage(bystander, 100, 12);
    bool is_paused = run_tiles(engine, tiles) > 0;
    mxn_context *fork = is_paused && what == FORK_IT ? new_fork(victim, engine) : NULL;
    if (what == FREE_IT) {
        mxn_context_free(victim);
        victim = NULL;
    } else if (what == TRUNCATE_IT) {
        assert_ok(mxn_context_truncate(victim, 0, &error));
        submit_passage(victim, 0, 70);
    } else if (fork) {
        assert_int_equal(mxn_context_get(fork, MXN_CONTEXT_TOKENS), 40);
        submit_passage(fork, 40, 15);
    }
    run_to_end(engine);
    assert_true(same_bits(last_logits(bystander), expected[0]));
    assert_true(!victim || same_bits(last_logits(victim), expected[1]));
    assert_true(!fork || same_bits(last_logits(fork), expected[2]));
    mxn_context_free(fork);
    mxn_context_free(victim);
    mxn_context_free(bystander);
    mxn_engine_free(engine);
    return is_paused;
}

static void a_context_can_leave_after_any_tile(void **state) {
    (void)state;
    mxn_model *model = open_tiny_model(&(tiny_model){.format = MXN_FORMAT_Q8_0}, NULL);
    logit_row expected[] = {logits_alone(model, 100, 12), logits_alone(model, 0, 70),
                            logits_alone(model, 0, 55)};
    for (disturbance what = FREE_IT; what <= FORK_IT; what++) {
        size_t tiles = 1;
        while (disturb_after(model, tiles, what, expected))
            tiles++;
        assert_true(tiles > 5 * TINY_LAYERS);
    }
    mxn_model_free(model);
}

static void a_few_tokens_at_once_equal_one_at_a_time(void **state) {
    (void)state;
    for (size_t s = 0; s < COUNT_OF(subjects); s++) {
        mxn_model *model = open_tiny_model(&subjects[s].recipe, NULL);
        mxn_context *together = new_context(model, NULL, NULL);
        read_passage(together, 0, 60);
        mxn_context *apart = new_fork(together, NULL);
        logit_row rows[8];
        assert_ok(mxn_context_eval(together, passage() + 60, COUNT_OF(rows), MXN_EVAL_ALL_LOGITS, &error));
        copy_rows(together, rows, COUNT_OF(rows));
        for (size_t i = 0; i < COUNT_OF(rows); i++) {
            read_passage(apart, 60 + i, 1);
            assert_true(same_bits(last_logits(apart), rows[i]));
        }
        mxn_context_free(together);
        mxn_context_free(apart);
        mxn_model_free(model);
    }
}

/* docs/api.md states this bound. */
static void a_prompt_in_single_tokens_differs_only_by_rounding(void **state) {
    (void)state;
    for (size_t s = 0; s < COUNT_OF(subjects); s++) {
        mxn_model *model = open_tiny_model(&subjects[s].recipe, NULL);
        mxn_context *context = new_context(model, NULL, OPTIONS({"threads", 1}));
        for (size_t i = 0; i < 100; i++)
            read_passage(context, i, 1);
        logit_row whole = logits_alone(model, 0, 100), split = last_logits(context);
        bool is_float = subjects[s].recipe.format <= MXN_FORMAT_F16;
        assert_true(relative_distance(whole, split) < (is_float ? 0.002 : 0.05));
        mxn_context_free(context);
        mxn_model_free(model);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_and_batches_change_no_bit),
        cmocka_unit_test(pauses_change_no_bit),
        cmocka_unit_test(neighbours_change_no_bit),
        cmocka_unit_test(a_context_can_leave_after_any_tile),
        cmocka_unit_test(a_few_tokens_at_once_equal_one_at_a_time),
        cmocka_unit_test(a_prompt_in_single_tokens_differs_only_by_rounding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
