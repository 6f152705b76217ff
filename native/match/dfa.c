#include "dfa.h"

#include "cancel.h"

#define MAX_CACHE_BYTES (8 << 20)
#define FIRST_SLOTS 128
#define IS_ANCHORED 0x100 /* no more matches start in this state */

static uint32_t *pcs_of(const dfa *self, uint32_t state)
{
    return (uint32_t *)(self->pc_lists.data + TABLE(self)[state + self->row_size - 1]);
}

/* The slot of the hash table that holds the state with this list of pcs, or else the empty one where it belongs. */
static uint32_t *slot_of(const dfa *self, const uint32_t *pcs)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < pcs[0] + 2; i++)
        hash = (hash + pcs[i] + 1) * 0x9e3779b97f4a7c15;
    for (size_t at = hash >> 32;; at++) {
        uint32_t *slot = &self->states[at & (self->slot_count - 1)];
        const uint32_t *known = *slot ? pcs_of(self, *slot) : NULL;
        if (!known || (known[0] == pcs[0] && memcmp(known, pcs, (pcs[0] + 2) * sizeof *pcs) == 0))
            return slot;
    }
}

static bool grow_hash_table(dfa *self)
{
    size_t count = MAX(FIRST_SLOTS, 4 * self->slot_count);
    uint32_t *slots = calloc(count, sizeof *slots);
    if (!slots)
        return false;
    free(self->states);
    self->states = slots;
    self->slot_count = count;
    for (size_t i = 0; i < self->state_count; i++)
        *slot_of(self, pcs_of(self, IDLE(self, i))) = IDLE(self, i);
    return true;
}

/* Returns the state for the list of pcs that begin_state started, and adds it if it is new. Returns UNKNOWN when
 * out of memory. */
static uint32_t intern_state(dfa *self)
{
    const uint32_t *candidate = (uint32_t *)(self->pc_lists.data + self->pc_lists.length);
    size_t row_bytes = self->row_size * sizeof *candidate;
    if (2 * self->state_count >= self->slot_count && !grow_hash_table(self))
        return UNKNOWN;
    uint32_t *slot = slot_of(self, candidate);
    if (*slot || !buffer_reserve(&self->table, row_bytes))
        return *slot;
    uint32_t state = (uint32_t)(self->table.length / sizeof *candidate);
    memset(TABLE(self) + state, 0, row_bytes);
    TABLE(self)[state + STAYING_COLUMN(self)] = state;
    TABLE(self)[state + self->row_size - 1] = (uint32_t)self->pc_lists.length;
    self->table.length += row_bytes;
    self->pc_lists.length += (candidate[0] + 2) * sizeof *candidate;
    self->state_count++;
    return *slot = state;
}

/* Starts an empty list with room for `count` pcs, just past the end of `pc_lists`. NULL when out of memory. */
static uint32_t *begin_state(dfa *self, size_t count, uint32_t flags)
{
    if (!buffer_reserve(&self->pc_lists, (count + 2) * sizeof(uint32_t)))
        return NULL;
    uint32_t *candidate = (uint32_t *)(self->pc_lists.data + self->pc_lists.length);
    candidate[0] = 0;
    candidate[1] = flags;
    return candidate;
}

bool dfa_reset(dfa *self)
{
    const nfa *program = self->run->program;
    dfa_free(self);
    size_t wide_columns = program->reads == READS_CHARACTERS ? WIDE_COLUMNS : 0;
    *self = (dfa){self->run, self->kind, self->resets + 1, .row_size = program->class_count + wide_columns + 2};
    size_t zeros = IDLE(self, 0) * sizeof(uint32_t);
    bool ready = buffer_reserve(&self->table, zeros);
    if (ready)
        memset(self->table.data, 0, self->table.length = zeros);
    for (side before = 0; ready && before < SIDE_COUNT; before++)
        ready = begin_state(self, 0, before) && intern_state(self);
    for (side before = 0; ready && self->kind != DFA_EARLIEST && before < SIDE_COUNT; before++) {
        uint32_t *candidate = begin_state(self, 1, before | IS_ANCHORED);
        if (candidate)
            candidate[2 + candidate[0]++] = (uint32_t)program->size - 1;
        ready = candidate && intern_state(self);
    }
    self->row_size *= ready;
    return ready;
}

