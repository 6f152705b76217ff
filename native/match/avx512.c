#include "avx512.h"

#if defined(__x86_64__)
typedef struct {
    size_t offset;
    __m512i low, high; /* the halves of `eighths`; for one string, `low` is its byte */
} probe;

AVX512_KERNEL INLINE void load_probes(probe_method method, const literals *self, const uint8_t offsets[PROBES],
                                      probe probes[PROBES])
{
    EACH_PROBE(i) {
        size_t offset = offsets[i];
        const uint8_t *table = self->tables[offset].eighths;
        uint8_t byte = self->bytes[offset] | (method == ONE_STRING ? 0 : 0x20);
        probes[i] = method == MANY_STRINGS ? (probe){offset, _mm512_loadu_si512(table), _mm512_loadu_si512(table + 64)}
                                           : (probe){offset, .low = _mm512_set1_epi8((char)byte)};
    }
}

/* Reads only for the positions that are `wanted`. */
AVX512_KERNEL INLINE uint64_t candidates_at(probe_method method, const probe probes[PROBES], const uint8_t *at,
                                            uint64_t wanted)
{
    __m512i shared = _mm512_set1_epi8(-1), different = _mm512_setzero_si512();
    EACH_PROBE(i) {
        const uint8_t *from = at + probes[i].offset;
        __m512i bytes = ~wanted ? _mm512_maskz_loadu_epi8(wanted, from) : _mm512_loadu_si512(from);
        if (method == MANY_STRINGS)
            shared &= _mm512_permutex2var_epi8(probes[i].low, bytes, probes[i].high);
        else
            different |= (bytes | _mm512_set1_epi8(method == ONE_STRING ? 0 : 0x20)) ^ probes[i].low;
    }
    return wanted & (method == MANY_STRINGS ? _mm512_test_epi8_mask(shared, shared)
                                            : _mm512_testn_epi8_mask(different, different));
}

AVX512_KERNEL INLINE uint64_t next_word_by(probe_method method, const literals *self, const uint8_t offsets[PROBES],
                                           const uint8_t *text, size_t *at, size_t stop, bool *may_be_wide)
{
    probe probes[PROBES];
    load_probes(method, self, offsets, probes);
    __m512i seen = _mm512_setzero_si512();
    uint64_t bits = 0;
    size_t word = *at;
    for (; word < stop; word += 64) {
        prefetch(text + word, PREFETCH_DISTANCE);
        if (method != ONE_STRING)
            seen |= _mm512_loadu_si512(text + word);
        if ((bits = candidates_at(method, probes, text + word, ~0ull)))
            break;
    }
    *may_be_wide |= _mm512_movepi8_mask(seen) != 0;
    *at = word;
    return bits;
}

AVX512_KERNEL uint64_t next_word_avx512(const literals *self, const uint8_t offsets[PROBES], const uint8_t *text,
                                        size_t *at, size_t stop, bool *may_be_wide)
{
    if (self->method == ONE_STRING)
        return next_word_by(ONE_STRING, self, offsets, text, at, stop, may_be_wide);
    if (self->method == ONE_CASELESS_STRING)
        return next_word_by(ONE_CASELESS_STRING, self, offsets, text, at, stop, may_be_wide);
    return next_word_by(MANY_STRINGS, self, offsets, text, at, stop, may_be_wide);
}

AVX512_KERNEL uint64_t short_word_avx512(const literals *self, const uint8_t offsets[PROBES], const uint8_t *text,
                                         size_t count)
{
    probe probes[PROBES];
    load_probes(MANY_STRINGS, self, offsets, probes);
    return candidates_at(MANY_STRINGS, probes, text, ~0ull >> (64 - count));
}

AVX512_KERNEL void classify_avx512(const byte_class *class, const uint8_t *text, size_t count, uint64_t *restrict bits)
{
    const uint64_t flip = class->is_negated ? ~0ull : 0;
    if (class->is_range) {
        const __m512i low = _mm512_set1_epi8((char)class->low), top = _mm512_set1_epi8((char)(class->high - class->low));
        for (size_t word = 0; word < count; word++, text += 64) {
            prefetch(text, STREAM_CHUNK);
            bits[word] = _mm512_cmple_epu8_mask(_mm512_sub_epi8(_mm512_loadu_si512(text), low), top) ^ flip;
        }
        return;
    }
    const __m512i members = _mm512_broadcast_i32x4(_mm_loadu_si128((const void *)class->members));
    const __m512i top_bit = _mm512_set1_epi8(class->is_high ? -0x80 : 0);
    const __m512i by_high_nibble = _mm512_set1_epi64((long long)0x8040201008040201);
    for (size_t word = 0; word < count; word++, text += 64) {
        prefetch(text, STREAM_CHUNK);
        __m512i bytes = _mm512_loadu_si512(text) ^ top_bit;
        __m512i bit = _mm512_shuffle_epi8(by_high_nibble, _mm512_srli_epi16(bytes, 4) & _mm512_set1_epi8(7));
        bits[word] = _mm512_test_epi8_mask(_mm512_shuffle_epi8(members, bytes), bit) ^ flip;
    }
}
#endif
