/* Makes the tables with which literals.c searches. */
#include <stdlib.h>

#include "literal_lookup.h"

static void add_byte(probe_tables *tables, unsigned byte, unsigned eighth)
{
    tables->low[byte & 15] |= eighth;
    tables->high[byte >> 4] |= eighth;
    tables->eighths[byte & 127] |= eighth;
}

static bool prepare_vectors(literals *self, const alphabet *letters)
{
    size_t count = self->ranks.count, offsets = MIN(self->shortest, MAX_PROBE_OFFSET + 1);
    if (!(self->tables = calloc(offsets, sizeof *self->tables)))
        return false;
    for (size_t i = 0; i < count; i++) {
        for (size_t offset = 0; offset < offsets; offset++) {
            unsigned byte = byte_of(self, i, offset), eighth = 1u << (i * 8 / count);
            add_byte(&self->tables[offset], byte, eighth);
            if (self->caseless && byte - 'a' < 26)
                add_byte(&self->tables[offset], byte ^ 0x20, eighth);
        }
    }
    for (unsigned byte = 0; byte < 0x80; byte++) {
        int64_t as_before = 0, as_after = 0;
        for (side other = 0; other < SIDE_COUNT; other++) {
            as_before |= assertion_bit(side_of(letters, byte), other);
            as_after |= assertion_bit(other, side_of(letters, byte));
        }
        if (!(self->before & as_before))
            ascii_set_add(self->not_before, byte);
        if (!(self->after & as_after) && self->shortest == self->longest)
            ascii_set_add(self->not_after, byte);
    }
    return true;
}

static bool prepare_folds(literals *self)
{
    self->fold_limit = MAX(0x800, (size_t)self->folds.at[self->folds.count - 2] + 1);
    if (!(self->folded = calloc(self->fold_limit, sizeof *self->folded)))
        return false;
    for (uint32_t code = 0; code < 0x80; code++)
        self->folded[code] = code | (code - 'A' < 26) << 5;
    for (uint32_t code = 0x80; code < 0x800; code++)
        self->folded[code] = 0x80c0 | code >> 6 | (code & 0x3f) << 8;
    for (size_t i = 0; i < self->folds.count; i += 2)
        self->folded[self->folds.at[i]] = (uint32_t)self->folds.at[i + 1];
    return true;
}

bool literals_prepare(literals *self, const alphabet *letters)
{
    size_t count = self->ranks.count, key_bits = 12;
    /* Past 2^21 bits, the table leaves the L2 cache, which costs more than a few false candidates. */
    while (key_bits < 26 && (size_t)1 << key_bits < count * (key_bits < 21 ? 256 : 32))
        key_bits++;
    self->key_shift = 64 - (unsigned)key_bits;
    if (!(self->keys = calloc(1, (size_t)1 << key_bits >> 3)))
        return false;
    self->shortest = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        self->shortest = MIN(self->shortest, length_of(self, i));
        self->longest = MAX(self->longest, length_of(self, i));
    }
    for (size_t i = 0; i < count; i++) {
        const uint8_t *string = self->bytes + self->starts.at[i];
        size_t width = length_of(self, i) < self->key_width ? self->shortest : self->key_width;
        size_t key = key_of(self, head_of(self, string, width), width);
        self->keys[key / 64] |= 1ull << key % 64;
        self->starts_ascii |= string[0] < 0x80;
    }
    for (unsigned byte = 0; byte <= 256; byte++)
        self->first_with[byte] = (uint32_t)first_from(self, 0, count, 0, byte);
    self->method = count > 1 ? MANY_STRINGS : self->caseless ? ONE_CASELESS_STRING : ONE_STRING;
    bool is_one_byte = count == 1 && self->longest == 1 && !self->caseless;
    self->only_byte = is_one_byte && (self->before & self->after) == ANYWHERE ? *self->bytes : -1;
    if (self->folds.count)
        return prepare_folds(self);
    return !count || count > MAX_SIMD_LITERALS || prepare_vectors(self, letters);
}

void literals_free(literals *self)
{
    free(self->bytes);
    free(self->starts.at);
    free(self->ranks.at);
    free(self->folds.at);
    free(self->tables);
    free(self->keys);
    free(self->folded);
}
