#include "backreferences.h"

#include "cancel.h"

#define GROUP_SLOTS (2 * (REFERABLE_GROUPS + 1))
#define TRIED_BITS 16
#define UNNOTED_SPLITS 2048 /* from one start, plus 4 for each byte. Most searches end sooner, and notes are slow. */
#define IS_SLOT ((size_t)1 << 62)

/* What to do after a failure: go on from the instruction `place` at `value`, or with IS_SLOT restore a slot. */
typedef struct {
    size_t place, value;
} frame;

typedef struct {
    const backreferences *pattern;
    backreference_state *state;
    const alphabet *letters;
    const uint8_t *text;
    size_t length;
    bool wants_longest, takes_notes;
} search;

static bool start_state(const nfa *program, backreference_state *state)
{
    size_t count = GROUP_SLOTS + program->split_count;
    if (!(state->slots = malloc(count * sizeof *state->slots)))
        return false;
    memset(state->slots, 0xff, count * sizeof *state->slots); /* UNSET */
    unsigned groups = 0;
    for (size_t pc = 0; pc < program->size; pc++)
        if (nfa_at(program, pc)->op == OP_BACKREFERENCE)
            groups |= 1u << nfa_at(program, pc)->argument;
    for (size_t group = 1; group <= REFERABLE_GROUPS; group++)
        if (groups >> group & 1)
            state->referred[state->referred_count++] = group;
    return true;
}

static inline bool push(buffer *stack, size_t place, size_t value)
{
    if (!buffer_reserve(stack, sizeof(frame)))
        return false;
    *(frame *)(stack->data + stack->length) = (frame){place, value};
    stack->length += sizeof(frame);
    return true;
}

static inline bool set_slot(backreference_state *state, size_t slot, size_t value)
{
    if (!push(&state->stack, slot | IS_SLOT, state->slots[slot]))
        return false;
    state->slots[slot] = value;
    return true;
}

/* Whether this search has been here before, with the same groups. If not, notes that it has. */
static bool was_tried(backreference_state *state, size_t pc, size_t at)
{
    size_t key[3 + 2 * REFERABLE_GROUPS] = {state->search, pc, at}, width = 3;
    for (size_t i = 0; i < state->referred_count; i++, width += 2)
        memcpy(key + width, state->slots + 2 * state->referred[i], 2 * sizeof *key);
    if (!state->tried && !(state->tried = calloc(width << TRIED_BITS, sizeof *key)))
        return false;
    uint64_t hash = 0;
    for (size_t i = 1; i < width; i++)
        hash = ((hash ^ hash >> 29) + key[i]) * 0x9e3779b97f4a7c15;
    size_t *note = state->tried + (hash >> (64 - TRIED_BITS)) * width;
    bool is_known = memcmp(note, key, width * sizeof *key) == 0;
    memcpy(note, key, width * sizeof *key);
    return is_known;
}

/* The character at `at` in upper case. A byte that starts none has a code of its own. */
static character upper_at(const search *s, size_t at)
{
    character found = s->pattern->is_utf8 ? decode(s->text, s->length, at) : (character){s->text[at], 1};
    found.code += found.code == NOT_A_CHARACTER ? s->text[at] : 0;
    const numbers *uppers = &s->pattern->uppers;
    size_t low = 0, high = uppers->count / 2;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (uppers->at[2 * middle] == found.code)
            return (character){(uint32_t)uppers->at[2 * middle + 1], found.width};
        if (uppers->at[2 * middle] < found.code)
            low = middle + 1;
        else
            high = middle;
    }
    return found;
}

/* Moves `at` past another copy of a group's text. False if there is none, or the group took no part. */
static bool read_again(const search *s, size_t group, size_t *at)
{
    size_t start = s->state->slots[2 * group], end = s->state->slots[2 * group + 1];
    if (end == UNSET)
        return false;
    if (!s->pattern->uppers.count) {
        size_t size = end - start, from = *at;
        *at += size;
        return *at <= s->length &&
               (!size || (s->text[start] == s->text[from] && memcmp(s->text + start, s->text + from, size) == 0));
    }
    while (start < end && *at < s->length) {
        character first = upper_at(s, start), second = upper_at(s, *at);
        if (first.code != second.code)
            return false;
        start += first.width, *at += second.width;
    }
    return start >= end;
}

