/* Makes stores to persistent memory durable. A flush starts writing cache lines out; a fence waits for them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The instructions, as text for inline assembly whose operand 0 is an address. The benchmarks share them. */
#if defined(__x86_64__)
#define CLWB "clwb (%0)"
#define CLFLUSHOPT "clflushopt (%0)"
#define CLFLUSH "clflush (%0)"
#define STORE_FENCE "sfence"
#elif defined(__aarch64__)
#define DC_CVAP "sys #3, c7, c12, #1, %0" /* spelled so that an ARMv8.0 assembler takes it */
#define DC_CVAC "dc cvac, %0"
#define STORE_FENCE "dsb sy"
#else
#error "only x86-64 and aarch64 are supported"
#endif

typedef struct {
    const char *name;
    void (*flush)(const char *start, size_t length);
    bool non_temporal; /* stores whole lines past the cache, and flushes only the partial ones at the ends */
} flush_method;

enum { MAX_FLUSH_METHODS = 4 };

/* Lists the methods that this CPU has, the best first, and returns their number. */
size_t flush_methods(flush_method found[MAX_FLUSH_METHODS]);

/* Copies and flushes. The bytes are durable after the next fence. */
void flush_copy(const flush_method *method, char *to, const char *from, size_t length);

static inline void store_fence(void)
{
    __asm__ volatile(STORE_FENCE ::: "memory");
}
