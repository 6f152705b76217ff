/* The `deja` command. It knows no flags: it hands the command line to a server, or else starts Python. */

#include <stdlib.h>

#include "interpreter.h"
#include "server.h"

int main(int argc, char **argv)
{
    if (argc < 1)
        return 2;
    int status = ask_server(argv);
    if (status >= 0)
        return status;
    if (status == NO_SERVER)
        setenv("_DEJA_NO_SERVER", "1", 1); /* so that Python may start one */
    return exec_python(argc, argv);
}
