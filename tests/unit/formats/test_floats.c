/* The narrow floats, on every value, against their definitions. */
#include <float.h>
#include <math.h>

#include "reference/floats.h"
#include "tests/unit/support/testing.h"

static float by_definition(int bits, int mantissa_bits, int bias) {
    int exponent = bits >> mantissa_bits;
    float fraction = ldexpf((float)(bits % (1 << mantissa_bits)), -mantissa_bits);
    return exponent ? ldexpf(1 + fraction, exponent - bias) : ldexpf(fraction, 1 - bias);
}

static void every_half_widens(void **state) {
    (void)state;
    for (int half = 0; half <= 0x7C00; half++) {
        float expected = half == 0x7C00 ? INFINITY : by_definition(half, 10, 15);
        assert_int_equal(float_to_bits(half_to_float(half)), float_to_bits(expected));
        assert_int_equal(float_to_bits(half_to_float(half | 0x8000)), float_to_bits(-expected));
    }
    for (int half = 0x7C01; half < 0x8000; half++)
        assert_true(isnan(half_to_float(half)) && isnan(half_to_float(half | 0x8000)));
}

static void assert_narrows(float value, int half) {
    assert_int_equal(float_to_half(value), half);
    assert_int_equal(float_to_half(-value), half | 0x8000);
}

static void floats_narrow_to_the_nearest_half_and_ties_to_even(void **state) {
    (void)state;
    for (int half = 0; half < 0x7C00; half++) {
        float value = by_definition(half, 10, 15), tie = (value + by_definition(half + 1, 10, 15)) / 2;
        assert_narrows(value, half);
        assert_narrows(nextafterf(tie, 0), half);
        assert_narrows(tie, half + half % 2);
        assert_narrows(nextafterf(tie, INFINITY), half + 1);
    }
    assert_narrows(FLT_TRUE_MIN, 0);
    assert_narrows(65536, 0x7C00);
    assert_narrows(FLT_MAX, 0x7C00);
    assert_narrows(INFINITY, 0x7C00);
    assert_true(isnan(half_to_float(float_to_half(float_from_bits(0x7F800001)))));
}

static void every_byte_widens(void **state) {
    (void)state;
    for (int byte = 0; byte < 0x7F; byte++) {
        float expected = by_definition(byte, 3, 7);
        assert_int_equal(float_to_bits(fp8_to_float(byte)), float_to_bits(expected));
        assert_int_equal(float_to_bits(fp8_to_float(byte | 0x80)), float_to_bits(-expected));
    }
    assert_true(isnan(fp8_to_float(0x7F)) && isnan(fp8_to_float(0xFF)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_half_widens),
        cmocka_unit_test(floats_narrow_to_the_nearest_half_and_ties_to_even),
        cmocka_unit_test(every_byte_widens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
