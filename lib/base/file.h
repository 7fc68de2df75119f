/* Read-only views of whole files. Paths are UTF-8, and no handle of the system stays open. */
#pragma once

#include <matricxon/status.h>
#include <stdbool.h>

/* Zeroed, it is an empty file. */
typedef struct {
    const uint8_t *bytes;
    size_t size;
} mapped_file;

/* Anything but a regular file is MXN_ERROR_SYSTEM, at once. The message leaves the path to mxi_name_file().
 */
mxn_status mxi_file_map(const char *path, mapped_file *file, mxn_error *error);
void mxi_file_unmap(const mapped_file *file);

bool mxi_file_is_missing(const char *path);

/* Puts the path before a failure's message, shortened so that the cause still fits. Returns `status`. */
mxn_status mxi_name_file(mxn_status status, const char *path, mxn_error *error);
