/* The settings of grep's kernels, the progress of a file, and the constants. */
#include "grep.h"

#include <structmember.h>

PyTypeObject *progress_type;

typedef struct {
    const char *name;
    size_t offset;
    bool is_text;
} grep_field;

#define NUMBER(name) {#name, offsetof(grep_settings, name), false}
#define TEXT(name) {#name, offsetof(grep_settings, name), true}

static const grep_field fields[] = {
    NUMBER(terminator), NUMBER(crlf), NUMBER(invert), NUMBER(per_file), NUMBER(multiline), NUMBER(decodes),
    NUMBER(limit), NUMBER(match_limit), NUMBER(before), NUMBER(after), NUMBER(passthru), NUMBER(stop_on_nonmatch),
    NUMBER(most_spans), NUMBER(groups), NUMBER(wants_no_match), NUMBER(ends_at_first_result), NUMBER(writes),
    NUMBER(include_zero), NUMBER(counts_matches), NUMBER(with_path), NUMBER(heading), NUMBER(line_number),
    NUMBER(column), NUMBER(byte_offset), NUMBER(only_matching), NUMBER(per_match), NUMBER(blanks), NUMBER(max_columns),
    NUMBER(max_columns_preview), NUMBER(marks_matches), NUMBER(replaces), NUMBER(links_fields), NUMBER(only_counts),
    NUMBER(hits_stand_alone), NUMBER(joins_hits), NUMBER(is_bare),
    TEXT(path_color), TEXT(line_color), TEXT(column_color), TEXT(match_color), TEXT(highlight_color), TEXT(color_end),
    TEXT(path_separator), TEXT(path_end), TEXT(match_separator), TEXT(context_separator), TEXT(context_break),
    TEXT(file_separator), TEXT(line_end), TEXT(replacement), TEXT(link), TEXT(directory), TEXT(grapheme_classes),
    TEXT(grapheme_rules), TEXT(code_page),
    NUMBER(gnu.is_on), NUMBER(gnu.checks_encoding), NUMBER(gnu.aligns), NUMBER(gnu.has_limit),
    TEXT(gnu.hit_color), TEXT(gnu.context_color), TEXT(gnu.context_match_color), {0},
};

bool fill_grep_settings(grep_settings *settings, PyObject *values, PyObject *conditions)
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
    bool has_tables = settings->grapheme_classes.length >= 4 && settings->grapheme_rules.length == 256;
    if (settings->max_columns_preview && !has_tables && !PyErr_Occurred())
        PyErr_SetString(PyExc_TypeError, "a preview needs the tables of graphemes");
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

/* The optional argument is what __reduce__ gave. */
static PyObject *progress_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords UNUSED)
{
    const char *pickled = "";
    Py_ssize_t length = 0;
    FileProgress *self = PyArg_ParseTuple(arguments, "|y#", &pickled, &length) ? (FileProgress *)PyType_GenericAlloc(type, 0) : NULL;
    if (self) {
        self->progress = START_OF_FILE;
        memcpy(&self->progress, pickled, Py_MIN((size_t)length, sizeof self->progress));
    }
    return (PyObject *)self;
}

static PyObject *progress_reduce(FileProgress *self, PyObject *arguments UNUSED)
{
    return Py_BuildValue("O(y#)", progress_type, &self->progress, (Py_ssize_t)sizeof self->progress);
}

static PyObject *progress_was_abandoned(FileProgress *self, void *closure UNUSED)
{
    return PyBool_FromLong(was_abandoned(&self->progress));
}

