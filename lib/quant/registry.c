#include "lib/quant/registry.h"

#include "lib/base/arithmetic.h"
#include "lib/base/cpu.h"
#include "lib/base/error.h"

#define ROW(NAME, name, weights)                                                                             \
    {MXN_FORMAT_##NAME, #NAME, weights, sizeof(block_##name), mxi_dequantize_##name},
static const format_info formats[] = {ALL_FORMATS(ROW)};

const format_info *mxi_format(int64_t id) {
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].id == id)
            return &formats[i];
    return NULL;
}

mxn_status mxi_require_format(mxn_format id, const format_info **format, mxn_error *error) {
    *format = mxi_format(id);
    return *format ? MXN_OK : FAIL(error, MXN_ERROR_UNSUPPORTED, "weight format %d is not supported", id);
}

mxn_status mxi_check_packed_size(const format_info *format, size_t rows, size_t columns, size_t size,
                                 mxn_error *error) {
    if (columns % format->block_weights != 0)
        return FAIL(error, MXN_ERROR_ARGUMENT, "%zu weights are not a whole number of %s blocks of %zu",
                    columns, format->name, format->block_weights);
    size_t weights, bytes;
    if (!checked_multiply(rows, columns, &weights) ||
        !checked_multiply(weights / format->block_weights, format->block_bytes, &bytes))
        return FAIL(error, MXN_ERROR_ARGUMENT, "%zu rows of %zu weights cannot fit in memory", rows, columns);
    if (bytes != size)
        return FAIL(error, MXN_ERROR_ARGUMENT, "%zu %s weights take %zu bytes, but %zu were given", weights,
                    format->name, bytes, size);
    return MXN_OK;
}

mxn_format mxn_format_at(size_t index) {
    return index < COUNT_OF(formats) ? formats[index].id : -1;
}

const char *mxn_format_name(mxn_format format) {
    const format_info *info = mxi_format(format);
    return info ? info->name : NULL;
}

mxn_status mxn_format_block(mxn_format format, size_t *weights, size_t *bytes, mxn_error *error) {
    const format_info *info;
    TRY(mxi_require_format(format, &info, error));
    if (weights)
        *weights = info->block_weights;
    if (bytes)
        *bytes = info->block_bytes;
    return MXN_OK;
}

mxn_status mxn_dequantize(mxn_format format, const void *packed, size_t size, float *weights, size_t count,
                          mxn_error *error) {
    const format_info *info;
    TRY(mxi_require_format(format, &info, error));
    TRY(mxi_check_packed_size(info, 1, count, size, error));
    if (count == 0)
        return MXN_OK;
    REQUIRE(packed, error);
    REQUIRE(weights, error);
    uint64_t mode = mxi_float_mode_enter();
    info->dequantize(packed, count / info->block_weights, weights);
    mxi_float_mode_restore(mode);
    return MXN_OK;
}
