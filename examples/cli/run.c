#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

static bool contains(const char *text, size_t length, const char *part) {
    return memmem(text, length, part, strlen(part)) != NULL;
}

/* Whether the prompt goes into a ChatML turn. Another template would get wrong answers, so it is refused. */
static bool wants_chatml(const mxn_gguf *gguf) {
    static const char name[] = "tokenizer.chat_template";
    const char *template;
    size_t key, length = 0;
    if (mxn_gguf_find_key(gguf, name, strlen(name), &key, NULL) == MXN_OK)
        check(mxn_gguf_text(gguf, key, 0, &template, &length, &failure));
    if (length == 0)
        return false;
    if (!contains(template, length, "<|im_start|>") || !contains(template, length, "<|im_end|>") ||
        contains(template, length, "<|im_sep|>"))
        fail(EXIT_FAILURE, "this model's chat template is not ChatML, the only one supported. Use --raw to "
                           "continue plain text, or --raw --special to write the model's markup yourself");
    return true;
}

static token_list make_prompt(const mxn_model *model, const arguments *given) {
    static const char start[] = "<|im_start|>", role[] = "user\n",
                      end[] = "<|im_end|>\n<|im_start|>assistant\n";
    const mxn_tokenizer *tokenizer = mxn_model_tokenizer(model);
    bool is_chat = !given->values[FLAG_RAW] && wants_chatml(mxn_model_gguf(model));
    uint32_t flags = given->values[FLAG_SPECIAL] ? MXN_TEXT_SPECIAL : 0;

    byte_list text = {0};
    if (strcmp(given->operand, "-") == 0)
        append_stdin(&text);
    else
        append_bytes(&text, given->operand, strlen(given->operand));

    /* Also for a chat, so that an error counts bytes from the start of what the user wrote. */
    token_list tokens = {0};
    append_tokens(&tokens, tokenizer, text.bytes, text.length, flags | MXN_TEXT_ADD_BOS);
    if (is_chat) {
        /* The role and the message are one stretch of text: a token may span the two. */
        byte_list turn = {0};
        append_bytes(&turn, role, strlen(role));
        append_bytes(&turn, text.bytes, text.length);
        tokens.count = 0;
        append_tokens(&tokens, tokenizer, start, strlen(start), MXN_TEXT_SPECIAL | MXN_TEXT_ADD_BOS);
        append_tokens(&tokens, tokenizer, turn.bytes, turn.length, flags);
        append_tokens(&tokens, tokenizer, end, strlen(end), MXN_TEXT_SPECIAL);
        free(turn.bytes);
    }
    free(text.bytes);
    return tokens;
}

static int32_t print_text(void *is_mid_line, const char *text, size_t length) {
    if (length > 0)
        *(bool *)is_mid_line = text[length - 1] != '\n';
    return fwrite(text, 1, length, stdout) != length || fflush(stdout) != 0;
}

static void run(const arguments *given) {
    mxn_model *model = open_model(given);
    mxn_engine *engine;
    mxn_context *context;
    check(mxn_engine_create(given->options, &engine, &failure));
    check(mxn_context_create(model, engine, given->options, &context, &failure));
    token_list prompt = make_prompt(model, given);
    read_tokens(engine, context, prompt.ids, prompt.count);

    bool is_mid_line = false;
    mxn_status status = mxn_generate(context, "", 0, print_text, &is_mid_line, &failure);
    if (is_mid_line)
        putchar('\n');
    flush_output();
    check(status);
    if (mxn_context_get(context, MXN_CONTEXT_STOP_REASON) == MXN_STOP_CONTEXT_FULL)
        fprintf(stderr, "matricxon: stopped because the context is full at %" PRId64 " tokens; see -c\n",
                mxn_context_get(context, MXN_CONTEXT_CAPACITY));

    free(prompt.ids);
    mxn_context_free(context);
    mxn_engine_free(engine);
    mxn_model_free(model);
}

const command run_command = {
    .name = "run",
    .summary = "Answer a prompt, or continue a text.",
    .operand = "PROMPT",
    .details =
        "A model with a ChatML template gets PROMPT as one user turn. One with no template continues it.\n"
        "A PROMPT of - is read from stdin.\n",
    .flags = {FLAG_MODEL, FLAG_RAW, FLAG_SPECIAL, FLAG_MAX_TOKENS, FLAG_CONTEXT, FLAG_THREADS, FLAG_SEED,
              FLAG_TEMPERATURE, FLAG_TOP_K, FLAG_TOP_P, FLAG_MIN_P, FLAG_REPEAT_PENALTY,
              FLAG_FREQUENCY_PENALTY, FLAG_PRESENCE_PENALTY, FLAG_PENALTY_TOKENS, FLAG_BATCH, FLAG_WEIGHTS,
              FLAG_ISA, FLAG_HELP},
    .run = run,
};
