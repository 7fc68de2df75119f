/* Codebook lookups that load one entry at a time, for sets whose registers cannot hold a codebook. The set
 * supplies load_entries, which gives each lane `words` 32-bit words from entry number indices[lane]. */
#pragma once

enum { FETCHED_AT_ONCE = 1 };

INLINE vfloat odd_multiples(vint fields, uint32_t mask, float unit) {
    return multiply_add(to_float(fields & mask), splat_float(2 * unit), splat_float(unit));
}

INLINE vint load_byte_pairs(const void *from) {
    vint both = load_widened(from, 2);
    return (both | both << 8) & 0x00FF00FFU;
}

INLINE vint with_upper_bits(vint pairs, vint upper, const uint32_t *shifts, int width, int apart) {
    uint32_t mask = (1U << width) - 1;
    upper >>= load_int(shifts);
    return pairs | (upper << 8 & mask << 8) | (upper << (24 - apart) & mask << 24);
}

INLINE void apply_signs(vint signs, uint32_t offset, vint parts[4]) {
    UNROLLED
    for (int part = 0; part < 4; part++) {
        vint is_negative = choose_bytes(signs, part, splat_int(0), splat_int(~0U));
        parts[part] = subtract_bytes(parts[part] ^ is_negative, is_negative);
        parts[part] = subtract_bytes(parts[part], splat_int(EACH_BYTE(256 - offset)));
    }
}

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

INLINE void expand_signed_entries(const codebook *book, const void *entries, vint signs, uint32_t offset,
                                  vint parts[4]) {
    expand_entries(book, entries, 1, 0, parts);
    apply_signs(signs, offset, parts);
}

INLINE void lookup_signed_quads(const codebook *book, vint indices, vint ninth_bits, vint signs,
                                uint32_t offset, vint parts[4]) {
    uint16_t whole[2][2 * LANES];
    UNROLLED
    for (int odd = 0; odd < 2; odd++) {
        vint ninth = (ninth_bits << (8 - odd) & 1U << 8) | (ninth_bits << (22 - odd) & 1U << 24);
        spill_indices(whole[odd], (indices >> 8 * odd & 0x00FF00FFU) | ninth);
    }
    UNROLLED
    for (int part = 0; part < 4; part++)
        load_entries(book->entries, whole[part % 2] + part / 2, 1, parts + part);
    apply_signs(signs, offset, parts);
}

INLINE vint spread_fields(vint fields, int part) {
    vint byte = fields >> 8 * part & 0xFFU;
    vint nibbles = byte | byte << 12;
    return (nibbles | nibbles << 6) & EACH_BYTE(3);
}
