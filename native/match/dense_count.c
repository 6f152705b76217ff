#include "dense_count.h"

enum { MOST_BYTES = 32 };    /* of all the strings together */
enum { STRETCH = 16 << 10 }; /* after which the caller can see whether matches are still dense */

/* A match that is found by itself costs as much as comparing so many bytes of text with one byte. */
enum { COMPARISONS_A_MATCH = 4096 };

size_t dense_spacing(const literals *strings)
{
    return COMPARISONS_A_MATCH / (1 + (size_t)strings->starts.at[strings->starts.count - 1]);
}

#ifdef VECTOR_KERNEL
bool can_count_densely(const literals *strings)
{
    return simd_in_use != SIMD_PORTABLE && strings->bytes && !strings->caseless && strings->before == ANYWHERE &&
           strings->after == ANYWHERE && strings->starts.at[strings->starts.count - 1] <= MOST_BYTES;
}

/* A bit for each of 64 places at which these bytes stand. `length` is not 0. */
VECTOR_KERNEL INLINE uint64_t places_of(const uint8_t *bytes, size_t length, const uint8_t *text)
{
    vector flags[VECTORS_A_WORD];
    EACH_VECTOR(i) flags[i] = (vector)(load(text + i * WIDTH) == bytes[0]);
    for (size_t at = 1; at < length; at++)
        EACH_VECTOR(i) flags[i] &= (vector)(load(text + at + i * WIDTH) == bytes[at]);
    return bits_of(flags);
}

VECTOR_KERNEL size_t count_densely(const literals *strings, uint8_t terminator, const uint8_t *text, size_t length,
                                   size_t *from)
{
    const int64_t *starts = strings->starts.at;
    size_t count = 0, next = *from;
    bool carry = false; /* the record that goes on from the last word has a match */
    for (size_t at = *from; at < *from + STRETCH && at + 64 + MOST_BYTES <= length; at += 64) {
        prefetch(text + at, PREFETCH_DISTANCE);
        uint64_t ends = places_of(&terminator, 1, text + at), matches = 0, sum;
        for (size_t one = 0; one + 1 < strings->starts.count; one++)
            matches |= places_of(strings->bytes + starts[one], (size_t)(starts[one + 1] - starts[one]), text + at);
        /* Adding a match to the bits of its record carries into the terminator. */
        bool overflows = __builtin_add_overflow(~ends, matches, &sum);
        carry = __builtin_add_overflow(sum, (uint64_t)carry, &sum) | overflows;
        count += (size_t)__builtin_popcountll(sum & ends);
        next = ends ? at + 64 - (size_t)__builtin_clzll(ends | 1) : next;
    }
    *from = next;
    return count;
}
#else
bool can_count_densely(const literals *strings)
{
    return (void)strings, false;
}

size_t count_densely(const literals *strings, uint8_t terminator, const uint8_t *text, size_t length, size_t *from)
{
    return (void)strings, (void)terminator, (void)text, (void)length, (void)from, 0;
}
#endif
