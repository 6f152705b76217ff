/* _native.Table: checks lists of slots and the sizes of columns, and calls the loops of native/model/. */
#include "model/table.h"
#include "tree.h"

typedef struct {
    PyObject_HEAD
    table table;
    PyObject *root; /* owns the table's */
    bool is_busy;   /* a call is running without the GIL */
} table_object;

static record_type counts_type = RECORD_TYPE(
    "TableCounts", RECORD_FIELD("slots"), RECORD_FIELD("gone"), RECORD_FIELD("watches"), RECORD_FIELD("last_watch"),
    RECORD_FIELD("changes"), RECORD_FIELD("opens"), RECORD_FIELD("overflows"), RECORD_FIELD("doubts"));
static record_type selected_type = RECORD_TYPE(
    "Selected", RECORD_FIELD("kept"), RECORD_FIELD("skipped"), RECORD_FIELD("reasons"), RECORD_FIELD("pending"),
    RECORD_FIELD("refused"), RECORD_FIELD("entered"));

#define WITHOUT_GIL(self, call)                                                                                       \
    do {                                                                                                              \
        (self)->is_busy = true;                                                                                       \
        Py_BEGIN_ALLOW_THREADS call;                                                                                  \
        Py_END_ALLOW_THREADS(self)->is_busy = false;                                                                  \
    } while (0)

static bool require(bool condition, const char *problem)
{
    return condition || PyErr_Format(PyExc_ValueError, "%s", problem);
}

/* An argument for "O&": bytes that hold slots. */
static int as_slots(PyObject *given, void *into)
{
    char *bytes;
    Py_ssize_t length;
    if (PyBytes_AsStringAndSize(given, &bytes, &length) < 0)
        return 0;
    *(slot_list *)into = (slot_list){(const slot *)bytes, (size_t)length / sizeof(slot)};
    return 1;
}

/* Whether the table is free, and has these slots. */
static bool can_use(table_object *self, slot_list slots)
{
    uint32_t is_beyond = 0, count = (uint32_t)self->table.count;
    for (size_t i = 0; i < slots.count; i++)
        is_beyond |= slots.at[i] >= count;
    return require(!self->is_busy, "another thread is using the table") && require(!is_beyond, "no such slot");
}
#define ONE(entry) ((slot_list){&(entry), 1})
#define NONE ((slot_list){NULL, 0})

/* A bytearray's bytes, grown with zeros to one for each slot. */
static uint8_t *column_of(table_object *self, PyObject *column)
{
    Py_ssize_t had = PyByteArray_Size(column), count = (Py_ssize_t)self->table.count;
    if (had < count && PyByteArray_Resize(column, count) < 0)
        return NULL;
    uint8_t *bytes = (uint8_t *)PyByteArray_AsString(column);
    memset(bytes + had, 0, (size_t)Py_MAX(count - had, 0));
    return bytes;
}

/* Copies a tuple of Layer into `copies`, which the caller frees. */
static bool layers_from(PyObject *tuple, buffer *copies, layer_list *into)
{
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++) {
        const layer *one = layer_of(PyTuple_GetItem(tuple, i));
        if (!one)
            return false;
        buffer_add(copies, one, sizeof *one);
    }
    *into = (layer_list){.first = (const layer *)copies->data, .count = copies->length / sizeof(layer)};
    into->sees_only_names = sees_only_names(into->first, into->count);
    return !copies->failed || PyErr_NoMemory();
}

static PyObject *none_or_error(bool is_good)
{
    return is_good ? Py_NewRef(Py_None) : PyErr_Occurred() ? NULL : PyErr_SetFromErrno(PyExc_OSError);
}

