/* What the tests that call a kernel set directly share. */
#pragma once

#include <math.h>

#include "kernels/kernels.h"
#include "lib/base/arithmetic.h"
#include "lib/base/cpu.h"
#include "tests/unit/support/testing.h"

/* Runs the tests once for each set that this CPU has, with the set as their state. */
static inline int run_on_each_set(struct CMUnitTest *tests, size_t count) {
    static const char *const names[] = {ISA_NAMES};
    int failures = 0;
    for (isa_id isa = 0; isa < ISA_COUNT; isa++) {
        if (!mxi_cpu_has(isa))
            continue;
        for (size_t i = 0; i < count; i++)
            tests[i].initial_state = (void *)mxi_kernels(isa);
        print_message("checking %s\n", names[isa]);
        failures += _cmocka_run_group_tests(names[isa], tests, count, NULL, NULL);
    }
    return failures;
}

static inline void fill_randomly(float *values, size_t count, float size, uint64_t *seed) {
    for (size_t i = 0; i < count; i++)
        values[i] = size * random_signed_unit(seed);
}

#define assert_within(found, expected, bound)                                                                \
    do {                                                                                                     \
        if (!(fabs((double)(found) - (expected)) <= (bound)))                                                \
            fail_msg("%s is %.9g, not %.9g +- %g", #found, (double)(found), (double)(expected),              \
                     (double)(bound));                                                                       \
    } while (0)
