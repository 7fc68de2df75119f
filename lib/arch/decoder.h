/* The parts that decoder-only transformers share. An architecture puts them in order. */
#pragma once

#include "lib/arch/architecture.h"
#include "lib/arch/metadata.h"

enum { MAX_LAYERS = 1024, MAX_CONTEXT_TOKENS = 1 << 24 };

typedef struct {
    builder *builder;
    metadata metadata;
    model_sizes sizes;
    size_t width, hidden_width, heads, kv_heads, head_size;
    float epsilon;
    matrix_id embeddings;
    value_id residual, queries, keys, values, attended, hidden;
} decoder;

void mxi_read_hyperparameters(decoder *d);

/* Adds the file's RoPE to the graph, and returns its index. */
size_t mxi_rope(decoder *d, int pairing);

/* residual = embeddings[token] */
void mxi_embed(decoder *d);

/* Makes tensor names refer to this layer. Past the last, or after a failure, it returns false. */
bool mxi_enter_layer(decoder *d, size_t layer);

rms_norm mxi_norm(decoder *d, const char *name, size_t width);

/* residual += output(attend(q(x), k(x), v(x))), where x = norm(residual). `variant` holds what sets the
 * architecture apart: its RoPE, its norms of heads and its growth. */
void mxi_attention(decoder *d, attend_op variant);

/* residual += down(silu(gate(x)) * up(x)), where x = norm(residual) */
void mxi_feed_forward(decoder *d);

/* logits = output(norm(residual)) */
void mxi_logits(decoder *d);

void mxi_build_llama(decoder *d);
void mxi_build_mistral3(decoder *d);
void mxi_build_qwen2(decoder *d);
void mxi_build_qwen3(decoder *d);
