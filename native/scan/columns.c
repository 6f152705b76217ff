#include "columns.h"

#include <sys/param.h>

enum { SHORT_VALUE = 32 }; /* a copy of this fixed length needs no call */

/* `readable` is how many bytes from the start of the value may be read. */
static inline bool add_value(text_column *column, size_t row, slice value, size_t readable)
{
    buffer *text = &column->text;
    if (!buffer_reserve(text, value.length + SHORT_VALUE))
        return false;
    if (value.length <= SHORT_VALUE && readable >= SHORT_VALUE)
        memcpy(text->data + text->length, value.data, SHORT_VALUE);
    else if (value.length)
        memcpy(text->data + text->length, value.data, value.length);
    ((int32_t *)column->ends.data)[row + 1] = (int32_t)(text->length += value.length);
    return true;
}

static bool add_null(text_column *column, size_t row)
{
    buffer *present = &column->present;
    if (!present->length) {
        if (!buffer_reserve(present, BATCH_ROWS / 8))
            return false;
        memset(present->data, 0xff, present->length = BATCH_ROWS / 8);
    }
    present->data[row / 8] &= (uint8_t)~(1 << row % 8);
    return add_value(column, row, (slice){0}, 0);
}

/* Adds the row of one match. Its groups are cut at `end` of its record's text. */
static inline table_state add_row(match_table *table, slice text, size_t end, const span *match, size_t readable)
{
    size_t row = table->rows, bytes = table->path.length;
    bool added = add_value(table->columns, row, contents(&table->path), table->path.capacity);
    const span *group = match + (table->groups > 0);
    for (text_column *column = table->columns + 1; group <= match + table->groups; column++, group++) {
        slice value = part_of(text, MIN(group->start, end), MIN(group->end, end));
        if (value.length > INT32_MAX - BATCH_BYTES)
            return TABLE_VALUE_TOO_LONG;
        added &= group->end == SIZE_MAX ? add_null(column, row)
                                        : add_value(column, row, value, readable - (size_t)(value.data - text.data));
        bytes += value.length;
    }
    if (!added)
        return TABLE_OUT_OF_MEMORY;
    ((int64_t *)table->line_numbers.data)[table->rows++] = table->line;
    table->bytes += bytes;
    return table->rows == BATCH_ROWS || table->bytes >= BATCH_BYTES ? TABLE_IS_FULL : TABLE_HAS_ROOM;
}

static bool reserve_batch(match_table *table)
{
    for (text_column *column = table->columns; column < table->columns + text_column_count(table); column++) {
        if (!buffer_reserve(&column->ends, (BATCH_ROWS + 1) * sizeof(int32_t)))
            return false;
        *(int32_t *)column->ends.data = 0;
    }
    return buffer_reserve(&table->line_numbers, BATCH_ROWS * sizeof(int64_t));
}

table_state match_table_fill(match_table *table)
{
    record_list list = table->list;
    if (table->rows == BATCH_ROWS || table->bytes >= BATCH_BYTES)
        return TABLE_IS_FULL;
    if (!reserve_batch(table))
        return TABLE_OUT_OF_MEMORY;
    for (; table->row < list.count; table->row++, table->counted = 0) {
        const record *row = &list.rows[table->row];
        slice text = record_text(list, table->row);
        if (row->kind == RECORD_FILE) {
            table->path.length = 0;
            buffer_add(&table->path, text.data, text.length);
            if (table->path.failed)
                return TABLE_OUT_OF_MEMORY;
        }
        size_t end = table->multiline ? text.length : without_line_end(text);
        size_t readable = (size_t)(list.texts + list.rows[list.count - 1].text_end - text.data);
        if (!table->counted)
            table->line = row->number;
        while (table->span + table->groups < (size_t)row->spans_end) {
            const span *match = &list.spans[table->span];
            table->span += 1 + table->groups;
            if (match->start > end) /* an empty match between CR and LF */
                continue;
            if (table->multiline && match->start > table->counted) {
                table->line += count_byte(part_of(text, table->counted, match->start), '\n');
                table->counted = match->start;
            }
            table_state state = add_row(table, text, end, match, readable);
            if (state != TABLE_HAS_ROOM)
                return state;
        }
    }
    return TABLE_HAS_ROOM;
}

void match_table_clear(match_table *table)
{
    table->rows = table->bytes = 0;
    for (size_t i = 0; i < text_column_count(table); i++)
        table->columns[i].present.length = table->columns[i].text.length = 0;
}

void match_table_free(match_table *table)
{
    for (size_t i = 0; table->columns && i < text_column_count(table); i++) {
        buffer_free(&table->columns[i].present);
        buffer_free(&table->columns[i].ends);
        buffer_free(&table->columns[i].text);
    }
    free(table->columns);
    buffer_free(&table->line_numbers);
    buffer_free(&table->path);
}
