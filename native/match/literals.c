#include "literals.h"

#include <stdlib.h>
#include <string.h>

#include "system/simd.h"

#define CHUNK 8192 /* bytes; each chunk is searched again for wide letters, so it should fit the L1 cache */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define INLINE static inline __attribute__((always_inline))

typedef struct {
    const literals *set;
    const alphabet *letters;
    const uint8_t *text;
    size_t length;
    span *found;
} search;

INLINE size_t length_of(const literals *self, size_t index)
{
    return (size_t)(self->starts.at[index + 1] - self->starts.at[index]);
}

INLINE unsigned byte_of(const literals *self, size_t index, size_t depth)
{
    return self->bytes[self->starts.at[index] + depth];
}

/* The first string of [low, high) whose byte at `depth` is at least `byte`. */
INLINE size_t first_from(const literals *self, size_t low, size_t high, size_t depth, unsigned byte)
{
    for (size_t count = high - low; count; count /= 2)
        low += byte_of(self, low + count / 2, depth) < byte ? count - count / 2 : 0;
    return low;
}

/* The width of the Kelvin sign or long s at `at`, if there is one that stands for a letter. */
INLINE size_t wide_letter(const search *s, size_t at)
{
    uint32_t code = decode(s->text, s->length, at).code;
    return code == 0x212a && s->set->kelvin ? 3 : code == 0x17f && s->set->long_s ? 2 : 0;
}

INLINE bool holds(const search *s, int64_t assertion, size_t at)
{
    return assertion == ANYWHERE || assertion & assertion_bit_at(s->letters, s->text, s->length, at);
}

/* Finds the best string that starts at `start`, by narrowing the sorted list a byte at a time. */
static bool match_at(const search *s, size_t start)
{
    const literals *self = s->set;
    int64_t best = INT64_MAX;
    if (!holds(s, self->before, start))
        return false;
    for (size_t low = 0, high = self->ranks.count, depth = 0, at = start; low < high; depth++) {
        if (length_of(self, low) == depth) {
            if (self->ranks.at[low] < best && holds(s, self->after, at)) {
                best = self->ranks.at[low];
                *s->found = (span){start, at};
            }
            low++;
        }
        if (low == high || at == s->length)
            break;
        unsigned byte = s->text[at];
        size_t width = byte < 0x80 ? 0 : wide_letter(s, at);
        byte = width ? (width == 3 ? 'k' : 's') : byte | (self->caseless && byte - 'A' < 26) << 5;
        at += width ? width : 1;
        if (byte_of(self, low, depth) != byte_of(self, high - 1, depth)) {
            low = first_from(self, low, high, depth, byte);
            high = first_from(self, low, high, depth, byte + 1);
        } else if (byte_of(self, low, depth) != byte)
            break;
    }
    return best != INT64_MAX;
}

/* The first eight bytes, or as many as there are. Both targets are little-endian. */
INLINE uint64_t head_of(const literals *self, const uint8_t *bytes, size_t length)
{
    uint64_t head = 0;
    if (length >= 8)
        memcpy(&head, bytes, 8);
    else
        memcpy(&head, bytes, length);
    return head | (uint64_t)self->caseless * 0x2020202020202020;
}

/* Hashes the first `width` bytes to an index into `keys`. */
INLINE size_t key_of(const literals *self, uint64_t head, size_t width)
{
    return head * (0x9e3779b97f4a7c15 << (64 - 8 * width)) >> self->key_shift;
}

INLINE bool has_key(const literals *self, uint64_t head, size_t width)
{
    return self->keys[key_of(self, head, width)];
}

INLINE bool may_start(const literals *self, uint64_t head)
{
    return has_key(self, head, self->key_width) ||
           (self->shortest < self->key_width && has_key(self, head, self->shortest));
}

INLINE bool try_at(const search *s, size_t at)
{
    return may_start(s->set, head_of(s->set, s->text + at, s->length - at)) && match_at(s, at);
}

/* Passes over the positions that cannot start a string, four at a time, while eight bytes can be read. */
static __attribute__((noinline)) size_t skip_hashed(const literals *self, const uint8_t *text, size_t at, size_t stop)
{
    for (bool hit = false; at + 4 <= stop; at += 4) {
        for (size_t i = 0; i < 4; i++)
            hit |= has_key(self, head_of(self, text + at + i, 8), self->key_width);
        for (size_t i = 0; self->shortest < self->key_width && i < 4; i++)
            hit |= has_key(self, head_of(self, text + at + i, 8), self->shortest);
        if (hit)
            break;
    }
    return at;
}

static bool scan_hashed(const search *s, size_t at, size_t stop)
{
    while (at < stop) {
        at = skip_hashed(s->set, s->text, at, MIN(stop, s->length - MIN(s->length, 8)));
        for (size_t end = MIN(at + 4, stop); at < end; at++)
            if (try_at(s, at))
                return true;
    }
    return false;
}

#if defined(__x86_64__)
#include <immintrin.h>
#define VECTOR_KERNEL AVX2_KERNEL
#define BITS_A_BYTE 1
typedef uint8_t vector __attribute__((vector_size(32)));
#define LOOK_UP(table, index)                                                                                \
    (vector) _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(table))), (__m256i)(index))
#define BITS_OF(flags) (uint32_t) _mm256_movemask_epi8((__m256i)(flags))
#elif defined(__aarch64__)
#include <arm_neon.h>
#define VECTOR_KERNEL
#define BITS_A_BYTE 4
typedef uint8x16_t vector;
#define LOOK_UP(table, index) vqtbl1q_u8(vld1q_u8(table), index)
#define BITS_OF(flags) (vget_lane_u64((uint64x1_t)vshrn_n_u16((uint16x8_t)(flags), 4), 0) & 0x1111111111111111)
#endif

