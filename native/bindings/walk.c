/* _native.Walk: turns keyword arguments into a plan, and carries the walk's questions to Python. */
#include "tree/walk.h"
#include "tree.h"

typedef struct {
    PyObject_HEAD
    walk walk;
    PyObject *kept; /* whatever the plan and the scopes point into */
    PyObject *enter, *trust_key;
    PyObject *error[3]; /* the first exception of a question */
    Py_buffer pool;
    buffer blocks; /* pointers to free */
    bool running;
} walk_object;

static void *allocate(walk_object *self, size_t size)
{
    void *block = buffer_reserve(&self->blocks, sizeof block) ? calloc(1, size + 1) : NULL;
    if (!block)
        return PyErr_NoMemory();
    buffer_add(&self->blocks, &block, sizeof block);
    return block;
}

static const scope *scope_from(walk_object *self, PyObject *owner)
{
    PyObject *layers = PyObject_GetAttrString(owner, "layers");
    Py_ssize_t count = layers ? PyTuple_Size(layers) : -1;
    bool held = count >= 0 && !PyList_Append(self->kept, owner) && !PyList_Append(self->kept, layers);
    Py_XDECREF(layers);
    scope *rules = held ? allocate(self, sizeof(scope) + (size_t)count * sizeof(layer)) : NULL;
    if (rules)
        *rules = (scope){owner, (size_t)count};
    for (Py_ssize_t i = 0; rules && i < count; i++) {
        layer *one = &rules->layers[i];
        rules_object *list;
        if (!PyArg_Parse(PyTuple_GetItem(layers, i), "(O!y#npiy#)", rules_type, &list, &one->prefix,
                         &one->prefix_length, &one->strip, &one->only_skips, &one->note, &one->base, &one->base_length))
            return NULL;
        one->rules = &list->list;
    }
    return rules;
}

static void finish_question(walk_object *self, PyObject *answer, PyGILState_STATE state)
{
    Py_XDECREF(answer);
    if (PyErr_Occurred() && !self->error[0])
        PyErr_Fetch(&self->error[0], &self->error[1], &self->error[2]);
    PyErr_Clear();
    PyGILState_Release(state);
}

static const scope *ask_enter(void *asker, const scope *outer, const char *path, unsigned markers)
{
    walk_object *self = asker;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *answer = PyObject_CallFunction(self->enter, "OyI", outer->owner, path, markers);
    const scope *inner = answer == outer->owner ? outer : answer ? scope_from(self, answer) : NULL;
    finish_question(self, answer, state);
    return inner;
}

static uint64_t ask_trust_key(void *asker, uint64_t device, const char *path, bool whole_second)
{
    walk_object *self = asker;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *answer = PyObject_CallFunction(self->trust_key, "KyO", (unsigned long long)device, path,
                                             whole_second ? Py_True : Py_False);
    uint64_t trust_key = answer ? PyLong_AsUnsignedLongLongMask(answer) : 0;
    finish_question(self, answer, state);
    return trust_key;
}

static const void *string_of(PyObject *item)
{
    return PyBytes_AsString(item);
}

static const void *kernel_of(PyObject *item)
{
    return matcher_of(item);
}

static void *pointers_from(walk_object *self, PyObject *tuple, const void *(*convert)(PyObject *), size_t *count)
{
    *count = (size_t)PyTuple_Size(tuple);
    const void **items = allocate(self, *count * sizeof *items);
    for (size_t i = 0; items && i < *count; i++)
        if (!(items[i] = convert(PyTuple_GetItem(tuple, (Py_ssize_t)i))))
            return NULL;
    return items;
}

