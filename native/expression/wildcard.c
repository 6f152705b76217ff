#include "wildcard.h"

#include <ctype.h>
#include <langinfo.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

enum { NO, YES, DECODE /* it depends on a character beyond ASCII */ };
enum { LONGEST_CLASS = 15 };

/* What the pattern has for one character of the text. */
typedef struct {
    uint8_t answers[256]; /* by byte */
    const wchar_t *source;
    bool follows_star;
    uint8_t only_byte; /* if not 0, it accepts no other */
} place;

struct wildcard {
    size_t count, head, tail; /* of places: all, those before the first star, and those after the last */
    bool has_star, caseless, is_multibyte;
    bool has_tables; /* false where an ASCII byte may be the second half of a character */
    bool is_void;    /* it is not valid text, and so matches nothing */
    locale_t locale;
    wchar_t *codes; /* the pattern's characters, or its bytes in a locale of single bytes */
    place *places;
    uint64_t signature;
};

static wchar_t folded(const wildcard *self, wchar_t code)
{
    if (!self->caseless)
        return code;
    return self->is_multibyte ? (wchar_t)towlower_l((wint_t)code, self->locale) : tolower_l((int)code, self->locale);
}

/* The length of a class such as [:alpha:] at `at`, or 0. Its type is 0 if the locale has none of that name. */
static size_t read_class(const wildcard *self, const wchar_t *at, wctype_t *type)
{
    char name[LONGEST_CLASS + 1] = {0};
    size_t length = 0;
    if (at[0] != '[' || at[1] != ':')
        return 0;
    for (at += 2; at[length] >= 'a' && at[length] < 'z'; length++)
        name[length < LONGEST_CLASS ? length : 0] = length < LONGEST_CLASS ? (char)at[length] : '?';
    *type = wctype_l(name, self->locale);
    return at[length] == ':' && at[length + 1] == ']' ? length + 4 : 0;
}

/* Reads the bracket expression at `at`, and tells whether it holds `code`. Gives its end, or NULL if it has none. */
static const wchar_t *read_bracket(const wildcard *self, const wchar_t *at, wchar_t code, bool *holds)
{
    bool is_negated = at[1] == '!' || at[1] == '^', is_listed = false, is_wrong = false;
    wchar_t lower = folded(self, code);
    at += 1 + is_negated;
    do {
        wctype_t type;
        size_t length = read_class(self, at, &type);
        if (length) {
            is_wrong |= !type && !is_listed;
            is_listed |= type && iswctype_l(self->is_multibyte ? (wint_t)code : btowc((int)code), type, self->locale);
            at += length;
            continue;
        }
        at += *at == '\\';
        if (!*at)
            return NULL;
        wchar_t first = *at++, last = first;
        if (at[0] == '-' && at[1] && at[1] != ']') {
            at += 1 + (at[1] == '\\');
            if (!(last = *at++))
                return NULL;
        }
        is_listed |= folded(self, first) <= lower && lower <= folded(self, last);
    } while (*at != ']');
    *holds = is_listed != is_negated && !is_wrong;
    return at + 1;
}

/* Reads what the pattern has for one character, and tells whether it accepts `code`. Gives its end. */
static const wchar_t *read_place(const wildcard *self, const wchar_t *at, wchar_t code, bool *accepts)
{
    const wchar_t *end = *at == '[' ? read_bracket(self, at, code, accepts) : NULL;
    if (end)
        return end;
    bool is_escaped = *at == '\\';
    *accepts = *at == '?' || (at[is_escaped] && folded(self, at[is_escaped]) == folded(self, code));
    return at + 1 + (is_escaped && at[1]);
}

/* Takes one character from the text. False if it is not valid. */
static bool decode(const wildcard *self, const char **at, const char *end, wchar_t *code)
{
    size_t length = 1;
    *code = (uint8_t)**at;
    if (self->is_multibyte && *code >= 0x80)
        length = mbrtowc(code, *at, (size_t)(end - *at), &(mbstate_t){0});
    if (length >= (size_t)-2)
        return false;
    *at += length;
    return true;
}

static inline uint64_t pair_bit(uint8_t first, uint8_t second)
{
    return 1ull << (((first | 0x20) * 11 + (second | 0x20)) & 63);
}

