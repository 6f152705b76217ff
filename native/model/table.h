/* The entries of one watched tree, and the loops over them. src/dejafind/model/ decides what to list, examine and
 * load, and lets one thread in at a time.
 *
 * An entry is known by its slot. A slot keeps its parent, name and kind for ever, and is never used again, so a
 * list of slots stays meaningful while the tree changes. */
#pragma once

#include "blocks/read_files.h"
#include "match/matcher.h"
#include "system/files.h"
#include "tree/layers.h"

typedef uint32_t slot;
enum { NO_SLOT, ROOT_SLOT };

typedef struct {
    const slot *at;
    size_t count;
} slot_list;

/* An entry's flags. Of a directory's, only ENTRY_CHANGED, ENTRY_REFUSED and ENTRY_GONE mean anything. */
enum {
    ENTRY_CHANGED = 1,       /* a file must be watched and examined; a directory must be listed */
    ENTRY_OPENED = 2,        /* it was opened after a lease last showed no writer */
    ENTRY_PRESUMED = 4,      /* likewise, but there are other signs that it has no writer */
    ENTRY_REFUSED = 8,       /* it has no watch, and the last attempt to give it one failed */
    ENTRY_MAY_BE_MAPPED = 16, /* on overlayfs, where a lease does not tell of mappings */
    ENTRY_STALE = 32,        /* its stamp must be taken again */
    ENTRY_GONE = 64,         /* it is no longer in the tree */
    ENTRY_NEEDED = 128,      /* a search of contents has selected it */
    ENTRY_LACKS_TEXT = 256,
    ENTRY_TEXT_WANTED = 512,  /* a search had to read it from the disk */
    ENTRY_TEXT_UNFIT = 1024,  /* with this stamp, it is not worth keeping */
    ENTRY_TEXT_SETTLED = 2048, /* any change since its text was read has moved its stamp */
    /* With none of these, the stamp and any text are the file's as of the last drain. */
    ENTRY_IN_DOUBT = ENTRY_CHANGED | ENTRY_OPENED | ENTRY_MAY_BE_MAPPED | ENTRY_STALE,
};

typedef struct {
    slot parent, first_child, next_sibling; /* children are in the order of their names */
    uint32_t name;                          /* where it starts in `names` */
    uint16_t name_length, depth;
    uint8_t kind; /* a d_type */
} table_entry;

typedef struct {
    stamp stamp;
    uint64_t text; /* where it starts in the arena */
    int32_t watch;
    uint32_t generation; /* goes up each time that it stops being stale */
    uint32_t opens;      /* less closes, as far as events tell */
} file_state;

typedef struct {
    buffer entries, states, flags; /* arrays of table_entry, file_state and uint16_t, by slot */
    buffer names;                  /* each ends with NUL */
    buffer watched;                /* an array of slots, by watch */
    size_t count, gone, watches;
    size_t text_end; /* no text has ever lain past this */

    const char *root; /* its absolute path, with a final slash */
    uint64_t mount;   /* the id of its mount */
    int events;       /* the inotify descriptor for the files' watches */
    bool is_overlay;
    size_t changes, opens, overflows; /* how many of each the events have told of */
    size_t doubts;                    /* how often an entry has been put in doubt */
} table;

#define ENTRY(self, number) (&((table_entry *)(self)->entries.data)[number])
#define STATE(self, number) (&((file_state *)(self)->states.data)[number])
#define FLAGS(self, number) (((uint16_t *)(self)->flags.data)[number])
#define NAME(self, number) ((const char *)(self)->names.data + ENTRY(self, number)->name)

/* table.c. Those that return bool give false with errno set. */
bool table_start(table *self);
void table_free(table *self);

/* Makes a directory's children those that the open descriptor has, or none for -1. Adds to `removed` the
 * subdirectories that it lost, whose own children are left to the caller. */
bool table_relist(table *self, slot directory, int descriptor, buffer *removed);
slot table_child(const table *self, slot directory, const char *name);

