#pragma once

#include <stdbool.h>

#include "buffer.h"

/* Adds what /proc shows of a process, each item ended by NUL. For each of `fields` that is the rest of its line in
 * `status`, if it has one. For each of `links` it is the device and inode that the link leads to. Last comes the
 * security label. Both lists are NUL-ended names, with an empty one at the end. False, with errno, on failure. */
bool read_identity(int process, const char *fields, const char *links, buffer *items);
