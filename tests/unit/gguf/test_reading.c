/* Reading good files. */
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/gguf/opening.h"

static size_t find_key(const mxn_gguf *gguf, const char *name) {
    size_t key;
    assert_ok(mxn_gguf_find_key(gguf, name, strlen(name), &key, &error));
    return key;
}

static mxn_gguf *open_sample(void) {
    gguf_builder builder = {0};
    put_u32(&builder, "seven", 7);
    put_number(&builder, "negative", MXN_VALUE_I8, &(int8_t){-3});
    put_number(&builder, "huge", MXN_VALUE_U64, &(uint64_t){UINT64_MAX});
    put_number(&builder, "truth", MXN_VALUE_BOOL, &(uint8_t){200});
    put_f32(&builder, "half", 0.5F);
    put_f32(&builder, "nan", NAN);
    put_text(&builder, "name", "tiny");
    put_texts(&builder, "words", (const char *[]){"a", "", "\xFF"}, 3);
    put_numbers(&builder, "none", MXN_VALUE_I32, NULL, 0);
    put_tensor(&builder, "matrix", MXN_FORMAT_Q8_0, 2, (uint64_t[]){32, 2}, (uint8_t[68]){[67] = 9}, 68);
    put_tensor(&builder, "empty", MXN_FORMAT_F16, 2, (uint64_t[]){5, 0}, NULL, 0);
    put_tensor(&builder, "scalar", MXN_FORMAT_F32, 0, NULL, &(float){2}, sizeof(float));
    return open_gguf(save_gguf(&builder, "sample.gguf"));
}

static void keys_are_described(void **state) {
    (void)state;
    mxn_gguf *gguf = open_sample();
    assert_int_equal(mxn_gguf_key_count(gguf), 9);
    text_view text;
    int32_t type, is_array;
    size_t words = find_key(gguf, "words"), count;
    assert_ok(mxn_gguf_key(gguf, words, &text.bytes, &text.length, &type, &is_array, &count, &error));
    assert_true(mxi_text_equals(text, "words") && type == MXN_VALUE_TEXT && is_array == 1 && count == 3);
    assert_false(mxi_text_equals(text, "word") || mxi_text_equals(text, "wordy"));
    assert_ok(mxn_gguf_key(gguf, words, NULL, NULL, NULL, NULL, NULL, &error));
    assert_ok(mxn_gguf_text(gguf, words, 2, &text.bytes, &text.length, &error));
    assert_true(mxi_text_equals(text, "\xFF"));
    int64_t integer;
    assert_ok(mxn_gguf_int(gguf, find_key(gguf, "truth"), 0, &integer, &error));
    assert_int_equal(integer, 1);
    double real;
    assert_ok(mxn_gguf_float(gguf, find_key(gguf, "huge"), 0, &real, &error));
    assert_true(real == 0x1p64);
    mxn_gguf_free(gguf);
}

static void tensors_are_described(void **state) {
    (void)state;
    mxn_gguf *gguf = open_sample();
    assert_int_equal(mxn_gguf_tensor_count(gguf), 3);
    text_view name;
    mxn_format format;
    size_t dimensions, size;
    uint64_t shape[MXN_MAX_DIMENSIONS];
    assert_ok(mxn_gguf_tensor(gguf, 0, &name.bytes, &name.length, &format, &dimensions, shape, &error));
    assert_true(mxi_text_equals(name, "matrix") && format == MXN_FORMAT_Q8_0 && dimensions == 2);
    assert_memory_equal(shape, ((uint64_t[]){32, 2, 1, 1}), sizeof shape);
    assert_ok(mxn_gguf_tensor(gguf, 0, NULL, NULL, NULL, NULL, NULL, &error));
    const void *data;
    assert_ok(mxn_gguf_tensor_data(gguf, 0, &data, &size, &error));
    assert_true(size == 68 && ((const uint8_t *)data)[67] == 9);
    assert_int_equal(mxi_gguf_tensors(gguf)[1].size, 0);
    assert_scalar(gguf, "scalar", 2);
    assert_null(mxi_gguf_tensor(gguf, "matri"));
    mxn_gguf_free(gguf);
}

static void wrong_calls_are_errors(void **state) {
    (void)state;
    mxn_gguf *gguf = open_sample(), *other;
    size_t size, name = find_key(gguf, "name"), half = find_key(gguf, "half");
    int64_t integer;
    double real;
    const char *text;
    assert_fails(mxn_gguf_find_key(gguf, "names", 5, &size, &error), MXN_ERROR_NOT_FOUND, "\"names\"");
    assert_fails(mxn_gguf_int(gguf, 9, 0, &integer, &error), MXN_ERROR_ARGUMENT, "no key 9");
    assert_fails(mxn_gguf_int(gguf, find_key(gguf, "none"), 0, &integer, &error), MXN_ERROR_ARGUMENT,
                 "no element 0");
    assert_fails(mxn_gguf_int(gguf, half, 0, &integer, &error), MXN_ERROR_ARGUMENT, "f32, not an integer");
    assert_fails(mxn_gguf_float(gguf, name, 0, &real, &error), MXN_ERROR_ARGUMENT, "text, not a number");
    assert_fails(mxn_gguf_text(gguf, half, 0, &text, &size, &error), MXN_ERROR_ARGUMENT, "not text");
    assert_fails(mxn_gguf_tensor_data(gguf, 3, NULL, &size, &error), MXN_ERROR_ARGUMENT, "no tensor 3");
    assert_fails(mxn_gguf_float(gguf, half, 0, NULL, &error), MXN_ERROR_ARGUMENT, "value is NULL");
    assert_fails(mxn_gguf_float(NULL, 0, 0, &real, &error), MXN_ERROR_ARGUMENT, "gguf is NULL");
    assert_fails(mxn_gguf_tensor_data(NULL, 0, NULL, &size, &error), MXN_ERROR_ARGUMENT, "gguf is NULL");
    assert_fails(mxn_gguf_open(NULL, NULL, &other, &error), MXN_ERROR_ARGUMENT, "path is NULL");
    assert_fails(mxn_gguf_open("", NULL, NULL, &error), MXN_ERROR_ARGUMENT, "gguf is NULL");
    assert_int_equal(mxn_gguf_key_count(NULL) + mxn_gguf_tensor_count(NULL), 0);
    mxn_gguf_free(NULL);
    mxn_gguf_free(gguf);
}

