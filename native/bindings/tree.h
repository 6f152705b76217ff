/* Shared by tree.c, walk.c and model.c. */
#pragma once

#include "bindings.h"
#include "tree/visit.h"

/* The kernel inside a `Layer`, valid while the object lives; NULL with TypeError for anything else. */
const layer *layer_of(PyObject *object);

/* Reads a tuple of (offset, length) in the pool. The caller frees the catalog's tables. */
bool catalog_from(const Py_buffer *pool, PyObject *tables, catalog *into);
