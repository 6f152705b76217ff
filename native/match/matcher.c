#include "matcher.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pcre2.h"

struct matcher {
    pcre2_code *code;
    uint32_t groups;
    uint8_t terminator;
};

struct match_state {
    const matcher *pattern;
    pcre2_data *data;
    char failure[256];
};

matcher *matcher_new(const uint8_t *source, size_t length, uint8_t terminator, char error[256])
{
    const char *failure = pcre2_load();
    matcher *pattern = failure ? NULL : calloc(1, sizeof *pattern);
    if (!pattern) {
        snprintf(error, 256, "%s", failure ? failure : "out of memory");
        return NULL;
    }
    int code;
    size_t offset;
    pattern->terminator = terminator;
    pattern->code = pcre2.compile(source, length, 0x04080000 | 0x20000, &code, &offset, NULL);
    if (!pattern->code) {
        pcre2.get_error_message(code, error, 256);
        free(pattern);
        return NULL;
    }
    pcre2.jit_compile(pattern->code, PCRE2_JIT_COMPLETE);
    pcre2.pattern_info(pattern->code, PCRE2_INFO_CAPTURECOUNT, &pattern->groups);
    return pattern;
}

void matcher_free(matcher *pattern)
{
    pcre2.code_free(pattern->code);
    free(pattern);
}

size_t matcher_groups(const matcher *pattern)
{
    return pattern->groups;
}

match_state *match_state_new(const matcher *pattern)
{
    match_state *state = calloc(1, sizeof *state);
    if (state) {
        state->pattern = pattern;
        state->data = pcre2.match_data_create(pattern->groups + 1, NULL);
    }
    return state;
}

void match_state_free(match_state *state)
{
    if (state)
        pcre2.match_data_free(state->data);
    free(state);
}

match_result match_record(match_state *state, const uint8_t *text, size_t length, size_t from, span *record)
{
    while (from < length) {
        const uint8_t *stop = memchr(text + from, state->pattern->terminator, length - from);
        span found;
        *record = (span){from, stop ? (size_t)(stop - text) : length};
        match_result result = match_next(state, text + from, record->end - from, 0, &found);
        if (result != MATCH_NONE)
            return result;
        from = record->end + 1;
    }
    return MATCH_NONE;
}

match_result match_next(match_state *state, const uint8_t *subject, size_t length, size_t from, span *found)
{
    if (from > length)
        return MATCH_NONE;
    int code = pcre2.match(state->pattern->code, subject, length, from, 0, state->data, NULL);
    if (code == PCRE2_ERROR_NOMATCH)
        return MATCH_NONE;
    if (code < 0) {
        pcre2.get_error_message(code, state->failure, sizeof state->failure);
        return MATCH_GAVE_UP;
    }
    match_group(state, 0, found);
    return MATCH_FOUND;
}

bool match_group(const match_state *state, size_t group, span *found)
{
    const size_t *offsets = pcre2.get_ovector_pointer(state->data);
    if (group > state->pattern->groups || offsets[2 * group] == PCRE2_UNSET)
        return false;
    *found = (span){offsets[2 * group], offsets[2 * group + 1]};
    return true;
}

const char *match_failure(const match_state *state)
{
    return state->failure;
}
