/* Finds a match and its groups in one pass over a short subject, by backtracking.
 *
 * The DFA takes a look-up for each byte and each waits for the last, and it needs further passes for the start and
 * for the groups. Where line after line matches, as when fields are taken from a log, it is quicker to pass a run
 * such as `\S+` with vectors, and to try a branch only if the next byte can start it.
 *
 * A search gives up after a fixed number of steps, so time stays linear. It also rests while it does not pay. */
#pragma once

#include "nfa.h"

enum { GREEDY_LONGEST = 2048 }; /* bytes of a subject that are still to be searched */

typedef enum { GREEDY_UNDECIDED, GREEDY_NONE, GREEDY_MATCH } greedy_result;

/* Each thread needs its own. A zeroed one is ready, and finds only the whole match. */
typedef struct {
    bool finds_groups;
    struct greedy_program *program; /* made once enough searches have been asked for */
    int64_t asked, debt, rests_for;
    const span *groups; /* of the last match, itself first; one that took no part ends at UNSET */
} greedy_finder;

/* Gives what nfa_search would, unless it is undecided. Pass the same program and letters each time. */
greedy_result greedy_search(greedy_finder *self, const nfa *program, const alphabet *letters, const uint8_t *text,
                            size_t length, size_t from);
void greedy_finder_free(greedy_finder *self);
