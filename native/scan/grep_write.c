/* What starts a file, shows a line and ends a file, in each form of output. */
#include "grep_output.h"

static void add_record(grep_work *work, int64_t kind, slice text, int64_t number, int64_t offset)
{
    buffer_add(&work->output, text.data, text.length);
    if (!buffer_reserve(&work->records, sizeof(record)))
        return;
    /* Written in place, since copying a record that was just built stalls the processor. */
    *(record *)(work->records.data + work->records.length) =
        (record){kind, number, offset, (int64_t)work->output.length, (int64_t)(work->record_spans.length / sizeof(span))};
    work->records.length += sizeof(record);
}

void grep_write_path(grep_work *work)
{
    put_linked_path(work);
    put(work, work->settings->path_end.length ? work->settings->path_end : work->settings->line_end);
}

void grep_write_start(grep_work *work)
{
    const grep_settings *settings = work->settings;
    if (settings->writes == WRITES_JSON) {
        write_json_start(work);
    } else if (settings->writes == WRITES_RECORDS) {
        add_record(work, RECORD_FILE, work->path, 0, 0);
    } else if (settings->writes == WRITES_TEXT) {
        put(work, settings->file_separator);
        if (settings->heading && settings->with_path)
            grep_write_path(work);
    }
}

void grep_write_line(grep_work *work, slice line, bool is_match, int64_t number, int64_t offset)
{
    if (work->settings->is_bare && line.length && line.data[line.length - 1] == work->settings->terminator)
        put(work, line);
    else if (work->settings->writes == WRITES_TEXT)
        write_text(work, line, is_match, number, offset);
    else if (work->settings->writes == WRITES_JSON)
        write_json_line(work, line, is_match, number, offset);
    else if (work->settings->writes == WRITES_RECORDS)
        add_record(work, is_match ? RECORD_MATCH : RECORD_CONTEXT, line, number, offset);
}

static void write_count(grep_work *work, const file_progress *file)
{
    const grep_settings *settings = work->settings;
    if (settings->with_path) {
        put_linked_path(work);
        put(work, settings->path_end.length ? settings->path_end : LITERAL(":"));
    }
    put_number(work, settings->counts_matches ? file->matches : file->hits);
    put(work, settings->line_end);
}

static void write_binary_note(grep_work *work, file_progress *file)
{
    int64_t before = printed(work);
    if (work->settings->with_path) {
        put_linked_path(work);
        put(work, LITERAL(": "));
    }
    put(work, was_abandoned(file) ? LITERAL("WARNING: stopped searching binary file after match")
                                  : LITERAL("binary file matches"));
    put(work, LITERAL(" (found \"\\0\" byte around offset "));
    put_number(work, file->binary_offset);
    put(work, LITERAL(")\n"));
    file->printed += printed(work) - before;
}

void grep_write_end(grep_work *work, file_progress *file)
{
    const grep_settings *settings = work->settings;
    if (settings->gnu.is_on)
        end_as_gnu(work, file);
    else if (settings->writes == WRITES_PATHS && !was_abandoned(file) && is_result(settings, file))
        grep_write_path(work);
    else if (settings->writes == WRITES_COUNTS && !was_abandoned(file) && (file->hits || settings->include_zero))
        write_count(work, file);
    else if (settings->writes == WRITES_TEXT && file->binary_offset >= 0 && file->hits)
        write_binary_note(work, file);
    else if (settings->writes == WRITES_JSON && file->shown_to >= 0)
        write_json_end(work, file);
    else if (settings->writes == WRITES_RECORDS && file->shown_to >= 0)
        add_record(work, RECORD_END, LITERAL(""), 0, file->offset);
}
