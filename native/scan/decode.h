/* Loops that turn other encodings into UTF-8. src/dejafind/scan/grep_decoding.py decides where they apply. */
#pragma once

#include "buffer.h"

/* A pair table has a row for each first byte from 0x80 on, and in it an entry for each second byte. An entry is up
 * to 3 bytes of UTF-8, and a last byte that holds their number plus PAIR_TAKES times how many of the pair they stand
 * for. A last byte of 0 leaves the pair to the caller. */
enum { PAIR_ENTRY = 4, PAIR_TAKES = 4, PAIR_ROW = 256 * PAIR_ENTRY, PAIR_TABLE = 128 * PAIR_ROW };

/* Adds the text up to the first pair that is left to the caller, and returns how much of it that was. */
size_t decode_pairs(const uint8_t *text, size_t length, const uint8_t *table, buffer *out);

/* Adds the lines that follow the first terminator and end with one, and tells where they lie. A surrogate that is
 * not in a pair becomes U+FFFD. */
void decode_utf16_lines(const uint8_t *text, size_t length, bool is_big_endian, uint8_t terminator, size_t *start,
                        size_t *end, buffer *out);
