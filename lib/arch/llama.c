/* Llama 2 and 3, Mistral and SmolLM2. Converters permute the rows of Q and K, so that RoPE's pairs are
 * adjacent. */
#include "lib/arch/decoder.h"

void mxi_build_llama(decoder *d) {
    attend_op attention = {.rope = mxi_rope(d, ROPE_ADJACENT)};
    mxi_embed(d);
    for (size_t layer = 0; mxi_enter_layer(d, layer); layer++) {
        mxi_attention(d, attention);
        mxi_feed_forward(d);
    }
    mxi_logits(d);
}
