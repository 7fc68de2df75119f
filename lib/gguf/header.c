/* The layout that this file reads, where a text is a u64 length and that many bytes:
 *
 *     "GGUF", u32 version, u64 tensor count, u64 key count
 *     each key:    text name, u32 type, the value; or for an array, u32 element type, u64 count, the values
 *     each tensor: text name, u32 dimensions, a u64 size for each, u32 format, u64 offset
 */
#include "lib/gguf/header.h"

#include <inttypes.h>

#include "lib/base/arithmetic.h"
#include "lib/base/error.h"
#include "lib/gguf/reader_limits.h"
#include "lib/gguf/signature.h"
#include "lib/gguf/values.h"
#include "reference/bytes.h"

enum {
    VALUE_ARRAY = 9,
    DEFAULT_ALIGNMENT = 32,
    /* The fewest bytes that one can take. A count is checked against them before memory is taken for it. */
    SMALLEST_TEXT = 8,
    SMALLEST_KEY = SMALLEST_TEXT + 4 + 1,
    SMALLEST_TENSOR = SMALLEST_TEXT + 4 + 4 + 8,
};

typedef struct {
    const uint8_t *bytes;
    size_t size, position;
    size_t text_count;
    const allocator *allocator;
    mxn_error *error;
} reader;

static mxn_status fail_cut_off(const reader *in, uint64_t count, size_t size) {
    uint64_t needed;
    if (__builtin_mul_overflow(count, size, &needed) || __builtin_add_overflow(needed, in->position, &needed))
        needed = UINT64_MAX;
    return FAIL(in->error, MXN_ERROR_INCOMPLETE,
                "the file is incomplete: it has %zu bytes, but its header alone needs at least %" PRIu64,
                in->size, needed);
}

static inline mxn_status require_bytes(const reader *in, uint64_t count, size_t size) {
    return count <= (in->size - in->position) / size ? MXN_OK : fail_cut_off(in, count, size);
}

static inline mxn_status take(reader *in, uint64_t count, size_t size, const uint8_t **bytes) {
    TRY(require_bytes(in, count, size));
    *bytes = in->bytes + in->position;
    in->position += count * size;
    return MXN_OK;
}

static inline mxn_status take_number(reader *in, size_t size, uint64_t *value) {
    const uint8_t *bytes;
    TRY(take(in, 1, size, &bytes));
    *value = read_unsigned(bytes, size);
    return MXN_OK;
}

static inline mxn_status take_text(reader *in, text_view *text) {
    uint64_t length;
    const uint8_t *bytes;
    TRY(take_number(in, 8, &length));
    TRY(take(in, length, 1, &bytes));
    *text = (text_view){(const char *)bytes, length};
    return MXN_OK;
}

static mxn_status check_limit(const reader *in, uint64_t count, int limit, const char *things) {
    if (count > (uint64_t)limit)
        return FAIL(in->error, MXN_ERROR_LIMIT, "the file has %" PRIu64 " %s, and the limit is %d", count,
                    things, limit);
    return MXN_OK;
}

static mxn_status take_name(reader *in, text_view *name) {
    TRY(take_text(in, name));
    if (name->length == 0)
        return FAIL(in->error, MXN_ERROR_MALFORMED, "the header is damaged: the name at byte %zu is empty",
                    in->position - SMALLEST_TEXT);
    return check_limit(in, name->length, GGUF_MAX_NAME_BYTES, "bytes in one name");
}

static mxn_status take_version(reader *in) {
    uint64_t magic, version;
    TRY(take_number(in, 4, &magic));
    TRY(take_number(in, 4, &version));
    if (version == 2 || version == 3)
        return MXN_OK;
    if (version != 0 && version % (1 << 24) == 0)
        return FAIL(in->error, MXN_ERROR_UNSUPPORTED,
                    "the file is big-endian (byte-swapped); only little-endian GGUF is supported");
    return FAIL(in->error, MXN_ERROR_UNSUPPORTED,
                "GGUF version %" PRIu64 " is not supported; versions 2 and 3 are", version);
}

