/* The small functions of tree/, and compiled lists of globs. The walk itself is in walk.c. */
#include "tree.h"

#include <fcntl.h>
#include <sys/vfs.h>

PyTypeObject *rules_type;

static void rules_dealloc(rules_object *self)
{
    free(self->list.rules);
    free(self->list.sieves);
    Py_XDECREF(self->source);
    free_object((PyObject *)self);
}

static PyObject *rules_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords UNUSED)
{
    PyObject *source;
    if (!PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &source))
        return NULL;
    rules_object *self = (rules_object *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    size_t count = (size_t)PyTuple_Size(source);
    self->source = Py_NewRef(source);
    self->list = (rule_list){count, calloc(count + 1, sizeof(glob_rule)), calloc(count / 64 + 1, sizeof(rule_sieve))};
    bool good = (self->list.rules && self->list.sieves) || PyErr_NoMemory();
    for (size_t i = 0; good && i < count; i++) {
        glob_rule *rule = &self->list.rules[i];
        good = PyArg_Parse(PyTuple_GetItem(source, (Py_ssize_t)i), "(Iy#y#y#)", &rule->flags, &rule->prefix,
                           &rule->prefix_length, &rule->steps, &rule->step_count, &rule->suffix,
                           &rule->suffix_length);
        rule->step_count /= sizeof(glob_step);
    }
    if (!good) {
        Py_DECREF(self);
        return NULL;
    }
    rules_prepare(&self->list);
    return (PyObject *)self;
}

static PyType_Spec rules_spec = {
    "dejafind._native.Rules", sizeof(rules_object), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, rules_new}, {Py_tp_dealloc, rules_dealloc}, {0}},
};

bool catalog_from(const Py_buffer *pool, PyObject *tables, catalog *into)
{
    size_t count = (size_t)PyTuple_Size(tables), size = (size_t)pool->len;
    region *regions = calloc(count + 1, sizeof *regions);
    *into = (catalog){{pool->buf, size}, regions, count};
    for (size_t i = 0; regions && i < count; i++) {
        size_t offset, length;
        if (!PyArg_Parse(PyTuple_GetItem(tables, (Py_ssize_t)i), "(KK)", &offset, &length))
            return false;
        if (offset <= size && length <= size - offset)
            regions[i] = (region){into->pool.data + offset, length};
    }
    return regions || PyErr_NoMemory();
}

static PyObject *find_listing(PyObject *module UNUSED, PyObject *arguments)
{
    Py_buffer pool;
    PyObject *tables, *offset = NULL;
    const char *path;
    size_t length;
    catalog known;
    if (!PyArg_ParseTuple(arguments, "y*O!y#", &pool, &PyTuple_Type, &tables, &path, &length))
        return NULL;
    if (catalog_from(&pool, tables, &known)) {
        const listing *found = catalog_find(&known, path, length);
        offset = PyLong_FromSsize_t(found && listing_intact(found) ? (const uint8_t *)found - known.pool.data : 0);
    }
    free((void *)known.tables);
    PyBuffer_Release(&pool);
    return offset;
}

static PyObject *key_of_path(PyObject *module UNUSED, PyObject *path)
{
    char *bytes;
    Py_ssize_t length;
    if (PyBytes_AsStringAndSize(path, &bytes, &length) < 0)
        return NULL;
    return PyLong_FromUnsignedLongLong(listing_key(bytes, (size_t)length));
}

static PyObject *open_path(PyObject *module UNUSED, PyObject *arguments)
{
    int directory, flags, descriptor;
    const char *path;
    if (!PyArg_ParseTuple(arguments, "iyi", &directory, &path, &flags))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    descriptor = open_below(directory, path, flags);
    Py_END_ALLOW_THREADS
    return descriptor < 0 ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(descriptor);
}

static PyObject *stamp_at(PyObject *module UNUSED, PyObject *arguments)
{
    int directory;
    const char *path;
    struct statx status;
    if (!PyArg_ParseTuple(arguments, "iy", &directory, &path))
        return NULL;
    if (stat_below(directory, path, AT_STATX_FORCE_SYNC, &status))
        return PyErr_SetFromErrno(PyExc_OSError);
    stamp now = stamp_of(&status);
    return PyBytes_FromStringAndSize((const char *)&now, sizeof now);
}

static PyObject *file_system_of(PyObject *module UNUSED, PyObject *arguments)
{
    enum { UNIQUE_MOUNT_ID = 0x4000 }; /* Linux 6.8; older kernels answer with the id that gets reused */
    int descriptor;
    struct statfs system;
    struct statx status;
    if (!PyArg_ParseTuple(arguments, "i", &descriptor))
        return NULL;
    if (fstatfs(descriptor, &system) || statx(descriptor, "", AT_EMPTY_PATH, UNIQUE_MOUNT_ID, &status))
        return PyErr_SetFromErrno(PyExc_OSError);
    unsigned long long mount = status.stx_mask & UNIQUE_MOUNT_ID ? status.stx_mnt_id : 0;
    return Py_BuildValue("IK", (unsigned)system.f_type, mount);
}

static PyObject *capabilities(PyObject *module UNUSED, PyObject *arguments UNUSED)
{
    return PyLong_FromUnsignedLongLong(effective_capabilities());
}

static PyObject *coarsen_stamps(PyObject *module UNUSED, PyObject *arguments)
{
    long long tick;
    if (!PyArg_ParseTuple(arguments, "L", &tick))
        return NULL;
    stamp_tick = tick;
    return Py_NewRef(Py_None);
}

static PyMethodDef functions[] = {
    {"find_listing", find_listing, METH_VARARGS, NULL},
    {"listing_key", key_of_path, METH_O, NULL},
    {"open_below", open_path, METH_VARARGS, NULL},
    {"stamp_at", stamp_at, METH_VARARGS, NULL},
    {"file_system_of", file_system_of, METH_VARARGS, NULL},
    {"capabilities", capabilities, METH_NOARGS, NULL},
    {"coarsen_stamps", coarsen_stamps, METH_VARARGS, NULL},
    {0},
};

int bind_tree(PyObject *module)
{
    rules_type = add_type(module, &rules_spec);
    return rules_type && add_type(module, &walk_spec) ? PyModule_AddFunctions(module, functions) : -1;
}