static PyObject *table_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords UNUSED)
{
    PyObject *root;
    unsigned long long mount;
    int events, is_overlay;
    if (!PyArg_ParseTuple(arguments, "SKip", &root, &mount, &events, &is_overlay))
        return NULL;
    table_object *self = (table_object *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->root = Py_NewRef(root);
    self->table = (table){.root = PyBytes_AsString(root), .mount = mount, .events = events, .is_overlay = is_overlay};
    if (table_start(&self->table))
        return (PyObject *)self;
    Py_DECREF(self);
    return PyErr_NoMemory();
}

static void table_dealloc(table_object *self)
{
    table_free(&self->table);
    Py_XDECREF(self->root);
    free_object((PyObject *)self);
}

static PyObject *counts(table_object *self, PyObject *arguments UNUSED)
{
    const table *it = &self->table;
    if (!can_use(self, NONE))
        return NULL;
    return NEW_RECORD(counts_type, "nnnnnnnn", it->count, it->gone, it->watches, it->watched.length / sizeof(slot),
                      it->changes, it->opens, it->overflows, it->doubts);
}

static PyObject *relist(table_object *self, PyObject *arguments)
{
    slot directory;
    int descriptor;
    bool is_good;
    buffer removed = {0};
    if (!PyArg_ParseTuple(arguments, "Ii", &directory, &descriptor) || !can_use(self, ONE(directory)))
        return NULL;
    WITHOUT_GIL(self, is_good = table_relist(&self->table, directory, descriptor, &removed));
    PyObject *result = is_good ? bytes_of(&removed) : none_or_error(false);
    buffer_free(&removed);
    return result;
}

static PyObject *children(table_object *self, PyObject *arguments)
{
    slot directory;
    PyObject *names;
    if (!PyArg_ParseTuple(arguments, "IO!", &directory, &PyTuple_Type, &names) || !can_use(self, ONE(directory)))
        return NULL;
    buffer found = {0};
    for (Py_ssize_t i = 0; i < PyTuple_Size(names) && !PyErr_Occurred(); i++) {
        const char *name = PyBytes_AsString(PyTuple_GetItem(names, i));
        buffer_add(&found, &(slot){name ? table_child(&self->table, directory, name) : NO_SLOT}, sizeof(slot));
    }
    PyObject *result = PyErr_Occurred() ? NULL : bytes_of(&found);
    buffer_free(&found);
    return result;
}

static PyObject *spell(table_object *self, PyObject *arguments)
{
    slot_list slots;
    slot base;
    const char *prefix = "";
    char terminator = 0;
    int mark_directories = 0;
    if (!PyArg_ParseTuple(arguments, "O&I|ycp", as_slots, &slots, &base, &prefix, &terminator, &mark_directories) ||
        !can_use(self, slots))
        return NULL;
    buffer paths = {0};
    table_spell(&self->table, slots, base, prefix, terminator, mark_directories, &paths);
    return take_bytes(&paths);
}

enum { KIND_COLUMN, PARENT_COLUMN, STAMP_COLUMN, GENERATION_COLUMN };

static PyObject *column(table_object *self, PyObject *arguments)
{
    slot_list slots;
    unsigned which;
    if (!PyArg_ParseTuple(arguments, "O&I", as_slots, &slots, &which) || !can_use(self, slots) ||
        !require(which <= GENERATION_COLUMN, "no such column"))
        return NULL;
    const table *it = &self->table;
    typedef struct { const void *first; size_t stride, width; } field;
    const field from = (field[]){
        [KIND_COLUMN] = {&ENTRY(it, 0)->kind, sizeof(table_entry), 1},
        [PARENT_COLUMN] = {&ENTRY(it, 0)->parent, sizeof(table_entry), sizeof(slot)},
        [STAMP_COLUMN] = {&STATE(it, 0)->stamp, sizeof(file_state), sizeof(stamp)},
        [GENERATION_COLUMN] = {&STATE(it, 0)->generation, sizeof(file_state), sizeof(uint32_t)},
    }[which];
    PyObject *result = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)(slots.count * from.width));
    char *out = result ? PyBytes_AsString(result) : NULL;
    for (size_t i = 0; out && i < slots.count; i++)
        memcpy(out + i * from.width, (const char *)from.first + slots.at[i] * from.stride, from.width);
    return result;
}

