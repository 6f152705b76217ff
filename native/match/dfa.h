/* A lazy DFA, which says whether there is a match at one table look-up a byte. A state is a set of program
 * counters (pcs). States and steps are computed when the text first needs them, and all are dropped when they
 * take too much memory. */
#pragma once

#include "buffer.h"
#include "nfa.h"

typedef struct {
    nfa_run *run;
    buffer table;    /* a row for each state: the next state for each class of byte, then an offset in `pc_lists` */
    buffer pc_lists; /* for each state: how many pcs it has, the side before it, and the pcs */
    uint32_t *states;       /* a hash table of rows */
    struct wide_step *wide; /* recent steps over characters that are not ASCII */
    size_t row_size, state_count;
    size_t quiet_bytes; /* since the last step that was not in the table; during a scan, minus the position */
} dfa;

typedef enum { DFA_NONE, DFA_MATCH, DFA_NEEDS_NFA, DFA_GAVE_UP } dfa_result;

/* Runs until the first match ends or a character needs the NFA, and sets `where->end` to that position. No match
 * starts before `where->start`. A zeroed dfa with `run` set is ready. */
dfa_result dfa_scan(dfa *self, const uint8_t *text, size_t length, size_t from, span *where);
void dfa_free(dfa *self);
