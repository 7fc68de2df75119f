#include "lib/base/allocator.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/arithmetic.h"

void *mxi_allocate(const allocator *from, size_t count, size_t size) {
    size_t bytes;
    if (!checked_multiply(count, size, &bytes) || bytes > PTRDIFF_MAX - CACHE_LINE)
        return NULL;
    bytes = round_up(max_size(bytes, 1), CACHE_LINE);
    return from->allocate ? from->allocate(from->user, bytes, CACHE_LINE) : aligned_alloc(CACHE_LINE, bytes);
}

void *mxi_allocate_zeroed(const allocator *from, size_t count, size_t size) {
    void *memory = mxi_allocate(from, count, size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

void mxi_release(const allocator *from, void *memory) {
    if (!memory)
        return;
    if (from->release)
        from->release(from->user, memory);
    else
        free(memory);
}

bool mxi_grow(const allocator *from, void *array, size_t *capacity, size_t needed, size_t size) {
    if (needed <= *capacity)
        return true;
    size_t larger = max_size(needed, 2 * *capacity);
    void *grown = mxi_allocate(from, larger, size);
    if (!grown)
        return false;
    void *old;
    memcpy(&old, array, sizeof old);
    if (old)
        memcpy(grown, old, *capacity * size);
    mxi_release(from, old);
    memcpy(array, &grown, sizeof grown);
    *capacity = larger;
    return true;
}
