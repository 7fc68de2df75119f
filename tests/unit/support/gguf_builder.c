#include "tests/unit/support/gguf_builder.h"

#include <stdlib.h>
#include <string.h>

#include "tests/unit/support/testing.h"

enum { VALUE_ARRAY = 9 };

void append_bytes(byte_buffer *buffer, const void *bytes, size_t size) {
    if (size == 0)
        return;
    if (buffer->size + size > buffer->capacity) {
        buffer->capacity = 2 * (buffer->size + size);
        uint8_t *grown = realloc(buffer->bytes, buffer->capacity);
        assert_non_null(grown);
        buffer->bytes = grown;
    }
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
}

void append_number(byte_buffer *buffer, uint64_t value, size_t size) {
    append_bytes(buffer, &value, size);
}

static void append_text(byte_buffer *buffer, const char *text) {
    append_number(buffer, strlen(text), 8);
    append_bytes(buffer, text, strlen(text));
}

static void pad(const gguf_builder *builder, byte_buffer *buffer) {
    while (buffer->size % (builder->alignment ? builder->alignment : 32) != 0)
        append_number(buffer, 0, 1);
}

static size_t number_bytes(int32_t type) {
    static const uint8_t bytes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    return (size_t)type < sizeof bytes ? bytes[type] : 0;
}

static void begin_key(gguf_builder *builder, const char *name, int32_t type) {
    builder->key_count++;
    append_text(&builder->keys, name);
    append_number(&builder->keys, type, 4);
}

static void begin_array(gguf_builder *builder, const char *name, int32_t type, size_t count) {
    begin_key(builder, name, VALUE_ARRAY);
    append_number(&builder->keys, type, 4);
    append_number(&builder->keys, count, 8);
}

void put_number(gguf_builder *builder, const char *name, int32_t type, const void *value) {
    begin_key(builder, name, type);
    append_bytes(&builder->keys, value, number_bytes(type));
}

void put_numbers(gguf_builder *builder, const char *name, int32_t type, const void *values, size_t count) {
    begin_array(builder, name, type, count);
    append_bytes(&builder->keys, values, count * number_bytes(type));
}

void put_u32(gguf_builder *builder, const char *name, uint32_t value) {
    put_number(builder, name, MXN_VALUE_U32, &value);
}

void put_f32(gguf_builder *builder, const char *name, float value) {
    put_number(builder, name, MXN_VALUE_F32, &value);
}

void put_bool(gguf_builder *builder, const char *name, bool value) {
    put_number(builder, name, MXN_VALUE_BOOL, &value);
}

void put_text(gguf_builder *builder, const char *name, const char *text) {
    begin_key(builder, name, MXN_VALUE_TEXT);
    append_text(&builder->keys, text);
}

void put_texts(gguf_builder *builder, const char *name, const char *const *texts, size_t count) {
    begin_array(builder, name, MXN_VALUE_TEXT, count);
    for (size_t i = 0; i < count; i++)
        append_text(&builder->keys, texts[i]);
}

void put_tensor(gguf_builder *builder, const char *name, mxn_format format, size_t dimensions,
                const uint64_t *shape, const void *data, size_t size) {
    pad(builder, &builder->data);
    builder->tensor_count++;
    append_text(&builder->tensors, name);
    append_number(&builder->tensors, dimensions, 4);
    append_bytes(&builder->tensors, shape, dimensions * sizeof *shape);
    append_number(&builder->tensors, format, 4);
    append_number(&builder->tensors, builder->data.size, 8);
    append_bytes(&builder->data, data, size);
}

static void move_bytes(byte_buffer *to, byte_buffer *from) {
    append_bytes(to, from->bytes, from->size);
    free(from->bytes);
}

byte_buffer finish_gguf(gguf_builder *builder) {
    byte_buffer file = {0};
    append_bytes(&file, "GGUF", 4);
    append_number(&file, 3, 4);
    append_number(&file, builder->tensor_count, 8);
    append_number(&file, builder->key_count, 8);
    move_bytes(&file, &builder->keys);
    move_bytes(&file, &builder->tensors);
    if (builder->tensor_count > 0)
        pad(builder, &file);
    move_bytes(&file, &builder->data);
    *builder = (gguf_builder){0};
    return file;
}

const char *save_gguf(gguf_builder *builder, const char *name) {
    byte_buffer file = finish_gguf(builder);
    const char *path = write_temp_file(name, file.bytes, file.size);
    free(file.bytes);
    return path;
}
