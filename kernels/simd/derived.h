/* The operations that AVX2, NEON and plain C build from their others. Their registers cannot hold a codebook.
 * Fetching only stores the indices, and each entry is then loaded on its own, which is faster than a gather.
 * The set supplies load_eights, which gives each lane the entry that the first of its two indices names, and
 * negate_bytes. */
#pragma once

enum { FETCHED_AT_ONCE = 1 };

INLINE vfloat odd_multiples(vint fields, uint32_t mask, float unit) {
    return multiply_add(to_float(fields & mask), splat_float(2 * unit), splat_float(unit));
}

INLINE vint as_halves(vint two_bytes) {
    return (two_bytes | two_bytes << 8) & 0x00FF00FFU;
}

INLINE vint load_byte_pairs(const void *from) {
    return as_halves(load_widened(from, 2));
}

INLINE vint pick_byte_pairs(const uint8_t *from, const uint32_t *offsets) {
    return as_halves(pick(from, offsets, 2));
}

INLINE vint even_signs(vint sevens, const uint32_t *shifts, int apart) {
    static const uint8_t parity[16] = {0, 128, 128, 0, 128, 0, 0, 128, 128, 0, 0, 128, 0, 128, 128, 0};
    sevens >>= load_int(shifts);
    sevens = (sevens & 0x7F) | ((apart < 8 ? sevens << (8 - apart) : sevens >> (apart - 8)) & 0x7F00);
    return sevens | lookup_bytes(parity, 0, (sevens ^ sevens >> 4) & EACH_BYTE(0xF));
}

INLINE vint with_upper_bits(vint pairs, vint upper, const uint32_t *shifts, int width, int apart) {
    uint32_t mask = (1U << width) - 1;
    upper >>= load_int(shifts);
    return pairs | (upper << 8 & mask << 8) | (upper << (24 - apart) & mask << 24);
}

INLINE void fetch_entries(const codebook *book, const vint indices[FETCHED_AT_ONCE][2], size_t first,
                          fetched_entries out[FETCHED_AT_ONCE]) {
    vint low = indices[0][0], ninth = indices[0][1];
    if (book->entry_size == 8) {
        store_int(out->lanes[0] + first, low);
        return;
    }
    UNROLLED
    for (int odd = 0; odd < 2; odd++)
        store_int(out->lanes[odd] + first, (low >> 8 * odd & 0x00FF00FFU) | (ninth << (8 - odd) & 1U << 8) |
                                               (ninth << (22 - odd) & 1U << 24));
}

INLINE vint load_fours(const uint8_t *table, const uint16_t *indices) {
#define FOUR(lane) read_bytes(table + (size_t)4 * indices[(size_t)2 * (lane)], 4)
#if LANES == 8
    return (vint){FOUR(0), FOUR(1), FOUR(2), FOUR(3), FOUR(4), FOUR(5), FOUR(6), FOUR(7)};
#elif LANES == 4
    return (vint){FOUR(0), FOUR(1), FOUR(2), FOUR(3)};
#else
    return FOUR(0);
#endif
#undef FOUR
}

INLINE void expand_entries(const codebook *book, const fetched_entries *entries, size_t first, uint32_t times,
                           uint32_t plus, vint parts[4]) {
    UNROLLED
    for (size_t half = 0; half < 2; half++) {
        const uint16_t *even = (const uint16_t *)(entries->lanes[0] + first) + half;
        const uint16_t *odd = (const uint16_t *)(entries->lanes[1] + first) + half;
        if (book->entry_size == 8) {
            load_eights(book->entries, even, parts + 2 * half);
        } else {
            parts[2 * half] = load_fours(book->entries, even);
            parts[2 * half + 1] = load_fours(book->entries, odd);
        }
    }
    UNROLLED
    for (int part = 0; part < 4; part++)
        parts[part] = parts[part] * times + EACH_BYTE(plus);
}

INLINE void expand_signed_entries(const codebook *book, const fetched_entries *entries, size_t first,
                                  vint signs, uint32_t offset, vint parts[4]) {
    expand_entries(book, entries, first, 1, 0, parts);
    UNROLLED
    for (int part = 0; part < 4; part++)
        parts[part] =
            subtract_bytes(negate_bytes(signs, part, parts[part]), splat_int(EACH_BYTE(256 - offset)));
}

INLINE vint byte_fields(vint bytes, const uint32_t *shifts, int width, int to) {
    return (bytes >> load_int(shifts) & EACH_BYTE((1U << width) - 1)) << to;
}

INLINE vint spread_fields(vint fields, int part) {
    vint byte = fields >> 8 * part & 0xFFU;
    vint nibbles = byte | byte << 12;
    return (nibbles | nibbles << 6) & EACH_BYTE(3);
}
