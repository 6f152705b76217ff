#include "pool/flush.h"

#include <stdint.h>
#include <string.h>

static uintptr_t line_size = 64;

#define FLUSHER(name, instruction)                                                                  \
    static void name(const char *start, size_t length)                                              \
    {                                                                                               \
        uintptr_t step = line_size, end = (uintptr_t)start + length;                                \
        for (uintptr_t line = (uintptr_t)start & -step; length && line < end; line += step)         \
            __asm__ volatile(instruction ::"r"(line) : "memory");                                   \
    }

#if defined(__x86_64__)
#include <cpuid.h>
#include <emmintrin.h>

FLUSHER(flush_clwb, CLWB)
FLUSHER(flush_clflushopt, CLFLUSHOPT)
FLUSHER(flush_clflush, CLFLUSH)

size_t flush_methods(flush_method found[MAX_FLUSH_METHODS])
{
    unsigned eax, features = 0, ecx, edx;
    size_t count = 0;
    __get_cpuid_count(7, 0, &eax, &features, &ecx, &edx);
    if (features & bit_CLWB)
        found[count++] = (flush_method){"clwb", flush_clwb, false};
    if (features & bit_CLFLUSHOPT)
        found[count++] = (flush_method){"clflushopt", flush_clflushopt, false};
    found[count++] = (flush_method){"clflush", flush_clflush, false};
    found[count++] = (flush_method){"ntstore", found[0].flush, true};
    return count;
}
#else
#include <sys/auxv.h>

FLUSHER(flush_dc_cvap, DC_CVAP)
FLUSHER(flush_dc_cvac, DC_CVAC)

size_t flush_methods(flush_method found[MAX_FLUSH_METHODS])
{
    uint64_t cache_type;
    size_t count = 0;
    __asm__("mrs %0, ctr_el0" : "=r"(cache_type));
    line_size = 4u << (cache_type >> 16 & 15);
    if (getauxval(AT_HWCAP) & HWCAP_DCPOP)
        found[count++] = (flush_method){"dc-cvap", flush_dc_cvap, false};
    found[count++] = (flush_method){"dc-cvac", flush_dc_cvac, false};
    return count;
}
#endif

void flush_copy(const flush_method *method, char *to, const char *from, size_t length)
{
#if defined(__x86_64__)
    size_t done = -(uintptr_t)to & 63;
    if (method->non_temporal && length >= done + 64) {
        method->flush(memcpy(to, from, done), done);
        for (; length - done >= 64; done += 64)
            for (size_t i = done; i < done + 64; i += 16)
                _mm_stream_si128((__m128i *)(to + i), _mm_loadu_si128((const __m128i *)(from + i)));
        to += done, from += done, length -= done;
    }
#endif
    method->flush(memcpy(to, from, length), length);
}
