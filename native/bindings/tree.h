/* Shared by tree.c and walk.c. */
#pragma once

#include "bindings.h"
#include "match/glob.h"
#include "tree/listing.h"

typedef struct {
    PyObject_HEAD
    PyObject *source; /* owns the bytes that the rules point into */
    rule_list list;
} rules_object;

extern PyTypeObject *rules_type;
extern PyType_Spec walk_spec;

/* Reads a tuple of (offset, length) in the pool. The caller frees the catalog's tables. */
bool catalog_from(const Py_buffer *pool, PyObject *tables, catalog *into);
