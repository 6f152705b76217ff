/* Walks the hits of a file in order, adding context and stopping at the limits. */
#include "grep.h"

size_t last_lines(const uint8_t *text, size_t from, size_t to, uint8_t terminator, int64_t *count)
{
    int64_t found = 0;
    for (; found < *count && to > from; found++) {
        const uint8_t *end = memrchr(text + from, terminator, to - 1 - from);
        to = end ? (size_t)(end - text) + 1 : from;
    }
    *count = found;
    return to;
}

/* Counts and writes one hit of `lines` lines, or one line of context if that is 0. */
static void show(grep_work *work, file_progress *file, slice line, int64_t lines, int64_t number, int64_t offset)
{
    const grep_settings *settings = work->settings;
    if (file->on_nul & NUL_SOUGHT_IN_LINES && file->binary_offset < 0) {
        const uint8_t *nul = memchr(line.data, 0, line.length);
        file->binary_offset = nul ? offset + (nul - line.data) : -1;
    }
    bool is_binary = file->binary_offset >= 0, is_hidden = is_binary && settings->hides_binary;
    if (lines || !is_binary)
        file->searched = offset + (int64_t)line.length;
    if (is_binary && file->on_nul & NUL_QUITS) {
        file->stopped = true;
        return;
    }
    if (file->shown_to >= 0 && file->shown_to < offset)
        buffer_add(&work->output, settings->context_break.data, settings->context_break.length);
    work->spans.length = 0;
    if (settings->needs_spans && !settings->multiline && !lines == !!settings->invert)
        grep_spans(work, (slice){line.data, line_body(settings, line)}, 0, line.length, 0, SIZE_MAX);
    if (lines) {
        int64_t spans = (int64_t)(work->spans.length / sizeof(span));
        file->hits++;
        file->matched_lines += lines;
        file->matches += spans || settings->writes != WRITES_NOTHING ? spans : 1;
    }
    if (is_hidden) {
        file->stopped = file->hits > 0; /* all that is left to tell is whether it matches */
        return;
    }
    file->shown_to = offset + (int64_t)line.length;
    if (settings->writes != WRITES_NOTHING)
        grep_write(work, line, lines > 0, number, offset);
}

/* Shows text[at, to) as context, as far as it is due after a hit. Returns how far it got. */
static size_t show_after(grep_work *work, file_progress *file, slice text, size_t at, size_t to, int64_t number)
{
    const grep_settings *settings = work->settings;
    bool is_final = settings->stop_on_nonmatch && file->hits && at < to;
    if (is_final) {
        to = end_of_line(text, at, settings->terminator);
        file->searched = file->offset + (int64_t)to;
    }
    while (at < to && !file->stopped && (file->after_left || settings->passthru)) {
        size_t end = end_of_line(text, at, settings->terminator);
        show(work, file, (slice){text.data + at, end - at}, 0, number++, file->offset + (int64_t)at);
        file->after_left -= file->after_left > 0;
        at = end;
    }
    file->stopped |= is_final || (file->hits >= settings->limit && !file->after_left && !settings->passthru);
    return at;
}

static void show_all(grep_work *work, file_progress *file, slice text, size_t at, int64_t number, int64_t offset)
{
    for (size_t end; at < text.length && !file->stopped; at = end) {
        end = end_of_line(text, at, work->settings->terminator);
        show(work, file, (slice){text.data + at, end - at}, 0, number++, offset + (int64_t)at);
    }
}

static void show_before(grep_work *work, file_progress *file, slice earlier, slice text, size_t from, const hit *next)
{
    uint8_t terminator = (uint8_t)work->settings->terminator;
    int64_t here = work->settings->before, number = file->line + next->line;
    size_t start = last_lines(text.data, from, (size_t)next->start, terminator, &here);
    int64_t there = work->settings->before - here, offset = file->offset - (int64_t)earlier.length;
    if (there && file->shown_to < file->offset) {
        size_t unshown = file->shown_to > offset ? (size_t)(file->shown_to - offset) : 0;
        size_t at = last_lines(earlier.data, unshown, earlier.length, terminator, &there);
        show_all(work, file, earlier, at, number - here - there, offset);
    }
    show_all(work, file, (slice){text.data, (size_t)next->start}, start, number - here, file->offset);
}

void grep_report(grep_work *work, file_progress *file, slice earlier, slice text, const hit *hits, size_t count,
                 int64_t terminators)
{
    const grep_settings *settings = work->settings;
    size_t at = 0;
    int64_t number = file->line;
    for (const hit *next = hits; next < hits + count && !work->failure; next++) {
        bool is_past_limit = file->hits >= settings->limit;
        if (is_past_limit && settings->passthru)
            break;
        at = show_after(work, file, text, at, (size_t)next->start, number);
        if (settings->before && !file->stopped)
            show_before(work, file, earlier, text, at, next);
        if (file->stopped)
            break;
        slice line = {text.data + next->start, (size_t)(next->end - next->start)};
        show(work, file, line, next->lines, file->line + next->line, file->offset + next->start);
        file->after_left = is_past_limit ? file->after_left - 1 : settings->after;
        at = (size_t)next->end;
        number = file->line + next->line + next->lines;
    }
    if (!file->stopped)
        show_after(work, file, text, at, text.length, number);
    file->offset += (int64_t)text.length;
    file->line += terminators;
    if (!file->stopped)
        file->searched = file->offset;
}
