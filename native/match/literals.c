#include "literals.h"

#include "avx512.h"
#include "literal_lookup.h"

#define CHUNK 8192       /* bytes; a chunk may be searched again for wide letters, so it should fit the L1 cache */
#define FOLDED_CHUNK 192 /* bytes that are folded at a time; what lies past a match is wasted */
#define PERIOD 48        /* false candidates between two looks at the probes */
#define GOOD_SPACING 700 /* bytes between false candidates, at which they take a fifth of the time */

typedef struct {
    const literals *set;
    literal_probes *probes;
    const alphabet *letters;
    const uint8_t *text;
    size_t length;
    span *found;
    bool may_be_wide; /* false only if the bytes that were scanned are known to be ASCII */
} search;

/* The width of the Kelvin sign or long s at `at`, if there is one that stands for a letter. */
INLINE size_t wide_letter(const search *s, size_t at)
{
    uint32_t code = decode(s->text, s->length, at).code;
    return code == 0x212a && s->set->kelvin ? 3 : code == 0x17f && s->set->long_s ? 2 : 0;
}

INLINE bool holds(const search *s, int64_t assertion, size_t at)
{
    return assertion == ANYWHERE || assertion & assertion_bit_at(s->letters, s->text, s->length, at);
}

/* Up to four bytes, the first in the lowest place, and the width of the text that they stand for. */
typedef struct {
    uint32_t bytes, width;
} spelling;

/* What the text at `at` is compared as. Unless it is folded, that is one byte. */
INLINE spelling spelling_at(const search *s, size_t at)
{
    const literals *self = s->set;
    unsigned byte = s->text[at];
    if (byte < 0x80)
        return (spelling){byte | (self->caseless && byte - 'A' < 26) << 5, 1};
    if (self->folded) {
        character wide = decode(s->text, s->length, at);
        if (wide.code < self->fold_limit && self->folded[wide.code])
            return (spelling){self->folded[wide.code], wide.width};
    }
    uint32_t width = self->kelvin || self->long_s ? (uint32_t)wide_letter(s, at) : 0;
    return width ? (spelling){width == 3 ? 'k' : 's', width} : (spelling){byte, 1};
}

/* Whether one string, which is not caseless, stands at `start` and may end where it does. */
INLINE bool is_at(const search *s, size_t index, size_t start)
{
    const literals *self = s->set;
    size_t length = length_of(self, index);
    if (length > s->length - start || memcmp(s->text + start, self->bytes + self->starts.at[index], length) ||
        !holds(s, self->after, start + length))
        return false;
    *s->found = (span){start, start + length};
    return true;
}

/* Finds the best string that starts at `start`, by narrowing the sorted list a byte at a time. */
static bool match_at(const search *s, size_t start)
{
    const literals *self = s->set;
    int64_t best = INT64_MAX;
    uint32_t unread = 0; /* the rest of a folded character */
    if (!holds(s, self->before, start))
        return false;
    for (size_t low = 0, high = self->ranks.count, depth = 0, at = start; low < high; depth++) {
        if (low + 1 == high && !self->caseless) /* the rest of the last string is compared at once */
            return (self->ranks.at[low] < best && is_at(s, low, start)) || best != INT64_MAX;
        if (length_of(self, low) == depth) {
            if (self->ranks.at[low] < best && holds(s, self->after, at)) {
                best = self->ranks.at[low];
                *s->found = (span){start, at};
            }
            low++;
        }
        if (low == high || (!unread && at == s->length))
            break;
        if (!unread) {
            spelling next = spelling_at(s, at);
            unread = next.bytes;
            at += next.width;
        }
        unsigned byte = unread & 0xff;
        unread >>= 8;
        if (!depth) {
            low = self->first_with[byte];
            high = self->first_with[byte + 1];
        } else if (byte_of(self, low, depth) != byte_of(self, high - 1, depth)) {
            low = first_from(self, low, high, depth, byte);
            high = first_from(self, low, high, depth, byte + 1);
        } else if (byte_of(self, low, depth) != byte)
            break;
    }
    return best != INT64_MAX;
}

INLINE bool try_at(const search *s, size_t at)
{
    return may_start(s->set, head_of(s->set, s->text + at, s->length - at)) && match_at(s, at);
}

/* Passes over the positions that cannot start a string, four at a time, while eight bytes can be read. */
static __attribute__((noinline)) size_t skip_hashed(const literals *self, const uint8_t *text, size_t at, size_t stop)
{
    for (bool hit = false; at + 4 <= stop; at += 4) {
        for (size_t i = 0; i < 4; i++)
            hit |= has_key(self, head_of(self, text + at + i, 8), self->key_width);
        for (size_t i = 0; self->shortest < self->key_width && i < 4; i++)
            hit |= has_key(self, head_of(self, text + at + i, 8), self->shortest);
        if (hit)
            break;
    }
    return at;
}

