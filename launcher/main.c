/* The `deja` command. It knows no flags: it only starts the Python command as cheaply as it can be started. */

#include "interpreter.h"

int main(int argc, char **argv)
{
    if (argc < 1)
        return 2;
    return exec_python(argc, argv);
}