static PyObject *flagged(table_object *self, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"", "all", "any", "none", "most", NULL};
    slot_list slots = NONE;
    flag_test test = {0};
    Py_ssize_t most = PY_SSIZE_T_MAX;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O&$IIIn", names, as_slots, &slots, &test.all, &test.any,
                                     &test.none, &most) || !can_use(self, slots))
        return NULL;
    buffer kept = {0};
    keep_flagged(&self->table, slots, test, (size_t)most, &kept);
    return take_bytes(&kept);
}

static PyObject *mark(table_object *self, PyObject *arguments)
{
    slot_list slots;
    unsigned set, clear = 0;
    if (!PyArg_ParseTuple(arguments, "O&I|I", as_slots, &slots, &set, &clear) || !can_use(self, slots) ||
        !require(!(clear & ENTRY_LACKS_TEXT), "only loading gives a file text"))
        return NULL;
    for (size_t i = 0; i < slots.count; i++)
        FLAGS(&self->table, slots.at[i]) = (uint16_t)((FLAGS(&self->table, slots.at[i]) & ~clear) | set);
    Py_RETURN_NONE;
}

static PyObject *note_changes(table_object *self, PyObject *arguments)
{
    slot_list files;
    if (!PyArg_ParseTuple(arguments, "O&", as_slots, &files) || !can_use(self, files))
        return NULL;
    for (size_t i = 0; i < files.count; i++)
        table_note_change(&self->table, files.at[i]);
    Py_RETURN_NONE;
}

static PyObject *of_kinds(table_object *self, PyObject *arguments)
{
    slot_list slots;
    unsigned kinds;
    Py_ssize_t min_depth = 0;
    if (!PyArg_ParseTuple(arguments, "O&I|n", as_slots, &slots, &kinds, &min_depth) || !can_use(self, slots))
        return NULL;
    buffer kept = {0};
    keep_kinds(&self->table, slots, kinds, (size_t)min_depth, &kept);
    return take_bytes(&kept);
}

static PyObject *closed(table_object *self, PyObject *arguments)
{
    slot_list slots;
    const uint8_t *suspects;
    size_t length;
    if (!PyArg_ParseTuple(arguments, "O&y#", as_slots, &slots, &suspects, &length) || !can_use(self, slots) ||
        !require(length && !(length & (length - 1)), "the length is no power of two"))
        return NULL;
    buffer kept = {0};
    keep_closed(&self->table, slots, suspects, length, &kept);
    return take_bytes(&kept);
}

static PyObject *judge(table_object *self, PyObject *arguments)
{
    slot base, directory;
    PyObject *tuple, *verdicts;
    int in_repository, afresh;
    if (!PyArg_ParseTuple(arguments, "IIO!ppY", &base, &directory, &PyTuple_Type, &tuple, &in_repository, &afresh,
                          &verdicts) || !can_use(self, ONE(directory)))
        return NULL;
    buffer copies = {0};
    layer_list layers;
    uint8_t *bytes = layers_from(tuple, &copies, &layers) ? column_of(self, verdicts) : NULL;
    PyObject *result = none_or_error(bytes && table_judge(&self->table, base, directory, layers, in_repository, afresh, bytes));
    buffer_free(&copies);
    return result;
}

static PyObject *select_entries_of(table_object *self, PyObject *arguments)
{
    selection pass = {0};
    PyObject *tuples[3], *verdicts, *decisions, *result = NULL;
    if (!PyArg_ParseTuple(arguments, "In(O!O!O!)YY", &pass.root, &pass.max_depth, &PyTuple_Type, &tuples[0],
                          &PyTuple_Type, &tuples[1], &PyTuple_Type, &tuples[2], &verdicts, &decisions) ||
        !can_use(self, ONE(pass.root)))
        return NULL;
    buffer copies[3] = {0};
    bool is_good = layers_from(tuples[0], &copies[0], &pass.first) &&
                   layers_from(tuples[1], &copies[1], &pass.in_repository) && layers_from(tuples[2], &copies[2], &pass.last) &&
                   (pass.verdicts = column_of(self, verdicts)) && (pass.decisions = column_of(self, decisions));
    if (is_good)
        WITHOUT_GIL(self, is_good = table_select(&self->table, &pass));
    if (is_good)
        result = NEW_RECORD(selected_type, "NNNNNn", bytes_of(&pass.kept), bytes_of(&pass.skipped), bytes_of(&pass.reasons),
                            bytes_of(&pass.pending), bytes_of(&pass.refused), pass.entered);
    else
        none_or_error(false);
    buffer *all[] = {&copies[0], &copies[1], &copies[2], &pass.kept, &pass.skipped, &pass.reasons, &pass.pending, &pass.refused};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        buffer_free(all[i]);
    return result;
}

