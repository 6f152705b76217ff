/* Finds the pieces whose filters have every bit of a literal's grams.
 *
 * A filter is about half full, so each bit that is tested halves the pieces that are left, until only those that
 * have the gram remain. The first few bits are therefore tested on 16 pieces at a time, and the rest on a list. */
#include "lookup.h"

#include "system/simd.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

enum {
    AT_FIRST = 6,    /* bits tested on every candidate */
    AT_ONCE = 4,     /* bits tested in each later pass, so that the waits for their cache lines overlap */
    MOST_GRAMS = 96, /* of one literal; more would rule out next to nothing */
};

typedef struct {
    uint32_t numbers[MOST_GRAMS];
    size_t count, usual; /* the short grams come after the usual ones */
} gram_list;

/* One bit to test in each piece's columns. */
typedef struct {
    const uint8_t *row;
    uint32_t place;
} probe;

static void add_gram(gram_list *grams, uint32_t gram)
{
    if (gram && grams->count < MOST_GRAMS)
        grams->numbers[grams->count++] = gram;
}

static void list_grams(index_literal literal, gram_list *grams)
{
    uint64_t window = 0x0A0A0A0A0A;
    grams->count = 0;
    for (size_t i = 0; i < literal.length; i++) {
        uint32_t trigram, long_gram;
        window = window >> 8 | (uint64_t)folded(literal.data[i]) << 8 * (WINDOW - 1);
        grams_of(window, &trigram, &long_gram);
        add_gram(grams, trigram);
        add_gram(grams, long_gram);
    }
    grams->usual = grams->count;
    window = 0x6161616161; /* a word may go on before the literal */
    for (size_t i = 0; i < literal.length; i++) {
        uint32_t pair, word;
        bool follows_word = is_of_word((uint8_t)window);
        window = window >> 8 | (uint64_t)folded(literal.data[i]) << 8 * (WINDOW - 1);
        short_grams_of(window, follows_word, &pair, &word);
        add_gram(grams, i && !grams->usual ? pair : 0);
        add_gram(grams, word);
    }
}

/* Lists the places of the grams' bits: the first bit of each gram, then the second, and so on, each time with the
 * rarest gram first. Gives how many, or -1 if no piece of the segment has one of the grams. */
static int list_places(const segment *in, const gram_list *grams, uint32_t *places)
{
    uint32_t ranked[MOST_GRAMS]; /* a gram's weight, and then its number */
    size_t count = 0, known = in->has_short_grams ? grams->count : grams->usual;
    for (size_t i = 0; i < known; i++)
        ranked[i] = weight_of(in->weights, in->header.long_weight, grams->numbers[i]) << 24 | grams->numbers[i];
    for (size_t i = 0; i < known; i++) {
        uint32_t gram = ranked[i];
        if (gram >> 24 == ABSENT)
            return -1;
        if (!(gram >> 24))
            continue;
        size_t at = count++;
        for (; at && ranked[at - 1] < gram; at--)
            ranked[at] = ranked[at - 1];
        ranked[at] = gram;
    }
    int listed = 0;
    for (uint32_t nth = 0; nth < MOST_WEIGHT; nth++)
        for (size_t i = 0; i < count && nth < ranked[i] >> 24; i++)
            places[listed++] = place_of(ranked[i] & 0xFFFFFF, nth);
    return listed;
}

/* Fills `wanted` probes from the places that are left, repeating one if there are too few. False if there are none. */
static bool take_probes(content_index *self, segment *in, const uint32_t **places, const uint32_t *end, probe *probes,
                        size_t wanted)
{
    size_t count = 0;
    for (; *places < end && count < wanted; ++*places) {
        probes[count] = (probe){index_row(self, in, ROW_OF(**places)), **places};
        count += probes[count].row != NULL;
    }
    for (size_t i = count; count && i < wanted; i++)
        probes[i] = probes[0];
    return count;
}

static inline bool has_short_rows(const segment *in)
{
    return in->header.row_bytes <= UINT16_MAX / 8;
}

static inline unsigned has_bits(const content_index *self, const segment *in, size_t number, const probe *probes, size_t count)
{
    const piece *own = &in->pieces[number - in->first_piece];
    uint32_t start = has_short_rows(in) ? self->columns[number] : own[0].column;
    uint32_t end = has_short_rows(in) ? self->columns[number + 1] : own[1].column;
    unsigned has_all = 1;
    for (size_t i = 0; i < count; i++) {
        size_t column = start + COLUMN_OF(probes[i].place, end - start);
        has_all &= probes[i].row[column / 8] >> column % 8;
    }
    return has_all;
}

