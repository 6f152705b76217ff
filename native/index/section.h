/* A section of a log: up to 64 pieces of its text, each with a Bloom filter of its grams (docs/internals/format.md).
 *
 * A log has a new id in every line, so most of its grams occur once, and there is room for about a bit each. That
 * suffices, because an id has many grams and each bit halves the pieces that pass. Sampling the grams would give
 * the same evidence for the same room, but none for a short literal. A number or a word has few grams, so grams
 * are of several kinds, and each piece says how many bits it gave to each kind.
 *
 * The filters are bit-sliced: a row has one bit of each, so one word tests a gram's bit in every piece. */
#pragma once

#include "pool/checksum.h"
#include "segment.h"

enum {
    MOST_SECTION_PIECES = 64,
    SECTION_GRAM_BITS = 20, /* a gram is hashed to a number, among those of its kind */
    QUARTERS = 4,        /* weights are in quarters of a bit */
    MOST_QUARTERS = 8 * QUARTERS,
    LONGEST_GRAM = 8,
    BLOCK_BYTES = 512, /* of rows; their checksum follows */
};

/* Each byte of a line ends a trigram, and a longer gram of the first of the other kinds that fits. */
enum {
    TRIGRAM,
    TIME_GRAM,   /* 8 bytes that end in a colon and two digits */
    WORD_GRAM,   /* 5 letters, _ or bytes past ASCII */
    DIGITS_GRAM, /* 6 digits */
    DOTTED_GRAM, /* 8 digits, dots and dashes, as in an address */
    ID_GRAM,     /* 6 of the bytes of words, digits and dashes */
    PHRASE_GRAM, /* any 6 bytes */
    NO_GRAM,
    GRAM_KINDS = NO_GRAM,
};

typedef struct {
    uint32_t end; /* in the section's text */
    uint32_t lines;
    uint8_t weights[8]; /* by kind */
} section_piece;

/* Then the pieces, and then the blocks. */
typedef struct {
    uint64_t checksum; /* from the next field to the end of the pieces */
    uint32_t pieces, blocks;
} section_header;

typedef struct {
    uint8_t bits[BLOCK_BYTES]; /* as many whole rows as fit */
    uint64_t checksum;
} section_block;

enum { IN_LINE = 1, OF_WORD = 2, DIGIT = 4, OF_ADDRESS = 8, OF_ID = 16, COLON = 32 };

/* The classes of a folded byte. This and `long_kind_at` have no branch, so that loops over them are vectorised. */
static inline uint8_t classes_of(uint8_t byte)
{
    uint8_t word = -(((uint8_t)(byte - 'a') < 26) | (byte == '_') | (byte > 127));
    uint8_t digit = -((uint8_t)(byte - '0') < 10), dash = -(byte == '-'), dot = -(byte == '.');
    return (byte != '\n') | (word & (OF_WORD | OF_ID)) | (digit & DIGIT) | ((digit | dash) & (OF_ADDRESS | OF_ID)) |
           (dot & OF_ADDRESS) | (-(byte == ':') & COLON);
}

/* The kind of the long gram that ends at `last`, which has the classes of 7 more bytes before it. */
static inline uint8_t long_kind_at(const uint8_t *last)
{
    uint8_t five = last[0] & last[-1] & last[-2] & last[-3] & last[-4];
    uint8_t six = five & last[-5], eight = six & last[-6] & last[-7];
    uint8_t kind = six & IN_LINE ? PHRASE_GRAM : NO_GRAM;
    kind = six & OF_ID ? ID_GRAM : kind;
    kind = eight & OF_ADDRESS ? DOTTED_GRAM : kind;
    kind = six & DIGIT ? DIGITS_GRAM : kind;
    kind = five & OF_WORD ? WORD_GRAM : kind;
    uint8_t is_time = (last[0] & last[-1] & DIGIT) >> 2 & (last[-2] & COLON) >> 5 & eight;
    return is_time ? TIME_GRAM : kind;
}

static inline unsigned gram_length(unsigned kind)
{
    return kind == TIME_GRAM || kind == DOTTED_GRAM ? 8 : kind == WORD_GRAM ? 5 : 6;
}

/* Four folded bytes, the first lowest. */
static inline uint32_t quad_at(const uint8_t *at)
{
    uint32_t quad;
    memcpy(&quad, at, sizeof quad);
    return quad;
}

static inline uint32_t scrambled(uint32_t value)
{
    return (value ^ value >> 15) * 0x2C1B3C6D;
}

/* A gram is its kind and then its number. These two take the last 4 or 8 bytes up to its end. */
static inline uint32_t trigram_of(uint32_t last)
{
    return (last >> 8) * 0x9E3779B1 >> (32 - GRAM_BITS);
}

static inline uint32_t long_gram_of(uint32_t first, uint32_t last, uint32_t kind)
{
    uint32_t sum = (first >> (64 - 8 * gram_length(kind))) * 0x9E3779B1 + last * 0x85EBCA6B;
    return kind << SECTION_GRAM_BITS | scrambled(sum) >> (32 - SECTION_GRAM_BITS);
}

/* A gram sets its nth bit in the pieces where its kind weighs more than this. So a quarter of a bit means a bit for
 * a quarter of the grams. */
static inline unsigned weight_needed(uint32_t gram, unsigned nth)
{
    return nth * QUARTERS + gram % QUARTERS;
}

static inline uint32_t rows_a_block(const section_header *header)
{
    return 8 * BLOCK_BYTES / header->pieces;
}

/* The row of a gram's nth bit, counted through all blocks. */
static inline uint32_t row_of(uint32_t gram, uint32_t nth, uint32_t rows)
{
    return (uint32_t)((uint64_t)scrambled((gram + (nth << 24)) * 0x9E3779B1) * rows >> 32);
}

static inline uint64_t checksum_of_block(const section_header *header, const section_block *block, size_t number)
{
    return checksum(block->bits, BLOCK_BYTES) + header->checksum + number;
}

static inline size_t section_head_bytes(const section_header *header)
{
    return sizeof *header + header->pieces * sizeof(section_piece);
}

/* section_build.c */

typedef struct {
    size_t piece_bytes; /* a piece ends with the first line that reaches this */
    size_t filter_bytes;
    uint8_t shares[GRAM_KINDS]; /* of a filter's bits. What a kind cannot use goes to the others. */
} section_recipe;

/* Makes the section for some whole lines, of under 4 GiB. False when out of memory. */
bool build_section(const uint8_t *text, size_t length, const section_recipe *recipe, buffer *section);

/* section_lookup.c */

/* The header of a stored section; NULL if its head is damaged or does not suit its length. */
const section_header *open_section(const uint8_t *data, size_t length);

/* Of a set of the section's pieces, those that may hold the literal. A block that fails its checksum passes them all,
 * and sets `damaged`. */
uint64_t section_narrow(const section_header *section, uint64_t pieces, const uint32_t *grams, size_t count, bool *damaged);

enum { MOST_LITERAL_GRAMS = 256 }; /* more would rule out next to nothing */

/* Lists the grams that every line with this literal has, the most telling first. Gives how many. */
size_t grams_of_literal(const uint8_t *literal, size_t length, uint32_t grams[MOST_LITERAL_GRAMS]);
