/* Tells and sets the SIMD level, so that tests and benchmarks can run each variant of a kernel. */
#include "bindings.h"

#include "system/simd.h"

static PyObject *simd_levels(PyObject *module UNUSED, PyObject *arguments UNUSED)
{
    PyObject *names = PyList_New(0);
    for (simd_level level = 0; names && level < SIMD_LEVELS; level++) {
        if (!simd_supported(level))
            continue;
        PyObject *name = PyUnicode_FromString(simd_names[level]);
        if (!name || PyList_Append(names, name) < 0)
            Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return names;
}

static PyObject *current_simd(PyObject *module UNUSED, PyObject *arguments UNUSED)
{
    return PyUnicode_FromString(simd_names[simd_in_use]);
}

static PyObject *use_simd(PyObject *module UNUSED, PyObject *name)
{
    for (simd_level level = 0; PyUnicode_Check(name) && level < SIMD_LEVELS; level++) {
        if (simd_supported(level) && PyUnicode_CompareWithASCIIString(name, simd_names[level]) == 0) {
            simd_in_use = level;
            return Py_NewRef(Py_None);
        }
    }
    return PyErr_Format(PyExc_ValueError, "this CPU has no SIMD level %R", name);
}

static PyMethodDef functions[] = {
    {"simd_levels", simd_levels, METH_NOARGS, NULL},
    {"current_simd", current_simd, METH_NOARGS, NULL},
    {"use_simd", use_simd, METH_O, NULL},
    {0},
};

int bind_simd(PyObject *module)
{
    simd_use_best();
    return PyModule_AddFunctions(module, functions);
}
