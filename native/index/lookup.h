/* Asks the segments of an index. Any number of threads may do so at once.
 *
 * Files are numbered through all segments, in order. So are pieces, but each segment starts at a multiple of 64,
 * and a set of pieces is a bit for each number. */
#pragma once

#include <stdatomic.h>

#include "line_ranges.h"
#include "segment.h"

typedef struct {
    segment_header header;
    const stamp *stamps;
    const piece *pieces;
    const uint8_t *weights, *rows;
    size_t first_file, first_piece, end_word; /* its words of a set end before `end_word` */
    bool has_short_grams;
    bool whole_seconds;               /* whether its stamps with a whole-second ctime count */
    _Atomic uint8_t row_states[ROWS]; /* each row's checksum is checked when it is first needed */
} segment;

typedef struct {
    segment *segments;
    size_t count, files, words; /* `words` is the length of a set of pieces */

    /* What look-ups read of the heads, packed so that it takes few cache lines. */
    uint16_t *columns;        /* where each piece's columns start, if they fit; one more closes each segment */
    uint64_t *all, *filtered; /* every piece, and those that have columns */
    uint32_t *segment_of;     /* for each word of a set */
    struct file_pieces { uint32_t first, end; } *pieces_of;

    struct slot { const stamp *stamp; uint32_t number; } *_Atomic slots; /* made when first needed */
    size_t slot_mask;
    atomic_bool damaged, is_intact; /* a row has failed its checksum; all have passed theirs */
} content_index;

/* tables.c */

/* Takes the next of the zeroed `segments`. False if the head and the rows do not fit together. */
bool index_add(content_index *self, const uint8_t *head, size_t head_length, const uint8_t *rows, size_t rows_length);

/* Makes the tables, after the last segment. False with errno ENOMEM, or EINVAL if a table of pieces is malformed. */
bool index_open(content_index *self);
void index_close(content_index *self);

/* Does now what look-ups would do as they go. False when out of memory. */
bool index_prepare(content_index *self);

/* The bytes that the tables take. */
size_t index_bytes_held(const content_index *self);

/* A row's bits; NULL if it fails its checksum. */
const uint8_t *index_row(content_index *self, segment *in, size_t number);

/* The number of the file with each stamp, or `files` if there is none. False when out of memory. */
bool index_number(content_index *self, const uint8_t *stamps, size_t count, uint32_t *numbers);

/* lookup.c */

typedef struct {
    const uint8_t *data;
    size_t length;
} index_literal;

/* Adds to `passed` each of the candidates that may hold one of the literals. False when out of memory. */
bool index_narrow(content_index *self, const uint64_t *candidates, const index_literal *literals, size_t count,
                  uint64_t *passed);

/* pieces.c */

/* Appends the number of each file that has one of the pieces. */
void index_files_of(const content_index *self, const uint64_t *pieces, buffer *numbers);

/* Adds the pieces of these files to the set. */
void index_pieces_of(const content_index *self, const uint32_t *numbers, size_t count, uint64_t *pieces);

/* Appends the ranges that the pieces cover of each file with a 1 in `wanted`, by its place in `numbers`. */
void index_ranges(const content_index *self, const uint64_t *pieces, const uint32_t *numbers, const uint8_t *wanted,
                  size_t count, buffer *ranges);

static inline bool has_piece(const uint64_t *pieces, size_t number)
{
    return pieces[number / 64] >> number % 64 & 1;
}

static inline void add_to_set(uint64_t *pieces, size_t number)
{
    pieces[number / 64] |= 1ull << number % 64;
}
