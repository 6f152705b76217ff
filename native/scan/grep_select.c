/* Finds the lines that match. Matches that span lines make one hit of all those on the same or adjacent lines. */
#include "grep.h"
#include "system/simd.h"

typedef uint8_t lanes __attribute__((vector_size(32), aligned(1), may_alias));

/* Counts one byte value. The compiler emits AVX2, NEON or SSE2, according to the function that inlines it. */
static inline __attribute__((always_inline)) int64_t count_in_lanes(const uint8_t *at, size_t length, uint8_t byte)
{
    int64_t count = 0;
    while (length >= sizeof(lanes)) {
        lanes sums = {0};
        for (int round = 0; round < 255 && length >= sizeof(lanes); round++) {
            sums -= (lanes)(*(const lanes *)at == byte);
            at += sizeof(lanes), length -= sizeof(lanes);
        }
        uint32_t sum = 0;
        for (size_t lane = 0; lane < sizeof(lanes); lane++)
            sum += sums[lane];
        count += sum;
    }
    while (length--)
        count += *at++ == byte;
    return count;
}

#if defined(__x86_64__)
#include <immintrin.h>

AVX2_KERNEL static int64_t count_avx2(const uint8_t *at, size_t length, uint8_t byte)
{
    return count_in_lanes(at, length, byte);
}

AVX512_KERNEL static int64_t count_avx512(const uint8_t *at, size_t length, uint8_t byte)
{
    const __m512i sought = _mm512_set1_epi8((char)byte);
    int64_t count = 0;
    for (; length >= 64; at += 64, length -= 64)
        count += __builtin_popcountll(_mm512_cmpeq_epi8_mask(_mm512_loadu_si512(at), sought));
    uint64_t rest = (1ull << length) - 1;
    return count + __builtin_popcountll(_mm512_mask_cmpeq_epi8_mask(rest, _mm512_maskz_loadu_epi8(rest, at), sought));
}
#endif

int64_t count_byte(slice text, uint8_t byte)
{
#if defined(__x86_64__)
    if (simd_in_use == SIMD_AVX512)
        return count_avx512(text.data, text.length, byte);
    if (simd_in_use == SIMD_AVX2)
        return count_avx2(text.data, text.length, byte);
#endif
    return count_in_lanes(text.data, text.length, byte);
}

static int64_t count_terminators(const grep_settings *settings, slice text)
{
    return count_byte(text, (uint8_t)settings->terminator);
}

/* The lines before a hit are counted only if their number is shown, or tells how much context to keep. */
static int64_t count_passed(const grep_settings *settings, slice text)
{
    return text.length && (settings->line_number || settings->before) ? count_terminators(settings, text) : 0;
}

bool grep_begin(grep_work *work)
{
    const grep_settings *settings = work->settings;
    work->selecting = match_state_new(settings->selecting);
    work->shown = settings->shown == settings->selecting ? work->selecting : match_state_new(settings->shown);
    work->conditions = calloc(settings->condition_count + 1, sizeof *work->conditions);
    bool ready = work->selecting && work->shown && work->conditions;
    for (size_t i = 0; ready && i < settings->condition_count; i++)
        ready = (work->conditions[i] = match_state_new(settings->conditions[i].pattern));
    return ready;
}

void grep_end(grep_work *work)
{
    for (size_t i = 0; work->conditions && work->conditions[i]; i++)
        match_state_free(work->conditions[i]);
    free(work->conditions);
    if (work->shown && work->shown != work->selecting)
        match_state_free(work->shown);
    if (work->selecting)
        match_state_free(work->selecting);
    work->selecting = work->shown = NULL;
    work->conditions = NULL;
}

void grep_free(grep_work *work)
{
    buffer *buffers[] = {&work->spans.packed, &work->placed.packed, &work->replaced, &work->split,       &work->label,
                         &work->url,          &work->output,        &work->records,  &work->record_spans, &work->decoded};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++)
        buffer_free(buffers[i]);
}

