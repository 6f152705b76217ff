/* Formats the common kinds of line. The others are left as records for output/grep_text.py and grep_json.py,
 * which can format any line. The tests check that both give the same bytes. */
#include "grep.h"

#define ADD_LITERAL(out, literal) buffer_add(out, literal, sizeof literal - 1)

static inline void add(buffer *out, slice text)
{
    if (text.length == 1)
        buffer_add_byte(out, *text.data);
    else
        buffer_add(out, text.data, text.length);
}

static void add_number(buffer *out, int64_t number)
{
    char digits[20], *at = digits + sizeof digits;
    uint64_t rest = (uint64_t)number;
    do
        *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    buffer_add(out, at, (size_t)(digits + sizeof digits - at));
}

static void add_field(grep_work *work, slice start, int64_t number, slice separator)
{
    add(&work->output, start);
    add_number(&work->output, number);
    add(&work->output, work->settings->number_end);
    add(&work->output, separator);
}

/* `column` is 0 if there is none. */
static void add_fields(grep_work *work, bool is_match, int64_t number, size_t column, int64_t offset)
{
    const grep_settings *settings = work->settings;
    slice separator = is_match ? settings->match_separator : settings->context_separator;
    if (settings->with_path) {
        add(&work->output, settings->path_start);
        add(&work->output, work->path);
        add(&work->output, settings->number_end);
        add(&work->output, settings->path_end.length ? settings->path_end : separator);
    }
    if (settings->line_number)
        add_field(work, settings->line_start, number, separator);
    if (settings->column && column)
        add_field(work, settings->column_start, (int64_t)column, separator);
    if (settings->byte_offset)
        add_field(work, settings->column_start, offset, separator);
}

static void add_line(grep_work *work, slice line, const span *spans, size_t count)
{
    const grep_settings *settings = work->settings;
    buffer *out = &work->output;
    if (!count || !settings->match_start.length) {
        add(out, line);
        if (!line.length || line.data[line.length - 1] != settings->terminator)
            add(out, settings->line_end);
        return;
    }
    size_t at = 0;
    for (size_t i = 0; i < count; i++) {
        span run = spans[i];
        while (i + 1 < count && spans[i + 1].start == run.end)
            run.end = spans[++i].end;
        if (run.start == run.end || run.start < at)
            continue;
        add(out, (slice){line.data + at, run.start - at});
        add(out, settings->match_start);
        add(out, (slice){line.data + run.start, run.end - run.start});
        add(out, settings->match_end);
        at = run.end;
    }
    size_t body = line_body(settings, line);
    add(out, (slice){line.data + at, body > at ? body - at : 0});
    add(out, settings->line_end);
}

static void write_text(grep_work *work, slice line, bool is_match, int64_t number, int64_t offset)
{
    const grep_settings *settings = work->settings;
    const span *spans = (const span *)work->spans.data;
    size_t count = work->spans.length / sizeof(span);
    if (!count || !(settings->only_matching || settings->per_match)) {
        add_fields(work, is_match, number, count ? spans->start + 1 : 0, offset);
        add_line(work, line, spans, count);
        return;
    }
    for (const span *one = spans; one < spans + count; one++) {
        size_t length = one->end - one->start;
        add_fields(work, is_match, number, one->start + 1, offset + (int64_t)one->start);
        if (settings->only_matching)
            add_line(work, (slice){line.data + one->start, length}, &(span){0, length}, 1);
        else
            add_line(work, line, one, 1);
    }
}

/* False if the text is not ASCII, or holds a control character that has no short escape. */
static bool add_json_text(buffer *out, slice text)
{
    static const char escapes[128] = {['"'] = '"',  ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r',
                                      ['\t'] = 't', ['\b'] = 'b',  ['\f'] = 'f'};
    ADD_LITERAL(out, "{\"text\":\"");
    if (!buffer_reserve(out, 2 * text.length))
        return false;
    uint8_t *to = out->data + out->length;
    for (const uint8_t *at = text.data; at < text.data + text.length; at++) {
        if (*at >= 128 || (*at < ' ' && !escapes[*at]))
            return false;
        if (escapes[*at])
            *to++ = '\\';
        *to++ = escapes[*at] ? (uint8_t)escapes[*at] : *at;
    }
    out->length = (size_t)(to - out->data);
    ADD_LITERAL(out, "\"}");
    return true;
}

static bool write_json(grep_work *work, slice line, bool is_match, int64_t number, int64_t offset)
{
    buffer *out = &work->output;
    if (is_match)
        ADD_LITERAL(out, "{\"type\":\"match\",\"data\":{\"path\":");
    else
        ADD_LITERAL(out, "{\"type\":\"context\",\"data\":{\"path\":");
    bool is_plain = add_json_text(out, work->path);
    ADD_LITERAL(out, ",\"lines\":");
    if (!is_plain || !add_json_text(out, line))
        return false;
    ADD_LITERAL(out, ",\"line_number\":");
    if (work->settings->line_number)
        add_number(out, number);
    else
        ADD_LITERAL(out, "null");
    ADD_LITERAL(out, ",\"absolute_offset\":");
    add_number(out, offset);
    ADD_LITERAL(out, ",\"submatches\":[");
    const span *spans = (const span *)work->spans.data;
    for (size_t i = 0; i < work->spans.length / sizeof(span); i++) {
        buffer_add(out, ",", i > 0);
        ADD_LITERAL(out, "{\"match\":");
        add_json_text(out, (slice){line.data + spans[i].start, spans[i].end - spans[i].start});
        ADD_LITERAL(out, ",\"start\":");
        add_number(out, (int64_t)spans[i].start);
        ADD_LITERAL(out, ",\"end\":");
        add_number(out, (int64_t)spans[i].end);
        buffer_add_byte(out, '}');
    }
    ADD_LITERAL(out, "]}}\n");
    return true;
}

void grep_write(grep_work *work, slice line, bool is_match, int64_t number, int64_t offset)
{
    const grep_settings *settings = work->settings;
    size_t position = work->output.length;
    if (settings->writes == WRITES_TEXT && (int64_t)line.length <= settings->longest_line) {
        write_text(work, line, is_match, number, offset);
    } else if (settings->writes != WRITES_JSON || !write_json(work, line, is_match, number, offset)) {
        work->output.length = position;
        add(&work->texts, line);
        record left = {(int64_t)position, is_match, number, offset, (int64_t)work->texts.length};
        buffer_add(&work->records, &left, sizeof left);
    }
}
