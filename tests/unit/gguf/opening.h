/* What the GGUF tests share. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "lib/base/arithmetic.h"
#include "lib/gguf/gguf.h"
#include "lib/gguf/reader_limits.h"
#include "tests/unit/support/gguf_builder.h"
#include "tests/unit/support/testing.h"

static inline mxn_gguf *open_gguf(const char *path) {
    mxn_gguf *gguf;
    assert_ok(mxn_gguf_open(path, NULL, &gguf, &error));
    return gguf;
}

/* A refusal must also give no handle, leak nothing and work without an error record. */
#define assert_refused(path, status, words) check_refused(path, status, words, __FILE__, __LINE__)

static inline void check_refused(const char *path, mxn_status status, const char *words, const char *file,
                                 int line) {
    allocation_log log = {0};
    mxn_options *options = options_with_logged_allocator(&log);
    mxn_gguf *gguf = (mxn_gguf *)&log;
    mxn_error error = {0};
    check_status(mxn_gguf_open(path, options, &gguf, &error), &error, status, words, file, line);
    assert_null(gguf);
    assert_int_equal(mxn_gguf_open(path, options, &gguf, NULL), status);
    assert_int_equal(log.live, 0);
    mxn_options_free(options);
}

static inline void put_scalar(gguf_builder *builder, const char *name, float value) {
    put_tensor(builder, name, MXN_FORMAT_F32, 1, (uint64_t[]){1}, &value, sizeof value);
}

static inline void assert_scalar(const mxn_gguf *gguf, const char *name, float value) {
    const gguf_tensor *tensor = mxi_gguf_tensor(gguf, name);
    assert_non_null(tensor);
    assert_int_equal(tensor->size, sizeof value);
    assert_memory_equal(tensor->data, &value, sizeof value);
}
