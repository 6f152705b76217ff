#include "dfa.h"

#define MOST_BYTES (8 << 20)
#define STATE_SLOTS (1 << 16)
#define WIDE_SLOTS (1 << 14)
#define LANES 8     /* a look-up takes five cycles, in which the others can start */
#define CAUTION 192 /* bytes taken singly after something happened, since it may well happen again */
#define EACH_LANE(i) _Pragma("GCC unroll 8") for (size_t i = 0; i < LANES; i++) /* keeps them in registers */
#define MIN(a, b) ((a) < (b) ? (a) : (b))

/* A state is the offset of its row. These two lead into two rows of zeros, so that a loop need not stop at
 * them. The idle states come next, in which no match is under way: one for each kind of character before. */
enum { UNKNOWN, MATCHED };
#define IDLE(self, before) (uint32_t)((2 + (before)) * (self)->row_size)
#define TABLE(self) ((uint32_t *)(self)->table.data)

struct wide_step {
    uint32_t from, code, to;
};

static uint32_t *places_of(const dfa *self, uint32_t state)
{
    return (uint32_t *)(self->places.data + TABLE(self)[state + self->row_size - 1]);
}

static inline uint32_t idle_at(const dfa *self, const uint8_t *text, size_t at)
{
    return IDLE(self, self->paths->program->looks ? kind_before(self->paths->letters, text, at) : EDGE);
}

/* The state for the list that lies just past the end of `places`; UNKNOWN when out of memory. */
static uint32_t state_of_draft(dfa *self)
{
    const uint32_t *draft = (uint32_t *)(self->places.data + self->places.length);
    size_t size = (draft[0] + 2) * sizeof *draft, row_bytes = self->row_size * sizeof *draft;
    uint64_t hash = 0;
    for (size_t i = 0; i < draft[0] + 2; i++)
        hash = (hash + draft[i] + 1) * 0x9e3779b97f4a7c15;
    /* A small automaton keeps to the start of the hash table, and so touches few pages. */
    size_t slot = hash >> 56;
    for (size_t jump = hash >> 32 | 1; self->states[slot]; slot = (slot + jump) % STATE_SLOTS) {
        const uint32_t *known = places_of(self, self->states[slot]);
        if (known[0] == draft[0] && memcmp(known, draft, size) == 0)
            return self->states[slot];
    }
    if (!buffer_reserve(&self->table, row_bytes))
        return UNKNOWN;
    uint32_t state = (uint32_t)(self->table.length / sizeof *draft);
    memset(TABLE(self) + state, 0, row_bytes);
    TABLE(self)[state + self->row_size - 1] = (uint32_t)self->places.length;
    self->table.length += row_bytes;
    self->places.length += size;
    self->state_count++;
    return self->states[slot] = state;
}

static uint32_t *new_draft(dfa *self, size_t count, kind before)
{
    if (!buffer_reserve(&self->places, (count + 2) * sizeof(uint32_t)))
        return NULL;
    uint32_t *draft = (uint32_t *)(self->places.data + self->places.length);
    draft[0] = 0;
    draft[1] = before;
    return draft;
}

static bool start_afresh(dfa *self)
{
    dfa_free(self);
    *self = (dfa){self->paths, .row_size = self->paths->program->class_count + 1};
    size_t zeros = IDLE(self, 0) * sizeof(uint32_t);
    bool ready = (self->states = calloc(STATE_SLOTS, sizeof *self->states)) &&
                 (self->wide = calloc(WIDE_SLOTS, sizeof *self->wide)) && buffer_reserve(&self->table, zeros);
    if (ready)
        memset(self->table.data, 0, self->table.length = zeros);
    for (kind before = 0; ready && before < KINDS; before++)
        ready = new_draft(self, 0, before) && state_of_draft(self);
    self->row_size *= ready;
    return ready;
}

