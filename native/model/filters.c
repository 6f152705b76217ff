/* Picks among a list of slots. */
#include "table.h"

static inline bool passes(unsigned flags, flag_test test)
{
    return (!test.any | !!(flags & test.any)) & ((flags & (test.all | test.none)) == test.all);
}

/* Most runs of the table have no entry that passes, and the compiler tests this many at once. */
enum { RUN = 64 };

static bool any_passes(const uint16_t *flags, flag_test test)
{
    uint16_t any = (uint16_t)test.any, tested = (uint16_t)(test.all | test.none), all = (uint16_t)test.all, found = 0;
    for (size_t i = 0; i < RUN; i++)
        found |= (uint16_t)((!any | !!(flags[i] & any)) & ((flags[i] & tested) == all));
    return found;
}

void keep_flagged(const table *self, slot_list slots, flag_test test, size_t most, buffer *into)
{
    const uint16_t *flags = &FLAGS(self, 0);
    for (size_t i = 0, count = slots.at ? slots.count : self->count; i < count && most; i++) {
        if (!slots.at && i % RUN == 0 && i + RUN <= count && !any_passes(flags + i, test)) {
            i += RUN - 1;
            continue;
        }
        slot entry = slots.at ? slots.at[i] : (slot)i;
        if (passes(flags[entry], test)) {
            buffer_add(into, &(slot){entry}, sizeof entry);
            most--;
        }
    }
}

void keep_kinds(const table *self, slot_list slots, unsigned kinds, size_t min_depth, buffer *into)
{
    if (!buffer_reserve(into, slots.count * sizeof(slot)))
        return;
    slot *kept = (slot *)(into->data + into->length), *first = kept;
    for (const slot *one = slots.at; one < slots.at + slots.count; one++) {
        *kept = *one;
        kept += (kinds >> (ENTRY(self, *one)->kind & 15) & 1) & (ENTRY(self, *one)->depth >= min_depth);
    }
    into->length += (size_t)(kept - first) * sizeof(slot);
}

void keep_closed(const table *self, slot_list slots, const uint8_t *suspects, size_t length, buffer *into)
{
    for (const slot *one = slots.at; one < slots.at + slots.count; one++)
        if (!STATE(self, *one)->opens && !suspects[STATE(self, *one)->stamp.inode & (length - 1)])
            buffer_add(into, one, sizeof *one);
}

/* Counts in runs short enough for one byte to hold the sum, which lets the compiler use its widest lanes. */
static size_t count_nuls(const uint8_t *at, size_t length)
{
    size_t total = 0;
    for (size_t run; length; at += run, length -= run) {
        uint8_t sum = 0;
        run = length < 224 ? length : 224;
        for (size_t i = 0; i < run; i++)
            sum += !at[i];
        total += sum;
    }
    return total;
}

match_result keep_matching(match_state *state, slot_list slots, const uint8_t *texts, size_t length, buffer *into)
{
    match_result result = MATCH_NONE;
    span found;
    for (size_t from = 0, place = 0; from < length; from = found.end + 1, place++) {
        if ((result = match_record(state, texts, length, from, &found)) != MATCH_FOUND)
            break;
        if ((place += count_nuls(texts + from, found.start - from)) < slots.count)
            buffer_add(into, slots.at + place, sizeof(slot));
    }
    return result;
}