#ifdef VECTOR_KERNEL
#define WIDTH sizeof(vector)

/* All ones for each position from `at` on where a string may start. */
VECTOR_KERNEL INLINE vector candidates_at(const literals *self, const uint8_t *at, bool single)
{
    vector hits = ~(vector){0}, bytes;
    uint8_t fold = self->caseless ? 0x20 : 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < PROBES; i++) {
        memcpy(&bytes, at + self->probes[i], WIDTH);
        if (single)
            hits &= (vector)((bytes | fold) == (uint8_t)(self->bytes[self->probes[i]] | fold));
        else
            hits &= LOOK_UP(self->nibbles[i][0], bytes & 15) & LOOK_UP(self->nibbles[i][1], bytes >> 4);
    }
    return single ? hits : (vector)(hits != 0);
}

VECTOR_KERNEL INLINE bool scan_vectors(const search *s, size_t at, size_t stop, bool single)
{
    const literals *self = s->set;
    size_t last = s->length - (self->shortest - 1) - WIDTH; /* the last vector overlaps the one before */
    size_t pairs_stop = last < WIDTH ? 0 : MIN(stop, last - WIDTH);
    while (at < stop) {
        for (; at < pairs_stop; at += 2 * WIDTH)
            if (BITS_OF(candidates_at(self, s->text + at, single) | candidates_at(self, s->text + at + WIDTH, single)))
                break;
        size_t base = MIN(at, last);
        uint64_t bits = (uint64_t)BITS_OF(candidates_at(self, s->text + base, single)) >> (at - base) * BITS_A_BYTE;
        for (; bits; bits &= bits - 1)
            if (try_at(s, at + (size_t)__builtin_ctzll(bits) / BITS_A_BYTE))
                return true;
        at = base + WIDTH;
    }
    return false;
}

VECTOR_KERNEL static bool scan_simd(const search *s, size_t at, size_t stop)
{
    return s->set->ranks.count == 1 ? scan_vectors(s, at, stop, true) : scan_vectors(s, at, stop, false);
}
#endif

/* Tries at least the positions [at, stop), but may miss a match that holds a wide letter, that is,
 * a Kelvin sign or a long s. */
static bool scan(const search *s, size_t at, size_t stop)
{
#ifdef VECTOR_KERNEL
    if (simd_in_use != SIMD_PORTABLE && s->set->ranks.count <= MAX_SIMD_LITERALS &&
        s->length >= s->set->shortest + WIDTH)
        return scan_simd(s, at, stop);
#endif
    return scan_hashed(s, at, stop);
}

/* Looks for a wide letter by its rarest byte, which lies `offset` bytes into it. */
static bool has_wide_letter(const search *s, size_t from, size_t stop, uint8_t byte, size_t offset)
{
    for (const uint8_t *at = s->text + from + offset, *end = s->text + stop; at < end; at++) {
        if (!(at = memchr(at, byte, (size_t)(end - at))))
            break;
        if (wide_letter(s, (size_t)(at - s->text) - offset))
            return true;
    }
    return false;
}

bool literals_find(const literals *self, const alphabet *letters, const uint8_t *text, size_t length, size_t from,
                   span *found)
{
    const search s = {self, letters, text, length, found};
    if (length < self->shortest)
        return false;
    size_t end = length - self->shortest + 1;
    if (!self->kelvin && !self->long_s)
        return scan(&s, from, end);
    for (size_t stop; from < end; from = stop) {
        bool hit = scan(&s, from, stop = MIN(from + CHUNK, end));
        stop = hit ? found->start : stop;
        size_t reach = MIN(stop + self->longest + 2, length);
        if ((self->long_s && has_wide_letter(&s, from, reach, 0xc5, 0)) ||
            (self->kelvin && has_wide_letter(&s, from, reach, 0xaa, 2)))
            for (size_t at = from; at < stop; at++)
                if (match_at(&s, at))
                    return true;
        if (hit)
            return true;
    }
    return false;
}

bool literals_prepare(literals *self)
{
    size_t count = self->ranks.count, key_bits = 12;
    while (key_bits < 24 && (size_t)1 << key_bits < count * 128)
        key_bits++;
    self->key_shift = 64 - (unsigned)key_bits;
    if (!(self->keys = calloc(1, (size_t)1 << key_bits)))
        return false;
    self->shortest = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        self->shortest = MIN(self->shortest, length_of(self, i));
        self->longest = length_of(self, i) > self->longest ? length_of(self, i) : self->longest;
    }
    for (size_t i = 0; i < count; i++) {
        const uint8_t *string = self->bytes + self->starts.at[i];
        size_t width = length_of(self, i) < self->key_width ? self->shortest : self->key_width;
        self->keys[key_of(self, head_of(self, string, width), width)] = true;
        for (size_t probe = 0; probe < PROBES; probe++) {
            unsigned byte = string[self->probes[probe]], eighth = 1u << (i * 8 / count);
            self->nibbles[probe][0][byte & 15] |= eighth;
            self->nibbles[probe][1][byte >> 4] |= eighth;
            if (self->caseless && byte - 'a' < 26)
                self->nibbles[probe][1][(byte ^ 0x20) >> 4] |= eighth;
        }
    }
    return true;
}

void literals_free(literals *self)
{
    free(self->bytes);
    free(self->starts.at);
    free(self->ranks.at);
    free(self->keys);
}
