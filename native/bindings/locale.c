#include "bindings.h"

#include <langinfo.h>
#include <locale.h>
#include <wchar.h>
#include <wctype.h>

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

enum { CASED_END = 0x20000, UNASSIGNED_START = 0x40000, UNASSIGNED_END = 0xe0000, CODE_END = 0x110000 };

/* Makes the environment's locale that of this thread, and returns the one before, or 0 with an exception set. */
static locale_t enter_locale(void)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
    if (!locale && !(locale = newlocale(LC_CTYPE_MASK, "C", (locale_t)0)))
        PyErr_NoMemory();
    return locale ? uselocale(locale) : locale;
}

static void append_code(PyObject **list, long code)
{
    PyObject *number = *list ? PyLong_FromLong(code) : NULL;
    if (!number || PyList_Append(*list, number) < 0)
        Py_CLEAR(*list);
    Py_XDECREF(number);
}

static PyObject *class_members(PyObject *module UNUSED, PyObject *arguments)
{
    const char *name;
    locale_t before;
    if (!PyArg_ParseTuple(arguments, "s", &name) || !(before = enter_locale()))
        return NULL;
    PyObject *bounds = PyList_New(0);
    wctype_t class = wctype(name);
    bool is_wide = MB_CUR_MAX > 1, was_member = false;
    for (wint_t code = 0, end = is_wide ? CODE_END : 256; code <= end; code++) {
        code = code == UNASSIGNED_START ? UNASSIGNED_END : code;
        bool is_member = code < end && iswctype(is_wide ? code : btowc((int)code), class);
        if (is_member != was_member)
            append_code(&bounds, code);
        was_member = is_member;
    }
    freelocale(uselocale(before));
    return bounds;
}

static PyObject *upper_cases(PyObject *module UNUSED, PyObject *arguments UNUSED)
{
    locale_t before = enter_locale();
    if (!before)
        return NULL;
    PyObject *pairs = PyList_New(0);
    bool is_wide = MB_CUR_MAX > 1;
    for (long code = 0; code < (is_wide ? CASED_END : 256); code++) {
        long upper = is_wide ? (long)towupper((wint_t)code) : wctob(towupper(btowc((int)code)));
        if (upper != code && upper >= 0) {
            append_code(&pairs, code);
            append_code(&pairs, upper);
        }
    }
    freelocale(uselocale(before));
    return pairs;
}

static PyMethodDef functions[] = {
    {"class_members", class_members, METH_VARARGS, NULL},
    {"upper_cases", upper_cases, METH_NOARGS, NULL},
    {"character_set", character_set, METH_NOARGS, NULL},
    {0},
};

int bind_locale(PyObject *module)
{
    return PyModule_AddFunctions(module, functions);
}