static inline bool read_one(const search *s, const instruction *step, size_t *at)
{
    if (*at == s->length)
        return false;
    uint8_t byte = s->text[*at];
    character next = byte < 0x80 || step->op == OP_BYTE ? (character){byte, 1} : decode(s->text, s->length, *at);
    *at += next.width;
    return nfa_accepts(&s->pattern->program, step, byte, next.code);
}

/* Takes the latest choice that is left, and undoes what followed it. With `to_bottom`, undoes everything. */
static inline bool backtrack(backreference_state *state, bool to_bottom, size_t *pc, size_t *at)
{
    while (state->stack.length) {
        frame last = *(frame *)(state->stack.data + (state->stack.length -= sizeof(frame)));
        if (last.place & IS_SLOT)
            state->slots[last.place ^ IS_SLOT] = last.value;
        else if (!to_bottom)
            return *pc = last.place, *at = last.value, true;
    }
    return false;
}

/* Sets `end` to the end of the longest match that starts at `at`, or to UNSET. False if it gave up. */
static bool match_at(search *s, size_t at, size_t *end)
{
    const nfa *program = &s->pattern->program;
    backreference_state *state = s->state;
    size_t pc = program->size - 1, splits = 0;
    bool has_failed = false;
    for (*end = UNSET;;) {
        const instruction *step = nfa_at(program, pc);
        size_t next = (size_t)step->next, argument = (size_t)step->argument;
        bool goes_on = true, is_done = false;
        switch (step->op) {
        case OP_MATCH:
            *end = *end == UNSET ? at : MAX(*end, at);
            is_done = !s->wants_longest || at == s->length;
            goes_on = false;
            break;
        case OP_BYTE:
        case OP_CHARACTER:
            goes_on = read_one(s, step, &at);
            break;
        case OP_ASSERT:
            goes_on = step->argument & assertion_bit_at(s->letters, s->text, s->length, at);
            break;
        case OP_SAVE:
            has_failed = argument >= 2 && !set_slot(state, argument, at);
            break;
        case OP_BACKREFERENCE:
            goes_on = read_again(s, argument, &at);
            break;
        case OP_SPLIT: {
            /* Only a loop leads to a later instruction. It ends after a round that read nothing. */
            size_t slot = GROUP_SLOTS + program->split_numbers[pc];
            bool is_loop = next >= pc;
            s->takes_notes |= ++splits > UNNOTED_SPLITS + 4 * s->length;
            if (is_loop && state->slots[slot] == at)
                next = argument;
            else if (s->takes_notes && was_tried(state, pc, at))
                goes_on = false;
            else
                has_failed = !push(&state->stack, argument, at) || (is_loop && !set_slot(state, slot, at)) ||
                             (splits % 4096 == 0 && is_cancelled());
        }
        }
        pc = next;
        if ((!goes_on || has_failed) && !backtrack(state, is_done || has_failed, &pc, &at))
            return !has_failed;
    }
}

match_result backreferences_search(const backreferences *self, backreference_state *state, const alphabet *letters,
                                   const uint8_t *text, size_t length, size_t from, span *found)
{
    if (!state->slots && !start_state(&self->program, state))
        return MATCH_GAVE_UP;
    search s = {self, state, letters, text, length, found != NULL, false};
    state->search++;
    for (size_t start = from, end; start <= length; start++) {
        if (self->is_utf8 && !(self->program.reads & READS_BYTES) && is_inside_character(text, length, start))
            continue;
        if (is_cancelled() || !match_at(&s, start, &end)) {
            buffer_free(&state->stack);
            return MATCH_GAVE_UP;
        }
        if (end == UNSET)
            continue;
        if (found)
            *found = (span){start, end};
        return MATCH_FOUND;
    }
    return MATCH_NONE;
}

void backreferences_free(backreferences *self)
{
    nfa_free(&self->program);
    free(self->uppers.at);
}

void backreference_state_free(backreference_state *state)
{
    buffer_free(&state->stack);
    free(state->slots);
    free(state->tried);
}
