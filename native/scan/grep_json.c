/* --json: one message a line, with ripgrep's fields in ripgrep's order. */
#include "grep_output.h"
#include "match/characters.h"

#define EACH_BYTE(value) (0x0101010101010101u * (value))

static uint64_t word_at(slice text, size_t at)
{
    uint64_t word;
    memcpy(&word, text.data + at, sizeof word);
    return word;
}

static bool is_utf8(slice text)
{
    for (size_t at = 0; at < text.length;) {
        if (text.length - at >= 8 && !(word_at(text, at) & EACH_BYTE(128))) {
            at += 8;
            continue;
        }
        character next = decode(text.data, text.length, at);
        if (next.code == NOT_A_CHARACTER)
            return false;
        at += next.width;
    }
    return true;
}

static uint64_t bytes_below(uint64_t word, uint64_t bound)
{
    return (word - EACH_BYTE(bound)) & ~word & EACH_BYTE(128);
}

/* Where the next byte that needs an escape is, or the length. */
static size_t next_special(slice text, size_t at)
{
    for (; text.length - at >= 8; at += 8) {
        uint64_t word = word_at(text, at);
        uint64_t found = bytes_below(word, ' ') | bytes_below(word ^ EACH_BYTE('"'), 1) | bytes_below(word ^ EACH_BYTE('\\'), 1);
        if (found)
            return at + (size_t)__builtin_ctzll(found) / 8; /* the first byte is the lowest on both kinds of CPU */
    }
    while (at < text.length && text.data[at] >= ' ' && text.data[at] != '"' && text.data[at] != '\\')
        at++;
    return at;
}

static void put_escaped(grep_work *work, slice text)
{
    static const uint8_t letters[128] = {['"'] = '"',  ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r',
                                         ['\t'] = 't', ['\b'] = 'b',  ['\f'] = 'f'};
    for (size_t at = 0, end; at < text.length; at = end + 1) {
        end = next_special(text, at);
        put(work, part_of(text, at, end));
        if (end == text.length)
            break;
        uint8_t byte = text.data[end];
        if (letters[byte])
            put(work, (slice){(uint8_t[]){'\\', letters[byte]}, 2});
        else
            put(work, (slice){(uint8_t[]){'\\', 'u', '0', '0', '0' + byte / 16, "0123456789abcdef"[byte % 16]}, 6});
    }
}

static void put_base64(grep_work *work, slice text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < text.length; at += 3) {
        size_t left = text.length - at;
        const uint8_t *bytes = text.data + at;
        int bits = bytes[0] << 16 | (left > 1 ? bytes[1] << 8 : 0) | (left > 2 ? bytes[2] : 0);
        uint8_t group[] = {digits[bits >> 18], digits[bits >> 12 & 63], left > 1 ? digits[bits >> 6 & 63] : '=',
                           left > 2 ? digits[bits & 63] : '='};
        put(work, (slice){group, sizeof group});
    }
}

/* Text or a path: a string if it is UTF-8, and else base64. */
static void put_data(grep_work *work, slice text)
{
    if (is_utf8(text)) {
        put(work, LITERAL("{\"text\":\""));
        put_escaped(work, text);
    } else {
        put(work, LITERAL("{\"bytes\":\""));
        put_base64(work, text);
    }
    put(work, LITERAL("\"}"));
}

/* A negative number is null. */
static inline void put_field(grep_work *work, slice key, int64_t number)
{
    put(work, key);
    if (number < 0)
        put(work, LITERAL("null"));
    else
        put_number(work, number);
}

void write_json_start(grep_work *work)
{
    put(work, LITERAL("{\"type\":\"begin\",\"data\":{\"path\":"));
    put_data(work, work->path);
    put(work, LITERAL("}}\n"));
}

void write_json_line(grep_work *work, slice line, bool is_match, int64_t number, int64_t offset)
{
    if (is_match)
        put(work, LITERAL("{\"type\":\"match\",\"data\":{\"path\":"));
    else
        put(work, LITERAL("{\"type\":\"context\",\"data\":{\"path\":"));
    put_data(work, work->path);
    put(work, LITERAL(",\"lines\":"));
    put_data(work, line);
    put_field(work, LITERAL(",\"line_number\":"), work->settings->line_number ? number : -1);
    put_field(work, LITERAL(",\"absolute_offset\":"), offset);
    put(work, LITERAL(",\"submatches\":["));
    span_list placed = spans_in(&work->placed);
    for (span_list spans = spans_in(&work->spans); spans.count && !work->halt; drop_first(&spans)) {
        put(work, LITERAL("{\"match\":"));
        put_data(work, part_of(line, spans.first.start, spans.first.end));
        if (placed.count) {
            put(work, LITERAL(",\"replacement\":"));
            put_data(work, part_of(contents(&work->replaced), placed.first.start, placed.first.end));
            drop_first(&placed);
        }
        put_field(work, LITERAL(",\"start\":"), (int64_t)spans.first.start);
        put_field(work, LITERAL(",\"end\":"), (int64_t)spans.first.end);
        put(work, LITERAL("}"));
        if (spans.count > 1)
            put(work, LITERAL(","));
    }
    put(work, LITERAL("]}}\n"));
}

/* A file's elapsed time is always 0, so that the output does not depend on how the work was shared. */
void write_json_end(grep_work *work, const file_progress *file)
{
    put(work, LITERAL("{\"type\":\"end\",\"data\":{\"path\":"));
    put_data(work, work->path);
    put_field(work, LITERAL(",\"binary_offset\":"), file->binary_offset);
    put(work, LITERAL(",\"stats\":{\"elapsed\":{\"secs\":0,\"nanos\":0,\"human\":\"0.000000s\"},\"searches\":1"));
    put_field(work, LITERAL(",\"searches_with_match\":"), file->hits > 0);
    put_field(work, LITERAL(",\"bytes_searched\":"), file->searched);
    put_field(work, LITERAL(",\"bytes_printed\":"), file->printed);
    put_field(work, LITERAL(",\"matched_lines\":"), file->matched_lines);
    put_field(work, LITERAL(",\"matches\":"), file->matches);
    put(work, LITERAL("}}}\n"));
}