static PyObject *drain(table_object *self, PyObject *arguments UNUSED)
{
    bool is_good = can_use(self, NONE);
    if (is_good)
        WITHOUT_GIL(self, is_good = table_drain(&self->table));
    return none_or_error(is_good);
}

static PyObject *examine(table_object *self, PyObject *arguments)
{
    slot_list files;
    Py_ssize_t most_watches;
    Py_buffer arena = {0};
    text_room room = {0};
    long long settled = 0;
    if (!PyArg_ParseTuple(arguments, "O&n|w*nnnL", as_slots, &files, &most_watches, &arena, &room.at, &room.end,
                          &room.binary_within, &settled))
        return NULL;
    room.arena = arena.buf, room.settled = settled;
    bool is_good = can_use(self, files) && require(files.count <= MOST_EXAMINED, "too many files") &&
                   require(room.at <= room.end && room.end <= (size_t)arena.len, "the room lies outside the arena");
    if (is_good)
        WITHOUT_GIL(self, is_good = table_examine(&self->table, files, (size_t)Py_MAX(most_watches, 0), room.arena ? &room : NULL));
    PyObject *result = is_good ? PyLong_FromSize_t(room.at) : none_or_error(false);
    PyBuffer_Release(&arena);
    return result;
}

static PyObject *restamp(table_object *self, PyObject *arguments)
{
    slot_list slots;
    unsigned threads;
    buffer changed = {0};
    if (!PyArg_ParseTuple(arguments, "O&I", as_slots, &slots, &threads) || !can_use(self, slots))
        return NULL;
    WITHOUT_GIL(self, table_restamp(&self->table, slots, threads, &changed));
    return take_bytes(&changed);
}

/* Whether a column with so many items has one for each region that has had text. */
static bool covers_regions(table_object *self, unsigned shift, size_t count)
{
    return require(shift < 48 && self->table.text_end <= count << shift, "too few regions");
}

static PyObject *lend(table_object *self, PyObject *arguments)
{
    slot_list files;
    const uint8_t *stamps;
    const char *names;
    size_t stamps_length, names_length;
    unsigned shift;
    unsigned long long now;
    PyObject *last_used;
    if (!PyArg_ParseTuple(arguments, "O&y#y#IYK", as_slots, &files, &stamps, &stamps_length, &names, &names_length, &shift,
                          &last_used, &now) || !can_use(self, files) ||
        !require(stamps_length == files.count * sizeof(stamp), "each file needs a stamp") ||
        !covers_regions(self, shift, (size_t)PyByteArray_Size(last_used) / sizeof(uint64_t)))
        return NULL;
    PyObject *held = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)files.count);
    buffer parts = {0};
    if (held)
        table_lend(&self->table, files, stamps, names, names_length, shift, (uint64_t *)PyByteArray_AsString(last_used), now,
                   (uint8_t *)PyBytes_AsString(held), &parts);
    return Py_BuildValue("NN", held, take_bytes(&parts));
}

static PyObject *drop_text(table_object *self, PyObject *arguments)
{
    unsigned shift;
    const uint8_t *regions;
    size_t count;
    if (!PyArg_ParseTuple(arguments, "Iy#", &shift, &regions, &count) || !can_use(self, NONE) ||
        !covers_regions(self, shift, count))
        return NULL;
    table_drop_text(&self->table, shift, regions);
    Py_RETURN_NONE;
}

static PyObject *weigh_text(table_object *self, PyObject *arguments)
{
    unsigned shift, count;
    if (!PyArg_ParseTuple(arguments, "II", &shift, &count) || !can_use(self, NONE) || !covers_regions(self, shift, count))
        return NULL;
    buffer weights = {0};
    if (buffer_reserve(&weights, count * sizeof(uint64_t)))
        table_weigh_text(&self->table, shift, memset(weights.data, 0, weights.length = count * sizeof(uint64_t)));
    return take_bytes(&weights);
}

