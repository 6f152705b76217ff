#include "bindings.h"

#include <structmember.h>

#include "scan/grep.h"

typedef struct {
    PyObject_HEAD
    grep_settings settings;
    PyObject *owners; /* what the settings point into */
} Grep;

typedef struct {
    PyObject_HEAD
    file_progress progress;
} FileProgress;

static PyTypeObject *progress_type;
static record_type file_row_type = RECORD_TYPE(
    "FileRow", RECORD_FIELD("place"), RECORD_FIELD("is_irregular"), RECORD_FIELD("output_end"),
    RECORD_FIELD("records_end"), RECORD_FIELD("progress"));
static record_type searched_files_type = RECORD_TYPE(
    "SearchedFiles", RECORD_FIELD("output"), RECORD_FIELD("records"), RECORD_FIELD("texts"), RECORD_FIELD("rows"),
    RECORD_FIELD("outcomes"), RECORD_FIELD("irregular"), RECORD_FIELD("files"), RECORD_FIELD("matched_files"),
    RECORD_FIELD("matched_lines"), RECORD_FIELD("matches"), RECORD_FIELD("searched"));

typedef struct {
    const char *name;
    size_t offset;
    bool is_text;
} grep_field;

#define NUMBER(name) {#name, offsetof(grep_settings, name), false}
#define TEXT(name) {#name, offsetof(grep_settings, name), true}

static const grep_field fields[] = {
    NUMBER(terminator), NUMBER(crlf), NUMBER(invert), NUMBER(per_file), NUMBER(multiline), NUMBER(sniffs_marks),
    NUMBER(limit), NUMBER(before), NUMBER(after), NUMBER(passthru), NUMBER(stop_on_nonmatch), NUMBER(writes),
    NUMBER(needs_spans), NUMBER(hides_binary), NUMBER(longest_line), NUMBER(with_path), NUMBER(line_number),
    NUMBER(column), NUMBER(byte_offset), NUMBER(only_matching), NUMBER(per_match),
    TEXT(path_start), TEXT(path_end), TEXT(line_start), TEXT(column_start), TEXT(number_end), TEXT(match_start),
    TEXT(match_end), TEXT(match_separator), TEXT(context_separator), TEXT(context_break), TEXT(line_end), {0},
};

/* A setting that is not in the dictionary stays zero or empty. An unknown one is a TypeError. */
static bool fill_settings(grep_settings *settings, PyObject *values, PyObject *conditions)
{
    PyObject *name, *value;
    for (Py_ssize_t at = 0; !PyErr_Occurred() && PyDict_Next(values, &at, &name, &value);) {
        const grep_field *one = PyUnicode_Check(name) ? fields : &(grep_field){0};
        while (one->name && PyUnicode_CompareWithASCIIString(name, one->name))
            one++;
        void *target = (char *)settings + one->offset;
        if (!one->name)
            PyErr_Format(PyExc_TypeError, "Grep has no setting %R", name);
        else if (one->is_text)
            *(slice *)target = (slice){(uint8_t *)PyBytes_AsString(value), (size_t)PyBytes_Size(value)};
        else
            *(int64_t *)target = PyLong_AsLongLong(value);
    }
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
                  fill_settings(&self->settings, values, conditions)))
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
    /* Keep the GIL for a short text, which is searched sooner than the GIL changes hands. */
    PyThreadState *thread = before - from > 4096 ? PyEval_SaveThread() : NULL;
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
    FileProgress *file;
    Py_buffer text;
    const uint8_t *name, *earlier, *hits;
    Py_ssize_t name_length, earlier_length, hits_length;
    long long terminators;
    if (!PyArg_ParseTuple(arguments, "O!y#y#y*y#L", progress_type, &file, &name, &name_length, &earlier,
                          &earlier_length, &text, &hits, &hits_length, &terminators))
        return NULL;
    grep_work work;
    bool began = grep_begin(&work, &self->settings);
    size_t count = (size_t)hits_length / sizeof(hit);
    if (!hits_fit((const hit *)hits, count, text.len))
        return finish(&work, began, &text, PyErr_Format(PyExc_IndexError, "the hits are not of this text"));
    file_progress progress = file->progress;
    work.path = (slice){name, (size_t)name_length};
    Py_BEGIN_ALLOW_THREADS
    if (began)
        grep_report(&work, &progress, (slice){earlier, (size_t)earlier_length}, slice_of(&text), (const hit *)hits, count, terminators);
    Py_END_ALLOW_THREADS
    PyObject *result = Py_BuildValue("NNN", bytes_of(&work.output), bytes_of(&work.records), bytes_of(&work.texts));
    if ((result = finish(&work, began, &text, result)))
        file->progress = progress;
    return result;
}

static PyObject *search_files(Grep *self, PyObject *arguments)
{
    Py_buffer data;
    PyObject *table, *names;
    long long on_nul;
    int every_file;
    const char *ranges = "";
    size_t ranges_length = 0, place = 0;
    if (!PyArg_ParseTuple(arguments, "y*SSLp|y#n", &data, &table, &names, &on_nul, &every_file, &ranges, &ranges_length, &place))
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
        grep_files(&work, data.buf, parts, count, paths, ranges_from(ranges, ranges_length, place), place, on_nul, every_file,
                   outcomes.data, &totals);
        outcomes.length = count;
    }
    Py_END_ALLOW_THREADS
    PyObject *result = NEW_RECORD(searched_files_type, "NNNNNLLLLLL", bytes_of(&work.output), bytes_of(&work.records),
                                  bytes_of(&work.texts), bytes_of(&work.rows), take_bytes(&outcomes), totals.irregular,
                                  totals.files, totals.matched_files, totals.matched_lines, totals.matches, totals.searched);
    return finish(&work, began, &data, result);
}

