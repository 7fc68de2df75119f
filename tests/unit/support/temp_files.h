/* Files in a folder of the test program's own, which is removed when the program exits. */
#pragma once

#include <stddef.h>

/* Returns where a file of this name goes. A name gives the same string each time, valid until exit. */
const char *temp_path(const char *name);

/* Replaces the file and returns its path. What is still mapped of a former file stays valid. */
const char *write_temp_file(const char *name, const void *bytes, size_t size);
