/* What entry.c and the code that it calls use in place of the C library, which has not started when they run.
 *
 * They may use its types and constants, but none of its functions, and no errno. meson.build checks that. */
#pragma once

#include <poll.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <time.h>

/* A system call, such as SYSTEM(close, 3). It gives minus the error's number if it fails. */
#define SYSTEM(name, ...) SYSTEM_WITH_FIVE(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0)
#define SYSTEM_WITH_FIVE(number, a, b, c, d, e, ...) \
    system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e))

#ifdef EARLY_ENTRY
static inline long system_call(long number, long a, long b, long c, long d, long e)
{
    register long fourth __asm__("r10") = d, fifth __asm__("r8") = e, sixth __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}
#else
#include <errno.h>
#include <unistd.h>

static inline long system_call(long number, long a, long b, long c, long d, long e)
{
    long result = syscall(number, a, b, c, d, e, 0L);
    return result < 0 ? -errno : result;
}
#endif

/* Whether a descriptor becomes ready within the limit, which may be NULL. */
static inline int becomes_ready(int descriptor, short events, struct timespec *limit)
{
    struct pollfd wanted = {.fd = descriptor, .events = events};
    return SYSTEM(ppoll, &wanted, 1, limit) > 0;
}

static inline size_t length_of(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

/* As stpcpy. */
static inline char *copy_string(char *to, const char *from)
{
    while ((*to = *from++))
        to++;
    return to;
}

/* As memmove, to a lower address or another object. */
static inline void copy_bytes(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((char *)to)[i] = ((const char *)from)[i];
}

static inline const char *last_part(const char *path)
{
    const char *part = path + length_of(path);
    while (part > path && part[-1] != '/')
        part--;
    return part;
}
