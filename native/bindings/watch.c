/* The server's system calls that Python lacks. They are quick, so they keep the GIL. */
#include "bindings.h"

#include <malloc.h>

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

/* Unless `names_files`, only a subdirectory's name is kept. The events of files then repeat, and a run of them is given once. */
static PyObject *directory_events(PyObject *module UNUSED, PyObject *arguments)
{
    int descriptor, names_files, last_watch = 0;
    event_batch batch;
    if (!PyArg_ParseTuple(arguments, "ip", &descriptor, &names_files))
        return NULL;
    int left = queued_event_bytes(descriptor);
    PyObject *events = left < 0 ? PyErr_SetFromErrno(PyExc_OSError) : PyList_New(0);
    for (; events && left > 0; left -= (int)batch.length) {
        if (!read_events(descriptor, (size_t)left, &batch)) {
            PyErr_SetFromErrno(PyExc_OSError);
            Py_CLEAR(events);
        }
        for (const struct inotify_event *event; events && (event = next_event(&batch));) {
            bool is_of_file = !names_files && event->len && !(event->mask & IN_ISDIR);
            if (is_of_file && (event->mask & IN_ATTRIB || event->wd == last_watch))
                continue;
            last_watch = is_of_file ? event->wd : 0;
            PyObject *item = Py_BuildValue("iIy", event->wd, event->mask, event->len && !is_of_file ? event->name : "");
            if (!item || PyList_Append(events, item) < 0)
                Py_CLEAR(events);
            Py_XDECREF(item);
        }
    }
    return events;
}

static PyObject *mount_of(PyObject *module UNUSED, PyObject *arguments)
{
    int descriptor;
    struct statx status;
    if (!PyArg_ParseTuple(arguments, "i", &descriptor))
        return NULL;
    if (stat_below(descriptor, "", 0, &status))
        return PyErr_SetFromErrno(PyExc_OSError);
    bool is_told = status.stx_mask & STATX_MNT_ID && !is_encrypted(&status);
    return is_told ? PyLong_FromUnsignedLongLong(status.stx_mnt_id) : Py_NewRef(Py_None);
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
    {"directory_events", directory_events, METH_VARARGS, NULL},
    {"plain_mount_of", mount_of, METH_VARARGS, NULL},
    {"trim_heap", trim_heap, METH_NOARGS, NULL},
    {0},
};

int bind_watch(PyObject *module)
{
    if (ADD_CONSTANTS(module, CONSTANT(IN_ATTRIB), CONSTANT(IN_MOVED_FROM), CONSTANT(IN_MOVED_TO), CONSTANT(IN_CREATE),
                      CONSTANT(IN_DELETE), CONSTANT(IN_DELETE_SELF), CONSTANT(IN_MOVE_SELF), CONSTANT(IN_UNMOUNT),
                      CONSTANT(IN_Q_OVERFLOW), CONSTANT(IN_IGNORED), CONSTANT(IN_ISDIR), CONSTANT(IN_ONLYDIR),
                      CONSTANT(IN_DONT_FOLLOW), CONSTANT(IN_MODIFY), CONSTANT(IN_CLOSE_WRITE)) < 0)
        return -1;
    return PyModule_AddFunctions(module, functions);
}
