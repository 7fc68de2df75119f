/* Reads the keys under an architecture's name, such as "llama.block_count". A failure goes to the builder,
 * and the reader then returns a value that is safe to compute with. */
#pragma once

#include "lib/graph/builder.h"

typedef struct {
    builder *builder;
    const char *architecture;
} metadata;

/* The fallback of a key that must be there. */
#define NO_DEFAULT (-1)

/* NULL if the file has no such key. */
const gguf_key *mxi_find_key(const metadata *m, const char *name);

/* A positive integer. An array, which has a value for each layer, must hold the same one throughout. */
size_t mxi_size_key(const metadata *m, const char *name, int64_t fallback);

/* The same, but a stored 0 also gives the fallback. */
size_t mxi_optional_size_key(const metadata *m, const char *name, size_t fallback);

/* A number from 0 up to the largest float. */
double mxi_number_key(const metadata *m, const char *name, double fallback);

text_view mxi_text_key(const metadata *m, const char *name, const char *fallback);
