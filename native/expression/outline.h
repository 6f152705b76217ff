/* Runs a program over the entries of a model's snapshot. The outline is a copy, so it is read without a lock. */
#pragma once

#include "program.h"

enum { AT_THE_TOP = UINT32_MAX };

typedef struct {
    uint32_t name;   /* where it starts in `names` */
    uint32_t parent; /* a number of an entry, or AT_THE_TOP */
    uint32_t end;    /* the number of the first entry that follows and is not under it */
    uint16_t depth;
    uint8_t kind;
} outline_entry;

typedef struct {
    outline_entry *entries; /* in path order, and one more that ends the last name */
    uint64_t *signatures;   /* of their names */
    size_t count;
    const uint32_t *slots;
    const char *names;
} outline;

/* Fills in the first two fields, given the rest and each entry's parent's slot and d_type. False with errno set on failure. */
bool outline_build(outline *self, const uint32_t *parents, const uint8_t *kinds, size_t names_length);

typedef struct {
    const program *program;
    int root;          /* a descriptor */
    const char *shown; /* precedes each path */
    size_t min_depth;
    const stamp *stamps;  /* NULL, or one for each entry; those of regular files are current or zero */
    const uint32_t *left; /* the slots, in ascending order, of the directories that the caller must walk */
    size_t left_count;
    int gives_stamps;

    size_t next;         /* the entry to start from; then the one to go on from */
    buffer paths, kinds; /* of the entries that reach an action, or are LEFT_TO_CALLER */
    buffer found_stamps; /* likewise, if it gives them */
} outline_pass;

/* Goes on for a few milliseconds at most. False if memory ran out. */
bool outline_select(const outline *self, outline_pass *pass);
