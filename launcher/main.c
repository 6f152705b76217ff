/* The `deja` command. It knows no flags: it hands the command line to a watcher, or else starts Python. */

#include "interpreter.h"
#include "watcher.h"

int main(int argc, char **argv)
{
    const char *script = argc < 1 ? 0 : find_script(argv);
    if (!script)
        return 2;
    int status = ask_watcher(script, argc, argv);
    return status == NOT_SERVED ? exec_python(argc, argv) : status;
}
