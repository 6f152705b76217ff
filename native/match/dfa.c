#include "dfa.h"

#include "cancel.h"

#define MAX_CACHE_BYTES (8 << 20)
#define STATE_SLOTS (1 << 16)
#define WIDE_SLOTS (1 << 14)
#define LANES 8          /* a look-up takes five cycles, during which those of the other lanes can start */
#define SINGLE_STEPS 192 /* bytes run in one lane after a match or a missing step, since those come in clusters */
#define EACH_LANE(i) _Pragma("GCC unroll 8") for (size_t i = 0; i < LANES; i++) /* unrolled to stay in registers */
#define MIN(a, b) ((a) < (b) ? (a) : (b))

/* A state is the offset of its row. UNKNOWN and MATCHED are offsets into two rows of zeros, so a loop can run on
 * past them. Next come the idle states, in which no match is under way: one for each side that may lie before. */
enum { UNKNOWN, MATCHED };
#define IDLE(self, before) (uint32_t)((2 + (before)) * (self)->row_size)
#define TABLE(self) ((uint32_t *)(self)->table.data)

struct wide_step {
    uint32_t from, code, to;
};

static uint32_t *pcs_of(const dfa *self, uint32_t state)
{
    return (uint32_t *)(self->pc_lists.data + TABLE(self)[state + self->row_size - 1]);
}

static inline uint32_t idle_at(const dfa *self, const uint8_t *text, size_t at)
{
    const nfa_run *run = self->run;
    return IDLE(self, run->program->has_assertions ? side_before(run->letters, text, at) : SIDE_EDGE);
}

/* Returns the state for the list of pcs that begin_state started, and adds it if it is new. Returns UNKNOWN when
 * out of memory. */
static uint32_t intern_state(dfa *self)
{
    const uint32_t *candidate = (uint32_t *)(self->pc_lists.data + self->pc_lists.length);
    size_t size = (candidate[0] + 2) * sizeof *candidate, row_bytes = self->row_size * sizeof *candidate;
    uint64_t hash = 0;
    for (size_t i = 0; i < candidate[0] + 2; i++)
        hash = (hash + candidate[i] + 1) * 0x9e3779b97f4a7c15;
    /* A small automaton keeps to the start of the hash table, and so touches few pages. */
    size_t slot = hash >> 56;
    for (size_t jump = hash >> 32 | 1; self->states[slot]; slot = (slot + jump) % STATE_SLOTS) {
        const uint32_t *known = pcs_of(self, self->states[slot]);
        if (known[0] == candidate[0] && memcmp(known, candidate, size) == 0)
            return self->states[slot];
    }
    if (!buffer_reserve(&self->table, row_bytes))
        return UNKNOWN;
    uint32_t state = (uint32_t)(self->table.length / sizeof *candidate);
    memset(TABLE(self) + state, 0, row_bytes);
    TABLE(self)[state + self->row_size - 1] = (uint32_t)self->pc_lists.length;
    self->table.length += row_bytes;
    self->pc_lists.length += size;
    self->state_count++;
    return self->states[slot] = state;
}

/* Starts an empty list with room for `count` pcs, just past the end of `pc_lists`. NULL when out of memory. */
static uint32_t *begin_state(dfa *self, size_t count, side before)
{
    if (!buffer_reserve(&self->pc_lists, (count + 2) * sizeof(uint32_t)))
        return NULL;
    uint32_t *candidate = (uint32_t *)(self->pc_lists.data + self->pc_lists.length);
    candidate[0] = 0;
    candidate[1] = before;
    return candidate;
}

/* Drops all states and makes the idle ones. False when out of memory. */
static bool reset_cache(dfa *self)
{
    dfa_free(self);
    *self = (dfa){self->run, .row_size = self->run->program->class_count + 1};
    size_t zeros = IDLE(self, 0) * sizeof(uint32_t);
    bool ready = (self->states = calloc(STATE_SLOTS, sizeof *self->states)) &&
                 (self->wide = calloc(WIDE_SLOTS, sizeof *self->wide)) && buffer_reserve(&self->table, zeros);
    if (ready)
        memset(self->table.data, 0, self->table.length = zeros);
    for (side before = 0; ready && before < SIDE_COUNT; before++)
        ready = begin_state(self, 0, before) && intern_state(self);
    self->row_size *= ready;
    return ready;
}

