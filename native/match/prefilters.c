#include "prefilters.h"

#define MAX_DEBT 40000      /* cycles */
#define REST (512 << 10)    /* bytes */
#define SHORTEST_STREAM 96  /* bytes; the DFA has read fewer before the streams have begun */

/* Rough costs in cycles, as measured on AMD Zen: of 64 bytes in each way, of starting the DFA at a candidate,
 * and of passing over one. */
enum { STREAM_CYCLES = 40, DFA_CYCLES = 150, CANDIDATE_CYCLES = 120, SHORT_RECORD_CYCLES = 30 };

static void charge(prefilter_account *account, size_t cycles, size_t bytes, size_t allowance)
{
    account->debt = MAX(-MAX_DEBT, account->debt + (int64_t)cycles - (int64_t)(bytes * allowance / 64));
    if (account->debt > MAX_DEBT)
        *account = (prefilter_account){.debt = MAX_DEBT / 2, .rests_for = REST};
}

static size_t passed(dfa_result verdict, size_t length, size_t from, const span *where)
{
    return (verdict == DFA_NONE ? length : verdict == DFA_GAVE_UP ? from : where->end) - from;
}

size_t earliest_start(const reach *back, const uint8_t *text, size_t from, size_t at)
{
    size_t limit = at - MIN(at - from, back->longest);
    while (at > limit && back->crosses[text[at - 1]])
        at--;
    for (size_t steps = 0; at == limit && steps < 3 && at > from && (text[at] & 0xc0) == 0x80; steps++)
        limit = --at;
    return at;
}

/* Runs the DFA over the matches that start in [start, last], and adds to `cycles`. */
static dfa_result confirm(prefiltered_scan *self, const uint8_t *text, size_t length, size_t start, size_t last,
                          span *where, size_t *cycles)
{
    dfa_result verdict = dfa_scan(&self->automaton, text, length, start, last + 1, where);
    size_t bytes = where->end - start;
    *cycles += CANDIDATE_CYCLES + 4 * MIN(bytes, 200) + bytes * DFA_CYCLES / 64;
    return verdict;
}

/* This and next_of_streams judge one candidate, and give DFA_PAUSED if the search goes on from `where->start`. */
static dfa_result try_literals(prefiltered_scan *self, const uint8_t *text, size_t length, size_t from,
                               prefilter_account *account, bool streams_wait, span *where)
{
    const matcher *pattern = self->pattern;
    /* The literal may be that of a look-around, and so anywhere in the record. */
    bool whole_record = pattern->pcre2.code && pattern->letters.edge >= 0;
    size_t first = whole_record ? earliest_start(&pattern->before_literal, text, 0, from) : from;
    span hit;
    size_t allowance = streams_wait ? STREAM_CYCLES : DFA_CYCLES;
    if (!literals_find(&pattern->strings, &self->probes, &pattern->letters, text, length, first, &hit)) {
        charge(account, 0, length - from, allowance);
        return DFA_NONE;
    }
    size_t cycles = 0, last = MAX(hit.start, from), start = earliest_start(&pattern->before_literal, text, from, last);
    if (whole_record) {
        const uint8_t *end = memchr(text + last, pattern->terminator, length - last);
        last = end ? (size_t)(end - text) : length;
    }
    dfa_result verdict = confirm(self, text, length, start, last, where, &cycles);
    if (verdict == DFA_MATCH && !(streams_wait && pattern->streams.is_exact))
        cycles = 0; /* the next way would have had the same work */
    charge(account, cycles, passed(verdict, length, from, where), allowance);
    return verdict;
}

static dfa_result next_of_streams(prefiltered_scan *self, const uint8_t *text, size_t length, size_t from, span *where,
                                  size_t *cycles)
{
    const stream_program *program = &self->pattern->streams;
    stream_chunk *chunk = &self->chunk;
    if ((from < chunk->start || from >= chunk->end) &&
        !(*cycles = streams_run(program, self->pattern->terminator, text, length, from, chunk)))
        return DFA_GAVE_UP;
    size_t mark = next_mark(chunk, from);
    if (mark > length)
        return DFA_NONE;
    if (mark < chunk->end && chunk->is_exact)
        return *where = (span){mark, mark}, DFA_MATCH;
    size_t start = earliest_start(&program->back, text, from, MIN(mark, length - 1));
    if (mark == chunk->end && mark - start < STREAM_CHUNK / 2) { /* the next chunk overlaps this one */
        chunk->end = 0;
        return *where = (span){start, start}, DFA_PAUSED;
    }
    /* A record that is too short is passed over, which matters where most records hold an escape. */
    const uint8_t *end = memchr(text + start, self->pattern->terminator, MIN(program->shortest, length - start));
    if (end) {
        size_t next = (size_t)(end - text) + 1;
        *cycles += SHORT_RECORD_CYCLES;
        return *where = (span){next, next}, DFA_PAUSED;
    }
    return confirm(self, text, length, start, mark, where, cycles);
}

/* The streams earn only the bytes that the search passes, since the caller may not want the rest of a chunk. */
static dfa_result try_streams(prefiltered_scan *self, const uint8_t *text, size_t length, size_t from, span *where)
{
    size_t cycles = 0;
    dfa_result verdict = next_of_streams(self, text, length, from, where, &cycles);
    charge(&self->of_streams, cycles, passed(verdict, length, from, where), DFA_CYCLES);
    return verdict;
}

dfa_result prefiltered_find(prefiltered_scan *self, const uint8_t *text, size_t length, size_t from, bool with_streams,
                            bool same_text, span *where)
{
    const matcher *pattern = self->pattern;
    prefilter_account *of_literals = &self->of_literals[with_streams], *of_streams = &self->of_streams;
    if (with_streams && !same_text)
        self->chunk.end = 0;
    for (;; from = where->start) {
        bool streams_wait =
            with_streams && pattern->streams.size && !of_streams->rests_for && length - from >= SHORTEST_STREAM;
        dfa_result verdict;
        if (pattern->strings.bytes && !of_literals->rests_for)
            verdict = try_literals(self, text, length, from, of_literals, streams_wait, where);
        else if (streams_wait) {
            verdict = try_streams(self, text, length, from, where);
            if (of_streams->rests_for) /* the literals may well be cheaper than the DFA */
                of_literals->rests_for = 0;
        } else
            verdict = dfa_scan(&self->automaton, text, length, from, from + REST, where);

        size_t bytes = passed(verdict, length, from, where);
        of_literals->rests_for -= MIN(of_literals->rests_for, bytes);
        of_streams->rests_for -= MIN(of_streams->rests_for, bytes);
        if (verdict != DFA_PAUSED)
            return verdict;
    }
}

void prefiltered_scan_free(prefiltered_scan *self)
{
    dfa_free(&self->automaton);
    free(self->chunk.streams);
}
