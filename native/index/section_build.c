/* Builds the filters of one section. Each piece's grams are gathered into a set, weighed by how many there are of
 * each kind, and entered in a filter of its own. In the end the filters are turned into rows.
 *
 * Each step is a loop of its own over a short stretch, so that the compiler vectorises it. */
#include "section.h"

#include "scan/count.h"
#include "system/simd.h"

enum {
    STRETCH = 1024,
    BEFORE = LONGEST_GRAM - 1,
    KIND_WORDS = (1 << SECTION_GRAM_BITS) / 64,
    WORDS_AT_ONCE = 64,
};

typedef struct {
    uint64_t grams[(NO_GRAM + 1) * KIND_WORDS]; /* a bit for each; empty between pieces */
    /* One piece's filter, with a byte for each row and a spare one. Then for each 8 pieces, a byte of each row. */
    uint8_t filter[];
} workspace;

#define INLINED static inline __attribute__((always_inline))

INLINED void set_bits(uint64_t *bits, const uint32_t *numbers, size_t count)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        bits[numbers[i] / 64] |= 1ull << numbers[i] % 64;
}

INLINED void gather_grams(const uint8_t *text, size_t length, uint64_t *grams)
{
    uint8_t bytes[BEFORE + STRETCH] = "\n\n\n\n\n\n\n", classes[BEFORE + STRETCH], kinds[STRETCH + 3] = {0};
    uint32_t trigrams[STRETCH / 4], long_grams[STRETCH / 4];
    for (size_t at = 0; at < length; at += STRETCH) {
        size_t taken = length - at < STRETCH ? length - at : STRETCH;
        for (size_t i = 0; i < taken; i++)
            bytes[BEFORE + i] = folded(text[at + i]);
        memset(bytes + BEFORE + taken, '\n', STRETCH - taken);
        for (size_t i = 0; i < BEFORE + STRETCH; i++)
            classes[i] = classes_of(bytes[i]);
        for (size_t i = 0; i < STRETCH; i++)
            kinds[i] = long_kind_at(classes + BEFORE + i);
        for (size_t phase = 0; phase < 4; phase++) { /* every fourth gram, since their words lie side by side */
            for (size_t i = 0; i < STRETCH / 4; i++) {
                uint32_t first = quad_at(bytes + phase + 4 * i), last = quad_at(bytes + phase + 4 * i + 4);
                trigrams[i] = trigram_of(last);
                long_grams[i] = long_gram_of(first, last, quad_at(kinds + phase + 4 * i) & 0xFF);
            }
            set_bits(grams, trigrams, STRETCH / 4);
            set_bits(grams, long_grams, STRETCH / 4);
        }
        memmove(bytes, bytes + STRETCH, BEFORE);
    }
}

/* Raises the weights a quarter at a time, each time that of the kind that is furthest below its share. */
static void weigh_kinds(const size_t *counts, const uint8_t *shares, size_t rows, uint8_t *weights)
{
    size_t room = rows * QUARTERS * 693 / 1000; /* ln 2, which leaves half of the bits clear */
    for (;;) {
        int best = -1;
        for (int kind = 0; kind < GRAM_KINDS; kind++)
            if (weights[kind] < MOST_QUARTERS && counts[kind] <= room &&
                (best < 0 || counts[kind] * (2 * weights[kind] + 1) * shares[best] <
                                 counts[best] * (2 * weights[best] + 1) * shares[kind]))
                best = kind;
        if (best < 0)
            return;
        weights[best]++;
        room -= counts[best];
    }
}

/* Lists the bits of some words, and clears them. It writes up to 3 numbers past the last, to spare branches. */
INLINED size_t take_bits(uint64_t *words, size_t count, uint32_t first, uint32_t *numbers)
{
    uint32_t *end = numbers;
    for (size_t i = 0; i < count; i++, first += 64) {
        uint64_t word = words[i];
        if (!word)
            continue;
        words[i] = 0;
        uint32_t *next = end;
        end += __builtin_popcountll(word);
        do
            for (int unrolled = 0; unrolled < 4; unrolled++, word &= word - 1)
                *next++ = first + (uint32_t)__builtin_ctzll(word | 1ull << 63);
        while (word);
    }
    return (size_t)(end - numbers);
}

INLINED void fill_filter(workspace *space, const uint8_t *shares, uint32_t rows, uint8_t *weights)
{
    size_t counts[GRAM_KINDS] = {0};
    for (size_t kind = 0; kind < GRAM_KINDS; kind++)
        for (size_t word = 0; word < KIND_WORDS; word++)
            counts[kind] += (size_t)__builtin_popcountll(space->grams[kind * KIND_WORDS + word]);
    weigh_kinds(counts, shares, rows, weights);
    for (size_t word = 0; word < GRAM_KINDS * KIND_WORDS; word += WORDS_AT_ONCE) {
        uint32_t grams[64 * WORDS_AT_ONCE + 4], places[64 * WORDS_AT_ONCE];
        size_t count = take_bits(space->grams + word, WORDS_AT_ONCE, (uint32_t)(64 * word), grams);
        unsigned weight = weights[word / KIND_WORDS];
        for (unsigned nth = 0; count && nth * QUARTERS < weight; nth++) {
            for (size_t i = 0; i < count; i++) {
                uint32_t row = row_of(grams[i], nth, rows);
                places[i] = weight_needed(grams[i], nth) < weight ? row : rows;
            }
#pragma GCC unroll 4
            for (size_t i = 0; i < count; i++)
                space->filter[places[i]] = 1;
        }
    }
}

