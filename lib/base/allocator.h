/* All memory comes from an allocator: the host's, or the C library's. */
#pragma once

#include <matricxon/options.h>
#include <stdbool.h>

enum { CACHE_LINE = 64 };

/* Zeroed, it is the C library's. Each long-lived object keeps a copy. */
typedef struct {
    mxn_allocate_fn allocate;
    mxn_release_fn release;
    void *user;
} allocator;

/* Both return memory that is aligned to a cache line, also for zero elements, and NULL on failure or
 * overflow. */
void *mxi_allocate(const allocator *from, size_t count, size_t size);
void *mxi_allocate_zeroed(const allocator *from, size_t count, size_t size);

/* `from` may lie inside `memory`. */
void mxi_release(const allocator *from, void *memory);

/* Makes room for `needed` elements in the array whose pointer is at `array`, keeping its contents. Capacity
 * at least doubles. On failure it returns false and changes nothing. */
bool mxi_grow(const allocator *from, void *array, size_t *capacity, size_t needed, size_t size);
