/* Takes text through the stages of a matcher, cheapest first. */
#include <stdio.h>

#include "cancel.h"
#include "dfa.h"
#include "stages.h"

_Thread_local const uint8_t *cancel_flag;

struct match_state {
    const matcher *pattern;
    nfa_run *run;
    dfa automaton;
    backtracker_state pcre2;
    const uint8_t *subject; /* of the last match, whose groups are found only when asked for */
    size_t length;
    span last;
    char failure[MESSAGE_SIZE];
};

void matcher_clear(matcher *self)
{
    free(self->letters.word.at);
    literals_free(&self->strings);
    nfa_free(&self->program);
    backtracker_free(&self->pcre2);
}

match_state *match_state_new(const matcher *pattern)
{
    match_state *state = calloc(1, sizeof *state);
    if (!state)
        return NULL;
    state->pattern = pattern;
    if (!pattern->program.size)
        return state;
    state->automaton.run = state->run = malloc(sizeof *state->run);
    if (state->run && nfa_run_start(state->run, &pattern->program, &pattern->letters))
        return state;
    match_state_free(state);
    return NULL;
}

void match_state_free(match_state *state)
{
    if (!state)
        return;
    if (state->run)
        nfa_run_free(state->run);
    free(state->run);
    dfa_free(&state->automaton);
    backtracker_state_free(&state->pcre2);
    free(state);
}

static match_result give_up(match_state *state)
{
    snprintf(state->failure, sizeof state->failure, is_cancelled() ? CANCELLED : "out of memory");
    return MATCH_GAVE_UP;
}

/* The length less a last carriage return, if the pattern leaves that out. */
static size_t searched_length(const matcher *pattern, const uint8_t *subject, size_t length)
{
    return length - (pattern->crlf && length && subject[length - 1] == '\r');
}

/* Decides whether one record matches, given the DFA's verdict on it. */
static match_result confirm(match_state *state, const uint8_t *record, size_t length, dfa_result verdict)
{
    const matcher *pattern = state->pattern;
    span found;
    if (verdict == DFA_GAVE_UP)
        return give_up(state);
    /* The NFA stands in for the DFA, so it too sees a carriage return that ends the record. */
    if (verdict == DFA_NONE)
        return MATCH_NONE;
    if (verdict == DFA_NEEDS_NFA && !nfa_search(state->run, record, length, 0, 0, &found))
        return is_cancelled() ? give_up(state) : MATCH_NONE;
    if (!pattern->pcre2.code)
        return MATCH_FOUND;
    length = searched_length(pattern, record, length);
    return backtracker_search(&pattern->pcre2, &state->pcre2, record, length, 0, state->failure);
}

match_result match_record(match_state *state, const uint8_t *text, size_t length, size_t from, span *record)
{
    const matcher *pattern = state->pattern;
    bool by_record = pattern->letters.edge < 0; /* a multiline matcher would not stop at a terminator */
    for (; from < length; from = record->end + 1) {
        span hit = {from, from};
        dfa_result verdict = DFA_MATCH;
        bool scanned = !by_record && !pattern->strings.bytes && state->run;
        if (scanned) {
            size_t end = length - (text[length - 1] == pattern->terminator);
            verdict = dfa_scan(&state->automaton, text, end, from, &hit);
            if (verdict == DFA_NONE)
                break;
        } else if (!by_record && pattern->strings.bytes &&
                   !literals_find(&pattern->strings, &pattern->letters, text, length, from, &hit))
            break;

        size_t inside = scanned ? hit.end : hit.start;
        const uint8_t *before = memrchr(text + from, pattern->terminator, inside - from);
        const uint8_t *after = memchr(text + inside, pattern->terminator, length - inside);
        *record = (span){before ? (size_t)(before + 1 - text) : from, after ? (size_t)(after - text) : length};
        const uint8_t *start = text + record->start;
        size_t size = record->end - record->start;
        if (!scanned && state->run)
            verdict = dfa_scan(&state->automaton, start, size, 0, &hit);
        match_result result =
            by_record ? match_next(state, start, size, 0, &hit) : confirm(state, start, size, verdict);
        if (result != MATCH_NONE)
            return result;
    }
    return MATCH_NONE;
}

match_result match_next(match_state *state, const uint8_t *subject, size_t length, size_t from, span *found)
{
    const matcher *pattern = state->pattern;
    state->subject = subject;
    state->length = length = searched_length(pattern, subject, length);
    if (is_cancelled()) /* also reports a match_group that was cut short */
        return give_up(state);
    if (from > length)
        return MATCH_NONE;
    /* Skip the literal prefilter for a single record: it has passed already, and a look-behind's literal may lie
     * before `from`. */
    bool only_literals = !state->run && !pattern->pcre2.code;
    if (pattern->strings.bytes && (only_literals || pattern->letters.edge < 0) &&
        !literals_find(&pattern->strings, &pattern->letters, subject, length, from, &state->last))
        return MATCH_NONE;
    span where = {from, from};
    dfa_result verdict = state->run ? dfa_scan(&state->automaton, subject, length, from, &where) : DFA_MATCH;
    if (verdict == DFA_NONE || verdict == DFA_GAVE_UP)
        return verdict == DFA_NONE ? MATCH_NONE : give_up(state);
    if (pattern->pcre2.code) {
        match_result result =
            backtracker_search(&pattern->pcre2, &state->pcre2, subject, length, where.start, state->failure);
        if (result != MATCH_FOUND)
            return result;
        backtracker_group(&pattern->pcre2, &state->pcre2, 0, &state->last);
    } else if (state->run && !nfa_search(state->run, subject, length, where.start, 0, &state->last))
        return is_cancelled() ? give_up(state) : MATCH_NONE;
    *found = state->last;
    return MATCH_FOUND;
}

bool match_group(const match_state *state, size_t group, span *found)
{
    if (state->pattern->pcre2.code)
        return backtracker_group(&state->pattern->pcre2, &state->pcre2, group, found);
    span where = group ? (span){UNSET, UNSET} : state->last;
    if (group && state->run)
        nfa_search(state->run, state->subject, state->length, state->last.start, group, &where);
    if (where.end != UNSET)
        *found = where;
    return where.end != UNSET;
}

const char *match_failure(const match_state *state)
{
    return state->failure;
}
