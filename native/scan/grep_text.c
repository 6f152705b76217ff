/* Writes a line as text, or all the lines of matches that span several. Each start, end and span is a position in
 * that text, once any replacements have been made. */
#include "grep_output.h"
#include "match/characters.h"

typedef struct {
    grep_work *work;
    const grep_settings *settings;
    slice text;
    span_list spans;
    bool is_match;
    int64_t number, offset;
    slice highlight;
    span counted; /* the last part whose matches were counted for a preview, which --vimgrep asks for again */
    size_t count;
} line_printer;

static span_list only(span one)
{
    return (span_list){.first = one, .count = 1};
}

static inline void put_field(grep_work *work, slice *due, slice separator, slice color, int64_t number)
{
    put(work, *due);
    put_escape(work, color);
    put_number(work, number);
    put_escape(work, work->settings->color_end);
    *due = separator;
}

/* The path and numbers before a line that is `lines_in` lines into a match. `column` is 0 if there is none. */
static void put_fields(const line_printer *line, int64_t lines_in, size_t column, size_t bytes_in)
{
    grep_work *work = line->work;
    const grep_settings *settings = line->settings;
    slice separator = line->is_match ? settings->match_separator : settings->context_separator, due = {0};
    int64_t number = settings->line_number ? line->number + lines_in : 1;
    bool is_linked = settings->links_fields && open_link(work, number, column ? (int64_t)column : 1);
    if (settings->with_path && !settings->heading) {
        put_path(work);
        due = settings->path_end.length ? settings->path_end : separator;
    }
    if (settings->line_number)
        put_field(work, &due, separator, settings->line_color, number);
    if (settings->column && column)
        put_field(work, &due, separator, settings->column_color, (int64_t)column);
    if (settings->byte_offset)
        put_field(work, &due, separator, settings->column_color, line->offset + (int64_t)bytes_in);
    if (is_linked)
        close_link(work);
    put(work, due);
}

static size_t trimmed(const line_printer *line, size_t start, size_t end)
{
    uint64_t blanks = (uint64_t)line->settings->blanks;
    while (blanks && start < end && line->text.data[start] < 64 && blanks >> line->text.data[start] & 1)
        start++;
    return start;
}

static size_t body_end(const line_printer *line, size_t start, size_t end)
{
    return start + line_body(line->settings, part_of(line->text, start, end));
}

static bool is_too_long(const line_printer *line, size_t start, size_t end)
{
    return line->settings->max_columns && end - start > (size_t)line->settings->max_columns;
}

/* Writes a part without its terminator. Matches that touch share one escape sequence. */
static void put_colored(const line_printer *line, size_t at, size_t end, span_list spans, slice highlight)
{
    grep_work *work = line->work;
    const grep_settings *settings = line->settings;
    end = body_end(line, at, end);
    if (!spans.count || !settings->color_end.length) {
        put(work, part_of(line->text, at, end));
        return;
    }
    slice after_match = highlight.length ? highlight : settings->color_end, due = {0};
    put_escape(work, highlight);
    for (; spans.count && spans.first.start < end; drop_first(&spans)) {
        size_t left = spans.first.start > at ? spans.first.start : at, right = spans.first.end < end ? spans.first.end : end;
        if (left >= right)
            continue;
        if (left > at || !due.length) {
            put_escape(work, due);
            put(work, part_of(line->text, at, left));
            put_escape(work, settings->match_color);
        }
        put(work, part_of(line->text, left, right));
        due = after_match;
        at = right;
    }
    put_escape(work, due);
    put(work, part_of(line->text, at, end));
    if (highlight.length)
        put_escape(work, settings->color_end);
}

static uint8_t grapheme_class(slice classes, uint32_t code)
{
    const uint32_t *starts = (const uint32_t *)classes.data;
    size_t low = 0, high = classes.length / sizeof *starts;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(starts[middle] >> 4 <= code ? &low : &high) = middle;
    }
    return starts[low] & 15;
}

/* The bytes in the first `count` grapheme clusters. output/graphemes.py explains the tables. */
static size_t length_of_graphemes(const grep_settings *settings, slice text, size_t count)
{
    size_t at = 0;
    while (count && at + 1 < text.length && (text.data[at] | text.data[at + 1]) < 128 && text.data[at] != '\r')
        at++, count--;
    for (uint8_t state = 0; at < text.length;) {
        character next = decode(text.data, text.length, at);
        state = settings->grapheme_rules.data[(state & 15) << 4 | grapheme_class(settings->grapheme_classes, next.code)];
        if (state >> 4 && !count--)
            break;
        at += next.width;
    }
    return at;
}

static size_t count_starts(line_printer *line, span shown, span_list spans)
{
    bool is_whole_list = spans.count > 1 && spans.count == line->spans.count;
    if (is_whole_list && shown.start == line->counted.start && shown.end == line->counted.end)
        return line->count;
    size_t count = 0;
    for (; spans.count && spans.first.start < shown.end; drop_first(&spans))
        count += spans.first.start >= shown.start;
    if (is_whole_list)
        line->counted = shown, line->count = count;
    return count;
}

