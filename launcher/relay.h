#pragma once

/* Act on the server's answer. Gives the exit status, or NOT_SERVED. `name` starts our own messages. */
int relay_answer(int connection, const char *name);