static bool scan_hashed(const search *s, size_t at, size_t stop)
{
    while (at < stop) {
        at = skip_hashed(s->set, s->text, at, MIN(stop, s->length - MIN(s->length, 8)));
        for (size_t end = MIN(at + 4, stop); at < end; at++)
            if (try_at(s, at))
                return true;
    }
    return false;
}

/* The same as spelling_at, but with no branch between characters of one and two bytes, which most text mixes. */
INLINE spelling quick_spelling_at(const search *s, size_t at)
{
    if (s->length - at >= 2) {
        uint32_t lead = s->text[at], second = s->text[at + 1] ^ 0x80u, code = short_code(lead, second);
        uint32_t bytes = is_short(lead, second) ? s->set->folded[code] : 0;
        if (bytes)
            return (spelling){bytes, 1 + (lead >> 7)};
    }
    return spelling_at(s, at);
}

/* Folds the text a chunk at a time, and hashes that. */
static bool scan_folded(const search *s, size_t at)
{
    const literals *self = s->set;
    uint8_t folded[FOLDED_CHUNK + 16] = {0};
    size_t origins[FOLDED_CHUNK + 8];
    uint8_t starts[FOLDED_CHUNK + 8];
    while (at < s->length) {
        while (!self->starts_ascii && s->length - at > 8 && !(head_of(self, s->text + at, 8) & 0x8080808080808080))
            at += 8;
        size_t count = 0, size = 0;
        while (size < FOLDED_CHUNK + 8 && at < s->length) {
            spelling next = quick_spelling_at(s, at);
            origins[count] = at;
            starts[count++] = (uint8_t)size;
            memcpy(folded + size, &next.bytes, sizeof next.bytes);
            size += 4 - (size_t)__builtin_clz(next.bytes | 1) / 8;
            at += next.width;
        }
        for (size_t i = 0; i < count; i++) {
            if (starts[i] >= FOLDED_CHUNK) { /* its head is not all here */
                at = origins[i];
                break;
            }
            if (may_start(self, head_of(self, folded + starts[i], 8)) && match_at(s, origins[i]))
                return true;
        }
    }
    return false;
}

#ifdef VECTOR_KERNEL
/* Looks at how far apart the last false candidates were, of which the one at `at` is the latest. If they were close,
 * tries a probe that would have refused this one, and keeps it unless the next period is worse. */
static __attribute__((noinline)) void adapt(const search *s, size_t at)
{
    const literals *self = s->set;
    literal_probes *probes = s->probes;
    size_t scanned = probes->scanned + at, scanned_before = probes->scanned_before;
    probes->scanned = -at;
    probes->misses = probes->scanned_before = 0;
    if (scanned < scanned_before) {
        probes->offsets[probes->changed] = probes->replaced;
        return;
    }
    if (scanned >= PERIOD * GOOD_SPACING)
        return;
    size_t count = MIN(self->shortest, MAX_PROBE_OFFSET + 1);
    for (size_t i = 1; i <= count; i++) {
        size_t offset = (probes->last_tried + i) % count;
        uint8_t byte = s->text[at + offset];
        if (!(self->tables[offset].low[byte & 15] & self->tables[offset].high[byte >> 4])) {
            probes->changed = (probes->changed + 1) % PROBES;
            probes->replaced = probes->offsets[probes->changed];
            probes->offsets[probes->changed] = probes->last_tried = (uint8_t)offset;
            probes->scanned_before = scanned;
            return;
        }
    }
    probes->checks_sides = self->before != ANYWHERE || self->after != ANYWHERE;
}

typedef struct {
    size_t offset;
    vector low, high; /* the nibble tables; for one string, `low` is its byte */
} probe;

/* All ones for each position from `at` on where a string may start. */
VECTOR_KERNEL INLINE vector candidates_at(probe_method method, const probe probes[PROBES], const uint8_t *at)
{
    vector hits = ~(vector){0};
    EACH_PROBE(i) {
        vector bytes = load(at + probes[i].offset);
        if (method == MANY_STRINGS)
            hits &= LOOK_UP(probes[i].low, bytes & 15) & LOOK_UP(probes[i].high, bytes >> 4);
        else
            hits &= (vector)((method == ONE_STRING ? bytes : bytes | 0x20) == probes[i].low);
    }
    return method == MANY_STRINGS ? (vector)(hits != 0) : hits;
}

