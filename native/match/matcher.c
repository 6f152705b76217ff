/* Takes text through the stages of a matcher, cheapest first. */
#include <stdio.h>

#include "cancel.h"
#include "dense_count.h"
#include "dfa_span.h"
#include "find_byte.h"
#include "greedy.h"
#include "groups.h"
#include "prefilters.h"

#define SHORTEST_PREFILTERED 32 /* bytes of a selected record; the DFA alone is quicker on fewer */
#define FIRST_START_REST 16     /* searches that go without try_first_start after it has failed */
#define NEAR_RECORD 256         /* bytes; a match after fewer than these that do not match counts towards `density` */
#define MOST_DENSITY 8

_Thread_local const uint8_t *cancel_flag;

/* A text, and where the last result in it ended. */
typedef struct {
    const uint8_t *text;
    size_t length, resume;
} bookmark;

struct match_state {
    const matcher *pattern;
    nfa_run run;
    prefiltered_scan scan;
    span_finder spans, longest; /* for POSIX, the first finds only where a match starts */
    backreference_state references;
    group_finder groups;
    greedy_finder greedy_records, greedy_groups;
    int density; /* above 0 while most records match */
    backtracker_state pcre2;
    bookmark records, subject;
    span last; /* the last match in `subject`, whose groups are found only when asked for */
    size_t first_start_rest;
    bool sought_groups;
    const span *last_groups;
    char failure[MESSAGE_SIZE];
};

bool matcher_prepare(matcher *self)
{
    const nfa *program = &self->program;
    bool *crosses = self->before_literal.crosses;
    for (size_t set = 0; set + 1 < program->starts.count; set++)
        for (size_t byte = 0; byte < 0x80; byte++)
            crosses[byte] |= program->members[set][byte];
    memset(crosses + 0x80, program->reads != 0, 0x80);
    if (self->pcre2.code) { /* the literal may be that of a look-ahead */
        memset(crosses, true, sizeof self->before_literal.crosses);
        self->before_literal.longest = SIZE_MAX;
    }
    if (!self->strings.bytes)
        self->strings.only_byte = -1;
    if (self->letters.edge >= 0)
        crosses[self->letters.edge] = false;
    return (self->spares = calloc(SPARE_STATES, sizeof *self->spares));
}

static void destroy_state(match_state *state)
{
    nfa_run_free(&state->run);
    prefiltered_scan_free(&state->scan);
    span_finder_free(&state->spans);
    span_finder_free(&state->longest);
    backreference_state_free(&state->references);
    group_finder_free(&state->groups);
    greedy_finder_free(&state->greedy_records);
    greedy_finder_free(&state->greedy_groups);
    backtracker_state_free(&state->pcre2);
    free(state);
}

void matcher_clear(matcher *self)
{
    for (size_t i = 0; self->spares && i < SPARE_STATES; i++)
        if (self->spares[i])
            destroy_state(self->spares[i]);
    free(self->spares);
    free(self->letters.word.at);
    literals_free(&self->strings);
    streams_free(&self->streams);
    nfa_free(&self->program);
    backtracker_free(&self->pcre2);
    backreferences_free(&self->references);
}

match_state *match_state_new(const matcher *pattern)
{
    match_state *state;
    for (match_state **spare = pattern->spares; spare < pattern->spares + SPARE_STATES; spare++)
        if (__atomic_load_n(spare, __ATOMIC_RELAXED) && (state = __atomic_exchange_n(spare, NULL, __ATOMIC_ACQUIRE)))
            return state;
    if (!(state = calloc(1, sizeof *state)))
        return NULL;
    state->pattern = state->scan.pattern = pattern;
    state->greedy_groups.finds_groups = true;
    state->scan.probes = pattern->strings.first_probes;
    state->scan.automaton = (dfa){.run = &state->run, .kind = DFA_EARLIEST};
    state->spans.forward = (dfa){.run = &state->run, .kind = DFA_PREFERRED};
    state->longest.forward = (dfa){.run = &state->run, .kind = DFA_LONGEST};
    if (!pattern->program.size || nfa_run_start(&state->run, &pattern->program, &pattern->letters))
        return state;
    destroy_state(state);
    return NULL;
}

