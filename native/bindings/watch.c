/* The watcher's system calls that Python lacks. It has one thread, so they keep the GIL. */
#include "bindings.h"

#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>

#include "system/files.h"
#include "system/inotify.h"

static PyObject *number_or_error(int result)
{
    return result < 0 ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(result);
}

static PyObject *inotify_open(PyObject *module UNUSED, PyObject *arguments UNUSED)
{
    return number_or_error(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
}

static PyObject *inotify_add(PyObject *module UNUSED, PyObject *arguments)
{
    int descriptor;
    const char *path;
    unsigned mask;
    if (!PyArg_ParseTuple(arguments, "iyI", &descriptor, &path, &mask))
        return NULL;
    return number_or_error(inotify_add_watch(descriptor, path, mask));
}

static PyObject *inotify_remove(PyObject *module UNUSED, PyObject *arguments)
{
    int descriptor, watch;
    if (!PyArg_ParseTuple(arguments, "ii", &descriptor, &watch))
        return NULL;
    inotify_rm_watch(descriptor, watch); /* fails only if the watch has gone already */
    Py_RETURN_NONE;
}

static PyObject *inotify_queued(PyObject *module UNUSED, PyObject *arguments)
{
    int descriptor;
    return PyArg_ParseTuple(arguments, "i", &descriptor) ? number_or_error(queued_event_bytes(descriptor)) : NULL;
}

static PyObject *inotify_read(PyObject *module UNUSED, PyObject *arguments)
{
    int descriptor;
    unsigned most;
    event_batch batch;
    if (!PyArg_ParseTuple(arguments, "iI", &descriptor, &most))
        return NULL;
    if (!read_events(descriptor, most, &batch))
        return PyErr_SetFromErrno(PyExc_OSError);
    PyObject *events = PyList_New(0);
    for (const struct inotify_event *event; events && (event = next_event(&batch));) {
        PyObject *item = Py_BuildValue("iIy", event->wd, event->mask, event->len ? event->name : "");
        if (!item || PyList_Append(events, item) < 0)
            Py_CLEAR(events);
        Py_XDECREF(item);
    }
    return events ? Py_BuildValue("nN", (Py_ssize_t)batch.length, events) : NULL;
}

static PyObject *path_is_encrypted(PyObject *module UNUSED, PyObject *arguments)
{
    const char *path;
    struct statx status;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    return PyBool_FromLong(!stat_below(AT_FDCWD, path, 0, &status) && is_encrypted(&status));
}

static PyObject *die_with_parent(PyObject *module UNUSED, PyObject *arguments UNUSED)
{
    if (prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL) < 0)
        return PyErr_SetFromErrno(PyExc_OSError);
    Py_RETURN_NONE;
}

static PyObject *trim_heap(PyObject *module UNUSED, PyObject *arguments UNUSED)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"inotify_open", inotify_open, METH_NOARGS, NULL},
    {"inotify_add", inotify_add, METH_VARARGS, NULL},
    {"inotify_remove", inotify_remove, METH_VARARGS, NULL},
    {"inotify_queued", inotify_queued, METH_VARARGS, NULL},
    {"inotify_read", inotify_read, METH_VARARGS, NULL},
    {"is_encrypted", path_is_encrypted, METH_VARARGS, NULL},
    {"die_with_parent", die_with_parent, METH_NOARGS, NULL},
    {"trim_heap", trim_heap, METH_NOARGS, NULL},
    {0},
};

int bind_watch(PyObject *module)
{
    if (ADD_CONSTANTS(module, CONSTANT(IN_MODIFY), CONSTANT(IN_ATTRIB), CONSTANT(IN_CLOSE_WRITE), CONSTANT(IN_OPEN),
                      CONSTANT(IN_MOVED_FROM), CONSTANT(IN_MOVED_TO), CONSTANT(IN_CREATE), CONSTANT(IN_DELETE),
                      CONSTANT(IN_DELETE_SELF), CONSTANT(IN_MOVE_SELF), CONSTANT(IN_UNMOUNT), CONSTANT(IN_Q_OVERFLOW),
                      CONSTANT(IN_IGNORED), CONSTANT(IN_ISDIR), CONSTANT(IN_ONLYDIR), CONSTANT(IN_DONT_FOLLOW),
                      CONSTANT(IN_EXCL_UNLINK)) < 0)
        return -1;
    return PyModule_AddFunctions(module, functions);
}
