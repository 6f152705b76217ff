/* Finds the lines that match, and the matches in a line. */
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
AVX2_KERNEL static int64_t count_avx2(const uint8_t *at, size_t length, uint8_t byte)
{
    return count_in_lanes(at, length, byte);
}
#endif

static int64_t count_terminators(const grep_settings *settings, slice text, size_t from, size_t to)
{
    if (!settings->line_number)
        return 0;
#if defined(__x86_64__)
    if (simd_in_use == SIMD_AVX2)
        return count_avx2(text.data + from, to - from, (uint8_t)settings->terminator);
#endif
    return count_in_lanes(text.data + from, to - from, (uint8_t)settings->terminator);
}

bool grep_begin(grep_work *work, const grep_settings *settings)
{
    *work = (grep_work){.settings = settings, .selecting = match_state_new(settings->selecting)};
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
    buffer *buffers[] = {&work->hits, &work->spans, &work->output, &work->records, &work->texts, &work->rows};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++)
        buffer_free(buffers[i]);
}

static bool is_found(grep_work *work, match_state *state, match_result result)
{
    if (result == MATCH_GAVE_UP)
        work->failure = match_failure(state);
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

/* The first line from `from` on that matches and meets the conditions, with its terminator. */
static bool next_line(grep_work *work, slice text, size_t from, span *line)
{
    const grep_settings *settings = work->settings;
    while (from < text.length && !work->failure) {
        if (!is_found(work, work->selecting, match_record(work->selecting, text.data, text.length, from, line)))
            break;
        from = line->end = end_of_line(text, line->end, settings->terminator);
        slice candidate = {text.data + line->start, line->end - line->start};
        size_t met = settings->per_file ? settings->condition_count : 0;
        while (met < settings->condition_count && grep_holds(work, met, candidate) == settings->conditions[met].wanted)
            met++;
        if (met == settings->condition_count)
            return true;
    }
    return false;
}

int64_t grep_select(grep_work *work, slice text, bool more_follows)
{
    const grep_settings *settings = work->settings;
    int64_t room = settings->limit + settings->after, number = 0; /* past the limit, a hit in the context still shows */
    size_t at = 0;
    work->hits.length = 0;
    while (room > 0 && at < text.length) {
        span line;
        if (!next_line(work, text, at, &line)) {
            if (!settings->invert)
                break;
            line = (span){text.length, text.length};
        }
        for (; settings->invert && room > 0 && at < line.start; room--) {
            size_t end = end_of_line(text, at, settings->terminator);
            buffer_add(&work->hits, &(hit){(int64_t)at, (int64_t)end, number++, 1}, sizeof(hit));
            at = end;
        }
        number += count_terminators(settings, text, at, line.start);
        if (!settings->invert) {
            buffer_add(&work->hits, &(hit){(int64_t)line.start, (int64_t)line.end, number, 1}, sizeof(hit));
            room--;
        }
        number += line.end > line.start;
        at = line.end;
    }
    return more_follows ? number + count_terminators(settings, text, at, text.length) : 0;
}

void grep_spans(grep_work *work, slice subject, size_t from, size_t before, size_t groups, size_t most)
{
    size_t last_end = SIZE_MAX;
    span found;
    work->spans.length = 0;
    while (most && from <= subject.length &&
           is_found(work, work->shown, match_next(work->shown, subject.data, subject.length, from, &found)) &&
           found.start < before) {
        bool is_empty = found.start >= found.end;
        from = found.end > from && !is_empty ? found.end : (found.end > from ? found.end : from) + 1;
        if (is_empty && found.end == last_end) /* as in ripgrep, none right after another match */
            continue;
        last_end = found.end;
        most--;
        found.start = is_empty ? found.end : found.start;
        buffer_add(&work->spans, &found, sizeof found);
        for (size_t group = 1; group <= groups; group++) {
            if (!match_group(work->shown, group, &found))
                found = (span){0, 0};
            buffer_add(&work->spans, &found, sizeof found);
        }
    }
}
