/* Runs the DFA to learn whether there is a match. */
#include "dfa.h"

#define SINGLE_STEPS 192 /* bytes run in one lane after a match or a missing step, since those come in clusters */

/* Runs on through text that is not all ASCII, for as long as the table has the steps and the scan cannot pause. Text in
 * most alphabets mixes characters of one and two bytes, so no branch tells those apart. Returns the state at `where->end`. */
static __attribute__((noinline)) uint32_t run_characters(const dfa *self, const uint8_t *text, size_t stop,
                                                         size_t pause, uint32_t first, span *where)
{
    size_t at = where->end, idle = where->start, state = first, first_active = IDLE(self, SIDE_COUNT);
    while (at + 3 <= stop && idle < pause) {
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

/* The column of a character beyond ASCII, or else one that never gets a step. */
static inline uint16_t column_or_none(dfa *self, uint32_t code)
{
    size_t column = dfa_column(self, code);
    return column == NO_COLUMN ? self->run->program->classes[0x80] : (uint16_t)(column - 1);
}

/* As run_characters, for binary data, in which few bytes beyond ASCII start a character. No branch tells the others
 * from ASCII. */
static __attribute__((noinline)) uint32_t run_binary(dfa *self, const uint8_t *text, size_t length, size_t stop,
                                                     size_t pause, uint32_t first, span *where)
{
    uint16_t *lone_columns = self->lone_columns;
    if (!lone_columns[0xff])
        for (size_t byte = 0; byte < 256; byte++)
            lone_columns[byte] = byte < 0x80 ? self->run->program->classes[byte] : column_or_none(self, NOT_A_CHARACTER);
    const uint32_t *table = TABLE(self);
    size_t at = where->end, idle = where->start, state = first, first_active = IDLE(self, SIDE_COUNT);
    for (stop = MIN(stop, length - 1); at < stop && idle < pause;) {
        size_t width = 1, column = lone_columns[text[at]];
        uint16_t pair; /* both targets are little-endian */
        memcpy(&pair, text + at, sizeof pair);
        if (__builtin_expect((pair & 0xc0c0) == 0x80c0, 0)) {
            character wide = decode(text, length, at);
            column = wide.width > 1 ? column_or_none(self, wide.code) : column;
            width = wide.width;
        }
        size_t next = table[state + column];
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
        if (where->start >= pause)
            return self->quiet_bytes += where->end, DFA_PAUSED;
        bool is_near_pause = where->end < pause ? pause - where->end < 2 * SINGLE_STEPS : where->end - pause < SINGLE_STEPS;
        if (!is_near_pause && self->quiet_bytes + where->end >= SINGLE_STEPS)
            dfa_skip_ahead(self, text, length, pause, where, &state);
        if (where->start >= pause)
            continue;
        const uint32_t *table = TABLE(self);
        size_t at = where->end, idle = where->start, stop = MIN(length, at + SINGLE_STEPS);
        uint32_t next = UNKNOWN;
        for (; at < stop && idle < pause; at++, state = next) {
            idle = state < first_active ? at : idle;
            if ((next = table[state + program->classes[text[at]]]) > FINISHED)
                continue;
            if (idle >= pause)
                break;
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
                next = run_binary(self, text, length, stop, pause, next, where);
            else if (self->columns)
                next = run_characters(self, text, stop, pause, next, where);
            idle = where->start;
            at = where->end - 1;
        }
        *where = (span){idle, at};
        if ((at >= stop || idle >= pause) && at < length)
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
