#include "glob.h"

#include <string.h>

#define WINDOW 512 /* bytes of a path that are matched at a time */

static bool accepts(const glob_step *step, uint8_t byte)
{
    return step->bytes[byte >> 3] >> (byte & 7) & 1;
}

/* A part of a path, and the steps that are run over it. `carry` has a bit for each step that is under way where the
 * window starts, and is updated for the next window; it is NULL if there is only one. */
typedef struct {
    const glob_step *steps;
    size_t count;
    const uint8_t *text;
    size_t length;
    uint8_t *carry;
} window;

static size_t run_steps(const window *self, size_t i, bool *reached);

/* Runs the branches that follow the STEP_OPEN at `i`, and returns the number of their STEP_CLOSE. */
static __attribute__((noinline)) size_t run_branches(const window *self, size_t i, bool *reached)
{
    bool before[WINDOW + 1], branch[WINDOW + 1];
    memcpy(before, reached, self->length + 1);
    memset(reached, 0, self->length + 1);
    do {
        i = run_steps(self, i + 1, memcpy(branch, before, self->length + 1));
        for (size_t at = 0; at <= self->length; at++)
            reached[at] |= branch[at];
    } while (self->steps[i].kind == STEP_OR);
    return i;
}

/* Runs the steps from `i` to the end of their branch, and returns where that is. It tracks every position that the
 * steps so far can reach, so no glob takes more than steps x length. */
static size_t run_steps(const window *self, size_t i, bool *reached)
{
    const uint8_t *text = self->text;
    uint8_t *carry = self->carry;
    size_t length = self->length;
    for (bool is_outermost = !i; i < self->count && self->steps[i].kind < STEP_OR; i++) {
        const glob_step *step = &self->steps[i];
        bool under_way = carry && carry[i / 8] >> i % 8 & 1;
        if (step->kind == STEP_ONE) {
            bool any = false;
            reached[0] |= under_way;
            under_way = reached[length];
            for (size_t at = length; at > 0; at--)
                any |= reached[at] = reached[at - 1] && accepts(step, text[at - 1]);
            reached[0] = false;
            if (!any && !carry && is_outermost)
                break;
        } else if (step->kind == STEP_MANY) {
            reached[0] |= under_way;
            for (size_t at = 0; at < length; at++)
                reached[at + 1] |= reached[at] && accepts(step, text[at]);
            under_way = reached[length];
        } else if (step->kind == STEP_DIRECTORIES) {
            for (size_t at = 0; at < length; at++) {
                under_way |= reached[at];
                reached[at + 1] |= under_way && text[at] == '/';
            }
            under_way |= reached[length];
        } else
            i = run_branches(self, i, reached);
        if (carry)
            carry[i / 8] = (uint8_t)((carry[i / 8] & ~(1 << i % 8)) | under_way << i % 8);
    }
    return i;
}

/* Takes a long path a window at a time, so that matching allocates nothing and cannot fail. */
static bool steps_match(const glob_step *steps, size_t count, const uint8_t *text, size_t length)
{
    uint8_t carry[MAX_GLOB_STEPS / 8];
    bool reached[WINDOW + 1];
    window part = {steps, count, .carry = length > WINDOW ? memset(carry, 0, (count + 7) / 8) : NULL};
    for (size_t at = 0; at < length || !at; at += WINDOW) {
        part.text = text + at;
        part.length = length - at < WINDOW ? length - at : WINDOW;
        memset(reached, 0, part.length + 1);
        reached[0] = !at;
        run_steps(&part, 0, reached);
    }
    return reached[part.length];
}

/* The ends are short and mostly differ at once, so a loop is quicker than memcmp. */
static bool same_bytes(const char *one, const uint8_t *other, size_t length)
{
    while (length && (uint8_t)one[length - 1] == other[length - 1])
        length--;
    return !length;
}

static bool all_accept(const glob_step *steps, const uint8_t *text, size_t count)
{
    while (count && accepts(&steps[count - 1], text[count - 1]))
        count--;
    return !count;
}

static bool rule_matches(const glob_rule *rule, const uint8_t *text, size_t length)
{
    if (length < rule->shortest)
        return false;
    const uint8_t *start = text + rule->prefix_length, *end = text + length - rule->suffix_length;
    size_t head = rule->head_count, tail = rule->tail_count, middle = rule->step_count - head - tail;
    if (!same_bytes(rule->suffix, end, rule->suffix_length) || !same_bytes(rule->prefix, text, rule->prefix_length) ||
        !all_accept(rule->steps + head + middle, end - tail, tail) || !all_accept(rule->steps, start, head))
        return false;
    return !middle ? length == rule->shortest
                   : rule->takes_any_middle ||
                         steps_match(rule->steps + head, middle, start + head, (size_t)(end - start) - head - tail);
}

