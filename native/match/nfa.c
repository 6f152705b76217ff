#include "nfa.h"

#include <stdlib.h>

#include "cancel.h"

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

/* Gives the first few sets of many ranges, such as \w, a bitmap, which is quicker than a binary search. */
static bool make_bitmaps(nfa *self)
{
    enum { FEW_BOUNDS = 16, MOST_BITMAPS = 8 };
    if (!(self->bitmaps = calloc(self->starts.count, sizeof *self->bitmaps)))
        return false;
    for (size_t set = 0, count = 0; set + 1 < self->starts.count && count < MOST_BITMAPS; set++) {
        const int64_t *range = self->bounds.at + self->starts.at[set], *end = self->bounds.at + self->starts.at[set + 1];
        if (end - range <= FEW_BOUNDS)
            continue;
        uint64_t *bitmap = self->bitmaps[set] = calloc(BITMAP_CODES / 8, 1);
        if (!bitmap)
            return false;
        for (count++; range + 1 < end; range += 2)
            for (size_t code = (size_t)range[0], stop = MIN((size_t)range[1], BITMAP_CODES), width; code < stop; code += width) {
                width = MIN(stop - code, 64 - code % 64);
                bitmap[code / 64] |= ~0ull >> (64 - width) << code % 64;
            }
    }
    return true;
}

bool nfa_prepare(nfa *self, const alphabet *letters)
{
    self->size = self->code.count / INSTRUCTION_WORDS;
    if (!(self->members = calloc(self->starts.count, sizeof *self->members)) ||
        !(self->split_numbers = malloc(self->size * sizeof *self->split_numbers)))
        return false;
    for (size_t pc = 0; pc < self->size; pc++) {
        const instruction *step = nfa_at(self, pc);
        self->has_assertions |= step->op == OP_ASSERT;
        self->split_numbers[pc] = (uint32_t)self->split_count;
        self->split_count += step->op == OP_SPLIT;
        if (step->op == OP_SAVE)
            self->group_count = MAX(self->group_count, (size_t)step->argument / 2 + 1);
    }
    for (int byte = 0; byte < 256; byte++) {
        side seen_as =
            byte >= 0x80 ? SIDE_INVALID : self->has_assertions ? side_of(letters, (uint32_t)byte) : SIDE_OTHER;
        self->classes[byte] = byte == letters->edge ? 0 : (uint16_t)(seen_as + 1);
    }
    self->class_count = SIDE_COUNT + 1;
    for (size_t set = 0; set + 1 < self->starts.count; set++) {
        const int64_t *range = self->bounds.at + self->starts.at[set];
        const int64_t *end = self->bounds.at + self->starts.at[set + 1];
        for (; range < end && range[0] < 256; range += 2)
            for (int64_t code = range[0]; code < range[1] && code < 256; code++)
                self->members[set][code] = true;
        split_classes(self, self->members[set]);
    }
    return make_bitmaps(self);
}

void nfa_free(nfa *self)
{
    for (size_t set = 0; self->bitmaps && set < self->starts.count; set++)
        free(self->bitmaps[set]);
    free(self->bitmaps);
    free(self->code.at);
    free(self->bounds.at);
    free(self->starts.at);
    free(self->members);
    free(self->split_numbers);
}

static int64_t mirrored(int64_t assertion)
{
    int64_t mask = 0;
    for (side before = 0; before < SIDE_COUNT; before++)
        for (side after = 0; after < SIDE_COUNT; after++)
            mask |= assertion & assertion_bit(before, after) ? assertion_bit(after, before) : 0;
    return mask;
}

/* Adds `source` to the places that the reversed instruction `target` leads to. */
static void lead_back(instruction *code, size_t *size, int64_t target, int64_t source)
{
    if (code[target].next >= 0) {
        code[*size] = (instruction){OP_SPLIT, source, code[target].next};
        source = (int64_t)(*size)++;
    }
    code[target].next = source;
}

bool nfa_reverse(const nfa *self, nfa *reversed)
{
    /* Each instruction keeps its number, and leads to those that led to it. OP_SAVE serves as a jump. */
    size_t size = self->size;
    instruction *code = malloc((size + self->split_count + 2) * sizeof *code);
    if (!code)
        return false;
    for (size_t pc = 0; pc < self->size; pc++) {
        instruction step = *nfa_at(self, pc);
        code[pc] = step.op == OP_ASSERT                          ? (instruction){OP_ASSERT, mirrored(step.argument), -1}
                   : step.op == OP_BYTE || step.op == OP_CHARACTER ? (instruction){step.op, step.argument, -1}
                                                                 : (instruction){OP_SAVE, 0, -1};
    }
    for (size_t pc = 1; pc < self->size; pc++) {
        const instruction *step = nfa_at(self, pc);
        lead_back(code, &size, step->next, (int64_t)pc);
        if (step->op == OP_SPLIT)
            lead_back(code, &size, step->argument, (int64_t)pc);
    }
    code[self->size - 1].next = (int64_t)size;
    code[size++] = (instruction){OP_MATCH, 0, 0};
    code[size++] = (instruction){OP_SAVE, 0, 0};
    *reversed = *self;
    reversed->size = size;
    reversed->code = (numbers){(int64_t *)code, size * INSTRUCTION_WORDS};
    return true;
}

