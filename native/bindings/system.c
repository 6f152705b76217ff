/* The calls of native/system: those that Python lacks, or lacks when built for an old C library, as conda's is. */
#include "bindings.h"

#include <stddef.h>

#include "system/files.h"
#include "system/processes.h"
#include "system/writers.h"

static PyObject *open_path(PyObject *module UNUSED, PyObject *arguments)
{
    int directory, flags, descriptor;
    const char *path;
    if (!PyArg_ParseTuple(arguments, "iyi", &directory, &path, &flags))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    descriptor = open_below(directory, path, flags);
    Py_END_ALLOW_THREADS
    return descriptor < 0 ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(descriptor);
}

static PyObject *stamp_at(PyObject *module UNUSED, PyObject *arguments)
{
    int directory;
    const char *path;
    struct statx status;
    if (!PyArg_ParseTuple(arguments, "iy", &directory, &path))
        return NULL;
    if (stat_below(directory, path, AT_STATX_FORCE_SYNC, &status))
        return PyErr_SetFromErrno(PyExc_OSError);
    stamp now = stamp_of(&status);
    return PyBytes_FromStringAndSize((const char *)&now, sizeof now);
}

static PyObject *stamp_paths(PyObject *module UNUSED, PyObject *arguments)
{
    int directory;
    const char *paths;
    size_t length;
    if (!PyArg_ParseTuple(arguments, "iy#", &directory, &paths, &length))
        return NULL;
    buffer stamps = {0};
    Py_BEGIN_ALLOW_THREADS
    stamp_each(directory, paths, length, &stamps);
    Py_END_ALLOW_THREADS
    return take_bytes(&stamps);
}

static PyObject *get_file_system(PyObject *module UNUSED, PyObject *arguments)
{
    int descriptor;
    uint32_t magic;
    uint64_t mount;
    if (!PyArg_ParseTuple(arguments, "i", &descriptor))
        return NULL;
    if (file_system_of(descriptor, &magic, &mount))
        return PyErr_SetFromErrno(PyExc_OSError);
    return Py_BuildValue("IK", magic, (unsigned long long)mount);
}

static PyObject *get_birth_time(PyObject *module UNUSED, PyObject *arguments)
{
    int cwd;
    const char *path;
    struct statx_timestamp born;
    if (!PyArg_ParseTuple(arguments, "iy", &cwd, &path))
        return NULL;
    if (birth_time(cwd, path, &born))
        return PyErr_SetFromErrno(PyExc_OSError);
    return Py_BuildValue("LI", born.tv_sec, born.tv_nsec);
}

static PyObject *identify(PyObject *module UNUSED, PyObject *arguments)
{
    const char *path;
    stamp found;
    int failed;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    failed = stamp_without_times(path, &found);
    Py_END_ALLOW_THREADS
    if (failed)
        return PyErr_SetFromErrnoWithFilename(PyExc_OSError, path);
    return Py_BuildValue("(KK)K", found.device, found.inode, found.size);
}

static PyObject *sync_all(PyObject *module UNUSED, PyObject *arguments)
{
    int descriptor, failed;
    if (!PyArg_ParseTuple(arguments, "i", &descriptor))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    failed = sync_file_system(descriptor);
    Py_END_ALLOW_THREADS
    return failed ? PyErr_SetFromErrno(PyExc_OSError) : Py_NewRef(Py_None);
}

static PyObject *capabilities(PyObject *module UNUSED, PyObject *arguments UNUSED)
{
    return PyLong_FromUnsignedLongLong(effective_capabilities());
}

static PyObject *coarsen_stamps(PyObject *module UNUSED, PyObject *arguments)
{
    long long tick;
    if (!PyArg_ParseTuple(arguments, "L", &tick))
        return NULL;
    stamp_tick = tick;
    return Py_NewRef(Py_None);
}

/* The items of a tuple of bytes as C strings, and then NULL. The caller frees the array. */
static char **strings_of(PyObject *tuple)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    char **strings = calloc((size_t)count + 1, sizeof *strings);
    for (Py_ssize_t i = 0; strings && i < count; i++) {
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, i), &strings[i], NULL) < 0) {
            free(strings);
            return NULL;
        }
    }
    return strings ? strings : (char **)PyErr_NoMemory();
}

