/* What the CPU can do, and how much of it this process may use. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "kernels/isa.h"

/* Whether both the CPU and the system support every instruction that this set's kernels use. */
bool mxi_cpu_has(isa_id isa);

/* Sets the floating-point mode that results depend on: round to nearest, no traps, subnormals kept. Returns
 * the thread's former mode, for mxi_float_mode_restore. */
uint64_t mxi_float_mode_enter(void);
void mxi_float_mode_restore(uint64_t mode);
