/* The default thread count follows the CPU quota and the affinity mask. */
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/arithmetic.h"
#include "lib/base/cores.h"
#include "tests/unit/support/temp_files.h"
#include "tests/unit/support/testing.h"

enum { MOST_FILES = 4 };

typedef struct {
    size_t cores;
    const char *groups;               /* /proc/self/cgroup */
    const char *files[MOST_FILES][2]; /* a path under /sys/fs/cgroup, and its text */
} tree;

static void write_with_folders(const char *root, const char *folder, const char *name, const char *text) {
    char path[256];
    snprintf(path, sizeof path, "%s/%s/%s", root, folder, name);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(temp_path(path), 0700);
    }
    write_temp_file(path, text, strlen(text));
}

static void check_trees(const char *name, const tree *trees, size_t count) {
    for (size_t t = 0; t < count; t++) {
        char root[32];
        snprintf(root, sizeof root, "%s-%zu", name, t);
        write_with_folders(root, "proc/self", "cgroup", trees[t].groups);
        for (size_t f = 0; f < MOST_FILES && trees[t].files[f][0]; f++)
            write_with_folders(root, "sys/fs/cgroup", trees[t].files[f][0], trees[t].files[f][1]);
        size_t cores = mxi_quota_cores(temp_path(root));
        if (cores != trees[t].cores)
            fail_msg("%s gives %zu cores, not %zu", root, cores, trees[t].cores);
    }
}

static void version_2_quotas(void **state) {
    (void)state;
    static const tree trees[] = {
        {0, "0::/\n", {{"cpu.max", "max 100000\n"}}},
        {4, "0::/\n", {{"cpu.max", "400000 100000\n"}}},
        {2, "0::/\n", {{"cpu.max", "145000 50000\n"}}},
        {1, "0::/\n", {{"cpu.max", "20000 100000\n"}}},
        {3, "0::/a/b\n", {{"a/cpu.max", "300000 100000\n"}, {"a/b/cpu.max", "800000 100000\n"}}},
        {2, "0::/a/b\n", {{"a/cpu.max", "300000 100000\n"}, {"a/b/cpu.max", "200000 100000\n"}}},
        {5, "0::/a/b", {{"cpu.max", "500000 100000\n"}, {"a/b/cpu.max", "max 100000\n"}}},
        {0, "0::/a\n", {{"other/cpu.max", "100000 100000\n"}, {"a/b/cpu.max", "100000 100000\n"}}},
        {2, "0::/pod.slice:cpu:7\n", {{"pod.slice:cpu:7/cpu.max", "200000 100000\n"}}},
    };
    check_trees("v2", trees, COUNT_OF(trees));
}

#define V1_QUOTA(folder, quota)                                                                              \
    {folder "/cpu.cfs_quota_us", quota "\n"}, {                                                              \
        folder "/cpu.cfs_period_us", "100000\n"                                                              \
    }

static void version_1_quotas(void **state) {
    (void)state;
    static const tree trees[] = {
        {0, "3:cpu:/\n", {V1_QUOTA("cpu", "-1")}},
        {2, "4:memory:/\n3:cpu,cpuacct:/a\n0::/\n", {V1_QUOTA("cpu", "-1"), V1_QUOTA("cpu/a", "250000")}},
        {3, "3:cpuacct,cpu:/a\n", {V1_QUOTA("cpu", "300000"), V1_QUOTA("cpu/a", "600000")}},
        {2, "3:cpuset,cpu,cpuacct:/\n", {V1_QUOTA("cpu", "200000")}},
        /* A container sees the host's name for its group, but has that group mounted at the top. */
        {6, "3:cpu,cpuacct:/docker/0123\n", {V1_QUOTA("cpu", "600000")}},
        {0, "5:cpuset:/a\n4:cpuacct:/a\n3:cpu:/\n", {V1_QUOTA("cpu/a", "100000")}},
    };
    check_trees("v1", trees, COUNT_OF(trees));
}

static void unreadable_quotas_are_no_limit(void **state) {
    (void)state;
    static const tree trees[] = {
        {0, "", {{"cpu.max", "100000 100000\n"}}},
        {0, "nonsense\n:\n\n", {{"cpu.max", "100000 100000\n"}}},
        {0, "0::/\n", {{"cpu.max", ""}}},
        {0, "0::/\n", {{"cpu.max", "100000 0\n"}}},
        {0, "3:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "100000\n"}}},
    };
    check_trees("odd", trees, COUNT_OF(trees));
    assert_int_equal(mxi_quota_cores(temp_path("missing")), 0);
}

/* Each added CPU is a new core, or a sibling of one that is counted already. */
static void default_threads_follow_the_affinity_mask(void **state) {
    (void)state;
#ifdef __linux__
    cpu_set_t allowed, some;
    assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    int32_t with_all = mxn_default_threads(), threads = 0;
    CPU_ZERO(&some);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        CPU_SET(cpu, &some);
        assert_int_equal(sched_setaffinity(0, sizeof some, &some), 0);
        int32_t former = threads;
        threads = mxn_default_threads();
        assert_in_range(threads, former ? former : 1, former + 1);
    }
    assert_int_equal(threads, with_all);
    size_t quota = mxi_quota_cores("");
    assert_true(quota == 0 || (size_t)threads <= quota);
#else
    skip();
#endif
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_2_quotas),
        cmocka_unit_test(version_1_quotas),
        cmocka_unit_test(unreadable_quotas_are_no_limit),
        cmocka_unit_test(default_threads_follow_the_affinity_mask),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
