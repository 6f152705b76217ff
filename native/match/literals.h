/* Finds the leftmost of any number of strings. A SIMD or hash filter finds candidate positions, and a binary
 * search of the sorted strings checks each, so no automaton has to be built. */
#pragma once

#include "characters.h"
#include "vectors.h"

enum { MAX_SIMD_LITERALS = 64 }; /* with more strings the nibble tables pass too much, and hashing is faster */
enum { PROBES = 3, MAX_PROBE_OFFSET = 255 };

#define EACH_PROBE(i) _Pragma("GCC unroll 4") for (size_t i = 0; i < PROBES; i++)

typedef enum { ONE_STRING, ONE_CASELESS_STRING, MANY_STRINGS } probe_method;

/* For one offset, a bit for each eighth of the list in which some string has such a byte there. */
typedef struct {
    uint8_t low[16], high[16]; /* by its nibbles */
    uint8_t eighths[128];      /* by its lower seven bits */
} probe_tables;

/* The offsets in a string whose bytes SIMD compares. They start as a guess, and change while too many of the
 * candidates that they pass are false. Each thread has its own. */
typedef struct {
    uint8_t offsets[PROBES];
    bool checks_sides; /* whether the bytes before and after are compared too */

    size_t scanned, misses; /* since the last look at how well they do */
    size_t scanned_before;  /* in the period before a change that is on trial, or else 0 */
    uint8_t changed, replaced, last_tried; /* which probe changed, its offset before, and its offset after */
} literal_probes;

typedef struct {
    /* Set by the binding, from literal_plan in match/pattern.py. */
    uint8_t *bytes;        /* the strings, sorted and joined; in lower case if `caseless` */
    numbers starts, ranks; /* one start more than strings. At one position the lowest rank wins. */
    int caseless;
    int kelvin, long_s; /* whether U+212A stands for k, and U+017F for s */
    numbers folds;      /* pairs, in order: a code beyond ASCII, and the UTF-8 that it stands for, as in `folded` */
    literal_probes first_probes;
    size_t key_width;      /* how many bytes are hashed, of the strings that have that many */
    int64_t before, after; /* the assertions at either end of a match, or ANYWHERE */
    int has_empty;         /* the empty string is one too, but is found only in a record with no other */

    /* Set by literals_prepare. */
    size_t shortest, longest;
    int only_byte; /* if every match is this one byte, wherever it stands; or else -1 */
    uint32_t first_with[257]; /* the first string that starts with this byte or a greater one */
    probe_method method;
    probe_tables *tables;            /* for each offset; NULL if there are too many strings for SIMD */
    ascii_set not_before, not_after; /* bytes that the assertions do not allow beside a match */
    uint64_t *keys;                  /* a bit is set at the hash of each string's first bytes */
    unsigned key_shift;
    uint32_t *folded;  /* by code, that UTF-8 with its first byte lowest, or 0; NULL without `folds` */
    size_t fold_limit; /* the codes that `folded` covers */
    bool starts_ascii; /* whether any string does */
} literals;

bool literals_prepare(literals *self, const alphabet *letters); /* false when out of memory */
void literals_free(literals *self);

/* Finds the leftmost match that starts at `from` or later. */
bool literals_find(const literals *self, literal_probes *probes, const alphabet *letters, const uint8_t *text,
                   size_t length, size_t from, span *found);
