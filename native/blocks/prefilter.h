/* Rules text out while it is still in the core's cache, or without copying it at all. A task sees only the rest. */
#pragma once

#include "buffer.h"
#include "match/matcher.h"

/* Whether the start of a file has a NUL, and no byte-order mark that would explain it. */
bool starts_as_binary(const uint8_t *text, size_t length);

/* Whether some whole lines mean that their file must go to the task: one may match, or they start the file with what
 * may be a byte-order mark, or, with `heeds_nuls`, it is binary. */
bool is_candidate_text(match_state *state, const uint8_t *text, size_t length, bool starts_file, bool heeds_nuls);

typedef struct {
    size_t head;          /* a NUL within this many bytes of the start makes the text binary */
    size_t before, after; /* lines to keep around a match, and at the edges for the matches beyond them */
    size_t block_size;    /* a range ends at the first line end after so many bytes, unless that line is long */
    bool counts_lines;
    uint8_t terminator;
} range_rules;

/* Whole lines, and what lies between them and the range before. */
typedef struct {
    int64_t start, end, bytes_skipped, lines_skipped;
} candidate_range;

/* Adds ranges that hold all matching lines of the text from after the first terminator at or past `from` (or from 0)
 * to after the first at or past `to`. Unless that text is empty, the last range ends where it does, and may be
 * empty. None are added if the text is binary or has a byte-order mark, and the result is then false. */
bool find_candidate_ranges(match_state *state, const range_rules *rules, const uint8_t *text, size_t length,
                           size_t from, size_t to, buffer *ranges);