static int compare_pcs(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

/* Computes the step over the character `code`, which starts with `byte`, or over the edge if that is -1. */
static uint32_t compute_step(dfa *self, uint32_t state, int byte, uint32_t code)
{
    nfa_run *run = self->run;
    const nfa *program = run->program;
    const uint32_t *pcs = pcs_of(self, state);
    uint32_t anchored = pcs[1] & IS_ANCHORED, matched = 0;
    side after = byte < 0 ? SIDE_EDGE : side_of(run->letters, code);
    if (is_cancelled())
        return UNKNOWN;
    run->round++;
    run->ready_count = 0;
    for (size_t i = 0; i < pcs[0] + !anchored; i++) {
        uint32_t pc = i < pcs[0] ? pcs[2 + i] : (uint32_t)program->size - 1;
        nfa_follow(run, (nfa_thread){.pc = pc}, assertion_bit(pcs[1] & ~IS_ANCHORED, after), 0, 0);
    }
    if (self->table.length + self->pc_lists.length > MAX_CACHE_BYTES && !dfa_reset(self))
        return UNKNOWN;
    uint32_t *candidate = begin_state(self, run->ready_count, program->has_assertions ? after : SIDE_EDGE);
    if (!candidate)
        return UNKNOWN;
    run->round++;
    for (size_t i = 0; i < run->ready_count && (!matched || self->kind == DFA_LONGEST); i++) {
        const instruction *step = nfa_at(program, run->ready[i].pc);
        if (step->op == OP_MATCH)
            matched = AFTER_MATCH;
        else if (after != SIDE_EDGE && run->seen[step->next] != run->round &&
                 nfa_accepts(program, step, (uint8_t)byte, code)) {
            run->seen[step->next] = run->round;
            candidate[2 + candidate[0]++] = (uint32_t)step->next;
        }
    }
    if (matched && self->kind == DFA_EARLIEST)
        return FINISHED;
    if (matched || anchored) {
        if (!candidate[0])
            return FINISHED | matched;
        candidate[1] |= IS_ANCHORED;
    }
    if (self->kind != DFA_PREFERRED)
        qsort(candidate + 2, candidate[0], sizeof *candidate, compare_pcs);
    uint32_t next = intern_state(self);
    return next ? next | matched : UNKNOWN;
}

uint32_t dfa_compute_step(dfa *self, uint32_t state, int byte)
{
    size_t resets = self->resets;
    uint32_t next = compute_step(self, state, byte, byte < 0 ? 0 : (uint32_t)byte);
    if (resets == self->resets)
        TABLE(self)[state + (byte < 0 ? 0 : self->run->program->classes[byte])] = next;
    return next;
}

static bool take_same_steps(const nfa_run *run, uint32_t one, uint32_t other)
{
    for (size_t set = 0; set + 1 < run->program->starts.count; set++) {
        const instruction step = {OP_CHARACTER, (int64_t)set, 0};
        if (nfa_accepts(run->program, &step, 0x80, one) != nfa_accepts(run->program, &step, 0x80, other))
            return false;
    }
    return side_of(run->letters, one) == side_of(run->letters, other);
}

static uint16_t choose_column(dfa *self, uint32_t code)
{
    size_t i = 0;
    while (i < WIDE_COLUMNS && self->examples[i] && !take_same_steps(self->run, self->examples[i], code))
        i++;
    if (i == WIDE_COLUMNS)
        return NO_COLUMN;
    self->examples[i] = code;
    return (uint16_t)(self->run->program->class_count + i + 1);
}

static bool has_wide_slots(dfa *self)
{
    return self->wide || (self->wide = calloc(WIDE_SLOTS, sizeof *self->wide));
}

size_t dfa_find_column(dfa *self, uint32_t code)
{
    if (!self->columns && (self->columns = calloc(COLUMN_CODES + 1, sizeof *self->columns)))
        for (size_t byte = 0; byte < 0x80; byte++)
            self->columns[byte] = self->run->program->classes[byte] + 1;
    if (!self->columns)
        return NO_COLUMN;
    if (code == NOT_A_CHARACTER || code < COLUMN_CODES) {
        uint16_t *column = &self->columns[MIN(code, INVALID_CODE)];
        return *column ? *column : (*column = choose_column(self, code));
    }
    if (!has_wide_slots(self))
        return NO_COLUMN;
    struct wide_step *known = wide_slot(self, UNKNOWN, code); /* no step is from there, so it can hold the column */
    if (known->from != UNKNOWN || known->code != code)
        *known = (struct wide_step){UNKNOWN, code, choose_column(self, code)};
    return known->to;
}

uint32_t dfa_compute_wide_step(dfa *self, uint32_t state, uint32_t code)
{
    size_t resets = self->resets, column = dfa_find_column(self, code);
    uint32_t next = column == NO_COLUMN ? UNKNOWN : TABLE(self)[state + column - 1];
    next = next ? next : compute_step(self, state, 0x80, code);
    if (!next || resets != self->resets)
        return next;
    if (column != NO_COLUMN)
        TABLE(self)[state + column - 1] = next;
    if (!dfa_known_wide_step(self, state, code) && has_wide_slots(self))
        *wide_slot(self, state, code) = (struct wide_step){state, code, next};
    return next;
}

void dfa_free(dfa *self)
{
    buffer_free(&self->table);
    buffer_free(&self->pc_lists);
    free(self->states);
    free(self->wide);
    free(self->columns);
}
