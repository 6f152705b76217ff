/* PCRE2, for what an automaton cannot do: look-around, back-references and -P. It is loaded when first needed. */
#pragma once

#include "matcher.h"

enum { MESSAGE_SIZE = 256 };

typedef struct {
    struct pcre2_code *code;
    bool sliced; /* a long subject may be searched a few starting positions at a time */
} backtracker;

/* Each thread needs its own. A zeroed one is ready for use. */
typedef struct {
    struct pcre2_data *data;
    struct pcre2_context *context;
    struct pcre2_stack *stack;
} backtracker_state;

/* Loads the library. NULL on success, else a sentence for the user. */
const char *pcre2_describe(char version[MESSAGE_SIZE], bool *has_jit);

bool backtracker_compile(backtracker *self, const uint8_t *source, size_t length, uint32_t options,
                         char error[MESSAGE_SIZE]);
void backtracker_free(backtracker *self);
size_t backtracker_group_count(const backtracker *self);
const char *backtracker_group_name(const backtracker *self, size_t index, size_t *group); /* NULL past the last */

match_result backtracker_search(const backtracker *self, backtracker_state *state, const uint8_t *subject,
                                size_t length, size_t from, char error[MESSAGE_SIZE]);
bool backtracker_group(const backtracker *self, const backtracker_state *state, size_t group, span *found);
void backtracker_state_free(backtracker_state *state);
