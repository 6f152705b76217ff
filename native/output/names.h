/* Prints the results of find. src/dejafind/output/ compiles a style into steps, and these loops run them. */
#pragma once

#include "buffer.h"

typedef struct {
    const char *data;
    size_t length;
} string;

/* An entry's class is its d_type and those of these traits that it has. */
enum {
    CLASS_KIND = 15,
    FILE_SETUID = 16,
    FILE_SETGID = 32,
    FILE_EXECUTABLE = 64,
    FILE_LINKED = 128, /* it has another hard link */
    DIRECTORY_OTHER_WRITABLE = 16,
    DIRECTORY_STICKY = 32,
    LINK_BROKEN = 16,
    CLASS_COUNT = 256,
};

/* classes.c. `classes` holds the d_type of each of `count` NUL-ended paths. Those whose bit is set in `kinds` are
 * statted, and gain their traits. */
void add_traits(int cwd, const char *paths, uint8_t *classes, size_t count, unsigned kinds, size_t threads);

/* What a step prints. */
typedef enum {
    STEP_TEXT,         /* its text */
    STEP_IF_DIRECTORY, /* its text, for a directory */
    STEP_URL,          /* the absolute path, percent-encoded; its text is the current directory, with a final slash */
    STEP_SPELLED,      /* the path, with the separator for each slash */
    STEP_LEADING,      /* the same up to the name; its text is the colour */
    STEP_COLORED_NAME,
    /* The marks {}, {/}, {//}, {.} and {/.} of a template. */
    STEP_PATH,
    STEP_NAME,
    STEP_PARENT,
    STEP_PATH_STEM,
    STEP_STEM,
} step_kind;

typedef struct {
    step_kind kind;
    string text;
} name_step;

typedef struct name_ending {
    string text, color; /* `text` is not empty */
    int ignores_case;   /* of ASCII letters; `text` is then in lower case */
    const struct name_ending *next;
} name_ending;

/* A colour is the escape that starts it, or empty. */
typedef struct {
    string by_class[CLASS_COUNT];    /* without data where the ending decides */
    const name_ending *endings[256]; /* by their last byte, in lower case; the first of a list that matches counts */
    string unmatched;
} name_colors;

typedef struct {
    const name_step *steps;
    size_t step_count;
    string separator;
    const name_colors *colors;
} name_style;

/* names.c */
void add_ending(name_colors *colors, name_ending *ending); /* it outweighs those added before */
void format_names(const name_style *style, const char *paths, const uint8_t *classes, size_t count, buffer *out);
