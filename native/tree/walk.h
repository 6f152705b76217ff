/* Runs the visits of a walk on several threads and puts their output in path order.
 *
 * The walk goes forward in slices, and its threads end with each. Between slices nothing runs, so dropping a
 * walk needs no cancelling, a fork finds no thread missing, and a slow reader holds the memory down. */
#pragma once

#include <pthread.h>

#include "visit.h"

enum { MOST_WALKERS = 32 };

typedef struct {
    walk_plan plan;
    job head; /* not a directory: it holds the output that is final */
    size_t threads, statted;
    buffer learned; /* listings to remember */
    bool failed;

    /* The slice under way. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t helpers[MOST_WALKERS];
    size_t helper_count, idle, produced;
    int64_t began, deadline;
} walk;

typedef struct {
    buffer paths, kinds, stamps;
    buffer others; /* every event but SELECTED */
} harvest;

bool walk_start(walk *self, const scope *rules);
void walk_advance(walk *self, int64_t nanoseconds);
void walk_take(walk *self, char terminator, bool mark_directories, harvest *into);
void walk_end(walk *self);
