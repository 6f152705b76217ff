/* Runs the program that match/program.py builds, as a Pike VM: all its threads advance together, so the time
 * is in proportion to text times program, whatever the pattern. The DFA is a cache of these steps. */
#pragma once

#include "characters.h"

enum {
    OP_MATCH,
    OP_BYTE,      /* reads a byte of the set whose number is the argument */
    OP_CHARACTER, /* the same for a UTF-8 character */
    OP_SPLIT,     /* goes to `next`, and with lower priority to the argument */
    OP_ASSERT,    /* goes on if the assertion that is the argument holds */
    OP_SAVE,      /* notes the position: argument 2n starts group n, and 2n + 1 ends it */
    OP_BACKREFERENCE, /* reads what the group that is the argument matched; only backreferences.c runs it */
};
enum { READS_BYTES = 1, READS_CHARACTERS = 2 }; /* how a program reads text that is not ASCII */

typedef struct {
    int64_t op, argument, next;
} instruction;

enum { INSTRUCTION_WORDS = sizeof(instruction) / sizeof(int64_t) };

typedef struct {
    /* Set by the binding. */
    numbers code;           /* instructions. The first is OP_MATCH; the last runs first, and none leads to it. */
    numbers bounds, starts; /* the sets, joined, and where each starts; one start more than sets */
    int reads;              /* READS_BYTES, READS_CHARACTERS, both or neither */

    /* Set by nfa_prepare. */
    size_t size, group_count, split_count;
    uint32_t *split_numbers; /* for each instruction, how many splits lie before it */
    bool has_assertions;
    bool (*members)[256];  /* for each set, whether it holds each code below 256 */
    uint64_t **bitmaps;    /* for each set of many ranges, a bit for each code below BITMAP_CODES; else NULL */
    uint16_t classes[256]; /* bytes of one class take the same steps; class 0 is the edge of a record */
    size_t class_count;
} nfa;

enum { BITMAP_CODES = 0x10000 };

#define UNSET SIZE_MAX

typedef struct {
    uint32_t pc, wait; /* the next instruction, and how many bytes of a character to pass before it runs */
    span group;
} nfa_thread;

/* The scratch space for running a program. Each system thread has its own. */
typedef struct {
    const nfa *program;
    const alphabet *letters;
    size_t *seen, round; /* the last round in which each instruction was reached */
    nfa_thread *ready, *pending, *stack;
    size_t ready_count;
    bool knows_starts;
    bool starts[256];  /* a match may start at such a byte, even if that starts no character */
    bool starts_wide;  /* or at a character beyond ASCII */
} nfa_run;

bool nfa_prepare(nfa *self, const alphabet *letters); /* false when out of memory */
void nfa_free(nfa *self);

/* Makes the program that reads the same text backwards, without groups or priorities. Only its `code` is its own.
 * False when out of memory. */
bool nfa_reverse(const nfa *self, nfa *reversed);

bool nfa_run_start(nfa_run *self, const nfa *program, const alphabet *letters);
void nfa_run_free(nfa_run *self);

/* Follows `from` through splits, saves and assertions, and adds the threads that it leads to, which match or
 * read, to `ready` in order of priority. `sides` is the assertion bit of the position `at`. */
void nfa_follow(nfa_run *self, nfa_thread from, int64_t sides, size_t at, size_t group);

/* Finds the leftmost match, and gives the span of one of its groups: UNSET if that took no part.
 * Also false when cancelled. */
bool nfa_search(nfa_run *self, const uint8_t *text, size_t length, size_t from, size_t group, span *found);

static inline const instruction *nfa_at(const nfa *self, size_t pc)
{
    return (const instruction *)self->code.at + pc;
}

/* Whether an instruction may read a character beyond ASCII. */
static inline bool nfa_reads_wide(const nfa *self, const instruction *step)
{
    if (step->op != OP_CHARACTER)
        return false;
    const int64_t *start = self->starts.at + step->argument;
    return start[1] > start[0] && self->bounds.at[start[1] - 1] > 0x80;
}

/* Whether a reading instruction accepts `byte`, which starts the character `code`. */
static inline bool nfa_accepts(const nfa *self, const instruction *step, uint8_t byte, uint32_t code)
{
    if (byte < 0x80 || step->op == OP_BYTE)
        return self->members[step->argument][byte];
    const uint64_t *bitmap = self->bitmaps[step->argument];
    if (bitmap && code < BITMAP_CODES)
        return bitmap[code / 64] >> code % 64 & 1;
    const int64_t *start = self->starts.at + step->argument;
    return set_holds((numbers){self->bounds.at + start[0], (size_t)(start[1] - start[0])}, code);
}
