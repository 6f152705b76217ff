/* Loops over packed arrays, so that Python can filter a batch of files without touching each one. */
#include "bindings.h"

#include <fcntl.h>
#include <stddef.h>

#include "line_ranges.h"
#include "system/files.h"

static uint32_t number_at(const char *numbers, size_t i)
{
    uint32_t number;
    memcpy(&number, numbers + 4 * i, 4);
    return number;
}

/* Inlined, so that the usual widths get loops of their own. */
static inline __attribute__((always_inline)) void gather_items(char *restrict out, const char *table, size_t table_length,
                                                               const char *numbers, size_t count, size_t width)
{
    for (size_t i = 0; i < count; i++) {
        size_t at = number_at(numbers, i) * width;
        if (at + width <= table_length)
            memcpy(out + i * width, table + at, width);
        else
            memset(out + i * width, 0, width);
    }
}

static PyObject *gather(PyObject *module UNUSED, PyObject *arguments)
{
    const char *table, *numbers;
    size_t table_length, numbers_length, width;
    if (!PyArg_ParseTuple(arguments, "y#y#n", &table, &table_length, &numbers, &numbers_length, &width))
        return NULL;
    size_t count = numbers_length / 4;
    PyObject *result = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)(count * width));
    char *restrict out = result ? PyBytes_AsString(result) : NULL;
    if (out && width == 1)
        gather_items(out, table, table_length, numbers, count, 1);
    else if (out && width == 4)
        gather_items(out, table, table_length, numbers, count, 4);
    else if (out)
        gather_items(out, table, table_length, numbers, count, width);
    return result;
}

static PyObject *scatter(PyObject *module UNUSED, PyObject *arguments)
{
    Py_buffer table;
    const char *numbers, *items;
    size_t numbers_length, items_length, width;
    if (!PyArg_ParseTuple(arguments, "w*y#y#n", &table, &numbers, &numbers_length, &items, &items_length, &width))
        return NULL;
    for (size_t i = 0; i < numbers_length / 4 && (i + 1) * width <= items_length; i++)
        if ((number_at(numbers, i) + (size_t)1) * width <= (size_t)table.len)
            memcpy((char *)table.buf + number_at(numbers, i) * width, items + i * width, width);
    PyBuffer_Release(&table);
    return Py_NewRef(Py_None);
}

static PyObject *marked(PyObject *module UNUSED, PyObject *arguments)
{
    const char *table, *numbers;
    size_t length, numbers_length;
    uint8_t value;
    if (!PyArg_ParseTuple(arguments, "y#y#b", &table, &length, &numbers, &numbers_length, &value))
        return NULL;
    PyObject *result = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)length);
    uint8_t *out = result ? memcpy(PyBytes_AsString(result), table, length) : NULL;
    for (size_t i = 0; out && i < numbers_length / 4; i++)
        if (number_at(numbers, i) < length)
            out[number_at(numbers, i)] = value;
    return result;
}

static PyObject *compress(PyObject *module UNUSED, PyObject *arguments)
{
    const char *items, *mask;
    size_t length, count, width;
    if (!PyArg_ParseTuple(arguments, "y#y#n", &items, &length, &mask, &count, &width))
        return NULL;
    buffer result = {0};
    for (size_t i = 0, at = 0, size; i < count; i++, at += size) {
        size = width ? width : strlen(items + at) + 1;
        if (size > length - at)
            break;
        if (mask[i])
            buffer_add(&result, items + at, size);
    }
    return take_bytes(&result);
}

static PyObject *positions(PyObject *module UNUSED, PyObject *arguments)
{
    const char *mask;
    size_t count;
    if (!PyArg_ParseTuple(arguments, "y#", &mask, &count))
        return NULL;
    buffer result = {0};
    for (uint32_t i = 0; i < count; i++) {
        uint64_t eight = 1;
        if (i + 8 <= count)
            memcpy(&eight, mask + i, 8);
        if (!eight)
            i += 7;
        else if (mask[i])
            buffer_add(&result, &i, sizeof i);
    }
    return take_bytes(&result);
}

/* With the right bits flipped, an AND is a union or a difference too. */
static void combine_bytes(uint8_t *restrict out, const uint8_t *one, const uint8_t *other, size_t length, uint8_t flip_one,
                          uint8_t flip_other)
{
    for (size_t i = 0; i < length; i++)
        out[i] = ((one[i] ^ flip_one) & (other[i] ^ flip_other)) ^ flip_one;
}

static PyObject *combine(PyObject *arguments, uint8_t flip_one, uint8_t flip_other)
{
    const uint8_t *one, *other;
    size_t length, other_length;
    if (!PyArg_ParseTuple(arguments, "y#y#", &one, &length, &other, &other_length))
        return NULL;
    if (length != other_length)
        return PyErr_Format(PyExc_ValueError, "the sets differ in length");
    PyObject *result = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)length);
    if (result)
        combine_bytes((uint8_t *)PyBytes_AsString(result), one, other, length, flip_one, flip_other);
    return result;
}

