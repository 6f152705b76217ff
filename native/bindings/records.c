/* Makes values from grep's records, for the Python functions: a tuple for each line, or columns. */
#include "grep.h"

#include "match/characters.h"
#include "scan/columns.h"

enum { LONG_LINE = 1 << 12 }; /* a shorter one is searched in less time than it takes to hand over the GIL */

/* Points `list` into the three bytes of `output`. False with an exception unless they fit together. */
static bool take_records(PyObject *output, record_list *list)
{
    PyObject *rows, *texts, *spans;
    if (!PyArg_Parse(output, "(SSS)", &rows, &texts, &spans))
        return false;
    record_list given = {(const record *)PyBytes_AsString(rows), (size_t)PyBytes_Size(rows) / sizeof(record),
                         (const uint8_t *)PyBytes_AsString(texts), (const span *)PyBytes_AsString(spans)};
    int64_t text_end = 0, spans_end = 0;
    bool fits = PyTuple_Check(output);
    for (const record *row = given.rows; row < given.rows + given.count; row++) {
        fits &= row->text_end >= text_end && row->spans_end >= spans_end;
        text_end = row->text_end, spans_end = row->spans_end;
    }
    if (!fits || text_end > PyBytes_Size(texts) || (size_t)spans_end > (size_t)PyBytes_Size(spans) / sizeof(span))
        return PyErr_Format(PyExc_IndexError, "the records lie outside their texts or spans");
    *list = given;
    return true;
}

/* Counts a text's characters as surrogateescape decodes them. It is quick if the places come in order. */
typedef struct {
    slice text;
    bool has_wide; /* characters of several bytes */
    size_t at, characters;
} character_counter;

/* A place inside a character counts as its start, and one past the text as its end. */
static PyObject *characters_before(character_counter *counter, size_t place)
{
    slice text = counter->text;
    place = MIN(place, text.length);
    if (!counter->has_wide)
        return PyLong_FromSize_t(place);
    if (place < counter->at)
        counter->at = counter->characters = 0;
    for (size_t next; counter->at < place && (next = counter->at + decode(text.data, text.length, counter->at).width) <= place;)
        counter->at = next, counter->characters++;
    return PyLong_FromSize_t(counter->characters);
}

/* A pair of places in characters for `count` spans that lie `stride` apart; (-1, -1) for one that is unset. */
static PyObject *pairs_of(character_counter counter, const span *spans, size_t count, size_t stride)
{
    PyObject *pairs = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; pairs && i < count; i++, spans += stride) {
        bool is_set = spans->end != SIZE_MAX;
        PyObject *start = is_set ? characters_before(&counter, spans->start) : PyLong_FromLong(-1);
        PyObject *end = is_set ? characters_before(&counter, spans->end) : PyLong_FromLong(-1);
        PyObject *pair = start && end ? PyTuple_Pack(2, start, end) : NULL;
        Py_XDECREF(start);
        Py_XDECREF(end);
        if (!pair || PyTuple_SetItem(pairs, (Py_ssize_t)i, pair) < 0)
            Py_CLEAR(pairs);
    }
    return pairs;
}

static PyObject *first_groups(PyObject *module UNUSED, PyObject *arguments)
{
    PyObject *given;
    slice subject;
    Py_ssize_t kept, groups;
    if (!PyArg_ParseTuple(arguments, "Oy#nn", &given, &subject.data, &subject.length, &kept, &groups) || !matcher_of(given))
        return NULL;
    size_t count = 1 + (size_t)MAX(groups, 0);
    match_state *state = match_state_new(matcher_of(given));
    span *spans = calloc(count, sizeof *spans);
    PyObject *result = NULL;
    if (state && spans) {
        PyThreadState *thread = subject.length > LONG_LINE ? PyEval_SaveThread() : NULL;
        match_result found = match_next(state, subject.data, subject.length, 0, spans);
        for (size_t group = 0; group < count; group++)
            if (found != MATCH_FOUND || (group && !match_group(state, group, &spans[group])))
                spans[group].end = SIZE_MAX;
        if (thread)
            PyEval_RestoreThread(thread);
        slice line = part_of(subject, 0, MIN((size_t)kept, subject.length));
        result = found == MATCH_GAVE_UP ? PyErr_Format(PyExc_ValueError, "%s", match_failure(state))
                                        : pairs_of((character_counter){.text = line, .has_wide = !is_ascii(line)}, spans, count, 1);
    } else {
        PyErr_NoMemory();
    }
    free(spans);
    match_state_free(state);
    return result;
}

