/* The output of a kernel, which never grows past a bound. */
#include "grep_output.h"

static size_t most_output(const grep_work *work)
{
    return work->sink ? SINK_SIZE : MOST_OUTPUT;
}

static void measure_room(grep_work *work)
{
    work->room = work->output.capacity < most_output(work) ? work->output.capacity : most_output(work);
}

void start_output(grep_work *work, grep_sink *sink, void *context)
{
    work->sink = sink;
    work->sink_context = context;
    work->output.length = work->records.length = work->record_spans.length = 0;
    work->halt = RUNNING;
    measure_room(work);
}

static void hand_over(grep_work *work, slice output)
{
    if (!work->halt && output.length && !work->sink(work->sink_context, output))
        work->halt = SINK_FAILED;
    work->handed_over += output.length;
}

void put_past_room(grep_work *work, slice text)
{
    buffer *out = &work->output;
    bool fits = text.length <= most_output(work) - out->length;
    if (!fits && !work->sink && !work->halt)
        work->halt = OUTPUT_IS_FULL;
    if (work->halt)
        return;
    if (work->sink && (!fits || text.length >= LONG_TEXT)) {
        hand_over(work, contents(out));
        out->length = 0;
        while (text.length >= LONG_TEXT && !work->halt) {
            slice taken = {text.data, text.length < SINK_SIZE ? text.length : SINK_SIZE};
            hand_over(work, taken);
            text = part_of(text, taken.length, text.length);
        }
    }
    if (!work->halt)
        buffer_add(out, text.data, text.length);
    if (out->failed)
        work->halt = OUT_OF_MEMORY;
    measure_room(work);
}

void put_number(grep_work *work, int64_t number)
{
    enum { MOST_DIGITS = 24 };
    uint8_t digits[2 * MOST_DIGITS] = {0}, *end = digits + MOST_DIGITS, *at = end;
    uint64_t rest = (uint64_t)number;
    do
        *--at = (uint8_t)('0' + rest % 10);
    while (rest /= 10);
    buffer *out = &work->output;
    if (work->room - out->length < MOST_DIGITS) {
        put(work, (slice){at, (size_t)(end - at)});
        return;
    }
    memcpy(out->data + out->length, at, MOST_DIGITS); /* a copy of fixed length needs no call */
    out->length += (size_t)(end - at);
}
