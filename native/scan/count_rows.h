/* wc's work on a batch of files. The counts of a batch are an array of rows. */
#pragma once

#include "buffer.h"

enum { ROW_LINES, ROW_WORDS, ROW_CHARS, ROW_BYTES, ROW_WIDTH, ROW_COLUMNS };
typedef uint64_t count_row[ROW_COLUMNS];

/* The size of a regular file that may be read, without reading it all; -1 for anything else. */
int64_t size_by_stat(int cwd, const char *path);

/* Adds a line for each row: the columns whose bit is set in `shown`, each padded to `width`, then the next
   of the NUL-ended `names` unless that is empty. */
void format_rows(buffer *out, const uint8_t *rows, size_t count, const char *names, const char *names_end,
                 unsigned shown, size_t width);
