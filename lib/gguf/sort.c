#include "lib/gguf/sort.h"

#include <string.h>

#include "lib/base/error.h"

/* Moves `item` down from the top of a heap to its place. */
static void sink(const void **heap, size_t top, size_t count, const void *item, compare_fn *compare) {
    for (size_t child = 2 * top + 1; child < count; child = 2 * top + 1) {
        if (child + 1 < count && compare(heap[child], heap[child + 1]) < 0)
            child++;
        if (compare(item, heap[child]) >= 0)
            break;
        heap[top] = heap[child];
        top = child;
    }
    heap[top] = item;
}

/* A heapsort, because qsort() may call malloc() or take quadratic time. */
const void **mxi_sorted(const allocator *from, const void *array, size_t count, size_t size,
                        compare_fn *compare) {
    const void **items = mxi_allocate(from, count, sizeof *items);
    if (!items)
        return NULL;
    for (size_t i = count; i-- > 0;)
        sink(items, i, count, (const char *)array + i * size, compare);
    for (size_t i = count; i-- > 1;) {
        const void *largest = items[0];
        sink(items, 0, i, items[i], compare);
        items[i] = largest;
    }
    return items;
}

static int compare_names(const void *a, const void *b) {
    const text_view *left = a, *right = b;
    if (left->length != right->length)
        return left->length < right->length ? -1 : 1;
    return memcmp(left->bytes, right->bytes, left->length);
}

mxn_status mxi_index_names(const allocator *from, const void *array, size_t count, size_t size,
                           const char *noun, name_index *index, mxn_error *error) {
    *index = (name_index){mxi_sorted(from, array, count, size, compare_names), count};
    if (!index->sorted)
        return FAIL_MEMORY(error, "the index of names");
    for (size_t i = 1; i < count; i++) {
        const text_view *name = index->sorted[i];
        if (compare_names(index->sorted[i - 1], name) == 0)
            return FAIL(error, MXN_ERROR_MALFORMED, "%s \"%.*s\" appears twice", noun, QUOTED(*name));
    }
    return MXN_OK;
}

const void *mxi_find_name(const name_index *index, text_view name) {
    for (size_t low = 0, high = index->count; low < high;) {
        size_t middle = (low + high) / 2;
        int order = compare_names(&name, index->sorted[middle]);
        if (order == 0)
            return index->sorted[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}
