/* A growing run of bytes. Running out of memory is sticky, so a loop checks once, at its end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint8_t *data;
    size_t length, capacity;
    bool failed;
} buffer;

/* Makes room for `more` bytes past the end. */
static inline bool buffer_reserve(buffer *self, size_t more)
{
    if (self->data && self->capacity - self->length >= more)
        return true;
    size_t capacity = self->capacity * 2 + more + 64;
    uint8_t *data = self->failed ? NULL : realloc(self->data, capacity);
    if (!data) {
        self->failed = true;
        return false;
    }
    self->data = data;
    self->capacity = capacity;
    return true;
}

static inline void buffer_add(buffer *self, const void *bytes, size_t length)
{
    if (length && buffer_reserve(self, length)) {
        memcpy(self->data + self->length, bytes, length);
        self->length += length;
    }
}

static inline void buffer_add_byte(buffer *self, uint8_t byte)
{
    if (buffer_reserve(self, 1))
        self->data[self->length++] = byte;
}

static inline void buffer_free(buffer *self)
{
    free(self->data);
    *self = (buffer){0};
}
