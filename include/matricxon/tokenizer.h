/** @file
 * Text to tokens and back.
 */
#ifndef MATRICXON_TOKENIZER_H
#define MATRICXON_TOKENIZER_H

#include "options.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A vocabulary and its rules. It is immutable: any threads may share it. */
typedef struct mxn_tokenizer mxn_tokenizer;

/** An index into the vocabulary. */
typedef int32_t mxn_token;

/** Flags of mxn_tokenize() and mxn_detokenize(). */
enum {
    /** Tokenizing reads spellings such as `<|im_end|>` as their special tokens, and detokenizing writes
     * control tokens. Without it such spellings are ordinary text. Never set it on text that a user typed. */
    MXN_TEXT_SPECIAL = 1,
    /** Tokenizing puts the model's BOS token first, if the model uses one and the text does not start with
     * it. */
    MXN_TEXT_ADD_BOS = 2,
    /** The text goes on from earlier text, so SentencePiece's leading space is neither added nor removed. */
    MXN_TEXT_CONTINUES = 4
};

/** Properties of a tokenizer, for mxn_tokenizer_get(). */
enum {
    MXN_TOKENIZER_SIZE = 0, /**< The number of tokens. */
    MXN_TOKENIZER_BOS = 1,  /**< The token that ::MXN_TEXT_ADD_BOS adds, or -1 if it adds none. */
    MXN_TOKENIZER_EOS = 2   /**< The file's end-of-text token, or -1. */
};

/** Opens the vocabulary of a GGUF file, which needs no weights. @since 0.1 */
MXN_API mxn_status mxn_tokenizer_open(const char *path, const mxn_options *options, mxn_tokenizer **tokenizer,
                                      mxn_error *error);

/** Frees a tokenizer that mxn_tokenizer_open() opened. @since 0.1 */
MXN_API void mxn_tokenizer_free(mxn_tokenizer *tokenizer);

/** Returns an `MXN_TOKENIZER_` property, or -1 for an unknown property or a null handle. @since 0.1 */
MXN_API int64_t mxn_tokenizer_get(const mxn_tokenizer *tokenizer, int32_t property);

/** Returns 1 if the token ends a text or a turn, and otherwise 0. @since 0.1 */
MXN_API int32_t mxn_token_is_stop(const mxn_tokenizer *tokenizer, mxn_token token);

/** Turns text into tokens and stores their number in @p count. If they exceed @p capacity, the status is
 * ::MXN_ERROR_TOO_SMALL. Invalid UTF-8 is an error that names the byte. @since 0.1 */
MXN_API mxn_status mxn_tokenize(const mxn_tokenizer *tokenizer, const char *text, size_t length,
                                uint32_t flags, mxn_token *tokens, size_t capacity, size_t *count,
                                mxn_error *error);

/** Turns tokens into text, without a final zero byte, and stores its size in @p length. If that exceeds
 * @p capacity, the status is ::MXN_ERROR_TOO_SMALL. Bytes that form no character become U+FFFD. @since 0.1 */
MXN_API mxn_status mxn_detokenize(const mxn_tokenizer *tokenizer, const mxn_token *tokens, size_t count,
                                  uint32_t flags, char *text, size_t capacity, size_t *length,
                                  mxn_error *error);

#ifdef __cplusplus
}
#endif

#endif