/* Moves `*at` on, 64 positions at a time, to the first word that has candidates or starts at `stop` or later. Returns
 * a bit for each candidate. With `checks_sides`, it reads a byte before and after the strings. */
VECTOR_KERNEL INLINE uint64_t next_word(probe_method method, bool checks_sides, search *s, size_t *at, size_t stop)
{
    const literals *self = s->set;
#if defined(__x86_64__)
    if (!checks_sides && simd_in_use == SIMD_AVX512)
        return next_word_avx512(self, s->probes->offsets, s->text, at, stop, &s->may_be_wide);
#endif
    probe probes[PROBES];
    EACH_PROBE(i) {
        size_t offset = s->probes->offsets[i];
        uint8_t byte = self->bytes[offset] | (method == ONE_STRING ? 0 : 0x20);
        probes[i] = method == MANY_STRINGS
                        ? (probe){offset, TABLE_OF(self->tables[offset].low), TABLE_OF(self->tables[offset].high)}
                        : (probe){offset, .low = (vector){0} + byte};
    }
    const vector not_before = TABLE_OF(self->not_before), not_after = TABLE_OF(self->not_after);
    const uint8_t *text = s->text + *at, *end = s->text + stop;
    vector seen = {0};
    uint64_t bits = 0;
    for (size_t width = self->shortest; text < end; text += 64) {
        vector hits[VECTORS_A_WORD], any = {0};
        prefetch(text, PREFETCH_DISTANCE);
        EACH_VECTOR(i) {
            const uint8_t *here = text + i * WIDTH;
            hits[i] = candidates_at(method, probes, here);
            if (checks_sides)
                hits[i] &= outside(not_before, load(here - 1)) & outside(not_after, load(here + width));
            if (method != ONE_STRING)
                seen |= load(here);
            any |= hits[i];
        }
        if (ANY_OF(any)) {
            bits = bits_of(hits);
            break;
        }
    }
    s->may_be_wide |= ANY_OF(seen) != 0;
    *at = (size_t)(text - s->text);
    return bits;
}

VECTOR_KERNEL INLINE bool scan_vectors(probe_method method, search *s, size_t at, size_t stop)
{
    const literals *self = s->set;
    literal_probes *probes = s->probes;
    size_t last = s->length - self->shortest - 63; /* the last word overlaps the one before */
    while (at < stop) {
        uint64_t bits;
        size_t base = MIN(at, last);
        if (probes->checks_sides && at && at < last)
            bits = next_word(method, true, s, &base, MIN(stop, last));
        else
            bits = next_word(method, false, s, &base, probes->checks_sides ? base + 1 : MIN(stop, last + 1));
        if (!bits) {
            at = base;
            continue;
        }
        for (bits &= ~0ull << (at - MIN(at, base)); bits; bits &= bits - 1) {
            size_t start = base + (size_t)__builtin_ctzll(bits);
            if (method == ONE_STRING ? holds(s, self->before, start) && is_at(s, 0, start) : try_at(s, start))
                return true;
            if (++probes->misses == PERIOD)
                adapt(s, start);
        }
        at = base + 64;
    }
    return false;
}

VECTOR_KERNEL static bool scan_simd(search *s, size_t at, size_t stop)
{
    s->probes->scanned -= at; /* so that adding a position gives the count */
    bool hit = s->set->method == MANY_STRINGS ? scan_vectors(MANY_STRINGS, s, at, stop)
               : s->set->method == ONE_STRING ? scan_vectors(ONE_STRING, s, at, stop)
                                              : scan_vectors(ONE_CASELESS_STRING, s, at, stop);
    s->probes->scanned += hit ? s->found->end : stop;
    return hit;
}

/* A bit for each candidate among the `count` positions from `at` on, in a text that is too short for a word. */
VECTOR_KERNEL INLINE uint64_t short_word(const search *s, size_t at, size_t count)
{
#if defined(__x86_64__)
    if (simd_in_use == SIMD_AVX512)
        return short_word_avx512(s->set, s->probes->offsets, s->text + at, count);
#endif
    uint8_t padded[64 + 64] = {0};
    memcpy(padded, s->text + at, s->length - at);
    search copy = {s->set, s->probes, .text = padded};
    size_t base = 0;
    return next_word(MANY_STRINGS, false, &copy, &base, 1) & ~0ull >> (64 - count);
}

