/* _native.Walk: turns a WalkPlan into a walk_plan, and makes the walk's calls into Python. */
#include "tree/walk.h"
#include "expression.h"
#include "tree.h"

typedef struct {
    PyObject_HEAD
    walk walk;
    PyObject *kept; /* whatever the plan and the scopes point into */
    PyObject *enter, *trust_key, *count_processors;
    PyObject *error[3]; /* the first exception that a callback raised */
    Py_buffer pool;
    buffer blocks; /* pointers to free */
    bool running;
} walk_object;

static record_type event_type = RECORD_TYPE(
    "WalkEvent", RECORD_FIELD("code"), RECORD_FIELD("path"), RECORD_FIELD("depth"));
static record_type slice_type = RECORD_TYPE(
    "WalkSlice", RECORD_FIELD("paths"), RECORD_FIELD("kinds"), RECORD_FIELD("stamps"), RECORD_FIELD("events"),
    RECORD_FIELD("listings"), RECORD_FIELD("statted"), RECORD_FIELD("ended"));

/* Zeroed memory that lasts as long as the walk. */
static void *allocate(walk_object *self, size_t size)
{
    void *block = buffer_reserve(&self->blocks, sizeof block) ? calloc(1, size + 1) : NULL;
    if (!block)
        return PyErr_NoMemory();
    buffer_add(&self->blocks, &block, sizeof block);
    return block;
}

/* The kernel's form of a Scope of tree/scopes.py. */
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
        const layer *one = layer_of(PyTuple_GetItem(layers, i));
        if (!one)
            return NULL;
        rules->layers[i] = *one;
    }
    return rules;
}

static void finish_callback(walk_object *self, PyObject *answer, PyGILState_STATE state)
{
    Py_XDECREF(answer);
    if (PyErr_Occurred() && !self->error[0])
        PyErr_Fetch(&self->error[0], &self->error[1], &self->error[2]);
    PyErr_Clear();
    PyGILState_Release(state);
}

static const scope *call_enter(void *callback_data, const scope *outer, const char *path, unsigned markers)
{
    walk_object *self = callback_data;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *answer = PyObject_CallFunction(self->enter, "OyI", outer->owner, path, markers);
    const scope *inner = answer == outer->owner ? outer : answer ? scope_from(self, answer) : NULL;
    finish_callback(self, answer, state);
    return inner;
}

static uint64_t call_trust_key(void *callback_data, uint64_t device, const char *path, bool whole_second)
{
    walk_object *self = callback_data;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *answer = PyObject_CallFunction(self->trust_key, "KyO", (unsigned long long)device, path,
                                             whole_second ? Py_True : Py_False);
    uint64_t trust_key = answer ? PyLong_AsUnsignedLongLongMask(answer) : 0;
    finish_callback(self, answer, state);
    return trust_key;
}

