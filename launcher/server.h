#pragma once

#include <stdbool.h>

/* What came of asking the server. After the first three, nothing has been read or written. */
enum outcome { NOT_ASKED, NO_SERVER, NOT_SERVED, ANSWERED, CUT_SHORT, WRITE_FAILED };

extern struct answer {
    enum outcome outcome;
    int status;
    /* For WRITE_FAILED: the error, what its message starts with, and whether SIGPIPE is to end us instead. */
    int error;
    char failure_text[128];
    bool dies_of_sigpipe;
} answer;

/* Let the server run the command, and fill in `answer`. */
void ask_server(char **argv, char **environment);

/* Wait for the connection to be ready. False, having left the mark of a time-out, if the server has not read what we
 * sent, or has been stopped since. */
bool is_attended(short events);
