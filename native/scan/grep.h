/* The loops of grep, in two steps. Selecting finds the lines that match, and needs nothing but a run of
 * whole lines, so any thread can do it. Reporting adds context, numbers and limits, and so must see the
 * pieces of a file in order. scan/grep_plan.py and the formats in output/ choose the settings. */
#pragma once

#include "blocks/read_files.h"
#include "buffer.h"
#include "line_ranges.h"
#include "match/matcher.h"

typedef struct {
    const uint8_t *data;
    size_t length;
} slice;

enum { WRITES_NOTHING, WRITES_TEXT, WRITES_JSON, WRITES_RECORDS };

/* A pattern that a line, or with per_file a file, must or must not also match. */
typedef struct {
    const matcher *pattern;
    bool wanted;
} condition;

typedef struct {
    const matcher *selecting, *shown;
    condition *conditions;
    size_t condition_count;
    int64_t terminator, crlf, invert, per_file, multiline, sniffs_marks;
    int64_t limit, before, after, passthru, stop_on_nonmatch;

    int64_t writes, needs_spans, hides_binary, longest_line;
    int64_t with_path, line_number, column, byte_offset, only_matching, per_match;
    slice path_start, path_end, line_start, column_start, number_end;
    slice match_start, match_end, match_separator, context_separator, context_break, line_end;
} grep_settings;

/* Lines that were selected: one, unless a match spans several. `line` counts from 0 in the text. */
typedef struct {
    int64_t start, end, line, lines;
} hit;

/* What the search of one file showed, as one byte. */
enum {
    UNKNOWN,  /* it was not searched to its end as it is on disk: it failed, or is binary or encoded */
    NO_MATCH, /* every byte was searched, and no line matched */
    MATCHED,
};

/* What a NUL byte does. 0 is nothing. */
enum {
    NUL_QUITS = 1,           /* the search of the file ends */
    NUL_HIDES = 2,           /* it goes on, but the file counts as binary */
    NUL_SOUGHT_IN_LINES = 4, /* past the first WINDOW, only a NUL in a line that is shown counts */
};

enum { WINDOW = 1 << 16 }; /* how much ripgrep reads at a time, which decides where a binary file stops */

/* How far the search of one file has got. Python sees it as FileProgress. */
typedef struct {
    int64_t offset, line;     /* of the next text */
    int64_t shown_to;         /* the offset after the last line shown, or -1 */
    int64_t after_left, hits; /* lines of context still due, and hits reported */
    int64_t matched_lines, matches, searched; /* for the totals; `searched` is in bytes */
    int64_t binary_offset;    /* of the first NUL, or -1 */
    int64_t on_nul, stopped;  /* the NUL_ flags, and whether no further line is to be shown */
} file_progress;

#define START_OF_FILE ((file_progress){.line = 1, .shown_to = -1, .binary_offset = -1})

/* A line left for Python to format. Its text follows in `texts`; it belongs at `position` of the output. */
typedef struct {
    int64_t position, is_match, number, offset, text_end;
} record;

/* A file of a block with something to report. Its output and records start where those of the row before end.
 * An irregular file was not searched, and is left to Python. */
typedef struct {
    int64_t index, is_irregular, output_end, records_end;
    file_progress progress;
} file_row;

typedef struct {
    int64_t irregular, files, matched_files, matched_lines, matches, searched;
} grep_totals;

/* One thread's working memory. */
typedef struct {
    const grep_settings *settings;
    match_state *selecting, *shown, **conditions;
    buffer hits, spans, output, records, texts, rows;
    const char *failure; /* why a matcher gave up */
    slice path;
} grep_work;

bool grep_begin(grep_work *work, const grep_settings *settings); /* false when out of memory */
void grep_end(grep_work *work);

/* Fills work->hits, and returns the number of terminators in the text if `more_follows`. */
int64_t grep_select(grep_work *work, slice text, bool more_follows);

/* Whether a line of the text matches the condition with this number. */
bool grep_holds(grep_work *work, size_t number, slice text);

/* Fills work->spans with at `most` matches that start in [from, before), each followed by its first
 * `groups` groups. A group that took no part is empty. */
void grep_spans(grep_work *work, slice subject, size_t from, size_t before, size_t groups, size_t most);

/* Reports the hits of a text. `earlier` is the lines just before it, for context. */
void grep_report(grep_work *work, file_progress *file, slice earlier, slice text, const hit *hits, size_t count,
                 int64_t terminators);

/* Writes one line, whose matches are in work->spans, or leaves a record of it. */
void grep_write(grep_work *work, slice line, bool is_match, int64_t number, int64_t offset);

/* Selects and reports each plain file of a block, and adds the rows and the totals. `planned` has the ranges
 * of the files, the first of which has `first_place` in its batch. */
void grep_files(grep_work *work, const uint8_t *data, const part *parts, size_t count, const char *names,
                line_ranges planned, size_t first_place, int64_t on_nul, bool every_file, uint8_t *outcomes, grep_totals *totals);

/* Where the last `count` lines of text[from, to) start. `count` becomes how many there were. */
size_t last_lines(const uint8_t *text, size_t from, size_t to, uint8_t terminator, int64_t *count);

/* The length of a line without its terminator. */
static inline size_t line_body(const grep_settings *settings, slice line)
{
    size_t length = line.length;
    if (length && line.data[length - 1] == settings->terminator) {
        length--;
        length -= settings->crlf && length && line.data[length - 1] == '\r';
    }
    return length;
}

static inline size_t end_of_line(slice text, size_t from, int64_t terminator)
{
    const uint8_t *end = memchr(text.data + from, (int)terminator, text.length - from);
    return end ? (size_t)(end - text.data) + 1 : text.length;
}
