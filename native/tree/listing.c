#include "listing.h"

#include <errno.h>

#include "pool/checksum.h"

typedef struct {
    uint64_t head; /* the first bytes, big-endian: most comparisons end here */
    const char *name;
} sort_key;

enum { FEW_KEYS = 8 };

static inline bool precedes(sort_key a, sort_key b)
{
    return a.head != b.head ? a.head < b.head : strcmp(a.name, b.name) < 0;
}

/* A merge sort. With qsort, which calls a function to compare and another to move, sorting was a tenth of a walk.
 * `spare` has room for half the keys. */
static void sort_keys(sort_key *keys, size_t count, sort_key *spare)
{
    if (count <= FEW_KEYS) {
        for (size_t i = 1, at; i < count; i++) {
            sort_key key = keys[i];
            for (at = i; at && precedes(key, keys[at - 1]); at--)
                keys[at] = keys[at - 1];
            keys[at] = key;
        }
        return;
    }
    size_t half = count / 2;
    sort_keys(keys, half, spare);
    sort_keys(keys + half, count - half, spare);
    const sort_key *left = memcpy(spare, keys, half * sizeof *keys), *right = keys + half, *end = keys + count;
    while (left < spare + half) {
        bool takes_right = right < end && precedes(*right, *left);
        *keys++ = *(takes_right ? right : left);
        right += takes_right, left += !takes_right;
    }
}

static uint64_t length_for(uint64_t count, uint64_t names_length, uint64_t path_length)
{
    return (sizeof(listing) + 4 * (count + 1) + count + names_length + path_length + 7) & ~7ull;
}

/* Makes a key for each entry that is kept, and gives their number. */
static size_t make_keys(const buffer *entries, entry_filter *keeps, void *data, sort_key *keys, size_t *names_length)
{
    size_t count = 0, length;
    for (size_t at = 0; at < entries->length; at += length + 2) {
        const char *name = (const char *)entries->data + at + 1;
        length = strlen(name);
        if (keeps && !keeps(data, name, length, entries->data[at]))
            continue;
        uint64_t head = 0;
        memcpy(&head, name, length < 8 ? length : 8);
        keys[count++] = (sort_key){__builtin_bswap64(head), name};
        *names_length += length + 1;
    }
    return count;
}

static void fill(listing *self, const sort_key *keys)
{
    char *names = (char *)listing_names(self), *end = names;
    self->starts[0] = 0;
    for (size_t i = 0; i < self->count; i++) {
        ((uint8_t *)listing_kinds(self))[i] = (uint8_t)keys[i].name[-1];
        end = stpcpy(end, keys[i].name) + 1;
        self->starts[i + 1] = (uint32_t)(end - names);
    }
}

static listing *read_listing(int descriptor, const char *path, size_t path_length, entry_filter *keeps, void *data)
{
    buffer entries = {0};
    size_t count, names_length = 0;
    listing *self = NULL;
    sort_key *keys = read_directory(descriptor, &entries, &count) ? NULL : malloc((count * 3 / 2 + 1) * sizeof *keys);
    if (keys) {
        count = make_keys(&entries, keeps, data, keys, &names_length);
        uint64_t length = length_for(count, names_length, path_length);
        errno = length > UINT32_MAX ? EOVERFLOW : ENOMEM;
        if (length <= UINT32_MAX && (self = malloc(length))) {
            memset((char *)self + length - 8, 0, 8);
            *self = (listing){.length = (uint32_t)length, .count = (uint32_t)count,
                              .path_length = (uint32_t)path_length, .names_length = (uint32_t)names_length};
            sort_keys(keys, count, keys + count);
            fill(self, keys);
            memcpy((char *)listing_names(self) + names_length, path, path_length);
        }
    }
    free(keys);
    buffer_free(&entries);
    return self;
}

listing *listing_read(int descriptor, const char *path, size_t path_length)
{
    return read_listing(descriptor, path, path_length, NULL, NULL);
}

listing *listing_read_some(int descriptor, entry_filter *keeps, void *data)
{
    return read_listing(descriptor, "", 0, keeps, data);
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
