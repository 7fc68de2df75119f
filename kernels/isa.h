/* The instruction sets that the kernels are compiled for. */
#pragma once

/* Within a CPU family, later is faster. */
typedef enum {
    ISA_PORTABLE,
    ISA_AVX2,
    ISA_AVXVNNI,
    ISA_AVX512,
    ISA_AVX512BF16,
    ISA_DOTPROD,
    ISA_I8MM,
    ISA_COUNT
} isa_id;

#define ISA_NAMES "portable", "avx2", "avxvnni", "avx512", "avx512bf16", "dotprod", "i8mm"
