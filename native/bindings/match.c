#include "bindings.h"

typedef struct {
    PyObject_HEAD
    matcher *kernel;
} Matcher;

static PyTypeObject *matcher_type;

const matcher *matcher_of(PyObject *object)
{
    if (Py_TYPE(object) == matcher_type)
        return ((Matcher *)object)->kernel;
    PyErr_SetString(PyExc_TypeError, "expected a Matcher");
    return NULL;
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords UNUSED)
{
    const char *source;
    Py_ssize_t length;
    char terminator, error[256];
    if (!PyArg_ParseTuple(arguments, "y#c", &source, &length, &terminator))
        return NULL;
    matcher *kernel = matcher_new((const uint8_t *)source, (size_t)length, (uint8_t)terminator, error);
    if (!kernel)
        return PyErr_Format(PyExc_ValueError, "%s", error);
    Matcher *self = (Matcher *)PyType_GenericAlloc(type, 0);
    if (self)
        self->kernel = kernel;
    else
        matcher_free(kernel);
    return (PyObject *)self;
}

static void destroy(Matcher *self)
{
    matcher_free(self->kernel);
    free_object((PyObject *)self);
}

static PyObject *list_spans(Matcher *self, PyObject *argument, bool records)
{
    char *text;
    Py_ssize_t length;
    if (PyBytes_AsStringAndSize(argument, &text, &length) < 0)
        return NULL;
    match_state *state = match_state_new(self->kernel);
    PyObject *list = state ? PyList_New(0) : PyErr_NoMemory();
    span found;
    for (size_t from = 0; list; from = found.end + (records || found.start == found.end)) {
        match_result result =
            (records ? match_record : match_next)(state, (uint8_t *)text, (size_t)length, from, &found);
        if (result == MATCH_NONE)
            break;
        PyObject *pair = result == MATCH_FOUND ? Py_BuildValue("nn", found.start, found.end)
                                               : PyErr_Format(PyExc_ValueError, "%s", match_failure(state));
        if (!pair || PyList_Append(list, pair) < 0)
            Py_CLEAR(list);
        Py_XDECREF(pair);
    }
    match_state_free(state);
    return list;
}

static PyObject *records(Matcher *self, PyObject *text)
{
    return list_spans(self, text, true);
}

static PyObject *spans(Matcher *self, PyObject *subject)
{
    return list_spans(self, subject, false);
}

static PyObject *group_count(Matcher *self, PyObject *nothing UNUSED)
{
    return PyLong_FromSize_t(matcher_groups(self->kernel));
}

static PyMethodDef methods[] = {
    {"records", METHOD(records), METH_O, NULL},
    {"spans", METHOD(spans), METH_O, NULL},
    {"group_count", METHOD(group_count), METH_NOARGS, NULL},
    {0},
};
static PyType_Slot slots[] = {{Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}};
static PyType_Spec spec = {"dejafind._native.Matcher", sizeof(Matcher), 0, Py_TPFLAGS_DEFAULT, slots};

int bind_match(PyObject *module)
{
    return (matcher_type = add_type(module, &spec)) ? 0 : -1;
}