static PyObject *progress_object(file_progress progress)
{
    FileProgress *self = (FileProgress *)PyType_GenericAlloc(progress_type, 0);
    if (self)
        self->progress = progress;
    return (PyObject *)self;
}

/* The optional argument is what __reduce__ gave. */
static PyObject *progress_new(PyTypeObject *type UNUSED, PyObject *arguments, PyObject *keywords UNUSED)
{
    file_progress progress = START_OF_FILE;
    const char *pickled = "";
    Py_ssize_t length = 0;
    if (!PyArg_ParseTuple(arguments, "|y#", &pickled, &length))
        return NULL;
    memcpy(&progress, pickled, Py_MIN((size_t)length, sizeof progress));
    return progress_object(progress);
}

static PyObject *progress_reduce(FileProgress *self, PyObject *arguments UNUSED)
{
    return Py_BuildValue("O(y#)", progress_type, &self->progress, (Py_ssize_t)sizeof self->progress);
}

static PyObject *was_abandoned(FileProgress *self, void *closure UNUSED)
{
    return PyBool_FromLong(self->progress.binary_offset >= 0 && self->progress.on_nul & NUL_QUITS);
}

static PyObject *file_rows(PyObject *module UNUSED, PyObject *arguments)
{
    const char *rows;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(arguments, "y#", &rows, &length))
        return NULL;
    Py_ssize_t count = length / (Py_ssize_t)sizeof(file_row);
    PyObject *list = PyList_New(count);
    for (Py_ssize_t i = 0; list && i < count; i++) {
        file_row row;
        memcpy(&row, rows + (size_t)i * sizeof row, sizeof row);
        PyObject *item = NEW_RECORD(file_row_type, "LLLLN", row.index, row.is_irregular, row.output_end,
                                    row.records_end, progress_object(row.progress));
        if (!item || PyList_SetItem(list, i, item) < 0)
            Py_CLEAR(list);
    }
    return list;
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

#define MEMBER(name) {#name, T_LONGLONG, offsetof(FileProgress, progress.name), 0, NULL}
static PyMemberDef progress_members[] = {
    MEMBER(offset), MEMBER(line), MEMBER(after_left), MEMBER(hits), MEMBER(matched_lines), MEMBER(matches),
    MEMBER(searched), MEMBER(binary_offset), MEMBER(on_nul), MEMBER(stopped), {0},
};
static PyMethodDef progress_methods[] = {{"__reduce__", METHOD(progress_reduce), METH_NOARGS, NULL}, {0}};
static PyGetSetDef progress_properties[] = {{.name = "was_abandoned", .get = (getter)was_abandoned}, {0}};
static PyType_Slot progress_slots[] = {
    {Py_tp_new, progress_new}, {Py_tp_dealloc, free_object}, {Py_tp_members, progress_members},
    {Py_tp_methods, progress_methods}, {Py_tp_getset, progress_properties}, {0},
};
static PyType_Spec progress_spec = {"dejafind._native.FileProgress", sizeof(FileProgress), 0, Py_TPFLAGS_DEFAULT, progress_slots};

static PyMethodDef functions[] = {
    {"file_rows", file_rows, METH_VARARGS, NULL},
    {"start_of_last_lines", start_of_last_lines, METH_VARARGS, NULL},
    {0},
};

int bind_grep(PyObject *module)
{
    if (!add_type(module, &spec) || !(progress_type = add_type(module, &progress_spec)))
        return -1;
    if (PyModule_AddFunctions(module, functions) < 0)
        return -1;
    return ADD_CONSTANTS(
        module, CONSTANT(WRITES_NOTHING), CONSTANT(WRITES_TEXT), CONSTANT(WRITES_JSON), CONSTANT(WRITES_RECORDS),
        CONSTANT(NUL_QUITS), CONSTANT(NUL_HIDES), CONSTANT(NUL_SOUGHT_IN_LINES), CONSTANT(WINDOW),
        CONSTANT(UNKNOWN), CONSTANT(NO_MATCH), CONSTANT(MATCHED),
        {"HIT_WORDS", sizeof(hit) / 8}, {"HIT_START", offsetof(hit, start) / 8}, {"HIT_END", offsetof(hit, end) / 8},
        {"HIT_LINE", offsetof(hit, line) / 8}, {"HIT_LINES", offsetof(hit, lines) / 8},
        {"RECORD_WORDS", sizeof(record) / 8}, {"RECORD_POSITION", offsetof(record, position) / 8},
        {"RECORD_IS_MATCH", offsetof(record, is_match) / 8}, {"RECORD_NUMBER", offsetof(record, number) / 8},
        {"RECORD_OFFSET", offsetof(record, offset) / 8}, {"RECORD_TEXT_END", offsetof(record, text_end) / 8});
}
