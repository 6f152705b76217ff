#include "grep.h"

#include "scan/grep_output.h"

/* One call of a kernel. Its buffers are kept for the next. */
typedef struct call {
    grep_work work;
    struct call *next_idle;
    PyObject *sink;
    int descriptor, direct_writes; /* that the sink has let the kernel write to, and how many more times */
    PyThreadState *thread; /* while the GIL is released */
} call;

typedef struct {
    PyObject_HEAD
    grep_settings settings;
    PyObject *owners; /* what the settings point into */
    call *idle;       /* guarded by the GIL */
} Grep;

/* Gives Python the output of a call with no copy. The call is idle again once this is freed. */
typedef struct {
    PyObject_HEAD
    Grep *owner;
    call *held;
} LentOutput;

static PyTypeObject *lent_output_type;

enum { DIRECT_WRITES = 64 }; /* in a row, before Python gets a chance to see a signal */

static record_type searched_files_type = RECORD_TYPE(
    "SearchedFiles", RECORD_FIELD("output"), RECORD_FIELD("outcomes"), RECORD_FIELD("totals"), RECORD_FIELD("is_full"),
    RECORD_FIELD("failure"));

#define TOTALS_FORMAT "(LLLLLLL)"
#define TOTALS(of) of.files, of.matched_files, of.matched_lines, of.matches, of.searched, of.printed, of.results

static bool take_matcher(PyObject *given, const matcher **pattern)
{
    return given == Py_None || (*pattern = matcher_of(given));
}

static PyObject *grep_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords UNUSED)
{
    PyObject *selecting, *shown, *conditions, *values;
    if (!PyArg_ParseTuple(arguments, "OOO!O!", &selecting, &shown, &PyTuple_Type, &conditions, &PyDict_Type, &values))
        return NULL;
    Grep *self = (Grep *)PyType_GenericAlloc(type, 0);
    if (self && !((self->owners = Py_BuildValue("ON", arguments, PyDict_Values(values))) &&
                  take_matcher(selecting, &self->settings.selecting) && take_matcher(shown, &self->settings.shown) &&
                  fill_grep_settings(&self->settings, values, conditions)))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void free_call(call *one)
{
    grep_free(&one->work);
    free(one);
}

static void grep_dealloc(Grep *self)
{
    for (call *one; (one = self->idle); free_call(one))
        self->idle = one->next_idle;
    free(self->settings.conditions);
    Py_XDECREF(self->owners);
    free_object((PyObject *)self);
}

/* What a direct write leaves goes to the sink too, so that Python deals with every error. */
static bool call_sink(void *context, slice output)
{
    call *running = context;
    if (running->direct_writes > 0) {
        running->direct_writes--;
        ssize_t written = write(running->descriptor, output.data, output.length);
        if (!(output = part_of(output, written > 0 ? (size_t)written : 0, output.length)).length)
            return true;
    }
    PyEval_RestoreThread(running->thread);
    PyObject *result = PyObject_CallFunction(running->sink, "y#", output.data, (Py_ssize_t)output.length);
    running->descriptor = result && PyLong_CheckExact(result) ? (int)PyLong_AsLong(result) : -1;
    running->direct_writes = running->descriptor >= 0 ? DIRECT_WRITES : 0;
    Py_XDECREF(result);
    running->thread = PyEval_SaveThread();
    return result;
}

static void make_idle(Grep *self, call *one)
{
    one->next_idle = self->idle;
    self->idle = one;
}

/* Ends a call and passes its result on. The buffers of one that failed may be unfit for another. */
static PyObject *finish(Grep *self, call *running, Py_buffer *text, PyObject *result)
{
    if (running)
        grep_end(&running->work);
    if (running && result)
        make_idle(self, running);
    else if (running)
        free_call(running);
    if (text)
        PyBuffer_Release(text);
    return result;
}

/* Releases the GIL until `stop`. NULL with an exception on failure. */
static call *start(Grep *self, bool searches, PyObject *sink, const char *path, Py_ssize_t path_length)
{
    if (searches && !(self->settings.selecting && self->settings.shown))
        return (call *)PyErr_Format(PyExc_TypeError, "this Grep has no patterns");
    call *running = self->idle ? self->idle : calloc(1, sizeof *running);
    if (!running)
        return (call *)PyErr_NoMemory();
    self->idle = running->next_idle;
    running->work.settings = &self->settings;
    if (searches && !grep_begin(&running->work))
        return (call *)finish(self, running, NULL, PyErr_NoMemory());
    running->sink = sink;
    running->direct_writes = 0;
    start_output(&running->work, sink == Py_None ? NULL : call_sink, running);
    grep_use_path(&running->work, (slice){(const uint8_t *)path, (size_t)path_length});
    running->thread = PyEval_SaveThread();
    return running;
}

/* Takes the GIL back. False with an exception if the kernel failed, or gave up unless it may. */
static bool stop(call *running, bool may_give_up)
{
    grep_work *work = &running->work;
    PyEval_RestoreThread(running->thread);
    if (PyErr_Occurred())
        return false;
    if (work->halt == GAVE_UP && !may_give_up)
        PyErr_SetString(PyExc_ValueError, work->failure);
    else if (work->halt == OUT_OF_MEMORY)
        PyErr_NoMemory();
    return !PyErr_Occurred();
}

/* As bytes_of, but other threads run during a long copy. */
static PyObject *text_of(const buffer *output)
{
    if (output->failed || output->length < SINK_SIZE)
        return bytes_of(output);
    PyObject *text = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)output->length);
    char *room = text ? PyBytes_AsString(text) : NULL;
    if (room) {
        Py_BEGIN_ALLOW_THREADS
        memcpy(room, output->data, output->length);
        Py_END_ALLOW_THREADS
    }
    return text;
}

