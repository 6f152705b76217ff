/* The sections of logs: see native/index/section.h. */
#include "bindings.h"

#include <sys/mman.h>
#include <unistd.h>

#include "index/build.h"
#include "index/section.h"

/* A row of a log's table of sections, as contents/logs.py reads it too. */
typedef struct {
    uint8_t digest[32];
    uint64_t size, lines;
    struct {
        uint64_t offset, length, checksum;
    } filters, restart_points;
} section_row;

static const section_header *section_in(const Py_buffer *pool, const Py_buffer *rows, size_t number, section_row *row)
{
    memcpy(row, (const section_row *)rows->buf + number, sizeof *row);
    size_t size = (size_t)pool->len;
    bool fits = row->filters.offset <= size && row->filters.length <= size - row->filters.offset;
    return fits ? open_section((const uint8_t *)pool->buf + row->filters.offset, row->filters.length) : NULL;
}

static PyObject *new_section(PyObject *module UNUSED, PyObject *arguments)
{
    Py_buffer text;
    section_recipe recipe;
    const char *shares;
    Py_ssize_t kinds;
    if (!PyArg_ParseTuple(arguments, "y*nny#", &text, &recipe.piece_bytes, &recipe.filter_bytes, &shares, &kinds))
        return NULL;
    PyObject *result = NULL;
    if (kinds != GRAM_KINDS || !text.len || (text.len | (recipe.piece_bytes - 1)) >> 31 || recipe.filter_bytes >> 28) {
        PyErr_SetString(PyExc_ValueError, "no section can be made of this");
    } else {
        buffer section = {0};
        memcpy(recipe.shares, shares, GRAM_KINDS);
        Py_BEGIN_ALLOW_THREADS
        section.failed = !build_section(text.buf, (size_t)text.len, &recipe, &section);
        Py_END_ALLOW_THREADS
        result = take_bytes(&section);
    }
    PyBuffer_Release(&text);
    return result;
}

/* Adds to `passed` the candidates that may hold a literal. */
static void narrow_by(const Py_buffer *pool, const Py_buffer *rows, const uint64_t *candidates, const uint8_t *literal,
                      size_t length, uint64_t *passed, bool *damaged)
{
    uint32_t grams[MOST_LITERAL_GRAMS];
    size_t count = grams_of_literal(literal, length, grams);
    for (size_t number = 0; number < (size_t)rows->len / sizeof(section_row); number++) {
        uint64_t asked = candidates[number] & ~passed[number];
        if (asked) {
            section_row row;
            const section_header *section = section_in(pool, rows, number, &row);
            passed[number] |= section ? section_narrow(section, asked, grams, count, damaged) : asked;
            *damaged |= !section;
        }
    }
}

static PyObject *narrow_sections(PyObject *module UNUSED, PyObject *arguments)
{
    Py_buffer pool, rows;
    PyObject *set, *literals, *result = NULL;
    if (!PyArg_ParseTuple(arguments, "y*y*SO!", &pool, &rows, &set, &PyTuple_Type, &literals))
        return NULL;
    bool damaged = false;
    Py_ssize_t size = PyBytes_Size(set);
    if ((size_t)size != (size_t)rows.len / sizeof(section_row) * sizeof(uint64_t))
        PyErr_SetString(PyExc_ValueError, "expected a word for each section");
    else
        result = PyBytes_FromStringAndSize(NULL, size);
    uint64_t *passed = result ? memset(PyBytes_AsString(result), 0, (size_t)size) : NULL;
    const uint64_t *candidates = (const uint64_t *)PyBytes_AsString(set);
    for (Py_ssize_t i = 0; result && i < PyTuple_Size(literals); i++) {
        const uint8_t *literal;
        size_t length;
        if (!PyArg_Parse(PyTuple_GetItem(literals, i), "y#", &literal, &length)) {
            Py_CLEAR(result);
            break;
        }
        Py_BEGIN_ALLOW_THREADS
        narrow_by(&pool, &rows, candidates, literal, length, passed, &damaged);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&pool);
    PyBuffer_Release(&rows);
    return result ? Py_BuildValue("NN", result, PyBool_FromLong(damaged)) : NULL;
}

