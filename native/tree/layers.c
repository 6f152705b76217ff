#include "layers.h"

int ask_layers(const layer_list *layers, const buffer *path, size_t name_length, bool is_directory, buffer *scratch)
{
    for (const layer *one = layers->first; one < layers->first + layers->count; one++) {
        const char *seen = (const char *)path->data + one->strip;
        size_t length = path->length - one->strip, name = name_length;
        if (one->prefix_length) {
            scratch->length = 0;
            buffer_add(scratch, one->prefix, one->prefix_length);
            buffer_add(scratch, seen, length);
            seen = (const char *)scratch->data, length = scratch->length;
        }
        if (scratch->failed || path->failed)
            break;
        /* As in ripgrep, the base is compared as bytes, not by components, and a bare name keeps it. */
        if (one->base_length && length > name && length >= one->base_length &&
            !memcmp(seen, one->base, one->base_length)) {
            size_t cut = one->base_length + (length > one->base_length && seen[one->base_length] == '/');
            seen += cut, length -= cut;
            name = name < length ? name : length;
        }
        const glob_rule *rule = rules_match(one->rules, seen, length, name, is_directory);
        if (rule && !(rule->flags & RULE_KEEPS))
            return one->event;
        if (rule && !one->only_skips)
            return KEPT_BY_RULE;
    }
    return NO_RULE;
}

bool sees_only_names(const layer *layers, size_t count)
{
    unsigned flags = 0;
    for (const layer *one = layers; one < layers + count; one++) {
        flags |= one->base_length ? RULE_WHOLE_PATH : 0;
        for (size_t i = 0; i < one->rules->count; i++)
            flags |= one->rules->rules[i].flags;
    }
    return !(flags & RULE_WHOLE_PATH);
}