static PyObject *output_of(const grep_work *work)
{
    if (!work->records.length && !work->records.failed)
        return text_of(&work->output);
    return Py_BuildValue("NNN", bytes_of(&work->records), bytes_of(&work->output), bytes_of(&work->record_spans));
}

/* Whether the output is long text. It must fill much of its buffer, since only its length is counted as held. */
static bool is_worth_lending(const grep_work *work)
{
    const buffer *output = &work->output;
    return work->settings->writes != WRITES_RECORDS && !work->halt && !output->failed && output->length >= SINK_SIZE &&
           output->length >= output->capacity / 4;
}

/* Ends a call, and returns a view of its output. */
static PyObject *lend_output(Grep *self, call *running)
{
    LentOutput *lent = PyObject_New(LentOutput, lent_output_type);
    if (!lent)
        return finish(self, running, NULL, NULL);
    grep_end(&running->work);
    lent->owner = (Grep *)Py_NewRef((PyObject *)self);
    lent->held = running;
    PyObject *view = PyMemoryView_FromObject((PyObject *)lent);
    Py_DECREF(lent);
    return view;
}

static int lent_output_buffer(LentOutput *self, Py_buffer *view, int flags)
{
    const buffer *output = &self->held->work.output;
    return PyBuffer_FillInfo(view, (PyObject *)self, output->data, (Py_ssize_t)output->length, true, flags);
}

static void lent_output_dealloc(LentOutput *self)
{
    make_idle(self->owner, self->held);
    Py_DECREF(self->owner);
    free_object((PyObject *)self);
}

static PyObject *select_lines(Grep *self, PyObject *arguments)
{
    Py_buffer text;
    if (!PyArg_ParseTuple(arguments, "y*", &text))
        return NULL;
    buffer hits = {0};
    call *running = start(self, true, Py_None, "", 0);
    long long terminators = running ? grep_select(&running->work, slice_of(&text), &hits) : 0;
    PyObject *result = running && stop(running, false) ? Py_BuildValue("NL", bytes_of(&hits), terminators) : NULL;
    buffer_free(&hits);
    return finish(self, running, &text, result);
}

static PyObject *holds(Grep *self, PyObject *arguments)
{
    Py_buffer text;
    Py_ssize_t number;
    if (!PyArg_ParseTuple(arguments, "ny*", &number, &text))
        return NULL;
    call *running = start(self, true, Py_None, "", 0);
    bool found = running && (size_t)number < self->settings.condition_count &&
                 grep_holds(&running->work, (size_t)number, slice_of(&text));
    return finish(self, running, &text, running && stop(running, false) ? PyBool_FromLong(found) : NULL);
}

