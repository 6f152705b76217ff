/* Runs another program for find's -exec and -x. Unlike posix_spawn and Python's subprocess, it enters a directory by its
 * descriptor, needs no spare descriptor, and gives a script without "#!" to the shell, as execvp does. */
#pragma once

#include <sys/types.h>

typedef struct {
    char **words, **variables; /* both end in NULL */
    int directory;             /* may be AT_FDCWD */
    int streams[3];            /* for the standard descriptors; -1 gives /dev/null */
    char **places;             /* if set, these paths are tried in place of a search, and the shell is never used */
} program_start;

/* The child, which must be waited for; or -1 with errno set if the program could not be started. */
pid_t start_program(const program_start *wanted);
