#include "programs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns only on failure. */
static void become(const program_start *wanted)
{
    signal(SIGPIPE, SIG_DFL); /* Python ignores these two */
    signal(SIGXFSZ, SIG_DFL);
    if (wanted->directory != AT_FDCWD && fchdir(wanted->directory))
        return;
    for (int number = 0; number < 3; number++) {
        int stream = wanted->streams[number];
        if (stream < 0)
            close(number);
        if (stream < 0 ? open("/dev/null", O_RDWR) < 0 : stream != number && dup2(stream, number) < 0)
            return;
    }
    if (!wanted->places) {
        execvpe(wanted->words[0], wanted->words, wanted->variables);
        return;
    }
    int error = ENOENT;
    for (char **place = wanted->places; *place; place++) {
        execve(*place, wanted->words, wanted->variables);
        error = error == ENOENT && errno != ENOTDIR ? errno : error;
    }
    errno = error;
}

pid_t start_program(const program_start *wanted)
{
    volatile int error = 0; /* the child shares it until it has executed the program */
    pid_t child = vfork();
    if (!child) {
        become(wanted);
        error = errno;
        _exit(1);
    }
    if (child < 0 || !error)
        return child;
    waitpid(child, NULL, 0);
    errno = error;
    return -1;
}
