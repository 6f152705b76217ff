#include "build.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "scan/count.h"

enum { READ_BYTES = 256 << 10, NOISE_FROM = 16 << 10, STRETCH = 2048 };

#define FOLLOWS_WORD (1ull << 8 * WINDOW) /* a bit beside a window's bytes */

/* Drops the windows of text that were seen a moment ago, without a branch. Most were, so this is cheaper than
 * working out the grams of every one. The first window starts at the second byte. */
static size_t unmet_windows(builder *self, const uint8_t *text, size_t length, uint64_t *windows)
{
    uint8_t are_of_word[STRETCH + 1];
    for (size_t i = 0; i < length; i++)
        are_of_word[i] = is_of_word(text[i]);
    uint64_t this_piece = self->pieces_begun * 2 * FOLLOWS_WORD, *recent = self->recent;
    size_t count = 0;
    for (size_t i = 0; i < length; i++) {
        uint64_t window;
        memcpy(&window, text + i + 1, sizeof window);
        windows[count] = window = window % FOLLOWS_WORD | are_of_word[i] * FOLLOWS_WORD;
        uint64_t *slot = &recent[window * 0x9E3779B97F4A7C15 >> (64 - RECENT_BITS)];
        count += *slot != (window | this_piece);
        *slot = window | this_piece;
    }
    return count;
}

static uint32_t *add_unseen(uint64_t *seen, uint32_t gram, uint32_t *end)
{
    uint64_t word = seen[gram / 64];
    seen[gram / 64] = word | 1ull << gram % 64;
    *end = gram;
    return end + (~word >> gram % 64 & 1);
}

static void add_piece(builder *self, const uint8_t *text, size_t length, size_t start)
{
    if (!buffer_reserve(&self->grams, 2 * TRIGRAMS * sizeof(uint32_t)))
        return;
    uint32_t *grams = (uint32_t *)(self->grams.data + self->grams.length), *end = grams;
    uint64_t *seen = self->seen, windows[STRETCH + 1];
    uint8_t stretch[STRETCH + 2 * sizeof *windows] = "\n\n\n\n\n";
    self->pieces_begun++;
    seen[0] |= 1;
    for (size_t at = 0; at < length; at += STRETCH) {
        size_t taken = length - at < STRETCH ? length - at : STRETCH;
        for (size_t i = 0; i < taken; i++)
            stretch[WINDOW + i] = folded(text[at + i]);
        stretch[WINDOW + taken] = '\n'; /* ends the last word of a file */
        size_t count = unmet_windows(self, stretch, taken + (at + taken == length), windows);
        for (size_t i = 0; i < count; i++) {
            uint32_t trigram, long_gram, pair, word;
            short_grams_of(windows[i] % FOLLOWS_WORD, windows[i] & FOLLOWS_WORD, &pair, &word);
            grams_of(windows[i] % FOLLOWS_WORD, &trigram, &long_gram);
            end = add_unseen(seen, pair, add_unseen(seen, trigram, end));
            if (__builtin_expect(!!long_gram & !!word, false)) /* only next to a byte past ASCII */
                end = add_unseen(seen, word, end);
            end = add_unseen(seen, long_gram | (word & -(uint32_t)!long_gram), end);
        }
        memmove(stretch, stretch + taken, WINDOW);
    }
    /* Keep no grams of noise such as Base64, which would fill any filter. The piece then passes every query. */
    size_t most_grams = length * 3 / 4 < TRIGRAMS / 2 ? length * 3 / 4 : TRIGRAMS / 2;
    bool noise = length > NOISE_FROM && (size_t)(end - grams) > most_grams;
    for (const uint32_t *gram = grams; gram < end; gram++) {
        seen[*gram / 64] = 0;
        self->holders[*gram] += (!noise) & (self->holders[*gram] < UINT16_MAX);
    }
    piece added = {
        (uint32_t)self->kinds.length, (uint32_t)start, (uint32_t)(self->grams.length / sizeof *grams), self->lines_cut};
    buffer_add(&self->pieces, &added, sizeof added);
    self->grams.length += noise ? 0 : (size_t)(end - grams) * sizeof *grams;
}

/* Cuts whole lines off the front of the text in hand, which ends at `offset` in its file. */
static void add_pieces(builder *self, size_t offset, size_t piece_bytes, size_t searched, bool last)
{
    const uint8_t *text = self->text.data, *end = text + self->text.length, *fresh = text + searched;
    while (text < end) {
        const uint8_t *from = (size_t)(end - text) > piece_bytes ? text + piece_bytes - 1 : end;
        from = from > fresh ? from : fresh;
        const uint8_t *cut = memchr(from, '\n', (size_t)(end - from));
        if (!cut && !last)
            break;
        cut = cut ? cut + 1 : end;
        add_piece(self, text, (size_t)(cut - text), offset - (size_t)(end - text));
        if (cut < end || !last) {
            text_counts counts = {0};
            count_text(&counts, text, (size_t)(cut - text), 0);
            self->lines_cut += (uint32_t)counts.lines;
        }
        text = cut;
    }
    memmove(self->text.data, text, self->text.length = (size_t)(end - text));
}

