/* How literals.c looks a string up in its set: in the sorted list, and by the hash of its first bytes. */
#pragma once

#include "literals.h"

INLINE size_t length_of(const literals *self, size_t index)
{
    return (size_t)(self->starts.at[index + 1] - self->starts.at[index]);
}

INLINE unsigned byte_of(const literals *self, size_t index, size_t depth)
{
    return self->bytes[self->starts.at[index] + depth];
}

/* The first string of [low, high) whose byte at `depth` is at least `byte`. */
INLINE size_t first_from(const literals *self, size_t low, size_t high, size_t depth, unsigned byte)
{
    for (size_t count = high - low; count; count /= 2)
        low += byte_of(self, low + count / 2, depth) < byte ? count - count / 2 : 0;
    return low;
}

/* The first eight bytes, or as many as there are. Both targets are little-endian. */
INLINE uint64_t head_of(const literals *self, const uint8_t *bytes, size_t length)
{
    uint64_t head = 0;
    if (length >= 8)
        memcpy(&head, bytes, 8);
    else
        memcpy(&head, bytes, length);
    return head | (uint64_t)self->caseless * 0x2020202020202020;
}

/* Hashes the first `width` bytes to the number of a bit of `keys`. */
INLINE size_t key_of(const literals *self, uint64_t head, size_t width)
{
    return head * (0x9e3779b97f4a7c15 << (64 - 8 * width)) >> self->key_shift;
}

INLINE bool has_key(const literals *self, uint64_t head, size_t width)
{
    size_t key = key_of(self, head, width);
    return self->keys[key / 64] >> key % 64 & 1;
}

INLINE bool may_start(const literals *self, uint64_t head)
{
    return has_key(self, head, self->key_width) ||
           (self->shortest < self->key_width && has_key(self, head, self->shortest));
}
