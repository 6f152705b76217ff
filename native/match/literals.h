/* Finds the leftmost of any number of strings. A filter proposes positions, and a walk down the sorted
 * strings settles each, so there is next to nothing to build. */
#pragma once

#include "characters.h"

enum { PROBES = 3 };

typedef struct {
    /* Given: see match/pattern.py. */
    uint8_t *bytes;        /* the strings, sorted and joined; in lower case if `caseless` */
    numbers starts, ranks; /* one start more than strings. At one position the lowest rank wins. */
    int caseless;
    int kelvin, long_s;    /* whether U+212A stands for k, and U+017F for s */
    size_t probes[PROBES]; /* the offsets that SIMD compares */
    size_t key_width;      /* how many bytes are hashed, of the strings that have that many */
    int64_t before, after; /* the assertions at either end of a match; -1 for none */

    /* Derived. */
    size_t shortest, longest;
    uint8_t nibbles[PROBES][2][16]; /* for each low and high half of a byte, the eighths of the list that have it */
    bool *keys; /* set at the hash of each string's first bytes */
    unsigned key_shift;
} literals;

bool literals_prepare(literals *self); /* false when out of memory */
void literals_free(literals *self);
bool literals_find(const literals *self, const alphabet *letters, const uint8_t *text, size_t length, size_t from,
                   span *found);
