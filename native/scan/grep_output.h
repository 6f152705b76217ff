/* What the writers of grep share: a bounded output, lists of spans, and templates. */
#pragma once

#include "grep.h"

#define LITERAL(text) ((slice){(const uint8_t *)text, sizeof text - 1})

enum { LONG_TEXT = 1 << 16 }; /* goes to a sink from where it lies */

/* Makes the output empty, and sets where it goes. `sink` may be NULL. */
void start_output(grep_work *work, grep_sink *sink, void *context);
void put_past_room(grep_work *work, slice text);
void put_number(grep_work *work, int64_t number);

static inline void put(grep_work *work, slice text)
{
    buffer *out = &work->output;
    if (text.length > work->room - out->length || text.length >= LONG_TEXT) {
        put_past_room(work, text);
    } else if (text.length == 1) {
        out->data[out->length++] = *text.data;
    } else if (text.length) {
        memcpy(out->data + out->length, text.data, text.length);
        out->length += text.length;
    }
}

static inline void put_escape(grep_work *work, slice sequence)
{
    if (sequence.length) {
        put(work, sequence);
        work->escapes += sequence.length;
    }
}

/* The bytes written so far, as ripgrep counts them. */
static inline int64_t printed(const grep_work *work)
{
    return (int64_t)(work->handed_over + work->output.length - work->escapes);
}

/* Some spans of a span_store: `count` of them, from `first` on. A copy is read without disturbing the original. */
typedef struct {
    span first;
    size_t count;
    const uint8_t *rest;
} span_list;

static inline size_t unpack_distance(const uint8_t **at)
{
    size_t distance = 0;
    for (int shift = 0;; shift += 7) {
        distance |= (size_t)(**at & 127) << shift;
        if (*(*at)++ < 128)
            return distance;
    }
}

static inline void drop_first(span_list *spans)
{
    if (--spans->count) {
        spans->first.start = spans->first.end + unpack_distance(&spans->rest);
        spans->first.end = spans->first.start + unpack_distance(&spans->rest);
    }
}

static inline span_list spans_in(const span_store *store)
{
    span_list spans = {.count = store->count + 1, .rest = store->packed.data};
    drop_first(&spans);
    return spans;
}

/* Takes the next literal and field off a template. False at its end. */
static inline bool next_step(slice *template, slice *literal, int64_t *field)
{
    template_step step;
    if (template->length < sizeof step)
        return false;
    memcpy(&step, template->data, sizeof step);
    slice rest = part_of(*template, sizeof step, template->length);
    *literal = (slice){rest.data, (size_t)step.length < rest.length ? (size_t)step.length : rest.length};
    *template = part_of(rest, literal->length, rest.length);
    *field = step.field;
    return true;
}

/* grep_paths.c. open_link is false, and writes nothing, if there are no links or the path leads to no file. */
void put_path(grep_work *work);
void put_linked_path(grep_work *work);
bool open_link(grep_work *work, int64_t line, int64_t column);
void close_link(grep_work *work);

/* grep_text.c */
void write_text(grep_work *work, slice line, bool is_match, int64_t number, int64_t offset);

/* grep_gnu.c. show_as_gnu counts and writes a hit or a line of context, and is false if that is not shown. */
bool show_as_gnu(grep_work *work, file_progress *file, slice line, bool is_hit, int64_t number, int64_t offset);
void end_as_gnu(grep_work *work, file_progress *file);

/* grep_json.c */
void write_json_start(grep_work *work);
void write_json_line(grep_work *work, slice line, bool is_match, int64_t number, int64_t offset);
void write_json_end(grep_work *work, const file_progress *file);
