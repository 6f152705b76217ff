/* What the server needs to check a client and its paths quickly, and calls that Python lacks. */
#include "bindings.h"

#include <errno.h>
#include <malloc.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "system/identity.h"
#include "system/paths.h"

enum { IO_PRIORITY_OF_PROCESS = 1 }; /* musl comes without the kernel's headers */

static PyObject *paths_are_missing(PyObject *module UNUSED, PyObject *arguments)
{
    const char *paths;
    size_t length;
    bool are;
    if (!PyArg_ParseTuple(arguments, "y#", &paths, &length))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    are = are_missing(paths, length);
    Py_END_ALLOW_THREADS
    return PyBool_FromLong(are);
}

static PyObject *meets_no_link(PyObject *module UNUSED, PyObject *arguments)
{
    int directory;
    const char *path;
    bool is_sure;
    if (!PyArg_ParseTuple(arguments, "iy", &directory, &path))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    int file = open_without_links(directory, path);
    is_sure = file >= 0 || errno == ENOENT || errno == ENOTDIR;
    if (file >= 0)
        close(file);
    Py_END_ALLOW_THREADS
    return PyBool_FromLong(is_sure);
}

static PyObject *survey(PyObject *module UNUSED, PyObject *arguments)
{
    int directory;
    const char *paths;
    Py_ssize_t length;
    buffer kinds = {0};
    unsigned long long size;
    if (!PyArg_ParseTuple(arguments, "iy#", &directory, &paths, &length))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    size = survey_paths(directory, paths, (size_t)length, &kinds);
    Py_END_ALLOW_THREADS
    return Py_BuildValue("NK", take_bytes(&kinds), size);
}

static PyObject *process_identity(PyObject *module UNUSED, PyObject *arguments)
{
    int process, error;
    const char *fields, *links;
    Py_ssize_t length;
    buffer items = {0};
    if (!PyArg_ParseTuple(arguments, "iy#y#", &process, &fields, &length, &links, &length))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    error = read_identity(process, fields, links, &items) ? 0 : errno;
    Py_END_ALLOW_THREADS
    if (!error)
        return take_bytes(&items);
    buffer_free(&items);
    errno = error;
    return PyErr_SetFromErrno(PyExc_OSError);
}

static PyObject *io_priority(PyObject *module UNUSED, PyObject *arguments)
{
    int process;
    if (!PyArg_ParseTuple(arguments, "i", &process))
        return NULL;
    long priority = syscall(SYS_ioprio_get, IO_PRIORITY_OF_PROCESS, process);
    return PyLong_FromLong(priority < 0 ? 0 : priority);
}

static PyObject *keep_free_memory(PyObject *module UNUSED, PyObject *arguments)
{
    int largest_block, most;
    if (!PyArg_ParseTuple(arguments, "ii", &largest_block, &most))
        return NULL;
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, largest_block);
    mallopt(M_TRIM_THRESHOLD, most);
#endif
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"are_missing", paths_are_missing, METH_VARARGS, NULL},
    {"meets_no_link", meets_no_link, METH_VARARGS, NULL},
    {"survey_paths", survey, METH_VARARGS, NULL},
    {"process_identity", process_identity, METH_VARARGS, NULL},
    {"io_priority", io_priority, METH_VARARGS, NULL},
    {"keep_free_memory", keep_free_memory, METH_VARARGS, NULL},
    {0},
};

int bind_server(PyObject *module)
{
    return ADD_CONSTANTS(module, CONSTANT(MAYBE_LINKED)) < 0 ? -1 : PyModule_AddFunctions(module, functions);
}
