#include "nfa.h"

#include <stdlib.h>

/* Splits each class of bytes into its members and the rest. */
static void split_classes(nfa *self, const bool members[256])
{
    uint16_t renamed[257][2] = {0};
    self->class_count = 1;
    for (size_t byte = 0; byte < 256; byte++) {
        uint16_t *name = &renamed[self->classes[byte]][members[byte]];
        if (self->classes[byte])
            self->classes[byte] = *name ? *name : (*name = (uint16_t)self->class_count++);
    }
}

bool nfa_prepare(nfa *self, const alphabet *letters)
{
    self->size = self->code.count / 3;
    if (!(self->members = calloc(self->starts.count, sizeof *self->members)))
        return false;
    for (size_t place = 0; place < self->size; place++)
        self->looks |= nfa_at(self, place)->op == OP_LOOK;
    for (int byte = 0; byte < 256; byte++) {
        kind side = byte >= 0x80 ? INVALID : self->looks ? kind_of(letters, (uint32_t)byte) : OTHER;
        self->classes[byte] = byte == letters->edge ? 0 : (uint16_t)(side + 1);
    }
    self->class_count = KINDS + 1;
    for (size_t set = 0; set + 1 < self->starts.count; set++) {
        const int64_t *range = self->bounds.at + self->starts.at[set];
        const int64_t *end = self->bounds.at + self->starts.at[set + 1];
        for (; range < end && range[0] < 256; range += 2)
            for (int64_t code = range[0]; code < range[1] && code < 256; code++)
                self->members[set][code] = true;
        split_classes(self, self->members[set]);
    }
    return true;
}

void nfa_free(nfa *self)
{
    free(self->code.at);
    free(self->bounds.at);
    free(self->starts.at);
    free(self->members);
}

bool walker_start(walker *self, const nfa *program, const alphabet *letters)
{
    /* An instruction has at most one path on it and one waiting for it. */
    size_t size = program->size;
    *self = (walker){program, letters, .seen = calloc(size, sizeof(size_t)), .ready = malloc(5 * size * sizeof(path))};
    if (!self->seen || !self->ready)
        return false;
    self->pending = self->ready + 2 * size;
    self->stack = self->ready + 4 * size;
    return true;
}

void walker_free(walker *self)
{
    free(self->seen);
    free(self->ready);
}

static inline __attribute__((always_inline)) void follow(walker *self, path from, int64_t look, size_t at, size_t group)
{
    for (size_t depth = 0;; from = self->stack[--depth]) {
        while (self->seen[from.place] != self->round) {
            const instruction *step = nfa_at(self->program, from.place);
            self->seen[from.place] = self->round;
            if (step->op <= OP_CHARACTER) {
                self->ready[self->ready_count++] = from;
                break;
            }
            if (step->op == OP_SPLIT)
                self->stack[depth++] = (path){(uint32_t)step->argument, 0, from.group};
            else if (step->op == OP_LOOK && !(step->argument & look))
                break;
            else if (step->op == OP_SAVE && (size_t)step->argument / 2 == group)
                from.group = step->argument % 2 ? (span){from.group.start, at} : (span){at, UNSET};
            from.place = (uint32_t)step->next;
        }
        if (!depth)
            return;
    }
}

void walker_follow(walker *self, path from, int64_t look, size_t at, size_t group)
{
    follow(self, from, look, at, group);
}

bool walker_search(walker *self, const uint8_t *text, size_t length, size_t from, size_t group, span *found)
{
    const nfa *program = self->program;
    bool matched = false;
    for (size_t at = from, pending = 0; at <= length && (pending || !matched); at++) {
        int64_t look = program->looks ? look_bit_at(self->letters, text, length, at) : 0;
        self->round++;
        self->ready_count = 0;
        for (size_t i = 0; i < pending; i++) {
            if (self->pending[i].wait)
                self->ready[self->ready_count++] = self->pending[i];
            else
                follow(self, self->pending[i], look, at, group);
        }
        if (!matched)
            follow(self, (path){(uint32_t)program->size - 1, 0, {UNSET, UNSET}}, look, at, group);

        character next = at < length ? decode(text, length, at) : (character){0};
        pending = 0;
        for (const path *one = self->ready; one < self->ready + self->ready_count; one++) {
            const instruction *step = nfa_at(program, one->place);
            if (one->wait)
                self->pending[pending++] = (path){one->place, one->wait - 1, one->group};
            else if (step->op == OP_MATCH) {
                matched = true;
                *found = one->group;
                break; /* the paths after this one are worse */
            } else if (at < length && nfa_takes(program, step, text[at], next.code))
                self->pending[pending++] =
                    (path){(uint32_t)step->next, step->op == OP_BYTE ? 0 : next.width - 1, one->group};
        }
    }
    return matched;
}
