/* _native.Index and _native.build_segment. */
#include "bindings.h"

#include <errno.h>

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
    if (good && !index_open(&self->index))
        good = errno == ENOMEM ? PyErr_NoMemory() : PyErr_Format(PyExc_ValueError, "a segment of the index is malformed");
    if (!good)
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void index_dealloc(index_object *self)
{
    index_close(&self->index);
    PyBuffer_Release(&self->pool);
    free_object((PyObject *)self);
}

/* The words of a set of pieces; NULL with ValueError if it is not one of this index. */
static const uint64_t *set_in(index_object *self, PyObject *set)
{
    if ((size_t)PyBytes_Size(set) == self->index.words * 8)
        return (const uint64_t *)PyBytes_AsString(set);
    PyErr_SetString(PyExc_ValueError, "expected a bit for each piece");
    return NULL;
}

static PyObject *empty_set(index_object *self, uint64_t **words)
{
    PyObject *set = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)self->index.words * 8);
    *words = set ? memset(PyBytes_AsString(set), 0, self->index.words * 8) : NULL;
    return set;
}

static PyObject *all_pieces(index_object *self, PyObject *arguments UNUSED)
{
    return PyBytes_FromStringAndSize((const char *)self->index.all, (Py_ssize_t)self->index.words * 8);
}

static PyObject *narrow(index_object *self, PyObject *arguments)
{
    PyObject *set, *strings, *result = NULL;
    const uint64_t *candidates;
    if (!PyArg_ParseTuple(arguments, "SO!", &set, &PyTuple_Type, &strings) || !(candidates = set_in(self, set)))
        return NULL;
    size_t count = (size_t)PyTuple_Size(strings);
    index_literal *literals = calloc(count + 1, sizeof *literals);
    bool good = literals || PyErr_NoMemory();
    for (size_t i = 0; good && i < count; i++)
        good = PyArg_Parse(PyTuple_GetItem(strings, (Py_ssize_t)i), "y#", &literals[i].data, &literals[i].length);
    uint64_t *passed;
    if (good && (result = empty_set(self, &passed))) {
        Py_BEGIN_ALLOW_THREADS
        good = index_narrow(&self->index, candidates, literals, count, passed);
        Py_END_ALLOW_THREADS
        if (!good) {
            Py_CLEAR(result);
            PyErr_NoMemory();
        }
    }
    free(literals);
    return result;
}

static PyObject *files_of(index_object *self, PyObject *arguments)
{
    PyObject *set;
    const uint64_t *pieces;
    if (!PyArg_ParseTuple(arguments, "S", &set) || !(pieces = set_in(self, set)))
        return NULL;
    buffer numbers = {0};
    index_files_of(&self->index, pieces, &numbers);
    return take_bytes(&numbers);
}

static PyObject *pieces_of(index_object *self, PyObject *arguments)
{
    PyObject *numbers, *result;
    uint64_t *pieces;
    if (!PyArg_ParseTuple(arguments, "S", &numbers) || !(result = empty_set(self, &pieces)))
        return NULL;
    index_pieces_of(&self->index, (const uint32_t *)PyBytes_AsString(numbers), (size_t)PyBytes_Size(numbers) / 4, pieces);
    return result;
}

static PyObject *ranges(index_object *self, PyObject *arguments)
{
    PyObject *set, *numbers;
    const uint64_t *pieces;
    const uint8_t *wanted;
    size_t count;
    if (!PyArg_ParseTuple(arguments, "SSy#", &set, &numbers, &wanted, &count) || !(pieces = set_in(self, set)))
        return NULL;
    buffer packed = {0};
    count = Py_MIN(count, (size_t)PyBytes_Size(numbers) / 4);
    index_ranges(&self->index, pieces, (const uint32_t *)PyBytes_AsString(numbers), wanted, count, &packed);
    return take_bytes(&packed);
}

static PyObject *prepare(index_object *self, PyObject *arguments UNUSED)
{
    bool done;
    Py_BEGIN_ALLOW_THREADS
    done = index_prepare(&self->index);
    Py_END_ALLOW_THREADS
    return done ? Py_NewRef(Py_None) : PyErr_NoMemory();
}

static PyObject *bytes_held(index_object *self, PyObject *arguments UNUSED)
{
    return PyLong_FromSize_t(index_bytes_held(&self->index));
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
    {"all_pieces", METHOD(all_pieces), METH_NOARGS, NULL},
    {"narrow", METHOD(narrow), METH_VARARGS, NULL},
    {"files_of", METHOD(files_of), METH_VARARGS, NULL},
    {"pieces_of", METHOD(pieces_of), METH_VARARGS, NULL},
    {"ranges", METHOD(ranges), METH_VARARGS, NULL},
    {"prepare", METHOD(prepare), METH_NOARGS, NULL},
    {"bytes_held", METHOD(bytes_held), METH_NOARGS, NULL},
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
                       const build_limits *limits, const uint8_t *counts_only, PyObject *weigh_grams)
{
    buffer taken = {0}, head = {0}, rows = {0};
    Py_BEGIN_ALLOW_THREADS
    for (const char *path = paths; path < paths + paths_length && count--; path += strlen(path) + 1) {
        stamp expected;
        memcpy(&expected, stamps, sizeof expected);
        stamps += sizeof expected;
        build_limits own = *limits;
        own.most_text *= !*counts_only++;
        buffer_add_byte(&taken, !*limits->cancelled && !self->shortage && build_file(self, path, &expected, &own));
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
    const uint8_t *counts_only;
    size_t paths_length, stamps_length, count;
    build_limits limits = {0};
    Py_buffer cancelled;
    PyObject *weigh_grams;
    if (!PyArg_ParseTuple(arguments, "y#y#y#(nnnn)Ow*|p", &paths, &paths_length, &stamps, &stamps_length,
                          &counts_only, &count,
                          &limits.piece_bytes, &limits.most_text, &limits.most_binary, &limits.binary_within,
                          &weigh_grams, &cancelled, &limits.takes_leases))
        return NULL;
    limits.cancelled = cancelled.buf;
    builder *self = calloc(1, sizeof *self);
    count = Py_MIN(count, stamps_length / sizeof(stamp));
    PyObject *result =
        !self ? PyErr_NoMemory() : build(self, paths, paths_length, stamps, count, &limits, counts_only, weigh_grams);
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

int bind_index(PyObject *module)
{
    if (ADD_CONSTANTS(module, CONSTANT(HAS_GRAMS), CONSTANT(IS_PLAIN), CONSTANT(IS_BINARY), CONSTANT(IS_COUNTED),
                      CONSTANT(FILE_KINDS), {"FILTER_ROWS", ROWS},
                      {"SEGMENT_HEADER_SIZE", sizeof(segment_header)}, {"SEGMENT_COUNTS_SIZE", sizeof(stored_counts)},
                      {"LINE_RANGE_WORDS", sizeof(line_range) / sizeof(uint32_t)}) < 0)
        return -1;
    return add_type(module, &index_spec) ? PyModule_AddFunctions(module, functions) : -1;
}