static PyObject *progress_slide_window(FileProgress *self, PyObject *arguments)
{
    Py_buffer text;
    long long offset, clean_to;
    uint8_t terminator;
    if (!PyArg_ParseTuple(arguments, "y*LLb", &text, &offset, &clean_to, &terminator))
        return NULL;
    slide_window(&self->progress, slice_of(&text), offset, clean_to, terminator);
    PyBuffer_Release(&text);
    Py_RETURN_NONE;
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

static PyObject *first_nul(PyObject *module UNUSED, PyObject *arguments)
{
    Py_buffer text;
    const char *nul;
    if (!PyArg_ParseTuple(arguments, "y*", &text))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    nul = memchr(text.buf, 0, (size_t)text.len);
    Py_END_ALLOW_THREADS
    Py_ssize_t offset = nul ? nul - (const char *)text.buf : -1;
    PyBuffer_Release(&text);
    return PyLong_FromSsize_t(offset);
}

static PyObject *without_nuls(PyObject *module UNUSED, PyObject *arguments)
{
    Py_buffer text;
    uint8_t terminator;
    if (!PyArg_ParseTuple(arguments, "y*b", &text, &terminator))
        return NULL;
    PyObject *split = PyBytes_FromStringAndSize(NULL, text.len);
    if (split) {
        uint8_t *to = (uint8_t *)PyBytes_AsString(split);
        Py_BEGIN_ALLOW_THREADS
        split_at_nuls(to, slice_of(&text), terminator);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&text);
    return split;
}

static PyObject *decode_bytes(PyObject *module UNUSED, PyObject *arguments)
{
    Py_buffer text;
    slice code_page;
    bool is_plain;
    if (!PyArg_ParseTuple(arguments, "y*y#", &text, &code_page.data, &code_page.length))
        return NULL;
    bool has_table = code_page.length == CODE_PAGE_SIZE;
    buffer decoded = {0};
    Py_BEGIN_ALLOW_THREADS
    is_plain = is_ascii(slice_of(&text));
    if (!is_plain && has_table && buffer_reserve(&decoded, CODE_PAGE_ENTRY * (size_t)text.len))
        decoded.length = decode_code_page(decoded.data, slice_of(&text), code_page.data);
    Py_END_ALLOW_THREADS
    PyObject *result = is_plain ? Py_NewRef(text.obj) : has_table ? take_bytes(&decoded) : Py_NewRef(Py_None);
    PyBuffer_Release(&text);
    return result;
}

#define MEMBER(name) {#name, T_LONGLONG, offsetof(FileProgress, progress.name), 0, NULL}
static PyMemberDef members[] = {
    MEMBER(offset), MEMBER(line), MEMBER(shown_to), MEMBER(after_left), MEMBER(hits), MEMBER(matched_lines),
    MEMBER(matches), MEMBER(searched), MEMBER(printed), MEMBER(binary_offset), MEMBER(on_nul), MEMBER(stopped),
    MEMBER(window_start), MEMBER(window_end), MEMBER(window_size), MEMBER(hid_text), MEMBER(last_hit_end),
    MEMBER(largest_number), {0},
};
static PyMethodDef methods[] = {
    {"__reduce__", METHOD(progress_reduce), METH_NOARGS, NULL},
    {"slide_window", METHOD(progress_slide_window), METH_VARARGS, NULL},
    {0},
};
static PyGetSetDef properties[] = {{.name = "was_abandoned", .get = (getter)progress_was_abandoned}, {0}};
static PyType_Slot slots[] = {
    {Py_tp_new, progress_new}, {Py_tp_dealloc, free_object}, {Py_tp_members, members},
    {Py_tp_methods, methods}, {Py_tp_getset, properties}, {0},
};
static PyType_Spec spec = {"dejafind._native.FileProgress", sizeof(FileProgress), 0, Py_TPFLAGS_DEFAULT, slots};

static PyMethodDef functions[] = {
    {"start_of_last_lines", start_of_last_lines, METH_VARARGS, NULL},
    {"first_nul", first_nul, METH_VARARGS, NULL},
    {"decode_bytes", decode_bytes, METH_VARARGS, NULL},
    {"without_nuls", without_nuls, METH_VARARGS, NULL},
    {0},
};

int bind_grep_values(PyObject *module)
{
    if (!(progress_type = add_type(module, &spec)) || PyModule_AddFunctions(module, functions) < 0)
        return -1;
    return ADD_CONSTANTS(
        module, CONSTANT(WRITES_NOTHING), CONSTANT(WRITES_PATHS), CONSTANT(WRITES_COUNTS), CONSTANT(WRITES_TEXT),
        CONSTANT(WRITES_JSON), CONSTANT(WRITES_RECORDS), CONSTANT(DECODES_MARKED), CONSTANT(DECODES_UNLESS_ASCII),
        CONSTANT(DECODES_ALL), CONSTANT(DECODES_NONE), CONSTANT(NO_FIELD), CONSTANT(LINK_PATH), CONSTANT(LINK_LINE),
        CONSTANT(LINK_COLUMN), CONSTANT(NUL_QUITS), CONSTANT(NUL_HIDES), CONSTANT(NUL_SOUGHT_IN_LINES), CONSTANT(WINDOW),
        CONSTANT(MARK_LENGTH), CONSTANT(UNKNOWN), CONSTANT(NO_MATCH), CONSTANT(MATCHED), CONSTANT(MOST_OUTPUT),
        CONSTANT(RECORD_FILE), CONSTANT(RECORD_MATCH), CONSTANT(RECORD_CONTEXT), CONSTANT(RECORD_END),
        CONSTANT(MATCHED_UNSEEN), CONSTANT(GNU_WINDOW),
        {"HIT_WORDS", sizeof(hit) / 8}, {"HIT_START", offsetof(hit, start) / 8}, {"HIT_END", offsetof(hit, end) / 8},
        {"HIT_LINE", offsetof(hit, line) / 8}, {"HIT_LINES", offsetof(hit, lines) / 8},
        {"RECORD_WORDS", sizeof(record) / 8}, {"RECORD_KIND", offsetof(record, kind) / 8},
        {"RECORD_NUMBER", offsetof(record, number) / 8}, {"RECORD_OFFSET", offsetof(record, offset) / 8},
        {"RECORD_TEXT_END", offsetof(record, text_end) / 8}, {"RECORD_SPANS_END", offsetof(record, spans_end) / 8});
}
