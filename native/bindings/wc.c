#include "bindings.h"

#include "blocks/read_files.h"
#include "scan/count.h"
#include "scan/count_rows.h"

#define WORTH_A_SWITCH 4096 /* fewer bytes are counted sooner than the GIL changes hands */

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
    PyThreadState *thread = text.len >= WORTH_A_SWITCH ? PyEval_SaveThread() : NULL;
    count_text(&counts, text.buf, text.len, rules);
    if (thread)
        PyEval_RestoreThread(thread);
    PyBuffer_Release(&text);
    memcpy(&tail, counts.tail, COUNT_CONTEXT);
    return Py_BuildValue("KKKKKKK", counts.lines, counts.words, counts.chars, counts.bytes, counts.width,
                         counts.column, tail);
}

static PyObject *finish(buffer *out)
{
    PyObject *result = bytes_of(out);
    buffer_free(out);
    return result;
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
        return finish(&rows);
    buffer_free(&rows);
    return PyErr_Format(PyExc_ValueError, "a part lies outside its block");
}

static PyObject *size_files(PyObject *module UNUSED, PyObject *arguments)
{
    PyObject *names;
    Py_ssize_t at;
    if (!PyArg_ParseTuple(arguments, "Sn", &names, &at))
        return NULL;
    const char *paths = PyBytes_AsString(names);
    Py_ssize_t length = PyBytes_Size(names);
    buffer rows = {0};
    Py_BEGIN_ALLOW_THREADS
    for (int64_t size; 0 <= at && at < length && (size = size_by_stat(paths + at)) >= 0;) {
        count_row row = {[ROW_CHARS] = size, [ROW_BYTES] = size};
        buffer_add(&rows, row, sizeof row);
        at += strlen(paths + at) + 1;
    }
    Py_END_ALLOW_THREADS
    return Py_BuildValue("Nn", finish(&rows), at);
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
    return finish(&out);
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
    return PyModule_AddFunctions(module, functions);
}
