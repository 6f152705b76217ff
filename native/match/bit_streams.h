/* Runs the program that match/bit_streams.py builds. A stream has a bit for each byte of a chunk of text, and each
 * instruction makes one stream from the text or from earlier streams, 64 bytes a word. The last stream marks where a
 * match may end. */
#pragma once

#include "characters.h"
#include "vectors.h"

enum {
    STREAM_CLASS, /* the bytes of the class whose number is `first` */
    STREAM_AND,   /* `first`, moved on by `shift` bytes, and `second` */
    STREAM_OR,    /* the same with or */
    STREAM_FILL,  /* each run in `second`, from the first bit that `first` has in it */
};
enum { STREAM_CHUNK = 8192 };

typedef struct {
    int64_t op, first, second, shift;
    int64_t is_required; /* if this stream is empty, so is the last */
} stream_instruction;

enum { STREAM_WORDS = sizeof(stream_instruction) / sizeof(int64_t) };

/* A class has all bytes beyond ASCII or none, unless it has no other. */
typedef struct {
    bool holds[256];
    bool is_negated, is_range, is_high;
    uint8_t low, high; /* the ends of the range */
    ascii_set members; /* without their top bit if `is_high` */
} byte_class;

/* How far before a position a match may start that reaches it. */
typedef struct {
    bool crosses[256]; /* the bytes that a match may hold */
    size_t longest;    /* in bytes */
} reach;

typedef struct {
    /* Set by the binding. */
    numbers code;
    reach back;      /* only its `longest` */
    size_t shortest; /* so many bytes from the start of a match hold no terminator */
    int is_exact;    /* whether a mark means a match, in text without escapes */

    /* Set by streams_prepare. */
    size_t size;
    byte_class *classes;
    bool has_escapes; /* bytes that the program cannot judge, which are marked too */
} stream_program;

/* The marks in one chunk. Each thread needs its own. A zeroed one is ready. */
typedef struct {
    uint64_t *streams;
    const uint64_t *marks; /* NULL if there are none */
    size_t start, end;     /* the positions that it covers; the end of the text is a position too */
    bool is_exact;
} stream_chunk;

/* Takes the classes, of which the first is the escapes, and the second the bytes that a match may hold. False when
 * out of memory. */
bool streams_prepare(stream_program *self, const uint8_t (*bitmaps)[32], size_t count);
void streams_free(stream_program *self);

/* Marks the chunk that starts at `from`, as if terminators lay round the text. It misses matches that start before
 * the chunk. Returns roughly how many cycles that took, or 0 when out of memory. */
size_t streams_run(const stream_program *self, uint8_t terminator, const uint8_t *text, size_t length, size_t from,
                   stream_chunk *chunk);

/* The first mark from `from` on, which is in the chunk or at its end; the end if there is none. */
static inline size_t next_mark(const stream_chunk *chunk, size_t from)
{
    for (size_t at = from - chunk->start; chunk->marks && chunk->start + at < chunk->end; at = (at | 63) + 1)
        if (chunk->marks[at / 64] >> at % 64)
            return MIN(chunk->end, chunk->start + at + (size_t)__builtin_ctzll(chunk->marks[at / 64] >> at % 64));
    return chunk->end;
}
