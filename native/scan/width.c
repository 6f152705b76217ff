/* How many columns the widest line takes, for wc -L. The C library says how wide each character is. */
#include "count.h"

#include <locale.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

static locale_t utf8_locale;

/* Loads a locale of our own, so that widths do not depend on what the process has passed to setlocale.
   On a system with no UTF-8 locale, characters outside ASCII have no width. */
static void load_locale(void)
{
    static const char *const names[] = {"C.UTF-8", "en_US.UTF-8", "C"};
    for (size_t i = 0; !utf8_locale && i < sizeof names / sizeof *names; i++)
        utf8_locale = newlocale(LC_CTYPE_MASK, names[i], (locale_t)0);
}

/* The width of the character that ends at text[end], or 0 if no well-formed one does. */
static int width_ending_at(const uint8_t *text, ptrdiff_t end, const uint8_t *tail)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    uint32_t code = 0;
    for (int back = 0; back < 4; back++) {
        uint8_t byte = end >= back ? text[end - back] : tail[COUNT_CONTEXT + end - back];
        if ((byte & 0xC0) == 0x80) {
            code |= (uint32_t)(byte & 0x3F) << 6 * back;
            continue;
        }
        if (!back || byte >> (6 - back) != (1 << (back + 2)) - 2) /* not the lead of this many bytes */
            return 0;
        code |= (uint32_t)(byte & 0x3F >> back) << 6 * back;
        int width = code >= least[back] && code <= 0x10FFFF ? wcwidth(code) : 0;
        return MAX(width, 0);
    }
    return 0;
}

/* How many of the next eight bytes are printable ASCII, before the first that is not. */
static int printable_run(const uint8_t *text)
{
    uint64_t bytes, ones = 0x0101010101010101;
    memcpy(&bytes, text, 8);
    uint64_t others = (bytes | (bytes - ones * ' ') | (bytes + ones)) & ones * 0x80;
    return others ? __builtin_ctzll(others) / 8 : 8;
}

void measure_lines(text_counts *counts, const uint8_t *text, size_t length, unsigned rules)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_locale);
    locale_t before = uselocale(utf8_locale);
    uint64_t column = counts->column, widest = counts->width;
    for (size_t at = 0; at < length; at++) {
        for (int run = 8; run == 8 && length - at > 8; at += run, column += run)
            run = printable_run(text + at);
        uint8_t byte = text[at];
        if (byte == '\t') {
            column = (column | 7) + 1;
        } else if (byte == '\n' || byte == '\r' || byte == '\f') {
            widest = MAX(widest, column);
            column = 0;
        } else if (byte < 0x80) {
            column += byte >= ' ' && byte != 0x7F;
        } else if (rules & COUNT_UTF8) {
            column += width_ending_at(text, at, counts->tail);
        }
    }
    counts->column = column;
    counts->width = MAX(widest, column);
    uselocale(before);
}
