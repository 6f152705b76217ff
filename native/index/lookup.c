#include "lookup.h"

#include "pool/checksum.h"

enum { UNCHECKED, INTACT, DAMAGED };

bool index_add(content_index *self, const uint8_t *head, size_t head_length, const uint8_t *rows, size_t rows_length)
{
    segment *added = &self->segments[self->count];
    const segment_header *header = &added->header;
    if (head_length < sizeof *header || (uintptr_t)head % 8)
        return false;
    memcpy(&added->header, head, sizeof *header);
    size_t files = header->files, pieces = header->pieces;
    if (head_length != sizeof *header + files * (sizeof(stamp) + 1) + (pieces + 1) * sizeof(piece) + TRIGRAMS / 2 ||
        rows_length != ROWS * (8 + (size_t)header->row_bytes) || header->long_weight >= ABSENT)
        return false;
    added->stamps = (const stamp *)(head + sizeof *header);
    added->pieces = (const piece *)(added->stamps + files);
    added->weights = (const uint8_t *)(added->pieces + pieces + 1);
    added->rows = rows;
    bool wrong = added->pieces[pieces].column > (size_t)header->row_bytes * 8;
    for (size_t i = 0; i < pieces; i++)
        wrong |= (added->pieces[i].file >= files) | (added->pieces[i].column > added->pieces[i + 1].column);
    if (wrong)
        return false;
    added->first_file = self->files;
    added->first_piece = self->pieces;
    self->files += files;
    self->pieces += pieces;
    self->count++;
    return true;
}

static const uint8_t *row_of(content_index *self, segment *in, size_t number)
{
    const uint8_t *row = in->rows + number * (8 + (size_t)in->header.row_bytes);
    if (in->row_states[number] == UNCHECKED) {
        uint64_t sum = checksum(row + 8, in->header.row_bytes) + number;
        in->row_states[number] = memcmp(&sum, row, 8) ? DAMAGED : INTACT;
    }
    self->damaged |= in->row_states[number] == DAMAGED;
    return in->row_states[number] == INTACT ? row + 8 : NULL;
}

/* Keeps those of the pieces in `left` that have all of a gram's bits, and gives how many. */
static size_t keep_holders(content_index *self, segment *in, uint32_t gram, uint32_t *left, size_t count)
{
    for (unsigned nth = weight_of(in->weights, in->header.long_weight, gram); count && nth--;) {
        uint32_t place = place_of(gram, nth);
        const uint8_t *row = row_of(self, in, ROW_OF(place));
        if (!row)
            continue;
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            const piece *one = &in->pieces[left[i]];
            size_t column = one->column + COLUMN_OF(place, one[1].column - one->column);
            left[kept] = left[i];
            kept += row[column / 8] >> column % 8 & 1;
        }
        count = kept;
    }
    return count;
}

static void narrow_segment(content_index *self, segment *in, uint8_t *candidates, const uint32_t *grams, size_t gram_count,
                           uint32_t *left)
{
    bool absent = false;
    for (size_t i = 0; i < gram_count; i++)
        absent |= weight_of(in->weights, 0, grams[i]) == ABSENT;
    size_t count = 0;
    for (uint32_t i = 0; i < in->header.pieces; i++) {
        bool judged = candidates[i] & (in->pieces[i].column != in->pieces[i + 1].column);
        left[count] = i;
        count += judged & !absent;
        candidates[i] ^= judged;
    }
    for (size_t i = 0; count && i < gram_count; i++)
        count = keep_holders(self, in, grams[i], left, count);
    for (size_t i = 0; i < count; i++)
        candidates[left[i]] = 1;
}

bool index_narrow(content_index *self, uint8_t *candidates, const uint8_t *literal, size_t length)
{
    uint32_t *grams = malloc((2 * length + self->pieces + 1) * sizeof *grams);
    if (!grams)
        return false;
    size_t count = 0;
    uint64_t window = 0x0A0A0A0A0A;
    for (size_t i = 0; i < length; i++) {
        uint32_t pair[2];
        window = window >> 8 | (uint64_t)folded(literal[i]) << 8 * (WINDOW - 1);
        grams_of(window, &pair[0], &pair[1]);
        for (int which = 0; which < 2; which++)
            if (pair[which])
                grams[count++] = pair[which];
    }
    for (segment *in = self->segments; in < self->segments + self->count; in++)
        narrow_segment(self, in, candidates + in->first_piece, grams, count, grams + 2 * length);
    free(grams);
    return true;
}

void index_weigh(const content_index *self, const uint8_t *candidates, size_t unit, uint8_t *by_file)
{
    memset(by_file, 0, self->files);
    for (const segment *in = self->segments; in < self->segments + self->count; in++) {
        const uint8_t *first = candidates + in->first_piece, *end = first + in->header.pieces;
        for (const uint8_t *at = first; at < end && (at = memchr(at, 1, (size_t)(end - at))); at++) {
            const piece *one = &in->pieces[at - first];
            uint64_t bytes = (one[1].file == one->file ? one[1].start : in->stamps[one->file].size) - one->start;
            uint64_t total = by_file[in->first_file + one->file] + (bytes - 1) / unit + 1;
            by_file[in->first_file + one->file] = total < 255 ? (uint8_t)total : 255;
        }
    }
}

/* The hash table's slot for a stamp. The inode is not mixed, so a directory's files get slots near each other. */
static struct slot *slot_for(const content_index *self, const stamp *wanted)
{
    size_t at = wanted->inode % 64 * 2 + ((wanted->inode / 64 ^ wanted->device) * 0x9E3779B97F4A7C15 >> 32);
    for (size_t step = 1;; at += step++) {
        struct slot *slot = &self->slots[at & self->slot_mask];
        if (!slot->stamp || !memcmp(slot->stamp, wanted, sizeof *wanted))
            return slot;
    }
}

bool index_number(content_index *self, const uint8_t *stamps, size_t count, uint32_t *numbers)
{
    if (!self->slots) {
        for (self->slot_mask = 1; self->slot_mask < self->files + self->files / 2 + 1;)
            self->slot_mask = self->slot_mask * 2 + 1;
        if (!(self->slots = calloc(self->slot_mask + 1, sizeof *self->slots)))
            return false;
        for (const segment *in = self->segments; in < self->segments + self->count; in++)
            for (size_t i = 0; i < in->header.files; i++)
                if (in->whole_seconds || !is_whole_second(&in->stamps[i]))
                    *slot_for(self, &in->stamps[i]) = (struct slot){&in->stamps[i], (uint32_t)(in->first_file + i)};
    }
    for (size_t i = 0; i < count; i++) {
        stamp wanted;
        memcpy(&wanted, stamps + i * sizeof wanted, sizeof wanted);
        const struct slot *slot = slot_for(self, &wanted);
        numbers[i] = slot->stamp ? slot->number : (uint32_t)self->files;
    }
    return true;
}
