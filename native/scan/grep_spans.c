/* Finds the matches of a line that is to be shown, with their groups and replacements. */
#include "grep_output.h"

static void pack_distance(buffer *packed, size_t distance)
{
    for (; distance >= 128; distance >>= 7)
        buffer_add_byte(packed, (uint8_t)(distance | 128));
    buffer_add_byte(packed, (uint8_t)distance);
}

static void store_span(span_store *store, span one)
{
    pack_distance(&store->packed, one.start - store->last_end);
    pack_distance(&store->packed, one.end - one.start);
    store->last_end = one.end;
    store->count++;
}

static void clear(span_store *store)
{
    store->packed.length = store->count = store->last_end = 0;
}

/* A position of the subject as one of the line. */
static size_t within(span line, size_t at)
{
    return at < line.start ? 0 : (at < line.end ? at : line.end) - line.start;
}

static bool find_group(grep_work *work, span line, span match, int64_t group, span *found)
{
    if (group && !match_group(work->shown, (size_t)group, &match))
        return false;
    *found = (span){within(line, match.start), within(line, match.end)};
    return true;
}

static void add_part(buffer *to, slice text, size_t start, size_t end)
{
    buffer_add(to, text.data + start, part_of(text, start, end).length);
}

/* Adds the text before a match and then its replacement. */
static void replace(grep_work *work, slice text, span line, span match)
{
    buffer *replaced = &work->replaced;
    add_part(replaced, text, work->spans.last_end, within(line, match.start));
    size_t start = replaced->length;
    int64_t group;
    span found;
    for (slice template = work->settings->replacement, literal; next_step(&template, &literal, &group);) {
        buffer_add(replaced, literal.data, literal.length);
        if (group != NO_FIELD && find_group(work, line, match, group, &found))
            add_part(replaced, text, found.start, found.end);
    }
    store_span(&work->placed, (span){start, replaced->length});
}

static void record_groups(grep_work *work, span line, span match)
{
    buffer *spans = &work->record_spans;
    size_t count = 1 + (size_t)work->settings->groups;
    if (!buffer_reserve(spans, count * sizeof(span)))
        return;
    span *found = (span *)(spans->data + spans->length);
    spans->length += count * sizeof(span);
    for (size_t group = 0; group < count; group++)
        if (!find_group(work, line, match, (int64_t)group, &found[group]))
            found[group] = (span){SIZE_MAX, SIZE_MAX};
}

size_t grep_spans(grep_work *work, slice subject, span line)
{
    const grep_settings *settings = work->settings;
    slice text = {subject.data + line.start, line.end - line.start};
    match_cursor cursor = MATCHES_FROM(line.start);
    size_t count = 0;
    clear(&work->spans);
    clear(&work->placed);
    work->replaced.length = 0;
    int byte = settings->writes < WRITES_TEXT ? matcher_only_byte(settings->shown) : -1;
    if (byte >= 0) { /* only the number of matches is wanted */
        size_t end = line.end < subject.length ? line.end : subject.length;
        int64_t all = count_byte(part_of(subject, line.start, end), (uint8_t)byte);
        return (size_t)(all < settings->most_spans ? all : settings->most_spans);
    }
    for (span match; count < (size_t)settings->most_spans && cursor.from < line.end &&
                     grep_next_match(work, work->shown, subject, &cursor, &match) && match.start < line.end; count++) {
        if (settings->writes == WRITES_RECORDS) {
            record_groups(work, line, match);
        } else if (settings->writes >= WRITES_TEXT) {
            if (settings->replaces)
                replace(work, text, line, match);
            store_span(&work->spans, (span){within(line, match.start), within(line, match.end)});
        }
    }
    if (work->placed.count && buffer_reserve(&work->replaced, 0))
        add_part(&work->replaced, text, work->spans.last_end, text.length);
    if (work->spans.packed.failed || work->placed.packed.failed || work->replaced.failed)
        work->halt = OUT_OF_MEMORY;
    return count;
}
