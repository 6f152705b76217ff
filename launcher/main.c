/* The `deja` command. It parses no flags: it hands the command line to a server, or else starts Python. */

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "interpreter.h"
#include "server.h"
#include "system_program.h"

static void die_of_sigpipe(void)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGPIPE);
    signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(SIGPIPE);
}

int main(int argc, char **argv)
{
    if (argc < 1)
        return 2;
    if (answer.outcome == NOT_ASKED) { /* entry.c may have done it */
        try_system_program(argv);
        ask_server(argv, environ);
    }
    switch (answer.outcome) {
    case ANSWERED:
        return answer.status;
    case CUT_SHORT:
        fprintf(stderr, "%s: the server ended before the answer was whole; run the command again\n", called_name(argv));
        return 2;
    case WRITE_FAILED:
        if (answer.dies_of_sigpipe)
            die_of_sigpipe();
        fprintf(stderr, "%s%s\n", answer.failure_text, strerror(answer.error));
        return answer.status;
    case NO_SERVER:
        setenv("_DEJA_NO_SERVER", "1", 1); /* so that Python may start one */
        return exec_python(argc, argv);
    default:
        return exec_python(argc, argv);
    }
}
