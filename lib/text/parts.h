/* What a tokenizer is made of. */
#pragma once

#include "lib/text/added_tokens.h"
#include "lib/text/byte_level.h"
#include "lib/text/sentencepiece.h"

struct mxn_tokenizer {
    allocator allocator;
    mxn_gguf *own_file; /* NULL if a model owns the file */
    vocabulary vocab;
    added_tokens added;
    mxn_token added_bos; /* or NO_TOKEN */

    bool is_byte_level; /* the other model stays zeroed */
    byte_level byte_level;
    sentencepiece sentencepiece;
};

static inline mxn_status check_text_flags(uint32_t flags, mxn_error *error) {
    if (flags & ~(uint32_t)(MXN_TEXT_SPECIAL | MXN_TEXT_ADD_BOS | MXN_TEXT_CONTINUES))
        return FAIL(error, MXN_ERROR_ARGUMENT, "the flags 0x%X are not all MXN_TEXT_ constants", flags);
    return MXN_OK;
}
