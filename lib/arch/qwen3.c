/* Qwen3, which normalizes each head of the queries and keys before RoPE. */
#include "lib/arch/decoder.h"

void mxi_build_qwen3(decoder *d) {
    attend_op attention = {.rope = mxi_rope(d, ROPE_HALVES)};
    mxi_embed(d);
    for (size_t layer = 0; mxi_enter_layer(d, layer); layer++) {
        attention.query_norm = mxi_norm(d, "attn_q_norm", d->head_size);
        attention.key_norm = mxi_norm(d, "attn_k_norm", d->head_size);
        mxi_attention(d, attention);
        mxi_feed_forward(d);
    }
    mxi_logits(d);
}