static size_t call_count_processors(void *callback_data)
{
    walk_object *self = callback_data;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *answer = PyObject_CallNoArgs(self->count_processors);
    long count = answer ? PyLong_AsLong(answer) : 1;
    finish_callback(self, answer, state);
    return (size_t)Py_MAX(count, 1);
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

/* The program's matchers take the place of the plan's, so that each thread has their states. */
static bool use_program(walk_plan *plan, PyObject *compiled)
{
    if (!(plan->program = program_of(compiled)))
        return false;
    plan->matchers = plan->program->matchers;
    plan->matcher_count = plan->program->matcher_count;
    return true;
}

static bool start(walk_object *self, PyObject *plan)
{
    walk_plan *to = &self->walk.plan;
    *to = (walk_plan){.enter = call_enter, .trust_key = call_trust_key, .count_processors = call_count_processors,
                      .callback_data = self};
    status_tests *tests = &to->tests;
    PyObject *containing, *markers, *outermost, *matchers, *tables, *compiled;
    bool complete = READ_SETTINGS(plan,
        SETTING("root", "i", &to->root), SETTING("root_device", "K", &to->root_device),
        SETTING("open_flags", "i", &to->open_flags), SETTING("threads", "n", &to->threads),
        SETTING("count_processors", "O", &self->count_processors),

        SETTING("max_depth", "n", &to->max_depth), SETTING("follow", "p", &to->follow),
        SETTING("one_file_system", "p", &to->one_file_system), SETTING("prune", "p", &to->prune),
        SETTING("ignore_containing", "O!", &PyTuple_Type, &containing),
        SETTING("markers", "O!", &PyTuple_Type, &markers),
        SETTING("scope", "O", &outermost), SETTING("enter", "O", &self->enter),

        SETTING("min_depth", "n", &to->min_depth), SETTING("kinds", "I", &to->kinds),
        SETTING("lists_dangling", "p", &to->lists_dangling), SETTING("matchers", "O!", &PyTuple_Type, &matchers),
        SETTING("follows_as_fts", "p", &to->follows_as_fts),
        SETTING("full_path", "p", &to->full_path), SETTING("absolute", "y", &to->absolute),
        SETTING("by_size", "p", &tests->by_size), SETTING("sizes", "(LL)", &tests->min_size, &tests->max_size),
        SETTING("by_time", "p", &tests->by_time), SETTING("times", "(LL)", &tests->after, &tests->before),
        SETTING("user", "(iL)", &tests->by_user, &tests->user), SETTING("executable", "p", &tests->executable),
        SETTING("group", "(iL)", &tests->by_group, &tests->group), SETTING("empty", "p", &tests->empty),
        SETTING("program", "O", &compiled), SETTING("contents_first", "p", &to->contents_first),

        SETTING("shown", "y", &to->shown), SETTING("terminator", "c", &to->terminator),
        SETTING("mark_directories", "p", &to->mark_directories), SETTING("with_stamps", "p", &to->with_stamps),
        SETTING("with_all_events", "p", &to->with_all_events),

        SETTING("pool", "y*", &self->pool), SETTING("tables", "O!", &PyTuple_Type, &tables),
        SETTING("pooled", "y", &to->pooled), SETTING("settled", "L", &to->settled),
        SETTING("learns", "p", &to->learns),
        SETTING("trust_key", "O", &self->trust_key));
    const scope *rules;
    return complete && (self->kept = Py_BuildValue("[O]", plan)) &&
           (to->matchers = pointers_from(self, matchers, kernel_of, &to->matcher_count)) &&
           (compiled == Py_None || use_program(to, compiled)) &&
           (to->markers = pointers_from(self, markers, string_of, &to->marker_count)) &&
           (to->ignore_containing = pointers_from(self, containing, string_of, &to->ignore_containing_count)) &&
           catalog_from(&self->pool, tables, &to->catalog) &&
           (rules = scope_from(self, outermost)) && (walk_start(&self->walk, rules) || PyErr_NoMemory());
}

static PyObject *walk_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    PyObject *plan;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O", (char *[]){"", NULL}, &plan))
        return NULL;
    PyObject *self = PyType_GenericAlloc(type, 0);
    if (self && !start((walk_object *)self, plan))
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

/* A list of WalkEvent. */
static PyObject *events_of(const buffer *packed)
{
    PyObject *events = packed->failed ? PyErr_NoMemory() : PyList_New(0);
    event header;
    for (size_t at = 0; events && at < packed->length; at += sizeof header + header.path_length) {
        memcpy(&header, packed->data + at, sizeof header);
        PyObject *one = NEW_RECORD(event_type, "iy#I", header.code, packed->data + at + sizeof header,
                                   (size_t)header.path_length, header.detail);
        if (!one || PyList_Append(events, one) < 0)
            Py_CLEAR(events);
        Py_XDECREF(one);
    }
    return events;
}

static PyObject *advance(walk_object *self, PyObject *arguments)
{
    long long nanoseconds;
    if (!PyArg_ParseTuple(arguments, "L", &nanoseconds))
        return NULL;
    if (self->running)
        return PyErr_Format(PyExc_RuntimeError, "the walk is already running");
    walk_output got = {0};
    self->running = true;
    Py_BEGIN_ALLOW_THREADS
    walk_advance(&self->walk, nanoseconds);
    walk_take(&self->walk, &got);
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
        PyObject *events = events_of(&got.others);
        if (events)
            result = NEW_RECORD(slice_type, "NNNNNnN", bytes_of(&got.paths), bytes_of(&got.kinds),
                                bytes_of(&got.stamps), events, bytes_of(&self->walk.learned), self->walk.statted,
                                PyBool_FromLong(!self->walk.head.next));
    }
    buffer_free(&got.paths);
    buffer_free(&got.kinds);
    buffer_free(&got.stamps);
    buffer_free(&got.others);
    return result;
}

static PyMethodDef methods[] = {{"advance", METHOD(advance), METH_VARARGS, NULL}, {0}};

static PyType_Spec walk_spec = {
    "dejafind._native.Walk", sizeof(walk_object), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, walk_new}, {Py_tp_dealloc, walk_dealloc}, {Py_tp_methods, methods}, {0}},
};

int bind_walk(PyObject *module)
{
    return !add_type(module, &walk_spec) ? -1 : ADD_CONSTANTS(module,
        CONSTANT(WALK_REUSED), CONSTANT(WALK_READ_NEW), CONSTANT(WALK_READ_CHANGED), CONSTANT(WALK_READ_RECENT),
        CONSTANT(WALK_READ_UNTRUSTED), CONSTANT(WALK_READ_DAMAGED), CONSTANT(WALK_LOOP), CONSTANT(WALK_GAVE_UP),
        CONSTANT(WALK_VETOED), CONSTANT(WALK_OTHER_FILE_SYSTEM), CONSTANT(WALK_BY_GLOB), CONSTANT(WALK_BY_TYPE),
        CONSTANT(WALK_BY_IGNORE_FILE), CONSTANT(WALK_BY_GIT), CONSTANT(WALK_HIDDEN));
}
