#include "bit_streams.h"

#include <stdlib.h>

#include "avx512.h"

/* Before each stream lies a word whose top bit stands for the byte before the chunk. */
#define GROUP 4 /* words that an instruction handles at once */
#define STRIDE (GROUP + STREAM_CHUNK / 64)
typedef uint64_t words __attribute__((vector_size(8 * GROUP), aligned(1), may_alias));

/* Cycles for 64 bytes, as measured on AMD Zen. Only the choice of prefilter depends on them. */
enum { SHIFT_CYCLES = 2, FILL_CYCLES = 3, RANGE_CYCLES = 5, TABLE_CYCLES = 10, PORTABLE_CLASS_CYCLES = 90 };

typedef struct {
    const uint8_t *whole; /* the words that lie wholly in the text */
    size_t whole_count, count;
    uint8_t last[64]; /* the word after those, filled up with terminators */
    uint8_t before;
} chunk_text;

static void prepare_class(byte_class *self, const uint8_t *bitmap)
{
    unsigned ascii_count = 0, high_count = 0, count = 0;
    for (unsigned byte = 0; byte < 256; byte++) {
        self->holds[byte] = bitmap[byte / 8] >> byte % 8 & 1;
        *(byte < 0x80 ? &ascii_count : &high_count) += self->holds[byte];
    }
    self->is_high = high_count && !ascii_count;
    self->is_negated = high_count && ascii_count;
    for (unsigned byte = 0; byte < 256; byte++) {
        if (self->holds[byte] == self->is_negated)
            continue;
        ascii_set_add(self->members, byte & 0x7f);
        self->low = count++ ? self->low : (uint8_t)byte;
        self->high = (uint8_t)byte;
    }
    self->is_range = count == self->high - self->low + 1u;
}

bool streams_prepare(stream_program *self, const uint8_t (*bitmaps)[32], size_t count)
{
    self->size = self->code.count / STREAM_WORDS;
    if (!(self->classes = calloc(count, sizeof *self->classes)))
        return false;
    for (size_t i = 0; i < count; i++)
        prepare_class(&self->classes[i], bitmaps[i]);
    self->has_escapes = self->classes[0].is_high;
    memcpy(self->back.crosses, self->classes[1].holds, sizeof self->back.crosses);
    return true;
}

void streams_free(stream_program *self)
{
    free(self->code.at);
    free(self->classes);
}

#ifdef VECTOR_KERNEL
typedef int8_t signed_vector __attribute__((vector_size(WIDTH)));
typedef enum { BY_BYTE, BY_RANGE, BY_TABLE, BY_HIGH_TABLE } class_method;

VECTOR_KERNEL INLINE void classify_by(class_method method, const byte_class *class, const uint8_t *text, size_t count,
                                      uint64_t *restrict bits)
{
    const vector table = TABLE_OF(class->members);
    const uint8_t low = class->low, bias = (uint8_t)(0x80 - low);
    const int8_t top = (int8_t)(class->high + bias);
    const uint64_t flip = class->is_negated == (method == BY_BYTE) ? ~0ull : 0;
#pragma GCC unroll 2
    for (size_t word = 0; word < count; word++, text += 64) {
        vector flags[VECTORS_A_WORD];
        prefetch(text, STREAM_CHUNK);
        EACH_VECTOR(i) {
            vector bytes = load(text + i * WIDTH);
            flags[i] = method == BY_BYTE    ? (vector)(bytes == low)
                       : method == BY_RANGE ? (vector)((signed_vector)(bytes + bias) > top)
                                            : outside(table, method == BY_TABLE ? bytes : bytes ^ 0x80);
        }
        bits[word] = bits_of(flags) ^ flip;
    }
}

VECTOR_KERNEL static void classify_vectors(const byte_class *class, const uint8_t *text, size_t count, uint64_t *bits)
{
    if (class->is_range && class->low == class->high)
        classify_by(BY_BYTE, class, text, count, bits);
    else if (class->is_range)
        classify_by(BY_RANGE, class, text, count, bits);
    else if (class->is_high)
        classify_by(BY_HIGH_TABLE, class, text, count, bits);
    else
        classify_by(BY_TABLE, class, text, count, bits);
}
#endif

static void classify_words(const byte_class *class, const uint8_t *text, size_t count, uint64_t *bits)
{
#if defined(__x86_64__)
    if (simd_in_use == SIMD_AVX512)
        return classify_avx512(class, text, count, bits);
#endif
#ifdef VECTOR_KERNEL
    if (simd_in_use != SIMD_PORTABLE)
        return classify_vectors(class, text, count, bits);
#endif
    for (size_t word = 0; word < count; word++) {
        uint64_t found = 0;
        for (size_t i = 64; i-- > 0;)
            found = found * 2 + class->holds[text[word * 64 + i]];
        bits[word] = found;
    }
}

/* Makes the stream of a class, and returns the cycles for each word. */
static size_t classify(const byte_class *class, const chunk_text *text, uint64_t *stream)
{
    stream[-1] = (uint64_t)class->holds[text->before] << 63;
    classify_words(class, text->whole, text->whole_count, stream);
    if (text->whole_count < STREAM_CHUNK / 64) {
        classify_words(class, text->last, 1, stream + text->whole_count);
        for (size_t word = text->whole_count + 1; word < text->count; word++)
            stream[word] = 0;
    }
    size_t cycles = class->is_range ? RANGE_CYCLES : TABLE_CYCLES;
    return simd_in_use == SIMD_PORTABLE ? PORTABLE_CLASS_CYCLES : simd_in_use == SIMD_AVX512 ? cycles / 2 : cycles;
}

