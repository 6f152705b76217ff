/* Turns grep's records into a table with a row for each match. The columns are laid out as Arrow's are, so that a
 * library can wrap them. */
#pragma once

#include "grep.h"

/* One output of WRITES_RECORDS. */
typedef struct {
    const record *rows;
    size_t count;
    const uint8_t *texts;
    const span *spans;
} record_list;

static inline slice record_text(record_list list, size_t row)
{
    size_t start = row ? (size_t)list.rows[row - 1].text_end : 0;
    return (slice){list.texts + start, (size_t)list.rows[row].text_end - start};
}

static inline size_t first_span(record_list list, size_t row)
{
    return row ? (size_t)list.rows[row - 1].spans_end : 0;
}

/* The length of a line less its LF or CRLF. */
static inline size_t without_line_end(slice line)
{
    size_t length = line.length;
    if (length && line.data[length - 1] == '\n')
        length -= 1 + (length > 1 && line.data[length - 2] == '\r');
    return length;
}

typedef struct {
    buffer present; /* a bit for each row that has a value; empty if all have */
    buffer ends;    /* 32 bits each: 0, and then where each value ends */
    buffer text;
} text_column;

/* A batch is full at either. Its columns then still fit in a core's cache. */
enum { BATCH_ROWS = 1 << 15, BATCH_BYTES = 4 << 20 };

typedef struct {
    size_t groups; /* of the pattern. With none, the whole match has a column. */
    bool multiline;
    text_column *columns; /* the paths, and then the groups */
    buffer line_numbers;
    size_t rows, bytes;

    /* What comes next: a record, and a span of it. `line` has the place `counted` of the record's text. */
    record_list list;
    size_t row, span, counted;
    int64_t line;
    buffer path;
} match_table;

typedef enum { TABLE_HAS_ROOM, TABLE_IS_FULL, TABLE_VALUE_TOO_LONG, TABLE_OUT_OF_MEMORY } table_state;

static inline size_t text_column_count(const match_table *table)
{
    return 1 + (table->groups ? table->groups : 1);
}

/* Adds rows from `list`, until that ends or the batch is full. */
table_state match_table_fill(match_table *table);
void match_table_clear(match_table *table); /* starts the next batch */
void match_table_free(match_table *table);
