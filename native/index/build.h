/* Builds one segment: reads the files and keeps their grams, then lays them out once Python has weighed them. */
#pragma once

#include "segment.h"

typedef struct {
    size_t piece_bytes;   /* a piece ends with the first line that reaches this */
    size_t most_text;     /* a larger file gets no grams */
    size_t most_binary;   /* a larger binary file is not even counted */
    size_t binary_within; /* a NUL this early makes a file binary */
    const volatile uint8_t *cancelled;
    int takes_leases; /* only where job control cannot stop the process while it holds one */
} build_limits;

enum { RECENT_BITS = 13 };

typedef struct {
    buffer stamps, kinds, counts;
    buffer pieces; /* until the layout, `column` is where the piece's grams start */
    buffer grams, text;
    int shortage;       /* the errno, if a file could not be opened for lack of descriptors or memory */
    uint32_t lines_cut; /* in the pieces of this file so far */
    uint64_t seen[(2 << GRAM_BITS) / 64];
    uint64_t recent[1 << RECENT_BITS], pieces_begun;
    uint16_t holders[2 * TRIGRAMS]; /* how many pieces have each gram */
    uint8_t weights[2 * TRIGRAMS];
} builder;

/* Whether no writer is seen. One could change the file and keep its stamp, in a long write or through a mapping. */
bool nobody_writes(int descriptor, bool takes_lease);

/* Adds a file, if it has this stamp from first to last and no lease shows a writer. */
bool build_file(builder *self, const char *path, const stamp *expected, const build_limits *limits);

/* `by_holders[n]` is the weight of a trigram that n pieces have. False when out of memory. */
bool lay_out(builder *self, const uint8_t *by_holders, size_t table_length, unsigned long_weight,
             double columns_per_bit, buffer *head, buffer *rows);
void builder_free(builder *self);
