#include "lib/text/normalize.h"

#include <string.h>

enum {
    MAX_DECOMPOSITION = 4,
    MAX_GROWTH = 3, /* of a text's size in bytes */
    COMBINING_CLASSES = 256,
};

static const utf8proc_option_t NFC = UTF8PROC_STABLE | UTF8PROC_COMPOSE;

static size_t combining_class(int32_t character) {
    return (size_t)utf8proc_get_property(character)->combining_class;
}

/* A stable counting sort. utf8proc_decompose() sorts by insertion, which a long run of marks would stall. */
static bool sort_marks(normalizer *work, const allocator *from, int32_t *marks, size_t count) {
    if (!mxi_grow(from, &work->sorted, &work->sorted_capacity, count, sizeof *marks))
        return false;
    uint32_t starts[COMBINING_CLASSES + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[combining_class(marks[i]) + 1]++;
    for (size_t i = 1; i < COMBINING_CLASSES; i++)
        starts[i] += starts[i - 1];
    for (size_t i = 0; i < count; i++)
        work->sorted[starts[combining_class(marks[i])]++] = marks[i];
    memcpy(marks, work->sorted, count * sizeof *marks);
    return true;
}

static bool order_marks(normalizer *work, const allocator *from, size_t count) {
    size_t first_mark = 0;
    size_t previous = 0;
    bool ordered = true;
    for (size_t i = 0; i <= count; i++) {
        size_t current = i < count ? combining_class(work->characters[i]) : 0;
        if (current == 0) {
            if (!ordered && !sort_marks(work, from, work->characters + first_mark, i - first_mark))
                return false;
            first_mark = i + 1;
        }
        ordered = current == 0 || (ordered && previous <= current);
        previous = current;
    }
    return true;
}

/* Appends the normal form of `run` to the first `length` bytes of the buffer. */
static bool append_normal_form(normalizer *work, const allocator *from, text_view run, size_t *length) {
    size_t count = 0;
    for (size_t at = 0; at < run.length; at += character_size(run.bytes[at])) {
        /* One more, for the zero byte that utf8proc_reencode() writes. */
        if (!mxi_grow(from, &work->characters, &work->character_capacity, count + MAX_DECOMPOSITION + 1,
                      sizeof *work->characters))
            return false;
        count += (size_t)utf8proc_decompose_char(character_at(run, at), work->characters + count,
                                                 MAX_DECOMPOSITION, NFC, NULL);
    }
    if (!order_marks(work, from, count))
        return false;
    size_t size = (size_t)utf8proc_reencode(work->characters, (utf8proc_ssize_t)count, NFC);
    memcpy(work->text.bytes + *length, work->characters, size);
    *length += size;
    return true;
}

/* Nothing combines with the character before ASCII, nor with the one before U+11A7, a Hangul vowel that
 * utf8proc would swallow. */
static bool starts_run(text_view text, size_t at) {
    return at == text.length || is_ascii(text.bytes[at]) ||
           (text.length - at >= 3 && memcmp(text.bytes + at, "\u11A7", 3) == 0);
}

bool mxi_normalize(normalizer *work, const allocator *from, text_view *text) {
    if (!reserve_text(&work->text, from, MAX_GROWTH * text->length))
        return false;
    size_t length = 0;
    size_t end = 0;
    for (size_t start = 0; start < text->length; start = end) {
        for (end = start + 1; !starts_run(*text, end);)
            end++;
        if (end == start + 1)
            work->text.bytes[length++] = text->bytes[start];
        else if (!append_normal_form(work, from, text_between(*text, start, end), &length))
            return false;
    }
    *text = (text_view){work->text.bytes, length};
    return true;
}

void mxi_normalizer_free(normalizer *work, const allocator *from) {
    mxi_release(from, work->text.bytes);
    mxi_release(from, work->characters);
    mxi_release(from, work->sorted);
}