static int compare_places(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

/* Works out a step over `byte`, or over the edge if that is -1, and notes it in the table or in `wide`. */
static uint32_t learn_step(dfa *self, uint32_t state, int byte, uint32_t code, struct wide_step *wide)
{
    walker *paths = self->paths;
    const nfa *program = paths->program;
    const uint32_t *places = places_of(self, state);
    kind after = byte < 0 ? EDGE : kind_of(paths->letters, code);
    paths->round++;
    paths->ready_count = 0;
    for (size_t i = 0; i <= places[0]; i++) {
        uint32_t place = i < places[0] ? places[2 + i] : (uint32_t)program->size - 1;
        walker_follow(paths, (path){.place = place}, look_bit(places[1], after), 0, 0);
    }
    bool full = self->table.length + self->places.length > MOST_BYTES || self->state_count > STATE_SLOTS / 2;
    if (full && !start_afresh(self))
        return UNKNOWN;
    uint32_t *draft = new_draft(self, paths->ready_count, program->looks ? after : EDGE), next = UNKNOWN;
    if (!draft)
        return UNKNOWN;
    paths->round++;
    for (size_t i = 0; i < paths->ready_count && !next; i++) {
        const instruction *step = nfa_at(program, paths->ready[i].place);
        if (step->op == OP_MATCH)
            next = MATCHED;
        else if (after != EDGE && paths->seen[step->next] != paths->round &&
                 nfa_takes(program, step, (uint8_t)byte, code)) {
            paths->seen[step->next] = paths->round;
            draft[2 + draft[0]++] = (uint32_t)step->next;
        }
    }
    qsort(draft + 2, draft[0], sizeof *draft, compare_places);
    next = next ? next : state_of_draft(self);
    if (!full && wide)
        *wide = (struct wide_step){state, code, next};
    else if (!full)
        TABLE(self)[state + (byte < 0 ? 0 : program->classes[byte])] = next;
    return next;
}

/* Each look-up waits for the one before, so this runs several stretches of text side by side. A lane looks for
 * the matches that start in its stretch: it begins idle, and at the end goes on alone until it is idle again.
 * Moves `where` and `state` to the first lane in which something happened, or else past them all. */
static inline __attribute__((always_inline)) bool run_lanes(const dfa *self, const uint8_t *text, span *where,
                                                            uint32_t *state, size_t stretch)
{
    const uint16_t *classes = self->paths->program->classes;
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
        while (last[i] >= IDLE(self, KINDS) && at < stop)
            last[i] = table[last[i] + classes[*at++]];
        if (last[i] <= MATCHED || last[i] >= IDLE(self, KINDS))
            return false;
        where->start = where->end += stretch;
        *state = (uint32_t)first[i + 1];
    }
    if (last[LANES - 1] <= MATCHED)
        return false;
    where->end += stretch;
    *state = (uint32_t)last[LANES - 1];
    return true;
}

/* Runs lanes while nothing happens, longer ones the longer that lasts, and says how far to go on singly. */
static __attribute__((noinline)) size_t skip_ahead(const dfa *self, const uint8_t *text, size_t length, span *where,
                                                   uint32_t *state)
{
    for (;;) {
        size_t room = MIN(length - where->end, 2 * (self->calm + where->end)) / LANES;
        bool clean = room >= 1000  ? run_lanes(self, text, where, state, 1000)
                     : room >= 250 ? run_lanes(self, text, where, state, 250)
                                   : room >= 48 && run_lanes(self, text, where, state, 48);
        if (!clean)
            return room >= 1000 ? 1250 : 2 * CAUTION;
    }
}

dfa_result dfa_scan(dfa *self, const uint8_t *text, size_t length, size_t from, span *where)
{
    const nfa *program = self->paths->program;
    const alphabet *letters = self->paths->letters;
    if (!self->row_size && !start_afresh(self))
        return DFA_NO_MEMORY;
    uint32_t state = idle_at(self, text, from), busy = IDLE(self, KINDS);
    self->calm -= from;
    for (*where = (span){from, from};;) {
        size_t singly = self->calm + where->end < CAUTION ? CAUTION : skip_ahead(self, text, length, where, &state);
        const uint32_t *table = TABLE(self);
        size_t at = where->end, idle = where->start, stop = MIN(length, at + singly);
        uint32_t next = UNKNOWN;
        for (; at < stop; at++, state = next) {
            idle = state < busy ? at : idle;
            if ((next = table[state + program->classes[text[at]]]) > MATCHED)
                continue;
            if (text[at] < 0x80 || !(program->reads & READS_CHARACTERS))
                break;
            character wide = decode(text, length, at);
            struct wide_step *known = &self->wide[(state * 0x9e3779b1u >> 18) ^ wide.code % WIDE_SLOTS];
            self->calm = -at;
            if (known->from == state && known->code == wide.code)
                next = known->to;
            else if (program->reads & READS_BYTES || (wide.code == NOT_A_CHARACTER && letters->word.count))
                return self->calm = 0, *where = (span){idle, at}, DFA_UNSURE;
            else if (!(next = learn_step(self, state, text[at], wide.code, known)))
                return DFA_NO_MEMORY;
            if (next == MATCHED)
                break;
            table = TABLE(self);
            at += wide.width - 1;
        }
        *where = (span){idle, at};
        if (at >= stop && at < length)
            continue;

        if (at == length)
            next = table[state];
        if (!next && !(next = learn_step(self, state, at < length ? text[at] : -1, at < length ? text[at] : 0, NULL)))
            return DFA_NO_MEMORY;
        if (next == MATCHED || at == length) {
            self->calm = next == MATCHED ? 0 : self->calm + at;
            return next == MATCHED ? DFA_MATCH : DFA_NONE;
        }
        self->calm = -at;
        state = next;
        where->end++;
    }
}

void dfa_free(dfa *self)
{
    buffer_free(&self->table);
    buffer_free(&self->places);
    free(self->states);
    free(self->wide);
}
