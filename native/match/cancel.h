/* Lets another thread end a match that is slow on one line, since a thread cannot be killed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CANCELLED "the search was cancelled"

/* The calling thread's flag, or NULL. Once it is set it must stay set. */
extern _Thread_local const uint8_t *cancel_flag;

static inline bool is_cancelled(void)
{
    const uint8_t *flag = cancel_flag;
    return flag && __atomic_load_n(flag, __ATOMIC_RELAXED);
}