static void compile(wildcard *self)
{
    bool follows_star = false, accepts;
    wchar_t previous = 0;
    for (const wchar_t *at = self->codes; *at;) {
        bool is_plain = *at < 0x80 && !wcschr(L"*?[\\", *at);
        self->signature |= is_plain && previous ? pair_bit((uint8_t)previous, (uint8_t)*at) : 0;
        previous = is_plain ? *at : 0;
        if (*at == '*') {
            self->has_star = follows_star = true;
            self->tail = 0;
            at++;
            continue;
        }
        place *it = &self->places[self->count++];
        *it = (place){.source = at, .follows_star = follows_star};
        if (is_plain && !self->caseless) {
            it->answers[it->only_byte = (uint8_t)*at++] = YES;
        } else {
            for (wchar_t code = 1; code < 0x80; code++) {
                at = read_place(self, it->source, code, &accepts);
                it->answers[code] = accepts;
            }
            memset(it->answers + 0x80, DECODE, 0x80);
        }
        ++*(self->has_star ? &self->tail : &self->head);
        follows_star = false;
    }
}

wildcard *wildcard_new(const char *pattern, bool caseless, locale_t locale)
{
    const char *end = pattern + strlen(pattern);
    wildcard *self = calloc(1, sizeof *self);
    if (!self || !(self->codes = calloc((size_t)(end - pattern) + 1, sizeof *self->codes)) ||
        !(self->places = malloc(((size_t)(end - pattern) + 1) * sizeof *self->places))) {
        wildcard_free(self);
        return NULL;
    }
    locale_t before = uselocale(self->locale = locale);
    self->caseless = caseless;
    self->is_multibyte = MB_CUR_MAX > 1;
    self->has_tables = !self->is_multibyte || !strcmp(nl_langinfo_l(CODESET, locale), "UTF-8");
    for (wchar_t *code = self->codes; pattern < end && !self->is_void; code++)
        self->is_void = !decode(self, &pattern, end, code);
    compile(self);
    self->has_tables &= !self->is_void;
    uselocale(before);
    return self;
}

void wildcard_free(wildcard *self)
{
    if (self) {
        free(self->codes);
        free(self->places);
    }
    free(self);
}

uint64_t wildcard_signature(const wildcard *self)
{
    return self->signature;
}

uint64_t text_signature(const char *text, size_t length)
{
    uint64_t bits = 0;
    uint8_t all_bits = (uint8_t)text[0];
    for (size_t i = 1; i < length; i++) {
        bits |= pair_bit((uint8_t)text[i - 1], (uint8_t)text[i]);
        all_bits |= (uint8_t)text[i];
    }
    return all_bits & 0x80 ? UINT64_MAX : bits; /* some other letters have a case in ASCII */
}

/* A failure goes back only to the last star, which then takes one more character. */
static bool match_characters(const wildcard *self, const char *text, const char *end)
{
    wchar_t code;
    for (const char *at = text; at < end;)
        if (!decode(self, &at, end, &code))
            return false;
    const char *resume = NULL;
    size_t number = 0, after_star = 0;
    bool ends_with_star = self->has_star && !self->tail;
    while (text < end && !(number == self->count && ends_with_star)) {
        const place *it = number < self->count ? &self->places[number] : NULL;
        if (it && it->follows_star)
            resume = text, after_star = number;
        bool accepts = false;
        decode(self, &text, end, &code);
        if (it)
            read_place(self, it->source, code, &accepts);
        if (accepts) {
            number++;
        } else if (resume) {
            decode(self, &resume, end, &code);
            text = resume, number = after_star;
        } else {
            return false;
        }
    }
    return number == self->count;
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
        for (answer = NO; at + size <= end; at++) {
            if (run->only_byte && !(at = memchr(at, run->only_byte, (size_t)(end - at) - size + 1)))
                return NO;
            if (run->answers[*at] && (answer = compare(run, at, size, 1)))
                break;
        }
        if (answer != YES)
            return answer;
    }
    uint8_t all_bits = 0; /* what a star has taken may not be valid */
    for (size_t i = 0; self->is_multibyte && i < length; i++)
        all_bits |= text[i];
    return all_bits & 0x80 ? DECODE : YES;
}

bool wildcard_matches(const wildcard *self, const char *text, size_t length)
{
    int answer = self->has_tables ? match_bytes(self, (const uint8_t *)text, length) : DECODE;
    if (answer != DECODE || self->is_void)
        return answer == YES;
    locale_t before = uselocale(self->locale);
    bool matches = match_characters(self, text, text + length);
    uselocale(before);
    return matches;
}
