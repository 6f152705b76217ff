/* Sets each piece's bits column by column, where they are near each other, and then turns columns into rows. */
#include "build.h"

#include "pool/checksum.h"

enum { COLUMN_WORDS = ROWS / 64 };

static void transpose(uint64_t square[64])
{
    uint64_t mask = 0xFFFFFFFF;
    for (unsigned half = 32; half; half >>= 1, mask ^= mask << half) {
        for (unsigned i = 0; i < 64; i = (i + half + 1) & ~half) {
            uint64_t swapped = (square[i] >> half ^ square[i + half]) & mask;
            square[i] ^= swapped << half;
            square[i + half] ^= swapped;
        }
    }
}

static void write_rows(const uint64_t *columns, size_t row_words, uint64_t *rows)
{
    for (size_t word = 0; word < row_words; word++) {
        for (size_t band = 0; band < COLUMN_WORDS; band++) {
            uint64_t square[64];
            for (size_t i = 0; i < 64; i++)
                square[i] = columns[(word * 64 + i) * COLUMN_WORDS + band];
            transpose(square);
            for (size_t i = 0; i < 64; i++)
                rows[(band * 64 + i) * (1 + row_words) + 1 + word] = square[i];
        }
    }
    for (size_t row = 0; row < ROWS; row++, rows += 1 + row_words)
        rows[0] = checksum(rows + 1, row_words * 8) + row;
}

/* Adds one piece's columns, and gives how many. */
static size_t add_filter(buffer *columns, const uint32_t *grams, const uint32_t *end, const uint8_t *weights,
                         double columns_per_bit)
{
    size_t bits = 0;
    for (const uint32_t *gram = grams; gram < end; gram++)
        bits += weights[*gram];
    size_t count = (size_t)((double)bits * columns_per_bit + 0.6);
    count += !count && grams < end;
    if (!buffer_reserve(columns, (count + 64) * ROWS / 8))
        return 0;
    uint64_t *filter = memset(columns->data + columns->length, 0, (count + 64) * ROWS / 8);
    columns->length += count * ROWS / 8;
    while (grams < end) { /* listing the places first leaves no branch to mispredict on a gram's weight */
        uint32_t places[1024 + MOST_WEIGHT], listed = 0;
        for (; grams < end && listed < 1024; listed += weights[*grams++])
            for (uint32_t nth = 0, gram = *grams, *next = places + listed; nth < MOST_WEIGHT; nth++)
                next[nth] = place_of(gram, nth);
        for (const uint32_t *place = places; place < places + listed; place++)
            filter[COLUMN_OF(*place, count) * COLUMN_WORDS + ROW_OF(*place) / 64] |= 1ull << *place % 64;
    }
    return count;
}

bool lay_out(builder *self, const uint8_t *by_holders, size_t table_length, unsigned long_weight,
             double columns_per_bit, buffer *head, buffer *rows)
{
    uint8_t packed[TRIGRAMS / 2] = {0};
    for (size_t gram = 0; gram < TRIGRAMS; gram++) {
        size_t holders = self->holders[gram] < table_length ? self->holders[gram] : table_length - 1;
        self->weights[gram] = by_holders[holders] % (MOST_WEIGHT + 1);
        packed[gram / 2] |= (holders ? self->weights[gram] : ABSENT) << gram % 2 * 4;
    }
    memset(self->weights + TRIGRAMS, (int)(long_weight %= MOST_WEIGHT + 1), TRIGRAMS);
    size_t count = self->pieces.length / sizeof(piece);
    piece closing = {(uint32_t)self->kinds.length, HAS_SHORT_GRAMS, (uint32_t)(self->grams.length / sizeof(uint32_t)), 0};
    buffer_add(&self->pieces, &closing, sizeof closing);
    if (self->pieces.failed || self->stamps.failed || self->kinds.failed || !buffer_reserve(&self->grams, 1) ||
        self->grams.failed)
        return false;

    piece *pieces = (piece *)self->pieces.data;
    const uint32_t *grams = (const uint32_t *)self->grams.data;
    buffer columns = {0};
    size_t width = 0;
    for (size_t i = 0; i < count; i++) {
        const uint32_t *first = grams + pieces[i].column;
        pieces[i].column = (uint32_t)width;
        width += add_filter(&columns, first, grams + pieces[i + 1].column, self->weights, columns_per_bit);
    }
    pieces[count].column = (uint32_t)width;

    size_t row_words = (width + 63) / 64;
    if (!columns.failed && buffer_reserve(rows, ROWS * (1 + row_words) * 8)) {
        write_rows((const uint64_t *)columns.data, row_words, (uint64_t *)rows->data);
        rows->length = ROWS * (1 + row_words) * 8;
    }
    buffer_free(&columns);
    segment_header header = {closing.file, (uint32_t)count, (uint32_t)row_words * 8, long_weight};
    buffer_add(head, &header, sizeof header);
    buffer_add(head, self->stamps.data, self->stamps.length);
    buffer_add(head, pieces, self->pieces.length);
    buffer_add(head, packed, sizeof packed);
    buffer_add(head, self->kinds.data, self->kinds.length);
    return rows->length && !head->failed;
}
