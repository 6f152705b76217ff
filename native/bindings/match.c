#include "bindings.h"

#include "match/cancel.h"
#include "match/glob.h"
#include "match/stages.h"

typedef struct {
    PyObject_HEAD
    matcher kernel;
} Matcher;

static PyTypeObject *matcher_type;

const matcher *matcher_of(PyObject *object)
{
    if (Py_TYPE(object) == matcher_type)
        return &((Matcher *)object)->kernel;
    PyErr_SetString(PyExc_TypeError, "expected a Matcher");
    return NULL;
}

/* An "O&" converter from a sequence of integers. The matcher frees the copy. */
static int to_numbers(PyObject *sequence, numbers *copy)
{
    PyObject *items = PySequence_Tuple(sequence);
    if (!items)
        return 0;
    copy->count = (size_t)PyTuple_Size(items);
    if (!(copy->at = malloc((copy->count + 1) * sizeof *copy->at)))
        PyErr_NoMemory();
    for (size_t i = 0; copy->at && i < copy->count; i++)
        copy->at[i] = PyLong_AsLongLong(PyTuple_GetItem(items, (Py_ssize_t)i));
    Py_DECREF(items);
    return !PyErr_Occurred();
}

/* Parses a dict as keyword arguments, so that a missing or unknown field is an error. */
static bool parse_fields(PyObject *fields, const char *format, char **names, ...)
{
    va_list targets;
    va_start(targets, names);
    PyObject *no_arguments = PyTuple_New(0);
    bool parsed = no_arguments && PyArg_VaParseTupleAndKeywords(no_arguments, fields, format, names, targets);
    Py_XDECREF(no_arguments);
    va_end(targets);
    return parsed;
}

static bool add_literals(literals *set, const alphabet *letters, PyObject *plan)
{
    static char *names[] = {"joined", "starts", "ranks",     "caseless", "kelvin", "long_s",
                            "folds",  "probes", "key_width", "before",   "after",  "has_empty", NULL};
    const char *bytes;
    Py_ssize_t length;
    PyObject *probes;
    uint8_t *offsets = set->first_probes.offsets;
    if (!parse_fields(plan, "y#O&O&pppO&OnLLp", names, &bytes, &length, to_numbers, &set->starts, to_numbers,
                      &set->ranks, &set->caseless, &set->kelvin, &set->long_s, to_numbers, &set->folds, &probes,
                      &set->key_width, &set->before, &set->after, &set->has_empty) ||
        !PyArg_Parse(probes, "(bbb)", &offsets[0], &offsets[1], &offsets[2]))
        return false;
    if ((set->bytes = malloc((size_t)length + 1)))
        memcpy(set->bytes, bytes, (size_t)length);
    return (set->bytes && literals_prepare(set, letters)) || PyErr_NoMemory();
}

static bool add_streams(stream_program *program, PyObject *plan)
{
    static char *names[] = {"code", "bitmaps", "longest", "shortest", "is_exact", NULL};
    const uint8_t(*bitmaps)[32];
    Py_ssize_t size;
    return parse_fields(plan, "O&y#nnp", names, to_numbers, &program->code, &bitmaps, &size, &program->back.longest,
                        &program->shortest, &program->is_exact) &&
           (streams_prepare(program, bitmaps, (size_t)size / sizeof *bitmaps) || PyErr_NoMemory());
}

static bool add_program(nfa *program, const alphabet *letters, PyObject *plan)
{
    static char *names[] = {"code", "bounds", "starts", "reads", NULL};
    return parse_fields(plan, "O&O&O&i", names, to_numbers, &program->code, to_numbers, &program->bounds, to_numbers,
                        &program->starts, &program->reads) &&
           (nfa_prepare(program, letters) || PyErr_NoMemory());
}

static bool add_pcre2(backtracker *pcre2, PyObject *plan)
{
    const uint8_t *source;
    Py_ssize_t length;
    unsigned options;
    int sliced;
    char error[MESSAGE_SIZE];
    if (!PyArg_ParseTuple(plan, "y#Ip", &source, &length, &options, &sliced))
        return false;
    pcre2->sliced = sliced;
    return backtracker_compile(pcre2, source, (size_t)length, options, error) ||
           PyErr_Format(PyExc_ValueError, "%s", error);
}