/* This and `fill` return whether the stream that they make has a bit. */
INLINE bool combine(bool is_and, const uint64_t *first, unsigned shift, const uint64_t *second, size_t count,
                    uint64_t *result)
{
    words any = {0};
    const uint64_t *earlier = shift ? first - 1 : first; /* a shift by 64 is undefined */
    for (size_t i = 0; i < count; i += GROUP) {
        words moved = *(const words *)(first + i) << shift | *(const words *)(earlier + i) >> (-shift & 63);
        words other = *(const words *)(second + i);
        any |= *(words *)(result + i) = is_and ? moved & other : moved | other;
    }
    return any[0] | any[1] | any[2] | any[3];
}

/* Adding a bit to a run of ones clears the run from there on, which shows where that is. */
INLINE bool fill(const uint64_t *starts, const uint64_t *runs, size_t count, uint64_t *result)
{
    uint64_t last = 0, any = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t own = (runs[i] & ~(starts[i] + runs[i])) | starts[i], first_run = runs[i] & ~(runs[i] + 1);
        __asm__("" : "+r"(own), "+r"(first_run)); /* keeps the compiler from making these wait for `last` */
        any |= result[i] = last = own | (first_run & (uint64_t)((int64_t)last >> 63));
    }
    return any;
}

INLINE bool has_high_byte(const chunk_text *text)
{
    words any = *(const words *)text->last | *(const words *)(text->last + 32);
    for (const uint8_t *at = text->whole, *end = at + 64 * text->whole_count; at < end; at += 64)
        any |= *(const words *)at | *(const words *)(at + 32);
    return (any[0] | any[1] | any[2] | any[3] | text->before) & 0x8080808080808080;
}

INLINE size_t run_program(const stream_program *self, const chunk_text *text, stream_chunk *chunk)
{
#define STREAM(number) (chunk->streams + (size_t)(number) * STRIDE + GROUP)
    size_t cycles = 0, count = text->count;
    chunk->marks = STREAM(self->size - 1);
    for (size_t i = 0; i < self->size && chunk->marks; i++) {
        const stream_instruction *step = (const stream_instruction *)self->code.at + i;
        if (step->op == STREAM_CLASS) {
            cycles += classify(&self->classes[step->first], text, STREAM(i));
            continue;
        }
        const uint64_t *first = STREAM(step->first), *second = STREAM(step->second);
        unsigned shift = (unsigned)step->shift;
        bool any = step->op == STREAM_AND  ? combine(true, first, shift, second, count, STREAM(i))
                   : step->op == STREAM_OR ? combine(false, first, shift, second, count, STREAM(i))
                                           : fill(first, second, count, STREAM(i));
        uint64_t earlier = shift || step->op == STREAM_FILL ? 0 : first[-1];
        any |= (STREAM(i)[-1] = step->op == STREAM_OR ? earlier | second[-1] : earlier & second[-1]) != 0;
        cycles += step->op == STREAM_FILL ? FILL_CYCLES : SHIFT_CYCLES;
        if (!any && step->is_required)
            chunk->marks = NULL;
    }
    chunk->is_exact = self->is_exact;
    if (self->has_escapes && has_high_byte(text)) {
        /* The position after an escape is marked too, since an assertion there looks back at it. */
        uint64_t *escapes = STREAM(self->size), *marks = STREAM(self->size + 1);
        cycles += classify(&self->classes[0], text, escapes) + 2 * SHIFT_CYCLES;
        if (combine(false, escapes, 1, escapes, count, marks)) {
            if (chunk->marks)
                combine(false, chunk->marks, 0, marks, count, marks);
            chunk->marks = marks;
            chunk->is_exact = false;
        }
    }
    return cycles * count;
}

#ifdef VECTOR_KERNEL
VECTOR_KERNEL static size_t run_on_vectors(const stream_program *self, const chunk_text *text, stream_chunk *chunk)
{
    return run_program(self, text, chunk);
}
#endif

size_t streams_run(const stream_program *self, uint8_t terminator, const uint8_t *text, size_t length, size_t from,
                   stream_chunk *chunk)
{
    if (!chunk->streams && !(chunk->streams = aligned_alloc(sizeof(words), (self->size + 2) * STRIDE * sizeof(uint64_t))))
        return 0;
    size_t size = MIN(length - from, STREAM_CHUNK);
    chunk->start = from;
    chunk->end = from + MIN(size + 1, STREAM_CHUNK);
    chunk_text part = {text + from, size / 64, howmany(chunk->end - from, 64 * GROUP) * GROUP,
                       .before = from ? text[from - 1] : terminator};
    memset(part.last, terminator, sizeof part.last);
    memcpy(part.last, text + from + size - size % 64, size % 64);
#ifdef VECTOR_KERNEL
    if (simd_in_use != SIMD_PORTABLE)
        return run_on_vectors(self, &part, chunk);
#endif
    return run_program(self, &part, chunk);
}
