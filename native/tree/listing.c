#include "listing.h"

#include <errno.h>

#include "pool/checksum.h"

typedef struct {
    uint64_t head; /* the first bytes, big-endian: most comparisons end here */
    const char *name;
} sort_key;

static int compare_names(const void *first, const void *second)
{
    const sort_key *a = first, *b = second;
    return a->head != b->head ? (a->head < b->head ? -1 : 1) : strcmp(a->name, b->name);
}

static uint64_t length_for(uint64_t count, uint64_t names_length, uint64_t path_length)
{
    return (sizeof(listing) + 4 * (count + 1) + count + names_length + path_length + 7) & ~7ull;
}

static void fill_sorted(listing *self, const char *entries, sort_key *keys)
{
    for (size_t i = 0; i < self->count; i++) {
        const char *name = entries + 1;
        size_t length = strlen(name);
        uint64_t head = 0;
        memcpy(&head, name, length < 8 ? length : 8);
        keys[i] = (sort_key){__builtin_bswap64(head), name};
        entries = name + length + 1;
    }
    qsort(keys, self->count, sizeof *keys, compare_names);
    char *names = (char *)listing_names(self), *end = names;
    self->starts[0] = 0;
    for (size_t i = 0; i < self->count; i++) {
        ((uint8_t *)listing_kinds(self))[i] = (uint8_t)keys[i].name[-1];
        end = stpcpy(end, keys[i].name) + 1;
        self->starts[i + 1] = (uint32_t)(end - names);
    }
}

listing *listing_read(int descriptor, const char *path, size_t path_length)
{
    buffer entries = {0};
    size_t count;
    listing *self = NULL;
    if (!read_directory(descriptor, &entries, &count)) {
        size_t names_length = entries.length - count;
        uint64_t length = length_for(count, names_length, path_length);
        sort_key *keys = malloc((count + 1) * sizeof *keys);
        errno = length > UINT32_MAX ? EOVERFLOW : ENOMEM;
        if (keys && length <= UINT32_MAX && (self = malloc(length))) {
            memset((char *)self + length - 8, 0, 8);
            *self = (listing){.length = (uint32_t)length, .count = (uint32_t)count,
                              .path_length = (uint32_t)path_length, .names_length = (uint32_t)names_length};
            fill_sorted(self, (const char *)entries.data, keys);
            memcpy((char *)listing_names(self) + names_length, path, path_length);
        }
        free(keys);
    }
    buffer_free(&entries);
    return self;
}

static uint64_t checksum_of(const listing *self)
{
    return checksum((const char *)self + sizeof self->checksum, self->length - sizeof self->checksum);
}

void listing_seal(listing *self, stamp when, uint64_t trust_key)
{
    self->stamp = when;
    self->trust_key = trust_key;
    self->checksum = checksum_of(self);
}

bool listing_intact(const listing *self)
{
    if (checksum_of(self) != self->checksum || self->starts[0] || self->starts[self->count] != self->names_length)
        return false;
    unsigned disorder = 0;
    for (size_t i = 0; i < self->count; i++)
        disorder |= self->starts[i] >= self->starts[i + 1];
    return !disorder && (!self->count || !listing_names(self)[self->names_length - 1]);
}

bool listing_holds(const listing *self, const char *name)
{
    for (size_t low = 0, high = self->count; low < high;) {
        size_t middle = (low + high) / 2;
        int order = strcmp(listing_names(self) + self->starts[middle], name);
        if (!order)
            return true;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

/* 64-bit FNV-1a. If two paths share a key, the pool keeps one listing and the other is read live. */
uint64_t listing_key(const char *path, size_t length)
{
    uint64_t key = 0xcbf29ce484222325;
    for (size_t i = 0; i < length; i++)
        key = (key ^ (uint8_t)path[i]) * 0x100000001b3;
    return key;
}

const listing *listing_at(region pool, uint64_t offset)
{
    if (offset % 8 || offset > pool.length || pool.length - offset < sizeof(listing))
        return NULL;
    const listing *found = (const listing *)(pool.data + offset);
    bool fits = found->length <= pool.length - offset &&
                found->length == length_for(found->count, found->names_length, found->path_length);
    return fits ? found : NULL;
}

static bool is_of_path(const listing *self, const char *path, size_t length)
{
    return self->path_length == length && !memcmp(listing_names(self) + self->names_length, path, length);
}

const listing *catalog_find(const catalog *self, const char *path, size_t length)
{
    uint64_t key = listing_key(path, length);
    for (const region *table = self->tables; table < self->tables + self->table_count; table++) {
        for (size_t low = 0, high = table->length / sizeof(listing_row); low < high;) {
            size_t middle = (low + high) / 2;
            listing_row row;
            memcpy(&row, table->data + middle * sizeof row, sizeof row);
            if (row.key == key) {
                const listing *found = listing_at(self->pool, row.offset);
                return found && is_of_path(found, path, length) ? found : NULL;
            }
            if (row.key < key)
                low = middle + 1;
            else
                high = middle;
        }
    }
    return NULL;
}