/* Counts the steps at either end that take one byte each, and the bytes of the shortest match. */
static void measure(glob_rule *rule)
{
    const glob_step *steps = rule->steps;
    size_t count = rule->step_count;
    while (rule->tail_count < count && steps[count - 1 - rule->tail_count].kind == STEP_ONE)
        rule->tail_count++;
    while (rule->head_count + rule->tail_count < count && steps[rule->head_count].kind == STEP_ONE)
        rule->head_count++;
    rule->shortest = rule->prefix_length + rule->suffix_length;
    for (size_t i = 0, depth = 0; i < count; i++) {
        depth += (size_t)((steps[i].kind == STEP_OPEN) - (steps[i].kind == STEP_CLOSE));
        rule->shortest += steps[i].kind == STEP_ONE && !depth;
    }
    if (rule->head_count + rule->tail_count + 1 == count && steps[rule->head_count].kind == STEP_MANY) {
        const uint8_t *bytes = steps[rule->head_count].bytes;
        uint8_t common = 0xff, slash = rule->flags & RULE_WHOLE_PATH ? 0 : 1 << '/' % 8; /* no name holds one */
        for (size_t i = 0; i < sizeof steps->bytes; i++)
            common &= bytes[i] | (i == '/' / 8 ? slash : 0);
        rule->takes_any_middle = common == 0xff;
    }
}

/* The low five bits of the bytes that a rule allows at an offset from its start, as a bit for each. */
static uint32_t allowed_at(const glob_rule *rule, size_t offset)
{
    if (offset < rule->prefix_length)
        return 1u << (rule->prefix[offset] & 31);
    offset -= rule->prefix_length;
    if (offset >= rule->step_count)
        return 1u << (rule->suffix[offset - rule->step_count] & 31);
    uint32_t words[8], allowed = 0;
    memcpy(words, rule->steps[offset].bytes, sizeof words);
    for (size_t i = 0; i < 8; i++)
        allowed |= words[i];
    return allowed;
}

static void allow(uint64_t by_byte[32], uint64_t bit, uint32_t allowed)
{
    for (; allowed; allowed &= allowed - 1)
        by_byte[__builtin_ctz(allowed)] |= bit;
}

void rules_prepare(rule_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        glob_rule *rule = &list->rules[i];
        rule_prefilter *filter = &list->prefilters[i / 64];
        uint64_t bit = 1ull << i % 64;
        measure(rule);
        size_t size = rule->prefix_length + rule->step_count + rule->suffix_length;
        bool is_fixed = rule->tail_count == rule->step_count;
        size_t known_start = is_fixed ? size : rule->prefix_length + rule->head_count;
        size_t known_end = is_fixed ? size : rule->suffix_length + rule->tail_count;
        allow(filter->by_first, bit, known_start && !(rule->flags & RULE_WHOLE_PATH) ? allowed_at(rule, 0) : ~0u);
        for (size_t back = 0; back < FILTERED_END; back++)
            allow(filter->by_end[back], bit, back < known_end ? allowed_at(rule, size - 1 - back) : ~0u);
    }
}

const glob_rule *rules_match(const rule_list *list, const char *path, size_t length, size_t name_length,
                             bool is_directory)
{
    const char *name = path + length - name_length;
    unsigned wrong_kind = is_directory ? RULE_FILES_ONLY : RULE_DIRECTORIES_ONLY;
    for (size_t group = (list->count + 63) / 64; name_length && group-- > 0;) {
        const rule_prefilter *filter = &list->prefilters[group];
        uint64_t candidates = filter->by_first[name[0] & 31];
        for (size_t back = 0; back < FILTERED_END && back < length; back++)
            candidates &= filter->by_end[back][path[length - 1 - back] & 31];
        while (candidates) {
            unsigned last = 63 - (unsigned)__builtin_clzll(candidates);
            candidates ^= 1ull << last;
            const glob_rule *rule = &list->rules[group * 64 + last];
            bool whole = rule->flags & RULE_WHOLE_PATH;
            if (!(rule->flags & wrong_kind) &&
                rule_matches(rule, (const uint8_t *)(whole ? path : name), whole ? length : name_length))
                return rule;
        }
    }
    return NULL;
}
