#include "wildcard.h"

#include <fnmatch.h>
#include <langinfo.h>
#include <stdlib.h>
#include <string.h>

enum { NO, YES, ASK_LIBRARY };
enum { LONGEST_COMPILED = 255 }; /* bytes; a longer pattern is left to the library */

/* What the pattern has for one character. */
typedef struct {
    bool follows_star;
    uint8_t answers[256]; /* by byte */
} place;

struct wildcard {
    const char *pattern;
    int flags;
    locale_t locale;
    bool is_compiled, has_star;
    size_t count, head, tail; /* of places: all, those before the first star, and those after the last */
    place places[];
};

static bool library_matches(const wildcard *self, const char *pattern, const char *text)
{
    locale_t before = uselocale(self->locale);
    bool matches = !fnmatch(pattern, text, self->flags);
    uselocale(before);
    return matches;
}

/* The length of the bracket expression at `start`, or 0 if libraries differ on where it ends. */
static size_t bracket_length(const char *start)
{
    const char *at = start + 1 + (start[1] == '!');
    if (at[0] == '^' && at[1] == ']')
        return 0;
    for (at += *at == ']'; *at != ']'; at++) {
        size_t name = at[0] == '[' && at[1] == ':' ? strspn(at + 2, "abcdefghijklmnopqrstuvwx") : 0;
        if (name && at[-1] != '-' && at[name + 2] == ':' && at[name + 3] == ']')
            at += name + 3;
        else if (!*at || *at == '[' || *at == '\\' || *at & 0x80)
            return 0;
    }
    return (size_t)(at + 1 - start);
}

static void fill_place(const wildcard *self, place *into, const char *part, size_t length)
{
    if (*part != '[' && *part != '?' && !self->flags) {
        into->answers[(uint8_t)part[length - 1]] = YES;
        return;
    }
    char alone[LONGEST_COMPILED + 1] = {0};
    memcpy(alone, part, length);
    for (int byte = 1; byte < 128; byte++)
        into->answers[byte] = *part == '?' || library_matches(self, alone, (char[]){(char)byte, 0});
    memset(into->answers + 128, ASK_LIBRARY, 128);
}

static bool compile(wildcard *self)
{
    bool follows_star = false;
    size_t length;
    for (const char *at = self->pattern; *at; at += length) {
        length = *at == '[' ? bracket_length(at) : *at == '\\' ? 2 : 1;
        if (!length || !at[length - 1] || (self->flags && at[length - 1] & 0x80))
            return false;
        if (*at == '*') {
            self->has_star = follows_star = true;
            self->tail = 0;
            continue;
        }
        self->places[self->count].follows_star = follows_star;
        fill_place(self, &self->places[self->count++], at, length);
        ++*(self->has_star ? &self->tail : &self->head);
        follows_star = false;
    }
    return true;
}

wildcard *wildcard_new(const char *pattern, bool caseless, locale_t locale)
{
    /* In other character sets, an ASCII byte may be the second half of a character. */
    locale_t before = uselocale(locale);
    bool keeps_ascii = MB_CUR_MAX == 1 || !strcmp(nl_langinfo_l(CODESET, locale), "UTF-8");
    uselocale(before);
    size_t length = strlen(pattern), room = length <= LONGEST_COMPILED ? length : 0;
    wildcard *self = calloc(1, sizeof *self + room * sizeof(place) + length + 1);
    if (!self)
        return NULL;
    self->pattern = strcpy((char *)(self->places + room), pattern);
    self->flags = caseless ? FNM_CASEFOLD : 0;
    self->locale = locale;
    self->is_compiled = keeps_ascii && room == length && compile(self);
    return self;
}

/* Compares `count` places with as many bytes, going in one direction. */
static inline int compare(const place *from, const uint8_t *text, size_t count, int direction)
{
    for (int answer; count; count--, from += direction, text += direction)
        if ((answer = from->answers[*text]) != YES)
            return answer;
    return YES;
}

static inline int match_bytes(const wildcard *self, const uint8_t *text, size_t length)
{
    if (length < self->count)
        return NO;
    int answer = compare(self->places, text, self->head, 1);
    if (answer != YES || !self->has_star)
        return answer == YES ? length == self->count : answer;
    if (self->tail && (answer = compare(self->places + self->count - 1, text + length - 1, self->tail, -1)) != YES)
        return answer;
    /* Each run between two stars is taken where it first fits. */
    const uint8_t *at = text + self->head, *end = text + length - self->tail;
    const place *run = self->places + self->head, *last = self->places + self->count - self->tail;
    for (size_t size; run < last; run += size, at += size) {
        for (size = 1; run + size < last && !run[size].follows_star;)
            size++;
        for (answer = NO; at + size <= end && !(answer = compare(run, at, size, 1));)
            at++;
        if (answer != YES)
            return answer;
    }
    return YES;
}

bool wildcard_matches(const wildcard *self, const char *text, size_t length)
{
    int answer = self->is_compiled ? match_bytes(self, (const uint8_t *)text, length) : ASK_LIBRARY;
    return answer == ASK_LIBRARY ? library_matches(self, self->pattern, text) : answer;
}
