#include "lib/text/merge.h"

bool mxi_merger_reserve(merger *work, const allocator *from, size_t symbol_count) {
    return mxi_grow(from, &work->symbols, &work->symbol_capacity, symbol_count, sizeof *work->symbols) &&
           mxi_grow(from, &work->tree, &work->tree_capacity, symbol_count, 2 * sizeof *work->tree);
}

void mxi_merger_free(merger *work, const allocator *from) {
    mxi_release(from, work->symbols);
    mxi_release(from, work->tree);
}

/* The candidates play a tournament. Leaf `count + i` holds the rank of symbol i's merge above i, and node n
 * the lesser of nodes 2n and 2n + 1, so node 1 names the winner. Unlike a heap, it has no stale entries and
 * no branches to mispredict. */
static uint64_t candidate(uint32_t rank, uint32_t index) {
    return (uint64_t)rank << 32 | index;
}

static uint64_t lesser(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static void replay(uint64_t *tree, size_t leaf, uint64_t entry) {
    tree[leaf] = entry;
    for (size_t node = leaf; node > 1; node /= 2) {
        entry = lesser(entry, tree[node ^ 1]);
        tree[node / 2] = entry;
    }
}

static uint64_t propose(symbol *symbols, uint32_t count, uint32_t index, find_merge_fn *find,
                        const void *rules) {
    symbol *left = &symbols[index];
    merge found = left->next < count ? find(rules, left, &symbols[left->next]) : NO_MERGE;
    left->joined = found.token;
    return candidate(found.rank, index);
}

void mxi_merge(merger *work, uint32_t count, find_merge_fn *find, const void *rules) {
    if (count == 0)
        return;
    symbol *symbols = work->symbols;
    uint64_t *tree = work->tree;
    size_t leaves = count;
    for (uint32_t index = 0; index < count; index++) {
        symbols[index].previous = index - 1;
        symbols[index].next = index + 1;
        tree[leaves + index] = propose(symbols, count, index, find, rules);
    }
    for (size_t node = leaves - 1; node > 0; node--)
        tree[node] = lesser(tree[2 * node], tree[2 * node + 1]);

    while (tree[1] < candidate(NO_MERGE.rank, 0)) {
        uint32_t index = (uint32_t)tree[1];
        symbol *left = &symbols[index];
        uint32_t absorbed = left->next;
        left->token = left->joined;
        left->end = symbols[absorbed].end;
        left->next = symbols[absorbed].next;
        if (left->next < count)
            symbols[left->next].previous = index;

        replay(tree, leaves + absorbed, UINT64_MAX);
        replay(tree, leaves + index, propose(symbols, count, index, find, rules));
        if (index > 0)
            replay(tree, leaves + left->previous, propose(symbols, count, left->previous, find, rules));
    }
}
