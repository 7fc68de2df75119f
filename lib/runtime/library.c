#include <matricxon/library.h>

#include "lib/base/error.h"
#include "lib/base/options.h"

uint32_t mxn_version(void) {
    return MXN_VERSION;
}

mxn_status mxn_isa(const mxn_options *options, const char **name, mxn_error *error) {
    static const char *const names[] = {ISA_NAMES};
    REQUIRE(name, error);
    isa_id isa;
    TRY(mxi_option_isa(options, &isa, error));
    *name = names[isa];
    return MXN_OK;
}
