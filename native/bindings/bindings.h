/* Only the files of this directory know Python. Each converts arguments, drops the GIL and calls a kernel. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "buffer.h"
#include "match/matcher.h"

/* Each adds its functions and types to the module; -1 with an exception set on failure. */
int bind_simd(PyObject *module);
int bind_server(PyObject *module);
int bind_pool(PyObject *module);
int bind_match(PyObject *module);
int bind_tree(PyObject *module);
int bind_locale_object(PyObject *module);
int bind_program(PyObject *module);
int bind_entry(PyObject *module);
int bind_walk(PyObject *module);
int bind_blocks(PyObject *module);
int bind_mapped_text(PyObject *module);
int bind_grep(PyObject *module);
int bind_wc(PyObject *module);
int bind_index(PyObject *module);
int bind_sections(PyObject *module);
int bind_arrays(PyObject *module);
int bind_model(PyObject *module);
int bind_bench(PyObject *module);
int bind_system(PyObject *module);
int bind_watch(PyObject *module);
int bind_locale(PyObject *module);
int bind_decode(PyObject *module);
int bind_names(PyObject *module);

/* Adds a type to the module, and returns it borrowed. */
PyTypeObject *add_type(PyObject *module, PyType_Spec *spec);

/* Adds integers to the module under their C names: ADD_CONSTANTS(module, CONSTANT(ONE), {"TWO", 2}). -1 on failure. */
typedef struct {
    const char *name;
    long long value;
} constant;
int add_constants(PyObject *module, const constant *constants);
#define CONSTANT(name) {#name, name}
#define ADD_CONSTANTS(module, ...) add_constants(module, (const constant[]){__VA_ARGS__, {0}})

/* Adds a value to the module and gives up the reference, which may be NULL from a failed call. -1 on failure. */
int add_value(PyObject *module, const char *name, PyObject *value);

/* A named tuple: static record_type pair = RECORD_TYPE("Pair", RECORD_FIELD("first"), RECORD_FIELD("second")).
 * Its Python type is made on first use, since making one is slow and a search needs few. It can be pickled only if
 * that type is also added to the module. */
typedef struct {
    const char *name;
    PyStructSequence_Field *fields;
    PyObject *type;
} record_type;
#define RECORD_FIELD(name) {name, NULL}
#define RECORD_TYPE(name, ...) {"dejafind._native." name, (PyStructSequence_Field[]){__VA_ARGS__, {0}}, NULL}
PyObject *python_type(record_type *record); /* borrowed; NULL on failure */

/* An instance of such a type, from its fields in order. `format` is Py_BuildValue's, for a tuple. */
#define NEW_RECORD(type, format, ...) PyObject_CallFunction(python_type(&type), "((" format "))", __VA_ARGS__)

/* Fills C variables from the items of a dict. Each format is PyArg_Parse's, with one or two targets.
 * False with an exception unless its keys are exactly these, so that a misspelt setting cannot pass.
 * Pointers into the values are valid while the dict holds them. */
typedef struct {
    const char *name, *format;
    void *first, *second;
} setting;
bool read_settings(PyObject *given, const setting *settings);
#define SETTING(name, format, ...) {name, format, .first = __VA_ARGS__}
#define READ_SETTINGS(given, ...) read_settings(given, (const setting[]){__VA_ARGS__, {0}})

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