void match_state_free(match_state *state)
{
    if (!state)
        return;
    match_state **spares = state->pattern->spares;
    state->records.text = state->subject.text = NULL;
    for (size_t i = 0; state && i < SPARE_STATES; i++)
        state = __atomic_exchange_n(&spares[i], state, __ATOMIC_ACQ_REL);
    if (state)
        destroy_state(state);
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

/* Whether a search goes on past the last result. Then moves the bookmark to this text. */
static bool resumes(bookmark *last, const uint8_t *text, size_t length, size_t from)
{
    bool same = from && last->text == text && last->length == length && last->resume <= from;
    *last = (bookmark){text, length, UNSET};
    return same;
}

static bool find_literal(match_state *state, const uint8_t *text, size_t length, size_t from, span *found)
{
    const matcher *pattern = state->pattern;
    return literals_find(&pattern->strings, &state->scan.probes, &pattern->letters, text, length, from, found);
}

static match_result search_backreferences(match_state *state, const uint8_t *text, size_t length, size_t from,
                                          span *found)
{
    const matcher *pattern = state->pattern;
    match_result result =
        backreferences_search(&pattern->references, &state->references, &pattern->letters, text, length, from, found);
    return result == MATCH_GAVE_UP ? give_up(state) : result;
}

/* Decides whether one record matches, given that the DFA has not ruled it out. */
static match_result confirm(match_state *state, const uint8_t *record, size_t length, dfa_result verdict)
{
    const matcher *pattern = state->pattern;
    span found;
    /* The NFA stands in for the DFA, so it too sees a carriage return that ends the record. */
    if (verdict == DFA_NEEDS_NFA && !nfa_search(&state->run, record, length, 0, 0, &found))
        return is_cancelled() ? give_up(state) : MATCH_NONE;
    if (pattern->references.program.size)
        return search_backreferences(state, record, length, 0, NULL);
    if (!pattern->pcre2.code)
        return MATCH_FOUND;
    length = searched_length(pattern, record, length);
    return backtracker_search(&pattern->pcre2, &state->pcre2, record, length, 0, state->failure);
}

/* The greedy search, if the program alone decides, and by the order of its branches. */
static greedy_result try_greedy(const matcher *pattern, greedy_finder *finder, const uint8_t *subject, size_t length,
                                size_t from)
{
    if (!pattern->program.size || pattern->pcre2.code || pattern->references.program.size || pattern->letters.is_posix)
        return GREEDY_UNDECIDED;
    return greedy_search(finder, &pattern->program, &pattern->letters, subject, length, from);
}

/* Tries one record after another while most match, since the prefilters then rule nothing out. Moves `from` past
 * those that do not. */
static bool try_next_records(match_state *state, const uint8_t *text, size_t length, size_t *from, span *record)
{
    for (; state->density > 0 && *from < length; *from = record->end + 1, state->density -= 2) {
        const uint8_t *end = memchr(text + *from, state->pattern->terminator, MIN(length - *from, GREEDY_LONGEST + 1));
        *record = (span){*from, end ? (size_t)(end - text) : length};
        greedy_result result = try_greedy(state->pattern, &state->greedy_records, text + *from, record->end - *from, 0);
        if (result == GREEDY_UNDECIDED)
            state->density = -4 * MOST_DENSITY;
        if (result != GREEDY_NONE)
            return result == GREEDY_MATCH;
    }
    return false;
}

match_result match_record(match_state *state, const uint8_t *text, size_t length, size_t from, span *record)
{
    const matcher *pattern = state->pattern;
    bool by_record = pattern->letters.edge < 0; /* a multiline matcher would not stop at a terminator */
    bool same_text = resumes(&state->records, text, length, from);
    if (!by_record && state->density > 0 && try_next_records(state, text, length, &from, record)) {
        state->density += state->density < MOST_DENSITY;
        state->records.resume = same_text ? record->end : UNSET; /* the prefilters may know of another text */
        return MATCH_FOUND;
    }
    for (; from < length; from = record->end + 1, same_text = true) {
        span hit = {from, from};
        size_t inside = from;
        dfa_result verdict = DFA_MATCH;
        if (!by_record && pattern->program.size) {
            size_t end = length - (text[length - 1] == pattern->terminator);
            verdict = prefiltered_find(&state->scan, text, end, from, true, same_text, &hit);
            if (verdict == DFA_NONE || verdict == DFA_GAVE_UP)
                return verdict == DFA_NONE ? MATCH_NONE : give_up(state);
            inside = hit.end;
        } else if (!by_record && pattern->strings.bytes) {
            if (!find_literal(state, text, length, from, &hit))
                break;
            inside = hit.start;
        }

        const uint8_t *before = memrchr(text + from, pattern->terminator, inside - from);
        const uint8_t *after = find_byte(text + inside, pattern->terminator, length - inside);
        *record = (span){before ? (size_t)(before + 1 - text) : from, after ? (size_t)(after - text) : length};
        const uint8_t *start = text + record->start;
        size_t size = record->end - record->start;
        match_result result =
            by_record ? match_next(state, start, size, 0, &hit) : confirm(state, start, size, verdict);
        state->density += record->start - from < NEAR_RECORD && state->density < MOST_DENSITY;
        if (result != MATCH_NONE)
            return state->records.resume = record->end, result;
    }
    return MATCH_NONE;
}

match_result match_count_records(match_state *state, const uint8_t *text, size_t length, size_t from, int64_t *count)
{
    const matcher *pattern = state->pattern;
    bool is_plain = !pattern->program.size && !pattern->pcre2.code && can_count_densely(&pattern->strings);
    for (span record; from < length; from = record.end + 1, ++*count) {
        while (is_plain && state->density > 0) {
            size_t start = from, found = count_densely(&pattern->strings, pattern->terminator, text, length, &from);
            *count += (int64_t)found;
            if (found * dense_spacing(&pattern->strings) <= from - start)
                state->density = -32 * MOST_DENSITY;
        }
        match_result result = match_record(state, text, length, from, &record);
        if (result != MATCH_FOUND)
            return result;
    }
    return MATCH_NONE;
}

/* Runs the DFA over a subject until it knows whether there is a match, which starts at `where->start` or later. */
static dfa_result scan_subject(match_state *state, size_t from, bool same_subject, span *where)
{
    const matcher *pattern = state->pattern;
    const uint8_t *subject = state->subject.text;
    size_t length = state->subject.length;
    bool is_multiline = pattern->letters.edge < 0;
    /* In a single record, a look-behind's literal may lie before `from`. */
    if (is_multiline || (!pattern->pcre2.code && length - from >= SHORTEST_PREFILTERED))
        return prefiltered_find(&state->scan, subject, length, from, is_multiline, same_subject, where);
    return dfa_scan(&state->scan.automaton, subject, length, from, SIZE_MAX, where);
}

/* Finds a match with one run of the DFA, if it starts at the first place that the next literal allows, as that of
 * `\w*word` does. Gives DFA_PAUSED if that does not settle it. */
static dfa_result try_first_start(match_state *state, size_t from)
{
    const matcher *pattern = state->pattern;
    const uint8_t *subject = state->subject.text;
    size_t length = state->subject.length;
    if (pattern->pcre2.code)
        return DFA_PAUSED;
    if (state->first_start_rest) {
        state->first_start_rest--;
        return DFA_PAUSED;
    }
    span hit;
    if (pattern->strings.bytes) {
        if (!find_literal(state, subject, length, from, &hit))
            return DFA_NONE;
        from = earliest_start(&pattern->before_literal, subject, from, hit.start);
    }
    span_finder *finder = pattern->letters.is_posix ? &state->longest : &state->spans;
    dfa_result verdict = span_at(finder, subject, length, from, &state->last);
    if (verdict == DFA_MATCH || verdict == DFA_GAVE_UP)
        return verdict;
    state->first_start_rest = FIRST_START_REST;
    return DFA_PAUSED;
}

/* match_next for a pattern that is more than literals. Not inlined, so that those need not save its registers. */
static __attribute__((noinline)) match_result next_of_regex(match_state *state, const uint8_t *subject, size_t length,
                                                            size_t from, span *found)
{
    const matcher *pattern = state->pattern;
    bool same_subject = resumes(&state->subject, subject, length, from);
    if (!same_subject) {
        span_finder_forget(&state->spans);
        span_finder_forget(&state->longest);
        if (pattern->letters.edge < 0) /* try_first_start may keep the streams from hearing of a new subject */
            state->scan.chunk.end = 0;
    }
    if (is_cancelled()) /* each of a line's many matches may scan all of it, and match_group may have been cut short */
        return give_up(state);
    state->sought_groups = false;
    if (from > length)
        return MATCH_NONE;
    if (pattern->references.program.size)
        return search_backreferences(state, subject, length, from, found);
    greedy_result quick = try_greedy(pattern, &state->greedy_groups, subject, length, from);
    if (quick == GREEDY_NONE)
        return MATCH_NONE;
    if (quick == GREEDY_MATCH) {
        state->sought_groups = true;
        state->last_groups = state->greedy_groups.groups;
        *found = state->last = state->last_groups[0];
        state->subject.resume = same_subject ? found->end : UNSET; /* as in match_record */
        return MATCH_FOUND;
    }
    span where = {from, from};
    dfa_result verdict = pattern->program.size ? try_first_start(state, from) : DFA_MATCH;
    if (verdict == DFA_PAUSED) {
        verdict = scan_subject(state, from, same_subject, &where);
        if (verdict == DFA_MATCH && !pattern->pcre2.code)
            verdict = span_find(&state->spans, subject, length, where.start, &state->last);
        if (verdict == DFA_MATCH && pattern->letters.is_posix)
            verdict = span_at(&state->longest, subject, length, state->last.start, &state->last);
    }
    if (verdict == DFA_NONE || verdict == DFA_GAVE_UP)
        return verdict == DFA_NONE ? MATCH_NONE : give_up(state);

    if (pattern->pcre2.code) {
        match_result result =
            backtracker_search(&pattern->pcre2, &state->pcre2, subject, length, where.start, state->failure);
        if (result != MATCH_FOUND)
            return result;
        backtracker_group(&pattern->pcre2, &state->pcre2, 0, &state->last);
    } else if (verdict == DFA_NEEDS_NFA && !nfa_search(&state->run, subject, length, where.start, 0, &state->last))
        return is_cancelled() ? give_up(state) : MATCH_NONE;
    *found = state->last;
    state->subject.resume = found->end;
    return MATCH_FOUND;
}

match_result match_next(match_state *state, const uint8_t *subject, size_t length, size_t from, span *found)
{
    const matcher *pattern = state->pattern;
    length = searched_length(pattern, subject, length);
    if (pattern->program.size || pattern->pcre2.code)
        return next_of_regex(state, subject, length, from, found);
    if (from < length && subject[from] == pattern->strings.only_byte)
        state->last = *found = (span){from, from + 1};
    else if (from <= length && find_literal(state, subject, length, from, found))
        state->last = (span){found->start, found->end};
    else
        return MATCH_NONE;
    return MATCH_FOUND;
}

int matcher_only_byte(const matcher *pattern)
{
    return pattern->program.size || pattern->pcre2.code || pattern->crlf ? -1 : pattern->strings.only_byte;
}

bool match_group(const match_state *given, size_t group, span *found)
{
    match_state *state = (match_state *)given; /* the groups are only a cache */
    const matcher *pattern = state->pattern;
    const bookmark *subject = &state->subject;
    if (pattern->pcre2.code)
        return backtracker_group(&pattern->pcre2, &state->pcre2, group, found);
    span where = group ? (span){UNSET, UNSET} : state->last;
    if (group && group < pattern->program.group_count) {
        if (!state->sought_groups)
            state->last_groups = groups_find(&state->groups, &pattern->program, &pattern->letters, subject->text,
                                             subject->length, state->last);
        state->sought_groups = true;
        if (state->last_groups)
            where = state->last_groups[group];
        else
            nfa_search(&state->run, subject->text, subject->length, state->last.start, group, &where);
    }
    if (where.end != UNSET)
        *found = where;
    return where.end != UNSET;
}

const char *match_failure(const match_state *state)
{
    return state->failure;
}
