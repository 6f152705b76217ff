/* The loops of grep, in three steps. Selecting finds the lines that match, and needs nothing but a run of
 * whole lines. Reporting adds context, numbers and limits, and so must know how far the file has got. Writing
 * formats each line, into an output of bounded size. scan/grep_plan.py and the formats in output/ choose the
 * settings. */
#pragma once

#include "blocks/read_files.h"
#include "buffer.h"
#include "line_ranges.h"
#include "match/matcher.h"

typedef struct {
    const uint8_t *data;
    size_t length;
} slice;

/* The forms of output. Those from WRITES_TEXT on show lines. */
enum { WRITES_NOTHING, WRITES_PATHS, WRITES_COUNTS, WRITES_TEXT, WRITES_JSON, WRITES_RECORDS };

/* Which files must be decoded before they are searched, beside those with a byte-order mark. */
enum { DECODES_MARKED, DECODES_UNLESS_ASCII, DECODES_ALL, DECODES_NONE };

/* A pattern that a line, or with per_file a file, must or must not also match. */
typedef struct {
    const matcher *pattern;
    bool wanted;
} condition;

/* What only GNU grep's form of output needs. A colour is the sequence that starts it, or empty. */
typedef struct {
    int64_t is_on;
    int64_t checks_encoding; /* text that is not UTF-8 is not shown */
    int64_t aligns;          /* -T */
    int64_t has_limit;       /* -m */
    slice hit_color, context_color, context_match_color;
} gnu_settings;

/* A field that is named like one of ripgrep's flags means the same. */
typedef struct {
    const matcher *selecting, *shown;
    condition *conditions;
    size_t condition_count;

    /* What is selected and reported. */
    int64_t terminator, crlf, invert, per_file, multiline, decodes;
    slice code_page; /* to decode with, if the encoding has one byte for each character */
    int64_t limit, match_limit; /* of hits, and of the matches that make the hits of a multiline search */
    int64_t only_counts;        /* nothing but the number of selected lines is wanted, so one hit stands for all */
    int64_t hits_stand_alone;   /* what is written for a hit depends on no other line */
    int64_t joins_hits;         /* with -v, one hit stands for a run of lines */
    int64_t before, after, passthru, stop_on_nonmatch;
    int64_t most_spans, groups; /* how many matches of a line are sought, and how many groups a record has */

    /* Which files are results. */
    int64_t wants_no_match, ends_at_first_result;

    /* What is written. */
    int64_t writes, include_zero, counts_matches;
    int64_t with_path, heading, line_number, column, byte_offset, only_matching, per_match;
    int64_t is_bare; /* a line is written just as it is */
    int64_t blanks; /* a bit for each byte that --trim takes off */
    int64_t max_columns, max_columns_preview, marks_matches, replaces, links_fields;
    slice path_color, line_color, column_color, match_color, highlight_color, color_end;
    slice path_separator, path_end, match_separator, context_separator, context_break, file_separator, line_end;
    slice replacement, link; /* templates, whose fields are groups and LINK_ constants */
    slice directory;         /* that the paths of links start from */
    slice grapheme_classes, grapheme_rules; /* see output/graphemes.py */
    gnu_settings gnu;
} grep_settings;

/* A template is a run of these, each followed by `length` bytes that come before its field. */
typedef struct {
    int64_t length, field;
} template_step;

enum { NO_FIELD = -1, LINK_PATH, LINK_LINE, LINK_COLUMN };

/* Lines that were selected: one, unless a match spans several, or with only_counts or joins_hits. `line` counts from 0
 * in the text. */
typedef struct {
    int64_t start, end, line, lines;
} hit;

enum { MOST_HITS = 1 << 15 }; /* that are selected ahead of their report, which selects any others itself */

/* What the search of one file showed, as one byte. */
enum {
    UNKNOWN,  /* it was not searched to its end as it is on disk: it failed, or is binary or encoded */
    NO_MATCH, /* every byte was searched, and no line matched */
    MATCHED,
    MATCHED_UNSEEN, /* GNU grep would say "binary file matches" */
};

/* What a NUL byte does. 0 is nothing. */
enum {
    NUL_QUITS = 1,           /* the search of the file ends */
    NUL_HIDES = 2,           /* it goes on, but the file counts as binary */
    NUL_SOUGHT_IN_LINES = 4, /* past the first WINDOW, only a NUL in a line that is shown counts */
};

