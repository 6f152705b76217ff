/* Searches the whole files of a block, one after another. */
#include "grep.h"

static bool has_byte_order_mark(slice text)
{
    const uint8_t *at = text.data;
    return (text.length >= 2 && ((at[0] == 0xFF && at[1] == 0xFE) || (at[0] == 0xFE && at[1] == 0xFF))) ||
           (text.length >= 3 && memcmp(at, "\xEF\xBB\xBF", 3) == 0);
}

/* Reports the hits in some ranges of a text. Only context, if there is any, is read from the rest. */
static void grep_ranges(grep_work *work, slice text, line_ranges ranges, file_progress *file)
{
    size_t most = (size_t)(work->settings->limit + work->settings->after), count = 0;
    buffer found = {0};
    for (const line_range *range = ranges.first; range < ranges.end && count < most && !work->failure; range++) {
        grep_select(work, (slice){text.data + range->start, range->end - range->start}, false);
        const hit *next = (const hit *)work->hits.data;
        for (size_t left = work->hits.length / sizeof(hit); left && count < most; left--, next++, count++) {
            hit moved = {next->start + range->start, next->end + range->start, next->line + range->lines_before, next->lines};
            buffer_add(&found, &moved, sizeof moved);
        }
    }
    work->hits.failed |= found.failed;
    grep_report(work, file, (slice){text.data, 0}, text, (const hit *)found.data, found.length / sizeof(hit), 0);
    buffer_free(&found);
}

/* Accounts for a file in which nothing matches, without its text. An inverted search comes here only if one hit
 * is enough and no line is shown. */
static void pass_over(const grep_settings *settings, int64_t size, file_progress *file, uint8_t *outcome)
{
    file->hits = file->matched_lines = file->matches = settings->invert && size;
    file->searched = file->offset = size;
    *outcome = file->hits ? MATCHED : NO_MATCH;
}

/* Searches one whole file, or its ranges if it has any. False if that is left to Python: it is encoded or partly
 * binary, has a match that may span lines, or made a matcher give up. */
static bool grep_file(grep_work *work, slice text, line_ranges ranges, file_progress *file, uint8_t *outcome)
{
    const grep_settings *settings = work->settings;
    if (is_ruled_out(ranges)) {
        pass_over(settings, ranges.first->end, file, outcome);
        return true;
    }
    bool is_plain = ranges_fit(ranges, text.length);
    if (!is_plain && settings->sniffs_marks && has_byte_order_mark(text))
        return false;
    const uint8_t *nul = is_plain ? NULL : memchr(text.data, 0, text.length);
    if (nul && file->on_nul) {
        file->binary_offset = nul - text.data;
        return file->on_nul & NUL_QUITS && file->binary_offset < WINDOW;
    }
    bool is_eligible = true;
    for (size_t i = 0; settings->per_file && is_eligible && i < settings->condition_count; i++)
        is_eligible = grep_holds(work, i, text) == settings->conditions[i].wanted;
    file->searched = (int64_t)text.length;
    if (is_eligible && settings->multiline) {
        span found;
        if (settings->invert || settings->passthru ||
            match_next(work->selecting, text.data, text.length, 0, &found) != MATCH_NONE)
            return false;
    } else if (is_eligible && is_plain && ranges.first->end - ranges.first->start < text.length) {
        grep_ranges(work, text, ranges, file);
    } else if (is_eligible) {
        grep_select(work, text, false);
        grep_report(work, file, (slice){text.data, 0}, text, (const hit *)work->hits.data,
                    work->hits.length / sizeof(hit), 0);
    }
    *outcome = work->failure || nul ? UNKNOWN : file->hits ? MATCHED : NO_MATCH;
    return !work->failure;
}

void grep_files(grep_work *work, const uint8_t *data, const part *parts, size_t count, const char *names,
                line_ranges planned, size_t first_place, int64_t on_nul, bool every_file, uint8_t *outcomes, grep_totals *totals)
{
    for (size_t index = 0; index < count; index++) {
        const part *file = &parts[index];
        line_ranges ranges = take_ranges(&planned, first_place + index);
        outcomes[index] = UNKNOWN;
        if (file->error == LEFT_OUT)
            continue;
        file_row row = {.index = (int64_t)index, .progress = START_OF_FILE};
        row.progress.on_nul = on_nul;
        size_t output = work->output.length, records = work->records.length, texts = work->texts.length;
        work->path = (slice){(const uint8_t *)names + file->name, strlen(names + file->name)};
        work->failure = NULL;
        row.is_irregular =
            file->error || !grep_file(work, (slice){data + file->start, (size_t)file->length}, ranges, &row.progress, outcomes + index);
        if (row.is_irregular) {
            work->output.length = output, work->records.length = records, work->texts.length = texts;
            totals->irregular++;
        } else {
            totals->files++;
            totals->matched_files += row.progress.hits > 0;
            totals->matched_lines += row.progress.matched_lines;
            totals->matches += row.progress.matches;
            totals->searched += row.progress.searched;
        }
        row.output_end = (int64_t)work->output.length;
        row.records_end = (int64_t)(work->records.length / sizeof(record));
        if (every_file || row.is_irregular || row.progress.hits || work->settings->passthru)
            buffer_add(&work->rows, &row, sizeof row);
    }
    work->failure = NULL;
}