static void single_values_are_checked(void **state) {
    (void)state;
    mxn_gguf *gguf = open_sample();
    int64_t integer = 5;
    assert_ok(mxi_read_int(gguf, "absent", KEY_OPTIONAL, 0, 1, &integer, &error));
    assert_int_equal(integer, 5);
    assert_ok(mxi_read_int(gguf, "seven", KEY_REQUIRED, 7, 7, &integer, &error));
    assert_int_equal(integer, 7);
    static const char *const wrong[][2] = {
        {"absent", "\"absent\" is missing"}, {"seven", "is 7 but must be from -2 to 6"},
        {"negative", "is -3 but"},           {"huge", "is 18446744073709551615 but"},
        {"half", "f32, not an integer"},     {"none", "an array of i32, not an integer"},
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_fails(mxi_read_int(gguf, wrong[i][0], KEY_REQUIRED, -2, 6, &integer, &error),
                     MXN_ERROR_MALFORMED, wrong[i][1]);

    double real;
    assert_ok(mxi_read_float(gguf, "negative", KEY_REQUIRED, &real, &error));
    assert_ok(mxi_read_float(gguf, "absent", KEY_OPTIONAL, &real, &error));
    assert_true(real == -3);
    assert_fails(mxi_read_float(gguf, "nan", KEY_OPTIONAL, &real, &error), MXN_ERROR_MALFORMED, "not finite");
    assert_fails(mxi_read_float(gguf, "none", KEY_OPTIONAL, &real, &error), MXN_ERROR_MALFORMED, "an array");

    text_view text;
    assert_ok(mxi_read_text(gguf, "name", KEY_REQUIRED, &text, &error));
    assert_ok(mxi_read_text(gguf, "absent", KEY_OPTIONAL, &text, &error));
    assert_true(mxi_text_equals(text, "tiny"));
    assert_fails(mxi_read_text(gguf, "words", KEY_OPTIONAL, &text, &error), MXN_ERROR_MALFORMED, "an array");
    mxn_gguf_free(gguf);
}

/* Multiplying by an odd number keeps the names distinct and shuffles their order. */
static const char *scattered_name(uint32_t number, char name[static 16]) {
    snprintf(name, 16, "%x", number * 2654435761U);
    return name;
}

static void every_name_is_found_among_the_most_keys(void **state) {
    (void)state;
    static const uint32_t counts[] = {0, 1, 2, 3, 4, 7, 100, GGUF_MAX_KEYS};
    char name[16];
    for (size_t c = 0; c < COUNT_OF(counts); c++) {
        gguf_builder builder = {0};
        for (uint32_t i = 0; i < counts[c]; i++) {
            put_u32(&builder, scattered_name(i, name), i);
            put_scalar(&builder, name, (float)i);
        }
        mxn_gguf *gguf = open_gguf(save_gguf(&builder, "many.gguf"));
        for (uint32_t i = 0; i < counts[c]; i++) {
            assert_ptr_equal(mxi_gguf_key(gguf, scattered_name(i, name)), mxi_gguf_keys(gguf) + i);
            assert_scalar(gguf, name, (float)i);
        }
        assert_null(mxi_gguf_key(gguf, scattered_name(counts[c], name)));
        mxn_gguf_free(gguf);
    }
}

static void any_power_of_two_aligns(void **state) {
    (void)state;
    for (uint32_t alignment = 1; alignment <= 4096; alignment *= 2) {
        gguf_builder builder = {.alignment = alignment};
        put_u32(&builder, "general.alignment", alignment);
        put_scalar(&builder, "a", 1);
        put_scalar(&builder, "b", 2);
        mxn_gguf *gguf = open_gguf(save_gguf(&builder, "aligned.gguf"));
        assert_scalar(gguf, "a", 1);
        assert_scalar(gguf, "b", 2);
        mxn_gguf_free(gguf);
    }
}

static void version_2_opens_through_a_link_in_a_non_ascii_folder(void **state) {
    (void)state;
    gguf_builder builder = {0};
    put_scalar(&builder, "a", 1);
    byte_buffer file = finish_gguf(&builder);
    file.bytes[4] = 2;
    assert_int_equal(mkdir(temp_path("Загрузки"), 0700), 0);
    const char *link = temp_path("Загрузки/模型 é.gguf");
    assert_int_equal(symlink(write_temp_file("blob", file.bytes, file.size), link), 0);
    mxn_gguf *gguf = open_gguf(link);
    assert_scalar(gguf, "a", 1);
    mxn_gguf_free(gguf);
    free(file.bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_are_described),
        cmocka_unit_test(tensors_are_described),
        cmocka_unit_test(wrong_calls_are_errors),
        cmocka_unit_test(single_values_are_checked),
        cmocka_unit_test(every_name_is_found_among_the_most_keys),
        cmocka_unit_test(any_power_of_two_aligns),
        cmocka_unit_test(version_2_opens_through_a_link_in_a_non_ascii_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
