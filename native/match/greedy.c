#include "greedy.h"

#include <stdlib.h>

#include "vectors.h"

enum {
    MOST_INSTRUCTIONS = 512,
    MOST_STEPS = 512,     /* of one search */
    SEARCHES_BEFORE = 32, /* that are left to the automata, so that a rare match compiles nothing */
    MOST_DEBT = 4096,     /* in steps */
    REST = 2048,          /* searches */
};

typedef enum { MATCH, ONE, TEXT, RUN, LAZY_RUN, SPLIT, ASSERT, SAVE } step_kind;

/* The step that starts at an instruction. It may do the work of several. */
typedef struct step {
    step_kind kind;
    const struct step *next, *other; /* a split prefers the first */
    const instruction *source;
    const bool *members;
    uint64_t word, mask; /* the bytes of a TEXT, and which of the eight it has */
    size_t length;
    ascii_set passed;    /* the bytes that a run passes with no further test */
    bool gives_back;     /* what follows a RUN may match inside it */
    bool leads;          /* it is the RUN with which every match starts */
    bool starts[257];    /* the bytes with which a match can go on from here, and last the end of the subject */
} step;

/* What to try on failure: another branch at `at`; a RUN that ends before `at` and not before `least`; or for a SAVE,
 * putting `at` back in its slot. */
typedef struct {
    enum { OTHER_BRANCH, SHORTER_RUN, EARLIER_SAVE } kind;
    const step *from;
    size_t at, least;
} choice;

typedef struct greedy_program {
    const step *first;
    bool is_anchored;    /* a match starts only at the start of a line */
    bool stops[256];     /* the bytes at which a match may start, or after which it may if it is anchored */
    ascii_set passed;    /* the others */
    size_t slots[MOST_INSTRUCTIONS];
    choice choices[MOST_STEPS];
    step steps[];
} greedy_program;

static bool reads(const instruction *one)
{
    return one->op == OP_BYTE || one->op == OP_CHARACTER;
}

/* Fills in `starts`, as if every assertion held. Loops lead back, so it goes round until nothing is added. */
static void find_starts(step *steps, const nfa *program)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t pc = 0; pc < program->size; pc++) {
            const instruction *one = nfa_at(program, pc);
            for (size_t byte = 0; byte <= 256; byte++) {
                bool starts;
                if (reads(one))
                    starts = byte < 256 && ((one->op == OP_CHARACTER && byte >= 0x80) || program->members[one->argument][byte]);
                else
                    starts = one->op == OP_MATCH || steps[one->next].starts[byte] ||
                             (one->op == OP_SPLIT && steps[one->argument].starts[byte]);
                changed |= starts != steps[pc].starts[byte];
                steps[pc].starts[byte] = starts;
            }
        }
    }
}

/* The one ASCII byte that an instruction reads, or -1. */
static int only_byte(const nfa *program, const instruction *one)
{
    if (!reads(one))
        return -1;
    const int64_t *start = program->starts.at + one->argument, *range = program->bounds.at + start[0];
    return start[1] - start[0] == 2 && range[1] == range[0] + 1 && range[0] < 0x80 ? (int)range[0] : -1;
}

/* Whether the instruction is the whole body of a loop. */
static bool repeats(const nfa *program, size_t pc)
{
    const instruction *after = nfa_at(program, (size_t)nfa_at(program, pc)->next);
    return after->op == OP_SPLIT && ((size_t)after->next == pc || (size_t)after->argument == pc);
}

static void compile_run(step *steps, const nfa *program, size_t pc)
{
    step *run = &steps[pc];
    const instruction *loop = nfa_at(program, (size_t)run->source->next);
    bool is_greedy = (size_t)loop->next == pc;
    const step *after = &steps[is_greedy ? loop->argument : loop->next];
    run->kind = is_greedy ? RUN : LAZY_RUN;
    run->next = is_greedy ? after : run->next;
    for (unsigned byte = 0; byte < 256; byte++) {
        run->gives_back |= run->starts[byte] && after->starts[byte];
        if (byte < 0x80 && run->members[byte] && (is_greedy || !after->starts[byte]))
            ascii_set_add(run->passed, byte);
    }
}

static void compile_text(step *steps, const nfa *program, size_t pc)
{
    step *text = &steps[pc];
    for (int byte; text->length < sizeof text->word && (byte = only_byte(program, nfa_at(program, pc))) >= 0 &&
                   !repeats(program, pc); pc = (size_t)nfa_at(program, pc)->next) {
        ((uint8_t *)&text->word)[text->length] = (uint8_t)byte;
        ((uint8_t *)&text->mask)[text->length++] = 0xff;
    }
    text->kind = TEXT;
    text->next = &steps[pc];
}

/* Whether an assertion holds only at the start of the subject or after a line break. */
static bool is_anchor(int64_t assertion)
{
    return !(assertion >> SIDE_ASCII_WORD * SIDE_COUNT);
}

