/* _native.Program and _native.Outline: find's expression, and a model's entries to run it on. */
#include "expression.h"
#include "expression/outline.h"

typedef struct {
    PyObject_HEAD
    program program;
    PyObject *kept; /* the matchers and the locale */
} program_object;

static PyTypeObject *program_type;

const program *program_of(PyObject *object)
{
    if (PyObject_TypeCheck(object, program_type))
        return &((program_object *)object)->program;
    PyErr_SetString(PyExc_TypeError, "expected a Program");
    return NULL;
}

/* An argument for "O&": an integer of up to 128 bits. */
static int as_wide(PyObject *given, void *into)
{
    PyObject *shift = PyLong_FromLong(64), *high = shift ? PyNumber_Rshift(given, shift) : NULL;
    if (high)
        *(__int128 *)into = PyLong_AsLongLong(high) * ((__int128)1 << 64) + PyLong_AsUnsignedLongLongMask(given);
    Py_XDECREF(shift);
    Py_XDECREF(high);
    return !PyErr_Occurred();
}

static bool read_step(program *self, size_t number, PyObject *fields, locale_t locale)
{
    program_step *step = &self->steps[number];
    const char *pattern;
    if (!PyArg_ParseTuple(fields, "iIO&O&yii", &step->operation, &step->operand, as_wide, &step->low, as_wide,
                          &step->high, &pattern, &step->next[false], &step->next[true]))
        return false;
    bool is_valid = step->operation != OP_REGEX || step->operand < self->matcher_count;
    for (int *next = step->next; next < step->next + 2; next++)
        is_valid &= *next == PROGRAM_END || ((size_t)*next > number && (size_t)*next < self->count);
    if (!is_valid)
        return PyErr_Format(PyExc_ValueError, "step %zu refers to nothing", number);
    bool has_pattern = step->operation == OP_NAME || step->operation == OP_PATH || step->operation == OP_TARGET;
    return !has_pattern || (step->pattern = wildcard_new(pattern, step->operand, locale)) || PyErr_NoMemory();
}

static bool read_program(program *self, PyObject *steps, PyObject *matchers, locale_t locale)
{
    size_t count = (size_t)PyList_Size(steps);
    self->matcher_count = (size_t)PyTuple_Size(matchers);
    if (!count)
        return PyErr_Format(PyExc_ValueError, "a program needs a step");
    if (!(self->steps = calloc(count, sizeof *self->steps)) ||
        !(self->matchers = calloc(self->matcher_count + 1, sizeof *self->matchers)))
        return PyErr_NoMemory();
    self->count = count;
    for (size_t i = 0; i < self->matcher_count; i++)
        if (!(self->matchers[i] = matcher_of(PyTuple_GetItem(matchers, (Py_ssize_t)i))))
            return false;
    for (size_t i = 0; i < count; i++)
        if (!read_step(self, i, PyList_GetItem(steps, (Py_ssize_t)i), locale))
            return false;
    return program_prepare(self) || PyErr_NoMemory();
}

static PyObject *program_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords UNUSED)
{
    PyObject *steps, *matchers, *locale;
    if (!PyArg_ParseTuple(arguments, "O!O!O", &PyList_Type, &steps, &PyTuple_Type, &matchers, &locale) ||
        !locale_of(locale))
        return NULL;
    program_object *self = (program_object *)PyType_GenericAlloc(type, 0);
    if (self && !((self->kept = PyTuple_Pack(2, matchers, locale)) &&
                  read_program(&self->program, steps, matchers, locale_of(locale))))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void program_dealloc(program_object *self)
{
    for (size_t i = 0; i < self->program.count; i++)
        wildcard_free(self->program.steps[i].pattern);
    free(self->program.steps);
    free(self->program.matchers);
    Py_XDECREF(self->kept);
    free_object((PyObject *)self);
}

static PyType_Spec program_spec = {
    "dejafind._native.Program", sizeof(program_object), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, program_new}, {Py_tp_dealloc, program_dealloc}, {0}},
};

typedef struct {
    PyObject_HEAD
    outline outline;
    PyObject *kept; /* the slots and the names */
} outline_object;

