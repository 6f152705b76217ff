/* Leads the DFA to the few places where a match may be. The literals are tried first, then the bit streams. What
 * each costs on this text is counted, and one that costs more than the next would is rested for a while. */
#pragma once

#include "dfa.h"
#include "stages.h"

typedef struct {
    int64_t debt;     /* the cycles that it has lately cost, beyond what the next way would have */
    size_t rests_for; /* bytes */
} prefilter_account;

/* Each thread needs its own. A zeroed one with `pattern` and `automaton` set is ready. */
typedef struct {
    const matcher *pattern;
    dfa automaton;
    literal_probes probes;
    stream_chunk chunk;
    prefilter_account of_literals[2], of_streams; /* the literals have one with the streams, and one without */
} prefiltered_scan;

/* As dfa_scan without a pause, except that in one record a match may start before `where->start`, if the streams
 * take part. `same_text` says that the last call with streams had this text too. */
dfa_result prefiltered_find(prefiltered_scan *self, const uint8_t *text, size_t length, size_t from, bool with_streams,
                            bool same_text, span *where);
/* The first position from `from` on at which a match that reaches `at` may start. */
size_t earliest_start(const reach *back, const uint8_t *text, size_t from, size_t at);

void prefiltered_scan_free(prefiltered_scan *self);
