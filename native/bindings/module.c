/* dejafind._native: gathers the bindings into one module, since each shared object costs 0.3 ms to load. */
#include "bindings.h"

PyTypeObject *add_type(PyObject *module, PyType_Spec *spec)
{
    PyObject *type = PyType_FromSpec(spec);
    int failed = !type || PyModule_AddType(module, (PyTypeObject *)type) < 0;
    Py_XDECREF(type);
    return failed ? NULL : (PyTypeObject *)type;
}

void free_object(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

PyObject *bytes_of(const buffer *source)
{
    if (source->failed)
        return PyErr_NoMemory();
    return PyBytes_FromStringAndSize((const char *)source->data, (Py_ssize_t)source->length);
}

PyObject *take_bytes(buffer *result)
{
    PyObject *bytes = bytes_of(result);
    buffer_free(result);
    return bytes;
}

static int (*const binders[])(PyObject *) = {
    bind_simd, bind_pool, bind_match, bind_tree, bind_blocks, bind_grep, bind_wc, bind_index, bind_arrays, bind_bench,
    bind_paths, bind_system,
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "dejafind._native", .m_size = -1};

PyMODINIT_FUNC PyInit__native(void)
{
    PyObject *module = PyModule_Create(&definition);
    for (size_t i = 0; module && i < sizeof binders / sizeof *binders; i++)
        if (binders[i](module) < 0)
            Py_CLEAR(module);
    return module;
}
