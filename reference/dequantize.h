/* What each format means: plain scalar dequantizers that share no logic with the kernels. */
#pragma once

#include <stddef.h>

#include "reference/blocks.h"
#include "reference/formats.h"

typedef void dequantize_fn(const void *blocks, size_t block_count, float *weights);

#define DECLARE_DEQUANTIZER(NAME, name, weights) dequantize_fn mxi_dequantize_##name;
ALL_FORMATS(DECLARE_DEQUANTIZER)
#undef DECLARE_DEQUANTIZER
