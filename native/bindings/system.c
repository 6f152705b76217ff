/* Calls that a Python built for an old C library lacks, as conda's does. */
#include "bindings.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#ifndef RWF_NOWAIT
#define RWF_NOWAIT 8
#endif

static int spawn_in_new_session(pid_t *child, char **words, PyObject *closed)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    int error = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    for (int descriptor = 0; !error && descriptor < 3; descriptor++)
        error = posix_spawn_file_actions_addopen(&actions, descriptor, "/dev/null", O_RDWR, 0);
    for (Py_ssize_t i = 0; !error && i < PyTuple_Size(closed); i++)
        error = posix_spawn_file_actions_addclose(&actions, (int)PyLong_AsLong(PyTuple_GetItem(closed, i)));
    if (!error)
        error = posix_spawn_file_actions_addchdir_np(&actions, "/");
    if (!error)
        error = posix_spawn(child, words[0], &actions, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static PyObject *spawn_detached(PyObject *module UNUSED, PyObject *arguments)
{
    PyObject *command, *closed;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyTuple_Type, &command, &PyTuple_Type, &closed))
        return NULL;
    Py_ssize_t count = PyTuple_Size(command);
    if (count < 1)
        return PyErr_Format(PyExc_ValueError, "the command is empty");
    char **words = calloc((size_t)count + 1, sizeof *words);
    if (!words)
        return PyErr_NoMemory();
    bool failed = false;
    for (Py_ssize_t i = 0; !failed && i < count; i++)
        failed = PyBytes_AsStringAndSize(PyTuple_GetItem(command, i), &words[i], NULL) < 0;
    pid_t child = 0;
    int error = failed ? 0 : spawn_in_new_session(&child, words, closed);
    free(words);
    errno = error;
    return failed ? NULL : error ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(child);
}

static char bus_error_line[256];

static void on_bus_error(int number, siginfo_t *cause, void *context UNUSED)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (cause->si_code != BUS_ADRERR) { /* not from a mapped file, so it ends the process as it would have */
        signal(number, SIG_DFL);
        raise(number);
        return;
    }
    while (atomic_flag_test_and_set(&reported)) /* another thread is writing the line, and will exit */
        pause();
    ssize_t written UNUSED = write(STDERR_FILENO, bus_error_line, strlen(bus_error_line));
    _exit(2);
}

static PyObject *exit_on_bus_error(PyObject *module UNUSED, PyObject *arguments)
{
    const char *line;
    if (!PyArg_ParseTuple(arguments, "y", &line))
        return NULL;
    snprintf(bus_error_line, sizeof bus_error_line, "%s", line);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, NULL);
    Py_RETURN_NONE;
}

static PyObject *memory_file(PyObject *module UNUSED, PyObject *arguments UNUSED)
{
    int descriptor = memfd_create("dejafind", MFD_CLOEXEC);
    return descriptor < 0 ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(descriptor);
}

static PyObject *read_would_wait(PyObject *module UNUSED, PyObject *arguments)
{
    int descriptor;
    long long offset;
    char byte;
    if (!PyArg_ParseTuple(arguments, "iL", &descriptor, &offset))
        return NULL;
    /* musl has no preadv2 before 1.2.5. The system call takes the offset in two halves. */
    long got = syscall(SYS_preadv2, descriptor, &(struct iovec){&byte, 1}, 1L, (long)offset, (long)(offset >> 32),
                       RWF_NOWAIT);
    return PyBool_FromLong(got < 0 && errno == EAGAIN);
}

static PyMethodDef functions[] = {
    {"spawn_detached", spawn_detached, METH_VARARGS, NULL},
    {"exit_on_bus_error", exit_on_bus_error, METH_VARARGS, NULL},
    {"memory_file", memory_file, METH_NOARGS, NULL},
    {"read_would_wait", read_would_wait, METH_VARARGS, NULL},
    {0},
};

int bind_system(PyObject *module)
{
    return PyModule_AddFunctions(module, functions);
}
