/* Files that would load but compute the wrong thing, refused with their cause. */
#pragma once

#include "lib/arch/metadata.h"

/* GGUF files that are not a language model's weights. */
mxn_status mxi_refuse_other_files(const mxn_gguf *gguf, mxn_error *error);

/* Keys and tensors that change the maths of a supported architecture. */
void mxi_refuse_features(const metadata *m);
