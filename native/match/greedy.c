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
    ascii_set no_ends;   /* those before which a RUN cannot end */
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
    const nfa *source;
    const alphabet *letters;
    const step *first;
    bool is_anchored;    /* a match starts only at the start of a line */
    bool stops[256];     /* the bytes at which a match may start, or after which it may if it is anchored */
    ascii_set passed;    /* the others */
    uint8_t sides[0x80];

    /* Of the search in progress. A step adds at most one choice. */
    int steps_left;
    size_t ruled_out;
    size_t slot_count, slots[MOST_INSTRUCTIONS];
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
                    starts = byte < 256 && ((byte >= 0x80 && nfa_reads_wide(program, one)) || program->members[one->argument][byte]);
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
        if (byte < 0x80 && !after->starts[byte])
            ascii_set_add(run->no_ends, byte);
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
        if (byte < 0x80)
            self->sides[byte] = (uint8_t)side_of(letters, byte);
    }
}

/* The first step from here on that is not a needless SAVE. MATCH notes the span of the whole match. */
static const step *first_needed(const greedy_program *self, const step *one)
{
    while (one && one->kind == SAVE && (one->source->argument < 2 || (size_t)one->source->argument >= self->slot_count))
        one = one->next;
    return one;
}

static greedy_program *compile(const nfa *program, const alphabet *letters, bool finds_groups)
{
    bool fits = program->size <= MOST_INSTRUCTIONS && 2 * program->group_count <= MOST_INSTRUCTIONS;
    greedy_program *self = fits ? calloc(1, sizeof *self + program->size * sizeof(step)) : NULL;
    if (!self)
        return NULL;
    step *steps = self->steps;
    self->source = program, self->letters = letters;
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
    self->slot_count = finds_groups ? 2 * program->group_count : 2;
    for (step *one = steps; one < steps + program->size; one++)
        one->next = first_needed(self, one->next), one->other = first_needed(self, one->other);
    self->first = first_needed(self, &steps[program->size - 1]);
    compile_start(self, letters);
    return self;
}

/* The first place from `at` on whose byte is not in the set, or `length`. Going `back`, the place after the last such
 * byte before `at`, or 0. */
typedef size_t run_passer(const ascii_set set, const uint8_t *text, size_t length, size_t at, bool back);

INLINE size_t pass_by_bytes(const ascii_set set, const uint8_t *text, size_t length, size_t at, bool back)
{
    while (at != (back ? 0 : length) && set[text[at - back] & 15] >> (text[at - back] >> 4) & 1)
        at = back ? at - 1 : at + 1;
    return at;
}

#ifdef VECTOR_KERNEL
VECTOR_KERNEL INLINE uint64_t bits_outside(const ascii_set set, const uint8_t *at)
{
    return bits_of((vector[VECTORS_A_WORD]){outside(TABLE_OF(set), load(at))});
}

/* The subject has at least WIDTH bytes. The vector at either end overlaps its neighbour. */
VECTOR_KERNEL INLINE size_t pass_by_vectors(const ascii_set set, const uint8_t *text, size_t length, size_t at, bool back)
{
    for (size_t start; back && at; at = start) {
        start = at - MIN(at, WIDTH);
        uint64_t others = bits_outside(set, text + start) << (64 - (at - start));
        if (others)
            return at - (size_t)__builtin_clzll(others);
    }
    for (; !back && at < length; at += WIDTH) {
        size_t start = MIN(at, length - WIDTH);
        uint64_t others = bits_outside(set, text + start) >> (at - start);
        if (others)
            return at + (size_t)__builtin_ctzll(others);
    }
    return back ? 0 : length;
}
#endif

/* Text beyond ASCII is dealt with out of line, which leaves the registers to the usual case. */
#define RARE static __attribute__((noinline, flatten))

