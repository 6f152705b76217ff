/* fnmatch(3) without flags but for case, in a given locale, and many times as fast on ASCII.
 *
 * What a bracket or a letter of either case accepts depends on the locale. So the library is asked once about each
 * ASCII character, and again about any text in which such a place meets another byte. */
#pragma once

#include <locale.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct wildcard wildcard;

wildcard *wildcard_new(const char *pattern, bool caseless, locale_t locale); /* NULL if memory ran out; use free */
bool wildcard_matches(const wildcard *self, const char *text, size_t length); /* a NUL follows the text */
