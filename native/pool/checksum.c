/* Eight independent lanes, each folding 16 bytes through one 64 x 64 -> 128 bit multiplication. That outruns
 * memory without vector code, so every CPU runs these same lines. docs/pool.md defines the value. */
#include "pool/checksum.h"

#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "pools are little-endian"
#endif

enum { LANES = 8, PAIR = 16, STRIPE = LANES * PAIR };

static const uint64_t KEY = 0x9e3779b97f4a7c15, SEED = 0xb7e151628aed2a6b;

static inline uint64_t mix(uint64_t state, uint64_t first, uint64_t second)
{
    unsigned __int128 product = (unsigned __int128)(first ^ KEY) * (second ^ state);
    return state + ((uint64_t)product ^ (uint64_t)(product >> 64));
}

static inline uint64_t word(const uint8_t *at)
{
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline uint64_t absorb(uint64_t state, const uint8_t *pair)
{
    return mix(state, word(pair), word(pair + 8));
}

uint64_t checksum(const void *bytes, size_t length)
{
    const uint8_t *at = bytes;
    size_t left = length;
    uint64_t state = SEED;
    if (left > STRIPE) {
        uint64_t lanes[LANES];
        for (int i = 0; i < LANES; i++)
            lanes[i] = SEED * (2 * i + 3);
        for (; left > STRIPE; left -= STRIPE, at += STRIPE)
#pragma GCC unroll 8
            for (int i = 0; i < LANES; i++)
                lanes[i] = absorb(lanes[i], at + i * PAIR);
#pragma GCC unroll 4
        for (int i = 0; i < LANES; i += 2)
            state = mix(state, lanes[i], lanes[i + 1]);
    }
    for (; left > PAIR; left -= PAIR, at += PAIR)
        state = absorb(state, at);
    if (length >= PAIR) {
        state = absorb(state, at + left - PAIR);
    } else if (length) {
        uint8_t padded[PAIR] = {0};
        state = absorb(state, memcpy(padded, at, length));
    }
    state = mix(state, length, SEED);
    return state ? state : 1; /* so that zeroed bytes never vouch for themselves */
}
