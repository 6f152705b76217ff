/* _native.Entry and _native.Entries: the files that find's live walk meets, and the programs that it starts. */
#include "expression.h"

#include <dirent.h>
#include <structmember.h>
#include <sys/sysmacros.h>

#include "system/programs.h"
#include "tree/listing.h"

typedef struct {
    PyObject_HEAD
    candidate file;
    struct statx status;
    PyObject *path, *from_directory, *name;
    PyObject *record; /* of the status, once it has been asked for */
    int directory;
    Py_ssize_t depth;
} entry_object;

static PyTypeObject *entry_type;
static record_type status_type = RECORD_TYPE(
    "FileStatus", RECORD_FIELD("device"), RECORD_FIELD("inode"), RECORD_FIELD("mode"), RECORD_FIELD("links"),
    RECORD_FIELD("user"), RECORD_FIELD("group"), RECORD_FIELD("special"), RECORD_FIELD("size"), RECORD_FIELD("blocks"),
    RECORD_FIELD("atime"), RECORD_FIELD("mtime"), RECORD_FIELD("ctime"));

static const char *entry_path(candidate *file, size_t *length)
{
    PyObject *path = ((entry_object *)file->owner)->path;
    *length = (size_t)PyBytes_Size(path);
    return PyBytes_AsString(path);
}

static int entry_directory(candidate *file)
{
    return ((entry_object *)file->owner)->directory;
}

/* It takes over the references to the path and the two names, any of which may be NULL from a failed call. */
static entry_object *new_entry(int directory, PyObject *from_directory, PyObject *name, PyObject *path,
                               Py_ssize_t depth, const candidate *known)
{
    entry_object *self = path && from_directory && name ? (entry_object *)PyType_GenericAlloc(entry_type, 0) : NULL;
    if (!self) {
        Py_XDECREF(path);
        Py_XDECREF(from_directory);
        Py_XDECREF(name);
        return NULL;
    }
    self->directory = directory, self->depth = depth;
    self->path = path, self->from_directory = from_directory, self->name = name;
    self->file = (candidate){.name = PyBytes_AsString(name), .name_length = (size_t)PyBytes_Size(name),
                           .from_directory = PyBytes_AsString(from_directory), .path = entry_path,
                           .directory = entry_directory, .owner = self, .kind = known->kind, .follows = known->follows,
                           .has_status = known->has_status, .status = &self->status};
    if (known->has_status)
        self->status = *known->status;
    return self;
}

static PyObject *entry_new(PyTypeObject *type UNUSED, PyObject *arguments, PyObject *keywords UNUSED)
{
    PyObject *from_directory, *name, *path;
    int directory, follows;
    Py_ssize_t depth;
    unsigned kind;
    if (!PyArg_ParseTuple(arguments, "iSSSnIp", &directory, &from_directory, &name, &path, &depth, &kind, &follows))
        return NULL;
    return (PyObject *)new_entry(directory, Py_NewRef(from_directory), Py_NewRef(name), Py_NewRef(path), depth,
                                 &(candidate){.kind = kind, .follows = follows});
}

static void entry_dealloc(entry_object *self)
{
    Py_DECREF(self->path);
    Py_DECREF(self->from_directory);
    Py_DECREF(self->name);
    Py_XDECREF(self->record);
    free_object((PyObject *)self);
}

#define TIME_PARTS(time) (long long)(time).tv_sec, (time).tv_nsec

static PyObject *status(entry_object *self, PyObject *arguments UNUSED)
{
    const struct statx *it = &self->status;
    if (!candidate_stat(&self->file))
        return PyErr_SetFromErrno(PyExc_OSError);
    if (!self->record)
        self->record = NEW_RECORD(status_type, "KKIIIIKKK(LI)(LI)(LI)", makedev(it->stx_dev_major, it->stx_dev_minor),
                                  it->stx_ino, it->stx_mode, it->stx_nlink, it->stx_uid, it->stx_gid,
                                  makedev(it->stx_rdev_major, it->stx_rdev_minor), it->stx_size, it->stx_blocks,
                                  TIME_PARTS(it->stx_atime), TIME_PARTS(it->stx_mtime), TIME_PARTS(it->stx_ctime));
    return Py_XNewRef(self->record);
}

