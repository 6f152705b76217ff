/* Goes from pieces to the files and the lines that they are of, and back. */
#include "lookup.h"

void index_files_of(const content_index *self, const uint64_t *pieces, buffer *numbers)
{
    uint32_t last = UINT32_MAX;
    for (size_t word = 0; word < self->words; word++) {
        uint64_t left = pieces[word] & self->all[word];
        if (!left || !buffer_reserve(numbers, 64 * sizeof last))
            continue;
        const segment *in = &self->segments[self->segment_of[word]];
        const piece *first = in->pieces + (word * 64 - in->first_piece);
        uint32_t *next = (uint32_t *)(numbers->data + numbers->length);
        for (; left; left &= left - 1) {
            uint32_t file = *next = (uint32_t)in->first_file + first[__builtin_ctzll(left)].file;
            next += file != last;
            last = file;
        }
        numbers->length = (size_t)((uint8_t *)next - numbers->data);
    }
}

void index_pieces_of(const content_index *self, const uint32_t *numbers, size_t count, uint64_t *pieces)
{
    for (size_t i = 0; i < count; i++) {
        struct file_pieces own = self->pieces_of[numbers[i] < self->files ? numbers[i] : self->files];
        for (size_t number = own.first; number < own.end; number++)
            add_to_set(pieces, number);
    }
}

static void add_ranges(const content_index *self, const uint64_t *pieces, uint32_t file, uint32_t place, buffer *ranges)
{
    struct file_pieces own = self->pieces_of[file];
    size_t before = ranges->length;
    uint32_t size = 0; /* a file without pieces is empty */
    if (own.end) {
        const segment *in = &self->segments[self->segment_of[own.first / 64]];
        size = (uint32_t)in->stamps[file - in->first_file].size;
        for (size_t number = own.first; number < own.end; number++) {
            if (!has_piece(pieces, number))
                continue;
            /* Most files are one piece, and then the table of pieces need not be fetched. */
            const piece *first = number == own.first ? &(piece){0} : &in->pieces[number - in->first_piece];
            while (number < own.end && has_piece(pieces, number))
                number++;
            uint32_t end = number < own.end ? in->pieces[number - in->first_piece].start : size;
            buffer_add(ranges, &(line_range){place, first->start, end, first->lines_before}, sizeof(line_range));
        }
    }
    if (ranges->length == before)
        buffer_add(ranges, &(line_range){place, size, size, 0}, sizeof(line_range));
}

void index_ranges(const content_index *self, const uint64_t *pieces, const uint32_t *numbers, const uint8_t *wanted,
                  size_t count, buffer *ranges)
{
    buffer_reserve(ranges, count * sizeof(line_range));
    for (size_t place = 0; place < count; place++)
        if (wanted[place] && numbers[place] < self->files)
            add_ranges(self, pieces, numbers[place], (uint32_t)place, ranges);
}
