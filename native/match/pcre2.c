#include "pcre2.h"

#include <dlfcn.h>
#include <pthread.h>

struct pcre2_functions pcre2;
static const char *failure;

static void load(void)
{
    failure = "this pattern needs the PCRE2 library, libpcre2-8.so.0 (package libpcre2-8-0 or pcre2)";
    void *library = dlopen("libpcre2-8.so.0", RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return;
#define LOOK_UP(result, name, parameters)                                                                    \
    if (!(pcre2.name = dlsym(library, "pcre2_" #name "_8")))                                                 \
        return;
    PCRE2_FUNCTIONS(LOOK_UP)
    failure = NULL;
}

const char *pcre2_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return failure;
}