/* `known` is None, or what `select` gave. False with an exception if those are not hits of this text. */
static bool take_hits(selection *hits, PyObject *known)
{
    if (known == Py_None)
        return true;
    if (!(hits->known = (const hit *)PyBytes_AsString(known)))
        return false;
    hits->known_count = (size_t)PyBytes_Size(known) / sizeof(hit);
    hits->is_complete = hits->known_count != MOST_HITS;
    int64_t at = 0;
    for (const hit *one = hits->known; one < hits->known + hits->known_count; at = one++->end)
        if (one->start < at || one->end < one->start || one->end > (int64_t)hits->text.length)
            return PyErr_Format(PyExc_IndexError, "the hits are not of this text");
    return true;
}

/* Without a sink it reports ahead, and gives None if one line has too much output. */
static PyObject *report_to(Grep *self, FileProgress *file, slice name, slice earlier, Py_buffer *text, PyObject *known,
                           long long terminators, PyObject *sink)
{
    selection hits = grep_selection(&self->settings, slice_of(text));
    file_progress progress = file->progress;
    call *running = take_hits(&hits, known) ? start(self, true, sink, (const char *)name.data, (Py_ssize_t)name.length) : NULL;
    if (running && sink == Py_None)
        grep_report_ahead(&running->work, &progress, &hits, terminators);
    else if (running)
        grep_report(&running->work, &progress, earlier, &hits, terminators);
    if (!running || !stop(running, sink != Py_None))
        return finish(self, running, text, NULL);
    grep_work *work = &running->work;
    if (sink == Py_None && is_worth_lending(work)) {
        file->progress = progress;
        return finish(self, NULL, text, lend_output(self, running));
    }
    PyObject *result = work->halt == OUTPUT_IS_FULL ? Py_NewRef(Py_None) : output_of(work);
    if (result && work->halt == GAVE_UP) { /* the lines before go out first, since a part of one may have */
        Py_XDECREF(PyObject_CallFunction(sink, "(N)", result));
        result = PyErr_Occurred() ? NULL : PyErr_Format(PyExc_ValueError, "%s", work->failure);
    }
    file->progress = progress;
    return finish(self, running, text, result);
}

static PyObject *report(Grep *self, PyObject *arguments)
{
    FileProgress *file;
    Py_buffer text;
    slice name, earlier;
    PyObject *known, *sink;
    long long terminators;
    if (!PyArg_ParseTuple(arguments, "O!y#y#y*OLO", progress_type, &file, &name.data, &name.length, &earlier.data,
                          &earlier.length, &text, &known, &terminators, &sink))
        return NULL;
    return report_to(self, file, name, earlier, &text, known, terminators, sink);
}

static PyObject *report_ahead(Grep *self, PyObject *arguments)
{
    FileProgress *file;
    Py_buffer text;
    slice name;
    PyObject *known;
    long long terminators;
    if (!PyArg_ParseTuple(arguments, "O!y#y*SL", progress_type, &file, &name.data, &name.length, &text, &known, &terminators))
        return NULL;
    return report_to(self, file, name, LITERAL(""), &text, known, terminators, Py_None);
}

static PyObject *start_of_file(Grep *self, PyObject *arguments)
{
    FileProgress *file;
    const char *name;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(arguments, "O!y#", progress_type, &file, &name, &length))
        return NULL;
    call *running = start(self, false, Py_None, name, length);
    if (!running)
        return NULL;
    int64_t before = printed(&running->work);
    grep_write_start(&running->work);
    bool succeeded = stop(running, false);
    file->progress.printed += printed(&running->work) - before;
    return finish(self, running, NULL, succeeded ? output_of(&running->work) : NULL);
}

static PyObject *end_of_file(Grep *self, PyObject *arguments)
{
    FileProgress *file;
    const char *name;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(arguments, "O!y#", progress_type, &file, &name, &length))
        return NULL;
    file_progress progress = file->progress;
    grep_totals totals = {0};
    call *running = start(self, false, Py_None, name, length);
    if (running)
        grep_finish(&running->work, &progress, &totals);
    bool succeeded = running && stop(running, false);
    return finish(self, running, NULL, succeeded ? Py_BuildValue("N" TOTALS_FORMAT, output_of(&running->work), TOTALS(totals)) : NULL);
}

