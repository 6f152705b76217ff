#include "bindings.h"

#include <unistd.h>

#include "blocks/read_files.h"
#include "match/stages.h"
#include "system/files.h"

static record_type filled_block_type = RECORD_TYPE(
    "FilledBlock", RECORD_FIELD("parts"), RECORD_FIELD("files"), RECORD_FIELD("failures"), RECORD_FIELD("size"),
    RECORD_FIELD("names_used"), RECORD_FIELD("large"), RECORD_FIELD("stamp_mismatch"), RECORD_FIELD("emptied"),
    RECORD_FIELD("probed_in_vain"));

/* Where the first `count` names end, or -1 with ValueError if there are fewer. */
static Py_ssize_t end_of_names(const char *names, Py_ssize_t length, Py_ssize_t at, Py_ssize_t count)
{
    for (; count > 0 && at >= 0 && at < length; count--)
        at += (Py_ssize_t)strlen(names + at) + 1; /* a bytes object has a NUL past its end */
    if (count == 0 && at >= 0 && at <= length)
        return at;
    PyErr_SetString(PyExc_ValueError, "the batch has fewer paths than it claims");
    return -1;
}

static PyObject *skip_names(PyObject *module UNUSED, PyObject *arguments)
{
    PyObject *names;
    Py_ssize_t at, count;
    if (!PyArg_ParseTuple(arguments, "Snn", &names, &at, &count))
        return NULL;
    at = end_of_names(PyBytes_AsString(names), PyBytes_Size(names), at, count);
    return at < 0 ? NULL : PyLong_FromSsize_t(at);
}

static PyObject *fill_block(PyObject *module UNUSED, PyObject *arguments)
{
    Py_buffer into;
    PyObject *names, *prefilter = Py_None, *result = NULL;
    Py_ssize_t at, count, block_size, stamps_length;
    const uint8_t *stamps;
    unsigned long long device, inode;
    const char *ranges = "";
    size_t ranges_length = 0, place = 0, most_probed = 0;
    int cwd, ranges_suffice = false, were_regular = false, nul_ends_file = false, heeds_nuls = true;
    if (!PyArg_ParseTuple(arguments, "iw*Snnn(KK)y#|y#npOpppn", &cwd, &into, &names, &at, &count, &block_size, &device,
                          &inode, &stamps, &stamps_length, &ranges, &ranges_length, &place, &ranges_suffice,
                          &prefilter, &were_regular, &nul_ends_file, &heeds_nuls, &most_probed))
        return NULL;
    const char *text = PyBytes_AsString(names);
    file_block block = {.cwd = cwd, .data = into.buf, .capacity = (size_t)into.len, .block_size = (size_t)block_size,
                        .left_out_device = device, .left_out_inode = inode,
                        .stamps = stamps_length / (Py_ssize_t)sizeof(stamp) >= count ? stamps : NULL,
                        .first_place = place, .ranges_suffice = ranges_suffice, .were_regular = were_regular,
                        .nul_ends_file = nul_ends_file, .heeds_nuls = heeds_nuls, .most_probed = most_probed};
    block.planned = ranges_from(ranges, block.stamps ? ranges_length : 0, place);
    const matcher *pattern = prefilter == Py_None ? NULL : matcher_of(prefilter);
    block.terminator = pattern ? pattern->terminator : 0;
    if (prefilter != Py_None && !(pattern && (block.prefilter = match_state_new(pattern)))) {
        if (pattern)
            PyErr_NoMemory();
    } else if (block_size < 1 || block_size > into.len - PART_ALIGNMENT) {
        PyErr_SetString(PyExc_ValueError, "the buffer is too small for the block size");
    } else if (end_of_names(text, PyBytes_Size(names), at, count) >= 0) {
        block.parts = malloc(sizeof(part) * ((size_t)count + 1));
        if (block.parts) {
            Py_BEGIN_ALLOW_THREADS
            read_files(&block, text + at, (size_t)count);
            Py_END_ALLOW_THREADS
            result = NEW_RECORD(filled_block_type, "y#nnnniNnn", block.parts, (Py_ssize_t)(block.count * sizeof(part)),
                                block.count, block.failures, block.filled, block.names_used, block.large,
                                PyBool_FromLong(block.stamp_mismatch), block.emptied, block.probed_in_vain);
            if (!result && block.large >= 0)
                close(block.large);
        } else {
            PyErr_NoMemory();
        }
    }
    if (block.prefilter)
        match_state_free(block.prefilter);
    free(block.parts);
    PyBuffer_Release(&into);
    return result;
}

static PyObject *find_cut(PyObject *module UNUSED, PyObject *arguments)
{
    Py_buffer text;
    const char *cuts;
    Py_ssize_t cut_count, start, stop, found = -1;
    int backwards;
    if (!PyArg_ParseTuple(arguments, "y*y#nnp", &text, &cuts, &cut_count, &start, &stop, &backwards))
        return NULL;
    const char *data = text.buf;
    start = Py_MAX(start, 0);
    stop = Py_MIN(stop, text.len);
    for (Py_ssize_t i = 0; i < cut_count && start < stop; i++) {
        size_t length = (size_t)(stop - start);
        const char *cut = backwards ? memrchr(data + start, cuts[i], length) : memchr(data + start, cuts[i], length);
        if (cut)
            *(backwards ? &start : &stop) = found = cut - data;
    }
    PyBuffer_Release(&text);
    return PyLong_FromSsize_t(found + 1);
}

static PyMethodDef functions[] = {
    {"skip_names", skip_names, METH_VARARGS, NULL},
    {"fill_block", fill_block, METH_VARARGS, NULL},
    {"find_cut", find_cut, METH_VARARGS, NULL},
    {0},
};

int bind_blocks(PyObject *module)
{
    if (PyModule_AddFunctions(module, functions) < 0)
        return -1;
    return ADD_CONSTANTS(module, CONSTANT(LEFT_OUT), {"PART_WORDS", sizeof(part) / 8},
                         {"PART_START", offsetof(part, start) / 8}, {"PART_LENGTH", offsetof(part, length) / 8},
                         {"PART_NAME", offsetof(part, name) / 8}, {"PART_ERROR", offsetof(part, error) / 8});
}
