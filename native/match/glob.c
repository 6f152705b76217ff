#include "glob.h"

#include <string.h>

#define WINDOW 512 /* bytes of a path that are matched at a time */

static bool accepts(const glob_step *step, uint8_t byte)
{
    return step->bytes[byte >> 3] >> (byte & 7) & 1;
}

/* Runs the steps over one window of text. It tracks every position that the steps so far can reach, so no glob
 * takes more than steps x length. `carry` has a bit for each step that is under way where the window starts,
 * and is updated for the next window; it is NULL if there is only one. */
static inline bool window_matches(const glob_rule *rule, const uint8_t *text, size_t length, bool is_first,
                                  uint8_t *carry)
{
    bool reached[WINDOW + 1];
    memset(reached, 0, length + 1);
    reached[0] = is_first;
    for (size_t i = 0; i < rule->step_count; i++) {
        const glob_step *step = &rule->steps[i];
        bool under_way = carry && carry[i / 8] >> i % 8 & 1;
        if (step->kind == STEP_ONE) {
            bool any = false;
            reached[0] |= under_way;
            under_way = reached[length];
            for (size_t at = length; at > 0; at--)
                any |= reached[at] = reached[at - 1] && accepts(step, text[at - 1]);
            reached[0] = false;
            if (!any && !carry)
                return false;
        } else if (step->kind == STEP_MANY) {
            reached[0] |= under_way;
            for (size_t at = 0; at < length; at++)
                reached[at + 1] |= reached[at] && accepts(step, text[at]);
            under_way = reached[length];
        } else {
            for (size_t at = 0; at < length; at++) {
                under_way |= reached[at];
                reached[at + 1] |= under_way && text[at] == '/';
            }
            under_way |= reached[length];
        }
        if (carry)
            carry[i / 8] = (uint8_t)((carry[i / 8] & ~(1 << i % 8)) | under_way << i % 8);
    }
    return reached[length];
}

/* Takes a long path a window at a time, so that matching allocates nothing and cannot fail. */
static __attribute__((noinline)) bool windows_match(const glob_rule *rule, const uint8_t *text, size_t length)
{
    uint8_t carry[MAX_GLOB_STEPS / 8];
    memset(carry, 0, (rule->step_count + 7) / 8);
    bool matched = false;
    for (size_t at = 0; at < length; at += WINDOW)
        matched = window_matches(rule, text + at, length - at < WINDOW ? length - at : WINDOW, at == 0, carry);
    return matched;
}

static bool steps_match(const glob_rule *rule, const uint8_t *text, size_t length)
{
    return length <= WINDOW ? window_matches(rule, text, length, true, NULL) : windows_match(rule, text, length);
}

static bool rule_matches(const glob_rule *rule, const char *text, size_t length)
{
    size_t fixed = rule->prefix_length + rule->suffix_length;
    return length >= fixed && !memcmp(text + length - rule->suffix_length, rule->suffix, rule->suffix_length) &&
           !memcmp(text, rule->prefix, rule->prefix_length) &&
           steps_match(rule, (const uint8_t *)text + rule->prefix_length, length - fixed);
}

/* Sets a rule's bit for each byte that one of its ends allows: a literal byte, a step's bytes, or any byte. */
static void allow_bytes(uint64_t by_byte[32], uint64_t bit, const char *literal, const glob_step *step)
{
    if (literal) {
        by_byte[*literal & 31] |= bit;
        return;
    }
    for (unsigned low = 0; low < 32; low++) {
        bool allowed = !step || step->kind != STEP_ONE;
        for (unsigned byte = low; !allowed && byte < 256; byte += 32)
            allowed = accepts(step, (uint8_t)byte);
        by_byte[low] |= allowed ? bit : 0;
    }
}

void rules_prepare(rule_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        const glob_rule *rule = &list->rules[i];
        rule_prefilter *filter = &list->prefilters[i / 64];
        uint64_t bit = 1ull << i % 64;
        bool starts_name = rule->prefix_length && !(rule->flags & RULE_WHOLE_PATH);
        allow_bytes(filter->by_first, bit, starts_name ? rule->prefix : NULL, NULL);
        allow_bytes(filter->by_last, bit, rule->suffix_length ? &rule->suffix[rule->suffix_length - 1] : NULL,
                    rule->step_count ? &rule->steps[rule->step_count - 1] : NULL);
    }
}

const glob_rule *rules_match(const rule_list *list, const char *path, size_t length, size_t name_length,
                             bool is_directory)
{
    const char *name = path + length - name_length;
    unsigned wrong_kind = is_directory ? RULE_FILES_ONLY : RULE_DIRECTORIES_ONLY;
    for (size_t group = (list->count + 63) / 64; name_length && group-- > 0;) {
        const rule_prefilter *filter = &list->prefilters[group];
        uint64_t candidates = filter->by_first[name[0] & 31] & filter->by_last[path[length - 1] & 31];
        while (candidates) {
            unsigned last = 63 - (unsigned)__builtin_clzll(candidates);
            candidates ^= 1ull << last;
            const glob_rule *rule = &list->rules[group * 64 + last];
            bool whole = rule->flags & RULE_WHOLE_PATH;
            if (!(rule->flags & wrong_kind) && rule_matches(rule, whole ? path : name, whole ? length : name_length))
                return rule;
        }
    }
    return NULL;
}
