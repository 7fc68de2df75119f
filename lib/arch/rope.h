/* Rotary position encoding, as a file's keys and tensors describe it. */
#pragma once

#include "lib/arch/metadata.h"

/* Works out the frequencies and the amplitude. The pairing is in no key: it follows the architecture. */
rope mxi_read_rope(const metadata *m, size_t head_size);

/* The context that the model was trained on before its RoPE was scaled. */
size_t mxi_original_context(const metadata *m);
