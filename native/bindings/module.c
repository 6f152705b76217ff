/* dejafind._native: gathers the bindings into one module, since each shared object costs 0.3 ms to load. */
#include "bindings.h"

PyTypeObject *add_type(PyObject *module, PyType_Spec *spec)
{
    PyObject *type = PyType_FromSpec(spec);
    int failed = !type || PyModule_AddType(module, (PyTypeObject *)type) < 0;
    Py_XDECREF(type);
    return failed ? NULL : (PyTypeObject *)type;
}

int add_constants(PyObject *module, const constant *constants)
{
    for (; constants->name; constants++)
        if (add_value(module, constants->name, PyLong_FromLongLong(constants->value)) < 0)
            return -1;
    return 0;
}

int add_value(PyObject *module, const char *name, PyObject *value)
{
    int result = PyModule_AddObjectRef(module, name, value);
    Py_XDECREF(value);
    return result;
}

PyObject *python_type(record_type *record)
{
    if (!record->type) {
        PyStructSequence_Desc description = {.name = record->name, .fields = record->fields};
        while (record->fields[description.n_in_sequence].name)
            description.n_in_sequence++;
        record->type = (PyObject *)PyStructSequence_NewType(&description);
    }
    return record->type;
}

bool read_settings(PyObject *given, const setting *settings)
{
    Py_ssize_t count = 0;
    for (const setting *one = settings; one->name; one++, count++) {
        PyObject *value = PyMapping_GetItemString(given, one->name);
        bool good = value && PyArg_Parse(value, one->format, one->first, one->second);
        Py_XDECREF(value);
        if (!good)
            return false;
    }
    return PyObject_Size(given) == count || PyErr_Format(PyExc_TypeError, "an unknown setting is among %R", given);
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
    bind_server, bind_simd, bind_pool, bind_match, bind_tree, bind_blocks, bind_grep, bind_wc, bind_index, bind_arrays,
    bind_bench, bind_sections, bind_locale_object, bind_program, bind_entry, bind_walk, bind_model, bind_system,
    bind_locale, bind_mapped_text, bind_watch, bind_names, bind_decode,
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
