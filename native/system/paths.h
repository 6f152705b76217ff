#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "buffer.h"

enum { MAYBE_LINKED = 16 }; /* added to a d_type: the path may lead through a symbolic link */

/* An O_PATH descriptor, unless a symbolic link is on the way. -1 with errno then, and before Linux 5.6. */
int open_without_links(int directory, const char *path);

/* Adds a byte for each NUL-ended path: its d_type with links followed, or 0 if it cannot be statted, and perhaps
 * MAYBE_LINKED. Gives the total size of the regular files. */
uint64_t survey_paths(int directory, const char *paths, size_t length, buffer *kinds);

/* Whether each NUL-ended absolute path turns out to be missing before any symbolic link is met. */
bool are_missing(const char *paths, size_t length);
