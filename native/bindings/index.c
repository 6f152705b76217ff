/* _native.Index and _native.build_segment. */
#include "bindings.h"

#include <errno.h>
#include <stddef.h>

#include "index/build.h"
#include "index/lookup.h"

typedef struct {
    PyObject_HEAD
    content_index index;
    Py_buffer pool;
} index_object;

static PyObject *index_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords UNUSED)
{
    index_object *self = (index_object *)PyType_GenericAlloc(type, 0);
    PyObject *places;
    const char *whole_seconds = NULL;
    Py_ssize_t flagged = 0;
    bool good = self && PyArg_ParseTuple(arguments, "y*O!|y#", &self->pool, &PyList_Type, &places,
                                         &whole_seconds, &flagged) &&
                ((self->index.segments = calloc((size_t)PyList_Size(places) + 1, sizeof(segment))) || PyErr_NoMemory());
    for (Py_ssize_t i = 0; good && i < PyList_Size(places); i++) {
        size_t head, head_length, rows, rows_length, size = (size_t)self->pool.len;
        const uint8_t *data = self->pool.buf;
        good = PyArg_Parse(PyList_GetItem(places, i), "(KKKK)", &head, &head_length, &rows, &rows_length);
        if (good && (head > size || head_length > size - head || rows > size || rows_length > size - rows ||
                     !index_add(&self->index, data + head, head_length, data + rows, rows_length)))
            good = PyErr_Format(PyExc_ValueError, "a segment of the index is malformed");
        if (good)
            self->index.segments[i].whole_seconds = i < flagged && whole_seconds[i];
    }
    if (!good)
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void index_dealloc(index_object *self)
{
    free(self->index.segments);
    free(self->index.slots);
    PyBuffer_Release(&self->pool);
    free_object((PyObject *)self);
}

static bool is_for_pieces(index_object *self, size_t length)
{
    return length == self->index.pieces || PyErr_Format(PyExc_ValueError, "expected a byte for each piece");
}

static PyObject *narrow(index_object *self, PyObject *arguments)
{
    const uint8_t *candidates, *literal;
    size_t count, length;
    if (!PyArg_ParseTuple(arguments, "y#y#", &candidates, &count, &literal, &length) || !is_for_pieces(self, count))
        return NULL;
    PyObject *result = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)count);
    if (result && !index_narrow(&self->index, memcpy(PyBytes_AsString(result), candidates, count), literal, length)) {
        Py_DECREF(result);
        return PyErr_NoMemory();
    }
    return result;
}

static PyObject *weigh(index_object *self, PyObject *arguments)
{
    const uint8_t *candidates;
    size_t count, unit;
    if (!PyArg_ParseTuple(arguments, "y#n", &candidates, &count, &unit) || !is_for_pieces(self, count))
        return NULL;
    PyObject *result = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)self->index.files);
    if (result)
        index_weigh(&self->index, candidates, unit ? unit : 1, (uint8_t *)PyBytes_AsString(result));
    return result;
}

static PyObject *number(index_object *self, PyObject *arguments)
{
    const uint8_t *stamps;
    size_t length;
    if (!PyArg_ParseTuple(arguments, "y#", &stamps, &length))
        return NULL;
    size_t count = length / sizeof(stamp);
    PyObject *result = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)(count * sizeof(uint32_t)));
    if (result && !index_number(&self->index, stamps, count, (uint32_t *)PyBytes_AsString(result))) {
        Py_DECREF(result);
        return PyErr_NoMemory();
    }
    return result;
}

static PyObject *met_damage(index_object *self, PyObject *arguments UNUSED)
{
    return PyBool_FromLong(self->index.damaged);
}

static PyMethodDef index_methods[] = {
    {"narrow", METHOD(narrow), METH_VARARGS, NULL},
    {"weigh", METHOD(weigh), METH_VARARGS, NULL},
    {"number", METHOD(number), METH_VARARGS, NULL},
    {"met_damage", METHOD(met_damage), METH_NOARGS, NULL},
    {0},
};

static PyType_Spec index_spec = {
    "dejafind._native.Index", sizeof(index_object), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, index_new}, {Py_tp_dealloc, index_dealloc}, {Py_tp_methods, index_methods}, {0}},
};

