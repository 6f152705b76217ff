/* What the bindings of native/expression/ share. */
#pragma once

#include "bindings.h"
#include "expression/program.h"

/* As those in bindings.h. The walk's binder calls them. */
int bind_locale_object(PyObject *module);
int bind_program(PyObject *module);
int bind_entry(PyObject *module);

/* Each is valid while the object lives. NULL with TypeError for an object of another type. */
const program *program_of(PyObject *object);
locale_t locale_of(PyObject *object);