/* Probes a short text too, since hashing takes cycles for each byte. */
VECTOR_KERNEL static bool scan_short(const search *s, size_t at)
{
    for (uint64_t bits = short_word(s, at, s->length - at - s->set->shortest + 1); bits; bits &= bits - 1)
        if (match_at(s, at + (size_t)__builtin_ctzll(bits)))
            return true;
    return false;
}
#endif

/* Tries at least the positions [at, stop), but may miss a match that holds a wide letter, that is,
 * a Kelvin sign or a long s. */
static bool scan(search *s, size_t at, size_t stop)
{
#ifdef VECTOR_KERNEL
    if (simd_in_use != SIMD_PORTABLE && s->set->tables) {
        if (s->length >= s->set->shortest + 63)
            return scan_simd(s, at, stop);
        if (s->set->shortest <= 64)
            return s->may_be_wide = true, scan_short(s, at);
    }
#endif
    s->may_be_wide = true;
    return scan_hashed(s, at, stop);
}

/* The first wide letter from `from` on, or else `stop`. It is sought by its rarest byte, `offset` bytes into it. */
static size_t next_wide_letter(const search *s, size_t from, size_t stop, uint8_t byte, size_t offset)
{
    for (const uint8_t *at = s->text + from + offset, *end = s->text + stop; at < end; at++) {
        if (!(at = memchr(at, byte, (size_t)(end - at))))
            break;
        if (wide_letter(s, (size_t)(at - s->text) - offset))
            return (size_t)(at - s->text) - offset;
    }
    return stop;
}

/* Tries those of the positions [at, stop) at which a match could hold a wide letter. None is sought past `last`. */
static bool scan_near_wide_letters(const search *s, size_t at, size_t stop, size_t last)
{
    size_t long_s = s->set->long_s ? next_wide_letter(s, at, last, 0xc5, 0) : last;
    size_t kelvin = s->set->kelvin ? next_wide_letter(s, at, last, 0xaa, 2) : last;
    for (size_t letter; at < stop && (letter = MIN(long_s, kelvin)) < last;) {
        for (at = MAX(at, letter - MIN(letter, s->set->longest)); at <= letter && at < stop; at++)
            if (match_at(s, at))
                return true;
        if (letter == long_s)
            long_s = next_wide_letter(s, letter + 1, last, 0xc5, 0);
        else
            kelvin = next_wide_letter(s, letter + 1, last, 0xaa, 2);
    }
    return false;
}

INLINE bool find_string(const literals *self, literal_probes *probes, const alphabet *letters, const uint8_t *text,
                        size_t length, size_t from, span *found)
{
    search s = {self, probes, letters, text, length, found, false};
    if (self->folded)
        return scan_folded(&s, from);
    if (length - from < self->shortest)
        return false;
    /* One byte is often matched many times in a row, and memchr starts sooner than the probes. */
    if (self->only_byte >= 0) {
        const uint8_t *at = memchr(text + from, *self->bytes, length - from);
        if (at)
            *found = (span){(size_t)(at - text), (size_t)(at - text) + 1};
        return at;
    }
    size_t end = length - self->shortest + 1;
    if (!self->kelvin && !self->long_s)
        return scan(&s, from, end);
    for (size_t stop; from < end; from = stop, s.may_be_wide = false) {
        bool hit = scan(&s, from, stop = MIN(from + CHUNK, end));
        stop = hit ? found->start : stop;
        size_t last = MIN(stop + self->longest + 2, length);
        if ((s.may_be_wide || !are_all_ascii(text + stop, last - stop)) && scan_near_wide_letters(&s, from, stop, last))
            return true;
        if (hit)
            return true;
    }
    return false;
}

/* Goes a record at a time, so that neither kind of match is sought far past the other. */
static __attribute__((noinline)) bool find_string_or_empty(const search *whole, size_t from)
{
    for (search s = *whole; from < whole->length; from = s.length + 1) {
        const uint8_t *end = memchr(s.text + from, s.letters->edge, whole->length - from);
        s.length = end ? (size_t)(end - s.text) : whole->length;
        if (find_string(s.set, s.probes, s.letters, s.text, s.length, from, s.found))
            return true;
        for (size_t at = s.length + 1; at-- > from;)
            if (holds(&s, s.set->before, at) && holds(&s, s.set->after, at))
                return *s.found = (span){at, at}, true;
    }
    return false;
}

bool literals_find(const literals *self, literal_probes *probes, const alphabet *letters, const uint8_t *text,
                   size_t length, size_t from, span *found)
{
    if (self->has_empty)
        return find_string_or_empty(&(search){self, probes, letters, text, length, found, false}, from);
    return find_string(self, probes, letters, text, length, from, found);
}
