#include "inotify.h"

#include <sys/ioctl.h>
#include <unistd.h>

int queued_event_bytes(int descriptor)
{
    int size;
    return ioctl(descriptor, FIONREAD, &size) < 0 ? -1 : size;
}

bool read_events(int descriptor, size_t most, event_batch *batch)
{
    ssize_t got = read(descriptor, batch->data, most < sizeof batch->data ? most : sizeof batch->data);
    batch->length = got < 0 ? 0 : (size_t)got;
    batch->at = 0;
    return got >= 0;
}

const struct inotify_event *next_event(event_batch *batch)
{
    if (batch->at >= batch->length)
        return NULL;
    const struct inotify_event *event = (const struct inotify_event *)(batch->data + batch->at);
    batch->at += sizeof *event + event->len;
    return event;
}
