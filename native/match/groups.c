#include "groups.h"

#define MAX_TRIED_BITS (32 << 20)
#define MAX_CHOICE_BYTES (8 << 20)
#define MAX_STEPS (1 << 24) /* well under a second, so there is no need to look for cancellation */

/* What to do on failure: go on from `pc` at `at`, or if `restores`, put `at` back in the slot `pc`. */
typedef struct {
    uint32_t pc, restores;
    size_t at;
} choice;

static inline bool push(buffer *choices, choice next)
{
    if (choices->length >= MAX_CHOICE_BYTES || !buffer_reserve(choices, sizeof next))
        return false;
    *(choice *)(choices->data + choices->length) = next;
    choices->length += sizeof next;
    return true;
}

/* The width of what a reading instruction accepts at `at`, or 0. */
static inline size_t accepted_width(const nfa *program, const instruction *step, const uint8_t *text, size_t end,
                                    size_t at)
{
    if (at == end)
        return 0;
    if (text[at] < 0x80 || step->op == OP_BYTE)
        return program->members[step->argument][text[at]];
    character wide = decode(text, end, at);
    return nfa_accepts(program, step, text[at], wide.code) ? wide.width : 0;
}

const span *groups_find(group_finder *self, const nfa *program, const alphabet *letters, const uint8_t *text,
                        size_t length, span match)
{
    size_t positions = match.end - match.start + 1, slot_bytes = program->group_count * sizeof(span);
    if (positions > MAX_TRIED_BITS || positions * program->split_count > MAX_TRIED_BITS)
        return NULL;
    size_t tried_bytes = positions * program->split_count / 8 + 1;
    if (!buffer_reserve(&self->slots, slot_bytes) || !buffer_reserve(&self->tried, tried_bytes))
        return NULL;
    size_t *slots = memset(self->slots.data, 0xff, slot_bytes);
    uint8_t *tried = memset(self->tried.data, 0, tried_bytes);
    buffer *choices = &self->choices;
    choices->length = 0;

    for (size_t pc = program->size - 1, at = match.start, steps = 0; steps < MAX_STEPS; steps++) {
        const instruction *step = nfa_at(program, pc);
        bool goes_on = true;
        if (step->op == OP_BYTE || step->op == OP_CHARACTER) {
            size_t width = accepted_width(program, step, text, match.end, at);
            goes_on = width;
            at += width;
        } else if (step->op == OP_SPLIT) {
            size_t bit = (at - match.start) * program->split_count + program->split_numbers[pc];
            goes_on = !(tried[bit / 8] >> bit % 8 & 1);
            tried[bit / 8] |= (uint8_t)(1 << bit % 8);
            if (goes_on && !push(choices, (choice){(uint32_t)step->argument, false, at}))
                return NULL;
        } else if (step->op == OP_SAVE) {
            if (!push(choices, (choice){(uint32_t)step->argument, true, slots[step->argument]}))
                return NULL;
            slots[step->argument] = at;
        } else if (step->op == OP_ASSERT)
            goes_on = step->argument & assertion_bit_at(letters, text, length, at);
        else
            return (const span *)slots;

        for (pc = (size_t)step->next; !goes_on;) {
            if (!choices->length)
                return NULL;
            const choice *last = (const choice *)(choices->data + (choices->length -= sizeof *last));
            if (last->restores)
                slots[last->pc] = last->at;
            else
                pc = last->pc, at = last->at, goes_on = true;
        }
    }
    return NULL;
}

void group_finder_free(group_finder *self)
{
    buffer_free(&self->slots);
    buffer_free(&self->tried);
    buffer_free(&self->choices);
}
