/** @file
 * What this build of the library is, and what it can do on this machine.
 */
#ifndef MATRICXON_LIBRARY_H
#define MATRICXON_LIBRARY_H

#include "options.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The version of these headers, as major * 10000 + minor * 100 + patch. */
#define MXN_VERSION 100

/** Returns the version of the library that is running, in the form of ::MXN_VERSION. @since 0.1 */
MXN_API uint32_t mxn_version(void);

/** Returns the name of a supported architecture, or NULL once @p index is past the last. @since 0.1 */
MXN_API const char *mxn_architecture_at(size_t index);

/** Stores the name of the instruction set that the kernels use on this CPU under ::MXN_OPTION_ISA.
 * @since 0.1 */
MXN_API mxn_status mxn_isa(const mxn_options *options, const char **name, mxn_error *error);

/** Returns the thread count used when ::MXN_OPTION_THREADS is not set: the physical cores that the calling
 * thread may run on, within the container's CPU quota. @since 0.1 */
MXN_API int32_t mxn_default_threads(void);

#ifdef __cplusplus
}
#endif

#endif
