#include "bindings.h"

#include <errno.h>
#include <fcntl.h>

#include "scan/grep.h"
#include "statx.h"

typedef struct {
    PyObject_HEAD
    grep_settings settings;
    PyObject *owners; /* what the settings point into */
} Grep;

typedef struct {
    const char *name;
    size_t offset;
} field;

#define FIELD(name) {#name, offsetof(grep_settings, name)}

static const field numbers[] = {
    FIELD(terminator), FIELD(crlf), FIELD(invert), FIELD(per_file), FIELD(multiline), FIELD(sniffs_marks),
    FIELD(limit), FIELD(before), FIELD(after), FIELD(passthru), FIELD(stop_on_nonmatch), FIELD(writes),
    FIELD(needs_spans), FIELD(hides_binary), FIELD(longest_line), FIELD(with_path), FIELD(line_number),
    FIELD(column), FIELD(byte_offset), FIELD(only_matching), FIELD(per_match), {0},
};
static const field texts[] = {
    FIELD(path_start), FIELD(path_end), FIELD(line_start), FIELD(column_start),
    FIELD(number_end), FIELD(match_start), FIELD(match_end), FIELD(match_separator),
    FIELD(context_separator), FIELD(context_break), FIELD(line_end), {0},
};

/* A setting that is not in the dictionary stays zero or empty. */
static bool read_settings(grep_settings *settings, PyObject *values, PyObject *conditions)
{
    PyObject *value;
    for (const field *one = numbers; one->name && !PyErr_Occurred(); one++)
        if ((value = PyDict_GetItemString(values, one->name)))
            *(int64_t *)((char *)settings + one->offset) = PyLong_AsLongLong(value);
    for (const field *one = texts; one->name && !PyErr_Occurred(); one++)
        if ((value = PyDict_GetItemString(values, one->name)))
            *(slice *)((char *)settings + one->offset) = (slice){(uint8_t *)PyBytes_AsString(value), (size_t)PyBytes_Size(value)};
    settings->condition_count = (size_t)PyTuple_Size(conditions);
    if (!(settings->conditions = calloc(settings->condition_count + 1, sizeof(condition))))
        PyErr_NoMemory();
    for (size_t i = 0; i < settings->condition_count && !PyErr_Occurred(); i++) {
        int wanted;
        if (PyArg_ParseTuple(PyTuple_GetItem(conditions, (Py_ssize_t)i), "Op", &value, &wanted))
            settings->conditions[i] = (condition){matcher_of(value), wanted};
    }
    return !PyErr_Occurred();
}

