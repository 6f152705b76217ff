/* Checks the segments of an index, and makes the tables that look-ups read. */
#include "lookup.h"
#include "pool/checksum.h"

enum { UNCHECKED, INTACT, DAMAGED };
enum { AT_ONCE = 32 }; /* stamps that are looked up together, so that the waits for their cache lines overlap */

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
    added->has_short_grams = added->pieces[pieces].start & HAS_SHORT_GRAMS;
    added->first_file = self->files;
    added->first_piece = self->words * 64;
    self->files += files;
    added->end_word = self->words += (pieces + 15) / 64 + 1; /* with room to close the last 16 pieces */
    self->count++;
    return true;
}

/* Enters a segment in the tables. False unless its pieces are in order and within its files and its rows. */
static bool enter(content_index *self, const segment *in)
{
    size_t count = in->header.pieces;
    const piece *pieces = in->pieces;
    uint32_t last_file = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t file = pieces[i].file, number = (uint32_t)(in->first_piece + i);
        if (file >= in->header.files || file < last_file || pieces[i].column > pieces[i + 1].column)
            return false;
        struct file_pieces *own = &self->pieces_of[in->first_file + file];
        *own = (struct file_pieces){own->end ? own->first : number, number + 1};
        last_file = file;
        add_to_set(self->all, number);
        if (pieces[i].column < pieces[i + 1].column)
            add_to_set(self->filtered, number);
    }
    for (size_t i = 0; i < in->end_word * 64 - in->first_piece; i++)
        self->columns[in->first_piece + i] = (uint16_t)pieces[i < count ? i : count].column;
    for (size_t word = in->first_piece / 64; word < in->end_word; word++)
        self->segment_of[word] = (uint32_t)(in - self->segments);
    return pieces[count].column <= (size_t)in->header.row_bytes * 8;
}

bool index_open(content_index *self)
{
    for (self->slot_mask = 1; self->slot_mask < self->files + self->files / 2 + 1;)
        self->slot_mask = self->slot_mask * 2 + 1;
    self->columns = calloc(self->words * 64 + 1, sizeof *self->columns);
    self->all = calloc(self->words + 1, sizeof *self->all);
    self->filtered = calloc(self->words + 1, sizeof *self->filtered);
    self->segment_of = calloc(self->words + 1, sizeof *self->segment_of);
    self->pieces_of = calloc(self->files + 1, sizeof *self->pieces_of);
    errno = ENOMEM;
    if (!self->columns || !self->all || !self->filtered || !self->segment_of || !self->pieces_of)
        return false;
    errno = EINVAL;
    for (size_t i = 0; i < self->count; i++)
        if (!enter(self, &self->segments[i]))
            return false;
    return true;
}

void index_close(content_index *self)
{
    void *tables[] = {self->segments, self->columns, self->all, self->filtered, self->segment_of, self->pieces_of, self->slots};
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
        free(tables[i]);
}

size_t index_bytes_held(const content_index *self)
{
    size_t for_a_word = 64 * sizeof *self->columns + sizeof *self->all + sizeof *self->filtered + sizeof *self->segment_of;
    return self->count * sizeof(segment) + self->words * for_a_word + self->files * sizeof *self->pieces_of +
           (self->slots ? (self->slot_mask + 1) * sizeof(struct slot) : 0);
}

/* Threads that check one row at once come to the same result, so they need no lock. */
const uint8_t *index_row(content_index *self, segment *in, size_t number)
{
    const uint8_t *row = in->rows + number * (8 + (size_t)in->header.row_bytes);
    if (self->is_intact)
        return row + 8;
    uint8_t state = atomic_load_explicit(&in->row_states[number], memory_order_relaxed);
    if (state == UNCHECKED) {
        uint64_t sum = checksum(row + 8, in->header.row_bytes) + number;
        state = memcmp(&sum, row, 8) ? DAMAGED : INTACT;
        if (state == DAMAGED)
            self->damaged = true;
        atomic_store_explicit(&in->row_states[number], state, memory_order_relaxed);
    }
    return state == INTACT ? row + 8 : NULL;
}

/* Where the search for a stamp starts. The inode is not mixed, so a directory's files get slots near each other. */
static size_t hash_of(const stamp *wanted)
{
    return wanted->inode % 64 * 2 + ((wanted->inode / 64 ^ wanted->device) * 0x9E3779B97F4A7C15 >> 32);
}

static struct slot *slot_for(struct slot *slots, size_t mask, const stamp *wanted)
{
    size_t at = hash_of(wanted);
    for (size_t step = 1;; at += step++) {
        struct slot *slot = &slots[at & mask];
        if (!slot->stamp || !memcmp(slot->stamp, wanted, sizeof *wanted))
            return slot;
    }
}

/* The hash table; NULL when out of memory. If two threads make one at once, the first to finish wins. */
static struct slot *slots_of(content_index *self)
{
    struct slot *slots = self->slots, *earlier = NULL;
    if (slots || !(slots = calloc(self->slot_mask + 1, sizeof *slots)))
        return slots;
    for (const segment *in = self->segments; in < self->segments + self->count; in++)
        for (size_t i = 0; i < in->header.files; i++)
            if (in->whole_seconds || !is_whole_second(&in->stamps[i]))
                *slot_for(slots, self->slot_mask, &in->stamps[i]) = (struct slot){&in->stamps[i], (uint32_t)(in->first_file + i)};
    if (atomic_compare_exchange_strong(&self->slots, &earlier, slots))
        return slots;
    free(slots);
    return earlier;
}

bool index_prepare(content_index *self)
{
    for (segment *in = self->segments; in < self->segments + self->count; in++)
        for (size_t row = 0; row < ROWS; row++)
            index_row(self, in, row);
    self->is_intact = !self->damaged;
    return slots_of(self);
}

bool index_number(content_index *self, const uint8_t *stamps, size_t count, uint32_t *numbers)
{
    struct slot *slots = slots_of(self);
    for (size_t first = 0; slots && first < count; first += AT_ONCE) {
        stamp wanted[AT_ONCE];
        size_t taken = count - first < AT_ONCE ? count - first : AT_ONCE;
        memcpy(wanted, stamps + first * sizeof *wanted, taken * sizeof *wanted);
        for (size_t i = 0; i < taken; i++)
            __builtin_prefetch(&slots[hash_of(&wanted[i]) & self->slot_mask]);
        for (size_t i = 0; i < taken; i++)
            __builtin_prefetch(slots[hash_of(&wanted[i]) & self->slot_mask].stamp);
        for (size_t i = 0; i < taken; i++) {
            const struct slot *slot = slot_for(slots, self->slot_mask, &wanted[i]);
            numbers[first + i] = slot->stamp ? slot->number : (uint32_t)self->files;
        }
    }
    return slots;
}