static mxn_status take_texts(reader *in, uint64_t count, gguf_key *key) {
    TRY(require_bytes(in, count, SMALLEST_TEXT));
    in->text_count += count;
    TRY(check_limit(in, in->text_count, GGUF_MAX_TEXTS, "or more texts"));
    text_view *texts = mxi_allocate(in->allocator, count, sizeof *texts);
    if (!texts)
        return FAIL_MEMORY(in->error, "the file's texts");
    key->texts = texts;
    for (size_t i = 0; i < count; i++)
        TRY(take_text(in, &texts[i]));
    return MXN_OK;
}

static mxn_status take_key(reader *in, gguf_key *key) {
    uint64_t type, count = 1;
    TRY(take_name(in, &key->name));
    TRY(take_number(in, 4, &type));
    key->is_array = type == VALUE_ARRAY;
    if (key->is_array) {
        TRY(take_number(in, 4, &type));
        TRY(take_number(in, 8, &count));
    }
    key->type = (int32_t)type;
    key->count = count;
    if (type == MXN_VALUE_TEXT)
        return take_texts(in, count, key);
    if (type == VALUE_ARRAY)
        return FAIL(in->error, MXN_ERROR_UNSUPPORTED,
                    "key \"%.*s\" holds nested arrays, which are not supported", QUOTED(key->name));
    size_t size = mxi_number_bytes((uint32_t)type);
    if (size == 0)
        return FAIL(in->error, MXN_ERROR_MALFORMED, "key \"%.*s\" has the unknown value type %" PRIu64,
                    QUOTED(key->name), type);
    return take(in, count, size, &key->data);
}

static mxn_status take_keys(reader *in, uint64_t count, gguf_header *header) {
    TRY(require_bytes(in, count, SMALLEST_KEY));
    header->keys = mxi_allocate_zeroed(in->allocator, count, sizeof *header->keys);
    if (!header->keys)
        return FAIL_MEMORY(in->error, "the file's keys");
    header->key_count = count;
    for (size_t i = 0; i < count; i++)
        TRY(take_key(in, &header->keys[i]));
    return mxi_index_names(in->allocator, header->keys, count, sizeof *header->keys, "key",
                           &header->key_names, in->error);
}

/* The ids that GGUF defines and the registry lacks. */
static const char *unsupported_format_name(uint64_t id) {
    static const char *const names[] = {
        [4] = "Q4_2",      [5] = "Q4_3",        [9] = "Q8_1",        [24] = "I8",         [25] = "I16",
        [26] = "I32",      [27] = "I64",        [28] = "F64",        [31] = "Q4_0_4_4",   [32] = "Q4_0_4_8",
        [33] = "Q4_0_8_8", [36] = "IQ4_NL_4_4", [37] = "IQ4_NL_4_8", [38] = "IQ4_NL_8_8",
    };
    return id < COUNT_OF(names) && names[id] ? names[id] : "unknown";
}

static mxn_status measure_tensor(gguf_tensor *tensor, mxn_error *error) {
    const format_info *format = tensor->format;
    if (tensor->shape[0] % format->block_weights != 0)
        return FAIL(error, MXN_ERROR_MALFORMED,
                    "tensor \"%.*s\" has rows of %" PRIu64 " weights, but %s needs a multiple of %zu",
                    QUOTED(tensor->name), tensor->shape[0], format->name, format->block_weights);
    /* Callers may multiply any of the dimensions, and the size of a float, without overflow. */
    ptrdiff_t largest_product = sizeof(float);
    size_t weights = 1;
    for (size_t i = 0; i < MXN_MAX_DIMENSIONS; i++) {
        if (tensor->shape[i] && __builtin_mul_overflow(largest_product, tensor->shape[i], &largest_product))
            return FAIL(error, MXN_ERROR_MALFORMED, "tensor \"%.*s\" is larger than the address space",
                        QUOTED(tensor->name));
        weights *= tensor->shape[i];
    }
    tensor->size = packed_bytes(format, weights);
    return MXN_OK;
}

