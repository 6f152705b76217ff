/* Runs the steps of a style on each path. The parts of a path are those that fd takes. */
#include "names.h"

#include <dirent.h>

static string part(string whole, size_t start, size_t end)
{
    return (string){whole.data + start, end - start};
}

static void add(buffer *out, string text)
{
    buffer_add(out, text.data, text.length);
}

static bool starts_with(string text, const char *start)
{
    return text.length >= strlen(start) && !memcmp(text.data, start, strlen(start));
}

static bool ends_with(string text, const char *end)
{
    return text.length >= strlen(end) && !memcmp(text.data + text.length - strlen(end), end, strlen(end));
}

static uint8_t lower(uint8_t byte)
{
    return (unsigned)byte - 'A' < 26 ? byte | 32 : byte;
}

static size_t start_of_name(string path)
{
    const char *slash = memrchr(path.data, '/', path.length);
    return slash ? (size_t)(slash + 1 - path.data) : 0;
}

/* Without a final slash or "/.", unless it is the root. */
static string parent_of(string path)
{
    do {
        size_t end = path.length = start_of_name(path);
        while (end && path.data[end - 1] == '/')
            end--;
        path.length = end ? end : path.length;
    } while (ends_with(path, "/."));
    return path.length ? path : (string){".", 1};
}

static string stem_of(string name)
{
    const char *dot = memrchr(name.data, '.', name.length);
    return dot && dot > name.data ? part(name, 0, (size_t)(dot - name.data)) : name;
}

/* The result lies in `scratch`. */
static string path_stem(string path, string name, buffer *scratch)
{
    string parent = parent_of(path);
    scratch->length = 0;
    add(scratch, parent);
    buffer_add(scratch, "/", !ends_with(parent, "/"));
    add(scratch, stem_of(name));
    string joined = scratch->failed ? path : (string){(char *)scratch->data, scratch->length};
    while (starts_with(joined, "./"))
        do
            joined = part(joined, 1, joined.length);
        while (starts_with(joined, "/"));
    return joined;
}

static bool is_slash(string separator)
{
    return separator.length == 1 && *separator.data == '/';
}

static void add_spelled(buffer *out, string path, string separator)
{
    for (const char *slash; !is_slash(separator) && (slash = memchr(path.data, '/', path.length));) {
        size_t at = (size_t)(slash - path.data);
        add(out, part(path, 0, at));
        add(out, separator);
        path = part(path, at + 1, path.length);
    }
    add(out, path);
}

/* With another separator, a template also drops the components that are empty or ".", but for the first. */
static void add_components(buffer *out, string path, string separator)
{
    if (is_slash(separator) || is_slash(path)) {
        add_spelled(out, path, separator);
        return;
    }
    for (size_t start = 0, end; start < path.length; start = end + 1) {
        const char *slash = memchr(path.data + start, '/', path.length - start);
        end = slash ? (size_t)(slash - path.data) : path.length;
        if (start && (end == start || (end == start + 1 && path.data[start] == '.')))
            continue;
        if (start)
            add(out, separator);
        add(out, part(path, start, end));
    }
}

static void add_encoded(buffer *out, string text)
{
    if (!buffer_reserve(out, 3 * text.length))
        return;
    uint8_t *to = out->data + out->length;
    for (size_t i = 0; i < text.length; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if ((byte | 32u) - 'a' < 26 || (byte >= '-' && byte <= ':') || byte == '_' || byte == '~') {
            *to++ = byte;
        } else {
            *to++ = '%';
            *to++ = (uint8_t)"0123456789ABCDEF"[byte >> 4];
            *to++ = (uint8_t)"0123456789ABCDEF"[byte & 15];
        }
    }
    out->length = (size_t)(to - out->data);
}

static void add_colored(buffer *out, string color, string text, string separator)
{
    if (!text.length)
        return;
    add(out, color);
    add_spelled(out, text, separator);
    if (color.length)
        add(out, (string){"\x1b[0m", 4});
}

void add_ending(name_colors *colors, name_ending *ending)
{
    const name_ending **list = &colors->endings[lower((uint8_t)ending->text.data[ending->text.length - 1])];
    ending->next = *list;
    *list = ending;
}

static bool has_ending(string name, const name_ending *ending)
{
    if (name.length < ending->text.length)
        return false;
    const uint8_t *own = (const uint8_t *)name.data + name.length - ending->text.length;
    for (size_t i = ending->text.length; i--;)
        if ((ending->ignores_case ? lower(own[i]) : own[i]) != (uint8_t)ending->text.data[i])
            return false;
    return true;
}

static string color_of(const name_colors *colors, string name, uint8_t class)
{
    if (colors->by_class[class].data || !name.length)
        return colors->by_class[class];
    for (const name_ending *one = colors->endings[lower((uint8_t)name.data[name.length - 1])]; one; one = one->next)
        if (has_ending(name, one))
            return one->color;
    return colors->unmatched;
}

static void format_name(const name_style *style, string path, uint8_t class, buffer *scratch, buffer *out)
{
    size_t leading = start_of_name(path);
    string name = part(path, leading, path.length), separator = style->separator;
    while (ends_with(part(path, 0, leading), "/./")) /* fd colours a "./" before the name as part of it */
        leading -= 2;
    for (const name_step *step = style->steps; step < style->steps + style->step_count; step++) {
        switch (step->kind) {
        case STEP_TEXT:
            add(out, step->text);
            break;
        case STEP_IF_DIRECTORY:
            if ((class & CLASS_KIND) == DT_DIR)
                add(out, step->text);
            break;
        case STEP_URL:
            if (!starts_with(path, "/"))
                add_encoded(out, step->text);
            add_encoded(out, part(path, starts_with(path, "./") ? 2 : 0, path.length));
            break;
        case STEP_SPELLED:
            add_spelled(out, path, separator);
            break;
        case STEP_LEADING:
            add_colored(out, step->text, part(path, 0, leading), separator);
            break;
        case STEP_COLORED_NAME:
            add_colored(out, color_of(style->colors, name, class), part(path, leading, path.length), (string){"/", 1});
            break;
        case STEP_PATH:
            add_components(out, path, separator);
            break;
        case STEP_NAME:
            add(out, name);
            break;
        case STEP_PARENT:
            add_components(out, parent_of(path), separator);
            break;
        case STEP_PATH_STEM:
            add_components(out, path_stem(path, name, scratch), separator);
            break;
        case STEP_STEM:
            add(out, stem_of(name));
            break;
        }
    }
}

void format_names(const name_style *style, const char *paths, const uint8_t *classes, size_t count, buffer *out)
{
    buffer scratch = {0};
    for (size_t i = 0; i < count; i++) {
        string path = {paths, strlen(paths)};
        format_name(style, path, classes[i], &scratch, out);
        paths += path.length + 1;
    }
    out->failed |= scratch.failed;
    buffer_free(&scratch);
}