static void compile_start(greedy_program *self, const alphabet *letters)
{
    const step *one = self->first;
    for (; one->kind == SAVE || one->kind == ASSERT; one = one->next)
        self->is_anchored |= one->kind == ASSERT && is_anchor(one->source->argument);
    self->steps[one - self->steps].leads = true;
    for (unsigned byte = 0; byte < 256; byte++) {
        self->stops[byte] = self->is_anchored ? byte < 0x80 && side_of(letters, byte) < SIDE_ASCII_WORD : one->starts[byte];
        if (byte < 0x80 && !self->stops[byte])
            ascii_set_add(self->passed, byte);
    }
}

static greedy_program *compile(const nfa *program, const alphabet *letters)
{
    bool fits = program->size <= MOST_INSTRUCTIONS && 2 * program->group_count <= MOST_INSTRUCTIONS;
    greedy_program *self = fits ? calloc(1, sizeof *self + program->size * sizeof(step)) : NULL;
    if (!self)
        return NULL;
    step *steps = self->steps;
    find_starts(steps, program);
    for (size_t pc = 0; pc < program->size; pc++) {
        const instruction *one = steps[pc].source = nfa_at(program, pc);
        steps[pc].kind = one->op == OP_MATCH ? MATCH : one->op == OP_SPLIT ? SPLIT : one->op == OP_ASSERT ? ASSERT
                         : one->op == OP_SAVE ? SAVE : ONE;
        steps[pc].next = &steps[one->next];
        steps[pc].other = one->op == OP_SPLIT ? &steps[one->argument] : NULL;
        steps[pc].members = reads(one) ? program->members[one->argument] : NULL;
        if (reads(one) && repeats(program, pc))
            compile_run(steps, program, pc);
        else if (only_byte(program, one) >= 0)
            compile_text(steps, program, pc);
    }
    self->first = &steps[program->size - 1];
    compile_start(self, letters);
    return self;
}

/* The first place from `at` on whose byte is not in the set, or `length`. */
typedef size_t run_passer(const ascii_set set, const uint8_t *text, size_t length, size_t at);

INLINE size_t pass_by_bytes(const ascii_set set, const uint8_t *text, size_t length, size_t at)
{
    while (at < length && set[text[at] & 15] >> (text[at] >> 4) & 1)
        at++;
    return at;
}

#ifdef VECTOR_KERNEL
/* The subject has at least WIDTH bytes. Its last vector overlaps the one before. */
VECTOR_KERNEL INLINE size_t pass_by_vectors(const ascii_set set, const uint8_t *text, size_t length, size_t at)
{
    for (vector table = TABLE_OF(set); at < length; at += WIDTH) {
        size_t start = MIN(at, length - WIDTH);
        uint64_t others = bits_of((vector[VECTORS_A_WORD]){outside(table, load(text + start))}) >> (at - start);
        if (others)
            return at + (size_t)__builtin_ctzll(others);
    }
    return length;
}
#endif

/* The width of what a reading step accepts at `at`, or 0. */
INLINE size_t width_at(const nfa *program, const step *one, const uint8_t *text, size_t length, size_t at)
{
    if (at == length)
        return 0;
    if (__builtin_expect(text[at] < 0x80, 1) || one->source->op == OP_BYTE)
        return one->members[text[at]];
    character wide = decode(text, length, at);
    return nfa_accepts(program, one->source, text[at], wide.code) ? wide.width : 0;
}

INLINE bool has_text(const step *one, const uint8_t *text, size_t length, size_t at)
{
    uint64_t word;
    if (length - at < sizeof word) {
        size_t same = 0;
        while (same < one->length && at + same < length && text[at + same] == ((const uint8_t *)&one->word)[same])
            same++;
        return same == one->length;
    }
    memcpy(&word, text + at, sizeof word);
    return (word & one->mask) == one->word;
}

/* Moves the end of a run back to where what follows can start. False if there is no such place. */
INLINE bool shorten(choice *run, const uint8_t *text)
{
    const bool *starts = run->from->next->starts, by_bytes = run->from->source->op == OP_BYTE;
    for (size_t at = run->at; at-- > run->least;)
        if (starts[text[at]] && (by_bytes || (text[at] & 0xc0) != 0x80))
            return run->at = at, true;
    return false;
}

