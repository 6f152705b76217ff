/* Matches a path against a list of globs. match/ignore.py compiles them; nothing here knows their syntax. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A step matches one byte of its set, any number of them, or any number of whole directories. The others stand
 * for the braces and commas round a choice of branches. */
enum { STEP_ONE, STEP_MANY, STEP_DIRECTORIES, STEP_OPEN, STEP_OR, STEP_CLOSE };
enum { MAX_GLOB_STEPS = 1 << 16 }; /* in one rule; match/ignore.py refuses more */

typedef struct {
    uint8_t kind;
    uint8_t bytes[32]; /* a bit for each byte that the step accepts */
} glob_step;

/* A rule ignores what it matches unless it KEEPS, and is matched against the name unless WHOLE_PATH. */
enum { RULE_KEEPS = 1, RULE_DIRECTORIES_ONLY = 2, RULE_FILES_ONLY = 4, RULE_WHOLE_PATH = 8 };

/* Matches `prefix`, then the steps, then `suffix`. */
typedef struct {
    unsigned flags;
    const char *prefix, *suffix;
    const glob_step *steps;
    size_t prefix_length, suffix_length, step_count;

    /* Zeroed, and then set by rules_prepare. */
    size_t head_count, tail_count; /* the steps at either end that take one byte each */
    size_t shortest;               /* no match has fewer bytes */
    bool takes_any_middle;         /* between the head and the tail */
} glob_rule;

enum { FILTERED_END = 3 }; /* bytes */

/* A prefilter for 64 rules. Indexed by the low five bits of a name's first byte, or of one of its last, it gives a
 * bit for each rule that could match that name. */
typedef struct {
    uint64_t by_first[32], by_end[FILTERED_END][32];
} rule_prefilter;

typedef struct {
    size_t count;
    glob_rule *rules;
    rule_prefilter *prefilters; /* zeroed, (count + 63) / 64 of them */
} rule_list;

/* Completes the rules, and fills in the prefilters. */
void rules_prepare(rule_list *list);

/* The last rule that matches, if any. The name is the last `name_length` bytes of the path. */
const glob_rule *rules_match(const rule_list *list, const char *path, size_t length, size_t name_length,
                             bool is_directory);
