/* Asks layers of rules about one entry. The walk and the tree model share it. */
#pragma once

#include "buffer.h"
#include "match/glob.h"

/* A list of rules, and the path that they see: `prefix`, then the path from the root from byte `strip` on. */
typedef struct {
    const rule_list *rules;
    const char *prefix;
    size_t prefix_length, strip;
    int only_skips;   /* a rule that keeps an entry leaves the decision to the later layers */
    int event;        /* reported for each entry that it skips; below zero */
    const char *base; /* taken off a path that starts with it: a directory below the root that the rules start from */
    size_t base_length;
} layer;

typedef struct {
    const layer *first;
    size_t count;
    bool sees_only_names; /* if set, `ask_about_name` gives the same answers */
} layer_list;

enum { NO_RULE, KEPT_BY_RULE };

/* What the first layer with a matching rule says: one of those two, or its event. The entry's name ends `path`.
 * If memory runs out, `scratch` is marked as failed. */
int ask_layers(const layer_list *layers, const buffer *path, size_t name_length, bool is_directory, buffer *scratch);

/* Whether no rule looks at more than a name, and no layer could cut one. */
bool sees_only_names(const layer *layers, size_t count);

static inline int ask_about_name(layer_list layers, const char *name, size_t length, bool is_directory)
{
    for (const layer *one = layers.first; one < layers.first + layers.count; one++) {
        const glob_rule *rule = rules_match(one->rules, name, length, length, is_directory);
        if (rule && !(rule->flags & RULE_KEEPS && one->only_skips))
            return rule->flags & RULE_KEEPS ? KEPT_BY_RULE : one->event;
    }
    return NO_RULE;
}
