/* Only the files of this directory know Python. Each converts arguments, drops the GIL and calls a kernel. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "buffer.h"
#include "match/matcher.h"

/* Each adds its functions and types to the module; -1 with an exception set on failure. */
int bind_simd(PyObject *module);
int bind_pool(PyObject *module);
int bind_match(PyObject *module);
int bind_tree(PyObject *module);
int bind_blocks(PyObject *module);
int bind_grep(PyObject *module);
int bind_wc(PyObject *module);
int bind_index(PyObject *module);
int bind_arrays(PyObject *module);
int bind_paths(PyObject *module);
int bind_bench(PyObject *module);
int bind_system(PyObject *module);

/* Adds a type to the module, and returns it borrowed. */
PyTypeObject *add_type(PyObject *module, PyType_Spec *spec);

/* The last step of a tp_dealloc. */
void free_object(PyObject *self);

/* A copy of the buffer as bytes, or MemoryError if it ever failed to grow. */
PyObject *bytes_of(const buffer *source);

/* The same, and frees the buffer. */
PyObject *take_bytes(buffer *source);

/* The kernel inside a `Matcher`, valid while the object lives; NULL with TypeError for anything else. */
const matcher *matcher_of(PyObject *object);

/* For a PyMethodDef whose function takes keywords or a typed `self`. */
#define METHOD(function) ((PyCFunction)(void (*)(void))(function))
#define UNUSED __attribute__((unused))
