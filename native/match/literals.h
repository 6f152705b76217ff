/* Finds the leftmost of any number of strings. A SIMD or hash filter finds candidate positions, and a binary
 * search of the sorted strings checks each, so no automaton has to be built. */
#pragma once

#include "characters.h"

enum { PROBES = 3 };
enum { MAX_SIMD_LITERALS = 64 }; /* with more strings the nibble tables pass too much, and hashing is faster */

typedef struct {
    /* Set by the binding, from _literal_plan in match/pattern.py. */
    uint8_t *bytes;        /* the strings, sorted and joined; in lower case if `caseless` */
    numbers starts, ranks; /* one start more than strings. At one position the lowest rank wins. */
    int caseless;
    int kelvin, long_s;    /* whether U+212A stands for k, and U+017F for s */
    size_t probes[PROBES]; /* the offsets in a string whose bytes SIMD compares */
    size_t key_width;      /* how many bytes are hashed, of the strings that have that many */
    int64_t before, after; /* the assertions at either end of a match, or ANYWHERE */

    /* Set by literals_prepare. */
    size_t shortest, longest;
    /* For each probe, by the low and by the high nibble of a byte: a bit for each eighth of the list in which
     * some string has that nibble there. */
    uint8_t nibbles[PROBES][2][16];
    bool *keys; /* set at the hash of each string's first bytes */
    unsigned key_shift;
} literals;

bool literals_prepare(literals *self); /* false when out of memory */
void literals_free(literals *self);

/* Finds the leftmost match that starts at `from` or later. */
bool literals_find(const literals *self, const alphabet *letters, const uint8_t *text, size_t length, size_t from,
                   span *found);