static bool add_backreferences(backreferences *self, const alphabet *letters, PyObject *plan)
{
    PyObject *program;
    return PyArg_ParseTuple(plan, "OO&p", &program, to_numbers, &self->uppers, &self->is_utf8) &&
           add_program(&self->program, letters, program);
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"",        "multiline", "crlf",  "word",  "literals",       "before_literal",
                            "streams", "program",   "pcre2", "posix", "backreferences", NULL};
    PyObject *self = PyType_GenericAlloc(type, 0);
    PyObject *strings = Py_None, *streams = Py_None, *program = Py_None, *pcre2 = Py_None, *references = Py_None;
    if (!self)
        return NULL;
    matcher *kernel = &((Matcher *)self)->kernel;
    int multiline = 0;
    kernel->before_literal.longest = SIZE_MAX;
    bool made = PyArg_ParseTupleAndKeywords(arguments, keywords, "c|$ppO&OnOOOpO", names, &kernel->terminator, &multiline,
                                            &kernel->crlf, to_numbers, &kernel->letters.word, &strings,
                                            &kernel->before_literal.longest, &streams, &program, &pcre2,
                                            &kernel->letters.is_posix, &references);
    kernel->letters.edge = multiline ? -1 : kernel->terminator;
    if (!made || (strings != Py_None && !add_literals(&kernel->strings, &kernel->letters, strings)) ||
        (streams != Py_None && !add_streams(&kernel->streams, streams)) ||
        (program != Py_None && !add_program(&kernel->program, &kernel->letters, program)) ||
        (references != Py_None && !add_backreferences(&kernel->references, &kernel->letters, references)) ||
        (pcre2 != Py_None && !add_pcre2(&kernel->pcre2, pcre2)) || !(matcher_prepare(kernel) || PyErr_NoMemory()))
        Py_CLEAR(self);
    return self;
}

static void destroy(Matcher *self)
{
    matcher_clear(&self->kernel);
    free_object((PyObject *)self);
}

/* Lists the records that match, or else one group of each match. */
static PyObject *list_spans(Matcher *self, PyObject *arguments, bool records)
{
    const uint8_t *text;
    Py_ssize_t length, group = 0;
    if (!PyArg_ParseTuple(arguments, records ? "y#" : "y#|n", &text, &length, &group))
        return NULL;
    match_state *state = match_state_new(&self->kernel);
    if (!state)
        return PyErr_NoMemory();
    __auto_type find = records ? match_record : match_next;
    buffer all = {0};
    match_result result;
    span found, previous = {0, UNSET};
    Py_BEGIN_ALLOW_THREADS
    for (size_t from = 0; (result = find(state, text, (size_t)length, from, &found)) > 0;) {
        from = found.end + (records || found.start == found.end);
        if (found.end == previous.end) /* skip an empty match where the one before ends, as ripgrep does */
            continue;
        previous = found;
        if (group && !match_group(state, (size_t)group, &found))
            found = (span){UNSET, UNSET};
        buffer_add(&all, &found, sizeof found);
    }
    Py_END_ALLOW_THREADS
    Py_ssize_t count = (Py_ssize_t)(all.length / sizeof found);
    PyObject *list = result == MATCH_GAVE_UP ? PyErr_Format(PyExc_ValueError, "%s", match_failure(state))
                     : all.failed            ? PyErr_NoMemory()
                                             : PyList_New(count);
    for (Py_ssize_t i = 0; list && i < count; i++) {
        PyObject *pair = Py_BuildValue("nn", ((span *)all.data)[i].start, ((span *)all.data)[i].end);
        if (!pair || PyList_SetItem(list, i, pair) < 0)
            Py_CLEAR(list);
    }
    buffer_free(&all);
    match_state_free(state);
    return list;
}

static PyObject *records(Matcher *self, PyObject *arguments)
{
    return list_spans(self, arguments, true);
}

static PyObject *spans(Matcher *self, PyObject *arguments)
{
    return list_spans(self, arguments, false);
}

static PyObject *pcre2_groups(Matcher *self, PyObject *nothing UNUSED)
{
    const backtracker *pcre2 = &self->kernel.pcre2;
    PyObject *names = PyDict_New();
    const char *name;
    for (size_t i = 0, group; names && pcre2->code && (name = backtracker_group_name(pcre2, i, &group)); i++) {
        PyObject *number = PyLong_FromSize_t(group);
        if (!number || PyDict_SetItemString(names, name, number) < 0)
            Py_CLEAR(names);
        Py_XDECREF(number);
    }
    return Py_BuildValue("nN", pcre2->code ? backtracker_group_count(pcre2) : 0, names);
}

static PyObject *pcre2_version(PyObject *module UNUSED, PyObject *nothing UNUSED)
{
    char version[MESSAGE_SIZE];
    bool has_jit;
    const char *missing = pcre2_describe(version, &has_jit);
    return missing ? PyErr_Format(PyExc_OSError, "%s", missing)
                   : Py_BuildValue("sO", version, has_jit ? Py_True : Py_False);
}

