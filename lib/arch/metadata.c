#include "lib/arch/metadata.h"

#include <float.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    char text[96];
} key_name;

static key_name full_name(const metadata *m, const char *name) {
    key_name full;
    snprintf(full.text, sizeof full.text, "%s.%s", m->architecture, name);
    return full;
}

const gguf_key *mxi_find_key(const metadata *m, const char *name) {
    key_name full = full_name(m, name);
    return mxi_gguf_key(m->builder->gguf, full.text);
}

static mxn_status read_same_for_all_layers(const gguf_key *key, int64_t *value, mxn_error *error) {
    if (key->count == 0 || !mxi_key_int(key, 0, value) || *value < 0 || *value > INT32_MAX)
        return FAIL(error, MXN_ERROR_MALFORMED, "key \"%.*s\" must be an integer from 0 to %d",
                    QUOTED(key->name), INT32_MAX);
    for (size_t layer = 1; layer < key->count; layer++) {
        int64_t other;
        if (!mxi_key_int(key, layer, &other) || other != *value)
            return FAIL(error, MXN_ERROR_UNSUPPORTED,
                        "key \"%.*s\" differs between layers 0 and %zu, and layers of different sizes are "
                        "not supported",
                        QUOTED(key->name), layer);
    }
    return MXN_OK;
}

size_t mxi_optional_size_key(const metadata *m, const char *name, size_t fallback) {
    builder *b = m->builder;
    const gguf_key *key = mxi_find_key(m, name);
    int64_t value = 0;
    if (key)
        BUILD_TRY(b, read_same_for_all_layers(key, &value, b->error));
    return b->status == MXN_OK && value > 0 ? (size_t)value : fallback;
}

size_t mxi_size_key(const metadata *m, const char *name, int64_t fallback) {
    bool is_there = mxi_find_key(m, name) != NULL;
    size_t value = mxi_optional_size_key(m, name, is_there || fallback == NO_DEFAULT ? 0 : (size_t)fallback);
    if (value == 0)
        BUILD_FAIL(m->builder, MXN_ERROR_MALFORMED, "key \"%s.%s\" is %s", m->architecture, name,
                   is_there ? "0" : "missing");
    return value > 0 ? value : 1;
}

double mxi_number_key(const metadata *m, const char *name, double fallback) {
    builder *b = m->builder;
    key_name full = full_name(m, name);
    key_presence presence = fallback == NO_DEFAULT ? KEY_REQUIRED : KEY_OPTIONAL;
    double value = fallback;
    BUILD_TRY(b, mxi_read_float(b->gguf, full.text, presence, &value, b->error));
    if (value < 0 || value > FLT_MAX)
        BUILD_FAIL(b, MXN_ERROR_MALFORMED, "key \"%s\" is negative or too large", full.text);
    return b->status != MXN_OK ? 1 : value;
}

text_view mxi_text_key(const metadata *m, const char *name, const char *fallback) {
    builder *b = m->builder;
    key_name full = full_name(m, name);
    text_view value = {fallback, strlen(fallback)};
    BUILD_TRY(b, mxi_read_text(b->gguf, full.text, KEY_OPTIONAL, &value, b->error));
    return value;
}
