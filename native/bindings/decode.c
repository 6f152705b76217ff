#include "bindings.h"

#include "scan/decode.h"

static PyObject *py_decode_pairs(PyObject *module UNUSED, PyObject *arguments)
{
    Py_buffer text;
    const uint8_t *table;
    Py_ssize_t table_length;
    if (!PyArg_ParseTuple(arguments, "y*y#", &text, &table, &table_length))
        return NULL;
    buffer out = {0};
    size_t taken = 0;
    Py_BEGIN_ALLOW_THREADS
    if (table_length == PAIR_TABLE)
        taken = decode_pairs(text.buf, text.len, table, &out);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&text);
    if (table_length != PAIR_TABLE)
        return PyErr_Format(PyExc_ValueError, "the table has the wrong size");
    return Py_BuildValue("Nn", take_bytes(&out), taken);
}

static PyObject *py_decode_utf16_lines(PyObject *module UNUSED, PyObject *arguments)
{
    Py_buffer text;
    int is_big_endian;
    unsigned char terminator;
    if (!PyArg_ParseTuple(arguments, "y*pb", &text, &is_big_endian, &terminator))
        return NULL;
    buffer out = {0};
    size_t start, end;
    Py_BEGIN_ALLOW_THREADS
    decode_utf16_lines(text.buf, text.len, is_big_endian, terminator, &start, &end, &out);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&text);
    return Py_BuildValue("Nnn", take_bytes(&out), start, end);
}

static PyMethodDef functions[] = {
    {"decode_pairs", py_decode_pairs, METH_VARARGS, NULL},
    {"decode_utf16_lines", py_decode_utf16_lines, METH_VARARGS, NULL},
    {0},
};

int bind_decode(PyObject *module)
{
    if (PyModule_AddFunctions(module, functions) < 0)
        return -1;
    return ADD_CONSTANTS(module, CONSTANT(PAIR_ENTRY), CONSTANT(PAIR_TAKES), CONSTANT(PAIR_ROW));
}