enum { FIELDS = 7, KNOWN_SPANS = 1024 };

typedef struct {
    span place;
    PyObject *pairs;
} known_span;

typedef struct {
    PyObject_HEAD
    PyObject *kind, *attributes; /* the type to make, and what gives each its __dict__ */
    Py_ssize_t groups;
    PyObject *output, *path;
    record_list list;
    size_t row;
    newfunc new_tuple;
    PyObject *arguments, *nothing; /* for `new_tuple`, which are used again for each line; and () */
    known_span known[KNOWN_SPANS];
} LineReader;

static PyObject *reader_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords UNUSED)
{
    PyObject *kind, *attributes;
    Py_ssize_t groups;
    if (!PyArg_ParseTuple(arguments, "O!On", &PyType_Type, &kind, &attributes, &groups))
        return NULL;
    bool is_pair = PyTuple_Check(attributes) && PyTuple_Size(attributes) == 2;
    if (!PyType_IsSubtype((PyTypeObject *)kind, &PyTuple_Type) || groups < 0 || !(groups || is_pair || attributes == Py_None))
        return PyErr_Format(PyExc_TypeError, "expected a kind of tuple, its attributes, and a number of groups");
    LineReader *self = (LineReader *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->kind = Py_NewRef(kind), self->attributes = Py_NewRef(attributes), self->groups = groups;
    self->new_tuple = (newfunc)PyType_GetSlot(&PyTuple_Type, Py_tp_new);
    if (!(self->nothing = PyTuple_New(0)) || !(self->arguments = Py_BuildValue("(N)", PyTuple_New(FIELDS))))
        return Py_DECREF(self), NULL;
    /* Nothing else may get hold of a tuple that changes. */
    PyObject_GC_UnTrack(self->arguments);
    PyObject_GC_UnTrack(PyTuple_GetItem(self->arguments, 0));
    return (PyObject *)self;
}

static void reader_dealloc(LineReader *self)
{
    Py_XDECREF(self->kind);
    Py_XDECREF(self->attributes);
    Py_XDECREF(self->output);
    Py_XDECREF(self->path);
    Py_XDECREF(self->arguments);
    Py_XDECREF(self->nothing);
    for (size_t i = 0; i < KNOWN_SPANS; i++)
        Py_XDECREF(self->known[i].pairs);
    free_object((PyObject *)self);
}

static PyObject *reader_load(LineReader *self, PyObject *output)
{
    if (!take_records(output, &self->list))
        return NULL;
    PyObject *before = self->output;
    self->output = Py_NewRef(output), self->row = 0;
    Py_XDECREF(before);
    return Py_NewRef((PyObject *)self);
}

/* tuple.__new__(kind, fields), which takes over the fields. Any may be NULL from a failed call. */
static PyObject *instance_of(LineReader *self, PyObject *const *fields)
{
    PyObject *row = PyTuple_GetItem(self->arguments, 0);
    bool is_whole = true;
    for (Py_ssize_t i = 0; i < FIELDS; i++)
        is_whole &= fields[i] && PyTuple_SetItem(row, i, fields[i]) == 0;
    return is_whole ? self->new_tuple((PyTypeObject *)self->kind, self->arguments, NULL) : NULL;
}

/* The `spans` of a line. Most have one match, at one of few places, so such tuples are shared. */
static PyObject *spans_of(LineReader *self, character_counter counter, const span *spans, size_t count, size_t stride)
{
    if (count != 1 || counter.has_wide || spans->end > counter.text.length)
        return pairs_of(counter, spans, count, stride);
    known_span *known = &self->known[(spans->start * 61 + spans->end) % KNOWN_SPANS];
    if (!known->pairs || known->place.start != spans->start || known->place.end != spans->end) {
        Py_XDECREF(known->pairs);
        *known = (known_span){*spans, pairs_of(counter, spans, 1, stride)};
    }
    return Py_XNewRef(known->pairs);
}

static PyObject *line_at(LineReader *self, size_t number)
{
    const record *row = &self->list.rows[number];
    slice whole = record_text(self->list, number), body = part_of(whole, 0, without_line_end(whole));
    PyObject *line = PyUnicode_DecodeUTF8((const char *)body.data, (Py_ssize_t)body.length, "surrogateescape");
    if (!line)
        return NULL;
    character_counter counter = {.text = body, .has_wide = (size_t)PyUnicode_GetLength(line) < body.length};
    size_t first = first_span(self->list, number), stride = 1 + (size_t)self->groups;
    size_t matches = ((size_t)row->spans_end - first) / stride;
    PyObject *fields[FIELDS] = {Py_NewRef(self->path), PyLong_FromLongLong(row->number), line,
                          spans_of(self, counter, self->list.spans + first, matches, stride), PyLong_FromLongLong(row->offset),
                          Py_NewRef(self->nothing), Py_NewRef(self->nothing)};
    PyObject *made = instance_of(self, fields);
    if (!made)
        return NULL;
    PyObject_GC_UnTrack(made); /* it can be in no cycle, and a list of millions would be scanned again and again */
    if (self->attributes == Py_None || !matches)
        return made;
    PyObject *attributes =
        self->groups ? PyObject_CallFunction(self->attributes, "(N)", pairs_of(counter, self->list.spans + first, stride, 1))
                     : Py_NewRef(PyTuple_GetItem(self->attributes, whole.length - body.length == 2));
    if (!attributes || PyObject_GenericSetDict(made, attributes, NULL) < 0)
        Py_CLEAR(made);
    Py_XDECREF(attributes);
    return made;
}

static PyObject *reader_next(LineReader *self)
{
    while (self->row < self->list.count) {
        size_t number = self->row++;
        int64_t kind = self->list.rows[number].kind;
        if (kind == RECORD_FILE) {
            slice name = record_text(self->list, number);
            Py_CLEAR(self->path);
            if (!(self->path = PyUnicode_DecodeFSDefaultAndSize((const char *)name.data, (Py_ssize_t)name.length)))
                return NULL;
        } else if (kind != RECORD_END) {
            return self->path ? line_at(self, number) : PyErr_Format(PyExc_IndexError, "a line comes before its file");
        }
    }
    return NULL;
}

typedef struct {
    PyObject_HEAD
    match_table table;
    PyObject *output;
} MatchTable;

static PyObject *table_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords UNUSED)
{
    unsigned groups;
    int multiline;
    MatchTable *self = PyArg_ParseTuple(arguments, "Ip", &groups, &multiline) ? (MatchTable *)PyType_GenericAlloc(type, 0) : NULL;
    if (!self)
        return NULL;
    self->table = (match_table){.groups = groups, .multiline = multiline};
    if (!(self->table.columns = calloc(text_column_count(&self->table), sizeof(text_column))))
        return Py_DECREF(self), PyErr_NoMemory();
    return (PyObject *)self;
}

