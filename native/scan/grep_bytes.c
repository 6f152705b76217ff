/* What is done to the bytes of a file before they are searched as lines: binary ones are cut, and encoded ones decoded. */
#include "grep.h"
#include "match/characters.h"

/* ripgrep reads through a window that slides by whole lines, and drops the window in which it meets a NUL. */
void slide_window(file_progress *file, slice text, int64_t offset, int64_t clean_to, uint8_t terminator)
{
    while (file->window_end <= clean_to) {
        size_t seen = file->window_end > offset ? (size_t)(file->window_end - offset) : 0;
        const uint8_t *last = memrchr(text.data, terminator, seen < text.length ? seen : text.length);
        int64_t line_end = offset + (last ? last + 1 - text.data : 0);
        if (line_end > file->window_start)
            file->window_start = line_end;
        else if (file->window_end - file->window_start >= file->window_size) /* it grows to hold a long line */
            file->window_size *= 3;
        file->window_end = file->window_start + file->window_size;
    }
}

void split_at_nuls(uint8_t *restrict to, slice text, uint8_t terminator)
{
    for (size_t i = 0; i < text.length; i++)
        to[i] = text.data[i] ? text.data[i] : terminator;
}

bool is_ascii(slice text)
{
    return are_all_ascii(text.data, text.length);
}

size_t decode_code_page(uint8_t *to, slice text, const uint8_t *code_page)
{
    enum { STEP = 64 };
    size_t length = 0;
    for (size_t at = 0; at < text.length;) {
        size_t stop = MIN(at + STEP, text.length);
        if (stop - at == STEP && are_all_ascii(text.data + at, STEP)) {
            memcpy(to + length, text.data + at, STEP);
            length += STEP, at = stop;
        }
        for (; at < stop; at++) {
            const uint8_t *entry = code_page + CODE_PAGE_ENTRY * text.data[at];
            memcpy(to + length, entry, CODE_PAGE_ENTRY);
            length += entry[CODE_PAGE_ENTRY - 1] & 3;
        }
    }
    return length;
}
