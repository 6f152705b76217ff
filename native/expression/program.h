/* Runs an expression of find on one file. dialects/gnu_find/ compiles the expression to steps, each of which names
 * the step to take if it is true and if it is false. Tests are made here, and actions by the caller. */
#pragma once

#include "match/matcher.h"
#include "system/files.h"
#include "wildcard.h"

enum {
    OP_TRUE,
    OP_NAME,       /* the wildcard matches the name */
    OP_PATH,       /* or the path */
    OP_TARGET,     /* or what a link holds */
    OP_REGEX,      /* the matcher numbered `operand` matches the path */
    OP_TYPE,       /* `operand` has a bit for the file's d_type */
    OP_OTHER_TYPE, /* likewise, following a link if the entry does not, and the reverse */
    OP_RANGE,      /* the field `operand` lies between `low` and `high`, both included */
    OP_MODE,       /* of the bits `operand` of the mode, just those of `low` are set */
    OP_EMPTY,
    OP_ACCESS, /* access(2) allows `operand` */
    OP_PRUNE,
    OP_ACTION, /* the caller's. Where entries are only selected, it counts as true */
};

/* Times are in nanoseconds. A stamp has the fields up to FIELD_CTIME. */
enum {
    FIELD_DEVICE, FIELD_INODE, FIELD_SIZE, FIELD_MTIME, FIELD_CTIME,
    FIELD_ATIME, FIELD_USED /* from the ctime to the atime */, FIELD_LINKS, FIELD_USER, FIELD_GROUP,
};

enum { PROGRAM_END = -1 };
enum { MOST_GUARDS = 16 };
enum { REGEX_GAVE_UP = -1 }; /* in place of an errno */
enum { LEFT_TO_CALLER = 128 }; /* added to a d_type: the caller must visit this entry, and all under it, itself */

typedef struct {
    int operation;
    int next[2]; /* if false, and if true; always a later step, or PROGRAM_END */
    unsigned operand;
    wildcard *pattern;
    __int128 low, high;
} program_step;

typedef struct {
    program_step *steps;
    size_t count;
    const matcher **matchers;
    size_t matcher_count;
    /* Set by program_prepare. */
    bool prunes;
    size_t guard_count; /* if not 0, it does nothing for a file of known type whose name's signature lacks a bit of each */
    uint64_t guards[MOST_GUARDS];
} program;

bool program_prepare(program *self); /* false if memory ran out */

/* A file under test. Its path and its directory's descriptor are costly, and so are asked for only when needed. */
typedef struct candidate {
    const char *name; /* what OP_NAME sees */
    size_t name_length;
    const char *from_directory; /* its path from there */
    const char *(*path)(struct candidate *self, size_t *length); /* ends in NUL */
    int (*directory)(struct candidate *self);                    /* -1 with errno set on failure */
    void *owner;                                               /* for those two */
    const stamp *known; /* if not NULL, its current stamp */
    unsigned kind;      /* a d_type */
    bool follows;       /* a link stands for its target, unless it dangles */
    bool has_status, is_pruned;
    int error; /* why the step at which `program_run` stopped could not be taken; 0 for an action */
    struct statx *status;
} candidate;

typedef enum { PASSED_OVER, REACHES_ACTION, MEETS_ERROR } outcome;

/* Takes the status, unless it has been taken. False with `error` set on failure. */
bool candidate_stat(candidate *self);

/* Gives the stamp of one that reaches an action. MEETS_ERROR if it has none that holds its true times. */
outcome candidate_stamp(candidate *self, stamp *found);

/* A stamp cannot hold a time that is centuries away. */
static inline bool is_exact(const stamp *known)
{
    return known->inode && known->mtime > INT64_MIN + 1 && known->mtime < INT64_MAX - 1 && stamp_tick == 1;
}

/* Runs from the step `at`, and gives PROGRAM_END, an action, or a test that failed with an error. */
int program_run(const program *self, match_state **states, candidate *file, int at);

/* Runs it to the end as if each action were true. */
outcome program_try(const program *self, match_state **states, candidate *file);

/* One thread's states for the program's matchers. NULL if memory ran out. */
match_state **program_states(const program *self);
void program_free_states(match_state **states);