static PyObject *list_paths(Grep *self, PyObject *arguments)
{
    PyObject *names, *sink;
    if (!PyArg_ParseTuple(arguments, "SO", &names, &sink))
        return NULL;
    const char *path = PyBytes_AsString(names), *end = path + PyBytes_Size(names);
    call *running = start(self, false, sink, "", 0);
    for (; running && path < end && !running->work.halt; path += running->work.path.length + 1) {
        grep_use_path(&running->work, (slice){(const uint8_t *)path, strlen(path)});
        grep_write_path(&running->work);
    }
    return finish(self, running, NULL, running && stop(running, false) ? output_of(&running->work) : NULL);
}

static bool parts_fit(const part *parts, size_t count, Py_ssize_t data_length, Py_ssize_t names_length)
{
    for (const part *one = parts; one < parts + count; one++)
        if (one->start < 0 || one->length < 0 || one->length > data_length - one->start || one->name < 0 || one->name > names_length)
            return PyErr_Format(PyExc_IndexError, "a part lies outside its block");
    return true;
}

static PyObject *search_files(Grep *self, PyObject *arguments)
{
    Py_buffer data;
    PyObject *table, *names, *sink;
    long long on_nul;
    Py_ssize_t first;
    const char *ranges = "";
    size_t ranges_length = 0, place = 0;
    if (!PyArg_ParseTuple(arguments, "y*SSLnO|y#n", &data, &table, &names, &on_nul, &first, &sink, &ranges, &ranges_length, &place))
        return NULL;
    size_t all = (size_t)PyBytes_Size(table) / sizeof(part), count = all - Py_MIN((size_t)first, all);
    const part *parts = (const part *)PyBytes_AsString(table) + (all - count);
    const char *paths = PyBytes_AsString(names);
    place += all - count;
    buffer outcomes = {0};
    grep_totals totals = {0};
    call *running = parts_fit(parts, count, data.len, PyBytes_Size(names)) ? start(self, true, sink, "", 0) : NULL;
    if (running && buffer_reserve(&outcomes, count))
        outcomes.length = grep_files(&running->work, data.buf, parts, count, paths, ranges_from(ranges, ranges_length, place), place,
                                     on_nul, outcomes.data, &totals);
    PyObject *result = NULL;
    if (running && stop(running, true)) {
        grep_work *work = &running->work;
        result = NEW_RECORD(searched_files_type, "NN" TOTALS_FORMAT "is", output_of(work), bytes_of(&outcomes), TOTALS(totals),
                            work->halt == OUTPUT_IS_FULL, work->halt == GAVE_UP ? work->failure : "");
    }
    buffer_free(&outcomes);
    return finish(self, running, &data, result);
}

static PyMethodDef methods[] = {
    {"select", METHOD(select_lines), METH_VARARGS, NULL},
    {"holds", METHOD(holds), METH_VARARGS, NULL},
    {"report", METHOD(report), METH_VARARGS, NULL},
    {"report_ahead", METHOD(report_ahead), METH_VARARGS, NULL},
    {"start_of_file", METHOD(start_of_file), METH_VARARGS, NULL},
    {"end_of_file", METHOD(end_of_file), METH_VARARGS, NULL},
    {"search_files", METHOD(search_files), METH_VARARGS, NULL},
    {"list_paths", METHOD(list_paths), METH_VARARGS, NULL},
    {0},
};
static PyType_Slot slots[] = {{Py_tp_new, grep_new}, {Py_tp_dealloc, grep_dealloc}, {Py_tp_methods, methods}, {0}};
static PyType_Spec spec = {"dejafind._native.Grep", sizeof(Grep), 0, Py_TPFLAGS_DEFAULT, slots};

static PyType_Spec lent_output_spec = {
    .name = "dejafind._native.LentOutput",
    .basicsize = sizeof(LentOutput),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){{Py_tp_dealloc, lent_output_dealloc}, {Py_bf_getbuffer, lent_output_buffer}, {0}},
};

int bind_grep(PyObject *module)
{
    if (!(lent_output_type = (PyTypeObject *)PyType_FromSpec(&lent_output_spec)))
        return -1;
    return add_type(module, &spec) && bind_records(module) == 0 ? bind_grep_values(module) : -1;
}