static mxn_status take_tensor(reader *in, gguf_tensor *tensor) {
    uint64_t dimensions, format;
    *tensor = (gguf_tensor){.shape = {1, 1, 1, 1}};
    TRY(take_name(in, &tensor->name));
    TRY(take_number(in, 4, &dimensions));
    if (dimensions > MXN_MAX_DIMENSIONS)
        return FAIL(in->error, MXN_ERROR_LIMIT,
                    "tensor \"%.*s\" has %" PRIu64 " dimensions, and the limit is %d", QUOTED(tensor->name),
                    dimensions, MXN_MAX_DIMENSIONS);
    tensor->dimensions = dimensions;
    for (size_t i = 0; i < dimensions; i++)
        TRY(take_number(in, 8, &tensor->shape[i]));
    TRY(take_number(in, 4, &format));
    TRY(take_number(in, 8, &tensor->offset));
    tensor->format = mxi_format((int64_t)format);
    if (!tensor->format)
        return FAIL(in->error, MXN_ERROR_UNSUPPORTED,
                    "tensor \"%.*s\" has type %" PRIu64 " (%s), which is not supported", QUOTED(tensor->name),
                    format, unsupported_format_name(format));
    return measure_tensor(tensor, in->error);
}

static mxn_status take_tensors(reader *in, uint64_t count, gguf_header *header) {
    TRY(require_bytes(in, count, SMALLEST_TENSOR));
    header->tensors = mxi_allocate(in->allocator, count, sizeof *header->tensors);
    if (!header->tensors)
        return FAIL_MEMORY(in->error, "the list of tensors");
    header->tensor_count = count;
    for (size_t i = 0; i < count; i++)
        TRY(take_tensor(in, &header->tensors[i]));
    return MXN_OK;
}

static mxn_status read_alignment(gguf_header *header, mxn_error *error) {
    int64_t alignment = DEFAULT_ALIGNMENT;
    TRY(mxi_single_int(mxi_header_key(header, "general.alignment"), 1, INT32_MAX, &alignment, error));
    if (alignment & (alignment - 1))
        return FAIL(error, MXN_ERROR_MALFORMED,
                    "key \"general.alignment\" is %" PRId64 " but must be a power of two", alignment);
    header->alignment = (size_t)alignment;
    return MXN_OK;
}

mxn_status mxi_header_read(const allocator *from, const uint8_t *bytes, size_t size, gguf_header *header,
                           mxn_error *error) {
    *header = (gguf_header){0};
    TRY(mxi_check_signature(bytes, size, error));
    reader in = {.bytes = bytes, .size = size, .allocator = from, .error = error};
    uint64_t tensor_count, key_count;
    TRY(take_version(&in));
    TRY(take_number(&in, 8, &tensor_count));
    TRY(take_number(&in, 8, &key_count));
    TRY(check_limit(&in, tensor_count, GGUF_MAX_TENSORS, "tensors"));
    TRY(check_limit(&in, key_count, GGUF_MAX_KEYS, "keys"));
    TRY(take_keys(&in, key_count, header));
    TRY(take_tensors(&in, tensor_count, header));
    TRY(read_alignment(header, error));
    header->data_start = round_up(in.position, header->alignment);
    return MXN_OK;
}

void mxi_header_release(const allocator *from, gguf_header *header) {
    for (size_t i = 0; i < header->key_count; i++)
        mxi_release(from, (void *)header->keys[i].texts);
    mxi_release(from, header->keys);
    mxi_release(from, header->key_names.sorted);
    mxi_release(from, header->tensors);
}

const gguf_key *mxi_header_key(const gguf_header *header, const char *name) {
    return mxi_find_name(&header->key_names, (text_view){name, strlen(name)});
}