static PyObject *grep_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords UNUSED)
{
    PyObject *selecting, *shown, *conditions, *values;
    if (!PyArg_ParseTuple(arguments, "OOO!O!", &selecting, &shown, &PyTuple_Type, &conditions, &PyDict_Type, &values))
        return NULL;
    Grep *self = (Grep *)PyType_GenericAlloc(type, 0);
    if (self && !((self->owners = Py_BuildValue("ON", arguments, PyDict_Values(values))) &&
                  (self->settings.selecting = matcher_of(selecting)) && (self->settings.shown = matcher_of(shown)) &&
                  read_settings(&self->settings, values, conditions)))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void grep_dealloc(Grep *self)
{
    free(self->settings.conditions);
    Py_XDECREF(self->owners);
    free_object((PyObject *)self);
}

static slice slice_of(const Py_buffer *view)
{
    return (slice){view->buf, (size_t)view->len};
}

/* Ends a call: releases the text and the work, and turns a failure of the work into an exception. */
static PyObject *finish(grep_work *work, bool began, Py_buffer *text, PyObject *result)
{
    if (result && (!began || work->failure || work->hits.failed || work->spans.failed)) {
        Py_CLEAR(result);
        work->failure ? PyErr_SetString(PyExc_ValueError, work->failure) : (void)PyErr_NoMemory();
    }
    grep_end(work);
    PyBuffer_Release(text);
    return result;
}

static PyObject *written(const grep_work *work)
{
    return Py_BuildValue("NNN", bytes_of(&work->output), bytes_of(&work->records), bytes_of(&work->texts));
}

static PyObject *select_lines(Grep *self, PyObject *arguments)
{
    Py_buffer text;
    int more_follows;
    if (!PyArg_ParseTuple(arguments, "y*p", &text, &more_follows))
        return NULL;
    grep_work work;
    long long terminators = 0;
    bool began = grep_begin(&work, &self->settings);
    Py_BEGIN_ALLOW_THREADS
    if (began)
        terminators = grep_select(&work, slice_of(&text), more_follows);
    Py_END_ALLOW_THREADS
    return finish(&work, began, &text, Py_BuildValue("NL", bytes_of(&work.hits), terminators));
}

static PyObject *holds(Grep *self, PyObject *arguments)
{
    Py_buffer text;
    Py_ssize_t number;
    if (!PyArg_ParseTuple(arguments, "ny*", &number, &text))
        return NULL;
    grep_work work;
    bool began = grep_begin(&work, &self->settings), found;
    Py_BEGIN_ALLOW_THREADS
    found = began && (size_t)number < self->settings.condition_count && grep_holds(&work, (size_t)number, slice_of(&text));
    Py_END_ALLOW_THREADS
    return finish(&work, began, &text, PyBool_FromLong(found));
}

static PyObject *spans(Grep *self, PyObject *arguments)
{
    Py_buffer text;
    Py_ssize_t from, before, groups, most;
    if (!PyArg_ParseTuple(arguments, "y*nnnn", &text, &from, &before, &groups, &most))
        return NULL;
    grep_work work;
    bool began = grep_begin(&work, &self->settings);
    PyThreadState *thread = before - from > 4096 ? PyEval_SaveThread() : NULL; /* a line takes less than a handover */
    if (began)
        grep_spans(&work, slice_of(&text), (size_t)from, (size_t)before, (size_t)Py_MAX(groups, 0), (size_t)most);
    if (thread)
        PyEval_RestoreThread(thread);
    return finish(&work, began, &text, bytes_of(&work.spans));
}

static bool hits_fit(const hit *hits, size_t count, int64_t length)
{
    for (int64_t at = 0; count--; at = hits++->end)
        if (hits->start < at || hits->end < hits->start || hits->end > length)
            return false;
    return true;
}

static PyObject *report(Grep *self, PyObject *arguments)
{
    Py_buffer text;
    const uint8_t *state, *name, *earlier, *hits;
    Py_ssize_t state_length, name_length, earlier_length, hits_length;
    long long terminators;
    if (!PyArg_ParseTuple(arguments, "y#y#y#y*y#L", &state, &state_length, &name, &name_length, &earlier,
                          &earlier_length, &text, &hits, &hits_length, &terminators))
        return NULL;
    grep_work work;
    bool began = grep_begin(&work, &self->settings);
    size_t count = (size_t)hits_length / sizeof(hit);
    if (state_length != sizeof(tally) || !hits_fit((const hit *)hits, count, text.len))
        return finish(&work, began, &text, PyErr_Format(PyExc_IndexError, "the tally or the hits are not of this text"));
    tally file;
    memcpy(&file, state, sizeof file);
    work.path = (slice){name, (size_t)name_length};
    Py_BEGIN_ALLOW_THREADS
    if (began)
        grep_report(&work, &file, (slice){earlier, (size_t)earlier_length}, slice_of(&text), (const hit *)hits, count, terminators);
    Py_END_ALLOW_THREADS
    return finish(&work, began, &text, Py_BuildValue("Ny#", written(&work), &file, state_length));
}

static PyObject *search_files(Grep *self, PyObject *arguments)
{
    Py_buffer data;
    PyObject *table, *names;
    long long on_nul;
    int every_file;
    if (!PyArg_ParseTuple(arguments, "y*SSLp", &data, &table, &names, &on_nul, &every_file))
        return NULL;
    const part *parts = (const part *)PyBytes_AsString(table);
    const char *paths = PyBytes_AsString(names);
    size_t count = (size_t)PyBytes_Size(table) / sizeof(part);
    grep_work work;
    buffer outcomes = {0};
    grep_totals totals = {0};
    bool began = grep_begin(&work, &self->settings);
    for (const part *one = parts; one < parts + count; one++)
        if (one->start < 0 || one->length < 0 || one->length > data.len - one->start || one->name < 0 || one->name > PyBytes_Size(names))
            return finish(&work, began, &data, PyErr_Format(PyExc_IndexError, "a part lies outside its block"));
    Py_BEGIN_ALLOW_THREADS
    if (began && buffer_reserve(&outcomes, count)) {
        grep_files(&work, data.buf, parts, count, paths, on_nul, every_file, outcomes.data, &totals);
        outcomes.length = count;
    }
    Py_END_ALLOW_THREADS
    PyObject *result = Py_BuildValue("NNNy#", written(&work), bytes_of(&work.rows), bytes_of(&outcomes), &totals, (Py_ssize_t)sizeof totals);
    buffer_free(&outcomes);
    return finish(&work, began, &data, result);
}

static PyObject *start_of_last_lines(PyObject *module UNUSED, PyObject *arguments)
{
    Py_buffer text;
    uint8_t terminator;
    long long wanted;
    if (!PyArg_ParseTuple(arguments, "y*bL", &text, &terminator, &wanted))
        return NULL;
    size_t start = last_lines(text.buf, 0, (size_t)text.len, terminator, &(int64_t){wanted});
    PyBuffer_Release(&text);
    return PyLong_FromSize_t(start);
}

static PyObject *birth_time(PyObject *module UNUSED, PyObject *arguments)
{
    const char *path;
    struct statx status;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    errno = ENOTSUP; /* stands if the file system keeps no such time */
    if (statx(AT_FDCWD, path, 0, STATX_BTIME, &status) < 0 || !(status.stx_mask & STATX_BTIME))
        return PyErr_SetFromErrno(PyExc_OSError);
    return Py_BuildValue("LI", status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

static PyMethodDef methods[] = {
    {"select", METHOD(select_lines), METH_VARARGS, NULL},
    {"holds", METHOD(holds), METH_VARARGS, NULL},
    {"spans", METHOD(spans), METH_VARARGS, NULL},
    {"report", METHOD(report), METH_VARARGS, NULL},
    {"search_files", METHOD(search_files), METH_VARARGS, NULL},
    {0},
};
static PyType_Slot slots[] = {{Py_tp_new, grep_new}, {Py_tp_dealloc, grep_dealloc}, {Py_tp_methods, methods}, {0}};
static PyType_Spec spec = {"dejafind._native.Grep", sizeof(Grep), 0, Py_TPFLAGS_DEFAULT, slots};
static PyMethodDef functions[] = {
    {"start_of_last_lines", start_of_last_lines, METH_VARARGS, NULL},
    {"birth_time", birth_time, METH_VARARGS, NULL},
    {0},
};

int bind_grep(PyObject *module)
{
    return add_type(module, &spec) ? PyModule_AddFunctions(module, functions) : -1;
}
