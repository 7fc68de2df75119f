#include "lib/arch/decoder.h"

#include <math.h>
#include <stdio.h>

#include "lib/arch/rope.h"
#include "lib/base/arithmetic.h"

static void read_heads(decoder *d) {
    builder *b = d->builder;
    const metadata *m = &d->metadata;
    d->heads = mxi_size_key(m, "attention.head_count", NO_DEFAULT);
    mxi_check_limit(b, "a head count", d->heads, MAX_HEADS);
    d->kv_heads = mxi_size_key(m, "attention.head_count_kv", (int64_t)d->heads);
    if (d->heads % d->kv_heads != 0)
        BUILD_FAIL(b, MXN_ERROR_MALFORMED, "the model's %zu heads cannot share %zu key and value heads",
                   d->heads, d->kv_heads);

    int64_t even_share = d->width < d->heads ? NO_DEFAULT : (int64_t)(d->width / d->heads);
    d->head_size = mxi_size_key(m, "attention.key_length", even_share);
    mxi_check_limit(b, "a head size", d->head_size, MAX_HEAD_SIZE);
    size_t value_length = mxi_size_key(m, "attention.value_length", (int64_t)d->head_size);
    if (value_length != d->head_size)
        BUILD_FAIL(b, MXN_ERROR_UNSUPPORTED,
                   "the model has a key length of %zu and a value length of %zu, and unequal lengths are "
                   "not supported",
                   d->head_size, value_length);
}

void mxi_read_hyperparameters(decoder *d) {
    builder *b = d->builder;
    const metadata *m = &d->metadata;
    d->sizes.layers = mxi_size_key(m, "block_count", NO_DEFAULT);
    mxi_check_limit(b, "a layer count", d->sizes.layers, MAX_LAYERS);
    d->width = mxi_size_key(m, "embedding_length", NO_DEFAULT);
    d->hidden_width = mxi_size_key(m, "feed_forward_length", NO_DEFAULT);
    d->epsilon = (float)mxi_number_key(m, "attention.layer_norm_rms_epsilon", NO_DEFAULT);
    read_heads(d);

    /* Until a sliding window is full, it equals full attention. */
    size_t context = min_size(mxi_size_key(m, "context_length", NO_DEFAULT), MAX_CONTEXT_TOKENS);
    d->sizes.context_tokens =
        min_size(context, mxi_optional_size_key(m, "attention.sliding_window", context));

    const gguf_tensor *table = mxi_find_weights(b, "token_embd");
    d->sizes.vocabulary = table ? table->shape[1] : 0;

    d->residual = mxi_add_value(b, d->width);
    d->queries = mxi_add_value(b, d->heads * d->head_size);
    d->keys = mxi_add_value(b, d->kv_heads * d->head_size);
    d->values = mxi_add_value(b, d->kv_heads * d->head_size);
    d->attended = mxi_add_value(b, d->heads * d->head_size);
    d->hidden = mxi_add_value(b, d->hidden_width);
}

size_t mxi_rope(decoder *d, int pairing) {
    rope rotation = mxi_read_rope(&d->metadata, d->head_size);
    rotation.pairing = pairing;
    return mxi_add_rope(d->builder, rotation);
}

void mxi_embed(decoder *d) {
    d->embeddings = mxi_bind_matrix(d->builder, "token_embd", d->sizes.vocabulary, d->width);
    mxi_add_op(d->builder, (op){.kind = OP_EMBED, .embed = {d->embeddings, d->residual}});
}

bool mxi_enter_layer(decoder *d, size_t layer) {
    builder *b = d->builder;
    b->scope[0] = '\0';
    if (layer >= d->sizes.layers || b->status != MXN_OK)
        return false;
    snprintf(b->scope, sizeof b->scope, "blk.%zu.", layer);
    return true;
}

rms_norm mxi_norm(decoder *d, const char *name, size_t width) {
    return (rms_norm){mxi_bind_vector(d->builder, name, width), d->epsilon};
}

static projection linear(decoder *d, const char *name, size_t columns, size_t rows, value_id out) {
    matrix_id weights = mxi_bind_matrix(d->builder, name, rows, columns);
    return (projection){weights, mxi_bind_bias(d->builder, name, rows), out};
}

static void add_projections(decoder *d, project_op project) {
    mxi_add_op(d->builder, (op){.kind = OP_PROJECT, .project = project});
}

static void add_to_residual(decoder *d, const char *name, value_id in, size_t in_width) {
    projection update = linear(d, name, in_width, d->width, d->residual);
    add_projections(d, (project_op){.in = in, .combine = COMBINE_ADD, .count = 1, .projections = {update}});
}

void mxi_attention(decoder *d, attend_op variant) {
    size_t query_width = d->heads * d->head_size, kv_width = d->kv_heads * d->head_size;
    rms_norm norm = mxi_norm(d, "attn_norm", d->width);
    projection q = linear(d, "attn_q", d->width, query_width, d->queries);
    projection k = linear(d, "attn_k", d->width, kv_width, d->keys);
    projection v = linear(d, "attn_v", d->width, kv_width, d->values);
    add_projections(d, (project_op){d->residual, norm, COMBINE_STORE, 3, {q, k, v}});

    variant.queries = d->queries;
    variant.keys = d->keys;
    variant.values = d->values;
    variant.out = d->attended;
    variant.heads = d->heads;
    variant.state = mxi_add_state(d->builder, (layer_state){STATE_FULL_KV, d->kv_heads, d->head_size});
    variant.scale = 1 / sqrtf((float)d->head_size);
    mxi_add_op(d->builder, (op){.kind = OP_ATTEND, .attend = variant});

    add_to_residual(d, "attn_output", d->attended, query_width);
}

void mxi_feed_forward(decoder *d) {
    rms_norm norm = mxi_norm(d, "ffn_norm", d->width);
    projection gate = linear(d, "ffn_gate", d->width, d->hidden_width, d->hidden);
    projection up = linear(d, "ffn_up", d->width, d->hidden_width, d->hidden);
    add_projections(d, (project_op){d->residual, norm, COMBINE_SWIGLU, 2, {gate, up}});
    add_to_residual(d, "ffn_down", d->hidden, d->hidden_width);
}

void mxi_logits(decoder *d) {
    builder *b = d->builder;
    size_t rows = d->sizes.vocabulary;
    rms_norm norm = mxi_norm(d, "output_norm", d->width);
    bool is_tied = !mxi_find_weights(b, "output");
    matrix_id weights = is_tied ? d->embeddings : mxi_bind_matrix(b, "output", rows, d->width);
    projection output = {weights, mxi_bind_bias(b, "output", rows), VALUE_LOGITS};
    add_projections(d, (project_op){d->residual, norm, COMBINE_STORE, 1, {output}});
}
