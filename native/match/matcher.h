/* A compiled pattern: a SIMD search for its required literals, then an automaton or PCRE2 to confirm. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct matcher matcher;         /* shared by threads */
typedef struct match_state match_state; /* each thread needs its own, which is cheap to make */

typedef struct {
    size_t start, end;
} span;

typedef enum { MATCH_GAVE_UP = -1, MATCH_NONE, MATCH_FOUND } match_result;

/* The matcher keeps freed states for the next caller, so it must outlive them. */
match_state *match_state_new(const matcher *pattern); /* NULL when out of memory */
void match_state_free(match_state *state);

/* Both searches below use what they learnt in their last call, if they are given the same pointer and length and
 * `from` is not 0 and is past their last result. The text must then be the same too. */

/* Finds the first record (a line or a name) of text[from, length) that holds a match. `from` starts a
 * record. Records end with the matcher's terminator, which the last may lack and `record` leaves out.
 * Nothing outside text[0, length) is read. */
match_result match_record(match_state *state, const uint8_t *text, size_t length, size_t from, span *record);

/* Adds the number of such records to `count`. Gives MATCH_NONE at the end of the text. */
match_result match_count_records(match_state *state, const uint8_t *text, size_t length, size_t from, int64_t *count);

/* Finds the first match in `subject` that starts at `from` or later. The subject is one record without its
 * terminator, or a whole text for a pattern that may cross lines. */
match_result match_next(match_state *state, const uint8_t *subject, size_t length, size_t from, span *found);

/* The byte, if the matches are all the places where one byte stands; or else -1. */
int matcher_only_byte(const matcher *pattern);

/* Where a group matched in the last match_next, whose subject must still be there; false if it took no part. */
bool match_group(const match_state *state, size_t group, span *found);

/* Why the last call gave up, as a sentence for the user. */
const char *match_failure(const match_state *state);
