/* PCRE2, loaded on first need. Every Linux with GNU grep has the library but few have its headers, so the
 * little that we use is declared here; these names and numbers are the same from 10.34 on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PCRE2_CASELESS 0x8u
#define PCRE2_NO_UTF_CHECK 0x40000000u
#define PCRE2_NO_JIT 0x2000u
#define PCRE2_JIT_COMPLETE 1u
#define PCRE2_UNSET (~(size_t)0)

enum {
    PCRE2_ERROR_NOMATCH = -1,
    PCRE2_ERROR_JIT_STACKLIMIT = -46,
    PCRE2_ERROR_MATCHLIMIT = -47,
    PCRE2_ERROR_NOMEMORY = -48,
};
enum { PCRE2_CONFIG_JIT = 1, PCRE2_CONFIG_VERSION = 11 };
enum { PCRE2_INFO_CAPTURECOUNT = 4, PCRE2_INFO_NAMECOUNT = 17, PCRE2_INFO_NAMEENTRYSIZE, PCRE2_INFO_NAMETABLE };

typedef struct pcre2_code pcre2_code;
typedef struct pcre2_data pcre2_data;
typedef struct pcre2_context pcre2_context;
typedef struct pcre2_stack pcre2_stack;

#define PCRE2_FUNCTIONS(F)                                                                                   \
    F(int, config, (uint32_t, void *))                                                                       \
    F(pcre2_code *, compile, (const uint8_t *, size_t, uint32_t, int *, size_t *, void *))                   \
    F(void, code_free, (pcre2_code *))                                                                       \
    F(int, jit_compile, (pcre2_code *, uint32_t))                                                            \
    F(int, pattern_info, (const pcre2_code *, uint32_t, void *))                                             \
    F(int, get_error_message, (int, char *, size_t))                                                         \
    F(pcre2_data *, match_data_create, (uint32_t, void *))                                                   \
    F(void, match_data_free, (pcre2_data *))                                                                 \
    F(size_t *, get_ovector_pointer, (pcre2_data *))                                                         \
    F(pcre2_context *, match_context_create, (void *))                                                       \
    F(void, match_context_free, (pcre2_context *))                                                           \
    F(int, set_match_limit, (pcre2_context *, uint32_t))                                                     \
    F(int, set_heap_limit, (pcre2_context *, uint32_t))                                                      \
    F(pcre2_stack *, jit_stack_create, (size_t, size_t, void *))                                             \
    F(void, jit_stack_assign, (pcre2_context *, void *, pcre2_stack *))                                      \
    F(void, jit_stack_free, (pcre2_stack *))                                                                 \
    F(int, match, (const pcre2_code *, const uint8_t *, size_t, size_t, uint32_t, pcre2_data *, pcre2_context *))

#define DECLARE(result, name, parameters) result(*name) parameters;
extern struct pcre2_functions {
    PCRE2_FUNCTIONS(DECLARE)
} pcre2;
#undef DECLARE

/* Fills `pcre2`. NULL on success, else a sentence for the user. Any thread may call it, any number of times. */
const char *pcre2_load(void);
