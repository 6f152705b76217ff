/* Loops over packed paths, each ending in NUL, so that Python can patch a remembered walk in a few places. */
#include "bindings.h"

#include <fcntl.h>

#include "pool/checksum.h"
#include "tree/system.h"

typedef struct {
    PyObject_HEAD
    PyObject *owner;
    const char *text;
    uint32_t count, mask;
    uint32_t *starts; /* count + 1 of them */
    uint32_t *slots;  /* a hash table of numbers, each plus one */
} Paths;

static uint32_t *slot_for(const Paths *self, const char *path, size_t size)
{
    for (uint64_t at = checksum(path, size);; at++) {
        uint32_t *slot = &self->slots[at & self->mask];
        if (!*slot || !strcmp(self->text + self->starts[*slot - 1], path))
            return slot;
    }
}

static void paths_free(Paths *self)
{
    Py_XDECREF(self->owner);
    free(self->starts);
    free(self->slots);
    free_object((PyObject *)self);
}

static PyObject *paths_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords UNUSED)
{
    PyObject *owner;
    Paths *self = PyArg_ParseTuple(arguments, "S", &owner) ? (Paths *)PyType_GenericAlloc(type, 0) : NULL;
    if (!self)
        return NULL;
    self->owner = Py_NewRef(owner);
    self->text = PyBytes_AsString(owner);
    size_t length = (size_t)PyBytes_Size(owner);
    for (size_t at = 0; (at += strlen(self->text + at) + 1) <= length;)
        self->count++;
    for (self->mask = 1; length < INT32_MAX && self->mask < 2 * self->count;)
        self->mask = 2 * self->mask + 1;
    self->starts = calloc((size_t)self->count + 1, sizeof *self->starts);
    self->slots = calloc((size_t)self->mask + 1, sizeof *self->slots);
    if (length >= INT32_MAX || !self->starts || !self->slots) {
        Py_DECREF(self);
        return PyErr_NoMemory();
    }
    for (uint32_t i = 0; i < self->count; i++) {
        const char *path = self->text + self->starts[i];
        size_t size = strlen(path) + 1;
        self->starts[i + 1] = self->starts[i] + (uint32_t)size;
        *slot_for(self, path, size) = i + 1;
    }
    return (PyObject *)self;
}

static PyObject *paths_number(Paths *self, PyObject *arguments)
{
    const char *wanted;
    size_t length;
    if (!PyArg_ParseTuple(arguments, "y#", &wanted, &length))
        return NULL;
    buffer result = {0};
    for (size_t at = 0, size; (size = strnlen(wanted + at, length - at) + 1) <= length - at; at += size) {
        uint32_t number = *slot_for(self, wanted + at, size);
        buffer_add(&result, &(uint32_t){number ? number - 1 : self->count}, sizeof number);
    }
    return take_bytes(&result);
}

static PyObject *paths_pick(Paths *self, PyObject *arguments)
{
    const char *numbers;
    size_t length;
    if (!PyArg_ParseTuple(arguments, "y#", &numbers, &length))
        return NULL;
    buffer result = {0};
    for (size_t at = 0; at + 4 <= length; at += 4) {
        uint32_t i;
        memcpy(&i, numbers + at, 4);
        if (i < self->count)
            buffer_add(&result, self->text + self->starts[i], self->starts[i + 1] - self->starts[i]);
    }
    return take_bytes(&result);
}

static PyObject *stamp_each(PyObject *module UNUSED, PyObject *arguments)
{
    const char *paths;
    size_t length;
    int root;
    if (!PyArg_ParseTuple(arguments, "iy#", &root, &paths, &length))
        return NULL;
    buffer result = {0};
    Py_BEGIN_ALLOW_THREADS
    for (size_t at = 0, size; (size = strnlen(paths + at, length - at) + 1) <= length - at; at += size) {
        struct statx status;
        bool failed = stat_below(root, paths + at, AT_SYMLINK_NOFOLLOW | AT_STATX_FORCE_SYNC, &status);
        stamp now = failed ? (stamp){0} : stamp_of(&status);
        buffer_add(&result, &now, sizeof now);
    }
    Py_END_ALLOW_THREADS
    return take_bytes(&result);
}

static PyMethodDef methods[] = {
    {"number", METHOD(paths_number), METH_VARARGS, NULL},
    {"pick", METHOD(paths_pick), METH_VARARGS, NULL},
    {0},
};
static PyType_Slot slots[] = {{Py_tp_new, paths_new}, {Py_tp_dealloc, paths_free}, {Py_tp_methods, methods}, {0}};
static PyType_Spec spec = {"dejafind._native.Paths", sizeof(Paths), 0, Py_TPFLAGS_DEFAULT, slots};
static PyMethodDef functions[] = {{"stamp_each", stamp_each, METH_VARARGS, NULL}, {0}};

int bind_paths(PyObject *module)
{
    return add_type(module, &spec) ? PyModule_AddFunctions(module, functions) : -1;
}
