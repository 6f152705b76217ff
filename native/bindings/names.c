#include "bindings.h"

#include "output/names.h"

#define LEAST_WITHOUT_GIL 256 /* fewer names are printed sooner than the GIL changes hands */

/* False with an exception unless `count` paths end within `length` bytes. */
static bool check_paths(const char *paths, Py_ssize_t length, Py_ssize_t count)
{
    for (Py_ssize_t i = 0; i < length; i++)
        count -= !paths[i];
    return count <= 0 || PyErr_Format(PyExc_ValueError, "there are more kinds than paths");
}

static PyObject *classify_entries(PyObject *module UNUSED, PyObject *arguments)
{
    int cwd;
    const char *paths, *kinds;
    Py_ssize_t length, count;
    unsigned statted, threads;
    if (!PyArg_ParseTuple(arguments, "iy#y#II", &cwd, &paths, &length, &kinds, &count, &statted, &threads) ||
        !check_paths(paths, length, count))
        return NULL;
    buffer classes = {0};
    buffer_add(&classes, kinds, count);
    Py_BEGIN_ALLOW_THREADS
    if (classes.length)
        add_traits(cwd, paths, classes.data, classes.length, statted, threads);
    Py_END_ALLOW_THREADS
    return take_bytes(&classes);
}

/* The strings that these read lie in bytes objects, which the tuples keep. */
static bool read_steps(PyObject *given, name_step *steps)
{
    for (Py_ssize_t i = 0; i < PyTuple_Size(given); i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(given, i), "iy#", &steps[i].kind, &steps[i].text.data, &steps[i].text.length))
            return false;
    return true;
}

static bool read_colors(PyObject *by_class, PyObject *given, name_ending *endings, name_colors *colors)
{
    for (Py_ssize_t i = 0; by_class && i < CLASS_COUNT; i++) {
        PyObject *color = PyTuple_GetItem(by_class, i);
        string *into = &colors->by_class[i];
        if (!color || (color != Py_None && !PyArg_Parse(color, "y#", &into->data, &into->length)))
            return false;
    }
    for (Py_ssize_t i = 0; given && i < PyTuple_Size(given); i++) {
        name_ending *one = &endings[i];
        if (!PyArg_ParseTuple(PyTuple_GetItem(given, i), "y#py#", &one->text.data, &one->text.length,
                              &one->ignores_case, &one->color.data, &one->color.length))
            return false;
        if (!one->text.length)
            return PyErr_Format(PyExc_ValueError, "an ending is empty");
        add_ending(colors, one);
    }
    return true;
}

static PyObject *py_format_names(PyObject *module UNUSED, PyObject *arguments)
{
    const char *paths, *classes;
    Py_ssize_t length, count;
    PyObject *given_steps, *by_class = NULL, *given_endings = NULL, *result = NULL;
    name_colors colors = {0};
    name_style style = {.colors = &colors};
    if (!PyArg_ParseTuple(arguments, "y#y#O!y#|O!O!y#", &paths, &length, &classes, &count, &PyTuple_Type, &given_steps,
                          &style.separator.data, &style.separator.length, &PyTuple_Type, &by_class, &PyTuple_Type,
                          &given_endings, &colors.unmatched.data, &colors.unmatched.length) ||
        !check_paths(paths, length, count))
        return NULL;
    style.step_count = PyTuple_Size(given_steps);
    name_step *steps = calloc(style.step_count + 1, sizeof *steps);
    name_ending *endings = calloc(given_endings ? PyTuple_Size(given_endings) + 1 : 1, sizeof *endings);
    if (!steps || !endings) {
        PyErr_NoMemory();
    } else if (read_steps(given_steps, steps) && read_colors(by_class, given_endings, endings, &colors)) {
        buffer out = {0};
        style.steps = steps;
        PyThreadState *thread = count >= LEAST_WITHOUT_GIL ? PyEval_SaveThread() : NULL;
        format_names(&style, paths, (const uint8_t *)classes, count, &out);
        if (thread)
            PyEval_RestoreThread(thread);
        result = take_bytes(&out);
    }
    free(steps);
    free(endings);
    return result;
}

static PyMethodDef functions[] = {
    {"classify_entries", classify_entries, METH_VARARGS, NULL},
    {"format_names", py_format_names, METH_VARARGS, NULL},
    {0},
};

int bind_names(PyObject *module)
{
    if (PyModule_AddFunctions(module, functions) < 0)
        return -1;
    return ADD_CONSTANTS(module, CONSTANT(FILE_SETUID), CONSTANT(FILE_SETGID), CONSTANT(FILE_EXECUTABLE),
                         CONSTANT(FILE_LINKED), CONSTANT(DIRECTORY_OTHER_WRITABLE), CONSTANT(DIRECTORY_STICKY),
                         CONSTANT(LINK_BROKEN), CONSTANT(CLASS_KIND), CONSTANT(CLASS_COUNT), CONSTANT(STEP_TEXT),
                         CONSTANT(STEP_IF_DIRECTORY), CONSTANT(STEP_URL), CONSTANT(STEP_SPELLED),
                         CONSTANT(STEP_LEADING), CONSTANT(STEP_COLORED_NAME), CONSTANT(STEP_PATH), CONSTANT(STEP_NAME),
                         CONSTANT(STEP_PARENT), CONSTANT(STEP_PATH_STEM), CONSTANT(STEP_STEM));
}