/* Takes out of a segment's words of `pieces` those that lack one of AT_FIRST bits. */
static void test_first_bits(const content_index *self, const segment *in, const probe *probes, uint64_t *pieces)
{
    for (size_t word = in->first_piece / 64; word < in->end_word; word++) {
        for (size_t half = 0; half < AT_FIRST; half += AT_FIRST / 2) {
            uint64_t kept = 0;
            for (uint64_t left = pieces[word]; left; left &= left - 1) {
                size_t bit = (size_t)__builtin_ctzll(left);
                kept |= (uint64_t)has_bits(self, in, word * 64 + bit, probes + half, AT_FIRST / 2) << bit;
            }
            pieces[word] = kept;
        }
    }
}

#if defined(__x86_64__)
/* A place of 16 bits that gives the same column as this one in every filter of up to 255 columns. Fractions with
 * such denominators lie over 1 / 65,536 apart, so one of its two neighbours does. */
AVX2_KERNEL static short short_place(uint32_t place)
{
    uint32_t differs = 0;
    for (uint32_t width = 0; width < 256; width++)
        differs |= ((place >> 16) * width & 0xFFFF) + ((place & 0xFFFF) * width >> 16);
    return (short)((place >> 16) + (differs >> 16));
}

AVX2_KERNEL static inline __m256i in_both_halves(const uint16_t *eight)
{
    return _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)eight));
}

AVX2_KERNEL static inline __m256i of_two_rows(const probe *two, size_t byte)
{
    return _mm256_loadu2_m128i((const __m128i *)(two[1].row + byte), (const __m128i *)(two[0].row + byte));
}

/* Tests those of 16 pieces whose columns lie within 255 bits from `byte` on, and puts them in `tested`. Gives the
 * ones that have the bits. Each piece has a byte in each half of a vector, and each half is for one probe. */
AVX2_KERNEL static inline unsigned test_sixteen(const uint16_t *columns, size_t byte, const probe *probes,
                                                const __m256i *places, unsigned *tested)
{
    const __m256i base = _mm256_set1_epi16((short)(8 * byte)), zero = _mm256_setzero_si256();
    __m256i starts[2], widths[2], are_near[2], missing = zero;
    for (size_t i = 0; i < 2; i++) {
        __m256i ends = _mm256_sub_epi16(in_both_halves(columns + 8 * i + 1), base);
        starts[i] = _mm256_sub_epi16(in_both_halves(columns + 8 * i), base);
        widths[i] = _mm256_sub_epi16(ends, starts[i]);
        are_near[i] = _mm256_srli_epi16(ends, 8);
    }
    *tested = (unsigned)_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_packus_epi16(are_near[0], are_near[1]), zero));
    __m256i start = _mm256_packus_epi16(starts[0], starts[1]);
    for (size_t i = 0; i < AT_FIRST / 2; i++) {
        __m256i column = _mm256_packus_epi16(_mm256_mulhi_epu16(widths[0], places[i]), _mm256_mulhi_epu16(widths[1], places[i]));
        column = _mm256_add_epi8(column, start);
        __m256i at = _mm256_and_si256(_mm256_srli_epi16(column, 3), _mm256_set1_epi8(15));
        __m256i bytes = _mm256_blendv_epi8(_mm256_shuffle_epi8(of_two_rows(probes + 2 * i, byte), at),
                                           _mm256_shuffle_epi8(of_two_rows(probes + 2 * i, byte + 16), at), column);
        __m256i bit = _mm256_shuffle_epi8(_mm256_set1_epi64x((long long)0x8040201008040201), _mm256_and_si256(column, _mm256_set1_epi8(7)));
        missing = _mm256_or_si256(missing, _mm256_andnot_si256(bytes, bit));
    }
    unsigned has_all = (unsigned)_mm256_movemask_epi8(_mm256_cmpeq_epi8(missing, zero));
    return has_all & has_all >> 16;
}

