/* Reading the keys of an open file. */
#include "lib/base/error.h"
#include "lib/gguf/handle.h"
#include "lib/gguf/values.h"

static const gguf_header *metadata_of(const mxn_gguf *gguf) {
    return &gguf->parts[0].header;
}

const gguf_key *mxi_gguf_key(const mxn_gguf *gguf, const char *name) {
    return mxi_header_key(metadata_of(gguf), name);
}

const gguf_key *mxi_gguf_keys(const mxn_gguf *gguf) {
    return metadata_of(gguf)->keys;
}

static mxn_status look_up(const mxn_gguf *gguf, const char *name, key_presence presence, const gguf_key **key,
                          mxn_error *error) {
    *key = mxi_gguf_key(gguf, name);
    if (!*key && presence == KEY_REQUIRED)
        return FAIL(error, MXN_ERROR_MALFORMED, "key \"%s\" is missing", name);
    return MXN_OK;
}

mxn_status mxi_read_int(const mxn_gguf *gguf, const char *name, key_presence presence, int64_t lowest,
                        int64_t highest, int64_t *value, mxn_error *error) {
    const gguf_key *key;
    TRY(look_up(gguf, name, presence, &key, error));
    return mxi_single_int(key, lowest, highest, value, error);
}

mxn_status mxi_read_float(const mxn_gguf *gguf, const char *name, key_presence presence, double *value,
                          mxn_error *error) {
    const gguf_key *key;
    TRY(look_up(gguf, name, presence, &key, error));
    return mxi_single_float(key, value, error);
}

mxn_status mxi_read_text(const mxn_gguf *gguf, const char *name, key_presence presence, text_view *value,
                         mxn_error *error) {
    const gguf_key *key;
    TRY(look_up(gguf, name, presence, &key, error));
    return mxi_single_text(key, value, error);
}

size_t mxn_gguf_key_count(const mxn_gguf *gguf) {
    return gguf ? metadata_of(gguf)->key_count : 0;
}

mxn_status mxn_gguf_find_key(const mxn_gguf *gguf, const char *name, size_t name_length, size_t *key,
                             mxn_error *error) {
    REQUIRE(gguf, error);
    REQUIRE(name, error);
    REQUIRE(key, error);
    text_view wanted = {name, name_length};
    const gguf_key *found = mxi_find_name(&metadata_of(gguf)->key_names, wanted);
    if (!found)
        return FAIL(error, MXN_ERROR_NOT_FOUND, "there is no key \"%.*s\"", QUOTED(wanted));
    *key = (size_t)(found - mxi_gguf_keys(gguf));
    return MXN_OK;
}

static mxn_status key_at(const mxn_gguf *gguf, size_t index, const gguf_key **key, mxn_error *error) {
    REQUIRE(gguf, error);
    size_t count = mxn_gguf_key_count(gguf);
    if (index >= count)
        return FAIL(error, MXN_ERROR_ARGUMENT, "there is no key %zu: the file has %zu", index, count);
    *key = &mxi_gguf_keys(gguf)[index];
    return MXN_OK;
}

static mxn_status key_with_element(const mxn_gguf *gguf, size_t index, size_t element, const gguf_key **key,
                                   mxn_error *error) {
    TRY(key_at(gguf, index, key, error));
    if (element >= (*key)->count)
        return FAIL(error, MXN_ERROR_ARGUMENT, "there is no element %zu: key \"%.*s\" has %zu", element,
                    QUOTED((*key)->name), (*key)->count);
    return MXN_OK;
}

mxn_status mxn_gguf_key(const mxn_gguf *gguf, size_t key, const char **name, size_t *name_length,
                        int32_t *type, int32_t *is_array, size_t *count, mxn_error *error) {
    const gguf_key *found;
    TRY(key_at(gguf, key, &found, error));
    if (name)
        *name = found->name.bytes;
    if (name_length)
        *name_length = found->name.length;
    if (type)
        *type = found->type;
    if (is_array)
        *is_array = found->is_array;
    if (count)
        *count = found->count;
    return MXN_OK;
}

mxn_status mxn_gguf_int(const mxn_gguf *gguf, size_t key, size_t element, int64_t *value, mxn_error *error) {
    const gguf_key *found;
    REQUIRE(value, error);
    TRY(key_with_element(gguf, key, element, &found, error));
    if (!mxi_key_int(found, element, value))
        return mxi_wrong_type(found, "an integer", MXN_ERROR_ARGUMENT, error);
    return MXN_OK;
}

mxn_status mxn_gguf_float(const mxn_gguf *gguf, size_t key, size_t element, double *value, mxn_error *error) {
    const gguf_key *found;
    REQUIRE(value, error);
    TRY(key_with_element(gguf, key, element, &found, error));
    if (!mxi_key_float(found, element, value))
        return mxi_wrong_type(found, "a number", MXN_ERROR_ARGUMENT, error);
    return MXN_OK;
}

mxn_status mxn_gguf_text(const mxn_gguf *gguf, size_t key, size_t element, const char **text, size_t *length,
                         mxn_error *error) {
    const gguf_key *found;
    REQUIRE(text, error);
    REQUIRE(length, error);
    TRY(key_with_element(gguf, key, element, &found, error));
    if (found->type != MXN_VALUE_TEXT)
        return mxi_wrong_type(found, "text", MXN_ERROR_ARGUMENT, error);
    *text = found->texts[element].bytes;
    *length = found->texts[element].length;
    return MXN_OK;
}
