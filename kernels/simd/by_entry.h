/* Codebook lookups that load one entry at a time, for sets whose registers cannot hold a codebook. The set
 * supplies load_entries, which gives each lane `words` 32-bit words from entry number indices[lane]. */
#pragma once

enum { FETCHED_AT_ONCE = 1 };

INLINE void fetch_entries(const codebook *book, vint entries[FETCHED_AT_ONCE]) {
    (void)book, (void)entries;
}

/* The indices go through memory: loading them from there is cheaper than taking them out of a register. */
INLINE void spill_indices(uint16_t halves[2 * LANES], vint indices) {
    store_int(halves, indices);
#if LANES > 1
    __asm__("" : "+m"(*(uint16_t(*)[2 * LANES]) halves));
#endif
}

INLINE void expand_entries(const codebook *book, const void *entries, uint32_t times, uint32_t plus,
                           vint parts[4]) {
    const uint16_t *indices = entries;
    load_entries(book->entries, indices, 2, parts);
    load_entries(book->entries, indices + 1, 2, parts + 2);
    UNROLLED
    for (int part = 0; part < 4; part++)
        parts[part] = parts[part] * times + EACH_BYTE(plus);
}

INLINE void lookup_quads(const codebook *book, vint indices, vint ninth_bits, uint32_t plus, vint parts[4]) {
    uint16_t whole[2][2 * LANES];
    UNROLLED
    for (int odd = 0; odd < 2; odd++) {
        vint ninth = (ninth_bits << (8 - odd) & 1U << 8) | (ninth_bits << (22 - odd) & 1U << 24);
        spill_indices(whole[odd], (indices >> 8 * odd & 0x00FF00FFU) | ninth);
    }
    UNROLLED
    for (int part = 0; part < 4; part++) {
        load_entries(book->entries, whole[part % 2] + part / 2, 1, parts + part);
        parts[part] += EACH_BYTE(plus);
    }
}

INLINE vint spread_fields(vint fields, int part) {
    vint byte = fields >> 8 * part & 0xFFU;
    vint nibbles = byte | byte << 12;
    return (nibbles | nibbles << 6) & EACH_BYTE(3);
}
