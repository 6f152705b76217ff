/* A segment of the content index: a Bloom filter of grams for each piece of some files (docs/internals/format.md).
 *
 * Every filter has ROWS rows and as many columns as its grams need, and the filters lie side by side. A gram's
 * row is the same in all of them, so a query reads a few whole rows and nothing else. */
#pragma once

#include "system/files.h"

enum {
    ROWS = 1024,
    /* A gram is hashed to a number; a long one has the next bit set too. More bits would push the builder's
     * tables out of the cache, which halves its speed. */
    GRAM_BITS = 17,
    TRIGRAMS = 1 << GRAM_BITS,
    MOST_WEIGHT = 8, /* a gram's weight is how many bits it sets */
    ABSENT = 15,     /* the weight of a trigram that no piece has */
    WINDOW = 5,      /* the length of a long gram */
};

/* What is known of a file, as bits. One with none of them is searched live. */
enum { HAS_GRAMS = 1, IS_PLAIN = 2, IS_BINARY = 4, IS_COUNTED = 8, IS_LONG = 16, FILE_KINDS = 32 };

/* What wc would count in a file, by the rules of a UTF-8 locale. */
typedef struct {
    uint64_t lines, words, chars;
} stored_counts;

typedef struct {
    uint32_t file, start, column; /* each ends where the next begins; one more closes the table */
    uint32_t lines_before;        /* in its file */
} piece;

/* Bits in the `start` of the row that closes the pieces. Filters only gain bits by these, so a reader that knows
 * none of them is still right. */
enum { HAS_SHORT_GRAMS = 1 };

/* Then the stamps, the pieces, the weights (two a byte) and a byte of bits for each file. */
typedef struct {
    uint32_t files, pieces;
    uint32_t row_bytes; /* each row is a checksum and then this many bytes */
    uint32_t long_weight;
} segment_header;

static inline uint8_t folded(uint8_t byte)
{
    return byte + ((uint8_t)(byte - 'A') < 26) * 32;
}

/* Takes WINDOW folded bytes, the first lowest, and gives the grams that end with the last: 0 for one that does
 * not. Trigrams alone are weak on identifiers, which share them, so letters, _ and bytes past ASCII make long
 * grams too. Text starts after newlines, which no gram holds. */
static inline void grams_of(uint64_t window, uint32_t *trigram, uint32_t *long_gram)
{
    const uint64_t ones = 0x0101010101, highs = 0x80 * ones, lows = 0x7F * ones;
    uint64_t ascii = window & lows;
    uint64_t letters = (ascii + (128 - 'a') * ones) & ~(ascii + (127 - 'z') * ones);
    uint64_t wordlike = window | letters | ~((ascii ^ '_' * ones) + lows);
    uint64_t in_line = window | ((ascii ^ '\n' * ones) + lows);
    uint32_t three = (uint32_t)((window >> 16) * 0x9E3779B97F4A7C15 >> (64 - GRAM_BITS));
    uint32_t five = (uint32_t)(window * 0xD6E8FEB86659FD93 >> (64 - GRAM_BITS)) | 1 << GRAM_BITS;
    *trigram = three & -(uint32_t)((in_line & highs) >> 16 == highs >> 16);
    *long_gram = five & -(uint32_t)((wordlike & highs) == highs);
}

static inline bool is_of_word(uint8_t folded_byte)
{
    return ((uint8_t)(folded_byte - 'a') < 26) | ((uint8_t)(folded_byte - '0') < 10) | (folded_byte == '_');
}

/* The same for the grams that serve literals too short for a long gram. They are numbered and weighed as trigrams.
 * `pair` is of the last two bytes. `word` is of the one to four ASCII letters, digits and _ before the last byte,
 * if no other adjoins them. `follows_word` tells whether the byte before the window is one of those. */
static inline void short_grams_of(uint64_t window, bool follows_word, uint32_t *pair, uint32_t *word)
{
    const uint64_t ones = 0x0101010101, highs = 0x80 * ones, lows = 0x7F * ones;
    uint64_t ascii = window & lows;
    uint64_t letters = (ascii + (128 - 'a') * ones) & ~(ascii + (127 - 'z') * ones);
    uint64_t digits = (ascii + (128 - '0') * ones) & ~(ascii + (127 - '9') * ones);
    uint64_t others = (window | ~(letters | digits | ~((ascii ^ '_' * ones) + lows))) & highs;
    uint64_t in_line = window | ((ascii ^ '\n' * ones) + lows);
    unsigned word_start = 63 - (unsigned)__builtin_clzll((others & 0xFFFFFFFF) << 1 | 1); /* in bits */
    uint64_t spelling = (window & 0xFFFFFFFF) >> word_start;
    uint32_t two = (uint32_t)((window >> 24 | 1 << 24) * 0x9E3779B97F4A7C15 >> (64 - GRAM_BITS));
    uint32_t whole = (uint32_t)((spelling | 2 << 24) * 0x9E3779B97F4A7C15 >> (64 - GRAM_BITS));
    *pair = two & -(uint32_t)((in_line & highs) >> 24 == highs >> 24);
    *word = whole & -(uint32_t)((others >> 39) & ((word_start > 0) | !follows_word) & (word_start < 32));
}

static inline unsigned weight_of(const uint8_t *weights, unsigned long_weight, uint32_t gram)
{
    return gram < TRIGRAMS ? weights[gram / 2] >> gram % 2 * 4 & 15 : long_weight;
}

/* Where a gram sets its nth bit: ROW_OF and COLUMN_OF this. */
static inline uint32_t place_of(uint32_t gram, uint32_t nth)
{
    uint64_t mixed = gram * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ mixed >> 29) * 0x94D049BB133111EB;
    return (uint32_t)(mixed >> 32) + nth * ((uint32_t)mixed | 1);
}

#define ROW_OF(place) ((size_t)(place) % ROWS)
#define COLUMN_OF(place, columns) ((size_t)((uint64_t)(place) * (columns) >> 32))
