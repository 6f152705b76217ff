/* Walks the hits of a file in order, adding context and stopping at the limits. */
#include "find_byte.h"
#include "grep_output.h"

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

/* Finds the matches in text[at, end), if it is the kind of line that has any, and returns how many there are. */
static int64_t find_matches(grep_work *work, slice text, size_t at, size_t end, bool is_hit)
{
    const grep_settings *settings = work->settings;
    slice line = part_of(text, at, end);
    work->spans.count = work->placed.count = 0;
    if (!settings->most_spans || is_hit == !!settings->invert)
        return 0;
    if (settings->multiline && is_hit)
        return (int64_t)grep_spans(work, text, (span){at, end});
    slice subject = {line.data, settings->multiline ? line.length : line_body(settings, line)};
    return (int64_t)grep_spans(work, subject, (span){0, line.length});
}

/* Counts and writes text[at, end): one hit of `lines` lines, or one line of context if that is 0. */
static void show(grep_work *work, file_progress *file, slice text, int64_t text_offset, size_t at, size_t end,
                 int64_t lines, int64_t number)
{
    const grep_settings *settings = work->settings;
    slice line = part_of(text, at, end);
    int64_t offset = text_offset + (int64_t)at;
    if (settings->gnu.is_on) {
        if (!show_as_gnu(work, file, line, lines > 0, number, offset))
            file->after_left = 0;
        return;
    }
    bool ignores_nul = settings->only_counts && !(file->on_nul & NUL_QUITS); /* it would not change the count */
    if (file->on_nul & NUL_SOUGHT_IN_LINES && file->binary_offset < 0 && !ignores_nul) {
        const uint8_t *nul = find_byte(line.data, 0, line.length);
        file->binary_offset = nul ? offset + (nul - line.data) : -1;
    }
    bool is_binary = file->binary_offset >= 0, is_hidden = is_binary && settings->writes == WRITES_TEXT;
    if (lines || !is_binary)
        file->searched = offset + (int64_t)line.length;
    if (is_binary && file->on_nul & NUL_QUITS) {
        file->stopped = true;
        return;
    }
    if (file->shown_to < 0 && !is_hidden)
        grep_write_start(work);
    else if (file->shown_to >= 0 && file->shown_to < offset && settings->context_break.length)
        put(work, settings->context_break);
    int64_t matches = find_matches(work, text, at, end, lines > 0);
    if (lines) {
        file->hits += settings->only_counts ? lines : 1;
        file->matched_lines += lines;
        file->matches += matches || settings->writes >= WRITES_TEXT ? matches : 1;
    }
    if (is_hidden || work->halt) {
        file->stopped = file->hits > 0; /* all that is left to tell is whether it matches */
        return;
    }
    file->shown_to = offset + (int64_t)line.length;
    if (settings->writes >= WRITES_TEXT)
        grep_write_line(work, line, lines > 0, number, offset);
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
    while (at < to && !file->stopped && !work->halt && (file->after_left || settings->passthru)) {
        size_t end = end_of_line(text, at, settings->terminator);
        show(work, file, text, file->offset, at, end, 0, number++);
        file->after_left -= file->after_left > 0;
        at = end;
    }
    file->stopped |= is_final || (file->hits >= settings->limit && !file->after_left && !settings->passthru);
    return at;
}

static void show_all(grep_work *work, file_progress *file, slice text, size_t at, int64_t number, int64_t offset)
{
    for (size_t end; at < text.length && !file->stopped && !work->halt; at = end) {
        end = end_of_line(text, at, work->settings->terminator);
        show(work, file, text, offset, at, end, 0, number++);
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

static void report(grep_work *work, file_progress *file, slice earlier, selection *hits, int64_t terminators, bool may_pause)
{
    const grep_settings *settings = work->settings;
    slice text = hits->text;
    size_t at = hits->at;
    int64_t number = file->line + hits->line, printed_before = printed(work);
    for (hit next; !file->stopped && grep_next_hit(work, hits, &next);) {
        bool is_past_limit = file->hits >= settings->limit;
        if (is_past_limit && (settings->passthru || settings->gnu.is_on))
            break;
        at = show_after(work, file, text, at, (size_t)next.start, number);
        if (settings->before && !file->stopped)
            show_before(work, file, earlier, text, at, &next);
        if (file->stopped)
            break;
        file->after_left = is_past_limit ? file->after_left - 1 : settings->after;
        show(work, file, text, file->offset, (size_t)next.start, (size_t)next.end, next.lines, file->line + next.line);
        at = (size_t)next.end;
        number = file->line + hits->line;
        if (may_pause && has_enough_output(work)) {
            text.length = at, terminators = hits->line;
            break;
        }
    }
    if (!file->stopped)
        show_after(work, file, text, at, text.length, number);
    file->offset += (int64_t)text.length;
    file->line += terminators;
    file->printed += printed(work) - printed_before;
    if (!file->stopped || (settings->multiline && !settings->invert && file->binary_offset < 0))
        file->searched = file->offset;
}

void grep_report(grep_work *work, file_progress *file, slice earlier, selection *hits, int64_t terminators)
{
    report(work, file, earlier, hits, terminators, false);
}

void grep_report_ahead(grep_work *work, file_progress *file, selection *hits, int64_t terminators)
{
    hit first = {0};
    if (!work->settings->hits_stand_alone && !grep_next_hit(work, hits, &first))
        return;
    int64_t start = file->offset;
    file->shown_to = start + first.end;
    file->after_left = work->settings->after;
    report(work, file, part_of(hits->text, 0, 0), hits, terminators, true);
    if (file->shown_to == start)
        file->shown_to = -1;
}

void grep_finish(grep_work *work, file_progress *file, grep_totals *totals)
{
    if (file->on_nul & NUL_SOUGHT_IN_LINES && file->binary_offset >= 0 && file->searched > file->binary_offset)
        file->searched = file->binary_offset;
    grep_write_end(work, file);
    if (work->halt)
        return;
    totals->files++;
    totals->matched_files += file->hits > 0;
    totals->matched_lines += file->matched_lines;
    totals->matches += file->matches;
    totals->searched += file->searched;
    totals->printed += work->settings->writes >= WRITES_TEXT ? file->printed : 0;
    totals->results += is_result(work->settings, file);
}
