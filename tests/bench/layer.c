/* Times one matrix through mxn_matmul, with its weights streamed from memory.
 * BLOCKS.gguf has a tensor named after each format, whose blocks fill the matrix. */
#include <matricxon/matricxon.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/timing.h"

/* Copies of the matrix take turns, so that no cache holds the next one. */
enum { POOL_BYTES = 400 << 20, MOST_SAMPLES = 200 };
#define SECONDS_A_CELL 0.25

typedef struct {
    mxn_format format;
    size_t rows, columns, bytes, copies;
    char *pool;
} layer;

static mxn_error error;

static void check(mxn_status status) {
    if (status != MXN_OK) {
        fprintf(stderr, "layer: %s\n", error.message);
        exit(1);
    }
}

static size_t find_tensor(const mxn_gguf *file, const char *wanted, mxn_format *format) {
    for (size_t tensor = 0;; tensor++) {
        const char *name;
        size_t length;
        check(mxn_gguf_tensor(file, tensor, &name, &length, format, NULL, NULL, &error));
        if (length == strlen(wanted) && memcmp(name, wanted, length) == 0)
            return tensor;
    }
}

static void fill(layer *made, const mxn_gguf *file, const char *name) {
    const void *blocks;
    size_t size, block_weights, block_bytes;
    check(mxn_gguf_tensor_data(file, find_tensor(file, name, &made->format), &blocks, &size, &error));
    check(mxn_format_block(made->format, &block_weights, &block_bytes, &error));
    made->bytes = made->rows * made->columns / block_weights * block_bytes;
    made->copies = POOL_BYTES / made->bytes;
    for (size_t at = 0; at < POOL_BYTES; at += size)
        memcpy(made->pool + at, blocks, size < POOL_BYTES - at ? size : POOL_BYTES - at);
}

static double median_seconds(mxn_engine *engine, const layer *timed, size_t tokens) {
    float *input = malloc(tokens * timed->columns * sizeof *input);
    float *output = malloc(tokens * timed->rows * sizeof *output);
    for (size_t i = 0; i < tokens * timed->columns; i++)
        input[i] = (float)(i * 2654435761U % 2001) / 1000 - 1;
    double samples[MOST_SAMPLES], end = seconds_now() + SECONDS_A_CELL;
    size_t count = 0;
    for (; count < MOST_SAMPLES && (count < 5 || seconds_now() < end); count++) {
        double start = seconds_now();
        check(mxn_matmul(engine, timed->format, timed->pool + count % timed->copies * timed->bytes,
                         timed->bytes, timed->rows, timed->columns, input, tokens, output, &error));
        samples[count] = seconds_now() - start;
    }
    free(input);
    free(output);
    return median_of(samples, count);
}

int main(int argc, char **argv) {
    if (argc < 7) {
        fputs("usage: layer BLOCKS.gguf ROWS COLUMNS THREADS TOKENS,... FORMAT...\n", stderr);
        return 2;
    }
    mxn_gguf *file;
    mxn_options *options;
    mxn_engine *engine;
    check(mxn_gguf_open(argv[1], NULL, &file, &error));
    check(mxn_options_create(&options, &error));
    check(mxn_options_set_int(options, MXN_OPTION_THREADS, strtol(argv[4], NULL, 10), &error));
    check(mxn_engine_create(options, &engine, &error));
    layer timed = {.rows = strtoul(argv[2], NULL, 10),
                   .columns = strtoul(argv[3], NULL, 10),
                   .pool = malloc(POOL_BYTES)};
    for (int i = 6; i < argc; i++) {
        fill(&timed, file, argv[i]);
        printf("%-8s", argv[i]);
        for (char *list = argv[5]; *list; list += *list == ',') {
            size_t tokens = strtoul(list, &list, 10);
            double seconds = median_seconds(engine, &timed, tokens);
            printf(" | %zu: %6.3f ms %4.1f GB/s %4.0f G/s", tokens, seconds * 1e3,
                   (double)timed.bytes / seconds / 1e9,
                   (double)(timed.rows * timed.columns * tokens) / seconds / 1e9);
        }
        puts("");
    }
    free(timed.pool);
    mxn_engine_free(engine);
    mxn_options_free(options);
    mxn_gguf_free(file);
    return 0;
}
