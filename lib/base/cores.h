/* How many threads can really run at once. */
#pragma once

#include <stddef.h>

/* The tightest CPU quota on this process's control group and those above it, in whole cores, or 0 if there is
 * none. `root` goes before /proc and /sys; it is "" except in tests. */
size_t mxi_quota_cores(const char *root);