static bool is_found(grep_work *work, match_state *state, match_result result)
{
    if (result == MATCH_GAVE_UP) {
        work->halt = GAVE_UP;
        work->failure = match_failure(state);
    }
    return result == MATCH_FOUND;
}

bool grep_holds(grep_work *work, size_t number, slice text)
{
    match_state *state = work->conditions[number];
    span found;
    return text.length && is_found(work, state,
                                   work->settings->multiline ? match_next(state, text.data, text.length, 0, &found)
                                                             : match_record(state, text.data, text.length, 0, &found));
}

bool grep_next_match(grep_work *work, match_state *state, slice subject, match_cursor *cursor, span *found)
{
    while (cursor->from <= subject.length &&
           is_found(work, state, match_next(state, subject.data, subject.length, cursor->from, found))) {
        bool is_empty = found->start >= found->end;
        size_t from = cursor->from;
        cursor->from = found->end > from && !is_empty ? found->end : (found->end > from ? found->end : from) + 1;
        if (is_empty && found->end == cursor->last_end) /* as in ripgrep, none right after another match */
            continue;
        cursor->last_end = found->end;
        found->start = is_empty ? found->end : found->start;
        return true;
    }
    return false;
}

static bool meets_conditions(grep_work *work, slice text, span lines)
{
    const grep_settings *settings = work->settings;
    for (size_t i = 0; !settings->per_file && i < settings->condition_count; i++)
        if (grep_holds(work, i, part_of(text, lines.start, lines.end)) != settings->conditions[i].wanted)
            return false;
    return true;
}

/* The whole lines that a match touches. `from` starts a line at or before them. */
static span lines_of(const grep_settings *settings, slice text, size_t from, span match)
{
    const uint8_t *before = match.start > from ? memrchr(text.data + from, (int)settings->terminator, match.start - from) : NULL;
    return (span){before ? (size_t)(before + 1 - text.data) : from,
                  end_of_line(text, match.end > match.start ? match.end - 1 : match.start, settings->terminator)};
}

/* The first line from `from` on that matches and meets the conditions, with its terminator. For a multiline -v,
 * all the lines of the first match, since ripgrep resumes at the line after each one. */
static bool next_matching(grep_work *work, slice text, size_t from, span *lines)
{
    const grep_settings *settings = work->settings;
    for (; from < text.length && !work->halt; from = lines->end) {
        if (settings->multiline) {
            if (!grep_next_match(work, work->selecting, text, &MATCHES_FROM(from), lines) || lines->start >= text.length)
                break;
            *lines = lines_of(settings, text, from, *lines);
        } else {
            if (!is_found(work, work->selecting, match_record(work->selecting, text.data, text.length, from, lines)))
                break;
            lines->end += lines->end < text.length;
        }
        if (meets_conditions(work, text, *lines))
            return true;
    }
    return false;
}

static bool next_in_ranges(grep_work *work, selection *hits, span *line)
{
    for (; hits->ranges.first < hits->ranges.end; hits->ranges.first++) {
        const line_range *range = hits->ranges.first;
        if (hits->at <= range->start)
            hits->at = range->start, hits->line = range->lines_before;
        if (next_matching(work, part_of(hits->text, range->start, range->end), hits->at - range->start, line)) {
            line->start += range->start, line->end += range->start;
            return true;
        }
    }
    return false;
}

/* The end of the lines from `from` to `to`, less those from the first with a NUL on, which may make the file binary. */
static size_t end_of_plain_lines(const grep_settings *settings, slice text, size_t from, size_t to)
{
    const uint8_t *nul = memchr(text.data + from, 0, to - from);
    return nul ? lines_of(settings, text, from, (span){(size_t)(nul - text.data), 0}).start : to;
}