/* Reads the files, asks `weigh` for the weights, and lays the segment out. */
static PyObject *build(builder *self, const char *paths, size_t paths_length, const char *stamps, size_t count,
                       const build_limits *limits, PyObject *weigh_grams)
{
    buffer taken = {0}, head = {0}, rows = {0};
    Py_BEGIN_ALLOW_THREADS
    for (const char *path = paths; path < paths + paths_length && count--; path += strlen(path) + 1) {
        stamp expected;
        memcpy(&expected, stamps, sizeof expected);
        stamps += sizeof expected;
        buffer_add_byte(&taken, !*limits->cancelled && !self->shortage && build_file(self, path, &expected, limits));
    }
    Py_END_ALLOW_THREADS
    if (self->shortage) {
        buffer_free(&taken);
        errno = self->shortage;
        return PyErr_SetFromErrno(PyExc_OSError);
    }

    PyObject *result = NULL;
    PyObject *weights = PyObject_CallFunction(weigh_grams, "n", self->pieces.length / sizeof(piece));
    const uint8_t *by_holders;
    size_t table_length;
    unsigned long_weight;
    double columns_per_bit;
    if (weights && PyArg_Parse(weights, "(y#Id)", &by_holders, &table_length, &long_weight, &columns_per_bit)) {
        bool done;
        Py_BEGIN_ALLOW_THREADS
        done = table_length && lay_out(self, by_holders, table_length, long_weight, columns_per_bit, &head, &rows);
        Py_END_ALLOW_THREADS
        result = !done ? PyErr_NoMemory()
                       : Py_BuildValue("NNNN", bytes_of(&taken), bytes_of(&head), bytes_of(&rows), bytes_of(&self->counts));
    }
    Py_XDECREF(weights);
    buffer_free(&taken);
    buffer_free(&head);
    buffer_free(&rows);
    return result;
}

static PyObject *build_segment(PyObject *module UNUSED, PyObject *arguments)
{
    const char *paths, *stamps;
    size_t paths_length, stamps_length;
    build_limits limits = {0};
    Py_buffer cancelled;
    PyObject *weigh_grams;
    if (!PyArg_ParseTuple(arguments, "y#y#(nnnn)Ow*|p", &paths, &paths_length, &stamps, &stamps_length,
                          &limits.piece_bytes, &limits.most_text, &limits.most_binary, &limits.binary_within,
                          &weigh_grams, &cancelled, &limits.takes_leases))
        return NULL;
    limits.cancelled = cancelled.buf;
    builder *self = calloc(1, sizeof *self);
    PyObject *result = !self ? PyErr_NoMemory()
                             : build(self, paths, paths_length, stamps, stamps_length / sizeof(stamp), &limits, weigh_grams);
    if (self)
        builder_free(self);
    free(self);
    PyBuffer_Release(&cancelled);
    return result;
}

static PyMethodDef functions[] = {
    {"build_segment", build_segment, METH_VARARGS, NULL},
    {0},
};

#define PIECE_WORD(field) (offsetof(piece, field) / sizeof(uint32_t))

int bind_index(PyObject *module)
{
    if (ADD_CONSTANTS(module, CONSTANT(HAS_GRAMS), CONSTANT(IS_PLAIN), CONSTANT(IS_BINARY), CONSTANT(IS_COUNTED),
                      CONSTANT(IS_LONG), CONSTANT(FILE_KINDS), {"FILTER_ROWS", ROWS},
                      {"SEGMENT_HEADER_SIZE", sizeof(segment_header)}, {"SEGMENT_COUNTS_SIZE", sizeof(stored_counts)},
                      {"PIECE_WORDS", sizeof(piece) / sizeof(uint32_t)}, {"PIECE_FILE", PIECE_WORD(file)},
                      {"PIECE_START", PIECE_WORD(start)}, {"PIECE_LINES_BEFORE", PIECE_WORD(lines_before)}) < 0)
        return -1;
    return add_type(module, &index_spec) ? PyModule_AddFunctions(module, functions) : -1;
}
