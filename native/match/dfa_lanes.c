/* Runs the DFA over several stretches of text side by side, since each look-up waits for the one before.
 *
 * Only the first lane knows its state, and the others guess theirs. Afterwards each stretch is run again from its true
 * state until that meets the state from the guess, which mostly takes a few bytes.
 *
 * The table has steps for characters, so text beyond ASCII is run from a copy in which each byte names its column. */
#include "dfa.h"
#include "vectors.h"

#define LANES 8 /* a look-up takes five cycles, during which those of the other lanes can start */
#define EACH_LANE(i) _Pragma("GCC unroll 8") for (size_t i = 0; i < LANES; i++) /* unrolled to stay in registers */

enum { SHORT_STRETCH = 48, MIDDLE_STRETCH = 250, LONG_STRETCH = 1000 };

/* What a copy has for the bytes beyond ASCII. */
enum {
    INVALID_BYTE = 0x80,
    LATER_BYTE, /* follows the first of a character */
    WITHOUT_COLUMN,
    FIRST_WIDE, /* and so on, for each wide column */
};

typedef struct {
    uint16_t classes[FIRST_WIDE + WIDE_COLUMNS];
    uint8_t bytes[LANES * LONG_STRETCH + 64 + 4];
} text_copy;

typedef struct {
    const dfa *automaton;
    const uint8_t *text;
    size_t origin;
    const uint8_t *bytes; /* that are run: the text from `origin` on, or its copy */
    const uint16_t *classes;
    bool is_copy;
    uint32_t guess; /* UNKNOWN stands for the idle state that fits each place */
} lanes;

INLINE uint8_t byte_for(dfa *self, uint32_t code)
{
    size_t column = dfa_column(self, code);
    return column == NO_COLUMN ? WITHOUT_COLUMN : (uint8_t)(FIRST_WIDE + column - 1 - self->run->program->class_count);
}

INLINE void copy_character(dfa *self, const uint8_t *text, size_t length, size_t at, uint8_t *restrict to)
{
    character wide = decode(text, length, at);
    if (wide.width > 1) {
        to[1] = to[wide.width / 2] = to[wide.width - 1] = LATER_BYTE;
        to[0] = byte_for(self, wide.code);
    }
}

#ifdef VECTOR_KERNEL
/* Does the work of copy_text for as many words as can be read, and returns their size. */
VECTOR_KERNEL static size_t copy_words(dfa *self, const uint8_t *text, size_t length, size_t count, uint8_t *restrict to)
{
    size_t size = MIN(roundup(count, 64), (length - MIN(length, 3)) / 64 * 64);
    for (size_t at = 0; at < size; at += WIDTH) {
        vector bytes = load(text + at), copied = bytes & ~((vector)(bytes >= 0x80) & 0x7f);
        memcpy(to + at, &copied, WIDTH);
    }
    memset(to + size, 0, 4);
    for (size_t at = 0; at < size; at += 64) {
        vector twos[VECTORS_A_WORD], threes[VECTORS_A_WORD], others[VECTORS_A_WORD];
        EACH_VECTOR(i) {
            const uint8_t *here = text + at + i * WIDTH;
            vector lead = load(here), has_second = (vector)((load(here + 1) & 0xc0) == 0x80);
            vector has_third = has_second & (vector)((load(here + 2) & 0xc0) == 0x80);
            vector is_usual = (vector)(lead - 0xe1 < 0xed - 0xe1) | (vector)((lead | 1) == 0xef);
            twos[i] = has_second & (vector)(lead - 0xc2 < 0xe0 - 0xc2);
            threes[i] = has_third & is_usual;
            others[i] = has_third & (vector)(lead >= 0xe0) & ~is_usual;
        }
        for (uint64_t bits = bits_of(twos); bits; bits &= bits - 1) {
            size_t start = at + (size_t)__builtin_ctzll(bits);
            to[start] = byte_for(self, (text[start] & 0x1fu) << 6 | (text[start + 1] & 0x3f));
            to[start + 1] = LATER_BYTE;
        }
        for (uint64_t bits = bits_of(threes); bits; bits &= bits - 1) {
            size_t start = at + (size_t)__builtin_ctzll(bits);
            to[start] = byte_for(self, (text[start] & 0xfu) << 12 | (text[start + 1] & 0x3f) << 6 | (text[start + 2] & 0x3f));
            to[start + 1] = to[start + 2] = LATER_BYTE;
        }
        for (uint64_t bits = bits_of(others); bits; bits &= bits - 1) {
            size_t start = at + (size_t)__builtin_ctzll(bits);
            copy_character(self, text, length, start, to + start);
        }
    }
    return size;
}
#endif

