#include "bindings.h"

#include "blocks/read_files.h"
#include "scan/count.h"
#include "scan/count_rows.h"

#define LEAST_WITHOUT_GIL 4096 /* fewer bytes are counted sooner than the GIL changes hands */

static record_type text_counts_type = RECORD_TYPE(
    "TextCounts", RECORD_FIELD("lines"), RECORD_FIELD("words"), RECORD_FIELD("chars"), RECORD_FIELD("bytes"),
    RECORD_FIELD("width"), RECORD_FIELD("column"), RECORD_FIELD("tail"));

static PyObject *py_count_text(PyObject *module UNUSED, PyObject *arguments)
{
    unsigned long long lines, words, chars, bytes, width, column, tail;
    Py_buffer text;
    unsigned rules;
    if (!PyArg_ParseTuple(arguments, "(KKKKKKK)y*I", &lines, &words, &chars, &bytes, &width, &column, &tail,
                          &text, &rules))
        return NULL;
    text_counts counts = {lines, words, chars, bytes, width, column, {0}};
    memcpy(counts.tail, &tail, COUNT_CONTEXT);
    PyThreadState *thread = text.len >= LEAST_WITHOUT_GIL ? PyEval_SaveThread() : NULL;
    count_text(&counts, text.buf, text.len, rules);
    if (thread)
        PyEval_RestoreThread(thread);
    PyBuffer_Release(&text);
    memcpy(&tail, counts.tail, COUNT_CONTEXT);
    return NEW_RECORD(text_counts_type, "KKKKKKK", counts.lines, counts.words, counts.chars, counts.bytes,
                      counts.width, counts.column, tail);
}

static PyObject *count_parts(PyObject *module UNUSED, PyObject *arguments)
{
    Py_buffer data;
    const char *parts;
    Py_ssize_t length;
    unsigned rules;
    if (!PyArg_ParseTuple(arguments, "y*y#I", &data, &parts, &length, &rules))
        return NULL;
    buffer rows = {0};
    Py_BEGIN_ALLOW_THREADS
    for (part one; length >= (Py_ssize_t)sizeof one; parts += sizeof one, length -= sizeof one) {
        memcpy(&one, parts, sizeof one);
        if (one.start < 0 || one.length < 0 || one.start > data.len - one.length)
            break;
        text_counts counts = {0};
        count_text(&counts, (uint8_t *)data.buf + one.start, one.length, rules);
        count_row row = {counts.lines, counts.words, counts.chars, counts.bytes, counts.width};
        buffer_add(&rows, row, sizeof row);
    }
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&data);
    if (!length)
        return take_bytes(&rows);
    buffer_free(&rows);
    return PyErr_Format(PyExc_ValueError, "a part lies outside its block");
}

static PyObject *size_files(PyObject *module UNUSED, PyObject *arguments)
{
    int cwd;
    PyObject *names;
    Py_ssize_t at;
    if (!PyArg_ParseTuple(arguments, "iSn", &cwd, &names, &at))
        return NULL;
    const char *paths = PyBytes_AsString(names);
    Py_ssize_t length = PyBytes_Size(names);
    buffer rows = {0};
    Py_BEGIN_ALLOW_THREADS
    for (int64_t size; 0 <= at && at < length && (size = size_by_stat(cwd, paths + at)) >= 0;) {
        count_row row = {[ROW_CHARS] = size, [ROW_BYTES] = size};
        buffer_add(&rows, row, sizeof row);
        at += strlen(paths + at) + 1;
    }
    Py_END_ALLOW_THREADS
    return Py_BuildValue("Nn", take_bytes(&rows), at);
}

static PyObject *format_counts(PyObject *module UNUSED, PyObject *arguments)
{
    const char *rows, *names;
    Py_ssize_t rows_length, names_length;
    unsigned char shown, width;
    if (!PyArg_ParseTuple(arguments, "y#y#bb", &rows, &rows_length, &names, &names_length, &shown, &width))
        return NULL;
    if (!(shown % (1 << ROW_COLUMNS)))
        return PyErr_Format(PyExc_ValueError, "no column is shown");
    buffer out = {0};
    format_rows(&out, (const uint8_t *)rows, rows_length / sizeof(count_row), names, names + names_length,
                shown, width);
    return take_bytes(&out);
}

static PyObject *sum_column(PyObject *module UNUSED, PyObject *arguments)
{
    const char *rows;
    Py_ssize_t length;
    unsigned char column;
    if (!PyArg_ParseTuple(arguments, "y#b", &rows, &length, &column))
        return NULL;
    uint64_t value, sum = 0, carries = 0;
    for (size_t at = column * sizeof value; at + sizeof value <= (size_t)length; at += sizeof(count_row)) {
        memcpy(&value, rows + at, sizeof value);
        carries += __builtin_add_overflow(sum, value, &sum);
    }
    return Py_BuildValue("KK", carries, sum);
}

static PyMethodDef functions[] = {
    {"count_text", py_count_text, METH_VARARGS, NULL},
    {"count_parts", count_parts, METH_VARARGS, NULL},
    {"size_files", size_files, METH_VARARGS, NULL},
    {"format_counts", format_counts, METH_VARARGS, NULL},
    {"sum_column", sum_column, METH_VARARGS, NULL},
    {0},
};

int bind_wc(PyObject *module)
{
    if (PyModule_AddObjectRef(module, "TextCounts", python_type(&text_counts_type)) < 0 ||
        PyModule_AddFunctions(module, functions) < 0)
        return -1;
    return ADD_CONSTANTS(module, CONSTANT(COUNT_WORDS), CONSTANT(COUNT_CHARS), CONSTANT(COUNT_WIDTH),
                         CONSTANT(COUNT_UTF8), CONSTANT(COUNT_POSIX), CONSTANT(COUNT_CONTEXT), {"LINES", ROW_LINES},
                         {"WORDS", ROW_WORDS}, {"CHARS", ROW_CHARS}, {"BYTES", ROW_BYTES}, {"WIDTH", ROW_WIDTH},
                         CONSTANT(ROW_COLUMNS), {"ROW_SIZE", sizeof(count_row)});
}
