/* Writes small GGUF files for tests. It checks nothing, so it writes wrong files too.
 *
 *     gguf_builder builder = {0};
 *     put_text(&builder, "general.architecture", "llama");
 *     put_tensor(&builder, "weight", MXN_FORMAT_F32, 2, (uint64_t[]){64, 8}, floats, sizeof floats);
 *     const char *path = save_gguf(&builder, "tiny.gguf");
 */
#pragma once

#include <matricxon/gguf.h>
#include <stdbool.h>

#include "tests/unit/support/temp_files.h"

typedef struct {
    uint8_t *bytes;
    size_t size, capacity;
} byte_buffer;

void append_bytes(byte_buffer *buffer, const void *bytes, size_t size);
void append_number(byte_buffer *buffer, uint64_t value, size_t size);

typedef struct {
    byte_buffer keys, tensors, data;
    uint64_t key_count, tensor_count;
    size_t alignment; /* 0 is 32. The caller puts the key that declares another. */
} gguf_builder;

/* `type` is an MXN_VALUE_ constant, and `value` points to that type. */
void put_number(gguf_builder *builder, const char *name, int32_t type, const void *value);
void put_numbers(gguf_builder *builder, const char *name, int32_t type, const void *values, size_t count);
void put_u32(gguf_builder *builder, const char *name, uint32_t value);
void put_f32(gguf_builder *builder, const char *name, float value);
void put_bool(gguf_builder *builder, const char *name, bool value);
void put_text(gguf_builder *builder, const char *name, const char *text);
void put_texts(gguf_builder *builder, const char *name, const char *const *texts, size_t count);

/* The shape starts with the row length. */
void put_tensor(gguf_builder *builder, const char *name, mxn_format format, size_t dimensions,
                const uint64_t *shape, const void *data, size_t size);

/* Both leave the builder empty. The file has no padding at its end. Free the bytes with free(). */
byte_buffer finish_gguf(gguf_builder *builder);
const char *save_gguf(gguf_builder *builder, const char *name);