/* Adds an entry's path from the directory `base`, which must lie above it, without a final slash. */
void add_path(const table *self, slot base, slot entry, buffer *into);

const char *absolute_path(const table *self, slot entry, buffer *path); /* in `path`; "/" if that has failed */

/* Adds each entry's path from `base` between a prefix and a terminator, or with NO_SLOT its name. */
void table_spell(const table *self, slot_list slots, slot base, const char *prefix, char terminator,
                 bool mark_directories, buffer *into);

/* select.c. A verdict says what the tree's own ignore files make of an entry. */
enum { VERDICT_BITS = 31, VERDICT_IN_REPOSITORY = 32, VERDICT_CHILDREN_JUDGED = 64 };

/* Gives verdicts to a directory's children that have none, or `afresh` to all. The layers see paths from `base`. */
bool table_judge(const table *self, slot base, slot directory, layer_list layers, bool in_repository, bool afresh,
                 uint8_t *verdicts);

typedef struct {
    slot root;
    size_t max_depth;
    layer_list first, in_repository, last; /* those that outweigh the verdicts, and the two kinds that do not */
    const uint8_t *verdicts;
    uint8_t *decisions; /* by slot: 0, or what an earlier pass with the same layers and verdicts decided */

    /* The results, in path order. All but `reasons` are arrays of slots. */
    buffer kept, skipped;
    buffer reasons; /* a byte for each of `skipped`: its event, negated */
    buffer pending; /* directories to enter that must first be listed or judged */
    buffer refused; /* directories entered that have no watch */
    size_t entered;
} selection;

bool table_select(const table *self, selection *pass);

/* files.c */
enum { MOST_EXAMINED = 64 };

bool table_drain(table *self); /* applies the queued events of the files' watches */
void table_unwatch(table *self, slot file); /* and marks it as changed */
void table_note_change(table *self, slot file); /* as an event of its own watch would */

/* Where to put the text of the files that are examined. */
typedef struct {
    uint8_t *arena;
    size_t at, end;
    size_t binary_within; /* a longer file with a NUL this early is unfit */
    int64_t settled;      /* a ctime before this is old enough */
} text_room;

/* Watches each changed file while there are fewer than `most_watches`, and takes and drops a lease on each file.
 * Those that get both are out of doubt, but for their stamps. `room` may be NULL. */
bool table_examine(table *self, slot_list files, size_t most_watches, text_room *room);

/* stamps.c. Takes each entry's stamp, and adds to `changed` those whose stamp was another. No slot may repeat. */
void table_restamp(table *self, slot_list slots, size_t threads, buffer *changed);

/* text.c. The arena is cut into regions of 1 << shift bytes. */

/* Sets a 1 in `held` for each file whose text is there and has the given stamp, and marks the others as wanted.
 * Adds a part for each up to the first that is not held, and writes `now` into `last_used` for their regions. */
void table_lend(table *self, slot_list files, const uint8_t *stamps, const char *names, size_t names_length,
                unsigned shift, uint64_t *last_used, uint64_t now, uint8_t *held, buffer *parts);
void table_drop_text(table *self, unsigned shift, const uint8_t *regions); /* of the files in those with a 1 */
void table_weigh_text(const table *self, unsigned shift, uint64_t *by_region); /* adds the bytes in use */

/* filters.c. Each adds to `into` those of the slots that pass. */

typedef struct {
    unsigned all, any, none; /* an `any` of 0 asks for nothing */
} flag_test;
void keep_flagged(const table *self, slot_list slots, flag_test test, size_t most, buffer *into); /* NULL: every slot */
void keep_kinds(const table *self, slot_list slots, unsigned kinds, size_t min_depth, buffer *into);

/* Those whose opens were all closed, and whose inode has a 0 in `suspects`, which has a power of two of bytes. */
void keep_closed(const table *self, slot_list slots, const uint8_t *suspects, size_t length, buffer *into);

/* Those whose text the matcher matches. `texts` has one for each slot, ended by NUL. */
match_result keep_matching(match_state *state, slot_list slots, const uint8_t *texts, size_t length, buffer *into);
