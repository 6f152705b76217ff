/* Finds the pieces whose filters have every bit of a literal's grams.
 *
 * A filter is about half full, so each bit that is tested halves the pieces that are left, until only those that
 * have the gram remain. The first few bits are therefore tested on eight pieces at a time, and the rest on a list. */
#include "lookup.h"

#include "system/simd.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

enum {
    AT_ONCE = 4,     /* bits tested in one pass, so that the waits for their cache lines overlap */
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
        window = window >> 8 | (uint64_t)folded(literal.data[i]) << 8 * (WINDOW - 1);
        short_grams_of(window, &pair, &word);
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

/* Fills `probes` from the places that are left, repeating one if there are too few. False if there are none. */
static bool take_probes(content_index *self, segment *in, const uint32_t **places, const uint32_t *end, probe *probes)
{
    size_t count = 0;
    for (; *places < end && count < AT_ONCE; ++*places) {
        probes[count] = (probe){index_row(self, in, ROW_OF(**places)), **places};
        count += probes[count].row != NULL;
    }
    for (size_t i = count; count && i < AT_ONCE; i++)
        probes[i] = probes[0];
    return count;
}

static inline unsigned has_bits(const uint32_t *columns, const probe *probes)
{
    unsigned has_all = 1;
    for (size_t i = 0; i < AT_ONCE; i++) {
        size_t column = columns[0] + COLUMN_OF(probes[i].place, columns[1] - columns[0]);
        has_all &= probes[i].row[column / 8] >> column % 8;
    }
    return has_all;
}

/* Gives those of 64 pieces that have the bits. */
static uint64_t test_word(uint64_t pieces, const uint32_t *columns, const probe *probes)
{
    uint64_t kept = 0;
    for (; pieces; pieces &= pieces - 1)
        kept |= (uint64_t)has_bits(columns + __builtin_ctzll(pieces), probes) << __builtin_ctzll(pieces);
    return kept;
}

#if defined(__x86_64__)
/* The same. The columns of eight pieces mostly lie within 32 bytes of a row, which one permutation can pick from. */
AVX2_KERNEL static uint64_t test_word_avx2(uint64_t pieces, const uint32_t *columns, const probe *probes, size_t row_bytes)
{
    uint64_t kept = 0;
    for (size_t at = 0; at < 64; at += 8) {
        uint64_t eight = pieces & 0xFFull << at;
        size_t byte = columns[at] / 8;
        if (!eight || columns[at + 8] - 8 * byte > 256 || byte + 32 > row_bytes) {
            kept |= test_word(eight, columns, probes);
            continue;
        }
        __m256i starts = _mm256_loadu_si256((const __m256i *)(columns + at)), has_all = _mm256_set1_epi32(1);
        __m256i widths = _mm256_sub_epi32(_mm256_loadu_si256((const __m256i *)(columns + at + 1)), starts);
        starts = _mm256_sub_epi32(starts, _mm256_set1_epi32((int)(8 * byte)));
        for (size_t i = 0; i < AT_ONCE; i++) {
            /* COLUMN_OF, from the two halves of the place. */
            __m256i high = _mm256_mullo_epi32(widths, _mm256_set1_epi32((int)(probes[i].place >> 16)));
            __m256i low = _mm256_mulhi_epu16(widths, _mm256_set1_epi32((int)(probes[i].place & 0xFFFF)));
            __m256i column = _mm256_add_epi32(starts, _mm256_srli_epi32(_mm256_add_epi32(high, low), 16));
            __m256i bits = _mm256_loadu_si256((const __m256i *)(probes[i].row + byte));
            bits = _mm256_permutevar8x32_epi32(bits, _mm256_srli_epi32(column, 5));
            has_all = _mm256_and_si256(has_all, _mm256_srlv_epi32(bits, _mm256_and_si256(column, _mm256_set1_epi32(31))));
        }
        kept |= eight & (uint64_t)_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_slli_epi32(has_all, 31))) << at;
    }
    return kept;
}
#endif

static uint64_t first_test(const segment *in, uint64_t pieces, const uint32_t *columns, const probe *probes)
{
#if defined(__x86_64__)
    if (simd_in_use == SIMD_AVX2 && pieces)
        return test_word_avx2(pieces, columns, probes, in->header.row_bytes);
#endif
    (void)in;
    return test_word(pieces, columns, probes);
}

/* Adds to `passed` the candidates of one segment that may have all the grams. `left` has room for its pieces. */
static void narrow_segment(content_index *self, segment *in, const uint64_t *candidates, const gram_list *grams,
                           uint64_t *passed, uint32_t *left)
{
    uint32_t listed[MOST_GRAMS * MOST_WEIGHT];
    int place_count = list_places(in, grams, listed);
    if (place_count < 0)
        return;
    const uint32_t *places = listed, *end = listed + place_count;
    probe probes[AT_ONCE];
    bool has_probes = take_probes(self, in, &places, end, probes);
    size_t count = 0;
    for (size_t word = in->first_piece / 64; word < in->end_word; word++) {
        uint64_t pieces = candidates[word] & self->filtered[word] & ~passed[word];
        if (!has_probes)
            passed[word] |= pieces;
        else
            for (pieces = first_test(in, pieces, self->columns + word * 64, probes); pieces; pieces &= pieces - 1)
                left[count++] = (uint32_t)(word * 64) + (uint32_t)__builtin_ctzll(pieces);
    }
    while (count && take_probes(self, in, &places, end, probes)) {
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            uint32_t number = left[kept] = left[i];
            kept += has_bits(self->columns + number, probes);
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
    gram_list *grams = malloc(count * sizeof *grams + most_pieces * sizeof(uint32_t) + 1);
    if (!grams)
        return false;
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
            narrow_segment(self, in, candidates, &grams[i], passed, (uint32_t *)(grams + count));
    }
    free(grams);
    return true;
}