static PyObject *run(entry_object *self, PyObject *arguments)
{
    PyObject *compiled;
    const program *steps;
    int at;
    if (!PyArg_ParseTuple(arguments, "Oi", &compiled, &at) || !(steps = program_of(compiled)))
        return NULL;
    if (at != PROGRAM_END && (size_t)at >= steps->count)
        return PyErr_Format(PyExc_ValueError, "no such step");
    match_state **states = steps->matcher_count ? program_states(steps) : NULL;
    if (steps->matcher_count && !states)
        return PyErr_NoMemory();
    at = program_run(steps, states, &self->file, at);
    program_free_states(states);
    return PyLong_FromLong(at);
}

static PyMethodDef entry_methods[] = {
    {"status", METHOD(status), METH_NOARGS, NULL},
    {"run", METHOD(run), METH_VARARGS, NULL},
    {0},
};

#define MEMBER(name, type, field, flags) {name, type, offsetof(entry_object, field), flags, NULL}
static PyMemberDef entry_members[] = {
    MEMBER("directory", T_INT, directory, 0),
    MEMBER("from_directory", T_OBJECT_EX, from_directory, READONLY),
    MEMBER("path", T_OBJECT_EX, path, READONLY),
    MEMBER("depth", T_PYSSIZET, depth, READONLY),
    MEMBER("kind", T_UINT, file.kind, 0),
    MEMBER("follows", T_BOOL, file.follows, READONLY),
    MEMBER("has_status", T_BOOL, file.has_status, READONLY),
    MEMBER("is_pruned", T_BOOL, file.is_pruned, READONLY),
    MEMBER("error", T_INT, file.error, READONLY),
    {0},
};

static PyType_Spec entry_spec = {
    "dejafind._native.Entry", sizeof(entry_object), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, entry_new}, {Py_tp_dealloc, entry_dealloc}, {Py_tp_methods, entry_methods},
                    {Py_tp_members, entry_members}, {0}},
};

typedef struct {
    PyObject_HEAD
    listing *names;
    size_t next, count;
    buffer path; /* starts with the directory's, and a slash */
    size_t prefix_length;
    Py_ssize_t depth;
    int directory, follows;
} entries_object;

static PyObject *entries_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords UNUSED)
{
    entries_object *self = (entries_object *)PyType_GenericAlloc(type, 0);
    const char *prefix;
    if (self && PyArg_ParseTuple(arguments, "iy#np", &self->directory, &prefix, &self->prefix_length, &self->depth,
                                 &self->follows)) {
        buffer_add(&self->path, prefix, self->prefix_length);
        Py_BEGIN_ALLOW_THREADS
        self->names = listing_read(self->directory, "", 0);
        Py_END_ALLOW_THREADS
        if (self->names || errno == ENOENT) { /* as for readdir, a directory that was removed is empty */
            self->count = self->names ? self->names->count : 0;
            return (PyObject *)self;
        }
        PyErr_SetFromErrno(PyExc_OSError);
    }
    Py_XDECREF((PyObject *)self);
    return NULL;
}

static void entries_dealloc(entries_object *self)
{
    free(self->names);
    buffer_free(&self->path);
    free_object((PyObject *)self);
}

static const char *listed_path(candidate *file, size_t *length)
{
    entries_object *self = file->owner;
    self->path.length = self->prefix_length;
    buffer_add(&self->path, file->name, file->name_length + 1);
    *length = self->path.failed ? 0 : self->path.length - 1;
    return self->path.failed ? "" : (const char *)self->path.data;
}

static int listed_directory(candidate *file)
{
    return ((entries_object *)file->owner)->directory;
}

