/* The patterns of find's -name, in a given locale.
 *
 * It does not call fnmatch(3), which is slow, and on which C libraries differ: some let "??" match one character of
 * two bytes. As in the fnmatch that comes with GNU find, a range goes by code points, and text that is not valid in
 * the locale matches nothing. ASCII is matched by tables, and any other text a character at a time. */
#pragma once

#include <locale.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct wildcard wildcard;

wildcard *wildcard_new(const char *pattern, bool caseless, locale_t locale); /* NULL if memory ran out */
void wildcard_free(wildcard *self);
bool wildcard_matches(const wildcard *self, const char *text, size_t length);

/* A signature has a bit for each pair of neighbouring bytes, in either case. That of a text that matches has all
 * the bits of the pattern's. */
uint64_t wildcard_signature(const wildcard *self);
uint64_t text_signature(const char *text, size_t length);
