/* Whether a byte ends a line, a word or a character depends only on the few bytes before it. So there is no
   decoder state to carry, every lane of a vector decides alone, and a text can be cut anywhere. */
#include "count.h"

#include <string.h>
#include <sys/param.h>

#include "system/simd.h"

#define STRETCH 256 /* the bytes that a kernel counts in one step */

/* Indexed by a byte's low half, this gives the byte back only if it is an ASCII space. */
#define SPACE_TABLE ' ', 0, 0, 0, 0, 0, 0, 0, 0, '\t', '\n', '\v', '\f', '\r', 0, 0

typedef uint64_t halves __attribute__((vector_size(16)));
#define NAME(name) portable_##name
#define KERNEL
#define LANES 16
#define SPACES(bytes) (IS(bytes, ' ') | WITHIN(bytes, '\t', '\r'))
#define ANY_HIGH(bytes) ((((halves)(bytes))[0] | ((halves)(bytes))[1]) & 0x8080808080808080)
#include "count_kernel.h"

#if defined(__x86_64__)
#include <immintrin.h>
#define NAME(name) avx2_##name
#define KERNEL AVX2_KERNEL
#define LANES 32
#define SPACES(bytes) \
    IS(bytes, (vector)_mm256_shuffle_epi8(_mm256_setr_epi8(SPACE_TABLE, SPACE_TABLE), (__m256i)(bytes)))
#define ANY_HIGH(bytes) _mm256_movemask_epi8((__m256i)(bytes))
#include "count_kernel.h"
#elif defined(__aarch64__)
#include <arm_neon.h>
#define NAME(name) neon_##name
#define KERNEL
#define LANES 16
#define SPACES(bytes) IS(bytes, (vector)vqtbl1q_u8((uint8x16_t){SPACE_TABLE}, (uint8x16_t)((bytes) & 15)))
#define ANY_HIGH(bytes) (vmaxvq_u8((uint8x16_t)(bytes)) >= 0x80)
#include "count_kernel.h"
#endif

static void (*const kernels[SIMD_LEVELS])(text_counts *, const uint8_t *, size_t, unsigned) = {
    [SIMD_PORTABLE] = portable_count,
#if defined(__x86_64__)
    [SIMD_AVX2] = avx2_count,
    [SIMD_AVX512] = avx2_count,
#elif defined(__aarch64__)
    [SIMD_NEON] = neon_count,
#endif
};

static bool ends_in_word(const text_counts *counts, unsigned rules)
{
    uint8_t window[2 + 16] = {0};
    memcpy(window, counts->tail + COUNT_CONTEXT - 3, 3);
    return !portable_space_lengths(window + 2, rules)[0];
}

/* Counts up to one stretch, from a copy that has the context before it and letters after it. */
static void count_edge(text_counts *counts, const uint8_t *text, size_t length, unsigned rules)
{
    uint8_t copy[COUNT_CONTEXT + STRETCH];
    memset(copy, 'x', sizeof copy);
    memcpy(copy, counts->tail, COUNT_CONTEXT);
    memcpy(copy + COUNT_CONTEXT, text, length);
    kernels[simd_in_use](counts, copy + COUNT_CONTEXT, 1, rules);
    counts->chars -= STRETCH - length;
    memcpy(counts->tail, copy + length, COUNT_CONTEXT);
}

void count_text(text_counts *counts, const uint8_t *text, size_t length, unsigned rules)
{
    if (!length)
        return;
    if (!counts->bytes)
        memset(counts->tail, ' ', COUNT_CONTEXT);
    if (rules & COUNT_WIDTH)
        measure_lines(counts, text, length, rules);
    counts->words -= ends_in_word(counts, rules); /* that word counts again when it ends */

    size_t done = MIN(length, STRETCH - (uintptr_t)text % 64); /* what follows is aligned */
    count_edge(counts, text, done, rules);
    if (done < length) {
        size_t stretches = (length - done) / STRETCH;
        kernels[simd_in_use](counts, text + done, stretches, rules);
        done += stretches * STRETCH;
        memcpy(counts->tail, text + done - COUNT_CONTEXT, COUNT_CONTEXT);
        count_edge(counts, text + done, length - done, rules);
    }

    counts->bytes += length;
    counts->words = rules & COUNT_WORDS ? counts->words + ends_in_word(counts, rules) : 0;
    counts->chars = !(rules & COUNT_CHARS) ? 0 : rules & COUNT_UTF8 ? counts->chars : counts->bytes;
}
