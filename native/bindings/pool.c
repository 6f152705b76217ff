#include "bindings.h"

#include "pool/checksum.h"
#include "pool/flush.h"
#include "system/mapping.h"

/* A mapped file, or new memory. Python's mmap will not do: it is one more shared object to load, it keeps a descriptor, and it
 * cannot reach past the end of a file. */
typedef struct {
    PyObject_HEAD
    char *start;
    Py_ssize_t length;
    int writable; /* through `store` */
    bool is_file; /* if not, it is writable as a buffer */
} mapping;

static PyTypeObject *mapping_type;
static flush_method methods[MAX_FLUSH_METHODS];
static size_t method_count;

/* Fills `methods` on first use and returns their number. CPUID is slow under a hypervisor, and readers need none. */
static size_t known_methods(void)
{
    return method_count ? method_count : (method_count = flush_methods(methods));
}

static PyObject *none_or_error(int status)
{
    return status < 0 ? PyErr_SetFromErrno(PyExc_OSError) : Py_NewRef(Py_None);
}

static bool check_range(const mapping *self, Py_ssize_t offset, Py_ssize_t length)
{
    if (offset >= 0 && length >= 0 && length <= self->length - offset)
        return true;
    PyErr_SetString(PyExc_ValueError, "the range lies outside the mapping");
    return false;
}

static const flush_method *method_named(const char *name)
{
    for (size_t i = 0; i < known_methods(); i++)
        if (strcmp(methods[i].name, name) == 0)
            return &methods[i];
    PyErr_Format(PyExc_ValueError, "this CPU has no flush method '%s'", name);
    return NULL;
}

/* An object that owns what was just mapped at `start`; OSError if that is NULL. */
static PyObject *new_mapping(char *start, Py_ssize_t length, int writable, bool is_file)
{
    if (!start)
        return none_or_error(-1);
    mapping *self = PyObject_New(mapping, mapping_type);
    if (self)
        self->start = start, self->length = length, self->writable = writable, self->is_file = is_file;
    else
        unmap(start, length);
    return (PyObject *)self;
}

static PyObject *map_file(PyObject *module UNUSED, PyObject *arguments)
{
    int descriptor, writable;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(arguments, "inp", &descriptor, &length, &writable))
        return NULL;
    bool synchronous;
    PyObject *self = new_mapping(map_shared(descriptor, length, writable, &synchronous), length, writable, true);
    return self ? Py_BuildValue("NN", self, PyBool_FromLong(synchronous)) : NULL;
}

static PyObject *map_memory(PyObject *module UNUSED, PyObject *arguments)
{
    Py_ssize_t length, huge = 0;
    if (!PyArg_ParseTuple(arguments, "n|n", &length, &huge))
        return NULL;
    return new_mapping(map_private_huge(length, huge), length, true, false);
}

static void mapping_dealloc(mapping *self)
{
    unmap(self->start, self->length);
    free_object((PyObject *)self);
}

static int mapping_buffer(mapping *self, Py_buffer *view, int flags)
{
    return PyBuffer_FillInfo(view, (PyObject *)self, self->start, self->length, self->is_file, flags);
}

static PyObject *mapping_store(mapping *self, PyObject *arguments)
{
    Py_ssize_t offset;
    Py_buffer source;
    const char *name;
    if (!PyArg_ParseTuple(arguments, "ny*s", &offset, &source, &name))
        return NULL;
    const flush_method *method = check_range(self, offset, source.len) ? method_named(name) : NULL;
    if (method && !self->writable)
        PyErr_SetString(PyExc_ValueError, "the mapping is read-only");
    else if (method) /* The GIL is kept, since the writer's chunks take a millisecond at most. */
        flush_copy(method, self->start + offset, source.buf, source.len);
    PyBuffer_Release(&source);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *mapping_flush(mapping *self, PyObject *arguments)
{
    Py_ssize_t offset, length;
    const char *name;
    if (!PyArg_ParseTuple(arguments, "nns", &offset, &length, &name))
        return NULL;
    const flush_method *method = check_range(self, offset, length) ? method_named(name) : NULL;
    if (!method)
        return NULL;
    method->flush(self->start + offset, length);
    Py_RETURN_NONE;
}

static PyObject *mapping_fence(mapping *self UNUSED, PyObject *arguments UNUSED)
{
    store_fence();
    Py_RETURN_NONE;
}

static PyObject *on_pages(mapping *self, PyObject *arguments, int (*call)(char *, size_t))
{
    Py_ssize_t offset, length;
    if (!PyArg_ParseTuple(arguments, "nn", &offset, &length) || !check_range(self, offset, length))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    int status = call(self->start + offset, length);
    PyEval_RestoreThread(thread);
    return none_or_error(status);
}

static PyObject *mapping_msync(mapping *self, PyObject *arguments)
{
    return on_pages(self, arguments, sync_pages);
}

static PyObject *mapping_populate(mapping *self, PyObject *arguments)
{
    return on_pages(self, arguments, populate_pages);
}

static PyObject *start_writeback(PyObject *module UNUSED, PyObject *arguments)
{
    int descriptor;
    long long offset, length;
    if (!PyArg_ParseTuple(arguments, "iLL", &descriptor, &offset, &length))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    start_writing_pages(descriptor, offset, length);
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

static PyObject *list_flush_methods(PyObject *module UNUSED, PyObject *arguments UNUSED)
{
    PyObject *names = PyTuple_New(known_methods());
    for (size_t i = 0; names && i < method_count; i++) {
        PyObject *name = PyUnicode_FromString(methods[i].name);
        if (!name || PyTuple_SetItem(names, i, name) < 0)
            Py_CLEAR(names);
    }
    return names;
}

static PyObject *checksum_of(PyObject *module UNUSED, PyObject *source)
{
    Py_buffer view;
    if (PyObject_GetBuffer(source, &view, PyBUF_SIMPLE) < 0)
        return NULL;
    PyThreadState *thread = view.len > 1 << 18 ? PyEval_SaveThread() : NULL;
    uint64_t value = checksum(view.buf, view.len);
    if (thread)
        PyEval_RestoreThread(thread);
    PyBuffer_Release(&view);
    return PyLong_FromUnsignedLongLong(value);
}

static PyMethodDef mapping_methods[] = {
    {"store", METHOD(mapping_store), METH_VARARGS, NULL},
    {"flush", METHOD(mapping_flush), METH_VARARGS, NULL},
    {"fence", METHOD(mapping_fence), METH_NOARGS, NULL},
    {"msync", METHOD(mapping_msync), METH_VARARGS, NULL},
    {"populate", METHOD(mapping_populate), METH_VARARGS, NULL},
    {0},
};

static PyType_Spec mapping_spec = {
    .name = "dejafind._native.Mapping",
    .basicsize = sizeof(mapping),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){
        {Py_tp_dealloc, mapping_dealloc},
        {Py_bf_getbuffer, mapping_buffer},
        {Py_tp_methods, mapping_methods},
        {0},
    },
};

static PyMethodDef functions[] = {
    {"checksum", checksum_of, METH_O, NULL},
    {"flush_methods", list_flush_methods, METH_NOARGS, NULL},
    {"map_file", map_file, METH_VARARGS, NULL},
    {"map_memory", map_memory, METH_VARARGS, NULL},
    {"start_writeback", start_writeback, METH_VARARGS, NULL},
    {0},
};

int bind_pool(PyObject *module)
{
    mapping_type = add_type(module, &mapping_spec);
    return mapping_type ? PyModule_AddFunctions(module, functions) : -1;
}
