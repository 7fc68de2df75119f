/* The formats that store each weight as a float. */
#include "reference/steps.h"

DEQUANTIZER(f32) {
    *weights = float_from_bits(read_u32(block->value));
}

DEQUANTIZER(f16) {
    *weights = read_half(block->value);
}

DEQUANTIZER(bf16) {
    *weights = bfloat_to_float(read_u16(block->value));
}

DEQUANTIZER(f8_e4m3) {
    *weights = fp8_to_float(block->value);
}
