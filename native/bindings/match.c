#include "bindings.h"

static PyMethodDef functions[] = {{0}};

int bind_match(PyObject *module)
{
    return PyModule_AddFunctions(module, functions);
}
