/* Searches the whole files of a block, one after another. scan/grep_file.py does the same for a file in pieces. */
#include "grep.h"

enum {
    MOST_DECODED = 4 << 20,  /* at once; Python decodes a longer file */
    MOST_VOUCHED = 64 << 20, /* a longer file is not searched for a NUL only to give it an outcome */
};

static bool starts_with(slice text, const char *mark)
{
    return text.length >= strlen(mark) && memcmp(text.data, mark, strlen(mark)) == 0;
}

/* Puts UTF-8 in place of a text in the chosen encoding. False if that takes one of Python's codecs. */
static bool decode_text(grep_work *work, slice *text)
{
    const grep_settings *settings = work->settings;
    if (settings->decodes == DECODES_UNLESS_ASCII && is_ascii(*text))
        return true;
    if (settings->code_page.length != CODE_PAGE_SIZE || text->length > MOST_DECODED ||
        !buffer_reserve(&work->decoded, CODE_PAGE_ENTRY * text->length))
        return false;
    *text = (slice){work->decoded.data, decode_code_page(work->decoded.data, *text, settings->code_page.data)};
    return true;
}

static void report(grep_work *work, file_progress *file, slice earlier, slice text, bool more_follows)
{
    int64_t terminators = 0;
    for (size_t i = 0; more_follows && i < text.length; i++)
        terminators += text.data[i] == work->settings->terminator;
    selection hits = grep_selection(work->settings, text);
    grep_report(work, file, earlier, &hits, terminators);
}

/* Reports a text as plain up to ripgrep's window with the first NUL, and as binary from there. */
static void report_binary(grep_work *work, file_progress *file, slice text, int64_t nul)
{
    uint8_t terminator = (uint8_t)work->settings->terminator;
    slide_window(file, text, 0, nul, terminator);
    slice plain = part_of(text, 0, (size_t)file->window_start), rest = part_of(text, plain.length, text.length);
    report(work, file, part_of(text, 0, 0), plain, file->on_nul == NUL_HIDES);
    if (file->stopped || work->halt)
        return;
    file->binary_offset = nul;
    if (file->on_nul == NUL_QUITS)
        return;
    if (!buffer_reserve(&work->split, rest.length)) {
        work->halt = OUT_OF_MEMORY;
        return;
    }
    split_at_nuls(work->split.data, rest, terminator);
    report(work, file, plain, (slice){work->split.data, rest.length}, false);
}

static bool is_eligible(grep_work *work, slice text)
{
    const grep_settings *settings = work->settings;
    for (size_t i = 0; settings->per_file && i < settings->condition_count; i++)
        if (grep_holds(work, i, text) != settings->conditions[i].wanted)
            return false;
    return true;
}

/* Accounts for a file in which nothing matches, without its text. An inverted search comes here only if one hit
 * is enough and no line is shown. */
static uint8_t pass_over(const grep_settings *settings, int64_t size, file_progress *file)
{
    file->hits = file->matched_lines = file->matches = settings->invert && size;
    file->searched = file->offset = size;
    return file->hits ? MATCHED : NO_MATCH;
}

/* Searches some ranges of a file that is known to be plain. Only context, if there is any, is read from the rest. */
static uint8_t grep_ranges(grep_work *work, slice text, line_ranges ranges, file_progress *file)
{
    selection hits = grep_selection(work->settings, text);
    hits.ranges = ranges;
    if (is_eligible(work, text))
        grep_report(work, file, part_of(text, 0, 0), &hits, 0);
    else
        file->searched = (int64_t)text.length;
    return file->hits ? MATCHED : NO_MATCH;
}

/* Searches one whole file. False if that is left to Python, which has the codecs, and can take back the output of a
 * partly binary file that fails a condition. */
