/* The server's calls into Linux and the C library that Python lacks. */
#include "bindings.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* These are spelled out because musl comes without the kernel's headers. The call has one number on all machines. */
enum { OPENAT2 = 437, RESOLVING_NO_LINKS = 4, IO_PRIORITY_OF_PROCESS = 1 };

static PyObject *meets_no_link(PyObject *module UNUSED, PyObject *arguments)
{
    int directory;
    const char *path;
    bool is_sure;
    if (!PyArg_ParseTuple(arguments, "iy", &directory, &path))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    struct { uint64_t flags, mode, resolve; } how = {O_PATH | O_CLOEXEC, 0, RESOLVING_NO_LINKS};
    int file = (int)syscall(OPENAT2, directory, path, &how, sizeof how);
    is_sure = file >= 0 || errno == ENOENT || errno == ENOTDIR;
    if (file >= 0)
        close(file);
    Py_END_ALLOW_THREADS
    return PyBool_FromLong(is_sure);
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
    {"meets_no_link", meets_no_link, METH_VARARGS, NULL},
    {"io_priority", io_priority, METH_VARARGS, NULL},
    {"keep_free_memory", keep_free_memory, METH_VARARGS, NULL},
    {0},
};

int bind_server(PyObject *module)
{
    return PyModule_AddFunctions(module, functions);
}
