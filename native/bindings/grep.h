/* What grep.c takes from grep_values.c. */
#pragma once

#include "bindings.h"
#include "scan/grep.h"

typedef struct {
    PyObject_HEAD
    file_progress progress;
} FileProgress;

extern PyTypeObject *progress_type;

/* A setting that is not in the dictionary stays zero or empty. An unknown one is a TypeError. */
bool fill_grep_settings(grep_settings *settings, PyObject *values, PyObject *conditions);

/* Adds FileProgress, the constants and the functions that need no settings. */
int bind_grep_values(PyObject *module);
int bind_records(PyObject *module);

static inline slice slice_of(const Py_buffer *view)
{
    return (slice){view->buf, (size_t)view->len};
}