static int compare_pcs(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

/* Computes the step over `byte`, or over the edge if that is -1, and stores it in the table or in `wide`.
 * Returns UNKNOWN when out of memory or cancelled. */
static uint32_t compute_step(dfa *self, uint32_t state, int byte, uint32_t code, struct wide_step *wide)
{
    nfa_run *run = self->run;
    const nfa *program = run->program;
    const uint32_t *pcs = pcs_of(self, state);
    side after = byte < 0 ? SIDE_EDGE : side_of(run->letters, code);
    if (is_cancelled())
        return UNKNOWN;
    run->round++;
    run->ready_count = 0;
    for (size_t i = 0; i <= pcs[0]; i++) {
        uint32_t pc = i < pcs[0] ? pcs[2 + i] : (uint32_t)program->size - 1;
        nfa_follow(run, (nfa_thread){.pc = pc}, assertion_bit(pcs[1], after), 0, 0);
    }
    bool full = self->table.length + self->pc_lists.length > MAX_CACHE_BYTES || self->state_count > STATE_SLOTS / 2;
    if (full && !reset_cache(self))
        return UNKNOWN;
    uint32_t *candidate = begin_state(self, run->ready_count, program->has_assertions ? after : SIDE_EDGE);
    uint32_t next = UNKNOWN;
    if (!candidate)
        return UNKNOWN;
    run->round++;
    for (size_t i = 0; i < run->ready_count && !next; i++) {
        const instruction *step = nfa_at(program, run->ready[i].pc);
        if (step->op == OP_MATCH)
            next = MATCHED;
        else if (after != SIDE_EDGE && run->seen[step->next] != run->round &&
                 nfa_accepts(program, step, (uint8_t)byte, code)) {
            run->seen[step->next] = run->round;
            candidate[2 + candidate[0]++] = (uint32_t)step->next;
        }
    }
    qsort(candidate + 2, candidate[0], sizeof *candidate, compare_pcs);
    next = next ? next : intern_state(self);
    if (!full && wide)
        *wide = (struct wide_step){state, code, next};
    else if (!full)
        TABLE(self)[state + (byte < 0 ? 0 : program->classes[byte])] = next;
    return next;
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
        if (last[i] <= MATCHED || last[i] >= IDLE(self, SIDE_COUNT))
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

dfa_result dfa_scan(dfa *self, const uint8_t *text, size_t length, size_t from, span *where)
{
    const nfa *program = self->run->program;
    const alphabet *letters = self->run->letters;
    if (!self->row_size && !reset_cache(self))
        return DFA_GAVE_UP;
    uint32_t state = idle_at(self, text, from), first_active = IDLE(self, SIDE_COUNT);
    self->quiet_bytes -= from;
    for (*where = (span){from, from};;) {
        bool is_quiet = self->quiet_bytes + where->end >= SINGLE_STEPS;
        size_t single_steps = is_quiet ? skip_ahead(self, text, length, where, &state) : SINGLE_STEPS;
        const uint32_t *table = TABLE(self);
        size_t at = where->end, idle = where->start, stop = MIN(length, at + single_steps);
        uint32_t next = UNKNOWN;
        for (; at < stop; at++, state = next) {
            idle = state < first_active ? at : idle;
            if ((next = table[state + program->classes[text[at]]]) > MATCHED)
                continue;
            if (text[at] < 0x80 || !(program->reads & READS_CHARACTERS))
                break;
            character wide = decode(text, length, at);
            struct wide_step *known = &self->wide[(state * 0x9e3779b1u >> 18) ^ wide.code % WIDE_SLOTS];
            self->quiet_bytes = -at;
            if (known->from == state && known->code == wide.code)
                next = known->to;
            else if (program->reads & READS_BYTES || (wide.code == NOT_A_CHARACTER && letters->word.count))
                return self->quiet_bytes = 0, *where = (span){idle, at}, DFA_NEEDS_NFA;
            else if (!(next = compute_step(self, state, text[at], wide.code, known)))
                return DFA_GAVE_UP;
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
        if (!next && !(next = compute_step(self, state, at < length ? text[at] : -1, at < length ? text[at] : 0, NULL)))
            return DFA_GAVE_UP;
        if (next == MATCHED || at == length) {
            self->quiet_bytes = next == MATCHED ? 0 : self->quiet_bytes + at;
            return next == MATCHED ? DFA_MATCH : DFA_NONE;
        }
        self->quiet_bytes = -at;
        state = next;
        where->end++;
    }
}

void dfa_free(dfa *self)
{
    buffer_free(&self->table);
    buffer_free(&self->pc_lists);
    free(self->states);
    free(self->wide);
}
