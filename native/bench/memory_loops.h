/* The loops of `deja bench memory`: each instruction has its own, so that no branch is timed with it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CACHE_LINE = 64 };

typedef struct {
    char *start;
    size_t size;           /* a power of two; any size / CACHE_LINE steps in a row visit each line once */
    uint64_t first, steps; /* the step to start from, so that a run can continue the last, and how many to take */
    bool random;
    bool dependent; /* each step loads from its line, and the next address waits for that load */
} memory_walk;

typedef struct {
    const char *name;
    int (*run)(memory_walk walk); /* -1 with errno on failure */
    const char *needs;            /* a flush method or a CPU feature; NULL if every CPU has it */
} memory_loop;

/* Ends with a NULL name. */
extern const memory_loop memory_loops[];

bool memory_loop_supported(const memory_loop *loop);
