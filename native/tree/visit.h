/* Visits one directory: gets its listing, from the pool if the stamp allows, and selects among its entries.
 * What to trust, skip and select is all in the plan, which tree/walk.py writes. */
#pragma once

#include "listing.h"
#include "match/glob.h"
#include "match/matcher.h"

/* A list of rules, and how to spell a path for it: `prefix`, then the path from byte `strip` on. */
typedef struct {
    const rule_list *rules;
    const char *prefix;
    size_t prefix_length, strip;
    int only_skips; /* a rule that keeps an entry leaves the decision to the later layers */
    int note;       /* reported for each entry it skips */
    const char *base; /* taken off a path that starts with it: a directory below the root that the rules start from */
    size_t base_length;
} layer;

/* The rules in force in a directory. The first layer with a matching rule decides. */
typedef struct scope {
    void *owner;
    size_t count;
    layer layers[];
} scope;

/* What a selected entry's status must satisfy. */
typedef struct {
    long long min_size, max_size, after, before, user, group;
    int by_size, by_time, by_user, by_group; /* for an owner, 1 must equal and -1 must differ */
    int executable, empty;
} conditions;

typedef struct {
    int root;
    const char *shown, *absolute, *pooled; /* what precedes a path in the output, in a match and in the pool */
    size_t min_depth, max_depth;
    unsigned kinds; /* a bit for each d_type to select */
    int follow, lists_dangling, one_file_system, prune, full_path, with_stamps, with_notes;
    int open_flags; /* added when a directory is opened for reading */
    uint64_t root_device;
    const matcher **matchers;
    const char **markers, **vetoes; /* names that change a directory's scope, and that skip it */
    size_t matcher_count, marker_count, veto_count;
    conditions conditions;
    catalog catalog;
    int64_t settled; /* only a listing with an older ctime may be remembered */

    /* Questions for Python, asked from any thread. The first gives NULL if the walk must end. */
    const scope *(*enter)(void *asker, const scope *outer, const char *path, unsigned markers);
    uint64_t (*trust_key)(void *asker, uint64_t device, const char *path, bool whole_second);
    void *asker;
} walk_plan;

/* Above zero, a code is an errno. */
enum {
    SELECTED = 0, REUSED = -1, READ_NEW = -2, READ_CHANGED = -3, READ_RECENT = -4, READ_UNTRUSTED = -5,
    READ_DAMAGED = -6, LOOP = -7, GAVE_UP = -8, VETOED = -9, OTHER_FILE_SYSTEM = -10,
};

/* The output of a walk is a run of these, each followed by a stamp if selected with one, then by its path. */
typedef struct {
    uint32_t path_length;
    int32_t code;
    uint32_t detail; /* the d_type of what is selected; the depth that a loop leads back to */
} event;

typedef struct chunk {
    struct chunk *next;
    buffer events;
} chunk;

typedef struct {
    chunk *first, *last;
} rope;

/* A directory still to visit. Jobs are linked in path order, each holding the output that comes after its
 * subtree and before the next job: so whatever precedes the first job is final. */
typedef struct job {
    struct job *previous, *next;
    rope following;
    bool taken;
    const scope *scope;
    size_t depth;
    char *path; /* from the root, ending in a slash; empty for the root */
    struct { uint64_t device, inode; } ancestors[]; /* depth + 1 of them, if links are followed */
} job;

typedef struct {
    const walk_plan *plan;
    match_state **states;
    buffer path, spelled, learned;
    job *job, *last; /* the job in hand; the end of the list of those found under it */
    job found;       /* the head of that list, which holds the output before the first */
    int descriptor;
    uint64_t device, device_trust_key, trust_key;
    bool whole_second; /* with `device`, what device_trust_key was asked for */
    size_t produced, statted;
    bool failed;
} visitor;

job *job_new(const job *parent, const char *path, size_t length, const scope *rules, bool follow);
void visit(visitor *self, job *directory);

/* For visit.c and select.c alone. */
void select_entries(visitor *self, const listing *names);
void report(visitor *self, int code, uint32_t detail, const stamp *when);
int directory_descriptor(visitor *self);
const char *spell(visitor *self, const char *prefix, size_t prefix_length, size_t strip);