enum { WINDOW = 1 << 16 }; /* how much ripgrep reads at a time, which decides where a binary file stops */
enum { MARK_LENGTH = 3 };  /* what it reads first, to look for a byte-order mark */
enum { GNU_WINDOW = 96 << 10 }; /* how much GNU grep reads at a time */

/* How far the search of one file has got. Python sees it as FileProgress. */
typedef struct {
    int64_t offset, line;     /* of the next text */
    int64_t shown_to;         /* the offset after the last line shown, or -1 */
    int64_t after_left, hits; /* lines of context still due, and hits reported */
    int64_t matched_lines, matches, searched, printed; /* for the totals; the last two are in bytes */
    int64_t binary_offset;    /* of the first NUL, or -1 */
    int64_t on_nul, stopped;  /* the NUL_ flags, and whether no further line is to be shown */
    int64_t window_start, window_end, window_size; /* where ripgrep would be reading */

    /* Only for GNU grep's form. */
    int64_t hid_text;       /* some was not shown, for a NUL or for bad encoding */
    int64_t last_hit_end;   /* an offset */
    int64_t largest_number; /* that a field could have, which gives its width */
} file_progress;

#define START_OF_FILE \
    ((file_progress){.line = 1, .shown_to = -1, .binary_offset = -1, .window_end = WINDOW, .window_size = WINDOW})

/* One row of WRITES_RECORDS. Its text is in the output and its spans in `record_spans`, each from where those of
 * the row before end. A match has a span for itself and for each group, which is (-1, -1) if that took no part. */
typedef struct {
    int64_t kind, number, offset, text_end, spans_end;
} record;

/* The text of RECORD_FILE is the path. A file that shows no line has no rows. */
enum { RECORD_FILE, RECORD_MATCH, RECORD_CONTEXT, RECORD_END };

typedef struct {
    int64_t files, matched_files, matched_lines, matches, searched, printed, results;
} grep_totals;

/* Spans in order, each packed as its distances from the one before, so that they take about as much memory as
 * their line. */
typedef struct {
    buffer packed;
    size_t count, last_end;
} span_store;

/* Why a kernel returned early. */
typedef enum { RUNNING, GAVE_UP, OUTPUT_IS_FULL, SINK_FAILED, OUT_OF_MEMORY } halt_reason;

/* With a sink, the output is handed over whenever it has SINK_SIZE bytes, even inside a line. Without one, a kernel
 * pauses at the next hit or file after ENOUGH_OUTPUT, and halts at MOST_OUTPUT. Records never halt it. */
enum { SINK_SIZE = 1 << 18, ENOUGH_OUTPUT = 4 << 20, MOST_OUTPUT = 6 << 20 };
typedef bool grep_sink(void *context, slice output);

/* One thread's working memory. */
typedef struct {
    const grep_settings *settings;
    match_state *selecting, *shown, **conditions;
    halt_reason halt;
    const char *failure; /* why a matcher gave up */

    span_store spans, placed; /* the matches of the line being written, and where their replacements are */
    buffer replaced;          /* that line with its replacements */
    buffer decoded;           /* a file as UTF-8 */
    buffer split;             /* a binary file with terminators in place of its NULs */

    slice path;
    bool has_label;
    buffer label, url; /* the path as it is written, and as it is in a link */

    buffer output, records, record_spans;
    size_t room;              /* how long the output can get with no further check */
    size_t handed_over;       /* to the sink */
    size_t escapes;           /* the bytes of output that ripgrep does not count as printed */
    grep_sink *sink;
    void *sink_context;
} grep_work;

/* Where the search for the next match resumes. */
typedef struct {
    size_t from, last_end;
} match_cursor;

#define MATCHES_FROM(start) ((match_cursor){start, SIZE_MAX})

/* Gives the hits of a text one by one. */
typedef struct {
    slice text;
    const hit *known; /* selected earlier, and not yet given */
    size_t known_count;
    bool is_complete; /* there are none but those */
    line_ranges ranges; /* if there are any, the rest of the text has no hit and may not have been read */
    size_t at;        /* after the last hit */
    int64_t line, room;
    span ahead; /* lines that match, past `at` */
    span last;  /* the lines of the last match that was taken */
    match_cursor matches;
    int64_t matches_left;
} selection;