bool nfa_run_start(nfa_run *self, const nfa *program, const alphabet *letters)
{
    /* An instruction has at most one thread on it and one waiting for it. */
    size_t size = program->size;
    *self = (nfa_run){program, letters, .seen = calloc(size, sizeof(size_t)),
                      .ready = malloc(5 * size * sizeof(nfa_thread))};
    if (!self->seen || !self->ready)
        return false;
    self->pending = self->ready + 2 * size;
    self->stack = self->ready + 4 * size;
    return true;
}

void nfa_run_free(nfa_run *self)
{
    free(self->seen);
    free(self->ready);
}

static inline __attribute__((always_inline)) void follow(nfa_run *self, nfa_thread from, int64_t sides, size_t at,
                                                         size_t group)
{
    for (size_t depth = 0;; from = self->stack[--depth]) {
        while (self->seen[from.pc] != self->round) {
            const instruction *step = nfa_at(self->program, from.pc);
            self->seen[from.pc] = self->round;
            if (step->op <= OP_CHARACTER) {
                self->ready[self->ready_count++] = from;
                break;
            }
            if (step->op == OP_SPLIT)
                self->stack[depth++] = (nfa_thread){(uint32_t)step->argument, 0, from.group};
            else if (step->op == OP_ASSERT && !(step->argument & sides))
                break;
            else if (step->op == OP_SAVE && (size_t)step->argument / 2 == group)
                from.group = step->argument % 2 ? (span){from.group.start, at} : (span){at, UNSET};
            from.pc = (uint32_t)step->next;
        }
        if (!depth)
            return;
    }
}

void nfa_follow(nfa_run *self, nfa_thread from, int64_t sides, size_t at, size_t group)
{
    follow(self, from, sides, at, group);
}

/* Fills in `starts` and `starts_wide`, as if every assertion held. */
static void find_starts(nfa_run *self)
{
    const nfa *program = self->program;
    self->round++;
    self->ready_count = 0;
    nfa_follow(self, (nfa_thread){.pc = (uint32_t)program->size - 1}, ANYWHERE, 0, 0);
    for (size_t i = 0; i < self->ready_count; i++) {
        const instruction *step = nfa_at(program, self->ready[i].pc);
        for (size_t byte = 0; byte < 256; byte++)
            self->starts[byte] |= step->op == OP_MATCH || nfa_accepts(program, step, (uint8_t)byte, NOT_A_CHARACTER);
        self->starts_wide |= nfa_reads_wide(program, step);
    }
    self->knows_starts = true;
}

/* The first place from `at` on where a match may start, or else one near the end. */
static size_t next_start(const nfa_run *self, const uint8_t *text, size_t length, size_t at)
{
    while (at + 1 < length &&
           !(self->starts[text[at]] | (self->starts_wide & (((text[at] << 8 | text[at + 1]) & 0xc0c0) == 0xc080))))
        at++;
    return at;
}

bool nfa_search(nfa_run *self, const uint8_t *text, size_t length, size_t from, size_t group, span *found)
{
    const nfa *program = self->program;
    bool matched = false, seeks_longest = self->letters->is_posix && !group;
    if (!self->knows_starts)
        find_starts(self);
    for (size_t at = from, pending = 0; at <= length && (pending || !matched); at++) {
        if (self->round % 64 == 63 && is_cancelled())
            return false;
        at = pending ? at : next_start(self, text, length, at);
        int64_t sides = program->has_assertions ? assertion_bit_at(self->letters, text, length, at) : 0;
        self->round++;
        self->ready_count = 0;
        for (size_t i = 0; i < pending; i++) {
            if (self->pending[i].wait)
                self->ready[self->ready_count++] = self->pending[i];
            else
                follow(self, self->pending[i], sides, at, group);
        }
        if (!matched)
            follow(self, (nfa_thread){(uint32_t)program->size - 1, 0, {UNSET, UNSET}}, sides, at, group);

        character next = at < length ? decode(text, length, at) : (character){0};
        pending = 0;
        for (const nfa_thread *thread = self->ready; thread < self->ready + self->ready_count; thread++) {
            const instruction *step = nfa_at(program, thread->pc);
            if (seeks_longest && matched && thread->group.start > found->start)
                break;
            if (thread->wait)
                self->pending[pending++] = (nfa_thread){thread->pc, thread->wait - 1, thread->group};
            else if (step->op == OP_MATCH) {
                matched = true;
                *found = thread->group;
                if (!seeks_longest)
                    break; /* the threads after this one have lower priority */
            } else if (at < length && nfa_accepts(program, step, text[at], next.code))
                self->pending[pending++] =
                    (nfa_thread){(uint32_t)step->next, step->op == OP_BYTE ? 0 : next.width - 1, thread->group};
        }
    }
    return matched;
}