static PyObject *next_entry(entries_object *self, PyObject *arguments)
{
    PyObject *compiled;
    const program *steps = NULL;
    if (!PyArg_ParseTuple(arguments, "iO", &self->directory, &compiled) ||
        (compiled != Py_None && !(steps = program_of(compiled))))
        return NULL;
    match_state **states = steps ? program_states(steps) : NULL;
    if (steps && !states)
        return PyErr_NoMemory();
    struct statx taken;
    candidate file = {.path = listed_path, .directory = listed_directory, .owner = self, .follows = self->follows,
                    .status = &taken};
    bool stops = false;
    for (; !stops && self->next < self->count; self->next++) {
        const uint32_t *start = &self->names->starts[self->next];
        file.name = file.from_directory = listing_names(self->names) + start[0];
        file.name_length = start[1] - start[0] - 1;
        file.kind = listing_kinds(self->names)[self->next];
        file.has_status = false;
        stops = file.kind == DT_DIR || file.kind == DT_UNKNOWN || (file.kind == DT_LNK && file.follows) ||
                (steps && program_run(steps, states, &file, 0) != PROGRAM_END);
    }
    program_free_states(states);
    size_t length;
    const char *path = stops ? listed_path(&file, &length) : NULL;
    if (self->path.failed || !path)
        return self->path.failed ? PyErr_NoMemory() : Py_NewRef(Py_None);
    PyObject *name = PyBytes_FromString(file.name);
    return (PyObject *)new_entry(self->directory, name, Py_XNewRef(name),
                                 PyBytes_FromStringAndSize(path, (Py_ssize_t)length), self->depth, &file);
}

static PyMethodDef entries_methods[] = {{"next", METHOD(next_entry), METH_VARARGS, NULL}, {0}};
static PyMemberDef entries_members[] = {{"count", T_PYSSIZET, offsetof(entries_object, count), READONLY, NULL}, {0}};

static PyType_Spec entries_spec = {
    "dejafind._native.Entries", sizeof(entries_object), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, entries_new}, {Py_tp_dealloc, entries_dealloc}, {Py_tp_methods, entries_methods},
                    {Py_tp_members, entries_members}, {0}},
};

/* The strings of a list of bytes, and NULL. The caller frees the result. */
static char **strings_of(PyObject *list)
{
    char **strings = calloc((size_t)PyList_Size(list) + 1, sizeof *strings);
    for (Py_ssize_t i = 0; strings && i < PyList_Size(list) && !PyErr_Occurred(); i++)
        PyBytes_AsStringAndSize(PyList_GetItem(list, i), &strings[i], NULL);
    return strings ? strings : (char **)PyErr_NoMemory();
}

static PyObject *start(PyObject *module UNUSED, PyObject *arguments)
{
    program_start wanted = {0};
    PyObject *words, *variables, *places = NULL, *result = NULL;
    if (PyArg_ParseTuple(arguments, "O!O!i(iii)|O!", &PyList_Type, &words, &PyList_Type, &variables, &wanted.directory,
                         &wanted.streams[0], &wanted.streams[1], &wanted.streams[2], &PyList_Type, &places)) {
        wanted.words = strings_of(words);
        wanted.variables = strings_of(variables);
        wanted.places = places ? strings_of(places) : NULL;
    }
    if (!PyErr_Occurred()) {
        pid_t child;
        Py_BEGIN_ALLOW_THREADS
        errno = ENOENT;
        child = wanted.words[0] ? start_program(&wanted) : -1;
        Py_END_ALLOW_THREADS
        result = child < 0 ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(child);
    }
    free(wanted.words);
    free(wanted.variables);
    free(wanted.places);
    return result;
}

static PyMethodDef functions[] = {{"start_program", start, METH_VARARGS, NULL}, {0}};

int bind_entry(PyObject *module)
{
    if (!(entry_type = add_type(module, &entry_spec)) || !add_type(module, &entries_spec))
        return -1;
    return PyModule_AddFunctions(module, functions) < 0 ? -1 : ADD_CONSTANTS(module, CONSTANT(PATH_MAX));
}