static PyObject *outline_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords UNUSED)
{
    PyObject *slots, *parents, *kinds, *names;
    if (!PyArg_ParseTuple(arguments, "SSSS", &slots, &parents, &kinds, &names))
        return NULL;
    Py_ssize_t count = PyBytes_Size(kinds);
    if (PyBytes_Size(slots) != count * 4 || PyBytes_Size(parents) != count * 4)
        return PyErr_Format(PyExc_ValueError, "the columns differ in length");
    outline_object *self = (outline_object *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->outline = (outline){.count = (size_t)count, .slots = (const uint32_t *)PyBytes_AsString(slots),
                              .names = PyBytes_AsString(names)};
    if (!outline_build(&self->outline, (const uint32_t *)PyBytes_AsString(parents),
                       (const uint8_t *)PyBytes_AsString(kinds), (size_t)PyBytes_Size(names)))
        PyErr_SetFromErrno(PyExc_OSError);
    else if ((self->kept = PyTuple_Pack(2, slots, names)))
        return (PyObject *)self;
    Py_DECREF(self);
    return NULL;
}

static void outline_dealloc(outline_object *self)
{
    free(self->outline.entries);
    free(self->outline.signatures);
    Py_XDECREF(self->kept);
    free_object((PyObject *)self);
}

static PyObject *select_entries(outline_object *self, PyObject *arguments)
{
    outline_pass pass = {0};
    PyObject *compiled;
    Py_ssize_t stamps_size, left_size;
    bool is_good;
    if (!PyArg_ParseTuple(arguments, "Oiyny#y#pn", &compiled, &pass.root, &pass.shown, &pass.min_depth, &pass.stamps,
                          &stamps_size, &pass.left, &left_size, &pass.gives_stamps, &pass.next) ||
        !(pass.program = program_of(compiled)))
        return NULL;
    if ((size_t)stamps_size != self->outline.count * sizeof(stamp))
        pass.stamps = NULL;
    pass.left_count = (size_t)left_size / sizeof *pass.left;
    Py_BEGIN_ALLOW_THREADS
    is_good = outline_select(&self->outline, &pass);
    Py_END_ALLOW_THREADS
    pass.paths.failed |= !is_good;
    return Py_BuildValue("NNNn", take_bytes(&pass.paths), take_bytes(&pass.kinds), take_bytes(&pass.found_stamps),
                         pass.next);
}

static PyMethodDef outline_methods[] = {{"select", METHOD(select_entries), METH_VARARGS, NULL}, {0}};

static PyType_Spec outline_spec = {
    "dejafind._native.Outline", sizeof(outline_object), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, outline_new}, {Py_tp_dealloc, outline_dealloc}, {Py_tp_methods, outline_methods}, {0}},
};

int bind_program(PyObject *module)
{
    if (!(program_type = add_type(module, &program_spec)) || !add_type(module, &outline_spec))
        return -1;
    return ADD_CONSTANTS(module,
        CONSTANT(OP_TRUE), CONSTANT(OP_NAME), CONSTANT(OP_PATH), CONSTANT(OP_TARGET), CONSTANT(OP_REGEX),
        CONSTANT(OP_TYPE), CONSTANT(OP_OTHER_TYPE), CONSTANT(OP_RANGE), CONSTANT(OP_MODE), CONSTANT(OP_EMPTY),
        CONSTANT(OP_ACCESS), CONSTANT(OP_PRUNE), CONSTANT(OP_ACTION),
        CONSTANT(FIELD_DEVICE), CONSTANT(FIELD_INODE), CONSTANT(FIELD_SIZE), CONSTANT(FIELD_MTIME),
        CONSTANT(FIELD_CTIME), CONSTANT(FIELD_ATIME), CONSTANT(FIELD_USED), CONSTANT(FIELD_LINKS), CONSTANT(FIELD_USER),
        CONSTANT(FIELD_GROUP), CONSTANT(PROGRAM_END), CONSTANT(REGEX_GAVE_UP), CONSTANT(LEFT_TO_CALLER));
}
