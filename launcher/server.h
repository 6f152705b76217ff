#pragma once

enum { NO_SERVER = -1, NOT_SERVED = -2 };

/* Let the server run the command, and give its exit status. NO_SERVER means that none listens, and NOT_SERVED that
 * there is another obstacle. After either, nothing has been read or written. */
int ask_server(char **argv);
