/* Asks the segments of an index. Files and pieces are numbered through all of them, in order. */
#pragma once

#include "segment.h"

typedef struct {
    segment_header header;
    const stamp *stamps;
    const piece *pieces;
    const uint8_t *weights, *rows;
    size_t first_file, first_piece;
    bool whole_seconds; /* whether its stamps with a whole-second ctime count */
    uint8_t row_states[ROWS]; /* each row's checksum is checked when it is first needed */
} segment;

typedef struct {
    segment *segments;
    size_t count, files, pieces;
    struct slot { const stamp *stamp; uint32_t number; } *slots;
    size_t slot_mask;
    bool damaged;
} content_index;

/* Takes the next of the zeroed `segments`. False if the head and the rows do not fit together. */
bool index_add(content_index *self, const uint8_t *head, size_t head_length, const uint8_t *rows, size_t rows_length);

/* Clears the byte of each piece that cannot hold the literal. False when out of memory. */
bool index_narrow(content_index *self, uint8_t *candidates, const uint8_t *literal, size_t length);

/* Writes the bytes in each file's candidate pieces, in units, rounded up and at most 255. */
void index_weigh(const content_index *self, const uint8_t *candidates, size_t unit, uint8_t *by_file);

/* The number of the file with each stamp, or `files` if there is none. False when out of memory. */
bool index_number(content_index *self, const uint8_t *stamps, size_t count, uint32_t *numbers);
