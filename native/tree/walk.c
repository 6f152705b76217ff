#include "walk.h"

#include <dirent.h>

enum {
    SLICE_BYTES = 2 << 20, /* a slice ends once it has produced this much */
    ALONE_NANOSECONDS = 100000, /* no thread starts before this, which is about what one costs */
};

static void join_lists(event_list *front, event_list back)
{
    if (!back.first)
        return;
    *(front->last ? &front->last->next : &front->first) = back.first;
    front->last = back.last;
}

/* Replaces a visited job by the jobs found under it. */
static void replace_job(job *done, visitor *by)
{
    job *before = done->previous;
    join_lists(&before->following, by->found.following);
    if (by->found.next) {
        before->next = by->found.next;
        before->next->previous = before;
        before = by->last;
    }
    join_lists(&before->following, done->following);
    before->next = done->next;
    if (done->next)
        done->next->previous = before;
    free(done);
}

static job *first_free(job *from)
{
    while (from && from->taken)
        from = from->next;
    return from;
}

/* Whether another thread is allowed. Counting the processors is slow, so it waits until this is first asked. */
static bool may_add_thread(walk *self)
{
    if (!self->plan.threads)
        self->plan.threads = self->plan.count_processors(self->plan.callback_data);
    return self->helper_count + 1 < self->plan.threads && self->helper_count + 1 < MOST_WALKERS;
}

/* Visits the first directory that no thread has taken, again and again until the slice ends. */
static void *work(void *argument)
{
    walk *self = argument;
    size_t matcher_count = self->plan.matcher_count;
    visitor worker = {.plan = &self->plan, .device = UINT64_MAX};
    worker.failed = !(worker.states = calloc(matcher_count + 1, sizeof *worker.states));
    for (size_t i = 0; !worker.failed && i < matcher_count; i++)
        worker.failed = !(worker.states[i] = match_state_new(self->plan.matchers[i]));

    pthread_mutex_lock(&self->lock);
    while (!(self->failed |= worker.failed) && self->head.next && self->produced < SLICE_BYTES) {
        int64_t now = monotonic_time();
        if (now > self->deadline && self->produced)
            break;
        job *next = first_free(self->head.next);
        if (!next) {
            self->idle++;
            pthread_cond_wait(&self->changed, &self->lock);
            self->idle--;
            continue;
        }
        next->taken = true;
        if (first_free(next)) {
            if (self->idle)
                pthread_cond_signal(&self->changed);
            else if (now - self->began > ALONE_NANOSECONDS && may_add_thread(self))
                self->helper_count += !pthread_create(&self->helpers[self->helper_count], NULL, work, self);
        }
        pthread_mutex_unlock(&self->lock);
        worker.produced = 1;
        worker.learned.length = 0;
        visit(&worker, next);
        pthread_mutex_lock(&self->lock);
        replace_job(next, &worker);
        buffer_add(&self->learned, worker.learned.data, worker.learned.length);
        self->produced += worker.produced;
    }
    self->produced = SLICE_BYTES; /* ends the slice for the other threads too, and keeps new ones from starting */
    self->statted += worker.statted;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);

    for (size_t i = 0; worker.states && i < matcher_count && worker.states[i]; i++)
        match_state_free(worker.states[i]);
    free(worker.states);
    buffer_free(&worker.path);
    buffer_free(&worker.spelled);
    buffer_free(&worker.learned);
    return NULL;
}

bool walk_start(walk *self, const scope *rules)
{
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    self->head.next = job_new(NULL, "", 0, rules, keeps_ancestors(&self->plan));
    if (self->head.next)
        self->head.next->previous = &self->head;
    return self->head.next;
}

void walk_advance(walk *self, int64_t nanoseconds)
{
    int64_t now = monotonic_time();
    self->began = self->began ? self->began : now;
    self->deadline = now + nanoseconds;
    self->helper_count = self->produced = self->statted = self->learned.length = 0;
    work(self);
    for (size_t i = 0; i < self->helper_count; i++)
        pthread_join(self->helpers[i], NULL);
}

static chunk *drop_chunk(chunk *spent)
{
    chunk *next = spent->next;
    buffer_free(&spent->events);
    free(spent);
    return next;
}

void walk_take(walk *self, walk_output *into)
{
    size_t shown = strlen(self->plan.shown), stamp_size = self->plan.with_stamps ? sizeof(stamp) : 0;
    size_t size = 0; /* the threads wait while this runs, so the paths get room at once: an event is about as long */
    for (const chunk *part = self->head.following.first; part; part = part->next)
        size += part->events.length;
    buffer_reserve(&into->paths, size);
    for (chunk *part = self->head.following.first; part; part = drop_chunk(part)) {
        for (size_t at = 0; !self->failed && at < part->events.length;) {
            const uint8_t *start = part->events.data + at;
            event header;
            memcpy(&header, start, sizeof header);
            at += sizeof header + header.path_length;
            if (header.code != WALK_SELECTED) {
                buffer_add(&into->others, start, sizeof header + header.path_length);
                continue;
            }
            at += stamp_size;
            buffer_add_byte(&into->kinds, (uint8_t)header.detail);
            buffer_add(&into->stamps, start + sizeof header, stamp_size);
            buffer_add(&into->paths, self->plan.shown, shown);
            buffer_add(&into->paths, start + sizeof header + stamp_size, header.path_length);
            if (self->plan.mark_directories && header.detail == DT_DIR)
                buffer_add_byte(&into->paths, '/');
            buffer_add_byte(&into->paths, (uint8_t)self->plan.terminator);
        }
    }
    self->head.following = (event_list){0};
}

void walk_end(walk *self)
{
    for (job *left = &self->head, *next; left; left = next) {
        next = left->next;
        for (chunk *part = left->following.first; part;)
            part = drop_chunk(part);
        if (left != &self->head)
            free(left);
    }
    buffer_free(&self->learned);
}
