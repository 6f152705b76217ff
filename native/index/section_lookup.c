/* Finds the pieces of a section whose filters have every bit of a literal's grams. */
#include "section.h"

enum { BEFORE = LONGEST_GRAM - 1, LONGEST_LITERAL = MOST_LITERAL_GRAMS / 2 };

const section_header *open_section(const uint8_t *data, size_t length)
{
    const section_header *header = (const section_header *)data;
    if ((uintptr_t)data % _Alignof(section_header) || length < sizeof *header || !header->pieces ||
        header->pieces > MOST_SECTION_PIECES || !header->blocks ||
        length != section_head_bytes(header) + (size_t)header->blocks * sizeof(section_block))
        return NULL;
    size_t covered = section_head_bytes(header) - sizeof header->checksum;
    return header->checksum == checksum(&header->pieces, covered) ? header : NULL;
}

size_t grams_of_literal(const uint8_t *literal, size_t length, uint32_t grams[MOST_LITERAL_GRAMS])
{
    if (length > LONGEST_LITERAL) { /* in a line of a log, what is particular tends to come late */
        literal += length - LONGEST_LITERAL;
        length = LONGEST_LITERAL;
    }
    /* Any bytes may come before the literal. So these are of every class, and a gram that reaches them is left out:
     * then so is each shorter one that would have lost its place to it. */
    uint8_t bytes[BEFORE + LONGEST_LITERAL] = {0}, classes[BEFORE + LONGEST_LITERAL];
    memset(classes, 0xFF, BEFORE);
    for (size_t i = 0; i < length; i++)
        classes[BEFORE + i] = classes_of(bytes[BEFORE + i] = folded(literal[i]));
    size_t count = 0;
    for (size_t i = length; i--;) {
        unsigned kind = long_kind_at(classes + BEFORE + i);
        if (kind != NO_GRAM && gram_length(kind) <= i + 1)
            grams[count++] = long_gram_of(quad_at(bytes + i), quad_at(bytes + i + 4), kind);
    }
    for (size_t i = 2; i < length; i++)
        grams[count++] = trigram_of(quad_at(bytes + i + 4));
    return count;
}

static uint64_t read_row(const section_header *section, size_t row, bool *damaged)
{
    size_t each = rows_a_block(section), bit = row % each * section->pieces;
    const section_block *block = (const section_block *)((const uint8_t *)section + section_head_bytes(section)) + row / each;
    if (block->checksum != checksum_of_block(section, block, row / each)) {
        *damaged = true;
        return UINT64_MAX;
    }
    unsigned __int128 bits = 0;
    memcpy(&bits, (const uint8_t *)block + bit / 8, 9); /* the checksum follows the last row */
    return (uint64_t)(bits >> bit % 8);
}

uint64_t section_narrow(const section_header *section, uint64_t pieces, const uint32_t *grams, size_t count, bool *damaged)
{
    const section_piece *table = (const section_piece *)(section + 1);
    uint32_t rows = rows_a_block(section) * section->blocks;
    pieces &= UINT64_MAX >> (64 - section->pieces);
    for (unsigned nth = 0; nth * QUARTERS < MOST_QUARTERS && pieces; nth++) {
        for (size_t i = 0; i < count && pieces; i++) {
            uint64_t tested = 0;
            for (uint64_t left = pieces; left; left &= left - 1) {
                int number = __builtin_ctzll(left);
                unsigned weight = table[number].weights[grams[i] >> SECTION_GRAM_BITS];
                tested |= (uint64_t)(weight_needed(grams[i], nth) < weight) << number;
            }
            if (tested)
                pieces &= ~tested | read_row(section, row_of(grams[i], nth, rows), damaged);
        }
    }
    return pieces;
}
