/* Shows lines and ends files as GNU grep does. output/gnu_grep.py chooses the settings. */
#include "grep_output.h"
#include "match/characters.h"

/* The width of the character at `at`, or 0 if there is none. glibc also takes codes up to 2^31, in up to 6 bytes. */
static size_t width_in_glibc(slice text, size_t at)
{
    character found = decode(text.data, text.length, at);
    uint8_t lead = text.data[at];
    if (found.code != NOT_A_CHARACTER || lead < 0xf4 || lead > 0xfd)
        return found.code != NOT_A_CHARACTER ? found.width : 0;
    size_t width = lead < 0xf8 ? 4 : lead < 0xfc ? 5 : 6;
    for (size_t i = 1; i < width; i++)
        if (at + i == text.length || (text.data[at + i] & 0xc0) != 0x80)
            return 0;
    bool is_overlong = (lead == 0xf8 && text.data[at + 1] < 0x88) || (lead == 0xfc && text.data[at + 1] < 0x84);
    return is_overlong ? 0 : width;
}

static bool is_badly_encoded(slice text)
{
    if (is_ascii(text))
        return false;
    for (size_t at = 0, width; at < text.length; at += width)
        if (!(width = text.data[at] < 0x80 ? 1 : width_in_glibc(text, at)))
            return true;
    return false;
}

static inline void put_in_color(grep_work *work, slice color, slice text)
{
    put(work, color);
    put(work, text);
    if (color.length)
        put(work, work->settings->color_end);
}

static int64_t digits_in(int64_t number)
{
    return number < 10 ? 1 : 1 + digits_in(number / 10);
}

static inline void put_field(grep_work *work, const file_progress *file, slice color, int64_t number, slice separator)
{
    put(work, color);
    if (work->settings->gnu.aligns)
        for (int64_t missing = digits_in(file->largest_number) - digits_in(number); missing > 0; missing--)
            put(work, LITERAL(" "));
    put_number(work, number);
    if (color.length)
        put(work, work->settings->color_end);
    put(work, separator);
}

/* Writes what comes before `shown`, a line or a match. False, with nothing written, if that is not to be shown. */
static inline bool put_head(grep_work *work, file_progress *file, slice shown, bool is_hit, int64_t number,
                            int64_t offset)
{
    const grep_settings *settings = work->settings;
    if (settings->gnu.checks_encoding && is_badly_encoded(shown)) {
        file->hid_text = true;
        return false;
    }
    slice separator = is_hit ? settings->match_separator : settings->context_separator;
    if (settings->with_path) {
        put_in_color(work, settings->path_color, work->path);
        put(work, settings->path_end.length ? settings->path_end : separator);
    }
    if (settings->line_number)
        put_field(work, file, settings->line_color, number, separator);
    if (settings->byte_offset)
        put_field(work, file, settings->column_color, offset, separator);
    if (settings->gnu.aligns && shown.length && (settings->with_path || settings->line_number || settings->byte_offset))
        put(work, LITERAL("\t"));
    return true;
}

static bool next_nonempty_match(grep_work *work, slice body, match_cursor *cursor, span *match)
{
    while (cursor->from < body.length && !work->halt && grep_next_match(work, work->shown, body, cursor, match))
        if (match->start < match->end)
            return true;
    return false;
}

/* Writes a line, or with -o its matches. False if bad encoding has cut that short. */
static bool write_line(grep_work *work, file_progress *file, slice line, bool is_hit, int64_t number, int64_t offset)
{
    const grep_settings *settings = work->settings;
    const gnu_settings *gnu = &settings->gnu;
    slice body = {line.data, line_body(settings, line)};
    slice line_color = is_hit ? gnu->hit_color : gnu->context_color;
    slice match_color = is_hit ? settings->match_color : gnu->context_match_color;
    bool has_matches = is_hit != !!settings->invert;
    match_cursor cursor = MATCHES_FROM(0);
    span match;
    if (settings->only_matching) {
        while (has_matches && next_nonempty_match(work, body, &cursor, &match)) {
            slice text = part_of(body, match.start, match.end);
            if (!put_head(work, file, text, is_hit, number, offset + (int64_t)match.start))
                return false;
            put_in_color(work, match_color, text);
            put(work, settings->line_end);
        }
        return true;
    }
    if (!put_head(work, file, body, is_hit, number, offset))
        return false;
    size_t at = 0;
    for (; has_matches && match_color.length && next_nonempty_match(work, body, &cursor, &match); at = match.end) {
        put(work, line_color);
        put(work, part_of(body, at, match.start));
        put_in_color(work, match_color, part_of(body, match.start, match.end));
    }
    size_t end = line_color.length && at < body.length ? body.length - (body.data[body.length - 1] == '\r') : at;
    if (at < end)
        put_in_color(work, line_color, part_of(body, at, end));
    put(work, part_of(line, end, line.length));
    if (body.length == line.length)
        put(work, settings->line_end);
    return true;
}

bool show_as_gnu(grep_work *work, file_progress *file, slice line, bool is_hit, int64_t number, int64_t offset)
{
    const grep_settings *settings = work->settings;
    int64_t end = offset + (int64_t)line.length;
    file->searched = end;
    if (is_hit) {
        file->hits++, file->matched_lines++, file->matches++;
        file->last_hit_end = end;
    }
    if (settings->writes != WRITES_TEXT)
        return true;
    if (file->binary_offset >= 0) {
        /* All that is left to tell is whether it matches, and with -m where the last hit ends. */
        file->stopped = is_hit && !settings->gnu.has_limit;
        file->hid_text |= is_hit;
        return false;
    }
    if (file->shown_to < offset)
        put(work, settings->context_break);
    file->shown_to = end;
    return write_line(work, file, line, is_hit, number, offset);
}

void end_as_gnu(grep_work *work, file_progress *file)
{
    const grep_settings *settings = work->settings;
    if (was_abandoned(file))
        file->hits = 0;
    bool is_listed = settings->writes == WRITES_PATHS && is_result(settings, file);
    if (is_listed || (settings->writes == WRITES_COUNTS && settings->with_path)) {
        put_in_color(work, settings->path_color, work->path);
        put(work, settings->path_end.length ? settings->path_end : is_listed ? LITERAL("\n") : settings->match_separator);
    }
    if (settings->writes == WRITES_COUNTS) {
        put_number(work, file->hits);
        put(work, LITERAL("\n"));
    }
}
