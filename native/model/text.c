/* Where the text of the table's files lies. src/dejafind/model/text_store.py owns the arena. */
#include "table.h"

/* An empty file lies in no region. */
#define EACH_REGION(region, state, shift)                                                                             \
    for (size_t region = (state)->text >> (shift);                                                                    \
         (state)->stamp.size && region << (shift) < (state)->text + (state)->stamp.size; region++)

void table_lend(table *self, slot_list files, const uint8_t *stamps, const char *names, size_t names_length,
                unsigned shift, uint64_t *last_used, uint64_t now, uint8_t *held, buffer *parts)
{
    size_t name = 0;
    bool is_leading = true;
    for (size_t i = 0; i < files.count; i++) {
        const file_state *state = STATE(self, files.at[i]);
        uint16_t *flags = &FLAGS(self, files.at[i]);
        held[i] = !(*flags & (ENTRY_IN_DOUBT | ENTRY_LACKS_TEXT)) &&
                  !memcmp(&state->stamp, stamps + i * sizeof(stamp), sizeof(stamp));
        if (*flags & ENTRY_LACKS_TEXT)
            *flags |= ENTRY_TEXT_WANTED;
        if (!(is_leading &= held[i] && name < names_length))
            continue;
        part lent = {.start = (int64_t)state->text, .length = (int64_t)state->stamp.size, .name = (int64_t)name};
        buffer_add(parts, &lent, sizeof lent);
        name += strlen(names + name) + 1;
        EACH_REGION(region, state, shift)
            last_used[region] = now;
    }
}

void table_drop_text(table *self, unsigned shift, const uint8_t *regions)
{
    for (slot file = ROOT_SLOT; file < self->count; file++)
        if (!(FLAGS(self, file) & ENTRY_LACKS_TEXT))
            EACH_REGION(region, STATE(self, file), shift)
                FLAGS(self, file) |= regions[region] ? ENTRY_LACKS_TEXT : 0;
}

void table_weigh_text(const table *self, unsigned shift, uint64_t *by_region)
{
    for (slot file = ROOT_SLOT; file < self->count; file++) {
        if (FLAGS(self, file) & ENTRY_LACKS_TEXT)
            continue;
        const file_state *state = STATE(self, file);
        uint64_t at = state->text, end = at + state->stamp.size;
        EACH_REGION(region, state, shift) {
            uint64_t stop = (region + 1) << shift < end ? (region + 1) << shift : end;
            by_region[region] += stop - at;
            at = stop;
        }
    }
}