/* The width of what a reading step accepts at a byte that is not ASCII, or 0. */
RARE size_t wide_width(const greedy_program *self, const step *one, const uint8_t *text, size_t length, size_t at)
{
    if (one->source->op == OP_BYTE)
        return one->members[text[at]];
    character wide = decode(text, length, at);
    return nfa_accepts(self->source, one->source, text[at], wide.code) ? wide.width : 0;
}

INLINE size_t width_at(const greedy_program *self, const step *one, const uint8_t *text, size_t length, size_t at)
{
    return at == length ? 0 : __builtin_expect(text[at] < 0x80, 1) ? one->members[text[at]] : wide_width(self, one, text, length, at);
}

/* The end of a RUN that has come to such a byte. Each character counts as a step. */
RARE size_t pass_wide(greedy_program *self, const step *run, const uint8_t *text, size_t length, size_t at)
{
    size_t steps = 0;
    while (at < length) {
        character next = run->source->op == OP_BYTE ? (character){text[at], 1} : decode(text, length, at);
        if (!nfa_accepts(self->source, run->source, text[at], next.code))
            break;
        steps += text[at] >> 7;
        at += next.width;
    }
    self->steps_left -= (int)steps;
    return at;
}

RARE int64_t wide_sides(const greedy_program *self, const uint8_t *text, size_t length, size_t at)
{
    return assertion_bit_at(self->letters, text, length, at);
}

INLINE bool holds(const greedy_program *self, const step *one, const uint8_t *text, size_t length, size_t at)
{
    uint8_t before = at ? text[at - 1] : 0, after = at < length ? text[at] : 0;
    if (__builtin_expect((before | after) >= 0x80, 0))
        return one->source->argument & wide_sides(self, text, length, at);
    return one->source->argument &
           assertion_bit(at ? self->sides[before] : SIDE_EDGE, at < length ? self->sides[after] : SIDE_EDGE);
}

INLINE bool has_text(const step *one, const uint8_t *text, size_t length, size_t at)
{
    uint64_t word;
    if (__builtin_expect(length - at < sizeof word, 0)) {
        size_t same = 0;
        while (same < one->length && at + same < length && text[at + same] == ((const uint8_t *)&one->word)[same])
            same++;
        return same == one->length;
    }
    memcpy(&word, text + at, sizeof word);
    return (word & one->mask) == one->word;
}

/* Moves the end of a run back to where what follows can start. False if there is no such place. */
INLINE bool shorten(greedy_program *self, choice *run, const uint8_t *text, size_t length, run_passer pass)
{
    const step *after = run->from->next;
    size_t at = run->at;
    for (; at > run->least && (at = pass(run->from->no_ends, text, length, at, true)) > run->least; self->steps_left--) {
        uint8_t byte = text[--at];
        bool splits_character = (byte & 0xc0) == 0x80 && run->from->source->op == OP_CHARACTER;
        if (!splits_character && (after->kind == TEXT ? has_text(after, text, length, at) : after->starts[byte]))
            return run->at = at, true;
    }
    return false;
}

