/* Visits one directory: gets its listing, from the pool if the stamp allows, and selects among its entries.
 * The plan, which tree/walk.py writes, says what to trust, skip and select. */
#pragma once

#include "expression/program.h"
#include "layers.h"
#include "listing.h"
#include "match/matcher.h"

/* What happened at a path. Above zero, a code is an errno. */
enum {
    WALK_SELECTED = 0,
    /* A directory's listing came from the pool, or else why it was read. */
    WALK_REUSED = -1,
    WALK_READ_NEW = -2,       /* the pool has none */
    WALK_READ_CHANGED = -3,   /* the pool's has another stamp or trust key */
    WALK_READ_RECENT = -4,    /* it changed too lately to be remembered */
    WALK_READ_UNTRUSTED = -5, /* its stamp is not trusted */
    WALK_READ_DAMAGED = -6,   /* the pool's fails its checksum */
    /* Errors that have no errno. */
    WALK_LOOP = -7,    /* a link leads to an ancestor */
    WALK_GAVE_UP = -8, /* a pattern backtracks too much on the name */
    /* Why an entry was skipped. */
    WALK_VETOED = -9, /* it is a directory that holds a name in `ignore_containing` */
    WALK_OTHER_FILE_SYSTEM = -10,
    WALK_BY_GLOB = -20,
    WALK_BY_TYPE = -21,
    WALK_BY_IGNORE_FILE = -22,
    WALK_BY_GIT = -23,
    WALK_HIDDEN = -24,
};

/* The rules in force in a directory. The first layer with a matching rule decides. */
typedef struct scope {
    void *owner; /* the Python object that it was made from */
    size_t count;
    layer layers[];
} scope;

/* The tests of an entry that need a system call. */
typedef struct {
    int by_size, by_time;
    long long min_size, max_size; /* both included */
    long long after, before;      /* of the mtime, in nanoseconds; both excluded */
    int by_user, by_group;        /* 1 if the id must be equal, -1 if it must differ */
    long long user, group;
    int executable, empty;
} status_tests;

/* A path "from the root" has no leading slash. That of a directory to visit ends in one, or is empty. */
typedef struct {
    int root; /* a descriptor */
    uint64_t root_device;
    int open_flags; /* added when a directory is opened for reading */
    size_t threads; /* 0 leaves it to `count_processors` */

    /* Where to go. */
    size_t max_depth;
    int follow, one_file_system;
    int prune;                      /* do not enter a directory that is selected */
    const char **ignore_containing; /* skip a directory that holds one of these names */
    const char **markers;           /* call `enter` for a directory that holds one of these names */
    size_t ignore_containing_count, marker_count;

    /* What to select. */
    size_t min_depth;
    unsigned kinds;           /* a bit for each d_type */
    int lists_dangling;       /* with `follow`, a dangling link is an entry and not an error */
    int follows_as_fts;       /* see WalkRules */
    const matcher **matchers; /* each must match the name */
    size_t matcher_count;
    int full_path; /* they see `absolute` and the path from the root instead */
    const char *absolute;
    status_tests tests;
    const program *program; /* if not NULL, it selects in place of all these but `min_depth`: see evaluate.c */
    int contents_first;     /* with a program, a directory comes after what it holds */

    /* What to give. */
    const char *shown; /* precedes each path */
    char terminator;   /* follows each path */
    int mark_directories, with_stamps;
    int with_all_events; /* not only selections and errors */

    /* What to reuse and remember. */
    catalog catalog;
    const char *pooled; /* precedes each path in the pool */
    int learns;         /* or else `trust_key` gives only 0 */
    int64_t settled;    /* only a listing with an older ctime may be remembered */

    /* Calls into Python, from any thread. `enter` gets a bit for each marker found, and gives the directory's scope,
     * or NULL if the walk must end. `trust_key` is that of tree/freshness.py. */
    const scope *(*enter)(void *callback_data, const scope *outer, const char *path, unsigned markers);
    uint64_t (*trust_key)(void *callback_data, uint64_t device, const char *path, bool whole_second);
    size_t (*count_processors)(void *callback_data); /* at least 1; called before a second thread starts */
    void *callback_data;
} walk_plan;

/* A visit writes a run of these. Each is followed by a stamp, if it selects with one, and by its path from the root. */
typedef struct {
    uint32_t path_length;
    int32_t code;
    uint32_t detail; /* the d_type of what is selected; the depth that a loop leads back to */
} event;

typedef struct chunk {
    struct chunk *next;
    buffer events;
} chunk;

/* Events in linked chunks, so that two lists are joined without copying. */
typedef struct {
    chunk *first, *last;
} event_list;

/* A directory still to visit. Jobs are linked in path order, each holding the output that comes after its
 * subtree and before the next job: so whatever precedes the first job is final. */
typedef struct job {
    struct job *previous, *next;
    event_list following;
    bool taken; /* a thread is visiting it */
    const scope *scope;
    size_t depth;
    char *path; /* from the root, ending in a slash; empty for the root */
    struct { uint64_t device, inode; } ancestors[]; /* depth + 1 of them, if the plan `keeps_ancestors` */
} job;

/* One thread's state. */
typedef struct {
    const walk_plan *plan;
    match_state **states; /* one for each matcher */
    buffer path;          /* of the current directory or entry, from the root */
    buffer spelled;       /* the result of spell_path */
    buffer learned;       /* new listings, to be remembered */
    job *job;             /* the directory being visited */
    job found, *last;     /* the head and the end of the list of its subdirectories; the head holds the first output */
    int descriptor;       /* of that directory, or -1 until it is needed */
    uint64_t device, device_trust_key, trust_key;
    bool whole_second; /* device_trust_key is the answer for this and `device` */
    size_t produced; /* bytes of events and listings */
    size_t statted;
    bool is_tested, reaches_action; /* what the plan's program has made of the directory */
    stamp own_stamp;                /* the directory's, if it does and stamps are given */
    bool failed;
} visitor;

static inline bool keeps_ancestors(const walk_plan *plan)
{
    return plan->follow || plan->program;
}

/* A job for the directory `path` under `parent`, or for the root if that is NULL. NULL if memory ran out. */
job *job_new(const job *parent, const char *path, size_t length, const scope *rules, bool with_ancestors);

/* Leaves the events and the subdirectories in `found`. */
void visit(visitor *self, job *directory);

/* For visit.c, select.c and evaluate.c alone. */
void select_entries(visitor *self, const listing *names);
void evaluate_entries(visitor *self, const listing *names);
entry_filter may_be_given;                                /* for a visitor; it makes no system call */
bool test_directory(visitor *self, struct statx *status); /* whether to enter it */
bool test_before_opening(visitor *self);                  /* likewise, if the answer may be no */
void leave_directory(visitor *self);                      /* gives it as LEFT_TO_CALLER */
void descend(visitor *self);
void report(visitor *self, int code, uint32_t detail, const stamp *when);
int directory_descriptor(visitor *self);
const char *spell_path(visitor *self, const char *prefix, size_t prefix_length, size_t strip);