static void table_dealloc(MatchTable *self)
{
    match_table_free(&self->table);
    Py_XDECREF(self->output);
    free_object((PyObject *)self);
}

static PyObject *table_load(MatchTable *self, PyObject *output)
{
    if (!take_records(output, &self->table.list))
        return NULL;
    PyObject *before = self->output;
    self->output = Py_NewRef(output);
    self->table.row = self->table.span = self->table.counted = 0;
    Py_XDECREF(before);
    Py_RETURN_NONE;
}

static PyObject *fill(MatchTable *self, PyObject *nothing UNUSED)
{
    table_state state;
    Py_BEGIN_ALLOW_THREADS
    state = match_table_fill(&self->table);
    Py_END_ALLOW_THREADS
    if (state == TABLE_VALUE_TOO_LONG)
        return PyErr_Format(PyExc_OverflowError, "a group of 2 GiB is too long for a text column");
    return state == TABLE_OUT_OF_MEMORY ? PyErr_NoMemory() : PyBool_FromLong(state == TABLE_IS_FULL);
}

/* What `allocate` gives for that length, filled with the bytes. */
static PyObject *filled_buffer(PyObject *allocate, const buffer *source, size_t length)
{
    Py_buffer room;
    PyObject *made = PyErr_Occurred() ? NULL : PyObject_CallFunction(allocate, "n", (Py_ssize_t)length);
    if (!made || PyObject_GetBuffer(made, &room, PyBUF_WRITABLE) < 0)
        return Py_XDECREF(made), NULL;
    Py_BEGIN_ALLOW_THREADS
    if (length)
        memcpy(room.buf, source->data, MIN(length, (size_t)room.len));
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&room);
    return made;
}

