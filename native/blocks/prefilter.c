#include "prefilter.h"

#include <sys/param.h>

#include "scan/grep.h"

enum { CHUNK = 32 << 10 }; /* is matched and then counted, so it should stay in the cache */
enum { EARLY = 1024 };     /* bytes in which most binary files have a NUL */

static bool may_have_mark(const uint8_t *text, size_t length)
{
    return length && (text[0] == 0xEF || text[0] >= 0xFE);
}

bool starts_as_binary(const uint8_t *text, size_t length)
{
    return !may_have_mark(text, length) && memchr(text, 0, length);
}

bool is_candidate_text(match_state *state, const uint8_t *text, size_t length, bool starts_file, bool heeds_nuls)
{
    span line;
    /* The NUL comes first, since a regex is at its slowest on the bytes of a binary file. */
    return length && ((starts_file && may_have_mark(text, length)) ||
                      memchr(text, 0, heeds_nuls ? length : MIN(length, EARLY)) ||
                      match_record(state, text, length, 0, &line) != MATCH_NONE);
}

typedef struct {
    const range_rules *rules;
    const uint8_t *text;
    size_t end;
    buffer *ranges;
    candidate_range last; /* not yet in `ranges` */
    bool has_last;
    size_t counted;       /* `lines` lie between the end of `last` and here */
    int64_t lines;
    size_t unseen;        /* how much after a match is kept without a search */
} range_search;

/* After the first terminator at or past `at`, or else `end`. */
static size_t line_end(const range_rules *rules, const uint8_t *text, size_t at, size_t end)
{
    const uint8_t *found = at < end ? memchr(text + at, rules->terminator, end - at) : NULL;
    return found ? (size_t)(found - text) + 1 : end;
}

static size_t lines_on(const range_search *self, size_t at, size_t count)
{
    if (count >= self->end - at)
        return self->end;
    for (; count && at < self->end; count--)
        at = line_end(self->rules, self->text, at, self->end);
    return at;
}

/* Where the `count` lines before `at` start, but not before the end of what is kept. */
static size_t lines_back(const range_search *self, size_t at, size_t count)
{
    size_t kept = (size_t)self->last.end;
    if (count >= at - MIN(at, kept))
        return kept;
    for (; count && at > kept; count--) {
        const uint8_t *found = memrchr(self->text + kept, self->rules->terminator, at - 1 - kept);
        at = found ? (size_t)(found - self->text) + 1 : kept;
    }
    return MAX(at, kept);
}

static void count_to(range_search *self, size_t at)
{
    slice between = {self->text + MIN(at, self->counted), MAX(at, self->counted) - MIN(at, self->counted)};
    int64_t lines = self->rules->counts_lines ? count_byte(between, self->rules->terminator) : 0;
    self->lines += at < self->counted ? -lines : lines;
    self->counted = at;
}

static void start_range(range_search *self, size_t at, int64_t lines_skipped)
{
    buffer_add(self->ranges, &self->last, self->has_last * sizeof self->last);
    self->last = (candidate_range){(int64_t)at, (int64_t)at, (int64_t)at - self->last.end, lines_skipped};
    self->has_last = true;
}

/* Keeps text[from, to). True if that joins the range before, since a short gap costs less than another range.
 * The thicker the matches have come, the longer the gap that is worth it, since a long range takes a block of its own. */
static bool keep(range_search *self, size_t from, size_t to)
{
    size_t most = self->rules->block_size;
    bool joins = self->has_last && from - (size_t)self->last.end <= MIN(most / 512 + self->unseen, most / 8);
    if (!joins) {
        count_to(self, from);
        start_range(self, from, self->lines);
    }
    while ((size_t)self->last.end < to) {
        if ((size_t)(self->last.end - self->last.start) >= most)
            start_range(self, (size_t)self->last.end, 0);
        size_t full = (size_t)self->last.start + most - 1, limit = MIN(full + most, to);
        size_t end = line_end(self->rules, self->text, full, limit);
        self->last.end = (int64_t)(end < limit ? end : to); /* a long line is not searched for its end again */
    }
    self->counted = (size_t)self->last.end;
    self->lines = 0;
    return joins;
}

bool find_candidate_ranges(match_state *state, const range_rules *rules, const uint8_t *text, size_t length,
                           size_t from, size_t to, buffer *ranges)
{
    if (may_have_mark(text, length) || memchr(text, 0, MIN(rules->head, length)))
        return false;
    const uint8_t *first = from ? memchr(text + from, rules->terminator, to - from) : NULL;
    if (from && !first)
        return true;
    size_t at = first ? (size_t)(first - text) + 1 : 0, end = line_end(rules, text, to, length);
    range_search self = {rules, text, end, ranges, .last.end = (int64_t)at, .counted = at};
    if (rules->after)
        keep(&self, at, lines_on(&self, at, rules->after));

    while (at < end && (size_t)self.last.end < end) {
        /* A line that runs past `to` may be huge, and its end is known. */
        size_t stop = line_end(rules, text, at + CHUNK, to);
        stop = stop < to ? stop : end;
        span line;
        match_result result = match_record(state, text + at, stop - at, 0, &line);
        if (result == MATCH_NONE) {
            count_to(&self, MAX(stop, self.counted));
            at = stop;
            continue;
        }
        if (result == MATCH_GAVE_UP) /* the task will report it */
            line = (span){0, stop - at - 1};
        /* Where matches come thick, ever more of what follows is kept unseen, so that little is matched twice. */
        size_t wanted = lines_back(&self, at + line.start, rules->before);
        at = line_end(rules, text, at + line.end, end);
        const uint8_t *last = memrchr(text + at, rules->terminator, MIN(self.unseen, end - at));
        at = last ? (size_t)(last - text) + 1 : at;
        bool joins = keep(&self, wanted, lines_on(&self, at, rules->after));
        self.unseen = joins ? MIN(4 * self.unseen + rules->block_size / 512, rules->block_size) : 0;
    }
    keep(&self, lines_back(&self, end, rules->before), end);
    buffer_add(ranges, &self.last, sizeof self.last);
    return true;
}