static PyObject *intersection(PyObject *module UNUSED, PyObject *arguments)
{
    return combine(arguments, 0, 0);
}

static PyObject *set_union(PyObject *module UNUSED, PyObject *arguments)
{
    return combine(arguments, 0xFF, 0xFF);
}

static PyObject *difference(PyObject *module UNUSED, PyObject *arguments)
{
    return combine(arguments, 0, 0xFF);
}

static PyObject *running_costs(PyObject *module UNUSED, PyObject *arguments)
{
    const char *stamps, *packed;
    size_t length, packed_length, each;
    if (!PyArg_ParseTuple(arguments, "y#y#n", &stamps, &length, &packed, &packed_length, &each))
        return NULL;
    size_t count = length / sizeof(stamp);
    PyObject *result = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)((count + 1) * sizeof(uint64_t)));
    if (!result)
        return NULL;
    uint64_t *costs = (uint64_t *)PyBytes_AsString(result);
    line_ranges left = ranges_from(packed, packed_length, 0);
    costs[0] = 0;
    for (size_t place = 0; place < count; place++) {
        line_ranges own = take_ranges(&left, place);
        uint64_t size = 0;
        if (own.first == own.end)
            memcpy(&size, stamps + place * sizeof(stamp) + offsetof(stamp, size), sizeof size);
        for (; own.first < own.end; own.first++)
            size += own.first->end - own.first->start;
        costs[place + 1] = costs[place] + size + each;
    }
    return result;
}

static PyObject *stamps_within(PyObject *module UNUSED, PyObject *arguments)
{
    const char *stamps;
    size_t length;
    long long least, most, after, before;
    if (!PyArg_ParseTuple(arguments, "y#(LL)(LL)", &stamps, &length, &least, &most, &after, &before))
        return NULL;
    PyObject *result = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)(length / sizeof(stamp)));
    char *out = result ? PyBytes_AsString(result) : NULL;
    for (size_t i = 0; out && i < length / sizeof(stamp); i++) {
        stamp one;
        memcpy(&one, stamps + i * sizeof one, sizeof one);
        out[i] = one.device && (long long)one.size >= least && (long long)one.size <= most && one.mtime > after &&
                 one.mtime < before;
    }
    return result;
}

static PyObject *total_size(PyObject *module UNUSED, PyObject *arguments)
{
    const char *stamps;
    size_t length;
    if (!PyArg_ParseTuple(arguments, "y#", &stamps, &length))
        return NULL;
    unsigned long long total = 0;
    for (size_t at = 0; at + sizeof(stamp) <= length; at += sizeof(stamp)) {
        uint64_t size;
        memcpy(&size, stamps + at + offsetof(stamp, size), sizeof size);
        total += size;
    }
    return PyLong_FromUnsignedLongLong(total);
}

static PyObject *still_stamped(PyObject *module UNUSED, PyObject *arguments)
{
    const char *paths, *stamps;
    size_t paths_length, stamps_length;
    int root;
    if (!PyArg_ParseTuple(arguments, "iy#y#", &root, &paths, &paths_length, &stamps, &stamps_length))
        return NULL;
    buffer result = {0};
    Py_BEGIN_ALLOW_THREADS
    for (size_t at = 0, i = 0; at < paths_length && (i + 1) * sizeof(stamp) <= stamps_length; i++) {
        struct statx status;
        bool found = !stat_below(root, paths + at, AT_STATX_FORCE_SYNC, &status);
        stamp now = found ? stamp_of(&status) : (stamp){0};
        buffer_add_byte(&result, found && !memcmp(&now, stamps + i * sizeof now, sizeof now));
        at += strlen(paths + at) + 1;
    }
    Py_END_ALLOW_THREADS
    return take_bytes(&result);
}

static PyMethodDef functions[] = {
    {"gather", gather, METH_VARARGS, NULL},
    {"scatter", scatter, METH_VARARGS, NULL},
    {"marked", marked, METH_VARARGS, NULL},
    {"compress", compress, METH_VARARGS, NULL},
    {"positions", positions, METH_VARARGS, NULL},
    {"intersection", intersection, METH_VARARGS, NULL},
    {"union", set_union, METH_VARARGS, NULL},
    {"difference", difference, METH_VARARGS, NULL},
    {"running_costs", running_costs, METH_VARARGS, NULL},
    {"stamps_within", stamps_within, METH_VARARGS, NULL},
    {"total_size", total_size, METH_VARARGS, NULL},
    {"still_stamped", still_stamped, METH_VARARGS, NULL},
    {0},
};

int bind_arrays(PyObject *module)
{
    return PyModule_AddFunctions(module, functions);
}
