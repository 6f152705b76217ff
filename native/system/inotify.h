/* Reads the events of an inotify descriptor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/inotify.h>

typedef struct {
    size_t length, at;
    _Alignas(struct inotify_event) char data[1 << 14];
} event_batch;

/* How many bytes of events are queued; -1 with errno set on failure. */
int queued_event_bytes(int descriptor);

/* Fills the batch with whole events, at most `most` bytes of them. False with errno set on failure. */
bool read_events(int descriptor, size_t most, event_batch *batch);

/* The next event of the batch; NULL after the last. */
const struct inotify_event *next_event(event_batch *batch);