/* As test_first_bits, for short rows of at least 32 bytes. */
AVX2_KERNEL static void test_first_bits_avx2(const content_index *self, const segment *in, const probe *probes, uint64_t *pieces)
{
    __m256i places[AT_FIRST / 2];
    for (size_t i = 0; i < AT_FIRST / 2; i++)
        places[i] = _mm256_setr_m128i(_mm_set1_epi16(short_place(probes[2 * i].place)), _mm_set1_epi16(short_place(probes[2 * i + 1].place)));
    size_t last_byte = in->header.row_bytes - 32;
    for (size_t word = in->first_piece / 64; word < in->end_word; word++) {
        uint64_t kept = 0;
        for (size_t at = 0; at < 64; at += 16) {
            const uint16_t *columns = self->columns + word * 64 + at;
            for (unsigned left = pieces[word] >> at & 0xFFFF, tested; left; left &= ~tested) {
                unsigned first = (unsigned)__builtin_ctz(left);
                size_t byte = columns[first] / 8u < last_byte ? columns[first] / 8u : last_byte;
                unsigned has_all = test_sixteen(columns, byte, probes, places, &tested);
                if (!(tested >> first & 1)) { /* it is too wide */
                    tested = 1u << first;
                    has_all = has_bits(self, in, word * 64 + at + first, probes, AT_FIRST) << first;
                }
                kept |= (uint64_t)(left & tested & has_all) << at;
            }
        }
        pieces[word] = kept;
    }
}
#endif

static void first_test(const content_index *self, const segment *in, const probe *probes, uint64_t *pieces)
{
#if defined(__x86_64__)
    if (simd_in_use != SIMD_PORTABLE && in->header.row_bytes >= 32 && has_short_rows(in)) {
        test_first_bits_avx2(self, in, probes, pieces);
        return;
    }
#endif
    test_first_bits(self, in, probes, pieces);
}

/* Adds to `passed` the candidates of one segment that may have all the grams. `pieces` has room for a set, and
 * `left` for the numbers of the segment's pieces. */
static void narrow_segment(content_index *self, segment *in, const uint64_t *candidates, const gram_list *grams,
                           uint64_t *passed, uint64_t *pieces, uint32_t *left)
{
    uint32_t listed[MOST_GRAMS * MOST_WEIGHT];
    int place_count = list_places(in, grams, listed);
    if (place_count < 0)
        return;
    const uint32_t *places = listed, *end = listed + place_count;
    for (size_t word = in->first_piece / 64; word < in->end_word; word++)
        pieces[word] = candidates[word] & self->filtered[word] & ~passed[word];
    probe probes[AT_FIRST];
    if (take_probes(self, in, &places, end, probes, AT_FIRST))
        first_test(self, in, probes, pieces);
    size_t count = 0;
    for (size_t word = in->first_piece / 64; word < in->end_word; word++)
        for (uint64_t bits = pieces[word]; bits; bits &= bits - 1)
            left[count++] = (uint32_t)(word * 64) + (uint32_t)__builtin_ctzll(bits);
    while (count && take_probes(self, in, &places, end, probes, AT_ONCE)) {
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            uint32_t number = left[kept] = left[i];
            kept += has_bits(self, in, number, probes, AT_ONCE);
        }
        count = kept;
    }
    for (size_t i = 0; i < count; i++)
        add_to_set(passed, left[i]);
}

bool index_narrow(content_index *self, const uint64_t *candidates, const index_literal *literals, size_t count,
                  uint64_t *passed)
{
    size_t most_pieces = 0;
    for (size_t i = 0; i < self->count; i++)
        most_pieces = self->segments[i].header.pieces > most_pieces ? self->segments[i].header.pieces : most_pieces;
    uint64_t *pieces = malloc(self->words * sizeof *pieces + count * sizeof(gram_list) + most_pieces * sizeof(uint32_t) + 1);
    if (!pieces)
        return false;
    gram_list *grams = (gram_list *)(pieces + self->words);
    for (size_t i = 0; i < count; i++)
        list_grams(literals[i], &grams[i]);
    /* All the literals go over one segment while its tables are in the cache. */
    for (segment *in = self->segments; in < self->segments + self->count; in++) {
        uint64_t to_test = 0;
        for (size_t word = in->first_piece / 64; word < in->end_word; word++) {
            passed[word] |= candidates[word] & ~self->filtered[word];
            to_test |= candidates[word] & self->filtered[word];
        }
        for (size_t i = 0; to_test && i < count; i++)
            narrow_segment(self, in, candidates, &grams[i], passed, pieces, (uint32_t *)(grams + count));
    }
    free(pieces);
    return true;
}