/* Copies the characters that start in the first `count` bytes of a text. */
static void copy_text(dfa *self, const uint8_t *restrict text, size_t length, size_t count, text_copy *restrict copy)
{
    const nfa *program = self->run->program;
    memcpy(copy->classes, program->classes, 0x80 * sizeof *copy->classes);
    copy->classes[LATER_BYTE] = (uint16_t)STAYING_COLUMN(self);
    copy->classes[WITHOUT_COLUMN] = program->classes[0x80]; /* which never gets a step */
    for (size_t i = 0; i < WIDE_COLUMNS; i++)
        copy->classes[FIRST_WIDE + i] = (uint16_t)(program->class_count + i);
    uint8_t invalid = dfa_needs_nfa(self, NOT_A_CHARACTER) ? WITHOUT_COLUMN : byte_for(self, NOT_A_CHARACTER);
    copy->classes[INVALID_BYTE] = copy->classes[invalid];

    size_t at = 0;
#ifdef VECTOR_KERNEL
    if (simd_in_use != SIMD_PORTABLE)
        at = copy_words(self, text, length, count, copy->bytes);
#endif
    if (at >= count)
        return;
    while (at && copy->bytes[at] == LATER_BYTE)
        at++;
    memset(copy->bytes + at, 0, count + 4 - at);
    for (; at < count; at++) {
        if (copy->bytes[at] != LATER_BYTE)
            copy->bytes[at] = MIN(text[at], INVALID_BYTE);
        if (text[at] >= 0xc2)
            copy_character(self, text, length, at, copy->bytes + at);
    }
}

/* The first place in the text, from `at` in the bytes that are run, that is not inside a character. */
static size_t place_of(const lanes *self, size_t at)
{
    while (self->is_copy && self->bytes[at] == LATER_BYTE)
        at++;
    return self->origin + at;
}

/* Runs one lane over the bytes [at, stop), or up to a match or a missing step. */
static void run_alone(const lanes *self, size_t at, size_t stop, span *where, uint32_t *state)
{
    const uint32_t *table = TABLE(self->automaton);
    size_t now = *state, idle = SIZE_MAX, first_active = IDLE(self->automaton, SIDE_COUNT);
    for (size_t next; at < stop && (next = (table + self->classes[self->bytes[at]])[now]) > FINISHED; at++, now = next)
        idle = now < first_active ? at : idle;
    *where = (span){idle == SIZE_MAX ? where->start : place_of(self, idle), place_of(self, at)};
    *state = (uint32_t)now;
}

/* Moves `where` and `state` past all lanes; or else up to a match or a missing step, and returns false. */
INLINE bool run_lanes(lanes *self, span *where, uint32_t *state, size_t stretch)
{
    const dfa *automaton = self->automaton;
    const uint32_t *table = TABLE(automaton);
    const uint16_t *classes = self->classes;
    const uint8_t *bytes = self->bytes;
    size_t first[LANES] = {*state}, now[LANES], last[LANES];
    for (size_t i = 1; i < LANES; i++)
        first[i] = self->guess ? self->guess : dfa_idle_at(automaton, self->text, self->origin + i * stretch);
    EACH_LANE(i) now[i] = first[i];
    for (const uint8_t *at = bytes; at < bytes + stretch; at++)
        EACH_LANE(i) now[i] = table[now[i] + classes[at[i * stretch]]];
    EACH_LANE(i) last[i] = now[i];

    size_t first_active = IDLE(automaton, SIDE_COUNT);
    for (size_t i = 0; i < LANES; i++) {
        size_t at = i * stretch, stop = at + stretch, actual = *state, guessed = first[i];
        for (; actual != guessed && actual > FINISHED && at < stop; at++) {
            actual = table[actual + classes[bytes[at]]];
            guessed = table[guessed + classes[bytes[at]]];
        }
        size_t ending = actual == guessed ? last[i] : actual;
        if (ending <= FINISHED)
            return run_alone(self, i * stretch, stop, where, state), false;
        if (actual != guessed) /* as after the start of `a.*b` on a long line */
            self->guess = actual < first_active ? UNKNOWN : (uint32_t)actual;
        *state = (uint32_t)ending;
        where->end = place_of(self, stop);
        if (ending < first_active || actual < first_active)
            where->start = place_of(self, ending < first_active ? stop : at);
    }
    return true;
}

void dfa_skip_ahead(dfa *self, const uint8_t *text, size_t length, size_t pause, span *where, uint32_t *state)
{
    const nfa *program = self->run->program;
    lanes run = {self, text, .guess = UNKNOWN};
    text_copy copy;
    size_t limit = where->end < pause ? MIN(pause, length) : length;
    for (bool is_clean = true; is_clean && where->start < pause && where->end < limit;) {
        size_t room = MIN(limit - where->end, 2 * (self->quiet_bytes + where->end)) / LANES;
        size_t stretch = room >= LONG_STRETCH ? LONG_STRETCH : room >= MIDDLE_STRETCH ? MIDDLE_STRETCH : SHORT_STRETCH;
        if (room < stretch)
            break;
        run.origin = where->end;
        if ((run.is_copy = self->columns && !are_all_ascii(text + run.origin, LANES * stretch)))
            copy_text(self, text + run.origin, length - run.origin, LANES * stretch, &copy);
        run.bytes = run.is_copy ? copy.bytes : text + run.origin;
        run.classes = run.is_copy ? copy.classes : program->classes;
        is_clean = stretch == LONG_STRETCH     ? run_lanes(&run, where, state, LONG_STRETCH)
                   : stretch == MIDDLE_STRETCH ? run_lanes(&run, where, state, MIDDLE_STRETCH)
                                               : run_lanes(&run, where, state, SHORT_STRETCH);
    }
}