/* Lists where each piece starts and the lines before it, and then the same for the end of the text. */
static bool list_pieces(const Py_buffer *pool, const Py_buffer *rows, const uint64_t *set, buffer *edges, buffer *chosen)
{
    uint64_t edge[2] = {0, 0};
    buffer_add(edges, edge, sizeof edge);
    for (size_t number = 0; number < (size_t)rows->len / sizeof(section_row); number++) {
        section_row row;
        const section_header *section = section_in(pool, rows, number, &row);
        uint64_t start = edge[0];
        for (size_t i = 0; section && i < section->pieces; i++) {
            const section_piece *one = (const section_piece *)(section + 1) + i;
            if (start + one->end <= edge[0])
                return false;
            edge[0] = start + one->end;
            edge[1] += one->lines;
            buffer_add(edges, edge, sizeof edge);
            buffer_add_byte(chosen, set[number] >> i & 1);
        }
        if (edge[0] != start + row.size)
            return false;
    }
    return true;
}

static PyObject *pieces_of_sections(PyObject *module UNUSED, PyObject *arguments)
{
    Py_buffer pool, rows;
    PyObject *set, *result;
    if (!PyArg_ParseTuple(arguments, "y*y*S", &pool, &rows, &set))
        return NULL;
    buffer edges = {0}, chosen = {0};
    bool good = (size_t)PyBytes_Size(set) == (size_t)rows.len / sizeof(section_row) * sizeof(uint64_t) &&
                list_pieces(&pool, &rows, (const uint64_t *)PyBytes_AsString(set), &edges, &chosen);
    result = good ? Py_BuildValue("NN", bytes_of(&edges), bytes_of(&chosen)) : Py_NewRef(Py_None);
    buffer_free(&edges);
    buffer_free(&chosen);
    PyBuffer_Release(&pool);
    PyBuffer_Release(&rows);
    return result;
}

static PyObject *has_no_writer(PyObject *module UNUSED, PyObject *arguments)
{
    int descriptor, takes_lease;
    bool result;
    if (!PyArg_ParseTuple(arguments, "ip", &descriptor, &takes_lease))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    result = nobody_writes(descriptor, takes_lease);
    Py_END_ALLOW_THREADS
    return PyBool_FromLong(result);
}

static PyObject *stamps_of_files(PyObject *module UNUSED, PyObject *arguments)
{
    int directory;
    const char *paths;
    size_t length;
    if (!PyArg_ParseTuple(arguments, "iy#", &directory, &paths, &length))
        return NULL;
    buffer stamps = {0};
    Py_BEGIN_ALLOW_THREADS
    for (const char *path = paths; path < paths + length; path += strlen(path) + 1) {
        struct statx status;
        bool is_file = !stat_below(directory, path, AT_STATX_FORCE_SYNC, &status) && S_ISREG(status.stx_mode);
        stamp found = is_file && !is_encrypted(&status) ? stamp_of(&status) : (stamp){0};
        buffer_add(&stamps, &found, sizeof found);
    }
    Py_END_ALLOW_THREADS
    return take_bytes(&stamps);
}

static PyObject *release_pages(PyObject *module UNUSED, PyObject *arguments)
{
    Py_buffer view;
    if (!PyArg_ParseTuple(arguments, "y*", &view))
        return NULL;
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE), start = (uintptr_t)view.buf;
    uintptr_t first = (start + page - 1) / page * page, end = (start + (size_t)view.len) / page * page;
    if (first < end)
        madvise((void *)first, end - first, MADV_DONTNEED);
    PyBuffer_Release(&view);
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"build_section", new_section, METH_VARARGS, NULL},
    {"narrow_sections", narrow_sections, METH_VARARGS, NULL},
    {"pieces_of_sections", pieces_of_sections, METH_VARARGS, NULL},
    {"has_no_writer", has_no_writer, METH_VARARGS, NULL},
    {"stamps_of_files", stamps_of_files, METH_VARARGS, NULL},
    {"release_pages", release_pages, METH_VARARGS, NULL},
    {0},
};

int bind_sections(PyObject *module)
{
    if (ADD_CONSTANTS(module, CONSTANT(MOST_SECTION_PIECES), {"SECTION_ROW_SIZE", sizeof(section_row)}) < 0)
        return -1;
    return PyModule_AddFunctions(module, functions);
}