static bool next_inverted(grep_work *work, selection *hits, span *line)
{
    slice text = hits->text;
    for (size_t at = hits->at; at < text.length; at = hits->ahead.end) {
        if (at >= hits->ahead.end && !next_matching(work, text, at, &hits->ahead))
            hits->ahead = (span){text.length, text.length};
        if (at < hits->ahead.start) {
            *line = (span){at, end_of_line(text, at, work->settings->terminator)};
            if (work->settings->joins_hits && line->end < hits->ahead.start && !memchr(text.data + at, 0, line->end - at))
                line->end = end_of_plain_lines(work->settings, text, line->end, hits->ahead.start);
            return true;
        }
    }
    return false;
}

/* Moves hits->ahead to the lines of the next match that reaches a new line. They are empty if there is none. */
static bool look_ahead(grep_work *work, selection *hits)
{
    hits->ahead = (span){0, 0};
    for (span match; hits->matches_left && !work->halt && grep_next_match(work, work->selecting, hits->text, &hits->matches, &match);) {
        hits->matches_left--; /* the limit counts matches, even those on one line */
        if (match.end < hits->last.end)
            continue;
        span lines = lines_of(work->settings, hits->text, match.start < hits->last.end ? hits->last.start : hits->last.end, match);
        if (lines.start == lines.end || lines.end == hits->last.end)
            continue;
        if (meets_conditions(work, hits->text, lines)) {
            hits->ahead = hits->last = lines;
            return true;
        }
        hits->matches_left++;
    }
    hits->matches_left = 0;
    return false;
}

static bool next_group(grep_work *work, selection *hits, span *lines)
{
    if (!hits->ahead.end && !look_ahead(work, hits))
        return false;
    *lines = hits->ahead;
    while (look_ahead(work, hits) && hits->ahead.start <= lines->end)
        lines->end = hits->ahead.end;
    return true;
}

/* The number of lines from `from` on that match, or with -v that do not. */
static int64_t count_selected(grep_work *work, slice text, size_t from)
{
    const grep_settings *settings = work->settings;
    int64_t matching = 0;
    is_found(work, work->selecting, match_count_records(work->selecting, text.data, text.length, from, &matching));
    if (!settings->invert || from == text.length)
        return matching;
    return count_terminators(settings, part_of(text, from, text.length - 1)) + 1 - matching;
}

selection grep_selection(const grep_settings *settings, slice text)
{
    /* Past the limit, a hit in the context still shows. */
    return (selection){.text = text, .room = settings->limit + settings->after, .matches = MATCHES_FROM(0),
                       .matches_left = settings->match_limit};
}

bool grep_next_hit(grep_work *work, selection *hits, hit *found)
{
    const grep_settings *settings = work->settings;
    bool is_grouped = settings->multiline && !settings->invert;
    span lines;
    if (hits->room <= 0 || (hits->is_complete && !hits->known_count))
        return false;
    if (hits->known_count) {
        *found = *hits->known++;
        hits->known_count--;
    } else if (is_grouped           ? next_group(work, hits, &lines)
               : settings->invert   ? next_inverted(work, hits, &lines)
               : hits->ranges.first ? next_in_ranges(work, hits, &lines)
                                    : next_matching(work, hits->text, hits->at, &lines)) {
        *found = (hit){(int64_t)lines.start, (int64_t)lines.end,
                       hits->line + count_passed(settings, part_of(hits->text, hits->at, lines.start)),
                       1 + (is_grouped || settings->joins_hits ? count_terminators(settings, part_of(hits->text, lines.start, lines.end - 1)) : 0)};
        if (settings->only_counts && !hits->ranges.first) {
            found->lines += count_selected(work, hits->text, lines.end);
            found->end = (int64_t)hits->text.length;
        }
    } else {
        return false;
    }
    hits->at = (size_t)found->end;
    hits->line = found->line + found->lines;
    hits->room--;
    return !work->halt;
}

int64_t grep_select(grep_work *work, slice text, buffer *found)
{
    selection hits = grep_selection(work->settings, text);
    hit next;
    for (size_t count = 0; count < MOST_HITS && grep_next_hit(work, &hits, &next); count++)
        buffer_add(found, &next, sizeof next);
    return hits.line + count_passed(work->settings, part_of(text, hits.at, text.length));
}
