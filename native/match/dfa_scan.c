/* Runs the DFA to learn whether there is a match. */
#include "dfa.h"

#define SINGLE_STEPS 192 /* bytes run in one lane after a match or a missing step, since those come in clusters */
#define PAUSE_STEPS 6    /* bytes run between two looks at whether the scan can pause */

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
    uint32_t state = dfa_idle_at(self, text, from), first_active = IDLE(self, SIDE_COUNT);
    self->quiet_bytes -= from;
    for (*where = (span){from, from};;) {
        size_t single_steps = SINGLE_STEPS;
        if (where->start >= pause)
            return self->quiet_bytes += where->end, DFA_PAUSED;
        if (where->end < pause ? pause - where->end < 2 * SINGLE_STEPS : where->end - pause < SINGLE_STEPS)
            single_steps = pause - MIN(pause, where->end) + PAUSE_STEPS;
        else if (self->quiet_bytes + where->end >= SINGLE_STEPS)
            dfa_skip_ahead(self, text, length, pause, where, &state);
        if (where->start >= pause)
            continue;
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
            if (!(next = dfa_known_wide_step(self, state, wide.code))) {
                self->quiet_bytes = -at;
                if (!(next = dfa_wide_step(self, state, wide.code)))
                    return DFA_GAVE_UP;
            }
            if (next == FINISHED)
                break;
            table = TABLE(self);
            *where = (span){idle, at + wide.width};
            if (self->columns && wide.code == NOT_A_CHARACTER)
                dfa_skip_binary(self, text, length, stop, where, &next);
            else if (self->columns)
                next = run_characters(self, text, stop, next, where);
            idle = where->start;
            at = where->end - 1;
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
