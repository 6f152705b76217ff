/* _native.Paths: a path_table over a bytes object. */
#include "bindings.h"

#include "tree/path_table.h"

typedef struct {
    PyObject_HEAD
    PyObject *owner;
    path_table table;
} Paths;

static void paths_free(Paths *self)
{
    Py_XDECREF(self->owner);
    path_table_free(&self->table);
    free_object((PyObject *)self);
}

static PyObject *paths_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords UNUSED)
{
    PyObject *owner;
    Paths *self = PyArg_ParseTuple(arguments, "S", &owner) ? (Paths *)PyType_GenericAlloc(type, 0) : NULL;
    if (!self)
        return NULL;
    self->owner = Py_NewRef(owner);
    if (path_table_init(&self->table, PyBytes_AsString(owner), (size_t)PyBytes_Size(owner)))
        return (PyObject *)self;
    Py_DECREF(self);
    return PyErr_NoMemory();
}

static PyObject *look_up(Paths *self, PyObject *arguments, __typeof__(path_table_pick) *kernel)
{
    const char *wanted;
    size_t length;
    if (!PyArg_ParseTuple(arguments, "y#", &wanted, &length))
        return NULL;
    buffer result = {0};
    kernel(&self->table, wanted, length, &result);
    return take_bytes(&result);
}

static PyObject *paths_number(Paths *self, PyObject *arguments)
{
    return look_up(self, arguments, path_table_number);
}

static PyObject *paths_pick(Paths *self, PyObject *arguments)
{
    return look_up(self, arguments, path_table_pick);
}

static PyMethodDef methods[] = {
    {"number", METHOD(paths_number), METH_VARARGS, NULL},
    {"pick", METHOD(paths_pick), METH_VARARGS, NULL},
    {0},
};
static PyType_Slot slots[] = {{Py_tp_new, paths_new}, {Py_tp_dealloc, paths_free}, {Py_tp_methods, methods}, {0}};
static PyType_Spec spec = {"dejafind._native.Paths", sizeof(Paths), 0, Py_TPFLAGS_DEFAULT, slots};

int bind_paths(PyObject *module)
{
    return add_type(module, &spec) ? 0 : -1;
}
