#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/arithmetic.h"
#include "lib/base/error.h"

/* strerror() follows the locale and may share its buffer between threads. */
static mxn_status fail_with_errno(const char *action, mxn_error *error) {
    static const struct {
        int code;
        const char *text;
    } causes[] = {
        {ENOENT, "no such file or directory"},
        {EACCES, "permission denied"},
        {EPERM, "operation not permitted"},
        {ENOTDIR, "a part of the path is not a directory"},
        {ENAMETOOLONG, "the path is too long"},
        {ELOOP, "too many levels of symbolic links"},
        {EMFILE, "the process has too many open files"},
        {ENFILE, "the system has too many open files"},
        {ENOMEM, "not enough memory or address space"},
        {ENODEV, "its file system does not support that"},
        {ENXIO, "it is not a regular file"},
        {EIO, "input/output error"},
    };
    int code = errno;
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (causes[i].code == code)
            return FAIL(error, MXN_ERROR_SYSTEM, "cannot %s the file: %s", action, causes[i].text);
    return FAIL(error, MXN_ERROR_SYSTEM, "cannot %s the file: errno %d", action, code);
}

static const char *special_kind(mode_t mode) {
    if (S_ISDIR(mode))
        return "a directory";
    return S_ISFIFO(mode) ? "a pipe" : "a device";
}

static mxn_status map_descriptor(int descriptor, mapped_file *file, mxn_error *error) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0)
        return fail_with_errno("examine", error);
    if (!S_ISREG(facts.st_mode))
        return FAIL(error, MXN_ERROR_SYSTEM, "this is %s, not a regular file", special_kind(facts.st_mode));
    if (facts.st_size > PTRDIFF_MAX)
        return FAIL(error, MXN_ERROR_LIMIT, "the file is larger than the address space");
    if (facts.st_size == 0)
        return MXN_OK;
    void *bytes = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return fail_with_errno("map", error);
#ifdef MADV_HUGEPAGE
    /* Where the file system can, this saves most page faults and TLB misses. */
    madvise(bytes, (size_t)facts.st_size, MADV_HUGEPAGE);
#endif
    *file = (mapped_file){bytes, (size_t)facts.st_size};
    return MXN_OK;
}

mxn_status mxi_file_map(const char *path, mapped_file *file, mxn_error *error) {
    *file = (mapped_file){0};
    /* Without O_NONBLOCK, opening a pipe waits for a writer. */
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (descriptor < 0)
        return fail_with_errno("open", error);
    mxn_status status = map_descriptor(descriptor, file, error);
    close(descriptor);
    return status;
}

void mxi_file_unmap(const mapped_file *file) {
    if (file->bytes)
        munmap((void *)file->bytes, file->size);
}

bool mxi_file_is_missing(const char *path) {
    return access(path, F_OK) != 0 && errno == ENOENT;
}

mxn_status mxi_name_file(mxn_status status, const char *path, mxn_error *error) {
    enum { SHOWN_BYTES = 200 };
    if (status == MXN_OK || !error)
        return status;
    size_t length = strlen(path);
    size_t start = length - min_size(length, SHOWN_BYTES);
    while (start > 0 && (path[start] & 0xC0) == 0x80) /* inside a character */
        start++;
    mxn_error cause = *error;
    return FAIL(error, status, "%s%s: %s", start > 0 ? "..." : "", path + start, cause.message);
}
