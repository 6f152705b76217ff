/* Fills one buffer with many small files, at three or four system calls each. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "line_ranges.h"
#include "match/matcher.h"

/* One file of a block, or the one piece. A block's `parts` is an array of these. */
typedef struct {
    int64_t start, length; /* in the block's data */
    int64_t name;          /* where its name starts in the block's names */
    int64_t error;         /* 0, an errno, or LEFT_OUT; with any but 0 the length is 0 */
} part;

enum { LEFT_OUT = -1, PART_ALIGNMENT = 64 };

typedef struct {
    int cwd; /* the directory that relative paths start from */
    uint8_t *data;
    size_t capacity;
    size_t block_size; /* no larger file is read, and no further file once this much is filled */
    uint64_t left_out_device, left_out_inode; /* a file not to read */
    bool were_regular;     /* a walk has seen that the files are regular */
    const uint8_t *stamps; /* of the files as the walk met them, or NULL */

    /* With stamps, a plan's ranges for the files, the first of which has `first_place` in it. A file that has some
     * and has lost its stamp counts as large. With `ranges_suffice` only they are read, each into its own place. */
    line_ranges planned;
    size_t first_place;
    bool ranges_suffice;

    /* If set, a file without ranges that is no candidate (see prefilter.h) is given as empty. The next file then takes
     * its place in the buffer, which so stays in the core's cache. */
    match_state *prefilter;
    uint8_t terminator; /* of the prefilter's lines */
    size_t most_probed; /* a long file of up to this size is first put to the prefilter in chunks, and may be emptied */
    bool heeds_nuls;
    bool nul_ends_file; /* a file without ranges whose first read has a NUL is given only as far as that read */

    /* The results. */
    part *parts;
    size_t count, failures, filled, names_used;
    size_t emptied, probed_in_vain; /* the bytes of the files given as empty, and those that must be read again */
    int large; /* the next file, open, if it is too large or not a regular file; else -1 */
    bool stamp_mismatch; /* a path led to another file than that of its stamp */
} file_block;

/* Reads the first files of `names`, which each end with NUL. `parts` has room for `most`. */
void read_files(file_block *block, const char *names, size_t most);
