/* Runs the DFA to learn whether there is a match. */
#include "dfa.h"

#define LANES 8          /* a look-up takes five cycles, during which those of the other lanes can start */
#define SINGLE_STEPS 192 /* bytes run in one lane after a match or a missing step, since those come in clusters */
#define PAUSE_STEPS 6    /* bytes run between two looks at whether the scan can pause */
#define EACH_LANE(i) _Pragma("GCC unroll 8") for (size_t i = 0; i < LANES; i++) /* unrolled to stay in registers */

static inline uint32_t idle_at(const dfa *self, const uint8_t *text, size_t at)
{
    return IDLE(self, dfa_side_before(self, text, at));
}

/* Each look-up waits for the one before, so this runs several stretches of text side by side. A lane looks for
 * the matches that start in its stretch: it begins idle, and at the end goes on alone until it is idle again.
 * Moves `where` and `state` to the first lane that met a match or a missing step, and returns false; or else
 * moves them past all lanes. */
static inline __attribute__((always_inline)) bool run_lanes(const dfa *self, const uint8_t *text, span *where,
                                                            uint32_t *state, size_t stretch)
{
    const uint16_t *classes = self->run->program->classes;
    const uint32_t *table = TABLE(self);
    const uint8_t *start = text + where->end;
    size_t first[LANES] = {*state}, now[LANES], last[LANES];
    for (size_t i = 1; i < LANES; i++)
        first[i] = idle_at(self, text, where->end + i * stretch);
    EACH_LANE(i) now[i] = first[i];
    for (const uint8_t *at = start; at < start + stretch; at++)
        EACH_LANE(i) now[i] = table[now[i] + classes[at[i * stretch]]];
    EACH_LANE(i) last[i] = now[i];

    for (size_t i = 0; i < LANES - 1; i++) {
        const uint8_t *at = start + (i + 1) * stretch, *stop = at + stretch;
        while (last[i] >= IDLE(self, SIDE_COUNT) && at < stop)
            last[i] = table[last[i] + classes[*at++]];
        if (last[i] <= FINISHED || last[i] >= IDLE(self, SIDE_COUNT))
            return false;
        where->start = where->end += stretch;
        *state = (uint32_t)first[i + 1];
    }
    if (last[LANES - 1] <= FINISHED)
        return false;
    where->end += stretch;
    *state = (uint32_t)last[LANES - 1];
    return true;
}

/* Runs lanes until one meets a match or a missing step, with longer stretches the longer none has. Returns how
 * many bytes the caller should then run in one lane. */
static __attribute__((noinline)) size_t skip_ahead(const dfa *self, const uint8_t *text, size_t length, span *where,
                                                   uint32_t *state)
{
    for (;;) {
        size_t room = MIN(length - where->end, 2 * (self->quiet_bytes + where->end)) / LANES;
        bool clean = room >= 1000  ? run_lanes(self, text, where, state, 1000)
                     : room >= 250 ? run_lanes(self, text, where, state, 250)
                                   : room >= 48 && run_lanes(self, text, where, state, 48);
        if (!clean)
            return room >= 1000 ? 1250 : 2 * SINGLE_STEPS;
    }
}

/* Runs on through text that is not all ASCII, for as long as the table has the steps. Text in most alphabets mixes
 * characters of one and two bytes, so no branch tells those apart. Returns the state at `where->end`. */
static __attribute__((noinline)) uint32_t run_characters(const dfa *self, const uint8_t *text, size_t stop,
                                                         uint32_t first, span *where)
{
    size_t at = where->end, idle = where->start, state = first, first_active = IDLE(self, SIDE_COUNT);
    while (at + 3 <= stop) {
        uint32_t lead = text[at], second = text[at + 1] ^ 0x80u;
        uint32_t code = short_code(lead, second), width = 1 + (lead >> 7);
        if (__builtin_expect(!is_short(lead, second), 0)) {
            uint32_t third = text[at + 2] ^ 0x80u;
            code = (lead & 0xf) << 12 | second << 6 | third;
            width = 3;
            if (lead >> 4 != 0xe || (second | third) >> 6 || code < 0x800) /* and no surrogate has a column */
                break;
        }
        uint32_t next = dfa_step_by_column(self, state, code);
        if (next <= FINISHED)
            break;
        idle = state < first_active ? at : idle;
        state = next;
        at += width;
    }
    *where = (span){idle, at};
    return (uint32_t)state;
}

dfa_result dfa_scan(dfa *self, const uint8_t *text, size_t length, size_t from, size_t pause, span *where)
{
    const nfa *program = self->run->program;
    if (!dfa_ready(self))
        return DFA_GAVE_UP;
    uint32_t state = idle_at(self, text, from), first_active = IDLE(self, SIDE_COUNT);
    self->quiet_bytes -= from;
    for (*where = (span){from, from};;) {
        size_t single_steps = SINGLE_STEPS;
        if (where->start >= pause)
            return self->quiet_bytes += where->end, DFA_PAUSED;
        if (where->end < pause ? pause - where->end < 2 * SINGLE_STEPS : where->end - pause < SINGLE_STEPS)
            single_steps = pause - MIN(pause, where->end) + PAUSE_STEPS;
        else if (self->quiet_bytes + where->end >= SINGLE_STEPS)
            single_steps = skip_ahead(self, text, where->end < pause ? MIN(pause, length) : length, where, &state);
        const uint32_t *table = TABLE(self);
        size_t at = where->end, idle = where->start, stop = MIN(length, at + single_steps);
        uint32_t next = UNKNOWN;
        for (; at < stop; at++, state = next) {
            idle = state < first_active ? at : idle;
            if ((next = table[state + program->classes[text[at]]]) > FINISHED)
                continue;
            if (text[at] < 0x80 || !(program->reads & READS_CHARACTERS))
                break;
            character wide = decode(text, length, at);
            if (dfa_needs_nfa(self, wide.code))
                return self->quiet_bytes = 0, *where = (span){idle, at}, DFA_NEEDS_NFA;
            if (!(next = dfa_wide_step(self, state, wide.code)))
                return DFA_GAVE_UP;
            if (next == FINISHED)
                break;
            table = TABLE(self);
            *where = (span){idle, at + wide.width};
            if (self->columns && wide.code < COLUMN_CODES && self->columns[wide.code] != NO_COLUMN)
                next = run_characters(self, text, stop, next, where);
            idle = where->start;
            at = where->end - 1;
            self->quiet_bytes = -at;
        }
        *where = (span){idle, at};
        if (at >= stop && at < length)
            continue;

        if (at == length)
            next = table[state];
        if (!next && !(next = dfa_compute_step(self, state, at < length ? text[at] : -1)))
            return DFA_GAVE_UP;
        if (next == FINISHED || at == length) {
            self->quiet_bytes = next == FINISHED ? 0 : self->quiet_bytes + at;
            return next == FINISHED ? DFA_MATCH : DFA_NONE;
        }
        self->quiet_bytes = -at;
        state = next;
        where->end++;
    }
}