static PyObject *cancel_on(PyObject *module UNUSED, PyObject *flag)
{
    if (flag != Py_None && !(PyByteArray_Check(flag) && PyByteArray_Size(flag)))
        return PyErr_Format(PyExc_TypeError, "expected a bytearray that is not empty, or None");
    /* The thread's own dict holds a view, which keeps the byte in place until the thread ends. */
    PyObject *locals = PyThreadState_GetDict();
    if (!locals)
        return PyErr_NoMemory();
    PyObject *view = flag == Py_None ? Py_NewRef(flag) : PyMemoryView_FromObject(flag);
    bool kept = view && PyDict_SetItemString(locals, "dejafind.cancel_flag", view) == 0;
    Py_XDECREF(view);
    if (!kept)
        return NULL;
    cancel_flag = flag == Py_None ? NULL : (const uint8_t *)PyByteArray_AsString(flag);
    Py_RETURN_NONE;
}

static PyObject *assertion_mask(PyObject *module UNUSED, PyObject *arguments)
{
    unsigned befores, afters;
    if (!PyArg_ParseTuple(arguments, "II", &befores, &afters))
        return NULL;
    int64_t mask = 0;
    for (side before = 0; before < SIDE_COUNT; before++)
        for (side after = 0; after < SIDE_COUNT; after++)
            mask |= befores >> before & afters >> after & 1 ? assertion_bit(before, after) : 0;
    return PyLong_FromLongLong(mask);
}

static PyObject *pack_glob_step(PyObject *module UNUSED, PyObject *arguments)
{
    glob_step step;
    const char *members;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(arguments, "by#", &step.kind, &members, &length))
        return NULL;
    if (length != sizeof step.bytes)
        return PyErr_Format(PyExc_ValueError, "expected a bit for each of 256 bytes");
    memcpy(step.bytes, members, sizeof step.bytes);
    return PyBytes_FromStringAndSize((const char *)&step, sizeof step);
}

static PyMethodDef methods[] = {
    {"records", METHOD(records), METH_VARARGS, NULL},
    {"spans", METHOD(spans), METH_VARARGS, NULL},
    {"pcre2_groups", METHOD(pcre2_groups), METH_NOARGS, NULL},
    {0},
};
static PyType_Slot slots[] = {{Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}};
static PyType_Spec spec = {"dejafind._native.Matcher", sizeof(Matcher), 0, Py_TPFLAGS_DEFAULT, slots};
static PyMethodDef functions[] = {
    {"pcre2_version", pcre2_version, METH_NOARGS, NULL},
    {"cancel_on", cancel_on, METH_O, NULL},
    {"assertion_mask", assertion_mask, METH_VARARGS, NULL},
    {"pack_glob_step", pack_glob_step, METH_VARARGS, NULL},
    {0},
};

#define NAMED(constant) {#constant, constant}
static const struct {
    const char *name;
    long value;
} match_constants[] = {
    NAMED(SIDE_EDGE), NAMED(SIDE_LINE_FEED), NAMED(SIDE_CARRIAGE_RETURN), NAMED(SIDE_ASCII_WORD),
    NAMED(SIDE_WIDE_WORD), NAMED(SIDE_INVALID), NAMED(SIDE_COUNT), NAMED(ANYWHERE), NAMED(MAX_SIMD_LITERALS),
    NAMED(OP_MATCH), NAMED(OP_BYTE), NAMED(OP_CHARACTER), NAMED(OP_SPLIT), NAMED(OP_ASSERT), NAMED(OP_SAVE),
    NAMED(OP_BACKREFERENCE), NAMED(INSTRUCTION_WORDS), NAMED(READS_BYTES), NAMED(READS_CHARACTERS),
    NAMED(STREAM_CLASS), NAMED(STREAM_AND), NAMED(STREAM_OR), NAMED(STREAM_FILL), NAMED(STREAM_WORDS),
    NAMED(MAX_PROBE_OFFSET), NAMED(SIDE_OTHER),
    NAMED(STEP_ONE), NAMED(STEP_MANY), NAMED(STEP_DIRECTORIES), NAMED(STEP_OPEN), NAMED(STEP_OR),
    NAMED(STEP_CLOSE), NAMED(MAX_GLOB_STEPS),
    NAMED(RULE_KEEPS), NAMED(RULE_DIRECTORIES_ONLY), NAMED(RULE_FILES_ONLY), NAMED(RULE_WHOLE_PATH),
};

int bind_match(PyObject *module)
{
    for (size_t i = 0; i < sizeof match_constants / sizeof *match_constants; i++)
        if (PyModule_AddIntConstant(module, match_constants[i].name, match_constants[i].value) < 0)
            return -1;
    return (matcher_type = add_type(module, &spec)) ? PyModule_AddFunctions(module, functions) : -1;
}
