/* The counting loop, written once over the compiler's vector types. count.c includes it for each SIMD
   level, with NAME(x), KERNEL (the attributes), LANES (bytes in a vector), and SPACES and ANY_HIGH. */

typedef uint8_t NAME(vector) __attribute__((vector_size(LANES), aligned(1), may_alias));
#define vector NAME(vector)

/* A comparison gives 0xFF in each lane where it holds, so subtracting it counts. */
#define BACK(distance) (*(const vector *)(at - (distance)))
#define WITHIN(bytes, low, high) ((vector)((vector)((bytes) - (low)) <= (high) - (low)))
#define IS(bytes, value) ((vector)((bytes) == (value)))

KERNEL static inline uint64_t NAME(sum)(vector lanes)
{
    uint32_t sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

/* For each byte, the length of the space that ends with it: 0 to 3. */
KERNEL static inline vector NAME(space_lengths)(const uint8_t *at, unsigned rules)
{
    vector last = BACK(0), second = BACK(1), third = BACK(2);
    vector breaks = (vector){0} + (uint8_t)(rules & COUNT_POSIX ? 0 : 0xFF);
    vector a0 = IS(last, 0xA0) & breaks;
    if (!(rules & COUNT_UTF8))
        return (SPACES(last) | a0) & 1;
    /* U+2000 to U+200A, U+2028 and U+2029; U+2007 and U+202F are no-break. */
    vector after_e280 = (WITHIN(last, 0x80, 0x8A) & (breaks | ~IS(last, 0x87))) | WITHIN(last, 0xA8, 0xA9) |
                        (IS(last, 0xAF) & breaks);
    vector after_e281 = IS(last, 0x9F) | a0; /* U+205F, U+2060 */
    vector three = (IS(third, 0xE2) & ((IS(second, 0x80) & after_e280) | (IS(second, 0x81) & after_e281))) |
                   (IS(last, 0x80) & ((IS(third, 0xE1) & IS(second, 0x9A)) |  /* U+1680 */
                                      (IS(third, 0xE3) & IS(second, 0x80)))); /* U+3000 */
    return (SPACES(last) & 1) | (IS(second, 0xC2) & a0 & 2) | (three & 3);
}

/* Whether a stretch may hold a space outside ASCII. */
KERNEL static inline bool NAME(may_hold_wide_space)(const uint8_t *text, unsigned rules)
{
    vector found = {0};
    for (int offset = -3; offset < STRETCH; offset += LANES) {
        const uint8_t *at = text + MIN(offset, STRETCH - LANES);
        found |= IS(BACK(0), 0xC2) | WITHIN(BACK(0), 0xE1, 0xE3);
    }
    return ANY_HIGH(found) || !(rules & COUNT_UTF8);
}

KERNEL static inline vector NAME(word_ends)(const uint8_t *text, unsigned rules)
{
    uint8_t room[LANES + STRETCH], *lengths = room + LANES;
    vector ends = {0};
    *(vector *)(lengths - 3) = NAME(space_lengths)(text - 3, rules);
    for (int offset = 0; offset < STRETCH; offset += LANES)
        *(vector *)(lengths + offset) = NAME(space_lengths)(text + offset, rules);
    for (const uint8_t *at = lengths; at < lengths + STRETCH; at += LANES)
        ends -= (IS(BACK(0), 1) & IS(BACK(1), 0)) | (IS(BACK(0), 2) & IS(BACK(2), 0)) |
                (IS(BACK(0), 3) & IS(BACK(3), 0));
    return ends;
}

/* Where a well-formed character ends: not overlong, not a surrogate, not past U+10FFFF. */
KERNEL static inline vector NAME(char_ends)(const uint8_t *text)
{
    vector ends = {0};
    for (const uint8_t *at = text; at < text + STRETCH; at += LANES) {
        vector last = BACK(0), second = BACK(1), third = BACK(2), fourth = BACK(3);
        vector low_second = WITHIN(second, 0x80, 0x9F), low_third = WITHIN(third, 0x80, 0x8F);
        vector three = WITHIN(third, 0xE0, 0xEF) & ~(IS(third, 0xE0) & low_second) &
                       ~(IS(third, 0xED) & ~low_second);
        vector four = WITHIN(third, 0x80, 0xBF) & WITHIN(fourth, 0xF0, 0xF4) &
                      ~(IS(fourth, 0xF0) & low_third) & ~(IS(fourth, 0xF4) & ~low_third);
        vector several = WITHIN(second, 0xC2, 0xDF) | (WITHIN(second, 0x80, 0xBF) & (three | four));
        ends -= WITHIN(last, 0x00, 0x7F) | (WITHIN(last, 0x80, 0xBF) & several);
    }
    return ends;
}

/* Adds whole stretches, after COUNT_CONTEXT readable bytes. A word counts once a space follows it. */
KERNEL static void NAME(count)(text_counts *counts, const uint8_t *text, size_t stretches, unsigned rules)
{
    bool decode = (rules & COUNT_UTF8) && (rules & COUNT_CHARS);
    while (stretches) {
        size_t batch = MIN(stretches, 255 / (STRETCH / LANES)); /* before a lane can overflow */
        vector lines = {0}, words = {0}, chars = {0};
        for (stretches -= batch; batch--; text += STRETCH) {
            for (int line = 0; line < STRETCH; line += 64) /* the CPU's own prefetch stops at each page */
                __builtin_prefetch(text + 2048 + line);
            if (!decode && !(rules & COUNT_WORDS)) {
                for (const uint8_t *at = text; at < text + STRETCH; at += LANES)
                    lines -= IS(BACK(0), '\n');
                continue;
            }
            /* Count the stretch as ASCII, and count it again if it has other bytes. */
            vector seen = *(const vector *)(text - 1), ascii_words = {0};
            for (const uint8_t *at = text; at < text + STRETCH; at += LANES) {
                seen |= BACK(0);
                lines -= IS(BACK(0), '\n');
                ascii_words -= SPACES(BACK(0)) & ~SPACES(BACK(1));
            }
            if (!ANY_HIGH(seen)) {
                words += ascii_words;
                chars += STRETCH / LANES;
                continue;
            }
            if (rules & COUNT_WORDS)
                words += NAME(may_hold_wide_space)(text, rules) ? NAME(word_ends)(text, rules) : ascii_words;
            if (decode)
                chars += NAME(char_ends)(text);
        }
        counts->lines += NAME(sum)(lines);
        counts->words += NAME(sum)(words);
        counts->chars += NAME(sum)(chars);
    }
}

#undef vector
#undef NAME
#undef KERNEL
#undef LANES
#undef SPACES
#undef ANY_HIGH