static PyMethodDef methods[] = {
    {"counts", METHOD(counts), METH_NOARGS, NULL},
    {"relist", METHOD(relist), METH_VARARGS, NULL},
    {"children", METHOD(children), METH_VARARGS, NULL},
    {"spell", METHOD(spell), METH_VARARGS, NULL},
    {"column", METHOD(column), METH_VARARGS, NULL},
    {"flagged", METHOD(flagged), METH_VARARGS | METH_KEYWORDS, NULL},
    {"mark", METHOD(mark), METH_VARARGS, NULL},
    {"note_changes", METHOD(note_changes), METH_VARARGS, NULL},
    {"of_kinds", METHOD(of_kinds), METH_VARARGS, NULL},
    {"closed", METHOD(closed), METH_VARARGS, NULL},
    {"judge", METHOD(judge), METH_VARARGS, NULL},
    {"select", METHOD(select_entries_of), METH_VARARGS, NULL},
    {"drain", METHOD(drain), METH_NOARGS, NULL},
    {"examine", METHOD(examine), METH_VARARGS, NULL},
    {"restamp", METHOD(restamp), METH_VARARGS, NULL},
    {"lend", METHOD(lend), METH_VARARGS, NULL},
    {"drop_text", METHOD(drop_text), METH_VARARGS, NULL},
    {"weigh_text", METHOD(weigh_text), METH_VARARGS, NULL},
    {0},
};

static PyType_Spec table_spec = {
    "dejafind._native.Table", sizeof(table_object), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, table_new}, {Py_tp_dealloc, table_dealloc}, {Py_tp_methods, methods}, {0}},
};

static PyObject *matching(PyObject *module UNUSED, PyObject *arguments)
{
    PyObject *object;
    slot_list slots;
    const uint8_t *texts;
    size_t length;
    const matcher *pattern;
    if (!PyArg_ParseTuple(arguments, "OO&y#", &object, as_slots, &slots, &texts, &length) || !(pattern = matcher_of(object)))
        return NULL;
    match_state *state = match_state_new(pattern);
    if (!state)
        return PyErr_NoMemory();
    buffer kept = {0};
    match_result result;
    Py_BEGIN_ALLOW_THREADS
    result = keep_matching(state, slots, texts, length, &kept);
    Py_END_ALLOW_THREADS
    PyObject *found = require(result != MATCH_GAVE_UP, match_failure(state)) ? bytes_of(&kept) : NULL;
    match_state_free(state);
    buffer_free(&kept);
    return found;
}

static PyMethodDef functions[] = {{"matching", matching, METH_VARARGS, NULL}, {0}};

int bind_model(PyObject *module)
{
    bool is_good = add_type(module, &table_spec) && !ADD_CONSTANTS(module,
        CONSTANT(ROOT_SLOT), CONSTANT(MOST_EXAMINED), CONSTANT(VERDICT_CHILDREN_JUDGED), CONSTANT(PART_ALIGNMENT),
        CONSTANT(KIND_COLUMN), CONSTANT(PARENT_COLUMN), CONSTANT(STAMP_COLUMN), CONSTANT(GENERATION_COLUMN),
        CONSTANT(ENTRY_CHANGED), CONSTANT(ENTRY_OPENED), CONSTANT(ENTRY_PRESUMED), CONSTANT(ENTRY_REFUSED),
        CONSTANT(ENTRY_MAY_BE_MAPPED), CONSTANT(ENTRY_STALE), CONSTANT(ENTRY_GONE), CONSTANT(ENTRY_NEEDED),
        CONSTANT(ENTRY_LACKS_TEXT), CONSTANT(ENTRY_TEXT_WANTED), CONSTANT(ENTRY_TEXT_UNFIT), CONSTANT(ENTRY_IN_DOUBT));
    return is_good ? PyModule_AddFunctions(module, functions) : -1;
}