/* Writes the note or the preview that replaces a part longer than --max-columns. */
static void put_shortened(line_printer *line, size_t start, size_t end, span_list spans)
{
    grep_work *work = line->work;
    const grep_settings *settings = line->settings;
    if (settings->max_columns_preview) {
        size_t edge = start + length_of_graphemes(settings, part_of(line->text, start, end), (size_t)settings->max_columns);
        put_colored(line, start, edge, spans, line->highlight);
        if (spans.count) {
            size_t more = count_starts(line, (span){edge, end}, spans);
            put(work, LITERAL(" [... "));
            put_number(work, (int64_t)more);
            put(work, more == 1 ? LITERAL(" more match]") : LITERAL(" more matches]"));
        } else {
            put(work, LITERAL(" [... omitted end of long line]"));
        }
    } else if (line->spans.count && !settings->only_matching) {
        put(work, LITERAL("[Omitted long line with "));
        put_number(work, (int64_t)line->spans.count);
        put(work, LITERAL(" matches]"));
    } else {
        put(work, line->is_match ? LITERAL("[Omitted long matching line]") : LITERAL("[Omitted long context line]"));
    }
    put(work, settings->line_end);
}

static void put_colored_or_shortened(line_printer *line, size_t start, size_t end, span_list spans, slice highlight)
{
    if (is_too_long(line, start, end)) {
        put_shortened(line, start, end, spans);
        return;
    }
    put_colored(line, start, end, spans, highlight);
    put(line->work, line->settings->line_end);
}

static void put_content(line_printer *line, size_t start, size_t end, span_list spans)
{
    const grep_settings *settings = line->settings;
    size_t left = trimmed(line, start, end);
    if (spans.count && settings->marks_matches) {
        if (is_too_long(line, start, end))
            put_shortened(line, left, end, spans);
        else
            put_colored_or_shortened(line, left, end, spans, line->highlight);
    } else if (is_too_long(line, left, end)) {
        span_list shifted = line->spans; /* ripgrep takes all the matches, and measures them from `left` */
        shifted.first.start += left, shifted.first.end += left;
        put_shortened(line, left, end, shifted);
    } else {
        put(line->work, part_of(line->text, left, end));
        if (left == end || line->text.data[end - 1] != settings->terminator)
            put(line->work, settings->line_end);
    }
}

static void write_one_line(line_printer *line)
{
    const grep_settings *settings = line->settings;
    span_list spans = line->spans;
    if (!spans.count || !(settings->only_matching || settings->per_match)) {
        put_fields(line, 0, spans.count ? spans.first.start + 1 : 0, 0);
        put_content(line, 0, line->text.length, spans);
        return;
    }
    for (; spans.count && !line->work->halt; drop_first(&spans)) {
        span shown = settings->only_matching ? spans.first : (span){0, line->text.length};
        put_fields(line, 0, spans.first.start + 1, spans.first.start);
        put_content(line, shown.start, shown.end, only(spans.first));
    }
}

/* For -o and --vimgrep, writes each match that has a part in one line of several. */
static void write_each_match(line_printer *line, int64_t lines_in, size_t start, size_t end, span_list spans)
{
    span body = {trimmed(line, start, end), body_end(line, start, end)};
    body.end = body.end > body.start ? body.end : body.start;
    for (; spans.count && spans.first.start < end && !line->work->halt; drop_first(&spans)) {
        span match = spans.first;
        span shown = {match.start > body.start ? match.start : body.start, match.end < body.end ? match.end : body.end};
        if (line->settings->only_matching && shown.start < shown.end) {
            put_fields(line, lines_in, match.start + 1, match.start);
            put_colored_or_shortened(line, shown.start, shown.end, only(match), LITERAL(""));
        } else if (!line->settings->only_matching && match.start >= start && match.end > start) {
            put_fields(line, lines_in, match.start - start + 1, start);
            put_colored_or_shortened(line, body.start, body.end, only(match), LITERAL(""));
        }
    }
}

static void write_several_lines(line_printer *line)
{
    const grep_settings *settings = line->settings;
    span_list spans = line->spans;
    int64_t lines_in = 0;
    bool has_fields = (settings->with_path && !settings->heading) || settings->line_number || settings->byte_offset;
    if (!(spans.count || has_fields || settings->links_fields || settings->blanks || settings->max_columns)) {
        if (line->text.length)
            put_content(line, 0, line->text.length, spans);
        return;
    }
    for (size_t start = 0, end; start < line->text.length && !line->work->halt; start = end, lines_in++) {
        end = end_of_line(line->text, start, settings->terminator);
        while (spans.count && spans.first.end <= start && spans.first.start < start)
            drop_first(&spans);
        if (!line->spans.count) {
            put_fields(line, lines_in, 0, start);
            put_content(line, start, end, spans);
        } else if (settings->only_matching || settings->per_match) {
            write_each_match(line, lines_in, start, end, spans);
        } else {
            put_fields(line, lines_in, line->spans.first.start + 1, start);
            put_colored_or_shortened(line, trimmed(line, start, end), end, spans.count ? spans : only(line->spans.first),
                                     line->highlight);
        }
    }
}

void write_text(grep_work *work, slice text, bool is_match, int64_t number, int64_t offset)
{
    const grep_settings *settings = work->settings;
    bool is_replaced = work->placed.count;
    line_printer line = {
        work, settings, is_replaced ? contents(&work->replaced) : text, spans_in(is_replaced ? &work->placed : &work->spans),
        is_match, number, offset, is_match ? settings->highlight_color : LITERAL(""), {0, 0}, 0,
    };
    if (settings->multiline && is_match)
        write_several_lines(&line);
    else
        write_one_line(&line);
}
