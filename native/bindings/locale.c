#include "bindings.h"

#include <langinfo.h>
#include <locale.h>

/* Not setlocale, which would change the locale of every thread. */
static PyObject *character_set(PyObject *module UNUSED, PyObject *arguments UNUSED)
{
    locale_t locale = newlocale(LC_ALL_MASK, "", (locale_t)0);
    if (!locale)
        Py_RETURN_NONE;
    /* Keep it until the next call, which then finds its files loaded. That saves a server 0.2 ms a command. */
    static locale_t latest;
    if (latest)
        freelocale(latest);
    latest = locale;
    return PyUnicode_FromString(nl_langinfo_l(CODESET, locale));
}

static PyMethodDef functions[] = {
    {"character_set", character_set, METH_NOARGS, NULL},
    {0},
};

int bind_locale(PyObject *module)
{
    return PyModule_AddFunctions(module, functions);
}