/* grep_select.c */
int64_t count_byte(slice text, uint8_t byte);
bool grep_begin(grep_work *work); /* takes the states of the matchers; false when out of memory */
void grep_end(grep_work *work);   /* gives them back, even after that */
void grep_free(grep_work *work);  /* frees the buffers */
selection grep_selection(const grep_settings *settings, slice text);
bool grep_next_hit(grep_work *work, selection *hits, hit *found);
bool grep_holds(grep_work *work, size_t number, slice text); /* whether the text matches that condition */
bool grep_next_match(grep_work *work, match_state *state, slice subject, match_cursor *cursor, span *found);

/* Adds the first MOST_HITS hits of a text to `hits`. Returns its number of terminators, if lines are counted. */
int64_t grep_select(grep_work *work, slice text, buffer *hits);

/* grep_spans.c. Finds the matches of `subject` that start in `line`, cut to it, and returns how many there are.
 * They go to work->spans, and with any replacements to work->placed and work->replaced, or else to the records.
 * The subject leaves out the terminator of a single line, but `line` does not. */
size_t grep_spans(grep_work *work, slice subject, span line);

/* grep_report.c. Reports the hits of a text. `earlier` is the lines just before it, for context. */
void grep_report(grep_work *work, file_progress *file, slice earlier, selection *hits, int64_t terminators);

/* Reports what follows the first hit of a text, or all of it if hits stand alone, but never the start of the file.
 * That does not depend on any earlier text unless a limit is reached or the file is binary. `file` must be new but
 * for its offset and line, and tells where the kernel paused. */
void grep_report_ahead(grep_work *work, file_progress *file, selection *hits, int64_t terminators);

/* Writes what ends a file, and adds the file to the totals. */
void grep_finish(grep_work *work, file_progress *file, grep_totals *totals);

/* Where the last `count` lines of text[from, to) start. `count` becomes how many there were. */
size_t last_lines(const uint8_t *text, size_t from, size_t to, uint8_t terminator, int64_t *count);

/* grep_bytes.c. Moves the window as ripgrep would over the bytes before `clean_to`, which hold no NUL. `text` is
 * whole lines, and starts at `offset` of the file. */
void slide_window(file_progress *file, slice text, int64_t offset, int64_t clean_to, uint8_t terminator);
void split_at_nuls(uint8_t *to, slice text, uint8_t terminator); /* copies, with a terminator for each NUL */
bool is_ascii(slice text);

/* A code page has an entry for each byte: its UTF-8, padded, and last the length of that. It must keep ASCII. Returns the
 * length of the decoded text, for which `to` must have room as if each byte took a whole entry. */
enum { CODE_PAGE_ENTRY = 4, CODE_PAGE_SIZE = 256 * CODE_PAGE_ENTRY };
size_t decode_code_page(uint8_t *to, slice text, const uint8_t *code_page);

/* grep_files.c. Searches whole files, gives each its outcome, and returns how many it has finished. It stops at
 * a file that is left to Python, when the output is full, and after MATCHED_UNSEEN or the result that ends the search.
 * `planned` has the ranges of the files, the first of which has `first_place` in its batch. */
size_t grep_files(grep_work *work, const uint8_t *data, const part *parts, size_t count, const char *names,
                  line_ranges planned, size_t first_place, int64_t on_nul, uint8_t *outcomes, grep_totals *totals);

/* grep_write.c. A line's matches are those of the last grep_spans. */
void grep_write_start(grep_work *work);
void grep_write_line(grep_work *work, slice line, bool is_match, int64_t number, int64_t offset);
void grep_write_end(grep_work *work, file_progress *file);
void grep_write_path(grep_work *work);

static inline void grep_use_path(grep_work *work, slice path)
{
    work->path = path;
    work->has_label = false;
}

static inline bool was_abandoned(const file_progress *file)
{
    return file->binary_offset >= 0 && file->on_nul & NUL_QUITS;
}

/* Whether a file that has been searched counts towards a status of 0. */
static inline bool is_result(const grep_settings *settings, const file_progress *file)
{
    if (settings->writes < WRITES_TEXT && was_abandoned(file))
        return settings->wants_no_match;
    return (file->hits > 0) != settings->wants_no_match;
}

static inline bool has_enough_output(const grep_work *work)
{
    return !work->sink && work->output.length + work->records.length + work->record_spans.length > ENOUGH_OUTPUT;
}

static inline slice part_of(slice text, size_t start, size_t end)
{
    return (slice){text.data + start, end > start ? end - start : 0};
}

static inline slice contents(const buffer *bytes)
{
    return (slice){bytes->data, bytes->length};
}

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
