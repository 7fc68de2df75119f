/* The types of metadata values, and reading a key that was already looked up. */
#pragma once

#include "lib/gguf/gguf.h"

/* Returns 0 if the type is not a number. */
size_t mxi_number_bytes(uint32_t type);

/* Fails with `status`, saying what the key holds and what was `wanted` of it. */
mxn_status mxi_wrong_type(const gguf_key *key, const char *wanted, mxn_status status, mxn_error *error);

/* What mxi_read_int() and its kin do with a key. For NULL, they leave `value` alone. */
mxn_status mxi_single_int(const gguf_key *key, int64_t lowest, int64_t highest, int64_t *value,
                          mxn_error *error);
mxn_status mxi_single_float(const gguf_key *key, double *value, mxn_error *error);
mxn_status mxi_single_text(const gguf_key *key, text_view *value, mxn_error *error);
