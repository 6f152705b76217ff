#include "bindings.h"

static PyMethodDef functions[] = {{0}};

int bind_index(PyObject *module)
{
    return PyModule_AddFunctions(module, functions);
}
