/* What a walk is made from: lists of globs, layers of them, and the listings in a pool. */
#include "tree.h"

typedef struct {
    PyObject_HEAD
    PyObject *source; /* owns the bytes that the rules point into */
    rule_list list;
} rules_object;

typedef struct {
    PyObject_HEAD
    PyObject *source; /* owns what the layer points into */
    layer layer;
} layer_object;

static PyTypeObject *rules_type, *layer_type;
static record_type listing_type = RECORD_TYPE(
    "Listing", RECORD_FIELD("offset"), RECORD_FIELD("length"), RECORD_FIELD("stamp"), RECORD_FIELD("path"),
    RECORD_FIELD("kinds"), RECORD_FIELD("names"), RECORD_FIELD("is_intact"));

static void rules_dealloc(rules_object *self)
{
    free(self->list.rules);
    free(self->list.prefilters);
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
    self->list = (rule_list){count, calloc(count + 1, sizeof(glob_rule)), calloc(count / 64 + 1, sizeof(rule_prefilter))};
    bool good = (self->list.rules && self->list.prefilters) || PyErr_NoMemory();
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

static PyObject *rules_skips(rules_object *self, PyObject *arguments)
{
    const char *path;
    Py_ssize_t length;
    int is_directory;
    if (!PyArg_ParseTuple(arguments, "y#p", &path, &length, &is_directory))
        return NULL;
    const char *slash = memrchr(path, '/', (size_t)length);
    size_t name_length = (size_t)(path + length - (slash ? slash + 1 : path));
    const glob_rule *rule = rules_match(&self->list, path, (size_t)length, name_length ? name_length : length > 0, is_directory);
    return PyBool_FromLong(rule && !(rule->flags & RULE_KEEPS));
}

static PyMethodDef rules_methods[] = {{"skips", METHOD(rules_skips), METH_VARARGS, NULL}, {0}};
static PyType_Spec rules_spec = {
    "dejafind._native.Rules", sizeof(rules_object), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, rules_new}, {Py_tp_dealloc, rules_dealloc}, {Py_tp_methods, rules_methods}, {0}},
};

static void layer_dealloc(layer_object *self)
{
    Py_XDECREF(self->source);
    free_object((PyObject *)self);
}

static PyObject *layer_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"", "", "prefix", "strip", "only_skips", "base", NULL};
    rules_object *rules;
    layer it = {0};
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O!i|$y#npy#", names, rules_type, &rules, &it.event,
                                     &it.prefix, &it.prefix_length, &it.strip, &it.only_skips, &it.base,
                                     &it.base_length))
        return NULL;
    it.rules = &rules->list;
    layer_object *self = (layer_object *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->layer = it;
    if (!(self->source = Py_BuildValue("ON", arguments, keywords ? PyDict_Values(keywords) : PyList_New(0))))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static PyType_Spec layer_spec = {
    "dejafind._native.Layer", sizeof(layer_object), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, layer_new}, {Py_tp_dealloc, layer_dealloc}, {0}},
};

const layer *layer_of(PyObject *object)
{
    if (Py_IS_TYPE(object, layer_type))
        return &((layer_object *)object)->layer;
    PyErr_SetString(PyExc_TypeError, "expected a Layer");
    return NULL;
}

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

static PyObject *read_listing(PyObject *module UNUSED, PyObject *arguments)
{
    Py_buffer data;
    unsigned long long offset;
    if (!PyArg_ParseTuple(arguments, "y*K", &data, &offset))
        return NULL;
    const listing *it = (uintptr_t)data.buf % 8 ? NULL : listing_at((region){data.buf, (size_t)data.len}, offset);
    PyObject *result = !it ? Py_NewRef(Py_None) :
        NEW_RECORD(listing_type, "KIy#y#y#y#O", offset, it->length, &it->stamp, sizeof it->stamp,
                   listing_names(it) + it->names_length, (size_t)it->path_length, listing_kinds(it), (size_t)it->count,
                   listing_names(it), (size_t)it->names_length, listing_intact(it) ? Py_True : Py_False);
    PyBuffer_Release(&data);
    return result;
}

static PyObject *key_of_path(PyObject *module UNUSED, PyObject *path)
{
    char *bytes;
    Py_ssize_t length;
    if (PyBytes_AsStringAndSize(path, &bytes, &length) < 0)
        return NULL;
    return PyLong_FromUnsignedLongLong(listing_key(bytes, (size_t)length));
}

static PyMethodDef functions[] = {
    {"find_listing", find_listing, METH_VARARGS, NULL},
    {"read_listing", read_listing, METH_VARARGS, NULL},
    {"listing_key", key_of_path, METH_O, NULL},
    {0},
};

int bind_tree(PyObject *module)
{
    bool good = (rules_type = add_type(module, &rules_spec)) && (layer_type = add_type(module, &layer_spec)) &&
                !PyModule_AddStringMacro(module, LISTING_ROW_FORMAT);
    return good ? PyModule_AddFunctions(module, functions) : -1;
}