static bool read_plan(walk_object *self, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {
        "root", "root_device", "shown", "absolute", "pooled", "depths", "kinds", "follow", "lists_dangling",
        "one_file_system", "prune", "full_path", "with_stamps", "with_notes", "sizes", "times", "user", "group",
        "executable", "empty", "matchers", "markers", "vetoes", "pool", "tables", "settled", "scope", "enter",
        "trust_key", "threads", "open_flags", NULL,
    };
    walk_plan *to = &self->walk.plan;
    conditions *wanted = &to->conditions;
    PyObject *matchers, *markers, *vetoes, *tables, *outermost;
    if (!PyArg_ParseTupleAndKeywords(
            arguments, keywords, "iKyyy(nn)Ippppppp(pLL)(pLL)(iL)(iL)ppO!O!O!y*O!LOOOni", names, &to->root,
            &to->root_device, &to->shown, &to->absolute, &to->pooled, &to->min_depth, &to->max_depth, &to->kinds,
            &to->follow, &to->lists_dangling, &to->one_file_system, &to->prune, &to->full_path, &to->with_stamps,
            &to->with_notes, &wanted->by_size, &wanted->min_size, &wanted->max_size, &wanted->by_time,
            &wanted->after, &wanted->before, &wanted->by_user, &wanted->user, &wanted->by_group, &wanted->group,
            &wanted->executable, &wanted->empty, &PyTuple_Type, &matchers, &PyTuple_Type, &markers, &PyTuple_Type,
            &vetoes, &self->pool, &PyTuple_Type, &tables, &to->settled, &outermost, &self->enter, &self->trust_key,
            &self->walk.threads, &to->open_flags))
        return false;
    to->enter = ask_enter;
    to->trust_key = ask_trust_key;
    to->asker = self;
    if (self->walk.threads > MOST_WALKERS)
        self->walk.threads = MOST_WALKERS;
    const scope *rules;
    return (self->kept = Py_BuildValue("[ON]", arguments, keywords ? PyDict_Copy(keywords) : PyDict_New())) &&
           (to->matchers = pointers_from(self, matchers, kernel_of, &to->matcher_count)) &&
           (to->markers = pointers_from(self, markers, string_of, &to->marker_count)) &&
           (to->vetoes = pointers_from(self, vetoes, string_of, &to->veto_count)) &&
           catalog_from(&self->pool, tables, &to->catalog) &&
           (rules = scope_from(self, outermost)) && (walk_start(&self->walk, rules) || PyErr_NoMemory());
}

static PyObject *walk_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    PyObject *self = PyType_GenericAlloc(type, 0);
    if (self && !read_plan((walk_object *)self, arguments, keywords))
        Py_CLEAR(self);
    return self;
}

static void walk_dealloc(walk_object *self)
{
    walk_end(&self->walk);
    for (size_t i = 0; i < self->blocks.length / sizeof(void *); i++)
        free(((void **)self->blocks.data)[i]);
    buffer_free(&self->blocks);
    free((void *)self->walk.plan.catalog.tables);
    PyBuffer_Release(&self->pool);
    Py_XDECREF(self->kept);
    free_object((PyObject *)self);
}

static PyObject *advance(walk_object *self, PyObject *arguments)
{
    long long nanoseconds;
    char terminator;
    int mark_directories;
    if (!PyArg_ParseTuple(arguments, "Lcp", &nanoseconds, &terminator, &mark_directories))
        return NULL;
    if (self->running)
        return PyErr_Format(PyExc_RuntimeError, "the walk is already running");
    harvest got = {0};
    self->running = true;
    Py_BEGIN_ALLOW_THREADS
    walk_advance(&self->walk, nanoseconds);
    walk_take(&self->walk, terminator, mark_directories, &got);
    Py_END_ALLOW_THREADS
    self->running = false;

    PyObject *result = NULL;
    if (self->error[0]) {
        PyErr_Restore(self->error[0], self->error[1], self->error[2]);
        memset(self->error, 0, sizeof self->error);
        self->walk.failed = true;
    } else if (self->walk.failed) {
        PyErr_NoMemory();
    } else {
        result = Py_BuildValue("NNNNNnN", bytes_of(&got.paths), bytes_of(&got.kinds), bytes_of(&got.stamps),
                               bytes_of(&got.others), bytes_of(&self->walk.learned), self->walk.statted,
                               PyBool_FromLong(!self->walk.head.next));
    }
    buffer_free(&got.paths);
    buffer_free(&got.kinds);
    buffer_free(&got.stamps);
    buffer_free(&got.others);
    return result;
}

static PyMethodDef methods[] = {{"advance", METHOD(advance), METH_VARARGS, NULL}, {0}};

PyType_Spec walk_spec = {
    "dejafind._native.Walk", sizeof(walk_object), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, walk_new}, {Py_tp_dealloc, walk_dealloc}, {Py_tp_methods, methods}, {0}},
};
