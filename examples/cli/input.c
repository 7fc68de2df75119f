/* Reading text, tokens and models. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

enum { PROGRESS_MICROSECONDS = 250000 };

void append_bytes(byte_list *list, const char *bytes, size_t length) {
    list->bytes = allocated(realloc(list->bytes, list->length + length + 1));
    memcpy(list->bytes + list->length, bytes, length);
    list->length += length;
}

void append_stdin(byte_list *list) {
    char chunk[1 << 16];
    do {
        append_bytes(list, chunk, fread(chunk, 1, sizeof chunk, stdin));
        if (ferror(stdin))
            fail(EXIT_FAILURE, "cannot read stdin: %s", strerror(errno));
    } while (!feof(stdin));
}

void append_tokens(token_list *list, const mxn_tokenizer *tokenizer, const char *text, size_t length,
                   uint32_t flags) {
    size_t count = length + 2; /* nearly always enough: a token a byte, BOS and a leading space */
    mxn_status status;
    do {
        list->ids = allocated(realloc(list->ids, (list->count + count) * sizeof *list->ids));
        status =
            mxn_tokenize(tokenizer, text, length, flags, list->ids + list->count, count, &count, &failure);
    } while (status == MXN_ERROR_TOO_SMALL);
    check(status);
    list->count += count;
}

mxn_model *open_model(const arguments *given) {
    mxn_model *model;
    show_progress("Loading the model");
    check(mxn_model_open(given->values[FLAG_MODEL], given->options, &model, &failure));
    clear_progress();
    return model;
}

void read_tokens(mxn_engine *engine, mxn_context *context, const mxn_token *tokens, size_t count) {
    if (count == 0)
        return;
    check(mxn_context_submit(context, tokens, count, 0, &failure));
    for (size_t busy = 1, step = 0; busy; step++) {
        if (step > 0)
            show_progress("%c Read %zu of %zu tokens", "|/-\\"[step % 4],
                          count - (size_t)mxn_context_get(context, MXN_CONTEXT_QUEUED), count);
        check(mxn_engine_run(engine, PROGRESS_MICROSECONDS, &busy, &failure));
    }
    clear_progress();
    /* A failure that concerns only this context is reported with its logits. */
    const float *logits;
    check(mxn_context_logits(context, &logits, NULL, &failure));
}
