#include "bench/memory_loops.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "pool/flush.h"

/* Each access covers a whole line. Operand 0 is the line, and a load leaves its first word in operand 1. */
#if defined(__x86_64__)
#define READ(op) op " 48(%0), %%xmm0;" op " 32(%0), %%xmm0;" op " 16(%0), %%xmm0;" op " (%0), %%xmm0;"
#define WRITE(op) \
    "pcmpeqd %%xmm0, %%xmm0;" op " %%xmm0, (%0);" op " %%xmm0, 16(%0);" op " %%xmm0, 32(%0);" op " %%xmm0, 48(%0);"
#define LOAD "mov (%0), %1;" READ("movdqa")
#define NTLOAD READ("movntdqa") "movq %%xmm0, %1;"
#define STORE WRITE("movdqa")
#define NTSTORE WRITE("movntdq")
#define LOAD_FENCE "mfence"
#define SCRATCH "xmm0"
#define NTLOAD_NEEDS "sse4.1"
#define FLUSHES(X) X(clflush, "clflush", CLFLUSH) X(clflushopt, "clflushopt", CLFLUSHOPT) X(clwb, "clwb", CLWB)
#else
#define WRITE(op) "movi v0.16b, #255;" op " q0, q0, [%0];" op " q0, q0, [%0, #32];"
#define LOAD "ldr %1, [%0]; ldp q0, q1, [%0]; ldp q0, q1, [%0, #32];"
#define NTLOAD "ldnp q0, q1, [%0, #32]; ldnp q0, q1, [%0]; fmov %1, d0;"
#define STORE WRITE("stp")
#define NTSTORE WRITE("stnp")
#define LOAD_FENCE "dsb sy"
#define SCRATCH "v0", "v1"
#define NTLOAD_NEEDS NULL
#define FLUSHES(X) X(dc_cvac, "dc-cvac", DC_CVAC) X(dc_cvap, "dc-cvap", DC_CVAP)
#endif

/* The line that a step visits. It is computed, since a table of addresses would itself take cache and bandwidth. */
static inline char *line_of(memory_walk walk, uint64_t step)
{
    uint64_t mask = walk.size / CACHE_LINE - 1, index = step & mask;
    if (walk.random) {
        index = index * 0x9e3779b97f4a7c15 & mask;
        index = (index ^ index >> __builtin_ctzll(walk.size / 32) / 2) * 0xb7e151628aed2a6b & mask;
    }
    return walk.start + index * CACHE_LINE;
}

#define LOOP(name, stores, instructions)                                                       \
    static int loop_##name(memory_walk walk)                                                   \
    {                                                                                          \
        uint64_t loaded = 0, zero = 0, word;                                                   \
        __asm__("" : "+r"(zero)); /* hides that it is 0, or the dependency would be removed */ \
        for (uint64_t step = walk.first; step < walk.first + walk.steps; step++) {             \
            char *line = line_of(walk, step);                                                  \
            if (walk.dependent)                                                                \
                line += loaded & zero;                                                         \
            if (walk.dependent && stores)                                                      \
                loaded = *(volatile uint64_t *)line;                                           \
            __asm__ volatile(instructions : "+r"(line), "=&r"(word)::SCRATCH, "memory");       \
            if (!stores)                                                                       \
                loaded = word;                                                                 \
        }                                                                                      \
        return 0;                                                                              \
    }

#define LOOPS(name, stores, instructions, fence) \
    LOOP(name, stores, instructions) LOOP(name##_fence, stores, instructions ";" fence)
#define FLUSH_LOOPS(name, method, instruction) LOOPS(store_##name, true, STORE instruction, STORE_FENCE)

LOOPS(load, false, LOAD, LOAD_FENCE)
LOOPS(ntload, false, NTLOAD, LOAD_FENCE)
LOOPS(store, true, STORE, STORE_FENCE)
LOOPS(ntstore, true, NTSTORE, STORE_FENCE)
FLUSHES(FLUSH_LOOPS)

static int loop_store_msync(memory_walk walk)
{
    uintptr_t page = getpagesize();
    for (uint64_t step = walk.first; step < walk.first + walk.steps; step++) {
        char *line = memset(line_of(walk, step), 0xff, CACHE_LINE);
        if (msync((void *)((uintptr_t)line & -page), page, MS_SYNC) < 0)
            return -1;
    }
    return 0;
}

#define ENTRIES(name, text, needs) {text, loop_##name, needs}, {text "+fence", loop_##name##_fence, needs},
#define FLUSH_ENTRIES(name, method, instruction) ENTRIES(store_##name, "store+" method, method)

const memory_loop memory_loops[] = {
    ENTRIES(load, "load", NULL)
    ENTRIES(ntload, "ntload", NTLOAD_NEEDS)
    ENTRIES(store, "store", NULL)
    ENTRIES(ntstore, "ntstore", NULL)
    FLUSHES(FLUSH_ENTRIES)
    {"store+msync", loop_store_msync, NULL},
    {0},
};

bool memory_loop_supported(const memory_loop *loop)
{
    if (!loop->needs)
        return true;
#if defined(__x86_64__)
    if (strcmp(loop->needs, NTLOAD_NEEDS) == 0)
        return __builtin_cpu_supports(NTLOAD_NEEDS);
#endif
    flush_method methods[MAX_FLUSH_METHODS];
    for (size_t i = flush_methods(methods); i--;)
        if (strcmp(methods[i].name, loop->needs) == 0)
            return true;
    return false;
}
