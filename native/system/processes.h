/* Starting and ending processes. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Starts a program in `/`, in a new session, with /dev/null on its standard descriptors and with `closed` closed.
 * Both lists of strings end in NULL. Gives 0 or an errno. */
int spawn_in_new_session(pid_t *child, char **words, char **variables, const int *closed, size_t closed_count);

/* From now on, a read of a mapping beyond its file's end writes this line and exits with status 2. */
void exit_on_bus_error(const char *line);

uint64_t effective_capabilities(void);