static PyObject *take(MatchTable *self, PyObject *allocate)
{
    match_table *table = &self->table;
    if (!table->rows)
        Py_RETURN_NONE;
    PyObject *columns = PyList_New((Py_ssize_t)text_column_count(table));
    for (size_t i = 0; columns && i < text_column_count(table); i++) {
        const text_column *one = &table->columns[i];
        PyObject *column = Py_BuildValue(
            "[NNN]", one->present.length ? filled_buffer(allocate, &one->present, (table->rows + 7) / 8) : Py_NewRef(Py_None),
            filled_buffer(allocate, &one->ends, (table->rows + 1) * sizeof(int32_t)),
            filled_buffer(allocate, &one->text, one->text.length));
        column = column ? Py_BuildValue("NN", column, PyBool_FromLong(is_ascii(contents(&one->text)))) : NULL;
        if (!column || PyList_SetItem(columns, (Py_ssize_t)i, column) < 0)
            Py_CLEAR(columns);
    }
    size_t rows = table->rows;
    match_table_clear(table);
    return Py_BuildValue("nNN", (Py_ssize_t)rows, filled_buffer(allocate, &table->line_numbers, rows * sizeof(int64_t)), columns);
}

static PyMethodDef reader_methods[] = {{"load", METHOD(reader_load), METH_O, NULL}, {0}};
static PyType_Slot reader_slots[] = {
    {Py_tp_new, reader_new},         {Py_tp_dealloc, reader_dealloc}, {Py_tp_methods, reader_methods},
    {Py_tp_iter, PyObject_SelfIter}, {Py_tp_iternext, reader_next},   {0},
};
static PyType_Spec reader_spec = {"dejafind._native.LineReader", sizeof(LineReader), 0, Py_TPFLAGS_DEFAULT, reader_slots};

static PyMethodDef table_methods[] = {
    {"load", METHOD(table_load), METH_O, NULL},
    {"fill", METHOD(fill), METH_NOARGS, NULL},
    {"take", METHOD(take), METH_O, NULL},
    {0},
};
static PyType_Slot table_slots[] = {{Py_tp_new, table_new}, {Py_tp_dealloc, table_dealloc}, {Py_tp_methods, table_methods}, {0}};
static PyType_Spec table_spec = {"dejafind._native.MatchTable", sizeof(MatchTable), 0, Py_TPFLAGS_DEFAULT, table_slots};

static PyMethodDef functions[] = {{"first_groups", first_groups, METH_VARARGS, NULL}, {0}};

int bind_records(PyObject *module)
{
    return add_type(module, &reader_spec) && add_type(module, &table_spec) ? PyModule_AddFunctions(module, functions) : -1;
}
