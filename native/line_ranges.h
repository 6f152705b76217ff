/* The parts of a batch's files that a search needs, as a ReadPlan lists them (query/inputs.py). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whole lines of a file of plain text: it has no NUL and no byte-order mark. */
typedef struct {
    uint32_t place; /* of the file in its batch */
    uint32_t start, end, lines_before;
} line_range;

/* Ranges in the order of their places and starts. */
typedef struct {
    const line_range *first, *end;
} line_ranges;

/* The ranges of the files from `place` on. */
static inline line_ranges ranges_from(const void *packed, size_t bytes, size_t place)
{
    const line_range *low = packed, *end = low + bytes / sizeof *low;
    for (const line_range *high = end; low < high;) {
        const line_range *middle = low + (high - low) / 2;
        if (middle->place < place)
            low = middle + 1;
        else
            high = middle;
    }
    return (line_ranges){low, end};
}

/* Takes the ranges of the next file off the front of `left`. None means that nothing is known of it. */
static inline line_ranges take_ranges(line_ranges *left, size_t place)
{
    const line_range *first = left->first;
    while (left->first < left->end && left->first->place == place)
        left->first++;
    return (line_ranges){first, left->first};
}

/* Whether none of the file is needed. It then has one empty range, at its end. */
static inline bool is_ruled_out(line_ranges file)
{
    return file.first < file.end && file.first->start == file.first->end;
}

/* Whether there are ranges, and they lie in order within `size` bytes. */
static inline bool ranges_fit(line_ranges file, size_t size)
{
    size_t at = 0;
    for (const line_range *range = file.first; range < file.end; at = range++->end)
        if (range->start < at || range->end < range->start || range->end > size)
            return false;
    return file.first < file.end;
}