/* Tries one start. On failure, moves `start` to the last place that the attempt has ruled out. */
INLINE greedy_result try_start(greedy_program *self, const nfa *program, const alphabet *letters, const uint8_t *text,
                               size_t length, size_t *start, int64_t *steps, run_passer pass)
{
    choice *top = self->choices;
    size_t at = *start, began = at;
    for (size_t group = 1; group < program->group_count; group++)
        self->slots[2 * group + 1] = UNSET;
    for (const step *now = self->first; ++*steps < MOST_STEPS;) {
        size_t width = 1;
        switch (now->kind) {
        case MATCH:
            return GREEDY_MATCH;
        case ONE:
            at += width = width_at(program, now, text, length, at);
            break;
        case TEXT:
            at += width = has_text(now, text, length, at) ? now->length : 0;
            break;
        case LAZY_RUN:
            if ((width = width_at(program, now, text, length, at)))
                at = pass(now->passed, text, length, at + width);
            break;
        case RUN: {
            size_t from = at;
            at = pass(now->passed, text, length, at);
            for (size_t wide; at < length && text[at] >= 0x80 && (wide = width_at(program, now, text, length, at)); ++*steps)
                at = at + wide < length && text[at + wide] >= 0x80 ? at + wide : pass(now->passed, text, length, at + wide);
            if ((width = at - from) && now->gives_back)
                *top++ = (choice){SHORTER_RUN, now, at, from + 1};
            if (width && now->leads && from == began) /* a later start in this run could only end it at the same places */
                *start = at - 1;
            break;
        }
        case SPLIT: {
            size_t byte = at < length ? text[at] : 256;
            if (!now->next->starts[byte]) {
                now = now->other;
                continue;
            }
            if (now->other->starts[byte])
                *top++ = (choice){OTHER_BRANCH, now->other, at, 0};
            break;
        }
        case ASSERT:
            width = !!(now->source->argument & assertion_bit_at(letters, text, length, at));
            break;
        case SAVE:
            if (top > self->choices)
                *top++ = (choice){EARLIER_SAVE, now, self->slots[now->source->argument], 0};
            self->slots[now->source->argument] = at;
        }

        for (now = now->next; !width;) {
            if (top == self->choices)
                return GREEDY_NONE;
            choice *last = --top;
            if (last->kind == EARLIER_SAVE) {
                self->slots[last->from->source->argument] = last->at;
            } else if (last->kind == OTHER_BRANCH) {
                now = last->from, at = last->at, width = 1;
            } else {
                size_t end = last->at;
                if ((width = shorten(last, text)))
                    now = last->from->next, at = last->at, top++;
                *steps += (int64_t)(end - (width ? at : last->least)) / 4;
            }
        }
    }
    return GREEDY_UNDECIDED;
}

INLINE greedy_result try_each_start(greedy_program *self, const nfa *program, const alphabet *letters,
                                    const uint8_t *text, size_t length, size_t from, int64_t *cost, run_passer pass)
{
    greedy_result result = GREEDY_NONE;
    int64_t steps = 0;
    for (size_t start = from; start <= length && result == GREEDY_NONE; start++) {
        if (start || !self->is_anchored) {
            size_t at = pass(self->passed, text, length, start - self->is_anchored);
            while (at < length && !self->stops[text[at]])
                at = text[at] < 0x80 ? pass(self->passed, text, length, at) : at + 1;
            start = at + self->is_anchored;
            if (at == length && (self->is_anchored || !self->first->starts[256]))
                break;
        }
        result = try_start(self, program, letters, text, length, &start, &steps, pass);
    }
    *cost = steps;
    return result;
}

#ifdef VECTOR_KERNEL
VECTOR_KERNEL static greedy_result search_by_vectors(greedy_program *self, const nfa *program, const alphabet *letters,
                                                     const uint8_t *text, size_t length, size_t from, int64_t *cost)
{
    return try_each_start(self, program, letters, text, length, from, cost, pass_by_vectors);
}
#endif

static greedy_result search(greedy_program *self, const nfa *program, const alphabet *letters, const uint8_t *text,
                            size_t length, size_t from, int64_t *cost)
{
#ifdef VECTOR_KERNEL
    if (simd_in_use != SIMD_PORTABLE && length >= WIDTH)
        return search_by_vectors(self, program, letters, text, length, from, cost);
#endif
    return try_each_start(self, program, letters, text, length, from, cost, pass_by_bytes);
}

greedy_result greedy_search(greedy_finder *self, const nfa *program, const alphabet *letters, const uint8_t *text,
                            size_t length, size_t from)
{
    if (length - from > GREEDY_LONGEST)
        return GREEDY_UNDECIDED;
    if (!self->program && ++self->asked == SEARCHES_BEFORE)
        self->program = compile(program, letters);
    if (!self->program || (self->rests_for && self->rests_for--))
        return GREEDY_UNDECIDED;

    int64_t cost;
    greedy_result result = search(self->program, program, letters, text, length, from, &cost);
    const span *match = self->groups = (const span *)self->program->slots;
    /* What the automata would have taken, in steps: one for each byte of the match, and less for the text before it. */
    size_t saved = result == GREEDY_MATCH  ? 24 + match->end - match->start + (match->start - from) / 4
                   : result == GREEDY_NONE ? 12 + (length - from) / 4
                                           : 0;
    self->debt = MAX(-MOST_DEBT, self->debt + cost - (int64_t)saved);
    if (self->debt > MOST_DEBT)
        self->debt = MOST_DEBT / 2, self->rests_for = REST;
    return result;
}

void greedy_finder_free(greedy_finder *self)
{
    free(self->program);
}
