#pragma once

#define NOT_SERVED (-1)

/* Let the watcher run the command, and give its exit status. After NOT_SERVED nothing has been read or written.
 * `script` tells the watcher which installation this is. */
int ask_watcher(const char *script, int argc, char **argv);
