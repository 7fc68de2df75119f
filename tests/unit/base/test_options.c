/* Error records and options. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arithmetic.h"
#include "lib/base/error.h"
#include "lib/base/options.h"
#include "tests/unit/support/testing.h"

#define NATIVE_COMPUTE "MATRICXON_ENABLE_QUANTIZED_NATIVE_COMPUTE"

static void messages_are_printable_utf8(void **state) {
    (void)state;
    mxn_error error;
    assert_int_equal(FAIL(&error, MXN_ERROR_LIMIT, "%s", "é\n\x1B\xFF\xC2\x85\xED\xA0\x80."),
                     MXN_ERROR_LIMIT);
    assert_int_equal(error.status, MXN_ERROR_LIMIT);
    assert_string_equal(error.message, "é????????.");
    assert_int_equal(FAIL(NULL, MXN_ERROR_LIMIT, "unheard"), MXN_ERROR_LIMIT);
}

static void a_long_message_does_not_end_inside_a_character(void **state) {
    (void)state;
    mxn_error error;
    int spaces = sizeof error.message - 3;
    mxi_describe(&error, MXN_ERROR_LIMIT, "%*s模型", spaces, "");
    assert_string_equal(error.message + spaces, "??");
}

static void every_status_has_a_name(void **state) {
    (void)state;
    assert_string_equal(mxn_status_name(MXN_OK), "MXN_OK");
    for (mxn_status status = 1; status <= MXN_ERROR_TOO_SMALL; status++)
        assert_non_null(strstr(mxn_status_name(status), "MXN_ERROR_"));
    assert_string_equal(mxn_status_name(-1), "unknown status");
    assert_string_equal(mxn_status_name(1000), "unknown status");
}

static void options_keep_their_defaults_until_set(void **state) {
    (void)state;
    mxn_options *options;
    assert_ok(mxn_options_create(&options, &error));
    assert_int_equal(mxi_option_int(NULL, OPTION_TOP_K), 40);
    assert_true(mxi_option_float(options, OPTION_TEMPERATURE) == 0.8);
    assert_ok(mxn_options_set_int(options, MXN_OPTION_TEMPERATURE, 2, &error));
    assert_ok(mxn_options_set_int(options, MXN_OPTION_SEED, INT64_MAX, &error));

    mxn_options merged = {0};
    assert_ok(mxn_options_set_float(&merged, MXN_OPTION_TEMPERATURE, 0.5, &error));
    assert_ok(mxn_options_set_float(&merged, MXN_OPTION_TOP_P, 0.25, &error));
    mxi_options_merge(&merged, options);
    mxi_options_merge(&merged, NULL);
    assert_true(mxi_option_float(&merged, OPTION_TEMPERATURE) == 2);
    assert_true(mxi_option_float(&merged, OPTION_TOP_P) == 0.25);
    assert_int_equal(mxi_option_int(&merged, OPTION_SEED), INT64_MAX);
    assert_false(mxi_option_is_set(&merged, OPTION_TOP_K));
    mxn_options_free(options);
}

#define assert_wrong(call, words) assert_fails(call, MXN_ERROR_ARGUMENT, words)

static void a_wrong_option_changes_nothing(void **state) {
    (void)state;
    mxn_options options = {0};
    assert_wrong(mxn_options_set_int(&options, "thread", 1, &error), "no option \"thread\"");
    assert_wrong(mxn_options_set_int(&options, MXN_OPTION_THREADS, 1025, &error), "from 0 to 1024");
    assert_wrong(mxn_options_set_int(&options, MXN_OPTION_THREADS, -1, &error), "from 0 to 1024");
    assert_wrong(mxn_options_set_int(&options, MXN_OPTION_WEIGHTS, 0, &error), "packed, f16 or f32");
    assert_wrong(mxn_options_set_float(&options, MXN_OPTION_THREADS, 1.5, &error), "an integer");
    assert_wrong(mxn_options_set_float(&options, MXN_OPTION_TOP_P, NAN, &error), "from 0 to 1");
    assert_wrong(mxn_options_set_text(&options, MXN_OPTION_THREADS, "2", 1, &error), "an integer");
    assert_wrong(mxn_options_set_text(&options, MXN_OPTION_WEIGHTS, "f16", 2, &error), "must be");
    assert_wrong(mxn_options_set_text(&options, MXN_OPTION_WEIGHTS, NULL, 3, &error), "NULL");
    assert_wrong(mxn_options_set_int(&options, NULL, 1, &error), "NULL");
    assert_wrong(mxn_options_set_int(NULL, MXN_OPTION_THREADS, 1, &error), "NULL");
    assert_wrong(mxn_options_set_allocator(&options, NULL, NULL, NULL, &error), "NULL");
    assert_wrong(mxn_options_create(NULL, &error), "NULL");
    for (int id = 0; id < OPTION_COUNT; id++)
        assert_false(mxi_option_is_set(&options, id));
}

static void the_environment_chooses_weights_unless_the_caller_did(void **state) {
    (void)state;
    static const struct {
        const char *text;
        weight_mode mode;
    } settings[] = {
        {"", WEIGHTS_PACKED}, {"true", WEIGHTS_PACKED}, {"False", WEIGHTS_F16}, {"0", WEIGHTS_F16}};
    weight_mode mode;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        setenv(NATIVE_COMPUTE, settings[i].text, 1);
        assert_ok(mxi_option_weights(NULL, &mode, &error));
        assert_int_equal(mode, settings[i].mode);
    }
    setenv(NATIVE_COMPUTE, "maybe", 1);
    assert_wrong(mxi_option_weights(NULL, &mode, &error), "\"maybe\" but must be true or false");
    mxn_options options = {0};
    assert_ok(mxn_options_set_text(&options, MXN_OPTION_WEIGHTS, "F32, unterminated", 3, &error));
    assert_ok(mxi_option_weights(&options, &mode, &error));
    assert_int_equal(mode, WEIGHTS_F32);
}

static void the_environment_caps_the_instruction_set_unless_the_caller_did(void **state) {
    (void)state;
    isa_id isa;
    setenv("MATRICXON_ISA", "portable", 1);
    assert_ok(mxi_option_isa(NULL, &isa, &error));
    assert_int_equal(isa, ISA_PORTABLE);
    setenv("MATRICXON_ISA", "mmx", 1);
    assert_wrong(mxi_option_isa(NULL, &isa, &error), "MATRICXON_ISA is \"mmx\"");
    mxn_options options = {0};
    assert_ok(mxn_options_set_text(&options, MXN_OPTION_ISA, "avx2", 4, &error));
    assert_ok(mxi_option_isa(&options, &isa, &error));
    assert_true(isa <= ISA_AVX2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_are_printable_utf8),
        cmocka_unit_test(a_long_message_does_not_end_inside_a_character),
        cmocka_unit_test(every_status_has_a_name),
        cmocka_unit_test(options_keep_their_defaults_until_set),
        cmocka_unit_test(a_wrong_option_changes_nothing),
        cmocka_unit_test(the_environment_chooses_weights_unless_the_caller_did),
        cmocka_unit_test(the_environment_caps_the_instruction_set_unless_the_caller_did),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
