#include "decode.h"

#include <endian.h>

#include "system/simd.h"

enum { RUN = 16 }; /* so many characters are copied together if they are all ASCII */

size_t decode_pairs(const uint8_t *text, size_t length, const uint8_t *table, buffer *out)
{
    if (!buffer_reserve(out, 3 * length + RUN))
        return 0;
    uint8_t *to = out->data + out->length;
    size_t at = 0;
    while (at < length) {
        uint64_t word;
        if (text[at] >= 0x80) {
            if (at + 1 == length)
                break;
            const uint8_t *entry = table + (text[at] - 0x80) * PAIR_ROW + text[at + 1] * PAIR_ENTRY;
            uint8_t sizes = entry[PAIR_ENTRY - 1];
            if (!sizes)
                break;
            memcpy(to, entry, PAIR_ENTRY);
            to += sizes % PAIR_TAKES;
            at += sizes >= 2 * PAIR_TAKES ? 2 : 1;
        } else if (length - at >= sizeof word) {
            memcpy(&word, text + at, sizeof word);
            memcpy(to, &word, sizeof word);
            uint64_t high = le64toh(word) & 0x8080808080808080;
            size_t ascii = sizeof word;
            if (__builtin_expect(high != 0, false))
                ascii = (size_t)__builtin_ctzll(high) / 8;
            to += ascii;
            at += ascii;
        } else {
            *to++ = text[at++];
        }
    }
    out->length = (size_t)(to - out->data);
    return at;
}

static inline uint32_t unit_at(const uint8_t *text, size_t at, bool is_big_endian)
{
    uint16_t unit;
    memcpy(&unit, text + at, sizeof unit);
    return is_big_endian ? be16toh(unit) : le16toh(unit);
}

/* Writes RUN bytes, which count only if it returns true. */
static inline bool copy_if_ascii(uint8_t *restrict to, const uint8_t *restrict text, bool is_big_endian)
{
    typedef uint16_t units __attribute__((vector_size(RUN * 2)));
    typedef uint8_t bytes __attribute__((vector_size(RUN)));
    units run;
    uint64_t words[RUN / 4];
    memcpy(&run, text, sizeof run);
    memcpy(words, text, sizeof words);
    bool is_swapped = is_big_endian != (BYTE_ORDER == BIG_ENDIAN);
    bytes low = __builtin_convertvector(is_swapped ? run >> 8 : run, bytes);
    memcpy(to, &low, RUN);
    return !((words[0] | words[1] | words[2] | words[3]) & (is_swapped ? 0x80FF80FF80FF80FF : 0xFF80FF80FF80FF80));
}

#if defined(__x86_64__)
#include <immintrin.h>

/* Decodes runs of units up to the first that has a surrogate. May write 64 bytes past what it returns. */
AVX512_KERNEL static uint8_t *decode_runs_avx512(uint8_t *to, const uint8_t *text, size_t *from, size_t end,
                                                 bool is_big_endian)
{
    typedef uint32_t points __attribute__((vector_size(64)));
    size_t at = *from;
    for (; end - at >= 2 * RUN; at += 2 * RUN) {
        __m256i units = _mm256_loadu_si256((const void *)(text + at));
        units = is_big_endian ? _mm256_shldi_epi16(units, units, 8) : units;
        if (!_mm256_test_epi16_mask(units, _mm256_set1_epi16(~0x7F))) {
            _mm_storeu_si128((void *)to, _mm256_cvtepi16_epi8(units));
            to += RUN;
            continue;
        }
        if (_mm256_cmpeq_epi16_mask(_mm256_srli_epi16(units, 11), _mm256_set1_epi16(0xD800 >> 11)))
            break;
        /* Each character gets four bytes, and those that it does not need are then squeezed out. */
        points point = (points)_mm512_cvtepu16_epi32(units), is_one = point < 0x80, is_three = point >= 0x800;
        points two = 0x80C0 | point >> 6 | (point & 63) << 8;
        points three = 0x8080E0 | point >> 12 | (point << 2 & 0x3F00) | (point & 63) << 16;
        __m512i bytes = (__m512i)((point & is_one) | (three & is_three) | (two & ~(is_one | is_three)));
        uint64_t needed = _mm512_movepi8_mask(bytes) | 0x1111111111111111;
        _mm512_storeu_si512(to, _mm512_maskz_compress_epi8(needed, bytes));
        to += __builtin_popcountll(needed);
    }
    *from = at;
    return to;
}
#endif

/* The last unit is no surrogate. */
static inline uint8_t *decode_units(uint8_t *restrict to, const uint8_t *restrict text, size_t at, size_t end,
                                    bool is_big_endian)
{
    while (at < end) {
#if defined(__x86_64__)
        if (simd_in_use == SIMD_AVX512)
            to = decode_runs_avx512(to, text, &at, end, is_big_endian);
#endif
        size_t run_end = end - at < 2 * RUN ? end : at + 2 * RUN;
        if (run_end - at == 2 * RUN && copy_if_ascii(to, text + at, is_big_endian)) {
            to += RUN;
            at = run_end;
        }
        for (; at < run_end; at += 2) {
            uint32_t point = unit_at(text, at, is_big_endian);
            if (point < 0x80) {
                *to++ = (uint8_t)point;
                continue;
            }
            if (point >> 11 == 0xD800 >> 11) {
                uint32_t low = unit_at(text, at + 2, is_big_endian) - 0xDC00;
                point = point < 0xDC00 && low < 0x400 ? 0x10000 + ((point - 0xD800) << 10) + low : 0xFFFD;
            }
            if (point < 0x800) {
                *to++ = (uint8_t)(0xC0 | point >> 6);
            } else if (point < 0x10000) {
                *to++ = (uint8_t)(0xE0 | point >> 12);
                *to++ = 0x80 | (point >> 6 & 63);
            } else {
                *to++ = (uint8_t)(0xF0 | point >> 18);
                *to++ = 0x80 | (point >> 12 & 63);
                *to++ = 0x80 | (point >> 6 & 63);
                at += 2;
            }
            *to++ = 0x80 | (point & 63);
        }
    }
    return to;
}

void decode_utf16_lines(const uint8_t *text, size_t length, bool is_big_endian, uint8_t terminator, size_t *start,
                        size_t *end, buffer *out)
{
    size_t from = 0, to = length & ~(size_t)1;
    while (to && unit_at(text, to - 2, is_big_endian) != terminator)
        to -= 2;
    while (from < to && unit_at(text, from, is_big_endian) != terminator)
        from += 2;
    *start = from = from < to ? from + 2 : to;
    *end = to;
    if (!buffer_reserve(out, (to - from) / 2 * 3 + 64))
        return;
    uint8_t *into = out->data + out->length;
    /* Each call is compiled for its own byte order. */
    into = is_big_endian ? decode_units(into, text, from, to, true) : decode_units(into, text, from, to, false);
    out->length = (size_t)(into - out->data);
}
