/* Counts the records that hold one of a few short strings, where most do. It compares every byte of each string at
 * every place, and so has no branch that depends on the text, where a search would stop and start for each record. */
#pragma once

#include "literals.h"

bool can_count_densely(const literals *strings);

/* Counts in some thousands of bytes from `from`, which starts a record, and moves that past the records that it has
 * counted. It leaves the end of the text to the caller, and so may not move at all. */
size_t count_densely(const literals *strings, uint8_t terminator, const uint8_t *text, size_t length, size_t *from);

/* The bytes between matches below which count_densely is the quicker way. */
size_t dense_spacing(const literals *strings);
