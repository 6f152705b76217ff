#include "bindings.h"

#include "blocks/guarded_mapping.h"
#include "blocks/prefilter.h"
#include "match/stages.h"
#include "system/mapping.h"

typedef struct {
    PyObject_HEAD
    guarded_mapping mapping;
} mapped_text;

static PyTypeObject *mapped_text_type;

/* The GIL keeps the calls that change the guards from overlapping. */
static PyObject *map_text(PyObject *module UNUSED, PyObject *arguments)
{
    int descriptor;
    guarded_mapping mapping;
    if (!PyArg_ParseTuple(arguments, "i", &descriptor))
        return NULL;
    if (!map_guarded(&mapping, descriptor))
        Py_RETURN_NONE;
    mapped_text *self = PyObject_New(mapped_text, mapped_text_type);
    if (self) {
        self->mapping = mapping;
    } else {
        end_guard(&mapping);
        unmap((char *)mapping.start, mapping.length);
    }
    return (PyObject *)self;
}

static void mapped_text_dealloc(mapped_text *self)
{
    guarded_mapping mapping = self->mapping;
    end_guard(&mapping);
    free_object((PyObject *)self);
    Py_BEGIN_ALLOW_THREADS
    unmap((char *)mapping.start, mapping.length);
    Py_END_ALLOW_THREADS
}

static int mapped_text_buffer(mapped_text *self, Py_buffer *view, int flags)
{
    return PyBuffer_FillInfo(view, (PyObject *)self, self->mapping.start, (Py_ssize_t)self->mapping.length, true, flags);
}

static PyObject *mapped_text_is_intact(mapped_text *self, PyObject *arguments UNUSED)
{
    return PyBool_FromLong(is_intact(&self->mapping));
}

static PyObject *mapped_text_has_lost_text(mapped_text *self, PyObject *arguments UNUSED)
{
    return PyBool_FromLong(has_lost_text(&self->mapping));
}

static PyObject *mapped_text_advise(mapped_text *self, PyObject *arguments)
{
    int advice;
    size_t from, to;
    if (!PyArg_ParseTuple(arguments, "inn", &advice, &from, &to))
        return NULL;
    from -= from % (size_t)getpagesize();
    if (from <= to && to <= self->mapping.length) {
        Py_BEGIN_ALLOW_THREADS
        madvise(self->mapping.start + from, to - from, advice);
        Py_END_ALLOW_THREADS
    }
    Py_RETURN_NONE;
}

static PyObject *candidate_ranges(PyObject *module UNUSED, PyObject *arguments)
{
    PyObject *given, *result = NULL;
    Py_buffer text;
    size_t from, to;
    range_rules rules;
    int counts_lines;
    if (!PyArg_ParseTuple(arguments, "Oy*nnnnnnp", &given, &text, &from, &to, &rules.block_size, &rules.head,
                          &rules.before, &rules.after, &counts_lines))
        return NULL;
    rules.counts_lines = counts_lines;
    const matcher *pattern = matcher_of(given);
    rules.terminator = pattern ? pattern->terminator : 0;
    match_state *state = pattern ? match_state_new(pattern) : NULL;
    if (state && from <= to && to <= (size_t)text.len && rules.block_size) {
        buffer ranges = {0};
        bool is_plain;
        Py_BEGIN_ALLOW_THREADS
        is_plain = find_candidate_ranges(state, &rules, text.buf, (size_t)text.len, from, to, &ranges);
        Py_END_ALLOW_THREADS
        result = is_plain ? take_bytes(&ranges) : Py_NewRef(Py_None);
    } else if (pattern) {
        result = state ? Py_NewRef(Py_None) : PyErr_NoMemory();
    }
    if (state)
        match_state_free(state);
    PyBuffer_Release(&text);
    return result;
}

static PyMethodDef mapped_text_methods[] = {
    {"advise", METHOD(mapped_text_advise), METH_VARARGS, NULL},
    {"is_intact", METHOD(mapped_text_is_intact), METH_NOARGS, NULL},
    {"has_lost_text", METHOD(mapped_text_has_lost_text), METH_NOARGS, NULL},
    {0},
};

static PyType_Spec mapped_text_spec = {
    .name = "dejafind._native.MappedText",
    .basicsize = sizeof(mapped_text),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){
        {Py_tp_dealloc, mapped_text_dealloc},
        {Py_bf_getbuffer, mapped_text_buffer},
        {Py_tp_methods, mapped_text_methods},
        {0},
    },
};

static PyMethodDef functions[] = {
    {"map_text", map_text, METH_VARARGS, NULL},
    {"candidate_ranges", candidate_ranges, METH_VARARGS, NULL},
    {0},
};

int bind_mapped_text(PyObject *module)
{
    mapped_text_type = add_type(module, &mapped_text_spec);
    return mapped_text_type ? PyModule_AddFunctions(module, functions) : -1;
}
