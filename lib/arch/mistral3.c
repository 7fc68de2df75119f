/* Ministral 3: Llama, with attention that sharpens each time the text outgrows the original context. */
#include "lib/arch/decoder.h"
#include "lib/arch/rope.h"

void mxi_build_mistral3(decoder *d) {
    attend_op attention = {.rope = mxi_rope(d, ROPE_ADJACENT)};
    attention.growth = (float)mxi_number_key(&d->metadata, "attention.temperature_scale", 0);
    attention.growth_period = mxi_original_context(&d->metadata);
    mxi_embed(d);
    for (size_t layer = 0; mxi_enter_layer(d, layer); layer++) {
        mxi_attention(d, attention);
        mxi_feed_forward(d);
    }
    mxi_logits(d);
}
