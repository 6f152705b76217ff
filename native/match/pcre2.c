#include "pcre2.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "cancel.h"

#define MAX_STEPS 10000000 /* from one starting position, plus 16 for each byte */
#define MAX_MEMORY (1 << 30)
#define MAX_SECONDS 5 /* on one subject, plus one for each 10 MB */

/* Every Linux with GNU grep has the library but few have its headers, so the little we use is declared here. */
enum { ERROR_NOMATCH = -1, ERROR_JIT_STACKLIMIT = -46 };
enum { CONFIG_JIT = 1, CONFIG_VERSION = 11, JIT_COMPLETE = 1, USE_OFFSET_LIMIT = 0x800000 };
enum { INFO_CAPTURECOUNT = 4, INFO_NAMECOUNT = 17, INFO_NAMEENTRYSIZE, INFO_NAMETABLE };
typedef struct pcre2_code code;
typedef struct pcre2_data data;
typedef struct pcre2_context context;
typedef struct pcre2_stack stack;

#define FUNCTIONS(F)                                                                                         \
    F(int, config, (uint32_t, void *))                                                                       \
    F(code *, compile, (const uint8_t *, size_t, uint32_t, int *, size_t *, void *))                         \
    F(void, code_free, (code *))                                                                             \
    F(int, jit_compile, (code *, uint32_t))                                                                  \
    F(int, pattern_info, (const code *, uint32_t, void *))                                                   \
    F(int, get_error_message, (int, char *, size_t))                                                         \
    F(data *, match_data_create_from_pattern, (const code *, void *))                                        \
    F(void, match_data_free, (data *))                                                                       \
    F(size_t *, get_ovector_pointer, (data *))                                                               \
    F(context *, match_context_create, (void *))                                                             \
    F(void, match_context_free, (context *))                                                                 \
    F(int, set_match_limit, (context *, uint32_t))                                                           \
    F(int, set_heap_limit, (context *, uint32_t))                                                            \
    F(int, set_offset_limit, (context *, size_t))                                                            \
    F(stack *, jit_stack_create, (size_t, size_t, void *))                                                   \
    F(void, jit_stack_assign, (context *, void *, stack *))                                                  \
    F(void, jit_stack_free, (stack *))                                                                       \
    F(int, match, (const code *, const uint8_t *, size_t, size_t, uint32_t, data *, context *))

#define DECLARE(result, name, parameters) result(*name) parameters;
static struct {
    FUNCTIONS(DECLARE)
} pcre2;
static bool loaded;

static void load(void)
{
    void *library = dlopen("libpcre2-8.so.0", RTLD_LAZY | RTLD_LOCAL);
#define FOUND(result, name, parameters) &&(pcre2.name = dlsym(library, "pcre2_" #name "_8"))
    loaded = library FUNCTIONS(FOUND);
}

const char *pcre2_describe(char version[MESSAGE_SIZE], bool *has_jit)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!loaded)
        return "cannot load libpcre2-8.so.0: install PCRE2 (the package libpcre2-8-0 or pcre2)";
    uint32_t jit = 0;
    pcre2.config(CONFIG_VERSION, version);
    pcre2.config(CONFIG_JIT, &jit);
    *has_jit = jit;
    return NULL;
}

bool backtracker_compile(backtracker *self, const uint8_t *source, size_t length, uint32_t options,
                         char error[MESSAGE_SIZE])
{
    bool has_jit;
    const char *missing = pcre2_describe(error, &has_jit);
    int status;
    size_t offset;
    if (missing)
        snprintf(error, MESSAGE_SIZE, "%s", missing);
    else if ((self->code = pcre2.compile(source, length, options | USE_OFFSET_LIMIT, &status, &offset, NULL)))
        pcre2.jit_compile(self->code, JIT_COMPLETE); /* if this fails, the interpreter runs */
    else
        pcre2.get_error_message(status, error, MESSAGE_SIZE);
    return self->code;
}