static bool grep_file(grep_work *work, slice text, file_progress *file, uint8_t *outcome)
{
    const grep_settings *settings = work->settings;
    bool sniffs = settings->decodes != DECODES_NONE, is_marked = sniffs && starts_with(text, "\xEF\xBB\xBF");
    bool is_encoded = settings->decodes == DECODES_UNLESS_ASCII || settings->decodes == DECODES_ALL;
    bool is_as_on_disk = !is_marked && !is_encoded;
    if (sniffs && (starts_with(text, "\xFF\xFE") || starts_with(text, "\xFE\xFF")))
        return false;
    text = part_of(text, is_marked ? MARK_LENGTH : 0, text.length);
    if (is_encoded && !decode_text(work, &text))
        return false;
    if (!is_as_on_disk && !settings->multiline)
        file->on_nul &= ~NUL_SOUGHT_IN_LINES;
    else if (file->on_nul == NUL_HIDES)
        file->window_end = MARK_LENGTH;

    bool seeks_for_outcome = !file->on_nul || file->on_nul & NUL_SOUGHT_IN_LINES;
    size_t sought = seeks_for_outcome && text.length > MOST_VOUCHED ? WINDOW : text.length;
    const uint8_t *found = memchr(text.data, 0, sought);
    int64_t nul = found && file->on_nul ? found - text.data : -1;
    if (0 <= nul && nul < WINDOW && file->on_nul != NUL_HIDES)
        file->binary_offset = nul;
    if (was_abandoned(file))
        return true;
    if (nul >= 0 && settings->per_file)
        return false;
    if (nul >= 0 && !(file->on_nul & NUL_SOUGHT_IN_LINES))
        report_binary(work, file, text, nul);
    else if (is_eligible(work, text))
        report(work, file, part_of(text, 0, 0), text, false);
    else
        file->searched = (int64_t)text.length;
    if (is_as_on_disk && !found && sought == text.length)
        *outcome = file->hits ? MATCHED : NO_MATCH;
    return true;
}

/* The same for GNU grep, to which a file is binary from the start if its first read has a NUL. */
static bool grep_file_as_gnu(grep_work *work, slice text, file_progress *file, uint8_t *outcome)
{
    const uint8_t *nul = memchr(text.data, 0, text.length);
    if (nul && file->on_nul) {
        if ((file->binary_offset = nul - text.data) >= GNU_WINDOW)
            return false;
        if (was_abandoned(file))
            return true;
        if (!buffer_reserve(&work->split, text.length))
            return work->halt = OUT_OF_MEMORY, true;
        split_at_nuls(work->split.data, text, (uint8_t)work->settings->terminator);
        text.data = work->split.data;
    }
    report(work, file, part_of(text, 0, 0), text, false);
    if (!nul)
        *outcome = file->hits ? MATCHED : NO_MATCH;
    return true;
}

size_t grep_files(grep_work *work, const uint8_t *data, const part *parts, size_t count, const char *names,
                  line_ranges planned, size_t first_place, int64_t on_nul, uint8_t *outcomes, grep_totals *totals)
{
    for (size_t index = 0; index < count; index++) {
        const part *file = &parts[index];
        line_ranges ranges = take_ranges(&planned, first_place + index);
        outcomes[index] = UNKNOWN;
        if (file->error == LEFT_OUT && !work->settings->gnu.is_on) /* to which it is an error */
            continue;
        if (has_enough_output(work))
            work->halt = OUTPUT_IS_FULL;
        if (file->error || work->halt || (totals->results && work->settings->ends_at_first_result))
            return index;
        file_progress progress = START_OF_FILE;
        progress.on_nul = on_nul;
        progress.largest_number = file->length + work->settings->line_number;
        size_t output = work->output.length, records = work->records.length, spans = work->record_spans.length;
        size_t handed_over = work->handed_over;
        grep_use_path(work, (slice){(const uint8_t *)names + file->name, strlen(names + file->name)});
        slice text = {data + file->start, (size_t)file->length};
        if (is_ruled_out(ranges))
            outcomes[index] = pass_over(work->settings, ranges.first->end, &progress);
        else if (ranges_fit(ranges, text.length))
            outcomes[index] = grep_ranges(work, text, ranges, &progress);
        else if (!(work->settings->gnu.is_on ? grep_file_as_gnu : grep_file)(work, text, &progress, outcomes + index))
            return index;
        if (!work->halt)
            grep_finish(work, &progress, totals);
        if (work->halt) {
            if (work->handed_over == handed_over) /* else the rest of a line that has gone out must follow it */
                work->output.length = output, work->records.length = records, work->record_spans.length = spans;
            return index;
        }
        if (progress.hid_text)
            return outcomes[index] = MATCHED_UNSEEN, index + 1;
    }
    return count;
}
