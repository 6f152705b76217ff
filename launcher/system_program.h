/* Hands a command of the `grep` or `find` shim to the system's own program, where deja could only be slower.
 *
 * Scripts run these by the hundred on small inputs, and starting Python to decide would take 20 times as long as the
 * command. The words are not parsed: either program gives the right answer, so a wrong guess only costs time. The
 * choice never depends on the pool or the server. What entry.c calls is in this header, and uses no C library. */
#pragma once

#include <stdbool.h>

#include "bare.h"

static inline bool starts_with(const char *word, const char *start)
{
    for (; *start; start++)
        if (*word++ != *start)
            return false;
    return true;
}

/* Each word of the list ends in a NUL. An array of pointers might need relocating, which the C library does. */
static inline bool is_among(const char *word, const char *list)
{
    for (; *list; list += length_of(list) + 1)
        if (starts_with(word, list) && !word[length_of(list)])
            return true;
    return false;
}

static inline bool asks_for_deja(const char *word)
{
    return is_among(word, "--version\0--help\0--explain\0--no-cache\0") ||
           starts_with(word, "--cache-dir") || starts_with(word, "--generate");
}

/* -r, -R and -d, in a group or as long flags. */
static inline bool may_make_grep_recurse(const char *word)
{
    if (starts_with(word, "--"))
        return starts_with(word, "--rec") || starts_with(word, "--der") || starts_with(word, "--di");
    for (const char *letter = word; *word == '-' && *letter; letter++)
        if (*letter == 'r' || *letter == 'R' || *letter == 'd')
            return true;
    return false;
}

/* These make find walk the live file system, so that nothing remembered is of use. */
static inline bool makes_find_act(const char *word)
{
    return is_among(word, "-exec\0-execdir\0-ok\0-okdir\0-delete\0");
}

static inline bool any_word(char **argv, bool (*test)(const char *))
{
    while (*++argv)
        if (test(*argv))
            return true;
    return false;
}

#define IS_CALLED(argv, name) is_among(last_part((argv)[0]), name "\0")

/* Whether the words leave open that this command goes to the system's program. */
static inline bool may_suit_system_program(char **argv)
{
    return (IS_CALLED(argv, "grep") ? !any_word(argv, may_make_grep_recurse)
                                    : IS_CALLED(argv, "find") && any_word(argv, makes_find_act)) &&
           !any_word(argv, asks_for_deja);
}

/* Become the system's grep or find, if this command is better run by that. Returns otherwise. */
void try_system_program(char **argv);
