/* A lazy DFA, which takes one table look-up a byte. A state is a list of program counters (pcs). States and steps
 * are computed when the text first needs them, and all are dropped when they take too much memory.
 *
 * This is the cache. dfa_scan.c and dfa_lanes.c run it to learn whether there is a match, and dfa_span.c to learn where. */
#pragma once

#include "buffer.h"
#include "nfa.h"

typedef enum {
    DFA_EARLIEST,  /* stops where any match ends, so the order of a state's pcs does not matter */
    DFA_PREFERRED, /* goes on while a thread of higher priority than the last match lives */
    DFA_LONGEST,   /* goes on while any thread lives */
} dfa_kind;

/* Characters beyond ASCII that take the same steps share a column of the table, as long as there are columns. */
enum { WIDE_COLUMNS = 12, COLUMN_CODES = 0x10000, NO_COLUMN = UINT16_MAX };
enum { INVALID_CODE = COLUMN_CODES }; /* takes the place of NOT_A_CHARACTER in `columns` */

/* A zeroed dfa with `run` and `kind` set is ready for dfa_ready. */
typedef struct {
    nfa_run *run;
    dfa_kind kind;
    size_t resets;   /* how often the states were dropped */
    buffer table;    /* a row for each state: the step for each column, then an offset in `pc_lists` */
    buffer pc_lists; /* for each state: how many pcs it has, the side before it and IS_ANCHORED, and the pcs */
    uint32_t *states;       /* a hash table of rows */
    struct wide_step *wide; /* recent steps over characters that `columns` lacks; NULL until there is one */
    uint16_t *columns;      /* by code, one more than its column, or 0 if not yet known; NULL until needed */
    uint16_t lone_columns[256]; /* of each byte where it starts no longer character; zeros until needed */
    uint32_t examples[WIDE_COLUMNS]; /* a character of each wide column in use */
    size_t row_size, state_count, slot_count;
    size_t quiet_bytes; /* since the last step that was not in the table; during a scan, minus the position */
} dfa;

/* A state is the offset of its row. UNKNOWN and FINISHED are offsets into two rows of zeros, so a loop can run on
 * past them. FINISHED is a match under DFA_EARLIEST, and otherwise the death of the last thread. Next come the idle
 * states, in which no match is under way, and the states that try one start only: one for each side before. */
enum { UNKNOWN, FINISHED };
#define IDLE(self, before) (uint32_t)((2 + (before)) * (self)->row_size)
#define ANCHORED(self, before) IDLE(self, SIDE_COUNT + (before))
#define STAYING_COLUMN(self) ((self)->row_size - 2) /* its step leads back to the same state */
#define TABLE(self) ((uint32_t *)(self)->table.data)

/* A step is the next state. Except under DFA_EARLIEST, it has this bit too if a match ends before the character. */
#define AFTER_MATCH 0x80000000u

typedef enum { DFA_NONE, DFA_MATCH, DFA_PAUSED, DFA_NEEDS_NFA, DFA_GAVE_UP } dfa_result;

/* These give false or UNKNOWN when out of memory or cancelled. Each may drop all states but the one it returns. */
bool dfa_reset(dfa *self);
uint32_t dfa_compute_step(dfa *self, uint32_t state, int byte); /* -1 is the end of the text */
uint32_t dfa_compute_wide_step(dfa *self, uint32_t state, uint32_t code);
void dfa_free(dfa *self);

/* Gives a character beyond ASCII the column of those like it, or a new one. Returns one more than that, or NO_COLUMN. */
size_t dfa_find_column(dfa *self, uint32_t code);

static inline bool dfa_ready(dfa *self)
{
    return self->row_size || dfa_reset(self);
}

struct wide_step {
    uint32_t from, code, to;
};
enum { WIDE_SLOTS = 1 << 14 };

static inline struct wide_step *wide_slot(const dfa *self, uint32_t state, uint32_t code)
{
    return &self->wide[(state * 0x9e3779b1u >> 18) ^ code % WIDE_SLOTS];
}

/* As dfa_find_column, with no call for a character that is listed already. There must be `columns`. */
static inline __attribute__((always_inline)) size_t dfa_column(dfa *self, uint32_t code)
{
    return code < COLUMN_CODES && self->columns[code] ? self->columns[code] : dfa_find_column(self, code);
}

/* The step over a character if the table has it, or else UNKNOWN. There must be `columns`. */
static inline uint32_t dfa_step_by_column(const dfa *self, size_t state, uint32_t code)
{
    size_t column = self->columns[code] - (size_t)1;
    return column < NO_COLUMN - 1 ? TABLE(self)[state + column] : UNKNOWN;
}

/* The same for any character that is not ASCII, with or without `columns`. */
static inline uint32_t dfa_known_wide_step(const dfa *self, uint32_t state, uint32_t code)
{
    bool is_listed = self->columns && (code < COLUMN_CODES || code == NOT_A_CHARACTER);
    return is_listed ? dfa_step_by_column(self, state, MIN(code, INVALID_CODE)) : UNKNOWN;
}

/* The step over a character that is not ASCII. */
static inline uint32_t dfa_wide_step(dfa *self, uint32_t state, uint32_t code)
{
    uint32_t next = dfa_known_wide_step(self, state, code);
    if (next)
        return next;
    const struct wide_step *known = self->wide ? wide_slot(self, state, code) : NULL;
    return known && known->from == state && known->code == code ? known->to : dfa_compute_wide_step(self, state, code);
}

/* Whether only the NFA can read such a character, in a program that READS_CHARACTERS. */
static inline bool dfa_needs_nfa(const dfa *self, uint32_t code)
{
    return self->run->program->reads & READS_BYTES || (code == NOT_A_CHARACTER && self->run->letters->word.count);
}

static inline side dfa_side_before(const dfa *self, const uint8_t *text, size_t at)
{
    return self->run->program->has_assertions ? side_before(self->run->letters, text, at) : SIDE_EDGE;
}

static inline uint32_t dfa_idle_at(const dfa *self, const uint8_t *text, size_t at)
{
    return IDLE(self, dfa_side_before(self, text, at));
}

/* For dfa_scan. Moves `where` and `state` on, but not over a match or a missing step. It runs many bytes at once, more
 * the longer that has gone well, until it nears the pause. */
void dfa_skip_ahead(dfa *self, const uint8_t *text, size_t length, size_t pause, span *where, uint32_t *state);

/* Runs a DFA_EARLIEST until the first match ends or a character needs the NFA, and sets `where->end` to that
 * position. No match starts before `where->start`. Gives DFA_PAUSED soon after that has reached `pause`. */
dfa_result dfa_scan(dfa *self, const uint8_t *text, size_t length, size_t from, size_t pause, span *where);