void backtracker_free(backtracker *self)
{
    if (self->code)
        pcre2.code_free(self->code);
}

static size_t pattern_info(const backtracker *self, uint32_t which)
{
    uint32_t value = 0;
    pcre2.pattern_info(self->code, which, &value);
    return value;
}

size_t backtracker_group_count(const backtracker *self)
{
    return pattern_info(self, INFO_CAPTURECOUNT);
}

const char *backtracker_group_name(const backtracker *self, size_t index, size_t *group)
{
    const uint8_t *entry;
    if (index >= pattern_info(self, INFO_NAMECOUNT) || pcre2.pattern_info(self->code, INFO_NAMETABLE, &entry) < 0)
        return NULL;
    entry += index * pattern_info(self, INFO_NAMEENTRYSIZE);
    *group = (size_t)entry[0] << 8 | entry[1];
    return (const char *)entry + 2;
}

static time_t thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec;
}

static match_result give_up(char error[MESSAGE_SIZE], const char *reason)
{
    snprintf(error, MESSAGE_SIZE, "PCRE2 gave up on this pattern: %.200s", reason);
    return MATCH_GAVE_UP;
}

match_result backtracker_search(const backtracker *self, backtracker_state *state, const uint8_t *subject,
                                size_t length, size_t from, char error[MESSAGE_SIZE])
{
    if (!state->data && !(state->data = pcre2.match_data_create_from_pattern(self->code, NULL)))
        return give_up(error, "out of memory");
    if (!state->context && !(state->context = pcre2.match_context_create(NULL)))
        return give_up(error, "out of memory");
    pcre2.set_heap_limit(state->context, MAX_MEMORY >> 10);
    pcre2.set_match_limit(state->context, length >> 27 ? UINT32_MAX : MAX_STEPS + 16 * (uint32_t)length);

    /* PCRE2 limits the steps from each start, not their sum, so we look at the clock between slices of starts. */
    size_t slice = self->sliced ? 1024 : length + 1;
    for (time_t deadline = 0;;) {
        if (is_cancelled()) {
            snprintf(error, MESSAGE_SIZE, CANCELLED);
            return MATCH_GAVE_UP;
        }
        pcre2.set_offset_limit(state->context, length - from < slice ? SIZE_MAX : from + slice);
        int status = pcre2.match(self->code, subject, length, from, 0, state->data, state->context);
        if (status >= 0)
            return MATCH_FOUND;
        if (status == ERROR_JIT_STACKLIMIT && !state->stack &&
            (state->stack = pcre2.jit_stack_create(1 << 20, MAX_MEMORY, NULL))) {
            pcre2.jit_stack_assign(state->context, NULL, state->stack);
            continue;
        }
        if (status != ERROR_NOMATCH) {
            char reason[MESSAGE_SIZE];
            pcre2.get_error_message(status, reason, sizeof reason);
            return give_up(error, reason);
        }
        if (length - from < slice)
            return MATCH_NONE;
        from += slice;
        for (int back = 0; back < 3 && from < length && (subject[from] & 0xc0) == 0x80; back++)
            from--;
        time_t now = thread_seconds();
        deadline = deadline ? deadline : now + MAX_SECONDS + (time_t)(length / 10000000);
        if (now >= deadline)
            return give_up(error, "it backtracks for too long");
    }
}

bool backtracker_group(const backtracker *self, const backtracker_state *state, size_t group, span *found)
{
    const size_t *offsets = pcre2.get_ovector_pointer(state->data);
    if ((group && group > backtracker_group_count(self)) || offsets[2 * group] == SIZE_MAX)
        return false;
    *found = (span){offsets[2 * group], offsets[2 * group + 1]};
    return true;
}

void backtracker_state_free(backtracker_state *state)
{
    if (!state->data)
        return;
    pcre2.match_data_free(state->data);
    pcre2.match_context_free(state->context);
    pcre2.jit_stack_free(state->stack);
}
