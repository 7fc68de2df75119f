/* Telling a GGUF file from what a failed download or a wrong pick leaves in its place. */
#pragma once

#include <matricxon/status.h>

/* Passes bytes that begin as a GGUF file does, however few. For others, it says what they seem to be. */
mxn_status mxi_check_signature(const uint8_t *bytes, size_t size, mxn_error *error);
