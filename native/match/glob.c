#include "glob.h"

#include <stdlib.h>
#include <string.h>

static bool accepts(const glob_step *step, uint8_t byte)
{
    return step->bytes[byte >> 3] >> (byte & 7) & 1;
}

/* Tracks every position that the steps so far can reach, so no glob takes more than steps x length. */
static bool steps_match(const glob_rule *rule, const uint8_t *text, size_t length)
{
    bool small[512];
    bool *reached = length < sizeof small ? small : malloc(length + 1);
    if (!reached)
        abort(); /* a path's worth of memory: there is no right answer to give instead */
    memset(reached, 0, length + 1);
    bool alive = reached[0] = true;
    for (const glob_step *step = rule->steps; alive && step < rule->steps + rule->step_count; step++) {
        if (step->kind == STEP_ONE) {
            alive = false;
            for (size_t at = length; at > 0; at--)
                alive |= reached[at] = reached[at - 1] && accepts(step, text[at - 1]);
            reached[0] = false;
        } else if (step->kind == STEP_MANY) {
            for (size_t at = 0; at < length; at++)
                reached[at + 1] |= reached[at] && accepts(step, text[at]);
        } else {
            bool begun = false;
            for (size_t at = 0; at < length; at++) {
                begun |= reached[at];
                reached[at + 1] |= begun && text[at] == '/';
            }
        }
    }
    bool matched = reached[length];
    if (reached != small)
        free(reached);
    return matched;
}

static bool rule_matches(const glob_rule *rule, const char *text, size_t length)
{
    size_t fixed = rule->prefix_length + rule->suffix_length;
    return length >= fixed && !memcmp(text + length - rule->suffix_length, rule->suffix, rule->suffix_length) &&
           !memcmp(text, rule->prefix, rule->prefix_length) &&
           steps_match(rule, (const uint8_t *)text + rule->prefix_length, length - fixed);
}

/* Marks a rule under each byte that one of its ends allows: a literal byte, a step's bytes, or any. */
static void admit(uint64_t by_byte[32], uint64_t bit, const char *literal, const glob_step *step)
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
        rule_sieve *sieve = &list->sieves[i / 64];
        uint64_t bit = 1ull << i % 64;
        bool starts_name = rule->prefix_length && !(rule->flags & RULE_WHOLE_PATH);
        admit(sieve->by_first, bit, starts_name ? rule->prefix : NULL, NULL);
        admit(sieve->by_last, bit, rule->suffix_length ? &rule->suffix[rule->suffix_length - 1] : NULL,
              rule->step_count ? &rule->steps[rule->step_count - 1] : NULL);
    }
}

const glob_rule *rules_match(const rule_list *list, const char *path, size_t length, size_t name_length,
                             bool is_directory)
{
    const char *name = path + length - name_length;
    unsigned unfit = is_directory ? RULE_FILES_ONLY : RULE_DIRECTORIES_ONLY;
    for (size_t group = (list->count + 63) / 64; name_length && group-- > 0;) {
        const rule_sieve *sieve = &list->sieves[group];
        uint64_t left = sieve->by_first[name[0] & 31] & sieve->by_last[path[length - 1] & 31];
        while (left) {
            unsigned last = 63 - (unsigned)__builtin_clzll(left);
            left ^= 1ull << last;
            const glob_rule *rule = &list->rules[group * 64 + last];
            bool whole = rule->flags & RULE_WHOLE_PATH;
            if (!(rule->flags & unfit) && rule_matches(rule, whole ? path : name, whole ? length : name_length))
                return rule;
        }
    }
    return NULL;
}