/* Packs the rows into the blocks. `planes` has a byte of each row for the first 8 pieces, then for the next. */
INLINED void pack_rows(const uint8_t *planes, const section_header *header, section_block *blocks)
{
    size_t each = rows_a_block(header), rows = each * header->blocks, width = header->pieces;
    for (size_t row = 0; row < rows; blocks++) {
        for (size_t bit = 0; bit < each * width; bit += width, row++) {
            unsigned __int128 bits = 0, stored = 0;
            for (size_t plane = 0; 8 * plane < width; plane++)
                bits |= (uint64_t)planes[plane * rows + row] << 8 * plane;
            memcpy(&stored, (uint8_t *)blocks + bit / 8, 9); /* the checksum follows the last row */
            stored |= bits << bit % 8;
            memcpy((uint8_t *)blocks + bit / 8, &stored, 9);
        }
    }
}

INLINED void fill_section(const uint8_t *text, const uint8_t *shares, workspace *space, section_header *header)
{
    section_piece *pieces = (section_piece *)(header + 1);
    uint32_t rows = rows_a_block(header) * header->blocks;
    uint8_t *filter = space->filter, *planes = filter + rows + 1;
    for (size_t number = 0, start = 0; number < header->pieces; start = pieces[number++].end) {
        gather_grams(text + start, pieces[number].end - start, space->grams);
        fill_filter(space, shares, rows, pieces[number].weights);
        uint8_t *plane = planes + number / 8 * rows, bit = (uint8_t)(1 << number % 8);
        for (size_t row = 0; row < rows; row++)
            plane[row] |= -filter[row] & bit;
        memset(filter, 0, rows);
    }
    pack_rows(planes, header, (section_block *)(pieces + header->pieces));
}

#define FILL_SECTION_AS(name)                                                                                       \
    static void name(const uint8_t *text, const uint8_t *shares, workspace *space, section_header *header)          \
    {                                                                                                               \
        fill_section(text, shares, space, header);                                                                  \
    }

FILL_SECTION_AS(portable_fill)
#if defined(__x86_64__)
AVX2_KERNEL FILL_SECTION_AS(avx2_fill)
AVX512_KERNEL FILL_SECTION_AS(avx512_fill)
#endif

static void (*const fill_kernels[SIMD_LEVELS])(const uint8_t *, const uint8_t *, workspace *, section_header *) = {
    [SIMD_PORTABLE] = portable_fill,
    [SIMD_NEON] = portable_fill, /* which the compiler vectorises there */
#if defined(__x86_64__)
    [SIMD_AVX2] = avx2_fill,
    [SIMD_AVX512] = avx512_fill,
#endif
};

static uint32_t cut_pieces(const uint8_t *text, size_t length, size_t piece_bytes, section_piece *pieces)
{
    uint32_t count = 0;
    for (size_t start = 0, end; start < length; start = end) {
        bool is_last = count + 1 == MOST_SECTION_PIECES || length - start <= piece_bytes + piece_bytes / 2;
        size_t from = start + piece_bytes - 1;
        const uint8_t *cut = is_last ? NULL : memchr(text + from, '\n', length - from);
        end = cut ? (size_t)(cut + 1 - text) : length;
        text_counts counts = {0};
        count_text(&counts, text + start, end - start, 0);
        pieces[count++] = (section_piece){.end = (uint32_t)end, .lines = (uint32_t)counts.lines};
    }
    return count;
}

bool build_section(const uint8_t *text, size_t length, const section_recipe *recipe, buffer *section)
{
    section_piece pieces[MOST_SECTION_PIECES];
    section_header sizes = {.pieces = cut_pieces(text, length, recipe->piece_bytes, pieces)};
    sizes.blocks = (uint32_t)(recipe->filter_bytes / sizeof(section_block) + 1);
    size_t head = section_head_bytes(&sizes), total = head + sizes.blocks * sizeof(section_block);
    size_t rows = (size_t)rows_a_block(&sizes) * sizes.blocks;
    workspace *space = calloc(1, sizeof *space + (1 + (sizes.pieces + 7) / 8) * rows + 1);
    if (!space || !buffer_reserve(section, total)) {
        free(space);
        return false;
    }
    section_header *header = memset(section->data, 0, section->length = total);
    *header = sizes;
    memcpy(header + 1, pieces, head - sizeof *header);
    fill_kernels[simd_in_use](text, recipe->shares, space, header);
    free(space);

    header->checksum = checksum(&header->pieces, head - sizeof header->checksum);
    section_block *blocks = (section_block *)(section->data + head);
    for (size_t number = 0; number < header->blocks; number++)
        blocks[number].checksum = checksum_of_block(header, &blocks[number], number);
    return true;
}