/* Tries one start. On failure, `ruled_out` is the last start that need not be tried. */
INLINE greedy_result try_start(greedy_program *self, const uint8_t *text, size_t length, size_t at, run_passer pass)
{
    choice *top = self->choices;
    self->ruled_out = self->slots[0] = at;
    for (size_t slot = 3; slot < self->slot_count; slot += 2)
        self->slots[slot] = UNSET;
    for (const step *now = self->first; --self->steps_left > 0;) {
        /* The kinds are tested in turn, and not by a switch, whose one jump is predicted less well. */
        bool goes_on = true;
        if (now->kind == RUN) {
            size_t from = at;
            at = pass(now->passed, text, length, at, false);
            if (__builtin_expect(at < length && text[at] >= 0x80, 0))
                at = pass_wide(self, now, text, length, at);
            if ((goes_on = at > from) && now->gives_back)
                *top++ = (choice){SHORTER_RUN, now, at, from + 1};
            if (now->leads && goes_on && from == self->slots[0]) /* a later start in it could end only at the same places */
                self->ruled_out = at - 1;
        } else if (now->kind == SAVE) {
            if (top > self->choices)
                *top++ = (choice){EARLIER_SAVE, now, self->slots[now->source->argument], 0};
            self->slots[now->source->argument] = at;
        } else if (now->kind == SPLIT) {
            size_t byte = at < length ? text[at] : 256;
            if (!now->next->starts[byte]) {
                now = now->other;
                continue;
            }
            if (now->other->starts[byte])
                *top++ = (choice){OTHER_BRANCH, now->other, at, 0};
        } else if (now->kind == TEXT) {
            goes_on = has_text(now, text, length, at);
            at += now->length;
        } else if (now->kind == MATCH) {
            self->slots[1] = at;
            return GREEDY_MATCH;
        } else if (now->kind == ASSERT) {
            goes_on = holds(self, now, text, length, at);
        } else {
            size_t width = width_at(self, now, text, length, at);
            at += width;
            if ((goes_on = width) && now->kind == LAZY_RUN)
                at = pass(now->passed, text, length, at, false);
        }
        /* Text follows most steps, and is taken here at less cost. */
        for (now = now->next; goes_on && now->kind == TEXT; now = now->next, self->steps_left--) {
            goes_on = has_text(now, text, length, at);
            at += now->length;
        }

        while (!goes_on) {
            if (top == self->choices)
                return GREEDY_NONE;
            choice *last = --top;
            if (last->kind == EARLIER_SAVE)
                self->slots[last->from->source->argument] = last->at;
            else if (last->kind == OTHER_BRANCH)
                now = last->from, at = last->at, goes_on = true;
            else if ((goes_on = shorten(self, last, text, length, pass)))
                now = last->from->next, at = last->at, top++;
        }
    }
    return GREEDY_UNDECIDED;
}

INLINE greedy_result try_each_start(greedy_program *self, const uint8_t *text, size_t length, size_t from, run_passer pass)
{
    for (size_t start = from; start <= length; start = self->ruled_out + 1) {
        if (start || !self->is_anchored) {
            size_t at = pass(self->passed, text, length, start - self->is_anchored, false);
            while (at < length && !self->stops[text[at]]) /* after one byte beyond ASCII, more are likely */
                at++;
            start = at + self->is_anchored;
            if (at == length && (self->is_anchored || !self->first->starts[256]))
                break;
        }
        greedy_result result = try_start(self, text, length, start, pass);
        if (result != GREEDY_NONE)
            return result;
    }
    return GREEDY_NONE;
}

#ifdef VECTOR_KERNEL
VECTOR_KERNEL static greedy_result search_by_vectors(greedy_program *self, const uint8_t *text, size_t length, size_t from)
{
    return try_each_start(self, text, length, from, pass_by_vectors);
}
#endif

static __attribute__((noinline)) greedy_result search_by_bytes(greedy_program *self, const uint8_t *text, size_t length,
                                                               size_t from)
{
    return try_each_start(self, text, length, from, pass_by_bytes);
}

static greedy_result search(greedy_program *self, const uint8_t *text, size_t length, size_t from)
{
    self->steps_left = MOST_STEPS;
#ifdef VECTOR_KERNEL
    if (simd_in_use != SIMD_PORTABLE && length >= WIDTH)
        return search_by_vectors(self, text, length, from);
#endif
    return search_by_bytes(self, text, length, from);
}

greedy_result greedy_search(greedy_finder *self, const nfa *program, const alphabet *letters, const uint8_t *text,
                            size_t length, size_t from)
{
    if (length - from > GREEDY_LONGEST)
        return GREEDY_UNDECIDED;
    if (!self->program && ++self->asked == SEARCHES_BEFORE)
        self->program = compile(program, letters, self->finds_groups);
    if (!self->program || (self->rests_for && self->rests_for--))
        return GREEDY_UNDECIDED;

    greedy_result result = search(self->program, text, length, from);
    int64_t cost = MOST_STEPS - self->program->steps_left;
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
