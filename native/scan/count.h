/* Counts text as GNU wc does. Pieces may be cut anywhere, even inside a character. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* What to count beside lines and bytes, and by which locale's rules. */
enum {
    COUNT_WORDS = 1,
    COUNT_CHARS = 2,
    COUNT_WIDTH = 4,
    COUNT_UTF8 = 8,   /* else the C locale, where a byte is a character */
    COUNT_POSIX = 16, /* a no-break space does not end a word */
};

#define COUNT_CONTEXT 8 /* nothing but a line's width depends on text further back than this */

/* The counts of all the text added so far, exact after every piece. Start it as {0}. */
typedef struct {
    uint64_t lines, words, chars, bytes, width;
    uint64_t column;             /* how wide the unfinished line is */
    uint8_t tail[COUNT_CONTEXT]; /* the last bytes seen */
} text_counts;

/* Use the same `rules` for each piece of a text. If chars == bytes under COUNT_UTF8, the text is ASCII and
   every locale gives the same counts. */
void count_text(text_counts *counts, const uint8_t *text, size_t length, unsigned rules);

/* The part of count_text that keeps `width` and `column`. It reads `tail`, and leaves it as it is. */
void measure_lines(text_counts *counts, const uint8_t *text, size_t length, unsigned rules);
