/* The two innermost loops of the matchers again, for AVX-512. Its comparisons give a bit for each of 64 bytes at once,
 * so they do not fit the operations of vectors.h. */
#pragma once

#include "bit_streams.h"
#include "literals.h"

/* Moves `*at` on, 64 positions at a time, to the first word that has candidates or starts at `stop` or later. Returns a
 * bit for each candidate. Sets `may_be_wide` if it passed a byte that is not ASCII and the strings are caseless. */
uint64_t next_word_avx512(const literals *self, const uint8_t offsets[PROBES], const uint8_t *text, size_t *at,
                          size_t stop, bool *may_be_wide);

/* A bit for each candidate among the first `count` positions, of which there are 1 to 64. */
uint64_t short_word_avx512(const literals *self, const uint8_t offsets[PROBES], const uint8_t *text, size_t count);

/* Gives each of `count` words of text a bit for each byte that is in the class. */
void classify_avx512(const byte_class *class, const uint8_t *text, size_t count, uint64_t *bits);
