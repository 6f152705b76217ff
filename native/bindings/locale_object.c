/* _native.Locale: the C library's answers in a locale that need not be the process's. */
#include "expression.h"

#include <langinfo.h>
#include <time.h>

typedef struct {
    PyObject_HEAD
    locale_t locale;
} locale_object;

static PyTypeObject *locale_type;

locale_t locale_of(PyObject *object)
{
    if (PyObject_TypeCheck(object, locale_type))
        return ((locale_object *)object)->locale;
    PyErr_SetString(PyExc_TypeError, "expected a Locale");
    return (locale_t)0;
}

static PyObject *locale_new(PyTypeObject *type, PyObject *arguments UNUSED, PyObject *keywords UNUSED)
{
    locale_object *self = (locale_object *)PyType_GenericAlloc(type, 0);
    if (!self || (self->locale = newlocale(LC_ALL_MASK, "", (locale_t)0)) ||
        (self->locale = newlocale(LC_ALL_MASK, "C", (locale_t)0)))
        return (PyObject *)self;
    Py_DECREF(self);
    return PyErr_NoMemory();
}

static void locale_dealloc(locale_object *self)
{
    if (self->locale)
        freelocale(self->locale);
    free_object((PyObject *)self);
}

static PyObject *character_set(locale_object *self, PyObject *arguments UNUSED)
{
    return PyUnicode_FromString(nl_langinfo_l(CODESET, self->locale));
}

static PyObject *decimal_point(locale_object *self, PyObject *arguments UNUSED)
{
    return PyBytes_FromString(nl_langinfo_l(RADIXCHAR, self->locale));
}

static PyObject *yes_pattern(locale_object *self, PyObject *arguments UNUSED)
{
    return PyBytes_FromString(nl_langinfo_l(YESEXPR, self->locale));
}

static PyObject *matches(locale_object *self, PyObject *arguments)
{
    const char *pattern, *text;
    int caseless;
    if (!PyArg_ParseTuple(arguments, "yyp", &pattern, &text, &caseless))
        return NULL;
    wildcard *compiled = wildcard_new(pattern, caseless, self->locale);
    PyObject *result = compiled ? PyBool_FromLong(wildcard_matches(compiled, text, strlen(text))) : PyErr_NoMemory();
    wildcard_free(compiled);
    return result;
}

static PyObject *format_time(locale_object *self, PyObject *arguments)
{
    const char *format;
    long long seconds;
    struct tm parts;
    char text[1024];
    if (!PyArg_ParseTuple(arguments, "yL", &format, &seconds))
        return NULL;
    if (!localtime_r(&(time_t){seconds}, &parts))
        Py_RETURN_NONE;
    return PyBytes_FromStringAndSize(text, (Py_ssize_t)strftime_l(text, sizeof text, format, &parts, self->locale));
}

static PyMethodDef methods[] = {
    {"character_set", METHOD(character_set), METH_NOARGS, NULL},
    {"decimal_point", METHOD(decimal_point), METH_NOARGS, NULL},
    {"yes_pattern", METHOD(yes_pattern), METH_NOARGS, NULL},
    {"matches", METHOD(matches), METH_VARARGS, NULL},
    {"format_time", METHOD(format_time), METH_VARARGS, NULL},
    {0},
};

static PyType_Spec locale_spec = {
    "dejafind._native.Locale", sizeof(locale_object), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, locale_new}, {Py_tp_dealloc, locale_dealloc}, {Py_tp_methods, methods}, {0}},
};

int bind_locale_object(PyObject *module)
{
    return (locale_type = add_type(module, &locale_spec)) ? 0 : -1;
}
