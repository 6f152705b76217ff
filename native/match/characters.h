/* UTF-8, sets of characters, and what lies on either side of a position. */
#pragma once

#include <sys/param.h>

#include "matcher.h"

/* A list of integers from Python. As a set, it holds in order the first member of each range and the first
 * code past it. */
typedef struct {
    int64_t *at;
    size_t count;
} numbers;

static inline bool set_holds(numbers set, int64_t code)
{
    size_t low = 0, high = set.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (set.at[middle] <= code)
            low = middle + 1;
        else
            high = middle;
    }
    return low % 2;
}

#define NOT_A_CHARACTER 0x110000

typedef struct {
    uint32_t code, width; /* a byte that starts no character gives NOT_A_CHARACTER and a width of 1 */
} character;

/* Decodes the UTF-8 character that starts at `at`. */
static inline character decode(const uint8_t *text, size_t length, size_t at)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const character invalid = {NOT_A_CHARACTER, 1};
    uint32_t lead = text[at];
    if (lead < 0x80)
        return (character){lead, 1};
    if (lead - 0xe1 < 0xed - 0xe1 && length - at >= 3) { /* the scripts of Asia, which need no further test */
        uint32_t second = text[at + 1] ^ 0x80u, third = text[at + 2] ^ 0x80u;
        return (second | third) >> 6 ? invalid : (character){(lead & 0xf) << 12 | second << 6 | third, 3};
    }
    uint32_t width = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4, code = lead & (0x7f >> width);
    if (lead < 0xc2 || lead > 0xf4 || length - at < width)
        return invalid;
    for (size_t i = 1; i < width; i++) {
        if ((text[at + i] & 0xc0) != 0x80)
            return invalid;
        code = code << 6 | (text[at + i] & 0x3f);
    }
    return code < least[width] || code > 0x10ffff || code >> 11 == 0xd800 >> 11 ? invalid : (character){code, width};
}

static inline bool are_all_ascii(const uint8_t *bytes, size_t count)
{
    uint8_t seen = 0;
    for (size_t at = 0; at < count; at++)
        seen |= bytes[at];
    return seen < 0x80;
}

/* These two decode a character of one or two bytes without a branch. `second` is the next byte less 0x80. */
static inline bool is_short(uint32_t lead, uint32_t second)
{
    return !(((lead - 0xc2 >= 0xe0 - 0xc2) | second >> 6) & -(lead >> 7));
}

static inline uint32_t short_code(uint32_t lead, uint32_t second)
{
    return lead ^ ((lead ^ ((lead & 0x1f) << 6 | second)) & -(lead >> 7));
}

/* Decodes the character that ends at `at`, which is not 0. */
static inline character decode_before(const uint8_t *text, size_t at)
{
    size_t start = at - 1;
    while (start > 0 && at - start < 4 && (text[start] & 0xc0) == 0x80)
        start--;
    character found = decode(text, at, start);
    return start + found.width == at ? found : (character){NOT_A_CHARACTER, 1};
}

/* What lies on one side of a position. An assertion is a mask with a bit for each pair of sides that it allows. */
typedef enum {
    SIDE_EDGE, /* either end of the subject or of a record */
    SIDE_LINE_FEED,
    SIDE_CARRIAGE_RETURN,
    SIDE_ASCII_WORD,
    SIDE_WIDE_WORD, /* a word character beyond ASCII */
    SIDE_OTHER,
    SIDE_INVALID, /* a byte that is no part of a character */
    SIDE_COUNT
} side;

enum { ANYWHERE = -1 }; /* the assertion that always holds */

typedef struct {
    int edge;     /* the byte that ends a record, or -1 if matches may cross it */
    numbers word; /* the set of \w; empty if no assertion looks past ASCII */
    int is_posix; /* the longest match wins, and no assertion holds inside a character */
} alphabet;

static inline side side_of(const alphabet *letters, uint32_t code)
{
    if ((int)code == letters->edge)
        return SIDE_EDGE;
    if (code >= 0x80 && letters->word.count)
        return code == NOT_A_CHARACTER ? SIDE_INVALID : set_holds(letters->word, code) ? SIDE_WIDE_WORD : SIDE_OTHER;
    if ((code | 0x20) - 'a' < 26 || code - '0' < 10 || code == '_')
        return SIDE_ASCII_WORD;
    return code == '\n' ? SIDE_LINE_FEED : code == '\r' ? SIDE_CARRIAGE_RETURN : SIDE_OTHER;
}

static inline side side_before(const alphabet *letters, const uint8_t *text, size_t at)
{
    if (at == 0 || text[at - 1] < 0x80)
        return at ? side_of(letters, text[at - 1]) : SIDE_EDGE;
    if (letters->is_posix)
        return side_of(letters, decode_before(text, at).code);
    /* As in ripgrep, stray continuation bytes count as part of the character before them. */
    size_t start = at - 1;
    while (start > 0 && at - start < 4 && (text[start] & 0xc0) == 0x80 && text[start - 1] != letters->edge)
        start--;
    side found = side_of(letters, decode(text, at, start).code);
    return found == SIDE_ASCII_WORD ? SIDE_WIDE_WORD : found < SIDE_ASCII_WORD ? SIDE_OTHER : found;
}

static inline int64_t assertion_bit(side before, side after)
{
    return (int64_t)1 << (before * SIDE_COUNT + after);
}

static inline bool is_inside_character(const uint8_t *text, size_t length, size_t at)
{
    size_t start = at;
    while (start > 0 && start < length && at - start < 3 && (text[start] & 0xc0) == 0x80)
        start--;
    return start < at && start + decode(text, length, start).width > at;
}

/* The bit that an assertion must have to hold at `at`. */
static inline int64_t assertion_bit_at(const alphabet *letters, const uint8_t *text, size_t length, size_t at)
{
    side after = at == length ? SIDE_EDGE : side_of(letters, decode(text, length, at).code);
    if (after == SIDE_INVALID && letters->is_posix && is_inside_character(text, length, at))
        return 0;
    return assertion_bit(side_before(letters, text, at), after);
}
