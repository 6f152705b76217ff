/* Short inputs go 16 bytes at a time through a 64 x 64 -> 128 bit multiplication. Long ones are first reduced
 * by eight lanes of 32 x 32 bit products, which vectors do twice as fast. The key changes with each stripe, so
 * that reordered stripes give another value. docs/internals/format.md defines the value. */
#include "pool/checksum.h"

#include <string.h>

#include "system/simd.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "pools are little-endian"
#endif

enum { PAIR = 16, LANES = 8, STRIPE = 8 * LANES, LONG = 256 };

#define KEY 0x9e3779b97f4a7c15u
#define SEED 0xb7e151628aed2a6bu

static const uint64_t first_keys[LANES] = {SEED,     SEED * 2, SEED * 3, SEED * 4,
                                           SEED * 5, SEED * 6, SEED * 7, SEED * 8};

static inline uint64_t word(const uint8_t *at)
{
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static void reduce_portable(const uint8_t *at, size_t stripes, uint64_t *products, uint64_t *sums)
{
    for (int lane = 0; lane < LANES; lane++)
        products[lane] = sums[lane] = 0;
    for (size_t stripe = 0; stripe < stripes; stripe++) {
        for (int lane = 0; lane < LANES; lane++, at += 8) {
            uint64_t value = word(at), keyed = value ^ (first_keys[lane] + stripe * KEY);
            products[lane] += (keyed & 0xffffffff) * (keyed >> 32);
            sums[lane] += value;
        }
    }
}

#if defined(__x86_64__)
#include <immintrin.h>
typedef uint64_t vector __attribute__((vector_size(32)));
#define VECTOR_KERNEL AVX2_KERNEL
#define MULTIPLY_HALVES(v) ((vector)_mm256_mul_epu32((__m256i)(v), (__m256i)((v) >> 32)))
#else
#include <arm_neon.h>
typedef uint64x2_t vector;
#define VECTOR_KERNEL
#define MULTIPLY_HALVES(v) vmull_u32(vmovn_u64(v), vshrn_n_u64(v, 32))
#endif

VECTOR_KERNEL static void reduce_vectors(const uint8_t *at, size_t stripes, uint64_t *products, uint64_t *sums)
{
    enum { COUNT = STRIPE / sizeof(vector) };
    vector key[COUNT], product[COUNT] = {0}, sum[COUNT] = {0}, value;
    for (size_t i = 0; i < COUNT; i++)
        memcpy(&key[i], (const char *)first_keys + i * sizeof value, sizeof value);
    while (stripes--) {
        __builtin_prefetch(at + 1024); /* the hardware's prefetcher stops at each page */
        for (size_t i = 0; i < COUNT; i++, at += sizeof value) {
            memcpy(&value, at, sizeof value);
            product[i] += MULTIPLY_HALVES(value ^ key[i]);
            sum[i] += value;
            key[i] += KEY;
        }
    }
    for (size_t i = 0; i < COUNT; i++) {
        memcpy((char *)products + i * sizeof value, &product[i], sizeof value);
        memcpy((char *)sums + i * sizeof value, &sum[i], sizeof value);
    }
}

static inline uint64_t mix(uint64_t state, uint64_t first, uint64_t second)
{
    unsigned __int128 product = (unsigned __int128)(first ^ KEY) * (second ^ state);
    return state + ((uint64_t)product ^ (uint64_t)(product >> 64));
}

uint64_t checksum(const void *bytes, size_t length)
{
    const uint8_t *at = bytes;
    uint64_t state = SEED;
    size_t done = 0;
    if (length >= LONG) {
        uint64_t products[LANES], sums[LANES];
        (simd_in_use != SIMD_PORTABLE ? reduce_vectors : reduce_portable)(at, length / STRIPE, products, sums);
        for (int lane = 0; lane < LANES; lane++)
            state = mix(state, products[lane], sums[lane]);
        done = length / STRIPE * STRIPE;
    }
    for (; length - done >= PAIR; done += PAIR)
        state = mix(state, word(at + done), word(at + done + 8));
    if (done < length) { /* the last 16 bytes, overlapping the pair before or padded with zeros */
        uint8_t padded[PAIR] = {0};
        at = length >= PAIR ? at + length - PAIR : memcpy(padded, at, length);
        state = mix(state, word(at), word(at + 8));
    }
    state = mix(state, length, SEED);
    return state ? state : 1; /* never 0, so that a zeroed record cannot pass its check */
}
