/* The registry's calls. tests/oracle/test_formats.py checks the weights themselves. */
#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "lib/quant/registry.h"
#include "tests/unit/support/testing.h"

static void formats_are_listed_once_each(void **state) {
    (void)state;
    bool is_listed[FORMAT_ID_LIMIT] = {0};
    for (size_t i = 0; mxn_format_at(i) >= 0; i++) {
        assert_false(is_listed[mxn_format_at(i)]);
        is_listed[mxn_format_at(i)] = true;
    }
    for (mxn_format id = 0; id < FORMAT_ID_LIMIT; id++)
        assert_int_equal(mxn_format_name(id) != NULL, is_listed[id]);
    assert_int_equal(mxn_format_at(SIZE_MAX), -1);
    assert_null(mxn_format_name(-1));
    assert_string_equal(mxn_format_name(MXN_FORMAT_Q4_K), "Q4_K");
    size_t weights, bytes;
    assert_ok(mxn_format_block(MXN_FORMAT_Q4_K, &weights, NULL, &error));
    assert_ok(mxn_format_block(MXN_FORMAT_Q4_K, NULL, &bytes, &error));
    assert_true(weights == 256 && bytes == 144);
}

static void wrong_calls_are_errors(void **state) {
    (void)state;
    uint8_t packed[34] = {0};
    float weights[32];
    assert_fails(mxn_format_block(9, NULL, NULL, &error), MXN_ERROR_UNSUPPORTED, "format 9");
    assert_fails(mxn_dequantize(-1, packed, 34, weights, 32, &error), MXN_ERROR_UNSUPPORTED, "format -1");
    mxn_format q8 = MXN_FORMAT_Q8_0;
    assert_fails(mxn_dequantize(q8, packed, 34, weights, 31, &error), MXN_ERROR_ARGUMENT, "whole number");
    assert_fails(mxn_dequantize(q8, packed, 33, weights, 32, &error), MXN_ERROR_ARGUMENT, "take 34 bytes");
    assert_fails(mxn_dequantize(q8, packed, 34, weights, SIZE_MAX - 31, &error), MXN_ERROR_ARGUMENT,
                 "cannot fit");
    assert_fails(mxn_dequantize(q8, NULL, 34, weights, 32, &error), MXN_ERROR_ARGUMENT, "packed is NULL");
    assert_fails(mxn_dequantize(q8, packed, 34, NULL, 32, &error), MXN_ERROR_ARGUMENT, "weights is NULL");
    assert_ok(mxn_dequantize(q8, NULL, 0, NULL, 0, &error));
}

/* The buffers end where the data does, so that a sanitizer sees any step past them. */
static void weights_depend_on_neither_alignment_nor_rounding_mode(void **state) {
    (void)state;
    enum { COUNT = 1024 };
    uint64_t seed = 1;
    float expected[COUNT], weights[COUNT];
    for (size_t i = 0; mxn_format_at(i) >= 0; i++) {
        const format_info *format = mxi_format(mxn_format_at(i));
        size_t size = packed_bytes(format, COUNT);
        uint8_t *packed = malloc(size + 1);
        for (size_t j = 0; j < size; j++)
            packed[j] = (uint8_t)random_bits(&seed);
        memset(expected, 0x55, sizeof expected);
        memset(weights, 0xAA, sizeof weights);
        assert_ok(mxn_dequantize(format->id, packed, size, expected, COUNT, &error));

        memmove(packed + 1, packed, size);
        fesetround(FE_UPWARD);
        assert_ok(mxn_dequantize(format->id, packed + 1, size, weights, COUNT, &error));
        assert_int_equal(fegetround(), FE_UPWARD);
        fesetround(FE_TONEAREST);
        assert_memory_equal(weights, expected, sizeof weights);
        free(packed);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formats_are_listed_once_each),
        cmocka_unit_test(wrong_calls_are_errors),
        cmocka_unit_test(weights_depend_on_neither_alignment_nor_rounding_mode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
