/* Runs the visits of a walk on several threads and puts their output in path order.
 *
 * The walk goes forward in slices, and its threads end with each. Between slices nothing runs, so dropping a
 * walk needs no cancelling, a fork finds no thread missing, and output does not pile up for a slow reader. */
#pragma once

#include <pthread.h>

#include "visit.h"

enum { MOST_WALKERS = 32 };

typedef struct {
    walk_plan plan;
    job head; /* not a directory: it holds the output that is final */
    bool failed;

    /* The slice under way. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t helpers[MOST_WALKERS];
    size_t helper_count, idle, produced, statted;
    buffer learned; /* listings to remember */
    int64_t began, deadline;
} walk;

typedef struct {
    buffer paths, kinds, stamps;
    buffer others; /* every event but WALK_SELECTED, each followed by its path */
} walk_output;

bool walk_start(walk *self, const scope *rules);    /* after the plan is filled in; false if memory ran out */
void walk_advance(walk *self, int64_t nanoseconds); /* runs one slice; the walk has ended once `head.next` is NULL */
void walk_take(walk *self, walk_output *into);      /* moves out the output that is final */
void walk_end(walk *self);
