/* Qwen2 and Qwen2.5. Their Q, K and V have biases, which any projection takes if the file has them. */
#include "lib/arch/decoder.h"

void mxi_build_qwen2(decoder *d) {
    attend_op attention = {.rope = mxi_rope(d, ROPE_HALVES)};
    mxi_embed(d);
    for (size_t layer = 0; mxi_enter_layer(d, layer); layer++) {
        mxi_attention(d, attention);
        mxi_feed_forward(d);
    }
    mxi_logits(d);
}