static PyObject *spawn_detached(PyObject *module UNUSED, PyObject *arguments)
{
    PyObject *command, *env;
    const char *closed;
    size_t size;
    if (!PyArg_ParseTuple(arguments, "O!O!y#", &PyTuple_Type, &command, &PyTuple_Type, &env, &closed, &size))
        return NULL;
    if (!PyTuple_Size(command))
        return PyErr_Format(PyExc_ValueError, "the command is empty");
    char **words = strings_of(command), **variables = words ? strings_of(env) : NULL;
    pid_t child = 0;
    int error = variables ? spawn_in_new_session(&child, words, variables, (const int *)closed, size / sizeof(int)) : 0;
    free(words);
    free(variables);
    errno = error;
    return PyErr_Occurred() ? NULL : error ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(child);
}

static PyObject *handle_bus_errors(PyObject *module UNUSED, PyObject *arguments)
{
    const char *line;
    if (!PyArg_ParseTuple(arguments, "y", &line))
        return NULL;
    exit_on_bus_error(line);
    Py_RETURN_NONE;
}

static PyObject *open_memory_file(PyObject *module UNUSED, PyObject *arguments UNUSED)
{
    int descriptor = memory_file();
    return descriptor < 0 ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(descriptor);
}

static PyObject *would_wait(PyObject *module UNUSED, PyObject *arguments)
{
    int descriptor;
    long long offset;
    if (!PyArg_ParseTuple(arguments, "iL", &descriptor, &offset))
        return NULL;
    return PyBool_FromLong(read_would_wait(descriptor, offset));
}

static PyObject *survey_writers(PyObject *module UNUSED, PyObject *arguments UNUSED)
{
    writers found = {0};
    int error;
    Py_BEGIN_ALLOW_THREADS
    error = find_writers(&found);
    Py_END_ALLOW_THREADS
    PyObject *descriptors = error ? NULL : bytes_of(&found.descriptors);
    PyObject *mappings = descriptors ? bytes_of(&found.mappings) : NULL;
    buffer_free(&found.descriptors);
    buffer_free(&found.mappings);
    errno = error;
    if (error)
        return PyErr_SetFromErrno(PyExc_OSError);
    return Py_BuildValue("NNO", descriptors, mappings, found.is_incomplete ? Py_False : Py_True);
}

static PyMethodDef functions[] = {
    {"open_below", open_path, METH_VARARGS, NULL},
    {"stamp_at", stamp_at, METH_VARARGS, NULL},
    {"stamp_each", stamp_paths, METH_VARARGS, NULL},
    {"file_system_of", get_file_system, METH_VARARGS, NULL},
    {"birth_time", get_birth_time, METH_VARARGS, NULL},
    {"identify", identify, METH_VARARGS, NULL},
    {"sync_file_system", sync_all, METH_VARARGS, NULL},
    {"capabilities", capabilities, METH_NOARGS, NULL},
    {"coarsen_stamps", coarsen_stamps, METH_VARARGS, NULL},
    {"spawn_detached", spawn_detached, METH_VARARGS, NULL},
    {"exit_on_bus_error", handle_bus_errors, METH_VARARGS, NULL},
    {"memory_file", open_memory_file, METH_NOARGS, NULL},
    {"read_would_wait", would_wait, METH_VARARGS, NULL},
    {"find_writers", survey_writers, METH_NOARGS, NULL},
    {0},
};

int bind_system(PyObject *module)
{
#define WORD(field) offsetof(stamp, field) / sizeof(uint64_t)
    PyObject *fields = Py_BuildValue("nnnnn", WORD(device), WORD(inode), WORD(size), WORD(mtime), WORD(ctime));
    if (add_value(module, "STAMP_FIELDS", fields) < 0 || ADD_CONSTANTS(module, {"STAMP_SIZE", sizeof(stamp)}) < 0)
        return -1;
    return PyModule_AddFunctions(module, functions);
}
