#include "dfa_span.h"

#define CHECKPOINT_SPACING 128 /* bytes between the positions at which dead ends are noted */
#define DEAD_END_SLOTS 4       /* states that each such position can hold */

typedef struct {
    uint32_t state, offset; /* past the checkpoint, where a character lies across that */
} dead_end;

/* Whether an earlier search was in this state here. If not, notes that this one was. A note that does lead to a
 * match does no harm, since later searches start past that match. */
static bool is_dead_end(span_finder *self, uint32_t state, size_t at)
{
    buffer *notes = &self->dead_ends;
    size_t checkpoint = at / CHECKPOINT_SPACING;
    if (!notes->length || self->resets != self->forward.resets || checkpoint < self->first_checkpoint) {
        notes->length = 0;
        self->first_checkpoint = checkpoint;
        self->resets = self->forward.resets;
    }
    size_t slot = (checkpoint - self->first_checkpoint) * DEAD_END_SLOTS + state / self->forward.row_size % DEAD_END_SLOTS;
    size_t size = (slot + 1) * sizeof(dead_end);
    if (size > notes->length) {
        if (!buffer_reserve(notes, size - notes->length))
            return false;
        memset(notes->data + notes->length, 0, size - notes->length);
        notes->length = size;
    }
    dead_end *note = (dead_end *)notes->data + slot, here = {state, at % CHECKPOINT_SPACING};
    bool known = note->state == here.state && note->offset == here.offset;
    *note = here;
    return known;
}

/* Runs from `state` at `at`, and sets `end` to the end of the preferred match. */
static dfa_result run_forward(span_finder *self, uint32_t state, const uint8_t *text, size_t length, size_t at,
                              size_t *end)
{
    dfa *automaton = &self->forward;
    const nfa *program = automaton->run->program;
    const uint32_t *table = TABLE(automaton);
    size_t last = UNSET;
    for (size_t stop = at + CHECKPOINT_SPACING / 2;; stop = at + 1) {
        stop = MIN(length, (stop + CHECKPOINT_SPACING - 1) / CHECKPOINT_SPACING * CHECKPOINT_SPACING);
        while (at < stop && state != FINISHED) {
            uint32_t next = table[state + program->classes[text[at]]];
            size_t width = 1;
            if (__builtin_expect(!next, 0)) {
                if (text[at] < 0x80 || !(program->reads & READS_CHARACTERS))
                    next = dfa_compute_step(automaton, state, text[at]);
                else {
                    character wide = decode(text, length, at);
                    if (dfa_needs_nfa(automaton, wide.code))
                        return DFA_NEEDS_NFA;
                    next = dfa_wide_step(automaton, state, wide.code);
                    width = wide.width;
                }
                if (!next)
                    return DFA_GAVE_UP;
                table = TABLE(automaton);
            }
            last = next & AFTER_MATCH ? at : last;
            state = next & ~AFTER_MATCH;
            at += width;
        }
        if (state == FINISHED)
            break;
        if (at == length) {
            uint32_t next = table[state] ? table[state] : dfa_compute_step(automaton, state, -1);
            if (!next)
                return DFA_GAVE_UP;
            last = next & AFTER_MATCH ? at : last;
            break;
        }
        if ((last == UNSET || at - last > CHECKPOINT_SPACING / 4) && is_dead_end(self, state, at))
            break;
    }
    *end = last;
    return last == UNSET ? DFA_NONE : DFA_MATCH;
}

/* Runs back from the end of a match, no further than `from`, and sets its start. */
static dfa_result run_backward(dfa *self, const uint8_t *text, size_t length, size_t from, span *found)
{
    const nfa *program = self->run->program;
    size_t at = found->end;
    bool sees_side = program->has_assertions && at < length;
    uint32_t state = ANCHORED(self, sees_side ? side_of(self->run->letters, decode(text, length, at).code) : SIDE_EDGE);
    for (found->start = UNSET; state != FINISHED;) {
        uint32_t next = TABLE(self)[state + (at ? program->classes[text[at - 1]] : 0)];
        size_t width = 1;
        if (!next && (!at || text[at - 1] < 0x80 || !(program->reads & READS_CHARACTERS)))
            next = dfa_compute_step(self, state, at ? text[at - 1] : -1);
        else if (!next) {
            character wide = decode_before(text, at);
            if (dfa_needs_nfa(self, wide.code) || (at > from && at - from < wide.width))
                return DFA_NEEDS_NFA;
            next = dfa_wide_step(self, state, wide.code);
            width = wide.width;
        }
        if (!next)
            return DFA_GAVE_UP;
        found->start = next & AFTER_MATCH ? at : found->start;
        if (at == from)
            break;
        state = next & ~AFTER_MATCH;
        at -= width;
    }
    return found->start == UNSET ? DFA_NEEDS_NFA : DFA_MATCH;
}

static bool backward_is_ready(span_finder *self)
{
    const nfa_run *run = self->forward.run;
    if (!self->reversed.code.at && !nfa_reverse(run->program, &self->reversed))
        return false;
    if (!self->backward.run) {
        nfa_run_free(&self->reversed_run);
        if (!nfa_run_start(&self->reversed_run, &self->reversed, run->letters))
            return false;
        self->backward = (dfa){.run = &self->reversed_run, .kind = DFA_LONGEST};
    }
    return dfa_ready(&self->backward);
}

dfa_result span_at(span_finder *self, const uint8_t *text, size_t length, size_t start, span *found)
{
    dfa *forward = &self->forward;
    if (!dfa_ready(forward))
        return DFA_GAVE_UP;
    found->start = start;
    uint32_t state = ANCHORED(forward, dfa_side_before(forward, text, start));
    dfa_result result = run_forward(self, state, text, length, start, &found->end);
    if (result != DFA_MATCH && result != DFA_NONE) /* a run that was cut short has proved nothing */
        span_finder_forget(self);
    return result;
}

dfa_result span_find(span_finder *self, const uint8_t *text, size_t length, size_t from, span *found)
{
    dfa *forward = &self->forward;
    dfa_result result = span_at(self, text, length, from, found);
    if (result != DFA_NONE)
        return result;
    result = run_forward(self, IDLE(forward, dfa_side_before(forward, text, from)), text, length, from, &found->end);
    if (result == DFA_MATCH)
        result = backward_is_ready(self) ? run_backward(&self->backward, text, length, from, found) : DFA_GAVE_UP;
    if (result != DFA_MATCH)
        span_finder_forget(self);
    return result;
}

void span_finder_free(span_finder *self)
{
    dfa_free(&self->forward);
    dfa_free(&self->backward);
    nfa_run_free(&self->reversed_run);
    free(self->reversed.code.at);
    buffer_free(&self->dead_ends);
}
