/** @file
 * A context: one text, what the model remembers of it, and how it is continued.
 */
#ifndef MATRICXON_CONTEXT_H
#define MATRICXON_CONTEXT_H

#include "engine.h"
#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

/** One conversation with a model, used by one thread at a time. */
typedef struct mxn_context mxn_context;

/** Properties of a context, for mxn_context_get(). */
enum {
    MXN_CONTEXT_TOKENS = 0,     /**< The number of tokens that it has read. */
    MXN_CONTEXT_CAPACITY = 1,   /**< The most tokens that it can hold. */
    MXN_CONTEXT_QUEUED = 2,     /**< The number of submitted tokens that it has yet to read. */
    MXN_CONTEXT_GENERATED = 3,  /**< The number of tokens that the last mxn_generate() wrote. */
    MXN_CONTEXT_STOP_REASON = 4 /**< Why the last mxn_generate() ended: an `MXN_STOP_` constant. */
};

/** Why generation ended. */
enum {
    MXN_STOP_NONE = 0,         /**< It has not run, or it failed. */
    MXN_STOP_END = 1,          /**< The model ended its text or its turn. */
    MXN_STOP_MAX_TOKENS = 2,   /**< It wrote ::MXN_OPTION_MAX_TOKENS tokens. */
    MXN_STOP_CONTEXT_FULL = 3, /**< The context has no room for another token. */
    MXN_STOP_CALLBACK = 4      /**< The callback asked to stop. */
};

/** Flags of mxn_context_eval() and mxn_context_submit(). */
enum {
    MXN_EVAL_ALL_LOGITS = 1 /**< Keep the logits after every token, not only after the last. */
};

/** Receives generated text, in whole UTF-8 characters. Returns 0 to go on, and anything else to stop. It must
 * not change or free the context. */
typedef int32_t (*mxn_text_fn)(void *user, const char *text, size_t length);

/** Makes an empty context. With a NULL @p engine it gets one of its own, made from @p options. @since 0.1 */
MXN_API mxn_status mxn_context_create(mxn_model *model, mxn_engine *engine, const mxn_options *options,
                                      mxn_context **context, mxn_error *error);

/** Makes a context that holds the tokens that @p parent has read, with its logits and its settings. The two
 * share that memory until one of them writes to it. With a NULL @p engine the fork gets one of its own, like
 * the parent's. @since 0.1 */
MXN_API mxn_status mxn_context_fork(const mxn_context *parent, mxn_engine *engine, mxn_context **context,
                                    mxn_error *error);

/** Frees a context, also while its engine is paused in the middle of its tokens. @since 0.1 */
MXN_API void mxn_context_free(mxn_context *context);

/** Changes those generation options that are set in @p options, and leaves the others. @since 0.1 */
MXN_API mxn_status mxn_context_configure(mxn_context *context, const mxn_options *options, mxn_error *error);

/** Returns an `MXN_CONTEXT_` property, or -1 for an unknown property or a null handle. @since 0.1 */
MXN_API int64_t mxn_context_get(const mxn_context *context, int32_t property);

/** Appends @p prompt as ordinary text, after BOS if the context is empty, and writes what follows to
 * @p on_text. The prompt may be empty. All that was written is then part of the context, but a stop token is
 * not. A character that is unfinished at the end arrives as U+FFFD. @since 0.1 */
MXN_API mxn_status mxn_generate(mxn_context *context, const char *prompt, size_t length, mxn_text_fn on_text,
                                void *user, mxn_error *error);

/** Appends any number of tokens and computes their logits. If it fails, the context keeps the tokens that it
 * had. @since 0.1 */
MXN_API mxn_status mxn_context_eval(mxn_context *context, const mxn_token *tokens, size_t count,
                                    uint32_t flags, mxn_error *error);

/** Like mxn_context_eval(), but only queues a copy of the tokens for mxn_engine_run(). The context must have
 * none queued. @since 0.1 */
MXN_API mxn_status mxn_context_submit(mxn_context *context, const mxn_token *tokens, size_t count,
                                      uint32_t flags, mxn_error *error);

/** Stores the logits of the last tokens read: @p rows rows (which may be NULL) of ::MXN_MODEL_LOGITS floats,
 * valid until the context changes. If reading them failed, it returns that failure. @since 0.1 */
MXN_API mxn_status mxn_context_logits(const mxn_context *context, const float **logits, size_t *rows,
                                      mxn_error *error);

/** Picks a token from the last logits, by the context's generation options. It does not append it.
 * @since 0.1 */
MXN_API mxn_status mxn_context_sample(mxn_context *context, mxn_token *token, mxn_error *error);

/** Keeps the first @p count tokens. It drops the rest, any that are queued, and the logits. @since 0.1 */
MXN_API mxn_status mxn_context_truncate(mxn_context *context, size_t count, mxn_error *error);

#ifdef __cplusplus
}
#endif

#endif
