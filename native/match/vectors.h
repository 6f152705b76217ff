/* The few vector operations that the matchers need, for AVX2 and NEON. VECTOR_KERNEL is defined if there are any. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "system/simd.h"

#define INLINE static inline __attribute__((always_inline))

/* In bytes. The CPU fetches ahead only within a page; on a mapped file, this is a quarter faster than 1024. */
enum { PREFETCH_DISTANCE = 4096 };

/* Asks for memory that may lie past the text, which is harmless: nothing is read. */
INLINE void prefetch(const uint8_t *at, size_t ahead)
{
    __builtin_prefetch((const void *)((uintptr_t)at + ahead));
}

/* A set of ASCII bytes: by a byte's low nibble, a bit for each high nibble that makes a member. */
typedef uint8_t ascii_set[16];

static inline void ascii_set_add(ascii_set set, unsigned byte)
{
    set[byte & 15] |= (uint8_t)(1 << (byte >> 4));
}

#if defined(__x86_64__)
#include <immintrin.h>
#define VECTOR_KERNEL AVX2_KERNEL
typedef uint8_t vector __attribute__((vector_size(32)));
#define TABLE_OF(bytes) (vector) _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(bytes)))
#define LOOK_UP(table, index) (vector) _mm256_shuffle_epi8((__m256i)(table), (__m256i)(index))
#define LOOK_UP_LOW_NIBBLE(table, bytes) LOOK_UP(table, bytes) /* may give 0 for a byte that is not ASCII */
#define ANY_OF(flags) _mm256_movemask_epi8((__m256i)(flags))

/* A bit for each of 64 bytes whose top bit is set. */
VECTOR_KERNEL INLINE uint64_t bits_of(const vector flags[2])
{
    return (uint32_t)ANY_OF(flags[0]) | (uint64_t)ANY_OF(flags[1]) << 32;
}
#elif defined(__aarch64__)
#include <arm_neon.h>
#define VECTOR_KERNEL
typedef uint8x16_t vector;
#define TABLE_OF(bytes) vld1q_u8(bytes)
#define LOOK_UP(table, index) vqtbl1q_u8(table, index)
#define LOOK_UP_LOW_NIBBLE(table, bytes) LOOK_UP(table, (bytes) & 15)
#define ANY_OF(flags) (vmaxvq_u8(flags) >> 7)

/* A bit for each of 64 bytes that is all ones. The others must be 0. */
INLINE uint64_t bits_of(const vector flags[4])
{
    const vector weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    vector sums = vpaddq_u8(vpaddq_u8(flags[0] & weights, flags[1] & weights),
                            vpaddq_u8(flags[2] & weights, flags[3] & weights));
    return vgetq_lane_u64((uint64x2_t)vpaddq_u8(sums, sums), 0);
}
#endif

#ifdef VECTOR_KERNEL
#define WIDTH sizeof(vector)
#define VECTORS_A_WORD (64 / WIDTH)
#define EACH_VECTOR(i) _Pragma("GCC unroll 4") for (size_t i = 0; i < VECTORS_A_WORD; i++)

VECTOR_KERNEL INLINE vector load(const uint8_t *at)
{
    vector bytes;
    memcpy(&bytes, at, WIDTH);
    return bytes;
}

/* All ones for each byte that is not in the set, which is the TABLE_OF an ascii_set. */
VECTOR_KERNEL INLINE vector outside(vector set, vector bytes)
{
    static const uint8_t high_bits[16] = {1, 2, 4, 8, 16, 32, 64, 128};
    return (vector)((LOOK_UP_LOW_NIBBLE(set, bytes) & LOOK_UP(TABLE_OF(high_bits), bytes >> 4)) == 0);
}
#endif
