/* Unpacks a model's weights to floats at load, for those who would rather not compute on packed ones. */
#pragma once

#include "lib/base/options.h"
#include "lib/graph/builder.h"

/* WEIGHTS_F32 widens every matrix. WEIGHTS_F16 leaves those of 16 bits or more as they are, and takes F32
 * for a matrix whose values F16 cannot hold. */
mxn_status mxi_unpack_weights(owned_graph *owner, weight_mode mode, size_t threads, mxn_error *error);
