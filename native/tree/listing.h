/* The sorted names of one directory. A listing has the same bytes in memory and in a pool (docs/internals/format.md),
 * so a search cannot tell a remembered one from one just read. */
#pragma once

#include "system/files.h"

typedef struct {
    uint64_t checksum; /* of the rest of the listing */
    uint32_t length, count;
    uint64_t trust_key; /* the conditions under which the stamp was trusted: see tree/freshness.py */
    stamp stamp;
    uint32_t path_length, names_length;
    uint32_t starts[]; /* count + 1 offsets into the names; then the kinds, the names and the path */
} listing;

static inline const uint8_t *listing_kinds(const listing *self)
{
    return (const uint8_t *)(self->starts + self->count + 1);
}

static inline const char *listing_names(const listing *self)
{
    return (const char *)listing_kinds(self) + self->count;
}

/* Reads an open directory. NULL with errno set on failure; the caller frees the result. */
listing *listing_read(int descriptor, const char *path, size_t path_length);

/* The same, with only the entries that `keeps` accepts. That spares sorting the others. */
typedef bool entry_filter(void *data, const char *name, size_t length, unsigned kind);
listing *listing_read_some(int descriptor, entry_filter *keeps, void *data);

void listing_seal(listing *self, stamp when, uint64_t trust_key); /* sets those two, and then the checksum */
bool listing_holds(const listing *self, const char *name);

typedef struct {
    const uint8_t *data;
    size_t length;
} region;

/* A row of a table of listings. */
typedef struct {
    uint64_t key, offset;
} listing_row;
#define LISTING_ROW_FORMAT "<QQ" /* for Python's `struct` */

/* The listings in a pool: its bytes, and tables of rows sorted by key, the newest table first. */
typedef struct {
    region pool;
    const region *tables;
    size_t table_count;
} catalog;

uint64_t listing_key(const char *path, size_t length);

/* The listing at an offset, or NULL unless its lengths agree and fit in the region. */
const listing *listing_at(region pool, uint64_t offset);

/* The newest listing of a path. Only its header may be read until listing_intact says so. */
const listing *catalog_find(const catalog *self, const char *path, size_t length);
bool listing_intact(const listing *self);
