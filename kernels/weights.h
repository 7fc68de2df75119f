/* How the matrix kernels read packed weights through a decoder. */
#pragma once

#include "kernels/decode/codebooks.h"
#include "kernels/decode/superblocks.h"
#include "kernels/inputs.h"
#include "kernels/template.h"

#define SUPERBLOCK_BYTES(name, weights) (sizeof(block_##name) * (SUPERBLOCK / (weights)))

/* Unrolling lets each slice's tables be known when compiling. With one lane that is not worth 16 copies. */
#if LANES > 1
#define EACH_SLICE(first)                                                                                    \
    UNROLLED                                                                                                 \
    for (size_t first = 0; first < SUPERBLOCK_LANES; first += LANES)
#else
#define EACH_SLICE(first)                                                                                    \
    ROLLED                                                                                                   \
    for (size_t first = 0; first < SUPERBLOCK_LANES; first++)
#endif

/* Decoders read whole superblocks and some slack. In a ragged row the rest is the next row's weights, which
 * meet zero activations; at the end of the matrix they read a padded copy. */
enum { SPARE_BYTES = sizeof(block_q8_k) + READ_SLACK };

static __attribute__((noinline, cold, unused)) void copy_padded(const uint8_t *from, size_t size,
                                                                uint8_t spare[SPARE_BYTES]) {
    memset(spare, 0, SPARE_BYTES);
    memcpy(spare, from, size);
}

INLINE bool is_near_end(const uint8_t *at, size_t bytes, const uint8_t *end) {
    return (size_t)(end - at) < bytes + READ_SLACK;
}

INLINE const uint8_t *readable(const uint8_t *at, size_t bytes, const uint8_t *end,
                               uint8_t spare[SPARE_BYTES]) {
    if (!is_near_end(at, bytes, end))
        return at;
    copy_padded(at, (size_t)(end - at), spare);
    return spare;
}

/* Only a set that looks codebooks up in registers gains from decoding two superblocks together. */
INLINE size_t superblocks_at_once(const decoder *format) {
    return format->book && LANES == SUPERBLOCK_LANES ? 2 : 1;
}

INLINE void find_entries(const decoder *format, const uint8_t *const superblocks[2], size_t first,
                         vint entries[2]) {
    UP_TO (i, 2)
        entries[i] = format->book ? format->indices(superblocks[i], first) : splat_int(0);
    if (format->book)
        fetch_entries(format->book, &entries[0], &entries[1]);
}

/* Codes too large for the set's multiply go in as signed bytes, which takes their offset of 128 away. */
INLINE vint codes_to_multiply(vint codes, int max_code) {
    return max_code > DOT_MAX_CODE ? codes ^ EACH_BYTE(128) : codes;
}

/* A sum that starts at minus the offset times the activations. */
INLINE dot_sum start_sum(vint minus_sum, int offset, int max_code) {
    return (dot_sum){.total = minus_sum * (uint32_t)(max_code > DOT_MAX_CODE ? 0 : offset)};
}
