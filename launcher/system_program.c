#include "system_program.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* GNU grep searches this much in about the time that Python takes to start. */
#define MANY_BYTES (32 << 20)
#define BYTES_TO_OPEN_A_FILE (16 << 10)

static bool names_much_text(char **argv)
{
    struct stat status;
    for (off_t left = MANY_BYTES; *++argv;)
        if (!stat(*argv, &status) && S_ISREG(status.st_mode) && (left -= status.st_size + BYTES_TO_OPEN_A_FILE) <= 0)
            return true;
    return false;
}

/* PATH is not searched, since a wrapper on it may be what called us. A link to a program of another name is passed
 * over: that is deja itself, or one such as BusyBox that lacks many of GNU's flags. */
void try_system_program(char **argv)
{
    if (!may_suit_system_program(argv) || (IS_CALLED(argv, "grep") && names_much_text(argv)))
        return;
    for (const char *const *place = (const char *[]){"/usr/bin/", "/bin/", NULL}; *place; place++) {
        char path[32], real[PATH_MAX];
        copy_string(copy_string(path, *place), last_part(argv[0]));
        if (realpath(path, real) && strcmp(last_part(real), last_part(path)) == 0)
            execv(path, argv);
    }
}
