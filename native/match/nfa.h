/* Runs the program that match/program.py builds, following all its paths at once: time in proportion to
 * text times program, whatever the pattern. The DFA is a cache of these steps. */
#pragma once

#include "characters.h"

enum { OP_MATCH, OP_BYTE, OP_CHARACTER, OP_SPLIT, OP_LOOK, OP_SAVE };
enum { READS_BYTES = 1, READS_CHARACTERS = 2 };

typedef struct {
    int64_t op, argument, next;
} instruction;

typedef struct {
    /* Given. */
    numbers code;           /* instructions; the last is the first to run */
    numbers bounds, starts; /* the sets, joined, and where each starts; one start more than sets */
    int reads;              /* how the program takes what is not ASCII: one way, both or neither */

    /* Derived. */
    size_t size;
    bool looks;
    bool (*members)[256];  /* of each set, the first 256 */
    uint16_t classes[256]; /* bytes of one class take the same steps; class 0 is the edge of a record */
    size_t class_count;
} nfa;

#define UNSET SIZE_MAX

typedef struct {
    uint32_t place, wait; /* the instruction, and the bytes of a character still to pass before it */
    span group;
} path;

/* One thread's scratch space. */
typedef struct {
    const nfa *program;
    const alphabet *letters;
    size_t *seen, round; /* the last round in which each instruction was reached */
    path *ready, *pending, *stack;
    size_t ready_count;
} walker;

bool nfa_prepare(nfa *self, const alphabet *letters); /* false when out of memory */
void nfa_free(nfa *self);
bool walker_start(walker *self, const nfa *program, const alphabet *letters);
void walker_free(walker *self);

/* Adds to `ready`, best first, each instruction that matches or reads and that `from` leads to. */
void walker_follow(walker *self, path from, int64_t look, size_t at, size_t group);

/* Finds the leftmost match, and gives the span of one of its groups: UNSET if that took no part. */
bool walker_search(walker *self, const uint8_t *text, size_t length, size_t from, size_t group, span *found);

static inline const instruction *nfa_at(const nfa *self, size_t place)
{
    return (const instruction *)self->code.at + place;
}

/* Whether a reading instruction takes `byte`, which starts the character `code`. */
static inline bool nfa_takes(const nfa *self, const instruction *step, uint8_t byte, uint32_t code)
{
    if (byte < 0x80 || step->op == OP_BYTE)
        return self->members[step->argument][byte];
    const int64_t *start = self->starts.at + step->argument;
    return set_holds((numbers){self->bounds.at + start[0], (size_t)(start[1] - start[0])}, code);
}
