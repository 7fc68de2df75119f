/* The operations that are the same plain C in every instruction set. Included once vint and vfloat exist. */
#pragma once

#define DEFINE_MEMORY_ACCESS(type, load, store)                                                              \
    INLINE type load(const void *from) {                                                                     \
        type value;                                                                                          \
        memcpy(&value, from, sizeof value);                                                                  \
        return value;                                                                                        \
    }                                                                                                        \
    INLINE void store(void *to, type value) {                                                                \
        memcpy(to, &value, sizeof value);                                                                    \
    }

DEFINE_MEMORY_ACCESS(vint, load_int, store_int)
DEFINE_MEMORY_ACCESS(vfloat, load_float, store_float)

/* Kernels run on little-endian CPUs, as GGUF files are. */
INLINE uint32_t read_bytes(const void *from, int size) {
    uint8_t byte;
    uint16_t half;
    uint32_t whole;
    if (size == 1)
        return memcpy(&byte, from, 1), byte;
    if (size == 2)
        return memcpy(&half, from, 2), half;
    return memcpy(&whole, from, 4), whole;
}

INLINE vint splat_int(uint32_t value) {
    return (vint){0} + value;
}

INLINE vfloat splat_float(float value) {
    return value - (vfloat){0}; /* unlike adding zero, this keeps -0, so it costs nothing */
}

INLINE vint as_int(vfloat value) {
    return load_int(&value);
}

INLINE vfloat as_float(vint bits) {
    return load_float(&bits);
}
