/* What the bindings of native/expression/ share. */
#pragma once

#include "bindings.h"
#include "expression/program.h"

/* Each is valid while the object lives. NULL with TypeError for an object of another type. */
const program *program_of(PyObject *object);
locale_t locale_of(PyObject *object);
