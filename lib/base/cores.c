#include "lib/base/cores.h"

#include <matricxon/library.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/arithmetic.h"

enum { PATH_BYTES = 1024 };

/* Reads up to two numbers from the start of a file. What is missing or is no number reads as 0. */
static void read_numbers(const char *folder, const char *name, long long numbers[2]) {
    char path[PATH_BYTES + 64], line[64] = "", *rest;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
        fclose(file);
    }
    numbers[0] = strtoll(line, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

static size_t tighter(size_t a, size_t b) {
    return a && b ? min_size(a, b) : a + b;
}

/* A share of a core is not worth a thread that the others must wait for, so this rounds down. */
static size_t quota_of_group(const char *folder, bool is_version_1) {
    long long limit[2], period[2];
    read_numbers(folder, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", limit);
    if (is_version_1) {
        read_numbers(folder, "cpu.cfs_period_us", period);
        limit[1] = period[0];
    }
    return limit[0] > 0 && limit[1] > 0 ? max_size(1, (size_t)(limit[0] / limit[1])) : 0;
}

/* A line is "id:controllers:path", where version 2 names no controllers. */
static size_t quota_of_line(const char *root, const char *line) {
    const char *controllers = strchr(line, ':'), *group = controllers ? strchr(controllers + 1, ':') : NULL;
    if (!group)
        return 0;
    bool is_version_1 = group != controllers + 1;
    char list[128];
    snprintf(list, sizeof list, ",%.*s,", (int)(group - controllers - 1), controllers + 1);
    if (is_version_1 && !strstr(list, ",cpu,"))
        return 0;
    char folder[PATH_BYTES];
    int top = snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s", root, is_version_1 ? "/cpu" : "");
    snprintf(folder + top, sizeof folder - top, "%.*s/", (int)strcspn(group + 1, "\n"), group + 1);
    size_t cores = 0;
    for (char *slash; (slash = strrchr(folder + top, '/'));) {
        *slash = '\0';
        cores = tighter(cores, quota_of_group(folder, is_version_1));
    }
    return cores;
}

size_t mxi_quota_cores(const char *root) {
    char line[PATH_BYTES];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(line, "re");
    if (!groups)
        return 0;
    size_t cores = 0;
    while (fgets(line, sizeof line, groups))
        cores = tighter(cores, quota_of_line(root, line));
    fclose(groups);
    return cores;
}

/* Hardware threads of one core share its multipliers, so each core counts once. */
static size_t allowed_cores(void) {
#ifdef __linux__
    cpu_set_t allowed, cores;
    CPU_ZERO(&cores);
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
            if (!CPU_ISSET(cpu, &allowed))
                continue;
            char folder[64];
            long long siblings[2];
            snprintf(folder, sizeof folder, "/sys/devices/system/cpu/cpu%d/topology", cpu);
            read_numbers(folder, "thread_siblings_list", siblings);
            CPU_SET(access(folder, F_OK) == 0 ? (size_t)siblings[0] : (size_t)cpu, &cores);
        }
        return (size_t)CPU_COUNT(&cores);
    }
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (size_t)online : 1;
}

int32_t mxn_default_threads(void) {
    return (int32_t)min_size(tighter(allowed_cores(), mxi_quota_cores("")), 1024);
}