/* The kind of a file, from its first bytes. UTF-16 gets no grams, since it is searched after decoding. */
static unsigned kind_from(const uint8_t *text, size_t length, const stamp *file, const build_limits *limits)
{
    if (length >= 2 && (!memcmp(text, "\xFF\xFE", 2) || !memcmp(text, "\xFE\xFF", 2)))
        return IS_COUNTED;
    if (memchr(text, 0, length < limits->binary_within ? length : limits->binary_within))
        return IS_BINARY | (file->size <= limits->most_binary ? IS_COUNTED : 0);
    if (file->size > limits->most_text)
        return IS_COUNTED;
    return IS_COUNTED | HAS_GRAMS | (length >= 3 && !memcmp(text, "\xEF\xBB\xBF", 3) ? 0 : IS_PLAIN);
}

/* The file's kind, or -1 if it could not be read as its stamp describes it. */
static int read_file(builder *self, int descriptor, const stamp *file, const build_limits *limits, text_counts *counts)
{
    unsigned kind = IS_COUNTED | HAS_GRAMS | IS_PLAIN;
    self->text.length = self->lines_cut = 0;
    for (size_t offset = 0; offset < file->size && kind & IS_COUNTED;) {
        size_t kept = self->text.length, wanted = file->size - offset < READ_BYTES ? file->size - offset : READ_BYTES;
        if (*limits->cancelled || !buffer_reserve(&self->text, wanted))
            return -1;
        uint8_t *fresh = self->text.data + kept;
        if (pread(descriptor, fresh, wanted, (off_t)offset) != (ssize_t)wanted)
            return -1;
        if (!offset)
            kind = kind_from(fresh, wanted, file, limits);
        if (kind & IS_PLAIN && memchr(fresh, 0, wanted))
            kind ^= IS_PLAIN;
        offset += wanted;
        count_text(counts, fresh, wanted, COUNT_WORDS | COUNT_CHARS | COUNT_UTF8);
        if (kind & HAS_GRAMS) {
            self->text.length += wanted;
            add_pieces(self, offset, limits->piece_bytes, kept, offset == file->size);
        }
    }
    return (int)kind;
}

bool nobody_writes(int descriptor, bool takes_lease)
{
    if (takes_lease) {
        /* A lease is refused while the file is open for writing. Should one be broken, SIGURG harms nobody. */
        fcntl(descriptor, F_SETSIG, SIGURG);
        if (!fcntl(descriptor, F_SETLEASE, F_RDLCK)) {
            fcntl(descriptor, F_SETLEASE, F_UNLCK);
            return true;
        }
        if (errno == EAGAIN) /* any other error means that we are not the owner and lack CAP_LEASE */
            return false;
    }
    lseek(descriptor, 0, SEEK_DATA); /* waits for a buffered write to end */
    return true;
}

static bool has_stamp(int descriptor, const stamp *expected)
{
    struct statx status;
    if (stat_below(descriptor, "", AT_STATX_FORCE_SYNC, &status) || !S_ISREG(status.stx_mode))
        return false;
    stamp now = stamp_of(&status);
    return !memcmp(&now, expected, sizeof now);
}

bool build_file(builder *self, const char *path, const stamp *expected, const build_limits *limits)
{
    if (strnlen(path, PATH_MAX) == PATH_MAX) /* left out, so that a search still reports that it cannot be opened */
        return false;
    int descriptor = open_below(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_NOATIME);
    if (descriptor < 0) {
        if (errno == EMFILE || errno == ENFILE || errno == ENOMEM)
            self->shortage = errno;
        return false;
    }
    size_t pieces = self->pieces.length, grams = self->grams.length;
    text_counts counts = {0};
    int kind = nobody_writes(descriptor, limits->takes_leases) ? read_file(self, descriptor, expected, limits, &counts)
                                                               : -1;
    bool good = kind >= 0 && has_stamp(descriptor, expected);
    close(descriptor);
    if (good) {
        buffer_add(&self->stamps, expected, sizeof *expected);
        buffer_add(&self->counts, &(stored_counts){counts.lines, counts.words, counts.chars}, sizeof(stored_counts));
        buffer_add_byte(&self->kinds, (uint8_t)kind | (self->pieces.length - pieces > 3 * sizeof(piece)) * IS_LONG);
    } else {
        self->pieces.length = pieces;
        self->grams.length = grams;
    }
    return good;
}

void builder_free(builder *self)
{
    buffer *all[] = {&self->stamps, &self->kinds, &self->counts, &self->pieces, &self->grams, &self->text};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        buffer_free(all[i]);
}
