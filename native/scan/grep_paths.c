/* Writes the path of a file, with its separator, its colour and its OSC 8 hyperlink. */
#include <limits.h>
#include <stdio.h>

#include "grep_output.h"

/* Leaves work->url empty if the path leads to no file, or the caller's directory has been removed. */
static void make_url(grep_work *work)
{
    slice path = work->path, directory = path.length && *path.data == '/' ? LITERAL("") : work->settings->directory;
    char joined[2 * PATH_MAX], real[PATH_MAX];
    int length = snprintf(joined, sizeof joined, "%.*s%.*s", (int)directory.length, directory.data, (int)path.length, path.data);
    if ((size_t)length >= sizeof joined || *joined != '/' || !realpath(joined, real))
        return;
    for (const uint8_t *at = (const uint8_t *)real; *at; at++) {
        char escaped[4];
        if (*at >= 128 || (*at | 32u) - 'a' < 26 || (unsigned)*at - '0' < 10 || strchr("/:-._~", *at))
            buffer_add_byte(&work->url, *at);
        else
            buffer_add(&work->url, escaped, (size_t)snprintf(escaped, sizeof escaped, "%%%02X", *at));
    }
}

static void make_label(grep_work *work)
{
    const grep_settings *settings = work->settings;
    work->has_label = true;
    work->label.length = work->url.length = 0;
    for (size_t i = 0; settings->path_separator.length && i < work->path.length; i++) {
        slice spelled = work->path.data[i] == '/' ? settings->path_separator : part_of(work->path, i, i + 1);
        buffer_add(&work->label, spelled.data, spelled.length);
    }
    if (settings->link.length)
        make_url(work);
    if (work->label.failed || work->url.failed)
        work->halt = OUT_OF_MEMORY;
}

void put_path(grep_work *work)
{
    if (!work->has_label)
        make_label(work);
    put_escape(work, work->settings->path_color);
    put(work, work->label.length ? contents(&work->label) : work->path);
    put_escape(work, work->settings->color_end);
}

bool open_link(grep_work *work, int64_t line, int64_t column)
{
    if (!work->has_label)
        make_label(work);
    if (!work->url.length)
        return false;
    int64_t before = printed(work), field;
    put(work, LITERAL("\x1b]8;;"));
    for (slice template = work->settings->link, literal; next_step(&template, &literal, &field);) {
        put(work, literal);
        if (field == LINK_PATH)
            put(work, contents(&work->url));
        else if (field != NO_FIELD)
            put_number(work, field == LINK_LINE ? line : column);
    }
    put(work, LITERAL("\x1b\\"));
    work->escapes += (size_t)(printed(work) - before);
    return true;
}

void close_link(grep_work *work)
{
    put_escape(work, LITERAL("\x1b]8;;\x1b\\"));
}

void put_linked_path(grep_work *work)
{
    bool is_linked = open_link(work, 1, 1);
    put_path(work);
    if (is_linked)
        close_link(work);
}
